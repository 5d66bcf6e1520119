/*
 * Shipping an UPDATE or DELETE that reads nothing but its shell (src/dispatch/change_keyed.h), for
 * the rows of one key or the contended rows of a set.  Its conditions and assignments are taken
 * from core's finished plan, in the order that they have there.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "src/catalog/placement.h"
#include "src/step/wire.h"
#include "src/dispatch/change_keyed.h"
#include "src/dispatch/index_check.h"
#include "src/planner/rowscan_keys.h"
#include "src/planner/target_set.h"

/* What the plan keeps. */
typedef enum KeyedItem
{
	KEYED_KEY,
	KEYED_CONDITIONS,
	KEYED_ATTRIBUTES,
	KEYED_VALUES,
	KEYED_VIOLATIONS
} KeyedItem;

static bool
leaves_keys_alone(const Query *query, Relation shell)
{
	const TupleConstr *constraints = RelationGetDescr(shell)->constr;
	List *items = td_target_describe(query, shell);

	return query->commandType == CMD_DELETE ||
		   (list_nth_int(items, TD_SET_KEEPS_KEY) &&
			(list_nth_int(items, TD_SET_KEEPS_INDEXES) || !td_indexcheck_is_needed(shell)) &&
			(constraints == NULL || !constraints->has_generated_stored));
}

bool
td_target_may_be_keyed(const Query *query)
{
	if ((query->commandType != CMD_UPDATE && query->commandType != CMD_DELETE) ||
		list_length(query->rtable) != 1 || query->hasSubLinks || query->cteList != NIL ||
		td_member_list() == NIL)
		return false;

	Relation rel = table_open(linitial_node(RangeTblEntry, query->rtable)->relid, NoLock);
	bool may = td_placement_is_shell(rel) && td_target_is_unwatched(query, rel) &&
			   leaves_keys_alone(query, rel);

	table_close(rel, NoLock);
	return may;
}

/* Parameters, now() and the like, which only the PE knows and which cannot fail. */
static bool
is_given_value(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return (IsA(node, Param) && ((const Param *) node)->paramkind == PARAM_EXTERN) ||
		   IsA(node, SQLValueFunction) ||
		   (IsA(node, FuncExpr) && call->args == NIL && call->funcid < FirstGenbkiObjectId);
}

/* A copy with those as constants, which are NULL without a plan state to evaluate them in. */
static Node *
with_given_values(Node *node, void *state)
{
	if (node == NULL || !is_given_value(node))
		return expression_tree_mutator(node, with_given_values, state);

	Const *value = makeNullConst(exprType(node), exprTypmod(node), exprCollation(node));

	if (state != NULL)
		value->constvalue =
			ExecEvalExpr(ExecInitExpr((Expr *) node, state), ((PlanState *) state)->ps_ExprContext,
						 &value->constisnull);
	return (Node *) value;
}

static bool
needs_more_than_the_row(Node *node, void *context)
{
	return node != NULL && (IsA(node, Param) || (IsA(node, Var) && ((Var *) node)->varattno <= 0) ||
							expression_tree_walker(node, needs_more_than_the_row, context));
}

static bool
can_ship(List *expressions)
{
	Node *shipped = with_given_values((Node *) expressions, NULL);

	return !needs_more_than_the_row(shipped, NULL) && td_wire_supported(shipped);
}

static bool
is_plain_scan(const Plan *plan)
{
	return IsA(plan, IndexScan) || IsA(plan, SeqScan) ||
		   (IsA(plan, CustomScan) && ((const Scan *) plan)->scanrelid == 1);
}

static List *
conditions_of(const Plan *scan)
{
	return list_concat_copy(IsA(scan, IndexScan) ? ((const IndexScan *) scan)->indexqualorig : NIL,
							scan->qual);
}

/* As rowscan_keys.h has it, with one value for each column; NIL if there is no such key. */
static List *
find_key(const TdTable *table, const List *conditions)
{
	List *key = NIL;

	if (table->index_kind != TD_INDEX_PRIMARY)
		return NIL;
	for (int place = 0; place < table->nkeys && list_length(key) == place; place++)
		for (int i = 0; i < list_length(conditions) && list_length(key) == place; i++)
		{
			Expr *condition = list_nth(conditions, i);
			List *operands =
				IsA(condition, OpExpr) ? td_keys_match(table, place, 1, condition) : NIL;

			if (operands != NIL)
				key = lappend(key, operands);
		}
	return list_length(key) == table->nkeys ? key : NIL;
}

/* The items of KeyedItem, or NIL if a node cannot evaluate them. */
static List *
describe_change(const ModifyTable *top, const Plan *scan, Relation shell, List *key)
{
	List *conditions = conditions_of(scan);
	List *attributes = top->operation == CMD_UPDATE ? linitial(top->updateColnosLists) : NIL;
	List *values = NIL;
	List *violations = NIL;

	for (int i = 0; i < list_length(attributes); i++)
		values = lappend(values, list_nth_node(TargetEntry, scan->targetlist, i)->expr);
	if (attributes != NIL)
		violations = list_make1(expression_planner(td_target_violation(shell)));
	if (!can_ship(conditions) || !can_ship(values) || !can_ship(violations) ||
		contain_volatile_functions((Node *) violations))
		return NIL;
	return list_make5(key, conditions, attributes, values, violations);
}

void
td_target_ship_keyed(PlannedStmt *plan)
{
	const ModifyTable *top = castNode(ModifyTable, plan->planTree);
	ListCell *of_set = td_target_keyed_cell(outerPlan(top));
	const Plan *scan = of_set != NULL ? outerPlan(outerPlan(top)) : outerPlan(top);

	if (!is_plain_scan(scan) || (of_set == NULL && top->plan.initPlan != NIL))
		return;

	Relation shell = table_open(rt_fetch(1, plan->rtable)->relid, NoLock);
	List *key = of_set == NULL ? find_key(td_table_get(shell), conditions_of(scan)) : NIL;
	List *keyed = of_set != NULL || key != NIL ? describe_change(top, scan, shell, key) : NIL;

	if (of_set != NULL)
		lfirst(of_set) = keyed;
	else if (keyed != NIL)
		td_target_insert_node(plan, list_make2_int(top->operation, 1), keyed);
	table_close(shell, NoLock);
}

void
td_target_run_keyed(const List *keyed, PlanState *node, Relation shell, const TdChangeOutcome *set,
					TdChangeOutcome *outcome)
{
	TdKeyedChange change = {
		.conditions = (List *) with_given_values(list_nth(keyed, KEYED_CONDITIONS), node),
		.attributes = list_nth(keyed, KEYED_ATTRIBUTES),
		.values = (List *) with_given_values(list_nth(keyed, KEYED_VALUES), node),
		.violations = (List *) with_given_values(list_nth(keyed, KEYED_VIOLATIONS), node),
	};

	if (set != NULL)
	{
		td_keyed_change_rows(shell, node->state, &change, set->contended, set->ncontended, outcome);
		return;
	}

	int count;
	const uint32 *hashes = td_keys_hashes(td_keys_begin(list_nth(keyed, KEYED_KEY), node),
										  node->ps_ExprContext, &count);

	/* A NULL equals no key. */
	if (count > 0)
		td_keyed_change(shell, node->state, &change, hashes[0], outcome);
}
