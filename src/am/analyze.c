/*
 * ANALYZE.
 *
 * Core samples blocks of the delta, and scales the rows that we count in them to all its blocks.
 * So each block counts its share of the packed rows, and the first one also yields their sample.
 * Rows of the delta are thinned to the same rate.
 */
#include "postgres.h"

#include <math.h>

#include "commands/progress.h"
#include "common/pg_prng.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "src/am/callbacks.h"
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

uint64
td_analyze_relation_size(Relation rel, ForkNumber fork)
{
	uint64 size = table_block_relation_size(rel, fork);

	if (fork == MAIN_FORKNUM && is_weighing_children())
		return Min(size / BLCKSZ + td_estimate_unpacked_blocks(rel), MaxBlockNumber) * BLCKSZ;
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

void
td_analyze_begin(TdScan *scan)
{
	Relation rel = scan->base.rs_rd;
	BlockNumber blocks = last_reported_blocks;
	uint64 bits[TD_CONTAINER_WORDS];
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	TdAnalyzer *analyzer = scan->analyzer = palloc0(sizeof(TdAnalyzer));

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
	analyzer->blocks = blocks;
	analyzer->delta_rate = 1;
	analyzer->delta_rows = td_delta_count_rows(rel);
	if (analyzer->packed_rows == 0)
		return;

	/* A tenth more, so that chance does not leave core's sample short. */
	double target = target_rows(rel);

	analyzer->packed_rate =
		Min(1, 1.1 * target / ((double) analyzer->packed_rows + analyzer->delta_rows));
	analyzer->delta_rate = analyzer->packed_rate * Max(1, blocks / target);
	analyzer->rows_to_skip = draw_gap(analyzer->packed_rate);
}

void
td_analyze_end(TdScan *scan)
{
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
	return analyzer->packed_rows > 0 && next_packed(scan, slot);
}
