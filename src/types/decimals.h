/*
 * Division and rounding of decimals as Teradata does them: a half goes to the even neighbour.
 */
#ifndef TD_TYPES_DECIMALS_H
#define TD_TYPES_DECIMALS_H

/* The divisor is not zero, and neither operand is the most negative integer. */
static inline int128
td_decimals_divide_even(int128 dividend, int128 divisor)
{
	int128 quotient = dividend / divisor;
	int128 rest = dividend % divisor;
	int128 below = rest < 0 ? -rest : rest;
	int128 above = (divisor < 0 ? -divisor : divisor) - below;

	if (below > above || (below == above && quotient % 2 != 0))
		quotient += (dividend < 0) != (divisor < 0) ? -1 : 1;
	return quotient;
}

#endif
