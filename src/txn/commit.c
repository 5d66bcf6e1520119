/*
 * What the end of the PE's transaction or subtransaction does on the nodes.
 *
 * Nothing after the PE's own commit may raise an error.  A node that cannot be told then is left to
 * the resolver.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "libpq/pqformat.h"
#include "tcop/utility.h"
#include "utils/memutils.h"

#include "src/bynet/service.h"
#include "src/txn/commit.h"
#include "src/txn/deadlock.h"
#include "src/txn/decision.h"
#include "src/txn/launcher.h"
#include "src/txn/participant.h"
#include "src/txn/remote.h"
#include "src/txn/stall.h"
#include "src/txn/view.h"

#define MAX_HOOKS 16

static struct
{
	TdCommitStage stage;
	void (*run)(void);
} hooks[MAX_HOOKS];
static int nhooks;

/* Its xid is 0 until nodes may be prepared. */
static TdTicket ticket;

static ProcessUtility_hook_type next_utility;

void
td_commit_register_hook(TdCommitStage stage, void (*hook)(void))
{
	int place = nhooks++;

	if (nhooks > MAX_HOOKS)
		elog(ERROR, "too many commit hooks");
	for (; place > 0 && hooks[place - 1].stage > stage; place--)
		hooks[place] = hooks[place - 1];
	hooks[place].stage = stage;
	hooks[place].run = hook;
}

static void
prepare_nodes(const List *nodes)
{
	uint64 cluster = td_member_cluster_id();
	List *calls = NIL;
	StringInfoData request;
	ListCell *cell;

	ticket = td_decision_begin();
	initStringInfo(&request);
	td_service_request(&request, "txn.prepare");
	td_ticket_put(&request, ticket);
	pq_sendint64(&request, td_view_horizon());
	foreach(cell, nodes)
	{
		int node = lfirst_int(cell);
		char *statement =
			psprintf("PREPARE TRANSACTION '%s'", td_ticket_gid(ticket, cluster, node));

		/* In a failed transaction the statement only rolls back, but the call before it fails. */
		calls = lappend(calls, td_remote_call(node, &request, (TdRemoteAccess){.resumes = true}));
		calls = lappend(calls, td_link_sql(td_participant_find(node)->link, statement));
	}
	td_call_wait_all(calls);
}

static void
before_commit(void)
{
	td_remote_flush();
	if (td_participants == NIL || td_remote_written_nodes() == NIL)
		return;
	for (int i = 0; i < nhooks; i++)
	{
		hooks[i].run();
		td_remote_flush();
	}

	List *nodes = td_remote_written_nodes();

	td_stall_at(TD_STEP_BEFORE_PREPARE);
	prepare_nodes(nodes);
	td_decision_record(ticket, nodes);
	td_stall_at(TD_STEP_AFTER_PREPARE);
}

static void
await_commit(TdCall *call)
{
	ErrorData *error;

	if (td_call_try(call, &error) != NULL)
		return;
	ereport(WARNING, (errcode(error->sqlerrcode), errmsg_internal("%s", error->message),
					  errdetail("The transaction has committed. The node will complete it as soon "
								"as it can.")));
	td_launcher_wake_resolver();
}

static void
commit_nodes(void)
{
	List *calls = NIL;
	ListCell *cell;

	td_stall_at(TD_STEP_AFTER_DECISION);

	/* The wait for a synchronous standby can be cancelled. */
	if (!td_decision_is_replicated(XactLastCommitEnd))
	{
		td_launcher_wake_resolver();
		return;
	}
	foreach(cell, td_participants)
	{
		const TdParticipant *participant = lfirst(cell);

		if (participant->wrote_level == 0)
			continue;
		calls = lappend(calls, td_decision_send(participant->link, ticket, true));
		td_stall_at(TD_STEP_AFTER_FIRST_COMMIT);
	}
	foreach(cell, calls)
		await_commit(lfirst(cell));
}

static void
dismiss_readers(void)
{
	ListCell *cell;

	foreach(cell, td_participants)
		if (((TdParticipant *) lfirst(cell))->wrote_level == 0)
			td_participant_dismiss(lfirst(cell));
}

static void
await_rollbacks(List *calls)
{
	ListCell *cell;

	foreach(cell, calls)
		if (lfirst(cell) != NULL)
			td_call_try(lfirst(cell), NULL);
	list_free(calls);
}

static void
abort_nodes(void)
{
	List *calls = NIL;
	ListCell *cell;

	td_participant_cancel(td_participants);
	foreach(cell, td_participants)
	{
		TdParticipant *participant = lfirst(cell);

		calls = lappend(calls, td_participant_abort(participant));
		if (ticket.xid != 0 && participant->wrote_level != 0)
			calls = lappend(calls, td_decision_send(participant->link, ticket, false));
	}
	await_rollbacks(calls);
	if (ticket.xid != 0)
		td_launcher_wake_resolver();
}

/* After the user's PREPARE TRANSACTION, the ticket stays live until the PE's has been finished. */
static void
follow_event(XactEvent event)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		before_commit();
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_PARALLEL_PRE_COMMIT)
		return;

	bool aborts = event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT;

	td_remote_at_end_of_level(1, !aborts);
	if (td_participants == NIL)
		return;
	if (aborts)
		abort_nodes();
	else
		dismiss_readers();
	if (event == XACT_EVENT_COMMIT && ticket.xid != 0)
		commit_nodes();
	ticket.xid = 0;
	td_participant_forget_all();
	td_deadlock_withdraw();
}

/* A procedure commits in its own memory context, which outlasts any number of transactions. */
static void
end_transaction(XactEvent event, void *argument)
{
	MemoryContext caller = CurrentMemoryContext;

	if (event != XACT_EVENT_ABORT && event != XACT_EVENT_PARALLEL_ABORT)
		MemoryContextSwitchTo(TopTransactionContext);
	follow_event(event);
	MemoryContextSwitchTo(caller);
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	int level = GetCurrentTransactionNestLevel();
	List *calls = NIL;
	ListCell *cell;

	if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB)
		return;
	td_remote_at_end_of_level(level, event == SUBXACT_EVENT_COMMIT_SUB);
	if (event == SUBXACT_EVENT_ABORT_SUB)
		td_participant_cancel_level(level);
	foreach(cell, td_participants)
	{
		if (event == SUBXACT_EVENT_COMMIT_SUB)
			td_participant_commit_level(lfirst(cell), level);
		else
			calls = lappend(calls, td_participant_abort_level(lfirst(cell), level));
	}
	await_rollbacks(calls);
	foreach(cell, td_participants)
		if (event == SUBXACT_EVENT_ABORT_SUB)
			td_participant_leave_level(lfirst(cell), level);
	td_deadlock_withdraw();
}

/* The resolver carries the outcome of a user's prepared transaction to the nodes. */
static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *dest, QueryCompletion *completion)
{
	const TransactionStmt *control = (TransactionStmt *) statement->utilityStmt;
	bool finishes =
		IsA(control, TransactionStmt) && (control->kind == TRANS_STMT_COMMIT_PREPARED ||
										  control->kind == TRANS_STMT_ROLLBACK_PREPARED);

	next_utility(statement, text, read_only_tree, context, params, environment, dest, completion);
	if (finishes)
		td_launcher_wake_resolver();
}

void
td_commit_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
	next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
