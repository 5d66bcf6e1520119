/*
 * Binding GROUP BY, aggregates and window functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "src/exec/window.h"
#include "src/planner/aggregates.h"
#include "src/planner/bind.h"
#include "src/planner/eligible.h"
#include "src/planner/exprs.h"

/* The parts of a select list and HAVING clause that grouping or windows must compute. */
typedef struct Parts
{
	List *keys;
	List *aggregates;
	List *groupings;
	List *windows;
	List *loose_vars; /* outside keys and aggregates, as a primary key allows */
} Parts;

static bool
parts_walker(Node *node, void *context)
{
	Parts *parts = context;

	if (node == NULL || list_member(parts->keys, node))
		return false;
	if (IsA(node, Aggref))
	{
		if (((Aggref *) node)->agglevelsup == 0)
			parts->aggregates = list_append_unique(parts->aggregates, node);
		return false;
	}
	if (IsA(node, GroupingFunc))
	{
		if (((GroupingFunc *) node)->agglevelsup == 0)
			parts->groupings = list_append_unique(parts->groupings, node);
		return false;
	}
	if (IsA(node, WindowFunc))
		parts->windows = list_append_unique(parts->windows, node);
	if (IsA(node, Var) && ((Var *) node)->varlevelsup == 0)
		parts->loose_vars = list_append_unique(parts->loose_vars, node);
	return expression_tree_walker(node, parts_walker, parts);
}

TdSortKey *
td_bind_group_key(TdScope *scope, TdRel **rel, Expr *expr, const SortGroupClause *clause)
{
	Oid type = exprType((Node *) expr);

	if (!td_equality_hashes(clause->eqop, type))
		td_refuse(scope->planning, "type %s cannot be hashed", format_type_be(type));
	return td_rel_key(scope->planning, rel, expr, clause);
}

static List *
bind_arguments(TdScope *scope, const List *arguments)
{
	List *bound = NIL;
	ListCell *cell;

	foreach(cell, arguments)
	{
		if (IsA(lfirst(cell), TargetEntry))
		{
			TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

			entry->expr = td_bind_expr(scope, (Node *) entry->expr);
			bound = lappend(bound, entry);
		}
		else
			bound = lappend(bound, td_bind_expr(scope, lfirst(cell)));
	}
	return bound;
}

static Expr *
bind_function(TdScope *scope, Expr *original)
{
	const char *obstacle = td_eligible_function_obstacle(original);
	Expr *function = copyObject(original);
	bool is_aggregate = IsA(function, Aggref);
	List **arguments =
		is_aggregate ? &((Aggref *) function)->args : &((WindowFunc *) function)->args;
	Expr **filter =
		is_aggregate ? &((Aggref *) function)->aggfilter : &((WindowFunc *) function)->aggfilter;

	if (obstacle != NULL)
		td_refuse(scope->planning, "%s", obstacle);
	*filter = td_bind_expr(scope, (Node *) *filter);
	scope->guards = *filter ? list_make1(*filter) : NIL;
	*arguments = bind_arguments(scope, *arguments);
	scope->guards = NIL;
	return function;
}

static bool
is_ordered(const TdRel *rel)
{
	if (rel->kind == TD_REL_SHARED)
		return is_ordered(rel->shared->rel);
	if (rel->kind == TD_REL_SORT && rel->order != NIL)
		return true;
	return rel->left != NULL && rel->kind != TD_REL_GROUP && is_ordered(rel->left);
}

/* Each key gets a column of its own, since grouping sets may null one and not another. */
static void
add_key(TdScope *scope, TdRel *group, TdSortKey *key)
{
	if (td_keys_find(group->keys, key->column) != NULL)
	{
		Expr *var = td_tree_var(scope->planning, key->column);

		key->column = td_tree_column_for(scope->planning, var);
		*scope->input = td_rel_define(*scope->input, key->column, var);
	}
	group->keys = lappend(group->keys, key);
}

static void
bind_keys(TdScope *scope, TdRel *group, Parts *parts)
{
	Query *query = scope->query;
	ListCell *cell;

	foreach(cell, query->groupClause)
	{
		Node *expr = get_sortgroupclause_expr(lfirst(cell), query->targetList);
		Expr *bound = td_bind_expr(scope, expr);

		add_key(scope, group, td_bind_group_key(scope, scope->input, bound, lfirst(cell)));
		parts->keys = lappend(parts->keys, expr);
		if (query->groupingSets != NIL && IsA(expr, Const))
			td_refuse(scope->planning, "a grouping set holds a constant");
	}
	parts_walker((Node *) query->targetList, parts);
	parts_walker(query->havingQual, parts);
	if (query->constraintDeps == NIL || query->groupingSets != NIL)
		return;
	foreach(cell, parts->loose_vars)
	{
		Expr *bound = td_bind_expr(scope, lfirst(cell));
		int column = td_rel_compute(scope->planning, scope->input, bound);

		add_key(scope, group, td_tree_key(scope->planning, column));
		parts->keys = lappend(parts->keys, lfirst(cell));
	}
}

static int
key_column(const Query *query, const TdRel *group, Index reference)
{
	ListCell *clause, *key;

	forboth(clause, query->groupClause, key, group->keys)
	{
		if (lfirst_node(SortGroupClause, clause)->tleSortGroupRef == reference)
			return ((TdSortKey *) lfirst(key))->column;
	}
	elog(ERROR, "grouping set refers to no key");
}

static void
bind_sets(TdScope *scope, TdRel *group)
{
	const Query *query = scope->query;
	ListCell *set, *cell;

	foreach(set, expand_grouping_sets(copyObject(query->groupingSets), query->groupDistinct, -1))
	{
		List *columns = NIL;

		foreach(cell, (List *) lfirst(set))
			columns = lappend_int(columns, key_column(query, group, lfirst_int(cell)));
		group->sets = lappend(group->sets, columns);
	}
	group->set_column =
		td_tree_add_column(scope->planning, INT8OID, -1, InvalidOid, "grouping_set");
}

static Expr *
make_integer(int32 value)
{
	return (Expr *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(value), false,
							  true);
}

/* GROUPING() has a bit for each argument that the row's set leaves out. */
static Expr *
bind_grouping_function(TdScope *scope, const TdRel *group, const GroupingFunc *function)
{
	CaseExpr *result = NULL;
	ListCell *set, *cell;

	foreach(set, group->sets)
	{
		int32 bits = 0;

		foreach(cell, function->refs)
			bits = bits << 1 |
				   !list_member_int(lfirst(set), key_column(scope->query, group, lfirst_int(cell)));
		if (bits == 0)
			continue;

		CaseExpr *one = (CaseExpr *) td_make_case(
			td_make_operator("=", td_tree_var(scope->planning, group->set_column),
							 td_make_bigint(foreach_current_index(set))),
			make_integer(bits), make_integer(0));

		if (result == NULL)
			result = one;
		else
			result->args = list_concat(result->args, one->args);
	}
	return result ? (Expr *) result : make_integer(0);
}

static Expr *
bind_aggregate(TdScope *scope, TdRel *group, Aggref *original)
{
	Expr *percentile = td_bind_percentile(scope, group, original);

	if (percentile != NULL)
		return percentile;

	Expr *aggregate = bind_function(scope, (Expr *) original);

	if (is_ordered(*scope->input) && td_aggregates_depend_on_order(original))
		td_refuse(scope->planning, "aggregate %s reads sorted rows",
				  get_func_name(original->aggfnoid));
	return td_rel_add_function(scope->planning, group, aggregate);
}

void
td_bind_grouping(TdScope *scope)
{
	TdPlanning *planning = scope->planning;
	TdRel *group = td_rel_make(TD_REL_GROUP, NULL);
	Parts parts = {0};
	List *values = NIL;
	ListCell *cell, *other;

	bind_keys(scope, group, &parts);
	foreach(cell, parts.aggregates)
		values = lappend(values, bind_aggregate(scope, group, lfirst(cell)));
	if (scope->query->groupingSets != NIL)
		bind_sets(scope, group);
	group->left = *scope->input;

	/* HAVING alone makes one group of any input, which is then not even read. */
	if (group->keys == NIL && group->exprs == NIL)
		group->left = td_rel_one_row();
	*scope->input = group;

	scope->grouped = true;
	forboth(cell, parts.aggregates, other, values)
		td_scope_remember(scope, lfirst(cell), lfirst(other));
	forboth(cell, parts.keys, other, group->keys)
	{
		if (!IsA(lfirst(cell), Const))
			td_scope_remember(scope, lfirst(cell),
							  td_tree_var(planning, ((TdSortKey *) lfirst(other))->column));
	}
	foreach(cell, parts.groupings)
		td_scope_remember(scope, lfirst(cell), bind_grouping_function(scope, group, lfirst(cell)));
}

static List *
bind_window_keys(TdScope *scope, const List *clauses)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		Expr *expr =
			td_bind_expr(scope, get_sortgroupclause_expr(lfirst(cell), scope->query->targetList));

		if (!OidIsValid(lfirst_node(SortGroupClause, cell)->sortop))
			td_refuse(scope->planning, "a window's key cannot be sorted");
		keys = lappend(keys, td_rel_key(scope->planning, scope->input, expr, lfirst(cell)));
	}
	return keys;
}

static void
bind_window(TdScope *scope, WindowClause *clause, const List *functions)
{
	TdRel *window = td_rel_make(TD_REL_WINDOW, NULL);
	ListCell *cell;

	foreach(cell, functions)
	{
		WindowFunc *function = lfirst(cell);

		if (function->winref != clause->winref)
			continue;
		if (!td_window_supported(clause, function))
			td_refuse(scope->planning, "steps do not compute %s over this window",
					  get_func_name(function->winfnoid));
		td_scope_remember(
			scope, lfirst(cell),
			td_rel_add_function(scope->planning, window, bind_function(scope, lfirst(cell))));
	}
	if (window->columns == NIL)
		return;
	window->keys = bind_window_keys(scope, clause->partitionClause);
	window->order = bind_window_keys(scope, clause->orderClause);
	window->window = copyObject(clause);
	window->window->startOffset = (Node *) td_bind_constant(scope, clause->startOffset);
	window->window->endOffset = (Node *) td_bind_constant(scope, clause->endOffset);
	window->left = *scope->input;
	*scope->input = window;
}

void
td_bind_windows(TdScope *scope)
{
	Parts parts = {0};
	ListCell *cell;

	parts_walker((Node *) scope->query->targetList, &parts);
	foreach(cell, scope->query->windowClause)
		bind_window(scope, lfirst(cell), parts.windows);
}
