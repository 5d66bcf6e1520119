/*
 * The rounds of the resolver.
 *
 * A round is one transaction, and lasts until every node has answered or failed once.  A frozen
 * node takes tdext.node_timeout to fail, so the others go on being surveyed meanwhile; what is left
 * of those surveys is forgotten with the transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "src/base/worker.h"
#include "src/bynet/service.h"
#include "src/txn/deadlock.h"
#include "src/txn/decision.h"
#include "src/txn/launcher.h"
#include "src/txn/resolver.h"
#include "src/txn/view.h"

#define SURVEY_MS 1000
#define FORGET_MS 10000
#define REST_MS 10		   /* the least pause between rounds */
#define REPLICATION_MS 200 /* how long a survey waits for synchronous standbys */

typedef struct Survey
{
	const TdMember *member;
	TdLink *link;
	TdCall *call; /* NULL unless it is under way */
	TimestampTz sent;
	const TdView *view; /* of the PE just before that */
	bool first;			/* of this round */
} Survey;

void (*td_resolver_round_hook)(const TimestampTz *silent_since);

static TimestampTz silent_since[TD_MAX_NODES + 1];

/* Node n holds no prepared transaction from before finished[n], and never will. */
static uint64 finished[TD_MAX_NODES + 1];
static bool has_finished_more;

/* For closing the links of nodes that have been dropped. */
static TdLink *links[TD_MAX_NODES + 1];

PGDLLEXPORT void td_resolver_main(Datum database);

static void
send_survey(Survey *survey)
{
	StringInfoData request;

	InvalidateCatalogSnapshot();
	initStringInfo(&request);
	td_service_request(&request, "txn.survey");
	pq_sendint64(&request, td_view_horizon());
	survey->view = td_view_now();
	survey->sent = GetCurrentTimestamp();
	survey->link = links[survey->member->id] = td_link_get(survey->member, TD_LINK_SIDE);
	survey->call = td_link_call(survey->link, &request);
	InvalidateCatalogSnapshot();
}

/* Whether all that has committed so far reaches the synchronous standbys soon. */
static bool
await_replication(void)
{
	XLogRecPtr end = GetFlushRecPtr(NULL);

	for (int waited = 0; waited < REPLICATION_MS; waited += REST_MS)
	{
		if (td_decision_is_replicated(end))
			return true;
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, REST_MS, PG_WAIT_EXTENSION);
	}
	return false;
}

/* Returns whether the node has finished the transaction, which is not live. */
static bool
resolve(const Survey *survey, TdTicket ticket, bool *standbys_lag)
{
	bool commit = td_decision_is_commit(ticket);
	ErrorData *error;

	if (commit && (*standbys_lag || (*standbys_lag = !await_replication())))
		return false;
	if (td_call_try(td_decision_send(survey->link, ticket, commit), &error) == NULL)
	{
		ereport(LOG, (errmsg("could not finish transaction " UINT64_FORMAT " on node \"%s\": %s",
							 ticket.xid, survey->member->name, error->message)));
		return false;
	}
	ereport(DEBUG1, (errmsg_internal("%s transaction " UINT64_FORMAT " on node \"%s\"",
									 commit ? "committed" : "rolled back", ticket.xid,
									 survey->member->name)));
	return true;
}

static void
resolve_listed(const Survey *survey, StringInfo tickets)
{
	const TdView *now = td_view_now();
	uint64 before = survey->view->xmin;
	bool standbys_lag = false;

	while (tickets->cursor < tickets->len)
	{
		TdTicket ticket = td_ticket_get(tickets);

		/* Then its session has most likely finished it; the next survey will tell. */
		bool has_just_ended =
			td_view_hides(survey->view, ticket.xid) && !td_view_hides(now, ticket.xid);

		CHECK_FOR_INTERRUPTS();
		if (has_just_ended || td_decision_is_live(ticket) ||
			!resolve(survey, ticket, &standbys_lag))
			before = Min(before, ticket.xid);
	}
	if (standbys_lag)
		ereport(LOG, (errmsg("commits on node \"%s\" are waiting for a synchronous standby",
							 survey->member->name)));
	has_finished_more |= finished[survey->member->id] != before;
	finished[survey->member->id] = before;
}

static void
take_survey(Survey *survey)
{
	TimestampTz *silent = &silent_since[survey->member->id];
	ErrorData *error;
	StringInfo tickets = td_call_try(survey->call, &error);

	survey->call = NULL;
	survey->first = false;
	if (tickets == NULL && *silent == 0)
	{
		ereport(LOG,
				(errmsg("could not survey node \"%s\": %s", survey->member->name, error->message),
				 error->detail ? errdetail_internal("%s", error->detail) : 0));
		*silent = survey->sent;
	}
	if (tickets == NULL)
		return;
	*silent = 0;
	resolve_listed(survey, tickets);
	InvalidateCatalogSnapshot();
}

/* The nodes that can be expected to answer at once. */
static List *
responsive_nodes(const Survey *surveys, int count)
{
	List *members = NIL;

	for (int i = 0; i < count; i++)
		if (silent_since[surveys[i].member->id] == 0 &&
			(surveys[i].call == NULL ||
			 !TimestampDifferenceExceeds(surveys[i].sent, GetCurrentTimestamp(), SURVEY_MS)))
			members = lappend(members, (TdMember *) surveys[i].member);
	return members;
}

/* Takes the answers that have come, and sends what is due.  Returns whether the round goes on. */
static bool
tend_surveys(Survey *surveys, int count)
{
	bool round_goes_on = false;

	for (int i = 0; i < count; i++)
	{
		if (surveys[i].call != NULL && td_call_is_done(surveys[i].call))
			take_survey(&surveys[i]);
		round_goes_on |= surveys[i].first;
	}
	for (int i = 0; i < count; i++)
	{
		if (round_goes_on && surveys[i].call == NULL &&
			TimestampDifferenceExceeds(surveys[i].sent, GetCurrentTimestamp(), SURVEY_MS))
			send_survey(&surveys[i]);
	}
	return round_goes_on;
}

static void
survey_nodes(const List *members)
{
	int count = list_length(members);
	Survey *surveys = palloc(count * sizeof(Survey));

	for (int i = 0; i < count; i++)
	{
		surveys[i] = (Survey){.member = list_nth(members, i), .first = true};
		send_survey(&surveys[i]);
	}
	for (;;)
	{
		if (td_deadlock_is_asked())
			td_deadlock_search(responsive_nodes(surveys, count));
		if (!tend_surveys(surveys, count))
			break;
		td_link_poll(SURVEY_MS / 10);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
forget_dropped_nodes(void)
{
	for (int node = 1; node <= TD_MAX_NODES; node++)
		if (links[node] != NULL && td_member_find(node) == NULL)
		{
			td_link_close(links[node]);
			links[node] = NULL;
			silent_since[node] = 0;
			finished[node] = 0;
			has_finished_more = true;
		}
}

static void
forget_decisions(void)
{
	static TimestampTz last;

	if (!has_finished_more || !TimestampDifferenceExceeds(last, GetCurrentTimestamp(), FORGET_MS))
		return;
	td_decision_forget(finished);
	has_finished_more = false;
	last = GetCurrentTimestamp();
}

/* Returns whether the database has nodes. */
static bool
run_round(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();

	List *members = td_member_list();

	forget_dropped_nodes();
	if (members != NIL)
	{
		td_launcher_settle();
		survey_nodes(members);
		forget_decisions();
	}
	CommitTransactionCommand();
	if (members != NIL && td_resolver_round_hook != NULL)
	{
		StartTransactionCommand();
		td_resolver_round_hook(silent_since);
		CommitTransactionCommand();
	}
	pgstat_report_stat(false);
	return members != NIL;
}

static void
nap(void)
{
	TimestampTz began = GetCurrentTimestamp();

	for (;;)
	{
		long slept = TimestampDifferenceMilliseconds(began, GetCurrentTimestamp());
		long wanted = td_launcher_is_woken() ? REST_MS : SURVEY_MS;

		if (slept >= wanted)
			return;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, wanted - slept,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

void
td_resolver_main(Datum database)
{
	td_worker_start(DatumGetObjectId(database));
	td_worker_add_status(PROC_IS_AUTOVACUUM);
	for (;;)
	{
		td_launcher_check_in();
		if (!run_round() && td_launcher_retire())
			return;
		nap();
		td_worker_reload_settings();
	}
}
