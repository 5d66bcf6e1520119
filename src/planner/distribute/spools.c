/*
 * Grouping, sorting and windows over rows that lie on many nodes.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "src/exec/run.h"
#include "src/planner/distribute/flow.h"
#include "src/planner/exprs.h"
#include "src/step/wire.h"

/* Grouping before the exchange must leave at most this share of the rows, or meet a hot key. */
#define MOST_PARTIAL_SHARE 0.7

static TdFlow *
fill_and_read(TdDistribution *distribution, const TdFlow *input, int spool)
{
	td_flow_fill(distribution, input, spool);

	TdFlow *output = td_flow_read(distribution, spool, input->on_nodes);

	output->hashing = input->hashing;
	output->scans = input->scans;
	return output;
}

/* The expression of a TdHashKey or TdSortKey; NULL if equal values may hash differently. */
static Expr *
hashed_key(const TdFlow *flow, const void *key)
{
	const TdHashKey *hash = key;
	const TdSortKey *sort = key;

	if (td_step_is(key, TdHashKey))
		return td_hashing_follows(hash->expr, hash->equality, hash->collation) ? hash->expr : NULL;

	Expr *column = list_nth(flow->columns, sort->column - 1);

	return td_hashing_follows(column, sort->equality, sort->collation) ? column : NULL;
}

/* For each key, the column that has its hash, or 0. */
static List *
key_columns(const TdFlow *flow, const List *keys)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		Expr *expr = hashed_key(flow, lfirst(cell));

		columns = lappend_int(columns, expr ? td_hashing_column(expr) : 0);
	}
	return columns;
}

static bool
keys_are_together(const TdDistribution *distribution, const TdFlow *flow, const List *keys)
{
	return td_flow_is_whole(distribution, flow) ||
		   td_hashing_gathers(&flow->hashing, key_columns(flow, keys));
}

/* Brings the rows with equal keys to one node, or else to the PE. */
static void
bring_together(TdDistribution *distribution, TdFlow *flow, const List *keys)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		Expr *expr = hashed_key(flow, lfirst(cell));

		if (expr != NULL)
			exprs = lappend(exprs, expr);
	}
	if (exprs != NIL)
		td_flow_redistribute(distribution, flow, distribution->route, exprs);
	else
		td_flow_gather(distribution, flow, NIL);
}

/* The groups that the nodes find, each in its own rows. */
static double
count_partial_groups(const TdDistribution *distribution, const TdFlow *flow,
					 const TdGroupSpool *spool)
{
	double most = Max(1, spool->spool.base.rows) * distribution->nodes;

	return spool->keys != NIL ? clamp_row_est(most * -expm1(-flow->rows / most)) : most;
}

/* Groups on each node, and makes the old spool finish that; returns false if it cannot. */
static bool
group_partially(TdDistribution *distribution, TdFlow *flow, TdGroupSpool *final, double groups)
{
	TdGroupSpool *partial = td_step_make(TdGroupSpool);
	ListCell *cell;

	foreach(cell, final->aggregates)
	{
		Aggref *half = td_aggregate_partial(lfirst(cell));

		if (half == NULL)
			return false;
		partial->aggregates = lappend(partial->aggregates, half);
	}
	partial->keys = copyObject(final->keys);
	*flow =
		*td_flow_read(distribution, td_flow_fill_new(distribution, flow, partial, groups), true);
	foreach(cell, final->keys)
		((TdHashKey *) lfirst(cell))->expr = list_nth(flow->columns, foreach_current_index(cell));
	foreach(cell, final->aggregates)
	{
		int index = foreach_current_index(cell);
		Expr *state = td_flow_define(distribution, list_nth(partial->aggregates, index),
									 list_length(final->keys) + index + 1);

		lfirst(cell) = td_aggregate_final(lfirst(cell), state);
	}
	final->spool.inputs = flow->columns;
	return true;
}

static TdFlow *
read_groups(TdDistribution *distribution, TdFlow *flow, int number)
{
	TdGroupSpool *spool = (TdGroupSpool *) td_step_spool(distribution->plan, number);

	if (flow->on_nodes &&
		!(td_distribute_keys_travel(spool->keys) && td_wire_supported((Node *) spool->aggregates)))
		td_flow_gather(distribution, flow, NIL);
	if (!keys_are_together(distribution, flow, spool->keys))
	{
		double groups = count_partial_groups(distribution, flow, spool);

		if (groups <= Max(td_move_threshold, flow->rows * MOST_PARTIAL_SHARE) ||
			td_skew_has_hot_key(distribution, td_flow_key_exprs(spool->keys)))
			group_partially(distribution, flow, spool, groups);
		bring_together(distribution, flow, flow->rows > td_move_threshold ? spool->keys : NIL);
	}
	flow->hashing = td_hashing_carry(&flow->hashing, key_columns(flow, spool->keys));
	return fill_and_read(distribution, flow, number);
}

static TdFlow *
read_windows(TdDistribution *distribution, TdFlow *flow, int number)
{
	const TdWindowSpool *spool = (TdWindowSpool *) td_step_spool(distribution->plan, number);
	const WindowClause *clause = (WindowClause *) spool->clause;

	if (flow->on_nodes &&
		!(td_distribute_keys_travel(list_concat_copy(spool->partition_keys, spool->order_keys)) &&
		  td_wire_supported(
			  (Node *) list_make3(spool->functions, clause->startOffset, clause->endOffset))))
		td_flow_gather(distribution, flow, NIL);
	if (!keys_are_together(distribution, flow, spool->partition_keys))
		bring_together(distribution, flow, spool->partition_keys);
	return fill_and_read(distribution, flow, number);
}

static Expr *
make_extreme(MinMaxOp op, Expr *first, Expr *second)
{
	MinMaxExpr *extreme = makeNode(MinMaxExpr);

	extreme->minmaxtype = INT8OID;
	extreme->op = op;
	extreme->args = list_make2(first, second);
	extreme->location = -1;
	return (Expr *) extreme;
}

/* Count plus offset, which neither overflows nor takes the errors of a bad offset from the PE. */
static Expr *
rows_wanted(const TdSortSpool *spool)
{
	if (spool->count == NULL || spool->offset == NULL)
		return spool->count;

	Expr *room = td_make_operator("-", td_make_bigint(PG_INT64_MAX),
								  make_extreme(IS_GREATEST, spool->count, td_make_bigint(0)));
	Expr *skipped = make_extreme(IS_GREATEST, spool->offset, td_make_bigint(0));

	return (Expr *) eval_const_expressions(
		NULL, (Node *) td_make_operator("+", spool->count, make_extreme(IS_LEAST, skipped, room)));
}

/*
 * Each node sorts its rows, and keeps no more than the whole wants.  The PE merges them, so the old
 * spool is left with the limits alone.
 */
static TdFlow *
read_sorted(TdDistribution *distribution, TdFlow *flow, int number)
{
	TdSortSpool *spool = (TdSortSpool *) td_step_spool(distribution->plan, number);
	List *keys = spool->keys;
	Expr *wanted = rows_wanted(spool);

	if (!flow->on_nodes || !td_distribute_keys_travel(keys) ||
		!td_wire_supported((Node *) wanted) || (keys == NIL && wanted == NULL))
	{
		td_flow_gather(distribution, flow, NIL);
		return fill_and_read(distribution, flow, number);
	}
	if (spool->count == NULL && spool->offset == NULL)
	{
		flow = fill_and_read(distribution, flow, number);
		td_flow_gather(distribution, flow, keys);
		return flow;
	}

	TdSortSpool *local = td_step_make(TdSortSpool);
	double rows = Min(flow->rows, spool->spool.base.rows * distribution->nodes);

	local->keys = keys;
	local->count = wanted;
	flow = td_flow_read(distribution, td_flow_fill_new(distribution, flow, local, rows), true);
	td_flow_gather(distribution, flow, keys);
	spool->keys = NIL;
	return fill_and_read(distribution, flow, number);
}

/* The rows stay where they were made, for any number of readers. */
static TdFlow *
read_rows(TdDistribution *distribution, int number)
{
	TdPlaced *placed = td_placed(distribution, number);

	if (!placed->done)
	{
		TdFlow *input = td_flow_unite(distribution, td_distribute_fillers(distribution, number));

		td_flow_fill(distribution, input, number);
		placed->done = true;
		placed->on_nodes = input->on_nodes;
		placed->hashing = input->hashing;
	}

	TdFlow *flow = td_flow_read(distribution, number, placed->on_nodes);

	flow->hashing = placed->hashing;
	return flow;
}

TdFlow *
td_distribute_read(TdDistribution *distribution, int spool)
{
	TdNodeKind kind = td_step_spool(distribution->plan, spool)->base.kind;

	if (kind == TD_TdRowSpool)
		return read_rows(distribution, spool);

	TdFlow *input = td_flow_unite(distribution, td_distribute_fillers(distribution, spool));

	if (kind == TD_TdGroupSpool)
		return read_groups(distribution, input, spool);
	if (kind == TD_TdWindowSpool)
		return read_windows(distribution, input, spool);
	return read_sorted(distribution, input, spool);
}
