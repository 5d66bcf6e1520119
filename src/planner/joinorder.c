/*
 * Choosing the order of joins and the side on which each builds its table: by dynamic programming
 * over all sets of leaves, or greedily when there are more than EXHAUSTIVE_LEAVES.
 *
 * The cost model knows of join filters.  When a join drops most rows of its probe side, the scan
 * below drops them first, so the work in between (stream_cost) shrinks with them.  On a
 * cluster it also counts the rows that must move between nodes.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"

#include "src/planner/joinplaces.h"
#include "src/planner/movecost.h"
#include "src/planner/passes.h"

#define EXHAUSTIVE_LEAVES 12

#define BUILD_COST 8.0
#define STORED_VALUE_COST 1.5
#define PROBE_COST 2.0
#define PAIR_COST 2.0	   /* of a join without keys */
#define OUTPUT_COST 2.0	   /* per row */
#define FILTER_COST 0.3	   /* to test a row against a join filter */
#define FILTER_LEAK 0.15   /* the share of the work that a join filter never saves */
#define FILTERED_SHARE 0.5 /* a join that keeps more is taken to have no filter across nodes */

typedef struct Candidate
{
	TdLeafSet set;
	TdLeafSet neighbours;
	double rows;
	double fixed_cost;
	double stream_cost;
	int width; /* columns */
	int nodes; /* of the cluster, or 0 */
	TdJoinPlace place;
	const struct Candidate *left;
	const struct Candidate *right;
	bool build_left;
} Candidate;

static double
total_cost(const Candidate *candidate)
{
	return candidate->fixed_cost + candidate->stream_cost;
}

static TdJoinSide
side_of(const Candidate *side, double rows, TdKeySet keys)
{
	TdKeySet placed = side->place.placed;
	bool hot = keys != 0 && (keys & ~side->place.hot) == 0;

	return (TdJoinSide){rows, side->width, placed != 0 && (placed & ~keys) == 0,
						.hot_share = hot ? side->place.hot_share : 0};
}

static void
cost_movement(Candidate *join, const Candidate *probe, const Candidate *build, TdJoinKind kind,
			  bool hashed, double useful)
{
	TdKeySet keys = probe->place.keys & build->place.keys;
	bool filtered = useful < FILTERED_SHARE && build->rows * join->nodes <= probe->rows;
	TdJoinSides sides = {kind, side_of(probe, probe->rows * (filtered ? useful : 1), keys),
						 side_of(build, build->rows, keys), hashed, filtered};
	double cost;

	sides.colocated = sides.probe.placed && probe->place.placed == build->place.placed;

	TdMeeting move = td_move_choose(&sides, join->nodes, &cost);

	join->place.keys = probe->place.keys | build->place.keys;
	join->place.hot = probe->place.hot | build->place.hot;
	join->place.hot_share = Max(probe->place.hot_share, build->place.hot_share);
	if (move == TD_MEET_BY_HASH)
		join->place.placed = keys;
	else if (move == TD_MEET_AT_BUILD || move == TD_MEET_DUPLICATE_PROBE)
		join->place.placed = build->place.placed;
	else
		join->place.placed = probe->place.placed;
	*(move == TD_MEET_AT_BUILD ? &join->stream_cost : &join->fixed_cost) += cost;
}

/* `useful` is the share of probe rows that the join does not drop. */
static void
cost_join(Candidate *join, const Candidate *probe, const Candidate *build, TdJoinKind kind,
		  bool hashed, double useful)
{
	double misses = td_estimate_cache_misses(build->rows);
	double passing = hashed ? FILTER_LEAK + (1 - FILTER_LEAK) * Min(1, useful) : 1;
	double probing = probe->rows * (hashed ? PROBE_COST * misses : PAIR_COST * build->rows);

	join->fixed_cost = probe->fixed_cost + total_cost(build) +
					   build->rows * (BUILD_COST * misses + STORED_VALUE_COST * build->width);
	join->stream_cost = (probe->stream_cost + probing) * passing + probe->rows * FILTER_COST +
						join->rows * OUTPUT_COST;
	if (join->nodes > 1)
		cost_movement(join, probe, build, kind, hashed, useful);
}

/* Fills in the costs of joining join->left and join->right, on the better build side. */
static void
choose_build_side(Candidate *join, TdJoinKind kind, bool hashed, bool can_flip, double matches)
{
	const Candidate *left = join->left, *right = join->right;
	bool drops_left = kind == TD_JOIN_INNER || kind == TD_JOIN_SEMI;
	Candidate flipped = *join;

	cost_join(join, left, right, kind, hashed, drops_left ? join->rows / left->rows : 1);
	if (!can_flip)
		return;
	flipped.build_left = true;
	cost_join(&flipped, right, left, td_join_flipped(kind), hashed,
			  kind == TD_JOIN_FULL ? 1 : matches / right->rows);
	if (total_cost(&flipped) < total_cost(join))
		*join = flipped;
}

static bool
can_flip(const TdRel *join)
{
	return join->join != TD_JOIN_MARK && join->join != TD_JOIN_SINGLE && !join->null_aware;
}

static Candidate
candidate_for(const TdRel *rel)
{
	return (Candidate){.rows = rel->rows,
					   .fixed_cost = rel->fixed_cost,
					   .stream_cost = rel->stream_cost,
					   .width = bms_num_members(rel->needed)};
}

static Candidate
leaf_candidate(const TdJoinGraph *graph, const TdJoinPlace *places, int index)
{
	Candidate candidate = candidate_for(graph->leaves[index].rel);
	ListCell *cell;

	candidate.set = TD_LEAF(index);
	if (places != NULL)
		candidate.place = places[index];
	foreach(cell, graph->classes)
	{
		if (((TdClass *) lfirst(cell))->leaves & candidate.set)
			candidate.neighbours |= ((TdClass *) lfirst(cell))->leaves;
	}
	foreach(cell, graph->conditions)
	{
		if (((TdCondition *) lfirst(cell))->leaves & candidate.set)
			candidate.neighbours |= ((TdCondition *) lfirst(cell))->leaves;
	}
	return candidate;
}

static const TdLeaf *
dependent_leaf(const TdJoinGraph *graph, TdLeafSet set)
{
	return (set & ~graph->dependent) == 0 ? &graph->leaves[pg_rightmost_one_pos64(set)] : NULL;
}

static bool
has_key(const TdJoinGraph *graph, TdLeafSet left, TdLeafSet right)
{
	ListCell *cell;

	foreach(cell, graph->classes)
	{
		const TdClass *class = lfirst(cell);

		if ((class->leaves & left) != 0 && (class->leaves & right) != 0)
			return true;
	}
	foreach(cell, graph->conditions)
	{
		const TdCondition *condition = lfirst(cell);

		if (condition->hashed && (condition->leaves & ~(left | right)) == 0 &&
			(condition->leaves & left) != 0 && (condition->leaves & right) != 0)
			return true;
	}
	return false;
}

/* `rows` is the estimate for the union, or 0 if it is not known yet. */
static bool
try_join(const TdJoinGraph *graph, const Candidate *left, const Candidate *right,
		 bool allow_product, double rows, Candidate *join)
{
	if (dependent_leaf(graph, left->set) != NULL)
	{
		const Candidate *swapped = left;

		left = right;
		right = swapped;
	}

	const TdLeaf *leaf = dependent_leaf(graph, right->set);

	if (leaf ? dependent_leaf(graph, left->set) != NULL || (leaf->requires & ~left->set) != 0
			 : !allow_product && (left->neighbours & right->set) == 0)
		return false;
	*join = (Candidate){.set = left->set | right->set,
						.neighbours = left->neighbours | right->neighbours,
						.width = left->width + right->width,
						.nodes = graph->planning->nodes,
						.left = left,
						.right = right};
	join->rows = rows > 0 ? rows : td_join_graph_rows(graph, join->set);
	if (leaf != NULL)
		choose_build_side(join, leaf->join->join, leaf->hashed, can_flip(leaf->join),
						  left->rows * leaf->match.rows);
	else
		choose_build_side(join, TD_JOIN_INNER, has_key(graph, left->set, right->set), true,
						  join->rows);
	return true;
}

/* Returns NULL if the leaves cannot all be joined without a product. */
static const Candidate *
search_all(const TdJoinGraph *graph, const TdJoinPlace *places, bool allow_product)
{
	TdLeafSet all = TD_LEAF(graph->count) - 1;
	Candidate *best = palloc0(sizeof(Candidate) * (all + 1));

	for (int i = 0; i < graph->count; i++)
		best[TD_LEAF(i)] = leaf_candidate(graph, places, i);
	for (TdLeafSet set = 3; set <= all; set++)
	{
		TdLeafSet rest = set & (set - 1);

		CHECK_FOR_INTERRUPTS();
		for (TdLeafSet right = rest; right != 0; right = (right - 1) & rest)
		{
			Candidate join;

			if (best[right].set != 0 && best[set ^ right].set != 0 &&
				try_join(graph, &best[set ^ right], &best[right], allow_product, best[set].rows,
						 &join) &&
				(best[set].set == 0 || total_cost(&join) < total_cost(&best[set])))
				best[set] = join;
		}
	}
	return best[all].set != 0 ? &best[all] : NULL;
}

/* The pair whose join grows least, or shrinks most, against its larger side. */
static Candidate *
best_pair(const TdJoinGraph *graph, const List *parts, bool allow_product)
{
	Candidate *best = NULL;
	double least = 0;
	ListCell *left, *right;

	foreach(left, parts)
	{
		CHECK_FOR_INTERRUPTS();
		for_each_from(right, parts, foreach_current_index(left) + 1)
		{
			Candidate join;

			if (!try_join(graph, lfirst(left), lfirst(right), allow_product, 0, &join))
				continue;

			double growth = join.rows / Max(join.left->rows, join.right->rows);
			double score = growth * sqrt(join.rows);

			if (best != NULL && score >= least)
				continue;
			if (best == NULL)
				best = palloc(sizeof(Candidate));
			*best = join;
			least = score;
		}
	}
	return best;
}

static const Candidate *
search_greedily(const TdJoinGraph *graph, const TdJoinPlace *places)
{
	List *parts = NIL;

	for (int i = 0; i < graph->count; i++)
	{
		Candidate *leaf = palloc(sizeof(Candidate));

		*leaf = leaf_candidate(graph, places, i);
		parts = lappend(parts, leaf);
	}
	while (list_length(parts) > 1)
	{
		Candidate *join = best_pair(graph, parts, false);

		if (join == NULL)
			join = best_pair(graph, parts, true);
		parts = list_delete_ptr(parts, unconstify(Candidate *, join->left));
		parts = list_delete_ptr(parts, unconstify(Candidate *, join->right));
		parts = lappend(parts, join);
	}
	return linitial(parts);
}

static TdRel *
apply_estimates(TdRel *rel, const Candidate *candidate)
{
	rel->rows = candidate->rows;
	rel->fixed_cost = candidate->fixed_cost;
	rel->stream_cost = candidate->stream_cost;
	return rel;
}

static TdRel *
build_tree(const TdJoinGraph *graph, const Candidate *candidate)
{
	if (candidate->left == NULL)
		return graph->leaves[pg_rightmost_one_pos64(candidate->set)].rel;

	const TdLeaf *leaf = dependent_leaf(graph, candidate->right->set);
	List *quals = td_join_graph_quals(graph, candidate->left->set, candidate->right->set);
	TdRel *join = leaf ? leaf->join : td_rel_join(TD_JOIN_INNER, NULL, NULL, quals);

	join->left = build_tree(graph, candidate->left);
	join->right = build_tree(graph, candidate->right);
	join->build_left = candidate->build_left;
	apply_estimates(join, candidate);
	return leaf ? apply_estimates(td_rel_filter(join, quals), candidate) : join;
}

/* A join that stays where it is. */
static TdRel *
estimate_fixed_join(TdPlanning *planning, TdRel *rel)
{
	Candidate left = candidate_for(rel->left), right = candidate_for(rel->right);
	TdMatch match = td_estimate_match(planning, rel->quals, rel->right);
	Candidate join = {.nodes = planning->nodes, .left = &left, .right = &right};

	join.rows = clamp_row_est(left.rows * td_estimate_rows_per_left_row(rel->join, match));
	if (rel->join == TD_JOIN_FULL)
		join.rows = Max(join.rows, right.rows);
	if (planning->nodes > 1)
	{
		const TdJoinPlace *places = td_join_places_of_sides(planning, rel);

		left.place = places[0];
		right.place = places[1];
	}
	choose_build_side(&join, rel->join, true, can_flip(rel), left.rows * match.rows);
	rel->build_left = join.build_left;
	return apply_estimates(rel, &join);
}

TdRel *
td_order_joins(TdPlanning *planning, TdRel *rel)
{
	check_stack_depth();
	if (!td_join_graph_absorbs(rel))
	{
		td_rel_map_inputs(planning, rel, td_order_joins);
		if (rel->kind == TD_REL_JOIN)
			return estimate_fixed_join(planning, rel);
		td_estimate(planning, rel);
		return rel;
	}

	TdJoinGraph *graph = td_join_graph(planning, rel, td_order_joins);
	const TdJoinPlace *places = planning->nodes > 1 ? td_join_places(graph) : NULL;
	const Candidate *best =
		graph->count <= EXHAUSTIVE_LEAVES ? search_all(graph, places, false) : NULL;

	if (best == NULL)
		best = graph->count <= EXHAUSTIVE_LEAVES ? search_all(graph, places, true)
												 : search_greedily(graph, places);

	TdRel *ordered = build_tree(graph, best);

	ordered->needed = rel->needed;
	return ordered;
}
