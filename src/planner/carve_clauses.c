/*
 * Splitting a SELECT between its clauses.  The lower query gives only columns, grouping keys,
 * aggregates and window functions; whatever is computed from those stays above, where core
 * evaluates it for just the rows, and in just the order, that it would have.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "rewrite/rewriteManip.h"

#include "src/compat/planner.h"
#include "src/planner/carve.h"
#include "src/planner/eligible.h"

/* The last clause that the lower query keeps. */
typedef enum Cut
{
	CUT_AFTER_SORT,
	CUT_AFTER_WINDOWS,
	CUT_AFTER_GROUPING
} Cut;

typedef struct Split
{
	Cut cut;
	List *keys; /* expressions that the lower query computes whole */
	List *outputs;
	int depth;
	bool failed;
} Split;

static bool
own_cte_walker(Node *node, void *context)
{
	int *depth = context;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *rte = (RangeTblEntry *) node;

		if (rte->rtekind == RTE_CTE && (int) rte->ctelevelsup == *depth)
			rte->ctelevelsup++;
		return false;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, own_cte_walker, context);
	(*depth)++;
	query_tree_walker((Query *) node, own_cte_walker, context, QTW_EXAMINE_RTES_BEFORE);
	(*depth)--;
	return false;
}

void
td_carve_move_down(Query *query)
{
	int depth = -1;

	query->cteList = NIL;
	query->hasRecursive = false;
	query->hasModifyingCTE = false;
	IncrementVarSublevelsUp((Node *) query, 1, 1);
	own_cte_walker((Node *) query, &depth);
}

static Node *
lower_output(Split *split, Node *expr)
{
	int position = 0;

	while (position < list_length(split->outputs) &&
		   !equal(list_nth(split->outputs, position), expr))
		position++;
	if (position == list_length(split->outputs))
		split->outputs = lappend(split->outputs, expr);
	return (Node *) makeVar(1, (AttrNumber) (position + 1), exprType(expr), exprTypmod(expr),
							exprCollation(expr), split->depth);
}

static int
aggregate_level(const Node *node)
{
	if (IsA(node, Aggref))
		return (int) ((const Aggref *) node)->agglevelsup;
	return IsA(node, GroupingFunc) ? (int) ((const GroupingFunc *) node)->agglevelsup : -1;
}

static Node *
upper_mutator(Node *node, void *context)
{
	Split *split = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && (int) ((Var *) node)->varlevelsup == split->depth)
	{
		Var *var = copyObject((Var *) node);

		var->varlevelsup = 0;
		return lower_output(split, (Node *) var);
	}
	if (split->depth == 0 && (aggregate_level(node) == 0 || list_member(split->keys, node) ||
							  (IsA(node, WindowFunc) && split->cut != CUT_AFTER_GROUPING)))
		return lower_output(split, node);
	split->failed |= aggregate_level(node) == split->depth;
	if (!IsA(node, Query))
		return expression_tree_mutator(node, upper_mutator, context);
	split->depth++;
	node = (Node *) query_tree_mutator((Query *) node, upper_mutator, context, 0);
	split->depth--;
	return node;
}

static List *
sorted_or_grouped_by(const Query *query)
{
	List *clauses = list_concat_copy(query->groupClause, query->sortClause);
	ListCell *cell;

	foreach(cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		clauses = list_concat(list_concat(clauses, window->partitionClause), window->orderClause);
	}
	return clauses;
}

/* The outputs, then as junk the entries that the lower query's clauses refer to. */
static void
set_lower_targets(Query *lower, const List *outputs)
{
	List *clauses = sorted_or_grouped_by(lower);
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, outputs)
		targets = lappend(targets,
						  makeTargetEntry(copyObject(lfirst(cell)),
										  (AttrNumber) (list_length(targets) + 1),
										  psprintf("column%d", list_length(targets) + 1), false));
	foreach(cell, lower->targetList)
	{
		TargetEntry *entry = lfirst(cell);

		if (entry->ressortgroupref == 0 ||
			get_sortgroupref_clause_noerr(entry->ressortgroupref, clauses) == NULL)
			continue;
		entry->resjunk = true;
		entry->resno = (AttrNumber) (list_length(targets) + 1);
		targets = lappend(targets, entry);
	}
	lower->targetList = targets;
}

/* Gives each clause to one of two copies of a query. */
static void
divide_clauses(Query *upper, Query *lower, Cut cut)
{
	bool limit_below = cut == CUT_AFTER_SORT && upper->limitOffset == NULL && !upper->hasTargetSRFs;
	Query *no_sort = cut == CUT_AFTER_SORT ? upper : lower;
	Query *no_limit = limit_below ? upper : lower;
	Query *no_windows = cut == CUT_AFTER_GROUPING ? lower : upper;

	upper->groupClause = upper->groupingSets = upper->constraintDeps = NIL;
	upper->groupDistinct = upper->hasAggs = false;
	upper->havingQual = NULL;
	upper->jointree = td_fragment_new_query()->jointree;
	lower->distinctClause = NIL;
	lower->hasDistinctOn = lower->hasTargetSRFs = false;
	no_sort->sortClause = NIL;
	no_limit->limitCount = no_limit->limitOffset = NULL;
	no_limit->limitOption = LIMIT_OPTION_COUNT;
	no_windows->windowClause = NIL;
	no_windows->hasWindowFuncs = false;
}

static List *
computed_keys(const Query *lower)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, get_sortgrouplist_exprs(list_concat_copy(lower->groupClause, lower->sortClause),
										  lower->targetList))
	{
		if (!IsA(lfirst(cell), Const))
			keys = lappend(keys, lfirst(cell));
	}
	return keys;
}

static TdVerdict
try_cut(TdStatement *statement, TdScope *scope, Cut cut, bool partial)
{
	Query *upper = copyObject(scope->query);

	td_compat_flatten_grouping(upper);
	upper->targetList = (List *) td_compat_flatten_join_aliases(upper, (Node *) upper->targetList);
	upper->havingQual = td_compat_flatten_join_aliases(upper, upper->havingQual);

	Query *lower = copyObject(upper);

	divide_clauses(upper, lower, cut);

	Split split = {cut, computed_keys(lower)};

	upper->targetList = (List *) upper_mutator((Node *) upper->targetList, &split);
	if (cut == CUT_AFTER_GROUPING && td_eligible_obstacle(lower->havingQual) != NULL)
	{
		/* A grouping with no keys needs some sign that it is one. */
		upper->jointree->quals = upper_mutator(lower->havingQual, &split);
		lower->havingQual = makeBoolConst(true, false);
	}
	if (split.failed)
		return TD_VERDICT_REFUSED;
	set_lower_targets(lower, split.outputs);
	td_carve_move_down(lower);
	partial = (partial || upper->limitCount != NULL) && upper->sortClause == NIL;

	TdVerdict verdict = td_fragment_replace(statement, lower, scope, partial);

	if (verdict == TD_VERDICT_REPLACED)
	{
		upper->rtable = list_make1(td_fragment_subquery_entry(lower, "steps"));
		upper->cteList = scope->query->cteList;
		*scope->query = *upper;
	}
	return verdict;
}

bool
td_carve_below_clauses(TdStatement *statement, TdScope *scope, bool partial)
{
	const Query *query = scope->query;
	TdVerdict verdict = TD_VERDICT_REFUSED;

	if (query->sortClause != NIL && query->distinctClause == NIL &&
		query->limitOption != LIMIT_OPTION_WITH_TIES)
		verdict = try_cut(statement, scope, CUT_AFTER_SORT, partial);
	if (verdict == TD_VERDICT_REFUSED && query->hasWindowFuncs)
		verdict = try_cut(statement, scope, CUT_AFTER_WINDOWS, partial);
	if (verdict == TD_VERDICT_REFUSED &&
		(query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL))
		verdict = try_cut(statement, scope, CUT_AFTER_GROUPING, partial);
	return verdict == TD_VERDICT_REPLACED || verdict == TD_VERDICT_CORE_FASTER;
}
