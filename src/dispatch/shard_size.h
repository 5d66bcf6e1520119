/*
 * The size of a shell, as the PE can tell it without asking the nodes.
 */
#ifndef TD_DISPATCH_SHARD_SIZE_H
#define TD_DISPATCH_SHARD_SIZE_H

#include "storage/block.h"
#include "utils/relcache.h"

/*
 * Its rows, this transaction's included.  They come from the cumulative statistics, so whoever
 * writes to a shell counts the rows there as for a local table.
 */
extern double td_shardsize_rows(Relation shell);

/* The blocks that those would take in a heap.  widths is as for relation_estimate_size. */
extern BlockNumber td_shardsize_blocks(Relation shell, int32 *widths);

/* Counts rows that the nodes have deleted by themselves. */
extern void td_shardsize_removed(Relation shell, uint64 rows);

/* Call when ANALYZE or VACUUM is about to report the rows, which includes those not reported yet.
 */
extern void td_shardsize_measured(Relation shell);

#endif
