/*
 * Properties of the encodings.
 */
#include "postgres.h"

#include "varatt.h"

#include "src/codec/bloom.h"
#include "src/codec/integers.h"
#include "src/codec/strings.h"
#include "test/property/decoders.h"
#include "test/property/paged.h"
#include "test/property/property.h"
#include "test/property/samples.h"

#define READS_PER_CASE 6

/* Bit sets of the encodings that the round trips have met. */
static uint32 integer_encodings;
static uint32 string_encodings;

static TdSlice
paged_slice(const StringInfoData *encoded)
{
	return td_slice_whole(&paged_open(encoded->data, encoded->len, sample_page_size())->source);
}

static bool
decodes_rows(TdIntegers *integers, const int64 *values, TdRows rows)
{
	int size = 1 << sample_below(4);
	uint8 *decoded = palloc((Size) size * rows.count);
	uint8 *expected = palloc((Size) size * rows.count);

	for (uint32 i = 0; i < rows.count; i++)
		td_bitpack_put(expected, size, i, values[td_rows_at(rows, i)]);
	td_integers_decode(integers, rows, size, decoded);
	return memcmp(decoded, expected, (Size) size * rows.count) == 0;
}

static int64
sample_bound(const int64 *values, uint32 count)
{
	uint64 near = (uint64) values[sample_below(count)];

	return (int64) (sample_below(8) ? near + sample_below(3) - 1 : sample_word());
}

static bool
filters_rows(TdIntegers *integers, const int64 *values, uint32 count)
{
	uint32 first = sample_below(count);
	uint32 rows = sample_row_count(count - first);
	uint32 words = (rows + 63) / 64;
	int64 low = sample_below(8) ? sample_bound(values, count) : PG_INT64_MIN;
	int64 high = sample_below(8) ? sample_bound(values, count) : PG_INT64_MAX;
	uint64 before = sample_below(2) ? PG_UINT64_MAX : sample_word();
	uint64 *bits = palloc(sizeof(uint64) * words);

	for (uint32 i = 0; i < words; i++)
		bits[i] = before;
	td_integers_between(integers, first, rows, low, high, bits);
	for (uint32 i = 0; i < 64 * words; i++)
	{
		bool inside = i < rows && values[first + i] >= low && values[first + i] <= high;

		EXPECT((bits[i / 64] >> i % 64 & 1) == (inside & (before >> i % 64)));
	}
	return true;
}

static bool
integers_round_trip(void)
{
	uint32 count = sample_row_count(TD_CONTAINER_MAX_ROWS);
	int size = sample_below(2) ? (int) sizeof(int64) : 1 << sample_below(3);
	int64 *values = sample_integers(count, size);
	StringInfoData encoded;
	TdIntegers integers;

	initStringInfo(&encoded);
	td_integers_encode(&encoded, values, count, size,
					   sample_below(2) ? TD_EFFORT_AUTO : (TdEffort) sample_below(3));

	TdSlice input = paged_slice(&encoded);

	td_integers_open(&integers, &input, count);
	EXPECT(input.size == 0);
	integer_encodings |= 1 << integers.encoding;
	EXPECT(td_integers_get(&integers, count - 1) == values[count - 1]);
	for (int i = 0; i < READS_PER_CASE; i++)
	{
		EXPECT(decodes_rows(&integers, values, sample_rows(count)));
		EXPECT(filters_rows(&integers, values, count));
	}
	return true;
}

static bool
strings_round_trip(void)
{
	uint32 count = sample_row_count(TD_CONTAINER_MAX_ROWS);
	TdBytes *values = sample_strings(count);
	StringInfoData encoded;
	TdStrings strings;

	initStringInfo(&encoded);
	td_strings_encode(&encoded, values, count, TD_EFFORT_AUTO);

	TdSlice input = paged_slice(&encoded);

	td_strings_open(&strings, &input, count);
	EXPECT(input.size == 0);
	string_encodings |= 1 << strings.encoding;
	for (int read = 0; read < READS_PER_CASE; read++)
	{
		TdRows rows = sample_rows(count);
		TdStringPlacement placement = {4U << read % 2, VARHDRSZ * (read / 2 % 2)};
		Datum *decoded = palloc(sizeof(Datum) * rows.count);

		td_strings_decode(&strings, rows, placement, decoded);
		for (uint32 i = 0; i < rows.count; i++)
		{
			TdBytes value = values[td_rows_at(rows, i)];
			char *varlena = DatumGetPointer(decoded[i]);

			EXPECT((decoded[i] - placement.skew) % placement.align == 0);
			EXPECT(VARSIZE(varlena) == VARHDRSZ + value.size);
			EXPECT(memcmp(VARDATA(varlena), value.data, value.size) == 0);
		}
	}
	return true;
}

static bool
every_encoding_was_met(void)
{
	EXPECT(integer_encodings ==
		   (1 << TD_INTEGERS_PACKED | 1 << TD_INTEGERS_RUNS | 1 << TD_INTEGERS_DICTIONARY));
	EXPECT(string_encodings ==
		   (1 << TD_STRINGS_PLAIN | 1 << TD_STRINGS_SYMBOLS | 1 << TD_STRINGS_ZSTD));
	return true;
}

/* A day of timestamps in whole minutes needs 11 bits each. */
static bool
common_divisors_take_no_bits(void)
{
	int64 *values = palloc(sizeof(int64) * TD_CONTAINER_MAX_ROWS);

	for (uint32 i = 0; i < TD_CONTAINER_MAX_ROWS; i++)
		values[i] = INT64CONST(31622400000000) + sample_below(24 * 60) * INT64CONST(60000000);
	EXPECT(td_packed_frame(values, TD_CONTAINER_MAX_ROWS).width == 11);
	return true;
}

/* The hashes of a container lie close together. */
static bool
bloom_filters_have_few_false_answers(void)
{
	uint32 count = sample_row_count(TD_CONTAINER_MAX_ROWS);
	uint32 *hashes = palloc(sizeof(uint32) * count);
	uint32 trials = 10000;
	uint32 false_answers = 0;
	StringInfoData encoded;

	for (uint32 i = 0; i < count; i++)
		hashes[i] = 2 * (i * 512 + sample_below(512));
	initStringInfo(&encoded);
	td_bloom_encode(&encoded, hashes, count);

	TdSlice filter = td_slice_whole(&paged_open(encoded.data, encoded.len, 100)->source);

	for (uint32 i = 0; i < count; i++)
		EXPECT(td_bloom_may_hold(filter, hashes[i]));
	for (uint32 i = 0; i < trials; i++)
		false_answers += td_bloom_may_hold(filter, 2 * i + 1);
	EXPECT(false_answers < trials / 50);
	return true;
}

/* A decoder may accept damage, which the page checksums catch; it must not crash or hang. */
static bool
decoders_survive_damage(void)
{
	for (const Decoder *decoder = decoders; decoder->name != NULL; decoder++)
	{
		StringInfoData input;

		initStringInfo(&input);
		decoder_make_input(decoder, &input);
		EXPECT(decoder_run(decoder, (const uint8 *) input.data, input.len));
		EXPECT(!decoder_run(decoder, (const uint8 *) input.data, 8));
		for (int i = 0; i < READS_PER_CASE; i++)
		{
			uint32 position = sample_row_count(input.len) - 1;

			input.data[position] = (char) sample_word();
			decoder_run(decoder, (const uint8 *) input.data, input.len);
		}
	}
	return true;
}

void
check_codecs(void)
{
	check_property("integers round-trip", integers_round_trip, 1500);
	check_property("strings round-trip", strings_round_trip, 200);
	check_property("every encoding was met", every_encoding_was_met, 1);
	check_property("common divisors take no bits", common_divisors_take_no_bits, 1);
	check_property("Bloom filters have few false answers", bloom_filters_have_few_false_answers,
				   30);
	check_property("decoders survive damage", decoders_survive_damage, 60);
}
