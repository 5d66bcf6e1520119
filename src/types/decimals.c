/*
 * tdext.decimal_divide() and tdext.round_even(), in integers where the operands allow it.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "src/base/decimal.h"
#include "src/types/decimals.h"

PG_FUNCTION_INFO_V1(td_decimals_divide);
PG_FUNCTION_INFO_V1(td_decimals_round_even);

static int
compare(Datum left, Datum right)
{
	return DatumGetInt32(DirectFunctionCall2(numeric_cmp, left, right));
}

static Datum
multiply(Datum left, Datum right)
{
	return DirectFunctionCall2(numeric_mul, left, right);
}

static Datum
divide_numerics(Datum dividend, Datum divisor, int scale)
{
	Datum zero = td_decimal_from_int64(0, 0);
	Datum two = td_decimal_from_int64(2, 0);
	Datum scaled = multiply(dividend, td_decimal_from_int128(td_decimal_powers128[scale], 0));
	Datum quotient = DirectFunctionCall2(numeric_div_trunc, scaled, divisor);
	Datum rest =
		DirectFunctionCall1(numeric_abs, DirectFunctionCall2(numeric_mod, scaled, divisor));
	int past_half = compare(multiply(rest, two), DirectFunctionCall1(numeric_abs, divisor));

	if (past_half > 0 ||
		(past_half == 0 && compare(DirectFunctionCall2(numeric_mod, quotient, two), zero) != 0))
	{
		bool negative = (compare(dividend, zero) < 0) != (compare(divisor, zero) < 0);

		quotient =
			DirectFunctionCall2(numeric_add, quotient, td_decimal_from_int64(negative ? -1 : 1, 0));
	}
	return multiply(quotient, td_decimal_from_int64(1, scale));
}

static Datum
divide(Datum dividend, Datum divisor, int scale)
{
	if (scale < 0 || scale > TD_DECIMAL_MAX_SCALE)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("scale must be from 0 to %d", TD_DECIMAL_MAX_SCALE)));
	if (td_decimal_scale(dividend) < 0 || td_decimal_scale(divisor) < 0)
		return DirectFunctionCall2(numeric_div, dividend, divisor);

	/* Scales at which the two integers' quotient has the wanted scale. */
	int upper_scale = Max(td_decimal_scale(dividend), td_decimal_scale(divisor) + scale);
	int128 upper;
	int128 lower;

	if (upper_scale > TD_DECIMAL_MAX_SCALE ||
		!td_decimal_to_int128(dividend, upper_scale, &upper) ||
		!td_decimal_to_int128(divisor, upper_scale - scale, &lower) || lower == 0)
		return divide_numerics(dividend, divisor, scale);
	return td_decimal_from_int128(td_decimals_divide_even(upper, lower), scale);
}

Datum
td_decimals_divide(PG_FUNCTION_ARGS)
{
	return divide(NumericGetDatum(PG_GETARG_NUMERIC(0)), NumericGetDatum(PG_GETARG_NUMERIC(1)),
				  PG_GETARG_INT32(2));
}

Datum
td_decimals_round_even(PG_FUNCTION_ARGS)
{
	return divide(NumericGetDatum(PG_GETARG_NUMERIC(0)), td_decimal_from_int64(1, 0),
				  PG_GETARG_INT32(1));
}
