/*
 * RANGE_N as a call of tdext.range_n(): from its arguments to ranges, and back.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/ranges.h"

#define MAX_ZONE_SECONDS (24 * SECS_PER_HOUR)

typedef struct Elements
{
	Oid type;
	int count;
	Datum *values;
	bool *nulls;
} Elements;

static Elements
read_elements(Oid type, NullableDatum argument)
{
	Elements elements = {0};
	ArrayType *array;
	TypeCacheEntry *entry;

	if (argument.isnull)
		return elements;
	if (!OidIsValid(get_base_element_type(type)))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("the starts, ends and sizes of RANGE_N must be arrays")));
	array = DatumGetArrayTypePCopy(argument.value);
	entry = lookup_type_cache(ARR_ELEMTYPE(array), 0);
	elements.type = getBaseType(entry->type_id);
	deconstruct_array(array, entry->type_id, entry->typlen, entry->typbyval, entry->typalign,
					  &elements.values, &elements.nulls, &elements.count);
	return elements;
}

static Datum
convert(Datum value, Oid source, Oid target)
{
	TypeCacheEntry *entry = lookup_type_cache(source, 0);
	Node *cast;

	if (source == target)
		return value;
	if (source == INT4OID && target == INT8OID)
		return Int64GetDatum(DatumGetInt32(value));
	if (TypeCategory(source) == TYPCATEGORY_STRING)
	{
		Oid function;
		Oid parameter;
		bool varlena;
		char *string;

		getTypeOutputInfo(source, &function, &varlena);
		string = OidOutputFunctionCall(function, value);
		getTypeInputInfo(target, &function, &parameter);
		return OidInputFunctionCall(function, string, parameter, -1);
	}
	cast = (Node *) makeConst(source, -1, InvalidOid, entry->typlen, value, false, entry->typbyval);
	cast = coerce_to_target_type(NULL, cast, source, target, -1, COERCION_ASSIGNMENT,
								 COERCE_IMPLICIT_CAST, -1);
	if (cast == NULL)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("RANGE_N needs a value of type %s, not %s", format_type_be(target),
							   format_type_be(source))));
	return castNode(Const, evaluate_expr((Expr *) cast, target, -1, InvalidOid))->constvalue;
}

static NullableDatum
read_bound(const TdRanges *ranges, const Elements *elements, int index)
{
	NullableDatum bound = {.isnull = elements->count == 0 || elements->nulls[index]};

	if (!bound.isnull)
		bound.value = convert(elements->values[index], elements->type, ranges->bound_type);
	return bound;
}

static void
read_interval(const TdRanges *ranges, TdRange *range, const Interval *size)
{
	range->in_months = size->month != 0;
	if (range->in_months && (size->day != 0 || size->time != 0))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("EACH cannot mix months with days or time")));
	if (range->in_months)
		range->size = size->month;
	else if (ranges->bound_type == DATEOID)
	{
		if (size->time % USECS_PER_DAY != 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("EACH of a date must be whole days")));
		range->size = size->day + size->time / USECS_PER_DAY;
	}
	else if (pg_mul_s64_overflow(size->day, USECS_PER_DAY, &range->size) ||
			 pg_add_s64_overflow(range->size, size->time, &range->size))
		ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("EACH is too long")));
}

static void
read_size(const TdRanges *ranges, TdRange *range, Datum size, Oid type)
{
	if (ranges->compare)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a range of strings cannot have EACH")));
	if (ranges->bound_type == INT8OID ||
		(ranges->bound_type == DATEOID && TypeCategory(type) == TYPCATEGORY_NUMERIC))
		range->size = DatumGetInt64(convert(size, type, INT8OID));
	else
		read_interval(ranges, range, DatumGetIntervalP(convert(size, type, INTERVALOID)));
	if (range->size <= 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("EACH must be greater than zero")));
}

static void
choose_types(TdRanges *ranges, Oid test_type)
{
	Oid type = test_type == UNKNOWNOID ? TEXTOID : getBaseType(test_type);

	ranges->test_type = ranges->bound_type = type;
	if (type == INT2OID || type == INT4OID || type == INT8OID)
		ranges->bound_type = INT8OID;
	else if (type != DATEOID && type != TIMESTAMPOID && type != TIMESTAMPTZOID)
	{
		TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO);

		if (TypeCategory(type) != TYPCATEGORY_STRING || !OidIsValid(entry->cmp_proc))
			ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
							errmsg("RANGE_N cannot test a value of type %s", format_type_be(type)),
							errhint("Cast it to an integer, date, timestamp or string type.")));
		ranges->compare = &entry->cmp_proc_finfo;
		if (!OidIsValid(ranges->collation))
			ranges->collation = entry->typcollation;
	}
}

/* Unless it is given, the session's offset at the first range that counts months. */
static int32
choose_zone(const TdRanges *ranges, NullableDatum given)
{
	if (ranges->bound_type != TIMESTAMPTZOID)
		return 0;
	if (!given.isnull)
	{
		int32 zone = DatumGetInt32(given.value);

		if (zone < -MAX_ZONE_SECONDS || zone > MAX_ZONE_SECONDS)
			ereport(ERROR, (errcode(ERRCODE_INVALID_TIME_ZONE_DISPLACEMENT_VALUE),
							errmsg("the time zone of RANGE_N is out of range")));
		return zone;
	}
	for (int i = 0; i < ranges->nranges; i++)
	{
		const TdRange *range = &ranges->ranges[i];
		Timestamp start = DatumGetTimestamp(range->start.value);
		struct pg_tm parts;
		fsec_t fraction;
		int west;

		if (range->in_months && !range->start.isnull && !TIMESTAMP_NOT_FINITE(start) &&
			timestamp2tm(start, &west, &parts, &fraction, NULL, NULL) == 0)
			return -west;
	}
	return 0;
}

TdRanges *
td_ranges_from_values(const Oid *types, const NullableDatum *values, Oid collation)
{
	TdRanges *ranges = palloc0(sizeof(TdRanges));
	Elements starts = read_elements(types[TD_RANGE_STARTS], values[TD_RANGE_STARTS]);
	Elements ends = read_elements(types[TD_RANGE_ENDS], values[TD_RANGE_ENDS]);
	Elements sizes = read_elements(types[TD_RANGE_SIZES], values[TD_RANGE_SIZES]);

	if (starts.count == 0 || (ends.count != 0 && ends.count != starts.count) ||
		(sizes.count != 0 && sizes.count != starts.count))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("RANGE_N needs at least one range, and as many ends and sizes as starts")));
	ranges->collation = collation;
	choose_types(ranges, types[TD_RANGE_TEST]);
	if (!values[TD_RANGE_OPTIONS].isnull)
		ranges->overflow =
			td_overflow_parse(TextDatumGetCString(values[TD_RANGE_OPTIONS].value), "RANGE");
	ranges->nranges = starts.count;
	ranges->ranges = palloc0(starts.count * sizeof(TdRange));
	for (int i = 0; i < starts.count; i++)
	{
		TdRange *range = &ranges->ranges[i];

		CHECK_FOR_INTERRUPTS();
		range->start = read_bound(ranges, &starts, i);
		range->end = read_bound(ranges, &ends, i);
		if (sizes.count != 0 && !sizes.nulls[i])
			read_size(ranges, range, sizes.values[i], sizes.type);
	}
	ranges->zone = choose_zone(ranges, values[TD_RANGE_ZONE]);
	td_ranges_finish(ranges);
	return ranges;
}

TdRanges *
td_ranges_from_call(const FuncExpr *call)
{
	Oid types[TD_RANGE_ARGUMENTS] = {0};
	NullableDatum values[TD_RANGE_ARGUMENTS];

	for (int i = 0; i < TD_RANGE_ARGUMENTS; i++)
	{
		Node *argument = i < list_length(call->args) ? list_nth(call->args, i) : NULL;

		values[i] = (NullableDatum){.isnull = true};
		if (argument == NULL)
			continue;
		if (IsA(argument, NamedArgExpr) ||
			(i != TD_RANGE_TEST &&
			 (contain_var_clause(argument) || contain_volatile_functions(argument))))
			ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
							errmsg("the ranges of RANGE_N must be constants")));
		types[i] = exprType(argument);
		if (i == TD_RANGE_TEST)
			continue;
		if (!IsA(argument, Const))
			argument = (Node *) evaluate_expr(expression_planner((Expr *) argument), types[i], -1,
											  InvalidOid);
		values[i].value = castNode(Const, argument)->constvalue;
		values[i].isnull = castNode(Const, argument)->constisnull;
	}
	return td_ranges_from_values(types, values, exprCollation(linitial(call->args)));
}

static Const *
array_constant(ArrayBuildState *elements)
{
	Oid type = elements->element_type;

	return makeConst(get_array_type(type), -1, get_typcollation(type), -1,
					 makeArrayResult(elements, CurrentMemoryContext), false, false);
}

static Datum
size_datum(const TdRanges *ranges, const TdRange *range)
{
	Interval *size;

	if (ranges->bound_type == INT8OID || ranges->compare)
		return Int64GetDatum(range->size);
	size = palloc0(sizeof(Interval));
	if (range->in_months)
		size->month = (int32) range->size;
	else if (ranges->bound_type == DATEOID)
		size->day = (int32) Min(range->size, PG_INT32_MAX);
	else
	{
		size->day = (int32) (range->size / USECS_PER_DAY);
		size->time = range->size % USECS_PER_DAY;
	}
	return IntervalPGetDatum(size);
}

FuncExpr *
td_ranges_to_call(const TdRanges *ranges, Expr *test)
{
	Oid type = ranges->bound_type;
	Oid size_type = type == INT8OID || ranges->compare ? INT8OID : INTERVALOID;
	MemoryContext context = CurrentMemoryContext;
	ArrayBuildState *starts = NULL;
	ArrayBuildState *ends = NULL;
	ArrayBuildState *sizes = NULL;
	Datum options = CStringGetTextDatum(td_overflow_text(ranges->overflow, "RANGE"));
	List *arguments;

	for (int i = 0; i < ranges->nranges; i++)
	{
		const TdRange *range = &ranges->ranges[i];

		starts = accumArrayResult(starts, range->start.value, range->start.isnull, type, context);
		ends = accumArrayResult(ends, range->end.value, range->end.isnull, type, context);
		sizes = accumArrayResult(sizes, size_datum(ranges, range), range->size == 0, size_type,
								 context);
	}
	arguments =
		list_make5(test, array_constant(starts), array_constant(ends), array_constant(sizes),
				   makeConst(TEXTOID, -1, get_typcollation(TEXTOID), -1, options, false, false));
	arguments = lappend(arguments, makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
											 Int32GetDatum(ranges->zone), false, true));
	return makeFuncExpr(td_catalog_function("range_n", TD_RANGE_ARGUMENTS), INT8OID, arguments,
						InvalidOid, ranges->collation, COERCE_EXPLICIT_CALL);
}
