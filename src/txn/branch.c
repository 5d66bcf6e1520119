/*
 * The branches of a node, in shared memory, and its part in two-phase commit.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "src/base/shared.h"
#include "src/bynet/link.h"
#include "src/bynet/service.h"
#include "src/txn/branch.h"
#include "src/txn/history.h"
#include "src/txn/ledger.h"
#include "src/txn/locks.h"
#include "src/txn/stall.h"
#include "src/txn/twin.h"

/* A subtransaction that is nested deeper counts as its ancestor. */
#define PAIRED_LEVELS 8

#define RECHECK_MS 100

typedef struct Pair
{
	TransactionId local;
	TransactionId pe;
} Pair;

typedef struct Branch
{
	Oid database;
	TransactionId xid;
	TdTicket ticket; /* has its nonce once the branch is prepared */
	bool prepared;	 /* or about to be */
	Pair subtransactions[PAIRED_LEVELS];
} Branch;

typedef struct Branches
{
	ConditionVariable ended;
	int count;
	Branch branches[FLEXIBLE_ARRAY_MEMBER];
} Branches;

/* The current transaction's top xid if it is a branch, and what it has published. */
static TransactionId own_xid;
static uint64 own_pe_xid;
static Pair own_pair;

static int
capacity(void)
{
	return max_prepared_xacts > 0 ? MaxBackends + max_prepared_xacts : 0;
}

static Size
size_of_branches(void)
{
	return offsetof(Branches, branches) + capacity() * sizeof(Branch);
}

static void
create_branches(void *address)
{
	ConditionVariableInit(&((Branches *) address)->ended);
}

static TdSharedArea area = {
	.name = "tdext branches", .size = size_of_branches, .create = create_branches};

static Branches *
shared(void)
{
	return area.address;
}

static Branch *
find_branch(TransactionId xid)
{
	for (int i = 0; i < shared()->count; i++)
		if (shared()->branches[i].xid == xid)
			return &shared()->branches[i];
	return NULL;
}

static bool
is_prepared_here(const Branch *branch)
{
	return branch->prepared && branch->database == MyDatabaseId;
}

static void
remove_branch(TransactionId xid)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	Branch *branch = find_branch(xid);

	if (branch != NULL)
		*branch = shared()->branches[--shared()->count];
	LWLockRelease(area.lock);
	ConditionVariableBroadcast(&shared()->ended);
}

/* Removes the branches that somebody has finished by hand.  Needs the lock exclusively. */
static void
purge(void)
{
	for (int i = shared()->count - 1; i >= 0; i--)
		if (shared()->branches[i].prepared && !TransactionIdIsInProgress(shared()->branches[i].xid))
			shared()->branches[i] = shared()->branches[--shared()->count];
}

static void
add_branch(TransactionId xid, TdTicket ticket, bool prepared)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	if (shared()->count == capacity())
		purge();
	if (shared()->count == capacity())
		elog(ERROR, "the node has no room for another transaction");
	if (find_branch(xid) == NULL)
		shared()->branches[shared()->count++] =
			(Branch){.database = MyDatabaseId, .xid = xid, .ticket = ticket, .prepared = prepared};
	LWLockRelease(area.lock);
}

void
td_branch_note_write(uint64 pe_xid, TransactionId pe_subxid)
{
	int level = GetCurrentTransactionNestLevel();

	if (!TransactionIdIsValid(own_xid))
	{
		add_branch(GetTopTransactionId(), (TdTicket){.xid = pe_xid}, false);
		own_xid = GetTopTransactionId();
		own_pe_xid = pe_xid;
	}
	if (pe_xid != own_pe_xid)
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("a call writes for another transaction than the one before it")));
	if (level < 2 || level - 2 >= PAIRED_LEVELS || !TransactionIdIsValid(pe_subxid) ||
		(own_pair.local == GetCurrentTransactionId() && own_pair.pe == pe_subxid))
		return;
	own_pair = (Pair){GetCurrentTransactionId(), pe_subxid};
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	find_branch(own_xid)->subtransactions[level - 2] = own_pair;
	LWLockRelease(area.lock);
}

void
td_branch_at_end_of_transaction(bool prepared)
{
	if (TransactionIdIsValid(own_xid) && prepared)
		td_stall_at(TD_STEP_NODE_AFTER_PREPARE);
	else if (TransactionIdIsValid(own_xid))
		remove_branch(own_xid);
	own_xid = InvalidTransactionId;
}

static TransactionId
pe_transaction_of(TransactionId local)
{
	for (int i = 0; i < shared()->count; i++)
	{
		const Branch *branch = &shared()->branches[i];

		if (branch->xid == local)
			return (TransactionId) branch->ticket.xid;
		for (int level = 0; level < PAIRED_LEVELS; level++)
			if (branch->subtransactions[level].local == local)
				return branch->subtransactions[level].pe;
	}
	return InvalidTransactionId;
}

TransactionId
td_twin_pe_transaction(TransactionId local)
{
	TransactionId found = InvalidTransactionId;

	for (; !TransactionIdIsValid(found) && TransactionIdIsNormal(local) &&
		   !TransactionIdPrecedes(local, TransactionXmin);
		 local = SubTransGetParent(local))
	{
		LWLockAcquire(area.lock, LW_SHARED);
		found = pe_transaction_of(local);
		LWLockRelease(area.lock);
	}
	return found;
}

static void
recall_prepared(void)
{
	TdMembership self = td_member_membership();

	SPI_connect();
	if (SPI_execute("SELECT transaction, gid FROM pg_catalog.pg_prepared_xacts "
					"WHERE database OPERATOR(pg_catalog.=) pg_catalog.current_database()",
					true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not list the prepared transactions");
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];
		TdTicket ticket;
		bool isnull;

		if (td_ticket_parse(SPI_getvalue(row, SPI_tuptable->tupdesc, 2), self.cluster, self.node,
							&ticket))
			add_branch(DatumGetTransactionId(SPI_getbinval(row, SPI_tuptable->tupdesc, 1, &isnull)),
					   ticket, true);
	}
	SPI_finish();
}

void
td_branch_recall(void)
{
	if (td_history_is_open())
		return;

	LOCKTAG tag = td_locks_tag(TD_LOCK_HISTORY, 0, 0);

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	if (!td_history_is_open())
	{
		recall_prepared();
		td_ledger_open_history();
	}
	LockRelease(&tag, ExclusiveLock, false);
}

/* The PE's xid of a prepared branch that the view sees as ended, or 0. */
static uint64
find_overdue(const TdView *view)
{
	uint64 overdue = 0;

	LWLockAcquire(area.lock, LW_SHARED);
	for (int i = 0; overdue == 0 && i < shared()->count; i++)
	{
		const Branch *branch = &shared()->branches[i];

		if (is_prepared_here(branch) && !td_view_hides(view, branch->ticket.xid))
			overdue = branch->ticket.xid;
	}
	LWLockRelease(area.lock);
	return overdue;
}

void
td_branch_await(const TdView *view)
{
	TimestampTz began = 0;

	for (uint64 overdue; (overdue = find_overdue(view)) != 0;)
	{
		if (began == 0)
			began = GetCurrentTimestamp();
		else if (TimestampDifferenceExceeds(began, GetCurrentTimestamp(), td_link_timeout_ms))
			ereport(ERROR,
					(errcode(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN),
					 errmsg("transaction " UINT64_FORMAT " is still in doubt on node %d", overdue,
							td_service_node()),
					 errdetail("It has ended on the PE, but its outcome has not reached the node."),
					 errhint("See the PE's log for messages of the tdext resolver.")));
		if (ConditionVariableTimedSleep(&shared()->ended, RECHECK_MS, PG_WAIT_EXTENSION))
		{
			LWLockAcquire(area.lock, LW_EXCLUSIVE);
			purge();
			LWLockRelease(area.lock);
		}
	}
	ConditionVariableCancelSleep();
}

/* Request: ticket, horizon.  PREPARE TRANSACTION follows. */
static void
serve_prepare(StringInfo request, StringInfo reply)
{
	TdTicket ticket = td_ticket_get(request);
	uint64 horizon = pq_getmsgint64(request);

	if (!TransactionIdIsValid(own_xid) || ticket.xid != own_pe_xid)
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("the transaction to prepare has not written on this node")));
	td_stall_at(TD_STEP_NODE_BEFORE_PREPARE);
	td_history_advance(horizon);
	td_ledger_add(ticket.xid);
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	find_branch(own_xid)->ticket = ticket;
	find_branch(own_xid)->prepared = true;
	LWLockRelease(area.lock);
}

static TransactionId
find_prepared(TdTicket ticket)
{
	TransactionId xid = InvalidTransactionId;

	LWLockAcquire(area.lock, LW_SHARED);
	for (int i = 0; i < shared()->count; i++)
		if (is_prepared_here(&shared()->branches[i]) &&
			td_ticket_equals(shared()->branches[i].ticket, ticket))
			xid = shared()->branches[i].xid;
	LWLockRelease(area.lock);
	return xid;
}

/* Returns false if the history has closed before the commit could be noted there. */
static bool
finish(TdTicket ticket, bool commit, uint64 pe_next)
{
	TdMembership self = td_member_membership();
	TransactionId xid = find_prepared(ticket);

	if (!TransactionIdIsValid(xid))
		return td_history_is_open();
	if (commit)
	{
		td_stall_at(TD_STEP_NODE_BEFORE_COMMIT);
		if (!td_history_add(ticket.xid, pe_next, xid))
			return false;
	}
	FinishPreparedTransaction(td_ticket_gid(ticket, self.cluster, self.node), commit);
	remove_branch(xid);
	if (commit)
		td_stall_at(TD_STEP_NODE_AFTER_COMMIT);
	return true;
}

/* Request: ticket, whether to commit, the PE's next xid.  A branch that is gone is no error. */
static void
serve_finish(StringInfo request, StringInfo reply)
{
	TdTicket ticket = td_ticket_get(request);
	bool commit = pq_getmsgbyte(request);
	uint64 pe_next = pq_getmsgint64(request);
	LOCKTAG tag = td_locks_tag(TD_LOCK_HISTORY, 0, 0);

	pq_getmsgend(request);
	if (IsTransactionBlock())
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("a transaction cannot be finished inside another")));
	for (bool finished = false; !finished;)
	{
		td_branch_recall();
		(void) LockAcquire(&tag, ShareLock, false, false);
		finished = finish(ticket, commit, pe_next);
		LockRelease(&tag, ShareLock, false);
	}
}

/* Request: horizon.  Reply: the tickets of the prepared branches. */
static void
serve_survey(StringInfo request, StringInfo reply)
{
	uint64 horizon = pq_getmsgint64(request);

	td_branch_recall();
	td_history_advance(horizon);
	td_ledger_sweep(horizon);
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	purge();
	for (int i = 0; i < shared()->count; i++)
		if (is_prepared_here(&shared()->branches[i]))
			td_ticket_put(reply, shared()->branches[i].ticket);
	LWLockRelease(area.lock);
}

void
td_branch_init(void)
{
	td_shared_reserve(&area);
	td_service_register("txn.prepare", serve_prepare);
	td_service_register("txn.finish", serve_finish);
	td_service_register("txn.survey", serve_survey);
}
