/*
 * Conversion between numeric and scaled integers.
 *
 * numeric.c keeps its layout private, but pg_upgrade fixes it: a 16-bit header (in the long form
 * followed by a 16-bit weight), then base-10000 digits with no zeros at either end.
 */
#include "postgres.h"

#include "varatt.h"

#include "src/base/decimal.h"

#define BASE 10000
#define BASE_DIGITS 4

#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000
#define PLUS_INFINITY 0xD000
#define MINUS_INFINITY 0xF000
#define LONG_SCALE_MASK 0x3FFF
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MASK 0x3F
#define SHORT_WEIGHT_SIGN 0x40
#define SHORT_WEIGHT_MASK 0x3F

/* 39 decimal digits, split at any point. */
#define MAX_BASE_DIGITS 11

#define E18 INT64CONST(1000000000000000000)
#define SIX_POWERS(first)                                                                          \
	(first), (first) *10, (first) *100, (first) *1000, (first) *10000, (first) *100000
#define EIGHTEEN_POWERS(first)                                                                     \
	SIX_POWERS(first), SIX_POWERS((first) *1000000), SIX_POWERS((first) *1000000 * 1000000)

const int64 td_decimal_powers64[] = {EIGHTEEN_POWERS(INT64CONST(1)), E18};
const int128 td_decimal_powers128[] = {
	EIGHTEEN_POWERS((int128) 1), EIGHTEEN_POWERS((int128) E18), (int128) E18 *E18,
	(int128) E18 *E18 * 10,		 (int128) E18 *E18 * 100,
};

typedef struct Parts
{
	const char *digits; /* not aligned */
	int count;
	int weight; /* the first digit counts BASE^weight */
	int scale;
	bool negative;
} Parts;

static inline uint16
word_at(const char *words, int index)
{
	uint16 word;

	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

static inline bool
take_apart(Datum numeric, Parts *parts)
{
	const char *words = VARDATA_ANY(DatumGetPointer(numeric));
	int count = (int) (VARSIZE_ANY_EXHDR(DatumGetPointer(numeric)) / sizeof(uint16));
	uint16 header = word_at(words, 0);
	int header_words = 1;

	if ((header & FORM_MASK) == FORM_SPECIAL)
		return false;
	if ((header & FORM_MASK) == FORM_SHORT)
	{
		parts->negative = (header & SHORT_NEGATIVE) != 0;
		parts->scale = (header >> SHORT_SCALE_SHIFT) & SHORT_SCALE_MASK;
		parts->weight = (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN);
	}
	else
	{
		parts->negative = (header & FORM_MASK) == FORM_NEGATIVE;
		parts->scale = header & LONG_SCALE_MASK;
		parts->weight = (int16) word_at(words, 1);
		header_words = 2;
	}
	parts->digits = words + header_words * sizeof(uint16);
	parts->count = count - header_words;
	return true;
}

bool
td_decimal_is_well_formed(Datum numeric)
{
	Size size = VARSIZE_ANY_EXHDR(DatumGetPointer(numeric));
	Parts parts;

	if (size < sizeof(uint16) || size % sizeof(uint16) != 0)
		return false;

	uint16 header = word_at(VARDATA_ANY(DatumGetPointer(numeric)), 0);

	if (header < FORM_SHORT && size < 2 * sizeof(uint16))
		return false;
	if (!take_apart(numeric, &parts))
		return header == FORM_SPECIAL || header == PLUS_INFINITY || header == MINUS_INFINITY;
	for (int i = 0; i < parts.count; i++)
		if (word_at(parts.digits, i) >= BASE)
			return false;
	return parts.count == 0 ||
		   (word_at(parts.digits, 0) != 0 && word_at(parts.digits, parts.count - 1) != 0 &&
			(parts.count - parts.weight - 2) * BASE_DIGITS < parts.scale);
}

/* Drops the last places of a digit; constant divisors compile to multiplications. */
static inline uint32
drop_places(uint32 digit, int places)
{
	return places == 1 ? digit / 10 : places == 2 ? digit / 100 : digit / 1000;
}

int
td_decimal_scale(Datum numeric)
{
	Parts parts;

	return take_apart(numeric, &parts) ? parts.scale : -1;
}

/* The two widths differ only in their type, and the narrow one is much faster. */
#define DEFINE_TO_INTEGER(name, type, powers, max_digits)                                          \
	bool name(Datum numeric, int scale, type *value)                                               \
	{                                                                                              \
		Parts parts;                                                                               \
		type sum = 0;                                                                              \
                                                                                                   \
		if (!take_apart(numeric, &parts))                                                          \
			return false;                                                                          \
		if (parts.count == 0)                                                                      \
		{                                                                                          \
			*value = 0;                                                                            \
			return true;                                                                           \
		}                                                                                          \
                                                                                                   \
		/* The last digit counts 10^shift units of the result. */                                  \
		int shift = (parts.weight - parts.count + 1) * BASE_DIGITS + scale;                        \
		uint32 last = word_at(parts.digits, parts.count - 1);                                      \
		int places = BASE_DIGITS;                                                                  \
                                                                                                   \
		if (shift <= -BASE_DIGITS || shift > (max_digits))                                         \
			return false;                                                                          \
		if (shift < 0)                                                                             \
		{                                                                                          \
			uint32 kept = drop_places(last, -shift);                                               \
                                                                                                   \
			if (kept * td_decimal_powers64[-shift] != last)                                        \
				return false;                                                                      \
			last = kept;                                                                           \
			places += shift;                                                                       \
			shift = 0;                                                                             \
		}                                                                                          \
		for (int i = 0; i < parts.count - 1; i++)                                                  \
			if (__builtin_mul_overflow(sum, BASE, &sum) ||                                         \
				__builtin_add_overflow(sum, word_at(parts.digits, i), &sum))                       \
				return false;                                                                      \
		if (__builtin_mul_overflow(sum, td_decimal_powers64[places], &sum) ||                      \
			__builtin_add_overflow(sum, last, &sum) ||                                             \
			__builtin_mul_overflow(sum, (powers)[shift], &sum))                                    \
			return false;                                                                          \
		*value = parts.negative ? -sum : sum;                                                      \
		return true;                                                                               \
	}

DEFINE_TO_INTEGER(td_decimal_to_int64, int64, td_decimal_powers64, TD_DECIMAL_MAX_DIGITS64)
DEFINE_TO_INTEGER(td_decimal_to_int128, int128, td_decimal_powers128, TD_DECIMAL_MAX_DIGITS128)

/* Takes digits with the least significant first; the first holds the last displayed place. */
static inline Datum
put_together(const uint16 *digits, int count, int scale, bool negative, void *out)
{
	uint16 *words = (uint16 *) ((char *) out + VARHDRSZ);
	int weight = count - 1 - (scale + BASE_DIGITS - 1) / BASE_DIGITS;
	int lowest = 0;

	Assert(scale >= 0 && scale <= TD_DECIMAL_MAX_SCALE);
	while (lowest < count && digits[lowest] == 0)
		lowest++;
	if (lowest == count)
		weight = 0;
	*words++ = FORM_SHORT | (negative ? SHORT_NEGATIVE : 0) | scale << SHORT_SCALE_SHIFT |
			   (weight & (SHORT_WEIGHT_SIGN | SHORT_WEIGHT_MASK));
	for (int i = count - 1; i >= lowest; i--)
		*words++ = digits[i];
	SET_VARSIZE(out, (char *) words - (char *) out);
	return PointerGetDatum(out);
}

Datum
td_decimal_write_int64(int64 value, int scale, void *out)
{
	uint64 rest = value < 0 ? -(uint64) value : (uint64) value;
	uint16 digits[MAX_BASE_DIGITS];
	int places = scale % BASE_DIGITS;
	int count = 0;

	if (places > 0)
	{
		uint64 high = places == 1 ? rest / 10 : places == 2 ? rest / 100 : rest / 1000;
		uint64 low = rest - high * td_decimal_powers64[places];

		digits[count++] = (uint16) (low * td_decimal_powers64[BASE_DIGITS - places]);
		rest = high;
	}
	for (; rest > 0; rest /= BASE)
		digits[count++] = (uint16) (rest % BASE);
	return put_together(digits, count, scale, value < 0, out);
}

Datum
td_decimal_write_int128(int128 value, int scale, void *out)
{
	if (value == (int64) value)
		return td_decimal_write_int64((int64) value, scale, out);

	uint128 rest = value < 0 ? -(uint128) value : (uint128) value;
	uint16 digits[MAX_BASE_DIGITS];
	int places = scale % BASE_DIGITS;
	int count = 0;

	if (places > 0)
	{
		uint64 low = (uint64) (rest % td_decimal_powers64[places]);

		digits[count++] = (uint16) (low * td_decimal_powers64[BASE_DIGITS - places]);
		rest /= td_decimal_powers64[places];
	}
	for (; rest > 0; rest /= BASE)
		digits[count++] = (uint16) (rest % BASE);
	return put_together(digits, count, scale, value < 0, out);
}

Datum
td_decimal_from_int64(int64 value, int scale)
{
	return td_decimal_write_int64(value, scale, palloc(TD_DECIMAL_SIZE64));
}

Datum
td_decimal_from_int128(int128 value, int scale)
{
	return td_decimal_write_int128(value, scale, palloc(TD_DECIMAL_SIZE128));
}
