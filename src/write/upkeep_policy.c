/*
 * When upkeep packs, rewrites and merges.  Each step removes the cause that made it due, so a
 * table that nobody writes comes to rest.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "src/catalog/table.h"
#include "src/store/delta.h"
#include "src/write/pack.h"
#include "src/write/upkeep.h"
#include "src/write/upkeep_policy.h"
#include "src/write/upkeep_space.h"

#define MAX_RUNS 8

/* One transaction merges at most this much; larger runs stay apart. */
#define MAX_MERGE_SIZE ((uint64) 4 * 1024 * 1024 * 1024)

/* Containers below both of these cost more to open than to read. */
#define SMALL_ROWS (TD_CONTAINER_MAX_ROWS / 16)
#define SMALL_SIZE (1024 * 1024)
#define MAX_SMALL_CONTAINERS 3

/* A container is rewritten once one row in this many is deleted. */
#define DELETED_SHARE 5
#define MAX_MARKS (2 * TD_CONTAINER_MAX_ROWS / TD_BLOCK_ROWS)

typedef struct Run
{
	uint32 id;
	uint32 containers;
	uint64 rows;
	uint64 raw_size;
} Run;

bool
td_policy_should_pack(Relation rel)
{
	BlockNumber blocks = td_delta_blocks(rel);

	if (blocks <= TD_SPACE_MIN_WASTE &&
		(uint64) blocks * MaxHeapTuplesPerPage < (uint64) td_upkeep_min_rows)
		return false;

	TdDeltaScan *scan = td_delta_begin(rel, GetActiveSnapshot());
	TupleTableSlot *slot;
	BlockNumber last = 0;
	uint64 size = 0;
	int rows = 0;

	for (; rows < td_upkeep_min_rows && (slot = td_delta_next(scan)) != NULL; rows++)
	{
		size += ExecFetchSlotHeapTuple(slot, false, NULL)->t_len + sizeof(ItemIdData);
		last = Max(last, ItemPointerGetBlockNumber(&slot->tts_tid));
	}
	td_delta_end(scan);

	/* The last few rows of a burst lie behind the space that packing has freed. */
	return rows == td_upkeep_min_rows || (last > 2 * size / BLCKSZ + TD_SPACE_MIN_WASTE &&
										  td_directory_list(rel, GetActiveSnapshot()).count > 0);
}

TdRepair
td_policy_repair(Relation rel, TdEntry *entry)
{
	TdWear wear = td_pack_wear(rel, entry);

	if (wear.deleted * DELETED_SHARE >= entry->summary.rows)
		return TD_REPAIR_REWRITE;
	return wear.marks > MAX_MARKS ? TD_REPAIR_FOLD : TD_REPAIR_NONE;
}

static int
compare_entries_by_run(const void *a, const void *b)
{
	const TdEntry *left = *(TdEntry *const *) a;
	const TdEntry *right = *(TdEntry *const *) b;

	if (left->run != right->run)
		return left->run < right->run ? -1 : 1;
	return (left->id > right->id) - (left->id < right->id);
}

static int
compare_runs_by_rows(const void *a, const void *b)
{
	const Run *left = a;
	const Run *right = b;

	return (left->rows > right->rows) - (left->rows < right->rows);
}

/* Sorts the list by run, and returns the runs with the smallest first. */
static Run *
find_runs(TdEntryList list, int *count)
{
	Run *runs = palloc0(sizeof(Run) * list.count);

	*count = 0;
	qsort(list.entries, list.count, sizeof(TdEntry *), compare_entries_by_run);
	for (int i = 0; i < list.count; i++)
	{
		const TdEntry *entry = list.entries[i];

		*count += i == 0 || entry->run != list.entries[i - 1]->run;

		Run *run = &runs[*count - 1];

		run->id = entry->run;
		run->containers++;
		run->rows += entry->summary.rows;
		run->raw_size += entry->summary.raw_size;
	}
	qsort(runs, *count, sizeof(Run), compare_runs_by_rows);
	return runs;
}

/*
 * How many of the smallest runs to merge: each is at most twice the size of those before it
 * together.  A row's run thus grows by half at least whenever it moves, but for the first two.
 */
static int
count_tier(const Run *runs, int count, uint64 max_rows)
{
	uint64 rows = 0;
	uint64 size = 0;
	int taken = 0;

	for (; taken < count; taken++)
	{
		const Run *next = &runs[taken];

		if (rows + next->rows > max_rows || size + next->raw_size > MAX_MERGE_SIZE ||
			(taken >= 2 && next->rows > 2 * rows))
			break;
		rows += next->rows;
		size += next->raw_size;
	}
	return taken >= 2 ? taken : 0;
}

static bool
is_small(const TdContainerSummary *summary)
{
	return summary->rows < SMALL_ROWS &&
		   summary->raw_size + summary->rows * summary->columns < SMALL_SIZE;
}

static TdEntryList
small_containers(TdEntryList list, uint64 max_rows)
{
	TdEntryList small = {palloc(sizeof(TdEntry *) * list.count), 0};

	for (int i = 0; i < list.count && small.count < (int) (max_rows / SMALL_ROWS); i++)
		if (is_small(&list.entries[i]->summary))
			small.entries[small.count++] = list.entries[i];
	return small;
}

static int
compare_entries_by_id(const void *a, const void *b)
{
	uint32 left = (*(TdEntry *const *) a)->id;
	uint32 right = (*(TdEntry *const *) b)->id;

	return (left > right) - (left < right);
}

TdEntryList
td_policy_merge(Relation rel, uint64 max_rows)
{
	TdEntryList list = td_directory_list(rel, GetActiveSnapshot());
	TdEntryList chosen = small_containers(list, max_rows);
	int count;

	if (chosen.count > MAX_SMALL_CONTAINERS)
		return chosen;
	chosen.count = 0;

	/* Without an order, runs do not overlap, and full containers gain nothing from a merge. */
	const TdTable *table = td_table_get(rel);

	if (table->index_kind != TD_INDEX_PRIMARY && table->partitioning == NULL)
		return chosen;

	Run *runs = find_runs(list, &count);
	int taken = count > MAX_RUNS ? count_tier(runs, count, max_rows) : 0;

	for (int i = 0; i < list.count; i++)
		for (int run = 0; run < taken; run++)
			if (list.entries[i]->run == runs[run].id)
				chosen.entries[chosen.count++] = list.entries[i];
	qsort(chosen.entries, chosen.count, sizeof(TdEntry *), compare_entries_by_id);
	return chosen;
}
