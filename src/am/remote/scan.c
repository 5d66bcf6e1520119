/*
 * Sequential scans of a shell.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/am/callbacks.h"
#include "src/am/remote/forward.h"
#include "src/am/remote/statement.h"

/* Among the flags of a scan, far from core's. */
#define SCAN_IS_REMOTE (1U << 30)

void
td_feed_init(TdRowFeed *feed, Relation shell)
{
	*feed = (TdRowFeed){.shell = shell, .context = CurrentMemoryContext};
	feed->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext remote row", ALLOCSET_DEFAULT_SIZES);
}

void
td_feed_start(TdRowFeed *feed, const TdRowQuery *query)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->context);

	td_feed_stop(feed);
	feed->gather = td_gather_begin(feed->shell, query);
	MemoryContextSwitchTo(caller);
}

static TdGatherCounts
total_counts(const TdRowFeed *feed)
{
	TdGatherCounts counts = feed->gather ? td_gather_counts(feed->gather) : (TdGatherCounts){0};

	counts.containers_read += feed->counts.containers_read;
	counts.containers_skipped += feed->counts.containers_skipped;
	return counts;
}

void
td_feed_stop(TdRowFeed *feed)
{
	TdGather *gather = feed->gather;

	feed->counts = total_counts(feed);
	feed->gather = NULL;
	if (gather != NULL)
		td_gather_end(gather);
}

/* Rows are decoded by the slot's descriptor: during ALTER TYPE the table's is already the new one.
 */
void
td_feed_store(TdRowFeed *feed, const TdRemoteRow *row, Snapshot snapshot, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->context);

	if (feed->desc != slot->tts_tupleDescriptor)
	{
		feed->desc = slot->tts_tupleDescriptor;
		feed->codec = td_portable_row(feed->desc);
	}
	MemoryContextSwitchTo(feed->row_context);
	MemoryContextReset(feed->row_context);
	td_rowcall_store(feed->shell, row, feed->codec, slot);
	MemoryContextSwitchTo(caller);
	if (snapshot->snapshot_type == SNAPSHOT_DIRTY)
	{
		snapshot->xmin = row->head.wait.xmin;
		snapshot->xmax = row->head.wait.xmax;
		snapshot->speculativeToken = row->head.wait.token;
	}
	else
		td_statement_remember(feed->shell, row, false);
}

bool
td_remote_is_scan(TableScanDesc scan)
{
	return (scan->rs_flags & SCAN_IS_REMOTE) != 0;
}

static void
set_keys(TdRemoteScan *scan, const ScanKeyData *keys)
{
	if (keys != NULL && scan->base.rs_nkeys > 0)
		memcpy(scan->base.rs_key, keys, scan->base.rs_nkeys * sizeof(ScanKeyData));
}

/* The nodes are not called before the first row, since a scan may serve only to fetch by TID. */
static TableScanDesc
begin_scan(Relation rel, Snapshot snapshot, int key_count, ScanKey keys,
		   ParallelTableScanDesc parallel, uint32 flags)
{
	td_placement_check_snapshot(rel, snapshot);
	if (!td_placement_is_shell(rel) || (flags & SO_TYPE_ANALYZE))
		return td_forward_local.scan_begin(rel, snapshot, key_count, keys, parallel, flags);

	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "tdext remote scan", ALLOCSET_DEFAULT_SIZES));
	TdRemoteScan *scan = palloc0(sizeof(TdRemoteScan));

	RelationIncrementReferenceCount(rel);
	scan->base.rs_rd = rel;
	scan->base.rs_snapshot = snapshot;
	scan->base.rs_nkeys = key_count;
	scan->base.rs_key = key_count > 0 ? palloc(key_count * sizeof(ScanKeyData)) : NULL;
	scan->base.rs_flags = flags | SCAN_IS_REMOTE;
	scan->base.rs_parallel = parallel;
	set_keys(scan, keys);
	td_feed_init(&scan->feed, rel);
	MemoryContextSwitchTo(caller);
	return &scan->base;
}

static void
end_scan(TableScanDesc base)
{
	TdRemoteScan *scan = (TdRemoteScan *) base;

	if (!td_remote_is_scan(base))
	{
		td_forward_local.scan_end(base);
		return;
	}
	td_feed_stop(&scan->feed);
	RelationDecrementReferenceCount(base->rs_rd);
	if (base->rs_flags & SO_TEMP_SNAPSHOT)
		UnregisterSnapshot(base->rs_snapshot);
	MemoryContextDelete(scan->feed.context);
}

static void
restart_scan(TableScanDesc base, ScanKey keys, bool set_params, bool allow_strategy,
			 bool allow_sync, bool allow_pagemode)
{
	TdRemoteScan *scan = (TdRemoteScan *) base;

	if (!td_remote_is_scan(base))
	{
		td_forward_local.scan_rescan(base, keys, set_params, allow_strategy, allow_sync,
									 allow_pagemode);
		return;
	}
	td_feed_stop(&scan->feed);
	set_keys(scan, keys);
	if (scan->sampler != NULL)
		MemoryContextDelete(GetMemoryChunkContext(scan->sampler));
	scan->sampler = NULL;
}

void
td_remote_narrow_scan(TableScanDesc base, const TdRowQuery *query)
{
	TdRowQuery complete = *query;

	if (base->rs_parallel != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("distributed table \"%s\" cannot be scanned by parallel workers",
							   RelationGetRelationName(base->rs_rd))));
	complete.snapshot = base->rs_snapshot;
	td_feed_start(&((TdRemoteScan *) base)->feed, &complete);
	if (query->source == TD_ROWS_ALL)
		pgstat_count_heap_scan(base->rs_rd);
}

TdGatherCounts
td_remote_scan_counts(TableScanDesc base)
{
	return total_counts(&((TdRemoteScan *) base)->feed);
}

static bool
next_row(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	TdRowFeed *feed = &((TdRemoteScan *) base)->feed;
	TdRemoteRow row;

	if (!td_remote_is_scan(base))
		return td_forward_local.scan_getnextslot(base, direction, slot);
	if (feed->gather == NULL)
		td_remote_narrow_scan(
			base, &(TdRowQuery){.source = TD_ROWS_ALL, .whole = true, .uses_tids = true});
	while (td_gather_next(feed->gather, !ScanDirectionIsBackward(direction), &row))
	{
		td_feed_store(feed, &row, base->rs_snapshot, slot);
		if (td_scan_matches_keys(base->rs_key, base->rs_nkeys, slot))
		{
			pgstat_count_heap_getnext(base->rs_rd);
			return true;
		}
	}
	ExecClearTuple(slot);
	return false;
}

void
td_forward_scans(TableAmRoutine *routine)
{
	routine->scan_begin = begin_scan;
	routine->scan_end = end_scan;
	routine->scan_rescan = restart_scan;
	routine->scan_getnextslot = next_row;
}
