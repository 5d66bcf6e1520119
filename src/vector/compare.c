/*
 * Kernels for the six comparisons.
 */
#include "postgres.h"

#include "src/codec/simd.h"
#include "src/vector/term.h"

typedef struct Comparer
{
	TdComparison comparison;

	/* When one side is a constant: which the other is, and the range that it must lie in. */
	int variable;
	int range_scale; /* -1 until the range has been found */
	bool has_range;
	TdRange range;
} Comparer;

TD_KERNEL void
td_range_test(const TdRange *range, const int64 *values, int count, bool *passes)
{
	uint8 *restrict out = (uint8 *) passes;
	uint8 outside = range->outside;

	/* One signed comparison tests both ends, once the range starts at the least integer. */
	uint64 shift = (uint64) PG_INT64_MIN - (uint64) range->min;
	int64 last = (int64) ((uint64) range->max + shift);

	if (range->min > range->max)
		memset(passes, outside, count);
	else
		for (int i = 0; i < count; i++)
			out[i] = ((int64) ((uint64) values[i] + shift) <= last) ^ outside;
}

TD_KERNEL static void
compare_integers(TdCompareOp op, const TdVector *left, const TdVector *right, int count,
				 uint8 *restrict out)
{
	uint8 negated = op == TD_COMPARE_NE || op == TD_COMPARE_GE || op == TD_COMPARE_LE;

	if (op == TD_COMPARE_EQ || op == TD_COMPARE_NE)
		TD_FOR_PAIRS(int64, left, right, count, out[i] = (a == b) ^ negated);
	else if (op == TD_COMPARE_LT || op == TD_COMPARE_GE)
		TD_FOR_PAIRS(int64, left, right, count, out[i] = (a < b) ^ negated);
	else
		TD_FOR_PAIRS(int64, left, right, count, out[i] = (a > b) ^ negated);
}

static bool
find_range(const TdCall *call, Comparer *comparer)
{
	int fixed = 1 - comparer->variable;
	int scale = call->args[comparer->variable]->scale;

	if (comparer->range_scale != scale)
	{
		MemoryContext caller = MemoryContextSwitchTo(call->arena->context);
		TdComparison comparison =
			fixed == 1 ? comparer->comparison : td_comparison_commute(&comparer->comparison);

		comparer->has_range = td_comparison_range(
			&comparison, td_vector_datum(&call->term->args[fixed]->type, call->args[fixed], 0),
			scale, &comparer->range);
		comparer->range_scale = scale;
		MemoryContextSwitchTo(caller);
	}
	return comparer->has_range;
}

/* Integers and decimals. */
static TdVector *
number_kernel(const TdCall *call)
{
	Comparer *comparer = call->term->state;
	const TdVector *left = call->args[0];
	const TdVector *right = call->args[1];
	TdVector *result = td_call_result(call);
	bool *out = td_call_values(result);

	if (comparer->variable >= 0 && call->args[comparer->variable]->kind != TD_KIND_DATUM &&
		find_range(call, comparer))
	{
		td_range_test(&comparer->range, call->args[comparer->variable]->ints, call->count, out);
		return result;
	}
	if (!comparer->comparison.direct || left->kind == TD_KIND_DATUM || right->kind == TD_KIND_DATUM)
		return NULL;
	if (left->scale != right->scale)
	{
		int128 left_factor = td_decimal_powers64[Max(right->scale - left->scale, 0)];
		int128 right_factor = td_decimal_powers64[Max(left->scale - right->scale, 0)];
		TdCompareOp op = comparer->comparison.op;

		TD_FOR_PAIRS(int64, left, right, call->count, {
			int128 difference = a * left_factor - b * right_factor;

			out[i] = td_compare_holds(op, (difference > 0) - (difference < 0));
		});
	}
	else
		compare_integers(comparer->comparison.op, left, right, call->count, (uint8 *) out);
	return result;
}

TD_KERNEL static const TdVector *
float_ordinals(const TdCall *call, const TdVector *vector)
{
	int count = vector->form == TD_FORM_CONSTANT ? 1 : call->count;
	TdVector *ordinals = td_vector_copy(vector, call->arena);
	int64 *restrict out = td_arena_array(call->arena, int64, count);
	const double *restrict values = vector->floats;

	for (int i = 0; i < count; i++)
		out[i] = td_float_ordinal(values[i]);
	ordinals->ints = out;
	return ordinals;
}

static TdVector *
float_kernel(const TdCall *call)
{
	TdVector *result = td_call_result(call);
	uint8 *out = td_call_values(result);

	compare_integers(call->term->variant, float_ordinals(call, call->args[0]),
					 float_ordinals(call, call->args[1]), call->count, out);
	return result;
}

static TdVector *
bool_kernel(const TdCall *call)
{
	TdCompareOp op = call->term->variant;
	TdVector *result = td_call_result(call);
	bool *out = td_call_values(result);

	TD_FOR_PAIRS(uint8, call->args[0], call->args[1], call->count,
				 out[i] = td_compare_holds(op, a - b));
	return result;
}

/* Whether the first characters alone show that two strings differ, under any rule. */
static inline bool
starts_differently(const TdText *a, const TdText *b)
{
	unsigned char left = a->prefix[0];
	unsigned char right = b->prefix[0];

	return ((left ^ right) & ~0x20) != 0 && !IS_HIGHBIT_SET(left | right);
}

static TdVector *
text_kernel(const TdCall *call)
{
	const TdTextRule *rule = &((Comparer *) call->term->state)->comparison.text;
	const TdVector *left = call->args[0];
	const TdVector *right = call->args[1];
	TdCompareOp op = call->term->variant;
	bool negated = op == TD_COMPARE_NE;
	TdVector *result = td_call_result(call);
	bool *out = td_call_values(result);

	if (op != TD_COMPARE_EQ && op != TD_COMPARE_NE)
		TD_FOR_PAIRS(TdText, left, right, call->count,
					 out[i] = td_compare_holds(op, td_text_compare(rule, &a, &b)));
	else if (rule->trims)
		TD_FOR_PAIRS(TdText, left, right, call->count,
					 out[i] =
						 (!starts_differently(&a, &b) && td_text_equal(rule, &a, &b)) != negated);
	else
		TD_FOR_PAIRS(TdText, left, right, call->count,
					 out[i] = td_text_identical(&a, &b) != negated);
	return result;
}

bool
td_compare_bind(TdTerm *term, Oid opno)
{
	Comparer comparer = {.variable = -1, .range_scale = -1};
	const TdComparison *comparison = &comparer.comparison;
	TdKernelEntry entry = {.kernel = number_kernel, .cost = 1};

	if (!td_comparison_find(opno, term->collation, &comparer.comparison) ||
		term->args[0]->type.kind != comparison->kind ||
		term->args[1]->type.kind != comparison->kind)
		return false;
	if (td_term_is_constant(term->args[0]) != td_term_is_constant(term->args[1]))
		comparer.variable = td_term_is_constant(term->args[0]);
	entry.variant = comparison->op;
	if (comparison->kind == TD_KIND_BOOL)
		entry.kernel = bool_kernel;
	else if (comparison->kind == TD_KIND_FLOAT)
		entry.kernel = float_kernel;
	else if (comparison->kind == TD_KIND_TEXT)
	{
		entry.kernel = text_kernel;
		entry.cost = TD_COST_TEXT;
	}
	term->takes_wide_numerics = true;
	term->state = memcpy(palloc(sizeof(Comparer)), &comparer, sizeof(Comparer));
	return td_term_bind(term, &entry);
}
