/*
 * Conversion between numeric and scaled integers, without fmgr or intermediate forms.
 *
 * A scaled integer (value, scale) stands for value / 10^scale, and displays scale digits after
 * the point.  Numerics may have short headers, but must be neither compressed nor external.
 */
#ifndef TD_BASE_DECIMAL_H
#define TD_BASE_DECIMAL_H

#define TD_DECIMAL_MAX_DIGITS64 18
#define TD_DECIMAL_MAX_DIGITS128 38
#define TD_DECIMAL_MAX_SCALE 38

/* Room for any numeric written here, header included; a multiple of 4. */
#define TD_DECIMAL_SIZE64 20
#define TD_DECIMAL_SIZE128 32

extern const int64 td_decimal_powers64[TD_DECIMAL_MAX_DIGITS64 + 1];
extern const int128 td_decimal_powers128[TD_DECIMAL_MAX_DIGITS128 + 1];

/* The display scale, or -1 for NaN and the infinities. */
extern int td_decimal_scale(Datum numeric);

/*
 * The numeric times 10^scale, for a scale from 0 to TD_DECIMAL_MAX_SCALE.  False if it is not
 * finite, would lose a nonzero digit, or does not fit.  The most negative integer never results.
 */
extern bool td_decimal_to_int64(Datum numeric, int scale, int64 *value);
extern bool td_decimal_to_int128(Datum numeric, int scale, int128 *value);

/*
 * Writes the numeric, byte for byte as core would make it, to int-aligned memory of
 * TD_DECIMAL_SIZE64 or TD_DECIMAL_SIZE128 bytes, and returns it.
 */
extern Datum td_decimal_write_int64(int64 value, int scale, void *out);
extern Datum td_decimal_write_int128(int128 value, int scale, void *out);

/* The same, in the current memory context. */
extern Datum td_decimal_from_int64(int64 value, int scale);
extern Datum td_decimal_from_int128(int128 value, int scale);

/* For a numeric from another instance, which is not toasted: whether core could have made it. */
extern bool td_decimal_is_well_formed(Datum numeric);

#endif
