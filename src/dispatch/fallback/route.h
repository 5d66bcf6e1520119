/*
 * The copies that the current transaction uses.
 */
#ifndef TD_DISPATCH_FALLBACK_ROUTE_H
#define TD_DISPATCH_FALLBACK_ROUTE_H

#include "datatype/timestamp.h"
#include "storage/lockdefs.h"

#include "src/catalog/copies.h"
#include "src/catalog/placement.h"

/* A transaction's choice for one slice. */
typedef struct TdRoute
{
	TdShardId shard;
	Oid relid;
	int server;
	int other;
	bool writes;			 /* the choice stands as long as the table's lock */
	SubTransactionId writer; /* in which it began to */
	bool copied;			 /* the other copy has been written too */
	TransactionId ended_in;	 /* the subtransaction that dropped the other copy, if any */
	TimestampTz statement;	 /* the last that used it */
} TdRoute;

extern void td_route_init(void);

/* Chooses, unless the transaction is bound to its choice.  May wait for a failover. */
extern TdRoute *td_route_for(const TdPlacement *placement, int slice, Snapshot snapshot);

/* The TdRoutes that write. */
extern List *td_route_writing(void);

/* The other copy's node if it is current and answers, and then notes it as written; otherwise 0. */
extern int td_route_copy(TdRoute *route);

/* Says that the table's writes need no copy any more; or that they do from now on. */
extern void td_route_end(int64 storage, bool ended);

/* Whether the node answers.  If not, this returns once the monitor has fenced it. */
extern bool td_route_reaches(int node);

extern void td_route_lock_fence(LOCKMODE mode);

/* Raises an error unless every copy that was relied on is current, and keeps them so. */
extern void td_route_verify(void);

#endif
