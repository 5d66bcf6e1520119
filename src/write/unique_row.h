/*
 * Between the checks of single rows and the statements that write them.
 */
#ifndef TD_WRITE_UNIQUE_ROW_H
#define TD_WRITE_UNIQUE_ROW_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/*
 * Raises an error if the newest version of an updated row has a duplicate.  The second is for many
 * rows, and reads the table once.
 */
extern void td_unique_row_recheck(Relation rel, ItemPointerData tid);
extern void td_unique_rows_recheck(Relation rel, const ItemPointerData *tids, size_t count);

/* Fetches that version; false if the row is gone. */
extern bool td_unique_row_newest(Relation rel, ItemPointerData tid, TupleTableSlot *slot);

/* Is a row that is now inserted into this shard the new version of one in another shard? */
extern bool td_unique_is_arrival(Relation rel);

/* Has the running statement recheck a row when it ends; false if there is no such statement. */
extern bool td_unique_postpone(Relation rel, ItemPointerData tid);

/*
 * Counts the packed rows that an updated row was compared with.  Once that has cost the running
 * statement more than reading the table would, its rows are to be postponed unsearched.
 */
extern void td_unique_charge(Relation rel, uint64 rows);
extern bool td_unique_is_overdrawn(Relation rel);

#endif
