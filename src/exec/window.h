/*
 * Which window functions a TdWindowSpool can compute.
 */
#ifndef TD_EXEC_WINDOW_H
#define TD_EXEC_WINDOW_H

#include "nodes/parsenodes.h"

/* Given that the function's arguments and filter, and the frame's offsets, can be evaluated. */
extern bool td_window_supported(const WindowClause *clause, const WindowFunc *function);

#endif
