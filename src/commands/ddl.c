/*
 * Takes tdext's options out of CREATE and stores them as the table's definition, and guards that
 * definition against the commands that would damage it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_constraint.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/delta_index.h"
#include "src/catalog/options.h"
#include "src/catalog/placement.h"
#include "src/write/unique.h"
#include "src/dialect/dialect.h"
#include "src/commands/ddl.h"
#include "src/commands/ddl_command.h"
#include "src/commands/ddl_migrate.h"
#include "src/commands/ddl_shards.h"
#include "src/commands/journal.h"
#include "src/commands/map.h"

static ProcessUtility_hook_type next_utility;
static object_access_hook_type next_access;

/* The innermost running command that can create, change or drop a table. */
static TdCommand *current;

static bool
in_ansi_mode(void)
{
	return td_dialect_session_mode == TD_MODE_ANSI;
}

void
td_command_run(TdCommand *command)
{
	(next_utility ? next_utility : standard_ProcessUtility)(
		command->plan, command->text, command->read_only, command->caller, command->parameters,
		command->environment, command->destination, command->completion);
}

Node *
td_command_edit(TdCommand *command)
{
	command->plan = copyObject(command->plan);
	command->read_only = false;
	return command->plan->utilityStmt;
}

TdBefore *
td_command_watch(TdCommand *command, Relation rel)
{
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, command->watched)
		if (((TdBefore *) lfirst(cell))->relid == RelationGetRelid(rel))
			return lfirst(cell);
	caller = MemoryContextSwitchTo(command->context);
	command->watched = lappend(command->watched, td_settle_note(rel));
	MemoryContextSwitchTo(caller);
	return llast(command->watched);
}

void
td_command_reject_options(Relation rel, const List *options)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("parameter \"%s\" needs a tdext table, which \"%s\" is not",
						   linitial_node(DefElem, options)->defname, RelationGetRelationName(rel)),
					rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
						? errhint("Set it on each partition, or use the partition_by option.")
						: errhint("Add USING tdext.")));
}

static void
define_table(Oid relid, const List *options)
{
	Relation rel = table_open(relid, NoLock);

	if (!td_catalog_is_tdext(rel))
		td_command_reject_options(rel, options);
	td_definition_store(rel, td_options_apply(rel, td_definition_read(rel), options, false));
	(void) td_table_get(rel);
	table_close(rel, NoLock);
	td_journal_define(relid);
}

/* The query may run in parallel mode, in which no shard can be made. */
static void
prepare_for_rows(TdCommand *command)
{
	List *options = command->early_options;

	command->early_options = NIL;
	if (options != NIL)
	{
		td_unique_deferred_table = command->created;
		define_table(command->created, options);
	}
	if (!td_catalog_is_tdext_oid(command->created))
		return;

	Relation rel = table_open(command->created, NoLock);
	const TdMap *map = td_shards_wanted_map(rel);

	if (map != NULL)
	{
		td_map_check_use(rel, map->name);
		td_shards_place(rel, map);
	}
	(void) td_placement_get(rel, NULL);
	table_close(rel, NoLock);
}

/*
 * CREATE TABLE AS fills its table with no pause in which to define it.  But when the next relation
 * appears, which is the table's TOAST relation, the table is complete and still empty.
 */
static void
relation_created(TdCommand *command, Oid relid, bool is_internal)
{
	if (!OidIsValid(command->created))
	{
		Relation rel = RelationIdGetRelation(relid);

		if (!is_internal && strcmp(RelationGetRelationName(rel), command->new_name) == 0)
			command->created = relid;
		RelationClose(rel);
	}
	else if (command->fills)
	{
		command->fills = false;
		prepare_for_rows(command);
	}
}

static TdBefore *
watch_if_tdext(Oid relid, LOCKMODE lock)
{
	TdBefore *before;
	Relation rel;

	if (!td_catalog_is_tdext_oid(relid))
		return NULL;
	rel = table_open(relid, lock);
	before = td_command_watch(current, rel);
	table_close(rel, NoLock);
	return before;
}

/* Whether the table goes too is not known yet, so the verdict waits until the command ends. */
static void
constraint_dropped(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;
	TdBefore *before = NULL;

	if (!HeapTupleIsValid(tuple))
		return;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	if (form->contype == CONSTRAINT_CHECK &&
		strcmp(NameStr(form->conname), TD_DEFINITION_NAME) == 0)
		before = watch_if_tdext(form->conrelid, AccessExclusiveLock);
	if (before)
		before->lost_definition = true;
	ReleaseSysCache(tuple);
}

/* Scripts that drop every index before a load must not make its checks scan the delta. */
static bool
drops_indexes(const TdCommand *command)
{
	const DropStmt *statement = (const DropStmt *) command->plan->utilityStmt;

	return IsA(statement, DropStmt) && statement->removeType == OBJECT_INDEX;
}

static void
object_access(ObjectAccessType access, Oid class, Oid object, int column, void *argument)
{
	if (next_access)
		next_access(access, class, object, column, argument);
	if (current == NULL)
		return;
	if (access == OAT_POST_CREATE && class == RelationRelationId && column == 0 &&
		current->new_name)
		relation_created(current, object, ((ObjectAccessPostCreate *) argument)->is_internal);
	else if (access == OAT_POST_CREATE && class == RelationRelationId && column > 0)
		(void) watch_if_tdext(object, NoLock);
	else if (access == OAT_DROP && class == ConstraintRelationId && !td_definition_replacing())
		constraint_dropped(object);
	else if (access == OAT_DROP && class == RelationRelationId && column > 0)
	{
		TdBefore *before = watch_if_tdext(object, AccessExclusiveLock);

		if (before)
			before->columns_changed = true;
	}
	else if (access == OAT_DROP && class == RelationRelationId && drops_indexes(current) &&
			 td_delta_index_is(object))
		(void) watch_if_tdext(IndexGetRelation(object, false), NoLock);
}

static void
create_table(TdCommand *command)
{
	const CreateStmt *statement = (const CreateStmt *) command->plan->utilityStmt;
	List *rest;
	List *options =
		td_journal_inherit(td_options_split(statement->options, &rest), statement->relation,
						   statement->accessMethod, statement->tableElts);

	if (options != NIL)
		castNode(CreateStmt, td_command_edit(command))->options = rest;
	command->new_name = statement->relation->relname;
	td_command_run(command);
	command->new_name = NULL;
	if (!OidIsValid(command->created))
		return;
	CommandCounterIncrement();
	if (options != NIL)
		define_table(command->created, options);
	else
		td_journal_define(command->created);

	TdBefore *before = watch_if_tdext(command->created, NoLock);

	if (before != NULL)
		before->seeks_map = true;
}

/* The INTO clause of CREATE TABLE AS, also under EXPLAIN. */
static IntoClause *
into_clause(Node *statement)
{
	if (IsA(statement, ExplainStmt))
	{
		const Query *query = (const Query *) ((ExplainStmt *) statement)->query;

		statement = IsA(query, Query) ? query->utilityStmt : NULL;
	}
	return statement && IsA(statement, CreateTableAsStmt) ? ((CreateTableAsStmt *) statement)->into
														  : NULL;
}

static void
check_filled_table(const TdCommand *command, Oid relid)
{
	Relation rel;
	uint64 dropped = 0;

	CommandCounterIncrement();
	rel = table_open(relid, NoLock);
	if ((relid == td_unique_deferred_table && !td_placement_is_shell(rel)) ||
		rel->rd_rel->relkind == RELKIND_MATVIEW)
		dropped = td_unique_check_table(rel, td_unique_drops_duplicates(rel));
	CommandCounterIncrement();
	td_delta_index_sync(rel);
	table_close(rel, NoLock);
	if (command->completion && command->completion->nprocessed >= dropped)
		command->completion->nprocessed -= dropped;
}

static void
create_table_as(TdCommand *command)
{
	const IntoClause *into = into_clause(command->plan->utilityStmt);
	List *rest;
	List *options = td_options_split(into->options, &rest);

	if (into->viewQuery == NULL)
		options = td_journal_inherit(options, into->rel, into->accessMethod, NIL);

	command->new_name = into->rel->relname;
	command->early_options = options;
	command->fills = true;
	if (options != NIL)
		into_clause(td_command_edit(command))->options = rest;
	td_command_run(command);
	command->new_name = NULL;
	if (!OidIsValid(command->created))
		return;

	/* Only a table of another kind can lack a TOAST relation. */
	if (command->early_options != NIL)
		define_table(command->created, options);
	if (options != NIL)
		check_filled_table(command, command->created);
}

static void
refresh_view(TdCommand *command)
{
	const RefreshMatViewStmt *statement = (const RefreshMatViewStmt *) command->plan->utilityStmt;
	Oid relid;

	td_command_run(command);
	relid = RangeVarGetRelid(statement->relation, NoLock, true);
	if (!statement->concurrent && td_catalog_is_tdext_oid(relid))
		check_filled_table(command, relid);
}

/* A dump or LIKE asks for the delta index of a table that has made its own already. */
static void
create_index(TdCommand *command)
{
	const IndexStmt *statement = (const IndexStmt *) command->plan->utilityStmt;
	Relation rel;

	if (IsBinaryUpgrade || !td_delta_index_is_statement(statement))
	{
		td_command_run(command);
		return;
	}
	rel = table_open(RangeVarGetRelidExtended(statement->relation, ShareLock, 0,
											  RangeVarCallbackOwnsRelation, NULL),
					 NoLock);
	if (td_catalog_is_tdext(rel))
		td_delta_index_sync(rel);
	table_close(rel, NoLock);
}

static void
rename_object(TdCommand *command)
{
	const RenameStmt *statement = (const RenameStmt *) command->plan->utilityStmt;
	ObjectType type = statement->renameType;
	Oid relid = InvalidOid;

	if (type == OBJECT_TABLE || type == OBJECT_MATVIEW || type == OBJECT_TABCONSTRAINT)
		relid = RangeVarGetRelid(statement->relation, NoLock, true);
	if (type == OBJECT_TABCONSTRAINT && td_catalog_is_tdext_oid(relid) &&
		(strcmp(statement->subname, TD_DEFINITION_NAME) == 0 ||
		 strcmp(statement->newname, TD_DEFINITION_NAME) == 0))
		ereport(ERROR,
				(errcode(ERRCODE_RESERVED_NAME),
				 errmsg("constraint name \"%s\" is reserved for the definition of table \"%s\"",
						TD_DEFINITION_NAME, get_rel_name(relid))));
	td_command_run(command);
	if (type != OBJECT_TABCONSTRAINT && td_catalog_is_tdext_oid(relid))
	{
		Relation rel;

		CommandCounterIncrement();
		rel = table_open(relid, AccessExclusiveLock);
		td_delta_index_rename(rel);
		table_close(rel, NoLock);
	}
}

typedef void (*CommandHandler)(TdCommand *command);

/* NULL for commands that cannot touch a definition. */
static CommandHandler
handler_for(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_CreateStmt:
			return create_table;
		case T_CreateTableAsStmt:
		case T_ExplainStmt:
			return into_clause(statement) ? create_table_as : NULL;
		case T_RefreshMatViewStmt:
			return refresh_view;
		case T_AlterTableStmt:
			return td_command_alter;
		case T_IndexStmt:
			return create_index;
		case T_RenameStmt:
			return rename_object;
		case T_DropStmt:
		case T_DropOwnedStmt:
			return td_command_run;
		default:
			return NULL;
	}
}

void
td_command_settle(const TdCommand *command)
{
	if (command->watched == NIL)
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	for (int i = 0; i < list_length(command->watched); i++)
		td_settle_table(list_nth(command->watched, i));
	PopActiveSnapshot();
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only, ProcessUtilityContext caller,
				ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	TdCommand command = {current, CurrentMemoryContext, plan,		 text,		  read_only,
						 caller,  parameters,			environment, destination, completion};
	CommandHandler handler = handler_for(plan->utilityStmt);
	Oid deferred = td_unique_deferred_table;

	if (handler == NULL || !OidIsValid(td_catalog_am()) || XactReadOnly)
	{
		td_command_run(&command);
		return;
	}
	current = &command;
	PG_TRY();
	{
		handler(&command);
		td_command_settle(&command);
	}
	PG_FINALLY();
	{
		current = command.outer;
		td_unique_deferred_table = deferred;
	}
	PG_END_TRY();
}

void
td_ddl_init(void)
{
	td_unique_init(in_ansi_mode);
	next_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	next_access = object_access_hook;
	object_access_hook = object_access;
	td_shards_init();
	td_migrate_init();
}
