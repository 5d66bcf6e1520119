/*
 * The wire format of step plans and expressions.  README.md describes it.
 */
#ifndef TD_STEP_WIRE_H
#define TD_STEP_WIRE_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"

#include "src/step/step.h"

/*
 * Whether a node can compute an expression, Aggref or WindowFunc, or a list of them: whether all
 * its kinds of nodes can travel, and all its types, collations, functions and operators.
 */
extern bool td_wire_supported(Node *expr);

/* The nodes' part of a plan, without PARAM_EXTERN. */
extern void td_wire_put_plan(StringInfo message, const TdPlan *plan);

/* Each field is of the right kind, but the plan has yet to pass td_check_plan(). */
extern TdPlan *td_wire_get_plan(StringInfo message);

/* A list of supported expressions without Params, over the attributes of one table. */
extern void td_wire_put_exprs(StringInfo message, List *exprs);

/*
 * Both read such a list, and raise an error unless it is well typed; conditions must be boolean.
 * Vars have varno 1, and operators their functions, so the result is ready for core's executor.
 */
extern List *td_wire_get_exprs(StringInfo message, TupleDesc desc);
extern List *td_wire_get_conditions(StringInfo message, TupleDesc desc);

#endif
