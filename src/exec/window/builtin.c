/*
 * Core's window functions: those that rank rows, and those that fetch a value from another row.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "src/exec/window/function.h"

#define FOR_PLACES(type, value)                                                                    \
	for (int i = 0; i < rows->count; i++)                                                          \
	{                                                                                              \
		const TdWindowPlace *place = &rows->places[i];                                             \
                                                                                                   \
		((type *) rows->cells)[i] = (value);                                                       \
	}

typedef enum FrameValue
{
	FIRST_VALUE,
	LAST_VALUE,
	NTH_VALUE
} FrameValue;

/* The number of tiles, from the first row of the partition whose argument is not null. */
typedef struct Tiles
{
	int64 count;
	int64 since;
} Tiles;

static inline double
partition_size(const TdWindowPlace *place)
{
	return (double) (place->partition_end - place->partition_start);
}

static void
compute_rank(TdWindowCall *call, const TdWindowRows *rows)
{
	switch (call->plan->winfnoid)
	{
		case F_ROW_NUMBER:
			FOR_PLACES(int64, rows->first + i - place->partition_start + 1);
			break;
		case F_RANK_:
			FOR_PLACES(int64, place->peer_start - place->partition_start + 1);
			break;
		case F_DENSE_RANK_:
			FOR_PLACES(int64, place->peer_group + 1);
			break;
		case F_PERCENT_RANK_:
			FOR_PLACES(double, (double) (place->peer_start - place->partition_start) /
								   Max(partition_size(place) - 1, 1));
			break;
		default:
			FOR_PLACES(double,
					   (double) (place->peer_end - place->partition_start) / partition_size(place));
			break;
	}
}

/* An integer argument for the i-th of the rows; if it is null, so is the result. */
static inline bool
integer_argument(const TdWindowCall *call, const TdWindowRows *rows, int i, int arg, int64 *value)
{
	const char *row = rows->rows + (size_t) i * call->layout->width;
	int column = list_nth_int(call->args, arg);

	*value = *(const int64 *) td_window_cell(call, row, column);
	rows->nulls[i] = td_window_is_null(call, row, column);
	return !rows->nulls[i];
}

static void
compute_ntile(TdWindowCall *call, const TdWindowRows *rows)
{
	Tiles *tiles = call->state;

	for (int i = 0; i < rows->count; i++)
	{
		const TdWindowPlace *place = &rows->places[i];
		int64 total = place->partition_end - place->partition_start;

		if (tiles->count == 0 || tiles->since < place->partition_start)
		{
			tiles->since = rows->first + i;
			if (!integer_argument(call, rows, i, 0, &tiles->count))
				continue;
			if (tiles->count <= 0)
				ereport(ERROR, (errcode(ERRCODE_INVALID_ARGUMENT_FOR_NTILE),
								errmsg("argument of ntile must be greater than zero")));
		}

		/* The first tiles take one row more than the others. */
		int64 position = rows->first + i - tiles->since;
		int64 size = total / tiles->count;
		int64 larger = total % tiles->count;

		((int64 *) rows->cells)[i] =
			1 +
			(position < larger * (size + 1) ? position / (size + 1) : (position - larger) / size);
	}
}

void
td_window_give_column(const TdWindowCall *call, const TdWindowRows *rows, int i, const char *row,
					  int column)
{
	const TdType *type = &call->layout->types[column];
	const void *cell = td_window_cell(call, row, column);
	TdText converted;

	rows->nulls[i] = td_window_is_null(call, row, column);
	if (rows->nulls[i])
		return;
	if (type->scale != call->type.scale)
	{
		if (type->scale >= 0 && *(const int64 *) cell != TD_CELL_NAN && call->type.scale < 0)
			converted = td_cell_make_decimal(*(const int64 *) cell, type->scale);
		else
			td_cell_from_datum(&call->type, td_cell_to_datum(type, cell), &converted);
		cell = &converted;
	}
	td_window_give_cell(call, rows, i, cell);
}

/* lag and lead; the variant is the direction. */
static void
compute_shift(TdWindowCall *call, const TdWindowRows *rows)
{
	int arg_count = list_length(call->args);

	for (int i = 0; i < rows->count; i++)
	{
		int64 offset = 1;

		if (arg_count > 1 && !integer_argument(call, rows, i, 1, &offset))
			continue;

		int64 target = rows->first + i + offset * call->variant;

		if (target >= rows->places[i].partition_start && target < rows->places[i].partition_end)
			td_window_give_column(call, rows, i, td_cursor_row(&call->other, target),
								  linitial_int(call->args));
		else if (arg_count > 2)
			td_window_give_column(call, rows, i, rows->rows + (size_t) i * call->layout->width,
								  lthird_int(call->args));
		else
			rows->nulls[i] = true;
	}
}

/* The variant is a FrameValue. */
static void
compute_frame_value(TdWindowCall *call, const TdWindowRows *rows)
{
	for (int i = 0; i < rows->count; i++)
	{
		const TdWindowPlace *place = &rows->places[i];
		int64 nth = 1;

		if (call->variant == NTH_VALUE && !integer_argument(call, rows, i, 1, &nth))
			continue;
		if (nth <= 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_ARGUMENT_FOR_NTH_VALUE),
							errmsg("argument of nth_value must be greater than zero")));

		int64 target =
			call->variant == LAST_VALUE ? place->frame_end - 1 : place->frame_start + nth - 1;

		if (target >= place->frame_start && target < place->frame_end)
			td_window_give_column(call, rows, i, td_cursor_row(&call->other, target),
								  linitial_int(call->args));
		else
			rows->nulls[i] = true;
	}
}

typedef struct Builtin
{
	Oid function;
	void (*compute)(TdWindowCall *call, const TdWindowRows *rows);
	int variant;
} Builtin;

static const Builtin builtins[] = {
	{F_ROW_NUMBER, compute_rank},
	{F_RANK_, compute_rank},
	{F_DENSE_RANK_, compute_rank},
	{F_PERCENT_RANK_, compute_rank},
	{F_CUME_DIST_, compute_rank},
	{F_NTILE, compute_ntile},
	{F_LAG_ANYELEMENT, compute_shift, -1},
	{F_LAG_ANYELEMENT_INT4, compute_shift, -1},
	{F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, compute_shift, -1},
	{F_LEAD_ANYELEMENT, compute_shift, 1},
	{F_LEAD_ANYELEMENT_INT4, compute_shift, 1},
	{F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE, compute_shift, 1},
	{F_FIRST_VALUE, compute_frame_value, FIRST_VALUE},
	{F_LAST_VALUE, compute_frame_value, LAST_VALUE},
	{F_NTH_VALUE, compute_frame_value, NTH_VALUE},
};

static const Builtin *
find_builtin(Oid function)
{
	for (size_t i = 0; i < lengthof(builtins); i++)
		if (builtins[i].function == function)
			return &builtins[i];
	return NULL;
}

bool
td_window_is_builtin(Oid function)
{
	return find_builtin(function) != NULL;
}

void
td_window_bind_builtin(TdWindowCall *call)
{
	const Builtin *builtin = find_builtin(call->plan->winfnoid);

	call->compute = builtin->compute;
	call->variant = builtin->variant;
	call->needs_peers = builtin->compute == compute_rank && builtin->function != F_ROW_NUMBER;
	call->needs_frames = builtin->compute == compute_frame_value;
	if (builtin->compute == compute_ntile)
		call->state = palloc0(sizeof(Tiles));
}
