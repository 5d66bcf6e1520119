/*
 * Core's window functions: those that rank rows, and those that fetch a value from another row.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "src/exec/window/function.h"
#include "src/vector/expr.h"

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

/* The arguments that are fetched from a row: that of every value function, and lag's and lead's. */
#define VALUE_ARG 0
#define DEFAULT_ARG 2

/* An argument that is computed only for the rows that it is fetched from, since others may fail. */
typedef struct Deferred
{
	TdProjection *projection;
	List *vars;
} Deferred;

/* For some of the rows in hand, the rows that their results come from. */
typedef struct Fetches
{
	int count;
	TdRow positions[TD_BATCH_ROWS];
	int64 sources[TD_BATCH_ROWS];
} Fetches;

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
	td_window_copy_cell(&call->type, cell, rows->cells, i, rows->arena);
}

static inline void
add_fetch(Fetches *fetches, int position, int64 source)
{
	fetches->positions[fetches->count] = position;
	fetches->sources[fetches->count++] = source;
}

static const TdVector *
fetch_column(const TdWindowCall *call, TdSortCursor *cursor, const Fetches *fetches, int column,
			 TdArena *arena)
{
	const TdType *type = &call->layout->types[column];
	void *cells = td_arena_alloc(arena, (size_t) fetches->count * type->cell_size);
	bool *nulls = td_arena_array(arena, bool, fetches->count);

	for (int f = 0; f < fetches->count; f++)
	{
		const char *row = td_cursor_row(cursor, fetches->sources[f]);

		nulls[f] = td_window_is_null(call, row, column);
		td_window_copy_cell(type, td_window_cell(call, row, column), cells, f, arena);
	}
	return td_cells_to_vector(type, cells, nulls, fetches->count, arena);
}

static void
give_deferred(const TdWindowCall *call, const TdWindowRows *rows, TdSortCursor *cursor,
			  const Fetches *fetches, const Deferred *deferred)
{
	TdBatch *batch = td_batch_create(call->layout->column_count, fetches->count, rows->arena);
	ListCell *cell;

	foreach(cell, deferred->vars)
	{
		int column = lfirst_node(Var, cell)->varattno - 1;

		if (batch->columns[column] == NULL)
			batch->columns[column] = fetch_column(call, cursor, fetches, column, rows->arena);
	}

	const TdVector *values =
		td_projection_run(deferred->projection, batch, rows->arena)->columns[0];
	const char *cells = td_cells_from_vector(&call->type, values, rows->arena);

	for (int f = 0; f < fetches->count; f++)
	{
		rows->nulls[fetches->positions[f]] = td_vector_is_null(values, f);
		td_window_copy_cell(&call->type, cells + (size_t) f * call->type.cell_size, rows->cells,
							fetches->positions[f], rows->arena);
	}
}

static void
give_argument(TdWindowCall *call, const TdWindowRows *rows, const Fetches *fetches, int arg)
{
	TdSortCursor *cursor = arg == VALUE_ARG ? &call->other : &call->head;

	if (fetches->count == 0)
		return;

	int column = list_nth_int(call->args, arg);

	if (column < 0)
		give_deferred(call, rows, cursor, fetches, (const Deferred *) call->state + arg);
	else
		for (int f = 0; f < fetches->count; f++)
			td_window_give_column(call, rows, fetches->positions[f],
								  td_cursor_row(cursor, fetches->sources[f]), column);
}

/* lag and lead; the variant is the direction. */
static void
compute_shift(TdWindowCall *call, const TdWindowRows *rows)
{
	int arg_count = list_length(call->args);
	Fetches values;
	Fetches defaults;

	values.count = defaults.count = 0;
	for (int i = 0; i < rows->count; i++)
	{
		int64 offset = 1;

		if (arg_count > 1 && !integer_argument(call, rows, i, 1, &offset))
			continue;

		int64 target = rows->first + i + offset * call->variant;

		if (target >= rows->places[i].partition_start && target < rows->places[i].partition_end)
			add_fetch(&values, i, target);
		else if (arg_count > DEFAULT_ARG)
			add_fetch(&defaults, i, rows->first + i);
		else
			rows->nulls[i] = true;
	}
	give_argument(call, rows, &values, VALUE_ARG);
	give_argument(call, rows, &defaults, DEFAULT_ARG);
}

/* The variant is a FrameValue. */
static void
compute_frame_value(TdWindowCall *call, const TdWindowRows *rows)
{
	Fetches values;

	values.count = 0;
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
			add_fetch(&values, i, target);
		else
			rows->nulls[i] = true;
	}
	give_argument(call, rows, &values, VALUE_ARG);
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

bool
td_window_defers(const WindowFunc *function, int arg)
{
	return !function->winagg && function->winfnoid != F_NTILE &&
		   (arg == VALUE_ARG || arg == DEFAULT_ARG) && !IsA(list_nth(function->args, arg), Var);
}

static Deferred *
compile_deferred(const WindowFunc *function)
{
	Deferred *deferred = palloc0(list_length(function->args) * sizeof(Deferred));

	for (int arg = 0; arg < list_length(function->args); arg++)
		if (td_window_defers(function, arg))
			deferred[arg] =
				(Deferred){td_projection_compile(list_make1(list_nth(function->args, arg))),
						   pull_var_clause(list_nth(function->args, arg), 0)};
	return deferred;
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
	else
		call->state = compile_deferred(call->plan);
}
