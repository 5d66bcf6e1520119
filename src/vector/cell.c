/*
 * Conversion between vectors and cells.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "src/vector/cell.h"
#include "src/vector/datum.h"
#include "src/codec/simd.h"

static int64
fixed_cell_from_numeric(const TdType *type, Datum numeric)
{
	int64 value;

	if (td_decimal_to_int64(numeric, type->scale, &value))
		return value;
	if (!numeric_is_nan(DatumGetNumeric(numeric)))
		elog(ERROR, "numeric value does not fit its declared precision and scale");
	return TD_CELL_NAN;
}

static TdText
cell_from_numeric(Datum numeric)
{
	int dscale = td_decimal_scale(numeric);
	Size size = VARSIZE_ANY(DatumGetPointer(numeric));
	int64 value;

	if (dscale >= 0 && dscale <= TD_DECIMAL_SCALE_LIMIT &&
		td_decimal_to_int64(numeric, dscale, &value))
		return td_cell_make_decimal(value, dscale);
	if (size > TD_TEXT_INLINE)
		return td_text_make(DatumGetPointer(numeric), size);

	/* An inline cell would be taken for a scaled integer, so pad it. */
	return td_text_make(memcpy(palloc0(TD_TEXT_INLINE + 1), DatumGetPointer(numeric), size),
						TD_TEXT_INLINE + 1);
}

void
td_cell_from_datum(const TdType *type, Datum value, void *cell)
{
	if (type->length == -1)
		value = td_datum_detoast(value);
	switch (type->kind)
	{
		case TD_KIND_BOOL:
			*(int64 *) cell = DatumGetBool(value);
			break;
		case TD_KIND_INT:
			*(int64 *) cell = td_datum_to_int(type, value);
			break;
		case TD_KIND_FLOAT:
			*(double *) cell = td_datum_to_float(type, value);
			break;
		case TD_KIND_TEXT:
			*(TdText *) cell = td_datum_to_text(value);
			break;
		case TD_KIND_DECIMAL:
			if (type->scale >= 0)
				*(int64 *) cell = fixed_cell_from_numeric(type, value);
			else
				*(TdText *) cell = cell_from_numeric(value);
			break;
		case TD_KIND_DATUM:
			/* The bits of a Datum above the type's length are not always extended alike. */
			if (type->by_value)
				*(uint64 *) cell = value & (PG_UINT64_MAX >> (64 - 8 * type->length));
			else
				*(TdText *) cell =
					td_text_make(DatumGetPointer(value), datumGetSize(value, false, type->length));
			break;
	}
}

static Datum
aligned_bytes(const TdText *cell)
{
	if (!td_text_is_inline(cell) && (uintptr_t) cell->pointer % MAXIMUM_ALIGNOF == 0)
		return PointerGetDatum(cell->pointer);
	return PointerGetDatum(memcpy(palloc(cell->length), td_text_data(cell), cell->length));
}

static Datum
numeric_from_cell(const TdType *type, const void *cell)
{
	const TdText *wide = cell;

	if (type->scale < 0)
		return td_text_is_inline(wide)
				   ? td_decimal_from_int64((int64) wide->words[1], td_cell_dscale(wide))
				   : aligned_bytes(wide);
	if (*(const int64 *) cell != TD_CELL_NAN)
		return td_decimal_from_int64(*(const int64 *) cell, type->scale);
	return DirectFunctionCall3(numeric_in, CStringGetDatum("NaN"), ObjectIdGetDatum(InvalidOid),
							   Int32GetDatum(-1));
}

Datum
td_cell_to_datum(const TdType *type, const void *cell)
{
	switch (type->kind)
	{
		case TD_KIND_BOOL:
		case TD_KIND_INT:
			return Int64GetDatum(*(const int64 *) cell);
		case TD_KIND_FLOAT:
			return td_datum_from_float(type, *(const double *) cell);
		case TD_KIND_TEXT:
			return td_datum_write_text(cell, palloc(VARHDRSZ + ((const TdText *) cell)->length));
		case TD_KIND_DECIMAL:
			return numeric_from_cell(type, cell);
		case TD_KIND_DATUM:
			return type->by_value ? *(const Datum *) cell : aligned_bytes(cell);
	}
	pg_unreachable();
}

static const void *
cells_by_datum(const TdType *type, const TdVector *flat, TdArena *arena)
{
	char *cells = td_arena_alloc(arena, (Size) type->cell_size * flat->count);
	MemoryContext caller = MemoryContextSwitchTo(arena->context);

	memset(cells, 0, (Size) type->cell_size * flat->count);
	for (int i = 0; i < flat->count; i++)
		if (!td_vector_is_null(flat, i))
			td_cell_from_datum(type, td_vector_datum(type, flat, i),
							   cells + (Size) i * type->cell_size);
	MemoryContextSwitchTo(caller);
	return cells;
}

static const TdText *
decimal_cells(const TdVector *flat, TdArena *arena)
{
	TdText *restrict cells = td_arena_array(arena, TdText, flat->count);
	uint64 head = td_cell_make_decimal(0, flat->scale).words[0];

	if (flat->dscales == NULL && flat->nulls == NULL)
		for (int i = 0; i < flat->count; i++)
			cells[i] = (TdText){.words = {head, (uint64) flat->ints[i]}};
	else
		for (int i = 0; i < flat->count; i++)
			cells[i] = td_vector_is_null(flat, i)
						   ? td_text_make("", 0)
						   : td_cell_make_decimal(td_decimal_displayed(flat, i),
												  td_vector_dscale(flat, i));
	return cells;
}

/* Copies cells of one or two words, with those of null rows as zero. */
TD_KERNEL static const uint64 *
zero_null_cells(const uint64 *restrict cells, int cell_size, const uint8 *restrict nulls, int count,
				TdArena *arena)
{
	uint64 *restrict out = td_arena_alloc(arena, (Size) cell_size * count);

	if (cell_size == 8)
		for (int i = 0; i < count; i++)
			out[i] = cells[i] & ((uint64) nulls[i] - 1);
	else
		for (Size i = 0; i < (Size) count; i++)
		{
			out[2 * i] = cells[2 * i] & ((uint64) nulls[i] - 1);
			out[2 * i + 1] = cells[2 * i + 1] & ((uint64) nulls[i] - 1);
		}
	return out;
}

const void *
td_cells_from_vector(const TdType *type, const TdVector *vector, TdArena *arena)
{
	const TdVector *flat = td_vector_flatten(vector, arena);
	const void *cells = flat->values;

	if (flat->kind == TD_KIND_DECIMAL && type->scale < 0)
		return decimal_cells(flat, arena);
	if (flat->kind == TD_KIND_DATUM ||
		(flat->kind == TD_KIND_DECIMAL && flat->scale != type->scale))
		return cells_by_datum(type, flat, arena);
	if (flat->kind == TD_KIND_BOOL)
	{
		int64 *words = td_arena_array(arena, int64, flat->count);

		for (int i = 0; i < flat->count; i++)
			words[i] = flat->bools[i];
		cells = words;
	}
	if (flat->nulls == NULL)
		return cells;
	return zero_null_cells(cells, type->cell_size, (const uint8 *) flat->nulls, flat->count, arena);
}

static TdVector *
datums_from_cells(const TdType *type, const char *cells, const bool *nulls, int count,
				  TdArena *arena)
{
	Datum *datums = td_arena_array(arena, Datum, count);
	MemoryContext caller = MemoryContextSwitchTo(arena->context);

	for (int i = 0; i < count; i++)
		datums[i] = nulls != NULL && nulls[i]
						? 0
						: td_cell_to_datum(type, cells + (Size) i * type->cell_size);
	MemoryContextSwitchTo(caller);
	return td_vector_wrap(TD_KIND_DATUM, datums, count, arena);
}

/* NULL unless every cell is a scaled integer. */
static TdVector *
decimals_from_cells(const TdText *cells, const bool *nulls, int count, TdArena *arena)
{
	int64 *restrict values = td_arena_array(arena, int64, count);
	uint8 *restrict dscales = td_arena_array(arena, uint8, count);
	uint32 longest = 0;

	for (int i = 0; i < count; i++)
	{
		longest = Max(longest, cells[i].length);
		values[i] = (int64) cells[i].words[1];
		dscales[i] = td_cell_dscale(&cells[i]);
	}
	if (longest > TD_TEXT_INLINE)
		return NULL;
	return td_decimals_align(values, dscales, nulls, count, arena);
}

/* NULL if one is NaN. */
static TdVector *
decimals_from_fixed_cells(const TdType *type, const int64 *cells, int count, TdArena *arena)
{
	TdVector *vector = td_vector_wrap(TD_KIND_DECIMAL, cells, count, arena);

	vector->scale = (uint8) type->scale;
	vector = unconstify(TdVector *, td_vector_measure(vector, arena));
	return vector->max == TD_CELL_NAN ? NULL : vector;
}

static TdVector *
bools_from_cells(const int64 *cells, int count, TdArena *arena)
{
	bool *values = td_arena_array(arena, bool, count);

	for (int i = 0; i < count; i++)
		values[i] = cells[i] != 0;
	return td_vector_wrap(TD_KIND_BOOL, values, count, arena);
}

const TdVector *
td_cells_to_vector(const TdType *type, const void *cells, const bool *nulls, int count,
				   TdArena *arena)
{
	TdVector *vector = NULL;

	if (nulls != NULL && memchr(nulls, true, count) == NULL)
		nulls = NULL;
	if (type->kind == TD_KIND_BOOL)
		vector = bools_from_cells(cells, count, arena);
	else if (type->kind == TD_KIND_DECIMAL)
		vector = type->scale >= 0 ? decimals_from_fixed_cells(type, cells, count, arena)
								  : decimals_from_cells(cells, nulls, count, arena);
	else if (type->kind != TD_KIND_DATUM || type->by_value)
		vector = td_vector_wrap(type->kind, cells, count, arena);
	if (vector == NULL)
		vector = datums_from_cells(type, cells, nulls, count, arena);
	vector->nulls = nulls;
	if (type->kind == TD_KIND_INT && type->length < 8)
	{
		vector->min = PG_INT32_MIN;
		vector->max = type->oid == OIDOID ? (int64) PG_UINT32_MAX : PG_INT32_MAX;
	}
	return vector;
}
