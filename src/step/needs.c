/*
 * The dependencies within a plan.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "src/step/needs.h"

/* That of the PE's work before it has heard from any node. */
#define EARLIEST_PHASE (-1)

typedef enum Visit
{
	UNSEEN,
	UNDER_WAY,
	SETTLED
} Visit;

typedef struct Phasing
{
	TdPlan *plan;
	bool whole;
	bool cyclic;
	Visit *visits;	/* by spool */
	List **fillers; /* by spool */
} Phasing;

static bool
collect_spools(Node *node, void *spools)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*(Bitmapset **) spools = bms_add_member(*(Bitmapset **) spools, ((Param *) node)->paramid);
	return expression_tree_walker(node, collect_spools, spools);
}

static Node *
visit_expression(Node *node, void *spools)
{
	collect_spools(node, spools);
	return node;
}

Bitmapset *
td_needs_params(const TdNode *node)
{
	Bitmapset *spools = NULL;

	td_step_mutate(node, visit_expression, &spools);
	return spools;
}

Bitmapset *
td_needs_of_step(const TdStep *step)
{
	Bitmapset *needs = td_needs_params(&step->base);
	ListCell *cell;

	if (td_step_is(step->source, TdSpoolScan))
		needs = bms_add_member(needs, ((TdSpoolScan *) step->source)->spool);
	if (td_step_is(step->source, TdTableScan))
		foreach(cell, ((TdTableScan *) step->source)->join_filters)
			needs = bms_add_member(needs, ((TdJoinFilter *) lfirst(cell))->spool);
	foreach(cell, step->operators)
		if (td_step_is(lfirst(cell), TdProbe))
			needs = bms_add_member(needs, ((TdProbe *) lfirst(cell))->spool);
	return needs;
}

Bitmapset *
td_needs_of_spool(const TdSpool *spool)
{
	Bitmapset *needs = td_needs_params(&spool->base);
	ListCell *cell;

	if (td_step_is(spool, TdExchangeSpool) && ((TdExchangeSpool *) spool)->movement == TD_MOVE_HOT)
		needs = bms_add_member(needs, ((TdExchangeSpool *) spool)->hot_inbox);
	if (td_step_is(spool, TdInboxSpool))
		foreach(cell, ((TdInboxSpool *) spool)->after)
			needs = bms_add_member(needs, lfirst_int(cell));
	return needs;
}

static int settle(Phasing *phasing, int number);

static int
latest_phase(Phasing *phasing, const Bitmapset *spools, int phase)
{
	for (int spool = -1; (spool = bms_next_member(spools, spool)) >= 0;)
	{
		int needed = settle(phasing, spool);

		phase = Max(phase, needed);
	}
	return phase;
}

static int
phase_of_inbox(Phasing *phasing, const TdInboxSpool *inbox)
{
	if (inbox->from_pe && !phasing->whole)
		return inbox->spool.phase;

	int sent = settle(phasing, inbox->exchange);

	return inbox->from_pe ? sent + 1 : Max(sent, 0);
}

static int
settle(Phasing *phasing, int number)
{
	TdSpool *spool = td_step_spool(phasing->plan, number);
	ListCell *cell;

	check_stack_depth();
	phasing->cyclic |= phasing->visits[number - 1] == UNDER_WAY;
	if (phasing->visits[number - 1] != UNSEEN)
		return spool->phase;
	phasing->visits[number - 1] = UNDER_WAY;
	spool->first_phase = latest_phase(phasing, td_needs_of_spool(spool), EARLIEST_PHASE);
	spool->phase = td_step_is(spool, TdInboxSpool) ? phase_of_inbox(phasing, (TdInboxSpool *) spool)
												   : spool->first_phase;
	foreach(cell, phasing->fillers[number - 1])
	{
		TdStep *step = lfirst(cell);

		step->phase = latest_phase(phasing, td_needs_of_step(step), spool->first_phase);
		spool->phase = Max(spool->phase, step->phase);
	}
	phasing->visits[number - 1] = SETTLED;
	return spool->phase;
}

bool
td_needs_set_phases(TdPlan *plan, bool whole)
{
	int spools = list_length(plan->spools);
	Phasing phasing = {plan, whole, false, palloc0(spools * sizeof(Visit)),
					   palloc0(spools * sizeof(List *))};
	ListCell *cell;

	foreach(cell, plan->steps)
	{
		List **fillers = &phasing.fillers[((TdStep *) lfirst(cell))->spool - 1];

		*fillers = lappend(*fillers, lfirst(cell));
	}
	for (int number = 1; number <= spools; number++)
		settle(&phasing, number);
	return !phasing.cyclic;
}
