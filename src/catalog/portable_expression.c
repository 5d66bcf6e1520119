/*
 * Which types, collations, functions and expressions mean on a node what they mean on the PE.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/catalog/mirrored.h"
#include "src/catalog/portable.h"

static bool
is_ours(Oid schema)
{
	return schema == get_namespace_oid("tdext", true);
}

/* The extension's operators, and a few of its functions, are in pg_catalog. */
static bool
is_our_member(Oid class, Oid object, Oid schema)
{
	return is_ours(schema) ||
		   (schema == PG_CATALOG_NAMESPACE &&
			getExtensionOfObject(class, object) == get_extension_oid("tdext", false));
}

static bool
in_mirrored_extension(Oid class, Oid object)
{
	return td_mirrored_list() != NIL &&
		   td_mirrored_find(ExtensionRelationId, getExtensionOfObject(class, object)) != NULL;
}

static bool
nodes_have(Oid class, Oid object)
{
	return td_mirrored_find(class, object) != NULL || in_mirrored_extension(class, object);
}

bool
td_portable_has_type(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	bool has;

	if (!HeapTupleIsValid(tuple))
		return false;

	Form_pg_type form = (Form_pg_type) GETSTRUCT(tuple);

	if (form->typtype == TYPTYPE_PSEUDO)
		has = type == INTERNALOID || type == UNKNOWNOID;
	else if (type < FirstNormalObjectId || is_ours(form->typnamespace))
		has = true;
	else if (IsTrueArrayType(form))
		has = td_portable_has_type(form->typelem);
	else if (form->typtype == TYPTYPE_MULTIRANGE)
		has = td_portable_has_type(get_multirange_range(type));
	else
		has = nodes_have(TypeRelationId, type);
	ReleaseSysCache(tuple);
	return has;
}

bool
td_portable_has_collation(Oid collation)
{
	return collation < FirstNormalObjectId || nodes_have(CollationRelationId, collation) ||
		   is_ours(GetSysCacheOid1(COLLOID, Anum_pg_collation_collnamespace,
								   ObjectIdGetDatum(collation)));
}

static bool
is_time(Oid type)
{
	return type == DATEOID || type == TIMEOID || type == TIMETZOID || type == TIMESTAMPOID ||
		   type == TIMESTAMPTZOID || type == INTERVALOID;
}

static bool
is_text_or_number(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == CSTRINGOID ||
		   type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
		   type == FLOAT8OID || type == NUMERICOID;
}

/*
 * Functions of times are stable only because they read settings, which every call carries, or the
 * start of the transaction, which every run of steps does.
 */
static bool
reads_only_settings(const FormData_pg_proc *function)
{
	const Oid *types = function->proargtypes.values;
	bool takes_time = false;

	switch (function->oid)
	{
		case F_ENUM_OUT:
		case F_INTERVAL_IN:
		case F_MAKE_TIMESTAMPTZ_INT4_INT4_INT4_INT4_INT4_FLOAT8:
		case F_MAKE_TIMESTAMPTZ_INT4_INT4_INT4_INT4_INT4_FLOAT8_TEXT:
		case F_TIME_IN:
		case F_TIMESTAMP_IN:
		case F_TIMESTAMPTZ_IN:
		case F_TIMETZ_IN:
		case F_TO_NUMBER:
		case F_TO_CHAR_INT4_TEXT:
		case F_TO_CHAR_INT8_TEXT:
		case F_TO_CHAR_FLOAT4_TEXT:
		case F_TO_CHAR_FLOAT8_TEXT:
		case F_TO_CHAR_NUMERIC_TEXT:
			return true;
		default:
			break;
	}
	for (int i = 0; i < function->pronargs; i++)
	{
		if (!is_time(types[i]) && !is_text_or_number(types[i]) && types[i] != BOOLOID)
			return false;
		takes_time |= is_time(types[i]);
	}
	return takes_time || (is_time(function->prorettype) && function->pronargs > 0 &&
						  (types[0] == TEXTOID || types[0] == CSTRINGOID));
}

/* The OID in such an argument is the PE's. */
static bool
takes_configuration(const FormData_pg_proc *function)
{
	for (int i = 0; i < function->pronargs; i++)
		if (function->proargtypes.values[i] == REGCONFIGOID ||
			function->proargtypes.values[i] == REGDICTIONARYOID)
			return true;
	return false;
}

static bool
can_call(HeapTuple tuple)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);
	bool immutable = function->provolatile == PROVOLATILE_IMMUTABLE;

	/* Nodes check no privilege. */
	if (function->provolatile == PROVOLATILE_VOLATILE || function->prosecdef ||
		function->proparallel != PROPARALLEL_SAFE ||
		!heap_attisnull(tuple, Anum_pg_proc_proacl, NULL) || takes_configuration(function))
		return false;
	if (function->oid < FirstNormalObjectId ||
		is_our_member(ProcedureRelationId, function->oid, function->pronamespace))
		return immutable || reads_only_settings(function);
	return immutable &&
		   (function->prolang == ClanguageId || function->prolang == INTERNALlanguageId) &&
		   in_mirrored_extension(ProcedureRelationId, function->oid);
}

bool
td_portable_can_call(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		return false;

	bool can = can_call(tuple);

	ReleaseSysCache(tuple);
	return can;
}

bool
td_portable_can_apply(Oid operator_id)
{
	if (operator_id >= FirstNormalObjectId &&
		!is_our_member(OperatorRelationId, operator_id,
					   GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace,
									   ObjectIdGetDatum(operator_id))) &&
		!in_mirrored_extension(OperatorRelationId, operator_id))
		return false;
	return td_portable_can_call(get_opcode(operator_id));
}

static bool
cannot_call(Oid function, void *context)
{
	return !td_portable_can_call(function);
}

/* Whether a node of this kind can be shipped, apart from its functions, type and children. */
static bool
kind_travels(Node *node)
{
	ListCell *cell;

	switch (nodeTag(node))
	{
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return td_portable_can_apply(((const OpExpr *) node)->opno);
		case T_ScalarArrayOpExpr:
			return td_portable_can_apply(((const ScalarArrayOpExpr *) node)->opno);
		case T_RowCompareExpr:
			foreach(cell, ((const RowCompareExpr *) node)->opnos)
				if (!td_portable_can_apply(lfirst_oid(cell)))
					return false;
			return true;
		case T_Var:
		case T_Const:
		case T_Param:
		case T_Aggref:
		case T_WindowFunc:
		case T_FuncExpr:
		case T_BoolExpr:
		case T_RelabelType:
		case T_CoerceViaIO:
		case T_ArrayCoerceExpr:
		case T_CollateExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_ArrayExpr:
		case T_RowExpr:
		case T_CoalesceExpr:
		case T_MinMaxExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_FieldSelect:
		case T_SubscriptingRef:
			return true;
		default:
			return false;
	}
}

/* These are stable only because the output function of an argument may be. */
static bool
only_prints(const Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid;
	ListCell *cell;

	if (function != F_CONCAT && function != F_CONCAT_WS && function != F_FORMAT_TEXT_ANY &&
		function != F_ARRAY_TO_STRING_ANYARRAY_TEXT &&
		function != F_ARRAY_TO_STRING_ANYARRAY_TEXT_TEXT)
		return false;
	foreach(cell, ((const FuncExpr *) node)->args)
	{
		Oid type = exprType(lfirst(cell));
		Oid element = get_base_element_type(type);
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(OidIsValid(element) ? element : type, &output, &is_varlena);
		if (!td_portable_can_call(output))
			return false;
	}
	return true;
}

static bool
stays_on_pe(Node *node, void *context)
{
	if (node == NULL || IsA(node, SortGroupClause))
		return false;
	if (!IsA(node, List) && !IsA(node, TargetEntry) &&
		(!kind_travels(node) || !td_portable_has_type(exprType(node)) ||
		 !td_portable_has_collation(exprCollation(node)) ||
		 !td_portable_has_collation(exprInputCollation(node)) ||
		 (check_functions_in_node(node, cannot_call, NULL) && !only_prints(node))))
		return true;
	return expression_tree_walker(node, stays_on_pe, context);
}

bool
td_portable_can_evaluate(Node *expression)
{
	return !stays_on_pe(expression, NULL);
}
