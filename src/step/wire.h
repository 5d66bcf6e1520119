/*
 * The wire format of step plans.  README.md describes it.
 */
#ifndef TD_STEP_WIRE_H
#define TD_STEP_WIRE_H

#include "lib/stringinfo.h"

#include "src/step/step.h"

/*
 * Whether a node can compute an expression, Aggref or WindowFunc, or a list of them: whether all
 * its kinds of nodes can travel, and all its types, collations, functions and operators.
 */
extern bool td_wire_supported(Node *expr);

/* The plan holds no PARAM_EXTERN. */
extern void td_wire_put_plan(StringInfo message, const TdPlan *plan);

/* Raises an error unless the plan is well formed and well typed. */
extern TdPlan *td_wire_get_plan(StringInfo message);

#endif
