/*
 * Binding a SELECT, clause by clause.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"

#include "src/compat/planner.h"
#include "src/planner/bind.h"
#include "src/planner/exprs.h"

TdScope *
td_scope_up(TdScope *scope, int levels)
{
	while (levels-- > 0 && scope != NULL)
		scope = scope->parent;
	if (scope == NULL)
		elog(ERROR, "query refers to a level that does not exist");
	return scope;
}

void
td_scope_remember(TdScope *scope, Node *part, Expr *value)
{
	scope->computed = lappend(scope->computed, part);
	scope->computed_values = lappend(scope->computed_values, value);
}

/* Permissions and locks are core's to check and take, on every relation that the query names. */
static void
keep_checks(TdPlanning *planning, Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		if (!td_compat_rte_names_relation(lfirst(cell)))
			continue;

		RangeTblEntry *rte = td_compat_copy_rte(planning->checks, query, lfirst(cell));

		rte->rtekind = RTE_RELATION;
		rte->subquery = NULL;
		rte->security_barrier = false;
		rte->securityQuals = NIL;
		rte->tablesample = NULL;
		rte->lateral = false;
		rte->inh = false;
	}
}

/* A shallow copy in which equal grouping expressions are spelled alike. */
static Query *
flatten(Query *original)
{
	Query *query = palloc(sizeof(Query));

	*query = *original;
	td_compat_flatten_grouping(query);
	if (query->groupClause != NIL)
	{
		query->targetList =
			(List *) td_compat_flatten_join_aliases(query, (Node *) query->targetList);
		query->havingQual = td_compat_flatten_join_aliases(query, query->havingQual);
	}
	return query;
}

static Expr *
target_of(const TdScope *scope, const List *targets, const SortGroupClause *clause)
{
	TargetEntry *entry = get_sortgroupref_tle(clause->tleSortGroupRef, scope->query->targetList);

	return list_nth(targets, entry->resno - 1);
}

static List *
bind_order(TdScope *scope, const List *targets, const List *clauses)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		Expr *expr = target_of(scope, targets, lfirst(cell));

		if (!OidIsValid(lfirst_node(SortGroupClause, cell)->sortop))
			td_refuse(scope->planning, "a DISTINCT ON key cannot be sorted");
		keys = lappend(keys, td_rel_key(scope->planning, scope->input, expr, lfirst(cell)));
	}
	return keys;
}

static void
bind_distinct(TdScope *scope, List *targets)
{
	TdRel *group = td_rel_make(TD_REL_GROUP, NULL);
	ListCell *cell;

	foreach(cell, scope->query->distinctClause)
	{
		SortGroupClause *clause = lfirst(cell);
		TargetEntry *entry = get_sortgroupclause_tle(clause, scope->query->targetList);
		ListCell *target = list_nth_cell(targets, entry->resno - 1);
		TdSortKey *key = td_bind_group_key(scope, scope->input, lfirst(target), clause);

		if (td_keys_find(group->keys, key->column) == NULL)
			group->keys = lappend(group->keys, key);
		lfirst(target) = td_tree_var(scope->planning, key->column);
	}
	group->left = *scope->input;
	*scope->input = group;
}

/* Keeps the first row of each window partition. */
static void
bind_distinct_on(TdScope *scope, const List *targets)
{
	const Query *query = scope->query;
	List *keys = bind_order(scope, targets, query->distinctClause);
	List *order = bind_order(scope, targets, query->sortClause);
	Expr *number = td_rel_number_rows(scope->planning, scope->input, keys,
									  list_copy_tail(order, list_length(keys)));

	*scope->input =
		td_rel_filter(*scope->input, list_make1(td_make_operator("=", number, td_make_bigint(1))));
}

static Expr *
bind_limit(TdScope *scope, Node *limit)
{
	Expr *bound = td_bind_constant(scope, limit);

	return bound != NULL && IsA(bound, Const) && ((Const *) bound)->constisnull ? NULL : bound;
}

static void
bind_sort(TdScope *scope, const List *targets)
{
	const Query *query = scope->query;
	TdRel *sort = td_rel_make(TD_REL_SORT, NULL);

	sort->order = bind_order(scope, targets, query->sortClause);
	sort->offset = bind_limit(scope, query->limitOffset);
	sort->count = bind_limit(scope, query->limitCount);
	sort->left = *scope->input;
	if (sort->order != NIL || sort->offset != NULL || sort->count != NULL)
		*scope->input = sort;
}

static Expr *
bind_target(TdScope *scope, const TargetEntry *entry)
{
	Expr *expr = td_bind_expr(scope, (Node *) entry->expr);

	if (IsA(expr, Var) && entry->resname != NULL)
	{
		TdTreeColumn *column = td_tree_column(scope->planning, ((Var *) expr)->varno);

		if (column->origin == NULL && column->definition == NULL)
			column->name = entry->resname;
	}
	return expr;
}

/* A subquery that is no sort key is computed only for the rows within the limit, as in core. */
static bool
waits_for_limit(const Query *query, const TargetEntry *entry)
{
	return query->limitCount != NULL && query->distinctClause == NIL &&
		   entry->ressortgroupref == 0 && checkExprHasSubLink((Node *) entry->expr);
}

/* Those that wait for the limit are NULL. */
static List *
bind_targets(TdScope *scope)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, scope->query->targetList)
		targets = lappend(targets, waits_for_limit(scope->query, lfirst(cell))
									   ? NULL
									   : bind_target(scope, lfirst(cell)));
	return targets;
}

/* Their joins lose the order, so the rows are sorted again. */
static void
bind_waiting_targets(TdScope *scope, List *targets)
{
	const TdRel *limited = *scope->input;
	ListCell *target, *entry;

	forboth(target, targets, entry, scope->query->targetList)
	{
		if (lfirst(target) == NULL)
			lfirst(target) = bind_target(scope, lfirst(entry));
	}
	if (*scope->input == limited || scope->query->sortClause == NIL)
		return;
	*scope->input = td_rel_make(TD_REL_SORT, *scope->input);
	(*scope->input)->order = copyObject(limited->order);
}

static TdBound
bind_select(TdScope *scope)
{
	TdPlanning *planning = scope->planning;
	Query *query = scope->query;
	TdBound bound = {0};

	if (query->setOperations != NULL)
	{
		/* The select list names the columns of the first branch. */
		bound = td_bind_set_operation(scope, query->setOperations);
		for (int i = 0; i < list_length(query->rtable); i++)
			scope->entries[i] = bound.exprs;
	}
	else
		bound.rel = td_bind_from(scope, (Node *) query->jointree);
	scope->input = &bound.rel;

	if (query->hasAggs || query->groupClause || query->groupingSets || query->havingQual)
	{
		td_bind_grouping(scope);
		bound.rel = td_bind_where(scope, bound.rel, query->havingQual);
	}
	if (query->hasWindowFuncs)
		td_bind_windows(scope);

	List *targets = bind_targets(scope);

	if (query->hasDistinctOn)
		bind_distinct_on(scope, targets);
	else if (query->distinctClause != NIL)
		bind_distinct(scope, targets);
	bind_sort(scope, targets);
	bind_waiting_targets(scope, targets);
	if (query->limitOption == LIMIT_OPTION_WITH_TIES)
		td_refuse(planning, "FETCH FIRST has WITH TIES");
	if (query->rowMarks != NIL)
		td_refuse(planning, "rows are locked");
	scope->input = NULL;
	bound.exprs = list_truncate(targets, count_nonjunk_tlist_entries(query->targetList));
	return bound;
}

static TdScope *
open_scope(TdPlanning *planning, TdScope *parent, Query *query)
{
	TdScope *scope = palloc0(sizeof(TdScope));

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	keep_checks(planning, query);
	scope->planning = planning;
	scope->parent = parent;
	scope->query = flatten(query);
	scope->entries = palloc0(sizeof(List *) * list_length(query->rtable));
	scope->ctids = palloc0(sizeof(Expr *) * list_length(query->rtable));
	return scope;
}

TdBound
td_bind_query(TdPlanning *planning, TdScope *parent, Query *query)
{
	return bind_select(open_scope(planning, parent, query));
}

void
td_bind(TdPlanning *planning, Query *query, TdScope *outside)
{
	TdScope *scope = open_scope(planning, outside, query);
	ListCell *cell;

	planning->replaced = scope;

	TdBound bound = bind_select(scope);

	foreach(cell, bound.exprs)
		planning->outputs =
			lappend_int(planning->outputs, td_rel_compute(planning, &bound.rel, lfirst(cell)));
	planning->top = bound.rel;
}
