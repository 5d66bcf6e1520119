/*
 * ANALYZE.
 *
 * Core samples blocks of the delta, and scales the rows that we count in them to all its blocks.
 * So each block counts its share of the packed rows, and the first one also yields their sample.
 * Rows of the delta are thinned to the same rate.  A shell keeps one empty block, which yields the
 * samples of its shards.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "commands/progress.h"
#include "common/pg_prng.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "src/am/callbacks.h"
#include "src/bynet/service.h"
#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/shard_rows.h"
#include "src/dispatch/shard_size.h"
#include "src/store/delta.h"
#include "src/store/estimate.h"
#include "src/store/row.h"
#include "src/store/visibility.h"

/* Core's sample has this many rows for each unit of the statistics target. */
#define ROWS_PER_TARGET 300

typedef struct TdAnalyzer
{
	BlockNumber blocks;
	uint64 packed_rows;
	uint64 deleted_rows;
	double delta_rows;
	double packed_rate;
	double delta_rate; /* among the rows of the sampled blocks */
	bool block_counted;
	bool block_finished;
	double rows_to_skip;
	TdShardRows *shards; /* for a shell, whose rows all count as packed */
	uint32 received;	 /* from those */
} TdAnalyzer;

/* Core asks for the size just before it starts the scan, and the delta may grow in between. */
static BlockNumber last_reported_blocks;

/* Whether ANALYZE of a parent is sharing out its sample, which it does by the children's sizes. */
static bool
is_weighing_children(void)
{
	return MyBEEntry && MyBEEntry->st_progress_command == PROGRESS_COMMAND_ANALYZE &&
		   MyBEEntry->st_progress_param[PROGRESS_ANALYZE_PHASE] ==
			   PROGRESS_ANALYZE_PHASE_ACQUIRE_SAMPLE_ROWS_INH &&
		   MyBEEntry->st_progress_param[PROGRESS_ANALYZE_CHILD_TABLES_TOTAL] == 0;
}

/*
 * The page stays uninitialized, or VACUUM would mark it all-visible, and an index-only scan would
 * take that for the shards' first blocks.
 */
static void
add_block(Relation shell)
{
	LockRelationForExtension(shell, ExclusiveLock);
	if (table_block_relation_size(shell, MAIN_FORKNUM) == 0)
		ReleaseBuffer(ReadBuffer(shell, P_NEW));
	UnlockRelationForExtension(shell, ExclusiveLock);
}

static uint64
unpacked_blocks(Relation rel)
{
	return td_placement_is_shell(rel) ? td_shardsize_blocks(rel, NULL)
									  : td_estimate_unpacked_blocks(rel);
}

uint64
td_analyze_relation_size(Relation rel, ForkNumber fork)
{
	uint64 size = table_block_relation_size(rel, fork);

	if (size == 0 && fork == MAIN_FORKNUM && td_placement_is_shell(rel) && !RecoveryInProgress())
	{
		add_block(rel);
		size = BLCKSZ;
	}
	if (fork == MAIN_FORKNUM && is_weighing_children())
		return Min(size / BLCKSZ + unpacked_blocks(rel), MaxBlockNumber) * BLCKSZ;
	last_reported_blocks = size / BLCKSZ;
	return size;
}

static double
target_rows(Relation rel)
{
	int target = default_statistics_target;

	for (int attnum = 1; attnum <= RelationGetNumberOfAttributes(rel); attnum++)
	{
		HeapTuple tuple = SearchSysCacheAttNum(RelationGetRelid(rel), (AttrNumber) attnum);
		bool isnull;

		if (!HeapTupleIsValid(tuple))
			continue;

		Datum value = SysCacheGetAttr(ATTNUM, tuple, Anum_pg_attribute_attstattarget, &isnull);

		if (!isnull)
			target = Max(target, DatumGetInt16(value));
		ReleaseSysCache(tuple);
	}
	return (double) target * ROWS_PER_TARGET;
}

/* How many rows lie before the next one of a sample in which each row has the same chance. */
static double
draw_gap(double rate)
{
	if (rate >= 1)
		return 0;
	return floor(log(1 - pg_prng_double(&pg_global_prng_state)) / log1p(-rate));
}

/* A tenth more, so that chance does not leave core's sample short. */
static double
sampling_rate(Relation rel, double rows)
{
	return Min(1, 1.1 * target_rows(rel) / Max(rows, 1));
}

static void
sample_shards(TdAnalyzer *analyzer, Relation shell)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	StringInfo body = makeStringInfo();
	double rows = 0;
	ListCell *cell;

	foreach(cell, td_shardddl_call(&placement, "shard.count", NULL, (TdRemoteAccess){0}))
		rows += pq_getmsgfloat8(lfirst(cell));
	pq_sendfloat8(body, sampling_rate(shell, rows));
	analyzer->shards = td_shardrows_begin(&placement, "shard.sample", body, (TdRemoteAccess){0},
										  RelationGetDescr(shell), &analyzer->packed_rows);
}

void
td_analyze_begin(TdScan *scan)
{
	Relation rel = scan->base.rs_rd;
	BlockNumber blocks = last_reported_blocks;
	uint64 bits[TD_CONTAINER_WORDS];
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	TdAnalyzer *analyzer = scan->analyzer = palloc0(sizeof(TdAnalyzer));

	analyzer->blocks = blocks;
	analyzer->delta_rate = 1;
	if (td_placement_is_shell(rel))
	{
		sample_shards(analyzer, rel);
		MemoryContextSwitchTo(caller);
		return;
	}
	scan->containers = td_directory_list(rel, SnapshotSelf);
	scan->listed = true;
	scan->cursor = td_cursor_create(RelationGetDescr(rel));
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < scan->containers.count; i++)
	{
		TdEntry *entry = scan->containers.entries[i];
		uint32 deleted = td_visibility_deleted(rel, entry, SnapshotSelf, bits);

		analyzer->deleted_rows += deleted;
		analyzer->packed_rows += entry->summary.rows - deleted;
	}
	analyzer->delta_rows = td_delta_count_rows(rel);
	if (analyzer->packed_rows == 0)
		return;
	analyzer->packed_rate =
		sampling_rate(rel, (double) analyzer->packed_rows + analyzer->delta_rows);
	analyzer->delta_rate = analyzer->packed_rate * Max(1, blocks / target_rows(rel));
	analyzer->rows_to_skip = draw_gap(analyzer->packed_rate);
}

void
td_analyze_end(TdScan *scan)
{
	if (scan->analyzer->shards != NULL)
		td_shardsize_measured(scan->base.rs_rd);
	else
		td_estimate_measured(scan->base.rs_rd, scan->analyzer->delta_rows,
							 scan->analyzer->deleted_rows);
}

bool
td_analyze_next_block(TableScanDesc base, TD_ANALYZE_BLOCK_PARAMETERS)
{
	TdScan *scan = (TdScan *) base;

	scan->analyzer->block_counted = scan->analyzer->block_finished = false;
	return td_am_heap->scan_analyze_next_block(scan->delta, TD_ANALYZE_BLOCK_ARGUMENTS);
}

static void
sample_container(TdScan *scan, TdEntry *entry)
{
	TdAnalyzer *analyzer = scan->analyzer;
	uint64 chosen[TD_CONTAINER_WORDS] = {0};
	double row = analyzer->rows_to_skip;

	td_vacuum_delay_point(true);
	while (row < entry->summary.rows)
	{
		td_bits_set(chosen, (uint32) row);
		row += 1 + draw_gap(analyzer->packed_rate);
	}
	analyzer->rows_to_skip = row - entry->summary.rows;
	td_cursor_open_visible(scan->cursor, scan->base.rs_rd, entry, SnapshotSelf);
	for (int word = 0; word < TD_CONTAINER_WORDS; word++)
		scan->cursor->wanted[word] &= chosen[word];
}

static bool
next_packed(TdScan *scan, TupleTableSlot *slot)
{
	while (!td_cursor_step(scan->cursor, true))
	{
		TdEntry *entry = td_scan_next_container(scan);

		if (entry == NULL)
		{
			td_cursor_close(scan->cursor);
			return false;
		}
		sample_container(scan, entry);
	}
	td_row_store_from_cursor(scan->base.rs_rd, scan->containers.entries[scan->current],
							 scan->cursor, slot);
	return true;
}

/* Core sorts its sample by TID, so each row gets a higher one than the last. */
static bool
next_of_shards(TdAnalyzer *analyzer, TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	if (td_shardrows_next(analyzer->shards, slot->tts_values, slot->tts_isnull) == 0)
		return false;

	HeapTuple tuple =
		heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);

	ItemPointerSet(&tuple->t_self, analyzer->received++, FirstOffsetNumber);
	ExecForceStoreHeapTuple(tuple, slot, true);
	return true;
}

bool
td_analyze_next_tuple(TableScanDesc base, TransactionId oldest_xmin, double *live_rows,
					  double *dead_rows, TupleTableSlot *slot)
{
	TdScan *scan = (TdScan *) base;
	TdAnalyzer *analyzer = scan->analyzer;

	if (!analyzer->block_counted)
		*live_rows += (double) analyzer->packed_rows / analyzer->blocks;
	analyzer->block_counted = true;

	/* Heap keeps the block locked until it has no more rows. */
	while (!analyzer->block_finished && td_am_heap->scan_analyze_next_tuple(
											scan->delta, oldest_xmin, live_rows, dead_rows, slot))
		if (analyzer->delta_rate >= 1 ||
			pg_prng_double(&pg_global_prng_state) < analyzer->delta_rate)
			return true;
	analyzer->block_finished = true;
	if (analyzer->shards != NULL)
		return next_of_shards(analyzer, slot);
	return analyzer->packed_rows > 0 && next_packed(scan, slot);
}

static TdScan *
begin_shard(StringInfo request)
{
	return (TdScan *) table_beginscan_analyze(
		td_shard_open(td_shard_get(request), ShareUpdateExclusiveLock));
}

static void
end_shard(TdScan *scan)
{
	Relation shard = scan->base.rs_rd;

	table_endscan(&scan->base);
	table_close(shard, ShareUpdateExclusiveLock);
}

static void
serve_count(StringInfo request, StringInfo reply)
{
	TdScan *scan = begin_shard(request);

	pq_sendfloat8(reply, (double) scan->analyzer->packed_rows + scan->analyzer->delta_rows);
	end_shard(scan);
}

static void
keep_row(Tuplestorestate *sample, TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	tuplestore_putvalues(sample, slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
}

static void
serve_sample(StringInfo request, StringInfo reply)
{
	TdScan *scan = begin_shard(request);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(scan->base.rs_rd));
	Tuplestorestate *sample = tuplestore_begin_heap(false, false, work_mem);
	TupleTableSlot *slot = table_slot_create(scan->base.rs_rd, NULL);
	TdDeltaScan *delta = td_delta_begin(scan->base.rs_rd, GetActiveSnapshot());
	uint64 rows = scan->analyzer->packed_rows;
	double rate = pq_getmsgfloat8(request);

	if (!(rate > 0 && rate <= 1))
		td_portable_reject("A sample has an impossible rate.");
	scan->analyzer->packed_rate = rate;
	scan->analyzer->rows_to_skip = draw_gap(rate);
	while (next_packed(scan, slot))
		keep_row(sample, slot);
	ExecDropSingleTupleTableSlot(slot);
	for (; (slot = td_delta_next(delta)) != NULL; rows++)
		if (pg_prng_double(&pg_global_prng_state) < rate)
			keep_row(sample, slot);
	td_delta_end(delta);
	end_shard(scan);
	td_shardrows_reply(request, reply, sample, desc, rows);
}

void
td_analyze_init(void)
{
	td_service_register("shard.count", serve_count);
	td_service_register("shard.sample", serve_sample);
}
