/*
 * Joins that must know which rows of their table found a match anywhere: right, right semi and
 * right anti joins.  Their table cannot be duplicated, nor can a hot key stay where it is.  So when
 * the keys of the probe side repeat much, only its distinct keys travel to the table.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "src/planner/distribute/flow.h"
#include "src/planner/exprs.h"

/* How often each node must be expected to meet each key. */
#define LEAST_REPEATS 4

bool
td_outer_keys_repeat(const TdDistribution *distribution, const TdFlow *flow, const TdProbe *probe)
{
	double built = td_step_spool(distribution->plan, probe->spool)->base.rows;

	return flow->rows >= built * distribution->nodes * LEAST_REPEATS ||
		   td_distribute_has_hot_key(distribution, probe->keys);
}

/* Leaves each node with the distinct values of `exprs`, which stand for the keys of a table. */
static void
reduce_to_keys(TdDistribution *distribution, TdFlow *flow, const List *exprs,
			   const TdJoinSpool *table)
{
	TdGroupSpool *groups = td_step_make(TdGroupSpool);
	double rows = Min(flow->rows, table->spool.base.rows * distribution->nodes);
	List *scans = flow->scans, *named = NIL;
	ListCell *expr, *cell;

	groups->keys = copyObject(table->keys);
	forboth(expr, exprs, cell, groups->keys)
	{
		TdHashKey *key = lfirst(cell);
		Oid type = exprType(lfirst(expr));

		if (type != exprType((Node *) key->expr))
			key->equality = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
		key->expr = lfirst(expr);
		named = lappend(named, td_flow_define(distribution, key->expr, 1));
	}
	*flow = *td_flow_read(distribution, td_flow_fill_new(distribution, flow, groups, rows),
						  flow->on_nodes);
	td_flow_set_columns(flow, named);
	flow->scans = scans;
}

static Node *
shift_mutator(Node *node, void *distance)
{
	if (node != NULL && IsA(node, Var))
		return (Node *) td_flow_var((Expr *) node, ((Var *) node)->varattno + *(int *) distance);
	return expression_tree_mutator(node, shift_mutator, distance);
}

/* The rows of the table that none of `matched` has the key of, as the right join would give them.
 */
static void
find_unmatched(TdDistribution *distribution, TdFlow *matched, const List *keys, TdFlow *table_rows,
			   const TdProbe *right, const List *left_columns)
{
	TdPlan *plan = distribution->plan;
	TdJoinSpool *table = copyObject((TdJoinSpool *) td_step_spool(plan, right->spool));
	TdProbe *anti = td_step_make(TdProbe);
	int width = list_length(left_columns);
	List *extended = NIL;
	ListCell *cell;

	reduce_to_keys(distribution, matched, keys, table);
	plan->spools = lappend(plan->spools, table);
	anti->base.rows = table->spool.base.rows;
	anti->join = TD_JOIN_RIGHT_ANTI;
	anti->spool = list_length(plan->spools);
	anti->keys = matched->columns;
	for (int i = 1; i <= list_length(table->spool.inputs); i++)
		anti->outputs = lappend_int(anti->outputs, list_length(keys) + i);
	td_distribute_join_flows(distribution, matched, anti, table_rows, NULL);
	foreach(cell, right->outputs)
	{
		int column = lfirst_int(cell);

		extended =
			lappend(extended, column > width ? list_nth(matched->columns, column - width - 1)
											 : td_make_null(list_nth(left_columns, column - 1)));
	}
	td_flow_project(matched, extended);
}

/* A right join is an inner join, and the rows of the table whose keys are not in its result. */
static void
split_right_join(TdDistribution *distribution, TdFlow *flow, const TdProbe *right, TdFlow *build)
{
	const TdJoinSpool *table = (TdJoinSpool *) td_step_spool(distribution->plan, right->spool);
	TdProbe *inner = copyObject(unconstify(TdProbe *, right));
	List *left_columns = flow->columns;
	int width = list_length(left_columns);
	Node *keys = shift_mutator((Node *) td_flow_key_exprs(table->keys), &width);
	TdFlow *table_rows = td_flow_fork(distribution, build);

	inner->join = TD_JOIN_INNER;
	keys = td_flow_over_outputs(keys, &inner->outputs);
	td_distribute_join_flows(distribution, flow, inner, build,
							 td_placed(distribution, inner->spool));

	TdFlow *unmatched = td_flow_fork(distribution, flow);

	td_flow_project(flow, list_truncate(list_copy(flow->columns), list_length(right->outputs)));
	find_unmatched(distribution, unmatched, (List *) keys, table_rows, right, left_columns);
	*flow = *td_flow_unite(distribution, list_make2(flow, unmatched));
}

void
td_outer_join(TdDistribution *distribution, TdFlow *flow, TdProbe *probe, TdFlow *build)
{
	int dropped = list_length(flow->columns) - list_length(probe->keys);
	ListCell *cell;

	if (probe->join == TD_JOIN_RIGHT)
	{
		split_right_join(distribution, flow, probe, build);
		return;
	}
	reduce_to_keys(distribution, flow, probe->keys,
				   (TdJoinSpool *) td_step_spool(distribution->plan, probe->spool));
	probe->keys = flow->columns;
	probe->outputs = list_copy(probe->outputs);
	foreach(cell, probe->outputs)
		lfirst_int(cell) -= dropped;
	td_distribute_join_flows(distribution, flow, probe, build,
							 td_placed(distribution, probe->spool));
}
