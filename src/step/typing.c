/*
 * The types of expressions.  Type modifiers and collations are taken on trust: a wrong one can
 * give an error, but never makes a value be read as another kind.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/step/typing.h"
#include "src/vector/vector.h"

#define WRONG_ARGUMENTS "A function or operator has the wrong arguments."
#define UNKNOWN_OPERATION "An operation is not known."

void
td_typing_require(bool condition, const char *fault)
{
	if (unlikely(!condition))
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("malformed step"),
						errdetail_internal("%s", fault)));
}

void
td_typing_require_type(Oid type)
{
	char kind = get_typtype(type);

	td_typing_require(kind != '\0' && (kind != TYPTYPE_PSEUDO || type == UNKNOWNOID),
					  "No value has this type.");
}

static bool
is_string(Oid oid)
{
	TdType type;

	td_type_init(&type, oid, -1);
	return type.kind == TD_KIND_TEXT && type.oid != BYTEAOID;
}

static bool
matches(Oid given, Oid wanted)
{
	if (given == wanted)
		return true;
	td_typing_require_type(given);
	td_typing_require_type(wanted);
	return getBaseType(given) == getBaseType(wanted) || (is_string(given) && is_string(wanted));
}

void
td_typing_require_match(Oid given, Oid wanted)
{
	td_typing_require(matches(given, wanted), "A value has the wrong type.");
}

List *
td_typing_types(const List *exprs)
{
	List *types = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		types = lappend_oid(types, exprType(lfirst(cell)));
	return types;
}

/* A handler runs as a superuser, so only compiled code and the server's own is called. */
static bool
may_call(HeapTuple tuple)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);

	return function->provolatile != PROVOLATILE_VOLATILE && !function->prosecdef &&
		   !function->proretset && function->proparallel == PROPARALLEL_SAFE &&
		   heap_attisnull(tuple, Anum_pg_proc_proacl, NULL) &&
		   (function->oid < FirstNormalObjectId || function->pronamespace == PG_CATALOG_NAMESPACE ||
			function->prolang == ClanguageId || function->prolang == INTERNALlanguageId ||
			strcmp(get_namespace_name(function->pronamespace), "tdext") == 0);
}

/* An operator class may serve a type that is stored like its own, as inet's does cidr. */
static bool
can_pass(Oid given, Oid declared)
{
	TdType from;
	TdType to;

	if (given == declared || declared == ANYOID)
		return true;
	if (get_typtype(declared) == TYPTYPE_PSEUDO)
		return IsBinaryCoercible(given, declared);
	if (matches(given, declared))
		return true;
	td_type_init(&from, given, -1);
	td_type_init(&to, declared, -1);
	return from.kind == to.kind && IsBinaryCoercible(given, declared);
}

void
td_typing_check_call(Oid function, char kind, const List *types, bool variadic, Oid result)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	td_typing_require(HeapTupleIsValid(tuple) && may_call(tuple), "A function may not be called.");

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	int count = list_length(types);
	bool takes_any = form->provariadic == ANYOID;
	Oid given[FUNC_MAX_ARGS];
	Oid declared[FUNC_MAX_ARGS];

	td_typing_require(
		form->prokind == kind && count <= FUNC_MAX_ARGS &&
			(takes_any && !variadic ? count >= form->pronargs : count == form->pronargs),
		WRONG_ARGUMENTS);
	td_typing_require(!takes_any || !variadic || type_is_array_domain(llast_oid(types)),
					  WRONG_ARGUMENTS);
	for (int i = 0; i < count; i++)
	{
		given[i] = list_nth_oid(types, i);
		declared[i] = form->proargtypes.values[Min(i, form->pronargs - 1)];
		td_typing_require_type(given[i]);
	}

	Oid gives = enforce_generic_type_consistency(given, declared, count, form->prorettype, false);

	for (int i = 0; i < count; i++)
		td_typing_require(can_pass(given[i], declared[i]), WRONG_ARGUMENTS);
	ReleaseSysCache(tuple);
	td_typing_require_match(gives, result);
}

void
td_typing_check_comparison(Oid operator_id, Oid left, Oid right)
{
	td_typing_check_call(get_opcode(operator_id), PROKIND_FUNCTION, list_make2_oid(left, right),
						 false, BOOLOID);
}

static Oid
type_of_column(const TdScope *scope, int column)
{
	if (scope->desc != NULL && column == SelfItemPointerAttributeNumber)
		return TIDOID;
	if (scope->desc != NULL && column == TableOidAttributeNumber)
		return OIDOID;
	td_typing_require(column >= 1 && column <= (scope->desc != NULL ? scope->desc->natts
																	: list_length(scope->columns)),
					  "A column does not exist.");
	return scope->desc != NULL ? TupleDescAttr(scope->desc, column - 1)->atttypid
							   : exprType(list_nth(scope->columns, column - 1));
}

static Oid
type_of_param(const TdScope *scope, const Param *param)
{
	const TdSpool *spool = scope->plan != NULL && param->paramkind == PARAM_EXEC &&
								   param->paramid >= 1 &&
								   param->paramid <= list_length(scope->plan->spools)
							   ? td_step_spool(scope->plan, param->paramid)
							   : NULL;

	if (spool != NULL && td_step_is(spool, TdScalarSpool) && list_length(spool->inputs) == 1)
		return exprType(linitial(spool->inputs));
	td_typing_require(false, "A parameter has no value.");
	return InvalidOid;
}

static void
check_operation(const TdScope *scope, const OpExpr *expr)
{
	td_typing_check_list(scope, expr->args, InvalidOid);
	td_typing_require(IsA(expr, OpExpr) || list_length(expr->args) == 2, WRONG_ARGUMENTS);
	td_typing_check_call(expr->opfuncid, PROKIND_FUNCTION, td_typing_types(expr->args), false,
						 IsA(expr, OpExpr) ? expr->opresulttype : BOOLOID);
	if (!IsA(expr, OpExpr))
		td_typing_require_match(IsA(expr, NullIfExpr) ? exprType(linitial(expr->args)) : BOOLOID,
								expr->opresulttype);
}

static Oid
element_type(Oid array)
{
	Oid element = get_base_element_type(array);

	td_typing_require(OidIsValid(element), "A value is not an array.");
	return element;
}

static void
check_array_operation(const TdScope *scope, const ScalarArrayOpExpr *expr)
{
	td_typing_require(list_length(expr->args) == 2, WRONG_ARGUMENTS);
	td_typing_check_list(scope, expr->args, InvalidOid);
	td_typing_check_comparison(expr->opno, exprType(linitial(expr->args)),
							   element_type(exprType(lsecond(expr->args))));
}

static void
check_relabel(const TdScope *scope, const RelabelType *expr)
{
	Oid function;

	td_typing_check(scope, (Node *) expr->arg, InvalidOid);

	Oid from = exprType((Node *) expr->arg);

	td_typing_require(matches(from, expr->resulttype) ||
						  find_coercion_pathway(expr->resulttype, from, COERCION_EXPLICIT,
												&function) == COERCION_PATH_RELABELTYPE,
					  "A type is not stored like the one it is taken for.");
}

static void
check_case(const TdScope *scope, const CaseExpr *expr)
{
	TdScope inner = *scope;
	ListCell *cell;

	if (expr->arg != NULL)
	{
		td_typing_check(scope, (Node *) expr->arg, InvalidOid);
		inner.case_type = exprType((Node *) expr->arg);
	}
	td_typing_require(expr->args != NIL, WRONG_ARGUMENTS);
	foreach(cell, expr->args)
	{
		td_typing_check(&inner, (Node *) lfirst_node(CaseWhen, cell)->expr, BOOLOID);
		td_typing_check(scope, (Node *) lfirst_node(CaseWhen, cell)->result, expr->casetype);
	}
	td_typing_check(scope, (Node *) expr->defresult, expr->casetype);
}

static void
check_array_coercion(const TdScope *scope, const ArrayCoerceExpr *expr)
{
	td_typing_check(scope, (Node *) expr->arg, InvalidOid);

	TdScope inner = {.case_type = element_type(exprType((Node *) expr->arg))};

	td_typing_check(&inner, (Node *) expr->elemexpr, element_type(expr->resulttype));
}

static void
check_array(const TdScope *scope, const ArrayExpr *expr)
{
	td_typing_require(element_type(expr->array_typeid) == expr->element_typeid, WRONG_ARGUMENTS);
	td_typing_check_list(scope, expr->elements,
						 expr->multidims ? expr->array_typeid : expr->element_typeid);
}

static void
check_subscripts(const TdScope *scope, const SubscriptingRef *expr)
{
	int count = list_length(expr->refupperindexpr);

	td_typing_require(element_type(expr->refcontainertype) == expr->refelemtype && count >= 1 &&
						  count <= MAXDIM,
					  WRONG_ARGUMENTS);
	td_typing_require_match(expr->refelemtype, expr->refrestype);
	td_typing_check(scope, (Node *) expr->refexpr, expr->refcontainertype);
	td_typing_check_list(scope, expr->refupperindexpr, INT4OID);
}

/* Core itself checks a field's number and type against the row. */
static void
check_row(const TdScope *scope, const Expr *row, bool is_row)
{
	td_typing_check(scope, (const Node *) row, InvalidOid);
	td_typing_require(!is_row || type_is_rowtype(exprType((const Node *) row)), WRONG_ARGUMENTS);
}

static void
check_choice(const TdScope *scope, const List *args, Oid type, unsigned operation, unsigned last)
{
	td_typing_require(args != NIL && operation <= last, UNKNOWN_OPERATION);
	td_typing_check_list(scope, args, type);
}

static void
check_bool(const TdScope *scope, const BoolExpr *expr)
{
	td_typing_require((expr->boolop == NOT_EXPR) == (list_length(expr->args) == 1),
					  WRONG_ARGUMENTS);
	check_choice(scope, expr->args, BOOLOID, expr->boolop, NOT_EXPR);
}

static void
check_function(const TdScope *scope, const FuncExpr *expr)
{
	td_typing_check_list(scope, expr->args, InvalidOid);
	td_typing_check_call(expr->funcid, PROKIND_FUNCTION, td_typing_types(expr->args),
						 expr->funcvariadic, expr->funcresulttype);
}

static void
check_node(const TdScope *scope, const Node *node, Oid type)
{
	if (IsA(node, Var))
		td_typing_require_match(type_of_column(scope, ((const Var *) node)->varattno), type);
	else if (IsA(node, Param))
		td_typing_require_match(type_of_param(scope, (const Param *) node), type);
	else if (IsA(node, CaseTestExpr))
		td_typing_require_match(scope->case_type, type);
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		check_operation(scope, (const OpExpr *) node);
	else if (IsA(node, FuncExpr))
		check_function(scope, (const FuncExpr *) node);
	else if (IsA(node, ScalarArrayOpExpr))
		check_array_operation(scope, (const ScalarArrayOpExpr *) node);
	else if (IsA(node, BoolExpr))
		check_bool(scope, (const BoolExpr *) node);
	else if (IsA(node, RelabelType))
		check_relabel(scope, (const RelabelType *) node);
	else if (IsA(node, CoerceViaIO))
		td_typing_check(scope, (Node *) ((const CoerceViaIO *) node)->arg, InvalidOid);
	else if (IsA(node, ArrayCoerceExpr))
		check_array_coercion(scope, (const ArrayCoerceExpr *) node);
	else if (IsA(node, CaseExpr))
		check_case(scope, (const CaseExpr *) node);
	else if (IsA(node, ArrayExpr))
		check_array(scope, (const ArrayExpr *) node);
	else if (IsA(node, SubscriptingRef))
		check_subscripts(scope, (const SubscriptingRef *) node);
	else if (IsA(node, FieldSelect))
		check_row(scope, ((const FieldSelect *) node)->arg, true);
	else if (IsA(node, CoalesceExpr))
		check_choice(scope, ((const CoalesceExpr *) node)->args, type, 0, 0);
	else if (IsA(node, MinMaxExpr))
		check_choice(scope, ((const MinMaxExpr *) node)->args, type,
					 ((const MinMaxExpr *) node)->op, IS_LEAST);
	else if (IsA(node, BooleanTest))
		check_choice(scope, list_make1(((const BooleanTest *) node)->arg), BOOLOID,
					 ((const BooleanTest *) node)->booltesttype, IS_NOT_UNKNOWN);
	else if (IsA(node, NullTest))
	{
		const NullTest *test = (const NullTest *) node;

		td_typing_require((unsigned) test->nulltesttype <= IS_NOT_NULL, UNKNOWN_OPERATION);
		check_row(scope, test->arg, test->argisrow);
	}
	else
		td_typing_require(IsA(node, Const), UNKNOWN_OPERATION);
}

void
td_typing_check(const TdScope *scope, const Node *expr, Oid wanted)
{
	Oid type = exprType(expr);

	check_stack_depth();
	td_typing_require_type(type);
	check_node(scope, expr, type);
	if (OidIsValid(wanted))
		td_typing_require_match(type, wanted);
}

void
td_typing_check_list(const TdScope *scope, const List *exprs, Oid wanted)
{
	ListCell *cell;

	foreach(cell, exprs)
		td_typing_check(scope, lfirst(cell), wanted);
}
