/*
 * Between the checks of single rows and the statements that write them.
 */
#ifndef TD_WRITE_UNIQUE_ROW_H
#define TD_WRITE_UNIQUE_ROW_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/*
 * Whether the table has a duplicate of a row that is not written yet; with identical, one that is
 * equal in every column.  If not, other writers of the row are held off until it is written.
 */
extern bool td_unique_row_exists(Relation rel, TupleTableSlot *slot, bool identical);

/* Lets them go on, if the row is not going to be written after all. */
extern void td_unique_row_release(void);

/* Raises an error if the newest version of an updated row still has a duplicate. */
extern void td_unique_row_recheck(Relation rel, ItemPointerData tid);

/* Has the running statement recheck a row when it ends; false if there is no such statement. */
extern bool td_unique_postpone(Relation rel, ItemPointerData tid);

#endif
