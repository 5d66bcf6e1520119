/*
 * The mover.  Each round, the resolver starts a worker for every free slot that the queue has work
 * for, and one more to sweep retired storage.
 *
 * A worker holds session locks on its slot and on the table that it has claimed, so both are free
 * again when it dies.  An entry leaves the queue after its move has committed: to repeat that is to
 * do nothing.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "src/compat/storage.h"
#include "src/base/worker.h"
#include "src/catalog/catalog.h"
#include "src/catalog/map.h"
#include "src/catalog/registry.h"
#include "src/txn/resolver.h"
#include "src/commands/map.h"
#include "src/commands/move.h"
#include "src/commands/move_job.h"

#define REGISTRY "queue_registry"
#define MAX_WORKERS 64
#define SWEEPER_SLOT 0
#define SWEEP_WAIT "100ms"
#define FIRST_RETRY_MS 500L
#define MAX_DOUBLINGS 6

/* What is locked, as parts of the registry. */
typedef enum LockKind
{
	LOCK_QUEUE,
	LOCK_SLOT,
	LOCK_TABLE
} LockKind;

enum
{
	COLUMN_RELID,
	COLUMN_ID,
	COLUMN_MAP,
	COLUMN_COLOCATION,
	COLUMN_ROLE,
	COLUMN_WORKERS,
	COLUMN_FAILURES,
	COLUMN_DUE,
	COLUMN_ERROR,
	COLUMN_COUNT
};

typedef struct Entry
{
	int64 id;
	Oid relid;
	NameData map;
	NameData colocation; /* or empty */
	Oid role;
	int workers;
	int failures;
	TimestampTz due; /* infinity once it has failed for good */
	ItemPointerData tid;
} Entry;

PG_FUNCTION_INFO_V1(td_sql_queue_move);
PG_FUNCTION_INFO_V1(td_sql_unqueue_move);
PGDLLEXPORT void td_mover_main(Datum database);

static void (*next_round)(const TimestampTz *silent_since);

static LOCKTAG
tag_of(LockKind kind, Oid object)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, td_registry_oid(REGISTRY), object, kind);
	return tag;
}

static bool
claim(LockKind kind, Oid object)
{
	LOCKTAG tag = tag_of(kind, object);

	return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

static void
release(LockKind kind, Oid object)
{
	LOCKTAG tag = tag_of(kind, object);

	(void) LockRelease(&tag, ExclusiveLock, true);
}

/* Whoever changes the queue takes this. */
static void
lock_queue(void)
{
	LockDatabaseObject(td_registry_oid(REGISTRY), InvalidOid, LOCK_QUEUE, ExclusiveLock);
}

static Entry *
deform(Relation registry, HeapTuple tuple)
{
	Entry *entry = palloc(sizeof(Entry));
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];

	heap_deform_tuple(tuple, RelationGetDescr(registry), values, nulls);
	*entry = (Entry){DatumGetInt64(values[COLUMN_ID]),
					 DatumGetObjectId(values[COLUMN_RELID]),
					 *DatumGetName(values[COLUMN_MAP]),
					 *DatumGetName(values[COLUMN_COLOCATION]),
					 DatumGetObjectId(values[COLUMN_ROLE]),
					 DatumGetInt32(values[COLUMN_WORKERS]),
					 DatumGetInt32(values[COLUMN_FAILURES]),
					 DatumGetTimestampTz(values[COLUMN_DUE]),
					 tuple->t_self};
	return entry;
}

static int
compare_entries(const ListCell *a, const ListCell *b)
{
	return ((const Entry *) lfirst(a))->id < ((const Entry *) lfirst(b))->id ? -1 : 1;
}

/* Oldest first. */
static List *
read_queue(void)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	SysScanDesc scan = td_registry_scan(registry, NULL, 0, NULL);
	List *entries = NIL;

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		entries = lappend(entries, deform(registry, tuple));
	systable_endscan(scan);
	table_close(registry, AccessShareLock);
	list_sort(entries, compare_entries);
	return entries;
}

/* Locks the queue, and returns the table's entry or NULL. */
static Entry *
entry_for_change(Oid relid)
{
	lock_queue();

	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);
	ScanKeyData key;

	ScanKeyInit(&key, COLUMN_RELID + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));

	SysScanDesc scan = td_registry_scan(registry, NULL, 1, &key);
	HeapTuple tuple = systable_getnext(scan);
	Entry *entry = tuple ? deform(registry, tuple) : NULL;

	systable_endscan(scan);
	table_close(registry, NoLock);
	return entry;
}

/* Either of the two may be NULL. */
static void
replace_entry(Entry *old, const Entry *new, const char *error)
{
	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);

	if (new != NULL)
	{
		Datum values[] = {ObjectIdGetDatum(new->relid), Int64GetDatum(new->id),
						  NameGetDatum(&new->map),		NameGetDatum(&new->colocation),
						  ObjectIdGetDatum(new->role),	Int32GetDatum(new->workers),
						  Int32GetDatum(new->failures), TimestampTzGetDatum(new->due),
						  CStringGetTextDatum(error)};

		td_registry_put(registry, old ? &old->tid : NULL, values, NULL);
	}
	else if (old != NULL)
		CatalogTupleDelete(registry, &old->tid);
	table_close(registry, NoLock);
	CommandCounterIncrement();
}

static void
check_owner(Oid relid)
{
	if (get_rel_name(relid) != NULL && !td_owns_relation(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));
}

/* The worker cannot do this: its session belongs to a superuser, whose rights would count. */
static void
check_map(Oid relid, const char *map)
{
	Relation rel = table_open(relid, AccessShareLock);

	td_map_check_use(rel, map);
	table_close(rel, AccessShareLock);
}

void
td_mover_queue(Oid relid, const char *map, const char *colocation, int workers)
{
	Entry entry = {.relid = relid, .role = GetUserId(), .workers = workers};

	if (workers < 1 || workers > MAX_WORKERS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the mover has 1 to %d workers", MAX_WORKERS)));
	namestrcpy(&entry.map, td_map_lookup(map)->name);
	namestrcpy(&entry.colocation, colocation ? colocation : "");

	/* One instance has no workers, and no rows to move. */
	if (td_member_list() == NIL)
	{
		td_move_table(relid, map, colocation);
		return;
	}
	entry.id = nextval_internal(td_registry_oid("move_ids"), false);
	replace_entry(entry_for_change(relid), &entry, "");
}

Datum
td_sql_queue_move(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(3))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("a move needs a table, a map and a number of workers")));

	Oid relid = PG_GETARG_OID(0);

	PreventCommandIfReadOnly("a move");
	check_owner(relid);
	if (!td_catalog_is_tdext_oid(relid) || get_rel_relkind(relid) != RELKIND_RELATION ||
		get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("only a tdext table that is not temporary can be moved")));

	const char *map = text_to_cstring(PG_GETARG_TEXT_PP(1));

	check_map(relid, map);
	td_mover_queue(relid, map, PG_ARGISNULL(2) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(2)),
				   PG_GETARG_INT32(3));
	PG_RETURN_VOID();
}

Datum
td_sql_unqueue_move(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("a move");
	check_owner(PG_GETARG_OID(0));

	Entry *entry = entry_for_change(PG_GETARG_OID(0));

	replace_entry(entry, NULL, NULL);
	PG_RETURN_BOOL(entry != NULL);
}

static void
begin_work(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
commit_work(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
}

static bool
claim_entry(Entry *claimed)
{
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, read_queue())
	{
		*claimed = *(const Entry *) lfirst(cell);
		if (claimed->due <= now && claim(LOCK_TABLE, claimed->relid))
			return true;
	}
	return false;
}

static void
move_as_user(const Entry *entry)
{
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(entry->role, security | SECURITY_RESTRICTED_OPERATION);
	check_owner(entry->relid);
	td_move_table(entry->relid, NameStr(entry->map),
				  NameStr(entry->colocation)[0] ? NameStr(entry->colocation) : NULL);
	SetUserIdAndSecContext(user, security);
}

/* A missing map or right stays missing; a node, a lock or disk space may come back. */
static bool
is_lasting(int code)
{
	int category = ERRCODE_TO_CATEGORY(code);

	return (category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
			code != ERRCODE_UNDEFINED_TABLE) ||
		   category == ERRCODE_FEATURE_NOT_SUPPORTED || category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION || code == ERRCODE_DATA_CORRUPTED;
}

/* Unless the table has been queued again meanwhile.  The error is NULL after a success. */
static void
settle_entry(const Entry *entry, const ErrorData *error)
{
	begin_work();

	Entry *now = entry_for_change(entry->relid);

	if (now != NULL && now->id == entry->id && error == NULL)
		replace_entry(now, NULL, NULL);
	else if (now != NULL && now->id == entry->id)
	{
		now->due =
			is_lasting(error->sqlerrcode)
				? DT_NOEND
				: TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
											  FIRST_RETRY_MS << Min(now->failures, MAX_DOUBLINGS));
		now->failures++;
		replace_entry(now, now, error->message);
	}
	commit_work();
}

/* One transaction.  Returns NULL, or its error; the abort has then freed the session's locks. */
static const ErrorData *
attempt(void (*work)(const Entry *entry), const Entry *entry)
{
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		begin_work();
		work(entry);
		commit_work();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(TopMemoryContext);
		error = CopyErrorData();
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return error;
}

static void
empty_queue(void)
{
	Entry entry = {0};

	for (const ErrorData *error = NULL; error == NULL;)
	{
		begin_work();
		if (OidIsValid(entry.relid))
			release(LOCK_TABLE, entry.relid);

		bool has_claimed = claim_entry(&entry);

		commit_work();
		if (!has_claimed)
			return;
		error = attempt(move_as_user, &entry);
		settle_entry(&entry, error);
	}
}

static void
sweep_table(const Entry *entry)
{
	td_move_sweep(entry->relid);
}

/* A transaction that has read an old shard may keep it locked, though its snapshot is gone. */
static void
sweep(void)
{
	ListCell *cell;

	SetConfigOption("lock_timeout", SWEEP_WAIT, PGC_SUSET, PGC_S_OVERRIDE);
	begin_work();
	MemoryContextSwitchTo(TopMemoryContext);

	List *tables = td_move_tables_to_sweep();

	commit_work();
	foreach(cell, tables)
		(void) attempt(sweep_table, &(Entry){.relid = lfirst_oid(cell)});
}

static void
release_claims(int code, Datum unused)
{
	AbortOutOfAnyTransaction();
	LockReleaseAll(DEFAULT_LOCKMETHOD, true);
}

void
td_mover_main(Datum database)
{
	int slot = (uint8) MyBgworkerEntry->bgw_extra[0];

	td_worker_start(DatumGetObjectId(database));
	before_shmem_exit(release_claims, 0);

	/* A standby that takes over must not look for shards that have been dropped. */
	SetConfigOption("synchronous_commit", "on", PGC_SUSET, PGC_S_OVERRIDE);
	begin_work();

	bool has_slot = td_catalog_present() && claim(LOCK_SLOT, slot);

	commit_work();
	if (has_slot)
		(slot == SWEEPER_SLOT ? sweep : empty_queue)();
}

static bool
is_free(LockKind kind, Oid object)
{
	if (!claim(kind, object))
		return false;
	release(kind, object);
	return true;
}

/* If the server has no room for it, the next round tries again. */
static bool
start_worker(int slot)
{
	BackgroundWorker worker = td_worker_describe("tdext mover", "td_mover_main");

	worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	worker.bgw_extra[0] = (char) slot;
	return is_free(LOCK_SLOT, slot) && RegisterDynamicBackgroundWorker(&worker, NULL);
}

static void
after_round(const TimestampTz *silent_since)
{
	TimestampTz now = GetCurrentTimestamp();
	int workers = 0;
	int unclaimed = 0;
	ListCell *cell;

	foreach(cell, read_queue())
	{
		const Entry *entry = lfirst(cell);

		if (entry->due > now)
			continue;
		workers = Max(workers, entry->workers);
		unclaimed += unclaimed < MAX_WORKERS && is_free(LOCK_TABLE, entry->relid);
	}
	for (int slot = 1; slot <= workers && unclaimed > 0; slot++)
		unclaimed -= start_worker(slot);
	if (td_move_tables_to_sweep() != NIL)
		(void) start_worker(SWEEPER_SLOT);
	next_round(silent_since);
}

void
td_mover_init(void)
{
	next_round = td_resolver_round_hook;
	td_resolver_round_hook = after_round;
}
