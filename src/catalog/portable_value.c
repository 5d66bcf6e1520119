/*
 * Values and rows on the wire.
 *
 * A value is its bytes; those of a varlena follow their count, in one byte or after LONG_VALUE in
 * four.  A row is its size, its number of columns, a bit for each that has a value, and those.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"
#include "utils/typcache.h"
#include "varatt.h"

#include "src/compat/shard.h"
#include "src/base/decimal.h"
#include "src/catalog/portable.h"

#define LONG_VALUE 255

struct TdPortableRow
{
	TupleDesc desc;
	TdPortableType types[FLEXIBLE_ARRAY_MEMBER]; /* type is InvalidOid for a dropped column */
};

/* The part of a nested value that is not read yet. */
typedef struct Span
{
	char *start; /* aligned for any type */
	Size offset;
	Size end;
} Span;

TdPortableType
td_portable_type(Oid type)
{
	TdPortableType portable = {.type = getBaseType(type)};
	char kind = get_typtype(portable.type);

	get_typlenbyvalalign(portable.type, &portable.length, &portable.by_value, &portable.align);
	portable.nested = kind == TYPTYPE_COMPOSITE || kind == TYPTYPE_RANGE ||
					  kind == TYPTYPE_MULTIRANGE || OidIsValid(get_element_type(portable.type));
	return portable;
}

static void
require(bool condition)
{
	if (!condition)
		td_portable_reject("An array, row or range is damaged.");
}

static void
skip(Span *span, Size size)
{
	require(span->offset <= span->end && size <= span->end - span->offset);
	span->offset += size;
}

static Size
varlena_size(const Span *span)
{
	const char *value = span->start + span->offset;

	require(span->offset < span->end && !VARATT_IS_EXTERNAL(value));
	if (!VARATT_IS_1B(value))
		require(span->end - span->offset >= VARHDRSZ &&
				VARSIZE(value) >= (VARATT_IS_COMPRESSED(value) ? VARHDRSZ_COMPRESSED : VARHDRSZ));
	return VARSIZE_ANY(value);
}

/* Steps over a value that is stored as in a tuple, and returns it. */
static char *
next_value(Span *span, int16 length, char align)
{
	require(span->offset < span->end);
	span->offset = att_align_pointer(span->offset, align, length, span->start + span->offset);

	char *value = span->start + span->offset;

	skip(span, 0);
	if (length == -1)
		skip(span, varlena_size(span));
	else
		skip(span, length > 0 ? (Size) length : strnlen(value, span->end - span->offset) + 1);
	return value;
}

static Datum
adopt_if_nested(const TdPortableType *type, Datum value)
{
	return type->nested ? td_portable_adopt(type, value) : value;
}

/* Returns how many elements it has. */
static int
check_array(ArrayType *array, const TdPortableType *element)
{
	Span span = {(char *) array, 0, VARSIZE(array)};

	skip(&span, sizeof(ArrayType));
	require(array->ndim >= 0 && array->ndim <= MAXDIM);
	skip(&span, 2 * sizeof(int) * array->ndim);

	int count = ArrayGetNItems(array->ndim, ARR_DIMS(array));
	const bits8 *present = ARR_NULLBITMAP(array);

	ArrayCheckBounds(array->ndim, ARR_DIMS(array), ARR_LBOUND(array));
	require(!present || (Size) array->dataoffset == ARR_OVERHEAD_WITHNULLS(array->ndim, count));
	span.offset = ARR_DATA_OFFSET(array);
	skip(&span, 0);
	for (int i = 0; i < count; i++)
		if (present == NULL || !att_isnull(i, present))
		{
			span.offset = att_align_nominal(span.offset, element->align);
			(void) next_value(&span, element->length, element->align);
		}
	return count;
}

static Datum
adopt_array(Oid element_type, ArrayType *array)
{
	TdPortableType element = td_portable_type(element_type);
	int count = check_array(array, &element);
	Datum *values;
	bool *nulls;

	array->elemtype = element_type;
	if (!element.nested || count == 0)
		return PointerGetDatum(array);
	deconstruct_array(array, element_type, element.length, element.by_value, element.align, &values,
					  &nulls, &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			values[i] = td_portable_adopt(&element, values[i]);
	return PointerGetDatum(construct_md_array(values, nulls, array->ndim, ARR_DIMS(array),
											  ARR_LBOUND(array), element_type, element.length,
											  element.by_value, element.align));
}

static Datum
adopt_row(Oid type, HeapTupleHeader row)
{
	TupleDesc desc = lookup_rowtype_tupdesc(type, -1);
	Span span = {(char *) row, 0, VARSIZE(row)};
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = memset(palloc(desc->natts), true, desc->natts);

	skip(&span, SizeofHeapTupleHeader);

	int count = HeapTupleHeaderGetNatts(row);
	bool has_nulls = (row->t_infomask & HEAP_HASNULL) != 0;

	skip(&span, has_nulls ? BITMAPLEN(count) : 0);
	require(row->t_hoff >= span.offset && row->t_hoff == MAXALIGN(row->t_hoff));
	span.offset = row->t_hoff;
	for (int i = 0; i < Min(count, desc->natts); i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);

		if (has_nulls && att_isnull(i, row->t_bits))
			continue;

		char *value = next_value(&span, field->attlen, field->attalign);

		if (field->attisdropped)
			continue;

		TdPortableType portable = td_portable_type(field->atttypid);

		values[i] = adopt_if_nested(&portable, fetch_att(value, field->attbyval, field->attlen));
		nulls[i] = false;
	}

	Datum result = heap_copy_tuple_as_datum(heap_form_tuple(desc, values, nulls), desc);

	ReleaseTupleDesc(desc);
	return result;
}

/* Steps over the bounds of a range that has these flags. */
static void
check_bounds(Span *span, uint8 flags, const TypeCacheEntry *element)
{
	require(!(flags & (RANGE_LB_NULL | RANGE_UB_NULL)));
	if (!(flags & (RANGE_EMPTY | RANGE_LB_INF)))
		(void) next_value(span, element->typlen, element->typalign);
	if (!(flags & (RANGE_EMPTY | RANGE_UB_INF)))
		(void) next_value(span, element->typlen, element->typalign);
}

static Datum
adopt_range(Oid type, RangeType *range)
{
	TypeCacheEntry *cache = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
	TdPortableType element = td_portable_type(cache->rngelemtype->type_id);
	Span span = {(char *) range, sizeof(RangeType), VARSIZE(range) - 1};
	RangeBound bounds[2];
	bool empty;

	skip(&span, 0);
	check_bounds(&span, span.start[span.end], cache->rngelemtype);
	range->rangetypid = type;
	if (!element.nested)
		return PointerGetDatum(range);
	range_deserialize(cache, range, &bounds[0], &bounds[1], &empty);
	for (int i = 0; i < lengthof(bounds); i++)
		if (!empty && !bounds[i].infinite)
			bounds[i].val = td_portable_adopt(&element, bounds[i].val);
	return PointerGetDatum(td_compat_range_serialize(cache, &bounds[0], &bounds[1], empty));
}

/* After the header come an item for each range but the first, their flags, and their bounds. */
static void
check_multirange(MultirangeType *ranges, const TypeCacheEntry *element)
{
	const uint32 is_offset = 0x80000000; /* else an item is the length of the previous range */
	Span span = {(char *) ranges, 0, VARSIZE(ranges)};

	skip(&span, sizeof(MultirangeType));

	const uint32 *items = (const uint32 *) (span.start + span.offset);

	skip(&span, sizeof(uint32) * (Max(ranges->rangeCount, 1) - 1));

	const uint8 *flags = (const uint8 *) span.start + span.offset;

	skip(&span, ranges->rangeCount);

	Size first = att_align_nominal(span.offset, element->typalign);
	Size place = first;

	for (uint32 i = 0; i < ranges->rangeCount; i++)
	{
		if (i > 0)
			place = (items[i - 1] & is_offset ? first : place) + (items[i - 1] & ~is_offset);
		require(place == att_align_nominal(span.offset, element->typalign));
		span.offset = place;
		check_bounds(&span, flags[i], element);
	}
}

static Datum
adopt_multirange(Oid type, MultirangeType *ranges)
{
	TypeCacheEntry *range = lookup_type_cache(type, TYPECACHE_MULTIRANGE_INFO)->rngtype;
	RangeType **members;
	int32 count;

	check_multirange(ranges, range->rngelemtype);
	ranges->multirangetypid = type;
	if (!td_portable_type(range->rngelemtype->type_id).nested)
		return PointerGetDatum(ranges);
	multirange_deserialize(range, ranges, &count, &members);
	for (int i = 0; i < count; i++)
		members[i] = (RangeType *) DatumGetPointer(adopt_range(range->type_id, members[i]));
	return PointerGetDatum(make_multirange(type, range, count, members));
}

/* The value is our own copy, with a long header. */
static Datum
adopt_copy(const TdPortableType *type, struct varlena *value)
{
	check_stack_depth();
	switch (get_typtype(type->type))
	{
		case TYPTYPE_COMPOSITE:
			return adopt_row(type->type, (HeapTupleHeader) value);
		case TYPTYPE_RANGE:
			return adopt_range(type->type, (RangeType *) value);
		case TYPTYPE_MULTIRANGE:
			return adopt_multirange(type->type, (MultirangeType *) value);
		default:
			return adopt_array(get_element_type(type->type), (ArrayType *) value);
	}
}

Datum
td_portable_adopt(const TdPortableType *type, Datum value)
{
	require(!VARATT_IS_EXTERNAL(DatumGetPointer(value)));
	return adopt_copy(type, PG_DETOAST_DATUM_COPY(value));
}

static void
put_bytes(StringInfo message, const char *bytes, Size size)
{
	pq_sendbyte(message, Min(size, LONG_VALUE));
	if (size >= LONG_VALUE)
		pq_sendint32(message, size);
	appendBinaryStringInfoNT(message, bytes, (int) size);
}

void
td_portable_put_datum(StringInfo message, const TdPortableType *type, Datum value)
{
	if (type->by_value)
	{
		Datum stored;

		store_att_byval(&stored, value, type->length);
		appendBinaryStringInfoNT(message, (const char *) &stored, type->length);
	}
	else if (type->length > 0)
		appendBinaryStringInfoNT(message, DatumGetPointer(value), type->length);
	else if (type->length == -1)
	{
		struct varlena *plain = PG_DETOAST_DATUM_PACKED(value);

		put_bytes(message, VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));
		if (PointerGetDatum(plain) != value)
			pfree(plain);
	}
	else
		put_bytes(message, DatumGetCString(value), strlen(DatumGetCString(value)));
}

Datum
td_portable_get_datum(StringInfo message, const TdPortableType *type)
{
	Datum stored;

	if (type->by_value)
	{
		memcpy(&stored, pq_getmsgbytes(message, type->length), type->length);
		return fetch_att(&stored, true, type->length);
	}
	if (type->length > 0)
		return PointerGetDatum(
			memcpy(palloc(type->length), pq_getmsgbytes(message, type->length), type->length));

	int size = pq_getmsgbyte(message);

	if (size == LONG_VALUE)
		size = (int) pq_getmsgint(message, 4);

	const char *bytes = pq_getmsgbytes(message, size);

	if (type->length != -1)
		return CStringGetDatum(pnstrdup(bytes, size));

	struct varlena *value = palloc((Size) size + VARHDRSZ);

	SET_VARSIZE(value, size + VARHDRSZ);
	memcpy(VARDATA(value), bytes, size);
	if (type->type == NUMERICOID && !td_decimal_is_well_formed(PointerGetDatum(value)))
		td_portable_reject("A number is damaged.");
	return type->nested ? adopt_copy(type, value) : PointerGetDatum(value);
}

TdPortableRow *
td_portable_row(TupleDesc desc)
{
	TdPortableRow *codec = palloc0(sizeof(TdPortableRow) + desc->natts * sizeof(TdPortableType));

	codec->desc = desc;
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			codec->types[i] = td_portable_type(TupleDescAttr(desc, i)->atttypid);
	return codec;
}

void
td_portable_put_row(StringInfo message, const TdPortableRow *codec, const Datum *values,
					const bool *nulls)
{
	int count = codec->desc->natts;
	int start = message->len;
	int bitmap = start + (int) (sizeof(uint32) + sizeof(uint16));

	pq_sendint32(message, 0);
	pq_sendint16(message, count);
	enlargeStringInfo(message, BITMAPLEN(count));
	memset(message->data + bitmap, 0, BITMAPLEN(count));
	message->len += BITMAPLEN(count);
	for (int i = 0; i < count; i++)
		if (!nulls[i] && OidIsValid(codec->types[i].type))
		{
			((bits8 *) message->data + bitmap)[i / BITS_PER_BYTE] |= 1 << i % BITS_PER_BYTE;
			td_portable_put_datum(message, &codec->types[i], values[i]);
		}

	uint32 size = pg_hton32(message->len - start - sizeof(uint32));

	memcpy(message->data + start, &size, sizeof(size));
}

/* A column that is dropped here may still have a value there, for as long as the command runs. */
static TdPortableType
dropped_type(const FormData_pg_attribute *column)
{
	return (TdPortableType){.length = column->attlen, .by_value = column->attbyval};
}

void
td_portable_get_row(StringInfo message, const TdPortableRow *codec, Datum *values, bool *nulls)
{
	StringInfoData row = {.len = (int) pq_getmsgint(message, 4)};

	row.data = (char *) pq_getmsgbytes(message, row.len);

	int sent = (int) pq_getmsgint(&row, 2);
	const bits8 *present = (const bits8 *) pq_getmsgbytes(&row, BITMAPLEN(sent));

	for (int i = 0; i < Min(sent, codec->desc->natts); i++)
	{
		values[i] = 0;
		nulls[i] = att_isnull(i, present) || !OidIsValid(codec->types[i].type);
		if (!nulls[i])
			values[i] = td_portable_get_datum(&row, &codec->types[i]);
		else if (!att_isnull(i, present))
		{
			TdPortableType dropped = dropped_type(TupleDescAttr(codec->desc, i));

			(void) td_portable_get_datum(&row, &dropped);
		}
	}
	for (int i = sent; i < codec->desc->natts; i++)
		values[i] = getmissingattr(codec->desc, i + 1, &nulls[i]);
	if (sent <= codec->desc->natts)
		pq_getmsgend(&row);
}
