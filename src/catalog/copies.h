/*
 * Which of the two copies of a FALLBACK table's slice are up to date.  At least one always is.
 * src/dispatch/fallback/README.md says who may change that, and under which locks.
 */
#ifndef TD_CATALOG_COPIES_H
#define TD_CATALOG_COPIES_H

#include "utils/snapshot.h"

#include "src/catalog/shard.h"

/* These numbers are on disk. */
typedef enum TdCopyState
{
	TD_COPY_CURRENT = 0,
	TD_COPY_BEHIND = 1, /* by what the recovery journal beside the other copy holds */
	TD_COPY_LOST = 2	/* it must be made anew */
} TdCopyState;

typedef struct TdCopy
{
	TdShardId shard;
	int node;
	TdCopyState state;
} TdCopy;

/* The newest state.  A copy that was brought up to date after an MVCC snapshot is behind for it. */
extern TdCopyState td_copies_state(TdShardId shard, int node, Snapshot snapshot);

extern void td_copies_set(TdShardId shard, int node, TdCopyState state);

/* For a copy that no longer exists. */
extern void td_copies_forget(TdShardId shard, int node);

/* The TdCopies that are not current, in any order. */
extern List *td_copies_stale(void);

#endif
