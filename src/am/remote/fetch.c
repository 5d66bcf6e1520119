/*
 * Reading rows of a shell by their global TIDs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/snapmgr.h"

#include "src/store/tid.h"
#include "src/txn/serial.h"
#include "src/dispatch/row_trail.h"
#include "src/am/remote/forward.h"
#include "src/am/remote/statement.h"

static bool
names_a_slice(const TdPlacement *placement, const ItemPointerData *tid)
{
	return td_rowcall_has_slice(placement, td_tid_slice(tid)) &&
		   td_tid_local(*tid).ip_posid != InvalidOffsetNumber &&
		   ItemPointerGetBlockNumberNoCheck(tid) != InvalidBlockNumber;
}

/* The row lies in the current context. */
static bool
ask_node(Relation shell, ItemPointerData tid, TdFetchKind kind, Snapshot snapshot, TdRemoteRow *row)
{
	TdPlacement placement = td_placement_get(shell, snapshot);
	int slice = td_tid_slice(&tid);
	StringInfoData request;

	if (IsMVCCSnapshot(snapshot))
		td_serial_read(shell, snapshot);
	if (!names_a_slice(&placement, &tid))
		return false;
	td_rowcall_request(&request, "row.fetch", &placement, slice);
	td_rowcall_put_tid(&request, tid);
	pq_sendbyte(&request, kind);

	TdRemoteAccess access = {.snapshot = td_rowcall_put_snapshot(&request, snapshot),
							 .keeps = true};
	StringInfo reply = td_call_wait(
		td_remote_call(td_placement_server(&placement, slice, snapshot), &request, access));

	if (snapshot->snapshot_type == SNAPSHOT_DIRTY)
		snapshot->xmin = snapshot->xmax = InvalidTransactionId;
	if (reply->cursor == reply->len)
		return false;
	*row = td_rowcall_get_row(reply, slice);
	return true;
}

/* Users see the node's transaction ids, which may by chance be ones that the PE is using. */
void
td_forward_store_version(Relation shell, TdRemoteRow row, TupleTableSlot *slot)
{
	if (row.head.own)
		row.head.xmin = GetTopTransactionIdIfAny();
	else if (TransactionIdIsCurrentTransactionId(row.head.xmin))
		row.head.xmin = FrozenTransactionId;
	td_rowcall_store(shell, &row, td_portable_row(slot->tts_tupleDescriptor), slot);
}

bool
td_forward_fetch(Relation shell, ItemPointerData tid, TdFetchKind kind, Snapshot snapshot,
				 TupleTableSlot *slot)
{
	MemoryContext caller = td_forward_enter();
	TdRemoteRow row;
	bool found = (kind == TD_FETCH_VERSION && snapshot->snapshot_type == SNAPSHOT_ANY &&
				  td_statement_recall(shell, tid, &row)) ||
				 ask_node(shell, tid, kind, snapshot, &row);

	if (found && !row.head.has_system)
		td_rowcall_malformed("row");
	if (found && IsMVCCSnapshot(snapshot))
	{
		td_rowcall_store(shell, &row, td_portable_row(slot->tts_tupleDescriptor), slot);
		td_statement_remember(shell, &row, false);
	}
	else if (found)
		td_forward_store_version(shell, row, slot);
	td_forward_leave(caller);
	return found;
}

static bool
fetch_version(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot)
{
	td_placement_check_snapshot(rel, snapshot);
	if (!td_placement_is_shell(rel))
		return td_forward_local.tuple_fetch_row_version(rel, tid, snapshot, slot);
	return td_forward_fetch(rel, *tid, TD_FETCH_VERSION, snapshot, slot);
}

/* Any other TID finds no row on its node. */
static bool
tid_is_valid(TableScanDesc base, ItemPointer tid)
{
	if (!td_remote_is_scan(base))
		return td_forward_local.tuple_tid_valid(base, tid);

	TdPlacement placement = td_placement_get(base->rs_rd, base->rs_snapshot);

	return names_a_slice(&placement, tid);
}

/* If there is such a row, sets *tid to its place. */
static bool
locate(Relation shell, ItemPointer tid, TdFetchKind kind, Snapshot snapshot)
{
	MemoryContext caller = td_forward_enter();
	TdRemoteRow row;
	bool found = ask_node(shell, *tid, kind, snapshot, &row);

	if (found)
		*tid = row.head.tid;
	td_forward_leave(caller);
	return found;
}

static bool
satisfies_snapshot(Relation rel, TupleTableSlot *slot, Snapshot snapshot)
{
	ItemPointerData tid = slot->tts_tid;

	if (!td_placement_is_shell(rel))
		return td_forward_local.tuple_satisfies_snapshot(rel, slot, snapshot);
	return (snapshot->snapshot_type == SNAPSHOT_SELF && td_statement_row_stands(rel, tid)) ||
		   locate(rel, &tid, TD_FETCH_VISIBLE, snapshot);
}

static void
latest_tid(TableScanDesc base, ItemPointer tid)
{
	ItemPointerData version = *tid;

	if (!td_remote_is_scan(base))
	{
		td_forward_local.tuple_get_latest_tid(base, tid);
		return;
	}
	td_placement_check_cursors(base->rs_rd);
	while (!locate(base->rs_rd, &version, TD_FETCH_LATEST, base->rs_snapshot))
		if (!locate(base->rs_rd, &version, TD_FETCH_LATEST, SnapshotAny) ||
			!td_rowtrail_follow(base->rs_rd, &version, base->rs_snapshot))
			return;
	*tid = version;
}

void
td_forward_fetches(TableAmRoutine *routine)
{
	routine->tuple_fetch_row_version = fetch_version;
	routine->tuple_tid_valid = tid_is_valid;
	routine->tuple_satisfies_snapshot = satisfies_snapshot;
	routine->tuple_get_latest_tid = latest_tid;
}
