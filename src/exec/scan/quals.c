/*
 * Computing the constants of a scan's quals, and finding the bounds that they imply.
 */
#include "postgres.h"

#include "catalog/pg_opfamily_d.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "src/catalog/comparison.h"
#include "src/catalog/ranges.h"
#include "src/exec/scan/quals.h"
#include "src/vector/expr.h"

/* Each element of a list takes a bisection, unless it has the column's own type. */
#define LONGEST_BISECTED_LIST 100

/* No clock has been put forward or back by more. */
#define GREATEST_CLOCK_CHANGE (25 * USECS_PER_HOUR)

static bool
is_run_constant(Node *node)
{
	return !contain_var_clause(node) && !contain_volatile_functions(node);
}

static Const *
evaluate_constant(Node *node)
{
	return (Const *) evaluate_expr((Expr *) node, exprType(node), exprTypmod(node),
								   exprCollation(node));
}

static void
evaluate_operands(Node *qual)
{
	List *args = IsA(qual, OpExpr)				? ((OpExpr *) qual)->args
				 : IsA(qual, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *) qual)->args
												: NIL;
	ListCell *arg;

	foreach(arg, args)
		if (!IsA(lfirst(arg), Const) && is_run_constant(lfirst(arg)))
			lfirst(arg) = evaluate_constant(lfirst(arg));
}

/* Makes a function of an instant's local time take that local time.  True if there was one. */
static bool
take_local_time(Expr *subject)
{
	for (FuncExpr *call = (FuncExpr *) subject; IsA(call, FuncExpr) && call->args != NIL;
		 call = llast(call->args))
		if (call->funcid == F_DATE_TIMESTAMPTZ || call->funcid == F_EXTRACT_TEXT_TIMESTAMPTZ)
		{
			call->funcid =
				call->funcid == F_DATE_TIMESTAMPTZ ? F_DATE_TIMESTAMP : F_EXTRACT_TEXT_TIMESTAMP;
			return true;
		}
	return false;
}

static int64
instant_near(int64 local, int64 margin)
{
	if (TIMESTAMP_NOT_FINITE(local))
		return local;
	return DatumGetTimestampTz(
			   DirectFunctionCall1(timestamp_timestamptz, TimestampGetDatum(local))) +
		   margin;
}

/* The constants of which a qual's subject must match one; NIL if the bounds are not worth having.
 */
static List *
split_qual(Expr *qual, TdComparison *comparison)
{
	const ScalarArrayOpExpr *list = (const ScalarArrayOpExpr *) qual;

	if (!IsA(qual, ScalarArrayOpExpr))
	{
		Expr *value = td_comparison_split(comparison, (const OpExpr *) qual);

		return value != NULL && IsA(value, Const) && IsA(comparison->subject, FuncExpr)
				   ? list_make1(value)
				   : NIL;
	}

	const Const *array = lsecond(list->args);

	if (!list->useOr || !IsA(array, Const) || array->constisnull ||
		!td_comparison_describe(comparison, linitial(list->args), list->opno, list->inputcollid) ||
		comparison->strategy != BTEqualStrategyNumber)
		return NIL;

	List *values = td_expr_array_elements(array);
	bool direct = !IsA(comparison->subject, FuncExpr) &&
				  (comparison->subject_type == comparison->value_type ||
				   comparison->family == INTEGER_BTREE_FAM_OID);

	return direct || list_length(values) <= LONGEST_BISECTED_LIST ? values : NIL;
}

/* An interval that holds every value of the column that passes the qual; false if none is known. */
static bool
solve_qual(Expr *qual, Var *column, TdSpan *hull)
{
	TdComparison comparison;
	List *values = split_qual(qual, &comparison);
	ListCell *cell;

	if (values == NIL)
		return false;
	comparison.subject = copyObject(comparison.subject);

	bool is_local = take_local_time(comparison.subject);

	*hull = (TdSpan){PG_INT64_MAX, PG_INT64_MIN};
	foreach(cell, values)
	{
		const Const *value = lfirst(cell);
		TdSpan span;

		comparison.value = (NullableDatum){value->constvalue, value->constisnull};
		if (!td_comparison_solve(&comparison, (Expr *) column, &span))
			return false;
		if (span.low <= span.high)
			*hull = (TdSpan){Min(hull->low, span.low), Max(hull->high, span.high)};
	}
	if (is_local)
		*hull = (TdSpan){instant_near(hull->low, -GREATEST_CLOCK_CHANGE),
						 instant_near(hull->high, GREATEST_CLOCK_CHANGE)};
	return true;
}

static Expr *
make_bound(Var *column, StrategyNumber strategy, int64 bound)
{
	Oid type = getBaseType(column->vartype);
	Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	Oid bound_type = family == INTEGER_BTREE_FAM_OID ? INT8OID : type;
	Const *value = makeConst(bound_type, -1, InvalidOid, get_typlen(bound_type),
							 td_ranges_datum(bound_type, bound), false, true);
	Expr *test = make_opclause(get_opfamily_member(family, type, bound_type, strategy), BOOLOID,
							   false, (Expr *) column, (Expr *) value, InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) test);
	return test;
}

static List *
implied_bounds(Expr *qual)
{
	List *columns = pull_var_clause((Node *) qual, 0);
	Var *column = list_length(columns) == 1 ? linitial(columns) : NULL;
	List *bounds = NIL;
	TdSpan span;

	if (column == NULL || !td_comparison_is_ordinal(getBaseType(column->vartype)) ||
		!solve_qual(qual, column, &span))
		return NIL;
	if (span.low > span.high)
		return list_make1(makeBoolConst(false, false));
	if (span.low > PG_INT64_MIN)
		bounds = lappend(bounds, make_bound(column, BTGreaterEqualStrategyNumber, span.low));
	if (span.high < PG_INT64_MAX)
		bounds = lappend(bounds, make_bound(column, BTLessEqualStrategyNumber, span.high));
	return bounds;
}

List *
td_quals_settle(List *quals)
{
	List *settled = NIL;
	List *bounds = NIL;
	ListCell *cell;

	/* Quals without columns go first, since they may guard the operands of the others. */
	foreach(cell, quals)
	{
		const Const *value = is_run_constant(lfirst(cell)) ? evaluate_constant(lfirst(cell)) : NULL;

		if (value != NULL && (value->constisnull || !DatumGetBool(value->constvalue)))
			return list_make1(makeBoolConst(false, false));
		if (value == NULL)
			settled = lappend(settled, copyObjectImpl(lfirst(cell)));
	}
	foreach(cell, settled)
	{
		evaluate_operands(lfirst(cell));
		bounds = list_concat(bounds, implied_bounds(lfirst(cell)));
	}
	return list_concat(bounds, settled);
}
