/*
 * Binding expressions: Vars become columns or parameters, and subqueries become joins.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "src/planner/bind.h"
#include "src/planner/eligible.h"
#include "src/planner/exprs.h"

static Node *bind_mutator(Node *node, void *context);

static Node *
refuse(TdScope *scope, Node *node, const char *reason)
{
	td_refuse(scope->planning, "%s", reason);
	return (Node *) td_make_null((Expr *) node);
}

/* A value that core computes before the steps run. */
static Node *
make_parameter(TdPlanning *planning, Node *value)
{
	Param *param = makeNode(Param);
	ListCell *cell;

	planning->params = list_append_unique(planning->params, value);
	foreach(cell, planning->params)
	{
		if (equal(lfirst(cell), value))
			param->paramid = foreach_current_index(cell) + 1;
	}
	param->paramkind = PARAM_EXTERN;
	param->paramtype = exprType(value);
	param->paramtypmod = exprTypmod(value);
	param->paramcollid = exprCollation(value);
	param->location = -1;
	return (Node *) param;
}

static Node *
bind_param(TdScope *scope, Param *param)
{
	PlannerGlobal *glob = scope->planning->root->glob;

	if (param->paramkind == PARAM_SUBLINK)
		return (Node *) param;
	if (param->paramkind != PARAM_EXTERN)
		return refuse(scope, (Node *) param, "a parameter is set by another plan");

	/* Later folding must not see these values, as parameters are numbered anew. */
	glob->boundParams = scope->planning->bound_params;

	Node *value = eval_const_expressions(scope->planning->root, (Node *) param);

	glob->boundParams = NULL;
	return IsA(value, Const) ? value : make_parameter(scope->planning, value);
}

static Node *
bind_outside_var(TdScope *scope, const TdScope *owner, Var *var)
{
	TdScope *replaced = scope->planning->replaced;
	Var *copy = copyObject(var);

	for (copy->varlevelsup = 0; replaced != owner; replaced = replaced->parent)
		copy->varlevelsup++;
	return make_parameter(scope->planning, (Node *) copy);
}

static Node *
bind_var(TdScope *scope, Var *var)
{
	TdScope *owner = td_scope_up(scope, (int) var->varlevelsup);
	ListCell *part, *value;

	if (owner->planning == NULL)
		return bind_outside_var(scope, owner, var);
	/* Core has faster ways than a scan to test a ctid. */
	if (var->varattno == SelfItemPointerAttributeNumber && owner == scope && !scope->in_condition &&
		!scope->grouped && scope->ctids[var->varno - 1] != NULL)
		return (Node *) scope->ctids[var->varno - 1];
	if (var->varattno <= 0)
		return refuse(scope, (Node *) var, "a whole row or a system column is used");
	if (!owner->grouped)
	{
		List *exprs = owner->entries[var->varno - 1];

		if (var->varattno <= list_length(exprs) && list_nth(exprs, var->varattno - 1) != NULL)
			return list_nth(exprs, var->varattno - 1);
		return refuse(scope, (Node *) var, "a column is out of reach");
	}
	forboth(part, owner->computed, value, owner->computed_values)
	{
		Var *key = lfirst(part);

		if (IsA(key, Var) && key->varlevelsup == 0 && key->varno == var->varno &&
			key->varattno == var->varattno)
			return lfirst(value);
	}
	return refuse(scope, (Node *) var, "a column is not among the grouping keys");
}

static TdTruth
opposite(TdTruth truth)
{
	if (truth == TD_TRUTH_EXACT)
		return truth;
	return truth == TD_TRUTH_NULL_AS_FALSE ? TD_TRUTH_NULL_AS_TRUE : TD_TRUTH_NULL_AS_FALSE;
}

/* "x op ANY (ARRAY(s))" as "x op ANY (s)", and the same for ALL; NULL for any other node. */
static SubLink *
unwrap_array(Node *node)
{
	const ScalarArrayOpExpr *test = (const ScalarArrayOpExpr *) node;

	if (!IsA(node, ScalarArrayOpExpr) || !IsA(lsecond(test->args), SubLink) ||
		lsecond_node(SubLink, test->args)->subLinkType != ARRAY_SUBLINK ||
		checkExprHasSubLink(linitial(test->args)))
		return NULL;

	SubLink *sublink = copyObject(lsecond_node(SubLink, test->args));
	const Query *query = castNode(Query, sublink->subselect);
	const Node *element = (Node *) linitial_node(TargetEntry, query->targetList)->expr;
	Param *param = makeNode(Param);

	/* Arrays of arrays are flattened. */
	if (type_is_array_domain(exprType(element)))
		return NULL;
	param->paramkind = PARAM_SUBLINK;
	param->paramid = 1;
	param->paramtype = exprType(element);
	param->paramtypmod = exprTypmod(element);
	param->paramcollid = exprCollation(element);
	param->location = -1;
	sublink->subLinkType = test->useOr ? ANY_SUBLINK : ALL_SUBLINK;
	sublink->testexpr = (Node *) make_opclause(test->opno, BOOLOID, false, linitial(test->args),
											   (Expr *) param, InvalidOid, test->inputcollid);
	set_opfuncid((OpExpr *) sublink->testexpr);
	return sublink;
}

static Expr *
bind_boolean(TdScope *scope, Node *node, TdTruth truth)
{
	check_stack_depth();
	if (list_member(scope->computed, node))
		return (Expr *) bind_mutator(node, scope);

	SubLink *sublink = IsA(node, SubLink) ? (SubLink *) node : unwrap_array(node);

	if (sublink != NULL)
	{
		if (is_andclause(sublink->testexpr) && checkExprHasSubLink(sublink->testexpr))
			return (Expr *) refuse(scope, node, "a row that holds a subquery is compared with one");
		return td_bind_sublink(scope, sublink, (Expr *) bind_mutator(sublink->testexpr, scope),
							   truth);
	}
	if (!IsA(node, BoolExpr))
		return (Expr *) bind_mutator(node, scope);

	BoolExpr *expr = (BoolExpr *) node;
	List *saved_guards = scope->guards;
	List *args = NIL;
	ListCell *cell;

	scope->guards = list_copy(saved_guards);
	foreach(cell, expr->args)
	{
		Expr *arg =
			bind_boolean(scope, lfirst(cell), expr->boolop == NOT_EXPR ? opposite(truth) : truth);

		args = lappend(args, arg);
		scope->guards = lappend(
			scope->guards,
			td_make_boolean_test(arg, expr->boolop == OR_EXPR ? IS_NOT_TRUE : IS_NOT_FALSE));
	}
	scope->guards = saved_guards;
	return makeBoolExpr(expr->boolop, args, -1);
}

static Node *
case_test_mutator(Node *node, void *value)
{
	if (node == NULL || IsA(node, CaseExpr) || IsA(node, ArrayCoerceExpr))
		return node;
	if (IsA(node, CaseTestExpr))
		return value;
	return expression_tree_mutator(node, case_test_mutator, value);
}

static Node *
bind_case(TdScope *scope, const CaseExpr *original)
{
	CaseExpr *expr = makeNode(CaseExpr);
	List *saved_guards = scope->guards;
	ListCell *cell;

	*expr = *original;
	expr->arg = (Expr *) bind_mutator((Node *) original->arg, scope);
	expr->args = NIL;
	scope->guards = list_copy(saved_guards);
	foreach(cell, original->args)
	{
		CaseWhen *arm = makeNode(CaseWhen);

		*arm = *lfirst_node(CaseWhen, cell);
		arm->expr = bind_boolean(scope, (Node *) arm->expr, TD_TRUTH_NULL_AS_FALSE);

		Expr *guard = arm->expr;

		if (expr->arg != NULL)
			guard = (Expr *) case_test_mutator((Node *) guard, expr->arg);
		scope->guards = lappend(scope->guards, guard);
		arm->result = (Expr *) bind_mutator((Node *) arm->result, scope);
		llast(scope->guards) = td_make_boolean_test(guard, IS_NOT_TRUE);
		expr->args = lappend(expr->args, arm);
	}
	expr->defresult = (Expr *) bind_mutator((Node *) original->defresult, scope);
	scope->guards = saved_guards;
	return (Node *) expr;
}

static Node *
bind_coalesce(TdScope *scope, const CoalesceExpr *original)
{
	CoalesceExpr *expr = makeNode(CoalesceExpr);
	List *saved_guards = scope->guards;
	ListCell *cell;

	*expr = *original;
	expr->args = NIL;
	scope->guards = list_copy(saved_guards);
	foreach(cell, original->args)
	{
		expr->args = lappend(expr->args, bind_mutator(lfirst(cell), scope));
		scope->guards = lappend(scope->guards, td_make_null_test(llast(expr->args), IS_NULL));
	}
	scope->guards = saved_guards;
	return (Node *) expr;
}

/* A function of a whole row, such as tdext.partition(), may fold to one of its columns. */
static Node *
fold_row_function(TdScope *scope, FuncExpr *call)
{
	PlannerInfo *root = scope->planning->root;
	Var *row = call->args ? linitial(call->args) : NULL;

	if (row == NULL || !IsA(row, Var) || row->varattno != 0 || row->varlevelsup != 0)
		return (Node *) call;

	Query *saved = root->parse;

	root->parse = scope->query;

	Node *folded = eval_const_expressions(root, (Node *) call);

	root->parse = saved;
	return folded;
}

static Node *
bind_mutator(Node *node, void *context)
{
	TdScope *scope = context;
	ListCell *part, *value;

	if (node == NULL)
		return NULL;
	forboth(part, scope->computed, value, scope->computed_values)
	{
		if (equal(lfirst(part), node))
			return lfirst(value);
	}
	if (IsA(node, FuncExpr))
		node = fold_row_function(scope, (FuncExpr *) node);
	switch (nodeTag(node))
	{
		case T_Var:
			return bind_var(scope, (Var *) node);
		case T_Param:
			return bind_param(scope, (Param *) node);
		case T_Aggref:
		case T_GroupingFunc:
		case T_WindowFunc:
			return refuse(scope, node, "an aggregate belongs to an outer query");
		case T_SubLink:
		case T_BoolExpr:
			return (Node *) bind_boolean(scope, node, TD_TRUTH_EXACT);
		case T_ScalarArrayOpExpr:
			if (unwrap_array(node) != NULL)
				return (Node *) bind_boolean(scope, node, TD_TRUTH_EXACT);
			return expression_tree_mutator(node, bind_mutator, scope);
		case T_CaseExpr:
			return bind_case(scope, (CaseExpr *) node);
		case T_CoalesceExpr:
			return bind_coalesce(scope, (CoalesceExpr *) node);
		default:
			return expression_tree_mutator(node, bind_mutator, scope);
	}
}

static void
check(TdScope *scope, Node *expr)
{
	const char *obstacle = scope->planning->refusal ? NULL : td_eligible_obstacle(expr);

	if (obstacle != NULL)
		td_refuse(scope->planning, "%s", obstacle);
}

Expr *
td_bind_expr(TdScope *scope, Node *expr)
{
	Expr *bound = td_expr_fold(scope->planning, (Expr *) bind_mutator(expr, scope));

	check(scope, (Node *) bound);
	return bound;
}

typedef struct CostedQual
{
	Expr *qual;
	Cost cost;
	int position;
} CostedQual;

static int
compare_costs(const void *a, const void *b)
{
	const CostedQual *left = a;
	const CostedQual *right = b;

	if (left->cost != right->cost)
		return left->cost < right->cost ? -1 : 1;
	return left->position - right->position;
}

/* Core tests the cheapest first, and queries rely on that to keep rows from one that would fail. */
static void
order_by_cost(List *quals)
{
	CostedQual *costed = palloc(list_length(quals) * sizeof(CostedQual));

	for (int i = 0; i < list_length(quals); i++)
	{
		QualCost cost;

		cost_qual_eval_node(&cost, list_nth(quals, i), NULL);
		costed[i] = (CostedQual){list_nth(quals, i), cost.per_tuple, i};
	}
	qsort(costed, list_length(quals), sizeof(CostedQual), compare_costs);
	for (int i = 0; i < list_length(quals); i++)
		lfirst(list_nth_cell(quals, i)) = costed[i].qual;
}

List *
td_bind_condition(TdScope *scope, Node *condition)
{
	scope->in_condition = true;

	List *quals =
		td_expr_conjuncts(scope->planning, bind_boolean(scope, condition, TD_TRUTH_NULL_AS_FALSE));

	scope->in_condition = false;
	check(scope, (Node *) quals);
	if (scope->planning->refusal == NULL)
		order_by_cost(quals);
	return quals;
}

Expr *
td_bind_constant(TdScope *scope, Node *expr)
{
	TdRel **saved_input = scope->input;

	scope->input = NULL;

	Expr *bound = td_bind_expr(scope, expr);

	scope->input = saved_input;
	if (contain_var_clause((Node *) bound))
		td_refuse(scope->planning, "a limit or frame depends on an outer query");
	return bound;
}
