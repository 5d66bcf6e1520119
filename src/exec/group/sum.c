/*
 * Exact sums of integers and numerics, in sixteen bytes a group.
 *
 * The first four bytes, the tag, say what the state is:
 *
 *	zero		no row yet
 *	negative	a scaled integer of 96 bits; the tag holds its scale and its display scale
 *	positive	the length of a TdText that holds a numeric: NaN, infinity or a sum that is too wide
 *
 * A row is added to a scaled integer with the same tag in two additions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"
#include "varatt.h"

#include "src/base/decimal.h"
#include "src/catalog/portable.h"
#include "src/codec/simd.h"
#include "src/exec/group/accumulator.h"
#include "src/vector/quotient.h"

#define TAG_SCALED 0x80000000U
#define LOW_BITS 32

/* A batch of values below this cannot overflow an int64. */
#define SMALL_VALUE (PG_INT64_MAX / TD_BATCH_ROWS)

typedef union Sum
{
	struct
	{
		uint32 tag;
		uint32 low;
		int64 high;
	};
	TdText wide;
} Sum;

typedef struct Scaled
{
	int128 value;
	int scale;
	int display;
} Scaled;

static inline uint32
make_tag(int scale, int display)
{
	return TAG_SCALED | scale << 8 | display;
}

static inline bool
is_wide(const Sum *sum)
{
	return (int32) sum->tag > 0;
}

static inline Sum
make_sum(int128 value, uint32 tag)
{
	return (Sum){.tag = tag, .low = (uint32) value, .high = (int64) (value >> LOW_BITS)};
}

static inline int128
value_of(const Sum *sum)
{
	return sum->high * ((int128) 1 << LOW_BITS) + sum->low;
}

static inline Scaled
scaled_of(const Sum *sum)
{
	return (Scaled){value_of(sum), (int) (sum->tag >> 8 & 0xff), (int) (sum->tag & 0xff)};
}

static Datum
numeric_of(Scaled number)
{
	if (number.display < number.scale)
		number.value /= td_decimal_powers128[number.scale - number.display];
	return td_decimal_from_int128(number.value, number.display);
}

Datum
td_sum_numeric(const void *state)
{
	const Sum *sum = state;

	if (!is_wide(sum))
		return numeric_of(scaled_of(sum));
	return PointerGetDatum(memcpy(palloc(sum->wide.length), sum->wide.pointer, sum->wide.length));
}

Datum
td_sum_average(const void *state, int64 count)
{
	Scaled sum = scaled_of(state);

	if (!is_wide(state) && sum.scale == sum.display)
		return td_numeric_quotient(sum.value, sum.scale, count, 0);
	return DirectFunctionCall2(numeric_div, td_sum_numeric(state), td_decimal_from_int64(count, 0));
}

static void
add_wide(Sum *sum, Datum numeric, MemoryContext context)
{
	if (sum->tag != 0)
		numeric = DirectFunctionCall2(numeric_add, td_sum_numeric(sum), numeric);

	Numeric total = DatumGetNumeric(numeric);
	uint32 length = Max(VARSIZE(total), TD_TEXT_INLINE + 1);
	char *bytes = memcpy(MemoryContextAllocZero(context, length), total, VARSIZE(total));

	if (is_wide(sum))
		pfree((void *) sum->wide.pointer);
	sum->wide = td_text_make(bytes, length);
}

static bool
raise_scale(Scaled *number, int scale)
{
	return number->scale == scale ||
		   !__builtin_mul_overflow(number->value, td_decimal_powers128[scale - number->scale],
								   &number->value);
}

static pg_noinline void
add_scaled(Sum *sum, Scaled number, MemoryContext context)
{
	if (!is_wide(sum))
	{
		Scaled a = scaled_of(sum);
		Scaled b = number;
		int scale = Max(a.scale, b.scale);
		int128 total;

		if (raise_scale(&a, scale) && raise_scale(&b, scale) &&
			!__builtin_add_overflow(a.value, b.value, &total) &&
			(total >> 95 == 0 || total >> 95 == -1))
		{
			*sum = make_sum(total, make_tag(scale, Max(a.display, b.display)));
			return;
		}
	}
	add_wide(sum, numeric_of(number), context);
}

static void
add_numeric(Sum *sum, Datum numeric, MemoryContext context)
{
	int scale = td_decimal_scale(numeric);
	int128 value;

	if (scale >= 0 && scale <= TD_DECIMAL_MAX_SCALE && td_decimal_to_int128(numeric, scale, &value))
		add_scaled(sum, (Scaled){value, scale, scale}, context);
	else
		add_wide(sum, numeric, context);
}

/* Adds a scaled integer. */
static inline void
add_tagged(Sum *sum, Sum other, MemoryContext context)
{
	uint64 low = (uint64) sum->low + other.low;
	int64 high;

	/* New and known groups take the same branches. */
	if (unlikely(Min(sum->tag, sum->tag ^ other.tag) != 0) ||
		unlikely(__builtin_add_overflow(sum->high, other.high, &high)) ||
		unlikely(__builtin_add_overflow(high, (int64) (low >> LOW_BITS), &high)))
		add_scaled(sum, scaled_of(&other), context);
	else
		*sum = (Sum){.tag = other.tag, .low = (uint32) low, .high = high};
}

static inline void
add_sum(Sum *sum, const Sum *other, MemoryContext context)
{
	if (is_wide(other))
		add_wide(sum, td_sum_numeric(other), context);
	else if (other->tag != 0)
		add_tagged(sum, *other, context);
}

TD_KERNEL static int64
total_of(const int64 *values, int count)
{
	int64 total = 0;

	for (int i = 0; i < count; i++)
		total += values[i];
	return total;
}

TD_KERNEL static int64
total_of_group(const int64 *values, const uint32 *groups, uint32 group, int count)
{
	int64 total = 0;

	for (int i = 0; i < count; i++)
		total += values[i] & -(int64) (groups[i] == group);
	return total;
}

/* The last group that has rows gets what the others leave. */
static void
total_by_passes(const TdTargets *targets, const int64 *values, int64 *totals)
{
	int64 rest = total_of(values, targets->count);

	for (int group = 0, left = targets->count; left > 0; group++)
	{
		if (targets->sizes[group] == 0)
			continue;
		left -= targets->sizes[group];
		totals[group] =
			left == 0 ? rest : total_of_group(values, targets->groups, group, targets->count);
		rest -= totals[group];
	}
}

static void
total_by_lanes(const TdTargets *targets, const int64 *restrict values, int64 *totals)
{
	int64 lane_totals[TD_FEW_GROUPS * TD_LANES];
	const uint8 *restrict lanes = targets->lanes;
	int count = targets->count;

	memset(lane_totals, 0, sizeof(int64) * targets->few * TD_LANES);
#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
		lane_totals[lanes[i]] += values[i];
	for (int lane = 0; lane < targets->few * TD_LANES; lane++)
		totals[lane / TD_LANES] += lane_totals[lane];
}

static void
add_to_few(TdAccumulator *accumulator, const TdTargets *targets, const int64 *values, uint32 tag)
{
	int64 totals[TD_FEW_GROUPS];

	memset(totals, 0, sizeof(int64) * targets->few);
	if (targets->lanes == NULL)
		total_by_passes(targets, values, totals);
	else
		total_by_lanes(targets, values, totals);
	for (int group = 0; group < targets->few; group++)
		if (targets->sizes[group] > 0)
			add_tagged(td_accumulator_state(accumulator, targets, group),
					   make_sum(totals[group], tag), accumulator->context);
}

/* A row of a flat vector, or its square. */
static void
add_row(Sum *sum, const TdVector *vector, int row, bool squared, MemoryContext context)
{
	if (vector->kind == TD_KIND_DATUM)
	{
		Datum value = vector->datums[row];

		add_numeric(sum, squared ? DirectFunctionCall2(numeric_mul, value, value) : value, context);
		return;
	}

	int scale = vector->kind == TD_KIND_DECIMAL ? vector->scale : 0;
	int display = scale > 0 && vector->dscales != NULL ? vector->dscales[row] : scale;
	int128 value = vector->ints[row];

	add_scaled(sum,
			   squared ? (Scaled){value * value, 2 * scale, 2 * display}
					   : (Scaled){value, scale, display},
			   context);
}

/* With few groups the batch is summed apart, which keeps most additions out of a wide sum. */
static void
add_rows_singly(TdAccumulator *accumulator, const TdTargets *targets, const TdVector *vector,
				bool squared, TdArena *arena)
{
	Sum partials[TD_FEW_GROUPS];

	memset(partials, 0, sizeof(Sum) * targets->few);
	for (int i = 0; i < targets->count; i++)
	{
		if (targets->few > 0)
			add_row(&partials[targets->groups[i]], vector, i, squared, arena->context);
		else
			add_row(td_accumulator_state(accumulator, targets, targets->groups[i]), vector, i,
					squared, accumulator->context);
	}
	for (int group = 0; group < targets->few; group++)
		add_sum(td_accumulator_state(accumulator, targets, group), &partials[group],
				accumulator->context);
}

/* Values with differing display scales, as CASE ... THEN price ELSE 0 END gives them. */
static void
add_mixed_scales(TdAccumulator *accumulator, const TdTargets *shared, const TdVector *vector)
{
	const TdTargets targets = *shared;
	char *states = targets.rows + accumulator->offset;
	uint32 scale_tag = make_tag(vector->scale, 0);

	for (int i = 0; i < targets.count; i++)
	{
		Sum *sum = (Sum *) (states + targets.groups[i] * targets.width);
		uint32 tag = scale_tag | vector->dscales[i];

		if ((sum->tag & ~0xffU) == scale_tag)
			tag = Max(tag, sum->tag);
		add_tagged(sum, make_sum(vector->ints[i], tag), accumulator->context);
	}
}

static void
add_to_many(TdAccumulator *accumulator, const TdTargets *shared, const int64 *values, uint32 tag)
{
	const TdTargets targets = *shared;
	char *states = targets.rows + accumulator->offset;

	for (int i = 0; i < targets.count; i++)
	{
		td_accumulator_prefetch(&targets, states, i);
		td_accumulator_prefetch(&targets, states + offsetof(Sum, high), i);
		add_tagged((Sum *) (states + targets.groups[i] * targets.width),
				   (Sum){.tag = tag, .low = (uint32) values[i], .high = values[i] >> LOW_BITS},
				   accumulator->context);
	}
}

static void
add_values(TdAccumulator *accumulator, const TdTargets *shared, const TdVector *const *args,
		   TdArena *arena)
{
	const TdTargets targets = *shared;
	const TdVector *vector = td_vector_flatten(args[0], arena);
	int scale = vector->kind == TD_KIND_DECIMAL ? vector->scale : 0;
	uint32 tag = make_tag(scale, scale);

	if (vector->kind == TD_KIND_DATUM)
	{
		add_rows_singly(accumulator, shared, vector, false, arena);
		return;
	}
	if (scale > 0 && vector->dscales != NULL)
	{
		add_mixed_scales(accumulator, shared, vector);
		return;
	}
	if (targets.few > 0 && (vector->min < -SMALL_VALUE || vector->max > SMALL_VALUE))
		vector = td_vector_measure(vector, arena);
	if (targets.few > 0 && vector->min >= -SMALL_VALUE && vector->max <= SMALL_VALUE)
		add_to_few(accumulator, shared, vector->ints, tag);
	else
		add_to_many(accumulator, shared, vector->ints, tag);
}

static void
add_squares(TdAccumulator *accumulator, const TdTargets *targets, const TdVector *const *args,
			TdArena *arena)
{
	const TdVector *vector = td_vector_flatten(args[0], arena);
	int scale = vector->kind == TD_KIND_DECIMAL ? 2 * vector->scale : 0;

	if (vector->kind == TD_KIND_DATUM || (scale > 0 && vector->dscales != NULL) ||
		vector->min < PG_INT32_MIN || vector->max > PG_INT32_MAX)
	{
		add_rows_singly(accumulator, targets, vector, true, arena);
		return;
	}
	for (int i = 0; i < targets->count; i++)
		add_tagged(td_accumulator_state(accumulator, targets, targets->groups[i]),
				   make_sum((int128) vector->ints[i] * vector->ints[i], make_tag(scale, scale)),
				   accumulator->context);
}

static void
merge_sums(TdAccumulator *accumulator, const TdTargets *shared, const char *rows, TdArena *arena)
{
	const TdTargets targets = *shared;
	char *states = targets.rows + accumulator->offset;
	const char *partials = rows + accumulator->offset;

	for (int i = 0; i < targets.count; i++)
		add_sum((Sum *) (states + targets.groups[i] * targets.width),
				(const Sum *) (partials + i * targets.width), accumulator->context);
}

static void
put_sum(TdAccumulator *accumulator, void *state, StringInfo message)
{
	pq_sendbyte(message, is_wide(state));
	if (is_wide(state))
	{
		TdPortableType numeric = td_portable_type(NUMERICOID);

		td_portable_put_datum(message, &numeric, td_sum_numeric(state));
	}
	else
		pq_sendbytes(message, state, sizeof(Sum));
}

static void
get_sum(TdAccumulator *accumulator, void *state, StringInfo message)
{
	if (pq_getmsgbyte(message) != 0)
	{
		TdPortableType numeric = td_portable_type(NUMERICOID);

		add_wide(memset(state, 0, sizeof(Sum)), td_portable_get_datum(message, &numeric),
				 CurrentMemoryContext);
		return;
	}
	pq_copymsgbytes(message, state, sizeof(Sum));

	Scaled number = scaled_of(state);

	if (is_wide(state) || number.display > number.scale || number.scale > TD_DECIMAL_MAX_SCALE)
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("malformed partial sum")));
}

const TdAccumulatorMethods td_sum_methods = {
	.size = sizeof(Sum),
	.starts_with_text = true,
	.add = add_values,
	.merge = merge_sums,
	.put = put_sum,
	.get = get_sum,
};

const TdAccumulatorMethods td_square_sum_methods = {
	.size = sizeof(Sum),
	.starts_with_text = true,
	.add = add_squares,
	.merge = merge_sums,
	.put = put_sum,
	.get = get_sum,
};

/* The usual case: the sums share their tag and fit a vector's integers.  Otherwise NULL. */
static const TdVector *
scaled_vector(const TdType *type, const char *states, size_t width, const bool *nulls, int count,
			  TdArena *arena)
{
	const int64 limit = td_decimal_powers64[TD_DECIMAL_MAX_DIGITS64];
	int64 *values = td_arena_array(arena, int64, count);
	uint32 tag = 0;

	for (int i = 0; i < count; i++)
	{
		const Sum *sum = (const Sum *) (states + i * width);
		int128 value = value_of(sum);

		if (tag == 0)
			tag = sum->tag;
		if ((sum->tag != tag && sum->tag != 0) || value >= limit || value <= -limit)
			return NULL;
		values[i] = (int64) value;
	}

	Scaled form = scaled_of(&(Sum){.tag = tag});

	if ((int32) tag > 0 || form.scale != form.display || form.scale > TD_DECIMAL_SCALE_LIMIT)
		return NULL;

	TdVector *vector = td_vector_wrap(type->kind, values, count, arena);

	vector->nulls = nulls;
	vector->scale = form.scale;
	return td_vector_measure(vector, arena);
}

const TdVector *
td_sum_vector(const TdType *type, const char *states, size_t width, int count, TdArena *arena)
{
	bool *nulls = td_arena_array(arena, bool, count);

	for (int i = 0; i < count; i++)
		nulls[i] = ((const Sum *) (states + i * width))->tag == 0;

	const bool *any_nulls = memchr(nulls, true, count) != NULL ? nulls : NULL;
	const TdVector *vector = scaled_vector(type, states, width, any_nulls, count, arena);

	if (vector != NULL)
		return vector;

	Datum *datums = td_arena_array(arena, Datum, count);

	for (int i = 0; i < count; i++)
	{
		datums[i] = nulls[i] ? (Datum) 0 : td_sum_numeric(states + i * width);
		if (!nulls[i] && type->oid == INT8OID)
			datums[i] = DirectFunctionCall1(numeric_int8, datums[i]);
	}
	return td_vector_from_datums(type, datums, any_nulls, count, arena);
}
