/*
 * Facts about, and small constructors of, the expressions in a logical tree.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_func.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/planner/exprs.h"
#include "src/vector/key.h"

#define BIGINT_EQUALITY ((Oid) 410)

typedef struct Substitution
{
	const List *columns;
	const List *exprs;
} Substitution;

static bool
columns_walker(Node *node, void *columns)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		*(Bitmapset **) columns = bms_add_member(*(Bitmapset **) columns, ((Var *) node)->varno);
	return expression_tree_walker(node, columns_walker, columns);
}

Bitmapset *
td_expr_columns(Node *expr)
{
	Bitmapset *columns = NULL;

	columns_walker(expr, &columns);
	return columns;
}

bool
td_expr_uses(Node *expr, const Bitmapset *columns)
{
	return bms_overlap(td_expr_columns(expr), columns);
}

bool
td_expr_within(Node *expr, const Bitmapset *columns)
{
	return bms_is_subset(td_expr_columns(expr), columns);
}

static bool
param_walker(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, Param) || expression_tree_walker(node, param_walker, context));
}

bool
td_expr_has_params(Node *expr)
{
	return param_walker(expr, NULL);
}

List *
td_columns_list(const Bitmapset *columns)
{
	List *list = NIL;

	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		list = lappend_int(list, column);
	return list;
}

int
td_columns_position(const List *columns, int column)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (lfirst_int(cell) == column)
			return foreach_current_index(cell);
	}
	return -1;
}

static Node *
substitute_mutator(Node *node, void *context)
{
	const Substitution *substitution = context;

	if (node != NULL && IsA(node, Var))
	{
		int position = td_columns_position(substitution->columns, ((Var *) node)->varno);

		return position < 0 ? node : list_nth(substitution->exprs, position);
	}
	return expression_tree_mutator(node, substitute_mutator, context);
}

Node *
td_expr_substitute(Node *expr, const List *columns, const List *exprs)
{
	Substitution substitution = {columns, exprs};

	return substitute_mutator(expr, &substitution);
}

Expr *
td_expr_fold(TdPlanning *planning, Expr *expr)
{
	if (expr == NULL || IsA(expr, Var) || planning->refusal != NULL)
		return expr;
	return (Expr *) eval_const_expressions(planning->root, (Node *) expr);
}

List *
td_expr_conjuncts(TdPlanning *planning, Expr *condition)
{
	if (condition == NULL || planning->refusal != NULL)
		return NIL;
	return make_ands_implicit(canonicalize_qual(td_expr_fold(planning, condition), false));
}

bool
td_expr_rejects_all(const List *quals)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		const Const *value = lfirst(cell);

		if (IsA(value, Const) && (value->constisnull || !DatumGetBool(value->constvalue)))
			return true;
	}
	return false;
}

Expr *
td_expr_strip(Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	return expr;
}

Expr *
td_expr_as_column(const TdPlanning *planning, Expr *expr, int column)
{
	const TdTreeColumn *info = td_tree_column(planning, column);

	return (Expr *) applyRelabelType((Node *) expr, info->type, info->typmod, info->collation,
									 COERCE_IMPLICIT_CAST, -1, false);
}

static bool
function_is_partial(Oid function, void *context)
{
	switch (function)
	{
		case F_NUMERIC_EQ:
		case F_NUMERIC_NE:
		case F_NUMERIC_LT:
		case F_NUMERIC_LE:
		case F_NUMERIC_GT:
		case F_NUMERIC_GE:
		case F_NUMERIC_ADD:
		case F_NUMERIC_SUB:
		case F_NUMERIC_MUL:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_TEXT_BPCHAR:
		case F_DATE_LT_TIMESTAMP:
		case F_DATE_LE_TIMESTAMP:
		case F_DATE_EQ_TIMESTAMP:
		case F_DATE_GT_TIMESTAMP:
		case F_DATE_GE_TIMESTAMP:
		case F_LOWER_TEXT:
		case F_UPPER_TEXT:
			return false;
		default:
			return !get_func_leakproof(function);
	}
}

static bool
partial_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain) || IsA(node, SubscriptingRef) ||
		IsA(node, ArrayExpr) || check_functions_in_node(node, function_is_partial, NULL))
		return true;
	return expression_tree_walker(node, partial_walker, context);
}

bool
td_expr_is_total(Node *expr)
{
	return !partial_walker(expr, NULL);
}

static bool
is_nonzero_number(Node *node)
{
	if (!IsA(node, Const) || ((Const *) node)->constisnull)
		return false;

	Oid output;
	bool varlena;

	getTypeOutputInfo(exprType(node), &output, &varlena);
	return strpbrk(OidOutputFunctionCall(output, ((Const *) node)->constvalue), "123456789");
}

/* Built-in operators fail only by overflow, but for division, powers and regular expressions. */
static bool
operator_is_benign(OpExpr *expr)
{
	if (expr->opno >= FirstGenbkiObjectId)
		return false;

	const char *name = get_opname(expr->opno);

	if (strcmp(name, "/") == 0 || strcmp(name, "%") == 0)
		return is_nonzero_number(llast(expr->args));
	if (strchr(name, '~') != NULL)
		return IsA(llast(expr->args), Const);
	return strchr(name, '^') == NULL;
}

static bool
may_fail_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain))
		return true;

	bool benign = IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, ScalarArrayOpExpr) ||
				  (IsA(node, OpExpr) && operator_is_benign((OpExpr *) node)) ||
				  (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST);

	if (!benign && check_functions_in_node(node, function_is_partial, NULL))
		return true;
	return expression_tree_walker(node, may_fail_walker, context);
}

bool
td_expr_may_fail(Node *expr)
{
	return may_fail_walker(expr, NULL);
}

static bool
hazard_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, hazard_walker, context, 0);
	if (IsA(node, CoerceViaIO) && exprType(node) != TEXTOID)
		return true;
	if (IsA(node, OpExpr) && strpbrk(get_opname(((OpExpr *) node)->opno), "/%") != NULL)
	{
		Node *divisor = strip_implicit_coercions(llast(((OpExpr *) node)->args));

		if (!is_nonzero_number(divisor) && !IsA(divisor, NullIfExpr))
			return true;
	}
	return expression_tree_walker(node, hazard_walker, context);
}

bool
td_expr_is_hazardous(Node *expr)
{
	return hazard_walker(expr, NULL);
}

bool
td_type_is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

bool
td_type_equal_is_identical(Oid type, int32 typmod, Oid collation)
{
	type = getBaseTypeAndTypmod(type, &typmod);
	if (type == NUMERICOID)
		return typmod >= 0;
	if (type == INTERVALOID || (type == BPCHAROID && typmod < 0))
		return false;

	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	Oid test = get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
								 BTEQUALIMAGE_PROC);

	if (!OidIsValid(test) || (type_is_collatable(type) && !OidIsValid(collation)))
		return false;
	return DatumGetBool(
		OidFunctionCall1Coll(test, collation, ObjectIdGetDatum(entry->btree_opintype)));
}

bool
td_equality_hashes(Oid opno, Oid type)
{
	return OidIsValid(opno) && op_hashjoinable(opno, type) && td_key_supported(opno, type, type);
}

static Oid
default_equality(Oid type)
{
	return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
}

/* The type in which a built-in equality of two types compares them, if it is a common one. */
static Oid
comparison_type(Oid function)
{
	switch (function)
	{
		case F_FLOAT48EQ:
		case F_FLOAT84EQ:
			return FLOAT8OID;
		case F_DATE_EQ_TIMESTAMP:
		case F_TIMESTAMP_EQ_DATE:
			return TIMESTAMPOID;
		default:
			return InvalidOid;
	}
}

static bool
parse_operator(OpExpr *expr, TdEquality *equality)
{
	Oid left_type, right_type;

	if (list_length(expr->args) != 2)
		return false;
	equality->left = linitial(expr->args);
	equality->right = lsecond(expr->args);
	equality->opno = expr->opno;
	equality->collation = expr->inputcollid;
	op_input_types(expr->opno, &left_type, &right_type);
	if (td_type_is_integer(left_type) && td_type_is_integer(right_type) &&
		expr->opno < FirstGenbkiObjectId)
	{
		equality->opno = BIGINT_EQUALITY;
		return op_hashjoinable(expr->opno, left_type);
	}
	if (left_type == right_type)
		return exprType((Node *) equality->left) == exprType((Node *) equality->right) &&
			   td_equality_hashes(expr->opno, exprType((Node *) equality->left));

	Oid common = comparison_type(get_opcode(expr->opno));

	if (!OidIsValid(common))
		return false;
	equality->left = td_make_cast(equality->left, common);
	equality->right = td_make_cast(equality->right, common);
	equality->opno = default_equality(common);
	return true;
}

static bool
tests_for_null(Node *node, Expr *expr)
{
	return IsA(node, NullTest) && ((NullTest *) node)->nulltesttype == IS_NULL &&
		   !((NullTest *) node)->argisrow &&
		   equal(td_expr_strip(((NullTest *) node)->arg), td_expr_strip(expr));
}

/* "a = b OR (a IS NULL AND b IS NULL)" */
static bool
parse_equal_or_both_null(List *arms, TdEquality *equality)
{
	if (list_length(arms) != 2 || !IsA(linitial(arms), OpExpr) || !is_andclause(lsecond(arms)) ||
		!parse_operator(linitial(arms), equality))
		return false;

	List *tests = ((BoolExpr *) lsecond(arms))->args;

	return list_length(tests) == 2 && tests_for_null(linitial(tests), equality->left) &&
		   tests_for_null(lsecond(tests), equality->right);
}

bool
td_equality_parse(Expr *qual, TdEquality *equality)
{
	equality->nulls_equal = !IsA(qual, OpExpr);
	if (IsA(qual, OpExpr))
		return op_strict(((OpExpr *) qual)->opno) && parse_operator((OpExpr *) qual, equality);
	if (is_notclause(qual) && IsA(get_notclausearg(qual), DistinctExpr))
		return parse_operator((OpExpr *) get_notclausearg(qual), equality);
	return is_orclause(qual) && parse_equal_or_both_null(((BoolExpr *) qual)->args, equality);
}

bool
td_equality_across(Expr *qual, const Bitmapset *right, TdEquality *equality)
{
	if (!td_equality_parse(qual, equality))
		return false;
	if (td_expr_uses((Node *) equality->left, right))
	{
		Expr *swapped = equality->left;

		equality->left = equality->right;
		equality->right = swapped;
	}
	return !td_expr_uses((Node *) equality->left, right) &&
		   td_expr_uses((Node *) equality->right, right) &&
		   td_expr_within((Node *) equality->right, right);
}

static Expr *
make_comparison(Oid opno, Oid collation, Expr *left, Expr *right, bool nulls_equal)
{
	Expr *expr = make_opclause(opno, BOOLOID, false, left, right, InvalidOid, collation);

	set_opfuncid((OpExpr *) expr);
	if (!nulls_equal)
		return expr;
	NodeSetTag(expr, T_DistinctExpr);
	return make_notclause(expr);
}

static Oid
find_operator(const char *name, Expr *left, Expr *right)
{
	List *qualified = list_make2(makeString("pg_catalog"), makeString(pstrdup(name)));
	Oid opno = OpernameGetOprid(qualified, getBaseType(exprType((Node *) left)),
								getBaseType(exprType((Node *) right)));

	if (!OidIsValid(opno))
		elog(ERROR, "could not find operator %s", name);
	return opno;
}

Expr *
td_equality_make(const TdEquality *equality)
{
	Oid opno = equality->opno;

	if (opno == BIGINT_EQUALITY)
		opno = find_operator("=", equality->left, equality->right);
	return make_comparison(opno, equality->collation, equality->left, equality->right,
						   equality->nulls_equal);
}

bool
td_equality_matches_key(Oid opno, Oid collation, const TdSortKey *key)
{
	return opno == BIGINT_EQUALITY ? equality_ops_are_compatible(opno, key->equality)
								   : opno == key->equality && collation == key->collation;
}

Oid
td_equality_operator_for(const TdEquality *equality, Expr *expr)
{
	return equality->opno == BIGINT_EQUALITY ? default_equality(exprType((Node *) expr))
											 : equality->opno;
}

Expr *
td_make_not_distinct(const TdSortKey *key, Expr *left, Expr *right)
{
	return make_comparison(key->equality, key->collation, left, right, true);
}

Expr *
td_make_bigint(int64 value)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(value), false,
							  FLOAT8PASSBYVAL);
}

Expr *
td_make_cast(Expr *expr, Oid type)
{
	Node *cast = coerce_to_target_type(NULL, (Node *) expr, exprType((Node *) expr), type, -1,
									   COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);

	if (cast == NULL)
		elog(ERROR, "could not cast type %u to %u", exprType((Node *) expr), type);
	return (Expr *) cast;
}

Expr *
td_make_null(Expr *like)
{
	Node *node = (Node *) like;

	return (Expr *) makeNullConst(exprType(node), exprTypmod(node), exprCollation(node));
}

Expr *
td_make_null_test(Expr *expr, NullTestType test)
{
	NullTest *node = makeNode(NullTest);

	node->arg = expr;
	node->nulltesttype = test;
	node->location = -1;
	return (Expr *) node;
}

Expr *
td_make_boolean_test(Expr *expr, BoolTestType test)
{
	BooleanTest *node = makeNode(BooleanTest);

	node->arg = expr;
	node->booltesttype = test;
	node->location = -1;
	return (Expr *) node;
}

Expr *
td_make_case(Expr *condition, Expr *then, Expr *otherwise)
{
	CaseExpr *node = makeNode(CaseExpr);
	CaseWhen *arm = makeNode(CaseWhen);

	arm->expr = condition;
	arm->result = then;
	arm->location = -1;
	node->casetype = exprType((Node *) then);
	node->casecollid = exprCollation((Node *) then);
	node->args = list_make1(arm);
	node->defresult = otherwise;
	node->location = -1;
	return (Expr *) node;
}

Expr *
td_make_coalesce(Expr *first, Expr *second)
{
	CoalesceExpr *node = makeNode(CoalesceExpr);

	node->coalescetype = exprType((Node *) first);
	node->coalescecollid = exprCollation((Node *) first);
	node->args = list_make2(first, second);
	node->location = -1;
	return (Expr *) node;
}

Expr *
td_make_operator(const char *name, Expr *left, Expr *right)
{
	Oid opno = find_operator(name, left, right);
	Expr *expr =
		make_opclause(opno, get_op_rettype(opno), false, left, right, InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) expr);
	return expr;
}

Oid
td_aggregate_function(const char *name, Oid type)
{
	List *qualified = list_make2(makeString("pg_catalog"), makeString(pstrdup(name)));

	return LookupFuncName(qualified, OidIsValid(type) ? 1 : 0, &type, true);
}

Aggref *
td_make_aggregate(const char *name, Expr *argument, Expr *filter)
{
	Aggref *aggregate = makeNode(Aggref);
	Oid type = argument ? exprType((Node *) argument) : InvalidOid;

	aggregate->aggfnoid =
		td_aggregate_function(name, argument != NULL && strcmp(name, "count") == 0 ? ANYOID : type);
	aggregate->aggtype = get_func_rettype(aggregate->aggfnoid);
	aggregate->aggstar = argument == NULL;
	if (argument != NULL)
	{
		aggregate->aggargtypes = list_make1_oid(type);
		aggregate->args = list_make1(makeTargetEntry(argument, 1, NULL, false));
	}
	aggregate->aggfilter = filter;
	aggregate->aggkind = AGGKIND_NORMAL;
	aggregate->aggsplit = AGGSPLIT_SIMPLE;
	aggregate->aggno = -1;
	aggregate->aggtransno = -1;
	aggregate->location = -1;
	return aggregate;
}
