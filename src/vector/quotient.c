/*
 * Numeric division in 128 bits.  Core picks a quotient's scale from the leading digits of both
 * operands in base 10000, to give it at least 16 significant digits; this picks the same.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/fmgrprotos.h"

#include "src/base/decimal.h"
#include "src/vector/quotient.h"

#define QUOTIENT_DIGITS 16
#define DIGITS_PER_WORD 4

/* Dividends from this power of ten up go to core. */
#define WIDE_DIGITS 32

/* The weight and first digit, in base 10000, of a non-negative scaled integer. */
static inline void
leading_word(uint128 value, int scale, int *weight, int *word)
{
	int padding = (DIGITS_PER_WORD - scale % DIGITS_PER_WORD) % DIGITS_PER_WORD;
	int digits = 0;

	value *= td_decimal_powers64[padding];
	while (value >= (uint128) td_decimal_powers128[digits + DIGITS_PER_WORD])
		digits += DIGITS_PER_WORD;
	*weight = value == 0 ? 0 : (digits - scale - padding) / DIGITS_PER_WORD;
	*word = (int) (value >> 64 == 0 ? (uint64) value / (uint64) td_decimal_powers128[digits]
									: value / (uint128) td_decimal_powers128[digits]);
}

Datum
td_numeric_quotient(int128 dividend, int dividend_scale, int64 divisor, int divisor_scale)
{
	uint128 top = dividend < 0 ? -dividend : dividend;
	uint128 bottom = divisor < 0 ? -(int128) divisor : divisor;
	int weights[2];
	int words[2];

	if (top < (uint128) td_decimal_powers128[WIDE_DIGITS])
	{
		leading_word(top, dividend_scale, &weights[0], &words[0]);
		leading_word(bottom, divisor_scale, &weights[1], &words[1]);

		int weight = weights[0] - weights[1] - (words[0] <= words[1]);
		int scale =
			Max(QUOTIENT_DIGITS - weight * DIGITS_PER_WORD, Max(dividend_scale, divisor_scale));
		int shift = scale - dividend_scale + divisor_scale;

		if (scale <= TD_DECIMAL_MAX_SCALE && shift <= TD_DECIMAL_MAX_DIGITS128 &&
			top < (uint128) td_decimal_powers128[TD_DECIMAL_MAX_DIGITS128 - shift])
		{
			int128 value = (int128) ((top * td_decimal_powers128[shift] + bottom / 2) / bottom);

			return td_decimal_from_int128((dividend < 0) != (divisor < 0) ? -value : value, scale);
		}
	}
	return DirectFunctionCall2(numeric_div, td_decimal_from_int128(dividend, dividend_scale),
							   td_decimal_from_int64(divisor, divisor_scale));
}
