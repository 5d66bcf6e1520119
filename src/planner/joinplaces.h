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
	TdKeySet keys;	 /* those that it has a column of */
	TdKeySet placed; /* those whose hash says which node has a row; 0 if none do */
} TdJoinPlace;

/* One for each leaf. */
extern TdJoinPlace *td_join_places(const TdJoinGraph *graph);

#endif
