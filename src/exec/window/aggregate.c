/*
 * Aggregates over frames.  Counts and exact sums take rows in and out as the frame slides; min and
 * max keep the rows that can still win.  The rest go to their transition functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type_d.h"
#include "utils/fmgroids.h"
#include "port/pg_bitutils.h"
#include "utils/syscache.h"

#include "src/exec/window/function.h"
#include "src/vector/comparison.h"
#include "src/vector/quotient.h"

#define SCALES (TD_DECIMAL_SCALE_LIMIT + 1)

/* The sum is not brought to one scale unless each scale's part is below 10 to this power. */
#define SAFE_DIGITS 19

typedef enum SumResult
{
	GIVE_COUNT,
	GIVE_SUM,
	GIVE_AVERAGE
} SumResult;

/* The rows from `start` up to `end`, by the scale that they print with. */
typedef struct Sums
{
	int64 start;
	int64 end;
	int64 count;
	int64 wide; /* values that are no scaled integers; while there is one, core's code sums */
	uint32 scales_present;
	int64 counts[SCALES];
	int128 totals[SCALES];
} Sums;

typedef struct SumState
{
	Sums sums;
	TdFrameAggregate *general;
} SumState;

/* A queue of rows, each of which beats all later ones.  Its first is the frame's result. */
typedef struct Extremes
{
	TdOrder *order;
	bool slides; /* otherwise only the best row need be kept */
	int64 end;
	int64 *queue;
	size_t capacity; /* a power of two */
	size_t first;
	size_t length;
} Extremes;

static inline bool
same_frame(const TdWindowRows *rows, int i)
{
	return i > 0 && rows->places[i].frame_start == rows->places[i - 1].frame_start &&
		   rows->places[i].frame_end == rows->places[i - 1].frame_end;
}

static inline void
repeat_result(const TdWindowCall *call, const TdWindowRows *rows, int i)
{
	rows->nulls[i] = rows->nulls[i - 1];
	if (call->type.cell_size == 8)
		((int64 *) rows->cells)[i] = ((int64 *) rows->cells)[i - 1];
	else
		((TdText *) rows->cells)[i] = ((TdText *) rows->cells)[i - 1];
}

static void
give_datum(const TdWindowCall *call, const TdWindowRows *rows, int i, Datum value)
{
	td_cell_from_datum(&call->type, value, rows->cells + (size_t) i * call->type.cell_size);
}

static void
give_general(const TdWindowCall *call, TdFrameAggregate *general, const TdWindowRows *rows, int i)
{
	Datum value = td_transition_result(general, rows->places[i].frame_start,
									   rows->places[i].frame_end, &rows->nulls[i]);

	if (!rows->nulls[i])
		give_datum(call, rows, i, value);
}

static void
compute_general(TdWindowCall *call, const TdWindowRows *rows)
{
	for (int i = 0; i < rows->count; i++)
		if (same_frame(rows, i))
			repeat_result(call, rows, i);
		else
			give_general(call, call->state, rows, i);
}

/* Takes a row in, with a sign of 1, or out. */
static inline void
change_sums(const TdWindowCall *call, Sums *sums, const char *row, int sign)
{
	int column = call->args != NIL ? linitial_int(call->args) : -1;

	if (!td_window_passes(call, row) || (column >= 0 && td_window_is_null(call, row, column)))
		return;
	sums->count += sign;
	if (call->variant == GIVE_COUNT)
		return;

	const TdType *type = &call->layout->types[column];
	const TdText *cell = td_window_cell(call, row, column);
	bool fixed = type->cell_size == 8;
	int64 value = fixed ? *(const int64 *) cell : (int64) cell->words[1];
	int scale = fixed ? Max(type->scale, 0) : td_cell_dscale(cell);

	if (fixed ? type->scale >= 0 && value == TD_CELL_NAN : !td_text_is_inline(cell))
	{
		sums->wide += sign;
		return;
	}
	sums->totals[scale] += sign > 0 ? (int128) value : -(int128) value;
	sums->counts[scale] += sign;
	sums->scales_present &= ~(1U << scale);
	sums->scales_present |= (uint32) (sums->counts[scale] > 0) << scale;
}

static inline void
slide_sums(TdWindowCall *call, Sums *sums, const TdWindowPlace *place)
{
	if (place->frame_start >= sums->end)
	{
		for (uint32 left = sums->scales_present; left != 0; left &= left - 1)
			sums->totals[pg_rightmost_one_pos32(left)] =
				sums->counts[pg_rightmost_one_pos32(left)] = 0;
		sums->count = sums->wide = sums->scales_present = 0;
		sums->start = sums->end = place->frame_start;
	}
	for (; sums->start < place->frame_start; sums->start++)
		change_sums(call, sums, td_cursor_row(&call->head, sums->start), -1);
	for (; sums->end < place->frame_end; sums->end++)
		change_sums(call, sums, td_cursor_row(&call->tail, sums->end), 1);
}

/* The sum at the greatest scale in the frame; false if that may not fit. */
static inline bool
combine_scales(const Sums *sums, int128 *total, int *scale)
{
	*scale = pg_leftmost_one_pos32(sums->scales_present);
	*total = sums->totals[*scale];
	for (uint32 left = sums->scales_present & ~(1U << *scale); left != 0; left &= left - 1)
	{
		int own = pg_rightmost_one_pos32(left);
		int128 part = sums->totals[own];

		if (part >= td_decimal_powers128[SAFE_DIGITS] || part <= -td_decimal_powers128[SAFE_DIGITS])
			return false;
		*total += part * td_decimal_powers64[*scale - own];
	}
	return true;
}

static inline void
give_sum(TdWindowCall *call, const SumState *state, const TdWindowRows *rows, int i)
{
	const Sums *sums = &state->sums;
	int128 total;
	int scale;

	if (call->variant == GIVE_COUNT)
		((int64 *) rows->cells)[i] = sums->count;
	else if (sums->count == 0)
		rows->nulls[i] = true;
	else if (sums->wide > 0 || !combine_scales(sums, &total, &scale))
		give_general(call, state->general, rows, i);
	else if (call->variant == GIVE_AVERAGE)
		give_datum(call, rows, i, td_numeric_quotient(total, scale, sums->count, 0));
	else if (call->type.oid == INT8OID)
		((int64 *) rows->cells)[i] = (int64) total;
	else if (total > -PG_INT64_MAX && total < PG_INT64_MAX)
		((TdText *) rows->cells)[i] = td_cell_make_decimal((int64) total, scale);
	else
		give_datum(call, rows, i, td_decimal_from_int128(total, scale));
}

static void
compute_sum(TdWindowCall *call, const TdWindowRows *rows)
{
	SumState *state = call->state;

	for (int i = 0; i < rows->count; i++)
		if (same_frame(rows, i))
			repeat_result(call, rows, i);
		else
		{
			slide_sums(call, &state->sums, &rows->places[i]);
			give_sum(call, state, rows, i);
		}
}

static inline int64 *
queue_entry(const Extremes *extremes, size_t position)
{
	return &extremes->queue[(extremes->first + position) & (extremes->capacity - 1)];
}

/* The queue is full, so its part before `first` goes behind the old end. */
static void
grow_queue(Extremes *extremes)
{
	extremes->queue = repalloc_huge(extremes->queue, 2 * extremes->capacity * sizeof(int64));
	memcpy(extremes->queue + extremes->capacity, extremes->queue, extremes->first * sizeof(int64));
	extremes->capacity *= 2;
}

/* Of equal values, core's min and max keep the later one, except for char(n). */
static inline void
offer_row(TdWindowCall *call, Extremes *extremes, int64 number)
{
	int column = linitial_int(call->args);
	const char *row = td_cursor_row(&call->tail, number);
	int beaten = extremes->order->type.oid == BPCHAROID ? 0 : 1;

	if (!td_window_passes(call, row) || td_window_is_null(call, row, column))
		return;
	for (; extremes->length > 0; extremes->length--)
	{
		const char *last =
			td_cursor_row(&call->other, *queue_entry(extremes, extremes->length - 1));

		if (td_order_compare(extremes->order, td_window_cell(call, row, column),
							 td_window_cell(call, last, column)) >= beaten)
			break;
	}
	if (extremes->length > 0 && !extremes->slides)
		return;
	if (extremes->length == extremes->capacity)
		grow_queue(extremes);
	*queue_entry(extremes, extremes->length++) = number;
}

static void
compute_extreme(TdWindowCall *call, const TdWindowRows *rows)
{
	Extremes *extremes = call->state;

	for (int i = 0; i < rows->count; i++)
	{
		const TdWindowPlace *place = &rows->places[i];

		if (same_frame(rows, i))
		{
			repeat_result(call, rows, i);
			continue;
		}
		for (; extremes->length > 0 && *queue_entry(extremes, 0) < place->frame_start;
			 extremes->length--)
			extremes->first = (extremes->first + 1) & (extremes->capacity - 1);
		for (extremes->end = Max(extremes->end, place->frame_start);
			 extremes->end < place->frame_end; extremes->end++)
			offer_row(call, extremes, extremes->end);
		if (extremes->length == 0)
			rows->nulls[i] = true;
		else
			td_window_give_column(call, rows, i,
								  td_cursor_row(&call->head, *queue_entry(extremes, 0)),
								  linitial_int(call->args));
	}
}

/* The ordering of a min or max whose argument has kernels, or InvalidOid. */
static Oid
extreme_ordering(const TdWindowCall *call)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->plan->winfnoid));
	TdComparison comparison;
	Oid ordering;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->plan->winfnoid);
	ordering = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
	ReleaseSysCache(tuple);
	if (!OidIsValid(ordering) || call->plan->winfnoid >= FirstNormalObjectId ||
		!td_comparison_find(ordering, call->plan->inputcollid, &comparison))
		return InvalidOid;
	return ordering;
}

static int
sum_result(Oid aggregate)
{
	switch (aggregate)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return GIVE_COUNT;
		case F_SUM_INT2:
		case F_SUM_INT4:
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			return GIVE_SUM;
		case F_AVG_INT2:
		case F_AVG_INT4:
		case F_AVG_INT8:
		case F_AVG_NUMERIC:
			return GIVE_AVERAGE;
		default:
			return -1;
	}
}

void
td_window_bind_aggregate(TdWindowCall *call)
{
	Oid ordering = extreme_ordering(call);

	call->needs_frames = true;
	call->variant = sum_result(call->plan->winfnoid);
	if (call->variant >= 0)
	{
		SumState *state = call->state = palloc0(sizeof(SumState));

		state->general = td_transition_create(call);
		call->compute = compute_sum;
	}
	else if (OidIsValid(ordering))
	{
		Extremes *extremes = call->state = palloc0(sizeof(Extremes));

		extremes->order = td_order_create(ordering, call->plan->inputcollid,
										  &call->layout->types[linitial_int(call->args)]);
		extremes->slides = !(call->clause->frameOptions & FRAMEOPTION_START_UNBOUNDED_PRECEDING);
		extremes->capacity = 16;
		extremes->queue = palloc(extremes->capacity * sizeof(int64));
		call->compute = compute_extreme;
	}
	else
	{
		call->state = td_transition_create(call);
		call->compute = compute_general;
	}
}
