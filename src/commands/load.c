/*
 * The hooks that hand statements to the bulk loader.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "src/compat/session.h"
#include "src/catalog/catalog.h"
#include "src/store/container.h"
#include "src/write/load.h"
#include "src/dispatch/change_keyed.h"
#include "src/dispatch/load.h"
#include "src/commands/load.h"
#include "src/commands/load_copy.h"
#include "src/commands/load_query.h"

static ProcessUtility_hook_type next_utility;
static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *dest, QueryCompletion *completion)
{
	uint64 rows;

	if (IsA(statement->utilityStmt, CopyStmt) &&
		td_copy_try((const CopyStmt *) statement->utilityStmt, text, &rows))
	{
		if (completion != NULL)
			SetQueryCompletion(completion, CMDTAG_COPY, rows);
		return;
	}
	next_utility(statement, text, read_only_tree, context, params, environment, dest, completion);
}

static void
executor_start(QueryDesc *query, int flags)
{
	next_start(query, flags);
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	if (query->operation == CMD_INSERT)
		td_query_divert_insert(query);
}

/* Only now is it known where EXECUTE sends its rows, and that there is no WITH NO DATA. */
static void
executor_run(QueryDesc *query, ScanDirection direction, uint64 count TD_EXECUTE_ONCE_PARAMETER)
{
	PlannedStmt *planned = query->plannedstmt;
	bool creates = query->dest->mydest == DestIntoRel;

	if (creates && ScanDirectionIsForward(direction) && td_catalog_present())
		td_query_divert_creation(query);

	/* The plan may be a cached one, which must not change. */
	if (planned->parallelModeNeeded && td_load_plan_needs_leader(planned, creates))
	{
		query->plannedstmt = MemoryContextAlloc(query->estate->es_query_cxt, sizeof(PlannedStmt));
		*query->plannedstmt = *planned;
		query->plannedstmt->parallelModeNeeded = false;
	}
	next_run(query, direction, count TD_EXECUTE_ONCE_ARGUMENT);
	query->plannedstmt = planned;
}

void
td_load_init(void)
{
	DefineCustomIntVariable("tdext.load_min_rows",
							"The fewest rows that a statement loads straight into containers.",
							"Fewer rows go to the delta, and are packed later.", &td_load_min_rows,
							1000, 1, TD_CONTAINER_MAX_ROWS, PGC_USERSET, 0, NULL, NULL, NULL);

	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
	next_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = executor_start;
	next_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = executor_run;
	td_query_load_init();
	td_spread_init();
	td_change_init();
	td_keyed_init();
}
