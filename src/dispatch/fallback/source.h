/*
 * On a node: where the batches of changes for a shard's other copy come from.
 */
#ifndef TD_DISPATCH_FALLBACK_SOURCE_H
#define TD_DISPATCH_FALLBACK_SOURCE_H

#include "src/catalog/shard.h"

typedef enum TdSourceKind
{
	TD_SOURCE_LOG,	   /* what this transaction has changed; they leave the log */
	TD_SOURCE_JOURNAL, /* the recovery journal; they leave it */
	TD_SOURCE_ROWS,	   /* the insertion of every row */
	TD_SOURCE_KINDS
} TdSourceKind;

/* Takes a raw batch, and returns whether it wants more.  Only TD_SOURCE_ROWS cannot stop. */
typedef bool (*TdBatchSink)(const bytea *batch, void *argument);

/*
 * Reads under the active snapshot.  Returns whether the sink stopped it.  A shard that has been
 * dropped has no changes.
 */
extern bool td_source_read(TdShardId shard, TdSourceKind kind, TdBatchSink sink, void *argument);

/* Adds a batch to the recovery journal. */
extern void td_source_keep(TdShardId shard, const bytea *batch);

/* A number that is the same for shards with the same rows under the active snapshot. */
extern uint64 td_source_digest(TdShardId id);

#endif
