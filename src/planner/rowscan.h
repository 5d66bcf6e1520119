/*
 * Entry points of the rowscan module.
 */
#ifndef TD_PLANNER_ROWSCAN_H
#define TD_PLANNER_ROWSCAN_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_rowscan_init(void);

#endif
