/*
 * Kernels for integers, and for the arithmetic of dates in days.
 *
 * Bounds are carried through each operation.  When they show that nothing can overflow, which is
 * nearly always, the loop has no checks.
 */
#include "postgres.h"

#include "common/int.h"
#include "datatype/timestamp.h"
#include "utils/fmgroids.h"

#include "src/codec/simd.h"
#include "src/vector/term.h"

void
td_integer_limits(const TdType *type, int64 *min, int64 *max)
{
	*max = PG_INT64_MAX >> (64 - 8 * type->length);
	*min = -*max - 1;
	if (type->oid == DATEOID)
	{
		*min = DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE;
		*max = DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1;
	}
}

static bool
lies_within(const TdVector *vector, int64 min, int64 max)
{
	return vector->min >= min && vector->max <= max;
}

TdVector *
td_integer_confine(const TdCall *call, const TdVector *vector, int64 min, int64 max)
{
	if (!lies_within(vector, min, max))
		vector = td_vector_measure(vector, call->arena);
	return lies_within(vector, min, max) ? td_vector_copy(vector, call->arena) : NULL;
}

/* Sets the result's bounds, if those of the operands put them between min and max. */
static bool
predict_bounds(char op, const TdVector *a, const TdVector *b, int64 min, int64 max,
			   TdVector *result)
{
	int128 low;
	int128 high;

	if (op == '*')
	{
		int128 corners[] = {(int128) a->min * b->min, (int128) a->min * b->max,
							(int128) a->max * b->min, (int128) a->max * b->max};

		low = Min(Min(corners[0], corners[1]), Min(corners[2], corners[3]));
		high = Max(Max(corners[0], corners[1]), Max(corners[2], corners[3]));
	}
	else
	{
		low = op == '+' ? (int128) a->min + b->min : (int128) a->min - b->max;
		high = op == '+' ? (int128) a->max + b->max : (int128) a->max - b->min;
	}
	if (low < min || high > max || low > high)
		return false;
	result->min = (int64) low;
	result->max = (int64) high;
	return true;
}

#ifdef TD_HAVE_AVX2
#include <immintrin.h>

/* Compilers do not find the instruction that multiplies the low halves of 64-bit lanes. */
TD_AVX2 static void
multiply_narrow(const TdVector *left, const TdVector *right, int count, int64 *out)
{
	const int64 *lefts = left->ints;
	const int64 *rights = right->ints;
	bool constant = right->form == TD_FORM_CONSTANT;
	__m256i factor = _mm256_set1_epi64x(rights[0]);
	int i = 0;

	for (; i + 4 <= count; i += 4)
	{
		__m256i a = _mm256_loadu_si256((const __m256i *) (lefts + i));
		__m256i b = constant ? factor : _mm256_loadu_si256((const __m256i *) (rights + i));

		_mm256_storeu_si256((__m256i *) (out + i), _mm256_mul_epi32(a, b));
	}
	for (; i < count; i++)
		out[i] = lefts[i] * rights[constant ? 0 : i];
}
#endif

TD_KERNEL static void
compute_unchecked(char op, const TdVector *left, const TdVector *right, int count,
				  int64 *restrict out)
{
	if (op == '+')
		TD_FOR_PAIRS(int64, left, right, count, out[i] = a + b);
	else if (op == '-')
		TD_FOR_PAIRS(int64, left, right, count, out[i] = a - b);
#ifdef TD_HAVE_AVX2
	else if (lies_within(left, PG_INT32_MIN, PG_INT32_MAX) &&
			 lies_within(right, PG_INT32_MIN, PG_INT32_MAX) && td_simd_avx2())
	{
		bool swap = left->form == TD_FORM_CONSTANT;

		multiply_narrow(swap ? right : left, swap ? left : right, count, out);
	}
#endif
	else
		TD_FOR_PAIRS(int64, left, right, count, out[i] = a * b);
}

static bool
compute_checked(const TdCall *call, char op, const TdVector *left, const TdVector *right,
				int64 *out)
{
	TD_FOR_PAIRS(int64, left, right, call->count, {
		bool overflow = op == '+'	? pg_add_s64_overflow(a, b, &out[i])
						: op == '-' ? pg_sub_s64_overflow(a, b, &out[i])
									: pg_mul_s64_overflow(a, b, &out[i]);

		if (overflow && !td_call_is_null(call, i))
			return false;
	});
	return true;
}

TdVector *
td_integer_arithmetic(const TdCall *call, char op, const TdVector *a, const TdVector *b, int64 min,
					  int64 max)
{
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	result->nulls = call->nulls;
	if (!predict_bounds(op, a, b, min, max, result))
	{
		a = td_vector_measure(a, call->arena);
		b = td_vector_measure(b, call->arena);
		if (!predict_bounds(op, a, b, min, max, result))
			return compute_checked(call, op, a, b, out) ? td_integer_confine(call, result, min, max)
														: NULL;
	}
	compute_unchecked(op, a, b, call->count, out);
	return result;
}

static TdVector *
arithmetic_kernel(const TdCall *call)
{
	const TdVector *args[2];
	int64 min;
	int64 max;

	for (int a = 0; a < 2; a++)
	{
		/* Infinite dates lie outside the limits of their type. */
		td_integer_limits(&call->term->args[a]->type, &min, &max);
		args[a] = call->term->args[a]->type.oid == DATEOID
					  ? td_integer_confine(call, call->args[a], min, max)
					  : call->args[a];
		if (args[a] == NULL)
			return NULL;
	}
	td_integer_limits(&call->term->type, &min, &max);
	return td_integer_arithmetic(call, (char) call->term->variant, args[0], args[1], min, max);
}

/* A double holds the quotient of two 32-bit integers closely enough to truncate exactly. */
TD_KERNEL static void
divide_narrow(const int64 *restrict values, int32 divisor, bool remainder, int count,
			  int64 *restrict out)
{
	for (int i = 0; i < count; i++)
	{
		int32 value = (int32) values[i];
		int32 quotient = (int32) ((double) value / divisor);

		out[i] = remainder ? value - quotient * divisor : quotient;
	}
}

static TdVector *
divide_kernel(const TdCall *call)
{
	bool remainder = call->term->variant == '%';
	const TdVector *left = call->args[0];
	const TdVector *right = call->args[1];
	int64 divisor = right->ints[0];
	bool positive_constant = right->form == TD_FORM_CONSTANT && divisor > 0;
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);
	int64 min;
	int64 max;

	if (positive_constant)
	{
		result->min = remainder ? (left->min < 0 ? 1 - divisor : 0) : left->min / divisor;
		result->max = remainder ? divisor - 1 : left->max / divisor;
	}
	if (positive_constant && divisor <= PG_INT32_MAX &&
		lies_within(left, PG_INT32_MIN, PG_INT32_MAX))
	{
		divide_narrow(left->ints, (int32) divisor, remainder, call->count, out);
		return result;
	}
	td_integer_limits(&call->term->type, &min, &max);
	TD_FOR_PAIRS(int64, left, right, call->count, {
		if (td_call_is_null(call, i))
			out[i] = 0;
		else if (b == 0 || (b == -1 && a == min))
			return NULL;
		else
			out[i] = remainder ? a % b : a / b;
	});
	return result;
}

static TdVector *
cast_kernel(const TdCall *call)
{
	int64 min;
	int64 max;

	td_integer_limits(&call->term->type, &min, &max);
	return td_integer_confine(call, call->args[0], min, max);
}

/* Negation and absolute value, of decimals too. */
TdVector *
td_integer_sign_kernel(const TdCall *call)
{
	int64 max = PG_INT64_MAX;
	int64 min;
	int64 *out = td_arena_array(call->arena, int64, call->count);
	TdVector *result;

	if (call->term->type.kind == TD_KIND_INT)
		td_integer_limits(&call->term->type, &min, &max);
	result = td_integer_confine(call, call->args[0], -max, max);
	if (result == NULL)
		return NULL;
	for (int i = 0, count = call->count; i < count; i++)
		out[i] =
			call->term->variant == '-' || result->ints[i] < 0 ? -result->ints[i] : result->ints[i];
	result->ints = out;
	if (result->min <= result->max)
	{
		result->max = Max(result->max, -result->min);
		result->min = -result->max;
	}
	return result;
}

static TdVector *
bits_kernel(const TdCall *call)
{
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	if (call->term->variant == '&')
		TD_FOR_PAIRS(int64, call->args[0], call->args[1], call->count, out[i] = a & b);
	else
		TD_FOR_PAIRS(int64, call->args[0], call->args[1], call->count, out[i] = a | b);
	return result;
}

static TdVector *
from_bool_kernel(const TdCall *call)
{
	const bool *values = call->args[0]->bools;
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	for (int i = 0, count = call->count; i < count; i++)
		out[i] = values[i];
	result->min = 0;
	result->max = 1;
	return result;
}

#define ARITHMETIC(types)                                                                          \
	{F_INT##types##PL, arithmetic_kernel, '+', 1, true},                                           \
		{F_INT##types##MI, arithmetic_kernel, '-', 1, true},                                       \
		{F_INT##types##MUL, arithmetic_kernel, '*', 1, true},                                      \
	{                                                                                              \
		F_INT##types##DIV, divide_kernel, '/', 3, true                                             \
	}

#define ONE_WIDTH(width)                                                                           \
	{F_INT##width##MOD, divide_kernel, '%', 3, true},                                              \
		{F_MOD_INT##width##_INT##width, divide_kernel, '%', 3, true},                              \
		{F_INT##width##UM, td_integer_sign_kernel, '-', 1, true},                                  \
		{F_INT##width##ABS, td_integer_sign_kernel, '+', 1, true},                                 \
		{F_ABS_INT##width, td_integer_sign_kernel, '+', 1, true},                                  \
		{F_INT##width##AND, bits_kernel, '&', 1, false},                                           \
	{                                                                                              \
		F_INT##width##OR, bits_kernel, '|', 1, false                                               \
	}

const TdKernelEntry td_integer_kernels[] = {
	ARITHMETIC(2),
	ARITHMETIC(4),
	ARITHMETIC(8),
	ARITHMETIC(24),
	ARITHMETIC(42),
	ARITHMETIC(28),
	ARITHMETIC(82),
	ARITHMETIC(48),
	ARITHMETIC(84),
	ONE_WIDTH(2),
	ONE_WIDTH(4),
	ONE_WIDTH(8),
	{F_INT4_INT2, cast_kernel, 0, 0, false},
	{F_INT8_INT2, cast_kernel, 0, 0, false},
	{F_INT8_INT4, cast_kernel, 0, 0, false},
	{F_INT2_INT4, cast_kernel, 0, 0, true},
	{F_INT2_INT8, cast_kernel, 0, 0, true},
	{F_INT4_INT8, cast_kernel, 0, 0, true},
	{F_INT4_BOOL, from_bool_kernel, 0, 1, false},
	{F_DATE_PLI, arithmetic_kernel, '+', 1, true},
	{F_DATE_MII, arithmetic_kernel, '-', 1, true},
	{F_DATE_MI, arithmetic_kernel, '-', 1, true},
	{InvalidOid},
};
