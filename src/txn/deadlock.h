/*
 * Deadlocks that no single instance can see.
 *
 * Each has a session that waits for a node.  Such a session asks the resolver every
 * deadlock_timeout, and raises the error itself if it is chosen.
 */
#ifndef TD_TXN_DEADLOCK_H
#define TD_TXN_DEADLOCK_H

#include "nodes/pg_list.h"

extern void td_deadlock_init(void);

/* For a session whose subtransaction or transaction has ended on the nodes. */
extern void td_deadlock_withdraw(void);

/* For the resolver, which answers all who ask from the waits on those TdMembers. */
extern bool td_deadlock_is_asked(void);
extern void td_deadlock_search(const List *members);

#endif
