/*
 * Turning a join whose right side uses columns of its left side into an ordinary join.
 */
#ifndef TD_PLANNER_DECORRELATE_H
#define TD_PLANNER_DECORRELATE_H

#include "src/planner/tree.h"

/*
 * Returns a tree with the outputs of the join, whose top is the join unless `right` is an
 * aggregate without keys.  The right side raises no error for left rows that fail `guards`.
 */
extern TdRel *td_decorrelate(TdPlanning *planning, TdJoinKind kind, TdRel *left, TdRel *right,
							 List *quals, List *guards);

/* Whether the tree may raise an error that depends on which rows it is run for. */
extern bool td_decorrelate_may_fail(const TdRel *rel);

/* Shares *outer, and reads again the rows that ask for a subquery: those that pass the guards. */
extern TdRel *td_decorrelate_askers(TdPlanning *planning, TdRel **outer, List *guards);

#endif
