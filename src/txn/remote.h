/*
 * Calls to nodes inside the PE's transaction.
 *
 * The first call that needs it begins a transaction on the node, and savepoints follow the PE's
 * subtransactions.  A node that has written commits in two phases.  Each call carries the settings
 * that values depend on, such as TimeZone.  twin.h is the handler's side of all this.
 *
 * A call that fails aborts the node's transaction as far as the PE's innermost subtransaction, so
 * its error must be raised on the PE.  A handler returns what the caller can recover from.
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
	 * is a snapshot of all that is committed or ours, and the node learns the PE's horizon, as
	 * VACUUM needs.
	 */
	Snapshot snapshot;

	/* The handler changes or locks something, as the PE's command cid: see td_twin_command(). */
	bool writes;
	CommandId cid;

	/*
	 * It leaves a handle open, or returns TIDs that later calls will use: the node keeps the twin
	 * snapshot, and so those rows' places.  A call that neither writes nor keeps needs no
	 * transaction, and is one round trip.
	 */
	bool keeps;

	/* It only goes on with a handle, whose snapshot it uses, so none is sent. */
	bool resumes;
} TdRemoteAccess;

/*
 * Starts a request of td_service_request() on a node; link.h has the ways to wait.  This itself
 * waits only for calls that another subtransaction has left under way on that node.
 */
extern TdCall *td_remote_call(int node, const StringInfoData *request, TdRemoteAccess access);

/* Called before each call that writes.  It may make calls that do not. */
extern void (*td_remote_write_hook)(int node, CommandId cid);

/* Writes a second snapshot into a request, for td_twin_get_snapshot(). */
extern void td_remote_put_snapshot(StringInfo request, Snapshot snapshot);

/* Whether writes of this transaction stand on the node, and the ids of all such nodes. */
extern bool td_remote_has_written(int node);
extern List *td_remote_written_nodes(void);

/* Writes that an upper layer holds back in order to send them together. */
typedef struct TdDeferredWrites
{
	void (*flush)(void *arg);	/* sends them all by td_remote_call() */
	void (*discard)(void *arg); /* their subtransaction has aborted; raises no error */
} TdDeferredWrites;

/*
 * Call this before adding each write to a buffer.  The buffer is flushed before any other call,
 * before another buffer or subtransaction adds a write, and before commit.  The writes count as
 * those of the subtransaction that deferred them, whichever is current by then.
 */
extern void td_remote_defer(const TdDeferredWrites *writes, void *arg);

/* Flushes now, if anything is deferred: when the buffer is full, and before it is freed. */
extern void td_remote_flush(void);

/* Makes a setting follow the session to the nodes.  Called when the library is loaded. */
extern void td_remote_ship_setting(const char *name);

#endif
