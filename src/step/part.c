/*
 * From a distributed plan to its two parts.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "src/catalog/layout.h"
#include "src/step/needs.h"
#include "src/step/part.h"

typedef struct Splitting
{
	TdPlan *plan; /* a copy that may be changed */
	TdParts *parts;
	int *join_rows; /* by join spool: a spool from which its rows can be read again, or 0 */
} Splitting;

static Node *
keep_expression(Node *node, void *context)
{
	return node;
}

static List *
fillers_of(const TdPlan *plan, int spool)
{
	List *fillers = NIL;
	ListCell *cell;

	foreach(cell, plan->steps)
		if (((TdStep *) lfirst(cell))->spool == spool)
			fillers = lappend(fillers, lfirst(cell));
	return fillers;
}

static bool
is_filled_on_pe(const TdPlan *plan, int spool)
{
	List *fillers = fillers_of(plan, spool);

	return fillers != NIL && !((TdStep *) linitial(fillers))->on_nodes;
}

static int
add_spool(Splitting *splitting, void *spool, List *columns, double rows, int origin)
{
	TdParts *parts = splitting->parts;

	((TdSpool *) spool)->inputs = columns;
	((TdSpool *) spool)->base.rows = rows;
	parts->origins = lappend_int(parts->origins, list_nth_int(parts->origins, origin - 1));
	splitting->plan->spools = lappend(splitting->plan->spools, spool);
	return list_length(splitting->plan->spools);
}

static TdStep *
add_step(Splitting *splitting, int from, int to, bool on_nodes)
{
	TdStep *step = td_step_make(TdStep);
	TdSpoolScan *scan = td_step_make(TdSpoolScan);

	scan->spool = from;
	scan->base.rows = step->base.rows = td_step_spool(splitting->plan, from)->base.rows;
	step->source = &scan->base;
	step->spool = to;
	step->on_nodes = on_nodes;
	splitting->plan->steps = lappend(splitting->plan->steps, step);
	return step;
}

static void
add_projection(TdStep *step, List *exprs)
{
	TdProject *project = td_step_make(TdProject);

	project->exprs = exprs;
	step->operators = lappend(step->operators, project);
}

static List *
vars_like(const List *exprs)
{
	List *vars = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		vars =
			lappend(vars, makeVar(1, (AttrNumber) (list_length(vars) + 1), exprType(lfirst(cell)),
								  exprTypmod(lfirst(cell)), exprCollation(lfirst(cell)), 0));
	return vars;
}

/* The spool that a step merely copies, if others may read that too; otherwise 0. */
static int
copied_spool(const TdPlan *plan, const TdStep *step)
{
	if (step->operators != NIL || !td_step_is(step->source, TdSpoolScan))
		return 0;

	int number = ((TdSpoolScan *) step->source)->spool;
	const TdSpool *spool = td_step_spool(plan, number);

	if (td_step_is(spool, TdExchangeSpool))
		return ((const TdExchangeSpool *) spool)->movement != TD_MOVE_GATHER ? number : 0;
	return td_step_is(spool, TdRowSpool) ? number : 0;
}

static int
rows_of_join(Splitting *splitting, int join)
{
	const TdPlan *plan = splitting->plan;
	const TdSpool *spool = td_step_spool(plan, join);
	List *fillers = fillers_of(plan, join);
	bool on_nodes = !is_filled_on_pe(plan, join);
	int *rows = &splitting->join_rows[join - 1];
	ListCell *cell;

	if (*rows == 0 && list_length(fillers) == 1)
		*rows = copied_spool(plan, linitial(fillers));
	if (*rows != 0)
		return *rows;
	*rows = add_spool(splitting, td_step_make(TdRowSpool), spool->inputs, spool->base.rows, join);
	foreach(cell, fillers)
		((TdStep *) lfirst(cell))->spool = *rows;
	add_step(splitting, *rows, join, on_nodes);
	return *rows;
}

static int
add_sieve(Splitting *splitting, int join, const TdHashKey *key)
{
	const Node *expr = (Node *) key->expr;
	List *column = list_make1(makeVar(1, 1, exprType(expr), exprTypmod(expr), key->collation, 0));
	double rows = td_step_spool(splitting->plan, join)->base.rows;
	TdExchangeSpool *exchange = td_step_make(TdExchangeSpool);
	TdSieveSpool *sieve = td_step_make(TdSieveSpool);
	int source = rows_of_join(splitting, join);
	int sent = add_spool(splitting, exchange, column, rows, join);

	exchange->movement = TD_MOVE_DUPLICATE;
	sieve->equality = key->equality;
	sieve->collation = key->collation;
	add_projection(add_step(splitting, source, sent, !is_filled_on_pe(splitting->plan, join)),
				   list_make1(key->expr));
	return add_step(splitting, sent, add_spool(splitting, sieve, column, rows, join), true)->spool;
}

/* `made` lists each join spool and key that has a sieve, and the sieve. */
static List *
localize_filters(Splitting *splitting, List *filters, List **made)
{
	ListCell *cell;

	foreach(cell, filters)
	{
		TdJoinFilter *filter = lfirst(cell);
		const TdJoinSpool *join = (TdJoinSpool *) td_step_spool(splitting->plan, filter->spool);
		const TdHashKey *key = list_nth(join->keys, filter->key - 1);
		int at = 0;

		if (!filter->global)
			continue;
		if (key->nulls_equal)
		{
			filters = foreach_delete_current(filters, cell);
			continue;
		}
		while (at < list_length(*made) && (list_nth_int(*made, at) != filter->spool ||
										   list_nth_int(*made, at + 1) != filter->key))
			at += 3;
		if (at == list_length(*made))
			*made = list_concat(*made, list_make3_int(filter->spool, filter->key,
													  add_sieve(splitting, filter->spool, key)));
		filter->spool = list_nth_int(*made, at + 2);
		filter->key = 1;
	}
	return filters;
}

static int
add_inbox(Splitting *splitting, int number, List *columns)
{
	const TdExchangeSpool *exchange = (TdExchangeSpool *) td_step_spool(splitting->plan, number);
	TdInboxSpool *inbox = td_step_make(TdInboxSpool);

	inbox->exchange = number;
	inbox->movement = exchange->movement;
	inbox->order = exchange->order;
	inbox->from_pe = is_filled_on_pe(splitting->plan, number);
	if (exchange->movement != TD_MOVE_GATHER)
	{
		splitting->parts->has_inboxes = true;
		splitting->parts->has_peers |= !inbox->from_pe && list_length(splitting->plan->nodes) > 1;
	}
	return add_spool(splitting, inbox, columns, exchange->spool.base.rows, number);
}

static void
add_hot_exchange(Splitting *splitting, int number, TdExchangeSpool *probing)
{
	int join = probing->hot_join;
	int source = rows_of_join(splitting, join);
	TdExchangeSpool *hot = td_step_make(TdExchangeSpool);
	List *columns = vars_like(td_step_spool(splitting->plan, join)->inputs);
	List *with_keys = list_concat_copy(columns, probing->hot_keys);
	int sent = add_spool(splitting, hot, vars_like(with_keys), 0, join);

	hot->movement = TD_MOVE_HOT;
	for (int column = list_length(columns) + 1; column <= list_length(with_keys); column++)
		hot->keys = lappend_int(hot->keys, column);
	hot->hot_inbox = probing->hot_inbox = add_inbox(splitting, number, NIL);
	add_projection(add_step(splitting, source, sent, true), with_keys);
	add_projection(add_step(splitting, sent, join, true), columns);
}

static List *
extend_runs(List *runs, int end, int node)
{
	if (runs == NIL || llast_int(runs) != node)
		return lappend_int(lappend_int(runs, end), node);
	lfirst_int(list_nth_cell(runs, list_length(runs) - 2)) = end;
	return runs;
}

static List *
list_owners(const TdExchangeSpool *exchange)
{
	const TdLayout *layout = td_layout_get(exchange->layout);
	int servers[TD_MAX_NODES + 1] = {0};
	List *runs = NIL;

	for (int i = 0; i < layout->nslices; i++)
		servers[layout->slices[i]] = list_nth_int(exchange->servers, i);
	if (exchange->movement == TD_MOVE_BY_SLICE)
	{
		for (int slice = 0; slice <= TD_MAX_NODES; slice++)
			runs = extend_runs(runs, slice + 1, servers[slice]);
		return runs;
	}
	for (int cell = 0; cell < TD_LAYOUT_CELLS; cell++)
		if (cell + 1 == TD_LAYOUT_CELLS || layout->owners[cell + 1] != layout->owners[cell])
			runs = extend_runs(runs, cell + 1, servers[layout->owners[cell]]);
	return runs;
}

static TdExchangeSpool *
exchange_at(const TdPlan *plan, int number)
{
	TdSpool *spool = td_step_spool(plan, number);

	return td_step_is(spool, TdExchangeSpool) ? (TdExchangeSpool *) spool : NULL;
}

static void
add_helpers(Splitting *splitting)
{
	TdPlan *plan = splitting->plan;
	int steps = list_length(plan->steps);
	int spools = list_length(plan->spools);
	List *sieves = NIL;

	for (int i = 0; i < steps; i++)
	{
		TdTableScan *scan = (TdTableScan *) ((TdStep *) list_nth(plan->steps, i))->source;

		if (td_step_is(scan, TdTableScan))
			scan->join_filters = localize_filters(splitting, scan->join_filters, &sieves);
	}
	for (int number = 1; number <= spools && list_length(plan->nodes) > 1; number++)
	{
		TdExchangeSpool *exchange = exchange_at(plan, number);

		if (exchange != NULL && exchange->hot_join != 0 && exchange->keys != NIL &&
			!is_filled_on_pe(plan, number))
			add_hot_exchange(splitting, number, exchange);
	}
}

static void
cut_exchanges(Splitting *splitting)
{
	TdPlan *plan = splitting->plan;
	ListCell *cell;

	for (int number = 1; number <= list_length(plan->spools); number++)
	{
		TdExchangeSpool *exchange = exchange_at(plan, number);

		if (exchange == NULL)
			continue;
		exchange->inbox = add_inbox(splitting, number, exchange->spool.inputs);
		if (exchange->keys != NIL &&
			(exchange->movement == TD_MOVE_REDISTRIBUTE || exchange->movement == TD_MOVE_BY_SLICE))
			exchange->owners = list_owners(exchange);
	}
	foreach(cell, plan->steps)
	{
		TdSpoolScan *scan = (TdSpoolScan *) ((TdStep *) lfirst(cell))->source;

		if (td_step_is(scan, TdSpoolScan) && exchange_at(plan, scan->spool) != NULL)
			scan->spool = exchange_at(plan, scan->spool)->inbox;
	}
}

/* Makes each gather wait for what the PE sends to the nodes for its phase. */
static void
order_gathers(Splitting *splitting)
{
	ListCell *cell;
	ListCell *other;

	foreach(cell, splitting->plan->spools)
	{
		TdInboxSpool *gather = lfirst(cell);

		if (!td_step_is(gather, TdInboxSpool))
			continue;
		splitting->parts->last_phase = Max(splitting->parts->last_phase, gather->spool.phase);
		foreach(other, gather->movement == TD_MOVE_GATHER ? splitting->plan->spools : NIL)
		{
			const TdInboxSpool *inbox = lfirst(other);

			if (td_step_is(inbox, TdInboxSpool) && inbox->from_pe &&
				inbox->spool.phase <= gather->spool.phase)
				gather->after = lappend_int(gather->after, inbox->exchange);
		}
	}
}

/* The spools that are on the nodes.  One that nothing fills or needs may count as the PE's. */
static Bitmapset *
spools_on_nodes(const TdPlan *plan)
{
	Bitmapset *spools = NULL;
	ListCell *cell;

	foreach(cell, plan->steps)
	{
		const TdStep *step = lfirst(cell);

		if (step->on_nodes)
			spools = bms_add_member(bms_join(spools, td_needs_of_step(step)), step->spool);
	}
	foreach(cell, plan->spools)
	{
		const TdInboxSpool *inbox = lfirst(cell);

		if (td_step_is(inbox, TdInboxSpool) && !inbox->from_pe)
			spools = bms_add_member(spools, inbox->exchange);
		if (td_step_is(inbox, TdInboxSpool) && inbox->movement != TD_MOVE_GATHER)
			spools = bms_add_member(spools, foreach_current_index(cell) + 1);
	}
	return spools;
}

/* If the PE streams a gather to a caller that may stop early, the nodes should stream it too. */
static bool
gathers_only_result(const TdPlan *part)
{
	ListCell *cell;

	foreach(cell, part->steps)
		if (td_step_gathers(part, lfirst(cell)) && ((TdStep *) lfirst(cell))->spool != part->result)
			return false;
	return true;
}

static TdPlan *
take_part(const TdPlan *plan, bool on_nodes, const Bitmapset *node_spools, int own_steps,
		  List **numbers)
{
	TdPlan *part = td_step_make(TdPlan);
	ListCell *cell;

	part->nodes = plan->nodes;
	part->serial = plan->serial && !on_nodes;
	part->partial = plan->partial;
	part->result = bms_is_member(plan->result, node_spools) == on_nodes ? plan->result : 0;
	foreach(cell, plan->steps)
	{
		int number = foreach_current_index(cell) + 1;

		if (((TdStep *) lfirst(cell))->on_nodes != on_nodes)
			continue;
		part->steps = lappend(part->steps, lfirst(cell));
		*numbers = lappend_int(*numbers, number <= own_steps ? number : 0);
	}
	foreach(cell, plan->spools)
	{
		int number = foreach_current_index(cell) + 1;
		const TdExchangeSpool *exchange = exchange_at(plan, number);
		TdSpool *spool = lfirst(cell);

		if (bms_is_member(number, node_spools) != on_nodes)
			spool = &td_step_make(TdRowSpool)->spool;
		else if (exchange != NULL && exchange->movement == TD_MOVE_GATHER)
		{
			spool = &td_step_make(TdRowSpool)->spool;
			spool->inputs = exchange->spool.inputs;
			part->gathers = lappend_int(part->gathers, number);
		}
		part->spools = lappend(part->spools, spool);
	}
	return part;
}

TdParts *
td_part_split(const TdPlan *plan)
{
	TdParts *parts = palloc0(sizeof(TdParts));
	Splitting splitting = {(TdPlan *) td_step_mutate(&plan->base, keep_expression, NULL), parts,
						   palloc0(list_length(plan->spools) * sizeof(int))};
	int steps = list_length(plan->steps);

	for (int number = 1; number <= list_length(plan->spools); number++)
		parts->origins = lappend_int(parts->origins, number);
	add_helpers(&splitting);
	cut_exchanges(&splitting);
	if (!td_needs_set_phases(splitting.plan, true))
		elog(ERROR, "the steps of a distributed plan wait for each other");
	order_gathers(&splitting);

	Bitmapset *node_spools = spools_on_nodes(splitting.plan);

	parts->pe = take_part(splitting.plan, false, node_spools, steps, &parts->pe_steps);
	parts->nodes = take_part(splitting.plan, true, node_spools, steps, &parts->node_steps);
	parts->nodes->partial &= gathers_only_result(parts->pe);
	return parts;
}
