/*
 * The tasks of FastExport scripts.  A task writes its file from the start, so a restart needs no
 * log.
 */
#include <string.h>

#include "src/cli/export.h"
#include "src/cli/failure.h"
#include "src/cli/progress.h"
#include "src/cli/server.h"
#include "src/cli/support.h"
#include "src/cli/task.h"
#include "src/cli/utilities.h"

#define MAX_BYTES_PER_CHARACTER 4
#define ROWS_PER_PROGRESS 4096

typedef struct Exporter
{
	TdSupport support;
	const char *path;
	const char *script_path; /* MLSCRIPT */
	int64_t limit;			 /* OUTLIMIT; 0 for none */
	TdExport export;
	const char **statements;
	int count;
	TdTask task; /* the layouts, and the IMPORT whose records the statements take values from */
	int64_t written;
} Exporter;

static void
command_export(Exporter *exporter, TdWords *words)
{
	TdRecordFormat *format = &exporter->export.format;

	*format = (TdRecordFormat){TD_RECORD_FORMATTED, .indicators = true};
	while (!td_words_done(words))
	{
		if (td_words_accept(words, "OUTFILE"))
			exporter->path = td_words_path(words);
		else if (td_words_accept(words, "MLSCRIPT"))
			exporter->script_path = td_words_path(words);
		else if (td_words_accept(words, "OUTLIMIT"))
			exporter->limit = td_words_number(words);
		else if (td_words_accept(words, "BLOCKSIZE"))
			td_words_number(words);
		else if (td_words_accept(words, "MODE INDICATOR"))
			format->indicators = true;
		else if (td_words_accept(words, "MODE RECORD"))
			format->indicators = false;
		else if (!td_words_accept(words, "FORMAT") || !td_record_parse_format(words, format))
			td_words_fail(words, "OUTFILE, MODE, FORMAT, OUTLIMIT or MLSCRIPT");
	}
	format->indicators &= format->kind != TD_RECORD_VARTEXT;
}

static const char *
format_clause(const TdRecordFormat *format)
{
	static const char *const names[] = {[TD_RECORD_FORMATTED] = "FASTLOAD",
										[TD_RECORD_BINARY] = "BINARY",
										[TD_RECORD_UNFORMATTED] = "UNFORMAT",
										[TD_RECORD_TEXT] = "TEXT"};

	if (format->kind != TD_RECORD_VARTEXT)
		return names[format->kind];
	return td_pool_printf(
		"VARTEXT %s%s", td_pool_quote(format->delimiter, '\''),
		format->quote
			? td_pool_printf(" QUOTE OPTIONAL %s", td_pool_quote((char[]){format->quote, 0}, '\''))
			: "");
}

/* In a script an ampersand would start a variable. */
static const char *
script_text(const char *text, char quote)
{
	TdText out = {0};

	for (const char *at = td_pool_quote(text, quote); *at != '\0'; at++)
		td_text_repeat(&out, *at, *at == '&' ? 2 : 1);
	return td_pool_take(&out);
}

/* A MultiLoad script that loads the file into the table named in its first lines. */
static void
write_load_script(const Exporter *exporter, const TdLayout *layout)
{
	TdExport script = {0};

	td_export_open(&script, exporter->script_path, false);
	fprintf(
		script.file,
		".SET DBASE_TARGETTABLE TO %s;\n.SET TARGETTABLE TO 'TABLE%d';\n\n"
		".LOGTABLE &DBASE_TARGETTABLE..LOG_&TARGETTABLE;\n.LOGON %s/%s;\n\n"
		".BEGIN IMPORT MLOAD TABLES &DBASE_TARGETTABLE..&TARGETTABLE;\n.LAYOUT DATAIN_LAYOUT%s;\n",
		script_text(td_server_value("SELECT pg_catalog.quote_ident(current_schema)", NULL), '\''),
		exporter->support.tasks, *PQhost(td_server) == '/' ? "localhost" : PQhost(td_server),
		script_text(PQuser(td_server), '"'),
		exporter->export.format.indicators ? " INDICATORS" : "");
	for (int i = 0; i < layout->count; i++)
	{
		const TdFieldType *type = &layout->fields[i].type;
		int bytes = type->size * MAX_BYTES_PER_CHARACTER;

		/* The server counts a VARCHAR's characters, and a field its bytes. */
		if (type->kind == TD_FIELD_VARCHAR)
			fprintf(script.file, ".FIELD COL%03d * VARCHAR(%d);\n", i + 1,
					bytes < 64000 ? bytes : 64000);
		else
			fprintf(script.file, ".FIELD COL%03d * %s;\n", i + 1, type->sql);
	}
	fprintf(script.file,
			".DML LABEL INSERT_DML;\nINSERT INTO &DBASE_TARGETTABLE..&TARGETTABLE VALUES (");
	for (int i = 0; i < layout->count; i++)
		fprintf(script.file, "%s:COL%03d", i > 0 ? ", " : "", i + 1);
	fprintf(script.file,
			");\n.IMPORT INFILE %s FORMAT %s LAYOUT DATAIN_LAYOUT APPLY INSERT_DML;\n"
			".END MLOAD;\n.LOGOFF;\n",
			script_text(exporter->path, '\''), format_clause(&exporter->export.format));
	td_export_close(&script);
	td_text_free(&script.path);
}

static void
receive_rows(Exporter *exporter, const TdLayout *layout)
{
	PQsetSingleRowMode(td_server);
	for (PGresult *result; (result = PQgetResult(td_server)) != NULL; PQclear(result))
	{
		if (PQntuples(td_server_check(result)) == 0 ||
			(exporter->limit > 0 && exporter->written == exporter->limit))
			continue;
		td_export_rows(&exporter->export, layout, result);
		if (++exporter->written % ROWS_PER_PROGRESS == 0)
			td_progress_show(exporter->written, -1);
	}
}

/* Runs the statement once for each record. */
static void
export_for_records(Exporter *exporter, const char *statement, const TdLayout *layout)
{
	const TdImport *import = exporter->task.imports;
	TdDecoder decoder = td_decode_begin(import->layout, &import->format);
	TdReader *reader = td_record_open(import->path, &import->format);
	const char *name;

	PQclear(td_server_check(td_dml_prepare(statement, import->layout, &name)));
	for (TdRecord record; td_record_next(reader, import->layout, &record) &&
						  (import->last == 0 || record.number <= import->last);)
	{
		if (record.number < import->first)
			continue;

		TdProblem problem = td_decode_record(&decoder, &record);

		if (problem.number != 0)
			td_fail_with(TD_EXIT_FATAL, "record %lld of \"%s\": %s", (long long) record.number,
						 import->path, problem.cause);
		td_dml_send(name, import->layout, decoder.values);
		receive_rows(exporter, layout);
	}
	td_record_close(reader);
	td_text_free(&decoder.room);
}

static void
export_statement(Exporter *exporter, const char *statement, bool is_first)
{
	const TdImport *import = exporter->task.imports;

	if (import != NULL)
		statement = td_dml_bind(statement, import->layout, TD_BIND_PARAMETERS);

	const TdLayout *layout =
		td_export_layout(td_server_check(td_export_describe(statement)), &exporter->export.format);

	if (layout == NULL)
		td_fail("an export task takes only SELECT statements");
	if (exporter->script_path != NULL && is_first)
		write_load_script(exporter, layout);
	if (import != NULL)
		export_for_records(exporter, statement, layout);
	else if (PQsendQuery(td_server, statement))
		receive_rows(exporter, layout);
	else
		td_fail_with(TD_EXIT_FATAL, "the session was lost: %s", td_server_error_text(NULL));
}

static void
run_task(Exporter *exporter)
{
	if (exporter->path == NULL || exporter->count == 0)
		td_fail("the task needs EXPORT OUTFILE and a SELECT");
	if (exporter->task.import_count > 1)
		td_fail("an export task has at most one IMPORT");
	td_export_open(&exporter->export, exporter->path, false);
	td_server_run("BEGIN ISOLATION LEVEL REPEATABLE READ");
	for (int i = 0; i < exporter->count; i++)
		export_statement(exporter, exporter->statements[i], i == 0);
	td_server_run("COMMIT");
	td_export_close(&exporter->export);
	td_progress_end();
	printf("**** %lld total records written to output file.\n", (long long) exporter->written);
}

static bool
run_command(TdSupport *support, TdWords *words)
{
	Exporter *exporter = (Exporter *) support;

	if (!support->in_task && td_words_accept(words, "BEGIN EXPORT"))
	{
		td_server_require_session();
		while (td_support_skip_tuning(words))
			;
		*exporter = (Exporter){*support, .export = exporter->export,
							   .task = {.layouts = exporter->task.layouts,
										.layout_count = exporter->task.layout_count}};
		support->in_task = true;
		support->tasks++;
	}
	else if (support->in_task && td_words_accept(words, "EXPORT"))
		command_export(exporter, words);
	else if (support->in_task && td_words_accept(words, "END EXPORT"))
	{
		run_task(exporter);
		support->in_task = false;
	}
	else
		return (support->in_task || !td_words_at(words, "IMPORT")) && !td_words_at(words, "DML") &&
			   td_task_command(&exporter->task, words);
	return true;
}

static void
take_statement(TdSupport *support, const char *statement)
{
	Exporter *exporter = (Exporter *) support;
	TdWords words = td_words_open(statement);

	if (td_words_at(&words, "DATABASE"))
		td_support_statement(statement);
	else
		*td_pool_push(exporter->statements, exporter->count) = statement;
}

int
td_fastexport_run(TdScript *script)
{
	static Exporter exporter = {{.command = run_command, .statement = take_statement}};

	exporter.support.script = script;
	return td_support_run(&exporter.support);
}
