/*
 * The planner hook.  It replaces the largest parts of a statement that the engine can run, and lets
 * core plan the rest.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_operator.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "src/base/settings.h"
#include "src/catalog/catalog.h"
#include "src/planner/carve.h"
#include "src/planner/estimate.h"
#include "src/planner/movecost.h"
#include "src/planner/node.h"
#include "src/planner/passes.h"
#include "src/planner/planner.h"
#include "src/planner/tables.h"
#include "src/planner/target.h"
#include "src/planner/target_set.h"

/* How core uses the rows of a query. */
typedef enum Usage
{
	USAGE_ALL_ROWS,
	USAGE_FIRST_ROWS,
	USAGE_EXISTENCE /* if correlated, it may become a semi join */
} Usage;

typedef struct Level
{
	TdStatement *statement;
	TdScope *scope;
} Level;

typedef struct CteSearch
{
	const char *name;
	int depth;
} CteSearch;

static planner_hook_type previous_planner;
static TdStatement *current_statement;

static void transform(TdStatement *statement, Query *query, TdScope *outside, Usage usage);

static bool
is_shell(const Query *query)
{
	return td_fragment_in(query) != NULL;
}

static bool
sublink_walker(Node *node, void *context)
{
	const Level *level = context;

	if (node != NULL && IsA(node, SubLink))
	{
		SubLink *sublink = (SubLink *) node;

		transform(level->statement, (Query *) sublink->subselect, level->scope,
				  sublink->subLinkType == EXISTS_SUBLINK ? USAGE_EXISTENCE : USAGE_ALL_ROWS);
	}
	return expression_tree_walker(node, sublink_walker, context);
}

static bool
cte_walker(Node *node, void *context)
{
	CteSearch *search = context;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *rte = (RangeTblEntry *) node;

		return rte->rtekind == RTE_CTE && (int) rte->ctelevelsup == search->depth &&
			   strcmp(rte->ctename, search->name) == 0;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, cte_walker, context);
	search->depth++;

	bool found = query_tree_walker((Query *) node, cte_walker, context, QTW_EXAMINE_RTES_BEFORE);

	search->depth--;
	return found;
}

/* Drops the first `count` CTEs if fragments have taken all their uses, and transforms the rest. */
static void
transform_ctes(TdStatement *statement, TdScope *scope, int count)
{
	Query *query = scope->query;

	for (int i = count - 1; i >= 0; i--)
	{
		CommonTableExpr *cte = list_nth(query->cteList, i);
		Query *body = castNode(Query, cte->ctequery);
		CteSearch search = {cte->ctename, -1};

		if (body->commandType == CMD_SELECT && !cte_walker((Node *) query, &search))
			query->cteList = list_delete_nth_cell(query->cteList, i);
		else if (!cte->cterecursive)
			transform(statement, body, scope, USAGE_ALL_ROWS);
	}
}

/* Whether core would push an equality into a subquery, where an index might serve it. */
static bool
is_pinned(const Query *query, int index, const Query *subquery)
{
	ListCell *cell;

	if (subquery->limitCount != NULL)
		return false;
	foreach(cell, make_ands_implicit((Expr *) query->jointree->quals))
	{
		const OpExpr *qual = lfirst(cell);

		if (!IsA(qual, OpExpr) || list_length(qual->args) != 2 ||
			contain_var_clause(lsecond(qual->args)) || get_mergejoin_opfamilies(qual->opno) == NIL)
			continue;

		const Var *var = (Var *) strip_implicit_coercions(linitial(qual->args));

		if (IsA(var, Var) && var->varlevelsup == 0 && var->varno == index && var->varattno > 0 &&
			IsA(list_nth_node(TargetEntry, subquery->targetList, var->varattno - 1)->expr, Var))
			return true;
	}
	return false;
}

static void
transform_subqueries(TdStatement *statement, TdScope *scope, bool partial)
{
	Query *query = scope->query;
	Level level = {statement, scope};
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_SUBQUERY &&
			!is_pinned(query, foreach_current_index(cell) + 1, rte->subquery) &&
			!(rte->lateral && contain_vars_of_level((Node *) rte->subquery, 1)))
			transform(statement, rte->subquery, scope, partial ? USAGE_FIRST_ROWS : USAGE_ALL_ROWS);
	}
	if (query->hasSubLinks)
		query_tree_walker(query, sublink_walker, &level,
						  QTW_IGNORE_RC_SUBQUERIES | QTW_IGNORE_JOINALIASES);
}

static TdScope *
core_scope(Query *query, TdScope *outside)
{
	TdScope *scope = palloc0(sizeof(TdScope));

	scope->query = query;
	scope->parent = outside;
	return scope;
}

/* A feed is what the engine could not take whole, but it may take parts. */
static void
transform_feeds(TdStatement *statement, TdScope *shell)
{
	ListCell *cell;

	foreach(cell, td_fragment_in(shell->query)->feeds)
		transform_subqueries(statement, core_scope(lfirst(cell), shell), false);
}

static bool
is_correlated(Query *query, const TdScope *outside)
{
	for (int level = 1; outside != NULL; outside = outside->parent, level++)
	{
		if (contain_vars_of_level((Node *) query, level))
			return true;
	}
	return false;
}

static bool
reads_all_rows(const Query *query)
{
	return query->hasAggs || query->groupClause || query->sortClause || query->distinctClause;
}

/* Whether a condition names rows by their ctid, from which core fetches them without a scan. */
static bool
names_rows(const Query *query)
{
	ListCell *cell;

	foreach(cell, make_ands_implicit((Expr *) query->jointree->quals))
	{
		const OpExpr *single = lfirst(cell);
		const ScalarArrayOpExpr *array = lfirst(cell);

		if ((IsA(single, OpExpr) && single->opno == TIDEqualOperator) ||
			(IsA(array, ScalarArrayOpExpr) && array->opno == TIDEqualOperator))
			return true;
	}
	return false;
}

/* Returns false if all that is left of the query is better run by core. */
static bool
replace_select(TdStatement *statement, TdScope *scope, Usage usage)
{
	Query *query = scope->query;
	bool joinable = usage == USAGE_EXISTENCE && is_correlated(query, scope->parent);
	bool partial = usage != USAGE_ALL_ROWS && !joinable;
	TdVerdict verdict = TD_VERDICT_REFUSED;

	if (query->rowMarks != NIL || names_rows(query))
	{
		td_statement_note(statement, query->rowMarks ? "rows are locked" : "a ctid finds the rows");
		return true;
	}
	/* A change that gets this far has many rows, for each of which the outer columns are no key. */
	if (joinable && scope->parent->query->commandType == CMD_SELECT &&
		td_fragment_core_is_faster(statement, query, scope->parent))
		return false;
	if (!joinable)
		verdict = td_fragment_replace(statement, query, scope->parent, partial);
	if (verdict == TD_VERDICT_REFUSED && query->setOperations == NULL &&
		(joinable || !td_carve_below_clauses(statement, scope, partial)))
		td_carve_from(statement, scope, joinable,
					  (partial || query->limitCount != NULL) && !reads_all_rows(query));
	return verdict != TD_VERDICT_CORE_FASTER;
}

/* The same for a statement that writes. */
static bool
replace_in_change(TdStatement *statement, TdScope *scope)
{
	Query *query = scope->query;
	int ctes = list_length(query->cteList);
	bool inserts = query->commandType == CMD_INSERT;

	if (!inserts && query->commandType != CMD_MERGE &&
		td_fragment_core_is_faster(statement, query, scope->parent))
		return false;

	bool is_set = td_target_plan_set(statement, scope);

	if (!is_set && !inserts)
		td_target_plan(statement, scope);
	if (list_length(query->cteList) > ctes)
		transform(statement, (Query *) llast_node(CommonTableExpr, query->cteList)->ctequery, scope,
				  USAGE_ALL_ROWS);

	/* Core's plan of a set is only for contended rows, and an INSERT has none. */
	if (is_set || inserts)
		return !(is_set && inserts);
	if (list_length(query->jointree->fromlist) > 1)
		td_carve_from(statement, scope, false, false);
	else
		td_target_plan_values(statement, scope, ctes);
	return true;
}

static void
transform(TdStatement *statement, Query *query, TdScope *outside, Usage usage)
{
	int ctes = list_length(query->cteList);

	check_stack_depth();
	if (is_shell(query))
	{
		transform_feeds(statement, core_scope(query, outside));
		return;
	}
	if (!td_tables_in_query(query, true))
		return;

	TdScope *scope = core_scope(query, outside);

	if (query->commandType == CMD_SELECT && !replace_select(statement, scope, usage))
		return;
	if (query->resultRelation != 0 && !replace_in_change(statement, scope))
		return;
	if (is_shell(query))
		transform_feeds(statement, scope);
	else
		transform_subqueries(statement, scope,
							 (usage != USAGE_ALL_ROWS || query->limitCount) &&
								 !reads_all_rows(query));
	transform_ctes(statement, scope, ctes);
}

/* WHERE CURRENT OF works on a cursor over one table, provided that core scans it. */
static bool
is_updatable_cursor(const Query *query, int options)
{
	return (options & CURSOR_OPT_FAST_PLAN) != 0 && query->commandType == CMD_SELECT &&
		   list_length(query->rtable) == 1 &&
		   linitial_node(RangeTblEntry, query->rtable)->rtekind == RTE_RELATION &&
		   !reads_all_rows(query) && !query->hasWindowFuncs && !query->hasSubLinks;
}

/* Whether core's plan could run backward: one that ends in a sort, or neither joins nor groups. */
static bool
is_reversible(const Query *query)
{
	const List *from = query->jointree->fromlist;
	ListCell *cell;

	check_stack_depth();
	if (query->sortClause != NIL)
		return true;
	if (reads_all_rows(query) || query->hasWindowFuncs || list_length(from) > 1 ||
		(from != NIL && !IsA(linitial(from), RangeTblRef)))
		return false;
	foreach(cell, query->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_SUBQUERY && !is_reversible(rte->subquery))
			return false;
	}
	return true;
}

/* Core lets a cursor with such a plan go backward without SCROLL, unless told NO SCROLL. */
static bool
scrolls_by_default(const Query *query, int options)
{
	return (options & CURSOR_OPT_FAST_PLAN) != 0 && (options & CURSOR_OPT_NO_SCROLL) == 0 &&
		   query->commandType == CMD_SELECT && query->rowMarks == NIL && is_reversible(query);
}

/* The commonest lookup is recognised before any planning, to keep its latency that of core's. */
static bool
is_key_lookup(const Query *query)
{
	return list_length(query->rtable) == 1 && !query->hasSubLinks && !query->hasAggs &&
		   query->cteList == NIL &&
		   td_lookup_fixes_primary_index(linitial(query->rtable), query->jointree->quals);
}

static PlannedStmt *
plan_in_core(Query *query, const char *text, int options, ParamListInfo params)
{
	return (previous_planner ? previous_planner : standard_planner)(query, text, options, params);
}

static PlannedStmt *
plan_with_steps(TdStatement *statement, const char *text, int options)
{
	Query *query = statement->top;
	bool scrolls = scrolls_by_default(query, options);

	if (is_updatable_cursor(query, options))
		td_statement_note(statement, "the cursor can be used by WHERE CURRENT OF");
	else
		transform(statement, query, NULL, USAGE_ALL_ROWS);
	if (scrolls && statement->fragments != NIL)
		options |= CURSOR_OPT_SCROLL;

	bool wholly_replaced = is_shell(query);
	PlannedStmt *plan = plan_in_core(query, text, options, statement->bound_params);

	if (wholly_replaced)
		plan->jitFlags = PGJIT_NONE;
	td_target_finish_set(statement, plan);
	plan->invalItems = list_concat(plan->invalItems, statement->root->glob->invalItems);
	return plan;
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo params)
{
	if (!td_settings_vectorize || !OidIsValid(td_catalog_am()) ||
		!td_tables_in_query(query, false) || is_key_lookup(query))
		return plan_in_core(query, text, options, params);

	TdStatement statement = {params, td_fragment_new_root(), query};
	TdStatement *enclosing = current_statement;
	PlannedStmt *plan;

	current_statement = &statement;
	PG_TRY();
	{
		plan = plan_with_steps(&statement, text, options);
	}
	PG_FINALLY();
	{
		current_statement = enclosing;
	}
	PG_END_TRY();
	return plan;
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int options, ParamListInfo params)
{
	bool may_be_keyed = td_target_may_be_keyed(query);
	PlannedStmt *plan = plan_query(query, text, options, params);

	if (may_be_keyed)
		td_target_ship_keyed(plan);
	return plan;
}

List *
td_planner_fallback_reasons(void)
{
	return current_statement ? current_statement->reasons : NIL;
}

void
td_planner_init(void)
{
	previous_planner = planner_hook;
	planner_hook = plan_statement;
	td_node_init();
	td_move_init();
	td_target_init();
	td_statistics_init();
}
