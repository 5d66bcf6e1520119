/*
 * Encoding records as a container, one column at a time, so that the working memory does not
 * grow with the number of columns.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "varatt.h"

#include "src/base/decimal.h"
#include "src/codec/bloom.h"
#include "src/codec/distinct.h"
#include "src/codec/integers.h"
#include "src/codec/strings.h"
#include "src/codec/zstd_blocks.h"
#include "src/store/container_encode.h"
#include "src/store/container_format.h"

#define PREFETCH_ROWS 16

/* In place of a scale: the numeric is held as bytes. */
#define NO_SCALE (-1)

typedef struct Encoder
{
	const TdTableLayout *layout;
	uint32 rows;
	StringInfo out;
	TdChunkHeader *chunks;
	const uint8 **cursors;	/* each record's next field */
	StringInfoData *fields; /* for each column of a ROW group, its fields end to end */

	/* The column in hand. */
	int64 *nulls;
	int64 *values;
	int64 *scales;
	TdBytes *strings;
	TdBytes *entries;
	char *numerics; /* room to write every row as a numeric, or NULL */
} Encoder;

static pg_attribute_always_inline void
gather_fields(Encoder *encoder, TdColumnKind kind, TdChunkHeader *chunk)
{
	const uint8 **cursors = encoder->cursors;
	uint32 rows = encoder->rows;
	uint32 nulls = 0;
	uint32 raw_size = 0;
	TdField field;

	for (uint32 row = 0; row < rows; row++)
	{
		__builtin_prefetch(cursors[row + PREFETCH_ROWS]);
		cursors[row] += td_record_get(cursors[row], &field);
		encoder->nulls[row] = field.kind == TD_FIELD_NULL;
		nulls += field.kind == TD_FIELD_NULL;
		if (kind != TD_COLUMN_BYTES)
			encoder->values[row] = field.value;
		if (kind == TD_COLUMN_DECIMAL)
			encoder->scales[row] = field.kind == TD_FIELD_BYTES ? NO_SCALE : field.scale;
		if (kind == TD_COLUMN_BYTES || (kind == TD_COLUMN_DECIMAL && field.kind == TD_FIELD_BYTES))
		{
			encoder->strings[row] = field.bytes;
			raw_size += field.bytes.size;
		}
	}
	chunk->nulls = nulls;
	chunk->raw_size = raw_size;
}

/* A NULL row repeats the value before it, which widens no bound and lengthens runs. */
static pg_attribute_always_inline void
fill_nulls(const Encoder *encoder, void *array, Size size)
{
	char *elements = array;
	uint32 source = 0;

	while (encoder->nulls[source])
		source++;
	for (uint32 row = 0; row < encoder->rows; row++)
		if (encoder->nulls[row])
			memcpy(elements + row * size, elements + source * size, size);
		else
			source = row;
}

static void
gather_column(Encoder *encoder, TdStorageType type, TdChunkHeader *chunk)
{
	chunk->kind = type.kind;
	if (type.kind == TD_COLUMN_BYTES)
		gather_fields(encoder, TD_COLUMN_BYTES, chunk);
	else if (type.kind == TD_COLUMN_DECIMAL)
		gather_fields(encoder, TD_COLUMN_DECIMAL, chunk);
	else
		gather_fields(encoder, TD_COLUMN_INTEGER, chunk);
	if (type.kind != TD_COLUMN_BYTES)
		chunk->raw_size += (encoder->rows - chunk->nulls) * (type.length > 0 ? type.length : 8);
	if (chunk->nulls == 0 || chunk->nulls == encoder->rows)
		return;
	if (type.kind != TD_COLUMN_BYTES)
		fill_nulls(encoder, encoder->values, sizeof(int64));
	if (type.kind == TD_COLUMN_DECIMAL)
		fill_nulls(encoder, encoder->scales, sizeof(int64));
	if (type.kind == TD_COLUMN_DECIMAL || type.kind == TD_COLUMN_BYTES)
		fill_nulls(encoder, encoder->strings, sizeof(TdBytes));
}

/* Brings all values to the largest scale.  Changes nothing if one of them would not fit. */
static bool
unify_scales(Encoder *encoder, TdChunkHeader *chunk)
{
	int64 least = encoder->scales[0];
	int64 greatest = least;
	int64 scaled;

	for (uint32 row = 0; row < encoder->rows; row++)
	{
		least = Min(least, encoder->scales[row]);
		greatest = Max(greatest, encoder->scales[row]);
	}
	if (least == NO_SCALE)
		return false;
	if (least != greatest)
	{
		for (uint32 row = 0; row < encoder->rows; row++)
			if (__builtin_mul_overflow(encoder->values[row],
									   td_decimal_powers64[greatest - encoder->scales[row]],
									   &scaled))
				return false;
		for (uint32 row = 0; row < encoder->rows; row++)
			encoder->values[row] *= td_decimal_powers64[greatest - encoder->scales[row]];
		chunk->flags |= TD_CHUNK_MIXED_SCALES;
	}
	chunk->scale = (uint8) greatest;
	return true;
}

static void
decimals_to_strings(Encoder *encoder, TdChunkHeader *chunk)
{
	if (encoder->numerics == NULL)
		encoder->numerics = palloc0((Size) (encoder->rows + 1) * TD_DECIMAL_SIZE64);
	for (uint32 row = 0; row < encoder->rows; row++)
	{
		char *numeric = encoder->numerics + (Size) row * TD_DECIMAL_SIZE64;

		if (encoder->scales[row] == NO_SCALE)
			continue;
		td_decimal_write_int64(encoder->values[row], (int) encoder->scales[row], numeric);
		encoder->strings[row] =
			(TdBytes){(const uint8 *) VARDATA(numeric), VARSIZE(numeric) - VARHDRSZ};
	}
	chunk->kind = TD_COLUMN_BYTES;
}

static void
bound_floats(const Encoder *encoder, TdStorageType type, TdChunkHeader *chunk)
{
	int64 min = encoder->values[0];
	int64 max = min;

	for (uint32 row = 1; row < encoder->rows; row++)
	{
		double value = td_field_float(type, encoder->values[row]);

		if (value < td_field_float(type, min) || isnan(td_field_float(type, min)))
			min = encoder->values[row];
		if (value > td_field_float(type, max) || isnan(value))
			max = encoder->values[row];
	}
	chunk->min = td_field_float_bound(type, min);
	chunk->max = td_field_float_bound(type, max);
}

static void
bound_strings(const TdBytes *strings, uint32 count, TdChunkHeader *chunk)
{
	uint64 min = PG_UINT64_MAX;
	uint64 max = 0;

	for (uint32 i = 0; i < count; i++)
	{
		int bits = 8 * (int) Min(strings[i].size, sizeof(uint64));
		uint64 prefix = pg_bswap64(td_word_load(strings[i].data) & td_word_mask(bits));

		min = Min(min, prefix);
		max = Max(max, prefix);
	}
	chunk->min = (int64) (min ^ (UINT64CONST(1) << 63));
	chunk->max = (int64) (max ^ (UINT64CONST(1) << 63));
}

static void
write_strings(Encoder *encoder, const TdColumnLayout *column, TdChunkHeader *chunk)
{
	uint32 rows = encoder->rows;
	uint32 count = 0;

	if (column->effort != TD_EFFORT_NONE)
		count = td_distinct_strings(encoder->strings, rows, encoder->entries, encoder->values);
	if (count > 0)
	{
		bound_strings(encoder->entries, count, chunk);
		appendBinaryStringInfo(encoder->out, (const char *) &count, sizeof(count));
		td_strings_encode(encoder->out, encoder->entries, count, column->effort);
		td_integers_encode(encoder->out, encoder->values, rows, sizeof(int32), column->effort);
		chunk->flags |= TD_CHUNK_CODED;
		return;
	}
	bound_strings(encoder->strings, rows, chunk);
	if (chunk->nulls > 0 && column->type.length < 0)
		for (uint32 row = 0; row < rows; row++)
			if (encoder->nulls[row])
				encoder->strings[row].size = 0;
	td_strings_encode(encoder->out, encoder->strings, rows, column->effort);
}

/* Records where the bytes written since `start` lie, after compressing them if that is asked. */
static void
end_chunk(Encoder *encoder, int start, TdEffort effort, TdChunkHeader *chunk)
{
	if (effort == TD_EFFORT_ZSTD && td_zstd_compress_tail(encoder->out, start, TD_ZSTD_LARGE_BLOCK))
		chunk->flags |= TD_CHUNK_ZSTD;
	chunk->offset = start;
	chunk->size = encoder->out->len - start;
}

static void
write_chunk(Encoder *encoder, const TdColumnLayout *column, TdChunkHeader *chunk)
{
	StringInfo out = encoder->out;
	int start = out->len;

	if (chunk->nulls > 0)
		td_integers_encode(out, encoder->nulls, encoder->rows, sizeof(bool), TD_EFFORT_AUTO);
	if (chunk->flags & TD_CHUNK_MIXED_SCALES)
		td_integers_encode(out, encoder->scales, encoder->rows, sizeof(int8), TD_EFFORT_AUTO);
	if (chunk->kind == TD_COLUMN_BYTES)
		write_strings(encoder, column, chunk);
	else
		td_integers_encode(out, encoder->values, encoder->rows,
						   column->type.length > 0 ? column->type.length : (int) sizeof(int64),
						   column->effort);
	end_chunk(encoder, start, column->effort, chunk);
}

/* Keeps the column's fields until the rest of its ROW group is known. */
static void
hold_fields(Encoder *encoder, TdChunkHeader *chunk, StringInfo fields)
{
	initStringInfo(fields);
	if (chunk->kind == TD_COLUMN_BYTES)
		bound_strings(encoder->strings, encoder->rows, chunk);
	for (uint32 row = 0; row < encoder->rows; row++)
	{
		bool is_string = chunk->kind == TD_COLUMN_BYTES && !encoder->nulls[row];
		uint32 size = is_string ? encoder->strings[row].size : 0;
		uint8 *end = td_word_reserve(fields, TD_FIELD_MAX_HEADER + size);

		if (encoder->nulls[row])
			end = td_record_put_null(end);
		else if (is_string)
			end = td_record_put_bytes(end, encoder->strings[row].data, size);
		else if (chunk->kind == TD_COLUMN_DECIMAL)
			end = td_record_put_decimal(end, encoder->values[row], (int) encoder->scales[row]);
		else
			end = td_record_put_integer(end, encoder->values[row]);
		fields->len = (int) ((char *) end - fields->data);
	}
}

static void
encode_column(Encoder *encoder, int index)
{
	const TdColumnLayout *column = &encoder->layout->columns[index];
	TdChunkHeader *chunk = &encoder->chunks[index];

	gather_column(encoder, column->type, chunk);
	if (chunk->nulls == encoder->rows)
		return;
	if (chunk->kind == TD_COLUMN_DECIMAL && !unify_scales(encoder, chunk))
		decimals_to_strings(encoder, chunk);
	if (chunk->kind == TD_COLUMN_FLOAT)
		bound_floats(encoder, column->type, chunk);
	else if (chunk->kind != TD_COLUMN_BYTES)
		td_packed_bounds(encoder->values, encoder->rows, &chunk->min, &chunk->max);
	if (column->row_group > 0)
		hold_fields(encoder, chunk, &encoder->fields[index]);
	else
		write_chunk(encoder, column, chunk);
}

/* Weaves the held fields into one string for each row, in a buffer that it returns. */
static uint8 *
weave_records(Encoder *encoder, const int *members, int count)
{
	Size size = TD_SOURCE_SLACK;
	TdField field;

	for (int i = 0; i < count; i++)
		size += encoder->fields[members[i]].len;

	uint8 *records = palloc0(size);
	uint8 *next = records;

	for (uint32 row = 0; row < encoder->rows; row++)
	{
		encoder->strings[row].data = next;
		for (int i = 0; i < count; i++)
		{
			StringInfo fields = &encoder->fields[members[i]];
			const uint8 *start = (const uint8 *) fields->data + fields->cursor;

			size = td_record_get(start, &field);
			memcpy(next, start, size);
			next += size;
			fields->cursor += (int) size;
		}
		encoder->strings[row].size = (uint32) (next - encoder->strings[row].data);
	}
	return records;
}

/* Writes the ROW group of a column whose fields are still held, and lets go of the group's. */
static void
write_group(Encoder *encoder, int leader)
{
	const TdColumnLayout *columns = encoder->layout->columns;
	int *members = palloc(sizeof(int) * encoder->layout->count);
	TdChunkHeader whole = {.flags = TD_CHUNK_ROW};
	int start = encoder->out->len;
	int count = 0;

	for (int i = leader; i < encoder->layout->count; i++)
		if (columns[i].row_group == columns[leader].row_group && encoder->fields[i].data != NULL)
			members[count++] = i;

	uint8 *records = weave_records(encoder, members, count);

	td_strings_encode(encoder->out, encoder->strings, encoder->rows, columns[leader].effort);
	end_chunk(encoder, start, columns[leader].effort, &whole);
	for (int i = 0; i < count; i++)
	{
		TdChunkHeader *chunk = &encoder->chunks[members[i]];

		chunk->flags |= whole.flags;
		chunk->offset = whole.offset;
		chunk->size = whole.size;
		chunk->leader = (uint16) (leader + 1);
		chunk->member = (uint16) i;
		pfree(encoder->fields[members[i]].data);
		encoder->fields[members[i]].data = NULL;
	}
	pfree(records);
	pfree(members);
}

static void
write_partitions(Encoder *encoder, const TdRecord *records, TdImageHeader *header)
{
	uint32 count = 0;

	for (uint32 row = 0; row < encoder->rows; row++)
		if (row + 1 == encoder->rows ||
			records[row + 1].key.partition != records[row].key.partition)
		{
			encoder->values[count] = records[row].key.partition;
			encoder->scales[count++] = row + 1;
		}
	header->partition_count = count;
	header->partitions_offset = encoder->out->len;
	td_packed_encode(encoder->out, encoder->values, count);
	td_packed_encode(encoder->out, encoder->scales, count);
}

static void
write_hashes(Encoder *encoder, const TdRecord *records, TdImageHeader *header,
			 TdContainerSummary *summary)
{
	StringInfo out = encoder->out;
	uint32 *hashes = palloc(sizeof(uint32) * encoder->rows);

	summary->min_hash = PG_UINT32_MAX;
	header->fences_offset = out->len;
	for (uint32 row = 0; row < encoder->rows; row++)
	{
		hashes[row] = records[row].key.hash;
		summary->min_hash = Min(summary->min_hash, hashes[row]);
		summary->max_hash = Max(summary->max_hash, hashes[row]);
		if (row % TD_FENCE_ROWS == 0)
			appendBinaryStringInfo(out, (const char *) &hashes[row], sizeof(uint32));
	}
	summary->bloom_offset = out->len;
	td_bloom_encode(out, hashes, encoder->rows);
	summary->bloom_size = out->len - summary->bloom_offset;
}

static Encoder
make_encoder(const TdTableLayout *layout, const TdRecord *records, uint32 rows, StringInfo out)
{
	Encoder encoder = {
		.layout = layout,
		.rows = rows,
		.out = out,
		.chunks = palloc0(sizeof(TdChunkHeader) * layout->count),
		.cursors = palloc(sizeof(uint8 *) * (rows + PREFETCH_ROWS)),
		.fields = palloc0(sizeof(StringInfoData) * layout->count),
		.nulls = palloc(sizeof(int64) * rows),
		.values = palloc(sizeof(int64) * rows),
		.scales = palloc(sizeof(int64) * rows),
		.strings = palloc(sizeof(TdBytes) * rows),
		.entries = palloc(sizeof(TdBytes) * rows),
	};

	for (uint32 row = 0; row < rows + PREFETCH_ROWS; row++)
		encoder.cursors[row] = records[Min(row, rows - 1)].data;
	return encoder;
}

TdContainerSummary
td_container_encode(const TdTableLayout *layout, const TdRecord *records, uint32 rows,
					StringInfo out)
{
	Assert(rows > 0 && rows <= TD_CONTAINER_MAX_ROWS);

	Encoder encoder = make_encoder(layout, records, rows, out);
	Size chunks_size = sizeof(TdChunkHeader) * layout->count;
	TdImageHeader header = {TD_CONTAINER_MAGIC, TD_CONTAINER_VERSION, layout->count, rows};
	TdContainerSummary summary = {
		.min_partition = records[0].key.partition,
		.max_partition = records[rows - 1].key.partition,
		.rows = rows,
		.version = TD_CONTAINER_VERSION,
		.columns = layout->count,
	};

	resetStringInfo(out);
	appendStringInfoSpaces(out, (int) (sizeof(header) + chunks_size));
	write_partitions(&encoder, records, &header);
	if (layout->hashed)
		write_hashes(&encoder, records, &header, &summary);
	for (int i = 0; i < layout->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		encode_column(&encoder, i);
		summary.raw_size += encoder.chunks[i].raw_size;
	}
	for (int i = 0; i < layout->count; i++)
		if (encoder.fields[i].data != NULL)
			write_group(&encoder, i);
	memcpy(out->data, &header, sizeof(header));
	memcpy(out->data + sizeof(header), encoder.chunks, chunks_size);
	summary.size = out->len;
	return summary;
}
