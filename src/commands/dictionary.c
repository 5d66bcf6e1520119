/*
 * Registers Teradata's DDL, and watches PostgreSQL's utility statements for it: a CALL may leave
 * result sets, and other DDL may overtake what a note says.
 */
#include "postgres.h"

#include "access/transam.h"
#include "tcop/utility.h"

#include "src/catalog/catalog.h"
#include "src/commands/dictionary.h"
#include "src/dialect/ddl/object.h"
#include "src/dialect/ddl/statements.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/proc/result.h"

static ProcessUtility_hook_type next_utility_hook;

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	Node *statement = planned->utilityStmt;
	bool client_call = IsA(statement, CallStmt) && context == PROCESS_UTILITY_TOPLEVEL;
	bool row_follows = client_call && UtilityReturnsTuples(statement);

	/* The statement may be changed as it runs. */
	Node *watched = IsA(statement, AlterTableStmt) ||
							(IsA(statement, ViewStmt) && ((ViewStmt *) statement)->replace)
						? copyObject(statement)
						: NULL;

	if (client_call)
		td_result_discard(0, false);
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		planned, text, read_only_tree, context, parameters, environment, receiver, completion);
	if (client_call)
		td_result_deliver(row_follows);
	else if (watched && IsA(watched, ViewStmt) && td_catalog_present())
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
}
