/*
 * Grouping below joins.  When the aggregates read one input of a chain of joins, that input can be
 * grouped by the columns that the joins and the final grouping need of it.  The joins, and the wide
 * keys that they bring, then meet groups instead of rows.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/planner/aggregates.h"
#include "src/planner/estimate.h"
#include "src/planner/exprs.h"
#include "src/planner/passes.h"

#define LEAST_ROWS 50000

/* Estimates of groups are rough, so the gain must be clear. */
#define COST_RATIO 0.7

/* Below a join that drops more, a join filter has already dropped the rows. */
#define LEAST_KEPT 0.5

#define PROBE_COST 1.5
#define FETCH_COST 1.0 /* per column that a join passes on */
#define NUMBER_KEY_COST 1.5
#define STRING_KEY_COST 5.0
#define NEW_GROUP_COST 25.0

/* Few distinct strings are grouped by their dictionary codes. */
#define FEW_GROUPS 2000

/* A place between the grouping and the scans. */
typedef struct Place
{
	TdRel **input;
	Bitmapset *used; /* above it, other than by aggregates */
	double row_cost; /* of all that is above it */
} Place;

static double
grouping_row_cost(const TdPlanning *planning, const TdRel *group)
{
	double cost = NUMBER_KEY_COST;
	ListCell *cell;

	foreach(cell, group->keys)
	{
		Oid type = td_tree_column(planning, ((TdSortKey *) lfirst(cell))->column)->type;

		cost += get_typbyval(type) || group->rows < FEW_GROUPS ? NUMBER_KEY_COST : STRING_KEY_COST;
	}
	return cost * td_estimate_cache_misses(group->rows);
}

/* The lower grouping sees rows that the joins drop, so its arguments must not fail. */
static bool
can_move_down(const TdRel *group)
{
	ListCell *cell;

	foreach(cell, group->exprs)
	{
		Aggref *aggregate = lfirst(cell);

		if (!td_aggregates_can_split(aggregate) ||
			!td_expr_is_total((Node *) list_make2(aggregate->args, aggregate->aggfilter)))
			return false;
	}
	return true;
}

/* Whether a null-extended row adds nothing to any of the aggregates. */
static bool
ignores_nulls(const TdRel *group)
{
	ListCell *cell;

	foreach(cell, group->exprs)
	{
		const Aggref *aggregate = lfirst(cell);

		if (list_length(aggregate->args) != 1 ||
			!IsA(td_expr_strip(linitial_node(TargetEntry, aggregate->args)->expr), Var))
			return false;
	}
	return true;
}

/* Moves the place down past its node, toward the larger input; returns false if it cannot. */
static bool
descend(Place *place, const TdRel *group)
{
	TdRel *rel = *place->input;

	place->input = &rel->left;
	place->used = bms_join(place->used, td_expr_columns((Node *) td_rel_expressions(rel)));
	if (rel->kind == TD_REL_JOIN)
	{
		bool right = rel->right->rows > rel->left->rows;
		const TdRel *other = right ? rel->left : rel->right;

		if (rel->join != TD_JOIN_INNER &&
			(rel->join != TD_JOIN_LEFT || (right && !ignores_nulls(group))))
			return false;
		place->input = right ? &rel->right : &rel->left;
		place->row_cost += (PROBE_COST + FETCH_COST * bms_num_members(other->needed)) *
						   td_estimate_cache_misses(other->rows);
	}
	else if (rel->kind != TD_REL_PROJECT)
		return false;
	return rel->rows >= (*place->input)->rows * LEAST_KEPT && (*place->input)->rows >= LEAST_ROWS &&
		   td_expr_within((Node *) group->exprs, td_rel_outputs(*place->input));
}

/* An estimated grouping, without aggregates yet, for the place; NULL if it has no fit keys. */
static TdRel *
make_lower_group(TdPlanning *planning, const Place *place)
{
	TdRel *lower = td_rel_make(TD_REL_GROUP, *place->input);
	ListCell *cell;

	foreach(cell, td_columns_list(bms_intersect(place->used, td_rel_outputs(lower->left))))
	{
		const TdTreeColumn *column = td_tree_column(planning, lfirst_int(cell));

		if (!td_type_equal_is_identical(column->type, column->typmod, column->collation) ||
			!td_equality_hashes(lookup_type_cache(column->type, TYPECACHE_EQ_OPR)->eq_opr,
								column->type))
			return NULL;
		lower->keys = lappend(lower->keys, td_tree_key(planning, lfirst_int(cell)));
	}
	td_estimate(planning, lower);
	return lower->keys ? lower : NULL;
}

static TdRel *
split_group(TdPlanning *planning, const TdRel *group, TdRel *lower)
{
	TdRel *upper = td_rel_make(TD_REL_GROUP, group->left);
	TdRel *result = upper;
	ListCell *column, *aggregate;

	upper->keys = group->keys;
	forboth(column, group->columns, aggregate, group->exprs)
		result = td_rel_define(result, lfirst_int(column),
							   td_aggregates_split(planning, lfirst(aggregate), lower, upper));
	planning->regrouped = true;
	return result;
}

TdRel *
td_preaggregate(TdPlanning *planning, TdRel *rel)
{
	td_rel_map_inputs(planning, rel, td_preaggregate);
	if (rel->kind != TD_REL_GROUP || rel->left->rows < LEAST_ROWS || !can_move_down(rel))
		return rel;

	Place place = {&rel->left, td_keys_columns(rel->keys), grouping_row_cost(planning, rel)};
	TdRel **best_input = NULL;
	TdRel *best = NULL;
	double best_gain = 0;
	bool below_join = false;

	for (TdRel *passed = rel->left; descend(&place, rel); passed = *place.input)
	{
		below_join |= passed->kind == TD_REL_JOIN;

		TdRel *lower = below_join ? make_lower_group(planning, &place) : NULL;

		if (lower == NULL)
			continue;

		double rows = lower->left->rows;
		double gain = rows * (place.row_cost * COST_RATIO - grouping_row_cost(planning, lower)) -
					  lower->rows * (NEW_GROUP_COST + place.row_cost);

		if (gain > best_gain)
		{
			best = lower;
			best_input = place.input;
			best_gain = gain;
		}
	}
	if (best == NULL)
		return rel;
	*best_input = best;
	return split_group(planning, rel, best);
}
