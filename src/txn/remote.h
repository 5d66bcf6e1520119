/*
 * Calls to nodes inside the PE's transaction.
 *
 * The first call that needs it begins a transaction on the node, and savepoints follow the PE's
 * subtransactions.  A node that has written commits in two phases.  Each call carries the settings
 * that values depend on, such as TimeZone.
 */
#ifndef TD_TXN_REMOTE_H
#define TD_TXN_REMOTE_H

#include "utils/snapshot.h"

#include "src/bynet/link.h"

typedef struct TdRemoteAccess
{
	/*
	 * The handler finds the node's twin of this MVCC snapshot of the PE in GetActiveSnapshot(): it
	 * sees the same distributed transactions, and the same commands of this one.  With NULL, that
	 * is a snapshot of all that is committed or ours.
	 */
	Snapshot snapshot;

	/* The handler changes or locks something, as the PE's command cid, under GetCurrentCommandId().
	 */
	bool writes;
	CommandId cid;

	/* It leaves a handle open.  A call that neither writes nor keeps needs no transaction. */
	bool keeps;
} TdRemoteAccess;

/* Starts a request of td_service_request() on a node; link.h has the ways to wait. */
extern TdCall *td_remote_call(int node, const StringInfoData *request, TdRemoteAccess access);

#endif
