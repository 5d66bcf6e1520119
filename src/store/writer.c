/*
 * Visibility rules for remembered transactions.  They agree with heap's for the tuples themselves.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/subtrans.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/predicate.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "src/store/writer.h"

TdWriterState
td_writer_state(TransactionId xid)
{
	if (TransactionIdIsCurrentTransactionId(xid))
		return TD_WRITER_OWN;
	/* In this order: the commit log says "committed" before new snapshots do. */
	if (TransactionIdIsInProgress(xid))
		return TD_WRITER_RUNNING;
	return TransactionIdDidCommit(xid) ? TD_WRITER_COMMITTED : TD_WRITER_NONE;
}

TdWriter
td_writer_inserter(HeapTupleHeader tuple, Buffer buffer)
{
	TdWriter writer = {HeapTupleHeaderGetXmin(tuple), InvalidCommandId, TD_WRITER_COMMITTED};

	if (HeapTupleHeaderXminCommitted(tuple))
		return writer;
	writer.state = HeapTupleHeaderXminInvalid(tuple) ? TD_WRITER_NONE : td_writer_state(writer.xid);
	if (writer.state == TD_WRITER_OWN)
		writer.cid = HeapTupleHeaderGetCmin(tuple);
	else if (writer.state == TD_WRITER_COMMITTED)
		HeapTupleSetHintBits(tuple, buffer, HEAP_XMIN_COMMITTED, writer.xid);
	return writer;
}

TdWriter
td_writer_deleter(HeapTupleHeader tuple, Buffer buffer)
{
	TdWriter writer = {InvalidTransactionId, InvalidCommandId, TD_WRITER_NONE};

	if ((tuple->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask))
		return writer;
	writer.xid = HeapTupleHeaderGetUpdateXid(tuple);
	if (tuple->t_infomask & HEAP_XMAX_COMMITTED)
	{
		writer.state = TD_WRITER_COMMITTED;
		return writer;
	}
	writer.state = td_writer_state(writer.xid);
	if (writer.state == TD_WRITER_OWN)
		writer.cid = HeapTupleHeaderGetCmax(tuple);
	else if (writer.state == TD_WRITER_COMMITTED && !(tuple->t_infomask & HEAP_XMAX_IS_MULTI))
		HeapTupleSetHintBits(tuple, buffer, HEAP_XMAX_COMMITTED, writer.xid);
	return writer;
}

static bool
hints_are_true(TransactionId xid, bool committed, bool aborted)
{
	if (!TransactionIdIsNormal(xid) || (committed && aborted))
		return false;
	if (!TransactionIdPrecedes(xid, RecentXmin) &&
		!TransactionIdPrecedes(xid, ReadNextTransactionId()))
		return false;
	return !(committed && TransactionIdDidAbort(xid)) && !(aborted && TransactionIdDidCommit(xid));
}

bool
td_writer_header_is_sound(HeapTupleHeader tuple)
{
	uint16 flags = tuple->t_infomask;
	TransactionId xmax = HeapTupleHeaderGetRawXmax(tuple);

	if (flags & (HEAP_XMAX_IS_MULTI | HEAP_XMAX_LOCK_ONLY | HEAP_XMAX_SHR_LOCK | HEAP_MOVED))
		return false;

	/* A page may be ahead of the commit log while that is being replayed. */
	if (RecoveryInProgress())
		return true;
	if (!HeapTupleHeaderXminFrozen(tuple) &&
		!hints_are_true(HeapTupleHeaderGetRawXmin(tuple), flags & HEAP_XMIN_COMMITTED,
						flags & HEAP_XMIN_INVALID))
		return false;
	if (!TransactionIdIsValid(xmax))
		return (flags & (HEAP_XMAX_COMMITTED | HEAP_XMAX_INVALID)) == HEAP_XMAX_INVALID;
	return hints_are_true(xmax, flags & HEAP_XMAX_COMMITTED, flags & HEAP_XMAX_INVALID);
}

bool
td_writer_seen(TdWriter *writer, Snapshot snapshot)
{
	bool mvcc = snapshot->snapshot_type == SNAPSHOT_MVCC;

	switch (td_writer_refresh(writer))
	{
		case TD_WRITER_OWN:
			return !mvcc || writer->cid < snapshot->curcid;
		case TD_WRITER_COMMITTED:
			return !mvcc || !XidInMVCCSnapshot(writer->xid, snapshot);
		default:
			return false;
	}
}

bool
td_writer_settled(TdWriter *writer, Relation rel)
{
	return td_writer_refresh(writer) == TD_WRITER_COMMITTED &&
		   (!TransactionIdIsNormal(writer->xid) ||
			GlobalVisTestIsRemovableXid(GlobalVisTestFor(rel), writer->xid));
}

void
td_writer_report_unseen(const TdWriter *writer, Relation rel, Snapshot snapshot)
{
	if (writer->state == TD_WRITER_NONE || writer->state == TD_WRITER_OWN ||
		!CheckForSerializableConflictOutNeeded(rel, snapshot))
		return;

	TransactionId top = SubTransGetTopmostTransaction(writer->xid);

	if (!TransactionIdPrecedes(top, TransactionXmin))
		CheckForSerializableConflictOut(rel, top, snapshot);
}
