/*
 * Binding UNION, INTERSECT and EXCEPT.  All but UNION ALL group the rows of both sides, and count
 * how often each side has a row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"

#include "src/planner/bind.h"
#include "src/planner/exprs.h"

/*
 * `branches` holds TdBounds.  Without `columns`, the first branch gives their types; NULL
 * expressions, for dropped attributes, then stay NULL.
 */
TdBound
td_bind_union(TdPlanning *planning, List *branches, List *columns)
{
	TdBound bound = {td_rel_make(TD_REL_UNION, NULL), td_tree_vars(planning, columns)};
	ListCell *branch, *cell;

	if (columns == NIL)
	{
		foreach(cell, ((TdBound *) linitial(branches))->exprs)
		{
			if (lfirst(cell) != NULL)
				columns = lappend_int(columns, td_tree_column_for(planning, lfirst(cell)));
			bound.exprs = lappend(bound.exprs,
								  lfirst(cell) ? td_tree_var(planning, llast_int(columns)) : NULL);
		}
	}
	bound.rel->columns = columns;
	foreach(branch, branches)
	{
		TdBound *input = lfirst(branch);

		bound.rel->branches = lappend(bound.rel->branches, input->rel);
		bound.rel->exprs =
			lappend(bound.rel->exprs, list_difference_ptr(input->exprs, list_make1(NULL)));
	}
	return bound;
}

static bool
merges_into(const Node *node, const SetOperationStmt *parent)
{
	const SetOperationStmt *child = (const SetOperationStmt *) node;

	return IsA(node, SetOperationStmt) && parent->op == SETOP_UNION && child->op == SETOP_UNION &&
		   (child->all || !parent->all) && equal(child->colTypes, parent->colTypes) &&
		   equal(child->colCollations, parent->colCollations);
}

static List *
bind_branches(TdScope *scope, Node *node, const SetOperationStmt *operation, List *branches)
{
	check_stack_depth();
	if (merges_into(node, operation))
	{
		branches = bind_branches(scope, ((SetOperationStmt *) node)->larg, operation, branches);
		return bind_branches(scope, ((SetOperationStmt *) node)->rarg, operation, branches);
	}

	TdBound *branch = palloc(sizeof(TdBound));
	List *exprs = NIL;
	ListCell *expr, *type;

	*branch = td_bind_set_operation(scope, node);
	forboth(expr, branch->exprs, type, operation->colTypes)
	{
		Node *cast = coerce_to_common_type(NULL, lfirst(expr), lfirst_oid(type), "UNION");

		exprs = lappend(exprs, td_expr_fold(scope->planning, (Expr *) cast));
	}
	branch->exprs = exprs;
	return lappend(branches, branch);
}

static List *
make_columns(TdScope *scope, const SetOperationStmt *operation, const TdBound *first)
{
	List *columns = NIL;

	for (int i = 0; i < list_length(operation->colTypes); i++)
	{
		int column = td_tree_column_for(scope->planning, list_nth(first->exprs, i));
		TdTreeColumn *info = td_tree_column(scope->planning, column);

		info->typmod = list_nth_int(operation->colTypmods, i);
		info->collation = list_nth_oid(operation->colCollations, i);
		columns = lappend_int(columns, column);
	}
	return columns;
}

static Expr *
make_least(Expr *first, Expr *second)
{
	return td_make_case(td_make_operator("<", first, second), first, second);
}

/* `side` says whether a row came from the right. */
static TdRel *
compare_counts(TdPlanning *planning, const SetOperationStmt *operation, TdRel *group, Expr *side)
{
	Expr *left = td_rel_add_function(
		planning, group, (Expr *) td_make_aggregate("count", NULL, make_notclause(side)));
	Expr *right =
		td_rel_add_function(planning, group, (Expr *) td_make_aggregate("count", NULL, side));
	Expr *copies = operation->op == SETOP_INTERSECT ? make_least(left, right)
													: td_make_operator("-", left, right);

	if (operation->op == SETOP_EXCEPT && !operation->all)
		return td_rel_filter(group, list_make1(td_make_operator("=", right, td_make_bigint(0))));

	TdRel *rel = td_rel_filter(group, list_make1(td_make_operator(">", copies, td_make_bigint(0))));

	if (operation->all)
	{
		rel = td_rel_make(TD_REL_REPEAT, rel);
		rel->count = copies;
	}
	return rel;
}

TdBound
td_bind_set_operation(TdScope *scope, Node *node)
{
	if (IsA(node, RangeTblRef))
		return td_bind_entry(scope, ((RangeTblRef *) node)->rtindex);

	TdPlanning *planning = scope->planning;
	SetOperationStmt *operation = castNode(SetOperationStmt, node);
	List *branches = bind_branches(scope, operation->rarg, operation,
								   bind_branches(scope, operation->larg, operation, NIL));
	List *columns = make_columns(scope, operation, linitial(branches));
	List *outputs = td_tree_vars(planning, columns);
	ListCell *cell, *clause;

	if (columns == NIL)
		td_refuse(planning, "a set operation has no columns");
	if (operation->op != SETOP_UNION)
	{
		columns =
			lappend_int(columns, td_tree_add_column(planning, BOOLOID, -1, InvalidOid, "side"));
		foreach(cell, branches)
		{
			TdBound *branch = lfirst(cell);

			branch->exprs =
				lappend(branch->exprs, makeBoolConst(foreach_current_index(cell) > 0, false));
		}
	}

	TdRel *rel = td_bind_union(planning, branches, columns).rel;

	if (operation->op == SETOP_UNION && operation->all)
		return (TdBound){rel, outputs};

	TdRel *group = td_rel_make(TD_REL_GROUP, rel);

	forboth(cell, outputs, clause, operation->groupClauses)
		group->keys = lappend(group->keys,
							  td_bind_group_key(scope, &group->left, lfirst(cell), lfirst(clause)));
	if (operation->op == SETOP_UNION)
		return (TdBound){group, outputs};
	rel = compare_counts(planning, operation, group, td_tree_var(planning, llast_int(columns)));

	/* A condition on the result must not be tried, and perhaps fail, on rows that drop out. */
	return (TdBound){td_rel_make(TD_REL_BARRIER, rel), outputs};
}
