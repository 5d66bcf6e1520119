/*
 * The delta as a whole: scans by block range, and its size.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "src/compat/storage.h"
#include "src/store/delta.h"
#include "src/store/visibility.h"

#define SAMPLED_BLOCKS 1024

struct TdDeltaScan
{
	TableScanDesc heap;
	TupleTableSlot *slot;
	bool finished;
};

BlockNumber
td_delta_blocks(Relation rel)
{
	return RelationGetNumberOfBlocks(rel);
}

TdDeltaScan *
td_delta_begin(Relation rel, Snapshot snapshot)
{
	TdDeltaScan *scan = palloc0(sizeof(TdDeltaScan));

	scan->heap = heap_beginscan(rel, snapshot, 0, NULL, NULL,
								SO_TYPE_SEQSCAN | SO_ALLOW_STRAT | SO_ALLOW_PAGEMODE);
	scan->slot = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsBufferHeapTuple);
	return scan;
}

void
td_delta_set_range(TdDeltaScan *scan, BlockNumber first, BlockNumber count)
{
	HeapScanDesc heap = (HeapScanDesc) scan->heap;

	/* Otherwise each range would count as one more sequential scan. */
	scan->heap->rs_flags &= ~SO_TYPE_SEQSCAN;
	heap_rescan(scan->heap, NULL, false, false, false, false);
	scan->heap->rs_flags |= SO_TYPE_SEQSCAN;
	scan->finished = first >= heap->rs_nblocks || count == 0;
	if (!scan->finished)
		heap_setscanlimits(scan->heap, first, Min(count, heap->rs_nblocks - first));
}

bool
td_delta_confirm(Relation rel, TupleTableSlot *slot, Snapshot snapshot)
{
	BufferHeapTupleTableSlot *row = (BufferHeapTupleTableSlot *) slot;
	HeapTupleHeader tuple = row->base.tuple->t_data;

	return likely(!td_tid_is_packed(&tuple->t_ctid)) ||
		   td_visibility_moved_tuple(rel, tuple, row->buffer, snapshot);
}

TupleTableSlot *
td_delta_next(TdDeltaScan *scan)
{
	while (!scan->finished && heap_getnextslot(scan->heap, ForwardScanDirection, scan->slot))
		if (td_delta_confirm(scan->heap->rs_rd, scan->slot, scan->heap->rs_snapshot))
			return scan->slot;
	scan->finished = true;
	return NULL;
}

void
td_delta_end(TdDeltaScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	heap_endscan(scan->heap);
	pfree(scan);
}

void
td_delta_keep_block(Relation rel)
{
	if (td_delta_blocks(rel) > 0)
		return;
	LockRelationForExtension(rel, ExclusiveLock);
	if (td_delta_blocks(rel) == 0)
	{
		Buffer buffer = ReadBufferExtended(rel, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, NULL);

		START_CRIT_SECTION();
		PageInit(BufferGetPage(buffer), BLCKSZ, 0);
		MarkBufferDirty(buffer);
		if (RelationNeedsWAL(rel))
			log_newpage_buffer(buffer, true);
		END_CRIT_SECTION();
		UnlockReleaseBuffer(buffer);
	}
	UnlockRelationForExtension(rel, ExclusiveLock);
}

static int
count_block(Relation rel, BlockNumber block)
{
	Buffer buffer = ReadBuffer(rel, block);
	Page page = BufferGetPage(buffer);
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber item = FirstOffsetNumber; item <= last; item++)
	{
		ItemId pointer = PageGetItemId(page, item);
		HeapTupleData tuple = {.t_len = ItemIdGetLength(pointer),
							   .t_tableOid = RelationGetRelid(rel)};

		if (!ItemIdIsNormal(pointer))
			continue;
		ItemPointerSet(&tuple.t_self, block, item);
		tuple.t_data = (HeapTupleHeader) PageGetItem(page, pointer);
		count += HeapTupleSatisfiesVisibility(&tuple, SnapshotSelf, buffer);
	}
	UnlockReleaseBuffer(buffer);
	return count;
}

double
td_delta_count_rows(Relation rel)
{
	BlockNumber blocks = td_delta_blocks(rel);
	BlockNumber sampled = Min(blocks, SAMPLED_BLOCKS);
	double rows = 0;

	for (uint64 i = 0; i < sampled; i++)
	{
		CHECK_FOR_INTERRUPTS();
		rows += count_block(rel, i * blocks / sampled);
	}
	return sampled > 0 ? rows * blocks / sampled : 0;
}
