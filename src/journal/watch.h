/*
 * Capture on a cluster.  The PE notes each shell that its transaction may write, and before it
 * sends a node a write, it tells that node which shards to capture.  Shards themselves know nothing
 * of their consumers.
 */
#ifndef TD_JOURNAL_WATCH_H
#define TD_JOURNAL_WATCH_H

#include "nodes/bitmapset.h"
#include "utils/relcache.h"

extern void td_watch_init(void);

/* Changes whenever the consumers of some table may have. */
extern uint32 td_watch_generation;
extern void td_watch_reconsider(void);

/* On a node: whether this transaction was told of any shard, and the consumers of one. */
extern bool td_watch_any;
extern int td_watch_consumers(int64 storage);

/*
 * On a node, while a shell is published: grows with the PE's writes.  All changes of one step were
 * made by one command, so they concern different rows.
 */
extern uint32 td_watch_step;

/* A shell that has, or has had, consumers in this transaction. */
typedef struct TdWatch
{
	int64 storage;
	Oid relid;
	int consumers;
} TdWatch;

extern List *td_watch_list(void);

/* The nodes that may have captured something since the last call. */
extern Bitmapset *td_watch_take_nodes(void);
extern bool td_watch_has_nodes(void);

/*
 * Spares the nodes the last flush if only FALLBACK has wanted changes.  An earlier one must pass
 * over those, or a journal that the table gets later would take them.
 */
extern void td_watch_before_commit(void);

/* Has all rows of a shell captured as truncated, if its journal wants them. */
extern void td_watch_truncate(Relation shell);

#endif
