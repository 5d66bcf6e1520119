/*
 * Runs the probe and the row scan.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "src/compat/explain_output.h"
#include "src/catalog/partition.h"
#include "src/store/probe.h"
#include "src/store/rowfilter.h"
#include "src/am/scan.h"
#include "src/am/remote/remote.h"
#include "src/planner/rowscan_exec.h"
#include "src/planner/rowscan_keys.h"
#include "src/planner/rowscan_shell.h"

/* In shared memory, in front of the table's own parallel scan. */
typedef struct SharedCounts
{
	pg_atomic_uint64 read;
	pg_atomic_uint64 skipped;
} SharedCounts;

typedef struct RowScan
{
	CustomScanState node;
	const TdTable *table;
	Bitmapset *columns;
	bool whole; /* needs system columns that only a whole row has */
	TdKeyState *key;
	TdProbe *probe;

	bool is_shell;
	bool uses_tids;
	Bitmapset *nodes; /* that it has called, if that is to be explained */

	/* What follows from the parameters' values, worked out at the first row of each pass. */
	MemoryContext pass_context;
	bool started;
	const TdPartitionSet *partitions;
	const TdRowFilter *filter;
	uint32 *hashes;
	int nhashes; /* -1 to scan */
	int next_hash;

	SharedCounts *shared;
	uint64 read;
	uint64 skipped;
	int64 most_partitions; /* of any pass; -1 before the first */
} RowScan;

static CustomScan *
plan_of(const RowScan *scan)
{
	return (CustomScan *) scan->node.ss.ps.plan;
}

static void
find_columns(RowScan *scan)
{
	const Scan *plan = &plan_of(scan)->scan;
	TupleDesc desc = RelationGetDescr(scan->node.ss.ss_currentRelation);
	Bitmapset *used = NULL;

	pull_varattnos((Node *) plan->plan.targetlist, plan->scanrelid, &used);
	pull_varattnos((Node *) plan->plan.qual, plan->scanrelid, &used);
	for (int member = -1; (member = bms_next_member(used, member)) >= 0;)
	{
		int column = member + FirstLowInvalidHeapAttributeNumber;

		if (column > 0)
			scan->columns = bms_add_member(scan->columns, column);
		else if (column == 0 && desc->natts > 0)
			scan->columns = bms_add_range(scan->columns, 1, desc->natts);
		else if (column == SelfItemPointerAttributeNumber)
			scan->uses_tids = true;
		else if (column != TableOidAttributeNumber)
			scan->whole = true;
	}
}

/* Core fetches the rows that it changes once more, which needs no call if they came whole. */
static bool
is_fetched_again(const RowScan *scan, EState *estate)
{
	const PlannedStmt *statement = estate->es_plannedstmt;

	return ExecRelationIsTargetRelation(estate, plan_of(scan)->scan.scanrelid) &&
		   (statement->commandType != CMD_DELETE || statement->hasReturning ||
			scan->node.ss.ss_currentRelation->trigdesc != NULL);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	RowScan *scan = (RowScan *) node;
	Relation rel = node->ss.ss_currentRelation;

	/* Core gave us a virtual slot, which can hold neither a delta row nor EvalPlanQual's. */
	ExecInitScanTupleSlot(estate, &node->ss, RelationGetDescr(rel), table_slot_callbacks(rel));
	node->ss.ps.resultopsset = true;
	node->ss.ps.resultopsfixed = true;
	node->ss.ps.resultops = &TTSOpsVirtual;
	ExecAssignScanProjectionInfo(&node->ss);
	node->ss.ps.qual = ExecInitQual(node->ss.ps.plan->qual, &node->ss.ps);

	scan->table = td_table_get(rel);
	scan->most_partitions = -1;
	scan->pass_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext row scan", ALLOCSET_DEFAULT_SIZES);
	find_columns(scan);
	td_placement_check_snapshot(rel, estate->es_snapshot);
	scan->is_shell = td_placement_is_shell(rel);
	if (scan->is_shell && is_fetched_again(scan, estate))
		scan->whole = true;
	if (plan_of(scan)->custom_exprs != NIL)
		scan->key = td_keys_begin(plan_of(scan)->custom_exprs, &node->ss.ps);
}

static int
choose_rows(const TdEntry *entry, TdReader *reader, TdRowRange **ranges, void *argument)
{
	RowScan *scan = argument;
	int count = td_rowfilter_choose(scan->filter, entry, reader, ranges);

	if (scan->shared)
		pg_atomic_fetch_add_u64(count > 0 ? &scan->shared->read : &scan->shared->skipped, 1);
	else
		(*(count > 0 ? &scan->read : &scan->skipped))++;
	return count;
}

static void
narrow_table_scan(RowScan *scan, TableScanDesc table_scan)
{
	scan->node.ss.ss_currentScanDesc = table_scan;
	if (!scan->whole)
		td_scan_set_columns(table_scan, scan->columns);
	td_scan_set_filter(table_scan, choose_rows, scan);
}

static void
start_next_probe(RowScan *scan)
{
	if (scan->next_hash < scan->nhashes)
		td_probe_start(scan->probe, (TdProbeKey){scan->hashes[scan->next_hash], scan->partitions});
}

static TdRowQuery
query_of_pass(const RowScan *scan)
{
	return (TdRowQuery){.source = scan->nhashes < 0 ? TD_ROWS_ALL : TD_ROWS_HASHES,
						.snapshot = scan->node.ss.ps.state->es_snapshot,
						.whole = scan->whole,
						.columns = scan->columns,
						.hashes = scan->hashes,
						.nhashes = scan->nhashes};
}

/* A probe's conditions are worth sending only if they can do more than its key has. */
static void
start_pass_over_shell(RowScan *scan)
{
	ScanState *state = &scan->node.ss;
	const CustomScan *plan = plan_of(scan);
	const TdTable *table = scan->table;
	TdRowQuery query = query_of_pass(scan);

	/* WHERE CURRENT OF takes the TID from a cursor's scan. */
	query.uses_tids = scan->uses_tids || (ActivePortal != NULL && ActivePortal->name[0] != '\0');
	if (scan->nhashes < 0 || table->partitioning != NULL ||
		(!table->unique && list_length(plan->scan.plan.qual) > table->nkeys))
		query.conditions = td_shellscan_conditions(&plan->scan, state->ps.ps_ExprContext,
												   boolVal(lsecond(plan->custom_private)),
												   &query.conditions_raise);

	Bitmapset *nodes =
		state->ps.instrument ? td_gather_nodes(state->ss_currentRelation, &query) : NULL;

	MemoryContextSwitchTo(state->ps.state->es_query_cxt);
	scan->nodes = bms_add_members(scan->nodes, nodes);
	if (state->ss_currentScanDesc == NULL)
		state->ss_currentScanDesc =
			table_beginscan(state->ss_currentRelation, query.snapshot, 0, NULL);
	td_remote_narrow_scan(state->ss_currentScanDesc, &query);
}

static void
start_local_pass(RowScan *scan)
{
	ScanState *state = &scan->node.ss;

	if (scan->nhashes < 0)
		scan->filter =
			td_rowfilter_make(state->ps.plan->qual, state->ps.ps_ExprContext, scan->partitions);
	MemoryContextSwitchTo(state->ps.state->es_query_cxt);
	if (scan->nhashes < 0 && state->ss_currentScanDesc == NULL)
		narrow_table_scan(scan, table_beginscan(state->ss_currentRelation,
												state->ps.state->es_snapshot, 0, NULL));
	if (scan->nhashes >= 0 && scan->probe == NULL)
		scan->probe = td_probe_begin(state->ss_currentRelation, state->ps.state->es_snapshot,
									 scan->columns, scan->whole);
	start_next_probe(scan);
}

static void
start_pass(RowScan *scan)
{
	ScanState *state = &scan->node.ss;
	const Scan *plan = &plan_of(scan)->scan;
	ExprContext *econtext = state->ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(scan->pass_context);

	MemoryContextReset(scan->pass_context);
	scan->partitions =
		td_eliminate_by_quals(scan->table, plan->plan.qual, (int) plan->scanrelid, econtext);
	scan->most_partitions =
		Max(scan->most_partitions, td_eliminate_count(scan->table, scan->partitions));
	scan->nhashes = -1;
	scan->next_hash = 0;
	if (scan->key)
		scan->hashes = td_keys_hashes(scan->key, econtext, &scan->nhashes);
	if (scan->is_shell)
		start_pass_over_shell(scan);
	else
		start_local_pass(scan);
	MemoryContextSwitchTo(caller);
	scan->started = true;
}

static TupleTableSlot *
next_row(ScanState *state)
{
	RowScan *scan = (RowScan *) state;
	TupleTableSlot *slot = state->ss_ScanTupleSlot;

	if (!scan->started)
		start_pass(scan);
	if (scan->nhashes < 0 || scan->is_shell)
		return table_scan_getnextslot(state->ss_currentScanDesc, state->ps.state->es_direction,
									  slot)
				   ? slot
				   : NULL;
	while (scan->next_hash < scan->nhashes)
	{
		if (td_probe_next_delta(scan->probe, slot) || td_probe_next_packed(scan->probe, slot))
			return slot;
		scan->next_hash++;
		start_next_probe(scan);
	}
	return ExecClearTuple(slot);
}

/* ExecScan() applies every condition, the key's included. */
static bool
recheck_row(ScanState *state, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, recheck_row);
}

static void
restart_scan(CustomScanState *node)
{
	((RowScan *) node)->started = false;
	if (node->ss.ss_currentScanDesc)
		table_rescan(node->ss.ss_currentScanDesc, NULL);
	ExecScanReScan(&node->ss);
}

static void
end_scan(CustomScanState *node)
{
	if (((RowScan *) node)->probe)
		td_probe_end(((RowScan *) node)->probe);
	if (node->ss.ss_currentScanDesc)
		table_endscan(node->ss.ss_currentScanDesc);
}

static ParallelTableScanDesc
shared_table_scan(void *shared)
{
	return (ParallelTableScanDesc) ((char *) shared + MAXALIGN(sizeof(SharedCounts)));
}

static Size
estimate_shared(CustomScanState *node, ParallelContext *context)
{
	return MAXALIGN(sizeof(SharedCounts)) +
		   table_parallelscan_estimate(node->ss.ss_currentRelation, node->ss.ps.state->es_snapshot);
}

static void
attach_shared(CustomScanState *node, shm_toc *contents, void *shared)
{
	((RowScan *) node)->shared = shared;
	narrow_table_scan((RowScan *) node, table_beginscan_parallel(node->ss.ss_currentRelation,
																 shared_table_scan(shared)));
}

static void
create_shared(CustomScanState *node, ParallelContext *context, void *shared)
{
	pg_atomic_init_u64(&((SharedCounts *) shared)->read, 0);
	pg_atomic_init_u64(&((SharedCounts *) shared)->skipped, 0);
	table_parallelscan_initialize(node->ss.ss_currentRelation, shared_table_scan(shared),
								  node->ss.ps.state->es_snapshot);
	attach_shared(node, NULL, shared);
}

static void
reset_shared(CustomScanState *node, ParallelContext *context, void *shared)
{
	((RowScan *) node)->shared = shared;
	table_parallelscan_reinitialize(node->ss.ss_currentRelation, shared_table_scan(shared));
}

static void
detach_shared(CustomScanState *node)
{
	RowScan *scan = (RowScan *) node;

	if (scan->shared && !IsParallelWorker())
	{
		scan->read += pg_atomic_exchange_u64(&scan->shared->read, 0);
		scan->skipped += pg_atomic_exchange_u64(&scan->shared->skipped, 0);
	}
	scan->shared = NULL;
}

static void
explain_partitions(const RowScan *scan, ExplainState *explain)
{
	const Scan *plan = &plan_of(scan)->scan;
	int64 total = scan->table->partitioning->defined;
	int64 count = scan->most_partitions;

	if (count < 0)
		count = td_eliminate_count(scan->table, td_eliminate_by_quals(scan->table, plan->plan.qual,
																	  (int) plan->scanrelid, NULL));
	if (explain->format == EXPLAIN_FORMAT_TEXT)
		ExplainPropertyText(
			"Partitions",
			psprintf("read=" INT64_FORMAT " skipped=" INT64_FORMAT, count, total - count), explain);
	else
	{
		ExplainPropertyInteger("Partitions Read", NULL, count, explain);
		ExplainPropertyInteger("Partitions Skipped", NULL, total - count, explain);
	}
}

static void
explain_fallback(const RowScan *scan, ExplainState *explain)
{
	List *reasons = NIL;
	ListCell *cell;

	foreach(cell, (List *) linitial(plan_of(scan)->custom_private))
		reasons = lappend(reasons, strVal(lfirst(cell)));
	if (reasons != NIL)
		ExplainPropertyList("Fallback Reasons", reasons, explain);
}

/* Before the scan has run, only a key of constants tells its nodes. */
static void
explain_nodes(RowScan *scan, ExplainState *explain)
{
	bool by_key = scan->key != NULL && !td_keys_are_constant(plan_of(scan)->custom_exprs);

	if (!explain->analyze && !by_key)
	{
		scan->nhashes = -1;
		if (scan->key)
			scan->hashes =
				td_keys_hashes(scan->key, scan->node.ss.ps.ps_ExprContext, &scan->nhashes);

		TdRowQuery query = query_of_pass(scan);

		scan->nodes = td_gather_nodes(scan->node.ss.ss_currentRelation, &query);
	}
	td_shellscan_explain(scan->nodes, by_key && !explain->analyze, explain);
}

static TdProbeCounts
container_counts(const RowScan *scan)
{
	TdProbeCounts counts = scan->probe ? *td_probe_counts(scan->probe) : (TdProbeCounts){0};
	TdGatherCounts remote = scan->is_shell && scan->node.ss.ss_currentScanDesc
								? td_remote_scan_counts(scan->node.ss.ss_currentScanDesc)
								: (TdGatherCounts){0};

	counts.containers_read += scan->read + remote.containers_read;
	counts.containers_skipped += scan->skipped + remote.containers_skipped;
	return counts;
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	RowScan *scan = (RowScan *) node;
	TupleDesc desc = RelationGetDescr(node->ss.ss_currentRelation);
	uint64 read = container_counts(scan).containers_read;
	uint64 skipped = container_counts(scan).containers_skipped;
	List *names = NIL;

	for (int i = 0; scan->key && i < scan->table->nkeys; i++)
		names = lappend(names, pstrdup(quote_identifier(NameStr(
								   TupleDescAttr(desc, scan->table->keys[i] - 1)->attname))));
	if (names != NIL)
		ExplainPropertyList("Primary Index", names, explain);
	if (scan->is_shell)
		explain_nodes(scan, explain);
	if (scan->table->partitioning)
		explain_partitions(scan, explain);
	explain_fallback(scan, explain);
	if (!explain->analyze)
		return;
	if (explain->format == EXPLAIN_FORMAT_TEXT)
		ExplainPropertyText(
			"Containers", psprintf("read=" UINT64_FORMAT " skipped=" UINT64_FORMAT, read, skipped),
			explain);
	else
	{
		ExplainPropertyUInteger("Containers Read", NULL, read, explain);
		ExplainPropertyUInteger("Containers Skipped", NULL, skipped, explain);
	}
}

static const CustomExecMethods exec_methods = {
	.CustomName = "TdextRowScan",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = restart_scan,
	.EstimateDSMCustomScan = estimate_shared,
	.InitializeDSMCustomScan = create_shared,
	.ReInitializeDSMCustomScan = reset_shared,
	.InitializeWorkerCustomScan = attach_shared,
	.ShutdownCustomScan = detach_shared,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	RowScan *scan = (RowScan *) newNode(sizeof(RowScan), T_CustomScanState);

	scan->node.methods = &exec_methods;
	return (Node *) scan;
}

const CustomScanMethods td_rowscan_probe_methods = {"TdextProbe", create_state};
const CustomScanMethods td_rowscan_scan_methods = {"TdextRowScan", create_state};
