/*
 * What it costs to move rows between instances, and the cheapest way to bring the sides of a join
 * together.  Join ordering and the distribution pass share this model.  Costs are the work of all
 * instances together, in the units of estimate.h.
 */
#ifndef TD_PLANNER_MOVECOST_H
#define TD_PLANNER_MOVECOST_H

#include "src/step/step.h"

typedef enum TdMeeting
{
	TD_MEET_IN_PLACE,
	TD_MEET_AT_BUILD, /* the probe side is redistributed to where the build side lies */
	TD_MEET_AT_PROBE,
	TD_MEET_BY_HASH, /* both are redistributed */
	TD_MEET_DUPLICATE_PROBE,
	TD_MEET_DUPLICATE_BUILD,
	TD_MEET_ON_PE
} TdMeeting;

typedef struct TdJoinSide
{
	double rows;
	int width;	 /* columns */
	bool placed; /* on the nodes, by the hash of some of the join's keys */
	bool on_pe;
	double hot_share; /* of the build side: the rows that have its hot key, if it has one */
} TdJoinSide;

typedef struct TdJoinSides
{
	TdJoinKind kind;
	TdJoinSide probe;
	TdJoinSide build;
	bool hashable;	/* the nodes can each join the rows of some hashes */
	bool filtered;	/* the probe side has so few rows only if all nodes get the keys of the other */
	bool colocated; /* rows that match are on one node already */
} TdJoinSides;

/*
 * tdext.exchange_threshold: so many rows take about as long to handle as an exchange takes without
 * any.  For fewer, no effort is made to spread the work.
 */
extern int td_move_threshold;

/* Defines the setting; called once, when the library is loaded. */
extern void td_move_init(void);

/* Whether a value with that share of the rows would overload the node that gets them. */
extern bool td_move_is_hot(double share, int nodes);

/* Whether the join stays right if each node has all rows of that side, and some of the other. */
extern bool td_move_can_duplicate_build(TdJoinKind kind);
extern bool td_move_can_duplicate_probe(TdJoinKind kind);

extern TdMeeting td_move_choose(const TdJoinSides *sides, int nodes, double *cost);

#endif
