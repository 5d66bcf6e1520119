/*
 * The types of the columns that pass through a step.
 */
#ifndef TD_STEP_COLUMNS_H
#define TD_STEP_COLUMNS_H

#include "src/step/step.h"

/* An Expr with the type of each column that leaves a step's first `operators` operators. */
extern List *td_step_columns(const TdPlan *plan, const TdStep *step, int operators);

#endif
