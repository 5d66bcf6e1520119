/*
 * Sorting a list of pages in one process, however large it is.
 */
#ifndef TD_EXEC_SORT_RUNS_H
#define TD_EXEC_SORT_RUNS_H

#include "src/exec/pages.h"
#include "src/exec/sort/keys.h"

/*
 * Appends the first `limit` rows of the input, in order, to the output's pages, and empties the
 * input.  What does not fit the task's memory is sorted in runs, which are then merged.
 */
extern void td_runs_sort(const TdRowKeys *keys, TdMemory *memory, TdPageList *input, int64 limit,
						 TdPageList *output);

#endif
