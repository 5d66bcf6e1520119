/*
 * Kernels for float4 and float8.  A batch with an infinite or NaN result, or a zero that may be an
 * underflow, goes to core's functions, which know which of those are errors.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "utils/fmgroids.h"

#include "src/codec/simd.h"
#include "src/vector/term.h"

typedef enum UnaryFunction
{
	UNARY_NEGATE,
	UNARY_ABS,
	UNARY_ROUND,
	UNARY_TRUNC,
	UNARY_FLOOR,
	UNARY_CEIL,
	UNARY_SQRT
} UnaryFunction;

/* A float4 operation done in double and then rounded gives the float4 result. */
TD_KERNEL static void
compute(const TdCall *call, double *restrict out)
{
	const TdVector *left = call->args[0];
	const TdVector *right = call->args[1];
	int count = call->count;

	if (call->term->variant == '+')
		TD_FOR_PAIRS(double, left, right, count, out[i] = a + b);
	else if (call->term->variant == '-')
		TD_FOR_PAIRS(double, left, right, count, out[i] = a - b);
	else if (call->term->variant == '*')
		TD_FOR_PAIRS(double, left, right, count, out[i] = a * b);
	else
		TD_FOR_PAIRS(double, left, right, count, out[i] = a / b);
	if (call->term->type.length == sizeof(float4))
		for (int i = 0; i < count; i++)
			out[i] = (float4) out[i];
}

TD_KERNEL static bool
all_ordinary(const TdCall *call, const double *restrict results)
{
	uint8 *restrict odd = td_arena_alloc(call->arena, call->count);
	uint8 may_underflow = call->term->variant == '*' || call->term->variant == '/';

	TD_FOR_PAIRS(double, call->args[0], call->args[1], call->count,
				 odd[i] = (uint8) !(fabs(results[i]) <= DBL_MAX) |
						  (may_underflow & (results[i] == 0) & (a != 0) & (b != 0)));
	return !td_call_any_flagged(call, (const bool *) odd);
}

static TdVector *
arithmetic_kernel(const TdCall *call)
{
	TdVector *result = td_call_result(call);
	double *out = td_call_values(result);

	compute(call, out);
	return all_ordinary(call, out) ? result : NULL;
}

static inline double
apply_unary(UnaryFunction function, double value)
{
	switch (function)
	{
		case UNARY_NEGATE:
			return -value;
		case UNARY_ABS:
			return fabs(value);
		case UNARY_ROUND:
			return rint(value);
		case UNARY_TRUNC:
			return trunc(value);
		case UNARY_FLOOR:
			return floor(value);
		case UNARY_CEIL:
			return ceil(value);
		case UNARY_SQRT:
			return sqrt(value);
	}
	pg_unreachable();
}

TD_KERNEL static TdVector *
unary_kernel(const TdCall *call)
{
	const double *values = call->args[0]->floats;
	UnaryFunction function = call->term->variant;
	TdVector *result = td_call_result(call);
	double *out = td_call_values(result);

	for (int i = 0; i < call->count; i++)
	{
		if (function == UNARY_SQRT && values[i] < 0 && !td_call_is_null(call, i))
			return NULL;
		out[i] = apply_unary(function, values[i]);
	}
	return result;
}

static TdVector *
from_integer_kernel(const TdCall *call)
{
	const int64 *values = call->args[0]->ints;
	bool narrow = call->term->type.length == sizeof(float4);
	TdVector *result = td_call_result(call);
	double *out = td_call_values(result);

	for (int i = 0, count = call->count; i < count; i++)
		out[i] = narrow ? (float4) values[i] : (double) values[i];
	return result;
}

TD_KERNEL static TdVector *
to_integer_kernel(const TdCall *call)
{
	const double *values = call->args[0]->floats;
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	td_integer_limits(&call->term->type, &result->min, &result->max);
	for (int i = 0; i < call->count; i++)
	{
		double rounded = td_call_is_null(call, i) ? 0 : rint(values[i]);

		if (!(rounded >= (double) result->min && rounded < -(double) result->min))
			return NULL;
		out[i] = (int64) rounded;
	}
	return result;
}

static TdVector *
widen_kernel(const TdCall *call)
{
	return td_vector_copy(call->args[0], call->arena);
}

#define ARITHMETIC(types)                                                                          \
	{F_FLOAT##types##PL, arithmetic_kernel, '+', 2, true},                                         \
		{F_FLOAT##types##MI, arithmetic_kernel, '-', 2, true},                                     \
		{F_FLOAT##types##MUL, arithmetic_kernel, '*', 2, true},                                    \
	{                                                                                              \
		F_FLOAT##types##DIV, arithmetic_kernel, '/', 3, true                                       \
	}

#define ONE_WIDTH(width)                                                                           \
	{F_FLOAT##width##UM, unary_kernel, UNARY_NEGATE, 1, false},                                    \
		{F_FLOAT##width##ABS, unary_kernel, UNARY_ABS, 1, false},                                  \
		{F_ABS_FLOAT##width, unary_kernel, UNARY_ABS, 1, false},                                   \
		{F_FLOAT##width##_INT2, from_integer_kernel, 0, 1, false},                                 \
		{F_FLOAT##width##_INT4, from_integer_kernel, 0, 1, false},                                 \
		{F_FLOAT##width##_INT8, from_integer_kernel, 0, 1, false},                                 \
		{F_INT2_FLOAT##width, to_integer_kernel, 0, 3, true},                                      \
		{F_INT4_FLOAT##width, to_integer_kernel, 0, 3, true},                                      \
	{                                                                                              \
		F_INT8_FLOAT##width, to_integer_kernel, 0, 3, true                                         \
	}

const TdKernelEntry td_float_kernels[] = {
	ARITHMETIC(4),
	ARITHMETIC(8),
	ARITHMETIC(48),
	ARITHMETIC(84),
	ONE_WIDTH(4),
	ONE_WIDTH(8),
	{F_FLOAT8_FLOAT4, widen_kernel, 0, 0, false},
	{F_ROUND_FLOAT8, unary_kernel, UNARY_ROUND, 2, false},
	{F_TRUNC_FLOAT8, unary_kernel, UNARY_TRUNC, 2, false},
	{F_FLOOR_FLOAT8, unary_kernel, UNARY_FLOOR, 2, false},
	{F_CEIL_FLOAT8, unary_kernel, UNARY_CEIL, 2, false},
	{F_CEILING_FLOAT8, unary_kernel, UNARY_CEIL, 2, false},
	{F_SQRT_FLOAT8, unary_kernel, UNARY_SQRT, 4, true},
	{InvalidOid},
};
