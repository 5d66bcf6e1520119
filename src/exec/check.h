/*
 * Checking a plan that has come from another instance.
 */
#ifndef TD_EXEC_CHECK_H
#define TD_EXEC_CHECK_H

#include "src/step/step.h"

/*
 * Raises an error unless a node's part of a plan, whose site is set, is safe to run, and sets its
 * phases.  What remains is to check the columns of its table scans against the shards.
 */
extern void td_check_plan(TdPlan *plan);

#endif
