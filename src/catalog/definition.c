/*
 * Reads and writes the constraint that holds a table's definition.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/compat/constraint.h"
#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/table.h"

static const struct
{
	const char *name;
	int declared_arguments;
} marker_functions[] = {
	[TD_MARKER_PRIMARY_INDEX] = {"primary_index", 1},
	[TD_MARKER_UNIQUE_PRIMARY_INDEX] = {"unique_primary_index", 1},
	[TD_MARKER_PRIMARY_AMP] = {"primary_amp", 1},
	[TD_MARKER_TABLE_OPTION] = {"table_option", 2},
	[TD_MARKER_ROW_LEVEL] = {"row_level", 5},
	[TD_MARKER_COLUMN_LEVEL] = {"column_level", 4},
	[TD_MARKER_COLUMN_GROUP] = {"column_group", 3},
	[TD_MARKER_JOURNAL] = {"journal", 2},
};

static bool replacing;

void
td_definition_reject(const char *problem)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
		 errmsg("constraint \"%s\" is not a valid table definition", TD_DEFINITION_NAME),
		 errdetail_internal("%s", problem),
		 errhint(
			 "The name is reserved; define the table with WITH (...) or ALTER TABLE ... SET (...).")));
}

List *
td_definition_read(Relation rel)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;

	for (int i = 0; constraints && i < constraints->num_check; i++)
	{
		BoolExpr *check;
		const Const *first;

		if (strcmp(constraints->check[i].ccname, TD_DEFINITION_NAME) != 0)
			continue;
		check = stringToNode(constraints->check[i].ccbin);
		if (!IsA(check, BoolExpr) || check->boolop != OR_EXPR || !constraints->check[i].ccnoinherit)
			td_definition_reject("It is not a NO INHERIT list of markers.");
		first = linitial(check->args);
		if (!IsA(first, Const) || first->constisnull || !DatumGetBool(first->constvalue))
			td_definition_reject("It does not start with true.");
		return list_delete_first(check->args);
	}
	return NIL;
}

TransactionId
td_definition_writer(Relation rel)
{
	Oid constraint = get_relation_constraint_oid(RelationGetRelid(rel), TD_DEFINITION_NAME, true);
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	TransactionId writer;

	if (!HeapTupleIsValid(tuple))
		return InvalidTransactionId;
	writer = HeapTupleHeaderGetXmin(tuple->t_data);
	ReleaseSysCache(tuple);
	return writer;
}

static void
drop_constraint(Relation rel)
{
	ObjectAddress address = {ConstraintRelationId};

	address.objectId = get_relation_constraint_oid(RelationGetRelid(rel), TD_DEFINITION_NAME, true);
	if (!OidIsValid(address.objectId))
		return;
	replacing = true;
	PG_TRY();
	{
		performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	}
	PG_FINALLY();
	{
		replacing = false;
	}
	PG_END_TRY();
	CommandCounterIncrement();
}

bool
td_definition_replacing(void)
{
	return replacing;
}

void
td_definition_store(Relation rel, List *markers)
{
	Constraint *constraint = makeNode(Constraint);
	List *arms = lcons(makeBoolConst(true, false), list_copy(markers));

	constraint->contype = CONSTR_CHECK;
	constraint->conname = TD_DEFINITION_NAME;
	constraint->cooked_expr = nodeToString(makeBoolExpr(OR_EXPR, arms, -1));
	constraint->is_no_inherit = true;
	constraint->location = -1;
	td_compat_enforce_constraint(constraint);

	/* pg_dump passes over the constraints of a materialized view, unless they are NOT VALID. */
	constraint->initially_valid = rel->rd_rel->relkind != RELKIND_MATVIEW;
	constraint->skip_validation = !constraint->initially_valid;

	drop_constraint(rel);
	if (markers != NIL)
		AddRelationNewConstraints(rel, NIL, list_make1(constraint), false, true, true, NULL);
	CommandCounterIncrement();
}

/* Core would take AccessExclusiveLock to drop a constraint, and needs none to add one. */
void
td_definition_amend(Relation rel, List *markers)
{
	Oid constraint = get_relation_constraint_oid(RelationGetRelid(rel), TD_DEFINITION_NAME, true);

	if (OidIsValid(constraint))
	{
		Relation constraints = table_open(ConstraintRelationId, RowExclusiveLock);
		Relation classes = table_open(RelationRelationId, RowExclusiveLock);
		HeapTuple old = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));
		HeapTuple class = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationGetRelid(rel)));

		((Form_pg_class) GETSTRUCT(class))->relchecks--;
		CatalogTupleUpdate(classes, &class->t_self, class);
		CatalogTupleDelete(constraints, &old->t_self);
		(void) deleteDependencyRecordsFor(ConstraintRelationId, constraint, false);
		DeleteComments(constraint, ConstraintRelationId, 0);
		table_close(classes, RowExclusiveLock);
		table_close(constraints, RowExclusiveLock);
		CommandCounterIncrement();
	}
	td_definition_store(rel, markers);
}

FuncExpr *
td_marker_make(TdMarkerKind kind, List *arguments)
{
	Oid function =
		td_catalog_function(marker_functions[kind].name, marker_functions[kind].declared_arguments);

	return makeFuncExpr(function, BOOLOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

TdMarkerKind
td_marker_kind(const FuncExpr *marker)
{
	for (int kind = 0; IsA(marker, FuncExpr) && kind < lengthof(marker_functions); kind++)
		if (td_catalog_is_function(marker->funcid, marker_functions[kind].name))
			return kind;
	td_definition_reject("It holds something other than a marker.");
}

List *
td_definition_levels(const List *markers)
{
	List *levels = NIL;
	ListCell *cell;

	foreach(cell, markers)
		if (td_marker_kind(lfirst(cell)) == TD_MARKER_ROW_LEVEL ||
			td_marker_kind(lfirst(cell)) == TD_MARKER_COLUMN_LEVEL)
			levels = lappend(levels, lfirst(cell));
	return levels;
}

static const Const *
constant_argument(const FuncExpr *marker, int place)
{
	const Const *argument = list_nth(marker->args, place);

	if (!IsA(argument, Const) || argument->constisnull)
		td_definition_reject("A marker lacks a constant.");
	return argument;
}

int64
td_marker_integer(const FuncExpr *marker, int place)
{
	const Const *argument = constant_argument(marker, place);

	if (argument->consttype == BOOLOID)
		return DatumGetBool(argument->constvalue);
	if (argument->consttype == REGCLASSOID)
		return DatumGetObjectId(argument->constvalue);
	return DatumGetInt64(argument->constvalue);
}

char *
td_marker_text(const FuncExpr *marker, int place)
{
	return TextDatumGetCString(constant_argument(marker, place)->constvalue);
}

void
td_marker_set_integer(FuncExpr *marker, int place, int64 value)
{
	lfirst(list_nth_cell(marker->args, place)) = td_constant_integer(value);
}

Const *
td_constant_integer(int64 value)
{
	return makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
					 FLOAT8PASSBYVAL);
}

Const *
td_constant_text(const char *value)
{
	return makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(value), false,
					 false);
}
