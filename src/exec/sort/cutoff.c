/*
 * Testing values against the cutoff of a top-N, and finding the one that a scan can use.
 */
#include "postgres.h"

#include "src/exec/schedule.h"
#include "src/exec/sort/cutoff.h"
#include "src/exec/sort/keys.h"
#include "src/step/columns.h"

/*
 * The input column, from 1, that an operator's output column copies.  It is 0 if there is none, or
 * if dropping input rows could change other output rows than their own.
 */
static int
trace_column(const TdPlan *plan, const TdStep *step, int position, int column)
{
	const TdNode *node = list_nth(step->operators, position);

	if (td_step_is(node, TdSelect))
		return column;
	if (td_step_is(node, TdProject))
	{
		const Node *expr = list_nth(((const TdProject *) node)->exprs, column - 1);

		while (IsA(expr, RelabelType))
			expr = (const Node *) ((const RelabelType *) expr)->arg;
		return IsA(expr, Var) ? ((const Var *) expr)->varattno : 0;
	}
	if (!td_step_is(node, TdProbe))
		return 0;

	const TdProbe *probe = (const TdProbe *) node;

	if (probe->join == TD_JOIN_RIGHT || probe->join == TD_JOIN_FULL ||
		probe->join == TD_JOIN_RIGHT_SEMI || probe->join == TD_JOIN_RIGHT_ANTI)
		return 0;
	column = list_nth_int(probe->outputs, column - 1);
	return column <= list_length(td_step_columns(plan, step, position)) ? column : 0;
}

TdCutoff *
td_cutoff_of_scan(const TdSite *site)
{
	const TdPlan *plan = site->run->plan;
	const TdStep *step = site->step;
	const TdSortSpool *spool = (const TdSortSpool *) td_step_spool(plan, step->spool);

	if (!td_step_is(spool, TdSortSpool) || spool->keys == NIL)
		return NULL;

	pg_atomic_uint64 *word = td_sort_cutoff_word(td_run_spool_site(site->run, step->spool));
	const TdSortKey *key = linitial(spool->keys);
	const TdTableScan *scan = (const TdTableScan *) site->node;
	int column = key->column;

	for (int i = list_length(step->operators) - 1; i >= 0 && column > 0; i--)
		column = trace_column(plan, step, i, column);
	if (word == NULL || column == 0)
		return NULL;
	column = list_nth_int(scan->outputs, column - 1) - 1;

	/* Words are comparable only if they are made with the sort's own type. */
	const TdType *type = &td_layout_types(spool->spool.inputs)[key->column - 1];
	TdOrder *order = td_order_create(key->sort_operator, key->collation, type);
	const TdType *scanned = &td_layout_types(scan->columns)[column];

	if (!td_order_has_prefix(order, 0) || scanned->kind != type->kind ||
		(type->kind != TD_KIND_TEXT && scanned->oid != type->oid))
		return NULL;

	TdCutoff *cutoff = palloc(sizeof(TdCutoff));

	*cutoff = (TdCutoff){word, order, key->nulls_first, column};
	return cutoff;
}

const bool *
td_cutoff_test(const TdCutoff *cutoff, const TdVector *values, TdArena *arena)
{
	uint64 limit = pg_atomic_read_u64(cutoff->word);
	int count = values->count;
	const uint64 *words =
		td_keys_words(cutoff->order, cutoff->nulls_first, 0,
					  td_layout_cells(&cutoff->order->type, values, arena), count, arena);
	bool *restrict passes = td_arena_array(arena, bool, count);

	for (int i = 0; i < count; i++)
		passes[i] = words[i] <= limit;
	return passes;
}

bool
td_cutoff_admits(const TdCutoff *cutoff, int64 min, int64 max, bool has_nulls)
{
	uint64 word;

	td_order_prefixes(cutoff->order, cutoff->order->descending ? &max : &min, 1, 0, &word);
	return (has_nulls && cutoff->nulls_first) || word <= pg_atomic_read_u64(cutoff->word);
}
