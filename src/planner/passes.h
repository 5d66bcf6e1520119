/*
 * The passes between binding and the step plan, in the order in which they run.
 */
#ifndef TD_PLANNER_PASSES_H
#define TD_PLANNER_PASSES_H

#include "src/planner/tree.h"

/* pushdown.c: moves conditions toward the scans, and simplifies the joins that they pass. */
extern void td_pushdown(TdPlanning *planning);

/* implied.c, for pushdown: appends what `known` and the `equalities` imply about `columns`. */
extern List *td_implied_by_equalities(List *implied, const List *known, const List *equalities,
									  const Bitmapset *columns);

/* What each arm of an OR asks of `columns` alone, ORed; NULL if some arm asks nothing. */
extern Expr *td_implied_by_arms(Expr *qual, const Bitmapset *columns);

/* prune.c: drops what nothing uses, and sets TdRel.needed. */
extern void td_prune(TdPlanning *planning);

/* lookup.c: whether the pruned tree scans a tdext table, and why core would be faster, or NULL. */
extern bool td_lookup_scans_tdext(const TdPlanning *planning);
extern const char *td_lookup_is_faster(TdPlanning *planning);

/* Whether a query's condition equates each column of its one table's primary index with a value. */
extern bool td_lookup_fixes_primary_index(const RangeTblEntry *rte, Node *condition);

/* joinorder.c: estimates every node, orders the joins and chooses their build sides. */
extern TdRel *td_order_joins(TdPlanning *planning, TdRel *rel);

/* preaggregate.c: groups below joins.  If it sets planning->regrouped, joins are ordered again. */
extern TdRel *td_preaggregate(TdPlanning *planning, TdRel *rel);

/* lower.c.  Sets *feeds to the Query for each TdFeed. */
extern TdPlan *td_lower(TdPlanning *planning, List **feeds);

#endif
