/*
 * The CustomScan that runs a fragment's steps: its path, plan and executor callbacks.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "src/compat/planner.h"
#include "src/write/load.h"
#include "src/planner/explain.h"
#include "src/planner/fragment.h"
#include "src/planner/node.h"
#include "src/planner/target.h"

/* Core's costs are about ten microseconds each, ours a nanosecond. */
#define CORE_COST_PER_UNIT 0.0001

/* The items of custom_private. */
typedef enum PrivateItem
{
	PRIVATE_PLAN,
	PRIVATE_LABELS,
	PRIVATE_FUNCTIONS,
	PRIVATE_FEEDS, /* the subplan number of each */
	PRIVATE_REASONS
} PrivateItem;

typedef struct StepsState
{
	CustomScanState scan;
	List *params;		  /* ExprState */
	MemoryContext memory; /* of the current run */
	const TdDestination *destination;

	/* The plan as it runs, and the run: on the PE alone, or across the nodes. */
	const TdPlan *plan;
	List *labels;
	TdRun *run;
	TdDispatch *dispatch;
	List *shells; /* open, so that core refuses to alter them under a cursor */

	bool restart;
	bool finished;
} StepsState;

static set_rel_pathlist_hook_type previous_pathlist_hook;

static void *
private_item(const StepsState *state, PrivateItem item)
{
	return list_nth(((CustomScan *) state->scan.ss.ps.plan)->custom_private, item);
}

static PlanState *
feed_state(const StepsState *state, int feed)
{
	return list_nth(state->scan.ss.ps.state->es_subplanstates,
					list_nth_int(private_item(state, PRIVATE_FEEDS), feed) - 1);
}

static TupleTableSlot *
fetch_feed(void *state, int feed)
{
	PlanState *plan = feed_state(state, feed);
	MemoryContext caller = MemoryContextSwitchTo(plan->state->es_query_cxt);
	TupleTableSlot *slot = ExecProcNode(plan);

	MemoryContextSwitchTo(caller);
	return slot;
}

/* Core checks the right to execute a function whenever it prepares a call. */
static void
begin_steps(CustomScanState *node, EState *estate, int flags)
{
	StepsState *state = (StepsState *) node;
	ListCell *cell;

	foreach(cell, (List *) private_item(state, PRIVATE_FUNCTIONS))
	{
		Oid function = lfirst_oid(cell);
		AclResult result = td_compat_function_acl(function);

		if (result != ACLCHECK_OK)
			aclcheck_error(result,
						   get_func_prokind(function) == PROKIND_AGGREGATE ? OBJECT_AGGREGATE
																		   : OBJECT_FUNCTION,
						   get_func_name(function));
		InvokeFunctionExecuteHook(function);
	}
	state->params = ExecInitExprList(((CustomScan *) node->ss.ps.plan)->custom_exprs, &node->ss.ps);
	state->memory =
		AllocSetContextCreate(estate->es_query_cxt, "tdext steps", ALLOCSET_SMALL_SIZES);
}

static Const *
evaluate_param(ExprState *expr, ExprContext *context)
{
	Node *node = (Node *) expr->expr;
	bool isnull, by_value;
	int16 length;
	Datum value = ExecEvalExprSwitchContext(expr, context, &isnull);

	get_typlenbyval(exprType(node), &length, &by_value);
	if (!isnull)
		value = datumCopy(value, by_value, length);
	return makeConst(exprType(node), exprTypmod(node), exprCollation(node), length, value, isnull,
					 by_value);
}

static void
end_steps(CustomScanState *node)
{
	StepsState *state = (StepsState *) node;
	ListCell *cell;

	foreach(cell, state->shells)
		table_close(lfirst(cell), NoLock);
	state->shells = NIL;
	if (state->run != NULL)
		td_run_end(state->run);
	if (state->dispatch != NULL)
		td_dispatch_end(state->dispatch);
	state->run = NULL;
	state->dispatch = NULL;
}

static bool
has_started(const StepsState *state)
{
	return state->run != NULL || state->dispatch != NULL;
}

/* Where tables lie depends on the snapshot, and which slices are read on the parameters. */
static void
place_steps(StepsState *state, List *params)
{
	TdDistributeInput input = {state->scan.ss.ps.state->es_snapshot, params, state->destination,
							   private_item(state, PRIVATE_LABELS)};
	const TdPlan *distributed = td_distribute(private_item(state, PRIVATE_PLAN), &input);

	state->plan = distributed ? distributed : private_item(state, PRIVATE_PLAN);
	state->labels = input.labels;
}

static void
open_shells(StepsState *state)
{
	ListCell *cell;

	foreach(cell, state->plan->steps)
	{
		const TdStep *step = lfirst(cell);

		if (step->on_nodes && td_step_is(step->source, TdTableScan))
			state->shells =
				lappend(state->shells, table_open(((TdTableScan *) step->source)->relid, NoLock));
	}
}

static void
start_run(StepsState *state)
{
	PlanState *node = &state->scan.ss.ps;
	const PlannedStmt *statement = node->state->es_plannedstmt;
	ListCell *cell;

	if (has_started(state))
	{
		end_steps(&state->scan);
		for (int i = 0; i < list_length(private_item(state, PRIVATE_FEEDS)); i++)
			ExecReScan(feed_state(state, i));
	}
	MemoryContextReset(state->memory);

	MemoryContext caller = MemoryContextSwitchTo(state->memory);
	TdRunInput *input = palloc0(sizeof(TdRunInput));

	input->query = node->state;
	input->snapshot = node->state->es_snapshot;
	input->serial = td_load_plan_needs_leader(statement, statement->commandType != CMD_SELECT);
	input->fetch = fetch_feed;
	input->fetch_arg = state;
	foreach(cell, state->params)
		input->params = lappend(input->params, evaluate_param(lfirst(cell), node->ps_ExprContext));
	place_steps(state, input->params);
	open_shells(state);
	if (state->plan->nodes != NIL)
		state->dispatch = td_dispatch_start(state->plan, input);
	else
		state->run = td_run_start(state->plan, input);
	state->restart = state->finished = false;
	MemoryContextSwitchTo(caller);
}

/* A shell has no quals, so there is nothing for ExecScan() to do but project. */
static TupleTableSlot *
next_row(CustomScanState *node)
{
	StepsState *state = (StepsState *) node;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	if (!has_started(state) || state->restart)
		start_run(state);
	ExecClearTuple(slot);
	if (!state->finished)
		state->finished = state->dispatch != NULL ? !td_dispatch_next(state->dispatch, slot)
												  : !td_run_next(state->run, slot);
	if (state->finished)
		return NULL;
	if (node->ss.ps.ps_ProjInfo == NULL)
		return slot;
	ResetExprContext(node->ss.ps.ps_ExprContext);
	node->ss.ps.ps_ExprContext->ecxt_scantuple = slot;
	return ExecProject(node->ss.ps.ps_ProjInfo);
}

/* The last run stays until the next starts, for EXPLAIN. */
static void
rescan_steps(CustomScanState *node)
{
	((StepsState *) node)->restart = true;
}

static void
explain_steps(CustomScanState *node, List *ancestors, ExplainState *es)
{
	StepsState *state = (StepsState *) node;
	const TdRunStats *stats = NULL;

	if (!has_started(state))
		place_steps(state, NIL);
	else if (es->analyze)
		stats = state->dispatch ? td_dispatch_stats(state->dispatch) : td_run_stats(state->run);
	td_explain(state->plan, state->labels, private_item(state, PRIVATE_REASONS), stats, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "tdext",
	.BeginCustomScan = begin_steps,
	.ExecCustomScan = next_row,
	.EndCustomScan = end_steps,
	.ReScanCustomScan = rescan_steps,
	.ExplainCustomScan = explain_steps,
};

bool
td_node_is_steps(const PlanState *node)
{
	return IsA(node, CustomScanState) && ((const CustomScanState *) node)->methods == &exec_methods;
}

void
td_node_set_destination(PlanState *steps, const TdDestination *destination)
{
	((StepsState *) steps)->destination = destination;
}

TdDispatch *
td_node_hold(PlanState *steps, const List **nodes)
{
	StepsState *state = (StepsState *) steps;

	Assert(state->destination != NULL);
	if (steps->instrument != NULL)
		InstrStartNode(steps->instrument);
	start_run(state);
	td_dispatch_hold(state->dispatch);
	if (steps->instrument != NULL)
		InstrStopNode(steps->instrument, 0);
	*nodes = state->plan->nodes;
	return state->dispatch;
}

static Node *
create_state(CustomScan *plan)
{
	StepsState *state = (StepsState *) newNode(sizeof(StepsState), T_CustomScanState);

	state->scan.methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods scan_methods = {
	.CustomName = "tdext",
	.CreateCustomScanState = create_state,
};

static Plan *
create_scan_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
				 List *children)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	const TdFragment *fragment = td_fragment_of(rte);
	CustomScan *scan = makeNode(CustomScan);
	int other_ctes = list_length(root->cte_plan_ids) - list_length(fragment->feeds);
	bool first = fragment == linitial(fragment->statement->fragments);

	if (clauses != NIL)
		elog(ERROR, "conditions were pushed into a step plan");
	for (int i = 0; i < list_length(rte->coltypes); i++)
	{
		Var *var =
			makeVar((int) rel->relid, (AttrNumber) (i + 1), list_nth_oid(rte->coltypes, i),
					list_nth_int(rte->coltypmods, i), list_nth_oid(rte->colcollations, i), 0);

		scan->custom_scan_tlist = lappend(
			scan->custom_scan_tlist, makeTargetEntry((Expr *) var, var->varattno, NULL, false));
	}
	scan->scan.plan.targetlist = targets;
	scan->flags = path->flags;
	scan->methods = &scan_methods;
	scan->custom_exprs = td_fragment_params(rte);
	scan->custom_private = list_make5(fragment->plan, fragment->labels, fragment->functions,
									  list_copy_tail(root->cte_plan_ids, other_ctes),
									  first ? fragment->statement->reasons : NIL);
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "tdext",
	.PlanCustomPath = create_scan_plan,
};

/* The steps start their own workers, so the path is never part of a parallel plan of core's. */
static void
set_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *rte)
{
	const TdFragment *fragment = td_fragment_of(rte);

	if (fragment == NULL)
	{
		if (previous_pathlist_hook != NULL)
			previous_pathlist_hook(root, rel, index, rte);
		td_target_add_path(root, rel);
		return;
	}

	CustomPath *path = makeNode(CustomPath);

	rel->rows = rel->tuples = fragment->plan->base.rows;
	rel->consider_parallel = false;
	rel->pathlist = rel->partial_pathlist = NIL;
	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.rows = rel->rows;
	path->path.startup_cost = fragment->cost * CORE_COST_PER_UNIT;
	path->path.total_cost = path->path.startup_cost + rel->rows * cpu_operator_cost;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = &path_methods;
	add_path(rel, &path->path);
}

void
td_node_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
	previous_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = set_paths;
}
