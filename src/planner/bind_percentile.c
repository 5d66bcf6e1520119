/*
 * Binding percentile_cont and percentile_disc, which give medians.  A window below the grouping
 * numbers the sorted rows of each group, and plain aggregates then pick the rows wanted.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "src/planner/bind.h"
#include "src/planner/exprs.h"

/* The sorted values of one group. */
typedef struct Sorted
{
	TdPlanning *planning;
	TdRel *group;
	Expr *value;
	Expr *number; /* of the row, from 1 */
	Expr *count;  /* of the values that are not NULL */
} Sorted;

static Expr *
make_float(double value)
{
	return (Expr *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(value),
							  false, FLOAT8PASSBYVAL);
}

static Expr *
make_rounded(Oid function, Expr *value)
{
	return (Expr *) makeFuncExpr(function, FLOAT8OID, list_make1(value), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static Expr *
add_aggregate(const Sorted *sorted, const char *name, Expr *filter)
{
	Aggref *aggregate = td_make_aggregate(name, sorted->value, filter);

	aggregate->inputcollid = exprCollation((Node *) sorted->value);
	if (aggregate->aggtype == exprType((Node *) sorted->value))
		aggregate->aggcollid = aggregate->inputcollid;
	return td_rel_add_function(sorted->planning, sorted->group, (Expr *) aggregate);
}

/* The value of the row with this number, which is a float8. */
static Expr *
pick(const Sorted *sorted, Expr *number)
{
	return add_aggregate(sorted, "max",
						 td_make_operator("=", td_make_cast(sorted->number, FLOAT8OID), number));
}

/* Where the percentile falls among `count` rows, from 0. */
static Expr *
position_among(Expr *count, Expr *fraction)
{
	return td_make_operator(
		"*", fraction, td_make_cast(td_make_operator("-", count, td_make_bigint(1)), FLOAT8OID));
}

static Expr *
interpolate(const Sorted *sorted, Expr *fraction)
{
	Expr *position = position_among(sorted->count, fraction);
	Expr *low =
		pick(sorted, td_make_operator("+", make_rounded(F_FLOOR_FLOAT8, position), make_float(1)));
	Expr *high =
		pick(sorted, td_make_operator("+", make_rounded(F_CEIL_FLOAT8, position), make_float(1)));

	position = position_among(add_aggregate(sorted, "count", NULL), fraction);

	Expr *proportion = td_make_operator("-", position, make_rounded(F_FLOOR_FLOAT8, position));
	Expr *step = td_make_operator("*", proportion, td_make_operator("-", high, low));

	return td_make_case(td_make_operator("=", proportion, make_float(0)), low,
						td_make_operator("+", low, step));
}

static Expr *
pick_discrete(const Sorted *sorted, Expr *fraction)
{
	if (DatumGetFloat8(((Const *) fraction)->constvalue) == 0)
		return pick(sorted, make_float(1));
	return pick(sorted, make_rounded(F_CEIL_FLOAT8,
									 td_make_operator("*", fraction,
													  td_make_cast(sorted->count, FLOAT8OID))));
}

static void
sort_groups(TdScope *scope, Sorted *sorted, const SortGroupClause *clause)
{
	TdSortKey *key = td_rel_key(scope->planning, scope->input, sorted->value, clause);
	WindowFunc *count = makeNode(WindowFunc);

	key->nulls_first = false;
	sorted->value = td_tree_var(scope->planning, key->column);
	sorted->number = td_rel_number_rows(scope->planning, scope->input,
										list_copy(sorted->group->keys), list_make1(key));
	(*scope->input)->window->frameOptions =
		FRAMEOPTION_NONDEFAULT | FRAMEOPTION_ROWS | FRAMEOPTION_BETWEEN |
		FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING;
	count->winfnoid = F_COUNT_ANY;
	count->wintype = INT8OID;
	count->args = list_make1(sorted->value);
	count->winagg = true;
	count->location = -1;
	sorted->count = td_rel_add_function(scope->planning, *scope->input, (Expr *) count);
}

static bool
is_fraction(const Expr *expr)
{
	const Const *value = (const Const *) expr;

	return IsA(expr, Const) && !value->constisnull && DatumGetFloat8(value->constvalue) >= 0 &&
		   DatumGetFloat8(value->constvalue) <= 1;
}

Expr *
td_bind_percentile(TdScope *scope, TdRel *group, const Aggref *aggregate)
{
	bool continuous = aggregate->aggfnoid == F_PERCENTILE_CONT_FLOAT8_FLOAT8;
	ListCell *cell;

	if ((!continuous && aggregate->aggfnoid != F_PERCENTILE_DISC_FLOAT8_ANYELEMENT) ||
		aggregate->aggfilter != NULL || scope->query->groupingSets != NIL ||
		!OidIsValid(td_aggregate_function("max", aggregate->aggtype)))
		return NULL;
	foreach(cell, group->keys)
	{
		if (!OidIsValid(((TdSortKey *) lfirst(cell))->sort_operator))
			return NULL;
	}

	Expr *fraction = td_bind_expr(scope, linitial(aggregate->aggdirectargs));
	Sorted sorted = {scope->planning, group};

	if (!is_fraction(fraction))
		return NULL;
	sorted.value = td_bind_expr(scope, (Node *) linitial_node(TargetEntry, aggregate->args)->expr);
	sort_groups(scope, &sorted, linitial(aggregate->aggorder));
	scope->planning->functions = lappend_oid(scope->planning->functions, aggregate->aggfnoid);
	return continuous ? interpolate(&sorted, fraction) : pick_discrete(&sorted, fraction);
}
