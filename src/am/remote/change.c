/*
 * Updating, deleting and locking rows of a shell.  The node waits and judges as heap does, and core
 * on the PE acts on its verdict.
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "libpq/pqformat.h"
#include "utils/snapmgr.h"

#include "src/compat/storage.h"
#include "src/catalog/table.h"
#include "src/store/tid.h"
#include "src/txn/serial.h"
#include "src/write/unique.h"
#include "src/dispatch/row_trail.h"
#include "src/am/callbacks.h"
#include "src/am/remote/forward.h"
#include "src/am/remote/statement.h"

/* A call about one row. */
typedef struct Attempt
{
	Relation shell;
	TdPlacement placement;
	ItemPointerData tid;
	int slice;
	CommandId cid;
	Snapshot snapshot;
	int flags;
	StringInfoData request;
	StringInfo reply;
} Attempt;

/* Heap has no use for the snapshot of a change, so the call can carry the crosscheck in its place.
 */
static Attempt
prepare_attempt(Relation shell, ItemPointerData tid, CommandId cid, Snapshot snapshot,
				Snapshot crosscheck, bool wait)
{
	Attempt attempt = {.shell = shell,
					   .placement = td_placement_get(shell, NULL),
					   .tid = tid,
					   .slice = td_tid_slice(&tid),
					   .cid = cid,
					   .snapshot = crosscheck ? crosscheck : snapshot,
					   .flags = (crosscheck ? TD_CHANGE_CROSSCHECK : 0) |
								(wait ? 0 : TD_CHANGE_NO_WAIT)};

	if (!td_rowcall_has_slice(&attempt.placement, attempt.slice))
		elog(ERROR, "table \"%s\" has no slice %d", RelationGetRelationName(shell), attempt.slice);
	return attempt;
}

static void
begin_request(Attempt *attempt, const char *service)
{
	td_rowcall_request(&attempt->request, service, &attempt->placement, attempt->slice);
	td_rowcall_put_tid(&attempt->request, attempt->tid);
}

static TdRowVerdict
send_request(Attempt *attempt)
{
	attempt->reply = td_rowcall_wait(
		attempt->shell, td_rowcall_write(&attempt->placement, attempt->slice, &attempt->request,
										 attempt->cid, attempt->snapshot));
	return td_rowservice_get_verdict(attempt->reply, attempt->slice);
}

static TdRowVerdict
delete_on_node(Attempt *attempt, bool leaves)
{
	begin_request(attempt, "row.delete");
	pq_sendbyte(&attempt->request, attempt->flags | (leaves ? TD_CHANGE_MOVES : 0));
	return send_request(attempt);
}

static TM_Result
delete_row(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot, Snapshot crosscheck,
		   bool wait, TM_FailureData *failure, bool changing_partition)
{
	if (!td_placement_is_shell(rel))
		return td_forward_local.tuple_delete(rel, tid, cid, snapshot, crosscheck, wait, failure,
											 changing_partition);
	td_serial_write(rel);

	MemoryContext caller = td_forward_enter();
	Attempt attempt = prepare_attempt(rel, *tid, cid, snapshot, crosscheck, wait);
	TdRowVerdict verdict = delete_on_node(&attempt, changing_partition);

	td_forward_leave(caller);
	if (verdict.result != TM_Ok)
	{
		*failure = verdict.failure;
		return verdict.result;
	}
	td_statement_row_ended(rel, *tid);
	*tid = verdict.tid;
	pgstat_count_heap_delete(rel);
	return TM_Ok;
}

static TdRowVerdict
update_in_slice(Attempt *attempt, TupleTableSlot *slot, bool *reindexed)
{
	Relation shell = attempt->shell;
	List *withheld = td_forward_prepare_indexes(shell).withheld;

	begin_request(attempt, "row.update");
	pq_sendbyte(&attempt->request,
				attempt->flags | (td_unique_keeps_key(shell) ? TD_CHANGE_KEEPS_KEY : 0));
	td_rowservice_put_oids(&attempt->request, withheld);

	TdRemoteRow row =
		td_forward_put_values(&attempt->request, td_portable_row(slot->tts_tupleDescriptor), slot);
	TdRowVerdict verdict = send_request(attempt);

	if (verdict.result != TM_Ok)
		return verdict;
	row.head = td_rowcall_get_head(attempt->reply, attempt->slice);

	TdRowOutcome outcome = td_rowservice_get_outcome(attempt->reply);

	td_forward_written(shell, slot, &row);
	td_forward_announce_row(shell, row.head.tid, &outcome);
	if (outcome.unsettled)
		td_statement_settle_later(shell, attempt->slice, attempt->cid);
	*reindexed = outcome.reindexed;
	return verdict;
}

static TdRowVerdict
move_to_other_slice(Attempt *attempt, TupleTableSlot *slot, bool *reindexed)
{
	TdRowVerdict verdict = delete_on_node(attempt, true);

	if (verdict.result != TM_Ok)
		return verdict;
	*reindexed =
		td_forward_insert(attempt->shell, slot, attempt->cid, TD_CHANGE_MOVES, 0).reindexed;
	td_rowtrail_leave(attempt->shell, verdict.tid, slot->tts_tid);
	return verdict;
}

static TM_Result
update_row(Relation rel, ItemPointer tid, TupleTableSlot *slot, CommandId cid, Snapshot snapshot,
		   Snapshot crosscheck, bool wait, TM_FailureData *failure, LockTupleMode *mode,
		   TdUpdateIndexes *update_indexes)
{
	if (!td_placement_is_shell(rel))
		return td_forward_local.tuple_update(rel, tid, slot, cid, snapshot, crosscheck, wait,
											 failure, mode, update_indexes);
	td_serial_write(rel);

	MemoryContext caller = td_forward_enter();
	Attempt attempt = prepare_attempt(rel, *tid, cid, snapshot, crosscheck, wait);
	bool stays = td_table_get(rel)->nkeys == 0 ||
				 td_forward_slice_of(rel, &attempt.placement, slot) == attempt.slice;
	bool reindexed = false;
	TdRowVerdict verdict =
		(stays ? update_in_slice : move_to_other_slice)(&attempt, slot, &reindexed);

	td_forward_leave(caller);
	*mode = verdict.mode;
	*update_indexes = reindexed ? TD_UPDATE_ALL_INDEXES : TD_UPDATE_NO_INDEXES;
	if (verdict.result != TM_Ok)
	{
		*failure = verdict.failure;
		return verdict.result;
	}
	td_statement_row_ended(rel, attempt.tid);

	/* A caller may name the old version by the TID in the new one's slot. */
	if (tid != &slot->tts_tid)
		*tid = verdict.tid;
	td_count_update(rel);
	return TM_Ok;
}

/*
 * Logical replication locks the TID in a copy of a scan's slot, which has one only if the row lies
 * in a buffer.  The tuple in the copy still knows it.
 */
static ItemPointerData
tid_to_lock(const ItemPointerData *tid, TupleTableSlot *slot)
{
	if (ItemPointerIsValid(tid) || TTS_EMPTY(slot))
		return *tid;
	return ExecFetchSlotHeapTuple(slot, false, NULL)->t_self;
}

static TdRowVerdict
lock_on_node(Attempt *attempt, LockTupleMode mode, LockWaitPolicy wait, uint8 flags)
{
	begin_request(attempt, "row.lock");
	pq_sendbyte(&attempt->request, mode);
	pq_sendbyte(&attempt->request, wait);
	pq_sendbyte(&attempt->request, flags);
	return send_request(attempt);
}

/*
 * Goes on in another slice when the search for the last version ends at one that has left.  The
 * mover may still be prepared there; a snapshot that sees it makes the node wait for its commit.
 */
static TdRowVerdict
lock_in_any_slice(Attempt *attempt, LockTupleMode mode, LockWaitPolicy wait, uint8 flags)
{
	Snapshot snapshot = attempt->snapshot;
	TdRowVerdict verdict = lock_on_node(attempt, mode, wait, flags);

	while (verdict.has_left && (flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION))
	{
		ItemPointerData tid = verdict.tid;

		if (!td_rowtrail_follow(attempt->shell, &tid, snapshot))
			td_lock_report_leaving();
		PushActiveSnapshot(GetLatestSnapshot());
		*attempt =
			prepare_attempt(attempt->shell, tid, attempt->cid, GetActiveSnapshot(), NULL, true);
		verdict = lock_on_node(attempt, mode, wait, flags);
		verdict.failure.traversed = true;
		PopActiveSnapshot();
	}
	return verdict;
}

static TM_Result
lock_row(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot, CommandId cid,
		 LockTupleMode mode, LockWaitPolicy wait, uint8 flags, TM_FailureData *failure)
{
	if (!td_placement_is_shell(rel))
		return td_forward_local.tuple_lock(rel, tid, snapshot, slot, cid, mode, wait, flags,
										   failure);

	MemoryContext caller = td_forward_enter();
	Attempt attempt = prepare_attempt(rel, tid_to_lock(tid, slot), cid, snapshot, NULL, true);
	TdRowVerdict verdict =
		lock_in_any_slice(&attempt, mode, wait, flags | TD_LOCK_STOPS_AT_LEAVING);

	*tid = verdict.tid;
	*failure = verdict.failure;
	if (attempt.reply->cursor < attempt.reply->len)
	{
		TdRemoteRow row = td_rowcall_get_row(attempt.reply, attempt.slice);

		if (!row.head.has_system)
			td_rowcall_malformed("row");
		td_forward_store_version(rel, row, slot);
		td_statement_remember(rel, &row, false);
	}
	td_forward_leave(caller);
	return verdict.result;
}

void
td_forward_changes(TableAmRoutine *routine)
{
	routine->tuple_delete = delete_row;
	routine->tuple_update = update_row;
	routine->tuple_lock = lock_row;
}
