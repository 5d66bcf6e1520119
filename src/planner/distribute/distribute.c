/*
 * The distribution pass: follows a plan back from its result, and makes its steps anew, each at a
 * site.  README.md has the rules.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "src/planner/distribute/flow.h"
#include "src/step/needs.h"
#include "src/step/wire.h"

static TdFlow *
open_source(TdDistribution *distribution, TdNode *source)
{
	if (td_step_is(source, TdTableScan))
		return td_distribute_scan(distribution, (TdTableScan *) source);
	if (td_step_is(source, TdSpoolScan))
		return td_distribute_read(distribution, ((TdSpoolScan *) source)->spool);
	if (td_step_is(source, TdFeed))
		return td_flow_open(source, ((TdFeed *) source)->columns, false);
	return td_flow_open(source, linitial(((TdValues *) source)->rows), false);
}

static void
leave_nodes_unless_supported(TdDistribution *distribution, TdFlow *flow, void *exprs)
{
	if (flow->on_nodes && !td_wire_supported(exprs))
		td_flow_gather(distribution, flow, NIL);
}

static void
add_select(TdDistribution *distribution, TdFlow *flow, TdSelect *select)
{
	List *outputs = NIL;
	TdDeferred deferred = {NIL};

	for (int i = 1; i <= list_length(flow->columns); i++)
		outputs = lappend_int(outputs, i);
	if (flow->on_nodes)
		deferred = td_unportable_defer(&select->quals, &outputs);
	if (select->quals != NIL)
		td_flow_append(flow, select);
	td_unportable_resume(distribution, flow, &deferred);
}

/* A column keeps its hash if every copy takes it from one place. */
static void
add_expand(TdFlow *flow, TdExpand *expand)
{
	List *first = linitial(expand->projections);
	List *sources = NIL;
	ListCell *cell, *row;

	foreach(cell, first)
	{
		int source = td_hashing_column(lfirst(cell));

		foreach(row, expand->projections)
		{
			if (!equal(list_nth(lfirst(row), foreach_current_index(cell)), lfirst(cell)))
				source = 0;
		}
		sources = lappend_int(sources, source);
	}
	td_flow_append(flow, expand);
	td_flow_set_columns(flow, first);
	flow->hashing = td_hashing_carry(&flow->hashing, sources);
}

static void
add_operator(TdDistribution *distribution, TdFlow *flow, TdNode *node)
{
	if (td_step_is(node, TdProbe))
		td_distribute_join(distribution, flow, (TdProbe *) node);
	else if (td_step_is(node, TdSelect))
		add_select(distribution, flow, (TdSelect *) node);
	else if (td_step_is(node, TdProject))
	{
		leave_nodes_unless_supported(distribution, flow, ((TdProject *) node)->exprs);
		td_flow_project(flow, ((TdProject *) node)->exprs);
	}
	else if (td_step_is(node, TdExpand))
	{
		leave_nodes_unless_supported(distribution, flow, ((TdExpand *) node)->projections);
		add_expand(flow, (TdExpand *) node);
	}
	else
	{
		leave_nodes_unless_supported(distribution, flow, ((TdRepeat *) node)->count);
		td_flow_append(flow, node);
	}
}

List *
td_distribute_fillers(TdDistribution *distribution, int spool)
{
	List *flows = NIL;
	ListCell *step, *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	foreach(step, td_placed(distribution, spool)->fillers)
	{
		TdFlow *flow = open_source(distribution, ((TdStep *) lfirst(step))->source);

		foreach(cell, ((TdStep *) lfirst(step))->operators)
			add_operator(distribution, flow, lfirst(cell));
		td_flow_set_columns(flow, td_step_spool(distribution->plan, spool)->inputs);
		flows = lappend(flows, flow);
	}
	return flows;
}

/* The branches of a union keep their order, and those that follow each other share a gather. */
static void
fill_on_pe(TdDistribution *distribution, const List *flows, int spool)
{
	List *alike = NIL;

	for (int i = 0; i < list_length(flows); i++)
	{
		TdFlow *flow = list_nth(flows, i);

		alike = lappend(alike, flow);
		if (i + 1 < list_length(flows) &&
			((TdFlow *) list_nth(flows, i + 1))->on_nodes == flow->on_nodes)
			continue;
		flow = td_flow_merge(alike);
		td_flow_gather(distribution, flow, NIL);
		td_flow_fill(distribution, flow, spool);
		alike = NIL;
	}
}

static bool
serves_on_all_nodes(const TdDistribution *distribution, const TdRoute *route)
{
	Bitmapset *servers = NULL;

	for (int i = 0; i < route->layout->nslices; i++)
		servers = bms_add_member(servers, route->servers[route->layout->slices[i]]);
	return bms_num_members(servers) == distribution->nodes;
}

static bool
has_arrived(const TdDistribution *distribution, const TdFlow *flow,
			const TdDestination *destination)
{
	const TdHashing *hashing = &flow->hashing;

	if (td_flow_is_whole(distribution, flow))
		return flow->on_nodes;
	if (destination->movement == TD_MOVE_BY_SLICE)
		return bms_is_member(linitial_int(destination->keys), hashing->tids);
	if (destination->keys == NIL)
		return serves_on_all_nodes(distribution, distribution->destination);
	return hashing->route == distribution->destination &&
		   list_length(td_hashing_match(hashing, destination->keys)) ==
			   list_length(destination->keys);
}

static void
fill_on_nodes(TdDistribution *distribution, const List *flows, const TdDestination *destination)
{
	List *moving[2] = {NIL, NIL};
	ListCell *cell;

	foreach(cell, flows)
	{
		TdFlow *flow = lfirst(cell);

		if (has_arrived(distribution, flow, destination))
			td_flow_fill(distribution, flow, distribution->plan->result);
		else
			moving[flow->on_nodes] = lappend(moving[flow->on_nodes], flow);
	}
	for (size_t site = 0; site < lengthof(moving); site++)
	{
		if (moving[site] == NIL)
			continue;

		TdFlow *flow = td_flow_merge(moving[site]);

		td_flow_route(distribution, flow, destination->movement, distribution->destination,
					  destination->keys);
		td_flow_fill(distribution, flow, distribution->plan->result);
	}
}

/*
 * The number of a scalar spool at a site.  Its rows come to the PE, and each site that wants its
 * value gets them all, so that a second row is an error only where the value is used.
 */
static int
scalar_at(TdDistribution *distribution, int number, bool on_nodes)
{
	TdPlan *plan = distribution->plan;
	TdPlaced *placed = td_placed(distribution, number);
	const TdSpool *spool = td_step_spool(plan, number);

	if (placed->twins[on_nodes] != 0)
		return placed->twins[on_nodes];
	if (placed->rows == 0)
	{
		TdSpool *rows = (TdSpool *) td_step_make(TdRowSpool);

		rows->base.rows = spool->base.rows;
		rows->inputs = spool->inputs;
		plan->spools = lappend(plan->spools, rows);
		placed->rows = list_length(plan->spools);
		fill_on_pe(distribution, td_distribute_fillers(distribution, number), placed->rows);
	}

	TdFlow *flow = td_flow_read(distribution, placed->rows, false);

	if (on_nodes)
		td_flow_duplicate(distribution, flow);
	if (placed->twins[!on_nodes] == 0)
		td_flow_fill(distribution, flow, number);
	else
		number = td_flow_fill_new(distribution, flow, td_step_make(TdScalarSpool), flow->rows);
	placed->twins[on_nodes] = number;
	return number;
}

/* Makes the scalar spools that steps and their spools use, whose own steps may use more. */
static void
add_scalars(TdDistribution *distribution)
{
	const TdPlan *plan = distribution->plan;

	for (int i = 0; i < list_length(plan->steps); i++)
	{
		const TdStep *step = list_nth(plan->steps, i);
		Bitmapset *used = bms_join(td_needs_params(&step->base),
								   td_needs_params(&td_step_spool(plan, step->spool)->base));

		for (int spool = -1; (spool = bms_next_member(used, spool)) >= 0;)
			scalar_at(distribution, spool, step->on_nodes);
	}
}

TdPlan *
td_distribute(const TdPlan *plan, TdDistributeInput *input)
{
	if (input->destination == NULL && !td_distribute_reads_shell(plan, input->snapshot))
		return NULL;

	TdDistribution distribution = {td_unportable_settle(plan, input->params),
								   palloc0(sizeof(TdPlaced) * list_length(plan->spools)),
								   list_copy(input->labels)};
	ListCell *cell;

	foreach(cell, distribution.plan->steps)
	{
		TdPlaced *placed = td_placed(&distribution, ((TdStep *) lfirst(cell))->spool);

		placed->fillers = lappend(placed->fillers, lfirst(cell));
	}
	td_distribute_place_scans(&distribution, distribution.plan->steps, input);
	distribution.plan->steps = NIL;

	List *flows = td_distribute_fillers(&distribution, plan->result);

	if (input->destination != NULL)
		fill_on_nodes(&distribution, flows, input->destination);
	else
		fill_on_pe(&distribution, flows, plan->result);
	add_scalars(&distribution);
	td_distribute_join_filters(&distribution);
	td_distribute_arrange(&distribution);
	input->labels = distribution.labels;
	return distribution.plan;
}
