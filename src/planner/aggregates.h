/*
 * Rewriting DISTINCT aggregates and grouping sets into the plain grouping that steps do.
 */
#ifndef TD_PLANNER_AGGREGATES_H
#define TD_PLANNER_AGGREGATES_H

#include "src/planner/tree.h"

/* The pass. */
extern TdRel *td_aggregates_rewrite(TdPlanning *planning, TdRel *rel);

/* Whether the result, like a concatenation, shows the order of the rows. */
extern bool td_aggregates_depend_on_order(const Aggref *aggregate);

/*
 * `join` null-extends `group` where it has no row.  Returns the join with the aggregates' values
 * for no rows in place of those NULLs.
 */
extern TdRel *td_aggregates_fill_empty(TdPlanning *planning, TdRel *group, TdRel *join);

/* Whether the aggregate can be computed from its results for parts of its input. */
extern bool td_aggregates_can_split(const Aggref *aggregate);

/* Adds the two halves of such an aggregate to two groupings, and returns its value above them. */
extern Expr *td_aggregates_split(TdPlanning *planning, Aggref *aggregate, TdRel *lower,
								 TdRel *upper);

#endif
