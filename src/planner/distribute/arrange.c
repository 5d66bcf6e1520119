/*
 * The last part of the distribution pass: steps come after those that they need, and spools are
 * numbered as they are filled.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "src/planner/distribute/flow.h"
#include "src/step/needs.h"

typedef struct Arrangement
{
	const TdDistribution *distribution;
	List **fillers; /* by old spool number */
	int *numbers;	/* the new ones; 0 until the spool has its place */
	List *steps;
	List *spools;
	bool on_nodes; /* of the step in hand, for param_mutator() */
} Arrangement;

static int arrange_spool(Arrangement *arrangement, int old);

/* A label may name a scalar spool that only the other site has. */
static Node *
param_mutator(Node *node, void *context)
{
	Arrangement *arrangement = context;

	if (node == NULL || IsA(node, Alias))
		return node;
	if (!IsA(node, Param) || ((Param *) node)->paramkind != PARAM_EXEC)
		return expression_tree_mutator(node, param_mutator, context);

	Param *param = copyObject((Param *) node);
	bool on_nodes = arrangement->on_nodes;

	if (param->paramid == 0)
		return node;

	const int *twins = td_placed(arrangement->distribution, param->paramid)->twins;
	int twin = twins[on_nodes] != 0 ? twins[on_nodes] : twins[!on_nodes];

	param->paramid = twin != 0 ? arrange_spool(arrangement, twin) : 0;
	arrangement->on_nodes = on_nodes;
	return (Node *) param;
}

static void *
arrange_params(Arrangement *arrangement, void *node, bool on_nodes)
{
	arrangement->on_nodes = on_nodes;
	return td_needs_params(node) != NULL ? td_step_mutate(node, param_mutator, arrangement) : node;
}

/* Join tables come first, since the steps that lead to the source may have their filters. */
static TdStep *
arrange_needs(Arrangement *arrangement, TdStep *step)
{
	ListCell *cell;

	step = arrange_params(arrangement, step, step->on_nodes);
	for (int i = list_length(step->operators) - 1; i >= 0; i--)
	{
		TdProbe *probe = list_nth(step->operators, i);

		if (td_step_is(probe, TdProbe))
			probe->spool = arrange_spool(arrangement, probe->spool);
	}
	if (td_step_is(step->source, TdSpoolScan))
	{
		TdSpoolScan *scan = (TdSpoolScan *) step->source;

		scan->spool = arrange_spool(arrangement, scan->spool);
	}
	foreach(cell, td_step_is(step->source, TdTableScan)
					  ? ((TdTableScan *) step->source)->join_filters
					  : NIL)
	{
		TdJoinFilter *filter = lfirst(cell);

		filter->spool = arrange_spool(arrangement, filter->spool);
	}
	return step;
}

static int
arrange_spool(Arrangement *arrangement, int old)
{
	if (arrangement->numbers[old] != 0)
		return arrangement->numbers[old];
	check_stack_depth();

	List *fillers = arrangement->fillers[old];
	TdExchangeSpool *spool =
		arrange_params(arrangement, td_step_spool(arrangement->distribution->plan, old),
					   ((TdStep *) linitial(fillers))->on_nodes);
	ListCell *cell;

	foreach(cell, fillers)
		lfirst(cell) = arrange_needs(arrangement, lfirst(cell));
	if (td_step_is(spool, TdExchangeSpool) && spool->hot_join != 0)
		spool->hot_join = arrange_spool(arrangement, spool->hot_join);
	arrangement->spools = lappend(arrangement->spools, spool);
	arrangement->numbers[old] = list_length(arrangement->spools);
	foreach(cell, fillers)
		((TdStep *) lfirst(cell))->spool = arrangement->numbers[old];
	arrangement->steps = list_concat(arrangement->steps, fillers);
	return arrangement->numbers[old];
}

void
td_distribute_arrange(TdDistribution *distribution)
{
	TdPlan *plan = distribution->plan;
	int count = list_length(plan->spools) + 1;
	Arrangement arrangement = {distribution, palloc0(sizeof(List *) * count),
							   palloc0(sizeof(int) * count)};
	ListCell *cell;

	foreach(cell, plan->steps)
	{
		List **fillers = &arrangement.fillers[((TdStep *) lfirst(cell))->spool];

		*fillers = lappend(*fillers, lfirst(cell));
	}
	plan->result = arrange_spool(&arrangement, plan->result);
	foreach(cell, distribution->labels)
		lfirst(cell) = param_mutator(lfirst(cell), &arrangement);
	plan->steps = arrangement.steps;
	plan->spools = arrangement.spools;
}
