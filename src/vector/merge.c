/*
 * Putting together a vector from parts that were computed for different rows, as CASE does.
 */
#include "postgres.h"

#include "common/int.h"

#include "src/codec/simd.h"
#include "src/vector/datum.h"

#define SCATTER(type)                                                                              \
	for (int i = 0; i < count; i++)                                                                \
	((type *) out)[rows[i]] = ((const type *) values)[i * step]

/* With a step of 0 the first value goes to every row. */
static void
scatter(void *restrict out, Size size, const void *restrict values, Size step,
		const TdRow *restrict rows, int count)
{
	if (size == 8)
		SCATTER(uint64);
	else if (size == 16)
		SCATTER(TdText);
	else
		SCATTER(uint8);
}

static bool
is_all_null(const TdVector *part)
{
	return part->form == TD_FORM_CONSTANT && part->nulls != NULL;
}

/* Sets the scale and bounds of the result.  False if the parts have no int64 form in common. */
static bool
unify_bounds(TdVector *result, const TdVector **parts, int part_count, TdArena *arena)
{
	for (int p = 0; p < part_count; p++)
	{
		if (parts[p]->kind == TD_KIND_DATUM)
			return false;
		if (!is_all_null(parts[p]))
			result->scale = Max(result->scale, parts[p]->scale);
	}
	result->min = PG_INT64_MAX;
	result->max = PG_INT64_MIN;
	for (int p = 0; p < part_count; p++)
	{
		int64 factor;
		int64 min;
		int64 max;

		if (is_all_null(parts[p]))
			continue;
		factor = td_decimal_powers64[result->scale - parts[p]->scale];
		if (factor > 1)
			parts[p] = td_vector_measure(parts[p], arena);
		if (parts[p]->min > parts[p]->max)
			continue;
		if (pg_mul_s64_overflow(parts[p]->min, factor, &min) ||
			pg_mul_s64_overflow(parts[p]->max, factor, &max))
			return false;
		result->min = Min(result->min, min);
		result->max = Max(result->max, max);
	}
	return true;
}

/* Brings the rows of a decimal part to the result's scale, and records how they print. */
static void
rescale_part(TdVector *result, const TdVector *part, const TdRow *rows, TdArena *arena)
{
	int64 factor = td_decimal_powers64[result->scale - part->scale];
	int64 *values = unconstify(int64 *, result->ints);
	uint8 *dscales = unconstify(uint8 *, result->dscales);
	uint8 dscale = part->scale;

	if (dscales == NULL)
	{
		dscales = td_arena_array(arena, uint8, result->count);
		memset(dscales, result->scale, result->count);
		result->dscales = dscales;
	}
	scatter(dscales, 1, part->dscales != NULL ? part->dscales : &dscale,
			part->dscales != NULL && part->form == TD_FORM_FLAT, rows, part->count);
	if (factor > 1 && (part->min != 0 || part->max != 0))
		for (int i = 0; i < part->count; i++)
			values[rows[i]] *= factor;
}

static const bool *
merge_nulls(const TdVector *const *parts, const TdRow *const *rows, int part_count, int count,
			TdArena *arena)
{
	bool *nulls = NULL;

	for (int p = 0; p < part_count; p++)
	{
		if (parts[p]->nulls == NULL)
			continue;
		if (nulls == NULL)
			nulls = memset(td_arena_alloc(arena, count), false, count);
		scatter(nulls, 1, parts[p]->nulls, 1, rows[p], parts[p]->count);
	}
	return nulls;
}

const TdVector *
td_vector_merge(const TdType *type, const TdVector *const *parts, const TdRow *const *rows,
				int part_count, int count, TdArena *arena)
{
	Size size = td_kind_size(type->kind);
	void *values = td_arena_alloc(arena, size * count);
	TdVector *result = td_vector_wrap(type->kind, values, count, arena);
	const TdVector **plain = td_arena_array(arena, const TdVector *, part_count);

	for (int p = 0; p < part_count; p++)
		plain[p] =
			parts[p]->form == TD_FORM_DICTIONARY ? td_vector_flatten(parts[p], arena) : parts[p];
	result->nulls = merge_nulls(plain, rows, part_count, count, arena);
	if ((type->kind == TD_KIND_INT || type->kind == TD_KIND_DECIMAL) &&
		!unify_bounds(result, plain, part_count, arena))
		result->kind = TD_KIND_DATUM;

	for (int p = 0; p < part_count; p++)
	{
		const TdVector *part = plain[p];

		if (part->kind != result->kind)
			scatter(values, size, td_vector_to_datums(type, part, arena), 1, rows[p], part->count);
		else
			scatter(values, size, part->values, part->form == TD_FORM_FLAT, rows[p], part->count);
		if (result->kind == TD_KIND_DECIMAL && !is_all_null(part) &&
			(part->scale != result->scale || part->dscales != NULL))
			rescale_part(result, part, rows[p], arena);
	}
	return result;
}

/* The values of a flat or constant vector, and what brings them to the result's scale. */
typedef struct Words
{
	const int64 *values;
	bool is_flat;
	int64 factor;
} Words;

TD_KERNEL static const int64 *
blend_words(const uint8 *restrict flags, Words yes, Words no, int count, TdArena *arena)
{
	int64 *restrict out = td_arena_array(arena, int64, count);

	for (int side = 0; side < 2; side++)
	{
		Words words = side == 0 ? no : yes;
		const int64 *restrict values = words.values;
		int64 constant = values[0] * words.factor;
		uint8 always = side == 0;

		for (int i = 0; i < count; i++)
		{
			int64 value = !words.is_flat	  ? constant
						  : words.factor == 1 ? values[i]
											  : values[i] * words.factor;
			int64 mask = -(int64) flags[i];

			out[i] = always ? value : (value & mask) | (out[i] & ~mask);
		}
	}
	return out;
}

TD_KERNEL static const void *
blend_bytes(const uint8 *restrict flags, const void *yes, const void *no, int count, TdArena *arena)
{
	uint8 *restrict out = td_arena_alloc(arena, count);

	for (int i = 0; i < count; i++)
		out[i] =
			(((const uint8 *) yes)[i] & -flags[i]) | (((const uint8 *) no)[i] & (flags[i] - 1));
	return out;
}

static const uint8 *
row_dscales(const TdVector *vector, int most, TdArena *arena)
{
	if (vector->dscales != NULL)
		return td_vector_flatten(vector, arena)->dscales;
	return memset(td_arena_alloc(arena, vector->count), Min(vector->scale, most), vector->count);
}

const TdVector *
td_vector_blend(const bool *flags, const TdVector *yes, const TdVector *no, TdArena *arena)
{
	const uint8 *choices = (const uint8 *) flags;
	const TdVector *sides[] = {yes, no};
	int count = yes->count;
	TdVector *result = td_vector_wrap(yes->kind, NULL, count, arena);
	bool mixed_scales = false;
	Words words[2];

	if (yes->kind != no->kind ||
		(yes->kind != TD_KIND_FLOAT && !unify_bounds(result, sides, 2, arena)))
		return NULL;
	for (int s = 0; s < 2; s++)
	{
		int shift = is_all_null(sides[s]) ? 0 : result->scale - sides[s]->scale;

		if (sides[s]->form == TD_FORM_DICTIONARY)
			sides[s] = td_vector_flatten(sides[s], arena);
		words[s] =
			(Words){sides[s]->ints, sides[s]->form == TD_FORM_FLAT, td_decimal_powers64[shift]};
		mixed_scales |= shift > 0 || sides[s]->dscales != NULL;
	}
	result->ints = blend_words(choices, words[0], words[1], count, arena);
	if (mixed_scales)
		result->dscales = blend_bytes(choices, row_dscales(yes, result->scale, arena),
									  row_dscales(no, result->scale, arena), count, arena);
	if (yes->nulls != NULL || no->nulls != NULL)
		result->nulls = blend_bytes(choices, yes->nulls != NULL ? yes->nulls : td_all_false,
									no->nulls != NULL ? no->nulls : td_all_false, count, arena);
	return result;
}
