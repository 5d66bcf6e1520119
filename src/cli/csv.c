/*
 * tdext load: a CSV file into a table, in one transaction, with PostgreSQL's conversions.  Rows
 * that the table does not take go to a file, each after its line number and the cause.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "src/cli/csv_header.h"
#include "src/cli/decode.h"
#include "src/cli/export.h"
#include "src/cli/failure.h"
#include "src/cli/progress.h"
#include "src/cli/screen.h"
#include "src/cli/server.h"
#include "src/cli/utilities.h"

#define BATCH_BYTES (32 << 20)
#define PARTS_PER_SPLIT 8

/* A row of the batch, which keeps both what was read and what COPY is sent. */
typedef struct Row
{
	int64_t line;
	size_t read_start;
	size_t copy_start;
} Row;

typedef struct Load
{
	const TdCsvOptions *options;
	TdCsvShape shape;
	const char *copy_sql;
	const char *rejects_path;
	TdExport rejects;
	TdValue *values;
	TdText room;
	TdText number; /* a value with its decimal comma replaced */
	TdText rows;   /* Row */
	TdText read;
	TdText copy;
	int64_t loaded;
	int64_t rejected;
} Load;

static void
reject(Load *load, const TdRecord *record, const char *column, const char *cause)
{
	const void *mark = td_pool_mark();
	const char *delimiter = load->shape.format.delimiter;

	if (column != NULL)
		cause = td_pool_printf("column %s: %s", column, cause);
	if (load->rejected++ == 0)
	{
		td_export_open(&load->rejects, load->rejects_path, false);
		td_progress_end();
		fprintf(stderr, "tdext: line %lld is rejected: %s\n", (long long) record->number, cause);
	}
	fprintf(load->rejects.file, "%lld%s%s%s", (long long) record->number, delimiter,
			td_pool_quote(cause, '"'), delimiter);
	fwrite(record->bytes, 1, record->length, load->rejects.file);
	fputc('\n', load->rejects.file);
	td_pool_release(mark);
}

/* Does a date start with numbers whose order is not plain, as 01/02/2024 and 01-02-24 do? */
static bool
is_ambiguous_date(TdValue value)
{
	size_t digits = 0;

	while (digits < value.length && isdigit((unsigned char) value.text[digits]))
		digits++;
	return digits >= 1 && digits <= 2 && digits + 1 < value.length &&
		   strchr("/.-", value.text[digits]) && isdigit((unsigned char) value.text[digits + 1]);
}

/* Spreadsheets write the whole number 12 as 12.0 or 12.00; but 12.000 may mean 12000. */
static TdValue
without_zero_fraction(TdValue value, char mark)
{
	size_t zeros = 0;

	while (zeros < value.length && value.text[value.length - 1 - zeros] == '0')
		zeros++;
	if (zeros >= 1 && zeros <= 2 && zeros + 1 < value.length &&
		value.text[value.length - 1 - zeros] == mark)
		value.length -= zeros + 1;
	return value;
}

/* Spells a value as the server reads it, or stops the load where that would be a guess. */
static TdValue
normalize(Load *load, const TdColumn *column, TdValue value, int64_t line)
{
	bool is_date = column->kind == TD_COLUMN_DATE || column->kind == TD_COLUMN_TIMESTAMP;
	bool is_number = column->kind == TD_COLUMN_INTEGER || column->kind == TD_COLUMN_DECIMAL ||
					 column->kind == TD_COLUMN_FLOAT;

	if (value.length == 0)
		return column->kind == TD_COLUMN_STRING ? value : (TdValue){0};
	if (is_date && load->options->date_order == NULL && is_ambiguous_date(value))
		td_fail("line %lld, column %s: the date \"%.*s\" may have its day or its month first; "
				"say which with --date-order dmy or mdy",
				(long long) line, column->name, (int) value.length, value.text);
	if (column->kind == TD_COLUMN_INTEGER)
		value = without_zero_fraction(value, load->options->decimal_comma ? ',' : '.');
	if (!is_number ||
		(!load->options->decimal_comma && memchr(value.text, ',', value.length) == NULL))
		return value;
	if (!load->options->decimal_comma)
		td_fail(
			"line %lld, column %s: the number \"%.*s\" has a comma; give --decimal-comma if that "
			"is its decimal mark, or else remove the thousands separators",
			(long long) line, column->name, (int) value.length, value.text);

	/* A point would be a thousands separator; swapped for a comma, it gets the row rejected. */
	td_text_clear(&load->number);
	for (size_t i = 0; i < value.length; i++)
		td_text_repeat(&load->number,
					   (char) (value.text[i] == ','	  ? '.'
							   : value.text[i] == '.' ? ','
													  : value.text[i]),
					   1);
	return (TdValue){load->number.data, value.length};
}

/* Appends the record's row for COPY, or says why it has none. */
static TdProblem
convert(Load *load, const TdRecord *record, int count)
{
	TdProblem problem = {1};

	if (count < load->shape.count)
		return (TdProblem){1, NULL,
						   count < 0 ? "a field is not quoted properly" : "too few fields"};
	if (memchr(record->bytes, '\0', record->length) != NULL)
		return (TdProblem){1, NULL, "the line has a NUL byte"};
	for (int i = 0; i < count; i++)
	{
		const TdColumn *column = i < load->shape.count ? load->shape.columns[i] : NULL;

		if (column == NULL && (i >= TD_RECORD_MAX_FIELDS || load->values[i].length > 0))
			return (TdProblem){1, NULL, "a value has no column"};
		if (column == NULL)
			continue;

		TdValue value = normalize(load, column, load->values[i], record->number);

		problem.field = column->name;
		if (td_screen_value(column, value, &problem) == TD_VALUE_BAD)
			return problem;
		td_server_copy_value(&load->copy, value.text, value.length);
	}
	td_server_copy_end_row(&load->copy);
	return (TdProblem){0};
}

static void
add_row(Load *load, int64_t line)
{
	Row row = {line, load->read.length, load->copy.length};

	td_text_append(&load->rows, &row, sizeof(row));
}

static void
take_record(Load *load, const TdRecord *record)
{
	int count =
		td_decode_split(&load->shape.format, record, td_text_reserve(&load->room, record->length),
						load->values, TD_RECORD_MAX_FIELDS);
	bool is_empty = count >= 0 && count <= TD_RECORD_MAX_FIELDS;

	for (int i = 0; i < count && is_empty; i++)
		is_empty = load->values[i].length == 0;
	if (is_empty)
		return;

	size_t copy_start = load->copy.length;

	add_row(load, record->number);

	TdProblem problem = convert(load, record, count);

	if (problem.number == 0)
	{
		td_text_append(&load->read, record->bytes, record->length);
		return;
	}
	load->rows.length -= sizeof(Row);
	load->copy.length = copy_start;
	reject(load, record, problem.field, problem.cause);
}

/* The column that an error's context names, in the pool; or NULL. */
static const char *
column_in_error(const Load *load, const PGresult *error)
{
	const char *context = PQresultErrorField(error, PG_DIAG_CONTEXT);

	for (int i = 0; i < load->shape.count && context != NULL; i++)
		if (load->shape.columns[i] &&
			strstr(context, td_pool_printf(" %s: ", load->shape.columns[i]->name)))
			return load->shape.columns[i]->name;
	return NULL;
}

/* Copies rows[0 .. count), and narrows down to the bad ones.  rows[count] marks their end. */
static void
send_rows(Load *load, const Row *rows, int count)
{
	const void *mark = td_pool_mark();

	td_server_run("SAVEPOINT tdext_rows");
	td_server_run(load->copy_sql);

	PGresult *result = td_server_copy_end(load->copy.data + rows->copy_start,
										  rows[count].copy_start - rows->copy_start);
	bool refused = td_server_blames_data(result);

	if (!refused)
		load->loaded += td_server_activity_count(td_server_check(result));
	else if (count == 1)
		reject(load,
			   &(TdRecord){rows->line, load->read.data + rows->read_start,
						   rows[1].read_start - rows->read_start},
			   column_in_error(load, result), td_server_error_text(result));
	PQclear(result);
	td_server_run(refused ? "ROLLBACK TO SAVEPOINT tdext_rows; RELEASE tdext_rows"
						  : "RELEASE tdext_rows");
	td_pool_release(mark);

	int step = (count + PARTS_PER_SPLIT - 1) / PARTS_PER_SPLIT;

	for (int start = 0; refused && count > 1 && start < count; start += step)
		send_rows(load, rows + start, count - start < step ? count - start : step);
}

static void
send_batch(Load *load)
{
	int count = (int) (load->rows.length / sizeof(Row));

	add_row(load, 0);
	if (count > 0)
		send_rows(load, (const Row *) load->rows.data, count);
	td_text_clear(&load->rows);
	td_text_clear(&load->read);
	td_text_clear(&load->copy);
}

static void
prepare(Load *load, const TdTable *table)
{
	const TdCsvOptions *options = load->options;
	TdText columns = {0};

	load->shape = td_csv_find_shape(options->path, options->delimiter, table);
	load->values = td_pool_alloc(TD_RECORD_MAX_FIELDS * sizeof(TdValue));
	load->rejects_path =
		options->rejects ? options->rejects : td_pool_printf("%s.rejected", options->path);
	for (int i = 0; i < load->shape.count; i++)
		if (load->shape.columns[i] != NULL)
			td_text_printf(&columns, "%s%s", columns.length > 0 ? ", " : "",
						   td_pool_quote(load->shape.columns[i]->name, '"'));
	load->copy_sql =
		td_pool_printf("COPY %s (%s) FROM STDIN", table->qualified, td_pool_take(&columns));

	if (options->date_order == NULL)
		return;
	if (strcasecmp(options->date_order, "dmy") != 0 && strcasecmp(options->date_order, "mdy") != 0)
		td_fail("--date-order is dmy or mdy");
	td_server_run(td_pool_printf("SET DateStyle = 'ISO, %s'", options->date_order));
}

int
td_csv_load(const TdCsvOptions *options)
{
	static Load load;
	TdRecord record;

	load.options = options;
	td_server_connect();

	const TdTable *table = td_table_find(options->table);

	prepare(&load, table);

	TdReader *reader = td_record_open(options->path, &load.shape.format);

	td_server_run("BEGIN");
	for (int64_t inner_lines = 0; td_record_next(reader, NULL, &record);)
	{
		const char *end = record.bytes + record.length;
		bool is_data = record.number > load.shape.header_line;

		/* Messages give the line, and a quoted field may have several. */
		record.number += inner_lines;
		for (const char *at = record.bytes; (at = memchr(at, '\n', end - at)) != NULL; at++)
			inner_lines++;
		if (is_data)
			take_record(&load, &record);
		if (load.read.length < BATCH_BYTES)
			continue;
		send_batch(&load);
		td_progress_show(record.number, td_record_fraction(reader));
	}
	send_batch(&load);
	td_export_close(&load.rejects);
	td_server_run("COMMIT");
	td_progress_end();
	td_record_close(reader);

	printf("Loaded %lld rows into %s.\n", (long long) load.loaded, table->qualified);
	if (load.rejected == 0)
		return 0;
	printf("Rejected %lld; they are in %s, each after its line number and the cause.\n",
		   (long long) load.rejected, load.rejects_path);
	return TD_EXIT_WARNING;
}
