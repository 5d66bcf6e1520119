/*
 * Scanning the delta, the heap in a table's main fork, in ranges of blocks.
 */
#ifndef TD_STORE_DELTA_H
#define TD_STORE_DELTA_H

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct TdDeltaScan TdDeltaScan;

/* Every row that a snapshot taken earlier can see lies in a block below this. */
extern BlockNumber td_delta_blocks(Relation rel);

/*
 * Starts a scan of the whole delta, in the current context.  Under SERIALIZABLE it takes a
 * predicate lock on the table, which covers packed rows too: call it before listing containers,
 * even when the delta is empty.  The statistics count it as one sequential scan.
 */
extern TdDeltaScan *td_delta_begin(Relation rel, Snapshot snapshot);

/* Starts over, on the blocks of this range that exist. */
extern void td_delta_set_range(TdDeltaScan *scan, BlockNumber first, BlockNumber count);

/*
 * The next visible row, or NULL.  The slot belongs to the scan.  Values may be toasted, and point
 * into a buffer that stays pinned only until a row of another block is returned.
 */
extern TupleTableSlot *td_delta_next(TdDeltaScan *scan);
extern void td_delta_end(TdDeltaScan *scan);

/* The last word on a slot that heap has filled with a row that it finds visible. */
extern bool td_delta_confirm(Relation rel, TupleTableSlot *slot, Snapshot snapshot);

/*
 * ANALYZE samples nothing from a table without blocks, so one that has containers keeps at least
 * one block in its delta.  This adds it.
 */
extern void td_delta_keep_block(Relation rel);

/* The rows that are live now, from a sample if the delta is large. */
extern double td_delta_count_rows(Relation rel);

#endif
