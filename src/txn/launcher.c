/*
 * Starting resolvers.
 *
 * When the server starts, the launcher tries a resolver in each database in turn, since only a
 * process connected to one can see whether it has nodes.  Later, sessions ask for theirs.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "src/base/shared.h"
#include "src/base/worker.h"
#include "src/txn/launcher.h"

#define NAP_MS 1000
#define COMPLAINT_MS 60000

/* A database that has nodes, or may have. */
typedef struct Post
{
	Oid database; /* InvalidOid if the post is free */
	bool wanted;  /* by a session, since the resolver's round began */
	bool woken;
	bool settled; /* its resolver has found nodes */
	Latch *resolver;
} Post;

typedef struct Posts
{
	bool launched; /* a launcher runs, or has been registered */
	Latch *launcher;
	Post posts[FLEXIBLE_ARRAY_MEMBER];
} Posts;

/* What the launcher knows of the worker at a post. */
typedef struct Worker
{
	BackgroundWorkerHandle *handle;
	TimestampTz started;
} Worker;

PGDLLEXPORT void td_launcher_main(Datum unused);

static Size
size_of_posts(void)
{
	return offsetof(Posts, posts) + max_worker_processes * sizeof(Post);
}

static TdSharedArea area = {.name = "tdext resolvers", .size = size_of_posts};

static Posts *
shared(void)
{
	return area.address;
}

static Post *
find_post(Oid database)
{
	for (int i = 0; i < max_worker_processes; i++)
		if (shared()->posts[i].database == database)
			return &shared()->posts[i];
	return NULL;
}

/* Needs the lock exclusively.  NULL if all are taken. */
static Post *
take_post(Oid database)
{
	Post *post = find_post(database);

	if (post == NULL && (post = find_post(InvalidOid)) != NULL)
		*post = (Post){.database = database};
	return post;
}

static BackgroundWorker
describe_launcher(void)
{
	BackgroundWorker launcher = td_worker_describe("tdext resolver launcher", "td_launcher_main");

	launcher.bgw_restart_time = 1;
	return launcher;
}

static void
complain(void)
{
	static TimestampTz last;

	if (!TimestampDifferenceExceeds(last, GetCurrentTimestamp(), COMPLAINT_MS))
		return;
	last = GetCurrentTimestamp();
	ereport(WARNING, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					  errmsg("no background worker is free for the tdext resolver"),
					  errdetail("Until one is, deadlocks between nodes are not detected, and "
								"transactions in doubt stay so."),
					  errhint("Raise max_worker_processes.")));
}

static bool
is_wanted_already(void)
{
	LWLockAcquire(area.lock, LW_SHARED);

	const Post *post = find_post(MyDatabaseId);
	bool wanted = post != NULL && post->wanted && shared()->launched;

	LWLockRelease(area.lock);
	return wanted;
}

void
td_launcher_want_resolver(void)
{
	if (is_wanted_already() || RecoveryInProgress() || IsBinaryUpgrade)
		return;

	BackgroundWorker launcher = describe_launcher();

	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	Post *post = take_post(MyDatabaseId);

	if (post != NULL)
		post->wanted = true;
	if (!shared()->launched)
		shared()->launched = RegisterDynamicBackgroundWorker(&launcher, NULL);
	else if (post != NULL && post->resolver == NULL && shared()->launcher != NULL)
		SetLatch(shared()->launcher);

	bool failed = post == NULL || !shared()->launched;

	LWLockRelease(area.lock);
	if (failed)
		complain();
}

void
td_launcher_wake_resolver(void)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	Post *post = find_post(MyDatabaseId);

	if (post != NULL && post->resolver != NULL)
	{
		post->woken = true;
		SetLatch(post->resolver);
	}
	LWLockRelease(area.lock);
}

static void
leave_post(int code, Datum unused)
{
	LWLockReleaseAll();
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	Post *post = find_post(MyDatabaseId);

	if (post != NULL && post->resolver == MyLatch)
		post->resolver = NULL;
	LWLockRelease(area.lock);
}

/* A second resolver, which a restarted launcher may have started, ends here. */
void
td_launcher_check_in(void)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	Post *post = find_post(MyDatabaseId);

	if (post == NULL || (post->resolver != NULL && post->resolver != MyLatch))
	{
		LWLockRelease(area.lock);
		proc_exit(0);
	}
	if (post->resolver == NULL)
		before_shmem_exit(leave_post, 0);
	post->resolver = MyLatch;
	post->wanted = post->woken = false;
	LWLockRelease(area.lock);
}

bool
td_launcher_is_woken(void)
{
	LWLockAcquire(area.lock, LW_SHARED);

	bool woken = find_post(MyDatabaseId)->woken;

	LWLockRelease(area.lock);
	return woken;
}

/* Needs the lock exclusively. */
static void
tell_launcher(void)
{
	if (shared()->launcher != NULL)
		SetLatch(shared()->launcher);
}

void
td_launcher_settle(void)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	Post *post = find_post(MyDatabaseId);

	if (!post->settled)
		tell_launcher();
	post->settled = true;
	LWLockRelease(area.lock);
}

bool
td_launcher_retire(void)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	Post *post = find_post(MyDatabaseId);
	bool retires = !post->wanted;

	if (retires)
		*post = (Post){0};
	tell_launcher();
	LWLockRelease(area.lock);
	return retires;
}

/* The databases that take connections, in the current context. */
static List *
list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;

	StartTransactionCommand();

	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);

	MemoryContextSwitchTo(caller);
	for (HeapTuple tuple; (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL;)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(tuple);

		if (form->datallowconn && !database_is_invalid_form(form))
			databases = lappend_oid(databases, form->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

static bool
has_stopped(Worker *worker)
{
	pid_t pid;

	if (worker->handle != NULL && GetBackgroundWorkerPid(worker->handle, &pid) == BGWH_STOPPED)
	{
		pfree(worker->handle);
		worker->handle = NULL;
	}
	return worker->handle == NULL;
}

static void
start_resolver(Post *post, Oid database, Worker *worker)
{
	BackgroundWorker resolver = td_worker_describe("tdext resolver", "td_resolver_main");
	List *databases = list_databases();

	resolver.bgw_main_arg = ObjectIdGetDatum(database);
	resolver.bgw_notify_pid = MyProcPid;
	worker->started = GetCurrentTimestamp();
	if (!list_member_oid(databases, database))
	{
		LWLockAcquire(area.lock, LW_EXCLUSIVE);
		*post = (Post){0};
		LWLockRelease(area.lock);
	}
	else if (!RegisterDynamicBackgroundWorker(&resolver, &worker->handle))
		complain();
	list_free(databases);
}

/* Returns whether some resolver has yet to look for nodes, and can be expected to do so soon. */
static bool
staff_posts(Worker *workers)
{
	bool looking = false;

	for (int i = 0; i < max_worker_processes; i++)
	{
		LWLockAcquire(area.lock, LW_SHARED);

		Post post = shared()->posts[i];

		LWLockRelease(area.lock);
		if (!OidIsValid(post.database))
			workers[i].started = 0;
		if (has_stopped(&workers[i]) && OidIsValid(post.database) && post.resolver == NULL &&
			TimestampDifferenceExceeds(workers[i].started, GetCurrentTimestamp(), NAP_MS))
			start_resolver(&shared()->posts[i], post.database, &workers[i]);
		looking |= workers[i].handle != NULL && !post.settled;
	}
	return looking;
}

/* Needs the lock. */
static bool
has_posts(void)
{
	for (int i = 0; i < max_worker_processes; i++)
		if (OidIsValid(shared()->posts[i].database))
			return true;
	return false;
}

static void
leave_office(int code, Datum unused)
{
	LWLockReleaseAll();
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	if (shared()->launcher == MyLatch)
		shared()->launcher = NULL;
	LWLockRelease(area.lock);
}

/* A crash restarts the launcher and clears shared memory, so a session may start a second. */
static bool
take_office(void)
{
	before_shmem_exit(leave_office, 0);
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	bool vacant = shared()->launcher == NULL;

	if (vacant)
		shared()->launcher = MyLatch;
	shared()->launched = true;
	LWLockRelease(area.lock);
	return vacant;
}

void
td_launcher_main(Datum unused)
{
	td_worker_start(InvalidOid);
	MemoryContextSwitchTo(TopMemoryContext);
	if (!take_office())
		return;

	Worker *workers = palloc0(max_worker_processes * sizeof(Worker));
	List *untried = list_databases();

	for (;;)
	{
		bool looking = staff_posts(workers);

		LWLockAcquire(area.lock, LW_EXCLUSIVE);

		bool tries = !looking && untried != NIL && take_post(llast_oid(untried)) != NULL;
		bool ends = untried == NIL && !has_posts();

		if (ends)
			*shared() = (Posts){0};
		LWLockRelease(area.lock);
		if (ends)
			return;
		if (tries)
			untried = list_delete_last(untried);
		else
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NAP_MS,
							 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		td_worker_reload_settings();
	}
}

void
td_launcher_init(void)
{
	BackgroundWorker launcher = describe_launcher();

	td_shared_reserve(&area);
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}
