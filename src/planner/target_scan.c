/*
 * The scan of an UPDATE's or DELETE's table that takes its rows from steps (see target.c).  Its
 * rows have their ctid and the columns that the plan reads; the others are NULL.  After a set has
 * been applied (see target_set.h), it fetches the contended rows instead.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/rel.h"

#include "src/planner/target.h"
#include "src/planner/target_set.h"

/* An estimate of fewer rows would tempt core into nested loops, which a wrong one makes slow. */
#define LEAST_ROWS 1000

/* The items of custom_private. */
typedef enum PrivateItem
{
	PRIVATE_SUBPLAN, /* 0 for contended rows */
	PRIVATE_ATTRIBUTES,
	PRIVATE_EXACT
} PrivateItem;

typedef struct TidList
{
	const ItemPointerData *tids;
	size_t count;
} TidList;

typedef struct TargetState
{
	CustomScanState scan;
	PlanState *rows;
	const List *attributes;
	TupleTableSlot *found; /* virtual, if the rows come from steps */
	ExprState *decided;	   /* subqueries that the steps have tested */
	TidList contended;
	size_t fetched;
} TargetState;

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	TargetState *state = (TargetState *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	int subplan = intVal(list_nth(plan->custom_private, PRIVATE_SUBPLAN));

	state->attributes = list_nth(plan->custom_private, PRIVATE_ATTRIBUTES);
	state->rows = subplan > 0 ? list_nth(estate->es_subplanstates, subplan - 1) : NULL;
	state->found = subplan > 0
					   ? node->ss.ss_ScanTupleSlot
					   : table_slot_create(node->ss.ss_currentRelation, &estate->es_tupleTable);

	/* EvalPlanQual brings a slot of the table's own kind. */
	node->ss.ps.scanopsfixed = false;
	ExecAssignScanProjectionInfo(&node->ss);
	node->ss.ps.qual = ExecInitQual(plan->scan.plan.qual, &node->ss.ps);
	state->decided = ExecInitQual(plan->custom_exprs, &node->ss.ps);
}

static TupleTableSlot *
next_row(ScanState *node)
{
	TargetState *state = (TargetState *) node;
	TupleTableSlot *row = ExecProcNode(state->rows);
	TupleTableSlot *slot = ExecClearTuple(state->found);
	ListCell *cell;

	if (TupIsNull(row))
		return slot;
	slot_getallattrs(row);
	memset(slot->tts_isnull, true, sizeof(bool) * slot->tts_tupleDescriptor->natts);
	foreach(cell, state->attributes)
	{
		slot->tts_values[lfirst_int(cell) - 1] = row->tts_values[foreach_current_index(cell) + 1];
		slot->tts_isnull[lfirst_int(cell) - 1] = row->tts_isnull[foreach_current_index(cell) + 1];
	}
	slot->tts_tid = *(ItemPointer) DatumGetPointer(row->tts_values[0]);
	slot->tts_tableOid = RelationGetRelid(node->ss_currentRelation);
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
next_contended_row(ScanState *node)
{
	TargetState *state = (TargetState *) node;

	while (state->fetched < state->contended.count)
	{
		ItemPointerData tid = state->contended.tids[state->fetched++];

		CHECK_FOR_INTERRUPTS();
		if (table_tuple_fetch_row_version(node->ss_currentRelation, &tid,
										  node->ps.state->es_snapshot, state->found))
			return state->found;
	}
	return ExecClearTuple(state->found);
}

static bool
recheck_row(ScanState *node, TupleTableSlot *slot)
{
	node->ps.ps_ExprContext->ecxt_scantuple = slot;
	return ExecQualAndReset(((TargetState *) node)->decided, node->ps.ps_ExprContext);
}

static TupleTableSlot *
run_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, ((TargetState *) node)->rows ? next_row : next_contended_row,
					recheck_row);
}

static void
end_scan(CustomScanState *node)
{
	ExecClearTuple(((TargetState *) node)->found);
}

static void
rescan(CustomScanState *node)
{
	TargetState *state = (TargetState *) node;

	if (state->rows != NULL)
		ExecReScan(state->rows);
	state->fetched = 0;
	ExecScanReScan(&node->ss);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "TdextTargetScan",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = run_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
};

static bool
give_rows(PlanState *node, void *contended)
{
	if (IsA(node, CustomScanState) && ((CustomScanState *) node)->methods == &exec_methods)
		((TargetState *) node)->contended = *(TidList *) contended;
	return planstate_tree_walker(node, give_rows, contended);
}

void
td_target_scan_only(PlanState *plan, const ItemPointerData *tids, size_t count)
{
	give_rows(plan, &(TidList){tids, count});
}

static Node *
create_state(CustomScan *plan)
{
	TargetState *state = (TargetState *) newNode(sizeof(TargetState), T_CustomScanState);

	state->scan.methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods scan_methods = {
	.CustomName = "TdextTargetScan",
	.CreateCustomScanState = create_state,
};

static Plan *
create_scan_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
				 List *children)
{
	CustomScan *scan = makeNode(CustomScan);
	bool exact = boolVal(list_nth(path->custom_private, PRIVATE_EXACT));
	ListCell *cell;

	foreach(cell, extract_actual_clauses(clauses, false))
	{
		if (exact && contain_subplans(lfirst(cell)))
			scan->custom_exprs = lappend(scan->custom_exprs, lfirst(cell));
		else
			scan->scan.plan.qual = lappend(scan->scan.plan.qual, lfirst(cell));
	}
	scan->scan.plan.targetlist = targets;
	scan->scan.scanrelid = rel->relid;
	scan->flags = path->flags;
	scan->custom_private = path->custom_private;
	scan->methods = &scan_methods;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "TdextTargetScan",
	.PlanCustomPath = create_scan_plan,
};

/* Core may ask the plan for more, such as the whole row for a trigger or RETURNING. */
static bool
has_all_columns(const TdTarget *target, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) rel->reltarget->exprs, PVC_RECURSE_PLACEHOLDERS))
	{
		AttrNumber attno = lfirst_node(Var, cell)->varattno;

		if (attno != SelfItemPointerAttributeNumber && attno != TableOidAttributeNumber &&
			!list_member_int(target->attributes, attno))
			return false;
	}
	return true;
}

/* These stay, since a change that joins few rows to a key is faster without any scan. */
static List *
probing_paths(const RelOptInfo *rel)
{
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		if (((Path *) lfirst(cell))->param_info != NULL)
			paths = lappend(paths, lfirst(cell));
	}
	return paths;
}

void
td_target_add_path(PlannerInfo *root, RelOptInfo *rel)
{
	const Query *query = root->parse;

	if ((int) rel->relid != query->resultRelation || query->cteList == NIL || IS_DUMMY_REL(rel))
		return;

	const TdFragment *fragment =
		td_fragment_in((Query *) llast_node(CommonTableExpr, query->cteList)->ctequery);

	if (fragment == NULL || fragment->target == NULL)
		return;

	bool is_set = fragment->target->set != NIL;

	if (!is_set && !has_all_columns(fragment->target, rel))
		return;

	CustomPath *path = makeNode(CustomPath);
	int subplan = llast_int(root->cte_plan_ids);
	const Plan *rows = list_nth(root->glob->subplans, subplan - 1);

	rel->rows = Min(rel->rows, is_set ? LEAST_ROWS : Max(rows->plan_rows, LEAST_ROWS));
	path->path.pathtype = T_CustomScan;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.rows = rel->rows;
	path->path.startup_cost = rows->startup_cost;
	path->path.total_cost = rows->total_cost;
	path->custom_private =
		list_make3(makeInteger(is_set ? 0 : subplan), fragment->target->attributes,
				   makeBoolean(fragment->target->exact));
	path->methods = &path_methods;
	rel->pathlist = is_set ? NIL : probing_paths(rel);
	rel->partial_pathlist = NIL;
	add_path(rel, &path->path);
}

void
td_target_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
	td_target_node_init();
}
