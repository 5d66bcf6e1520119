/*
 * Tickets: the names of distributed transactions.
 *
 * After a crash the PE may hand out a transaction id again, so a ticket has a random part too.
 */
#ifndef TD_TXN_TICKET_H
#define TD_TXN_TICKET_H

#include "lib/stringinfo.h"

typedef struct TdTicket
{
	uint64 xid; /* the PE's top transaction */
	uint32 nonce;
} TdTicket;

static inline bool
td_ticket_equals(TdTicket a, TdTicket b)
{
	return a.xid == b.xid && a.nonce == b.nonce;
}

extern void td_ticket_put(StringInfo message, TdTicket ticket);
extern TdTicket td_ticket_get(StringInfo message);

/* The name of its prepared transaction on a node, which needs no quoting. */
extern char *td_ticket_gid(TdTicket ticket, uint64 cluster, int node);

/* False for the name of any other prepared transaction. */
extern bool td_ticket_parse(const char *gid, uint64 cluster, int node, TdTicket *ticket);

#endif
