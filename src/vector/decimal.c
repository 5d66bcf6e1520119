/*
 * Kernels for numerics held as scaled integers.  A batch whose results do not fit goes to core's
 * numeric code, so nothing overflows and every value prints as core's would.
 */
#include "postgres.h"

#include <math.h>

#include "utils/fmgroids.h"

#include "src/codec/simd.h"
#include "src/vector/quotient.h"
#include "src/vector/term.h"

/*
 * Integers up to this size are divided as doubles, which vectorizes.  A quotient that is not
 * halfway between two integers is then too far from halfway for its rounding error to matter.  The
 * same goes for core's division, which keeps 16 digits.
 */
#define SMALL INT64CONST(100000000000000)

/* Between this double and its neighbours, the low bits count in ones. */
#define ANCHOR 0x1.8p52
#define ANCHOR_BITS INT64CONST(0x4338000000000000)

static inline double
small_to_double(int64 value)
{
	double shifted;

	value += ANCHOR_BITS;
	memcpy(&shifted, &value, sizeof(shifted));
	return shifted - ANCHOR;
}

/* A half goes to the even neighbour. */
static inline int64
nearest_integer(double value)
{
	int64 bits;

	value += ANCHOR;
	memcpy(&bits, &value, sizeof(bits));
	return bits - ANCHOR_BITS;
}

/* Each rounding is that to the nearest, of a dividend that has been moved a little. */
TD_KERNEL static void
divide_small(const TdVector *left, const TdVector *right, int count, TdRounding rounding,
			 int64 *restrict out)
{
	double half = (rounding == TD_ROUND_UP) * 0.5 - (rounding == TD_ROUND_DOWN) * 0.5;
	double signed_half = (rounding == TD_ROUND_TOWARD_ZERO) * -0.5;
	double signed_nudge = (rounding == TD_ROUND_HALF_AWAY) * 0.25;

	TD_FOR_PAIRS(int64, left, right, count, {
		double dividend = small_to_double(a);
		double divisor = small_to_double(b);
		double rest = fabs(divisor) - 1;

		dividend += half * rest + copysign(1, dividend) * (signed_half * rest + signed_nudge);
		out[i] = nearest_integer(dividend / divisor);
	});
}

const TdVector *
td_decimal_upscale(const TdCall *call, const TdVector *vector, int scale)
{
	TdVector factor = {.kind = TD_KIND_INT, .form = TD_FORM_CONSTANT, .count = call->count};
	TdCall own = *call;
	TdVector *scaled;

	if (vector->scale == scale)
		return vector;
	factor.ints = &td_decimal_powers64[scale - vector->scale];
	factor.min = factor.max = factor.ints[0];
	if (vector->form == TD_FORM_CONSTANT)
	{
		own.count = 1;
		own.nulls = NULL;
	}
	scaled = td_integer_arithmetic(&own, '*', vector, &factor, -PG_INT64_MAX, PG_INT64_MAX);
	if (scaled != NULL)
	{
		scaled->form = vector->form;
		scaled->count = vector->count;
		scaled->scale = scale;
	}
	return scaled;
}

/* A product prints as many decimals as both operands together, the rest as many as either. */
static const uint8 *
result_dscales(const TdCall *call, bool product)
{
	uint8 *dscales;

	if (call->args[0]->dscales == NULL && call->args[1]->dscales == NULL)
		return NULL;
	dscales = td_arena_array(call->arena, uint8, call->count);
	for (int i = 0; i < call->count; i++)
	{
		int a = td_vector_dscale(call->args[0], td_call_index(call, 0, i));
		int b = td_vector_dscale(call->args[1], td_call_index(call, 1, i));

		dscales[i] = product ? a + b : Max(a, b);
	}
	return dscales;
}

static TdVector *
remainders(const TdCall *call, const TdVector *left, const TdVector *right)
{
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	TD_FOR_PAIRS(int64, left, right, call->count, {
		if (b == 0 && !td_call_is_null(call, i))
			return NULL;
		out[i] = b == 0 || b == -1 ? 0 : a % b;
	});
	return result;
}

static TdVector *
arithmetic_kernel(const TdCall *call)
{
	char op = (char) call->term->variant;
	const TdVector *a = call->args[0];
	const TdVector *b = call->args[1];
	int scale = op == '*' ? a->scale + b->scale : Max(a->scale, b->scale);
	TdVector *result;

	if (op != '*')
	{
		a = td_decimal_upscale(call, a, scale);
		b = td_decimal_upscale(call, b, scale);
	}
	if (a == NULL || b == NULL || scale > TD_DECIMAL_SCALE_LIMIT)
		return NULL;
	result = op == '%' ? remainders(call, a, b)
					   : td_integer_arithmetic(call, op, a, b, -PG_INT64_MAX, PG_INT64_MAX);
	if (result == NULL)
		return NULL;
	result->scale = scale;
	result->dscales = result_dscales(call, op == '*');
	return result;
}

/* Quotients have 16 to 20 digits and scales of their own, so they are made as Datums. */
static TdVector *
divide_kernel(const TdCall *call)
{
	const TdVector *left = call->args[0];
	const TdVector *right = call->args[1];
	Datum *out = td_arena_array(call->arena, Datum, call->count);

	for (int i = 0; i < call->count; i++)
		if (right->ints[td_call_index(call, 1, i)] == 0 && !td_call_is_null(call, i))
			return NULL;

	MemoryContext caller = MemoryContextSwitchTo(call->arena->context);

	for (int i = 0; i < call->count; i++)
	{
		int a = td_call_index(call, 0, i);
		int b = td_call_index(call, 1, i);

		out[i] =
			td_call_is_null(call, i)
				? 0
				: td_numeric_quotient(td_decimal_displayed(left, a), td_vector_dscale(left, a),
									  td_decimal_displayed(right, b), td_vector_dscale(right, b));
	}
	MemoryContextSwitchTo(caller);
	return td_vector_copy(
		td_vector_from_datums(&call->term->type, out, call->nulls, call->count, call->arena),
		call->arena);
}

/* What to add to a quotient that was cut toward zero. */
static inline int64
rounding_step(int64 quotient, int64 remainder, int64 divisor, TdRounding rounding)
{
	int64 sign = (remainder > 0) - (remainder < 0);
	int64 twice = 2 * remainder * sign;

	switch (rounding)
	{
		case TD_ROUND_HALF_AWAY:
			return twice >= divisor ? sign : 0;
		case TD_ROUND_HALF_EVEN:
			return twice + (quotient & 1) > divisor ? sign : 0;
		case TD_ROUND_DOWN:
			return Min(sign, 0);
		case TD_ROUND_UP:
			return Max(sign, 0);
		case TD_ROUND_TOWARD_ZERO:
			break;
	}
	return 0;
}

TdVector *
td_decimal_rescale(const TdCall *call, int scale, TdRounding rounding)
{
	const TdVector *vector = call->args[0];
	int64 divisor;
	int64 *out;
	TdVector *result;

	if (scale < 0 || scale > TD_DECIMAL_SCALE_LIMIT ||
		(vector->form != TD_FORM_FLAT && call->count > 1))
		return NULL;
	if (scale >= vector->scale)
	{
		vector = td_decimal_upscale(call, vector, scale);
		if (vector == NULL)
			return NULL;
		result = td_vector_copy(vector, call->arena);
		result->kind = call->term->type.kind;
		result->dscales = NULL;
		return result;
	}
	divisor = td_decimal_powers64[vector->scale - scale];
	result = td_call_result(call);
	out = td_call_values(result);
	if (divisor <= SMALL && td_integer_confine(call, vector, -SMALL, SMALL) != NULL)
		divide_small(vector, &(TdVector){.form = TD_FORM_CONSTANT, .ints = &divisor}, call->count,
					 rounding, out);
	else
		for (int i = 0; i < call->count; i++)
		{
			int64 quotient = vector->ints[i] / divisor;

			out[i] =
				quotient + rounding_step(quotient, vector->ints[i] % divisor, divisor, rounding);
		}
	result->nulls = call->nulls;
	result->scale = scale;
	result->min = vector->min / divisor - 1;
	result->max = vector->max / divisor + 1;
	return result;
}

TdVector *
td_decimal_quotient(const TdCall *call, int scale, TdRounding rounding)
{
	const TdVector *left = call->args[0];
	const TdVector *right = call->args[1];
	const TdRange zero = {0, 0, false};
	int shift = scale + right->scale - left->scale;
	int left_scale = left->scale + Max(shift, 0);

	if (scale < 0 || left_scale > TD_DECIMAL_SCALE_LIMIT)
		return NULL;
	left = td_decimal_upscale(call, left, left_scale);
	right = td_decimal_upscale(call, right, left_scale - scale);
	if (left == NULL || right == NULL ||
		(left = td_integer_confine(call, left, -SMALL, SMALL)) == NULL ||
		td_integer_confine(call, right, -SMALL, SMALL) == NULL)
		return NULL;
	if (right->min <= 0 && right->max >= 0)
	{
		bool *is_zero = td_arena_array(call->arena, bool, call->count);

		td_range_test(&zero, td_vector_flatten(right, call->arena)->ints, call->count, is_zero);
		if (td_call_any_flagged(call, is_zero))
			return NULL;
	}

	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	divide_small(left, right, call->count, rounding, out);
	result->nulls = call->nulls;
	result->scale = scale;
	result->min = -SMALL;
	result->max = SMALL;
	return result;
}

/* round, trunc, floor and ceil; the variant is a TdRounding. */
static TdVector *
round_kernel(const TdCall *call)
{
	if (call->term->arg_count == 1)
		return td_decimal_rescale(call, 0, call->term->variant);
	if (call->args[1]->form != TD_FORM_CONSTANT)
		return NULL;
	return td_decimal_rescale(call, (int) call->args[1]->ints[0], call->term->variant);
}

TdVector *
td_decimal_confine(const TdCall *call, TdVector *vector, int precision)
{
	int64 max;

	if (vector == NULL || precision > TD_DECIMAL_MAX_DIGITS64)
		return vector;
	max = td_decimal_powers64[precision] - 1;
	return td_integer_confine(call, vector, -max, max);
}

static TdVector *
typmod_kernel(const TdCall *call)
{
	int64 typmod = call->args[1]->ints[0] - VARHDRSZ;

	if (call->args[1]->form != TD_FORM_CONSTANT || typmod < 0)
		return NULL;
	return td_decimal_confine(call,
							  td_decimal_rescale(call, (int) (typmod & 0xffff), TD_ROUND_HALF_AWAY),
							  (int) (typmod >> 16));
}

static TdVector *
to_integer_kernel(const TdCall *call)
{
	TdVector *rounded = td_decimal_rescale(call, 0, TD_ROUND_HALF_AWAY);
	int64 min;
	int64 max;

	td_integer_limits(&call->term->type, &min, &max);
	return td_integer_confine(call, rounded, min, max);
}

static TdVector *
from_integer_kernel(const TdCall *call)
{
	TdVector *result = td_vector_copy(call->args[0], call->arena);

	result->kind = TD_KIND_DECIMAL;
	return result;
}

/* One division of exact operands is correctly rounded, as core's reading of the digits is. */
TD_KERNEL static TdVector *
to_float_kernel(const TdCall *call)
{
	const TdVector *vector = td_integer_confine(call, call->args[0], -10 * SMALL, 10 * SMALL);
	TdVector *result = td_call_result(call);
	double *out = td_call_values(result);
	double divisor;

	if (vector == NULL)
		return NULL;
	divisor = (double) td_decimal_powers64[vector->scale];

	const int64 *values = vector->ints;

	for (int i = 0, count = call->count; i < count; i++)
		out[i] = small_to_double(values[i]) / divisor;
	return result;
}

/*
 * The arguments are a dividend, a divisor, and the rounding of their quotient as core would do it.
 * The variant is the scale.
 */
static const TdVector *
run_rounded_quotient(TdTerm *term, const TdFrame *frame)
{
	TdCall call = {.term = term, .count = frame->count, .arena = frame->arena};
	TdVector *result = NULL;

	for (int a = 0; a < 2; a++)
	{
		call.args[a] = td_vector_flatten(td_term_eval(term->args[a], frame), frame->arena);
		call.nulls = td_flags_or(call.nulls, call.args[a]->nulls, call.count, call.arena);
	}
	if (call.args[0]->kind == TD_KIND_DECIMAL && call.args[1]->kind == TD_KIND_DECIMAL)
		result = td_decimal_quotient(&call, term->variant, TD_ROUND_HALF_AWAY);
	if (term->type.typmod >= VARHDRSZ)
		result = td_decimal_confine(&call, result, (term->type.typmod - VARHDRSZ) >> 16);
	return result != NULL ? result : td_term_eval(term->args[2], frame);
}

TdTerm *
td_decimal_fuse(TdCompiler *compiler, TdTerm *term)
{
	bool is_cast = term->function == F_NUMERIC_NUMERIC_INT4 && term->type.typmod >= VARHDRSZ;

	if ((!is_cast && term->function != F_ROUND_NUMERIC_INT4) || term->is_volatile ||
		term->args[0]->function != F_NUMERIC_DIV || term->args[1]->run != td_term_run_constant)
		return term;

	const Const *digits = castNode(Const, term->args[1]->expr);
	int scale =
		is_cast ? (term->type.typmod - VARHDRSZ) & 0xffff : DatumGetInt32(digits->constvalue);

	if (digits->constisnull || scale < 0 || scale > TD_DECIMAL_SCALE_LIMIT)
		return term;

	TdTerm *const *operands = term->args[0]->args;
	TdTerm *fused =
		td_term_begin(run_rounded_quotient, term->expr, list_make3(operands[0], operands[1], term));

	fused->variant = scale;
	fused->cost = operands[0]->cost + operands[1]->cost + TD_COST_TEXT;
	return td_term_finish(compiler, fused);
}

const TdKernelEntry td_decimal_kernels[] = {
	{F_NUMERIC_ADD, arithmetic_kernel, '+', 1, true},
	{F_NUMERIC_SUB, arithmetic_kernel, '-', 1, true},
	{F_NUMERIC_MUL, arithmetic_kernel, '*', 1, true},
	{F_NUMERIC_MOD, arithmetic_kernel, '%', 5, true},
	{F_MOD_NUMERIC_NUMERIC, arithmetic_kernel, '%', 5, true},
	{F_NUMERIC_DIV, divide_kernel, 0, TD_COST_FMGR, true},
	{F_NUMERIC_UMINUS, td_integer_sign_kernel, '-', 1, false},
	{F_NUMERIC_ABS, td_integer_sign_kernel, '+', 1, false},
	{F_ABS_NUMERIC, td_integer_sign_kernel, '+', 1, false},
	{F_ROUND_NUMERIC_INT4, round_kernel, TD_ROUND_HALF_AWAY, 5, true},
	{F_TRUNC_NUMERIC_INT4, round_kernel, TD_ROUND_TOWARD_ZERO, 5, true},
	{F_FLOOR_NUMERIC, round_kernel, TD_ROUND_DOWN, 5, true},
	{F_CEIL_NUMERIC, round_kernel, TD_ROUND_UP, 5, true},
	{F_CEILING_NUMERIC, round_kernel, TD_ROUND_UP, 5, true},
	{F_NUMERIC_NUMERIC_INT4, typmod_kernel, 0, 3, true},
	{F_INT2_NUMERIC, to_integer_kernel, 0, 3, true},
	{F_INT4_NUMERIC, to_integer_kernel, 0, 3, true},
	{F_INT8_NUMERIC, to_integer_kernel, 0, 3, true},
	{F_NUMERIC_INT2, from_integer_kernel, 0, 0, false},
	{F_NUMERIC_INT4, from_integer_kernel, 0, 0, false},
	{F_NUMERIC_INT8, from_integer_kernel, 0, 0, false},
	{F_FLOAT8_NUMERIC, to_float_kernel, 0, 3, true},
	{InvalidOid},
};
