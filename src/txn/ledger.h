/*
 * A node's ledger: the PE's transactions that have committed here, and that some snapshot may not
 * see yet.  After a restart it tells the snapshots that need lost history from the others.
 */
#ifndef TD_TXN_LEDGER_H
#define TD_TXN_LEDGER_H

/* Enters the current transaction, which is about to be prepared. */
extern void td_ledger_add(uint64 pe_xid);

/* Opens the history with what the ledger holds.  Nothing may commit meanwhile. */
extern void td_ledger_open_history(void);

/* Deletes the entries before the PE's horizon, unless that was done a moment ago. */
extern void td_ledger_sweep(uint64 horizon);

#endif
