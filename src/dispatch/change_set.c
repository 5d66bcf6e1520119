/*
 * Applying changes to one local table or shard.
 *
 * Nobody knows beforehand how many there are, so the first are held back.  If they stay few, the
 * first contended row stops the rest as it would on heap, so that the statement holds no later row
 * while it waits.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "src/compat/load.h"
#include "src/compat/storage.h"
#include "src/base/errors.h"
#include "src/store/logical.h"
#include "src/journal/capture.h"
#include "src/write/load_replace.h"
#include "src/dispatch/change_set.h"

#define BLOCK_WORDS Max(TD_BLOCK_WORDS, MaxHeapTuplesPerPage / 64 + 1)
#define MAX_HELD_BYTES ((Size) 16 * 1024 * 1024)

/* Stands for an insertion among the kinds of marks. */
#define NEW_ROW ((TdMarkKind) 0)

/* The rows of one pseudo-block, or block of the delta, that the statement has named. */
typedef struct BlockRows
{
	BlockNumber number;
	uint64 named[BLOCK_WORDS];
	uint64 contended[BLOCK_WORDS];
} BlockRows;

typedef struct Held
{
	TdMarkKind kind;
	ItemPointerData tid;
	HeapTuple row; /* NULL for a deletion */
} Held;

struct TdChangeSet
{
	Relation rel;
	ResultRelInfo *result;
	EState *estate;
	TdShardWriter *writer;
	const TdChangeShape *shape;
	int min_rows;
	MemoryContext context;
	HTAB *blocks;
	BlockRows *last_block;
	bool stands_back;
	uint64 rows[TD_ACTION_COUNT];
	size_t contended;

	List *held;
	Size held_bytes;
	TupleTableSlot *held_slot;

	TdLoad *load;		  /* once there are many */
	TdReplacer *replacer; /* unless each changed row must be reported */
	uint64 position;
};

TdChangeRow
td_changeset_read(const TdChangeShape *shape, TupleTableSlot *result, TupleTableSlot *row)
{
	TdChangeRow change = {TD_ACTION_INSERT};
	int controls = result->tts_tupleDescriptor->natts - TD_CONTROL_COLUMNS;

	slot_getallattrs(result);
	ExecClearTuple(row);
	for (int i = 0; i < list_length(shape->sources); i++)
	{
		int source = list_nth_int(shape->sources, i);

		row->tts_values[i] = source > 0 ? result->tts_values[source - 1] : shape->constants[i];
		row->tts_isnull[i] = source > 0 ? result->tts_isnull[source - 1] : shape->nulls[i];
	}
	ExecStoreVirtualTuple(row);
	if (!shape->has_controls)
		return change;

	const Datum *values = result->tts_values + controls;
	const bool *nulls = result->tts_isnull + controls;

	change.kind = DatumGetInt32(values[TD_CONTROL_KIND]);
	change.fails = !nulls[TD_CONTROL_FAILS] && DatumGetBool(values[TD_CONTROL_FAILS]);
	if (!nulls[TD_CONTROL_TID])
		change.tid = *(ItemPointer) DatumGetPointer(values[TD_CONTROL_TID]);
	return change;
}

TdChangeSet *
td_changeset_begin(ResultRelInfo *result, EState *estate, TdShardWriter *writer,
				   const TdChangeShape *shape, int min_rows)
{
	TdChangeSet *set = palloc(sizeof(TdChangeSet));
	HASHCTL control = {.keysize = sizeof(BlockNumber),
					   .entrysize = sizeof(BlockRows),
					   .hcxt = CurrentMemoryContext};

	*set = (TdChangeSet){
		.rel = result->ri_RelationDesc,
		.result = result,
		.estate = estate,
		.writer = writer,
		.shape = shape,
		.min_rows = min_rows,
		.context = CurrentMemoryContext,
		.blocks =
			hash_create("tdext changed rows", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		.held_slot = ExecInitExtraTupleSlot(estate, RelationGetDescr(result->ri_RelationDesc),
											&TTSOpsVirtual),
		.position = TD_REPLACE_POSITIONS,
	};
	if (writer == NULL && result->ri_IndexRelationDescs == NULL)
		ExecOpenIndices(result, false);
	return set;
}

void
td_changeset_stand_back(TdChangeSet *set)
{
	set->stands_back = true;
}

static BlockRows *
block_of(TdChangeSet *set, const ItemPointerData *tid)
{
	BlockNumber number = ItemPointerGetBlockNumberNoCheck(tid);
	bool known;

	if (set->last_block != NULL && set->last_block->number == number)
		return set->last_block;
	set->last_block = hash_search(set->blocks, &number, HASH_ENTER, &known);
	if (!known)
		*set->last_block = (BlockRows){number};
	return set->last_block;
}

static TdChangeAction
counted_as(TdMarkKind kind)
{
	return kind == TD_MARK_DELETE ? TD_ACTION_DELETE : TD_ACTION_UPDATE;
}

static void
note_contended(ItemPointerData tid, TdMarkKind kind, void *arg)
{
	TdChangeSet *set = arg;

	td_bits_set(block_of(set, &tid)->contended, td_tid_position(&tid));
	set->rows[counted_as(kind)]--;
	set->contended++;
}

bool
td_changeset_is_contended(TdChangeSet *set, ItemPointerData tid)
{
	return td_bits_test(block_of(set, &tid)->contended, td_tid_position(&tid));
}

static void
insert_alone(TdChangeSet *set, TupleTableSlot *row)
{
	if (set->writer == NULL)
	{
		table_tuple_insert(set->rel, row, set->estate->es_output_cid, 0, NULL);
		td_compat_index_new_row(set->result, row, set->estate);
	}
	else if (set->shape->drops)
		set->rows[TD_ACTION_INSERT] -= !td_shardrow_insert_distinct(set->writer, row);
	else if (set->shape->command == CMD_INSERT)
		td_shardrow_insert(set->writer, row);
	else
		td_shardrow_arrive(set->writer, row);
}

/* Heap's update cannot be told not to wait. */
static bool
is_busy_in_delta(const TdChangeSet *set, ItemPointerData tid)
{
	HeapTupleData tuple = {.t_self = tid};
	Buffer buffer;

	if (!heap_fetch(set->rel, SnapshotAny, &tuple, &buffer, false))
		elog(ERROR, "attempted to change a row of table \"%s\" that is gone",
			 RelationGetRelationName(set->rel));
	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	TM_Result result = HeapTupleSatisfiesUpdate(&tuple, set->estate->es_output_cid, buffer);

	UnlockReleaseBuffer(buffer);
	return result == TM_BeingModified;
}

static TM_Result
change_local_row(TdChangeSet *set, TdMarkKind kind, ItemPointer tid, TupleTableSlot *row, bool wait)
{
	EState *estate = set->estate;
	TdUpdateIndexes indexes;
	TM_FailureData failure;
	LockTupleMode mode;

	if (kind != TD_MARK_UPDATE)
		return table_tuple_delete(set->rel, tid, estate->es_output_cid, estate->es_snapshot,
								  InvalidSnapshot, wait, &failure, false);

	TM_Result result =
		table_tuple_update(set->rel, tid, row, estate->es_output_cid, estate->es_snapshot,
						   InvalidSnapshot, wait, &failure, &mode, &indexes);

	if (result == TM_Ok)
		td_compat_index_new_version(set->result, row, estate, indexes);
	return result;
}

static bool
change_alone(TdChangeSet *set, TdMarkKind kind, ItemPointerData tid, TupleTableSlot *row)
{
	bool in_delta = !td_tid_is_packed(&tid);

	if (in_delta && is_busy_in_delta(set, tid))
		return false;
	if (set->writer == NULL)
		return change_local_row(set, kind, &tid, row, in_delta) == TM_Ok;
	set->writer->no_wait = !in_delta;
	return (kind == TD_MARK_UPDATE
				? td_shardrow_update(set->writer, &tid, row)
				: td_shardrow_delete(set->writer, &tid, kind == TD_MARK_LEAVE)) == TM_Ok;
}

static bool
replace(TdChangeSet *set, TdMarkKind kind, ItemPointerData tid, TupleTableSlot *row)
{
	if (set->replacer == NULL || !td_tid_is_packed(&tid))
		return false;
	if (kind == TD_MARK_UPDATE)
		return td_replace_update(set->replacer, tid, row);
	td_replace_delete(set->replacer, tid, kind);
	return true;
}

static void
perform(TdChangeSet *set, TdMarkKind kind, ItemPointerData tid, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(set->estate));

	if (kind == NEW_ROW)
	{
		if (set->load == NULL || !td_load_checked_row(set->load, row, set->position++))
			insert_alone(set, row);
	}
	else if (set->stands_back ||
			 !(replace(set, kind, tid, row) || change_alone(set, kind, tid, row)))
	{
		note_contended(tid, kind, set);
		set->stands_back |= set->load == NULL;
	}
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(set->estate);
}

/* Insertions go last, since they may take the keys that other changes give up. */
static void
perform_held(TdChangeSet *set, bool insertions)
{
	TupleTableSlot *slot = set->held_slot;
	ListCell *cell;

	foreach(cell, set->held)
	{
		Held *held = lfirst(cell);

		if (held == NULL || (held->kind == NEW_ROW) != insertions)
			continue;
		CHECK_FOR_INTERRUPTS();
		if (held->row != NULL)
			ExecForceStoreHeapTuple(held->row, slot, false);
		perform(set, held->kind, held->tid, slot);
		ExecClearTuple(slot);
		lfirst(cell) = NULL;
	}
}

static bool
reports_rows(Relation rel)
{
	return td_logical_wanted(rel) || td_capture_wants_pairs(rel);
}

static void
start_loading(TdChangeSet *set)
{
	MemoryContext caller = MemoryContextSwitchTo(set->context);

	set->load = td_load_begin(set->result, set->estate, false);
	set->load->drops = set->shape->drops;
	set->load->updates = set->shape->command == CMD_UPDATE;
	if (set->shape->command != CMD_INSERT && !reports_rows(set->rel))
		set->replacer = td_replace_begin(set->load, set->shape->keeps_place,
										 set->shape->keeps_unique ? LockTupleNoKeyExclusive
																  : LockTupleExclusive,
										 note_contended, set);
	MemoryContextSwitchTo(caller);
	perform_held(set, false);
	perform_held(set, true);
}

static void
hold_or_perform(TdChangeSet *set, TdMarkKind kind, ItemPointerData tid, TupleTableSlot *row)
{
	if (set->load == NULL &&
		(list_length(set->held) + 1 >= set->min_rows || set->held_bytes > MAX_HELD_BYTES))
		start_loading(set);
	if (set->load != NULL)
	{
		perform(set, kind, tid, row);
		return;
	}

	MemoryContext caller = MemoryContextSwitchTo(set->context);
	Held *held = palloc(sizeof(Held));

	*held = (Held){kind, tid};
	if (kind == NEW_ROW || kind == TD_MARK_UPDATE)
	{
		held->row = ExecCopySlotHeapTuple(row);
		set->held_bytes += held->row->t_len;
	}
	set->held = lappend(set->held, held);
	MemoryContextSwitchTo(caller);
}

void
td_changeset_insert(TdChangeSet *set, TupleTableSlot *row, bool is_arrival)
{
	set->rows[TD_ACTION_INSERT] += !is_arrival;
	hold_or_perform(set, NEW_ROW, (ItemPointerData){0}, row);
}

bool
td_changeset_change(TdChangeSet *set, TdMarkKind kind, ItemPointerData tid, TupleTableSlot *row)
{
	if (td_tid_position(&tid) >= BLOCK_WORDS * 64)
		elog(ERROR, "a change of table \"%s\" names no row", RelationGetRelationName(set->rel));

	BlockRows *block = block_of(set, &tid);

	if (td_bits_test(block->named, td_tid_position(&tid)))
	{
		if (set->shape->command == CMD_MERGE)
			ereport(
				ERROR,
				(errcode(ERRCODE_CARDINALITY_VIOLATION), errmsg_internal(TD_CHANGED_TWICE),
				 errhint("Ensure that not more than one source row matches any one target row.")));
		return false;
	}
	td_bits_set(block->named, td_tid_position(&tid));
	set->rows[counted_as(kind)]++;
	hold_or_perform(set, kind, tid, row);
	return true;
}

void
td_changeset_flush(TdChangeSet *set)
{
	perform_held(set, false);
	if (set->replacer != NULL)
		td_replace_flush(set->replacer);
}

ItemPointerData *
td_changeset_add_contended(TdChangeOutcome *outcome, size_t count)
{
	Size size = (outcome->ncontended + count) * sizeof(ItemPointerData);

	outcome->contended = outcome->contended == NULL
							 ? MemoryContextAllocHuge(CurrentMemoryContext, size)
							 : repalloc_huge(outcome->contended, size);
	outcome->ncontended += count;
	return outcome->contended + outcome->ncontended - count;
}

static void
list_contended(const TdChangeSet *set, int slice, ItemPointerData *tids)
{
	HASH_SEQ_STATUS scan;
	const BlockRows *block;

	hash_seq_init(&scan, set->blocks);
	while ((block = hash_seq_search(&scan)) != NULL)
		for (uint32 position = 0; position < BLOCK_WORDS * 64; position++)
			if (td_bits_test(block->contended, position))
			{
				ItemPointerSet(tids, block->number, position + 1);
				*tids = td_tid_global(slice, *tids);
				tids++;
			}
}

List *
td_changeset_end(TdChangeSet *set, int slice, TdChangeOutcome *outcome)
{
	List *containers = NIL;

	perform_held(set, false);
	perform_held(set, true);
	if (set->load != NULL)
	{
		containers = td_load_write(set->load);
		if (set->replacer != NULL)
			td_replace_end(set->replacer);
		set->rows[TD_ACTION_INSERT] -= td_load_end(set->load, set->contended == 0);
	}
	for (int kind = 0; kind < TD_ACTION_COUNT; kind++)
		outcome->rows[kind] += set->rows[kind];
	if (set->contended > 0)
		list_contended(set, slice, td_changeset_add_contended(outcome, set->contended));
	hash_destroy(set->blocks);
	return containers;
}
