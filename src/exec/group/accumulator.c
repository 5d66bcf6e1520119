/*
 * The simple accumulators: counts, sums and moments of floats, minimum and maximum.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/float.h"

#include "src/codec/simd.h"
#include "src/exec/group/accumulator.h"

/* Deviations among smaller floats cannot overflow. */
#define HARMLESS_MAGNITUDE 1e120

static void
add_counts(TdAccumulator *accumulator, const TdTargets *shared, const TdVector *const *args,
		   TdArena *arena)
{
	const TdTargets targets = *shared;
	char *states = targets.rows + accumulator->offset;

	if (targets.few > 0)
		for (int group = 0; group < targets.few; group++)
			*(int64 *) (states + group * targets.width) += targets.sizes[group];
	else
		for (int i = 0; i < targets.count; i++)
		{
			td_accumulator_prefetch(&targets, states, i);
			++*(int64 *) (states + targets.groups[i] * targets.width);
		}
}

static void
merge_counts(TdAccumulator *accumulator, const TdTargets *shared, const char *rows, TdArena *arena)
{
	const TdTargets targets = *shared;
	char *states = targets.rows + accumulator->offset;
	const char *partials = rows + accumulator->offset;

	for (int i = 0; i < targets.count; i++)
		*(int64 *) (states + targets.groups[i] * targets.width) +=
			*(const int64 *) (partials + i * targets.width);
}

const TdAccumulatorMethods td_count_methods = {
	.size = sizeof(int64),
	.add = add_counts,
	.merge = merge_counts,
};

static void
add_partial_counts(TdAccumulator *accumulator, const TdTargets *targets,
				   const TdVector *const *args, TdArena *arena)
{
	const int64 *counts = td_vector_flatten(args[0], arena)->ints;

	for (int i = 0; i < targets->count; i++)
		*(int64 *) td_accumulator_state(accumulator, targets, targets->groups[i]) += counts[i];
}

const TdAccumulatorMethods td_count_total_methods = {
	.size = sizeof(int64),
	.add = add_partial_counts,
	.merge = merge_counts,
};

/* Unlike zero, minus zero leaves every first value as it is. */
static void
init_float_sum(TdAccumulator *accumulator, void *state)
{
	*(double *) state = -0.0;
}

static void
add_floats_at(TdAccumulator *accumulator, const TdTargets *shared, const char *values,
			  size_t stride)
{
	const TdTargets targets = *shared;
	char *states = targets.rows + accumulator->offset;
	bool single = accumulator->type.oid == FLOAT4OID;

	if (targets.few == 1 && !single)
	{
		double sum = *(double *) states;

		for (int i = 0; i < targets.count; i++)
			sum = float8_pl(sum, *(const double *) (values + i * stride));
		*(double *) states = sum;
		return;
	}
	for (int i = 0; i < targets.count; i++)
	{
		double *sum = (double *) (states + targets.groups[i] * targets.width);
		double value = *(const double *) (values + i * stride);

		td_accumulator_prefetch(&targets, states, i);
		*sum = single ? float4_pl((float4) *sum, (float4) value) : float8_pl(*sum, value);
	}
}

static void
add_floats(TdAccumulator *accumulator, const TdTargets *targets, const TdVector *const *args,
		   TdArena *arena)
{
	add_floats_at(accumulator, targets, td_vector_flatten(args[0], arena)->values, sizeof(double));
}

static void
merge_floats(TdAccumulator *accumulator, const TdTargets *targets, const char *rows, TdArena *arena)
{
	add_floats_at(accumulator, targets, rows + accumulator->offset, targets->width);
}

const TdAccumulatorMethods td_float_sum_methods = {
	.size = sizeof(double),
	.init = init_float_sum,
	.add = add_floats,
	.merge = merge_floats,
};

typedef struct Moments
{
	double count;
	double sum;
	double deviations;
} Moments;

/* The method of Youngs and Cramer, with the same operations and errors as in core. */
static inline Moments
add_moment(Moments old, double value)
{
	Moments next = {old.count + 1, old.sum + value, old.deviations};

	if (unlikely(old.count == 0))
	{
		next.deviations = isfinite(value) ? 0 : get_float8_nan();
		return next;
	}

	double distance = value * next.count - next.sum;

	next.deviations += distance * distance / (next.count * old.count);
	if (unlikely(isinf(next.sum) || isinf(next.deviations)))
	{
		if (!isinf(old.sum) && !isinf(value))
			float_overflow_error();
		next.deviations = get_float8_nan();
	}
	return next;
}

static void
add_moments(TdAccumulator *accumulator, const TdTargets *shared, const TdVector *const *args,
			TdArena *arena)
{
	const TdTargets targets = *shared;
	char *states = targets.rows + accumulator->offset;
	const double *values = td_vector_flatten(args[0], arena)->floats;

	if (targets.few == 1)
	{
		Moments moments = *(Moments *) states;

		for (int i = 0; i < targets.count; i++)
			moments = add_moment(moments, values[i]);
		*(Moments *) states = moments;
		return;
	}
	for (int i = 0; i < targets.count; i++)
	{
		Moments *moments = (Moments *) (states + targets.groups[i] * targets.width);

		*moments = add_moment(*moments, values[i]);
	}
}

static Moments
combine_moments(Moments a, Moments b)
{
	if (a.count == 0 || b.count == 0)
		return a.count == 0 ? b : a;

	double count = a.count + b.count;
	double distance = a.sum / a.count - b.sum / b.count;
	double deviations =
		a.deviations + b.deviations + a.count * b.count * distance * distance / count;

	if (isinf(deviations) && !isinf(a.deviations) && !isinf(b.deviations))
		float_overflow_error();
	return (Moments){count, float8_pl(a.sum, b.sum), deviations};
}

static void
merge_moments(TdAccumulator *accumulator, const TdTargets *targets, const char *rows,
			  TdArena *arena)
{
	for (int i = 0; i < targets->count; i++)
	{
		Moments *moments = td_accumulator_state(accumulator, targets, targets->groups[i]);

		*moments = combine_moments(
			*moments, *(const Moments *) (rows + i * targets->width + accumulator->offset));
	}
}

const TdAccumulatorMethods td_moments_methods = {
	.size = sizeof(Moments),
	.add = add_moments,
	.merge = merge_moments,
};

static void
add_to_means(TdAccumulator *accumulator, const TdTargets *shared, const TdVector *const *args,
			 TdArena *arena)
{
	const TdTargets targets = *shared;
	char *states = targets.rows + accumulator->offset;
	const double *values = td_vector_flatten(args[0], arena)->floats;

	for (int i = 0; i < targets.count; i++)
	{
		Moments *moments = (Moments *) (states + targets.groups[i] * targets.width);
		double sum = moments->sum + values[i];

		td_accumulator_prefetch(&targets, states, i);
		if (likely(fabs(values[i]) + fabs(sum) < HARMLESS_MAGNITUDE))
		{
			moments->count++;
			moments->sum = sum;
		}
		else
			*moments = add_moment(*moments, values[i]);
	}
}

const TdAccumulatorMethods td_mean_methods = {
	.size = sizeof(Moments),
	.add = add_to_means,
	.merge = merge_moments,
};

typedef struct ExtremeWord
{
	int64 cell;
	bool set;
} ExtremeWord;

typedef struct ExtremeText
{
	TdText cell;
	bool set;
} ExtremeText;

/* Integers then need no test for an empty group. */
static void
init_extreme_word(TdAccumulator *accumulator, void *state)
{
	const TdOrder *order = accumulator->detail;

	if (order->integer)
		((ExtremeWord *) state)->cell = order->descending ? PG_INT64_MIN : PG_INT64_MAX;
}

static inline void
offer_word(const TdOrder *order, ExtremeWord *state, int64 cell)
{
	if (order->integer)
		state->cell = order->descending ? Max(state->cell, cell) : Min(state->cell, cell);
	else if (!state->set || td_order_compare(order, &cell, &state->cell) <= 0)
		state->cell = cell;
	state->set = true;
}

TD_KERNEL static int64
extreme_of(const int64 *cells, int count, bool greatest)
{
	int64 best = cells[0];

	if (greatest)
		for (int i = 0; i < count; i++)
			best = Max(best, cells[i]);
	else
		for (int i = 0; i < count; i++)
			best = Min(best, cells[i]);
	return best;
}

static void
add_extreme_words(TdAccumulator *accumulator, const TdTargets *shared, const TdVector *const *args,
				  TdArena *arena)
{
	const TdTargets targets = *shared;
	const TdOrder order = *(const TdOrder *) accumulator->detail;
	char *states = targets.rows + accumulator->offset;
	const int64 *cells = td_cells_from_vector(&accumulator->type, args[0], arena);

	if (targets.few == 1 && order.integer)
		offer_word(&order, (ExtremeWord *) states,
				   extreme_of(cells, targets.count, order.descending));
	else
		for (int i = 0; i < targets.count; i++)
		{
			td_accumulator_prefetch(&targets, states, i);
			offer_word(&order, (ExtremeWord *) (states + targets.groups[i] * targets.width),
					   cells[i]);
		}
}

static void
merge_extreme_words(TdAccumulator *accumulator, const TdTargets *targets, const char *rows,
					TdArena *arena)
{
	for (int i = 0; i < targets->count; i++)
	{
		const ExtremeWord *partial =
			(const ExtremeWord *) (rows + i * targets->width + accumulator->offset);

		if (partial->set)
			offer_word(accumulator->detail,
					   td_accumulator_state(accumulator, targets, targets->groups[i]),
					   partial->cell);
	}
}

const TdAccumulatorMethods td_extreme_word_methods = {
	.size = sizeof(ExtremeWord),
	.init = init_extreme_word,
	.add = add_extreme_words,
	.merge = merge_extreme_words,
};

/* Of two values that tie, the later wins, as with core's functions. */
static void
offer_text(TdAccumulator *accumulator, ExtremeText *state, const TdText *cell)
{
	if (state->set && (td_text_identical(cell, &state->cell) ||
					   td_order_compare(accumulator->detail, cell, &state->cell) > 0))
		return;
	if (!td_text_is_inline(&state->cell))
		pfree((void *) state->cell.pointer);
	*state = (ExtremeText){*cell, true};
	if (!td_text_is_inline(cell))
		state->cell.pointer = memcpy(MemoryContextAlloc(accumulator->context, cell->length),
									 cell->pointer, cell->length);
}

/* Flags the rows whose normalized key starts as well as any other in their group. */
static const bool *
find_best_prefixes(const TdOrder *order, const TdTargets *targets, const TdText *cells,
				   TdArena *arena)
{
	uint64 *prefixes = td_arena_array(arena, uint64, targets->count);
	bool *flags = td_arena_array(arena, bool, targets->count);
	uint64 best[TD_FEW_GROUPS];

	td_order_prefixes(order, cells, targets->count, 0, prefixes);
	memset(best, 0xff, sizeof(best));
	for (int i = 0; i < targets->count; i++)
		if (prefixes[i] < best[targets->groups[i]])
			best[targets->groups[i]] = prefixes[i];
	for (int i = 0; i < targets->count; i++)
		flags[i] = prefixes[i] == best[targets->groups[i]];
	return flags;
}

/* Flags the last row that has each dictionary entry in each group. */
static const bool *
find_distinct_entries(const TdVector *vector, const TdTargets *targets, TdArena *arena)
{
	size_t size = vector->entries * sizeof(uint64);
	uint64 *groups_met = memset(td_arena_alloc(arena, size), 0, size);
	bool *flags = td_arena_array(arena, bool, targets->count);

	StaticAssertStmt(TD_FEW_GROUPS <= 64, "a word has a bit for each group");
	for (int i = targets->count - 1; i >= 0; i--)
	{
		uint64 bit = UINT64CONST(1) << targets->groups[i];

		flags[i] = (groups_met[vector->codes[i]] & bit) == 0;
		groups_met[vector->codes[i]] |= bit;
	}
	return flags;
}

static void
add_extreme_texts(TdAccumulator *accumulator, const TdTargets *targets, const TdVector *const *args,
				  TdArena *arena)
{
	const TdVector *vector = args[0];
	const TdText *cells = td_cells_from_vector(&accumulator->type, vector, arena);
	const bool *may_win = td_all_true;

	if (targets->few > 0 && vector->form == TD_FORM_DICTIONARY &&
		vector->entries <= targets->count / 4)
		may_win = find_distinct_entries(vector, targets, arena);
	else if (targets->few > 0 && td_order_has_prefix(accumulator->detail, 0))
		may_win = find_best_prefixes(accumulator->detail, targets, cells, arena);
	for (int i = 0; i < targets->count; i++)
		if (may_win[i])
			offer_text(accumulator, td_accumulator_state(accumulator, targets, targets->groups[i]),
					   &cells[i]);
}

static void
merge_extreme_texts(TdAccumulator *accumulator, const TdTargets *targets, const char *rows,
					TdArena *arena)
{
	for (int i = 0; i < targets->count; i++)
	{
		const ExtremeText *partial =
			(const ExtremeText *) (rows + i * targets->width + accumulator->offset);

		if (partial->set)
			offer_text(accumulator, td_accumulator_state(accumulator, targets, targets->groups[i]),
					   &partial->cell);
	}
}

const TdAccumulatorMethods td_extreme_text_methods = {
	.size = sizeof(ExtremeText),
	.starts_with_text = true,
	.add = add_extreme_texts,
	.merge = merge_extreme_texts,
};
