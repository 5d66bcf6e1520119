/*
 * Settles the constants and the numbering of a new partitioning.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/numbering.h"
#include "src/catalog/partition.h"

/* Teradata counts two column partitions of its own, and by default leaves room for ten more. */
#define INTERNAL_COLUMN_PARTITIONS 2
#define DEFAULT_COLUMN_ADD 10

static bool
is_range_n(const Node *node)
{
	return IsA(node, FuncExpr) &&
		   td_catalog_is_function(((const FuncExpr *) node)->funcid, "range_n");
}

static bool
reads_clock(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, SQLValueFunction) ||
		(IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_NOW))
		return true;
	return expression_tree_walker(node, reads_clock, unused);
}

static bool
reads_row(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, CaseTestExpr) ||
		   expression_tree_walker(node, reads_row, unused);
}

/* The date of a timestamptz is taken in the zone of whoever defines the table. */
static Node *
date_in_session_zone(Node *instant)
{
	List *arguments = list_make2(td_constant_text(pg_get_timezone_name(session_timezone)), instant);
	FuncExpr *local = makeFuncExpr(F_TIMEZONE_TEXT_TIMESTAMPTZ, TIMESTAMPOID, arguments, InvalidOid,
								   exprCollation(linitial(arguments)), COERCE_EXPLICIT_CALL);

	return (Node *) makeFuncExpr(F_DATE_TIMESTAMP, DATEOID, list_make1(local), InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CAST);
}

Expr *
td_numbering_thaw(Expr *expression)
{
	const FuncExpr *local;
	Node *instant;

	if (!IsA(expression, FuncExpr) || ((FuncExpr *) expression)->funcid != F_DATE_TIMESTAMP)
		return expression;
	local = linitial(((FuncExpr *) expression)->args);
	if (!IsA(local, FuncExpr) || local->funcid != F_TIMEZONE_TEXT_TIMESTAMPTZ)
		return expression;
	instant = lsecond(local->args);
	if (!equal(expression, date_in_session_zone(instant)))
		return expression;
	return (Expr *) makeFuncExpr(F_DATE_TIMESTAMPTZ, DATEOID, list_make1(instant), InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CAST);
}

static Node *
freeze(Node *node, void *unused)
{
	FuncExpr *call = (FuncExpr *) node;

	if (node == NULL)
		return NULL;
	if (is_range_n(node))
		return (Node *) td_ranges_to_call(td_ranges_from_call(call),
										  (Expr *) freeze(linitial(call->args), NULL));
	if (!IsA(node, List) && !IsA(node, CaseWhen) && !IsA(node, NamedArgExpr) &&
		!reads_row(node, NULL) && contain_mutable_functions(node) &&
		!contain_volatile_functions(node))
		return (Node *) evaluate_expr(expression_planner((Expr *) node), exprType(node),
									  exprTypmod(node), exprCollation(node));
	if (IsA(node, FuncExpr) && call->funcid == F_DATE_TIMESTAMPTZ)
		return date_in_session_zone(freeze(linitial(call->args), NULL));
	return expression_tree_mutator(node, freeze, unused);
}

/* tdext.range_n() is only stable in general, but immutable once its ranges are frozen. */
static Node *
without_ranges(Node *node, void *unused)
{
	if (node != NULL && is_range_n(node))
		return without_ranges(linitial(((FuncExpr *) node)->args), unused);
	return expression_tree_mutator(node, without_ranges, unused);
}

Expr *
td_numbering_freeze(Relation rel, Expr *number)
{
	Node *frozen = freeze((Node *) number, NULL);

	if (!contain_var_clause(frozen))
		ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("a partitioning expression of table \"%s\" reads no column",
							   RelationGetRelationName(rel))));
	if (contain_mutable_functions(
			without_ranges((Node *) expression_planner((Expr *) frozen), NULL)))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			 errmsg("functions of columns in the partitioning of table \"%s\" must be immutable",
					RelationGetRelationName(rel))));
	return (Expr *) frozen;
}

void
td_numbering_refreeze(Relation rel, List *markers)
{
	ListCell *cell;

	foreach(cell, markers)
		if (td_marker_kind(lfirst(cell)) == TD_MARKER_ROW_LEVEL)
		{
			ListCell *number =
				list_nth_cell(lfirst_node(FuncExpr, cell)->args, TD_LEVEL_ARG_NUMBER);

			lfirst(number) = td_numbering_freeze(rel, lfirst(number));
		}
}

void
td_numbering_resolve(Relation rel, FuncExpr *marker)
{
	Expr *source = list_nth(marker->args, TD_LEVEL_ARG_SOURCE);

	lfirst(list_nth_cell(marker->args, TD_LEVEL_ARG_NUMBER)) = td_numbering_freeze(rel, source);
	if (!reads_clock((Node *) source, NULL))
		lfirst(list_nth_cell(marker->args, TD_LEVEL_ARG_SOURCE)) =
			makeNullConst(INT8OID, -1, InvalidOid);
}

static int64
column_partitions(Relation rel, const FuncExpr *level, const List *markers)
{
	TupleDesc desc = RelationGetDescr(rel);
	int64 partitions = INTERNAL_COLUMN_PARTITIONS;
	int ungrouped = 0;
	ListCell *cell;

	for (int i = 0; i < desc->natts; i++)
		ungrouped += !TupleDescAttr(desc, i)->attisdropped;
	foreach(cell, markers)
		if (td_marker_kind(lfirst(cell)) == TD_MARKER_COLUMN_GROUP)
		{
			partitions++;
			ungrouped -=
				list_length(linitial_node(RowExpr, lfirst_node(FuncExpr, cell)->args)->args);
		}
	if (ungrouped <= 0)
		return partitions;
	return partitions + (td_marker_integer(level, TD_LEVEL_ARG_ALL_BUT) ? ungrouped : 1);
}

static void
reject_count(Relation rel)
{
	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("table \"%s\" has more than " INT64_FORMAT " partitions",
						   RelationGetRelationName(rel), PG_INT64_MAX)));
}

void
td_numbering_assign(Relation rel, List *markers)
{
	List *levels = td_definition_levels(markers);
	FuncExpr *taker = NULL; /* of the spare numbers */
	int64 product = 1;
	ListCell *cell;

	foreach(cell, levels)
	{
		FuncExpr *marker = lfirst(cell);
		TdLevel level = td_partition_read_level(marker);
		int64 add = Max(level.add, 0);

		if (level.kind == TD_LEVEL_EXPRESSION && (list_length(levels) > 1 || level.add >= 0))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					 errmsg("a partitioning level of table \"%s\" is not RANGE_N, CASE_N or COLUMN",
							RelationGetRelationName(rel)),
					 errhint("Any other expression must be the only level, without ADD.")));
		if (level.kind == TD_LEVEL_COLUMN)
		{
			level.defined = column_partitions(rel, marker, markers);
			add = level.add < 0 ? DEFAULT_COLUMN_ADD : add;
		}
		else
			td_marker_set_integer(marker, TD_LEVEL_ARG_ROTATION, 0);
		if (level.kind != TD_LEVEL_COLUMN && level.add < 0 && taker == NULL)
			taker = marker;
		if (pg_add_s64_overflow(level.defined, add, &level.maximum) ||
			pg_mul_s64_overflow(product, level.maximum, &product))
			reject_count(rel);
		td_marker_set_integer(marker, TD_LEVEL_ARG_MAXIMUM, level.maximum);
	}
	if (taker)
	{
		int64 others = product / td_marker_integer(taker, TD_LEVEL_ARG_MAXIMUM);
		int64 limit = product > TD_NARROW_PARTITIONS ? PG_INT64_MAX : TD_NARROW_PARTITIONS;

		td_marker_set_integer(taker, TD_LEVEL_ARG_MAXIMUM, limit / others);
	}
}
