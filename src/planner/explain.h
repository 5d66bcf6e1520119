/*
 * EXPLAIN of a step plan.
 */
#ifndef TD_PLANNER_EXPLAIN_H
#define TD_PLANNER_EXPLAIN_H

#include "src/compat/planner.h"
#include "src/exec/run.h"
#include "src/planner/tree.h"

/*
 * What td_explain() needs to name the plan's columns, as a node tree.  By column number, it holds
 * the column's definition, or an Alias with its table's name and its own, or NULL if it is unused.
 */
extern List *td_explain_labels(const TdPlanning *planning, const TdPlan *plan);

/* `reasons` are Strings.  `stats` is NULL unless the plan has run. */
extern void td_explain(const TdPlan *plan, List *labels, List *reasons, const TdRunStats *stats,
					   ExplainState *es);

#endif
