/*
 * The scans of a distributed plan: which slices they need, and so which nodes take part.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "src/catalog/table.h"
#include "src/planner/distribute/flow.h"
#include "src/planner/exprs.h"
#include "src/planner/rowscan_keys.h"
#include "src/step/columns.h"
#include "src/step/needs.h"
#include "src/step/wire.h"

#define TABLE_VARNO 1

static TdTableScan *
scan_of(const TdStep *step)
{
	return td_step_is(step->source, TdTableScan) ? (TdTableScan *) step->source : NULL;
}

static TdPlacement
placement_of(const TdTableScan *scan, Snapshot snapshot, const TdTable **table)
{
	Relation relation = table_open(scan->relid, NoLock);
	TdPlacement placement = td_placement_get(relation, snapshot);

	if (placement.layout != NULL)
		*table = td_table_get(relation);
	table_close(relation, NoLock);
	return placement;
}

bool
td_distribute_reads_shell(const TdPlan *plan, Snapshot snapshot)
{
	const TdTable *table;
	ListCell *cell;

	foreach(cell, td_member_list() != NIL ? plan->steps : NIL)
	{
		const TdTableScan *scan = scan_of(lfirst(cell));

		if (scan != NULL && placement_of(scan, snapshot, &table).layout != NULL)
			return true;
	}
	return false;
}

static Node *
table_terms_mutator(Node *node, void *columns)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, table_terms_mutator, columns);

	Var *var = copyObject(list_nth_node(Var, columns, ((Var *) node)->varattno - 1));

	var->varno = TABLE_VARNO;
	return (Node *) var;
}

/* The values that the conditions allow one column of the primary index, if they are at hand. */
static List *
find_operands(const TdTable *table, int place, const List *quals)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		List *operands = td_keys_match(table, place, TABLE_VARNO, lfirst(cell));

		if (operands != NIL && !td_expr_has_params((Node *) operands) &&
			td_expr_is_total((Node *) operands))
			return operands;
	}
	return NIL;
}

static Bitmapset *
all_slices(const TdLayout *layout)
{
	Bitmapset *slices = NULL;

	for (int i = 0; i < layout->nslices; i++)
		slices = bms_add_member(slices, layout->slices[i]);
	return slices;
}

/* At least one, since the plan needs a node even to find no rows. */
static Bitmapset *
needed_slices(const TdTableScan *scan, const TdTable *table, const TdLayout *layout)
{
	List *quals = (List *) table_terms_mutator((Node *) scan->quals, scan->columns);
	List *key = NIL;
	Bitmapset *slices = NULL;
	int count;

	for (int place = 0; place < table->nkeys; place++)
		key = lappend(key, find_operands(table, place, quals));
	if (key == NIL || list_member_ptr(key, NIL))
		return all_slices(layout);

	ExprContext *context = CreateStandaloneExprContext();
	const uint32 *hashes = td_keys_hashes(td_keys_begin(key, NULL), context, &count);

	FreeExprContext(context, true);
	for (int i = 0; i < count; i++)
		slices = bms_add_member(slices, td_layout_slice(layout, hashes[i]));
	if (count == 0)
		return bms_make_singleton(layout->slices[0]);
	return count < 0 ? all_slices(layout) : slices;
}

static bool
routes_conflict(const TdRoute *first, const TdRoute *second)
{
	if (first->layout->id != second->layout->id)
		return true;
	for (int slice = 1; slice <= TD_MAX_NODES; slice++)
	{
		if (first->servers[slice] != 0 && second->servers[slice] != 0 &&
			first->servers[slice] != second->servers[slice])
			return true;
	}
	return false;
}

/* Tables share a route if they have one layout, and one server for the slices that both need. */
static const TdRoute *
find_route(List **routes, const TdPlacement *placement, const Bitmapset *slices, Snapshot snapshot)
{
	TdRoute *route = palloc0(sizeof(TdRoute));
	ListCell *cell;

	route->layout = placement->layout;
	for (int slice = -1; (slice = bms_next_member(slices, slice)) >= 0;)
		route->servers[slice] = (uint8) td_placement_server(placement, slice, snapshot);
	foreach(cell, *routes)
	{
		TdRoute *known = lfirst(cell);

		if (routes_conflict(known, route))
			continue;
		for (int slice = -1; (slice = bms_next_member(slices, slice)) >= 0;)
			known->servers[slice] = route->servers[slice];
		return known;
	}
	*routes = lappend(*routes, route);
	return route;
}

static TdShellScan *
place_scan(TdTableScan *scan, List **routes, Snapshot snapshot)
{
	const TdTable *table = NULL;
	TdPlacement placement = placement_of(scan, snapshot, &table);

	if (placement.layout == NULL)
		return NULL;

	Bitmapset *slices = needed_slices(scan, table, placement.layout);
	TdShellScan *shell = palloc0(sizeof(TdShellScan));

	shell->scan = scan;
	shell->route = find_route(routes, &placement, slices, snapshot);
	for (int i = 0; i < table->nkeys; i++)
		shell->keys = lappend_int(shell->keys, table->keys[i]);
	scan->storage = placement.storage;
	scan->slices = td_columns_list(slices);
	for (int slice = -1; (slice = bms_next_member(slices, slice)) >= 0;)
		scan->servers = lappend_int(scan->servers, shell->route->servers[slice]);
	return shell;
}

/* Rows that go by their TID can only have come from the slices that are scanned. */
static const TdRoute *
place_destination(const TdDistribution *distribution, List **routes, const TdDistributeInput *input)
{
	const TdPlacement *placement = &input->destination->placement;
	Bitmapset *slices = NULL;
	ListCell *cell, *slice;

	foreach(cell,
			input->destination->movement == TD_MOVE_BY_SLICE ? distribution->shell_scans : NIL)
	{
		const TdTableScan *scan = ((TdShellScan *) lfirst(cell))->scan;

		foreach(slice, scan->storage == placement->storage ? scan->slices : NIL)
			slices = bms_add_member(slices, lfirst_int(slice));
	}
	return find_route(routes, placement, slices ? slices : all_slices(placement->layout),
					  input->snapshot);
}

/* No table has rows in a slice without a server, so its hashes may go to any node of the plan. */
static List *
complete_routes(const List *routes)
{
	Bitmapset *servers = NULL;
	ListCell *cell;

	foreach(cell, routes)
	{
		for (int slice = 1; slice <= TD_MAX_NODES; slice++)
			servers = bms_add_member(servers, ((TdRoute *) lfirst(cell))->servers[slice]);
	}

	List *nodes = td_columns_list(bms_del_member(servers, 0));

	foreach(cell, routes)
	{
		TdRoute *route = lfirst(cell);

		for (int i = 0; i < route->layout->nslices; i++)
		{
			uint8 *server = &route->servers[route->layout->slices[i]];

			if (*server == 0)
				*server = (uint8) list_nth_int(nodes, i % list_length(nodes));
		}
	}
	return nodes;
}

void
td_distribute_place_scans(TdDistribution *distribution, const List *steps,
						  const TdDistributeInput *input)
{
	List *routes = NIL;
	double most_rows = -1;
	ListCell *cell;

	foreach(cell, steps)
	{
		TdTableScan *scan = scan_of(lfirst(cell));
		TdShellScan *shell = scan ? place_scan(scan, &routes, input->snapshot) : NULL;

		if (shell == NULL)
			continue;
		distribution->shell_scans = lappend(distribution->shell_scans, shell);
		if (scan->base.rows > most_rows)
			distribution->route = shell->route;
		most_rows = Max(most_rows, scan->base.rows);
	}
	if (input->destination != NULL)
		distribution->destination = place_destination(distribution, &routes, input);
	if (distribution->route == NULL)
		distribution->route = distribution->destination;
	distribution->plan->nodes = complete_routes(routes);
	distribution->nodes = list_length(distribution->plan->nodes);
}

static const TdShellScan *
find_shell_scan(const TdDistribution *distribution, const TdTableScan *scan)
{
	ListCell *cell;

	foreach(cell, distribution->shell_scans)
	{
		if (((TdShellScan *) lfirst(cell))->scan == scan)
			return lfirst(cell);
	}
	return NULL;
}

/* Attribute numbers stand in for columns, with one past the last for the ctid. */
static TdHashing
scan_hashing(const TdShellScan *shell, const List *outputs)
{
	TdHashing hashing = td_hashing_by(shell->route, shell->keys);
	int ctid = MaxHeapAttributeNumber + 1;
	List *attributes = NIL;
	ListCell *cell;

	hashing.tids = bms_make_singleton(ctid);
	foreach(cell, outputs)
	{
		int attno = lfirst_node(Var, cell)->varattno;

		attributes =
			lappend_int(attributes, attno == SelfItemPointerAttributeNumber ? ctid : Max(attno, 0));
	}
	return td_hashing_carry(&hashing, attributes);
}

/* A filter with a subquery's value would need that at the scan's site, perhaps for nothing. */
static List *
usable_filters(const TdTableScan *scan, bool on_nodes)
{
	List *filters = NIL;
	ListCell *cell;

	foreach(cell, scan->join_filters)
	{
		const TdJoinFilter *filter = lfirst(cell);

		if (td_needs_params(&filter->base) == NULL &&
			(!on_nodes || td_wire_supported((Node *) filter->expr)))
			filters = lappend(filters, lfirst(cell));
	}
	return filters;
}

TdFlow *
td_distribute_scan(TdDistribution *distribution, TdTableScan *scan)
{
	const TdShellScan *shell = find_shell_scan(distribution, scan);
	TdDeferred deferred = {NIL};

	scan->join_filters = usable_filters(scan, shell != NULL);
	if (shell != NULL)
		deferred = td_unportable_defer(&scan->quals, &scan->outputs);

	TdFlow *flow = td_flow_open(scan, NIL, shell != NULL);
	List *outputs = td_step_columns(distribution->plan, linitial(flow->steps), 0);

	td_flow_set_columns(flow, outputs);
	if (shell == NULL)
		return flow;
	flow->hashing = scan_hashing(shell, outputs);
	flow->scans = list_make1(scan);
	td_unportable_resume(distribution, flow, &deferred);
	return flow;
}

/* A function of one column is at least as skewed as that. */
TdSkew
td_distribute_skew(const TdDistribution *distribution, Expr *key)
{
	const List *vars = list_union(NIL, pull_var_clause((Node *) key, 0));
	ListCell *shell, *cell;

	foreach(shell, list_length(vars) == 1 ? distribution->shell_scans : NIL)
	{
		const TdShellScan *placed = lfirst(shell);
		const TdTableScan *scan = placed->scan;

		foreach(cell,
				list_length(scan->slices) == placed->route->layout->nslices ? scan->columns : NIL)
		{
			const Var *column = lfirst(cell);

			if (column->varno == linitial_node(Var, vars)->varno && column->varattno > 0)
				return td_statistics_skew(scan->relid, column->varattno, scan->table_rows);
		}
	}
	return (TdSkew){0};
}
