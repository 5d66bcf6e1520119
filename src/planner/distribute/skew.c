/*
 * Joins whose keys are spread unevenly.
 *
 * Most joins leave a hot key of their probe side to the exchange, which finds it as it runs and
 * keeps its rows in place.  That will not do for a join that must know which rows of its table
 * found a match anywhere: a right, full, right semi or right anti join.  It is split in two: one
 * that finds the pairs, and one that looks up which of the table's rows are among them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "src/planner/distribute/flow.h"
#include "src/planner/exprs.h"

/* How often each node must be expected to meet each key, for sending only the distinct ones. */
#define LEAST_REPEATS 4

static TdJoinSpool *
table_of(const TdDistribution *distribution, const TdProbe *probe)
{
	return (TdJoinSpool *) td_step_spool(distribution->plan, probe->spool);
}

bool
td_skew_has_hot_key(const TdDistribution *distribution, const List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		TdSkew skew = td_distribute_skew(distribution, lfirst(cell));

		if (!td_move_is_hot(Max(skew.top, skew.nulls), distribution->nodes))
			return false;
	}
	return true;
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

static void
shift_outputs(TdProbe *probe, int after, int distance)
{
	ListCell *cell;

	probe->outputs = list_copy(probe->outputs);
	foreach(cell, probe->outputs)
		lfirst_int(cell) += lfirst_int(cell) > after ? distance : 0;
}

/* Conditions that drop the table's rows with a NULL key that is hot, and matches nothing. */
static List *
tests_for_hot_nulls(const TdDistribution *distribution, const TdProbe *probe)
{
	List *tests = NIL;
	ListCell *cell;

	foreach(cell, probe->null_aware ? NIL : table_of(distribution, probe)->keys)
	{
		const TdHashKey *key = lfirst(cell);

		if (!key->nulls_equal &&
			td_move_is_hot(td_distribute_skew(distribution, key->expr).nulls, distribution->nodes))
			tests = lappend(tests, td_make_null_test(key->expr, IS_NOT_NULL));
	}
	return tests;
}

static bool
keeps_unmatched_table_rows(TdJoinKind kind)
{
	return kind == TD_JOIN_RIGHT || kind == TD_JOIN_FULL || kind == TD_JOIN_RIGHT_ANTI;
}

void
td_skew_thin_table(TdDistribution *distribution, const TdFlow *flow, TdProbe *probe, TdFlow *build)
{
	TdJoinSpool *table = table_of(distribution, probe);
	List *keys = td_flow_key_exprs(table->keys);
	bool asks_for_any =
		probe->join == TD_JOIN_SEMI || probe->join == TD_JOIN_ANTI || probe->join == TD_JOIN_MARK;
	ListCell *key, *column;

	if (asks_for_any && probe->residual == NIL && td_skew_has_hot_key(distribution, keys))
	{
		shift_outputs(probe, list_length(flow->columns),
					  list_length(keys) - list_length(build->columns));
		reduce_to_keys(distribution, build, keys, table);
		table->spool.inputs = build->columns;
		forboth(key, table->keys, column, build->columns)
			((TdHashKey *) lfirst(key))->expr = lfirst(column);
	}
	else if (!keeps_unmatched_table_rows(probe->join))
		td_flow_select(build, tests_for_hot_nulls(distribution, probe));
}

/* Gives the table a last column that tells its rows apart, and returns a TdHashKey for that. */
static TdHashKey *
number_rows(TdDistribution *distribution, TdFlow *build, TdJoinSpool *table)
{
	TdNumber *number = td_step_make(TdNumber);
	TdHashKey *key = td_step_make(TdHashKey);

	number->base.rows = build->rows;
	td_flow_append(build, number);
	distribution->labels =
		lappend(distribution->labels, makeAlias("", list_make1(makeString("number"))));
	key->expr = (Expr *) makeVar(list_length(distribution->labels),
								 (AttrNumber) (list_length(build->columns) + 1), INT8OID, -1,
								 InvalidOid, 0);
	key->equality = lookup_type_cache(INT8OID, TYPECACHE_EQ_OPR)->eq_opr;
	table->spool.inputs = lappend(list_copy(table->spool.inputs), key->expr);
	build->columns = lappend(list_copy(build->columns), key->expr);
	return key;
}

/*
 * Makes `matched` the rows of the table that the whole join gives without a partner.  `identity`
 * are the TdHashKeys by which they are told, and `found` is their value in each pair.
 */
static void
look_up_rows(TdDistribution *distribution, TdFlow *matched, const List *found, TdFlow *table_rows,
			 List *identity, const TdProbe *whole, const List *left_columns)
{
	TdPlan *plan = distribution->plan;
	TdJoinSpool *table = copyObject(table_of(distribution, whole));
	TdProbe *lookup = td_step_make(TdProbe);
	int width = list_length(left_columns);
	List *extended = NIL;
	ListCell *cell;

	table->keys = copyObject(identity);
	reduce_to_keys(distribution, matched, found, table);
	plan->spools = lappend(plan->spools, table);
	lookup->base.rows = Min(whole->base.rows, table->spool.base.rows);
	lookup->join = whole->join == TD_JOIN_RIGHT_SEMI ? TD_JOIN_RIGHT_SEMI : TD_JOIN_RIGHT_ANTI;
	lookup->spool = list_length(plan->spools);
	lookup->keys = matched->columns;
	for (int i = 1; i <= list_length(table->spool.inputs); i++)
		lookup->outputs = lappend_int(lookup->outputs, list_length(found) + i);
	td_distribute_join_flows(distribution, matched, lookup, table_rows, NULL);
	foreach(cell, whole->outputs)
	{
		int column = lfirst_int(cell);

		extended =
			lappend(extended, column > width ? list_nth(matched->columns, column - width - 1)
											 : td_make_null(list_nth(left_columns, column - 1)));
	}
	td_flow_project(matched, extended);
}

static void
split_join(TdDistribution *distribution, TdFlow *flow, const TdProbe *whole, TdFlow *build,
		   bool by_keys)
{
	TdJoinSpool *table = table_of(distribution, whole);
	List *identity = by_keys ? table->keys : list_make1(number_rows(distribution, build, table));
	bool gives_pairs = whole->join == TD_JOIN_RIGHT || whole->join == TD_JOIN_FULL;
	TdProbe *pairs = copyObject(unconstify(TdProbe *, whole));
	List *left_columns = flow->columns;
	int width = list_length(left_columns);
	Node *found = shift_mutator((Node *) td_flow_key_exprs(identity), &width);
	TdFlow *table_rows = td_flow_fork(distribution, build);

	pairs->join = whole->join == TD_JOIN_FULL ? TD_JOIN_LEFT : TD_JOIN_INNER;
	if (!gives_pairs)
	{
		pairs->base.rows = flow->rows;
		pairs->outputs = NIL;
	}
	found = td_flow_over_outputs(found, &pairs->outputs);
	td_distribute_join_flows(distribution, flow, pairs, build,
							 td_placed(distribution, pairs->spool));

	TdFlow *alone = gives_pairs ? td_flow_fork(distribution, flow) : flow;

	look_up_rows(distribution, alone, (List *) found, table_rows, identity, whole, left_columns);
	if (!gives_pairs)
		return;
	td_flow_project(flow, list_truncate(list_copy(flow->columns), list_length(whole->outputs)));
	*flow = *td_flow_unite(distribution, list_make2(flow, alone));
}

/* A right semi or anti join on keys alone needs no pairs. */
static void
probe_with_distinct_keys(TdDistribution *distribution, TdFlow *flow, TdProbe *probe, TdFlow *build)
{
	shift_outputs(probe, 0, list_length(probe->keys) - list_length(flow->columns));
	reduce_to_keys(distribution, flow, probe->keys, table_of(distribution, probe));
	probe->keys = flow->columns;
	td_distribute_join_flows(distribution, flow, probe, build,
							 td_placed(distribution, probe->spool));
}

static bool
moves_many_rows(const TdFlow *side, TdMeeting meeting, TdMeeting at_other_side)
{
	return side->on_nodes && side->rows >= td_move_threshold &&
		   (meeting == at_other_side || meeting == TD_MEET_BY_HASH || meeting == TD_MEET_ON_PE);
}

bool
td_skew_join(TdDistribution *distribution, TdFlow *flow, TdProbe *probe, TdFlow *build,
			 TdMeeting meeting)
{
	if (td_move_can_duplicate_build(probe->join))
		return false;

	bool hot_nulls = keeps_unmatched_table_rows(probe->join) &&
					 moves_many_rows(build, meeting, TD_MEET_AT_PROBE) &&
					 tests_for_hot_nulls(distribution, probe) != NIL;
	bool by_keys = !hot_nulls && probe->join != TD_JOIN_FULL && probe->residual == NIL;
	bool repeats = by_keys && flow->rows >= build->rows * distribution->nodes * LEAST_REPEATS;

	if (!hot_nulls && !(moves_many_rows(flow, meeting, TD_MEET_AT_BUILD) &&
						(repeats || td_skew_has_hot_key(distribution, probe->keys))))
		return false;
	if (by_keys && probe->join != TD_JOIN_RIGHT)
		probe_with_distinct_keys(distribution, flow, probe, build);
	else
		split_join(distribution, flow, probe, build, by_keys);
	return true;
}
