/*
 * Branches: the transactions of a node that write for a transaction of the PE, from their first
 * write until they commit or roll back.
 *
 * The services here are "txn.prepare", "txn.finish" and "txn.survey".
 */
#ifndef TD_TXN_BRANCH_H
#define TD_TXN_BRANCH_H

#include "src/txn/ticket.h"
#include "src/txn/view.h"

extern void td_branch_init(void);

/* Called before each write.  pe_subxid is the PE's current transaction, or invalid if unknown. */
extern void td_branch_note_write(uint64 pe_xid, TransactionId pe_subxid);

/* The current transaction has ended in this backend. */
extern void td_branch_at_end_of_transaction(bool prepared);

/* Opens the history if it is closed. */
extern void td_branch_recall(void);

/*
 * Waits for the prepared branches that have ended on the PE as the view sees it.  Raises an error
 * if that takes longer than tdext.node_timeout.
 */
extern void td_branch_await(const TdView *view);

#endif
