/*
 * TABLESAMPLE.  The sampling method sees the blocks of the delta, followed by the pseudo-blocks of
 * each container.
 */
#include "postgres.h"

#include "access/tsmapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "src/am/callbacks.h"

typedef struct TdSampler
{
	BlockNumber block_count;
	BlockNumber block;		 /* as the method numbers it */
	BlockNumber tid_block;	 /* as TIDs do */
	OffsetNumber item_count; /* in it */
	BlockNumber starts[];	 /* the method's number of each container's first block */
} TdSampler;

static TdSampler *
create_sampler(TdScan *scan)
{
	td_scan_list(scan);

	TdSampler *sampler = MemoryContextAlloc(
		scan->context, sizeof(TdSampler) + scan->containers.count * sizeof(BlockNumber));

	sampler->block_count = ((HeapScanDesc) scan->delta)->rs_nblocks;
	sampler->block = InvalidBlockNumber;
	for (int i = 0; i < scan->containers.count; i++)
	{
		sampler->starts[i] = sampler->block_count;
		sampler->block_count += td_tid_blocks_for(scan->containers.entries[i]->summary.rows);
	}
	return sampler;
}

static void
enter_delta_block(TdScan *scan)
{
	TdSampler *sampler = scan->sampler;
	Buffer buffer = ReadBuffer(scan->base.rs_rd, sampler->block);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	sampler->tid_block = sampler->block;
	sampler->item_count = PageGetMaxOffsetNumber(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
}

static void
enter_packed_block(TdScan *scan)
{
	TdSampler *sampler = scan->sampler;
	int low = 0;
	int high = scan->containers.count - 1;

	while (low < high)
	{
		int middle = high - (high - low) / 2;

		if (sampler->starts[middle] <= sampler->block)
			low = middle;
		else
			high = middle - 1;
	}

	const TdEntry *entry = scan->containers.entries[low];
	uint32 block = sampler->block - sampler->starts[low];

	sampler->tid_block = TD_PACKED_BIT | (entry->id + block);
	sampler->item_count = Min(TD_BLOCK_ROWS, entry->summary.rows - block * TD_BLOCK_ROWS);
}

bool
td_sample_advance(SampleScanState *state, BlockNumber *block, BlockNumber count)
{
	if (count == 0)
		return false;
	if (state->tsmroutine->NextSampleBlock)
		*block = state->tsmroutine->NextSampleBlock(state, count);
	else
		*block = *block == InvalidBlockNumber ? 0 : *block + 1;
	return *block < count;
}

bool
td_sample_next_block(TableScanDesc base, SampleScanState *state)
{
	TdScan *scan = (TdScan *) base;

	if (scan->sampler == NULL)
		scan->sampler = create_sampler(scan);

	TdSampler *sampler = scan->sampler;

	if (!td_sample_advance(state, &sampler->block, sampler->block_count))
		return false;
	if (sampler->block < ((HeapScanDesc) scan->delta)->rs_nblocks)
		enter_delta_block(scan);
	else
		enter_packed_block(scan);
	return true;
}

bool
td_sample_next_tuple(TableScanDesc base, SampleScanState *state, TupleTableSlot *slot)
{
	TdSampler *sampler = ((TdScan *) base)->sampler;

	for (;;)
	{
		OffsetNumber item =
			state->tsmroutine->NextSampleTuple(state, sampler->block, sampler->item_count);
		ItemPointerData tid;

		CHECK_FOR_INTERRUPTS();
		if (!OffsetNumberIsValid(item))
			break;
		ItemPointerSet(&tid, sampler->tid_block, item);
		if (td_fetch_row_version(base->rs_rd, &tid, base->rs_snapshot, slot))
		{
			pgstat_count_heap_getnext(base->rs_rd);
			return true;
		}
	}
	ExecClearTuple(slot);
	return false;
}
