/*
 * ALTER TABLE on tdext tables: applies tdext's options, and keeps the definition whole while core
 * changes the columns that it names.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/clause.h"
#include "src/catalog/definition.h"
#include "src/catalog/options.h"
#include "src/catalog/table.h"
#include "src/commands/ddl_command.h"
#include "src/commands/move.h"

/* The subcommands of a statement, divided between tdext and core. */
typedef struct Alteration
{
	List *ours;
	List *rest;
	bool sets_method;
	bool to_tdext;
	bool adds_column;
} Alteration;

static bool
adds_definition(const AlterTableCmd *step)
{
	const Constraint *constraint = (const Constraint *) step->def;

	return step->subtype == AT_AddConstraint && IsA(constraint, Constraint) &&
		   constraint->contype == CONSTR_CHECK && constraint->conname &&
		   strcmp(constraint->conname, TD_DEFINITION_NAME) == 0;
}

/* A dump adds and drops the definition of a materialized view as a constraint; core would refuse.
 */
static bool
is_ours(const AlterTableCmd *step, Oid relid)
{
	bool is_view = get_rel_relkind(relid) == RELKIND_MATVIEW;

	if (step->subtype == AT_DropConstraint)
		return is_view && strcmp(step->name, TD_DEFINITION_NAME) == 0;
	return adds_definition(step) &&
		   (is_view || td_catalog_is_tdext_oid(relid) || ((Constraint *) step->def)->cooked_expr);
}

static AlterTableCmd *
with_options(const AlterTableCmd *step, List *options)
{
	AlterTableCmd *copy = copyObject((AlterTableCmd *) step);

	copy->def = (Node *) options;
	return copy;
}

static Alteration
divide(const AlterTableStmt *statement, Oid relid)
{
	Alteration alteration = {0};
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *step = lfirst(cell);

		if (step->subtype == AT_SetAccessMethod)
		{
			alteration.sets_method = true;
			alteration.to_tdext =
				strcmp(step->name ? step->name : default_table_access_method, "tdext") == 0;
		}
		alteration.adds_column |= step->subtype == AT_AddColumn;
		if (step->subtype == AT_SetRelOptions || step->subtype == AT_ResetRelOptions)
		{
			List *others;
			List *options = td_options_split((List *) step->def, &others);

			if (options != NIL)
				alteration.ours = lappend(alteration.ours, with_options(step, options));
			if (others != NIL)
				alteration.rest = lappend(alteration.rest, with_options(step, others));
		}
		else if (is_ours(step, relid))
			alteration.ours = lappend(alteration.ours, step);
		else
			alteration.rest = lappend(alteration.rest, step);
	}
	return alteration;
}

static List *
constraint_markers(Relation rel, const Constraint *constraint)
{
	const BoolExpr *check =
		constraint->cooked_expr
			? stringToNode(constraint->cooked_expr)
			: (const BoolExpr *) td_clause_analyze(rel, copyObject(constraint->raw_expr), BOOLOID);

	if (!IsA(check, BoolExpr) || check->boolop != OR_EXPR || !IsA(linitial(check->args), Const))
		td_definition_reject("It is not a list of markers.");
	return list_copy_tail(check->args, 1);
}

static bool
names_map(const AlterTableCmd *step)
{
	ListCell *cell;

	if (step->subtype == AT_SetRelOptions || step->subtype == AT_ResetRelOptions)
		foreach(cell, (const List *) step->def)
			if (td_options_is_about_map(lfirst(cell)))
				return true;
	return false;
}

static void
apply_ours(TdCommand *command, Oid relid, const Alteration *alteration)
{
	Relation rel = table_open(relid, NoLock);
	bool is_tdext = alteration->sets_method
						? alteration->to_tdext && RELKIND_HAS_STORAGE(rel->rd_rel->relkind)
						: td_catalog_is_tdext(rel);
	bool changes_map = false;
	List *markers = is_tdext ? td_definition_read(rel) : NIL;
	ListCell *cell;

	CheckTableNotInUse(rel, "ALTER TABLE");
	foreach(cell, alteration->ours)
	{
		const AlterTableCmd *step = lfirst(cell);

		if (step->subtype == AT_SetRelOptions && !is_tdext)
			td_command_reject_options(rel, (List *) step->def);
		if (!is_tdext || step->subtype == AT_DropConstraint)
			markers = NIL;
		else if (step->subtype == AT_AddConstraint)
			markers = constraint_markers(rel, (const Constraint *) step->def);
		else
			markers = td_options_apply(rel, markers, (List *) step->def,
									   step->subtype == AT_ResetRelOptions);
		changes_map |= names_map(step);
	}
	if (is_tdext)
	{
		(void) td_table_build(rel, markers);
		td_command_watch(command, rel)->seeks_map |= changes_map;
		td_definition_store(rel, markers);
	}
	table_close(rel, NoLock);
}

static List *
without_grouped_column(const List *markers, AttrNumber column)
{
	List *result = copyObject((List *) markers);
	ListCell *cell;

	foreach(cell, result)
	{
		RowExpr *group = linitial(lfirst_node(FuncExpr, cell)->args);

		if (td_marker_kind(lfirst(cell)) != TD_MARKER_COLUMN_GROUP)
			continue;
		for (int i = list_length(group->args) - 1; i >= 0; i--)
			if (list_nth_node(Var, group->args, i)->varattno == column)
			{
				group->args = list_delete_nth_cell(group->args, i);
				group->colnames = list_delete_nth_cell(group->colnames, i);
			}
		if (group->args == NIL)
			result = foreach_delete_current(result, cell);
	}
	return result;
}

/* Core drops a constraint with any column that it names, so take the column out of it first. */
static void
release_column(Relation rel, TdBefore *before, const char *name)
{
	AttrNumber column = get_attnum(RelationGetRelid(rel), name);
	const TdTable *table = td_table_get(rel);
	List *markers;

	if (column <= 0)
		return;
	if (bms_is_member(column, table->placement_columns))
		ereport(
			ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg(
				 "cannot drop column \"%s\", which is in the primary index or partitioning of table \"%s\"",
				 name, table->name),
			 errhint("First change that with ALTER TABLE ... SET (...) or RESET (...).")));
	markers = without_grouped_column(table->markers, column);
	before->markers = without_grouped_column(before->markers, column);
	if (!equal(markers, table->markers))
		td_definition_store(rel, markers);
}

static void
prepare_table(TdCommand *command, Oid relid, const List *steps)
{
	Relation rel = table_open(relid, NoLock);
	TdBefore *before = td_command_watch(command, rel);
	ListCell *cell;

	foreach(cell, steps)
	{
		const AlterTableCmd *step = lfirst(cell);

		before->columns_changed |= step->subtype == AT_AlterColumnType;
		if (step->subtype == AT_DropColumn && before->was_tdext)
			release_column(rel, before, step->name);
	}
	table_close(rel, NoLock);
}

static void
prepare_tables(TdCommand *command, Oid relid, const Alteration *alteration, bool recurse)
{
	List *tables =
		recurse ? find_all_inheritors(relid, AccessExclusiveLock, NULL) : list_make1_oid(relid);
	ListCell *cell;

	foreach(cell, tables)
		if (td_catalog_is_tdext_oid(lfirst_oid(cell)) ||
			(lfirst_oid(cell) == relid && alteration->to_tdext))
			prepare_table(command, lfirst_oid(cell), alteration->rest);
}

static bool
changes_columns(const List *steps)
{
	ListCell *cell;

	foreach(cell, steps)
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_DropColumn ||
			lfirst_node(AlterTableCmd, cell)->subtype == AT_AlterColumnType)
			return true;
	return false;
}

static void
alter_under_lock(TdCommand *command)
{
	AlterTableStmt *statement = (AlterTableStmt *) command->plan->utilityStmt;
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	char kind = get_rel_relkind(relid);
	Alteration alteration = divide(statement, relid);
	bool recurse = statement->relation->inh && changes_columns(statement->cmds);

	if ((kind == RELKIND_RELATION || kind == RELKIND_MATVIEW ||
		 kind == RELKIND_PARTITIONED_TABLE) &&
		(alteration.ours != NIL || alteration.to_tdext || (recurse && has_subclass(relid)) ||
		 (td_catalog_is_tdext_oid(relid) &&
		  AlterTableGetLockLevel(statement->cmds) == AccessExclusiveLock)))
		relid = AlterTableLookupRelation(statement, AccessExclusiveLock);
	else
		relid = InvalidOid;
	if (!OidIsValid(relid))
	{
		td_command_run(command);
		return;
	}

	/*
	 * The options come first, unless they may name a new column.  The rows follow at once, as the
	 * other subcommands may query them; a conversion to tdext places them in its own rewrite.
	 */
	if (alteration.ours != NIL && !alteration.adds_column)
	{
		apply_ours(command, relid, &alteration);
		if (td_catalog_is_tdext_oid(relid))
			td_command_settle(command);
	}
	prepare_tables(command, relid, &alteration, recurse);

	/* Even with nothing left for core to do, event triggers and other hooks must see the command.
	 */
	statement = castNode(AlterTableStmt, td_command_edit(command));
	statement->cmds = copyObject(alteration.rest);
	td_command_run(command);
	if (alteration.ours != NIL && alteration.adds_column)
	{
		td_command_settle(command);
		apply_ours(command, relid, &alteration);
	}
}

void
td_command_alter(TdCommand *command)
{
	if (td_move_alter((AlterTableStmt *) command->plan->utilityStmt))
	{
		castNode(AlterTableStmt, td_command_edit(command))->cmds = NIL;
		td_command_run(command);
	}
	else
		alter_under_lock(command);
}
