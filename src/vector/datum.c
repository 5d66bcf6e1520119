/*
 * Which kind of vector holds a type, and conversion between vectors and Datums.
 */
#include "postgres.h"

#include "access/transam.h"
#include "common/int.h"
#include "utils/lsyscache.h"

#include "src/types/strings.h"
#include "src/vector/datum.h"

static TdKind
kind_of_type(Oid oid)
{
	switch (oid)
	{
		case BOOLOID:
			return TD_KIND_BOOL;
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return TD_KIND_INT;
		case NUMERICOID:
			return TD_KIND_DECIMAL;
		case FLOAT4OID:
		case FLOAT8OID:
			return TD_KIND_FLOAT;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
			return TD_KIND_TEXT;
		default:
			if (oid >= FirstNormalObjectId && td_string_kind(oid) != TD_STRING_NONE)
				return TD_KIND_TEXT;
			return TD_KIND_DATUM;
	}
}

/* The scale of a numeric type all of whose finite values fit an int64 at that scale, or -1. */
static int
fixed_scale(int32 typmod)
{
	int precision = (typmod - VARHDRSZ) >> 16;

	/* A negative scale sets high bits of this field, and so fails the test below. */
	int scale = (typmod - VARHDRSZ) & 0xffff;

	if (typmod < VARHDRSZ || precision > TD_DECIMAL_MAX_DIGITS64 || scale > TD_DECIMAL_SCALE_LIMIT)
		return -1;
	return scale;
}

void
td_type_init(TdType *type, Oid oid, int32 typmod)
{
	type->oid = getBaseTypeAndTypmod(oid, &typmod);
	type->typmod = typmod;
	type->kind = kind_of_type(type->oid);
	get_typlenbyval(type->oid, &type->length, &type->by_value);
	type->scale = (int8) (type->kind == TD_KIND_DECIMAL ? fixed_scale(typmod) : -1);
	type->cell_size = type->by_value || type->scale >= 0 ? 8 : 16;
}

const TdVector *
td_vector_null(const TdType *type, int count, TdArena *arena)
{
	static const TdText zero = {.words = {0, 0}};
	TdVector *vector = td_vector_wrap(type->kind, &zero, count, arena);

	vector->form = TD_FORM_CONSTANT;
	vector->nulls = td_all_true;
	vector->min = vector->max = 0;
	vector->scale = Max(type->scale, 0);
	return vector;
}

const TdVector *
td_vector_constant(const TdType *type, Datum value, bool is_null, int count, TdArena *arena)
{
	Datum *datum;

	if (is_null)
		return td_vector_null(type, count, arena);
	datum = td_arena_array(arena, Datum, 1);
	*datum = value;
	return td_vector_repeat(td_vector_from_datums(type, datum, NULL, 1, arena), count, arena);
}

TdVector *
td_decimals_align(int64 *values, const uint8 *dscales, const bool *nulls, int count, TdArena *arena)
{
	TdVector *vector = td_vector_wrap(TD_KIND_DECIMAL, values, count, arena);
	uint8 least = PG_UINT8_MAX;
	uint8 most = 0;

	for (int i = 0; i < count; i++)
		most = Max(most, dscales[i]);
	for (int i = 0; i < count; i++)
		least = Min(least, nulls != NULL && nulls[i] ? most : dscales[i]);
	vector->scale = most;
	vector->nulls = nulls;
	if (least >= most)
		return vector;
	for (int i = 0; i < count; i++)
		if (pg_mul_s64_overflow(values[i], td_decimal_powers64[most - dscales[i]], &values[i]))
			return NULL;
	vector->dscales = dscales;
	return vector;
}

static TdVector *
decimals_from_datums(const Datum *datums, const bool *nulls, int count, TdArena *arena)
{
	int64 *values = td_arena_array(arena, int64, count);
	uint8 *dscales = td_arena_array(arena, uint8, count);

	for (int i = 0; i < count; i++)
	{
		int dscale = 0;

		values[i] = 0;
		if (nulls == NULL || !nulls[i])
		{
			dscale = td_decimal_scale(datums[i]);
			if (dscale < 0 || dscale > TD_DECIMAL_SCALE_LIMIT ||
				!td_decimal_to_int64(datums[i], dscale, &values[i]))
				return NULL;
		}
		dscales[i] = dscale;
	}
	return td_decimals_align(values, dscales, nulls, count, arena);
}

static const Datum *
detoast_all(const Datum *datums, const bool *nulls, int count, TdArena *arena)
{
	Datum *plain = td_arena_array(arena, Datum, count);
	MemoryContext caller = MemoryContextSwitchTo(arena->context);

	for (int i = 0; i < count; i++)
		plain[i] = nulls != NULL && nulls[i] ? 0 : td_datum_detoast(datums[i]);
	MemoryContextSwitchTo(caller);
	return plain;
}

/* The values of a type that is neither numeric nor opaque. */
static void *
values_from_datums(const TdType *type, const Datum *datums, const bool *nulls, int count,
				   TdArena *arena)
{
	void *values = td_arena_alloc(arena, td_kind_size(type->kind) * count);
	const TdType local = *type;

	if (type->kind == TD_KIND_BOOL)
		for (int i = 0; i < count; i++)
			((bool *) values)[i] = DatumGetBool(datums[i]);
	else if (type->kind == TD_KIND_INT)
		for (int i = 0; i < count; i++)
			((int64 *) values)[i] = td_datum_to_int(&local, datums[i]);
	else if (type->kind == TD_KIND_FLOAT)
		for (int i = 0; i < count; i++)
			((double *) values)[i] = td_datum_to_float(&local, datums[i]);
	else
		for (int i = 0; i < count; i++)
			((TdText *) values)[i] =
				nulls != NULL && nulls[i] ? td_text_make("", 0) : td_datum_to_text(datums[i]);
	return values;
}

const TdVector *
td_vector_from_datums(const TdType *type, const Datum *datums, const bool *nulls, int count,
					  TdArena *arena)
{
	TdVector *vector = NULL;

	if (nulls != NULL && memchr(nulls, true, count) == NULL)
		nulls = NULL;
	if (type->length == -1)
		datums = detoast_all(datums, nulls, count, arena);

	if (type->kind == TD_KIND_DECIMAL)
		vector = decimals_from_datums(datums, nulls, count, arena);
	else if (type->kind != TD_KIND_DATUM)
		vector = td_vector_wrap(type->kind, values_from_datums(type, datums, nulls, count, arena),
								count, arena);
	if (vector == NULL)
		vector = td_vector_wrap(TD_KIND_DATUM, datums, count, arena);
	vector->nulls = nulls;
	if (vector->kind == TD_KIND_INT || vector->kind == TD_KIND_DECIMAL)
		return td_vector_measure(vector, arena);
	return vector;
}

/* How much memory the Datum of a value needs. */
static inline Size
datum_space(const TdVector *vector, int index)
{
	if (vector->kind == TD_KIND_TEXT)
		return INTALIGN(VARHDRSZ + vector->texts[index].length);
	return vector->kind == TD_KIND_DECIMAL ? TD_DECIMAL_SIZE64 : 0;
}

static inline Datum
write_datum(const TdType *type, const TdVector *vector, int index, void *space)
{
	switch (vector->kind)
	{
		case TD_KIND_BOOL:
			return BoolGetDatum(vector->bools[index]);
		case TD_KIND_INT:
			return Int64GetDatum(vector->ints[index]);
		case TD_KIND_FLOAT:
			return td_datum_from_float(type, vector->floats[index]);
		case TD_KIND_DECIMAL:
			return td_decimal_write_int64(td_decimal_displayed(vector, index),
										  td_vector_dscale(vector, index), space);
		case TD_KIND_TEXT:
			return td_datum_write_text(&vector->texts[index], space);
		case TD_KIND_DATUM:
			return vector->datums[index];
	}
	pg_unreachable();
}

Datum
td_vector_datum(const TdType *type, const TdVector *vector, int row)
{
	int index = td_vector_index(vector, row);
	Size space = datum_space(vector, index);

	return write_datum(type, vector, index, space > 0 ? palloc(space) : NULL);
}

/* Makes each string of a small dictionary once, however many rows have it. */
static const Datum *
dictionary_datums(const TdVector *vector, TdArena *arena)
{
	Datum *entries = td_arena_array(arena, Datum, vector->entries);

	memset(entries, 0, vector->entries * sizeof(Datum));
	for (int i = 0; i < vector->count; i++)
	{
		int code = vector->codes[i];

		if (entries[code] == 0 && !td_vector_is_null(vector, i))
			entries[code] = td_datum_write_text(&vector->texts[code],
												td_arena_alloc(arena, datum_space(vector, code)));
	}
	return td_values_take(entries, sizeof(Datum), vector->codes, vector->count, arena);
}

const Datum *
td_vector_to_datums(const TdType *type, const TdVector *vector, TdArena *arena)
{
	Datum *datums;
	Size total = 0;
	char *space;
	int distinct = vector->form == TD_FORM_CONSTANT ? Min(vector->count, 1) : vector->count;

	if (vector->form == TD_FORM_FLAT && vector->nulls == NULL &&
		(vector->kind == TD_KIND_INT || vector->kind == TD_KIND_DATUM))
		return vector->datums;
	if (vector->form == TD_FORM_DICTIONARY && vector->kind == TD_KIND_TEXT &&
		vector->entries <= TD_BATCH_ROWS)
		return dictionary_datums(vector, arena);

	for (int i = 0; i < distinct; i++)
		if (!td_vector_is_null(vector, i))
			total += datum_space(vector, td_vector_index(vector, i));
	space = td_arena_alloc(arena, total);
	datums = td_arena_array(arena, Datum, vector->count);
	for (int i = 0; i < distinct; i++)
	{
		int index = td_vector_index(vector, i);

		datums[i] = 0;
		if (td_vector_is_null(vector, i))
			continue;
		datums[i] = write_datum(type, vector, index, space);
		space += datum_space(vector, index);
	}
	for (int i = distinct; i < vector->count; i++)
		datums[i] = datums[0];
	return datums;
}
