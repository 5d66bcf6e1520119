/*
 * Reshaping vectors and batches, whatever their type.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "src/codec/simd.h"
#include "src/vector/vector.h"

#define TIMES_4(x) x, x, x, x
#define TIMES_1024(x) TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(x)))))

StaticAssertDecl(TD_BATCH_ROWS == 1024, "the array of true flags must be as long as a batch");
StaticAssertDecl(sizeof(Datum) == 8 && sizeof(TdText) == 16, "vectors need a 64-bit platform");

static const bool all_true[TD_BATCH_ROWS] = {TIMES_1024(true)};
const bool *const td_all_true = all_true;
const bool td_all_false[TD_BATCH_ROWS] = {false};

TdVector *
td_vector_wrap(TdKind kind, const void *values, int count, TdArena *arena)
{
	TdVector *vector = td_arena_alloc(arena, sizeof(TdVector));

	*vector = (TdVector){
		.kind = kind, .count = count, .values = values, .min = PG_INT64_MIN, .max = PG_INT64_MAX};
	return vector;
}

TdVector *
td_vector_copy(const TdVector *vector, TdArena *arena)
{
	TdVector *copy = td_arena_alloc(arena, sizeof(TdVector));

	*copy = *vector;
	return copy;
}

const TdVector *
td_vector_repeat(const TdVector *vector, int count, TdArena *arena)
{
	TdVector *constant;

	if (vector->form == TD_FORM_DICTIONARY)
		vector = td_vector_flatten(vector, arena);
	constant = td_vector_copy(vector, arena);
	constant->form = TD_FORM_CONSTANT;
	constant->count = count;
	constant->nulls = td_vector_is_null(vector, 0) ? all_true : NULL;
	return constant;
}

#define GATHER(type)                                                                               \
	_Pragma("GCC unroll 4") for (int i = 0; i < count; i++)((type *) out)[i] =                     \
		((const type *) values)[rows[i]]

void *
td_values_take(const void *restrict values, Size size, const TdRow *restrict rows, int count,
			   TdArena *arena)
{
	void *restrict out = td_arena_alloc(arena, size * count);

	if (size == 8)
		GATHER(uint64);
	else if (size == 16)
		GATHER(TdText);
	else if (size == 2)
		GATHER(uint16);
	else
		GATHER(uint8);
	return out;
}

TD_KERNEL static void *
repeat_value(const void *restrict value, Size size, int count, TdArena *arena)
{
	void *restrict out = td_arena_alloc(arena, size * count);

	if (size == 1)
		memset(out, *(const uint8 *) value, count);
	else if (size == 8)
		for (int i = 0; i < count; i++)
			((uint64 *) out)[i] = *(const uint64 *) value;
	else
		for (int i = 0; i < count; i++)
			((TdText *) out)[i] = *(const TdText *) value;
	return out;
}

const TdVector *
td_vector_flatten(const TdVector *vector, TdArena *arena)
{
	Size size = td_kind_size(vector->kind);
	int count = vector->count;
	TdVector *flat;

	if (vector->form == TD_FORM_FLAT)
		return vector;
	flat = td_vector_copy(vector, arena);
	flat->form = TD_FORM_FLAT;
	if (vector->form == TD_FORM_CONSTANT)
	{
		flat->values = repeat_value(vector->values, size, count, arena);
		if (vector->dscales != NULL)
			flat->dscales = repeat_value(vector->dscales, 1, count, arena);
		return flat;
	}
	flat->values = td_values_take(vector->values, size, vector->codes, count, arena);
	if (vector->dscales != NULL)
		flat->dscales = td_values_take(vector->dscales, 1, vector->codes, count, arena);
	return flat;
}

const TdVector *
td_vector_pad(const TdVector *vector, TdArena *arena)
{
	vector = td_vector_flatten(vector, arena);
	if (vector->padded)
		return vector;

	TdVector *padded = td_vector_copy(vector, arena);
	TdText *texts = td_arena_array(arena, TdText, vector->count);
	Size total = 0;

	for (int i = 0; i < vector->count; i++)
		total += vector->texts[i].length;

	char *space = td_arena_alloc(arena, total);

	for (int i = 0; i < vector->count; i++)
	{
		texts[i] = vector->texts[i];
		if (td_text_is_inline(&texts[i]))
			continue;
		texts[i].pointer = memcpy(space, texts[i].pointer, texts[i].length);
		space += texts[i].length;
	}
	padded->texts = texts;
	padded->padded = true;
	return padded;
}

TD_KERNEL static void
find_bounds(const int64 *restrict values, const bool *restrict nulls, int count, int64 *min,
			int64 *max)
{
	int64 low = PG_INT64_MAX;
	int64 high = PG_INT64_MIN;

	if (nulls == NULL)
		for (int i = 0; i < count; i++)
		{
			low = Min(low, values[i]);
			high = Max(high, values[i]);
		}
	else
		for (int i = 0; i < count; i++)
		{
			int64 skip = -(int64) ((const uint8 *) nulls)[i];
			int64 for_low = (values[i] & ~skip) | (PG_INT64_MAX & skip);
			int64 for_high = (values[i] & ~skip) | (PG_INT64_MIN & skip);

			low = Min(low, for_low);
			high = Max(high, for_high);
		}
	*min = low;
	*max = high;
}

const TdVector *
td_vector_measure(const TdVector *vector, TdArena *arena)
{
	TdVector *measured = td_vector_copy(vector, arena);

	if (vector->form == TD_FORM_CONSTANT)
		find_bounds(vector->ints, vector->nulls, 1, &measured->min, &measured->max);
	else
		find_bounds(td_vector_flatten(vector, arena)->ints, vector->nulls, vector->count,
					&measured->min, &measured->max);
	return measured;
}

const TdVector *
td_vector_take(const TdVector *vector, const TdRow *rows, int count, TdArena *arena)
{
	TdVector *taken = td_vector_copy(vector, arena);

	taken->count = count;
	if (vector->form == TD_FORM_CONSTANT)
		return taken;
	if (vector->nulls != NULL)
		taken->nulls = td_values_take(vector->nulls, 1, rows, count, arena);
	if (vector->form == TD_FORM_DICTIONARY)
	{
		taken->codes = td_values_take(vector->codes, sizeof(TdRow), rows, count, arena);
		return taken;
	}
	taken->values = td_values_take(vector->values, td_kind_size(vector->kind), rows, count, arena);
	if (vector->dscales != NULL)
		taken->dscales = td_values_take(vector->dscales, 1, rows, count, arena);
	return taken;
}

TD_KERNEL const bool *
td_flags_or(const bool *a, const bool *b, int count, TdArena *arena)
{
	uint8 *restrict out;

	if (a == NULL || b == NULL)
		return a == NULL ? b : a;
	out = td_arena_alloc(arena, count);
	for (int i = 0; i < count; i++)
		out[i] = ((const uint8 *) a)[i] | ((const uint8 *) b)[i];
	return (const bool *) out;
}

TD_KERNEL const bool *
td_flags_not(const bool *flags, int count, TdArena *arena)
{
	uint8 *restrict out = td_arena_alloc(arena, count);

	for (int i = 0; i < count; i++)
		out[i] = ((const uint8 *) flags)[i] ^ 1;
	return (const bool *) out;
}

TD_KERNEL const bool *
td_flags_and(const bool *a, const bool *b, int count, TdArena *arena)
{
	uint8 *restrict out = td_arena_alloc(arena, count);

	for (int i = 0; i < count; i++)
		out[i] = ((const uint8 *) a)[i] & ((const uint8 *) b)[i];
	return (const bool *) out;
}

TD_KERNEL int
td_flags_count(const bool *flags, int count)
{
	uint16 total = 0;

	for (int i = 0; i < count; i++)
		total += ((const uint8 *) flags)[i];
	return total;
}

const TdVector *
td_vector_add_nulls(const TdVector *vector, const bool *nulls, TdArena *arena)
{
	TdVector *result;

	if (nulls == NULL)
		return vector;
	result = td_vector_copy(td_vector_flatten(vector, arena), arena);
	result->nulls = td_flags_or(vector->nulls, nulls, vector->count, arena);
	return result;
}

uint64
td_vector_new_dictionary_id(void)
{
	static uint64 last_id = 0;

	return ++last_id;
}

TdBatch *
td_batch_create(int width, int count, TdArena *arena)
{
	TdBatch *batch = td_arena_alloc(arena, sizeof(TdBatch) + width * sizeof(TdVector *));

	batch->count = count;
	batch->width = width;
	batch->columns = (const TdVector **) (batch + 1);
	memset(batch + 1, 0, width * sizeof(TdVector *));
	return batch;
}

TdBatch *
td_batch_take(const TdBatch *batch, const TdRow *rows, int count, TdArena *arena)
{
	TdBatch *taken = td_batch_create(batch->width, count, arena);

	for (int i = 0; i < batch->width; i++)
		if (batch->columns[i] != NULL)
			taken->columns[i] = td_vector_take(batch->columns[i], rows, count, arena);
	return taken;
}

/* For each value of a byte, the positions of its set bits. */
static TdRow bit_positions[256][8];

static void
fill_bit_positions(void)
{
	for (int byte = 0; byte < 256; byte++)
		for (int bit = 0, found = 0; bit < 8; bit++)
			if (byte & (1 << bit))
				bit_positions[byte][found++] = bit;
}

/* Writes eight rows, of which as many are meant as the byte has bits set. */
static inline int
list_byte(uint8 byte, TdRow first, TdRow *restrict rows)
{
	typedef TdRow EightRows __attribute__((vector_size(16)));
	EightRows positions;

	memcpy(&positions, bit_positions[byte], sizeof(positions));
	positions += first;
	memcpy(rows, &positions, sizeof(positions));
	return pg_number_of_ones[byte];
}

int
td_rows_from_flags(const bool *flags, int count, TdRow *rows)
{
	int found = 0;
	int i = 0;

	if (unlikely(bit_positions[2][0] == 0))
		fill_bit_positions();
#ifndef WORDS_BIGENDIAN
	for (; i + 8 <= count; i += 8)
	{
		uint64 eight;

		/* The multiplication moves the low bit of each byte into the top byte. */
		memcpy(&eight, flags + i, 8);
		found += list_byte((eight * UINT64CONST(0x0102040810204080)) >> 56, i, rows + found);
	}
#endif
	for (; i < count; i++)
	{
		rows[found] = i;
		found += flags[i];
	}
	return found;
}

int
td_rows_from_bits(const uint64 *bits, int words, int first, TdRow *rows)
{
	int found = 0;

	if (unlikely(bit_positions[2][0] == 0))
		fill_bit_positions();
	for (int i = 0; i < words; i++, first += 64)
	{
		uint64 word = bits[i];

		/* A word with few bits is quicker bit by bit. */
		uint64 rest = word & (word - 1);

		if (word == 0)
			continue;
		if ((rest & (rest - 1)) == 0)
		{
			rows[found++] = first + pg_rightmost_one_pos64(word);
			rows[found] = first + pg_leftmost_one_pos64(word);
			found += rest != 0;
			continue;
		}
		for (int shift = 0; shift < 64; shift += 8)
			found += list_byte((uint8) (word >> shift), first + shift, rows + found);
	}
	return found;
}
