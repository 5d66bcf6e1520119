/*
 * Taking changes from one copy of a slice to the other, inside the PE's transaction.
 */
#ifndef TD_DISPATCH_FALLBACK_TRANSFER_H
#define TD_DISPATCH_FALLBACK_TRANSFER_H

#include "utils/snapshot.h"

#include "src/dispatch/fallback/source.h"

typedef struct TdTransfer
{
	TdShardId shard;
	TdSourceKind source;
	int from;
	int to; /* a node, or one of the two below */
} TdTransfer;

#define TD_TO_JOURNAL 0 /* the recovery journal on the node that they come from */
#define TD_TO_NOWHERE (-1)

extern void td_transfer_init(void);

/*
 * Carries out a list of TdTransfers side by side.  Few changes pass through the PE, and many from
 * node to node.  Returns whether there were many.  The snapshot may be NULL for TD_SOURCE_LOG.
 */
extern bool td_transfer_run(const List *transfers, Snapshot snapshot);

/* Precedes DDL on a copy, so that what it does to rows is not journaled or published twice. */
extern void td_transfer_mute(TdShardId shard, int node);

#endif
