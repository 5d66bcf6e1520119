/*
 * Writing and reading batches.  Numbers are in the machine's byte order, on which the instances of
 * a cluster agree.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "src/catalog/portable.h"
#include "src/codec/simd.h"
#include "src/step/batch.h"

#define BATCH_VERSION 1

/* The first byte of a column: its TdKind, and these. */
#define KIND_MASK 0x07
#define IS_CONSTANT 0x08
#define HAS_NULLS 0x10
#define HAS_DSCALES 0x20
#define HAS_DICTIONARY 0x40

#define LARGEST_BATCH ((Size) 4 * 1024 * 1024)

struct TdBatchFormat
{
	int width;
	TdType *types;
	TdPortableType *portable;
};

static void
require(bool condition, const char *fault)
{
	if (unlikely(!condition))
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("malformed batch of rows"),
						errdetail_internal("%s", fault)));
}

TdBatchFormat *
td_batch_format(const TdType *types, int width)
{
	TdBatchFormat *format = palloc(sizeof(TdBatchFormat));

	format->width = width;
	format->types = palloc(width * sizeof(TdType));
	format->portable = palloc0(width * sizeof(TdPortableType));
	for (int i = 0; i < width; i++)
	{
		format->types[i] = types[i];
		if (types[i].kind == TD_KIND_DATUM || types[i].kind == TD_KIND_DECIMAL)
			format->portable[i] = td_portable_type(types[i].oid);
	}
	return format;
}

static Size
variable_bytes(const TdType *type, const TdVector *vector, int first, int end)
{
	Size bytes = 0;

	if (vector->kind == TD_KIND_TEXT)
		for (int i = first; i < end; i++)
			bytes += vector->texts[td_vector_index(vector, i)].length;
	else if (vector->kind == TD_KIND_DATUM && type->length < 0)
		for (int i = first; i < end; i++)
			if (!td_vector_is_null(vector, i))
				bytes +=
					datumGetSize(vector->datums[td_vector_index(vector, i)], false, type->length);
	return bytes;
}

const TdBatch *
td_batch_piece(const TdBatchFormat *format, const TdBatch *batch, int first, TdArena *arena)
{
	int count = batch->count - first;

	for (; count > 1; count /= 2)
	{
		Size bytes = 0;

		for (int i = 0; i < format->width; i++)
			bytes += variable_bytes(&format->types[i], batch->columns[i], first, first + count);
		if (bytes <= LARGEST_BATCH)
			break;
	}
	if (count == batch->count)
		return batch;

	TdRow *rows = td_arena_array(arena, TdRow, count);

	for (int i = 0; i < count; i++)
		rows[i] = first + i;
	return td_batch_take(batch, rows, count, arena);
}

static char *
reserve(StringInfo message, Size size)
{
	enlargeStringInfo(message, (int) Min(size, MaxAllocSize));
	message->len += (int) size;
	return message->data + message->len - size;
}

static void
put_flags(StringInfo message, const bool *flags, int count)
{
	uint8 *bits = memset(reserve(message, (count + 7) / 8), 0, (count + 7) / 8);

	for (int i = 0; i < count; i++)
		bits[i / 8] |= (((const uint8 *) flags)[i] & 1) << (i % 8);
}

static bool *
get_flags(StringInfo message, int count, TdArena *arena)
{
	const uint8 *bits = (const uint8 *) pq_getmsgbytes(message, (count + 7) / 8);
	bool *flags = td_arena_array(arena, bool, count);

	for (int i = 0; i < count; i++)
		flags[i] = bits[i / 8] >> (i % 8) & 1;
	return flags;
}

static int
width_of_span(uint64 span)
{
	if (span <= PG_UINT8_MAX)
		return span > 0;
	return span <= PG_UINT16_MAX ? 2 : span <= PG_UINT32_MAX ? 4 : 8;
}

#define NARROW(type)                                                                               \
	for (int i = 0; i < count; i++)                                                                \
	memcpy(out + i * sizeof(type), &(type){(type) (values[i] - min)}, sizeof(type))

TD_KERNEL static void
narrow(const uint64 *restrict values, int count, uint64 min, int width, char *restrict out)
{
	if (width == 1)
		NARROW(uint8);
	else if (width == 2)
		NARROW(uint16);
	else if (width == 4)
		NARROW(uint32);
	else if (width == 8)
		NARROW(uint64);
}

#define WIDEN(type)                                                                                \
	for (int i = 0; i < count; i++)                                                                \
	{                                                                                              \
		type offset;                                                                               \
                                                                                                   \
		memcpy(&offset, in + i * sizeof(type), sizeof(type));                                      \
		values[i] = min + Min(offset, (type) span);                                                \
	}

/* No value comes out beyond the bounds, not even that of a null row. */
TD_KERNEL static void
widen(const char *restrict in, int count, uint64 min, uint64 span, uint64 *restrict values)
{
	int width = width_of_span(span);

	if (width == 1)
		WIDEN(uint8)
	else if (width == 2)
		WIDEN(uint16)
	else if (width == 4)
		WIDEN(uint32)
	else if (width == 8)
		WIDEN(uint64)
	else
		for (int i = 0; i < count; i++)
			values[i] = min;
}

/* The least and the greatest, then each one's distance from the least in as few bytes as do. */
static void
put_integers(StringInfo message, const int64 *values, const bool *nulls, int count, TdArena *arena)
{
	TdVector vector = {.kind = TD_KIND_INT, .count = count, .ints = values, .nulls = nulls};
	const TdVector *measured = td_vector_measure(&vector, arena);
	int width = width_of_span((uint64) measured->max - (uint64) measured->min);

	pq_sendint64(message, measured->min);
	pq_sendint64(message, measured->max);
	narrow((const uint64 *) values, count, measured->min, width,
		   reserve(message, (Size) width * count));
}

static TdVector *
get_integers(StringInfo message, int count, int64 least, int64 greatest, TdArena *arena)
{
	uint64 *values = td_arena_array(arena, uint64, count);
	TdVector *vector = td_vector_wrap(TD_KIND_INT, values, count, arena);

	vector->min = pq_getmsgint64(message);
	vector->max = pq_getmsgint64(message);
	require(least <= vector->min && vector->min <= vector->max && vector->max <= greatest,
			"Its numbers are out of range.");

	uint64 span = (uint64) vector->max - (uint64) vector->min;

	widen(pq_getmsgbytes(message, width_of_span(span) * count), count, vector->min, span, values);
	return vector;
}

static void
put_texts(StringInfo message, const TdText *texts, const bool *nulls, int count, TdArena *arena)
{
	int64 *lengths = td_arena_array(arena, int64, count);
	Size total = 0;

	for (int i = 0; i < count; i++)
		total += lengths[i] = nulls != NULL && nulls[i] ? 0 : texts[i].length;
	put_integers(message, lengths, NULL, count, arena);

	char *out = reserve(message, total + TD_TEXT_INLINE);

	for (int i = 0; i < count; out += lengths[i++])
	{
		if (lengths[i] <= TD_TEXT_INLINE)
			memcpy(out, texts[i].bytes, TD_TEXT_INLINE);
		else
			memcpy(out, texts[i].pointer, lengths[i]);
	}
	message->len -= TD_TEXT_INLINE;
}

static TdVector *
get_texts(StringInfo message, const TdType *type, int count, TdArena *arena)
{
	const int64 *lengths = get_integers(message, count, 0, MaxAllocSize, arena)->ints;
	TdText *texts = td_arena_array(arena, TdText, count);
	TdVector *vector = td_vector_wrap(TD_KIND_TEXT, texts, count, arena);
	int64 total = 0;

	for (int i = 0; i < count; i++)
		total += lengths[i];
	require(total <= message->len - message->cursor, "Its strings are cut short.");

	const char *in = pq_getmsgbytes(message, (int) total);

	if (type->oid != BYTEAOID)
		pg_verify_mbstr(GetDatabaseEncoding(), in, (int) total, false);
	vector->padded = message->len - message->cursor >= TD_ARENA_SLACK;
	for (int i = 0; i < count; in += lengths[i++])
		texts[i] =
			vector->padded ? td_text_make_padded(in, lengths[i]) : td_text_make(in, lengths[i]);
	return vector;
}

/* The entries that rows use, then each row's number among them. */
static void
put_dictionary(StringInfo message, const TdVector *vector, TdArena *arena)
{
	int *numbers =
		memset(td_arena_array(arena, int, vector->entries), -1, vector->entries * sizeof(int));
	TdText *entries = td_arena_array(arena, TdText, vector->entries);
	int64 *codes = td_arena_array(arena, int64, vector->count);
	int used = 0;

	for (int i = 0; i < vector->count; i++)
	{
		TdRow code = vector->codes[i];

		if (unlikely(numbers[code] < 0))
		{
			entries[used] =
				td_vector_is_null(vector, i) ? td_text_make("", 0) : vector->texts[code];
			numbers[code] = used++;
		}
		codes[i] = numbers[code];
	}
	pq_sendint16(message, used);
	put_texts(message, entries, NULL, used, arena);
	put_integers(message, codes, NULL, vector->count, arena);
}

/* It comes out flat: a dictionary that lasts for one batch would only defeat the caches. */
static TdVector *
get_dictionary(StringInfo message, const TdType *type, int count, TdArena *arena)
{
	int entries = (int) pq_getmsgint(message, 2);

	require(entries >= 1 && entries <= count, "Its dictionary has a wrong size.");

	TdVector *vector = get_texts(message, type, entries, arena);
	const int64 *codes = get_integers(message, count, 0, entries - 1, arena)->ints;
	TdText *texts = td_arena_array(arena, TdText, count);

	for (int i = 0; i < count; i++)
		texts[i] = vector->texts[codes[i]];
	vector->texts = texts;
	return vector;
}

/* Of a flat vector or, with a count of one, a constant. */
static void
put_values(StringInfo message, const TdPortableType *portable, const TdVector *vector, int count,
		   TdArena *arena)
{
	switch (vector->kind)
	{
		case TD_KIND_BOOL:
			put_flags(message, vector->bools, count);
			break;
		case TD_KIND_INT:
			put_integers(message, vector->ints, vector->nulls, count, arena);
			break;
		case TD_KIND_DECIMAL:
			put_integers(message, vector->ints, vector->nulls, count, arena);
			pq_sendbyte(message, vector->scale);
			for (int i = 0; vector->dscales != NULL && i < count; i++)
				pq_sendbyte(message, td_vector_is_null(vector, i) ? 0 : vector->dscales[i]);
			break;
		case TD_KIND_FLOAT:
			pq_sendbytes(message, (const char *) vector->floats, count * (int) sizeof(double));
			break;
		case TD_KIND_TEXT:
			put_texts(message, vector->texts, vector->nulls, count, arena);
			break;
		case TD_KIND_DATUM:
			for (int i = 0; i < count; i++)
				if (!td_vector_is_null(vector, i))
					td_portable_put_datum(message, portable, vector->datums[i]);
			break;
	}
}

static void
put_column(StringInfo message, const TdPortableType *portable, const TdVector *vector,
		   TdArena *arena)
{
	int count = vector->count;
	int nulls = vector->nulls != NULL ? td_flags_count(vector->nulls, count) : 0;
	bool constant = vector->form == TD_FORM_CONSTANT;
	bool coded = vector->form == TD_FORM_DICTIONARY && vector->kind == TD_KIND_TEXT &&
				 vector->entries <= count;

	if (nulls == count)
	{
		pq_sendbyte(message, IS_CONSTANT | HAS_NULLS);
		return;
	}
	pq_sendbyte(message,
				vector->kind | (constant ? IS_CONSTANT : 0) | (nulls > 0 ? HAS_NULLS : 0) |
					(coded ? HAS_DICTIONARY : 0) |
					(vector->kind == TD_KIND_DECIMAL && vector->dscales != NULL ? HAS_DSCALES : 0));
	if (nulls > 0)
		put_flags(message, vector->nulls, count);
	if (coded)
		put_dictionary(message, vector, arena);
	else if (constant)
		put_values(message, portable, vector, 1, arena);
	else
		put_values(message, portable, td_vector_flatten(vector, arena), count, arena);
}

void
td_batch_put(StringInfo message, TdBatchFormat *format, const TdBatch *batch, TdArena *arena)
{
	MemoryContext caller = MemoryContextSwitchTo(arena->context);

	pq_sendbyte(message, BATCH_VERSION);
	pq_sendint16(message, batch->count);
	pq_sendint16(message, format->width);
	for (int i = 0; i < format->width; i++)
		put_column(message, &format->portable[i], batch->columns[i], arena);
	MemoryContextSwitchTo(caller);
}

static TdVector *
get_typed_integers(StringInfo message, const TdType *type, int count, TdArena *arena)
{
	int64 most = PG_INT64_MAX >> (64 - 8 * type->length);

	if (type->oid == OIDOID || type->oid == TIMEOID)
		return get_integers(message, count, 0, type->oid == OIDOID ? PG_UINT32_MAX : USECS_PER_DAY,
							arena);
	return get_integers(message, count, -most - 1, most, arena);
}

static TdVector *
get_decimals(StringInfo message, bool has_dscales, int count, TdArena *arena)
{
	TdVector *vector = get_integers(message, count, PG_INT64_MIN, PG_INT64_MAX, arena);

	vector->kind = TD_KIND_DECIMAL;
	vector->scale = pq_getmsgbyte(message);
	require(vector->scale <= TD_DECIMAL_SCALE_LIMIT, "Its scale is too large.");
	if (has_dscales)
		vector->dscales =
			memcpy(td_arena_alloc(arena, count), pq_getmsgbytes(message, count), count);
	for (int i = 0; has_dscales && i < count; i++)
		require(vector->dscales[i] <= vector->scale, "Its scale is too large.");
	return vector;
}

static TdVector *
get_datums(StringInfo message, const TdPortableType *portable, const bool *nulls, int count,
		   TdArena *arena)
{
	Datum *datums = td_arena_array(arena, Datum, count);

	for (int i = 0; i < count; i++)
		datums[i] = nulls != NULL && nulls[i] ? 0 : td_portable_get_datum(message, portable);
	return td_vector_wrap(TD_KIND_DATUM, datums, count, arena);
}

static TdVector *
get_values(StringInfo message, const TdBatchFormat *format, int column, int head, const bool *nulls,
		   int count, TdArena *arena)
{
	const TdType *type = &format->types[column];
	TdKind kind = (TdKind) (head & KIND_MASK);
	Size float_bytes = count * sizeof(double);

	require(kind == type->kind || (kind == TD_KIND_DATUM && type->kind == TD_KIND_DECIMAL),
			"A column has the wrong type.");
	switch (kind)
	{
		case TD_KIND_BOOL:
			return td_vector_wrap(kind, get_flags(message, count, arena), count, arena);
		case TD_KIND_INT:
			return get_typed_integers(message, type, count, arena);
		case TD_KIND_DECIMAL:
			return get_decimals(message, (head & HAS_DSCALES) != 0, count, arena);
		case TD_KIND_FLOAT:
			return td_vector_wrap(kind,
								  memcpy(td_arena_alloc(arena, float_bytes),
										 pq_getmsgbytes(message, (int) float_bytes), float_bytes),
								  count, arena);
		case TD_KIND_TEXT:
			return (head & HAS_DICTIONARY ? get_dictionary : get_texts)(message, type, count,
																		arena);
		case TD_KIND_DATUM:
			return get_datums(message, &format->portable[column], nulls, count, arena);
	}
	pg_unreachable();
}

static const TdVector *
get_column(StringInfo message, const TdBatchFormat *format, int column, int count, TdArena *arena)
{
	int head = pq_getmsgbyte(message);

	if ((head & IS_CONSTANT) && (head & HAS_NULLS))
		return td_vector_null(&format->types[column], count, arena);

	const bool *nulls = head & HAS_NULLS ? get_flags(message, count, arena) : NULL;
	TdVector *vector =
		get_values(message, format, column, head, nulls, head & IS_CONSTANT ? 1 : count, arena);

	vector->form = head & IS_CONSTANT ? TD_FORM_CONSTANT : TD_FORM_FLAT;
	vector->count = count;
	vector->nulls = nulls;
	return vector;
}

const TdBatch *
td_batch_get(StringInfo message, TdBatchFormat *format, TdArena *arena)
{
	require(pq_getmsgbyte(message) == BATCH_VERSION, "Its version is not known.");

	int count = (int) pq_getmsgint(message, 2);

	require(count >= 1 && count <= TD_BATCH_ROWS, "It has a wrong number of rows.");
	require((int) pq_getmsgint(message, 2) == format->width, "It has a wrong number of columns.");

	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	TdBatch *batch = td_batch_create(format->width, count, arena);

	for (int i = 0; i < format->width; i++)
		batch->columns[i] = get_column(message, format, i, count, arena);
	MemoryContextSwitchTo(caller);
	return batch;
}
