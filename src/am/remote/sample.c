/*
 * TABLESAMPLE of a shell.  The sampling method sees the blocks of all shards one after another, and
 * each block that it picks is fetched whole.
 */
#include "postgres.h"

#include "access/tsmapi.h"
#include "libpq/pqformat.h"
#include "nodes/execnodes.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "src/store/tid.h"
#include "src/txn/serial.h"
#include "src/am/callbacks.h"
#include "src/am/remote/forward.h"

/* The delta or a container of one shard. */
typedef struct Extent
{
	int slice;
	BlockNumber first; /* as TIDs number it */
	BlockNumber start; /* as the method does */
} Extent;

typedef struct TdRemoteSampler
{
	List *extents;
	BlockNumber block_count;
	BlockNumber block;
	MemoryContext block_context;
	OffsetNumber item_count;
	TdRemoteRow rows[TD_TID_OFFSET_MASK + 1]; /* by offset; without values where none is visible */
} TdRemoteSampler;

static void
add_extents(TdRemoteSampler *sampler, int slice, StringInfo reply)
{
	while (reply->cursor < reply->len)
	{
		Extent *extent = palloc(sizeof(Extent));

		*extent = (Extent){slice, pq_getmsgint(reply, 4), sampler->block_count};

		BlockNumber count = pq_getmsgint(reply, 4);

		if (count > MaxBlockNumber - sampler->block_count)
			ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
							errmsg("table has too many blocks to sample")));
		sampler->block_count += count;
		sampler->extents = lappend(sampler->extents, extent);
	}
}

static TdRemoteSampler *
create_sampler(TdRemoteScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(scan->feed.context, "tdext remote sample", ALLOCSET_DEFAULT_SIZES));
	Snapshot snapshot = scan->base.rs_snapshot;
	TdPlacement placement = td_placement_get(scan->base.rs_rd, snapshot);
	TdRemoteSampler *sampler = palloc0(sizeof(TdRemoteSampler));
	List *calls = NIL;
	ListCell *cell;

	td_serial_read(scan->base.rs_rd, snapshot);
	for (int i = 0; i < placement.layout->nslices; i++)
	{
		int slice = placement.layout->slices[i];
		StringInfoData request;

		td_rowcall_request(&request, "row.extents", &placement, slice);
		calls = lappend(calls,
						td_remote_call(td_placement_server(&placement, slice, snapshot), &request,
									   (TdRemoteAccess){.snapshot = snapshot, .keeps = true}));
	}
	foreach(cell, td_call_wait_all(calls))
		add_extents(sampler, placement.layout->slices[foreach_current_index(cell)], lfirst(cell));
	sampler->block = InvalidBlockNumber;
	sampler->block_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext sampled block", ALLOCSET_DEFAULT_SIZES);
	pgstat_count_heap_scan(scan->base.rs_rd);
	MemoryContextSwitchTo(caller);
	return sampler;
}

static const Extent *
find_extent(const TdRemoteSampler *sampler)
{
	int low = 0;
	int high = list_length(sampler->extents) - 1;

	while (low < high)
	{
		int middle = high - (high - low) / 2;

		if (((const Extent *) list_nth(sampler->extents, middle))->start <= sampler->block)
			low = middle;
		else
			high = middle - 1;
	}
	return list_nth(sampler->extents, low);
}

static void
fetch_block(TdRemoteScan *scan)
{
	TdRemoteSampler *sampler = scan->sampler;
	const Extent *extent = find_extent(sampler);
	TdRemoteRow row;

	MemoryContextReset(sampler->block_context);
	memset(sampler->rows, 0, (sampler->item_count + 1) * sizeof(TdRemoteRow));
	sampler->item_count = 0;
	td_remote_narrow_scan(&scan->base,
						  &(TdRowQuery){.source = TD_ROWS_BLOCK,
										.slice = extent->slice,
										.block = extent->first + (sampler->block - extent->start),
										.whole = true,
										.uses_tids = true});
	while (td_gather_next(scan->feed.gather, true, &row))
	{
		OffsetNumber item = td_tid_local(row.head.tid).ip_posid;

		row.values =
			memcpy(MemoryContextAlloc(sampler->block_context, row.length), row.values, row.length);
		sampler->rows[item] = row;
		sampler->item_count = Max(sampler->item_count, item);
	}
}

static bool
next_block(TableScanDesc base, SampleScanState *state)
{
	TdRemoteScan *scan = (TdRemoteScan *) base;

	if (!td_remote_is_scan(base))
		return td_forward_local.scan_sample_next_block(base, state);
	if (scan->sampler == NULL)
		scan->sampler = create_sampler(scan);

	TdRemoteSampler *sampler = scan->sampler;

	if (!td_sample_advance(state, &sampler->block, sampler->block_count))
		return false;
	fetch_block(scan);
	return true;
}

static bool
next_tuple(TableScanDesc base, SampleScanState *state, TupleTableSlot *slot)
{
	TdRemoteScan *scan = (TdRemoteScan *) base;

	if (!td_remote_is_scan(base))
		return td_forward_local.scan_sample_next_tuple(base, state, slot);

	const TdRemoteSampler *sampler = scan->sampler;
	OffsetNumber item;

	while ((item = state->tsmroutine->NextSampleTuple(state, sampler->block,
													  sampler->item_count)) != InvalidOffsetNumber)
		if (item <= sampler->item_count && sampler->rows[item].values != NULL)
		{
			td_feed_store(&scan->feed, &sampler->rows[item], base->rs_snapshot, slot);
			pgstat_count_heap_getnext(base->rs_rd);
			return true;
		}
	ExecClearTuple(slot);
	return false;
}

void
td_forward_samples(TableAmRoutine *routine)
{
	routine->scan_sample_next_block = next_block;
	routine->scan_sample_next_tuple = next_tuple;
}
