/*
 * Scans of tdext tables for core's executor: a probe of the primary index, and a scan that reads
 * only the columns, partitions and containers that it needs.
 */
#ifndef TD_PLANNER_ROWSCAN_H
#define TD_PLANNER_ROWSCAN_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_rowscan_init(void);

#endif
