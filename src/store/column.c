/*
 * Reading one column of a container.
 *
 * Opening a column reads its header alone, so that a scan can skip by its bounds.  The streams of
 * its chunk are opened when a value is first asked for.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "varatt.h"

#include "src/base/decimal.h"
#include "src/codec/integers.h"
#include "src/codec/strings.h"
#include "src/codec/zstd_blocks.h"
#include "src/store/column_field.h"
#include "src/store/column_group.h"
#include "src/store/container_format.h"

/* Fewer rows than this are not worth decoding a dictionary for. */
#define FEW_ROWS 8
#define BLOCK_ROWS 1024

struct TdColumn
{
	TdContainer *container;
	TdChunkHeader chunk;
	TdColumnStats stats;
	TdStorageType type;
	TdStringPlacement placement;
	bool ready; /* the members below are set */
	TdIntegers nulls;
	TdIntegers scales;
	TdIntegers values; /* or the codes of strings */
	TdStrings strings; /* or the entries of their dictionary */
	TdRowGroup *group; /* in place of all four */
	TdDictionary dictionary;
	TdRowGroup *led_group; /* the group whose first field this is, for its members to find */
};

/* What a NULL row of a column without any value points at. */
static Datum
empty_value(void)
{
	static int64 empty[1 + TD_SOURCE_SLACK / sizeof(int64)];

	SET_VARSIZE(empty, VARHDRSZ);
	return PointerGetDatum(empty);
}

static void
report_mismatch(const TdColumn *column)
{
	td_source_corrupt(column->container->image.source, "a value does not suit its column's type");
}

static bool
all_null(const TdColumn *column)
{
	return column->chunk.nulls == column->container->summary.rows;
}

static void
make_all_null(TdColumn *column)
{
	column->chunk =
		(TdChunkHeader){.kind = column->type.kind, .nulls = column->container->summary.rows};
	td_integers_constant(&column->nulls, true);
	td_integers_constant(&column->values, 0);
	column->ready = true;
}

static void
make_constant(TdColumn *column, Datum value)
{
	TdChunkHeader *chunk = &column->chunk;
	StringInfoData record;
	TdField field;

	initStringInfo(&record);
	td_field_append(&record, column->type, value);
	td_record_get((const uint8 *) record.data, &field);
	*chunk = (TdChunkHeader){.kind = column->type.kind, .min = field.value, .scale = field.scale};
	if (field.kind == TD_FIELD_BYTES)
	{
		Datum *entry = palloc(sizeof(Datum));

		*entry = td_field_datum(column->type, &field);
		column->dictionary = (TdDictionary){.count = 1, .datums = entry};
		chunk->kind = TD_COLUMN_BYTES;
		chunk->min = td_column_prefix(field.bytes.data, field.bytes.size);
	}
	else if (chunk->kind == TD_COLUMN_FLOAT)
		chunk->min = td_field_float_bound(column->type, field.value);
	chunk->max = chunk->min;
	td_integers_constant(&column->nulls, false);
	td_integers_constant(&column->values, field.value);
	column->ready = true;
	pfree(record.data);
}

static bool
kind_suits_type(TdColumnKind kind, TdStorageType type)
{
	if (kind == TD_COLUMN_INTEGER || kind == TD_COLUMN_FLOAT)
		return type.kind == TD_COLUMN_INTEGER || type.kind == TD_COLUMN_FLOAT;
	return kind == TD_COLUMN_DECIMAL
			   ? type.length < 0
			   : type.kind == TD_COLUMN_BYTES || type.kind == TD_COLUMN_DECIMAL;
}

static void
describe(TdColumn *column, AttrNumber attnum)
{
	TdContainer *container = column->container;
	Form_pg_attribute attribute = TupleDescAttr(container->desc, attnum - 1);
	bool isnull = true;

	column->type = td_field_type(attribute);
	column->placement.align = attribute->attalign == 'd' ? sizeof(int64) : sizeof(int32);
	column->placement.skew = column->type.length > 0 ? VARHDRSZ : 0;
	if (!attribute->attisdropped && attnum <= container->summary.columns)
	{
		td_container_chunk(container, attnum, &column->chunk);
		isnull = all_null(column);
		if (!isnull && !kind_suits_type(column->chunk.kind, column->type))
			report_mismatch(column);
	}
	else if (!attribute->attisdropped)
	{
		Datum value = getmissingattr(container->desc, attnum, &isnull);

		if (!isnull)
			make_constant(column, value);
	}
	if (isnull)
		make_all_null(column);
}

TdColumn *
td_column_open(TdContainer *container, AttrNumber attnum)
{
	Assert(attnum >= 1 && attnum <= container->desc->natts);
	if (likely(container->columns[attnum - 1] != NULL))
		return container->columns[attnum - 1];

	MemoryContext caller = MemoryContextSwitchTo(container->context);
	TdColumn *column = palloc0(sizeof(TdColumn));
	const TdChunkHeader *chunk = &column->chunk;

	column->container = container;
	describe(column, attnum);
	column->stats = (TdColumnStats){
		.kind = chunk->kind,
		.scale = chunk->scale,
		.mixed_scales = (chunk->flags & TD_CHUNK_MIXED_SCALES) != 0,
		.nulls = chunk->nulls,
		.min = chunk->min,
		.max = chunk->max,
	};
	MemoryContextSwitchTo(caller);
	return container->columns[attnum - 1] = column;
}

const TdColumnStats *
td_column_stats(TdColumn *column)
{
	return &column->stats;
}

static TdSlice
open_chunk(const TdColumn *column)
{
	TdSlice input =
		td_slice_part(column->container->image, column->chunk.offset, column->chunk.size);

	return column->chunk.flags & TD_CHUNK_ZSTD ? td_zstd_open(&input) : input;
}

static void
open_streams(TdColumn *column)
{
	uint32 rows = column->container->summary.rows;
	TdSlice input = open_chunk(column);
	uint32 entries;

	if (column->chunk.nulls > 0)
		td_integers_open(&column->nulls, &input, rows);
	else
		td_integers_constant(&column->nulls, false);
	if (column->stats.mixed_scales)
		td_integers_open(&column->scales, &input, rows);
	if (column->stats.kind != TD_COLUMN_BYTES)
	{
		td_integers_open(&column->values, &input, rows);
		column->dictionary.count = column->values.entry_count;
	}
	else if (column->chunk.flags & TD_CHUNK_CODED)
	{
		td_slice_read(&input, &entries, sizeof(entries));
		if (entries == 0 || entries > rows)
			td_source_corrupt(input.source, "the size of a dictionary is invalid");
		td_strings_open(&column->strings, &input, entries);
		td_integers_open(&column->values, &input, rows);
		column->dictionary.count = entries;
	}
	else
		td_strings_open(&column->strings, &input, rows);
}

static pg_noinline void
get_ready(TdColumn *column)
{
	TdContainer *container = column->container;
	MemoryContext caller = MemoryContextSwitchTo(container->context);

	if (column->chunk.flags & TD_CHUNK_ROW)
	{
		TdColumn *leader = td_column_open(container, (AttrNumber) column->chunk.leader);

		if (leader->led_group == NULL)
			leader->led_group = td_group_open(open_chunk(column), container->summary.rows);
		column->group = leader->led_group;
	}
	else
		open_streams(column);
	column->ready = true;
	MemoryContextSwitchTo(caller);
}

static inline void
prepare(TdColumn *column)
{
	if (unlikely(!column->ready))
		get_ready(column);
}

/* A field of a ROW group.  A decimal has the column's scale, and `scale` is what it displays. */
static TdField
group_field(TdColumn *column, TdRows rows, uint32 i)
{
	static const TdFieldKind expected[] = {
		[TD_COLUMN_INTEGER] = TD_FIELD_INTEGER,
		[TD_COLUMN_FLOAT] = TD_FIELD_INTEGER,
		[TD_COLUMN_DECIMAL] = TD_FIELD_DECIMAL,
		[TD_COLUMN_BYTES] = TD_FIELD_BYTES,
	};
	TdField field = td_group_field(column->group, rows, i, column->chunk.member);

	if (field.kind == TD_FIELD_NULL)
		field.value = column->stats.min;
	else if (field.kind != expected[column->stats.kind] ||
			 (field.kind == TD_FIELD_BYTES && column->type.length > 0 &&
			  field.bytes.size != (uint32) column->type.length))
		report_mismatch(column);
	return field;
}

void
td_column_nulls(TdColumn *column, TdRows rows, bool *out)
{
	if (column->stats.nulls == 0)
	{
		memset(out, false, rows.count);
		return;
	}
	prepare(column);
	if (column->group)
	{
		for (uint32 i = 0; i < rows.count; i++)
			out[i] = group_field(column, rows, i).kind == TD_FIELD_NULL;
		return;
	}

	uint8 *flags = (uint8 *) out;
	uint8 seen = 0;

	td_integers_decode(&column->nulls, rows, sizeof(uint8), flags);
	for (uint32 i = 0; i < rows.count; i++)
		seen |= flags[i];
	if (seen > 1)
		td_source_corrupt(column->container->image.source, "a null flag is invalid");
}

static void
decode_integers(TdColumn *column, TdRows rows, int size, void *out)
{
	Assert(column->stats.kind != TD_COLUMN_BYTES);
	prepare(column);
	if (column->group == NULL)
		td_integers_decode(&column->values, rows, size, out);
	else
		for (uint32 i = 0; i < rows.count; i++)
			td_bitpack_put(out, size, i, group_field(column, rows, i).value);
}

void
td_column_int64(TdColumn *column, TdRows rows, int64 *out)
{
	decode_integers(column, rows, sizeof(*out), out);
}

void
td_column_int32(TdColumn *column, TdRows rows, int32 *out)
{
	decode_integers(column, rows, sizeof(*out), out);
}

void
td_column_int16(TdColumn *column, TdRows rows, int16 *out)
{
	decode_integers(column, rows, sizeof(*out), out);
}

void
td_column_scales(TdColumn *column, TdRows rows, uint8 *out)
{
	uint8 greatest = 0;

	Assert(column->stats.mixed_scales);
	prepare(column);
	if (column->group == NULL)
		td_integers_decode(&column->scales, rows, sizeof(*out), out);
	else
		for (uint32 i = 0; i < rows.count; i++)
			out[i] = (uint8) group_field(column, rows, i).scale;
	for (uint32 i = 0; i < rows.count; i++)
		greatest = Max(greatest, out[i]);
	if (greatest > column->stats.scale)
		report_mismatch(column);
}

void
td_column_between(TdColumn *column, uint32 first, uint32 count, int64 low, int64 high, uint64 *bits)
{
	prepare(column);
	if (column->group == NULL)
	{
		td_integers_between(&column->values, first, count, low, high, bits);
		return;
	}
	for (uint32 i = 0; i < count; i++)
	{
		int64 value = group_field(column, td_rows_range(first, count), i).value;

		bits[i / 64] &= ~((uint64) (value < low || value > high) << i % 64);
	}
	if (count % 64 != 0)
		bits[count / 64] &= td_word_mask((int) (count % 64));
}

static void
decode_strings(TdColumn *column, TdRows rows, Datum *out)
{
	td_strings_decode(&column->strings, rows, column->placement, out);
	if (column->type.length < 0)
		return;
	for (uint32 i = 0; i < rows.count; i++)
	{
		if (VARSIZE(DatumGetPointer(out[i])) != (Size) column->type.length + VARHDRSZ)
			report_mismatch(column);
		out[i] += VARHDRSZ;
	}
}

uint32
td_column_dictionary_size(TdColumn *column)
{
	prepare(column);
	return column->dictionary.count;
}

const TdDictionary *
td_column_dictionary(TdColumn *column)
{
	TdDictionary *dictionary = &column->dictionary;

	if (td_column_dictionary_size(column) == 0)
		return dictionary;
	if (column->stats.kind != TD_COLUMN_BYTES)
		dictionary->integers = td_integers_dictionary(&column->values);
	else if (dictionary->datums == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(column->container->context);
		Datum *entries = palloc(sizeof(Datum) * dictionary->count);

		decode_strings(column, td_rows_range(0, dictionary->count), entries);
		dictionary->datums = entries;
		MemoryContextSwitchTo(caller);
	}
	return dictionary;
}

void
td_column_codes(TdColumn *column, TdRows rows, uint16 *out)
{
	prepare(column);
	Assert(column->dictionary.count > 0);
	if (column->stats.kind != TD_COLUMN_BYTES)
	{
		td_integers_codes(&column->values, rows, out);
		return;
	}
	td_integers_decode(&column->values, rows, sizeof(*out), out);
	td_integers_check_codes(column->container->image.source, out, rows.count,
							column->dictionary.count);
}

/* Returns the Datum of a value that has the column's scale but displays `shown` digits. */
static inline Datum
write_decimal(const TdColumn *column, int64 value, int64 shown, char *out)
{
	if (unlikely(shown != column->stats.scale))
	{
		if (shown < 0 || shown > column->stats.scale)
			report_mismatch(column);
		value /= td_decimal_powers64[column->stats.scale - shown];
	}
	return td_decimal_write_int64(value, (int) shown, out);
}

static void
decimal_datums(TdColumn *column, TdRows rows, Datum *out)
{
	char *next = palloc((Size) rows.count * TD_DECIMAL_SIZE64);
	bool mixed = column->stats.mixed_scales;
	uint8 scales[BLOCK_ROWS];

	td_integers_decode(&column->values, rows, sizeof(Datum), out);
	for (uint32 i = 0; i < rows.count; i++, next += TD_DECIMAL_SIZE64)
	{
		if (mixed && i % BLOCK_ROWS == 0)
			td_column_scales(column, td_rows_part(rows, i, BLOCK_ROWS), scales);
		out[i] = write_decimal(column, (int64) out[i],
							   mixed ? scales[i % BLOCK_ROWS] : column->stats.scale, next);
	}
}

static void
coded_datums(TdColumn *column, TdRows rows, Datum *out)
{
	uint16 codes[BLOCK_ROWS];

	for (uint32 done = 0; done < rows.count; done += BLOCK_ROWS)
	{
		TdRows block = td_rows_part(rows, done, BLOCK_ROWS);

		td_column_codes(column, block, codes);
		if (rows.count < FEW_ROWS && column->dictionary.datums == NULL)
		{
			for (uint32 i = 0; i < block.count; i++)
				decode_strings(column, td_rows_range(codes[i], 1), &out[i]);
			return;
		}

		const Datum *entries = td_column_dictionary(column)->datums;

		for (uint32 i = 0; i < block.count; i++)
			out[done + i] = entries[codes[i]];
	}
}

static void
group_datums(TdColumn *column, TdRows rows, Datum *out)
{
	for (uint32 i = 0; i < rows.count; i++)
	{
		TdField field = group_field(column, rows, i);

		if (field.kind == TD_FIELD_DECIMAL)
			out[i] = write_decimal(column, field.value, field.scale, palloc(TD_DECIMAL_SIZE64));
		else if (field.kind == TD_FIELD_NULL)
			out[i] = empty_value();
		else
			out[i] = td_field_datum(column->type, &field);
	}
}

void
td_column_datums(TdColumn *column, TdRows rows, Datum *out)
{
	TdColumnKind kind = column->stats.kind;

	prepare(column);
	if (kind == TD_COLUMN_INTEGER || kind == TD_COLUMN_FLOAT)
		decode_integers(column, rows, sizeof(Datum), out);
	else if (column->group)
		group_datums(column, rows, out);
	else if (kind == TD_COLUMN_DECIMAL)
		decimal_datums(column, rows, out);
	else if (column->dictionary.count > 0)
		coded_datums(column, rows, out);
	else if (!all_null(column))
		decode_strings(column, rows, out);
	else
		for (uint32 i = 0; i < rows.count; i++)
			out[i] = empty_value();
}

static Datum
copy_entry(const TdColumn *column, Datum entry)
{
	const char *bytes = DatumGetPointer(entry);
	Size size = column->type.length > 0 ? (Size) column->type.length : VARSIZE(bytes);

	return PointerGetDatum(memcpy(palloc(size), bytes, size));
}

Datum
td_column_fetch(TdColumn *column, uint32 row, bool *isnull)
{
	TdRows rows = td_rows_range(row, 1);
	Datum value = 0;

	td_column_nulls(column, rows, isnull);
	if (*isnull)
		return value;
	td_column_datums(column, rows, &value);
	return column->dictionary.datums != NULL ? copy_entry(column, value) : value;
}

static const char *
encoding_name(const TdColumn *column)
{
	if (column->group)
		return td_group_encoding_name(column->group);
	if (column->chunk.size == 0)
		return all_null(column) ? "null" : "default";
	if (column->stats.kind != TD_COLUMN_BYTES)
		return td_integers_encoding_name(&column->values);
	if (column->dictionary.count > 0)
		return column->dictionary.count == 1 ? "constant" : "dictionary";
	return td_strings_encoding_name(&column->strings);
}

TdColumnStorage
td_column_storage(TdColumn *column)
{
	prepare(column);
	return (TdColumnStorage){
		.encoding = encoding_name(column),
		.zstd = (column->chunk.flags & TD_CHUNK_ZSTD) != 0,
		.row_group = (AttrNumber) (column->group ? column->chunk.leader : 0),
		.raw_size = column->chunk.raw_size,
		.stored_size = column->chunk.size,
	};
}
