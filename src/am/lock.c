/*
 * Row locks, along chains of versions that lead in and out of containers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "src/am/callbacks.h"
#include "src/store/claim.h"
#include "src/store/row.h"

typedef struct Request
{
	Relation rel;
	TupleTableSlot *slot; /* NULL for the later versions of a row that has been locked */
	CommandId cid;
	LockTupleMode mode;
	LockWaitPolicy wait;
	TM_FailureData *failure;
	bool stops_at_leaving;
} Request;

static TM_Result
would_block(const Request *request)
{
	if (request->wait == LockWaitError)
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("could not obtain lock on row in relation \"%s\"",
							   RelationGetRelationName(request->rel))));
	return TM_WouldBlock;
}

/* Sets *next to the version that an update which the lock tolerates has made, if any. */
static TM_Result
lock_packed(const Request *request, ItemPointerData tid, TdVersion *next)
{
	TdClaim claim = {.rel = request->rel,
					 .tid = tid,
					 .kind = TD_MARK_LOCK,
					 .mode = request->mode,
					 .cid = request->cid,
					 .wait = request->wait,
					 .follows = request->slot == NULL};
	TM_Result result = td_claim_begin(&claim, request->failure);

	if (result == TM_Ok)
		td_claim_finish(&claim, NULL);
	if (request->slot && result != TM_WouldBlock && result != TM_Updated && result != TM_Deleted)
		td_row_fetch_slot(request->rel, claim.entry, td_tid_row(&tid, claim.entry->id),
						  request->slot);
	*next = claim.next;
	return result;
}

static TM_Result
lock_in_delta(const Request *request, ItemPointerData tid, TdVersion *next)
{
	HeapTuple tuple = &((BufferHeapTupleTableSlot *) request->slot)->base.tupdata;
	LockWaitPolicy wait = request->wait == LockWaitBlock ? LockWaitBlock : LockWaitSkip;

	for (;;)
	{
		Buffer buffer;
		TdMove move;

		tuple->t_self = tid;

		TM_Result result = heap_lock_tuple(request->rel, tuple, request->cid, request->mode, wait,
										   false, &buffer, request->failure);
		bool moving = false;

		ItemPointerSetInvalid(&next->tid);
		if (result == TM_WouldBlock || (result == TM_Ok && request->mode == LockTupleKeyShare))
		{
			LockBuffer(buffer, BUFFER_LOCK_SHARE);
			if (result == TM_Ok)
				td_stamp_next_version(tuple, buffer, next);
			else
				moving = td_stamp_read(tuple->t_data, buffer, &move);
			LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		}
		request->slot->tts_tableOid = tuple->t_tableOid = RelationGetRelid(request->rel);
		ExecStorePinnedBufferHeapTuple(tuple, request->slot, buffer);
		if (!moving)
			return result;
		XactLockTableWait(move.mover.xid, request->rel, &tid, XLTW_Lock);
	}
}

/* Extends a key-share lock to a version and all that follow it. */
static TM_Result
share_versions(const Request *request, TdVersion version)
{
	TM_FailureData failure;
	Request further = {request->rel,	  NULL,			 request->cid,
					   LockTupleKeyShare, LockWaitBlock, &failure};

	while (ItemPointerIsValid(&version.tid))
	{
		bool packed = td_tid_is_packed(&version.tid);
		TdVersion next;
		TM_Result result =
			packed ? lock_packed(&further, version.tid, &next)
				   : td_stamp_share_key(request->rel, version, GetCurrentTransactionId(), &next);

		CHECK_FOR_INTERRUPTS();
		if (result == TM_Ok)
			version = next;
		else if (result == TM_BeingModified)
			XactLockTableWait(next.xmin, request->rel, &version.tid, XLTW_LockUpdated);
		else if (result != TM_Updated && result != TM_Deleted)
			break; /* we have changed it ourselves, or its writer has aborted */
		else if (!packed || !td_modify_follow_move(request->rel, &version.tid, result, &failure))
			return result;
	}
	return TM_Ok;
}

/* Locks one version, wherever it has been moved to; *tid is where that is. */
static TM_Result
lock_version(const Request *request, ItemPointer tid, bool follow_updates)
{
	TdVersion next;
	TM_Result result;

	do
		result = td_tid_is_packed(tid) ? lock_packed(request, *tid, &next)
									   : lock_in_delta(request, *tid, &next);
	while (td_modify_follow_move(request->rel, tid, result, request->failure));

	if (result == TM_WouldBlock)
		return would_block(request);
	if (result != TM_Ok || !follow_updates || !ItemPointerIsValid(&next.tid))
		return result;
	result = share_versions(request, next);
	if (result != TM_Ok)
	{
		request->failure->ctid = next.tid;
		request->failure->xmax = next.xmin;
		request->failure->cmax = InvalidCommandId;
	}
	return result;
}

/*
 * Looks at a version in the delta that a committed update has made.  TM_Ok: lock it.  TM_Updated:
 * go on to the version now in *version.  TM_BeingModified: wait for *updater.
 */
static TM_Result
inspect_version(const Request *request, TdVersion *version, TransactionId *updater)
{
	HeapTupleData tuple = {.t_self = version->tid};
	TM_Result result = TM_Deleted;
	Buffer buffer;

	if (!heap_fetch(request->rel, SnapshotAny, &tuple, &buffer, false))
		return TM_Deleted;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (HeapTupleHeaderGetXmin(tuple.t_data) == version->xmin)
	{
		TdWriter inserter = td_writer_inserter(tuple.t_data, buffer);
		TdWriter deleter = td_writer_deleter(tuple.t_data, buffer);

		*updater = deleter.xid;
		if (deleter.state == TD_WRITER_NONE && inserter.state == TD_WRITER_OWN &&
			inserter.cid >= request->cid)
		{
			request->failure->xmax = inserter.xid;
			request->failure->cmax = inserter.cid;
			result = TM_SelfModified;
		}
		else if (deleter.state == TD_WRITER_NONE || td_tid_is_packed(&tuple.t_data->t_ctid))
			result = TM_Ok;
		else if (deleter.state == TD_WRITER_RUNNING)
			result = TM_BeingModified;
		else if (!ItemPointerEquals(&tuple.t_self, &tuple.t_data->t_ctid))
		{
			*version = (TdVersion){tuple.t_data->t_ctid, deleter.xid};
			result = TM_Updated;
		}
	}
	UnlockReleaseBuffer(buffer);
	return result;
}

void
td_lock_report_leaving(void)
{
	ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("tuple to be locked was already moved to another partition due to "
						   "concurrent update")));
}

/* Follows updates to the version that is current, waiting for those in progress. */
static TM_Result
find_last_version(const Request *request, ItemPointerData before, TdVersion *version)
{
	for (;;)
	{
		TransactionId updater;

		CHECK_FOR_INTERRUPTS();
		if (ItemPointerIndicatesMovedPartitions(&version->tid))
		{
			if (!request->stops_at_leaving)
				td_lock_report_leaving();
			request->failure->ctid = version->tid;
			version->tid = before;
			return TM_Deleted;
		}
		before = version->tid;

		/* Locking a packed version waits for its updater, and finds its successor. */
		if (td_tid_is_packed(&version->tid))
			return TM_Ok;

		TM_Result result = inspect_version(request, version, &updater);

		if (result != TM_BeingModified && result != TM_Updated)
			return result;
		if (result == TM_BeingModified && request->wait == LockWaitBlock)
			XactLockTableWait(updater, request->rel, &version->tid, XLTW_FetchUpdated);
		else if (result == TM_BeingModified && !td_try_wait_for_xact(updater))
			return would_block(request);
	}
}

TM_Result
td_lock_row(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot, CommandId cid,
			LockTupleMode mode, LockWaitPolicy wait, uint8 flags, TM_FailureData *failure)
{
	Request request = {
		rel, slot, cid, mode, wait, failure, (flags & TD_LOCK_STOPS_AT_LEAVING) != 0};
	TdVersion version = {*tid, InvalidTransactionId};

	Assert(TTS_IS_BUFFERTUPLE(slot));
	failure->traversed = false;
	for (;;)
	{
		TM_Result result =
			lock_version(&request, &version.tid, flags & TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS);

		if (failure->traversed)
			*tid = version.tid;

		/* The search stops at a move, but must pass our own changes beyond it as it does others. */
		if (failure->traversed && td_tid_is_packed(tid) &&
			(result == TM_SelfModified || result == TM_Invisible))
			result = ItemPointerEquals(&failure->ctid, tid) ? TM_Deleted : TM_Updated;
		if (result != TM_Updated || !(flags & TUPLE_LOCK_FLAG_FIND_LAST_VERSION))
			return result;
		failure->traversed = true;

		ItemPointerData updated = version.tid;

		version = (TdVersion){failure->ctid, failure->xmax};
		result = find_last_version(&request, updated, &version);
		*tid = version.tid;
		if (result != TM_Ok)
			return result;
	}
}
