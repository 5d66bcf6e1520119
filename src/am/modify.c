/*
 * INSERT, UPDATE and DELETE.  New rows and new versions always go to the delta.
 *
 * A row that was moved is changed in its new place: it is the same version, so there is nothing to
 * recheck, and nothing that REPEATABLE READ should object to.  The caller's TID follows the row,
 * because a deferred trigger fetches it by that TID, when VACUUM may have freed the old place.
 */
#include "postgres.h"

#include "src/am/callbacks.h"
#include "src/catalog/table.h"
#include "src/store/claim.h"
#include "src/store/logical.h"
#include "src/store/row.h"
#include "src/store/stamp.h"
#include "src/journal/capture.h"
#include "src/write/pack_eager.h"
#include "src/write/unique.h"

static void
row_written(Relation rel, const ItemPointerData *replaced, TupleTableSlot *slot, TdRowWrite write)
{
	if (td_capture_wanted(rel))
		td_capture_row(rel, replaced, slot);
	td_unique_row_written(rel, slot, write);
	td_pack_eager_note(rel);
}

void
td_modify_insert(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
				 BulkInsertState bulk)
{
	if (td_rewrite_add(rel, slot, cid, options))
		return;
	td_am_heap->tuple_insert(rel, slot, cid, options, bulk);
	row_written(rel, NULL, slot, TD_ROW_INSERTED);
}

void
td_modify_multi_insert(Relation rel, TupleTableSlot **slots, int count, CommandId cid, int options,
					   BulkInsertState bulk)
{
	td_am_heap->multi_insert(rel, slots, count, cid, options, bulk);
	for (int i = 0; i < count; i++)
		row_written(rel, NULL, slots[i], TD_ROW_INSERTED);
}

void
td_modify_complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	td_am_heap->tuple_complete_speculative(rel, slot, token, succeeded);
	if (succeeded)
		row_written(rel, NULL, slot, TD_ROW_INSERTED);
}

bool
td_modify_follow_move(Relation rel, ItemPointer tid, TM_Result result,
					  const TM_FailureData *failure)
{
	TdMove move;

	if (result != TM_Updated || !td_tid_is_packed(&failure->ctid))
		return false;

	/* A failed crosscheck gives TM_Updated too: with the row's own TID, or an aborted move's. */
	if (ItemPointerEquals(tid, (ItemPointer) &failure->ctid))
		return false;
	if (td_tid_is_packed(tid) && !td_claim_was_moved(rel, *tid))
		return false;
	if (!td_tid_is_packed(tid) &&
		(!td_stamp_find(rel, *tid, &move) || move.mover.state == TD_WRITER_RUNNING))
		return false;
	*tid = failure->ctid;
	return true;
}

static HeapTuple
packed_tuple(Relation rel, ItemPointerData tid)
{
	TdEntry *entry = td_directory_find(rel, td_tid_block(&tid));

	if (entry == NULL)
		elog(ERROR, "attempted to change a row of table \"%s\" that is gone",
			 RelationGetRelationName(rel));
	return td_row_fetch(rel, entry, td_tid_row(&tid, entry->id));
}

static TM_Result
begin_change(TdClaim *claim, TM_FailureData *failure)
{
	TM_Result result = td_claim_begin(claim, failure);

	if (result == TM_Invisible)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("attempted to %s invisible tuple",
							   claim->kind == TD_MARK_UPDATE ? "update" : "delete")));
	return result == TM_WouldBlock ? TM_BeingModified : result;
}

static TM_Result
delete_packed(TdClaim *claim, TM_FailureData *failure)
{
	TM_Result result = begin_change(claim, failure);

	if (result != TM_Ok)
		return result;
	td_claim_finish(claim, NULL);
	if (td_logical_wanted(claim->rel))
	{
		HeapTuple tuple = packed_tuple(claim->rel, claim->tid);

		td_logical_delete(claim->rel, tuple);
		heap_freetuple(tuple);
	}
	pgstat_count_heap_delete(claim->rel);
	return TM_Ok;
}

/* Logical decoding sees what heap_delete() does, but no stamp. */
static TM_Result
delete_from_delta(TdClaim *claim, TM_FailureData *failure)
{
	TdRowMove row = {.from = claim->tid, .to = claim->tid};

	if (XLogLogicalInfoActive() && td_table_get(claim->rel)->is_journal)
		td_stamp_move(claim->rel, &row, 1, claim->cid);
	if (!row.done)
		return heap_delete(claim->rel, &claim->tid, claim->cid, claim->crosscheck,
						   claim->wait == LockWaitBlock, failure, claim->kind == TD_MARK_LEAVE);
	pgstat_count_heap_delete(claim->rel);
	return TM_Ok;
}

TM_Result
td_modify_delete(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot,
				 Snapshot crosscheck, bool wait, TM_FailureData *failure, bool changing_partition)
{
	TdClaim claim = {.rel = rel,
					 .tid = *tid,
					 .kind = changing_partition ? TD_MARK_LEAVE : TD_MARK_DELETE,
					 .mode = LockTupleExclusive,
					 .cid = cid,
					 .wait = wait ? LockWaitBlock : LockWaitSkip,
					 .crosscheck = crosscheck};
	TM_Result result;

	do
		result = td_tid_is_packed(&claim.tid) ? delete_packed(&claim, failure)
											  : delete_from_delta(&claim, failure);
	while (td_modify_follow_move(rel, &claim.tid, result, failure));
	if (result != TM_Ok)
		return result;
	*tid = claim.tid;
	if (td_capture_wanted(rel))
		td_capture_row(rel, tid, NULL);
	return TM_Ok;
}

static void
insert_new_version(TdClaim *claim, HeapTuple old_tuple, HeapTuple tuple)
{
	Relation rel = claim->rel;

	heap_insert(rel, tuple, claim->cid, HEAP_INSERT_NO_LOGICAL, NULL);
	td_claim_finish(claim, &tuple->t_self);
	if (td_logical_wanted(rel))
		td_logical_update(rel, old_tuple, tuple);

	/* The statistics should see an update, not the insertion that heap has counted. */
	pgstat_count_heap_insert(rel, -1);
	td_count_update(rel);
}

static TM_Result
update_packed(TdClaim *claim, TupleTableSlot *slot, TM_FailureData *failure)
{
	Relation rel = claim->rel;
	Bitmapset *keys = RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_KEY);
	HeapTuple old_tuple = keys || td_logical_wanted(rel) ? packed_tuple(rel, claim->tid) : NULL;
	bool should_free;
	HeapTuple tuple = ExecFetchSlotHeapTuple(slot, true, &should_free);

	slot->tts_tableOid = tuple->t_tableOid = RelationGetRelid(rel);
	claim->mode = td_logical_differ(rel, old_tuple, tuple, keys) ? LockTupleExclusive
																 : LockTupleNoKeyExclusive;

	TM_Result result = begin_change(claim, failure);

	if (result == TM_Ok)
	{
		insert_new_version(claim, old_tuple, tuple);
		slot->tts_tid = tuple->t_self;
	}
	if (should_free)
		heap_freetuple(tuple);
	if (old_tuple)
		heap_freetuple(old_tuple);
	bms_free(keys);
	return result;
}

TM_Result
td_modify_update(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId cid,
				 Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure,
				 LockTupleMode *mode, TdUpdateIndexes *update_indexes)
{
	TdClaim claim = {.rel = rel,
					 .tid = *tid,
					 .kind = TD_MARK_UPDATE,
					 .cid = cid,
					 .wait = wait ? LockWaitBlock : LockWaitSkip,
					 .crosscheck = crosscheck};
	TM_Result result;

	do
	{
		if (td_tid_is_packed(&claim.tid))
		{
			result = update_packed(&claim, slot, failure);
			*mode = claim.mode;
			*update_indexes = result == TM_Ok ? TD_UPDATE_ALL_INDEXES : TD_UPDATE_NO_INDEXES;
		}
		else
			result = td_am_heap->tuple_update(rel, &claim.tid, slot, cid, snapshot, crosscheck,
											  wait, failure, mode, update_indexes);
	} while (td_modify_follow_move(rel, &claim.tid, result, failure));
	if (result != TM_Ok)
		return result;

	/* A caller may name the old version by the TID in the new one's slot. */
	if (tid != &slot->tts_tid)
		*tid = claim.tid;
	row_written(rel, &claim.tid, slot,
				*update_indexes == TD_UPDATE_ALL_INDEXES ? TD_ROW_UPDATED : TD_ROW_UPDATED_HOT);
	return TM_Ok;
}
