/*
 * Carving the part that the engine can run out of a query that it cannot run whole.  The part
 * becomes a subquery in FROM, and core runs the rest above it.
 */
#ifndef TD_PLANNER_CARVE_H
#define TD_PLANNER_CARVE_H

#include "src/planner/fragment.h"

/*
 * Both take the scope of the query, and change the query only by putting shells in it.
 *
 * The first keeps only the top clauses of a SELECT for core, and returns whether it could.
 */
extern bool td_carve_below_clauses(TdStatement *statement, TdScope *scope, bool partial);

/*
 * The second carves joins and conditions out of FROM and WHERE.  With `keep_correlation`,
 * conditions on outer queries stay, so that core can still turn them into a join.
 */
extern void td_carve_from(TdStatement *statement, TdScope *scope, bool keep_correlation,
						  bool partial);

/* Adjusts a copy of a query, without its CTEs, to be a subquery of the original. */
extern void td_carve_move_down(Query *query);

#endif
