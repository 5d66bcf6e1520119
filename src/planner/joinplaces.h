/*
 * For join ordering on a cluster: by which of a join graph's keys the rows of its leaves are
 * placed. These are guesses that only costs depend on; the distribution pass finds the facts.
 */
#ifndef TD_PLANNER_JOINPLACES_H
#define TD_PLANNER_JOINPLACES_H

#include "src/planner/joingraph.h"

/* A bit stands for columns that the graph's conditions equate. */
typedef uint64 TdKeySet;

typedef struct TdJoinPlace
{
	TdKeySet keys;	  /* those that it has a column of */
	TdKeySet placed;  /* those whose hash says which node has a row; 0 if none do */
	TdKeySet hot;	  /* those that have a hot value */
	double hot_share; /* of the rows that have the hottest */
} TdJoinPlace;

/* One for each leaf. */
extern TdJoinPlace *td_join_places(const TdJoinGraph *graph);

/* For a join that is in no graph: that of its left side, and of its right. */
extern TdJoinPlace *td_join_places_of_sides(const TdPlanning *planning, const TdRel *join);

#endif
