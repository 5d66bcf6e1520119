/*
 * Replacing the Params of a step plan by Consts, so that kernels and scans can use their values.
 */
#ifndef TD_EXEC_PARAMS_H
#define TD_EXEC_PARAMS_H

#include "src/exec/run.h"

/* The plan with the given Consts in place of each PARAM_EXTERN. */
extern const TdPlan *td_params_bind_external(const TdPlan *plan, List *values);

/* The node with the values of the scalar spools that it names, which must be complete. */
extern const TdNode *td_params_bind_spools(TdRun *run, const TdNode *node);

#endif
