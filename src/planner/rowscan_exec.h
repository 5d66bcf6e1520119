/*
 * The plan nodes of the probe and the row scan.  A probe has its key (rowscan_keys.h) as
 * custom_exprs.  custom_private has the reasons why a scan is not vectorized, and a Boolean for
 * whether the plan expects to read all rows.  Both check all their conditions on every row that
 * they find, also on the rows of a shell that the nodes have checked.
 */
#ifndef TD_PLANNER_ROWSCAN_EXEC_H
#define TD_PLANNER_ROWSCAN_EXEC_H

#include "nodes/extensible.h"

extern const CustomScanMethods td_rowscan_probe_methods;
extern const CustomScanMethods td_rowscan_scan_methods;

#endif
