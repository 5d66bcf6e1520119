/*
 * The histories of a node's databases, and the process whose xmin keeps the rows that they need.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "src/base/shared.h"
#include "src/base/worker.h"
#include "src/catalog/member.h"
#include "src/bynet/service.h"
#include "src/txn/commit_log.h"
#include "src/txn/history.h"

/* Databases with commits that some snapshot does not see yet.  Others give up their place. */
#define MAX_HISTORIES 32

/* A PE that is silent for this long no longer holds back VACUUM; the second if it has no link. */
#define SILENCE_MS (10 * 60 * 1000)
#define ABSENCE_MS (30 * 1000)

#define KEEPER_NAP_MS 10000
#define KEEPER_START_MS 30000

typedef struct History
{
	Oid database;		/* InvalidOid while it is closed */
	uint64 cluster;		/* a database that gets the extension anew may join another */
	uint64 floor;		/* above each of the PE's transactions that has left the log */
	uint64 lost_end;	/* the commits before this position have only their pe_xid */
	uint64 lost_above;	/* above each of those */
	TransactionId xmin; /* the oldest that a twin can need, if any */
	TimestampTz heard;
	TdCommitLog *log;
} History;

typedef struct Histories
{
	PGPROC *keeper;
	History histories[MAX_HISTORIES];
	TdCommitLog logs[FLEXIBLE_ARRAY_MEMBER];
} Histories;

PGDLLEXPORT void td_history_keeper_main(Datum unused);

/* An instance that cannot prepare transactions is no node. */
static Size
size_of_histories(void)
{
	return offsetof(Histories, logs) +
		   (max_prepared_xacts > 0 ? MAX_HISTORIES * sizeof(TdCommitLog) : 0);
}

static TdSharedArea area = {.name = "tdext history", .size = size_of_histories};

static Histories *
shared(void)
{
	return area.address;
}

static History *
find_history(Oid database)
{
	for (int i = 0; i < MAX_HISTORIES; i++)
		if (shared()->histories[i].database == database)
			return &shared()->histories[i];
	return NULL;
}

/* Where the commits begin whose order is known. */
static uint64
known_start(const History *history)
{
	return Max(history->log->tail, history->lost_end);
}

/* Needs the lock exclusively, as does each function that changes a history. */
static void
update_keeper(void)
{
	TransactionId oldest = InvalidTransactionId;

	for (int i = 0; i < MAX_HISTORIES; i++)
		oldest = TransactionIdOlder(oldest, shared()->histories[i].xmin);
	if (oldest == shared()->keeper->xmin)
		return;
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	shared()->keeper->xmin = oldest;
	LWLockRelease(ProcArrayLock);
}

static void
close_history(History *history)
{
	td_commit_log_advance(history->log, history->log->head);
	*history = (History){0};
	update_keeper();
}

/* The cluster whose history this database has open, or 0. */
static uint64
open_cluster(void)
{
	LWLockAcquire(area.lock, LW_SHARED);

	const History *history = find_history(MyDatabaseId);
	uint64 cluster = history != NULL ? history->cluster : 0;

	LWLockRelease(area.lock);
	return cluster;
}

bool
td_history_is_open(void)
{
	return open_cluster() == td_member_membership().cluster;
}

/* Starts the keeper unless it runs.  Returns with the lock held. */
static void
wait_for_keeper(void)
{
	BackgroundWorker keeper = td_worker_describe("tdext horizon keeper", "td_history_keeper_main");
	TimestampTz began = GetCurrentTimestamp();
	bool registered = false;

	for (;;)
	{
		LWLockAcquire(area.lock, LW_EXCLUSIVE);
		if (shared()->keeper != NULL)
			return;
		LWLockRelease(area.lock);
		if (max_prepared_xacts == 0 ||
			TimestampDifferenceExceeds(began, GetCurrentTimestamp(), KEEPER_START_MS))
			ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
							errmsg("the horizon keeper of node %d cannot start", td_service_node()),
							errhint("It needs max_prepared_transactions above 0, and one of "
									"max_worker_processes.")));
		registered = registered || RegisterDynamicBackgroundWorker(&keeper, NULL);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 5,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static History *
take_place(void)
{
	History *place = find_history(InvalidOid);

	for (int i = 0; place == NULL && i < MAX_HISTORIES; i++)
		if (!TransactionIdIsValid(shared()->histories[i].xmin))
		{
			place = &shared()->histories[i];
			close_history(place);
		}
	if (place == NULL)
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("more than %d databases are being written on node %d", MAX_HISTORIES,
							   td_service_node())));
	place->log = &shared()->logs[place - shared()->histories];
	place->log->number = (int) (place - shared()->histories);
	return place;
}

/* If the log takes no more, the history closes. */
static bool
append(History *history, const TdCommit *commit)
{
	if (td_commit_log_append(history->log, commit))
		return true;
	close_history(history);
	return false;
}

void
td_history_open(const uint64 *lost, Size count, uint64 floor)
{
	uint64 cluster = td_member_membership().cluster;

	wait_for_keeper();
	if (find_history(MyDatabaseId) != NULL)
		close_history(find_history(MyDatabaseId));

	History *history = take_place();

	*history = (History){.database = MyDatabaseId,
						 .cluster = cluster,
						 .floor = floor,
						 .heard = GetCurrentTimestamp(),
						 .log = history->log};
	for (Size i = 0; i < count; i++)
	{
		if (!append(history, &(TdCommit){.pe_xid = lost[i]}))
			ereport(ERROR,
					(errcode(ERRCODE_IO_ERROR), errmsg("could not store the history of commits")));
		history->lost_above = Max(history->lost_above, lost[i] + 1);
	}
	history->lost_end = history->log->head;
	LWLockRelease(area.lock);
}

static TdCommit
newest_commit(const History *history)
{
	if (known_start(history) == history->log->head)
		return (TdCommit){0};
	return td_commit_log_read(history->log, history->log->head - 1);
}

bool
td_history_add(uint64 pe_xid, uint64 pe_next, TransactionId xid)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	History *history = find_history(MyDatabaseId);
	bool added = false;

	if (history != NULL)
	{
		TdCommit commit = {.pe_xid = pe_xid, .pe_next = newest_commit(history).pe_next, .xid = xid};

		commit.pe_next = Max(commit.pe_next, pe_next);
		commit.xmin = GetLatestSnapshot()->xmin;
		commit.next = ReadNextTransactionId();
		added = append(history, &commit);
		if (added && !TransactionIdIsValid(history->xmin))
		{
			history->xmin = commit.xmin;
			update_keeper();
		}
	}
	LWLockRelease(area.lock);
	return added;
}

void
td_history_add_local(void)
{
	if (max_prepared_xacts == 0 || !OidIsValid(MyDatabaseId) || open_cluster() == 0)
		return;
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	History *history = find_history(MyDatabaseId);

	if (history != NULL && known_start(history) < history->log->head)
	{
		TdCommit commit = newest_commit(history);

		commit.pe_xid = 0;
		commit.xid = GetTopTransactionId();
		append(history, &commit);
	}
	LWLockRelease(area.lock);
}

static void
advance(History *history, uint64 horizon)
{
	TdCommitLog *log = history->log;
	uint64 tail = log->tail;

	for (; tail < log->head; tail++)
	{
		uint64 pe_xid = td_commit_log_read(log, tail).pe_xid;

		if (pe_xid >= horizon)
			break;
		history->floor = Max(history->floor, pe_xid + 1);
	}
	td_commit_log_advance(log, tail);
	tail = known_start(history);
	history->xmin = tail < log->head ? td_commit_log_read(log, tail).xmin : InvalidTransactionId;
	history->heard = GetCurrentTimestamp();
	update_keeper();
}

void
td_history_advance(uint64 horizon)
{
	if (horizon == 0)
		return;
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	History *history = find_history(MyDatabaseId);

	if (history != NULL)
		advance(history, horizon);
	LWLockRelease(area.lock);
}

static bool
needs_lost_commit(const History *history, const TdView *view)
{
	if (view->xmin < history->floor)
		return true;
	if (view->xmin >= history->lost_above)
		return false;
	for (uint64 position = history->log->tail; position < history->lost_end; position++)
		if (td_view_hides(view, td_commit_log_read(history->log, position).pe_xid))
			return true;
	return false;
}

/* The position of the first commit that the view hides, or the head. */
static uint64
find_cut(const History *history, const TdView *view)
{
	const TdCommitLog *log = history->log;
	uint64 low = known_start(history);
	uint64 high = log->head;

	/* What was reported before the view's xmax was reached is older than the view. */
	if (high - low > TD_LOG_SEGMENT &&
		td_commit_log_read(log, high - TD_LOG_SEGMENT).pe_next < view->xmax)
		low = high - TD_LOG_SEGMENT;
	while (low < high)
	{
		uint64 middle = low + (high - low) / 2;

		if (td_commit_log_read(log, middle).pe_next < view->xmax)
			low = middle + 1;
		else
			high = middle;
	}
	while (low < log->head && !td_view_hides(view, td_commit_log_read(log, low).pe_xid))
		low++;
	return low;
}

static void
hide(Snapshot twin, TransactionId xid)
{
	if (!TransactionIdPrecedes(xid, twin->xmax))
		return;
	for (uint32 i = 0; i < twin->xcnt; i++)
		if (twin->xip[i] == xid)
			return;
	if (twin->xcnt == GetMaxSnapshotXidCount())
		elog(ERROR, "the history has more concurrent transactions than the server allows");
	twin->xip[twin->xcnt++] = xid;
}

/* Takes a snapshot back to the moment before the commit at `cut`, but for what the view sees. */
static Snapshot
rewind_snapshot(Snapshot now, const TdCommitLog *log, uint64 cut, const TdView *view)
{
	TdCommit first = td_commit_log_read(log, cut);
	Snapshot twin = palloc(sizeof(SnapshotData));

	/* An overflowed snapshot finds the top transactions of subtransactions by itself. */
	*twin = (SnapshotData){.snapshot_type = SNAPSHOT_MVCC,
						   .xmin = TransactionIdOlder(now->xmin, first.xmin),
						   .xmax = TransactionIdOlder(now->xmax, first.next),
						   .xip = palloc(GetMaxSnapshotXidCount() * sizeof(TransactionId)),
						   .suboverflowed = true,
						   .curcid = now->curcid};
	for (uint32 i = 0; i < now->xcnt; i++)
		hide(twin, now->xip[i]);
	for (uint64 position = cut; position < log->head; position++)
	{
		TdCommit commit = td_commit_log_read(log, position);

		if (!TransactionIdPrecedes(commit.xmin, twin->xmax))
			break;
		if (commit.pe_xid == 0 || td_view_hides(view, commit.pe_xid))
			hide(twin, commit.xid);
	}
	return twin;
}

/* The keeper's xmin must be no newer. */
static void
lower_own_xmin(TransactionId xmin)
{
	LWLockAcquire(ProcArrayLock, LW_SHARED);
	MyProc->xmin = TransactionIdOlder(MyProc->xmin, xmin);
	TransactionXmin = TransactionIdOlder(TransactionXmin, xmin);
	LWLockRelease(ProcArrayLock);
}

Snapshot
td_history_derive(const TdView *view)
{
	/* First, so that the history lists every commit that it sees. */
	Snapshot twin = GetLatestSnapshot();

	LWLockAcquire(area.lock, LW_SHARED);

	const History *history = find_history(MyDatabaseId);

	if (history == NULL)
	{
		LWLockRelease(area.lock);
		return NULL;
	}
	if (needs_lost_commit(history, view))
		ereport(
			ERROR,
			(errcode(MAKE_SQLSTATE('7', '2', '0', '0', '0')),
			 errmsg("snapshot too old for node %d", td_service_node()),
			 errdetail("The node no longer has its rows as they were when the snapshot was "
					   "taken."),
			 errhint("Run the transaction again. A node forgets old snapshots when it restarts, "
					 "and a standby needs hot_standby_feedback.")));

	uint64 cut = find_cut(history, view);

	if (cut < history->log->head)
	{
		twin = rewind_snapshot(twin, history->log, cut, view);
		lower_own_xmin(twin->xmin);
	}
	LWLockRelease(area.lock);
	return twin;
}

static bool
is_forsaken(const History *history)
{
	return TimestampDifferenceExceeds(history->heard, GetCurrentTimestamp(),
									  CountDBBackends(history->database) > 0 ? SILENCE_MS
																			 : ABSENCE_MS);
}

/* Closes all histories, or those that are forsaken.  The keeper resigns if none is left. */
static bool
close_histories(bool all)
{
	bool any_left = false;

	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	for (int i = 0; shared()->keeper == MyProc && i < MAX_HISTORIES; i++)
	{
		History *history = &shared()->histories[i];

		if (OidIsValid(history->database) && (all || is_forsaken(history)))
			close_history(history);
		any_left |= OidIsValid(history->database);
	}
	if (!any_left && shared()->keeper == MyProc)
		shared()->keeper = NULL;
	LWLockRelease(area.lock);
	return any_left;
}

static void
resign(int code, Datum unused)
{
	LWLockReleaseAll();
	close_histories(true);
}

/* Runs no transaction, so only update_keeper() sets its xmin.  Of several, one stays. */
void
td_history_keeper_main(Datum unused)
{
	td_worker_start(InvalidOid);
	td_worker_add_status(PROC_AFFECTS_ALL_HORIZONS);
	before_shmem_exit(resign, 0);
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	bool keeps = shared()->keeper == NULL;

	if (keeps)
		shared()->keeper = MyProc;
	LWLockRelease(area.lock);
	while (keeps)
	{
		int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
							   KEEPER_NAP_MS, PG_WAIT_EXTENSION);

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		keeps = !(events & WL_TIMEOUT) || close_histories(false);
	}
}

void
td_history_init(void)
{
	td_shared_reserve(&area);
}
