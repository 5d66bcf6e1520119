/*
 * Binding subqueries in expressions.  EXISTS, ANY and ALL become mark joins, which pushdown turns
 * into semi and anti joins where it can.  A scalar subquery becomes an outer join or a parameter.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/planner/bind.h"
#include "src/planner/decorrelate.h"
#include "src/planner/exprs.h"

#define MAX_COPIED_COLUMNS 1000

static Node *
output_mutator(Node *node, void *outputs)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_SUBLINK)
		return list_nth(outputs, ((Param *) node)->paramid - 1);
	return expression_tree_mutator(node, output_mutator, outputs);
}

/* The place for the join of a subquery that needs these columns; NULL after a refusal. */
static TdRel **
choose_input(TdScope *scope, const Bitmapset *columns)
{
	TdRel **input = scope->input;

	if (scope->other_input != NULL && bms_overlap(columns, td_rel_outputs(*scope->other_input)))
		input = bms_overlap(columns, td_rel_outputs(*input)) ? NULL : scope->other_input;
	if (input == NULL)
		td_refuse(scope->planning, "a subquery stands where no join can replace it");
	return scope->planning->refusal ? NULL : input;
}

static Bitmapset *
columns_needed(const TdRel *rel, List *exprs)
{
	return bms_join(td_rel_free_columns(rel),
					bms_difference(td_expr_columns((Node *) exprs), td_rel_outputs(rel)));
}

static List *
bind_guards(TdScope *scope)
{
	return td_expr_conjuncts(scope->planning, make_ands_explicit(scope->guards));
}

static Expr *
make_scalar(TdPlanning *planning, TdRel *rel, Expr *value)
{
	int column = td_rel_compute(planning, &rel, value);
	Param *param = makeNode(Param);

	td_shared_add(planning, rel, list_make1_int(column))->scalar = true;
	param->paramkind = PARAM_EXEC;
	param->paramid = list_length(planning->shared);
	param->paramtype = exprType((Node *) value);
	param->paramtypmod = exprTypmod((Node *) value);
	param->paramcollid = exprCollation((Node *) value);
	param->location = -1;
	return (Expr *) param;
}

static Expr *
make_existence(TdPlanning *planning, TdRel *rel)
{
	rel = td_rel_make(TD_REL_SORT, rel);
	rel->count = td_make_bigint(1);
	return td_make_null_test(make_scalar(planning, rel, (Expr *) makeBoolConst(true, false)),
							 IS_NOT_NULL);
}

/* Puts a condition on each node that makes rows out of none, where pushdown leaves it. */
static TdRel *
gate_sources(TdRel *rel, Expr *gate)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->left != NULL)
		rel->left = gate_sources(rel->left, gate);
	if (rel->right != NULL)
		rel->right = gate_sources(rel->right, gate);
	foreach(cell, rel->branches)
		lfirst(cell) = gate_sources(lfirst(cell), gate);
	if (rel->kind == TD_REL_SCAN)
		rel->quals = lcons(gate, rel->quals);
	else if (td_rel_inputs(rel) == NIL ||
			 (rel->kind == TD_REL_GROUP && (rel->keys == NIL || rel->sets != NIL)))
		rel = td_rel_make(TD_REL_BARRIER, td_rel_filter(rel, list_make1(gate)));
	return rel;
}

/*
 * An uncorrelated subquery runs before the step that uses it.  This makes it see no rows unless one
 * of that step's will ask for it, at the price of spooling those.
 */
static TdRel *
run_on_demand(TdScope *scope, TdRel *rel)
{
	TdPlanning *planning = scope->planning;
	List *guards = bind_guards(scope);
	TdRel **input = choose_input(scope, td_expr_columns((Node *) guards));

	if (input == NULL)
		return rel;
	if (td_rel_is_correlated(*input) || !td_expr_within((Node *) guards, td_rel_outputs(*input)))
	{
		td_refuse(planning, "a subquery that may fail must run only if a row needs it");
		return rel;
	}

	return gate_sources(rel,
						make_existence(planning, td_decorrelate_askers(planning, input, guards)));
}

static Expr *
bind_scalar(TdScope *scope, const SubLink *sublink)
{
	TdPlanning *planning = scope->planning;
	bool hazardous = td_expr_is_hazardous(sublink->subselect);
	TdBound bound = td_bind_subquery(scope, (Query *) sublink->subselect, !hazardous);
	Expr *value = linitial(bound.exprs);

	if (hazardous && bms_is_empty(columns_needed(bound.rel, list_make1(value))))
		return make_scalar(planning, run_on_demand(scope, bound.rel), value);
	bool one_row = td_rel_at_most_one_row(bound.rel);
	bool always_a_row = one_row && bound.rel->kind == TD_REL_GROUP;
	List *guards = NIL;

	if (scope->guards != NIL &&
		(!one_row || td_decorrelate_may_fail(bound.rel) || td_expr_may_fail((Node *) value)))
		guards = bind_guards(scope);

	Bitmapset *columns = columns_needed(bound.rel, list_make2(value, guards));

	if (bms_is_empty(columns) && guards == NIL && (one_row || scope->in_condition))
		return make_scalar(planning, bound.rel, value);
	if (bound.rel->kind == TD_REL_VALUES && equal(bound.rel->exprs, list_make1(NIL)))
		return value;

	TdRel **input = choose_input(scope, columns);

	if (input == NULL)
		return td_make_null(value);
	if (!always_a_row)
		value = td_tree_var(planning, td_rel_compute(planning, &bound.rel, value));
	*input = td_decorrelate(planning, one_row ? TD_JOIN_LEFT : TD_JOIN_SINGLE, *input, bound.rel,
							NIL, guards);
	return value;
}

static bool
is_positive(const Expr *count)
{
	return IsA(count, Const) && DatumGetInt64(((const Const *) count)->constvalue) > 0;
}

/* Drops what cannot change whether there is a row. */
static TdRel *
simplify_existence(TdRel *rel)
{
	while (rel->kind == TD_REL_PROJECT ||
		   (rel->kind == TD_REL_GROUP && rel->keys != NIL && rel->sets == NIL) ||
		   (rel->kind == TD_REL_SORT && rel->offset == NULL &&
			(rel->count == NULL || is_positive(rel->count))))
		rel = rel->left;
	return rel;
}

static Expr *
join_mark(TdScope *scope, TdRel *rel, List *quals, bool null_aware)
{
	TdPlanning *planning = scope->planning;
	List *guards = td_decorrelate_may_fail(rel) ? bind_guards(scope) : NIL;
	TdRel **input = choose_input(scope, columns_needed(rel, list_make2(quals, guards)));

	if (input == NULL)
		return (Expr *) makeBoolConst(false, true);

	int mark = td_tree_add_column(planning, BOOLOID, -1, InvalidOid, "mark");

	if (null_aware)
		*input = td_rel_join(TD_JOIN_MARK, *input, rel, quals);
	else
		*input = td_decorrelate(planning, TD_JOIN_MARK, *input, rel, quals, guards);
	(*input)->columns = list_make1_int(mark);
	(*input)->null_aware = null_aware;
	return td_tree_var(planning, mark);
}

static Expr *
bind_exists(TdScope *scope, const SubLink *sublink)
{
	bool hazardous = td_expr_is_hazardous(sublink->subselect);
	TdRel *rel =
		simplify_existence(td_bind_subquery(scope, (Query *) sublink->subselect, !hazardous).rel);

	if (td_rel_is_correlated(rel) || (scope->guards != NIL && td_decorrelate_may_fail(rel)))
		return join_mark(scope, rel, NIL, false);
	if (hazardous)
		rel = run_on_demand(scope, rel);
	return make_existence(scope->planning, rel);
}

static bool
never_null(const TdScope *scope, const TdRel *subquery, Expr *test)
{
	TdEquality equality;
	ListCell *cell;

	if (scope->input == NULL)
		return false;
	foreach(cell, make_ands_implicit(test))
	{
		if (!td_equality_across(lfirst(cell), td_rel_outputs(subquery), &equality) ||
			!td_rel_never_null(scope->planning, *scope->input, equality.left) ||
			!td_rel_never_null(scope->planning, subquery, equality.right))
			return false;
	}
	return true;
}

/*
 * An inequality holds for some row of a subquery if it does for its least or greatest value.  So
 * only that is kept, and one NULL if there are any.  Returns the test on what is kept.
 */
static Expr *
keep_extreme(TdPlanning *planning, TdRel **rel, Expr *test)
{
	OpExpr *comparison = (OpExpr *) test;
	Bitmapset *columns = td_rel_outputs(*rel);

	if (!IsA(test, OpExpr) || list_length(comparison->args) != 2 || td_rel_is_correlated(*rel) ||
		td_expr_uses(linitial(comparison->args), columns) ||
		!td_expr_within(lsecond(comparison->args), columns))
		return test;

	Expr *value = lsecond(comparison->args);
	Oid type = exprType((Node *) value);
	int strategy = get_op_opfamily_strategy(
		comparison->opno, lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf);
	const char *name = strategy < BTEqualStrategyNumber ? "max" : "min";

	if (strategy == InvalidStrategy || strategy == BTEqualStrategyNumber ||
		!OidIsValid(td_aggregate_function(name, type)))
		return test;

	Aggref *extreme = td_make_aggregate(name, value, NULL);
	TdRel *group = td_rel_make(TD_REL_GROUP, *rel);
	int is_null = td_rel_compute(planning, &group->left, td_make_null_test(value, IS_NULL));

	extreme->inputcollid = extreme->aggcollid = comparison->inputcollid;
	group->keys = list_make1(td_tree_key(planning, is_null));
	*rel = group;
	comparison = copyObject(comparison);
	lsecond(comparison->args) = td_rel_add_function(planning, group, (Expr *) extreme);
	return (Expr *) comparison;
}

static Expr *
bind_any(TdScope *scope, Query *query, Expr *template, TdTruth truth)
{
	TdPlanning *planning = scope->planning;
	int first_column = list_length(planning->columns);
	bool hazardous = truth != TD_TRUTH_NULL_AS_FALSE && td_expr_is_hazardous((Node *) query);
	TdBound bound = td_bind_subquery(scope, query, !hazardous);
	Expr *test = td_expr_fold(planning, (Expr *) output_mutator((Node *) template, bound.exprs));
	TdEquality equality;

	if (planning->refusal != NULL)
		return (Expr *) makeBoolConst(false, true);
	if (hazardous && !td_rel_is_correlated(bound.rel))
		bound.rel = run_on_demand(scope, bound.rel);
	test = keep_extreme(planning, &bound.rel, test);
	if (truth == TD_TRUTH_NULL_AS_FALSE || never_null(scope, bound.rel, test))
		return join_mark(scope, bound.rel, td_expr_conjuncts(planning, test), false);
	if (!td_rel_is_correlated(bound.rel))
	{
		if (td_equality_across(test, td_rel_outputs(bound.rel), &equality) && !equality.nulls_equal)
			return join_mark(scope, bound.rel, list_make1(test), true);
		if (is_andclause(test))
			td_refuse(planning, "NOT IN compares several columns that may be NULL");
	}

	Expr *possible =
		join_mark(scope, bound.rel, list_make1(td_make_boolean_test(test, IS_NOT_FALSE)), false);

	if (truth == TD_TRUTH_NULL_AS_TRUE)
		return possible;

	/* Telling true from NULL takes a second copy, and copies of copies grow without bound. */
	if (list_length(planning->columns) - first_column > MAX_COPIED_COLUMNS)
	{
		td_refuse(planning, "a large subquery is compared where NULL and false differ");
		return possible;
	}
	return td_make_case(bind_any(scope, query, template, TD_TRUTH_NULL_AS_FALSE),
						(Expr *) makeBoolConst(true, false),
						make_andclause(list_make2(possible, makeBoolConst(false, true))));
}

/* "x op ALL (s)" is "NOT (NOT x op ANY (s))". */
static Expr *
bind_all(TdScope *scope, Query *query, Expr *test, TdTruth truth)
{
	if (truth != TD_TRUTH_EXACT)
		truth = truth == TD_TRUTH_NULL_AS_FALSE ? TD_TRUTH_NULL_AS_TRUE : TD_TRUTH_NULL_AS_FALSE;
	return make_notclause(bind_any(scope, query, make_notclause(test), truth));
}

Expr *
td_bind_sublink(TdScope *scope, const SubLink *sublink, Expr *test, TdTruth truth)
{
	/* Core drops a subquery that no row can reach before it folds the constants in it. */
	if (scope->planning->refusal != NULL || td_expr_rejects_all(bind_guards(scope)))
		return td_make_null((Expr *) sublink);
	switch (sublink->subLinkType)
	{
		case EXISTS_SUBLINK:
			return bind_exists(scope, sublink);
		case ANY_SUBLINK:
			return bind_any(scope, (Query *) sublink->subselect, test, truth);
		case ALL_SUBLINK:
			return bind_all(scope, (Query *) sublink->subselect, test, truth);
		case EXPR_SUBLINK:
			return bind_scalar(scope, sublink);
		default:
			td_refuse(scope->planning, "a subquery gives an array or a row");
			return td_make_null((Expr *) sublink);
	}
}
