/*
 * Between the checks of single rows and the statements that write them.
 */
#ifndef TD_WRITE_UNIQUE_ROW_H
#define TD_WRITE_UNIQUE_ROW_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/* Lets go the writers that td_unique_row_exists() held off. */
extern void td_unique_row_release(void);

/* Raises an error if the newest version of an updated row still has a duplicate. */
extern void td_unique_row_recheck(Relation rel, ItemPointerData tid);

/* Has the running statement recheck a row when it ends; false if there is no such statement. */
extern bool td_unique_postpone(Relation rel, ItemPointerData tid);

#endif
