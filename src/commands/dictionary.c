/*
 * Registers Teradata's DDL, and watches PostgreSQL's utility statements for it: a CALL may leave
 * result sets, and other DDL may overtake what a note says.  Also steers the plans of queries
 * on the DBC views.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/commands/dictionary.h"
#include "src/dialect/ddl/object.h"
#include "src/dialect/ddl/statements.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/proc/invocation.h"

static ProcessUtility_hook_type next_utility_hook;
static planner_hook_type next_planner_hook;

static bool
reads_dictionary(Node *node, void *context)
{
	if (!node)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, reads_dictionary, context,
								 QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, reads_dictionary, context);

	const RangeTblEntry *entry = (const RangeTblEntry *) node;

	return entry->relkind == RELKIND_VIEW && entry->relid >= FirstNormalObjectId &&
		   get_rel_namespace(entry->relid) == get_namespace_oid("dbc", true);
}

static bool
may_hold_view(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
			return true;
	return query->hasSubLinks || query->cteList != NIL;
}

/*
 * The columns of a DBC view have no statistics, so any filter is taken to leave one row.  A nested
 * loop between two views would then compute the inner one again for each table.
 */
static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	planner_hook_type plan = next_planner_hook ? next_planner_hook : standard_planner;

	if (!may_hold_view(query) || !reads_dictionary((Node *) query, NULL) || !td_catalog_present())
		return plan(query, text, options, parameters);

	int level = NewGUCNestLevel();

	set_config_option("enable_nestloop", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
					  0, false);
	set_config_option("jit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);

	PlannedStmt *planned = plan(query, text, options & ~CURSOR_OPT_PARALLEL_OK, parameters);

	AtEOXact_GUC(true, level);
	return planned;
}

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	ProcessUtility_hook_type process =
		next_utility_hook ? next_utility_hook : standard_ProcessUtility;
	Node *statement = planned->utilityStmt;

	if (IsA(statement, CallStmt))
	{
		TdInvocation invocation;

		td_invocation_enter(&invocation, context == PROCESS_UTILITY_TOPLEVEL);
		PG_TRY();
		{
			process(planned, text, read_only_tree, context, parameters, environment, receiver,
					completion);
		}
		PG_FINALLY();
		{
			td_invocation_leave(&invocation);
		}
		PG_END_TRY();
		if (context == PROCESS_UTILITY_TOPLEVEL)
			td_invocation_answer(&invocation, (CallStmt *) statement, completion);
		return;
	}

	/* The statement may be changed as it runs. */
	Node *watched = IsA(statement, AlterTableStmt) ||
							(IsA(statement, ViewStmt) && ((ViewStmt *) statement)->replace)
						? copyObject(statement)
						: NULL;

	process(planned, text, read_only_tree, context, parameters, environment, receiver, completion);
	if (watched && IsA(watched, ViewStmt) && td_catalog_present())
		td_view_after_replace((ViewStmt *) watched);
	else if (watched && td_catalog_present())
		td_table_after_alter((AlterTableStmt *) watched);
}

void
td_dictionary_init(void)
{
	td_statements_init();
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	next_planner_hook = planner_hook;
	planner_hook = plan_query;
}
