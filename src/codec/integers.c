/*
 * The choice among the encodings of integers, and the dictionary encoding.
 *
 * Packed values decode fastest, so another encoding has to save a good part of their size.
 */
#include "postgres.h"

#include "src/codec/integers.h"
#include "src/codec/simd.h"

#define MAX_ENTRY_BITS 13
#define SLOT_BITS (MAX_ENTRY_BITS + 2)
#define BLOCK_ROWS 2048

/* Below this many rows, fetching single entries beats decoding the dictionary. */
#define FEW_ROWS 8

typedef struct Entry
{
	int64 value;
	uint32 arrival;
} Entry;

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE Entry
#define ST_COMPARE(a, b) (((a)->value > (b)->value) - ((a)->value < (b)->value))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Numbers the distinct values in order of arrival.  Returns 0 if there are more than the limit. */
static uint32
collect_entries(const int64 *values, uint32 rows, uint32 limit, Entry *entries, int64 *codes)
{
	uint16 *slots = palloc0(sizeof(uint16) << SLOT_BITS);
	uint32 probes_left = 8 * rows;
	uint32 count = 0;

	for (uint32 row = 0; row < rows; row++)
	{
		uint64 slot = ((uint64) values[row] * UINT64CONST(0x9E3779B97F4A7C15)) >> (64 - SLOT_BITS);

		while (slots[slot] != 0 && entries[slots[slot] - 1].value != values[row] && --probes_left)
			slot = (slot + 1) & td_word_mask(SLOT_BITS);
		if (probes_left == 0 || (slots[slot] == 0 && count == limit))
		{
			count = 0;
			break;
		}
		if (slots[slot] == 0)
		{
			entries[count] = (Entry){values[row], count};
			slots[slot] = (uint16) ++count;
		}
		codes[row] = slots[slot] - 1;
	}
	pfree(slots);
	return count;
}

static int
round_width(int width, TdEffort effort)
{
	return effort == TD_EFFORT_ZSTD ? (int) TYPEALIGN(8, width) : width;
}

static void
write_dictionary(StringInfo out, Entry *entries, uint32 count, int64 *codes, uint32 rows,
				 TdEffort effort)
{
	int64 *sorted = palloc(sizeof(int64) * 2 * count);
	int64 *rank = sorted + count;
	TdFrame frame = {0, 1, round_width(td_word_width(count - 1), effort)};

	sort_entries(entries, count);
	for (uint32 i = 0; i < count; i++)
	{
		sorted[i] = entries[i].value;
		rank[entries[i].arrival] = i;
	}
	for (uint32 row = 0; row < rows; row++)
		codes[row] = rank[codes[row]];
	appendStringInfoChar(out, TD_INTEGERS_DICTIONARY);
	appendBinaryStringInfo(out, (const char *) &count, sizeof(count));
	td_packed_encode(out, sorted, count);
	td_packed_write(out, &frame, codes, rows);
	pfree(sorted);
}

/* Writes a dictionary if it takes less than the budget. */
static bool
try_dictionary(StringInfo out, const int64 *values, uint32 rows, int width, Size budget,
			   TdEffort effort)
{
	uint64 bits = Min(budget * 8 / rows, MAX_ENTRY_BITS);

	if (bits < 2)
		return false;

	Entry *entries = palloc(sizeof(Entry) << bits);
	int64 *codes = palloc(sizeof(int64) * rows);
	uint32 count = collect_entries(values, rows, 1U << bits, entries, codes);
	bool pays =
		count > 0 &&
		td_packed_size(width, count) + td_packed_size(td_word_width(count - 1), rows) < budget;

	if (pays)
		write_dictionary(out, entries, count, codes, rows, effort);
	pfree(entries);
	pfree(codes);
	return pays;
}

void
td_integers_encode(StringInfo out, const int64 *values, uint32 rows, int size, TdEffort effort)
{
	TdFrame frame = {PG_UINT64_MAX << (8 * size - 1), 1, 8 * size};

	if (effort != TD_EFFORT_NONE)
		frame = td_packed_frame(values, rows);
	if (effort != TD_EFFORT_NONE && frame.width > 0)
	{
		Size packed_size = td_packed_size(frame.width, rows);
		Size runs_size = td_runs_size(td_runs_count(values, rows), frame.width, rows);
		bool runs_pay = runs_size < packed_size / 2;

		if (try_dictionary(out, values, rows, frame.width,
						   runs_pay ? runs_size : packed_size * 2 / 3, effort))
			return;
		if (runs_pay)
		{
			appendStringInfoChar(out, TD_INTEGERS_RUNS);
			td_runs_encode(out, values, rows);
			return;
		}
		frame.width = round_width(frame.width, effort);
	}
	appendStringInfoChar(out, TD_INTEGERS_PACKED);
	td_packed_write(out, &frame, values, rows);
}

void
td_integers_constant(TdIntegers *integers, int64 value)
{
	*integers = (TdIntegers){
		.encoding = TD_INTEGERS_PACKED,
		.packed.frame = {(uint64) value, 1, 0},
	};
}

void
td_integers_open(TdIntegers *integers, TdSlice *input, uint32 rows)
{
	uint8 encoding;

	td_slice_read(input, &encoding, sizeof(encoding));
	*integers = (TdIntegers){.encoding = encoding, .context = CurrentMemoryContext};
	switch (encoding)
	{
		case TD_INTEGERS_PACKED:
			td_packed_open(&integers->packed, input, rows);
			break;
		case TD_INTEGERS_RUNS:
			integers->runs = palloc(sizeof(TdRuns));
			td_runs_open(integers->runs, input, rows);
			break;
		case TD_INTEGERS_DICTIONARY:
			td_slice_read(input, &integers->entry_count, sizeof(integers->entry_count));
			if (integers->entry_count == 0 || integers->entry_count > rows)
				td_source_corrupt(input->source, "the size of a dictionary is invalid");
			td_packed_open(&integers->entries, input, integers->entry_count);
			td_packed_open(&integers->packed, input, rows);
			break;
		default:
			td_source_corrupt(input->source, "integers have an unknown encoding");
	}
}

const int64 *
td_integers_dictionary(TdIntegers *integers)
{
	if (integers->dictionary == NULL)
	{
		uint32 count = integers->entry_count;
		int64 *entries = MemoryContextAlloc(integers->context, sizeof(int64) * count);

		td_packed_decode(&integers->entries, td_rows_range(0, count), sizeof(int64), entries);
		integers->dictionary = entries;
	}
	return integers->dictionary;
}

static TD_KERNEL uint16
greatest_code(const uint16 *codes, uint32 count)
{
	uint16 greatest = 0;

	for (uint32 i = 0; i < count; i++)
		greatest = Max(greatest, codes[i]);
	return greatest;
}

void
td_integers_check_codes(TdSource *source, const uint16 *codes, uint32 count, uint32 limit)
{
	if (greatest_code(codes, count) >= limit)
		td_source_corrupt(source, "a code lies outside its dictionary");
}

void
td_integers_codes(TdIntegers *integers, TdRows rows, uint16 *out)
{
	td_packed_decode(&integers->packed, rows, sizeof(uint16), out);
	td_integers_check_codes(integers->packed.bits.source, out, rows.count, integers->entry_count);
}

static pg_attribute_always_inline void
look_up(const int64 *dictionary, const uint16 *codes, uint32 count, int size, void *out)
{
	for (uint32 i = 0; i < count; i++)
		td_bitpack_put(out, size, i, dictionary[codes[i]]);
}

static void
decode_dictionary(TdIntegers *integers, TdRows rows, int size, char *out)
{
	uint16 codes[BLOCK_ROWS];

	for (uint32 done = 0; done < rows.count; done += BLOCK_ROWS, out += (Size) BLOCK_ROWS * size)
	{
		TdRows block = td_rows_part(rows, done, BLOCK_ROWS);

		td_integers_codes(integers, block, codes);
		if (rows.count < FEW_ROWS && integers->dictionary == NULL)
			for (uint32 i = 0; i < block.count; i++)
				td_bitpack_put(out, size, i, td_packed_get(&integers->entries, codes[i]));
		else if (size == sizeof(int64))
			look_up(td_integers_dictionary(integers), codes, block.count, sizeof(int64), out);
		else if (size == sizeof(int32))
			look_up(td_integers_dictionary(integers), codes, block.count, sizeof(int32), out);
		else
			look_up(td_integers_dictionary(integers), codes, block.count, size, out);
	}
}

void
td_integers_decode(TdIntegers *integers, TdRows rows, int size, void *out)
{
	if (integers->encoding == TD_INTEGERS_PACKED)
		td_packed_decode(&integers->packed, rows, size, out);
	else if (integers->encoding == TD_INTEGERS_RUNS)
		td_runs_decode(integers->runs, rows, size, out);
	else
		decode_dictionary(integers, rows, size, out);
}

int64
td_integers_get(TdIntegers *integers, uint32 row)
{
	int64 value = 0;

	if (integers->encoding == TD_INTEGERS_PACKED)
		return td_packed_get(&integers->packed, row);
	td_integers_decode(integers, td_rows_range(row, 1), sizeof(value), &value);
	return value;
}

/* How many entries lie below the value, or with `inclusive` not above it. */
static int64
count_entries_below(TdIntegers *integers, int64 value, bool inclusive)
{
	const int64 *entries = td_integers_dictionary(integers);
	uint32 low = 0;
	uint32 high = integers->entry_count;

	while (low < high)
	{
		uint32 middle = (low + high) / 2;

		if (entries[middle] < value || (inclusive && entries[middle] == value))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static TD_KERNEL void
values_between(const int64 *values, uint32 count, int64 low, int64 high, uint8 *out)
{
	for (uint32 start = 0; start < count; start += 64)
	{
		uint64 length = Min(count - start, 64);
		uint64 word = 0;

		for (uint64 i = 0; i < length; i++)
			word |= (uint64) ((values[start + i] >= low) & (values[start + i] <= high)) << i;
		td_word_store(out + start / 8, word);
	}
}

static void
runs_between(const TdRuns *runs, TdRows rows, int64 low, int64 high, uint8 *out)
{
	int64 values[BLOCK_ROWS];

	td_runs_decode(runs, rows, sizeof(int64), values);
	values_between(values, rows.count, low, high, out);
}

void
td_integers_between(TdIntegers *integers, uint32 first, uint32 count, int64 low, int64 high,
					uint64 *bits)
{
	uint8 inside[BLOCK_ROWS / 8] = {0};

	if (integers->encoding == TD_INTEGERS_DICTIONARY)
	{
		low = count_entries_below(integers, low, false);
		high = count_entries_below(integers, high, true) - 1;
	}
	for (uint32 done = 0; done < count; done += BLOCK_ROWS)
	{
		TdRows block = td_rows_part(td_rows_range(first, count), done, BLOCK_ROWS);

		if (integers->encoding == TD_INTEGERS_RUNS)
			runs_between(integers->runs, block, low, high, inside);
		else
			td_packed_between(&integers->packed, block.first, block.count, low, high, inside);
		for (uint32 i = 0; i < block.count; i += 64)
			*bits++ &= td_word_load(inside + i / 8) & td_word_mask((int) (block.count - i));
	}
}

const char *
td_integers_encoding_name(const TdIntegers *integers)
{
	if (integers->encoding == TD_INTEGERS_RUNS)
		return "run-length";
	if (integers->encoding == TD_INTEGERS_DICTIONARY)
		return "dictionary";
	return integers->packed.frame.width == 0 ? "constant" : "bit-packed";
}
