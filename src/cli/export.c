/*
 * Writing a query's rows to a file as records.
 */
#include <errno.h>
#include <string.h>

#include "src/cli/decode.h"
#include "src/cli/export.h"
#include "src/cli/failure.h"
#include "src/cli/server.h"

static _Noreturn void
fail_on_file(const TdExport *export, const char *verb)
{
	td_fail_with(TD_EXIT_FATAL, "could not %s \"%s\": %s", verb, export->path.data,
				 strerror(errno));
}

void
td_export_open(TdExport *export, const char *path, bool append)
{
	td_export_close(export);
	td_text_clear(&export->path);
	td_text_add(&export->path, path);
	if ((export->file = fopen(path, append ? "a" : "w")) == NULL)
		fail_on_file(export, "open");
}

void
td_export_flush(TdExport *export)
{
	if (export->file != NULL && (fflush(export->file) != 0 || ferror(export->file)))
		fail_on_file(export, "write");
}

void
td_export_close(TdExport *export)
{
	FILE *file = export->file;

	export->file = NULL;
	if (file != NULL && (ferror(file) | fclose(file)) != 0)
		fail_on_file(export, "write");
}

PGresult *
td_export_describe(const char *statement)
{
	return PQexecParams(td_server, "SELECT name, type FROM tdext.describe($1::pg_catalog.text)", 1,
						NULL, &statement, NULL, NULL, 0);
}

TdLayout *
td_export_layout(PGresult *result, const TdRecordFormat *format)
{
	TdLayout *layout = td_pool_alloc(sizeof(TdLayout));

	for (int i = 0; i < PQntuples(result); i++)
	{
		TdField *field = td_pool_push(layout->fields, layout->count);

		field->name = td_pool_printf("%s", PQgetvalue(result, i, 0));
		field->type.sql = td_pool_printf("%s", PQgetvalue(result, i, 1));
	}
	PQclear(result);
	for (int i = 0; i < layout->count; i++)
	{
		const char *type = layout->fields[i].type.sql;

		if (format->kind == TD_RECORD_VARTEXT)
			type = "LONG VARCHAR";
		else if (td_server_options.ansi_dates && strcmp(type, "DATE") == 0)
			type = "CHAR(10)";

		TdWords words = td_words_open(type);

		layout->fields[i].type = td_field_parse_type(&words);
	}
	return layout->count > 0 ? layout : NULL;
}

static void
append_delimited(TdExport *export, const char *value, bool first)
{
	const TdRecordFormat *format = &export->format;

	td_text_add(&export->record, first ? "" : format->delimiter);
	if (value == NULL)
		return;

	bool breaks_record = strstr(value, format->delimiter) || strpbrk(value, "\r\n");

	if (format->quote != '\0' &&
		(format->quote_required || breaks_record || *value == '\0' || *value == format->quote))
		td_text_quote(&export->record, value, format->quote);
	else if (breaks_record)
		td_fail("a value has the delimiter or a line end in it; add QUOTE OPTIONAL to the format");
	else
		td_text_add(&export->record, value);
}

static void
build_record(TdExport *export, const TdLayout *layout, const PGresult *rows, int row)
{
	TdText *record = &export->record;
	size_t indicators = td_decode_indicator_bytes(layout, &export->format);

	td_text_clear(record);
	td_text_repeat(record, '\0', indicators);
	for (int i = 0; i < layout->count; i++)
	{
		TdValue value = {PQgetisnull(rows, row, i) ? NULL : PQgetvalue(rows, row, i),
						 PQgetlength(rows, row, i)};

		if (value.text == NULL && indicators > 0)
			record->data[i / 8] |= (char) (0x80 >> i % 8);
		if (export->format.kind == TD_RECORD_VARTEXT)
			append_delimited(export, value.text, i == 0);
		else
			td_field_encode(&layout->fields[i].type, value, record);
	}
}

static void
show_record(const TdText *record)
{
	const size_t line = 16;

	for (size_t start = 0; start < record->length; start += line)
	{
		printf("%04zX ", start);
		for (size_t i = start; i < start + line && i < record->length; i++)
			printf(" %02X", (unsigned char) record->data[i]);
		putchar('\n');
	}
}

void
td_export_rows(TdExport *export, const TdLayout *layout, const PGresult *rows)
{
	TdRecordKind kind = export->format.kind;

	if (layout == NULL || layout->count != PQnfields(rows))
		td_fail("only the rows of a SELECT can be exported as records");
	for (int row = 0; row < PQntuples(rows); row++)
	{
		build_record(export, layout, rows, row);
		if (export->file == NULL)
		{
			show_record(&export->record);
			continue;
		}

		uint16_t length = (uint16_t) export->record.length;

		if (kind == TD_RECORD_FORMATTED || kind == TD_RECORD_BINARY)
		{
			if (length != export->record.length)
				td_fail("a record of %zu bytes is too long for this format", export->record.length);
			fwrite(&length, sizeof(length), 1, export->file);
		}
		if (kind != TD_RECORD_BINARY && kind != TD_RECORD_UNFORMATTED)
			td_text_add(&export->record, "\n");
		if (fwrite(export->record.data, export->record.length, 1, export->file) != 1)
			fail_on_file(export, "write");
	}
}
