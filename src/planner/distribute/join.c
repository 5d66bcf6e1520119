/*
 * Bringing the sides of a join together, and deciding which of its filters cross nodes.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "src/planner/distribute/flow.h"
#include "src/planner/exprs.h"
#include "src/step/wire.h"

/* A filter is sent round if all nodes together get at most this many keys per row of its scan. */
#define FILTER_KEYS_PER_ROW 1.0

/* The share of rows without a match that pass a filter. */
#define FILTER_LEAK 0.02

typedef struct Side
{
	TdFlow *flow;
	List *exprs;   /* of the keys whose equal values hash alike */
	List *columns; /* integers: for each, the column that has its hash, or 0 */
	List *placing; /* indexes of those by which its rows are placed, term by term; or NIL */
} Side;

typedef struct Joining
{
	TdDistribution *distribution;
	TdProbe *node;
	TdJoinSpool *spool;
	Side probe;
	Side build;
	TdMeeting meeting;
	bool scattered; /* hot keys are joined wherever their rows are */
} Joining;

static void
add_key(Side *side, Expr *expr)
{
	side->exprs = lappend(side->exprs, expr);
	side->columns = lappend_int(side->columns, td_hashing_column(expr));
}

static void
find_keys(Joining *join)
{
	ListCell *left, *right;

	forboth(left, join->node->keys, right, join->spool->keys)
	{
		const TdHashKey *key = lfirst(right);

		if (td_hashing_follows(key->expr, key->equality, key->collation) &&
			td_hashing_agrees(key->expr, lfirst(left)))
		{
			add_key(&join->probe, lfirst(left));
			add_key(&join->build, key->expr);
		}
	}
	join->probe.placing = td_hashing_match(&join->probe.flow->hashing, join->probe.columns);
	join->build.placing = td_hashing_match(&join->build.flow->hashing, join->build.columns);
}

static List *
pick_exprs(const Side *side, const List *indexes)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, indexes)
		exprs = lappend(exprs, list_nth(side->exprs, lfirst_int(cell)));
	return exprs;
}

static List *
pick_columns(const Side *side, const List *indexes)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, indexes)
		columns = lappend_int(columns, list_nth_int(side->columns, lfirst_int(cell)));
	return columns;
}

/* Whether the side lies as a redistribution by those keys along that route would leave it. */
static bool
lies_by(const Side *side, const TdRoute *route, const List *indexes)
{
	const TdHashing *hashing = &side->flow->hashing;

	return indexes != NIL && hashing->route == route &&
		   list_length(td_hashing_match(hashing, pick_columns(side, indexes))) ==
			   list_length(indexes);
}

static bool
is_colocated(const Joining *join)
{
	const Side *probe = &join->probe, *build = &join->build;

	if (!probe->flow->on_nodes || !build->flow->on_nodes)
		return false;
	return join->distribution->nodes == 1 ||
		   lies_by(build, probe->flow->hashing.route, probe->placing) ||
		   lies_by(probe, build->flow->hashing.route, build->placing);
}

static bool
filter_pays(const TdDistribution *distribution, const TdJoinSpool *spool, double scanned_rows)
{
	return spool->spool.base.rows * distribution->nodes <= scanned_rows * FILTER_KEYS_PER_ROW;
}

static bool
has_filter(const TdTableScan *scan, int spool)
{
	ListCell *cell;

	foreach(cell, scan->join_filters)
	{
		if (((TdJoinFilter *) lfirst(cell))->spool == spool)
			return true;
	}
	return false;
}

/* Estimates leave out the join's own filters, which drop rows before they would move. */
static double
moving_rows(const Joining *join)
{
	double rows = join->probe.flow->rows;
	double matched = join->node->join == TD_JOIN_INNER || join->node->join == TD_JOIN_SEMI
						 ? join->node->base.rows
						 : rows;
	ListCell *cell;

	foreach(cell, join->probe.flow->scans)
	{
		const TdTableScan *scan = lfirst(cell);

		if (has_filter(scan, join->node->spool) &&
			filter_pays(join->distribution, join->spool, scan->base.rows))
			return Min(rows, matched + rows * FILTER_LEAK);
	}
	return rows;
}

static TdJoinSide
describe_side(const Side *side, double rows)
{
	return (TdJoinSide){rows, list_length(side->flow->columns), side->placing != NIL,
						!side->flow->on_nodes};
}

static bool
nodes_can_join(const Joining *join)
{
	return td_distribute_keys_travel(join->spool->keys) &&
		   td_wire_supported((Node *) list_make3(join->node->keys, join->probe.flow->columns,
												 join->build.flow->columns)) &&
		   (join->node->join == TD_JOIN_INNER || td_wire_supported((Node *) join->node->residual));
}

static TdMeeting
choose_meeting(Joining *join)
{
	double cost;

	if ((!join->probe.flow->on_nodes && !join->build.flow->on_nodes) || !nodes_can_join(join))
		return TD_MEET_ON_PE;
	find_keys(join);

	double rows = moving_rows(join);
	TdJoinSides sides = {join->node->join,
						 describe_side(&join->probe, rows),
						 describe_side(&join->build, join->build.flow->rows),
						 join->probe.exprs != NIL,
						 rows < join->probe.flow->rows,
						 is_colocated(join)};

	return td_move_choose(&sides, join->distribution->nodes, &cost);
}

static void
move_probe(Joining *join, const TdRoute *route, const List *indexes)
{
	TdFlow *flow = join->probe.flow;

	join->scattered = flow->on_nodes && flow->rows >= td_move_threshold &&
					  td_move_can_duplicate_build(join->node->join) && !join->node->null_aware;

	TdExchangeSpool *exchange =
		td_flow_redistribute(join->distribution, flow, route, pick_exprs(&join->probe, indexes));

	if (join->scattered)
	{
		exchange->hot_join = join->node->spool;
		exchange->hot_keys = pick_exprs(&join->build, indexes);
	}
}

static void
meet(Joining *join)
{
	TdDistribution *distribution = join->distribution;
	Side *probe = &join->probe, *build = &join->build;
	List *all = NIL;

	switch (join->meeting)
	{
		case TD_MEET_IN_PLACE:
			break;
		case TD_MEET_AT_BUILD:
			move_probe(join, build->flow->hashing.route, build->placing);
			break;
		case TD_MEET_AT_PROBE:
			td_flow_redistribute(distribution, build->flow, probe->flow->hashing.route,
								 pick_exprs(build, probe->placing));
			break;
		case TD_MEET_BY_HASH:
			for (int i = 0; i < list_length(probe->exprs); i++)
				all = lappend_int(all, i);
			td_flow_redistribute(distribution, build->flow, distribution->route, build->exprs);
			move_probe(join, distribution->route, all);
			break;
		case TD_MEET_DUPLICATE_PROBE:
			td_flow_duplicate(distribution, probe->flow);
			break;
		case TD_MEET_DUPLICATE_BUILD:
			td_flow_duplicate(distribution, build->flow);
			break;
		case TD_MEET_ON_PE:
			td_flow_gather(distribution, probe->flow, NIL);
			td_flow_gather(distribution, build->flow, NIL);
			break;
	}
}

/* The build side's hashing, with its columns after those of the probe side. */
static TdHashing
shifted_hashing(const Joining *join)
{
	List *sources = NIL;

	for (int i = 0; i < list_length(join->probe.flow->columns); i++)
		sources = lappend_int(sources, 0);
	for (int i = 0; i < list_length(join->build.flow->columns); i++)
		sources = lappend_int(sources, i + 1);
	return td_hashing_carry(&join->build.flow->hashing, sources);
}

/* Adds to a term the columns that an inner join has found equal to one of its own. */
static Bitmapset *
widen_term(const Joining *join, Bitmapset *term)
{
	int width = list_length(join->probe.flow->columns);
	ListCell *left, *right;

	term = bms_copy(term);
	forboth(left, join->probe.columns, right, join->build.columns)
	{
		int one = lfirst_int(left), other = width + lfirst_int(right);

		if (one != 0 && other != width && (bms_is_member(one, term) || bms_is_member(other, term)))
			term = bms_add_member(bms_add_member(term, one), other);
	}
	return term;
}

/* Over the columns of both sides.  A side that the join may fill with NULLs says nothing. */
static TdHashing
joined_hashing(const Joining *join)
{
	TdJoinKind kind = join->node->join;
	TdHashing left = join->probe.flow->hashing, right = shifted_hashing(join);
	ListCell *cell;

	if (join->scattered || kind == TD_JOIN_FULL)
		return (TdHashing){0};
	if (kind != TD_JOIN_INNER)
		return td_move_can_duplicate_build(kind) ? left : right;

	TdHashing joined = {left.route ? left.route : right.route, NIL,
						bms_union(left.tids, right.tids)};

	foreach(cell, left.route ? left.terms : right.terms)
		joined.terms = lappend(joined.terms, widen_term(join, lfirst(cell)));
	return joined;
}

static void
append_probe(Joining *join)
{
	TdFlow *flow = join->probe.flow;
	TdHashing hashing = joined_hashing(join);
	List *both = list_concat_copy(flow->columns, join->spool->spool.inputs);
	List *outputs = NIL;
	TdDeferred deferred = {NIL};
	ListCell *cell;

	if (flow->on_nodes)
		deferred = td_unportable_defer(&join->node->residual, &join->node->outputs);
	both = lappend(both, makeBoolConst(false, true));
	foreach(cell, join->node->outputs)
		outputs = lappend(outputs, list_nth(both, lfirst_int(cell) - 1));
	td_flow_append(flow, join->node);
	td_flow_set_columns(flow, outputs);
	flow->hashing = td_hashing_carry(&hashing, join->node->outputs);
	flow->scans = join->scattered ? NIL : list_concat_copy(flow->scans, join->build.flow->scans);
	td_unportable_resume(join->distribution, flow, &deferred);
}

static Joining
consider_join(TdDistribution *distribution, TdFlow *flow, TdProbe *probe, TdFlow *build)
{
	Joining join = {distribution,
					probe,
					(TdJoinSpool *) td_step_spool(distribution->plan, probe->spool),
					{flow},
					{build}};

	join.meeting = choose_meeting(&join);
	return join;
}

static Joining
begin_join(TdDistribution *distribution, TdFlow *flow, TdProbe *probe, TdFlow *build)
{
	Joining join = consider_join(distribution, flow, probe, build);

	if (join.meeting == TD_MEET_IN_PLACE || !build->on_nodes || build->rows < td_move_threshold ||
		join.build.exprs == NIL)
		return join;
	td_skew_thin_table(distribution, flow, probe, build);
	return consider_join(distribution, flow, probe, build);
}

static TdFlow *
first_row(TdDistribution *distribution, const TdFlow *flow)
{
	TdSortSpool *limit = td_step_make(TdSortSpool);

	limit->count = td_make_bigint(1);
	return td_flow_read(distribution,
						td_flow_fill_new(distribution, flow, limit, distribution->nodes),
						flow->on_nodes);
}

/*
 * With the rules of NOT IN, each node must know whether the table has any row, and any NULL.  So
 * all get one of each from every node; a row that is there twice changes no answer of such a join.
 */
static void
add_witnesses(const Joining *join)
{
	TdDistribution *distribution = join->distribution;
	int rows = td_flow_spool(distribution, join->build.flow);
	TdFlow *any = td_flow_read(distribution, rows, join->build.flow->on_nodes);
	TdFlow *nulls = td_flow_read(distribution, rows, any->on_nodes);

	td_flow_select(nulls, list_make1(td_make_null_test(linitial(join->build.exprs), IS_NULL)));

	TdFlow *witnesses =
		td_flow_merge(list_make2(first_row(distribution, any), first_row(distribution, nulls)));

	td_flow_duplicate(distribution, witnesses);
	td_flow_fill(distribution, witnesses, join->node->spool);
}

static void
finish_join(Joining *join, TdPlaced *placed)
{
	TdDistribution *distribution = join->distribution;
	TdFlow *flow = join->probe.flow;
	bool whole = join->meeting == TD_MEET_DUPLICATE_BUILD || join->meeting == TD_MEET_ON_PE ||
				 distribution->nodes == 1;

	if (join->node->null_aware && !whole)
		add_witnesses(join);
	meet(join);

	/* Only one step may probe a table. */
	if (list_length(flow->steps) > 1)
		td_flow_spool(distribution, flow);
	td_flow_fill(distribution, join->build.flow, join->node->spool);
	if (placed != NULL)
	{
		placed->on_nodes = flow->on_nodes;
		placed->whole = whole;
		placed->scans = flow->scans;
	}
	append_probe(join);
}

void
td_distribute_join_flows(TdDistribution *distribution, TdFlow *flow, TdProbe *probe, TdFlow *build,
						 TdPlaced *placed)
{
	Joining join = begin_join(distribution, flow, probe, build);

	finish_join(&join, placed);
}

void
td_distribute_join(TdDistribution *distribution, TdFlow *flow, TdProbe *probe)
{
	TdFlow *build = td_flow_unite(distribution, td_distribute_fillers(distribution, probe->spool));
	Joining join = begin_join(distribution, flow, probe, build);

	if (join.probe.exprs == NIL || !td_skew_join(distribution, flow, probe, build, join.meeting))
		finish_join(&join, td_placed(distribution, probe->spool));
}

static bool
settle_filter(const TdDistribution *distribution, const TdStep *step, TdJoinFilter *filter)
{
	const TdPlaced *placed = td_placed(distribution, filter->spool);
	const TdJoinSpool *spool = (TdJoinSpool *) td_step_spool(distribution->plan, filter->spool);

	if (step->on_nodes == placed->on_nodes &&
		(placed->whole || list_member_ptr(placed->scans, step->source)))
		return true;
	filter->global = true;
	return step->on_nodes && filter_pays(distribution, spool, step->source->rows) &&
		   td_distribute_keys_travel(list_make1(list_nth(spool->keys, filter->key - 1)));
}

void
td_distribute_join_filters(TdDistribution *distribution)
{
	ListCell *step, *cell;

	foreach(step, distribution->plan->steps)
	{
		TdTableScan *scan = (TdTableScan *) ((TdStep *) lfirst(step))->source;

		foreach(cell, td_step_is(scan, TdTableScan) ? scan->join_filters : NIL)
		{
			if (!settle_filter(distribution, lfirst(step), lfirst(cell)))
				scan->join_filters = foreach_delete_current(scan->join_filters, cell);
		}
	}
}
