/*
 * The upkeep launcher and its workers.
 *
 * A worker marks itself as autovacuum does.  Core then cancels its step when a session has waited
 * for one of its locks for deadlock_timeout, and ends it when its database is to be dropped, copied
 * or renamed.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "src/base/worker.h"
#include "src/catalog/catalog.h"
#include "src/write/upkeep.h"
#include "src/write/upkeep_table.h"

#define RESTART_SECONDS 10

/* A database in which nothing has changed for this many rounds is visited once in as many. */
#define QUIET_ROUNDS 12

typedef struct Database
{
	Oid oid;
	int64 changes;
	uint64 quiet_rounds;
} Database;

int td_upkeep_min_rows = 1000;
int td_upkeep_naptime = 5000;

static bool enabled = true;
static TransactionId first_xid; /* of the launcher's time, which begins when recovery ends */

PGDLLEXPORT void td_upkeep_launcher_main(Datum unused);
PGDLLEXPORT void td_upkeep_worker_main(Datum database);

/* The lists of this function and the next are in the context that is current when they start. */
static List *
list_tables(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *tables = NIL;
	HeapTuple tuple;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (td_catalog_present())
	{
		Relation classes = table_open(RelationRelationId, AccessShareLock);
		TableScanDesc scan = table_beginscan_catalog(classes, 0, NULL);
		Oid am = td_catalog_am();

		MemoryContextSwitchTo(caller);
		while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
		{
			Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);

			if (class->relam == am && RELKIND_HAS_STORAGE(class->relkind) &&
				class->relpersistence != RELPERSISTENCE_TEMP && class->relispopulated)
				tables = lappend_oid(tables, class->oid);
		}
		table_endscan(scan);
		table_close(classes, AccessShareLock);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return tables;
}

static int64
count_changes(Oid database)
{
	Datum oid = ObjectIdGetDatum(database);

	return DatumGetInt64(OidFunctionCall1(F_PG_STAT_GET_DB_TUPLES_INSERTED, oid)) +
		   DatumGetInt64(OidFunctionCall1(F_PG_STAT_GET_DB_TUPLES_UPDATED, oid)) +
		   DatumGetInt64(OidFunctionCall1(F_PG_STAT_GET_DB_TUPLES_DELETED, oid));
}

static List *
list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();

	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);

	MemoryContextSwitchTo(caller);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(tuple);

		if (form->datallowconn && !database_is_invalid_form(form))
		{
			Database *database = palloc(sizeof(Database));

			*database = (Database){form->oid, count_changes(form->oid)};
			databases = lappend(databases, database);
		}
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

void
td_upkeep_worker_main(Datum database)
{
	ListCell *cell;

	memcpy(&first_xid, MyBgworkerEntry->bgw_extra, sizeof(first_xid));
	td_worker_start(DatumGetObjectId(database));
	td_worker_add_status(PROC_IS_AUTOVACUUM);
	MemoryContextSwitchTo(TopMemoryContext);
	foreach(cell, list_tables())
	{
		td_worker_reload_settings();
		if (enabled)
			td_upkeep_table(lfirst_oid(cell), first_xid);
	}
}

/* If no worker is free, the database waits for the next round. */
static void
visit(Oid database)
{
	BackgroundWorker worker = td_worker_describe("tdext upkeep worker", "td_upkeep_worker_main");
	BackgroundWorkerHandle *handle;

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	memcpy(worker.bgw_extra, &first_xid, sizeof(first_xid));
	worker.bgw_notify_pid = MyProcPid;
	if (RegisterDynamicBackgroundWorker(&worker, &handle) &&
		WaitForBackgroundWorkerShutdown(handle) == BGWH_POSTMASTER_DIED)
		proc_exit(1);
}

/* Returns the databases as they are now, given those of the last round. */
static List *
run_round(List *before)
{
	List *databases = list_databases();
	ListCell *cell;
	ListCell *old_cell;

	foreach(cell, databases)
	{
		Database *database = lfirst(cell);

		foreach(old_cell, before)
		{
			const Database *old = lfirst(old_cell);

			if (old->oid == database->oid && old->changes == database->changes)
				database->quiet_rounds = old->quiet_rounds + 1;
		}
		td_worker_reload_settings();
		if (enabled &&
			(database->quiet_rounds < QUIET_ROUNDS || database->quiet_rounds % QUIET_ROUNDS == 0))
			visit(database->oid);
	}
	return databases;
}

static void
nap(void)
{
	TimestampTz start = GetCurrentTimestamp();
	long slept;

	while ((slept = TimestampDifferenceMilliseconds(start, GetCurrentTimestamp())) <
		   td_upkeep_naptime)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 td_upkeep_naptime - slept, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		td_worker_reload_settings();
	}
}

void
td_upkeep_launcher_main(Datum unused)
{
	MemoryContext previous = NULL;
	List *databases = NIL;

	td_worker_start(InvalidOid);
	first_xid = ReadNextTransactionId();
	for (;;)
	{
		MemoryContext current =
			AllocSetContextCreate(TopMemoryContext, "tdext upkeep round", ALLOCSET_SMALL_SIZES);

		nap();
		MemoryContextSwitchTo(current);
		databases = enabled ? run_round(databases) : NIL;
		if (previous != NULL)
			MemoryContextDelete(previous);
		previous = current;
	}
}

void
td_upkeep_init(void)
{
	BackgroundWorker launcher =
		td_worker_describe("tdext upkeep launcher", "td_upkeep_launcher_main");

	DefineCustomBoolVariable("tdext.upkeep", "Packs, merges and reclaims in the background.", NULL,
							 &enabled, true, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("tdext.upkeep_naptime", "The pause between rounds of upkeep.", NULL,
							&td_upkeep_naptime, 5000, 10, PG_INT32_MAX, PGC_SIGHUP, GUC_UNIT_MS,
							NULL, NULL, NULL);
	DefineCustomIntVariable(
		"tdext.upkeep_min_rows", "The fewest rows of a delta that upkeep packs.", NULL,
		&td_upkeep_min_rows, 1000, 1, PG_INT32_MAX, PGC_SIGHUP, 0, NULL, NULL, NULL);

	/* pg_upgrade copies files that nothing may change. */
	if (IsBinaryUpgrade)
		return;
	launcher.bgw_restart_time = RESTART_SECONDS;
	RegisterBackgroundWorker(&launcher);
}
