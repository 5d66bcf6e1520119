/*
 * Working out from a CSV file's first lines how it is laid out: the separator and the header are
 * those that name the most columns of the table.
 */
#include <ctype.h>
#include <string.h>

#include "src/cli/csv_header.h"
#include "src/cli/decode.h"
#include "src/cli/failure.h"

#define LINES_TO_SEARCH 20

typedef struct Line
{
	TdRecordFormat format;
	int64_t number;
	TdValue *values;
	int count;
	int named; /* how many values are names of columns */
} Line;

static bool
counts_in_name(char byte)
{
	return isalnum((unsigned char) byte) || (byte & 0x80) != 0;
}

/* "Order Date" names order_date. */
static bool
names_column(TdValue value, const char *name)
{
	const char *at = value.text;
	const char *end = at + value.length;

	for (;; at++, name++)
	{
		while (at < end && !counts_in_name(*at))
			at++;
		while (*name != '\0' && !counts_in_name(*name))
			name++;
		if (at == end || *name == '\0')
			return at == end && *name == '\0';
		if (tolower((unsigned char) *at) != tolower((unsigned char) *name))
			return false;
	}
}

static const TdColumn *
find_column(const TdTable *table, TdValue value)
{
	const TdColumn *column =
		value.length > 0 ? td_table_column(table, td_pool_copy(value.text, value.length)) : NULL;

	for (int i = 0; i < table->count && column == NULL && value.length > 0; i++)
		if (names_column(value, table->columns[i].name))
			column = &table->columns[i];
	return column;
}

/* With one separator: the line that names the most columns, and the first that has one value each.
 */
static void
search(const char *path, const char *delimiter, const TdTable *table, Line *header, Line *data)
{
	TdRecordFormat format = {TD_RECORD_VARTEXT, .quote = '"', .trim_leading = true,
							 .trim_trailing = true};
	TdRecord record = {0};

	snprintf(format.delimiter, sizeof(format.delimiter), "%s", delimiter);

	TdReader *reader = td_record_open(path, &format);

	for (int n = 0; n < LINES_TO_SEARCH && td_record_next(reader, NULL, &record); n++)
	{
		Line line = {format, record.number, td_pool_alloc(TD_RECORD_MAX_FIELDS * sizeof(TdValue))};

		record.bytes = td_pool_copy(record.bytes, record.length);
		if (n == 0 && record.bytes[strcspn(record.bytes, "\r\"")] == '\r')
			td_fail("the lines of \"%s\" end in a bare CR; save it with LF or CRLF", path);
		line.count = td_decode_split(&format, &record, td_pool_alloc(record.length), line.values,
									 TD_RECORD_MAX_FIELDS);
		if (line.count > TD_RECORD_MAX_FIELDS)
			continue;
		for (int i = 0; i < line.count; i++)
			line.named += find_column(table, line.values[i]) != NULL;
		/* One value among many may be a column's name by chance. */
		if (line.named > header->named && (line.named > 1 || line.count <= 2))
			*header = line;
		if (line.count == table->count && data->count == 0)
			*data = line;
	}
	td_record_close(reader);
	if (record.number == 0)
		td_fail("\"%s\" is empty", path);
}

static void
match_header(TdCsvShape *shape, const Line *header, const TdTable *table)
{
	for (int i = 0; i < header->count; i++)
	{
		TdValue name = header->values[i];

		shape->columns[i] = find_column(table, name);
		if (shape->columns[i] == NULL && name.length > 0)
			td_fail("the header on line %lld has \"%.*s\", which is not a column of %s",
					(long long) header->number, (int) name.length, name.text, table->qualified);
		for (int before = 0; before < i && name.length > 0; before++)
			if (shape->columns[before] == shape->columns[i])
				td_fail("the header on line %lld has column %s twice", (long long) header->number,
						shape->columns[i]->name);
	}
	for (const TdColumn *column = table->columns; column < table->columns + table->count; column++)
	{
		int i = 0;

		while (i < header->count && shape->columns[i] != column)
			i++;
		if (i == header->count)
			fprintf(stderr, "tdext: the file has no column %s, which gets its default\n",
					column->name);
	}
}

TdCsvShape
td_csv_find_shape(const char *path, const char *delimiter, const TdTable *table)
{
	static const char *const usual[] = {",", ";", "\t", "|"};
	Line header = {0};
	Line data = {0};

	for (int i = 0; i < (delimiter ? 1 : TD_COUNT(usual)); i++)
		search(path, delimiter ? delimiter : usual[i], table, &header, &data);

	const Line *line = header.named > 0 ? &header : &data;
	TdCsvShape shape = {line->format, header.number,
						td_pool_alloc(line->count * sizeof(TdColumn *)), line->count};

	if (line->count == 0)
		td_fail("\"%s\" has no header that names the columns of %s, and no line with %d fields; "
				"check the file, or give --delimiter",
				path, table->qualified, table->count);
	if (header.named > 0)
		match_header(&shape, &header, table);
	else
		for (int i = 0; i < table->count; i++)
			shape.columns[i] = &table->columns[i];
	return shape;
}
