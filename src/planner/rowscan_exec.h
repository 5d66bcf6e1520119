/*
 * The plan nodes of the probe and the row scan.  A probe has its key (rowscan_keys.h) as
 * custom_exprs, and a scan the reasons why it is not vectorized as custom_private.  Both check all
 * their conditions on every row that they find.
 */
#ifndef TD_PLANNER_ROWSCAN_EXEC_H
#define TD_PLANNER_ROWSCAN_EXEC_H

#include "nodes/extensible.h"

extern const CustomScanMethods td_rowscan_probe_methods;
extern const CustomScanMethods td_rowscan_scan_methods;

#endif
