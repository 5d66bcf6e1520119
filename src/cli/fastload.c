/*
 * FastLoad scripts: filling one empty table from files.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/cli/failure.h"
#include "src/cli/rejects.h"
#include "src/cli/restart.h"
#include "src/cli/server.h"
#include "src/cli/support.h"
#include "src/cli/utilities.h"

#define DEFAULT_ERROR_LIMIT 1000000

typedef struct FastLoad
{
	TdScript *script;
	TdJob job;
	TdLayout layout;
	TdImport import; /* what the next INSERT reads */
	bool loading;
	bool keep_error_tables;
	bool finished;
} FastLoad;

static void
define_field(FastLoad *load, TdWords *words)
{
	TdField *field = td_record_add_field(&load->layout, td_words_value(words));

	td_words_expect(words, "(");
	field->type = td_field_parse_type(words);
	td_words_accept(words, ",");
	if (td_words_accept(words, "NULLIF"))
	{
		td_words_accept(words, "=");
		field->null_if =
			td_pool_printf("%s = %s", td_pool_quote(field->name, '"'), td_words_until(words, ""));
	}
	td_words_expect(words, ")");
}

static void
command_define(FastLoad *load, TdWords *words)
{
	while (!td_words_done(words))
	{
		if (td_words_at(words, "INMOD ="))
			td_fail("INMOD routines are not supported");
		if (!td_words_at(words, "FILE (") && td_words_accept(words, "FILE|DDNAME"))
		{
			td_words_accept(words, "=");
			load->import.path = td_words_path(words);
		}
		else
			define_field(load, words);
		td_words_accept(words, ",");
	}
}

static void
command_record(FastLoad *load, TdWords *words)
{
	if (td_record_parse_format(words, &load->import.format))
		return;
	load->import.first = td_words_at_number(words) ? td_words_number(words) : 1;
	load->import.last = td_words_accept(words, "THRU") ? td_words_number(words) : 0;
}

static bool
has_rows(const char *table)
{
	return td_server_value(td_pool_printf("SELECT TOP 1 1 FROM %s", table), NULL) != NULL;
}

/*
 * Scripts commonly drop their error tables, and often the target, before they begin.  The log
 * describes this load only if both are still the tables that it was written for.
 */
static void
decide_on_restart(FastLoad *load)
{
	TdJob *job = &load->job;
	const TdTarget *target = &job->targets[0];
	const char *error_oid = td_table_oid(target->error_table);
	int64_t logged[2];

	td_restart_open(job->log_table);

	bool same_target = td_restart_read(job->log_table, "tables", logged, TD_COUNT(logged)) &&
					   logged[0] == strtoll(target->table->oid, NULL, 10);
	const char *count = td_pool_printf("SELECT CAST(COUNT(*) AS BIGINT) FROM %s", target->name);

	td_restart_read(job->log_table, job->key, (int64_t *) &job->counts, 1 + TD_COUNTERS);
	same_target = same_target &&
				  strtoll(td_server_value(count, NULL), NULL, 10) == job->counts.of[0][TD_INSERTED];
	if (same_target && error_oid != NULL && logged[1] == strtoll(error_oid, NULL, 10))
		return;

	if (same_target && td_restart_read(job->log_table, "paused", NULL, 0))
		td_fail_with(
			TD_EXIT_FATAL,
			"the error tables of the paused load of %s are gone; to start over, empty the table",
			target->name);
	if (!same_target && has_rows(target->name))
	{
		td_restart_drop(job->log_table);
		td_fail_with(TD_EXIT_FATAL, "RDBMS error 2636: %s must be empty for FastLoad",
					 target->name);
	}
	/* A run that was killed as it made the error tables has left them empty. */
	td_rejects_drop_empty_tables(job);
	td_server_run(td_pool_printf("%s DELETE FROM %s",
								 same_target ? td_pool_printf("DELETE FROM %s;", target->name) : "",
								 job->log_table));
}

static void
command_begin(FastLoad *load, TdWords *words)
{
	TdJob *job = &load->job;

	if (load->loading)
		td_fail("a load has already begun");
	td_server_require_session();
	job->target_count = 0;

	TdTarget *target = &job->targets[td_job_target(job, td_words_name(words))];

	td_words_expect(words, "ERRORFILES");
	target->error_table = td_words_name(words);
	td_words_accept(words, ",");
	target->violation_table = td_words_name(words);
	while (!td_words_done(words))
	{
		if (td_words_accept(words, "CHECKPOINT"))
			job->checkpoint_records = td_words_number(words);
		else if (td_words_accept(words, "INDICATORS"))
			load->import.format.indicators = true;
		else if (td_words_accept(words, "NODROP"))
			load->keep_error_tables = true;
		else
			td_words_fail(words, "CHECKPOINT, INDICATORS or NODROP");
	}

	job->log_table = td_support_derived_name("", target->error_table, "_log");
	decide_on_restart(load);
	td_job_begin(job, load->keep_error_tables);

	int64_t tables[] = {strtoll(target->table->oid, NULL, 10),
						strtoll(td_table_oid(target->error_table), NULL, 10)};

	td_restart_write(job->log_table, "tables", tables, TD_COUNT(tables));
	load->loading = true;
	printf("**** BEGIN LOADING COMPLETE\n");
}

/* INSERT t.* without a DEFINE reads the table's own columns. */
static void
define_from_table(FastLoad *load, const TdTable *table)
{
	for (int i = 0; i < table->count; i++)
	{
		TdWords type =
			td_words_open(load->import.format.kind == TD_RECORD_VARTEXT ? "LONG VARCHAR"
																		: table->columns[i].type);

		td_record_add_field(&load->layout, table->columns[i].name)->type =
			td_field_parse_type(&type);
	}
}

static void
command_insert(FastLoad *load, const char *statement)
{
	TdAction action = {td_dml_parse(statement)};
	TdImport import = load->import;

	if (td_job_target(&load->job, action.dml->table_name) != 0)
		td_fail("the INSERT is not into the table that is being loaded");
	if (import.path == NULL)
		td_fail("DEFINE has named no FILE");
	if (load->layout.count == 0)
		define_from_table(load, load->job.targets[0].table);
	import.layout = &load->layout;
	import.actions = &action;
	import.action_count = 1;
	td_job_import(&load->job, &import);
	load->import.path = NULL;
	load->layout = (TdLayout){0};
}

/* The primary index and up to `most` other columns; with `cheap`, only numbers and times. */
static const char *
column_list(const TdTable *table, int most, bool cheap)
{
	TdText list = {0};

	for (const TdColumn *column = table->columns; column < table->columns + table->count; column++)
	{
		bool is_other = column->kind == TD_COLUMN_OTHER;

		if (column->in_primary_index ||
			(!(cheap && (is_other || column->kind == TD_COLUMN_STRING)) && most-- > 0))
			td_text_printf(&list, "%s%s%s", list.length > 0 ? ", " : "",
						   td_pool_quote(column->name, '"'),
						   is_other && !column->in_primary_index ? "::pg_catalog.text" : "");
	}
	return td_pool_take(&list);
}

/*
 * FastLoad keeps no duplicate rows, even in a MULTISET table, unless it has no primary index.  A
 * few columns mostly show that there are none.
 */
static int64_t
remove_duplicates(const TdTable *table)
{
	static const int widths[] = {3, INT32_MAX};
	const char *repeated = NULL;

	if (!table->has_primary_index || table->is_set || table->has_unique_primary_index)
		return 0;
	for (int i = 0; i < TD_COUNT(widths); i++)
	{
		repeated = td_pool_printf("FROM %s GROUP BY %s HAVING pg_catalog.count(*) > 1",
								  table->qualified, column_list(table, widths[i], true));
		if (td_server_value(td_pool_printf("SELECT 1 %s LIMIT 1", repeated), NULL) == NULL)
			return 0;
	}

	const char *hash = td_pool_printf("tdext.hashrow(%s)", column_list(table, 0, true));

	return td_server_run(td_pool_printf(
		"DELETE FROM %s WHERE ctid IN (SELECT place FROM (SELECT ctid AS place,"
		" pg_catalog.row_number() OVER (PARTITION BY %s) AS nth FROM %s WHERE %s IN (SELECT %s %s))"
		" AS copies WHERE nth > 1)",
		table->qualified, column_list(table, INT32_MAX, false), table->qualified, hash, hash,
		repeated));
}

static void
command_end(FastLoad *load, TdWords *words)
{
	TdJob *job = &load->job;
	int64_t *counts = job->counts.of[0];

	if (!load->loading)
		td_fail("END LOADING has no BEGIN LOADING");
	td_server_run("BEGIN");

	int64_t removed = remove_duplicates(job->targets[0].table);

	td_restart_drop(job->log_table);
	td_server_run("COMMIT");
	if (!load->keep_error_tables)
		td_rejects_drop_empty_tables(job);
	load->loading = false;

	printf("**** END LOADING COMPLETE\n\n"
		   "     Total Records Read              =  %lld\n"
		   "     Total Error Table 1             =  %lld\n"
		   "     Total Error Table 2             =  %lld\n"
		   "     Total Inserts Applied           =  %lld\n"
		   "     Total Duplicate Rows            =  %lld\n\n",
		   (long long) job->counts.read, (long long) counts[TD_REJECTED],
		   (long long) counts[TD_VIOLATIONS], (long long) (counts[TD_INSERTED] - removed),
		   (long long) counts[TD_DUPLICATES] + removed);
}

static bool
run_setting(FastLoad *load, TdWords *words)
{
	td_words_accept(words, "SET");
	if (td_words_accept(words, "RECORD"))
		command_record(load, words);
	else if (td_words_accept(words, "ERRLIMIT"))
		load->job.error_limit = td_words_number(words);
	else if (td_words_accept(words, "SESSION CHARSET"))
		td_server_set_charset(td_words_value(words));
	else if (td_words_accept(words, "DATEFORM"))
		td_server_set_dateform(words);
	else if (td_words_accept(words, "CLEAR"))
		load->layout = (TdLayout){0};
	/* These tune Teradata's sessions and change no result. */
	else if (td_words_accept(words, "SESSIONS|TENACITY|SLEEP|LOGMECH") ||
			 td_words_accept(words, "SHOW VERSION|VERSIONS") || td_words_accept(words, "SHOW ;"))
		td_words_until(words, "");
	else
		return false;
	return true;
}

static void
run_command(FastLoad *load, const char *command)
{
	TdWords words = td_words_open(command);
	bool has_dot = td_words_accept(&words, ".");

	if (td_words_accept(&words, "LOGON"))
	{
		td_server_logon(words.previous_end);
		return;
	}
	if (td_words_accept(&words, "OS"))
	{
		td_support_shell(words.previous_end);
		return;
	}
	if (td_words_accept(&words, "LOGOFF|QUIT"))
		load->finished = true;
	else if (td_words_accept(&words, "DEFINE|DEF"))
		command_define(load, &words);
	else if (td_words_accept(&words, "BEGIN LOADING"))
		command_begin(load, &words);
	else if (td_words_accept(&words, "END LOADING"))
		command_end(load, &words);
	else if (td_words_accept(&words, "RUN FILE") || td_words_accept(&words, "RUN"))
		td_script_include(load->script, (td_words_accept(&words, "="), td_words_path(&words)), 0);
	else if (!run_setting(load, &words))
	{
		if (has_dot)
			td_fail("unknown or unsupported command \"%.*s\"", (int) words.length, words.text);
		if (load->loading && td_words_at(&words, "INSERT|INS"))
			command_insert(load, command);
		else
			td_support_statement(command);
		return;
	}
	td_words_expect_done(&words);
}

static void
run_script(void *argument)
{
	FastLoad *load = argument;

	for (const char *command; !load->finished && (command = td_script_next(load->script)) != NULL;)
	{
		printf("\n%s\n", td_script_without_password(command));
		run_command(load, command);
	}
	/* Starting over would now lose the files that earlier scripts have loaded. */
	if (load->loading)
		td_restart_write(load->job.log_table, "paused", NULL, 0);
}

int
td_fastload_run(TdScript *script)
{
	static FastLoad load = {
		.job = {TD_FASTLOAD, .key = "load", .error_limit = DEFAULT_ERROR_LIMIT}};

	load.script = script;

	int code = td_support_catch(script, run_script, &load);

	if (code == 0 && load.loading)
	{
		printf("**** FastLoad paused; END LOADING in a later run completes the load\n");
		code = TD_EXIT_WARNING;
	}
	printf("**** Highest return code encountered = '%d'.\n", code);
	return code;
}
