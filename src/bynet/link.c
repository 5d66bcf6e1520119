/*
 * Connecting links, sending their calls through libpq's pipeline, and reading the replies.
 * Nothing here waits.
 */
#include "postgres.h"

#include <poll.h>

#include "access/xact.h"
#include "catalog/pg_type_d.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "src/bynet/admission.h"
#include "src/bynet/hello.h"
#include "src/bynet/link_state.h"
#include "src/bynet/service.h"

#define STATEMENT_NAME "call"

MemoryContext td_link_context;
List *td_link_all;
List *td_link_open;
bool td_link_set_is_stale;

static TdPeer *peers[TD_MAX_NODES + 1];
static dlist_head all_calls = DLIST_STATIC_INIT(all_calls);
static uint64 generations;
static uint64 transactions = 1;

void
td_call_free(TdCall *call)
{
	dlist_delete(&call->in_all);
	PQclear(call->result);
	td_fault_clear(&call->error);
	pfree(call);
}

static void
finish(TdCall *call)
{
	TdLink *link = call->link;

	dlist_delete(&call->in_link);
	link->ncalls--;
	call->state = TD_CALL_DONE;
	if (call->payload != NULL)
		pfree(call->payload);
	if (call->dropped)
		td_call_drop(call);
}

static TdCall *
oldest_call(TdLink *link)
{
	return link->ncalls > 0 ? dlist_head_element(TdCall, in_link, &link->calls) : NULL;
}

void
td_link_fail(TdLink *link, const ErrorData *error)
{
	ErrorData *cause = td_fault_copy(error, td_link_context);

	td_fault_clear(&link->first_error);
	link->first_error = cause;
	if (link->conn != NULL)
	{
		PQfinish(link->conn);
		ReleaseExternalFD();
		td_link_open = list_delete_ptr(td_link_open, link);
		td_link_set_is_stale = true;
	}
	link->conn = NULL;
	link->generation = link->remote_pid = 0;
	link->connecting = link->needs_sync = false;
	for (TdCall *call; (call = oldest_call(link)) != NULL; finish(call))
		if (call->error == NULL)
			call->error = td_fault_copy(cause, td_link_context);
}

static void
fail_with(TdLink *link, const char *problem, const char *detail)
{
	ErrorData *error = td_fault_make(link, problem, detail);

	td_link_fail(link, error);
	td_fault_clear(&error);
}

static void
fail_connection(TdLink *link)
{
	fail_with(link, link->connecting ? "cannot be reached" : "closed the connection",
			  PQerrorMessage(link->conn));
}

void
td_link_close(TdLink *link)
{
	if (link->conn != NULL)
		fail_with(link, "was disconnected", NULL);
	td_fault_clear(&link->unheard);
}

static bool
send_statement(TdCall *call, const char *payload)
{
	PGconn *conn = call->link->conn;
	const Oid type = BYTEAOID;
	const int binary = 1;

	if (call->kind == TD_CALL_PREPARE)
		return PQsendPrepare(conn, STATEMENT_NAME, payload, 1, &type);
	if (call->kind == TD_CALL_SQL)
		return PQsendQueryParams(conn, payload, 0, NULL, NULL, NULL, NULL, 0);
	return PQsendQueryPrepared(conn, STATEMENT_NAME, 1, &payload, &call->length, &binary, binary);
}

static void
push_output(TdLink *link)
{
	int left = PQflush(link->conn);

	if (left < 0)
		fail_connection(link);
	else
		link->events = WL_SOCKET_READABLE | (left > 0 ? WL_SOCKET_WRITEABLE : 0);
}

static void
send_call(TdCall *call, const char *payload)
{
	TdLink *link = call->link;

	call->state = TD_CALL_SENT;
	if (!send_statement(call, payload) || (call->syncs && !PQpipelineSync(link->conn)))
		fail_connection(link);
	else if (call->syncs)
		push_output(link);
}

static TdCall *
add_call(TdLink *link, TdCallKind kind, const char *payload, int length, bool syncs)
{
	TdCall *call = MemoryContextAllocZero(td_link_context, sizeof(TdCall));

	*call = (TdCall){.link = link,
					 .kind = kind,
					 .syncs = syncs,
					 .length = length,
					 .owner = GetCurrentSubTransactionId()};
	if (link->connecting)
		call->payload = memcpy(MemoryContextAlloc(td_link_context, length), payload, length);
	dlist_push_tail(&all_calls, &call->in_all);
	dlist_push_tail(&link->calls, &call->in_link);
	link->ncalls++;
	link->needs_sync = !syncs;
	if (link->conn == NULL)
		td_link_fail(link, link->first_error);
	else if (!link->connecting)
		send_call(call, payload);
	return call;
}

TdCall *
td_link_call(TdLink *link, const StringInfoData *request)
{
	return add_call(link, TD_CALL_REQUEST, request->data, request->len, true);
}

TdCall *
td_link_sql(TdLink *link, const char *statement)
{
	return add_call(link, TD_CALL_SQL, statement, (int) strlen(statement) + 1, true);
}

TdCall *
td_link_queue_sql(TdLink *link, const char *statement)
{
	return add_call(link, TD_CALL_SQL, statement, (int) strlen(statement) + 1, false);
}

void
td_link_flush(TdLink *link)
{
	if (!link->needs_sync)
		return;
	link->needs_sync = false;
	dlist_tail_element(TdCall, in_link, &link->calls)->syncs = true;
	if (link->connecting)
		return;
	if (PQpipelineSync(link->conn))
		push_output(link);
	else
		fail_connection(link);
}

void
td_call_drop(TdCall *call)
{
	call->dropped = true;
	if (call->state != TD_CALL_DONE)
		return;
	if (!call->quiet && call->link->unheard == NULL)
	{
		call->link->unheard = call->error;
		call->error = NULL;
	}
	td_call_free(call);
}

void
td_call_forget(TdCall *call)
{
	call->quiet = true;
	td_call_drop(call);
}

static void
ignore_notice(void *argument, const PGresult *notice)
{
}

static void
start_connecting(TdLink *link, const StringInfoData *hello)
{
	const char *prepared = "SELECT tdext.node_call($1)";
	const char *keys[] = {"options", "keepalives_idle", "keepalives_interval",
						  "dbname",	 "client_encoding", "application_name",
						  NULL};
	const char *values[] = {"-c tdext.dialect=postgres", "5",	  "5", link->peer->member.conninfo,
							GetDatabaseEncodingName(),	 "tdext", NULL};
	MemoryContext caller = MemoryContextSwitchTo(td_link_context);
	bool has_descriptor = AcquireExternalFD();

	td_fault_clear(&link->first_error);
	link->conn = has_descriptor ? PQconnectStartParams(keys, values, true) : NULL;
	if (link->conn != NULL)
		td_link_open = lappend(td_link_open, link);
	else if (has_descriptor)
		ReleaseExternalFD();
	MemoryContextSwitchTo(caller);

	link->connecting = true;
	link->events = WL_SOCKET_WRITEABLE;
	link->generation = ++generations;
	td_link_set_is_stale = true;
	if (link->conn == NULL)
		fail_with(link, "cannot be reached", "This process has too many open files.");
	else if (PQstatus(link->conn) == CONNECTION_BAD)
		fail_connection(link);
	else
	{
		PQsetNoticeReceiver(link->conn, ignore_notice, NULL);
		td_call_forget(
			add_call(link, TD_CALL_PREPARE, prepared, (int) strlen(prepared) + 1, false));
		td_call_forget(add_call(link, TD_CALL_HELLO, hello->data, hello->len, true));
	}
}

static void
go_on_connecting(TdLink *link)
{
	PostgresPollingStatusType status = PQconnectPoll(link->conn);
	dlist_iter iterator;

	td_link_set_is_stale = true;
	if (status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING)
	{
		link->events = status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
		return;
	}
	if (status != PGRES_POLLING_OK || PQsetnonblocking(link->conn, true) != 0 ||
		!PQenterPipelineMode(link->conn))
	{
		fail_connection(link);
		return;
	}
	link->connecting = false;
	dlist_foreach(iterator, &link->calls)
	{
		TdCall *call = dlist_container(TdCall, in_link, iterator.cur);

		send_call(call, call->payload);
		if (link->conn == NULL)
			return;
	}
}

/* A statement that failed only because an earlier one did gets that one's error. */
static void
note_failure(TdCall *call, const PGresult *result)
{
	TdLink *link = call->link;
	ErrorData *error = td_fault_from_result(link, result);
	bool follows = PQresultStatus(result) == PGRES_PIPELINE_ABORTED ||
				   error->sqlerrcode == ERRCODE_IN_FAILED_SQL_TRANSACTION;

	if (follows && link->first_error != NULL)
		td_fault_clear(&error);
	else
	{
		td_fault_clear(&link->first_error);
		link->first_error = error;
	}
	if (call->kind == TD_CALL_PREPARE || call->kind == TD_CALL_HELLO)
	{
		int code = link->first_error->sqlerrcode;

		error = td_fault_make(link, "refused the connection", link->first_error->message);
		error->sqlerrcode = code;
		if (link->first_error->hint != NULL)
			error->hint = MemoryContextStrdup(td_link_context, link->first_error->hint);
		td_link_fail(link, error);
		td_fault_clear(&error);
	}
	else if (call->error == NULL)
		call->error = td_fault_copy(link->first_error, td_link_context);
}

static void
take_result(TdCall *call, PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);

	if (status == PGRES_PIPELINE_SYNC)
		finish(call);
	else if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK)
		note_failure(call, result);
	else if (call->kind == TD_CALL_HELLO)
	{
		call->link->remote_pid = PQbackendPID(call->link->conn);
		td_hello_take_reply(call->link->peer->member.id, PQgetvalue(result, 0, 0),
							PQgetlength(result, 0, 0));
	}
	else if (call->result == NULL)
	{
		call->result = result;
		return;
	}
	PQclear(result);
}

static void
take_results(TdLink *link)
{
	for (TdCall *call; (call = oldest_call(link)) != NULL && !PQisBusy(link->conn);)
	{
		PGresult *result = PQgetResult(link->conn);

		if (result != NULL)
			take_result(call, result);
		else if (PQstatus(link->conn) == CONNECTION_BAD)
			break;
		else if (link->ncalls == 1 && link->needs_sync)
			td_link_flush(link);
		else if (!call->syncs) /* otherwise its transaction may yet fail to commit */
			finish(call);
	}
}

void
td_link_serve(TdLink *link)
{
	if (link->connecting)
	{
		go_on_connecting(link);
		return;
	}

	bool readable = PQconsumeInput(link->conn);

	take_results(link);
	if (link->conn == NULL)
		return;
	if (!readable || PQstatus(link->conn) == CONNECTION_BAD)
		fail_connection(link);
	else if (link->events & WL_SOCKET_WRITEABLE)
		push_output(link);
}

static bool
has_hung_up(const TdLink *link)
{
	struct pollfd socket = {.fd = PQsocket(link->conn), .events = POLLRDHUP};

	return !link->connecting && poll(&socket, 1, 0) > 0;
}

static TdLink *
find_link(TdPeer *peer, int kind)
{
	if (peer->links[kind] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(td_link_context);
		TdLink *link = palloc(sizeof(TdLink));

		*link = (TdLink){.peer = peer, .kind = kind};
		dlist_init(&link->calls);
		td_link_all = lappend(td_link_all, link);
		peer->links[kind] = link;
		MemoryContextSwitchTo(caller);
	}
	return peer->links[kind];
}

TdLink *
td_link_of_peer(TdPeer *peer, int kind)
{
	TdLink *link = find_link(peer, kind);

	if (link->conn != NULL && link->checked_in != transactions && has_hung_up(link))
		td_link_close(link);
	link->checked_in = transactions;
	if (link->conn == NULL)
		start_connecting(link, td_hello_request(peer->member.id, TD_HELLO_SERVE));
	return link;
}

static void
close_peer(TdPeer *peer)
{
	for (int kind = 0; kind < TD_LINK_KINDS; kind++)
		if (peer->links[kind] != NULL)
			td_link_close(peer->links[kind]);
}

static TdPeer *
find_peer(const TdMember *member)
{
	TdPeer *peer = peers[member->id];

	if (peer != NULL && strcmp(peer->member.conninfo, member->conninfo) == 0 &&
		strcmp(peer->member.name, member->name) == 0)
		return peer;
	if (peer == NULL)
		peer = MemoryContextAllocZero(td_link_context, sizeof(TdPeer));
	close_peer(peer);
	peer->member = (TdMember){.id = member->id,
							  .name = MemoryContextStrdup(td_link_context, member->name),
							  .conninfo = MemoryContextStrdup(td_link_context, member->conninfo)};
	return peers[member->id] = peer;
}

TdLink *
td_link_get(const TdMember *member, TdLinkKind kind)
{
	if (kind == TD_LINK_SESSION)
		td_admission_enter();
	return td_link_of_peer(find_peer(member), kind);
}

void
td_link_greet(const TdMember *member, TdHelloPurpose purpose)
{
	TdPeer *peer = find_peer(member);
	TdLink *link = find_link(peer, TD_LINK_SIDE);

	td_link_close(link);
	start_connecting(link, td_hello_request(member->id, purpose));
	td_call_wait(td_link_sql(link, "SELECT"));
	td_link_close(link);
}

uint64
td_link_generation(const TdLink *link)
{
	return link->generation;
}

int
td_link_pending(const TdLink *link)
{
	return link->ncalls;
}

int
td_link_remote_pid(const TdLink *link)
{
	return link->remote_pid;
}

void
td_link_put_member(StringInfo message, const TdMember *member)
{
	pq_sendbyte(message, member->id);
	td_service_put_string(message, member->name);
	td_service_put_string(message, member->conninfo);
}

TdMember *
td_link_get_member(StringInfo message)
{
	TdMember *member = palloc0(sizeof(TdMember));

	member->id = td_service_get_node(message);
	member->name = pstrdup(td_service_get_string(message));
	member->conninfo = pstrdup(td_service_get_string(message));
	return member;
}

/* Gives up the calls of a subtransaction and its children: all, or those on side links. */
static void
abandon_calls(SubTransactionId owner, bool all)
{
	dlist_mutable_iter iterator;
	ListCell *cell;

	dlist_foreach_modify(iterator, &all_calls)
	{
		TdCall *call = dlist_container(TdCall, in_all, iterator.cur);

		if (all || (call->owner >= owner && call->link->kind != TD_LINK_SESSION && call->dropped))
			td_call_forget(call);
	}
	foreach(cell, td_link_all)
		if (all || ((TdLink *) lfirst(cell))->kind != TD_LINK_SESSION)
			td_fault_clear(&((TdLink *) lfirst(cell))->unheard);
}

static void
end_transaction(XactEvent event, void *argument)
{
	bool aborted = event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT;

	if (generations == 0 || event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_PARALLEL_PRE_COMMIT)
		return;
	transactions++;
	abandon_calls(InvalidSubTransactionId, true);

	bool stays = td_admission_stay();

	for (int i = list_length(td_link_open) - 1; i >= 0; i--)
	{
		TdLink *link = list_nth(td_link_open, i);

		if (!stays || link->kind == TD_LINK_PROBE ||
			(aborted && link->kind == TD_LINK_SIDE && link->ncalls > 0))
			td_link_close(link);
		else
			td_link_flush(link);
	}
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && generations > 0)
		abandon_calls(id, false);
}

void
td_link_init(void)
{
	td_link_context =
		AllocSetContextCreate(TopMemoryContext, "tdext links", ALLOCSET_DEFAULT_SIZES);
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
