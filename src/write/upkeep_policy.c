/*
 * The thresholds of upkeep.  Each step removes the cause that made it due, so a table that nobody
 * writes comes to rest.
 */
#include "postgres.h"

#include "access/genam.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/catalog/table.h"
#include "src/store/delta.h"
#include "src/store/page.h"
#include "src/write/pack.h"
#include "src/write/upkeep.h"
#include "src/write/upkeep_policy.h"

#define MAX_RUNS 8

/* One transaction merges at most this much; larger runs stay apart. */
#define MAX_MERGE_ROWS ((uint64) 256 * TD_CONTAINER_MAX_ROWS)
#define MAX_MERGE_SIZE ((uint64) 4 * 1024 * 1024 * 1024)

/* Containers below both of these cost more to open than to read. */
#define SMALL_ROWS (TD_CONTAINER_MAX_ROWS / 16)
#define SMALL_SIZE (1024 * 1024)
#define MAX_SMALL_CONTAINERS 3

/* A container is rewritten once one row in this many is deleted. */
#define DELETED_SHARE 5
#define MAX_MARKS (2 * TD_CONTAINER_MAX_ROWS / TD_BLOCK_ROWS)

/* Less waste than this many blocks is not worth a step. */
#define MIN_WASTE 8

/* Containers are moved forward once one block in this many is free. */
#define FREE_SHARE 5

/* VACUUM reads every index, so it waits for a block of waste to each so many of theirs. */
#define INDEX_BLOCKS_PER_WASTE 20

/* The most that rebuilding an index, with writers locked out, may have to read. */
#define MAX_REINDEX_BLOCKS 4096

/* A block of a fresh TOAST index has several times this many entries. */
#define MIN_ENTRIES_PER_BLOCK 64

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
	if ((uint64) td_delta_blocks(rel) * MaxHeapTuplesPerPage < (uint64) td_upkeep_min_rows)
		return false;

	TdDeltaScan *scan = td_delta_begin(rel, GetActiveSnapshot());
	int rows = 0;

	while (rows < td_upkeep_min_rows && td_delta_next(scan) != NULL)
		rows++;
	td_delta_end(scan);
	return rows == td_upkeep_min_rows;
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
count_tier(const Run *runs, int count)
{
	uint64 rows = 0;
	uint64 size = 0;
	int taken = 0;

	for (; taken < count; taken++)
	{
		const Run *next = &runs[taken];

		if (rows + next->rows > MAX_MERGE_ROWS || size + next->raw_size > MAX_MERGE_SIZE ||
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
small_containers(TdEntryList list)
{
	TdEntryList small = {palloc(sizeof(TdEntry *) * list.count), 0};

	for (int i = 0; i < list.count && small.count < (int) (MAX_MERGE_ROWS / SMALL_ROWS); i++)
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
td_policy_merge(Relation rel)
{
	TdEntryList list = td_directory_list(rel, GetActiveSnapshot());
	TdEntryList chosen = small_containers(list);
	int count;

	if (chosen.count > MAX_SMALL_CONTAINERS)
		return chosen;
	chosen.count = 0;

	/* Without an order, runs do not overlap, and full containers gain nothing from a merge. */
	const TdTable *table = td_table_get(rel);

	if (table->index_kind != TD_INDEX_PRIMARY && table->partitioning == NULL)
		return chosen;

	Run *runs = find_runs(list, &count);
	int taken = count > MAX_RUNS ? count_tier(runs, count) : 0;

	for (int i = 0; i < list.count; i++)
		for (int run = 0; run < taken; run++)
			if (list.entries[i]->run == runs[run].id)
				chosen.entries[chosen.count++] = list.entries[i];
	qsort(chosen.entries, chosen.count, sizeof(TdEntry *), compare_entries_by_id);
	return chosen;
}

static BlockNumber
count_free_blocks(Relation toast, BlockNumber end)
{
	BlockNumber count = 0;

	for (BlockNumber block = 0; block < end; block++)
	{
		CHECK_FOR_INTERRUPTS();
		count += GetRecordedFreeSpace(toast, block) > BLCKSZ - BLCKSZ / 64;
	}
	return count;
}

static BlockNumber
last_block(TdAnnex *annex, TdEntry *entry)
{
	const ItemPointerData *pages = td_page_addresses(annex, td_entry_cached(entry));
	BlockNumber last = 0;

	for (uint32 i = 0; i < td_page_count(entry->summary.size); i++)
		last = Max(last, ItemPointerGetBlockNumber(&pages[i]));
	return last;
}

static TdEntry *
choose_relocation(TdAnnex *annex, TdEntryList list)
{
	BlockNumber blocks = RelationGetNumberOfBlocks(annex->toast);
	uint64 used = 0;
	TdEntry *last = NULL;
	BlockNumber end = 0;

	for (int i = 0; i < list.count; i++)
		used += td_page_count(list.entries[i]->summary.size);

	/* What the file could shrink to, with room to spare. */
	uint64 goal = used + used / (FREE_SHARE - 1) + MIN_WASTE;

	for (int i = 0; i < list.count && blocks > goal; i++)
	{
		BlockNumber block = last_block(annex, list.entries[i]);

		if (block >= goal && block > end)
		{
			last = list.entries[i];
			end = block;
		}
	}
	if (last == NULL ||
		count_free_blocks(annex->toast, (BlockNumber) goal) < td_page_count(last->summary.size))
		return NULL;
	return last;
}

TdEntry *
td_policy_relocation(Relation rel)
{
	TdEntryList list = td_directory_list(rel, GetActiveSnapshot());
	TdAnnex annex;

	if (list.count == 0)
		return NULL;
	td_annex_require(&annex, rel, AccessShareLock);

	TdEntry *entry = choose_relocation(&annex, list);

	td_annex_close(&annex);
	return entry;
}

static int64
dead_tuples(Oid relid)
{
	return DatumGetInt64(OidFunctionCall1(F_PG_STAT_GET_DEAD_TUPLES, ObjectIdGetDatum(relid)));
}

/* The blocks of the delta's hash index, or of all the others.  Sets *found to one of them. */
static uint64
index_blocks(Relation rel, bool of_delta, Oid *found)
{
	uint64 blocks = 0;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (td_table_is_delta_index(index) == of_delta)
		{
			blocks += RelationGetNumberOfBlocks(index);
			*found = lfirst_oid(cell);
		}
		index_close(index, AccessShareLock);
	}
	return blocks;
}

bool
td_policy_should_vacuum(Relation rel)
{
	Oid toast = rel->rd_rel->reltoastrelid;
	Oid index;

	/* Most dead items of the annex fill a block; dead rows fill at least this much of the delta. */
	uint64 waste = (OidIsValid(toast) ? dead_tuples(toast) : 0) +
				   Min(dead_tuples(RelationGetRelid(rel)) / MaxHeapTuplesPerPage * 2,
					   (int64) td_delta_blocks(rel));

	return waste >= MIN_WASTE && waste >= index_blocks(rel, false, &index) / INDEX_BLOCKS_PER_WASTE;
}

Oid
td_policy_bloated_delta_index(Relation rel)
{
	uint64 delta = td_delta_blocks(rel);
	Oid index = InvalidOid;

	if (delta > MAX_REINDEX_BLOCKS || index_blocks(rel, true, &index) <= 2 * delta + MIN_WASTE)
		return InvalidOid;
	return index;
}

Oid
td_policy_bloated_toast_index(Relation toast)
{
	uint64 entries = (uint64) Max(toast->rd_rel->reltuples, 0);
	Oid index = InvalidOid;

	if (RelationGetNumberOfBlocks(toast) > MAX_REINDEX_BLOCKS ||
		index_blocks(toast, false, &index) <= entries / MIN_ENTRIES_PER_BLOCK + MIN_WASTE)
		return InvalidOid;
	return index;
}
