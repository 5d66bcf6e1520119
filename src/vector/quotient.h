/*
 * Core's numeric division, digit for digit, on scaled integers.
 */
#ifndef TD_VECTOR_QUOTIENT_H
#define TD_VECTOR_QUOTIENT_H

/* The divisor must not be zero.  The result is a numeric in the current memory context. */
extern Datum td_numeric_quotient(int128 dividend, int dividend_scale, int64 divisor,
								 int divisor_scale);

#endif
