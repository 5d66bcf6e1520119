/*
 * Properties of whole containers, and the fixtures that pin their format.
 */
#include "postgres.h"

#include <math.h>

#include "varatt.h"

#include "src/base/decimal.h"
#include "test/property/paged.h"
#include "test/property/property.h"
#include "test/property/samples.h"
#include "test/property/server.h"

#define PAGE_SIZE 8100
#define FIXTURE_ROWS 600

/* Between them, the tables of these seeds have every encoding. */
static const int fixture_seeds[] = {820, 1081, 1219};

static const char *fixture_directory;
static char fixture_encodings[1024];

typedef struct Opened
{
	TdContainerSummary summary;
	PagedSource *paged;
	TdContainer *container;
} Opened;

static Opened
open_image(const SampleTable *table, TdContainerSummary summary, const char *image,
		   uint32 page_size)
{
	PagedSource *paged = paged_open(image, summary.size, page_size);

	return (Opened){summary, paged, td_container_open(&paged->source, &summary, table->desc)};
}

static Opened
encode_table(const SampleTable *table, uint32 page_size)
{
	StringInfoData image;

	initStringInfo(&image);

	TdContainerSummary summary =
		td_container_encode(table->layout, table->records, table->rows, &image);

	return open_image(table, summary, image.data, page_size);
}

static TdBytes
payload(TdStorageType type, Datum value)
{
	const char *pointer = DatumGetPointer(value);

	if (type.length > 0)
		return (TdBytes){(const uint8 *) pointer, type.length};
	return (TdBytes){(const uint8 *) VARDATA(pointer), VARSIZE(pointer) - VARHDRSZ};
}

static bool
same_value(Form_pg_attribute attribute, Datum a, Datum b)
{
	if (attribute->attbyval)
		return a == b;

	TdBytes left = payload(td_field_type(attribute), a);
	TdBytes right = payload(td_field_type(attribute), b);

	return a % (attribute->attalign == 'd' ? 8 : 4) == 0 && left.size == right.size &&
		   memcmp(left.data, right.data, left.size) == 0;
}

static bool
reads_rows(const SampleTable *table, TdColumn *column, int index, TdRows rows)
{
	Form_pg_attribute attribute = TupleDescAttr(table->desc, index);
	Datum *values = palloc(sizeof(Datum) * rows.count);
	bool *nulls = palloc(rows.count);

	td_column_nulls(column, rows, nulls);
	td_column_datums(column, rows, values);
	for (uint32 i = 0; i < rows.count; i++)
	{
		uint32 row = td_rows_at(rows, i);

		EXPECT(nulls[i] == table->nulls[index][row]);
		EXPECT(nulls[i] || same_value(attribute, values[i], table->values[index][row]));
	}
	return true;
}

static bool
fetches_row(const SampleTable *table, TdColumn *column, int index, uint32 row)
{
	bool isnull;
	Datum value = td_column_fetch(column, row, &isnull);

	EXPECT(isnull == table->nulls[index][row]);
	EXPECT(isnull ||
		   same_value(TupleDescAttr(table->desc, index), value, table->values[index][row]));
	return true;
}

static bool
within_bounds(const TdColumnStats *stats, TdStorageType type, Datum value, int64 decoded)
{
	TdStorageType float8 = {TD_COLUMN_FLOAT, sizeof(double)};
	int64 number = (int64) value;

	if (stats->kind == TD_COLUMN_FLOAT)
	{
		double real = td_field_float(type, number);
		double max = td_field_float(float8, stats->max);

		return isnan(real) ? isnan(max)
						   : real >= td_field_float(float8, stats->min) && !(real > max);
	}
	if (stats->kind == TD_COLUMN_BYTES)
		decoded = number = td_column_prefix(payload(type, value).data, payload(type, value).size);
	else if (stats->kind == TD_COLUMN_DECIMAL)
		EXPECT(td_decimal_to_int64(value, stats->scale, &number));
	return number == decoded && number >= stats->min && number <= stats->max;
}

static bool
stats_hold(const SampleTable *table, TdColumn *column, int index)
{
	const TdColumnStats *stats = td_column_stats(column);
	int64 *integers = palloc0(sizeof(int64) * table->rows);
	uint32 nulls = 0;

	if (stats->kind != TD_COLUMN_BYTES)
		td_column_int64(column, td_rows_range(0, table->rows), integers);
	for (uint32 row = 0; row < table->rows; row++)
	{
		nulls += table->nulls[index][row];
		EXPECT(table->nulls[index][row] || within_bounds(stats, table->layout->columns[index].type,
														 table->values[index][row], integers[row]));
	}
	EXPECT(stats->nulls == nulls);
	return true;
}

static bool
finds_row(const SampleTable *table, const Opened *opened, TdRowRange partition, uint32 row)
{
	uint32 hash = table->records[row].key.hash;
	TdRowRange found = td_container_find_hash(opened->container, partition, hash);

	EXPECT(td_container_may_hold(&opened->paged->source, &opened->summary, hash));
	EXPECT(found.first >= partition.first && found.end <= partition.end);
	EXPECT(row >= found.first && row < found.end);
	if (found.end - found.first >= 2 * TD_FENCE_ROWS)
		EXPECT(table->records[found.first + TD_FENCE_ROWS - 1].key.hash == hash &&
			   table->records[found.end - TD_FENCE_ROWS].key.hash == hash);
	return true;
}

static bool
finds_every_row(const SampleTable *table, const Opened *opened)
{
	uint32 count;
	const TdPartitionRange *partition = td_container_partitions(opened->container, &count);

	EXPECT(partition[count - 1].partition == opened->summary.max_partition);
	for (uint32 row = 0; row < table->rows; row++)
	{
		partition += row == partition->rows.end;
		EXPECT(partition->partition == table->records[row].key.partition);
		EXPECT(finds_row(table, opened, partition->rows, row));
	}
	return true;
}

static bool
holds_table(const SampleTable *table, const Opened *opened)
{
	EXPECT(opened->summary.rows == table->rows);
	EXPECT(finds_every_row(table, opened));
	for (int i = 0; i < SAMPLE_COLUMNS; i++)
	{
		TdColumn *column = td_column_open(opened->container, (AttrNumber) (i + 1));

		EXPECT(fetches_row(table, column, i, sample_below(table->rows)));
		EXPECT(reads_rows(table, column, i, sample_rows(table->rows)));
		EXPECT(reads_rows(table, column, i, td_rows_range(0, table->rows)));
		EXPECT(fetches_row(table, column, i, sample_below(table->rows)));
		EXPECT(stats_hold(table, column, i));
	}
	return true;
}

static bool
containers_round_trip(void)
{
	SampleTable *table =
		sample_table(property_seed == 0 ? TD_CONTAINER_MAX_ROWS : sample_row_count(4096));
	Opened opened = encode_table(table, sample_page_size());

	return holds_table(table, &opened);
}

/* With its header parsed, a value takes a handful of reads however long the column is. */
static bool
fetches_read_few_pages(void)
{
	SampleTable *table = sample_table(TD_CONTAINER_MAX_ROWS / 2);

	for (int i = 0; i < SAMPLE_COLUMNS; i++)
		table->layout->columns[i] = (TdColumnLayout){table->layout->columns[i].type};

	Opened opened = encode_table(table, PAGE_SIZE);

	for (int i = 0; i < SAMPLE_COLUMNS; i++)
	{
		TdColumn *column = td_column_open(opened.container, (AttrNumber) (i + 1));

		td_column_storage(column);
		opened.paged->reads = 0;
		EXPECT(fetches_row(table, column, i, sample_below(table->rows)));
		EXPECT(opened.paged->reads <= 10);
	}
	return true;
}

static FILE *
open_fixture(int version, int seed, const char *mode)
{
	char path[MAXPGPATH];

	snprintf(path, sizeof(path), "%s/v%d_seed%d.container", fixture_directory, version, seed);

	FILE *file = fopen(path, mode);

	if (file == NULL)
		test_raise(path);
	return file;
}

void
write_fixtures(const char *fixtures)
{
	fixture_directory = fixtures;
	for (size_t i = 0; i < lengthof(fixture_seeds); i++)
	{
		sample_seed(fixture_seeds[i]);

		Opened opened = encode_table(sample_table(FIXTURE_ROWS), PAGE_SIZE);
		FILE *file = open_fixture(TD_CONTAINER_VERSION, fixture_seeds[i], "wbx");

		if (fwrite(&opened.summary, sizeof(opened.summary), 1, file) != 1 ||
			fwrite(opened.paged->data, opened.summary.size, 1, file) != 1 || fclose(file) != 0)
			test_raise("could not write a fixture");
	}
}

static void
note_encoding(const char *name)
{
	if (strstr(fixture_encodings, name) == NULL)
		strlcat(fixture_encodings, name, sizeof(fixture_encodings));
}

static void
note_encodings(TdColumn *column)
{
	TdColumnStorage storage = td_column_storage(column);
	const TdColumnStats *stats = td_column_stats(column);
	char name[NAMEDATALEN];

	snprintf(name, sizeof(name), "<%s %s>", stats->kind == TD_COLUMN_BYTES ? "string" : "integer",
			 storage.encoding);
	note_encoding(storage.row_group > 0 ? "<row group>" : name);
	note_encoding(storage.zstd ? "<zstd chunk>" : "");
	note_encoding(stats->mixed_scales ? "<mixed scales>" : "");
}

static bool
version_1_fixtures_are_read(void)
{
	FILE *file = open_fixture(1, fixture_seeds[property_seed], "rb");
	TdContainerSummary summary;

	EXPECT(fread(&summary, sizeof(summary), 1, file) == 1);

	char *image = palloc(summary.size);

	EXPECT(fread(image, summary.size, 1, file) == 1);
	EXPECT(fclose(file) == 0);
	sample_seed(fixture_seeds[property_seed]);

	SampleTable *table = sample_table(FIXTURE_ROWS);
	Opened opened = open_image(table, summary, image, PAGE_SIZE);

	for (AttrNumber attnum = 1; attnum <= SAMPLE_COLUMNS; attnum++)
		note_encodings(td_column_open(opened.container, attnum));
	return holds_table(table, &opened);
}

static bool
fixtures_have_every_encoding(void)
{
	static const char *const names[] = {
		"<integer constant>",	 "<integer bit-packed>", "<integer run-length>",
		"<integer dictionary>",	 "<string plain>",		 "<string dictionary>",
		"<string symbol table>", "<string zstd>",		 "<row group>",
		"<zstd chunk>",			 "<mixed scales>",
	};

	for (size_t i = 0; i < lengthof(names); i++)
		EXPECT(strstr(fixture_encodings, names[i]) != NULL);
	return true;
}

static bool
unknown_versions_are_refused(void)
{
	SampleTable *table = sample_table(1);
	Opened opened = encode_table(table, PAGE_SIZE);
	jmp_buf target;
	volatile bool refused = true;

	opened.summary.version++;
	test_error_target = &target;
	if (setjmp(target) == 0)
	{
		td_container_open(&opened.paged->source, &opened.summary, table->desc);
		refused = false;
	}
	test_error_target = NULL;
	return refused;
}

void
check_containers(const char *fixtures)
{
	fixture_directory = fixtures;
	check_property("containers round-trip", containers_round_trip, 150);
	check_property("fetches read few pages", fetches_read_few_pages, 3);
	check_property("unknown versions are refused", unknown_versions_are_refused, 1);
#ifndef WORDS_BIGENDIAN
	check_property("version 1 fixtures are read", version_1_fixtures_are_read,
				   lengthof(fixture_seeds));
	check_property("fixtures have every encoding", fixtures_have_every_encoding, 1);
#endif
}
