/*
 * Tickets in messages, and in the names of prepared transactions.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "src/txn/ticket.h"

void
td_ticket_put(StringInfo message, TdTicket ticket)
{
	pq_sendint64(message, ticket.xid);
	pq_sendint32(message, ticket.nonce);
}

TdTicket
td_ticket_get(StringInfo message)
{
	TdTicket ticket;

	ticket.xid = pq_getmsgint64(message);
	ticket.nonce = pq_getmsgint(message, 4);
	return ticket;
}

static char *
make_prefix(uint64 cluster, int node)
{
	return psprintf("tdext_%016llx_%d_", (unsigned long long) cluster, node);
}

char *
td_ticket_gid(TdTicket ticket, uint64 cluster, int node)
{
	return psprintf("%s" UINT64_FORMAT "_%08x", make_prefix(cluster, node), ticket.xid,
					ticket.nonce);
}

bool
td_ticket_parse(const char *gid, uint64 cluster, int node, TdTicket *ticket)
{
	const char *prefix = make_prefix(cluster, node);
	char *rest;

	if (strncmp(gid, prefix, strlen(prefix)) != 0)
		return false;
	ticket->xid = strtou64(gid + strlen(prefix), &rest, 10);
	ticket->nonce = *rest == '_' ? (uint32) strtoul(rest + 1, NULL, 16) : 0;
	return strcmp(gid, td_ticket_gid(*ticket, cluster, node)) == 0;
}
