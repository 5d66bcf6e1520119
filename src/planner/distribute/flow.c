/*
 * Building the steps of a distributed plan, and the exchanges between them.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "src/planner/distribute/flow.h"
#include "src/planner/exprs.h"
#include "src/step/columns.h"

Expr *
td_flow_var(Expr *like, int position)
{
	Node *node = (Node *) like;

	return (Expr *) makeVar(IsA(like, Var) ? ((Var *) like)->varno : 0, (AttrNumber) position,
							exprType(node), exprTypmod(node), exprCollation(node), 0);
}

Expr *
td_flow_define(TdDistribution *distribution, Expr *definition, int position)
{
	Var *var = (Var *) td_flow_var(definition, position);

	distribution->labels = lappend(distribution->labels, definition);
	var->varno = list_length(distribution->labels);
	return (Expr *) var;
}

List *
td_flow_key_exprs(const List *keys)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, keys)
		exprs = lappend(exprs, ((TdHashKey *) lfirst(cell))->expr);
	return exprs;
}

static Node *
output_mutator(Node *node, void *context)
{
	List **outputs = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, output_mutator, context);

	int column = ((Var *) node)->varattno;

	*outputs = list_append_unique_int(*outputs, column);
	return (Node *) td_flow_var((Expr *) node, td_columns_position(*outputs, column) + 1);
}

Node *
td_flow_over_outputs(Node *expr, List **outputs)
{
	*outputs = list_copy(*outputs);
	return output_mutator(expr, outputs);
}

void
td_flow_set_columns(TdFlow *flow, const List *columns)
{
	List *vars = NIL;
	ListCell *cell;

	foreach(cell, columns)
		vars = lappend(vars, td_flow_var(lfirst(cell), foreach_current_index(cell) + 1));
	flow->columns = vars;
}

TdFlow *
td_flow_open(void *source, const List *columns, bool on_nodes)
{
	TdFlow *flow = palloc0(sizeof(TdFlow));
	TdStep *step = td_step_make(TdStep);

	step->source = source;
	step->base.rows = flow->rows = step->source->rows;
	step->on_nodes = flow->on_nodes = on_nodes;
	flow->steps = list_make1(step);
	td_flow_set_columns(flow, columns);
	return flow;
}

TdFlow *
td_flow_read(TdDistribution *distribution, int spool, bool on_nodes)
{
	TdSpoolScan *scan = td_step_make(TdSpoolScan);

	scan->spool = spool;
	scan->base.rows = td_step_spool(distribution->plan, spool)->base.rows;

	TdFlow *flow = td_flow_open(scan, NIL, on_nodes);

	td_flow_set_columns(flow, td_step_columns(distribution->plan, linitial(flow->steps), 0));
	return flow;
}

void
td_flow_append(TdFlow *flow, void *operation)
{
	double rows = ((TdNode *) operation)->rows;
	ListCell *cell;

	foreach(cell, flow->steps)
	{
		TdStep *step = lfirst(cell);
		TdNode *copy = list_length(flow->steps) > 1 ? copyObject(operation) : operation;

		step->base.rows = copy->rows = flow->rows > 0 ? rows * step->base.rows / flow->rows : rows;
		step->operators = lappend(step->operators, copy);
	}
	flow->rows = rows;
}

void
td_flow_project(TdFlow *flow, List *exprs)
{
	TdProject *project = td_step_make(TdProject);
	List *sources = NIL;
	ListCell *cell;

	project->base.rows = flow->rows;
	project->exprs = exprs;
	td_flow_append(flow, project);
	foreach(cell, exprs)
		sources = lappend_int(sources, flow->on_nodes ? td_hashing_column(lfirst(cell)) : 0);
	flow->hashing = td_hashing_carry(&flow->hashing, sources);
	td_flow_set_columns(flow, exprs);
}

void
td_flow_select(TdFlow *flow, List *quals)
{
	TdSelect *select = td_step_make(TdSelect);

	if (quals == NIL)
		return;
	select->base.rows = flow->rows;
	select->quals = quals;
	td_flow_append(flow, select);
}

void
td_flow_fill(TdDistribution *distribution, const TdFlow *flow, int spool)
{
	ListCell *cell;

	foreach(cell, flow->steps)
		((TdStep *) lfirst(cell))->spool = spool;
	distribution->plan->steps = list_concat(distribution->plan->steps, flow->steps);
}

int
td_flow_fill_new(TdDistribution *distribution, const TdFlow *flow, void *spool, double rows)
{
	TdPlan *plan = distribution->plan;

	((TdSpool *) spool)->base.rows = rows;
	((TdSpool *) spool)->inputs = list_copy(flow->columns);
	plan->spools = lappend(plan->spools, spool);
	td_flow_fill(distribution, flow, list_length(plan->spools));
	return list_length(plan->spools);
}

int
td_flow_spool(TdDistribution *distribution, TdFlow *flow)
{
	int spool = td_flow_fill_new(distribution, flow, td_step_make(TdRowSpool), flow->rows);
	TdHashing hashing = flow->hashing;

	*flow = *td_flow_read(distribution, spool, flow->on_nodes);
	flow->hashing = hashing;
	return spool;
}

TdFlow *
td_flow_fork(TdDistribution *distribution, TdFlow *flow)
{
	TdFlow *second = td_flow_read(distribution, td_flow_spool(distribution, flow), flow->on_nodes);

	second->hashing = flow->hashing;
	return second;
}

static TdExchangeSpool *
exchange(TdDistribution *distribution, TdFlow *flow, TdMovement movement)
{
	TdExchangeSpool *spool = td_step_make(TdExchangeSpool);
	int number = td_flow_fill_new(distribution, flow, spool, flow->rows);

	spool->movement = movement;
	*flow = *td_flow_read(distribution, number, movement != TD_MOVE_GATHER);
	return spool;
}

void
td_flow_gather(TdDistribution *distribution, TdFlow *flow, List *order)
{
	if (flow->on_nodes)
		exchange(distribution, flow, TD_MOVE_GATHER)->order = order;
}

void
td_flow_duplicate(TdDistribution *distribution, TdFlow *flow)
{
	exchange(distribution, flow, TD_MOVE_DUPLICATE);
}

TdExchangeSpool *
td_flow_route(TdDistribution *distribution, TdFlow *flow, TdMovement movement, const TdRoute *route,
			  List *columns)
{
	TdExchangeSpool *spool = exchange(distribution, flow, movement);

	spool->keys = columns;
	spool->layout = route->layout->id;
	for (int i = 0; i < route->layout->nslices; i++)
		spool->servers = lappend_int(spool->servers, route->servers[route->layout->slices[i]]);
	if (movement == TD_MOVE_REDISTRIBUTE)
		flow->hashing = td_hashing_by(route, columns);
	return spool;
}

static Var *
var_under_casts(Expr *expr)
{
	while (!IsA(expr, Var))
		expr = IsA(expr, RelabelType) ? ((RelabelType *) expr)->arg
									  : linitial(castNode(FuncExpr, expr)->args);
	return (Var *) expr;
}

/* A key that is no column travels as one more, which is dropped on arrival. */
TdExchangeSpool *
td_flow_redistribute(TdDistribution *distribution, TdFlow *flow, const TdRoute *route,
					 const List *exprs)
{
	List *original = flow->columns;
	List *sent = list_copy(original), *named = list_copy(original);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, exprs)
	{
		int column = td_hashing_column(lfirst(cell));

		if (column != 0)
			lfirst(list_nth_cell(named, column - 1)) = var_under_casts(lfirst(cell));
		else
		{
			sent = lappend(sent, lfirst(cell));
			column = list_length(sent);
			named = lappend(named, td_flow_define(distribution, lfirst(cell), column));
		}
		keys = lappend_int(keys, column);
	}
	if (list_length(sent) > list_length(original))
		td_flow_project(flow, sent);
	td_flow_set_columns(flow, named);

	TdExchangeSpool *spool = td_flow_route(distribution, flow, TD_MOVE_REDISTRIBUTE, route, keys);

	if (list_length(sent) > list_length(original))
		td_flow_project(flow, original);
	return spool;
}

TdFlow *
td_flow_merge(const List *flows)
{
	TdFlow *merged = linitial(flows);
	ListCell *cell;

	for_each_from(cell, flows, 1)
	{
		const TdFlow *flow = lfirst(cell);

		merged->steps = list_concat(merged->steps, flow->steps);
		merged->rows += flow->rows;
		merged->hashing = td_hashing_common(&merged->hashing, &flow->hashing);
		merged->scans = list_concat(merged->scans, flow->scans);
	}
	return merged;
}

TdFlow *
td_flow_unite(TdDistribution *distribution, const List *flows)
{
	List *at_site[2] = {NIL, NIL};
	ListCell *cell;

	foreach(cell, flows)
	{
		TdFlow *flow = lfirst(cell);

		at_site[flow->on_nodes] = lappend(at_site[flow->on_nodes], flow);
	}
	if (at_site[false] == NIL || at_site[true] == NIL)
		return td_flow_merge(flows);

	TdFlow *local = td_flow_merge(at_site[false]), *remote = td_flow_merge(at_site[true]);

	if (local->rows < remote->rows)
		td_flow_route(distribution, local, TD_MOVE_REDISTRIBUTE, distribution->route, NIL);
	else
		td_flow_gather(distribution, remote, NIL);
	return td_flow_merge(list_make2(local, remote));
}
