/*
 * The allow-list: what the engine may evaluate.
 */
#ifndef TD_PLANNER_ELIGIBLE_H
#define TD_PLANNER_ELIGIBLE_H

#include "nodes/primnodes.h"

/*
 * Why an expression must be left to core's executor, or NULL.  It may come from a Query or from a
 * logical tree.  Subqueries are not looked into.
 */
extern const char *td_eligible_obstacle(Node *expr);

/* The same for one aggregate or window function, without its arguments. */
extern const char *td_eligible_function_obstacle(Expr *function);

#endif
