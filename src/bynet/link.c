/*
 * Opening and closing links.  Nothing here waits but a greeting.
 */
#include "postgres.h"

#include <poll.h>

#include "access/xact.h"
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

MemoryContext td_link_context;
List *td_link_all;
List *td_link_open;
bool td_link_set_is_stale;

static TdPeer *peers[TD_MAX_NODES + 1];
static uint64 generations;
static uint64 transactions = 1;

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
	td_call_fail_all(link);
}

static void
fail_with(TdLink *link, const char *problem, const char *detail)
{
	ErrorData *error = td_fault_make(link, problem, detail);

	td_link_fail(link, error);
	td_fault_clear(&error);
}

void
td_link_fail_connection(TdLink *link)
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

static void
ignore_notice(void *argument, const PGresult *notice)
{
}

static void
start_connecting(TdLink *link, const StringInfoData *hello)
{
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
		td_link_fail_connection(link);
	else
	{
		PQsetNoticeReceiver(link->conn, ignore_notice, NULL);
		td_call_begin_with(link, hello);
	}
}

static void
go_on_connecting(TdLink *link)
{
	PostgresPollingStatusType status = PQconnectPoll(link->conn);

	td_link_set_is_stale = true;
	if (status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING)
	{
		link->events = status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
		return;
	}
	if (status != PGRES_POLLING_OK || PQsetnonblocking(link->conn, true) != 0 ||
		!PQenterPipelineMode(link->conn))
	{
		td_link_fail_connection(link);
		return;
	}
	link->connecting = false;
	td_call_send_unsent(link);
}

void
td_link_serve(TdLink *link)
{
	if (link->connecting)
		go_on_connecting(link);
	else
		td_call_exchange(link);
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

	/* libpq would take anything else for a database of its default server. */
	if (strchr(member->conninfo, '=') == NULL && strstr(member->conninfo, "://") == NULL)
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("a request has no valid address for node number %d", member->id)));
	return member;
}

static void
end_transaction(XactEvent event, void *argument)
{
	bool aborted = event == XACT_EVENT_ABORT || event == XACT_EVENT_PARALLEL_ABORT;

	if (generations == 0 || event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_PARALLEL_PRE_COMMIT)
		return;
	transactions++;
	td_call_abandon(InvalidSubTransactionId, true);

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
		td_call_abandon(id, false);
}

void
td_link_init(void)
{
	td_link_context =
		AllocSetContextCreate(TopMemoryContext, "tdext links", ALLOCSET_DEFAULT_SIZES);
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
