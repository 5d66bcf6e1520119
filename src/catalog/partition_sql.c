/*
 * RANGE_N, CASE_N and PARTITION as SQL functions.  The planner replaces the last two by plain
 * expressions where it can, so that they read only the columns that they need.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/partition.h"

PG_FUNCTION_INFO_V1(td_sql_range_n);
PG_FUNCTION_INFO_V1(td_sql_case_n);
PG_FUNCTION_INFO_V1(td_sql_case_n_support);
PG_FUNCTION_INFO_V1(td_sql_partition);
PG_FUNCTION_INFO_V1(td_sql_partition_support);

typedef struct RangeCall
{
	MemoryContext context; /* of the ranges and the arguments that they were made from */
	bool constant;
	Oid types[TD_RANGE_ARGUMENTS];
	NullableDatum arguments[TD_RANGE_ARGUMENTS];
	TdRanges *ranges;
} RangeCall;

typedef struct PartitionCall
{
	MemoryContext context;
	Oid row_type;
	int level;
	ExprState *number;
	ExprContext *econtext;
} PartitionCall;

static RangeCall *
range_call(FmgrInfo *function)
{
	const FuncExpr *expression = (const FuncExpr *) function->fn_expr;
	RangeCall *call = function->fn_extra;

	if (call)
		return call;
	if (expression == NULL || !IsA(expression, FuncExpr))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("RANGE_N can be called only as a function")));
	call = MemoryContextAllocZero(function->fn_mcxt, sizeof(RangeCall));
	call->context = AllocSetContextCreate(function->fn_mcxt, "RANGE_N", ALLOCSET_SMALL_SIZES);
	call->constant = true;
	for (int i = 0; i < TD_RANGE_ARGUMENTS; i++)
	{
		call->types[i] = get_fn_expr_argtype(function, i);
		call->constant &= i == TD_RANGE_TEST || IsA(list_nth(expression->args, i), Const);
	}
	return function->fn_extra = call;
}

static bool
same_ranges(const RangeCall *call, const NullableDatum *arguments)
{
	for (int i = TD_RANGE_STARTS; i < TD_RANGE_ARGUMENTS; i++)
	{
		bool by_value = i == TD_RANGE_ZONE;

		if (arguments[i].isnull != call->arguments[i].isnull)
			return false;
		if (!arguments[i].isnull && !datum_image_eq(arguments[i].value, call->arguments[i].value,
													by_value, by_value ? sizeof(int32) : -1))
			return false;
	}
	return true;
}

static void
read_ranges(RangeCall *call, FunctionCallInfo fcinfo)
{
	const FuncExpr *expression = (const FuncExpr *) fcinfo->flinfo->fn_expr;
	MemoryContext caller = MemoryContextSwitchTo(call->context);
	TdRanges *ranges;

	call->ranges = NULL;
	MemoryContextReset(call->context);
	ranges =
		td_ranges_from_values(call->types, fcinfo->args, exprCollation(linitial(expression->args)));
	for (int i = TD_RANGE_STARTS; i < TD_RANGE_ARGUMENTS; i++)
	{
		call->arguments[i] = fcinfo->args[i];
		if (i != TD_RANGE_ZONE && !PG_ARGISNULL(i))
			call->arguments[i].value = PointerGetDatum(PG_DETOAST_DATUM_COPY(PG_GETARG_DATUM(i)));
	}
	call->ranges = ranges;
	MemoryContextSwitchTo(caller);
}

Datum
td_sql_range_n(PG_FUNCTION_ARGS)
{
	RangeCall *call = range_call(fcinfo->flinfo);
	Datum test = PG_GETARG_DATUM(TD_RANGE_TEST);
	int64 number;

	if (call->ranges == NULL || (!call->constant && !same_ranges(call, fcinfo->args)))
		read_ranges(call, fcinfo);
	if (call->types[TD_RANGE_TEST] == UNKNOWNOID && !PG_ARGISNULL(TD_RANGE_TEST))
		test = CStringGetTextDatum(DatumGetCString(test));
	number = td_ranges_number(call->ranges, test, PG_ARGISNULL(TD_RANGE_TEST));
	if (number == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(number);
}

Datum
td_sql_case_n(PG_FUNCTION_ARGS)
{
	TdOverflow overflow = td_overflow_parse(text_to_cstring(PG_GETARG_TEXT_PP(1)), "CASE");
	Datum *values;
	bool *nulls;
	int count;
	int found = 0;
	int place;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), BOOLOID, 1, true, TYPALIGN_CHAR, &values, &nulls,
					  &count);
	while (found < count && !nulls[found] && !DatumGetBool(values[found]))
		found++;
	if (found < count && !nulls[found])
		PG_RETURN_INT64(found + 1);
	place = found < count ? overflow.unknown : overflow.no_match;
	if (place == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(count + place);
}

static Expr *
overflow_number(int count, int place)
{
	return (Expr *) (place ? td_constant_integer(count + place)
						   : makeNullConst(INT8OID, -1, InvalidOid));
}

static CaseWhen *
case_arm(Expr *condition, Expr *result)
{
	CaseWhen *arm = makeNode(CaseWhen);

	arm->expr = condition;
	arm->result = result;
	arm->location = -1;
	return arm;
}

/* As a CASE, it also stops evaluating at the first condition that is not false. */
Datum
td_sql_case_n_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (const SupportRequestSimplify *) PG_GETARG_POINTER(0);
	ArrayExpr *conditions;
	const Const *options;
	TdOverflow overflow;
	CaseExpr *result;
	int count;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);
	conditions = linitial(request->fcall->args);
	options = lsecond(request->fcall->args);
	if (!IsA(conditions, ArrayExpr) || conditions->multidims || conditions->elements == NIL ||
		!IsA(options, Const) || options->constisnull ||
		contain_volatile_functions((Node *) conditions))
		PG_RETURN_POINTER(NULL);

	overflow = td_overflow_parse(TextDatumGetCString(options->constvalue), "CASE");
	count = list_length(conditions->elements);
	result = makeNode(CaseExpr);
	result->casetype = INT8OID;
	result->location = -1;
	result->defresult = overflow_number(count, overflow.no_match);
	for (int i = 0; i < count; i++)
	{
		NullTest *unknown = makeNode(NullTest);

		unknown->arg = copyObject(list_nth(conditions->elements, i));
		unknown->nulltesttype = IS_NULL;
		unknown->location = -1;
		result->args = lappend(result->args, case_arm(list_nth(conditions->elements, i),
													  (Expr *) td_constant_integer(i + 1)));
		result->args = lappend(
			result->args, case_arm((Expr *) unknown, overflow_number(count, overflow.unknown)));
	}
	PG_RETURN_POINTER(result);
}

/* The expression for rows of a table's type, and a copy of their descriptor if desc is given. */
static Expr *
row_type_expression(Oid row_type, int level, TupleDesc *desc)
{
	Oid relid = get_typ_typrelid(row_type);
	Expr *number = (Expr *) td_constant_integer(0);
	Relation rel;

	if (!OidIsValid(relid))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("PARTITION needs a row of a table, not a value of type %s",
							   format_type_be(row_type))));
	if (level < 0 || level > TD_MAX_LEVELS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("partitioning level %d is not between 1 and %d", level, TD_MAX_LEVELS)));
	rel = relation_open(relid, AccessShareLock);
	if (td_catalog_is_tdext(rel))
		number = copyObject(td_partition_expression(td_table_get(rel), level));
	if (desc)
		*desc = CreateTupleDescCopyConstr(RelationGetDescr(rel));
	relation_close(rel, NoLock);
	return number;
}

static PartitionCall *
partition_call(FmgrInfo *function, Oid row_type, int level)
{
	PartitionCall *call = function->fn_extra;
	MemoryContext context;
	MemoryContext caller;
	TupleDesc desc;

	if (call && call->row_type == row_type && call->level == level)
		return call;
	function->fn_extra = NULL;
	if (call)
		MemoryContextDelete(call->context);
	context = AllocSetContextCreate(function->fn_mcxt, "PARTITION", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	call = palloc(sizeof(PartitionCall));
	*call = (PartitionCall){.context = context, .row_type = row_type, .level = level};
	call->number = ExecInitExpr(row_type_expression(row_type, level, &desc), NULL);
	call->econtext = CreateStandaloneExprContext();
	call->econtext->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	MemoryContextSwitchTo(caller);
	return function->fn_extra = call;
}

Datum
td_sql_partition(PG_FUNCTION_ARGS)
{
	HeapTupleHeader row = PG_GETARG_HEAPTUPLEHEADER(0);
	PartitionCall *call =
		partition_call(fcinfo->flinfo, HeapTupleHeaderGetTypeId(row), PG_GETARG_INT32(1));

	ExecStoreHeapTupleDatum(PointerGetDatum(row), call->econtext->ecxt_scantuple);
	return ExecEvalExpr(call->number, call->econtext, &fcinfo->isnull);
}

/* Might the query yield a missing row, whose PARTITION is NULL and not that of a row of NULLs? */
static bool
may_be_missing(const PlannerInfo *root)
{
	ListCell *cell;

	if (root == NULL || root->parse == NULL)
		return true;
	foreach(cell, root->parse->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_JOIN &&
			lfirst_node(RangeTblEntry, cell)->jointype != JOIN_INNER)
			return true;
	return root->parse->groupingSets != NIL || root->parse->commandType == CMD_MERGE ||
		   root->parse->returningList != NIL;
}

Datum
td_sql_partition_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (const SupportRequestSimplify *) PG_GETARG_POINTER(0);
	const Var *row;
	const Const *level;
	Expr *number;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);
	row = linitial(request->fcall->args);
	level = lsecond(request->fcall->args);
	if (!IsA(row, Var) || row->varattno != 0 || row->varlevelsup != 0 || !IsA(level, Const) ||
		level->constisnull)
		PG_RETURN_POINTER(NULL);
	number = row_type_expression(row->vartype, DatumGetInt32(level->constvalue), NULL);
	if (may_be_missing(request->root))
		PG_RETURN_POINTER(NULL);
	PG_RETURN_POINTER(td_partition_rebind(number, row));
}
