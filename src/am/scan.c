/*
 * Sequential scans: the containers through a cursor, then heap's scan of the delta.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "src/am/callbacks.h"
#include "src/store/claim.h"
#include "src/store/delta.h"
#include "src/store/entry.h"
#include "src/store/row.h"
#include "src/store/visibility.h"

typedef struct ParallelScan
{
	ParallelBlockTableScanDescData delta;

	/* Ids, not positions: without an MVCC snapshot, the processes may list different dead ones. */
	pg_atomic_uint32 next_id;
} ParallelScan;

TableScanDesc
td_scan_begin(Relation rel, Snapshot snapshot, int key_count, ScanKey keys,
			  ParallelTableScanDesc parallel, uint32 flags)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext scan", ALLOCSET_START_SMALL_SIZES);
	TdScan *scan = MemoryContextAllocZero(context, sizeof(TdScan));

	scan->context = context;
	scan->base.rs_rd = rel;
	scan->current = -1;
	if (flags & SO_TYPE_ANALYZE)
		td_analyze_begin(scan);
	else if ((flags & SO_TYPE_SEQSCAN) && (snapshot->snapshot_type == SNAPSHOT_DIRTY ||
										   snapshot->snapshot_type == SNAPSHOT_SELF))
		td_claim_lock_moves(rel, RowShareLock);
	scan->delta = heap_beginscan(rel, snapshot, key_count, keys, parallel, flags);
	scan->base = *scan->delta;
	return &scan->base;
}

void
td_scan_end(TableScanDesc base)
{
	TdScan *scan = (TdScan *) base;

	if (scan->analyzer)
		td_analyze_end(scan);
	if (scan->cursor)
		td_cursor_close(scan->cursor);
	heap_endscan(scan->delta);
	MemoryContextDelete(scan->context);
}

void
td_scan_rescan(TableScanDesc base, ScanKey keys, bool set_params, bool allow_strategy,
			   bool allow_sync, bool allow_pagemode)
{
	TdScan *scan = (TdScan *) base;

	heap_rescan(scan->delta, keys, set_params, allow_strategy, allow_sync, allow_pagemode);
	if (scan->cursor)
		td_cursor_close(scan->cursor);
	if (scan->sampler)
		pfree(scan->sampler);
	scan->sampler = NULL;
	scan->phase = TD_SCAN_OUTSIDE;
	scan->current = -1;
	if (scan->listed && base->rs_snapshot->snapshot_type != SNAPSHOT_MVCC)
	{
		if (scan->containers.entries)
			pfree(scan->containers.entries);
		scan->listed = false;
	}
}

void
td_scan_set_columns(TableScanDesc base, const Bitmapset *attnums)
{
	TdScan *scan = (TdScan *) base;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	bms_free(scan->columns);
	scan->columns = bms_copy(attnums);
	scan->projected = true;
	if (scan->cursor)
		td_cursor_project(scan->cursor, attnums);
	MemoryContextSwitchTo(caller);
}

void
td_scan_set_filter(TableScanDesc base, TdScanFilter filter, void *arg)
{
	TdScan *scan = (TdScan *) base;

	scan->filter = filter;
	scan->filter_arg = arg;
}

void
td_scan_list(TdScan *scan)
{
	if (scan->listed)
		return;

	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	scan->containers = td_directory_list(scan->base.rs_rd, scan->base.rs_snapshot);
	scan->listed = true;
	MemoryContextSwitchTo(caller);
}

static bool
take_container(ParallelScan *shared, uint32 id)
{
	uint32 next = pg_atomic_read_u32(&shared->next_id);

	while (next <= id)
		if (pg_atomic_compare_exchange_u32(&shared->next_id, &next, id + 1))
			return true;
	return false;
}

TdEntry *
td_scan_next_container(TdScan *scan)
{
	td_scan_list(scan);
	while (scan->current < scan->containers.count && ++scan->current < scan->containers.count)
	{
		TdEntry *entry = scan->containers.entries[scan->current];

		if (!scan->base.rs_parallel ||
			take_container((ParallelScan *) scan->base.rs_parallel, entry->id))
			return entry;
	}
	return NULL;
}

static bool
want_filtered_rows(TdScan *scan, TdEntry *entry)
{
	TdCursor *cursor = scan->cursor;
	MemoryContext caller = MemoryContextSwitchTo(cursor->container_context);
	TdRowRange *ranges;
	int count = scan->filter(entry, cursor->reader, &ranges, scan->filter_arg);
	uint64 chosen[TD_CONTAINER_WORDS];

	MemoryContextSwitchTo(caller);
	if (count == 0)
		return false;
	memset(chosen, 0, sizeof(chosen));
	for (int i = 0; i < count; i++)
		td_bits_set_range(chosen, ranges[i].first, ranges[i].end);
	td_visibility_live(scan->base.rs_rd, entry, scan->base.rs_snapshot, cursor->wanted);
	for (int word = 0; word < TD_CONTAINER_WORDS; word++)
		cursor->wanted[word] &= chosen[word];
	return true;
}

/* Rows are decoded by the slot's descriptor: during ALTER TYPE the table's is already the new one.
 */
static bool
open_container(TdScan *scan, TdEntry *entry, TupleDesc desc)
{
	CHECK_FOR_INTERRUPTS();
	if (scan->cursor == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->context);

		scan->cursor = td_cursor_create(desc);
		if (scan->projected)
			td_cursor_project(scan->cursor, scan->columns);
		MemoryContextSwitchTo(caller);
	}
	if (scan->filter)
		return td_cursor_open(scan->cursor, scan->base.rs_rd, entry) &&
			   want_filtered_rows(scan, entry);
	return td_cursor_open_visible(scan->cursor, scan->base.rs_rd, entry, scan->base.rs_snapshot) >
		   0;
}

static bool
step_packed(TdScan *scan, bool forward, TupleDesc desc)
{
	if (scan->cursor && td_cursor_step(scan->cursor, forward))
		return true;
	for (;;)
	{
		TdEntry *entry = NULL;

		if (forward)
			entry = td_scan_next_container(scan);
		else if (scan->current >= 0 && --scan->current >= 0)
			entry = scan->containers.entries[scan->current];
		if (entry == NULL)
			break;
		if (open_container(scan, entry, desc) && td_cursor_step(scan->cursor, forward))
			return true;
	}
	if (scan->cursor)
		td_cursor_close(scan->cursor);
	return false;
}

/*
 * Logical replication searches with a dirty snapshot, copies the slot and locks the copy's TID.  A
 * copy has the TID only if the slot seems to point into a buffer, so it is given a pin.
 */
static void
store_dirty(TdScan *scan, TdEntry *entry, TupleTableSlot *slot)
{
	Snapshot snapshot = scan->base.rs_snapshot;
	TdWriter *creator = &td_entry_cached(entry)->creator;
	MemoryContext caller = MemoryContextSwitchTo(scan->cursor->block_context);
	HeapTuple tuple = td_row_from_cursor(scan->base.rs_rd, entry, scan->cursor);
	TdAnnex annex;

	MemoryContextSwitchTo(caller);
	snapshot->xmin =
		td_writer_refresh(creator) == TD_WRITER_RUNNING ? creator->xid : InvalidTransactionId;
	snapshot->xmax = InvalidTransactionId;
	td_annex_require(&annex, scan->base.rs_rd, AccessShareLock);
	ExecStorePinnedBufferHeapTuple(tuple, slot, ReadBuffer(annex.toast, 0));
	td_annex_close(&annex);
}

static void
store_packed(TdScan *scan, TupleTableSlot *slot)
{
	TdEntry *entry = scan->containers.entries[scan->current];

	if (scan->base.rs_snapshot->snapshot_type == SNAPSHOT_DIRTY)
	{
		store_dirty(scan, entry, slot);
		return;
	}
	if (!scan->projected)
	{
		td_row_store_from_cursor(scan->base.rs_rd, entry, scan->cursor, slot);
		return;
	}
	ExecClearTuple(slot);
	td_cursor_values(scan->cursor, slot->tts_values, slot->tts_isnull);
	ExecStoreVirtualTuple(slot);
	slot->tts_tid = td_tid_make(entry->id, scan->cursor->row);
}

bool
td_scan_matches_keys(ScanKey keys, int count, TupleTableSlot *slot)
{
	for (int i = 0; i < count; i++)
	{
		ScanKey key = &keys[i];
		bool isnull;
		Datum value = slot_getattr(slot, key->sk_attno, &isnull);

		if (isnull || (key->sk_flags & SK_ISNULL) ||
			!DatumGetBool(
				FunctionCall2Coll(&key->sk_func, key->sk_collation, value, key->sk_argument)))
			return false;
	}
	return true;
}

static bool
next_packed(TdScan *scan, bool forward, TupleTableSlot *slot)
{
	while (step_packed(scan, forward, slot->tts_tupleDescriptor))
	{
		store_packed(scan, slot);
		if (td_scan_matches_keys(scan->delta->rs_key, scan->delta->rs_nkeys, slot))
		{
			pgstat_count_heap_getnext(scan->base.rs_rd);
			return true;
		}
	}
	return false;
}

static bool
next_in_delta(TdScan *scan, ScanDirection direction, TupleTableSlot *slot)
{
	while (heap_getnextslot(scan->delta, direction, slot))
		if (td_delta_confirm(scan->base.rs_rd, slot, scan->base.rs_snapshot))
			return true;
	return false;
}

/* Like heap's, a scan that has run off either end starts again from the end that it faces. */
bool
td_scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	TdScan *scan = (TdScan *) base;
	bool forward = !ScanDirectionIsBackward(direction);

	if (scan->phase == TD_SCAN_OUTSIDE)
	{
		scan->phase = forward ? TD_SCAN_PACKED : TD_SCAN_DELTA;
		scan->current = -1;
	}
	while (scan->phase != TD_SCAN_OUTSIDE)
	{
		if (scan->phase == TD_SCAN_PACKED)
		{
			if (next_packed(scan, forward, slot))
				return true;
			scan->phase = forward ? TD_SCAN_DELTA : TD_SCAN_OUTSIDE;
		}
		else if (next_in_delta(scan, direction, slot))
			return true;
		else if (forward)
			scan->phase = TD_SCAN_OUTSIDE;
		else
		{
			td_scan_list(scan);
			scan->current = scan->containers.count;
			scan->phase = TD_SCAN_PACKED;
		}
	}
	ExecClearTuple(slot);
	return false;
}

Size
td_scan_parallel_estimate(Relation rel)
{
	return MAXALIGN(sizeof(ParallelScan));
}

Size
td_scan_parallel_initialize(Relation rel, ParallelTableScanDesc parallel)
{
	table_block_parallelscan_initialize(rel, parallel);
	pg_atomic_init_u32(&((ParallelScan *) parallel)->next_id, 0);
	return td_scan_parallel_estimate(rel);
}

void
td_scan_parallel_reinitialize(Relation rel, ParallelTableScanDesc parallel)
{
	table_block_parallelscan_reinitialize(rel, parallel);
	pg_atomic_write_u32(&((ParallelScan *) parallel)->next_id, 0);
}
