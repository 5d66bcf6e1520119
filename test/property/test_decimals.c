/*
 * Properties of scaled integers.  The regression tests compare their bytes with core's.
 */
#include "postgres.h"

#include "varatt.h"

#include "src/base/decimal.h"
#include "test/property/property.h"
#include "test/property/samples.h"

static int128
sample_decimal(void)
{
	uint128 bits = (uint128) sample_word() << 64;
	int128 value = (int128) (bits | sample_word()) >> (1 + sample_below(127));

	return value - value % td_decimal_powers128[sample_below(2) ? 0 : sample_below(20)];
}

static bool
decimals_round_trip(void)
{
	int128 value = sample_decimal();
	int scale = (int) sample_below(TD_DECIMAL_MAX_SCALE + 1);
	Datum numeric = td_decimal_from_int128(value, scale);
	bool is_narrow = value > PG_INT64_MIN && value <= PG_INT64_MAX;
	int128 wide;
	int64 narrow;

	EXPECT(VARSIZE(DatumGetPointer(numeric)) <=
		   (is_narrow ? TD_DECIMAL_SIZE64 : TD_DECIMAL_SIZE128));
	EXPECT(td_decimal_scale(numeric) == scale);
	EXPECT(td_decimal_to_int128(numeric, scale, &wide) && wide == value);
	EXPECT(td_decimal_to_int64(numeric, scale, &narrow) == is_narrow);
	EXPECT(!is_narrow || narrow == value);
	return true;
}

static bool
rescaling_is_exact_or_refused(void)
{
	int128 value = sample_decimal();
	int from = (int) sample_below(TD_DECIMAL_MAX_SCALE + 1);
	int to = (int) sample_below(TD_DECIMAL_MAX_SCALE + 1);
	int128 power = td_decimal_powers128[abs(to - from)];
	int128 expected = value / power;
	bool exact = to < from ? value % power == 0 : !__builtin_mul_overflow(value, power, &expected);
	int128 result;

	EXPECT(td_decimal_to_int128(td_decimal_from_int128(value, from), to, &result) == exact);
	EXPECT(!exact || result == expected);
	return true;
}

void
check_decimals(void)
{
	check_property("decimals round-trip", decimals_round_trip, 100000);
	check_property("rescaling is exact or refused", rescaling_is_exact_or_refused, 100000);
}
