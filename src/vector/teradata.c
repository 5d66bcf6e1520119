/*
 * Kernels for the functions that statements in Teradata's dialect are translated to.  These have no
 * fixed OIDs, so they are known by their C symbols.
 */
#include "postgres.h"

#include "access/transam.h"

#include "src/types/decimals.h"
#include "src/vector/term.h"

static TdVector *
round_even_kernel(const TdCall *call)
{
	if (call->args[1]->form != TD_FORM_CONSTANT)
		return NULL;
	return td_decimal_rescale(call, (int) call->args[1]->ints[0], TD_ROUND_HALF_EVEN);
}

/* The quotient at a given scale, with halves going to the even neighbour. */
static TdVector *
divide_kernel(const TdCall *call)
{
	const TdVector *left = call->args[0];
	const TdVector *right = call->args[1];
	int64 scale = call->args[2]->ints[0];
	int64 shift = scale + right->scale - left->scale;
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	if (call->args[2]->form != TD_FORM_CONSTANT || scale < 0 || scale > TD_DECIMAL_SCALE_LIMIT ||
		shift > TD_DECIMAL_MAX_DIGITS64)
		return NULL;

	TdVector *small = td_decimal_quotient(call, (int) scale, TD_ROUND_HALF_EVEN);

	if (small != NULL)
		return small;

	int128 left_factor = td_decimal_powers64[Max(shift, 0)];
	int128 right_factor = td_decimal_powers64[Max(-shift, 0)];

	TD_FOR_PAIRS(int64, left, right, call->count, {
		int128 quotient =
			b == 0 ? PG_INT64_MAX : td_decimals_divide_even(a * left_factor, b * right_factor);

		if ((quotient >= PG_INT64_MAX || quotient <= -PG_INT64_MAX) && !td_call_is_null(call, i))
			return NULL;
		out[i] = (int64) quotient;
	});
	result->scale = (int) scale;
	return result;
}

/* The check that a string fits so many characters, which one of as few bytes passes. */
static TdVector *
fit_text_kernel(const TdCall *call)
{
	if (call->args[1]->form != TD_FORM_CONSTANT)
		return NULL;
	for (int i = 0; i < call->count; i++)
		if (call->args[0]->texts[i].length > call->args[1]->ints[0])
			return NULL;
	return td_vector_copy(call->args[0], call->arena);
}

bool
td_teradata_bind(TdTerm *term)
{
	static const struct
	{
		const char *symbol;
		TdKernelEntry entry;
	} kernels[] = {
		{"td_decimals_round_even", {InvalidOid, round_even_kernel, 0, 5, true}},
		{"td_decimals_divide", {InvalidOid, divide_kernel, 0, TD_COST_TEXT, true}},
		{"td_text_fit", {InvalidOid, fit_text_kernel, 0, 1, true}},
	};
	char *library = NULL;
	char *symbol = NULL;

	if (term->function >= FirstNormalObjectId)
		fmgr_symbol(term->function, &library, &symbol);
	for (size_t k = 0; library != NULL && k < lengthof(kernels); k++)
		if (strcmp(symbol, kernels[k].symbol) == 0)
			return td_term_bind(term, &kernels[k].entry);
	return false;
}
