/*
 * The table scan source.  Its morsels are the containers that partition elimination leaves, then
 * ranges of blocks of the delta; a heap table has only the latter.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "src/catalog/eliminate.h"
#include "src/catalog/partition.h"
#include "src/compat/statistics.h"
#include "src/exec/scan/quals.h"
#include "src/exec/scan/sifter.h"
#include "src/catalog/placement.h"
#include "src/store/store.h"
#include "src/store/visibility.h"

#define MORSEL_BLOCKS 128

/* Containers are cut into morsels of PIECE_ROWS when there are too few to share out evenly. */
#define ENOUGH_CONTAINERS 8
#define PIECE_ROWS 16384

/* Conditions run on this many rows at a time; at first on one batch, for the sake of LIMIT. */
#define LONGEST_STRETCH 32768

/* What an open container takes beyond this counts against the query's budget. */
#define UNCHARGED_BYTES ((int64) 2 * 1024 * 1024)

typedef struct Piece
{
	uint32 container;
	uint32 first;
	uint32 end;
} Piece;

typedef struct SharedScan
{
	int64 piece_count;
	Piece *pieces;
	BlockNumber blocks;
	TdPartitionSet *partitions;

	/* What was ruled out beforehand, for the first process that counts. */
	TdScanStats eliminated;
	pg_atomic_flag counted;
} SharedScan;

typedef struct LocalScan
{
	const TdTableScan *plan;
	SharedScan *shared;
	TdInput *input;
	TdSifter *sifter; /* NULL if there is nothing to read */
	TdArena *arena;
	TdScanStats stats;
	TdMemory *memory;
	int64 charged;

	/* The open container. */
	bool wanted;
	bool all_live;
	uint64 dead[TD_CONTAINER_WORDS]; /* unless all_live */

	/* The rows of the morsel that have yet to be sifted. */
	uint32 next_row;
	uint32 end_row;
	uint32 stretch;

	/* Those that have passed and wait to be handed out. */
	int row_count;
	int rows_given;
	TdRow rows[LONGEST_STRETCH + 8];
} LocalScan;

static Relation
open_table(const TdTableScan *plan)
{
	return table_open(plan->shards != NIL ? linitial_oid(plan->shards) : plan->relid,
					  AccessShareLock);
}

static Node *
to_table_columns(Node *node, void *columns)
{
	if (node != NULL && IsA(node, Var))
	{
		const Var *column = list_nth(columns, ((Var *) node)->varattno - 1);

		return (Node *) makeVar(1, column->varattno, column->vartype, column->vartypmod,
								column->varcollid, 0);
	}
	return expression_tree_mutator(node, to_table_columns, columns);
}

/* Dynamic partition elimination: by the least and greatest key of a join. */
static TdPartitionSet *
eliminate_by_join(TdSite *site, const TdTable *table, TdPartitionSet *set,
				  const TdJoinFilter *filter)
{
	TdKeyOps *key;
	const TdSieve *sieve = IsA(filter->expr, Var) ? td_join_sieve(site->run, filter, &key) : NULL;

	if (sieve == NULL || !key->integer || sieve->min > sieve->max)
		return set;

	const Var *column = (Var *) to_table_columns((Node *) filter->expr,
												 ((const TdTableScan *) site->node)->columns);
	TdType type;

	td_type_init(&type, column->vartype, column->vartypmod);
	if (type.kind != TD_KIND_INT || type.oid == OIDOID || column->varattno <= 0)
		return set;

	/* The join's key may be a wider integer. */
	int64 most = PG_INT64_MAX >> (64 - 8 * type.length);
	int64 min = Min(Max(sieve->min, -most - 1), most);
	int64 max = Min(Max(sieve->max, -most - 1), most);

	return td_eliminate_by_bounds(table, set, column->varattno, Int64GetDatum(min),
								  Int64GetDatum(max));
}

static void
choose_partitions(TdSite *site, const TdTable *table, SharedScan *shared)
{
	const TdTableScan *plan = (const TdTableScan *) site->node;
	List *quals = (List *) to_table_columns((Node *) td_quals_settle(plan->quals), plan->columns);
	TdPartitionSet *set = td_eliminate_by_quals(table, quals, 1, NULL);
	ListCell *cell;

	foreach(cell, plan->join_filters)
		set = eliminate_by_join(site, table, set, lfirst(cell));
	shared->eliminated.partitions_read = td_eliminate_count(table, set);
	shared->eliminated.partitions_skipped =
		table->partitioning->defined - shared->eliminated.partitions_read;
	if (set != NULL)
		shared->partitions = memcpy(td_memory_alloc_small(site->memory, td_eliminate_size(set)),
									set, td_eliminate_size(set));
}

static void
list_pieces(TdSite *site, Relation rel, SharedScan *shared)
{
	TdEntryList list = td_directory_list(rel, site->snapshot);
	const TdTable *table = td_table_get(rel);
	int kept = 0;

	if (table->partitioning != NULL && (list.count > 0 || shared->blocks > 0))
		choose_partitions(site, table, shared);
	for (int i = 0; i < list.count; i++)
		if (td_eliminate_overlaps(shared->partitions, list.entries[i]->summary.min_partition,
								  list.entries[i]->summary.max_partition))
			list.entries[kept++] = list.entries[i];
	shared->eliminated.containers_skipped = list.count - kept;

	bool cut = site->processes > 1 && kept < ENOUGH_CONTAINERS * site->processes;
	uint32 step = cut ? PIECE_ROWS : TD_CONTAINER_MAX_ROWS;

	shared->pieces =
		td_memory_alloc_small(site->memory, sizeof(Piece) * kept * (TD_CONTAINER_MAX_ROWS / step));

	/* Later containers tend to hold greater values, which give a descending top-N its cutoff soon.
	 */
	const TdCutoff *cutoff = td_cutoff_of_scan(site);
	bool backward = cutoff != NULL && cutoff->order->descending;

	for (int i = 0; i < kept; i++)
	{
		const TdEntry *entry = list.entries[backward ? kept - 1 - i : i];

		for (uint32 first = 0; first < entry->summary.rows; first += step)
			shared->pieces[shared->piece_count++] =
				(Piece){entry->id, first, Min(first + step, entry->summary.rows)};
	}
}

static int64
prepare_scan(TdSite *site)
{
	Relation rel = open_table((const TdTableScan *) site->node);
	SharedScan *shared = site->shared = td_memory_alloc_small(site->memory, sizeof(SharedScan));

	td_placement_check_snapshot(rel, site->snapshot);
	if (td_placement_is_shell(rel))
		elog(ERROR, "a step on the PE would read the shell of table \"%s\"",
			 RelationGetRelationName(rel));
	pg_atomic_init_flag(&shared->counted);
	PredicateLockRelation(rel, site->snapshot);
	if (td_store_is_table(rel))
	{
		shared->blocks = td_delta_blocks(rel);

		/* Core's statistics count the scans of the delta; an empty one would leave no trace. */
		if (shared->blocks == 0)
			td_delta_end(td_delta_begin(rel, site->snapshot));
		list_pieces(site, rel, shared);
	}
	else
		shared->blocks = RelationGetNumberOfBlocks(rel);
	table_close(rel, NoLock);

	/* With nothing to read there is one empty morsel, so that what was eliminated is counted. */
	return Max(shared->piece_count + ((int64) shared->blocks + MORSEL_BLOCKS - 1) / MORSEL_BLOCKS,
			   1);
}

static void *
open_scan(TdSite *site)
{
	const TdTableScan *plan = (const TdTableScan *) site->node;
	LocalScan *scan = palloc(sizeof(LocalScan));
	ListCell *cell;

	memset(scan, 0, offsetof(LocalScan, rows));
	scan->plan = plan;
	scan->shared = site->shared;
	scan->memory = site->memory;
	scan->arena = td_arena_create();
	scan->stretch = TD_BATCH_ROWS;
	scan->input = td_input_create(open_table(plan), site->snapshot, plan->columns);
	scan->input->table = plan->relid;
	scan->input->slice = plan->shards != NIL ? linitial_int(plan->slices) : 0;
	if (scan->shared->piece_count == 0 && scan->shared->blocks == 0)
		return scan;
	scan->sifter = td_sifter_create(scan->input, td_quals_settle(plan->quals), &scan->stats);
	foreach(cell, plan->join_filters)
	{
		const TdJoinFilter *filter = lfirst(cell);
		TdKeyOps *key;
		const TdSieve *sieve = td_join_sieve(site->run, filter, &key);

		if (sieve != NULL)
			td_sifter_add_sieve(scan->sifter, filter->expr, sieve, key);
	}

	const TdCutoff *cutoff = td_cutoff_of_scan(site);

	if (cutoff != NULL)
		td_sifter_add_cutoff(scan->sifter, cutoff);
	return scan;
}

static void
set_bits(uint64 *bits, uint32 first, uint32 end)
{
	for (uint32 row = first; row < end; row = (row | 63) + 1)
	{
		uint32 count = Min(end, (row | 63) + 1) - row;

		bits[row / 64] |= (PG_UINT64_MAX >> (64 - count)) << (row % 64);
	}
}

/* Marks the rows that are deleted, or in partitions that were eliminated. */
static void
find_dead_rows(LocalScan *scan)
{
	TdInput *input = scan->input;
	const TdContainerSummary *summary = &input->entry->summary;
	MemoryContext caller = MemoryContextSwitchTo(input->arena->context);
	const TdPartitionRange *ranges = NULL;
	uint32 count = 0;

	scan->all_live =
		td_visibility_deleted(input->rel, input->entry, input->snapshot, scan->dead) == 0;
	if (scan->shared->partitions != NULL && summary->min_partition != summary->max_partition)
		ranges = td_container_partitions(td_reader_container(input->reader), &count);
	for (uint32 i = 0; i < count; i++)
	{
		if (td_eliminate_overlaps(scan->shared->partitions, ranges[i].partition,
								  ranges[i].partition))
			continue;
		if (scan->all_live)
			memset(scan->dead, 0, sizeof(scan->dead));
		scan->all_live = false;
		set_bits(scan->dead, ranges[i].rows.first, ranges[i].rows.end);
	}
	MemoryContextSwitchTo(caller);
}

static void
begin_piece(LocalScan *scan, const Piece *piece)
{
	TdInput *input = scan->input;

	if (input->entry == NULL || input->entry->id != piece->container)
	{
		TdEntry *entry = td_directory_find(input->rel, piece->container);

		if (entry == NULL)
			elog(ERROR, "container %u of table \"%s\" is gone during a scan", piece->container,
				 RelationGetRelationName(input->rel));
		td_input_open_container(input, entry);
		scan->wanted = td_sifter_open_container(scan->sifter);
		if (scan->wanted)
			find_dead_rows(scan);
	}
	if (piece->first == 0 && scan->wanted)
		scan->stats.containers_read++;
	else if (piece->first == 0)
		scan->stats.containers_skipped++;
	scan->next_row = piece->first;
	scan->end_row = scan->wanted ? piece->end : piece->first;
}

static void
begin_morsel(void *local, int64 morsel)
{
	LocalScan *scan = local;
	const SharedScan *shared = scan->shared;

	scan->row_count = scan->rows_given = 0;
	if (scan->sifter == NULL)
		return;
	if (morsel < shared->piece_count)
	{
		begin_piece(scan, &shared->pieces[morsel]);
		return;
	}

	BlockNumber first = (BlockNumber) (morsel - shared->piece_count) * MORSEL_BLOCKS;

	td_input_open_blocks(scan->input, first, Min(shared->blocks - first, MORSEL_BLOCKS));
	td_sifter_open_tuples(scan->sifter);
	scan->all_live = true;
	scan->next_row = scan->end_row = 0;
}

static void
sift_stretch(LocalScan *scan)
{
	uint32 first = scan->next_row;
	uint32 count = Min(scan->end_row - first, scan->stretch);
	int words = (int) (count + 63) / 64;
	uint64 bits[LONGEST_STRETCH / 64];

	for (int i = 0; i < words; i++)
		bits[i] = scan->all_live ? PG_UINT64_MAX : ~scan->dead[first / 64 + i];
	if (count % 64 != 0)
		bits[words - 1] &= (UINT64CONST(1) << count % 64) - 1;
	scan->stats.rows_read +=
		scan->all_live ? count : (int64) pg_popcount((const char *) bits, words * 8);
	scan->row_count = td_sifter_run(scan->sifter, first, count, bits, scan->rows);
	scan->rows_given = 0;
	scan->next_row += count;
	scan->stretch = Min(scan->stretch * 2, LONGEST_STRETCH);
}

/* The next rows to hand out; none at the end of the morsel. */
static TdRows
next_rows(LocalScan *scan)
{
	while (scan->rows_given == scan->row_count)
	{
		CHECK_FOR_INTERRUPTS();
		if (scan->input->entry == NULL)
		{
			scan->next_row = 0;
			scan->end_row = td_input_read_tuples(scan->input);
			scan->stats.delta_rows += scan->end_row;
		}

		TdRows all =
			td_rows_range(scan->next_row, Min(scan->end_row - scan->next_row, TD_BATCH_ROWS));

		if (all.count == 0 || (scan->all_live && td_sifter_passes_all(scan->sifter)))
		{
			scan->next_row += all.count;
			scan->stats.rows_read += all.count;
			return all;
		}
		sift_stretch(scan);
	}

	int count = Min(scan->row_count - scan->rows_given, TD_BATCH_ROWS);

	scan->rows_given += count;
	return td_sifter_rows(scan->rows + scan->rows_given - count, count);
}

static void
charge_memory(LocalScan *scan, int64 held)
{
	int64 due = Max(held - UNCHARGED_BYTES, 0);

	if (due != scan->charged)
		td_memory_charge(scan->memory, due - scan->charged);
	scan->charged = due;
}

static const TdBatch *
next_batch(void *local)
{
	LocalScan *scan = local;
	TdRows rows = next_rows(scan);
	List *outputs = scan->plan->outputs;

	if (rows.count == 0)
		return NULL;
	td_arena_reset(scan->arena);

	TdBatch *batch = td_batch_create(list_length(outputs), (int) rows.count, scan->arena);

	for (int i = 0; i < batch->width; i++)
		batch->columns[i] =
			td_input_vector(scan->input, list_nth_int(outputs, i) - 1, rows, scan->arena);
	charge_memory(scan, (int64) MemoryContextMemAllocated(scan->input->arena->context, true));
	return batch;
}

static void
add_stats(TdScanStats *total, const TdScanStats *more)
{
	total->containers_read += more->containers_read;
	total->containers_skipped += more->containers_skipped;
	total->partitions_read += more->partitions_read;
	total->partitions_skipped += more->partitions_skipped;
	total->delta_rows += more->delta_rows;
	total->rows_read += more->rows_read;
	total->rows_join_filtered += more->rows_join_filtered;
}

static void
count_scan(void *local, TdScanStats *stats)
{
	LocalScan *scan = local;

	if (pg_atomic_test_set_flag(&scan->shared->counted))
		add_stats(stats, &scan->shared->eliminated);
	add_stats(stats, &scan->stats);

	/* Heap counts the rows of the delta itself. */
	td_compat_count_rows_read(scan->input->rel, scan->stats.rows_read - scan->stats.delta_rows);
	memset(&scan->stats, 0, sizeof(scan->stats));
}

static void
close_scan(void *local)
{
	TdInput *input = ((LocalScan *) local)->input;

	charge_memory(local, 0);
	td_input_end(input);
	table_close(input->rel, NoLock);
}

const TdSourceMethods td_table_scan_methods = {
	.prepare = prepare_scan,
	.open = open_scan,
	.begin_morsel = begin_morsel,
	.next = next_batch,
	.count = count_scan,
	.close = close_scan,
};
