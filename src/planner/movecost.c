/*
 * What it costs to move rows between instances, and the cheapest way to bring the sides of a join
 * together.
 */
#include "postgres.h"

#include "utils/float.h"
#include "utils/guc.h"

#include "src/planner/estimate.h"
#include "src/planner/movecost.h"

#define ROW_COST 8.0   /* to route a row, and to spool it where it arrives */
#define VALUE_COST 4.0 /* to send and receive one of its values */
#define BUILD_COST 8.0
#define PROBE_COST 2.0

/* Each sender tells each receiver at least that it has finished. */
#define MESSAGE_COST (td_move_threshold * VALUE_COST)

/* A value is hot if it has this much of a node's fair share of the rows. */
#define HOT_SHARE 0.3

#define DEFAULT_THRESHOLD 5000

typedef struct Choice
{
	TdMeeting move;
	double cost;
} Choice;

int td_move_threshold = DEFAULT_THRESHOLD;

void
td_move_init(void)
{
	DefineCustomIntVariable(
		"tdext.exchange_threshold",
		"The rows from which a cluster spreads work at the cost of an exchange.", NULL,
		&td_move_threshold, DEFAULT_THRESHOLD, 0, INT_MAX, PGC_USERSET, 0, NULL, NULL, NULL);
}

bool
td_move_is_hot(double share, int nodes)
{
	return share * nodes >= HOT_SHARE;
}

bool
td_move_can_duplicate_build(TdJoinKind kind)
{
	return kind != TD_JOIN_RIGHT && kind != TD_JOIN_FULL && kind != TD_JOIN_RIGHT_SEMI &&
		   kind != TD_JOIN_RIGHT_ANTI;
}

bool
td_move_can_duplicate_probe(TdJoinKind kind)
{
	return kind == TD_JOIN_INNER || kind == TD_JOIN_RIGHT || kind == TD_JOIN_RIGHT_SEMI ||
		   kind == TD_JOIN_RIGHT_ANTI;
}

static double
sending_cost(const TdJoinSide *side)
{
	return side->rows * (ROW_COST + VALUE_COST * side->width);
}

static double
redistribution_cost(const TdJoinSide *side, int nodes)
{
	return sending_cost(side) + MESSAGE_COST * nodes * (side->on_pe ? 1 : nodes);
}

/* `work` is what the join does with the side, which every node now repeats. */
static double
duplication_cost(const TdJoinSide *side, int nodes, double work)
{
	return redistribution_cost(side, nodes) + (nodes - 1) * (sending_cost(side) + work);
}

/* The nodes stand idle while the PE works. */
static double
gathering_cost(const TdJoinSide *side, int nodes, double work)
{
	return (nodes - 1) * work + (side->on_pe ? 0 : nodes * (sending_cost(side) + MESSAGE_COST));
}

static void
consider(Choice *best, bool possible, TdMeeting move, double cost)
{
	if (possible && cost < best->cost)
		*best = (Choice){move, cost};
}

TdMeeting
td_move_choose(const TdJoinSides *sides, int nodes, double *cost)
{
	const TdJoinSide *probe = &sides->probe, *build = &sides->build;

	*cost = 0;
	if (sides->colocated)
		return TD_MEET_IN_PLACE;

	double misses = td_estimate_cache_misses(build->rows);
	double building = build->rows * BUILD_COST * misses;
	double probing = probe->rows * PROBE_COST * misses;
	double moving_probe = redistribution_cost(probe, nodes);
	double moving_build = redistribution_cost(build, nodes);
	Choice best = {TD_MEET_ON_PE, get_float8_infinity()};

	/* A hot key of the build side goes to one node, for which the others wait. */
	moving_build += (nodes - 1) * build->hot_share * (sending_cost(build) + building);
	if (sides->filtered)
		moving_probe +=
			duplication_cost(&(TdJoinSide){build->rows, 1, false, build->on_pe}, nodes, 0);
	consider(&best, sides->hashable && probe->placed, TD_MEET_AT_PROBE, moving_build);
	consider(&best, sides->hashable && build->placed, TD_MEET_AT_BUILD, moving_probe);
	consider(&best, sides->hashable, TD_MEET_BY_HASH, moving_probe + moving_build);
	consider(&best, !probe->on_pe && td_move_can_duplicate_build(sides->kind),
			 TD_MEET_DUPLICATE_BUILD, duplication_cost(build, nodes, building));
	consider(&best, !build->on_pe && td_move_can_duplicate_probe(sides->kind),
			 TD_MEET_DUPLICATE_PROBE, duplication_cost(probe, nodes, probing));

	/* Rows that are on the nodes stay there if they can: what follows the join is spread too. */
	consider(&best, probe->on_pe || build->on_pe || best.move == TD_MEET_ON_PE, TD_MEET_ON_PE,
			 gathering_cost(probe, nodes, probing) + gathering_cost(build, nodes, building));
	*cost = best.cost;
	return best.move;
}
