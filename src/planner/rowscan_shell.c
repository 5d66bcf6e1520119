/*
 * Plans and prepares the scans of shells.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "rewrite/rewriteManip.h"

#include "src/compat/expression.h"
#include "src/catalog/comparison.h"
#include "src/catalog/placement.h"
#include "src/step/wire.h"
#include "src/planner/rowscan_shell.h"

/* A call takes as long as this many rows do. */
#define ROWS_PER_CALL 200

static get_relation_info_hook_type next_relation_info;

static void
describe_relation(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	ListCell *cell;

	if (next_relation_info)
		next_relation_info(root, relid, is_parent, rel);
	if (!td_placement_is_shell_oid(relid))
		return;

	/* Core also asks this before it builds an index. */
	rel->rel_parallel_workers = 0;
	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		index->amcanorderbyop = false;
		index->amcanmarkpos = false;
		index->amcanparallel = false;
	}
}

void
td_shellscan_init(void)
{
	next_relation_info = get_relation_info_hook;
	get_relation_info_hook = describe_relation;
}

Cost
td_shellscan_call_cost(Relation shell, double hashes)
{
	return Min(hashes, td_placement_get(shell, NULL).layout->nslices) * ROWS_PER_CALL *
		   cpu_tuple_cost;
}

void
td_shellscan_adjust_paths(RelOptInfo *rel, Relation shell)
{
	Cost calls = td_shellscan_call_cost(shell, TD_MAX_NODES);
	ListCell *cell;

	rel->consider_parallel = false;
	rel->partial_pathlist = NIL;
	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		path->parallel_safe = false;
		path->startup_cost += calls;
		path->total_cost += calls;
		if (path->pathtype == T_IndexOnlyScan)
			path->pathtype = T_IndexScan;
	}
}

/* System columns mean something else in a shard, and so does the type of a whole row. */
static bool
reads_more_than_columns(Node *node, void *varno)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0 || ((Var *) node)->varno != *(int *) varno;
	return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
		   expression_tree_walker(node, reads_more_than_columns, varno);
}

/* A subquery's result is left out, since the row at hand may never need it. */
static Node *
with_arguments(Node *node, void *econtext)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN)
	{
		Const *value = td_comparison_evaluate((Expr *) node, econtext);

		return value ? (Node *) value : node;
	}
	return expression_tree_mutator(node, with_arguments, econtext);
}

static List *
operands_of(const Node *condition)
{
	if (IsA(condition, OpExpr))
		return ((const OpExpr *) condition)->args;
	return IsA(condition, ScalarArrayOpExpr) ? ((const ScalarArrayOpExpr *) condition)->args : NIL;
}

static Oid
operator_of(const Node *condition)
{
	return IsA(condition, OpExpr) ? ((const OpExpr *) condition)->opno
								  : ((const ScalarArrayOpExpr *) condition)->opno;
}

/* Less, greater, equal or their opposites. */
static bool
is_comparison(const Node *condition)
{
	return list_length(operands_of(condition)) == 2 &&
		   td_compat_operator_orders(operator_of(condition));
}

/* A copy, in which a comparison has the value of its other side, as a container's filter has. */
static Node *
with_values(Node *condition, ExprContext *econtext)
{
	Node *copy = with_arguments(condition, econtext);
	ListCell *cell;

	foreach(cell, is_comparison(copy) ? operands_of(copy) : NIL)
	{
		Const *value = td_comparison_evaluate(lfirst(cell), econtext);

		if (value != NULL)
			lfirst(cell) = value;
	}
	return copy;
}

static bool
has_parameters(Node *node, void *unused)
{
	return node != NULL && (IsA(node, Param) || expression_tree_walker(node, has_parameters, NULL));
}

/* Can it neither raise an error for some row nor give a row away? */
static bool
is_harmless(Node *condition)
{
	ListCell *cell;

	if (IsA(condition, BoolExpr))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
			if (!is_harmless(lfirst(cell)))
				return false;
		return true;
	}
	if (!is_comparison(condition) || operator_of(condition) >= FirstNormalObjectId)
		return !contain_leaked_vars(condition);
	foreach(cell, operands_of(condition))
		if (contain_leaked_vars(lfirst(cell)))
			return false;
	return true;
}

/* The plan has them in the order that keeps rows from the conditions that must not see them. */
List *
td_shellscan_conditions(const Scan *plan, ExprContext *econtext, bool reads_all, bool *raise)
{
	int varno = (int) plan->scanrelid;
	bool has_all_before = true;
	List *conditions = NIL;
	ListCell *cell;

	*raise = false;
	foreach(cell, plan->plan.qual)
	{
		Node *condition = reads_more_than_columns(lfirst(cell), &varno)
							  ? NULL
							  : with_values(lfirst(cell), econtext);
		bool travels =
			condition && !has_parameters(condition, NULL) && td_wire_supported(condition);
		bool harmless = travels && is_harmless(condition);

		if (harmless || (travels && reads_all && has_all_before))
		{
			ChangeVarNodes(condition, varno, 1, 0);
			conditions = lappend(conditions, condition);
			*raise |= !harmless;
		}
		else
			has_all_before = false;
	}
	return conditions;
}

void
td_shellscan_explain(const Bitmapset *nodes, bool by_key, ExplainState *explain)
{
	List *names = NIL;

	for (int node = 0; (node = bms_next_member(nodes, node)) > 0;)
		names = lappend(names, td_member_get(node)->name);
	if (names == NIL)
		names = list_make1(by_key ? "those of the keys" : "none");
	ExplainPropertyList("Nodes", names, explain);
}
