/*
 * Waiting for calls, telling a busy node from a dead one, and cancelling.
 *
 * A call may take any time, so silence alone proves nothing.  After a fifth of tdext.node_timeout a
 * second connection asks the node for a sign of life, and must get it within the rest.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "src/compat/bynet.h"
#include "src/bynet/link_state.h"
#include "src/bynet/service.h"

#define MAX_EVENTS 32
#define CANCEL_AGAIN_MS 100

/* A wait that takes no interrupts gives a live node this many times tdext.node_timeout. */
#define SLOW_TIMEOUTS 10

/* One wait of a caller. */
typedef struct Wait
{
	TimestampTz began;
	int rounds; /* calls of td_link_waiting_hook */
} Wait;

int td_link_timeout_ms;
void (*td_link_waiting_hook)(int round);

static WaitEventSet *wait_set;

static void
update_wait_set(void)
{
	ListCell *cell;

	if (td_link_set_is_stale || wait_set == NULL)
	{
		if (wait_set != NULL)
			FreeWaitEventSet(wait_set);
		wait_set = NULL;
		td_link_set_is_stale = true;
		wait_set = td_compat_wait_set(list_length(td_link_open) + 2);
		AddWaitEventToSet(wait_set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
		if (IsUnderPostmaster)
			AddWaitEventToSet(wait_set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	}
	foreach(cell, td_link_open)
	{
		TdLink *link = lfirst(cell);

		if (td_link_set_is_stale)
			link->position =
				AddWaitEventToSet(wait_set, link->events, PQsocket(link->conn), NULL, link);
		else if (link->awaited != link->events)
			ModifyWaitEvent(wait_set, link->position, link->events, NULL);
		link->awaited = link->events;
	}
	td_link_set_is_stale = false;
}

/* Returns whether the latch was set; it is reset. */
static bool
serve_links(long timeout_ms)
{
	WaitEvent events[MAX_EVENTS];
	bool latched = false;

	for (int i = list_length(td_link_open) - 1; i >= 0; i--)
		td_link_flush(list_nth(td_link_open, i));
	update_wait_set();

	int count = WaitEventSetWait(wait_set, timeout_ms, events, MAX_EVENTS, PG_WAIT_EXTENSION);

	for (int i = 0; i < count; i++)
	{
		TdLink *link = events[i].user_data;

		if (events[i].events & WL_LATCH_SET)
		{
			ResetLatch(MyLatch);
			latched = true;
			continue;
		}

		/* Even a refusal for want of connections shows life; a socket that cannot connect does not.
		 */
		if ((events[i].events & WL_SOCKET_READABLE) && link->events & WL_SOCKET_READABLE)
		{
			link->peer->heard = GetCurrentTimestamp();
			link->peer->probed = 0;
		}
		td_link_serve(link);
	}
	return latched;
}

static void
give_up(TdLink *link)
{
	ErrorData *error = td_fault_make(
		link, "does not answer",
		psprintf("It showed no sign of life for %d ms (tdext.node_timeout).", td_link_timeout_ms));

	link->peer->probed = 0;
	for (int kind = 0; kind < TD_LINK_KINDS; kind++)
		if (link->peer->links[kind] != NULL)
			td_link_fail(link->peer->links[kind], error);
	td_fault_clear(&error);
}

static long
tick_ms(void)
{
	return Max(Min(td_link_timeout_ms / 10, DeadlockTimeout), 1);
}

/* Time in which this process did not run, and so could not go on with a probe, is not the node's.
 */
static void
excuse_nodes(TimestampTz now)
{
	static TimestampTz last;
	TimestampTz due = TimestampTzPlusMilliseconds(last, 2 * tick_ms());
	ListCell *cell;

	last = now;
	foreach(cell, td_link_open)
	{
		const TdLink *link = lfirst(cell);

		if (link->kind == TD_LINK_PROBE && link->peer->probed != 0 && now > due)
			link->peer->excused += now - due;
	}
}

/* Probes, or gives up, each node that has calls under way and has been silent since `began`. */
static void
watch_nodes(TimestampTz began, TimestampTz now)
{
	int patience = td_link_timeout_ms / 5;

	excuse_nodes(now);
	for (int i = 0; i < list_length(td_link_open); i++)
	{
		TdLink *link = list_nth(td_link_open, i);
		TdPeer *peer = link->peer;

		if (link->ncalls == 0 || link->kind == TD_LINK_PROBE ||
			!TimestampDifferenceExceeds(Max(peer->heard, began), now, patience))
			continue;
		if (peer->probed < began)
		{
			peer->probed = now;
			peer->excused = 0;
			td_call_forget(td_link_sql(td_link_of_peer(peer, TD_LINK_PROBE), "SELECT"));
		}
		else if (TimestampDifferenceExceeds(peer->probed + peer->excused, now,
											td_link_timeout_ms - patience))
			give_up(link);
	}
}

/* Sleeps until something happens. */
static void
wait_once(Wait *wait)
{
	static bool in_hook;

	if (wait->began == 0)
		wait->began = GetCurrentTimestamp();
	CHECK_FOR_INTERRUPTS();
	serve_links(tick_ms());
	CHECK_FOR_INTERRUPTS();

	TimestampTz now = GetCurrentTimestamp();

	watch_nodes(wait->began, now);
	if (td_link_waiting_hook == NULL || in_hook ||
		TimestampDifferenceMilliseconds(wait->began, now) <
			(int64) DeadlockTimeout * (wait->rounds + 1))
		return;
	in_hook = true;
	PG_TRY();
	{
		td_link_waiting_hook(wait->rounds++);
	}
	PG_FINALLY();
	{
		in_hook = false;
	}
	PG_END_TRY();
}

static void
raise_unheard(TdLink *link)
{
	if (link->unheard != NULL)
		td_fault_raise(&link->unheard);
}

static StringInfo
take_reply(TdCall *call)
{
	StringInfo reply = makeStringInfo();

	if (call->kind == TD_CALL_SQL)
		appendStringInfoString(reply, PQcmdStatus(call->result));
	else if (PQntuples(call->result) == 1 && PQnfields(call->result) == 1)
		appendBinaryStringInfo(reply, PQgetvalue(call->result, 0, 0),
							   PQgetlength(call->result, 0, 0));
	td_call_free(call);
	return reply;
}

int
td_call_wait_any(const List *calls)
{
	for (Wait wait = {0};; wait_once(&wait))
		for (int i = 0; i < list_length(calls); i++)
		{
			const TdCall *call = list_nth(calls, i);

			if (call->state == TD_CALL_DONE || call->link->unheard != NULL)
				return i;
		}
}

StringInfo
td_call_wait(TdCall *call)
{
	TdLink *link = call->link;

	for (Wait wait = {0}; call->state != TD_CALL_DONE && link->unheard == NULL;)
		wait_once(&wait);
	if (link->unheard == NULL && call->error == NULL)
		return take_reply(call);
	if (link->unheard == NULL)
		td_call_drop(call);
	else
		td_call_forget(call);
	td_fault_raise(&link->unheard);
	pg_unreachable();
}

List *
td_call_wait_all(const List *calls)
{
	List *replies = NIL;
	int done;

	for (Wait wait = {0};; wait_once(&wait))
	{
		done = 0;
		for (int i = 0; i < list_length(calls); i++)
		{
			TdCall *call = list_nth(calls, i);

			if (call->link->unheard != NULL || (call->state == TD_CALL_DONE && call->error != NULL))
				td_call_wait(call);
			done += call->state == TD_CALL_DONE;
		}
		if (done == list_length(calls))
			break;
	}
	for (int i = 0; i < done; i++)
		replies = lappend(replies, take_reply(list_nth(calls, i)));
	return replies;
}

bool
td_call_is_done(TdCall *call)
{
	if (call->state != TD_CALL_DONE && !call->link->connecting)
		td_link_serve(call->link);
	return call->state == TD_CALL_DONE || call->link->unheard != NULL;
}

bool
td_link_seems_alive(TdLink *link, int within_ms)
{
	if (link->remote_pid != 0 &&
		!TimestampDifferenceExceeds(link->peer->heard, GetCurrentTimestamp(), within_ms))
		return true;
	if (link->remote_pid != 0 && link->ncalls > 0)
		td_link_serve(link);
	return link->remote_pid != 0 && link->ncalls > 0;
}

void
td_link_drain(TdLink *link, int calls)
{
	for (Wait wait = {0}; link->ncalls > calls && link->unheard == NULL;)
		wait_once(&wait);
	raise_unheard(link);
}

void
td_link_poll(long timeout_ms)
{
	static TimestampTz began;
	static TimestampTz ended;
	TimestampTz now = GetCurrentTimestamp();

	/* Calls that follow each other closely are one wait. */
	if (TimestampDifferenceExceeds(ended, now, (int) tick_ms()))
		began = now;
	if (serve_links(Min(timeout_ms, tick_ms())) && timeout_ms == 0)
	{
		serve_links(0);
		SetLatch(MyLatch);
	}
	ended = GetCurrentTimestamp();
	watch_nodes(began, ended);
	for (int i = 0; i < list_length(td_link_all); i++)
		raise_unheard(list_nth(td_link_all, i));
}

/*
 * Serves links for a while without taking interrupts.  Closes the link if its node is dead, or its
 * time is over.  That is longer for a patient caller, until somebody tries to interrupt it.
 */
static void
wait_bounded(TdLink *link, TimestampTz began, long sleep_ms, bool patient, bool *latched)
{
	int timeouts = patient && !ProcDiePending && !QueryCancelPending ? SLOW_TIMEOUTS : 1;

	*latched |= serve_links(sleep_ms);

	TimestampTz now = GetCurrentTimestamp();

	watch_nodes(began, now);
	if (link->ncalls > 0 && TimestampDifferenceExceeds(began, now, timeouts * td_link_timeout_ms))
	{
		ErrorData *error = td_fault_make(link, "does not answer", NULL);

		td_link_fail(link, error);
		td_fault_clear(&error);
	}
}

StringInfo
td_call_try(TdCall *call, ErrorData **error)
{
	TimestampTz began = GetCurrentTimestamp();
	bool latched = false;

	while (call->state != TD_CALL_DONE)
		wait_bounded(call->link, began, tick_ms(), call->link->kind != TD_LINK_PROBE, &latched);
	if (latched)
		SetLatch(MyLatch);
	if (call->error == NULL)
		return take_reply(call);
	if (error != NULL)
		*error = td_fault_copy(call->error, CurrentMemoryContext);
	td_call_free(call);
	return NULL;
}

static TdCall *
start_cancel(const TdLink *link)
{
	StringInfoData request;

	initStringInfo(&request);
	td_service_request(&request, "link.cancel");
	pq_sendint32(&request, link->remote_pid);
	return td_link_call(td_link_of_peer(link->peer, TD_LINK_PROBE), &request);
}

/* Returns once the signals are delivered, so that they cannot hit later calls. */
static void
send_cancels(const List *links)
{
	List *calls = NIL;
	ListCell *cell, *call;

	foreach(cell, links)
	{
		const TdLink *link = lfirst(cell);

		calls =
			lappend(calls, link->ncalls > 0 && link->remote_pid != 0 ? start_cancel(link) : NULL);
	}
	forboth(cell, links, call, calls)
		if (lfirst(call) != NULL && td_call_try(lfirst(call), NULL) == NULL)
			td_link_close(lfirst(cell));
	list_free(calls);
}

void
td_link_cancel(const List *links)
{
	TimestampTz began = GetCurrentTimestamp();
	TimestampTz cancelled = began;
	int pause_ms = 20; /* a short call ends sooner than a cancel could reach it */
	bool latched = false;
	ListCell *cell;

	foreach(cell, links)
	{
		TdLink *link = lfirst(cell);

		while (link->ncalls > 0)
		{
			/* Only in a subtransaction is more lost by closing the link than by the cancel. */
			wait_bounded(link, began, pause_ms, IsSubTransaction(), &latched);
			if (link->ncalls == 0 ||
				!TimestampDifferenceExceeds(cancelled, GetCurrentTimestamp(), pause_ms))
				continue;
			send_cancels(links);
			cancelled = GetCurrentTimestamp();
			pause_ms = CANCEL_AGAIN_MS;
		}
		td_fault_clear(&link->unheard);
	}
	if (latched)
		SetLatch(MyLatch);
}

/* Only a backend of the caller's own role and database can be meant. */
static void
serve_cancel(StringInfo request, StringInfo reply)
{
	int pid = (int) pq_getmsgint(request, 4);
	const PGPROC *process = BackendPidGetProc(pid);

	if (process != NULL && process->databaseId == MyDatabaseId && process->roleId == MyProc->roleId)
		kill(pid, SIGINT);
}

void
td_wait_init(void)
{
	td_service_register("link.cancel", serve_cancel);
}
