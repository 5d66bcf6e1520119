/*
 * Entry points of the step planner.
 */
#ifndef TD_PLANNER_PLANNER_H
#define TD_PLANNER_PLANNER_H

#include "nodes/pg_list.h"

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_planner_init(void);

/* While core plans a statement: Strings that say why it was left parts of it, for EXPLAIN. */
extern List *td_planner_fallback_reasons(void);

#endif
