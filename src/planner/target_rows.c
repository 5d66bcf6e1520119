/*
 * The query that says what an INSERT, UPDATE, DELETE or MERGE makes of each row.
 *
 * It has three levels.  The innermost has the statement's joins and assignments, the next adds the
 * generated columns, and the outermost tests the constraints.  Each gives the table's attributes
 * first, so the table's stored expressions fit the level above as they are.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

#include "src/compat/planner.h"
#include "src/write/load.h"
#include "src/dispatch/change.h"
#include "src/planner/carve.h"
#include "src/planner/exprs.h"
#include "src/planner/target_set.h"

/* What is done to the rows that meet a condition, and none before it. */
typedef struct Action
{
	Expr *condition; /* NULL for all rows */
	CmdType command;
	List *assignments;
} Action;

static Expr *
column_of(int table, const FormData_pg_attribute *attribute)
{
	return (Expr *) makeVar(table, attribute->attnum, attribute->atttypid, attribute->atttypmod,
							attribute->attcollation, 0);
}

static Expr *
null_of(const FormData_pg_attribute *attribute)
{
	if (attribute->attisdropped)
		return (Expr *) makeNullConst(INT4OID, -1, InvalidOid);
	return (Expr *) makeNullConst(attribute->atttypid, attribute->atttypmod,
								  attribute->attcollation);
}

/* A domain may refuse the NULL of a column that an INSERT leaves out. */
static Expr *
omitted_value(const FormData_pg_attribute *attribute)
{
	int32 typmod = attribute->atttypmod;
	Oid base = getBaseTypeAndTypmod(attribute->atttypid, &typmod);

	return (Expr *) coerce_to_domain((Node *) makeNullConst(base, typmod, attribute->attcollation),
									 base, typmod, attribute->atttypid, COERCION_IMPLICIT,
									 COERCE_IMPLICIT_CAST, -1, false);
}

static Expr *
value_after(const Action *action, int table, const FormData_pg_attribute *attribute)
{
	const TargetEntry *entry = get_tle_by_resno(action->assignments, attribute->attnum);

	if (attribute->attisdropped || attribute->attgenerated ||
		(action->command != CMD_INSERT && action->command != CMD_UPDATE))
		return null_of(attribute);
	if (entry != NULL)
		return entry->expr;
	return action->command == CMD_UPDATE ? column_of(table, attribute) : omitted_value(attribute);
}

static Expr *
kind_constant(TdChangeAction kind)
{
	return (Expr *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(kind), false,
							  true);
}

static Expr *
kind_of(CmdType command)
{
	if (command == CMD_NOTHING)
		return (Expr *) makeNullConst(INT4OID, -1, InvalidOid);
	return kind_constant(command == CMD_INSERT	 ? TD_ACTION_INSERT
						 : command == CMD_UPDATE ? TD_ACTION_UPDATE
												 : TD_ACTION_DELETE);
}

/* The one of the values whose action applies. */
static Expr *
choose(const List *actions, const List *values, Expr *otherwise)
{
	Expr *choice = otherwise;

	for (int i = list_length(actions) - 1; i >= 0; i--)
	{
		Expr *condition = ((const Action *) list_nth(actions, i))->condition;

		choice = condition == NULL ? list_nth(values, i)
								   : td_make_case(condition, list_nth(values, i), choice);
	}
	return copyObject(choice);
}

static Expr *
tid_of(const Query *statement)
{
	if (statement->commandType == CMD_INSERT)
		return (Expr *) makeNullConst(TIDOID, -1, InvalidOid);
	return (Expr *) makeVar(statement->resultRelation, SelfItemPointerAttributeNumber, TIDOID, -1,
							InvalidOid, 0);
}

static Action *
make_action(Expr *condition, CmdType command, List *assignments)
{
	Action *action = palloc(sizeof(Action));

	*action = (Action){condition, command, assignments};
	return action;
}

static List *
actions_of(const Query *statement)
{
	List *actions = NIL;
	ListCell *cell;

	if (statement->commandType != CMD_MERGE)
		return list_make1(make_action(NULL, statement->commandType, statement->targetList));
	foreach(cell, statement->mergeActionList)
	{
		const MergeAction *clause = lfirst(cell);
		Expr *found = td_make_null_test(tid_of(statement),
										td_compat_merge_is_matched(clause) ? IS_NOT_NULL : IS_NULL);

		/* Unlike AND, CASE keeps the condition from the other rows. */
		if (clause->qual != NULL)
			found =
				td_make_case(found, (Expr *) clause->qual, (Expr *) makeBoolConst(false, false));
		actions = lappend(actions, make_action(found, clause->commandType, clause->targetList));
	}
	return actions;
}

static void
add_column(Query *query, Expr *value, const char *name)
{
	AttrNumber position = (AttrNumber) (list_length(query->targetList) + 1);

	query->targetList =
		lappend(query->targetList, makeTargetEntry(value, position, pstrdup(name), false));
}

static Query *
select_assigned(Query *statement, TupleDesc desc)
{
	Query *rows = td_fragment_new_query();
	List *kinds = NIL;
	ListCell *cell;

	if (statement->commandType == CMD_MERGE)
		transform_MERGE_to_join(statement);

	List *actions = actions_of(statement);

	rows->rtable = statement->rtable;
	rows->jointree = statement->jointree;
	rows->hasSubLinks = statement->hasSubLinks;
	td_compat_take_permissions(rows, statement);
	for (int i = 0; i < desc->natts; i++)
	{
		const FormData_pg_attribute *attribute = TupleDescAttr(desc, i);
		List *values = NIL;

		foreach(cell, actions)
			values =
				lappend(values, value_after(lfirst(cell), statement->resultRelation, attribute));
		add_column(rows, choose(actions, values, null_of(attribute)), NameStr(attribute->attname));
	}
	foreach(cell, actions)
		kinds = lappend(kinds, kind_of(((Action *) lfirst(cell))->command));
	add_column(rows, tid_of(statement), "ctid");
	add_column(rows, choose(actions, kinds, kind_of(CMD_NOTHING)), "action");
	return rows;
}

/* An empty select list over a subquery.  `passed` gets its columns. */
static Query *
select_from(Query *inner, List **passed)
{
	Query *query = td_fragment_new_query();
	ListCell *cell;

	query->rtable = list_make1(td_fragment_subquery_entry(inner, "changes"));
	*passed = NIL;
	foreach(cell, inner->targetList)
		*passed = lappend(*passed, makeVarFromTargetEntry(1, lfirst(cell)));
	return query;
}

/* The value for a row that is written, and NULL for one that is deleted. */
static Expr *
unless_deleted(CmdType command, Expr *kind, Expr *value)
{
	if (command == CMD_DELETE)
		return td_make_null(value);
	if (command != CMD_MERGE)
		return value;
	return td_make_case(td_make_operator("<>", copyObject(kind), kind_constant(TD_ACTION_DELETE)),
						value, td_make_null(value));
}

static Query *
select_generated(Query *inner, Relation rel, CmdType command)
{
	TupleDesc desc = RelationGetDescr(rel);
	List *passed;
	Query *rows = select_from(inner, &passed);
	Expr *kind = list_nth(passed, desc->natts + TD_CONTROL_KIND);

	for (int i = 0; i < list_length(passed); i++)
	{
		const FormData_pg_attribute *attribute = i < desc->natts ? TupleDescAttr(desc, i) : NULL;
		Expr *value = list_nth(passed, i);

		if (attribute != NULL && attribute->attgenerated && !attribute->attisdropped)
			value = unless_deleted(command, kind, (Expr *) build_column_default(rel, i + 1));
		add_column(rows, value, list_nth_node(TargetEntry, inner->targetList, i)->resname);
	}
	if (command == CMD_MERGE)
		rows->jointree->quals = (Node *) td_make_null_test(copyObject(kind), IS_NOT_NULL);
	return rows;
}

Expr *
td_target_violation(Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	List *failures = list_make1(makeBoolConst(false, false));
	ListCell *cell;

	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attnotnull)
			failures =
				lappend(failures, td_make_null_test(column_of(1, TupleDescAttr(desc, i)), IS_NULL));
	foreach(cell, list_concat(td_load_check_expressions(rel), RelationGetPartitionQual(rel)))
		failures = lappend(failures, td_make_boolean_test(lfirst(cell), IS_FALSE));
	return list_length(failures) > 1 ? make_orclause(failures) : linitial(failures);
}

/* A row is placed by the hash of its key under the column's collation, not its source's. */
static Expr *
with_collation(Expr *value, const FormData_pg_attribute *attribute)
{
	if (!OidIsValid(attribute->attcollation))
		return value;
	return (Expr *) makeRelabelType(value, attribute->atttypid, attribute->atttypmod,
									attribute->attcollation, COERCE_IMPLICIT_CAST);
}

static Query *
select_checked(Query *inner, Relation rel, CmdType command)
{
	TupleDesc desc = RelationGetDescr(rel);
	List *passed;
	Query *rows = select_from(inner, &passed);
	Expr *kind = list_nth(passed, desc->natts + TD_CONTROL_KIND);

	for (int i = 0; command != CMD_DELETE && i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			add_column(rows, with_collation(list_nth(passed, i), TupleDescAttr(desc, i)),
					   NameStr(TupleDescAttr(desc, i)->attname));
	add_column(rows, list_nth(passed, desc->natts + TD_CONTROL_TID), "ctid");
	add_column(rows, kind, "action");

	/* A bare constant would be no column of the steps' result. */
	add_column(
		rows,
		td_make_boolean_test(unless_deleted(command, kind, td_target_violation(rel)), IS_TRUE),
		"fails");
	return rows;
}

/* Only those have a place in the levels of the query. */
static bool
reads_only_columns(Relation rel)
{
	List *expressions = td_load_check_expressions(rel);
	Bitmapset *read = NULL;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		if (TupleDescAttr(RelationGetDescr(rel), i)->attgenerated &&
			!TupleDescAttr(RelationGetDescr(rel), i)->attisdropped)
			expressions = lappend(expressions, build_column_default(rel, i + 1));
	pull_varattnos((Node *) expressions, 1, &read);
	return bms_is_empty(read) || bms_next_member(read, -1) > -FirstLowInvalidHeapAttributeNumber;
}

Query *
td_target_select_changes(const Query *statement, Relation rel)
{
	CmdType command = statement->commandType;

	if (command != CMD_DELETE && !reads_only_columns(rel))
		return NULL;

	Query *assigned = select_assigned(copyObjectImpl(statement), RelationGetDescr(rel));

	/* It comes to stand below the two other levels, in a CTE. */
	for (int level = 0; level < 3; level++)
		td_carve_move_down(assigned);
	return select_checked(select_generated(assigned, rel, command), rel, command);
}
