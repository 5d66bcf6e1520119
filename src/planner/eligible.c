/*
 * The allow-list: what the engine may evaluate.
 *
 * Workers evaluate expressions in no fixed order and any number of times, so only functions that
 * are parallel safe and not volatile are taken.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/exec/run.h"
#include "src/planner/eligible.h"

static bool obstacle_walker(Node *node, void *reason);

static bool
refuse(void *reason, const char *text)
{
	*(const char **) reason = text;
	return true;
}

static bool
function_is_obstacle(Oid function, void *reason)
{
	if (func_volatile(function) == PROVOLATILE_VOLATILE)
		return refuse(reason, psprintf("function %s is volatile", get_func_name(function)));
	if (func_parallel(function) != PROPARALLEL_SAFE)
		return refuse(reason,
					  psprintf("function %s is not parallel safe", get_func_name(function)));
	return false;
}

static bool
domain_is_obstacle(Oid domain, void *reason)
{
	DomainConstraintRef *constraints = palloc(sizeof(DomainConstraintRef));
	ListCell *cell;

	InitDomainConstraintRef(domain, constraints, CurrentMemoryContext, false);
	foreach(cell, constraints->constraints)
	{
		if (obstacle_walker((Node *) lfirst_node(DomainConstraintState, cell)->check_expr, reason))
			return true;
	}
	return false;
}

static bool
kind_is_allowed(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_Aggref:
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CaseWhen:
		case T_CoalesceExpr:
		case T_CoerceToDomain:
		case T_CoerceToDomainValue:
		case T_CoerceViaIO:
		case T_CollateExpr:
		case T_Const:
		case T_DistinctExpr:
		case T_FieldSelect:
		case T_FuncExpr:
		case T_GroupingFunc:
		case T_List:
		case T_MinMaxExpr:
		case T_NamedArgExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_Param:
		case T_Query:
		case T_RelabelType:
		case T_RowCompareExpr:
		case T_RowExpr:
		case T_SQLValueFunction:
		case T_ScalarArrayOpExpr:
		case T_SortGroupClause:
		case T_SubLink:
		case T_SubscriptingRef:
		case T_TargetEntry:
		case T_Var:
		case T_WindowFunc:
			return true;
		default:
			return false;
	}
}

static bool
obstacle_walker(Node *node, void *reason)
{
	if (node == NULL)
		return false;
	if (!kind_is_allowed(node))
		return refuse(reason, "an expression is of a kind that steps do not evaluate");
	if (IsA(node, Var) && ((Var *) node)->varattno <= 0)
		return refuse(reason, "a whole row or a system column is used");
	if ((IsA(node, FuncExpr) && ((FuncExpr *) node)->funcretset) ||
		(IsA(node, OpExpr) && ((OpExpr *) node)->opretset))
		return refuse(reason, "a function in the select list returns a set");
	if (IsA(node, CoerceToDomain) && domain_is_obstacle(exprType(node), reason))
		return true;
	if (check_functions_in_node(node, function_is_obstacle, reason))
		return true;
	return expression_tree_walker(node, obstacle_walker, reason);
}

const char *
td_eligible_obstacle(Node *expr)
{
	const char *reason = NULL;

	obstacle_walker(expr, &reason);
	return reason;
}

const char *
td_eligible_function_obstacle(Expr *function)
{
	const char *reason = NULL;

	if (check_functions_in_node((Node *) function, function_is_obstacle, &reason))
		return reason;
	if (!IsA(function, Aggref))
		return NULL;

	Aggref plain = *(Aggref *) function;

	plain.aggdistinct = NIL;
	if (plain.aggorder != NIL || plain.aggkind != AGGKIND_NORMAL)
		return psprintf("aggregate %s orders its input", get_func_name(plain.aggfnoid));
	if (!td_aggregate_supported(&plain))
		return psprintf("aggregate %s cannot be computed in parts", get_func_name(plain.aggfnoid));
	return NULL;
}
