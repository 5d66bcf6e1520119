/*
 * Driving every decoder through all of its entry points.  Results go to allocations of exactly
 * their size, and every byte of every value is read.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "varatt.h"

#include "src/codec/bloom.h"
#include "src/codec/integers.h"
#include "src/codec/strings.h"
#include "src/codec/zstd_blocks.h"
#include "test/property/decoders.h"
#include "test/property/paged.h"
#include "test/property/samples.h"
#include "test/property/server.h"

#define MAX_SAMPLE_ROWS 2048
#define MAX_READ_ROWS 2500
#define ALLOCATION_LIMIT ((Size) 4 * 1024 * 1024)
#define MAX_READ_BYTES (4 * TD_ZSTD_LARGE_BLOCK)

typedef struct InputHeader
{
	uint16 last_row;
	uint16 page_size;
} InputHeader;

static volatile uint8 sink;

static void
touch(const void *bytes, Size size)
{
	if (size > 0)
		sink = ((const uint8 *) bytes)[0] ^ ((const uint8 *) bytes)[size - 1];
}

/* The last rows, as a range or as every third of them, or one row alone. */
#define CHOICES 3
static TdRows
choose_rows(uint32 rows, int choice)
{
	static uint16 thirds[MAX_READ_ROWS / 3 + 1];
	uint32 count = Min(rows, MAX_READ_ROWS);

	if (thirds[1] == 0)
		for (size_t i = 0; i < lengthof(thirds); i++)
			thirds[i] = (uint16) (3 * i);
	if (choice == 0)
		return td_rows_range(rows / 2, 1);
	return choice == 1 ? td_rows_range(rows - count, count)
					   : td_rows_selected(rows - count, thirds, (count + 2) / 3);
}

static uint64 *
all_bits(TdRows rows)
{
	Size size = sizeof(uint64) * ((rows.count + 63) / 64);

	return memset(palloc(size), 0xFF, size);
}

static void
encode_integers(StringInfo out, uint32 rows)
{
	int64 *values = sample_integers(rows, sizeof(int64));

	td_integers_encode(out, values, rows, sizeof(int64), (TdEffort) sample_below(3));
}

static void
read_integers(TdSlice input, uint32 count)
{
	TdRows range = choose_rows(count, 1);
	TdIntegers integers;

	td_integers_open(&integers, &input, count);

	int64 middle = td_integers_get(&integers, count / 2);

	for (int choice = 0; choice < CHOICES; choice++)
		for (int size = 1; size <= (int) sizeof(int64); size *= 2)
		{
			TdRows rows = choose_rows(count, choice);

			td_integers_decode(&integers, rows, size, palloc((Size) size * rows.count));
		}
	td_integers_between(&integers, range.first, range.count, middle, PG_INT64_MAX, all_bits(range));
	td_integers_between(&integers, range.first, range.count, 0, middle, all_bits(range));
}

static void
encode_strings(StringInfo out, uint32 rows)
{
	td_strings_encode(out, sample_strings(rows), rows, TD_EFFORT_AUTO);
}

static void
read_strings(TdSlice input, uint32 count)
{
	TdStrings strings;

	td_strings_open(&strings, &input, count);
	for (int choice = 0; choice < CHOICES; choice++)
	{
		TdRows rows = choose_rows(count, choice);
		Datum *values = palloc(sizeof(Datum) * rows.count);

		td_strings_decode(&strings, rows, (TdStringPlacement){sizeof(int64), VARHDRSZ}, values);
		for (uint32 i = 0; i < rows.count; i++)
			touch(DatumGetPointer(values[i]),
				  VARSIZE(DatumGetPointer(values[i])) + TD_SOURCE_SLACK);
	}
}

static void
encode_zstd(StringInfo out, uint32 rows)
{
	int start = out->len;

	do
		appendStringInfoSpaces(out, (int) sample_below(16 * rows + 64));
	while (!td_zstd_compress_tail(out, start, TD_ZSTD_SMALL_BLOCK));
}

static void
read_zstd(TdSlice input, uint32 count)
{
	TdSlice plain = td_zstd_open(&input);
	uint32 size = Min(plain.size, MAX_READ_BYTES);

	td_slice_copy(plain, plain.size - size, size, palloc(size));
}

static void
encode_bloom(StringInfo out, uint32 rows)
{
	td_bloom_encode(out, (const uint32 *) sample_integers(rows, sizeof(int64)), rows);
}

static void
read_bloom(TdSlice input, uint32 count)
{
	for (uint32 i = 0; i < 16; i++)
		sink = td_bloom_may_hold(input, count * i);
}

static void
encode_container(StringInfo out, uint32 rows)
{
	SampleTable *table = sample_table(Min(rows, MAX_SAMPLE_ROWS / 8));
	StringInfoData image;

	initStringInfo(&image);

	TdContainerSummary summary =
		td_container_encode(table->layout, table->records, table->rows, &image);

	appendBinaryStringInfo(out, image.data, image.len);
	appendBinaryStringInfo(out, (const char *) &summary, sizeof(summary));
}

static void
touch_datum(Form_pg_attribute attribute, Datum value)
{
	if (!attribute->attbyval)
		touch(DatumGetPointer(value),
			  attribute->attlen > 0 ? attribute->attlen : VARSIZE(DatumGetPointer(value)));
}

static void
read_column_rows(TdColumn *column, Form_pg_attribute attribute, TdRows rows)
{
	const TdColumnStats *stats = td_column_stats(column);
	Datum *values = palloc(sizeof(Datum) * rows.count);
	bool *nulls = palloc(rows.count);

	td_column_nulls(column, rows, nulls);
	td_column_datums(column, rows, values);
	for (uint32 i = 0; i < rows.count; i++)
		if (!nulls[i])
			touch_datum(attribute, values[i]);
	if (stats->kind != TD_COLUMN_BYTES)
		td_column_int32(column, rows, palloc(sizeof(int32) * rows.count));
	if (stats->kind != TD_COLUMN_BYTES && rows.selection == NULL)
		td_column_between(column, rows.first, rows.count, stats->min, 0, all_bits(rows));
	if (rows.count > 1 && td_column_dictionary_size(column) > 0)
	{
		const TdDictionary *dictionary = td_column_dictionary(column);
		uint16 *codes = palloc(sizeof(uint16) * rows.count);

		td_column_codes(column, rows, codes);
		for (uint32 i = 0; i < rows.count; i++)
			if (dictionary->datums != NULL)
				touch_datum(attribute, dictionary->datums[codes[i]]);
			else
				touch(&dictionary->integers[codes[i]], sizeof(int64));
	}
}

/* The directory entry follows the image. */
static void
read_container(TdSlice input, uint32 unused)
{
	TupleDesc desc = sample_descriptor();
	TdSource *source = input.source;
	TdContainerSummary summary;
	uint32 count;
	bool isnull;

	td_slice_copy(input, (uint64) input.size - sizeof(summary), sizeof(summary), &summary);
	summary.size = source->size -= sizeof(summary);

	TdContainer *container = td_container_open(source, &summary, desc);
	const TdPartitionRange *partitions = td_container_partitions(container, &count);

	sink = td_container_may_hold(source, &summary, summary.max_hash);
	td_container_find_hash(container, partitions[count - 1].rows, summary.max_hash);
	for (int i = 0; i < desc->natts; i++)
	{
		TdColumn *column = td_column_open(container, (AttrNumber) (i + 1));

		for (int choice = 0; choice < CHOICES; choice++)
			read_column_rows(column, TupleDescAttr(desc, i), choose_rows(summary.rows, choice));

		Datum value = td_column_fetch(column, 0, &isnull);

		if (!isnull)
			touch_datum(TupleDescAttr(desc, i), value);
		sink = td_column_storage(column).zstd;
	}
}

const Decoder decoders[] = {
	{"integers", encode_integers, read_integers},
	{"strings", encode_strings, read_strings},
	{"zstd", encode_zstd, read_zstd},
	{"bloom", encode_bloom, read_bloom},
	{"container", encode_container, read_container},
	{NULL},
};

void
decoder_make_input(const Decoder *decoder, StringInfo out)
{
	InputHeader header = {(uint16) (sample_row_count(MAX_SAMPLE_ROWS) - 1)};

	header.page_size = (uint16) sample_page_size();
	appendBinaryStringInfo(out, (const char *) &header, sizeof(header));
	decoder->encode_sample(out, header.last_row + 1U);
}

bool
decoder_run(const Decoder *decoder, const uint8 *input, Size size)
{
	InputHeader header;
	jmp_buf target;
	volatile bool sound = false;

	if (size < sizeof(header))
		return false;
	memcpy(&header, input, sizeof(header));
	test_error_target = &target;
	test_allocation_limit = ALLOCATION_LIMIT;
	if (setjmp(target) == 0)
	{
		PagedSource *paged =
			paged_open(input + sizeof(header), size - sizeof(header), Max(header.page_size, 1));

		decoder->read_all(td_slice_whole(&paged->source), header.last_row + 1U);
		sound = true;
	}
	test_error_target = NULL;
	test_allocation_limit = MaxAllocSize;
	CurrentMemoryContext = NULL;
	return sound;
}
