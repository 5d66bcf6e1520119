/*
 * Sending the calls of a link through libpq's pipeline, and reading the replies.  Nothing here
 * waits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type_d.h"
#include "storage/latch.h"

#include "src/bynet/hello.h"
#include "src/bynet/link_state.h"

#define STATEMENT_NAME "call"

static dlist_head all_calls = DLIST_STATIC_INIT(all_calls);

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
td_call_fail_all(TdLink *link)
{
	for (TdCall *call; (call = oldest_call(link)) != NULL; finish(call))
		if (call->error == NULL)
			call->error = td_fault_copy(link->first_error, td_link_context);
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
		td_link_fail_connection(link);
	else
		link->events = WL_SOCKET_READABLE | (left > 0 ? WL_SOCKET_WRITEABLE : 0);
}

static void
send_call(TdCall *call, const char *payload)
{
	TdLink *link = call->link;

	call->state = TD_CALL_SENT;
	if (!send_statement(call, payload) || (call->syncs && !PQpipelineSync(link->conn)))
		td_link_fail_connection(link);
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
		td_link_fail_connection(link);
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

void
td_call_begin_with(TdLink *link, const StringInfoData *hello)
{
	const char *prepared = "SELECT tdext.node_call($1)";

	td_call_forget(add_call(link, TD_CALL_PREPARE, prepared, (int) strlen(prepared) + 1, false));
	td_call_forget(add_call(link, TD_CALL_HELLO, hello->data, hello->len, true));
}

void
td_call_send_unsent(TdLink *link)
{
	dlist_iter iterator;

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
td_call_exchange(TdLink *link)
{
	bool readable = PQconsumeInput(link->conn);

	take_results(link);
	if (link->conn == NULL)
		return;
	if (!readable || PQstatus(link->conn) == CONNECTION_BAD)
		td_link_fail_connection(link);
	else if (link->events & WL_SOCKET_WRITEABLE)
		push_output(link);
}

void
td_call_abandon(SubTransactionId owner, bool all)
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
