/*
 * Transactions across nodes.  README.md says how they work.
 */
#ifndef TD_TXN_TXN_H
#define TD_TXN_TXN_H

/* After td_bynet_init(), and before any module that writes to nodes when a transaction commits. */
extern void td_txn_init(void);

#endif
