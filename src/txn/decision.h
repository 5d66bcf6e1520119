/*
 * Decisions, on the PE.  A distributed transaction has committed if and only if its row in the
 * registry of decisions has, and the row stays until none of its nodes can ask.
 */
#ifndef TD_TXN_DECISION_H
#define TD_TXN_DECISION_H

#include "access/xlogdefs.h"

#include "src/bynet/link.h"
#include "src/txn/ticket.h"

/* A ticket for the current transaction, which is live until that has released its locks. */
extern TdTicket td_decision_begin(void);

/* Writes the row, and makes the commit durable whatever synchronous_commit says. */
extern void td_decision_record(TdTicket ticket, const List *nodes);

extern bool td_decision_is_live(TdTicket ticket);

/* For a ticket that is not live. */
extern bool td_decision_is_commit(TdTicket ticket);

/* Whether the synchronous standbys, if there are any, have the WAL up to there. */
extern bool td_decision_is_replicated(XLogRecPtr end);

/* Sends the outcome to a node.  Raises no error. */
extern TdCall *td_decision_send(TdLink *link, TdTicket ticket, bool commit);

/* Deletes the rows that nobody needs: node n has finished all transactions before finished[n]. */
extern void td_decision_forget(const uint64 *finished);

#endif
