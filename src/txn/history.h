/*
 * A node's history: the order in which its database's recent transactions committed, from which the
 * twins of the PE's snapshots are derived.  README.md says why that is right.
 *
 * A history is closed when the node starts, and may close at any time; branch.h opens it.
 */
#ifndef TD_TXN_HISTORY_H
#define TD_TXN_HISTORY_H

#include "src/txn/view.h"

extern void td_history_init(void);

extern bool td_history_is_open(void);

/*
 * `lost` lists the PE's transactions that have committed here in an order that nobody remembers.
 * Those before `floor` are not even listed.
 */
extern void td_history_open(const uint64 *lost, Size count, uint64 floor);

/*
 * Notes that a prepared transaction is about to commit.  The PE has committed it, and its next xid
 * was pe_next after that.  Returns false if the history is closed.
 */
extern bool td_history_add(uint64 pe_xid, uint64 pe_next, TransactionId xid);

/* The same for the current transaction, which is the node's own. */
extern void td_history_add_local(void);

/* Forgets the transactions that every snapshot of the PE sees, so that VACUUM may follow. */
extern void td_history_advance(uint64 horizon);

/*
 * The twin of a view, or NULL if the history is closed.  Needs an active snapshot, and must be
 * pushed or registered before another is taken or dropped.  Its curcid is the node's current one.
 */
extern Snapshot td_history_derive(const TdView *view);

#endif
