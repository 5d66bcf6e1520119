/*
 * The graph of who waits for whose locks, in the whole cluster.  A node's backend that serves a
 * session of the PE counts as that session.  The service here is "txn.waits".
 */
#ifndef TD_TXN_WAITS_H
#define TD_TXN_WAITS_H

#include "nodes/pg_list.h"

typedef struct TdProcess
{
	int node; /* 0 for the PE */
	int pid;
} TdProcess;

typedef struct TdWait
{
	TdProcess waiter;
	TdProcess blocker;
	int node; /* where the lock is */
} TdWait;

static inline bool
td_waits_same_process(TdProcess a, TdProcess b)
{
	return a.node == b.node && a.pid == b.pid;
}

extern void td_waits_init(void);

/* On a node: this backend serves that process of the PE. */
extern void td_waits_serve_for(int pe_pid);

/* On the PE: the TdWaits there and on those TdMembers, but for nodes that answer too late. */
extern List *td_waits_gather(const List *members, int patience_ms);

#endif
