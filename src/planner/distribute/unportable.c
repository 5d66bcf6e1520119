/*
 * Expressions that nodes cannot evaluate: those that have one value for the whole run become
 * constants, and other conditions wait for the PE.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "src/catalog/portable.h"
#include "src/exec/params.h"
#include "src/planner/distribute/flow.h"
#include "src/planner/exprs.h"
#include "src/step/wire.h"

static Node *
evaluate(Node *expr)
{
	return (Node *) evaluate_expr((Expr *) expr, exprType(expr), exprTypmod(expr),
								  exprCollation(expr));
}

/* The time, the user and the like, which it is never an error to ask for. */
static Node *
settle_mutator(Node *node, void *context)
{
	if (node == NULL)
		return NULL;

	bool is_session_value =
		IsA(node, SQLValueFunction) || (IsA(node, FuncExpr) && ((FuncExpr *) node)->args == NIL &&
										((FuncExpr *) node)->funcid < FirstGenbkiObjectId);

	if (is_session_value && !td_wire_supported(node))
		return evaluate(node);
	return expression_tree_mutator(node, settle_mutator, context);
}

/* Core's planner also evaluates what a table's column is compared with, rows or no rows. */
static void
settle_operands(Expr *qual)
{
	List *operands = IsA(qual, OpExpr)				? ((OpExpr *) qual)->args
					 : IsA(qual, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *) qual)->args
													: NIL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, IsA(qual, BoolExpr) ? ((BoolExpr *) qual)->args : NIL)
		settle_operands(lfirst(cell));
	foreach(cell, contain_var_clause((Node *) operands) ? operands : NIL)
	{
		if (!contain_var_clause(lfirst(cell)) && !td_expr_has_params(lfirst(cell)) &&
			!td_wire_supported(lfirst(cell)))
			lfirst(cell) = evaluate(lfirst(cell));
	}
}

TdPlan *
td_unportable_settle(const TdPlan *plan, List *params)
{
	TdPlan *settled = (TdPlan *) td_step_mutate(&td_params_bind_external(plan, params)->base,
												settle_mutator, NULL);
	ListCell *step, *qual;

	foreach(step, settled->steps)
	{
		const TdTableScan *scan = (TdTableScan *) ((TdStep *) lfirst(step))->source;

		if (!td_step_is(scan, TdTableScan) || !td_placement_is_shell_oid(scan->relid))
			continue;
		foreach(qual, scan->quals)
			settle_operands(lfirst(qual));
	}
	return settled;
}

/* A condition may overtake one that waits only if it cannot fail, and so cannot leak either. */
TdDeferred
td_unportable_defer(List **quals, List **outputs)
{
	TdDeferred deferred = {NIL, list_length(*outputs)};
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, *quals)
	{
		Node *qual = lfirst(cell);

		if (td_wire_supported(qual) && (deferred.quals == NIL || td_expr_is_total(qual)))
			kept = lappend(kept, qual);
		else
			deferred.quals = lappend(deferred.quals, qual);
	}
	*quals = kept;
	deferred.quals = (List *) td_flow_over_outputs((Node *) deferred.quals, outputs);
	return deferred;
}

void
td_unportable_resume(TdDistribution *distribution, TdFlow *flow, const TdDeferred *deferred)
{
	if (deferred->quals == NIL)
		return;
	td_flow_gather(distribution, flow, NIL);
	td_flow_select(flow, deferred->quals);
	if (list_length(flow->columns) > deferred->width)
		td_flow_project(flow, list_truncate(list_copy(flow->columns), deferred->width));
}

static bool
operator_travels(Oid operator_id, Oid collation)
{
	return !OidIsValid(operator_id) ||
		   (td_portable_can_apply(operator_id) && td_portable_has_collation(collation));
}

bool
td_distribute_keys_travel(const List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const TdHashKey *hash = lfirst(cell);
		const TdSortKey *sort = lfirst(cell);

		if (td_step_is(hash, TdHashKey)
				? !operator_travels(hash->equality, hash->collation) ||
					  !td_wire_supported((Node *) hash->expr)
				: !operator_travels(sort->equality, sort->collation) ||
					  !operator_travels(sort->sort_operator, sort->collation))
			return false;
	}
	return true;
}
