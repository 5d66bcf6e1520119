/*
 * The node below ModifyTable that applies a set, and then passes on the contended rows.
 *
 * Its child is core's plan of the statement, which is not even initialized unless there are such
 * rows.  That plan reads the snapshot that the set was read under, so it finds them as they were.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "utils/rel.h"

#include "src/compat/planner.h"
#include "src/catalog/table.h"
#include "src/write/unique.h"
#include "src/planner/node.h"
#include "src/planner/target.h"
#include "src/planner/target_set.h"

typedef struct SetState
{
	CustomScanState scan;
	int flags;
	ResultRelInfo *result;
	PlanState *rows;
	TdChangeShape *shape;
	const List *keyed; /* instead of those two, or beside them for the contended rows */
	bool passes_all;   /* nothing is applied here */
	TdChangeRun *change;
	const TdChangeOutcome *outcome; /* once it has run */
	const TdChangeOutcome *rest;	/* its contended rows are for core */
	AttrNumber tid_column;			/* of the child */
	bool finished;
} SetState;

static int
item_of(const SetState *state, TdSetItem item)
{
	return list_nth_int(linitial(((const CustomScan *) state->scan.ss.ps.plan)->custom_private),
						item);
}

static bool
is_set(const SetState *state)
{
	return list_length(linitial(((const CustomScan *) state->scan.ss.ps.plan)->custom_private)) >
		   TD_SET_SUBPLAN;
}

static TdChangeShape *
make_shape(const SetState *state)
{
	Relation rel = state->result->ri_RelationDesc;
	TdChangeShape *shape = td_change_shape(rel, item_of(state, TD_SET_COMMAND));
	int column = 0;

	for (int i = 0; shape->command != CMD_DELETE && i < RelationGetNumberOfAttributes(rel); i++)
		if (!TupleDescAttr(RelationGetDescr(rel), i)->attisdropped)
			lfirst_int(list_nth_cell(shape->sources, i)) = ++column;
	shape->has_controls = true;
	shape->drops = shape->command == CMD_INSERT && td_unique_drops_duplicates(rel);
	shape->keeps_key = item_of(state, TD_SET_KEEPS_KEY);
	shape->keeps_place = item_of(state, TD_SET_KEEPS_PLACE);
	shape->keeps_unique = item_of(state, TD_SET_KEEPS_UNIQUE);
	shape->keeps_indexes = item_of(state, TD_SET_KEEPS_INDEXES) && !item_of(state, TD_SET_INSERTS);
	shape->forwards = td_table_get(rel)->nkeys > 0 && shape->command != CMD_INSERT &&
					  (!shape->keeps_key || item_of(state, TD_SET_INSERTS));
	return shape;
}

/* Steps can only place a row by columns of theirs.  If a key is a constant, the nodes forward it.
 */
static void
direct_steps(PlanState *steps, Relation shell, TdChangeShape *shape, int tid_column)
{
	const TdTable *table = td_table_get(shell);
	TdDestination *destination = palloc(sizeof(TdDestination));

	*destination = (TdDestination){td_placement_get(shell, NULL), TD_MOVE_REDISTRIBUTE};
	for (int i = 0; shape->command == CMD_INSERT && i < table->nkeys; i++)
		destination->keys =
			lappend_int(destination->keys, list_nth_int(shape->sources, table->keys[i] - 1));
	if (list_member_int(destination->keys, 0))
	{
		destination->keys = NIL;
		shape->forwards = true;
	}
	if (shape->command != CMD_INSERT)
	{
		destination->movement = TD_MOVE_BY_SLICE;
		destination->keys = list_make1_int(tid_column);
	}
	td_node_set_destination(steps, destination);
}

static void
start_child(SetState *state)
{
	PlanState *node = &state->scan.ss.ps;

	outerPlanState(node) = ExecInitNode(outerPlan(node->plan), node->state, state->flags);
	state->tid_column = ExecFindJunkAttributeInTlist(node->plan->targetlist, "ctid");
}

static void
begin_set(CustomScanState *node, EState *estate, int flags)
{
	SetState *state = (SetState *) node;

	state->flags = flags;
	node->ss.ps.resultopsfixed = false;
	state->passes_all = estate->es_epq_active != NULL;
	if (state->passes_all)
	{
		start_child(state);
		return;
	}
	state->result = estate->es_result_relations[item_of(state, TD_SET_TABLE) - 1];
	state->keyed = lsecond(((const CustomScan *) node->ss.ps.plan)->custom_private);

	/* That checks the rights to the functions which the node will call. */
	if (!is_set(state))
	{
		start_child(state);
		return;
	}
	state->rows = list_nth(estate->es_subplanstates, item_of(state, TD_SET_SUBPLAN) - 1);
	state->shape = make_shape(state);
	if (!td_placement_is_shell(state->result->ri_RelationDesc))
		return;
	if (!td_node_is_steps(state->rows))
		elog(ERROR, "the rows of a change do not come from steps");
	direct_steps(state->rows, state->result->ri_RelationDesc, state->shape,
				 ExecGetResultType(state->rows)->natts - TD_CONTROL_COLUMNS + TD_CONTROL_TID + 1);
}

static TdChangeRun *
change_shell(PlanState *steps, ResultRelInfo *result, EState *estate, const TdChangeShape *shape)
{
	const List *holders;
	TdDispatch *dispatch = td_node_hold(steps, &holders);

	return td_change_held(result, estate, shape, dispatch, holders);
}

static const TdChangeOutcome *
count_rows(const SetState *state, const TdChangeOutcome *outcome)
{
	EState *estate = state->scan.ss.ps.state;

	for (int kind = 0; estate->es_plannedstmt->canSetTag && kind < TD_ACTION_COUNT; kind++)
		estate->es_processed += outcome->rows[kind];
	return outcome;
}

static const TdChangeOutcome *
run_keyed(SetState *state, const TdChangeOutcome *set)
{
	TdChangeOutcome *outcome = palloc0(sizeof(TdChangeOutcome));

	td_target_run_keyed(state->keyed, &state->scan.ss.ps, state->result->ri_RelationDesc, set,
						outcome);
	return count_rows(state, outcome);
}

static void
apply_set(SetState *state)
{
	EState *estate = state->scan.ss.ps.state;

	state->change = td_placement_is_shell(state->result->ri_RelationDesc)
						? change_shell(state->rows, state->result, estate, state->shape)
						: td_change_local(state->result, estate, state->shape, state->rows);
	state->rest = state->outcome = count_rows(state, &state->change->outcome);
	if (state->outcome->ncontended == 0)
		return;
	start_child(state);
	if (state->keyed != NIL && !td_change_needs_core(state->result, estate))
		state->rest = run_keyed(state, state->outcome);
	td_target_scan_only(outerPlanState(state), state->rest->contended, state->rest->ncontended);
}

static void
apply(SetState *state)
{
	if (is_set(state))
		apply_set(state);
	else if (td_change_needs_core(state->result, state->scan.ss.ps.state))
		state->passes_all = true;
	else
		state->rest = state->outcome = run_keyed(state, NULL);
}

static TupleTableSlot *
next_contended_row(SetState *state)
{
	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(outerPlanState(state));
		bool isnull;

		if (TupIsNull(row))
			return NULL;

		Datum tid = ExecGetJunkAttribute(row, state->tid_column, &isnull);

		if (!isnull && td_change_is_contended(state->rest, (ItemPointer) DatumGetPointer(tid)))
			return row;
	}
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	SetState *state = (SetState *) node;

	if (state->finished)
		return NULL;
	if (state->outcome == NULL && !state->passes_all)
		apply(state);
	if (state->passes_all)
		return ExecProcNode(outerPlanState(node));

	TupleTableSlot *row = state->rest->ncontended > 0 ? next_contended_row(state) : NULL;

	state->finished = row == NULL;
	if (state->finished && state->change != NULL)
		td_change_finish(state->change);
	return row;
}

static void
end_set(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

/* Only the copy that rechecks a row runs again. */
static void
rescan_set(CustomScanState *node)
{
	if (outerPlanState(node) != NULL && outerPlanState(node)->chgParam == NULL)
		ExecReScan(outerPlanState(node));
}

static void
explain_count(const char *label, uint64 count, ExplainState *es)
{
	if (count > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger(label, NULL, count, es);
}

static void
explain_set(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const SetState *state = (SetState *) node;
	bool on_nodes = td_placement_is_shell(state->result->ri_RelationDesc);
	const TdChangeOutcome *outcome = state->outcome;

	if (!is_set(state))
		ExplainPropertyText("Applied", "by the node that has the key", es);
	else
		ExplainPropertyText("Applied", on_nodes ? "as a set, on the nodes" : "as a set", es);
	if (on_nodes && is_set(state) && state->shape->forwards)
		ExplainPropertyText("Forwarded", "from node to node, by the new primary index", es);
	if (!es->analyze || outcome == NULL)
		return;
	explain_count("Rows Inserted", outcome->rows[TD_ACTION_INSERT], es);
	explain_count("Rows Updated", outcome->rows[TD_ACTION_UPDATE], es);
	explain_count("Rows Deleted", outcome->rows[TD_ACTION_DELETE], es);
	explain_count("Rows Forwarded", outcome->forwarded, es);
	explain_count("Rows Contended", outcome->ncontended, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "TdextChange",
	.BeginCustomScan = begin_set,
	.ExecCustomScan = next_row,
	.EndCustomScan = end_set,
	.ReScanCustomScan = rescan_set,
	.ExplainCustomScan = explain_set,
};

static Node *
create_state(CustomScan *plan)
{
	SetState *state = (SetState *) newNode(sizeof(SetState), T_CustomScanState);

	state->scan.methods = &exec_methods;
	return (Node *) state;
}

static const CustomScanMethods scan_methods = {
	.CustomName = "TdextChange",
	.CreateCustomScanState = create_state,
};

void
td_target_insert_node(PlannedStmt *plan, List *items, List *keyed)
{
	Plan *child = outerPlan(plan->planTree);
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	scan->scan.plan = *child;
	NodeSetTag(scan, T_CustomScan);
	scan->scan.plan.targetlist = scan->scan.plan.qual = scan->scan.plan.initPlan = NIL;
	scan->scan.plan.parallel_aware = scan->scan.plan.async_capable = false;
	outerPlan(scan) = child;
	innerPlan(scan) = NULL;
	scan->methods = &scan_methods;
	scan->custom_private = list_make2(items, keyed);

	/* ModifyTable wants to see the NULL of a dropped column. */
	foreach(cell, child->targetlist)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		if (!IsA(entry->expr, Const))
			entry->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, entry);
		scan->scan.plan.targetlist = lappend(scan->scan.plan.targetlist, entry);
	}
	outerPlan(plan->planTree) = &scan->scan.plan;
}

ListCell *
td_target_keyed_cell(Plan *plan)
{
	CustomScan *scan = (CustomScan *) plan;

	return IsA(plan, CustomScan) && scan->methods == &scan_methods
			   ? list_second_cell(scan->custom_private)
			   : NULL;
}

void
td_target_node_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
}

/* Returns false unless each column is a constant or a column of the steps, and one is the latter.
 */
static bool
find_sources(const List *targets, TdChangeShape *shape)
{
	bool any = false;
	ListCell *cell;

	if (list_length(targets) != list_length(shape->sources))
		return false;
	foreach(cell, targets)
	{
		const Expr *value = lfirst_node(TargetEntry, cell)->expr;
		int index = foreach_current_index(cell);

		if (IsA(value, Var))
			lfirst_int(list_nth_cell(shape->sources, index)) = ((const Var *) value)->varattno;
		else if (IsA(value, Const))
		{
			shape->constants[index] = ((const Const *) value)->constvalue;
			shape->nulls[index] = ((const Const *) value)->constisnull;
		}
		else
			return false;
		any |= IsA(value, Var);
	}
	return any;
}

bool
td_target_fill(PlanState *plan, ResultRelInfo *result, EState *estate, uint64 *rows)
{
	Relation rel = result->ri_RelationDesc;
	TdChangeShape *shape = td_change_shape(rel, CMD_INSERT);

	if (!td_placement_is_shell(rel) || !td_node_is_steps(plan) ||
		!find_sources(plan->plan->targetlist, shape))
		return false;
	shape->drops = td_unique_begin_load(rel, true);
	direct_steps(plan, rel, shape, 0);

	TdChangeRun *change = change_shell(plan, result, estate, shape);

	td_change_finish(change);
	*rows = change->outcome.rows[TD_ACTION_INSERT];
	return true;
}
