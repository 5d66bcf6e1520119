/*
 * The scans that build and validate indexes.
 *
 * A plain build holds a lock that excludes writers, and indexes every row that anyone may still
 * see. A concurrent one indexes what its snapshot sees; its lock excludes only movers.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "src/am/callbacks.h"
#include "src/catalog/table.h"
#include "src/store/entry.h"
#include "src/store/indexer.h"
#include "src/store/visibility.h"

typedef struct Walk Walk;

/* Visits rows in the order of their blocks.  A row that is not alive takes no part in uniqueness.
 */
struct Walk
{
	TdScan *scan;
	TdIndexer indexer;
	void (*visit)(Walk *walk, TupleTableSlot *slot, ItemPointer tid, bool alive);
	void *arg;
	TransactionId oldest_xmin; /* invalid under an MVCC snapshot */
	bool progress;
	int64 blocks_done;
	double live_rows;
	BlockNumber roots_block;
	OffsetNumber roots[MaxHeapTuplesPerPage];
};

static void
report_blocks(Walk *walk, uint32 count)
{
	walk->blocks_done += count;
	if (walk->progress)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, walk->blocks_done);
}

/* A heap-only tuple is indexed under the root of its chain. */
static ItemPointerData
indexed_tid(Walk *walk, HeapTuple tuple, Buffer buffer)
{
	ItemPointerData tid = tuple->t_self;
	BlockNumber block = ItemPointerGetBlockNumber(&tid);

	if (block != walk->roots_block)
	{
		memset(walk->roots, 0, sizeof(walk->roots));
		walk->roots_block = block;
		report_blocks(walk, 1);
	}
	if (!HeapTupleIsHeapOnly(tuple))
		return tid;
	if (!OffsetNumberIsValid(walk->roots[tid.ip_posid - 1]))
	{
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		heap_get_root_tuples(BufferGetPage(buffer), walk->roots);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	}
	if (!OffsetNumberIsValid(walk->roots[tid.ip_posid - 1]))
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("heap-only tuple (%u,%u) in table \"%s\" has no parent", block,
							   tid.ip_posid, RelationGetRelationName(walk->scan->base.rs_rd))));
	tid.ip_posid = walk->roots[tid.ip_posid - 1];
	return tid;
}

/* For a plain build, in which any transaction in progress is our own. */
static bool
needs_entry(Walk *walk, HeapTuple tuple, Buffer buffer, bool *alive)
{
	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	HTSV_Result state = HeapTupleSatisfiesVacuum(tuple, walk->oldest_xmin, buffer);
	bool superseded = HeapTupleIsHotUpdated(tuple);

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	*alive = state == HEAPTUPLE_LIVE || state == HEAPTUPLE_INSERT_IN_PROGRESS;
	if (*alive || state == HEAPTUPLE_DEAD)
		return *alive;

	/* A chain has one entry, for its last version, so older snapshots must not use the index. */
	if (superseded)
		walk->indexer.info->ii_BrokenHotChain = true;
	return !superseded;
}

static void
walk_delta(Walk *walk)
{
	TupleTableSlot *slot = table_slot_create(walk->scan->base.rs_rd, NULL);
	BufferHeapTupleTableSlot *row = (BufferHeapTupleTableSlot *) slot;

	while (heap_getnextslot(walk->scan->delta, ForwardScanDirection, slot))
	{
		bool alive = true;

		CHECK_FOR_INTERRUPTS();
		if (TransactionIdIsValid(walk->oldest_xmin) &&
			!needs_entry(walk, row->base.tuple, row->buffer, &alive))
			continue;

		ItemPointerData tid = indexed_tid(walk, row->base.tuple, row->buffer);

		walk->live_rows += alive;
		walk->visit(walk, slot, &tid, alive);
	}
	ExecDropSingleTupleTableSlot(slot);
}

/* Opens a container, wants the rows that need entries, and says which of them are alive. */
static void
open_container(Walk *walk, TdCursor *cursor, TdEntry *entry, uint64 *alive)
{
	Relation rel = walk->scan->base.rs_rd;
	SnapshotData not_dead;

	if (!TransactionIdIsValid(walk->oldest_xmin))
	{
		walk->live_rows += td_cursor_open_visible(cursor, rel, entry, walk->scan->base.rs_snapshot);
		memcpy(alive, cursor->wanted, sizeof(cursor->wanted));
		return;
	}
	InitNonVacuumableSnapshot(not_dead, GlobalVisTestFor(rel));
	td_cursor_open_visible(cursor, rel, entry, &not_dead);
	if (td_entry_visible(td_entry_cached(entry), rel, SnapshotSelf))
		walk->live_rows += td_visibility_live(rel, entry, SnapshotSelf, alive);
	else
		memset(alive, 0, sizeof(cursor->wanted));
}

static void
walk_containers(Walk *walk)
{
	Relation rel = walk->scan->base.rs_rd;
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	TdCursor *cursor = td_cursor_create(RelationGetDescr(rel));
	uint64 alive[TD_CONTAINER_WORDS];
	TdEntry *entry;

	slot->tts_tableOid = RelationGetRelid(rel);
	td_cursor_project(cursor, walk->indexer.columns);
	while ((entry = td_scan_next_container(walk->scan)) != NULL)
	{
		open_container(walk, cursor, entry, alive);
		while (td_cursor_step(cursor, true))
		{
			ItemPointerData tid = td_tid_make(entry->id, cursor->row);

			ExecClearTuple(slot);
			td_cursor_values(cursor, slot->tts_values, slot->tts_isnull);
			walk->visit(walk, ExecStoreVirtualTuple(slot), &tid, td_bits_test(alive, cursor->row));
		}
		report_blocks(walk, td_tid_blocks_for(entry->summary.rows));
	}
	td_cursor_free(cursor);
	ExecDropSingleTupleTableSlot(slot);
}

/* The build's count becomes the table's reltuples, also for an index that has no packed row. */
static void
count_containers(Walk *walk)
{
	Relation rel = walk->scan->base.rs_rd;
	uint64 bits[TD_CONTAINER_WORDS];
	TdEntry *entry;

	while ((entry = td_scan_next_container(walk->scan)) != NULL)
		if (td_entry_visible(td_entry_cached(entry), rel, SnapshotSelf))
			walk->live_rows +=
				entry->summary.rows - td_visibility_deleted(rel, entry, SnapshotSelf, bits);
}

static void
walk_table(Walk *walk, Relation index, IndexInfo *info)
{
	TdScan *scan = walk->scan;
	int64 blocks = ((HeapScanDesc) scan->delta)->rs_nblocks;

	td_scan_list(scan);
	for (int i = 0; i < scan->containers.count; i++)
		blocks += td_tid_blocks_for(scan->containers.entries[i]->summary.rows);
	if (walk->progress)
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL, blocks);
	walk->roots_block = InvalidBlockNumber;
	td_indexer_begin(&walk->indexer, scan->base.rs_rd, index, info);
	walk_delta(walk);
	if (td_table_is_delta_index(index))
		count_containers(walk);
	else
		walk_containers(walk);
	td_indexer_end(&walk->indexer);
	table_endscan(&scan->base);
}

typedef struct Build
{
	IndexBuildCallback callback;
	void *arg;
} Build;

static void
build_entry(Walk *walk, TupleTableSlot *slot, ItemPointer tid, bool alive)
{
	TdIndexer *indexer = &walk->indexer;
	const Build *build = walk->arg;

	if (td_indexer_form(indexer, slot))
		build->callback(indexer->index, tid, indexer->values, indexer->isnull, alive, build->arg);
}

void
td_index_check_method(Relation index, bool any_visible, BlockNumber first_block,
					  BlockNumber block_count)
{
	if (index->rd_indam->amgettuple == NULL || any_visible || first_block != 0 ||
		block_count != InvalidBlockNumber)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("tdext tables do not support %s indexes",
							   get_am_name(index->rd_rel->relam)),
						errhint("Use btree, hash, gist or spgist.")));
}

double
td_index_build_scan(Relation rel, Relation index, IndexInfo *info, bool allow_sync,
					bool any_visible, bool progress, BlockNumber first_block,
					BlockNumber block_count, IndexBuildCallback callback, void *callback_arg,
					TableScanDesc base)
{
	Build build = {callback, callback_arg};
	Walk walk = {.visit = build_entry, .arg = &build, .progress = progress};
	Snapshot snapshot = NULL;

	td_index_check_method(index, any_visible, first_block, block_count);
	if (base == NULL)
	{
		if (info->ii_Concurrent)
			snapshot = RegisterSnapshot(GetTransactionSnapshot());
		base = table_beginscan_strat(rel, snapshot ? snapshot : SnapshotAny, 0, NULL, true,
									 allow_sync);
	}
	if (base->rs_snapshot == SnapshotAny)
		walk.oldest_xmin = GetOldestNonRemovableTransactionId(rel);
	walk.scan = (TdScan *) base;
	walk_table(&walk, index, info);
	if (snapshot)
		UnregisterSnapshot(snapshot);
	return walk.live_rows;
}

typedef struct Validation
{
	ValidateIndexState *state;
	ItemPointerData next; /* the least indexed TID beyond the block; invalid if there is none */
	BlockNumber block;
	bool indexed[MaxOffsetNumber + 1];
} Validation;

static void
read_indexed_tid(Validation *validation)
{
	Datum value;
	bool isnull;

	if (td_tuplesort_getdatum(validation->state->tuplesort, &value, &isnull))
		itemptr_decode(&validation->next, DatumGetInt64(value));
	else
		ItemPointerSetInvalid(&validation->next);
}

static void
validate_entry(Walk *walk, TupleTableSlot *slot, ItemPointer tid, bool alive)
{
	Validation *validation = walk->arg;
	TdIndexer *indexer = &walk->indexer;
	BlockNumber block = ItemPointerGetBlockNumber(tid);

	if (block != validation->block)
	{
		validation->block = block;
		memset(validation->indexed, 0, sizeof(validation->indexed));
		for (; ItemPointerIsValid(&validation->next) &&
			   ItemPointerGetBlockNumber(&validation->next) <= block;
			 read_indexed_tid(validation))
			if (ItemPointerGetBlockNumber(&validation->next) == block)
				validation->indexed[validation->next.ip_posid] = true;
	}
	validation->state->htups++;
	if (validation->indexed[tid->ip_posid] || !td_indexer_form(indexer, slot))
		return;
	index_insert(indexer->index, indexer->values, indexer->isnull, tid, walk->scan->base.rs_rd,
				 indexer->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false,
				 indexer->info);
	validation->state->tups_inserted++;
}

void
td_index_validate_scan(Relation rel, Relation index, IndexInfo *info, Snapshot snapshot,
					   ValidateIndexState *state)
{
	Validation validation = {.state = state, .block = InvalidBlockNumber};
	Walk walk = {.visit = validate_entry, .arg = &validation, .progress = true};

	read_indexed_tid(&validation);
	walk.scan = (TdScan *) table_beginscan_strat(rel, snapshot, 0, NULL, true, false);
	walk_table(&walk, index, info);
}
