/*
 * Rights on journals, the queries that read them, and the guards that keep other commands off them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "commands/policy.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/uuid.h"

#include "src/compat/storage.h"
#include "src/catalog/catalog.h"
#include "src/catalog/table.h"
#include "src/base/errors.h"
#include "src/journal/flush.h"
#include "src/dialect/ddl/rights.h"
#include "src/commands/journal.h"
#include "src/commands/journal_access.h"
#include "src/commands/journal_checkpoint.h"
#include "src/commands/journal_publication.h"

PG_FUNCTION_INFO_V1(td_sql_guard_journal);

typedef struct Receiver
{
	DestReceiver base;
	TdJournalVisitor visit;
	void *arg;
	MemoryContext row_context;
} Receiver;

static ProcessUtility_hook_type next_utility;

/* Set for the one statement that td_journal_delete() runs. */
static Oid deleting_from;

bool
td_journal_permits(Oid relid, const char *right)
{
	if (td_owns_relation(relid, GetUserId()))
		return true;

	TdObject object = td_lookup_by_oid(RelationRelationId, relid);

	return OidIsValid(object.oid) && td_rights_held_on(&object, right);
}

Relation
td_journal_open_with(Oid relid, const char *right, LOCKMODE lock)
{
	if (get_rel_name(relid) == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the journal does not exist")));
	if (!td_journal_permits(relid, right))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for journal %s", get_rel_name(relid)),
						td_errnumber(3523)));
	return td_journal_open(relid, lock);
}

static Oid
table_defined_by(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Oid table = InvalidOid;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	if (namestrcmp(&((Form_pg_constraint) GETSTRUCT(tuple))->conname, TD_DEFINITION_NAME) == 0)
		table = ((Form_pg_constraint) GETSTRUCT(tuple))->conrelid;
	ReleaseSysCache(tuple);
	return table;
}

List *
td_journal_tables(Oid journal)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	List *tables = NIL;
	ScanKeyData keys[2];
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(journal));

	SysScanDesc scan = systable_beginscan(depend, DependReferenceIndexId, true, NULL, 2, keys);

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend form = (Form_pg_depend) GETSTRUCT(tuple);
		Oid table =
			form->classid == ConstraintRelationId ? table_defined_by(form->objid) : InvalidOid;

		if (table != journal && td_catalog_is_tdext_oid(table))
			tables = lappend_oid(tables, table);
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return tables;
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	const Receiver *receiver = (const Receiver *) self;

	slot_getallattrs(slot);

	MemoryContext caller = MemoryContextSwitchTo(receiver->row_context);

	receiver->visit(slot, receiver->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(receiver->row_context);
	return true;
}

static void
start_receiving(DestReceiver *self, int operation, TupleDesc desc)
{
}

static void
stop_receiving(DestReceiver *self)
{
}

void
td_journal_visit(const char *query, TdJournalVisitor visit, void *arg)
{
	Receiver receiver = {
		{receive_row, start_receiving, stop_receiving, stop_receiving, DestTuplestore}, visit, arg};
	SPIExecuteOptions options = {.read_only = true, .dest = &receiver.base};

	SPI_connect();
	receiver.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext journal row", ALLOCSET_DEFAULT_SIZES);
	if (SPI_execute_extended(query, &options) < 0)
		elog(ERROR, "could not read a journal");
	SPI_finish();
}

static const char *
sql_name(Relation journal)
{
	return quote_qualified_identifier(get_namespace_name(RelationGetNamespace(journal)),
									  RelationGetRelationName(journal));
}

void
td_journal_query(Relation journal, const char *query, TdJournalVisitor visit, void *arg)
{
	TdActing acting = td_script_act_as(journal->rd_rel->relowner, true);

	td_journal_visit(psprintf("WITH journal AS NOT MATERIALIZED (SELECT * FROM ONLY %s) %s",
							  sql_name(journal), query),
					 visit, arg);
	td_script_end_acting(acting);
}

void
td_journal_delete(Relation journal, const char *condition)
{
	TdActing acting = td_script_act_as(journal->rd_rel->relowner, true);

	/* A row that the packer holds could only be deleted in a way that subscribers see. */
	if (XLogLogicalInfoActive())
		LockRelation(journal, ShareUpdateExclusiveLock);
	SPI_connect();
	deleting_from = RelationGetRelid(journal);
	PG_TRY();
	{
		if (SPI_execute(psprintf("DELETE FROM ONLY %s WHERE %s", sql_name(journal), condition),
						false, 0) != SPI_OK_DELETE)
			elog(ERROR, "could not delete from journal %s", sql_name(journal));
	}
	PG_FINALLY();
	{
		deleting_from = InvalidOid;
	}
	PG_END_TRY();
	SPI_finish();
	td_script_end_acting(acting);
}

Datum
td_sql_guard_journal(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("tdext.guard_journal() can only be called as a trigger")));

	Relation journal = ((const TriggerData *) fcinfo->context)->tg_relation;

	if (RelationGetRelid(journal) != deleting_from)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cannot change journal \"%s\"", RelationGetRelationName(journal)),
						errhint("tdext.delete_journal() empties its saved or restored area.")));
	deleting_from = InvalidOid;
	return PointerGetDatum(NULL);
}

void
td_journal_push_snapshot(void)
{
	td_flush_changes();
	CommandCounterIncrement();
	PushCopiedSnapshot(GetLatestSnapshot());
}

int64
td_journal_note(Oid journal, TdJournalRow row)
{
	Relation rel = td_journal_open(journal, RowExclusiveLock);

	row.event = td_journal_next_event(rel, false);
	td_journal_append(rel, &row);
	table_close(rel, NoLock);
	return row.event;
}

static void
note_found(TupleTableSlot *row, void *found)
{
	*(bool *) found = true;
}

void
td_journal_start(Relation journal)
{
	bool found = false;

	LockRelation(journal, RowExclusiveLock);
	td_journal_push_snapshot();
	td_journal_query(journal, "SELECT 1 FROM journal WHERE kind = 'start' AND NOT restored",
					 note_found, &found);
	if (!found)
	{
		Datum origin = OidFunctionCall0(F_GEN_RANDOM_UUID);

		td_journal_append(journal, &(TdJournalRow){.kind = TD_EVENT_START,
												   .detail = DatumGetCString(
													   DirectFunctionCall1(uuid_out, origin))});
	}
	PopActiveSnapshot();
	CommandCounterIncrement();
}

Relation
td_journal_open_if_owned(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (!td_catalog_is_tdext_oid(relid) || get_attnum(relid, "restored") != TD_JOURNAL_COLUMNS ||
		!td_owns_relation(relid, GetUserId()))
		return NULL;

	Relation rel = table_open(relid, AccessShareLock);

	if (td_table_get(rel)->is_journal)
		return rel;
	table_close(rel, AccessShareLock);
	return NULL;
}

/* Statements that are common between the writes of a transaction, and change no definition. */
static bool
leaves_definitions(const Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_CallStmt:
		case T_ClosePortalStmt:
		case T_ConstraintsSetStmt:
		case T_CopyStmt:
		case T_DeallocateStmt:
		case T_DeclareCursorStmt:
		case T_DoStmt:
		case T_ExecuteStmt:
		case T_ExplainStmt:
		case T_FetchStmt:
		case T_LockStmt:
		case T_NotifyStmt:
		case T_PrepareStmt:
		case T_TransactionStmt:
		case T_VariableSetStmt:
		case T_VariableShowStmt:
			return true;
		default:
			return false;
	}
}

/* A dump asks for the policy of a table that may have made its own already. */
static bool
repeats_policy(const Node *statement)
{
	const CreatePolicyStmt *policy = (const CreatePolicyStmt *) statement;

	if (!IsA(statement, CreatePolicyStmt) || strcmp(policy->policy_name, TD_JOURNAL_POLICY) != 0)
		return false;

	Oid relid = RangeVarGetRelidExtended(policy->table, AccessExclusiveLock, 0,
										 RangeVarCallbackOwnsRelation, NULL);

	return OidIsValid(get_relation_policy_oid(relid, TD_JOURNAL_POLICY, true));
}

/* The table whose TD_JOURNAL_POLICY the statement drops or renames, or NULL. */
static const RangeVar *
loses_policy(const Node *statement)
{
	const DropStmt *drop = (const DropStmt *) statement;
	const RenameStmt *rename = (const RenameStmt *) statement;

	if (IsA(statement, RenameStmt) && rename->renameType == OBJECT_POLICY)
		return strcmp(rename->subname, TD_JOURNAL_POLICY) == 0 ? rename->relation : NULL;
	if (!IsA(statement, DropStmt) || drop->removeType != OBJECT_POLICY)
		return NULL;

	List *names = list_copy(linitial(drop->objects));

	return strcmp(strVal(llast(names)), TD_JOURNAL_POLICY) == 0
			   ? makeRangeVarFromNameList(list_delete_last(names))
			   : NULL;
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only, ProcessUtilityContext caller,
				ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	const Node *statement = plan->utilityStmt;
	Relation journal = NULL;

	if (caller != PROCESS_UTILITY_SUBCOMMAND && !leaves_definitions(statement))
		td_flush_changes();
	if (IsA(statement, IndexStmt) &&
		td_journal_open_if_owned(((const IndexStmt *) statement)->relation))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cannot create an index on journal \"%s\"",
							   ((const IndexStmt *) statement)->relation->relname)));
	td_journal_check_publication(statement);
	if (repeats_policy(statement))
		return;
	(next_utility ? next_utility : standard_ProcessUtility)(
		plan, text, read_only, caller, parameters, environment, destination, completion);
	if (loses_policy(statement) != NULL)
	{
		CommandCounterIncrement();
		td_journal_policy_dropped(RangeVarGetRelid(loses_policy(statement), NoLock, true));
	}

	/* The guard opens a journal, which is empty if only its definition was restored. */
	if (IsA(statement, CreateTrigStmt) && !IsBinaryUpgrade)
		journal = td_journal_open_if_owned(((const CreateTrigStmt *) statement)->relation);
	if (journal != NULL)
	{
		td_journal_check(journal);
		td_journal_start(journal);
		table_close(journal, NoLock);
	}
}

void
td_journal_commands_init(void)
{
	td_checkpoint_init();
	td_journal_publication_init();
	next_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
