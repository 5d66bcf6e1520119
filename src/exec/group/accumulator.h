/*
 * Accumulators: the running states from which aggregates are computed.
 *
 * Each is a field of a group's row.  An aggregate has up to three (an average is a sum and a
 * count), and aggregates share those that they have in common.
 */
#ifndef TD_EXEC_GROUP_ACCUMULATOR_H
#define TD_EXEC_GROUP_ACCUMULATOR_H

#include "lib/stringinfo.h"
#include "nodes/primnodes.h"

#include "src/exec/layout.h"

/* With so few groups, a batch is summed up by group first, in lanes that do not wait for each
 * other. */
#define TD_FEW_GROUPS 64
#define TD_LANES 4

/* With so few in a batch, a vectorized pass for each is faster still. */
#define TD_VERY_FEW_GROUPS 4

/* Which group each row of a batch belongs to. */
typedef struct TdTargets
{
	char *rows; /* of the groups */
	size_t width;
	const uint32 *groups;
	int count;

	/* If few is not 0, all groups are below it, and these two are set. */
	int few;
	const uint8 *lanes; /* group * TD_LANES + any lane; NULL if very few have rows */
	const int *sizes;	/* rows in each group */
} TdTargets;

typedef struct TdAccumulator TdAccumulator;

typedef struct TdAccumulatorMethods
{
	int size;
	bool starts_with_text;
	bool takes_nulls; /* otherwise add never sees a row whose first argument is null */

	/* Optional: changes the state of an empty group from all zero. */
	void (*init)(TdAccumulator *accumulator, void *state);
	void (*add)(TdAccumulator *accumulator, const TdTargets *targets, const TdVector *const *args,
				TdArena *arena);

	/* Adds the states of consecutive rows, which have been packed and may have been spilled. */
	void (*merge)(TdAccumulator *accumulator, const TdTargets *targets, const char *rows,
				  TdArena *arena);

	/* Optional: moves all that a state refers to into its text, before the row is copied. */
	void (*pack)(TdAccumulator *accumulator, void *state, TdArena *arena);

	/*
	 * For a state that cannot go to another instance as its bytes.  What get makes is only for
	 * merge, and may refer to the current memory context.
	 */
	void (*put)(TdAccumulator *accumulator, void *state, StringInfo message);
	void (*get)(TdAccumulator *accumulator, void *state, StringInfo message);
} TdAccumulatorMethods;

struct TdAccumulator
{
	const TdAccumulatorMethods *methods;
	int offset;			   /* of the state in a row */
	MemoryContext context; /* for what states refer to; emptied with the groups */
	TdType type;		   /* of the first argument */
	void *detail;
};

static inline void *
td_accumulator_state(const TdAccumulator *accumulator, const TdTargets *targets, uint32 group)
{
	return targets->rows + group * targets->width + accumulator->offset;
}

static inline void
td_accumulator_prefetch(const TdTargets *targets, const char *states, int row)
{
	if (row + TD_PREFETCH_ROWS < targets->count)
		__builtin_prefetch(states + targets->groups[row + TD_PREFETCH_ROWS] * targets->width);
}

/* An int64. */
extern const TdAccumulatorMethods td_count_methods;

/* The same, as the total of partial counts. */
extern const TdAccumulatorMethods td_count_total_methods;

/* The sum of floats, which starts at minus zero. */
extern const TdAccumulatorMethods td_float_sum_methods;

/* Three doubles, as in core's float8_accum: the count, the sum and the sum of squared deviations.
 */
extern const TdAccumulatorMethods td_moments_methods;

/* The same, but the last is kept only as far as it takes to raise core's overflow errors. */
extern const TdAccumulatorMethods td_mean_methods;

/* A cell and then a bool that says whether it is set.  The detail is a TdOrder. */
extern const TdAccumulatorMethods td_extreme_word_methods;
extern const TdAccumulatorMethods td_extreme_text_methods;

/* The exact sum of integers or numerics, and of their squares. */
extern const TdAccumulatorMethods td_sum_methods;
extern const TdAccumulatorMethods td_square_sum_methods;

/* The sum and the average of a state that has had a row, in the current memory context. */
extern Datum td_sum_numeric(const void *state);
extern Datum td_sum_average(const void *state, int64 count);

/* The sums of consecutive rows, as a vector of bigint or numeric. */
extern const TdVector *td_sum_vector(const TdType *type, const char *states, size_t width,
									 int count, TdArena *arena);

/* Any aggregate whose partial states core can combine.  The detail is td_call_prepare()'s. */
extern const TdAccumulatorMethods td_call_methods;
extern bool td_call_supported(const Aggref *aggref);
extern bool td_call_can_travel(const Aggref *aggref);
extern void *td_call_prepare(const Aggref *aggref, MemoryContext states);
extern Datum td_call_finish(TdAccumulator *accumulator, void *finished, bool *is_null);

#endif
