/*
 * The move protocol.  src/store/README.md argues that it is right.
 *
 * Rows are read and encoded without any lock.  Only when their new container is stored are they
 * claimed in their old place; one that has been changed or locked meanwhile stays there, and is
 * deleted from the new container before anyone can see it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/catalog/table.h"
#include "src/compat/storage.h"
#include "src/store/append.h"
#include "src/store/claim.h"
#include "src/store/cursor.h"
#include "src/store/delta.h"
#include "src/store/entry.h"
#include "src/store/estimate.h"
#include "src/store/indexer.h"
#include "src/store/retire.h"
#include "src/write/pack_move.h"

/* Blocks of the delta are read this many at a time, and then the row limit is checked. */
#define DELTA_STRIDE 32

#define ST_SORT sort_words
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct Source
{
	TdEntry *entry;
	uint32 remaining; /* rows that the mover sees, and has not moved */
} Source;

struct TdMover
{
	Relation rel;
	MemoryContext context;
	Snapshot snapshot;
	CommandId cid;
	TransactionId origin;
	TdBuilder *builder; /* NULL until there is a row */
	uint32 run;
	bool keeps_run;	 /* all its rows come from that one */
	Source *sources; /* in the order of their ids */
	int source_count;
	uint64 from_delta;
	uint64 from_containers;
	uint64 left_behind;
};

Snapshot td_move_snapshot;

/* Tags put packed rows first, as scans do, and leave 16 bits for a row number. */
static uint64
tag_of(ItemPointerData tid)
{
	return (uint64) (ItemPointerGetBlockNumber(&tid) ^ TD_PACKED_BIT) << 16 | tid.ip_posid;
}

static ItemPointerData
tid_of(uint64 tag)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, (BlockNumber) (tag >> 16) ^ TD_PACKED_BIT, tag & PG_UINT16_MAX);
	return tid;
}

static int
compare_block(const void *key, const void *member)
{
	uint32 block = *(const uint32 *) key;
	const TdEntry *entry = ((const Source *) member)->entry;

	return block < entry->id ? -1 : block - entry->id >= td_tid_blocks_for(entry->summary.rows);
}

/* Claims rows of one block, and notes those that stay by their numbers in the new container. */
static void
claim_block(TdMover *mover, TdRowMove *rows, int count, uint32 id, uint64 *stayed)
{
	uint32 block = td_tid_block(&rows[0].from);
	Source *source = NULL;
	int moved = 0;

	CHECK_FOR_INTERRUPTS();
	if (td_tid_is_packed(&rows[0].from))
	{
		source =
			bsearch(&block, mover->sources, mover->source_count, sizeof(Source), compare_block);
		td_claim_block(mover->rel, source->entry, TD_MARK_MOVE, LockTupleExclusive, rows, count,
					   mover->cid);
	}
	else
		td_stamp_move(mover->rel, rows, count, mover->cid);
	for (int i = 0; i < count; i++)
	{
		moved += rows[i].done;
		if (!rows[i].done)
			td_bits_set(stayed, td_tid_row(&rows[i].to, id));
	}
	if (source)
		source->remaining -= moved;
	*(source ? &mover->from_containers : &mover->from_delta) += moved;
	mover->left_behind += count - moved;
}

static void
claim_rows(TdMover *mover, const TdContainerImage *image, uint32 id, uint64 *stayed)
{
	uint32 count = image->summary.rows;
	uint64 *order = palloc(count * sizeof(uint64));
	TdRowMove rows[Max(MaxHeapTuplesPerPage, TD_BLOCK_ROWS)];
	int gathered = 0;

	for (uint32 row = 0; row < count; row++)
		order[row] = image->tags[row] << 16 | row;
	sort_words(order, count);
	for (uint32 i = 0; i < count; i++)
	{
		rows[gathered++] =
			(TdRowMove){tid_of(order[i] >> 16), td_tid_make(id, order[i] & PG_UINT16_MAX), false};
		if (i + 1 < count && order[i + 1] >> 32 == order[i] >> 32)
			continue;
		claim_block(mover, rows, gathered, id, stayed);
		gathered = 0;
	}
	pfree(order);
}

/* Each row has been checked for uniqueness in its old place, which guards it until we commit. */
static void
fill_index(Relation rel, Relation index, const TdContainerImage *image, uint32 id,
		   const uint64 *stayed)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
	TdCursor *cursor = td_cursor_create(RelationGetDescr(rel));
	TdIndexer indexer;

	slot->tts_tableOid = RelationGetRelid(rel);
	td_indexer_begin(&indexer, rel, index, BuildIndexInfo(index));
	td_cursor_project(cursor, indexer.columns);
	td_cursor_open_image(cursor, image);
	for (int word = 0; word < TD_CONTAINER_WORDS; word++)
		cursor->wanted[word] &= ~stayed[word];
	while (td_cursor_step(cursor, true))
	{
		ItemPointerData tid = td_tid_make(id, cursor->row);

		ExecClearTuple(slot);
		td_cursor_values(cursor, slot->tts_values, slot->tts_isnull);
		if (td_indexer_form(&indexer, ExecStoreVirtualTuple(slot)))
			index_insert(index, indexer.values, indexer.isnull, &tid, rel, UNIQUE_CHECK_NO, false,
						 indexer.info);
	}
	td_index_insert_cleanup(index, indexer.info);
	td_indexer_end(&indexer);
	td_cursor_free(cursor);
	ExecDropSingleTupleTableSlot(slot);
}

static void
store_image(const TdContainerImage *image, void *arg)
{
	TdMover *mover = arg;
	TdAppendOptions options = {.cid = mover->cid, .origin = mover->origin};
	TdContainerImage placed = *image;
	uint64 stayed[TD_CONTAINER_WORDS] = {0};
	ListCell *cell;

	placed.starts_run &= !mover->keeps_run;

	uint32 id = td_append_container(mover->rel, &placed, options, &mover->run);

	claim_rows(mover, image, id, stayed);
	td_append_withhold(mover->rel, id, image->summary.rows, stayed, mover->cid);
	foreach(cell, RelationGetIndexList(mover->rel))
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		if (index->rd_index->indisready && !td_table_is_delta_index(index))
			fill_index(mover->rel, index, image, id, stayed);
		index_close(index, NoLock);
	}
}

static Snapshot
take_snapshot(void)
{
	if (td_move_snapshot == NULL)
		return RegisterSnapshot(GetTransactionSnapshot());
	PushCopiedSnapshot(td_move_snapshot);
	UpdateActiveSnapshotCommandId();

	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());

	PopActiveSnapshot();
	return snapshot;
}

TdMover *
td_move_begin(Relation rel)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext move", ALLOCSET_DEFAULT_SIZES);
	TdMover *mover = MemoryContextAllocZero(context, sizeof(TdMover));

	td_claim_lock_moves(rel, ExclusiveLock);
	CommandCounterIncrement();
	mover->rel = rel;
	mover->context = context;
	mover->snapshot = take_snapshot();
	mover->cid = GetCurrentCommandId(true);
	mover->origin = FrozenTransactionId;
	return mover;
}

static bool
add_row(TdMover *mover, Datum *values, bool *isnull, ItemPointerData tid, TransactionId origin)
{
	if (TransactionIdFollows(origin, mover->origin))
		mover->origin = origin;
	if (mover->builder == NULL)
		mover->builder = td_builder_begin(mover->rel, store_image, mover);
	return td_builder_add(mover->builder, values, isnull, tag_of(tid));
}

static TransactionId
origin_of(TdMover *mover, TdCachedEntry *cached)
{
	if (td_writer_settled(&cached->creator, mover->rel))
		return FrozenTransactionId;
	return TransactionIdIsValid(cached->origin) ? cached->origin : cached->creator.xid;
}

static int
compare_sources(const void *a, const void *b)
{
	return compare_block(&((const Source *) a)->entry->id, b);
}

static void
choose_sources(TdMover *mover, TdEntry **entries, int count)
{
	mover->sources = palloc0(count * sizeof(Source));
	for (int i = 0; i < count; i++)
	{
		TdEntry *entry = td_directory_find(mover->rel, entries[i]->id);
		TdCachedEntry *cached = td_entry_cached(entry);

		if (entry && td_entry_visible(cached, mover->rel, mover->snapshot) &&
			cached->remover.state == TD_WRITER_NONE)
			mover->sources[mover->source_count++].entry = entry;
	}
	qsort(mover->sources, mover->source_count, sizeof(Source), compare_sources);
	mover->keeps_run = mover->source_count > 0;
	for (int i = 1; i < mover->source_count; i++)
		mover->keeps_run &= mover->sources[i].entry->run == mover->sources[0].entry->run;
	if (mover->keeps_run)
		mover->run = mover->sources[0].entry->run;
}

void
td_move_add_containers(TdMover *mover, TdEntry **entries, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(mover->context);
	TupleDesc desc = RelationGetDescr(mover->rel);
	TdCursor *cursor = td_cursor_create(desc);
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *isnull = palloc(desc->natts * sizeof(bool));

	choose_sources(mover, entries, count);
	for (Source *source = mover->sources; source < mover->sources + mover->source_count; source++)
	{
		TdEntry *entry = source->entry;
		TransactionId origin = origin_of(mover, td_entry_cached(entry));

		source->remaining = td_cursor_open_visible(cursor, mover->rel, entry, mover->snapshot);
		while (td_cursor_step(cursor, true))
		{
			td_cursor_values(cursor, values, isnull);
			add_row(mover, values, isnull, td_tid_make(entry->id, cursor->row), origin);
		}
	}
	td_cursor_free(cursor);
	MemoryContextSwitchTo(caller);
}

/* Spares encoding a row that could not be claimed now. */
static bool
is_movable(TdMover *mover, BufferHeapTupleTableSlot *row, bool cold_only, TdWriter *inserter)
{
	LockBuffer(row->buffer, BUFFER_LOCK_SHARE);
	*inserter = td_writer_inserter(row->base.tuple->t_data, row->buffer);

	bool is_free = HeapTupleSatisfiesUpdate(row->base.tuple, mover->cid, row->buffer) == TM_Ok;

	LockBuffer(row->buffer, BUFFER_LOCK_UNLOCK);
	return is_free && (!cold_only || td_writer_settled(inserter, mover->rel));
}

uint64
td_move_add_delta(TdMover *mover, BlockNumber *cursor, uint64 max_rows, bool cold_only)
{
	MemoryContext caller = MemoryContextSwitchTo(mover->context);
	BlockNumber blocks = td_delta_blocks(mover->rel);
	TdDeltaScan *scan = td_delta_begin(mover->rel, mover->snapshot);
	uint64 added = 0;

	for (; *cursor < blocks && added < max_rows; *cursor += DELTA_STRIDE)
	{
		TupleTableSlot *slot;
		TdWriter inserter;

		td_delta_set_range(scan, *cursor, DELTA_STRIDE);
		while ((slot = td_delta_next(scan)) != NULL)
		{
			if (!is_movable(mover, (BufferHeapTupleTableSlot *) slot, cold_only, &inserter))
				continue;
			slot_getallattrs(slot);
			added +=
				add_row(mover, slot->tts_values, slot->tts_isnull, slot->tts_tid, inserter.xid);
		}
	}
	if (*cursor >= blocks)
		*cursor = InvalidBlockNumber;
	td_delta_end(scan);
	MemoryContextSwitchTo(caller);
	return added;
}

/* Returns by how much the deleted rows of live containers have grown. */
static int64
retire_sources(TdMover *mover)
{
	int64 change = (int64) (mover->left_behind + mover->from_containers);

	for (Source *source = mover->sources; source < mover->sources + mover->source_count; source++)
	{
		if (source->remaining > 0)
			continue;
		td_retire_container(mover->rel, source->entry);
		change -= source->entry->summary.rows;
	}
	return change;
}

uint64
td_move_finish(TdMover *mover)
{
	MemoryContext caller = MemoryContextSwitchTo(mover->context);
	Relation rel = mover->rel;

	if (mover->builder)
		td_builder_finish(mover->builder);
	UnregisterSnapshot(mover->snapshot);
	CommandCounterIncrement();

	uint64 moved = mover->from_delta + mover->from_containers;
	int64 deleted_change = retire_sources(mover);

	/* After the claims: whoever reads an old place from now on locks the table by itself. */
	if (moved > 0)
		TransferPredicateLocksToHeapRelation(rel);
	if (mover->from_delta > 0 || deleted_change != 0)
		td_estimate_moved(rel, mover->from_delta, deleted_change);

	/* Nothing was inserted or deleted, but autovacuum has old copies and index entries to remove.
	 */
	pgstat_update_heap_dead_tuples(rel, -(int) Min(moved, PG_INT32_MAX));
	CommandCounterIncrement();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(mover->context);
	return moved;
}
