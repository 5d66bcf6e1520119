/*
 * The recovery worker.  It takes each table through three kinds of transaction: one that rebuilds
 * its lost copies, some that apply its recovery journals while writers add to them, and one that
 * keeps writers out, applies the rest and declares the copies current.  Any may fail and be
 * repeated.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "src/base/worker.h"
#include "src/catalog/catalog.h"
#include "src/catalog/retired.h"
#include "src/bynet/service.h"
#include "src/dispatch/mirror.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/fallback/monitor.h"
#include "src/dispatch/fallback/recovery.h"
#include "src/dispatch/fallback/route.h"
#include "src/dispatch/fallback/transfer.h"

/* Writers queue behind the worker while it waits for its lock. */
#define SWITCH_WAIT_MS 500
#define TABLE_WAIT_MS 5000
#define MAX_DRAINS 20
#define POLL_MS 10

/* One transaction of the worker; returns whether it should be run again. */
typedef bool (*Task)(Oid argument);

PGDLLEXPORT void td_recovery_main(Datum database);

static List *awaited; /* tables, in TopTransactionContext */

/* What one pass of the worker has to do; in TopMemoryContext. */
static List *returned_nodes; /* that are catching up, and have all mirrors by now */
static List *stale_tables;
static List *unwanted_copies;

TdCall *
td_recovery_empty_journal(TdShardId shard, int node)
{
	StringInfo request = makeStringInfo();

	td_service_request(request, "fallback.forget");
	td_shard_put(request, shard.storage, shard.slice);
	return td_remote_call(node, request, td_shardddl_writing());
}

static bool
ignore_batch(const bytea *batch, void *unused)
{
	return true;
}

static void
serve_forget(StringInfo request, StringInfo reply)
{
	(void) td_source_read(td_shard_get(request), TD_SOURCE_JOURNAL, ignore_batch, NULL);
}

List *
td_recovery_drop_shard(TdShardId shard, int node)
{
	StringInfo request = makeStringInfo();
	TdCall *journal = td_recovery_empty_journal(shard, node);

	td_service_request(request, "shard.drop");
	td_shard_put(request, shard.storage, shard.slice);
	return list_make2(journal, td_remote_call(node, request, td_shardddl_writing()));
}

static bool
answers(int node)
{
	const TdMember *member = td_member_find(node);

	return member != NULL && member->state != TD_MEMBER_DOWN;
}

static bool
can_take_rows(int node)
{
	return answers(node) &&
		   (td_member_get(node)->state == TD_MEMBER_UP || list_member_oid(returned_nodes, node));
}

static void
set_patience(long milliseconds)
{
	SetConfigOption("lock_timeout", psprintf("%ld", milliseconds), PGC_USERSET, PGC_S_SESSION);
}

/* NULL if the table is gone. */
static Relation
open_shell(Oid relid, LOCKMODE mode, long patience)
{
	set_patience(patience);

	Relation shell = try_table_open(relid, mode);

	set_patience(0);
	return shell;
}

/* Waits for those who hold a conflicting lock now, and keeps nobody out.  Returns for how long. */
static long
outlast_lockers(Oid relid, LOCKMODE mode)
{
	TimestampTz began = GetCurrentTimestamp();
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	set_patience(TABLE_WAIT_MS);
	WaitForLockers(tag, mode, false);
	set_patience(0);
	return TimestampDifferenceMilliseconds(began, GetCurrentTimestamp());
}

/* A transfer for each of the table's copies in that state, if both nodes answer. */
static List *
transfers_for(Oid relid, TdCopyState state, TdSourceKind source)
{
	TdPlacementRecord record;
	List *transfers = NIL;

	if (!td_placement_read(relid, &record) || !record.fallback)
		return NIL;

	const TdLayout *layout = td_layout_get(record.layout);

	for (int i = 0; i < 2 * layout->nslices; i++)
	{
		TdShardId shard = {record.storage, layout->slices[i / 2]};
		int nodes[] = {shard.slice, layout->buddies[shard.slice]};
		TdTransfer transfer = {shard, source, nodes[1 - i % 2], nodes[i % 2]};

		if (answers(transfer.from) && can_take_rows(transfer.to) &&
			td_copies_state(shard, transfer.to, NULL) == state)
			transfers =
				lappend(transfers, memcpy(palloc(sizeof(transfer)), &transfer, sizeof(transfer)));
	}
	return transfers;
}

static bool
run_transfers(const List *transfers)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	bool many = td_transfer_run(transfers, snapshot);

	UnregisterSnapshot(snapshot);
	return many;
}

/* A reader that chose a copy before its node failed must not find the new one in its place. */
static void
outlast_readers(Oid relid, const List *transfers)
{
	ListCell *cell;

	foreach(cell, transfers)
		if (td_member_get(((TdTransfer *) lfirst(cell))->to)->state != TD_MEMBER_UP)
		{
			(void) outlast_lockers(relid, AccessExclusiveLock);
			return;
		}
}

/* What the snapshot sees of the journal is in the rows that it sees. */
static bool
rebuild(Oid relid)
{
	Relation shell = open_shell(relid, ShareUpdateExclusiveLock, TABLE_WAIT_MS);

	if (shell == NULL)
		return false;

	List *transfers = transfers_for(relid, TD_COPY_LOST, TD_SOURCE_ROWS);
	List *all = list_copy(transfers);
	ListCell *cell;

	outlast_readers(relid, transfers);
	foreach(cell, transfers)
	{
		const TdTransfer *transfer = lfirst(cell);
		TdTransfer *emptying = palloc(sizeof(TdTransfer));

		(void) td_call_wait_all(td_recovery_drop_shard(transfer->shard, transfer->to));
		td_shardddl_make(shell, transfer->shard.slice, transfer->to);
		*emptying = (TdTransfer){transfer->shard, TD_SOURCE_JOURNAL, transfer->from, TD_TO_NOWHERE};
		all = lappend(all, emptying);
	}
	(void) run_transfers(all);
	foreach(cell, transfers)
		td_copies_set(((TdTransfer *) lfirst(cell))->shard, ((TdTransfer *) lfirst(cell))->to,
					  TD_COPY_BEHIND);
	table_close(shell, NoLock);
	return false;
}

/* DDL is not journaled: the copies first match the shell.  Closes that. */
static bool
apply_journals(Relation shell, const List *transfers)
{
	ListCell *cell;

	foreach(cell, transfers)
	{
		const TdTransfer *transfer = lfirst(cell);

		td_shardddl_match_one(shell, transfer->shard.slice, transfer->to);
	}
	table_close(shell, NoLock);
	return run_transfers(transfers);
}

static bool
drain(Oid relid)
{
	Relation shell = open_shell(relid, ShareUpdateExclusiveLock, TABLE_WAIT_MS);

	return shell != NULL &&
		   apply_journals(shell, transfers_for(relid, TD_COPY_BEHIND, TD_SOURCE_JOURNAL));
}

/* How long the last writers took tells how long the next will, and a very long one stalls nobody.
 */
static bool
declare_current(Oid relid)
{
	if (transfers_for(relid, TD_COPY_BEHIND, TD_SOURCE_JOURNAL) == NIL)
		return false;

	Relation shell = open_shell(relid, ExclusiveLock,
								SWITCH_WAIT_MS + 2 * outlast_lockers(relid, ExclusiveLock));

	if (shell == NULL)
		return false;

	List *transfers = transfers_for(relid, TD_COPY_BEHIND, TD_SOURCE_JOURNAL);
	ListCell *cell;

	(void) apply_journals(shell, transfers);
	td_route_lock_fence(ShareLock);
	foreach(cell, transfers)
	{
		const TdTransfer *transfer = lfirst(cell);

		if (answers(transfer->from) && answers(transfer->to))
			td_copies_set(transfer->shard, transfer->to, TD_COPY_CURRENT);
	}
	return false;
}

/* For copies to which the journal does not apply, such as those on a disk that was replaced. */
static bool
write_off(Oid relid)
{
	Relation shell = open_shell(relid, ShareUpdateExclusiveLock, TABLE_WAIT_MS);
	ListCell *cell;

	if (shell == NULL)
		return false;
	foreach(cell, transfers_for(relid, TD_COPY_BEHIND, TD_SOURCE_JOURNAL))
		td_copies_set(((TdTransfer *) lfirst(cell))->shard, ((TdTransfer *) lfirst(cell))->to,
					  TD_COPY_LOST);
	table_close(shell, NoLock);
	return false;
}

/* Returns the SQLSTATE of its failure, which it has logged, or 0. */
static int
run_task(Task task, Oid argument, bool *again)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile int code = 0;

	CHECK_FOR_INTERRUPTS();
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PG_TRY();
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		*again = td_catalog_present() && task(argument);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		code = geterrcode();
		if (code != ERRCODE_LOCK_NOT_AVAILABLE)
			EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		*again = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return code;
}

static bool
is_passing(int code)
{
	int category = ERRCODE_TO_CATEGORY(code);

	return category == ERRCODE_CONNECTION_EXCEPTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION ||
		   category == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
		   category == ERRCODE_TO_CATEGORY(MAKE_SQLSTATE('7', '2', '0', '0', '0'));
}

/* Returns whether only the table's lock was in the way. */
static bool
recover_table(Oid relid)
{
	bool again;
	int code = run_task(rebuild, relid, &again);

	if (code != 0)
		return code == ERRCODE_LOCK_NOT_AVAILABLE;
	again = true;
	for (int drains = 0; again && drains < MAX_DRAINS; drains++)
		code = run_task(drain, relid, &again);
	if (code == 0)
		code = run_task(declare_current, relid, &again);
	if (code != 0 && !is_passing(code))
		(void) run_task(write_off, relid, &again);
	return code == ERRCODE_LOCK_NOT_AVAILABLE;
}

static bool
is_retired(const List *retired, int64 storage)
{
	ListCell *cell;

	foreach(cell, retired)
		if (((const TdRetired *) lfirst(cell))->storage == storage)
			return true;
	return false;
}

/* Those that a table has moved out of stay stale until they are swept, for old snapshots to avoid.
 */
static List *
pending_copies(void)
{
	List *copies = td_copies_stale();
	List *retired = copies != NIL ? td_retired_list(InvalidOid) : NIL;
	List *pending = NIL;
	ListCell *cell;

	foreach(cell, copies)
		if (!is_retired(retired, ((const TdCopy *) lfirst(cell))->shard.storage))
			pending = lappend(pending, lfirst(cell));
	return pending;
}

static bool
has_work_for(const TdCopy *copy)
{
	return answers(copy->node) || td_member_find(copy->node) == NULL;
}

static bool
is_wanted(Oid relid, const TdCopy *copy)
{
	TdPlacementRecord record;

	if (!td_placement_read(relid, &record))
		return false;

	const TdLayout *layout = td_layout_get(record.layout);

	return record.storage == copy->shard.storage && record.fallback &&
		   layout->sizes[copy->shard.slice] > 0 &&
		   (copy->node == copy->shard.slice || copy->node == layout->buddies[copy->shard.slice]);
}

/* Each in a transaction of its own, since there may be more than one could lock. */
static bool
drop_unwanted(Oid place)
{
	const TdCopy *copy = list_nth(unwanted_copies, (int) place);
	Oid relid = td_placement_table_of(copy->shard.storage);

	if ((OidIsValid(relid) && !ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock)) ||
		is_wanted(relid, copy) || is_retired(td_retired_list(InvalidOid), copy->shard.storage) ||
		td_copies_state(copy->shard, copy->node, NULL) == TD_COPY_CURRENT)
		return false;
	td_copies_forget(copy->shard, copy->node);
	if (td_member_find(copy->node) != NULL)
		(void) td_call_wait_all(td_recovery_drop_shard(copy->shard, copy->node));
	return false;
}

static void
plan_copy(const TdCopy *copy)
{
	Oid relid = td_placement_table_of(copy->shard.storage);
	bool wanted = is_wanted(relid, copy);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (wanted)
		stale_tables = lappend_oid(stale_tables, relid);
	else
		unwanted_copies =
			lappend(unwanted_copies, memcpy(palloc(sizeof(*copy)), copy, sizeof(*copy)));
	MemoryContextSwitchTo(caller);
}

static bool
plan_pass(Oid unused)
{
	ListCell *cell;

	foreach(cell, pending_copies())
		if (has_work_for(lfirst(cell)))
			plan_copy(lfirst(cell));
	list_sort(stale_tables, list_oid_cmp);
	list_deduplicate_oid(stale_tables);
	return false;
}

static bool
find_returned_nodes(Oid unused)
{
	ListCell *cell;

	/* The monitor may not have committed what it has started this worker for. */
	td_route_lock_fence(ShareLock);
	foreach(cell, td_member_list())
		if (((TdMember *) lfirst(cell))->state == TD_MEMBER_CATCHING_UP)
		{
			MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

			returned_nodes = lappend_oid(returned_nodes, ((TdMember *) lfirst(cell))->id);
			MemoryContextSwitchTo(caller);
		}
	return false;
}

static bool
refresh_mirrors(Oid node)
{
	td_mirror_refresh((int) node);
	return false;
}

static bool
declare_up(Oid node)
{
	ListCell *cell;

	foreach(cell, pending_copies())
		if (((TdCopy *) lfirst(cell))->node == (int) node)
			return false;
	set_patience(SWITCH_WAIT_MS);
	td_monitor_set_state((int) node, TD_MEMBER_CATCHING_UP, TD_MEMBER_UP);
	return false;
}

static void
run_pass(void)
{
	bool again;
	ListCell *cell;

	(void) run_task(find_returned_nodes, InvalidOid, &again);
	foreach(cell, returned_nodes)
		if (run_task(refresh_mirrors, lfirst_oid(cell), &again) != 0)
			returned_nodes = foreach_delete_current(returned_nodes, cell);
	(void) run_task(plan_pass, InvalidOid, &again);
	for (int i = 0; i < list_length(unwanted_copies); i++)
		(void) run_task(drop_unwanted, i, &again);
	foreach(cell, stale_tables)
		(void) recover_table(lfirst_oid(cell));
	foreach(cell, returned_nodes)
		(void) run_task(declare_up, lfirst_oid(cell), &again);
}

void
td_recovery_main(Datum database)
{
	Oid relid;

	memcpy(&relid, MyBgworkerEntry->bgw_extra, sizeof(relid));
	td_worker_start(DatumGetObjectId(database));
	SetConfigOption("default_transaction_isolation", "read committed", PGC_USERSET, PGC_S_SESSION);
	if (!OidIsValid(relid))
		run_pass();
	while (OidIsValid(relid) && recover_table(relid))
		continue;
}

static BackgroundWorkerHandle *
start_worker(Oid relid)
{
	BackgroundWorker worker = td_worker_describe("tdext recovery", "td_recovery_main");
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle = NULL;

	worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	memcpy(worker.bgw_extra, &relid, sizeof(relid));
	(void) RegisterDynamicBackgroundWorker(&worker, &handle);
	MemoryContextSwitchTo(caller);
	return handle;
}

/* Frees the handle of one that has ended. */
static bool
is_running(BackgroundWorkerHandle **handle)
{
	pid_t pid;

	if (*handle != NULL && GetBackgroundWorkerPid(*handle, &pid) == BGWH_STOPPED)
	{
		pfree(*handle);
		*handle = NULL;
	}
	return *handle != NULL;
}

void
td_recovery_start_if_needed(void)
{
	static BackgroundWorkerHandle *handle;
	bool needed = false;
	ListCell *cell;

	if (is_running(&handle))
		return;
	foreach(cell, td_member_list())
		needed |= ((TdMember *) lfirst(cell))->state == TD_MEMBER_CATCHING_UP;
	foreach(cell, pending_copies())
		needed |= has_work_for(lfirst(cell));
	if (needed)
		handle = start_worker(InvalidOid);
}

void
td_recovery_await_at_commit(Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	awaited = list_append_unique_oid(awaited, relid);
	MemoryContextSwitchTo(caller);
}

/* The transaction has committed, so a cancel only ends the wait. */
static void
await_table(Oid relid)
{
	BackgroundWorkerHandle *handle = start_worker(relid);
	bool started = handle != NULL;

	while (is_running(&handle) && !QueryCancelPending && !ProcDiePending)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
	if (started && handle == NULL)
		return;
	QueryCancelPending = false;
	ereport(WARNING, (errmsg("the fallback copy will be filled in the background"),
					  errhint("The view tdext.tables shows when it protects the table.")));
}

static void
after_release(ResourceReleasePhase phase, bool commits, bool top_level, void *unused)
{
	List *tables = awaited;
	ListCell *cell;

	if (tables == NIL || phase != RESOURCE_RELEASE_AFTER_LOCKS || !top_level ||
		CurrentResourceOwner != TopTransactionResourceOwner)
		return;
	awaited = NIL;
	foreach(cell, commits ? tables : NIL)
		await_table(lfirst_oid(cell));
}

static void
end_transaction(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PREPARE)
		awaited = NIL;
}

void
td_recovery_init(void)
{
	td_service_register("fallback.forget", serve_forget);
	RegisterResourceReleaseCallback(after_release, NULL);
	RegisterXactCallback(end_transaction, NULL);
}
