/*
 * One round of upkeep on one table.
 */
#ifndef TD_WRITE_UPKEEP_TABLE_H
#define TD_WRITE_UPKEEP_TABLE_H

/*
 * Runs outside a transaction, and commits each step.  Passes over whatever it cannot lock at once,
 * and over a table that is gone.  Logs errors, and goes on.  first_xid is the first
 * transaction since the server ended its recovery.
 */
extern void td_upkeep_table(Oid table, TransactionId first_xid);

#endif
