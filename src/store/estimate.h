/*
 * A table's size for the planner.  The directory has exact figures but for the rows of the delta
 * and the deleted packed rows; those two are measured by ANALYZE and VACUUM, and kept up by moves.
 */
#ifndef TD_STORE_ESTIMATE_H
#define TD_STORE_ESTIMATE_H

#include "storage/block.h"
#include "utils/relcache.h"

/* The least size that plans assume of a table that was never analyzed. */
#define TD_NEW_TABLE_PAGES 10

/* How many of its rows would fill a heap block.  widths may be NULL. */
extern double td_estimate_density(Relation rel, int32 *widths);

/* The table access method's relation_estimate_size. */
extern void td_estimate_size(Relation rel, int32 *widths, BlockNumber *pages, double *tuples,
							 double *all_visible);

/* The blocks that the packed rows would take in a heap. */
extern uint64 td_estimate_unpacked_blocks(Relation rel);

/* Both do nothing for a table that never had a container, whose statistics are heap's. */
extern void td_estimate_measured(Relation rel, double delta_rows, uint64 deleted_rows);
extern void td_estimate_moved(Relation rel, uint64 from_delta, int64 deleted_change);

#endif
