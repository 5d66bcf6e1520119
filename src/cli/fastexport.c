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
export_statement(Exporter *exporter, const char *statement, int64_t *written)
{
	const TdLayout *layout =
		td_export_layout(td_server_check(td_export_describe(statement)), &exporter->export.format);

	if (layout == NULL)
		td_fail("an export task takes only SELECT statements");
	if (exporter->script_path != NULL && statement == exporter->statements[0])
		write_load_script(exporter, layout);

	PQsendQuery(td_server, statement);
	PQsetSingleRowMode(td_server);
	for (PGresult *result; (result = PQgetResult(td_server)) != NULL; PQclear(result))
	{
		if (PQntuples(td_server_check(result)) == 0 ||
			(exporter->limit > 0 && *written == exporter->limit))
			continue;
		td_export_rows(&exporter->export, layout, result);
		if (++*written % ROWS_PER_PROGRESS == 0)
			td_progress_show(*written, -1);
	}
}

static void
run_task(Exporter *exporter)
{
	int64_t written = 0;

	if (exporter->path == NULL || exporter->count == 0)
		td_fail("the task needs EXPORT OUTFILE and a SELECT");
	td_export_open(&exporter->export, exporter->path, false);
	td_server_run("BEGIN ISOLATION LEVEL REPEATABLE READ");
	for (int i = 0; i < exporter->count; i++)
		export_statement(exporter, exporter->statements[i], &written);
	td_server_run("COMMIT");
	td_export_close(&exporter->export);
	td_progress_end();
	printf("**** %lld total records written to output file.\n", (long long) written);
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
		*exporter = (Exporter){*support, .export = exporter->export};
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
		return false;
	return true;
}

static void
take_statement(TdSupport *support, const char *statement)
{
	Exporter *exporter = (Exporter *) support;

	*td_pool_push(exporter->statements, exporter->count) = statement;
}

int
td_fastexport_run(TdScript *script)
{
	static Exporter exporter = {{.command = run_command, .statement = take_statement}};

	exporter.support.script = script;
	return td_support_run(&exporter.support);
}
