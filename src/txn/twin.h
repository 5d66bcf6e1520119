/*
 * The node's side of td_remote_call(): what a handler can learn of the PE's transaction.
 *
 * The node's own transaction is READ COMMITTED whatever the PE's is, and only the active snapshot
 * is the twin of the PE's.  GetTransactionSnapshot() sees all that the node has committed.
 */
#ifndef TD_TXN_TWIN_H
#define TD_TXN_TWIN_H

#include "lib/stringinfo.h"
#include "utils/snapshot.h"

/*
 * The command id to write and lock with, in a call that writes.  It is the same in all calls of one
 * command of the PE, so TM_SelfModified and TM_Invisible arise as they would there.
 * GetCurrentCommandId() moves on with each call, and counts as part of the PE's newest command.
 */
extern CommandId td_twin_command(void);

/* The PE's command that a command id of this transaction belongs to, as for TM_FailureData.cmax. */
extern CommandId td_twin_pe_command(CommandId local);

/* The XactIsoLevel of the PE's transaction. */
extern int td_twin_isolation(void);

/*
 * The PE's transaction or subtransaction that a running or prepared one of this node belongs to.
 * Invalid if it has ended or is the node's own, such as the packer's: wait for that here.  Deadlock
 * detection sees waits on either side.
 */
extern TransactionId td_twin_pe_transaction(TransactionId local);

/* Reads what td_remote_put_snapshot() wrote.  The twin is registered with the current owner. */
extern Snapshot td_twin_get_snapshot(StringInfo request);

#endif
