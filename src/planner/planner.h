/*
 * Entry points of the planner module.
 */
#ifndef TD_PLANNER_PLANNER_H
#define TD_PLANNER_PLANNER_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_planner_init(void);

#endif
