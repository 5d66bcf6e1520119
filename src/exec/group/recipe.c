/*
 * How each aggregate function is made from accumulators.  Results equal core's digit for digit,
 * because divisions and roots are left to its numeric code.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"

#include "src/base/decimal.h"
#include "src/exec/group/recipe.h"
#include "src/exec/run.h"

#define INTEGER_DIGITS 19

/* With many more, squares and roots meet limits of numeric that core's own state does not have. */
#define MOST_VARIANCE_DIGITS 120

static inline char *
part_of(const TdAggregate *aggregate, int part, char *row)
{
	return row + aggregate->parts[part]->offset;
}

static inline int64
count_of(const TdAggregate *aggregate, int part, char *row)
{
	return *(int64 *) part_of(aggregate, part, row);
}

static const TdVector *
finish_counts(const TdAggregate *aggregate, char *rows, size_t width, int count, TdArena *arena)
{
	int64 *counts = td_arena_array(arena, int64, count);

	for (int i = 0; i < count; i++)
		counts[i] = count_of(aggregate, 0, rows + i * width);
	return td_cells_to_vector(&aggregate->type, counts, NULL, count, arena);
}

static const TdVector *
finish_sums(const TdAggregate *aggregate, char *rows, size_t width, int count, TdArena *arena)
{
	return td_sum_vector(&aggregate->type, part_of(aggregate, 0, rows), width, count, arena);
}

static const TdVector *
finish_extremes(const TdAggregate *aggregate, char *rows, size_t width, int count, TdArena *arena)
{
	const TdType *type = &aggregate->parts[0]->type;
	size_t size = type->cell_size;
	char *cells = memset(td_arena_alloc(arena, count * size), 0, count * size);
	bool *nulls = td_arena_array(arena, bool, count);

	for (int i = 0; i < count; i++)
	{
		const char *state = part_of(aggregate, 0, rows + i * width);

		nulls[i] = !state[size];
		if (!nulls[i] && size == sizeof(int64))
			memcpy(cells + i * size, state, sizeof(int64));
		else if (!nulls[i])
			memcpy(cells + i * size, state, sizeof(TdText));
	}
	return td_cells_to_vector(type, cells, memchr(nulls, true, count) ? nulls : NULL, count, arena);
}

static Datum
finish_average(const TdAggregate *aggregate, char *row, bool *is_null)
{
	int64 count = count_of(aggregate, 1, row);

	*is_null = count == 0;
	return *is_null ? (Datum) 0 : td_sum_average(part_of(aggregate, 0, row), count);
}

/*
 * The root, rounded to the scale of its argument.  Core's function picks a finer scale for large
 * values, so it is asked for so many digits that rounding a second time cannot go wrong.
 */
static Datum
root_at_same_scale(Datum value)
{
	int scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, value));
	int digits = (int) strlen(DatumGetCString(DirectFunctionCall1(numeric_out, value)));
	Datum padded = DirectFunctionCall2(numeric_round, value, Int32GetDatum(scale + digits + 4));

	return DirectFunctionCall2(numeric_round, DirectFunctionCall1(numeric_sqrt, padded),
							   Int32GetDatum(scale));
}

static Datum
finish_variance(const TdAggregate *aggregate, char *row, bool *is_null)
{
	int64 count = count_of(aggregate, 1, row);
	int64 freedom = aggregate->recipe.sample ? count - 1 : count;

	*is_null = freedom <= 0;
	if (*is_null)
		return (Datum) 0;

	Datum zero = td_decimal_from_int64(0, 0);
	Datum sum = td_sum_numeric(part_of(aggregate, 0, row));
	Datum squares = DirectFunctionCall2(numeric_mul, td_decimal_from_int64(count, 0),
										td_sum_numeric(part_of(aggregate, 2, row)));
	Datum spread =
		DirectFunctionCall2(numeric_sub, squares, DirectFunctionCall2(numeric_mul, sum, sum));

	if (numeric_is_nan(DatumGetNumeric(spread)))
		return spread;
	if (DatumGetBool(DirectFunctionCall2(numeric_le, spread, zero)))
		return zero;

	Datum variance = DirectFunctionCall2(numeric_div, spread,
										 td_decimal_from_int128((int128) count * freedom, 0));

	return aggregate->recipe.root ? root_at_same_scale(variance) : variance;
}

static Datum
finish_float_sum(const TdAggregate *aggregate, char *row, bool *is_null)
{
	double sum = *(double *) part_of(aggregate, 0, row);

	*is_null = count_of(aggregate, 1, row) == 0;
	return aggregate->type.oid == FLOAT4OID ? Float4GetDatum((float4) sum) : Float8GetDatum(sum);
}

static Datum
finish_float_average(const TdAggregate *aggregate, char *row, bool *is_null)
{
	const double *moments = (double *) part_of(aggregate, 0, row);

	*is_null = moments[0] == 0;
	return Float8GetDatum(*is_null ? 0 : moments[1] / moments[0]);
}

static Datum
finish_float_variance(const TdAggregate *aggregate, char *row, bool *is_null)
{
	const double *moments = (double *) part_of(aggregate, 0, row);
	double freedom = aggregate->recipe.sample ? moments[0] - 1 : moments[0];

	*is_null = freedom <= 0;
	if (*is_null)
		return (Datum) 0;
	return Float8GetDatum(aggregate->recipe.root ? sqrt(moments[2] / freedom)
												 : moments[2] / freedom);
}

static Datum
finish_call(const TdAggregate *aggregate, char *row, bool *is_null)
{
	return td_call_finish(aggregate->parts[0], part_of(aggregate, 0, row), is_null);
}

/* At most how many digits the values of a number expression have; too many if it is not known. */
static int
count_digits(const Node *expr)
{
	int32 typmod = exprTypmod(expr);
	int digits = 1;
	ListCell *cell;

	check_stack_depth();
	if (exprType(expr) != NUMERICOID)
		return INTEGER_DIGITS;
	if (typmod >= (int32) VARHDRSZ)
		return ((typmod - VARHDRSZ) >> 16) + ((typmod - VARHDRSZ) & 0xffff);
	if (IsA(expr, Const) && !((const Const *) expr)->constisnull)
		return (int) strlen(
			DatumGetCString(DirectFunctionCall1(numeric_out, ((const Const *) expr)->constvalue)));

	Oid function = IsA(expr, OpExpr)	 ? ((const OpExpr *) expr)->opfuncid
				   : IsA(expr, FuncExpr) ? ((const FuncExpr *) expr)->funcid
										 : InvalidOid;

	if (function == F_NUMERIC_INT2 || function == F_NUMERIC_INT4 || function == F_NUMERIC_INT8)
		return INTEGER_DIGITS;
	if (!IsA(expr, OpExpr) ||
		(function != F_NUMERIC_ADD && function != F_NUMERIC_SUB && function != F_NUMERIC_MUL))
		return MOST_VARIANCE_DIGITS + 1;
	foreach(cell, ((const OpExpr *) expr)->args)
		digits += count_digits(lfirst(cell));
	return Min(digits, MOST_VARIANCE_DIGITS + 1);
}

static TdRecipe
variance_recipe(const Aggref *aggref, bool sample, bool root)
{
	if (aggref->aggtype == FLOAT8OID)
		return (TdRecipe){{&td_moments_methods}, NULL, finish_float_variance, sample, root};
	if (count_digits((Node *) linitial_node(TargetEntry, aggref->args)->expr) >
		MOST_VARIANCE_DIGITS)
		return (TdRecipe){{&td_call_methods}, NULL, finish_call};
	return (TdRecipe){{&td_sum_methods, &td_count_methods, &td_square_sum_methods},
					  NULL,
					  finish_variance,
					  sample,
					  root};
}

/* The operator by which the aggregate's result comes first among its inputs, if there is one. */
static Oid
sort_operator_of(const Aggref *aggref)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggref->aggfnoid);

	Oid ordering = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;

	ReleaseSysCache(tuple);
	return ordering;
}

static TdRecipe
extreme_or_call_recipe(const Aggref *aggref)
{
	Oid ordering = list_length(aggref->args) == 1 ? sort_operator_of(aggref) : InvalidOid;

	if (OidIsValid(ordering) && OidIsValid(get_equality_op_for_ordering_op(ordering, NULL)))
	{
		Node *arg = (Node *) linitial_node(TargetEntry, aggref->args)->expr;
		TdType type;

		td_type_init(&type, exprType(arg), exprTypmod(arg));
		if (type.oid == getBaseType(aggref->aggtype))
			return (TdRecipe){{type.cell_size == sizeof(TdText) ? &td_extreme_text_methods
																: &td_extreme_word_methods},
							  finish_extremes};
	}
	return (TdRecipe){{&td_call_methods}, NULL, finish_call};
}

/* clang-format off */
#define CASE_EXACT(name) \
	case F_##name##_INT2: case F_##name##_INT4: case F_##name##_INT8: case F_##name##_NUMERIC
#define CASE_FLOAT(name) case F_##name##_FLOAT4: case F_##name##_FLOAT8
#define CASE_NUMBER(name) CASE_EXACT(name): CASE_FLOAT(name)

TdRecipe
td_recipe_find(const Aggref *aggref)
{
	switch (aggref->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return (TdRecipe){{&td_count_methods}, finish_counts};
		CASE_EXACT(SUM):
			return (TdRecipe){{&td_sum_methods}, finish_sums};
		CASE_FLOAT(SUM):
			return (TdRecipe){{&td_float_sum_methods, &td_count_methods}, NULL, finish_float_sum};
		CASE_EXACT(AVG):
			return (TdRecipe){{&td_sum_methods, &td_count_methods}, NULL, finish_average};
		CASE_FLOAT(AVG):
			return (TdRecipe){{&td_mean_methods}, NULL, finish_float_average};
		CASE_NUMBER(VAR_POP):
			return variance_recipe(aggref, false, false);
		CASE_NUMBER(VAR_SAMP):
		CASE_NUMBER(VARIANCE):
			return variance_recipe(aggref, true, false);
		CASE_NUMBER(STDDEV_POP):
			return variance_recipe(aggref, false, true);
		CASE_NUMBER(STDDEV_SAMP):
		CASE_NUMBER(STDDEV):
			return variance_recipe(aggref, true, true);
		default:
			return extreme_or_call_recipe(aggref);
	}
}
/* clang-format on */

void *
td_recipe_detail(const Aggref *aggref, const TdAccumulator *accumulator)
{
	if (accumulator->methods == &td_call_methods)
		return td_call_prepare(aggref, accumulator->context);
	if (accumulator->methods == &td_extreme_word_methods ||
		accumulator->methods == &td_extreme_text_methods)
		return td_order_create(sort_operator_of(aggref), aggref->inputcollid, &accumulator->type);
	return NULL;
}

bool
td_aggregate_supported(const Aggref *aggref)
{
	if (aggref->aggkind != AGGKIND_NORMAL || aggref->aggdistinct != NIL || aggref->aggorder != NIL)
		return false;
	return td_recipe_find(aggref).parts[0] != &td_call_methods || td_call_supported(aggref);
}
