/*
 * Rows that a service has gathered about each shard, such as a sample, on their way to the PE.
 */
#ifndef TD_DISPATCH_SHARD_ROWS_H
#define TD_DISPATCH_SHARD_ROWS_H

#include "access/tupdesc.h"
#include "utils/tuplestore.h"

#include "src/catalog/placement.h"
#include "src/txn/remote.h"

typedef struct TdShardRows TdShardRows;

/* Registers the service that fetches them. */
extern void td_shardrows_init(void);

/*
 * On the PE: calls a service for each shard as td_shardddl_call() does.  The result lies in the
 * current context.  *total becomes the sum of the figures that the shards give with their rows.
 */
extern TdShardRows *td_shardrows_begin(const TdPlacement *placement, const char *service,
									   const StringInfoData *body, TdRemoteAccess access,
									   TupleDesc desc, uint64 *total);

/* Returns the next row's slice, or 0 at the end.  The values last until the next call. */
extern int td_shardrows_next(TdShardRows *rows, Datum *values, bool *nulls);

/* On the node: the handler's last step, once it has read the body.  Ends the store. */
extern void td_shardrows_reply(StringInfo request, StringInfo reply, Tuplestorestate *store,
							   TupleDesc desc, uint64 figure);

#endif
