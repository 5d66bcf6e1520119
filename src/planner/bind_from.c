/*
 * Binding FROM and WHERE.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "rewrite/rewriteManip.h"

#include "src/planner/bind.h"
#include "src/planner/decorrelate.h"
#include "src/planner/exprs.h"

static List *
split_at_ands(Node *condition, List *conjuncts)
{
	ListCell *cell;

	check_stack_depth();
	if (!is_andclause(condition))
		return condition ? lappend(conjuncts, condition) : conjuncts;
	foreach(cell, ((BoolExpr *) condition)->args)
		conjuncts = split_at_ands(lfirst(cell), conjuncts);
	return conjuncts;
}

/*
 * Conditions with subqueries come after the others, so that subqueries see only rows that pass
 * those.  Conditions on an outer query's columns come last, to keep what is below them shareable.
 */
TdRel *
td_bind_where(TdScope *scope, TdRel *input, Node *condition)
{
	TdRel **saved_input = scope->input;
	List *plain = NIL, *with_subqueries = NIL, *local = NIL, *correlated = NIL;
	ListCell *cell;

	foreach(cell, split_at_ands(condition, NIL))
	{
		if (checkExprHasSubLink(lfirst(cell)))
			with_subqueries = lappend(with_subqueries, lfirst(cell));
		else
			plain = lappend(plain, lfirst(cell));
	}
	if (plain != NIL)
	{
		Bitmapset *columns = td_rel_outputs(input);

		foreach(cell, td_bind_condition(scope, (Node *) make_ands_explicit(plain)))
		{
			if (with_subqueries == NIL || td_expr_within(lfirst(cell), columns))
				local = lappend(local, lfirst(cell));
			else
				correlated = lappend(correlated, lfirst(cell));
		}
	}
	input = td_rel_filter(input, local);
	scope->input = &input;
	foreach(cell, with_subqueries)
	{
		List *quals = td_bind_condition(scope, lfirst(cell));

		input = td_rel_filter(input, quals);
	}
	scope->input = saved_input;
	return td_rel_filter(input, correlated);
}

/* What may fail is better computed for the joined rows alone, and a strict expression can be. */
static bool
is_nulled_with(Expr *expr, const Bitmapset *columns)
{
	Node *node = (Node *) expr;

	return td_expr_within(node, columns) &&
		   (IsA(node, Var) || (contain_var_clause(node) && td_expr_may_fail(node) &&
							   !contain_nonstrict_functions(node)));
}

/* An outer join nulls columns, so what its nullable side gives must be computed below it. */
static void
compute_entries(TdScope *scope, Node *item, TdRel **rel)
{
	int index;
	ListCell *cell;

	if (IsA(item, JoinExpr))
	{
		compute_entries(scope, ((JoinExpr *) item)->larg, rel);
		compute_entries(scope, ((JoinExpr *) item)->rarg, rel);
		index = ((JoinExpr *) item)->rtindex;
	}
	else if (IsA(item, FromExpr))
	{
		foreach(cell, ((FromExpr *) item)->fromlist)
			compute_entries(scope, lfirst(cell), rel);
		return;
	}
	else
		index = castNode(RangeTblRef, item)->rtindex;
	if (index == 0)
		return;

	Bitmapset *columns = td_rel_outputs(*rel);

	foreach(cell, scope->entries[index - 1])
	{
		Expr *expr = lfirst(cell);

		if (expr != NULL && !is_nulled_with(expr, columns))
			lfirst(cell) = td_tree_var(scope->planning, td_rel_compute(scope->planning, rel, expr));
	}
}

static TdRel *
join_laterally(TdScope *scope, TdJoinKind kind, TdRel *left, TdRel *right, List *quals)
{
	if (scope->planning->refusal != NULL || !td_rel_uses(right, td_rel_outputs(left)))
		return td_rel_join(kind, left, right, quals);
	return td_decorrelate(scope->planning, kind, left, right, quals, NIL);
}

static TdRel *
bind_outer_join(TdScope *scope, JoinExpr *join, TdRel *left, TdRel *right)
{
	TdRel **saved_input = scope->input;
	List *quals = NIL;

	if (join->jointype != JOIN_LEFT)
		compute_entries(scope, join->larg, &left);
	if (join->jointype != JOIN_RIGHT)
		compute_entries(scope, join->rarg, &right);

	scope->input = &left;
	scope->other_input = &right;
	if (join->quals != NULL)
		quals = td_bind_condition(scope, join->quals);
	scope->input = saved_input;
	scope->other_input = NULL;

	if (join->jointype == JOIN_LEFT)
		return join_laterally(scope, TD_JOIN_LEFT, left, right, quals);
	if (join->jointype == JOIN_RIGHT)
		return td_rel_join(TD_JOIN_LEFT, right, left, quals);
	return td_rel_join(TD_JOIN_FULL, left, right, quals);
}

/* The columns that USING merges, and the others again.  They are plain expressions. */
static void
bind_join_aliases(TdScope *scope, int index)
{
	RangeTblEntry *rte = list_nth(scope->query->rtable, index - 1);
	ListCell *cell;

	foreach(cell, rte->joinaliasvars)
		scope->entries[index - 1] =
			lappend(scope->entries[index - 1], td_bind_expr(scope, lfirst(cell)));
}

static TdRel *
bind_join(TdScope *scope, JoinExpr *join)
{
	TdRel *left = td_bind_from(scope, join->larg);
	TdRel *right = td_bind_from(scope, join->rarg);
	TdRel *rel;

	if (join->jointype == JOIN_INNER)
		rel = td_bind_where(scope, join_laterally(scope, TD_JOIN_INNER, left, right, NIL),
							join->quals);
	else
		rel = bind_outer_join(scope, join, left, right);
	if (join->rtindex != 0)
		bind_join_aliases(scope, join->rtindex);
	return rel;
}

static TdRel *
bind_from_list(TdScope *scope, FromExpr *from)
{
	TdRel *rel = NULL;
	ListCell *cell;

	foreach(cell, from->fromlist)
	{
		TdRel *next = td_bind_from(scope, lfirst(cell));

		rel = rel ? join_laterally(scope, TD_JOIN_INNER, rel, next, NIL) : next;
	}
	return td_bind_where(scope, rel ? rel : td_rel_one_row(), from->quals);
}

TdRel *
td_bind_from(TdScope *scope, Node *item)
{
	check_stack_depth();
	if (IsA(item, FromExpr))
		return bind_from_list(scope, (FromExpr *) item);
	if (IsA(item, JoinExpr))
		return bind_join(scope, (JoinExpr *) item);

	int index = castNode(RangeTblRef, item)->rtindex;
	TdBound bound = td_bind_entry(scope, index);

	scope->entries[index - 1] = list_copy(bound.exprs);
	return bound.rel;
}
