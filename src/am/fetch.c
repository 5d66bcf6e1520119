/*
 * Reading rows by TID.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "src/am/callbacks.h"
#include "src/store/delta.h"
#include "src/store/marks.h"
#include "src/store/row.h"
#include "src/store/stamp.h"
#include "src/store/visibility.h"

static bool
fetch_packed(Relation rel, ItemPointerData tid, Snapshot snapshot, TupleTableSlot *slot, bool *dead)
{
	TdSighting sighting = td_visibility_find(rel, tid, snapshot);

	if (dead)
		*dead = sighting.dead;
	if (sighting.entry == NULL)
		return false;
	td_row_fetch_slot(rel, sighting.entry, td_tid_row(&sighting.tid, sighting.entry->id), slot);
	return true;
}

bool
td_fetch_by_index(IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
				  TupleTableSlot *slot, bool *call_again, bool *all_dead)
{
	Relation rel = fetch->rel;
	bool continuing = *call_again;
	bool dead = false;
	TdMove move;

	if (td_tid_is_packed(tid))
	{
		*call_again = false;
		return fetch_packed(rel, *tid, snapshot, slot, all_dead);
	}

	ItemPointerData root = *tid;
	bool found = td_am_heap->index_fetch_tuple(fetch, tid, snapshot, slot, call_again, &dead);

	if (all_dead)
		*all_dead = dead;
	if (found)
		return td_delta_confirm(rel, slot, snapshot);

	/* The index scan may have passed the new place's entry before that was there. */
	return !dead && !continuing && td_visibility_follows_moves(rel, snapshot) &&
		   td_stamp_find_in_chain(rel, root, &move) &&
		   fetch_packed(rel, move.to, snapshot, slot, NULL);
}

bool
td_fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	if (td_tid_is_packed(tid))
		return fetch_packed(rel, *tid, snapshot, slot, NULL);
	return td_am_heap->tuple_fetch_row_version(rel, tid, snapshot, slot) &&
		   td_delta_confirm(rel, slot, snapshot);
}

bool
td_fetch_tid_valid(TableScanDesc base, ItemPointer tid)
{
	return td_tid_is_packed(tid) || td_am_heap->tuple_tid_valid(((TdScan *) base)->delta, tid);
}

bool
td_fetch_satisfies_snapshot(Relation rel, TupleTableSlot *slot, Snapshot snapshot)
{
	if (td_tid_is_packed(&slot->tts_tid))
		return td_visibility_existed(rel, slot->tts_tid, snapshot);
	return td_am_heap->tuple_satisfies_snapshot(rel, slot, snapshot) &&
		   td_delta_confirm(rel, slot, snapshot);
}

/* These two say if the snapshot sees a version, and replace it by the next or by an invalid TID. */
static bool
visit_packed(Relation rel, TdVersion *version, Snapshot snapshot)
{
	ItemPointerData tid = version->tid;
	bool visible = td_visibility_find(rel, tid, snapshot).entry != NULL;
	TdAnnex annex;

	ItemPointerSetInvalid(&version->tid);
	if (!td_annex_open(&annex, rel, AccessShareLock))
		return false;

	TdMarkList list = td_marks_of_row(&annex, 0, &tid);

	for (int i = 0; i < list.count; i++)
		if (td_marks_successor(&annex, &list.marks[i], td_tid_position(&tid), &version->tid))
			version->xmin = list.marks[i].writer.xid;
	td_marks_free(&list);
	td_annex_close(&annex);
	return visible;
}

static bool
visit_delta(Relation rel, TdVersion *version, Snapshot snapshot)
{
	HeapTupleData tuple = {.t_self = version->tid};
	TransactionId xmin = version->xmin;
	bool visible = false;
	Buffer buffer;

	ItemPointerSetInvalid(&version->tid);

	/* VACUUM may have truncated the block of a successor that is long dead. */
	if (ItemPointerGetBlockNumber(&tuple.t_self) >= td_delta_blocks(rel) ||
		!heap_fetch(rel, SnapshotAny, &tuple, &buffer, false))
		return false;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (!TransactionIdIsValid(xmin) || HeapTupleHeaderGetXmin(tuple.t_data) == xmin)
	{
		visible = HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer);
		HeapCheckForSerializableConflictOut(visible, rel, &tuple, buffer, snapshot);
		td_stamp_next_version(&tuple, buffer, version);
	}
	UnlockReleaseBuffer(buffer);
	return visible;
}

void
td_fetch_latest_tid(TableScanDesc base, ItemPointer tid)
{
	TdVersion version = {*tid, InvalidTransactionId};

	while (ItemPointerIsValid(&version.tid))
	{
		ItemPointerData here = version.tid;

		CHECK_FOR_INTERRUPTS();
		if (td_tid_is_packed(&here) ? visit_packed(base->rs_rd, &version, base->rs_snapshot)
									: visit_delta(base->rs_rd, &version, base->rs_snapshot))
			*tid = here;
	}
}

/* Heap judges the entries of the delta.  Of the packed ones, only those known to be dead go. */
TransactionId
td_fetch_deletable(Relation rel, TM_IndexDeleteOp *operation)
{
	TM_IndexDelete *packed = palloc(operation->ndeltids * sizeof(TM_IndexDelete));
	TransactionId horizon = InvalidTransactionId;
	int packed_count = 0;
	int delta_count = 0;
	bool ask_heap = operation->bottomup;

	for (int i = 0; i < operation->ndeltids; i++)
	{
		TM_IndexDelete candidate = operation->deltids[i];
		bool known_dead = operation->status[candidate.id].knowndeletable;

		if (!td_tid_is_packed(&candidate.tid))
		{
			operation->deltids[delta_count++] = candidate;
			ask_heap |= known_dead;
		}
		else if (known_dead)
			packed[packed_count++] = candidate;
	}

	/* In a simple deletion, heap insists on at least one entry that is known to be dead. */
	operation->ndeltids = ask_heap ? delta_count : 0;
	if (operation->ndeltids > 0)
		horizon = td_am_heap->index_delete_tuples(rel, operation);
	for (int i = 0; i < packed_count; i++)
	{
		operation->deltids[operation->ndeltids++] = packed[i];
		if (XLogStandbyInfoActive() && RelationNeedsWAL(rel))
		{
			TransactionId reaper = td_visibility_last_change(rel, packed[i].tid);

			if (TransactionIdFollows(reaper, horizon))
				horizon = reaper;
		}
	}
	pfree(packed);
	return TransactionIdIsNormal(horizon) ? horizon : InvalidTransactionId;
}
