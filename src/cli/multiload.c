/*
 * The tasks of MultiLoad and TPump scripts, from BEGIN to END.
 */
#include <string.h>

#include "src/cli/failure.h"
#include "src/cli/rejects.h"
#include "src/cli/restart.h"
#include "src/cli/server.h"
#include "src/cli/support.h"
#include "src/cli/task.h"
#include "src/cli/utilities.h"

#define DEFAULT_CHECKPOINT_MINUTES 15
#define FEWEST_CHECKPOINT_RECORDS 60 /* a smaller number is minutes */
#define DEFAULT_PACK 20

typedef struct Loader
{
	TdSupport support;
	TdUtility utility;
	TdTask task;
	const char *job_name;	 /* TPump's NAME */
	const char *error_table; /* TPump's */
	bool keep_error_tables;
	bool deletes; /* BEGIN DELETE MLOAD */
	const char *delete_statement;
} Loader;

static void
parse_tables(TdJob *job, TdWords *words)
{
	do
	{
		TdTarget *target = &job->targets[td_job_target(job, td_words_name(words))];

		target->error_table = td_support_derived_name("ET_", target->name, "");
		target->violation_table = td_support_derived_name("UV_", target->name, "");
	} while (td_words_accept(words, ","));
}

/* ERRORTABLES et uv, et uv, ...: a pair for each target in turn. */
static void
parse_error_tables(TdJob *job, TdWords *words)
{
	int i = 0;

	do
	{
		if (i == job->target_count)
			td_fail("there are more ERRORTABLES than TABLES");
		job->targets[i].error_table = td_words_name(words);
		if (!td_words_done(words) &&
			!td_words_at(words,
						 ",|ERRLIMIT|CHECKPOINT|SESSIONS|TENACITY|SLEEP|AMPCHECK|WORKTABLES"))
			job->targets[i].violation_table = td_words_name(words);
		i++;
	} while (td_words_accept(words, ","));
}

static void
parse_begin_option(Loader *loader, TdWords *words)
{
	TdJob *job = &loader->task.job;
	bool is_tpump = loader->utility == TD_TPUMP;

	if (!is_tpump && td_words_accept(words, "TABLES|TABLE"))
		parse_tables(job, words);
	else if (!is_tpump && td_words_accept(words, "ERRORTABLES"))
		parse_error_tables(job, words);
	else if (!is_tpump && td_words_accept(words, "WORKTABLES"))
		do
			td_words_name(words);
		while (td_words_accept(words, ","));
	else if (is_tpump && td_words_accept(words, "ERRORTABLE"))
	{
		loader->keep_error_tables |= td_words_accept(words, "APPEND");
		loader->keep_error_tables |= td_words_accept(words, "NODROP");
		loader->error_table = td_words_name(words);
	}
	else if (is_tpump && td_words_accept(words, "PACK"))
		job->checkpoint_records = td_words_number(words);
	else if (is_tpump && td_words_accept(words, "RATE"))
		job->statements_per_minute = td_words_number(words);
	else if (td_words_accept(words, "ERRLIMIT"))
	{
		job->error_limit = td_words_number(words);
		job->error_percent = td_words_at_number(words) ? td_words_number(words) : 0;
	}
	else if (td_words_accept(words, "CHECKPOINT"))
	{
		int64_t rate = td_words_number(words);

		/* Each of TPump's packs is a checkpoint. */
		if (!is_tpump && rate >= FEWEST_CHECKPOINT_RECORDS)
			job->checkpoint_records = rate;
		job->checkpoint_seconds = rate < FEWEST_CHECKPOINT_RECORDS ? 60.0 * (double) rate : 0;
	}
	else if (!td_support_skip_tuning(words))
		td_words_fail(words, "an option of BEGIN");
}

static void
begin_task(Loader *loader, TdWords *words)
{
	TdSupport *support = &loader->support;

	if (support->in_task)
		td_fail("a task has already begun");
	td_server_require_session();
	if (support->log_table == NULL)
		td_fail("a task needs a LOGTABLE");

	loader->task =
		(TdTask){{loader->utility, support->log_table, td_pool_printf("task %d", ++support->tasks),
				  .checkpoint_records = loader->utility == TD_TPUMP ? DEFAULT_PACK : 0,
				  .checkpoint_seconds = 60.0 * DEFAULT_CHECKPOINT_MINUTES}};
	loader->error_table = td_support_derived_name(
		"", loader->job_name ? loader->job_name : support->log_table, "_ET");
	loader->keep_error_tables = false;
	loader->delete_statement = NULL;
	while (!td_words_done(words))
		parse_begin_option(loader, words);
	if (loader->utility == TD_MULTILOAD && loader->task.job.target_count == 0)
		td_fail("BEGIN MLOAD needs TABLES");
	support->in_task = true;
}

/* An IMPORT gives the DELETE its values in one record. */
static int64_t
send_delete(Loader *loader)
{
	const TdImport *import = loader->task.imports;
	const char *name;
	TdRecord record;

	if (loader->task.import_count == 0)
		return td_server_run(loader->delete_statement);

	TdDecoder decoder = td_decode_begin(import->layout, &import->format);
	TdReader *reader = td_record_open(import->path, &import->format);
	TdProblem problem = {1, NULL, "the file is empty"};

	if (td_record_next(reader, import->layout, &record))
		problem = td_decode_record(&decoder, &record);
	if (problem.number != 0)
		td_fail("\"%s\": %s", import->path, problem.cause);
	PQclear(td_server_check(
		td_dml_prepare(td_dml_bind(loader->delete_statement, import->layout, TD_BIND_PARAMETERS),
					   import->layout, &name)));

	PGresult *result = td_server_check(td_dml_execute(name, import->layout, decoder.values));
	int64_t count = td_server_activity_count(result);

	PQclear(result);
	td_record_close(reader);
	td_text_free(&decoder.room);
	return count;
}

static void
run_delete_task(Loader *loader)
{
	TdJob *job = &loader->task.job;

	if (loader->delete_statement == NULL)
		td_fail("the task has no DELETE");
	if (td_restart_read(job->log_table, job->key, (int64_t *) &job->counts, 1 + TD_COUNTERS))
		return;
	td_server_run("BEGIN");
	job->counts.of[0][TD_DELETED] = send_delete(loader);
	td_job_save_counts(job);
	td_server_run("COMMIT");
}

static void
run_import_task(Loader *loader)
{
	TdTask *task = &loader->task;
	TdJob *job = &task->job;

	if (task->import_count == 0)
		td_fail("the task has no IMPORT");
	for (int i = 0; i < task->import_count; i++)
		if (task->imports[i].action_count == 0)
			td_fail("IMPORT %d has no APPLY", i + 1);
	for (int i = 0; i < job->target_count && loader->utility == TD_TPUMP; i++)
		job->targets[i].error_table = loader->error_table;

	td_job_begin(job, loader->keep_error_tables);
	for (int i = 0; i < task->import_count; i++)
		td_job_import(job, &task->imports[i]);
	if (!loader->keep_error_tables)
		td_rejects_drop_empty_tables(job);
}

static void
report_task(Loader *loader)
{
	static const char *const names[TD_COUNTERS][2] = {
		[TD_INSERTED] = {"Inserts", "SYSINSCNT"},
		[TD_UPDATED] = {"Updates", "SYSUPDCNT"},
		[TD_DELETED] = {"Deletes", "SYSDELCNT"},
		[TD_REJECTED] = {"Error table records", "SYSETCNT"},
		[TD_VIOLATIONS] = {"Violation table rows", "SYSUVCNT"},
		[TD_DUPLICATES] = {"Duplicates ignored"},
		[TD_MISSING] = {"Missing rows ignored"}};
	const TdJob *job = &loader->task.job;
	TdVariables *variables = &loader->support.variables;

	printf("**** Task %d has ended\n     Records read: %lld\n", loader->support.tasks,
		   (long long) job->counts.read);
	td_variables_set_number(variables, "SYSRCDCNT", job->counts.read);
	td_variables_set_number(variables, "SYSRCDCNT1", job->counts.read);
	for (int i = 0; i < job->target_count; i++)
	{
		printf("     Target table %d: %s\n", i + 1, job->targets[i].name);
		for (int counter = 0; counter < TD_COUNTERS; counter++)
		{
			const char *variable = names[counter][1];

			printf("       %s: %lld\n", names[counter][0], (long long) job->counts.of[i][counter]);
			if (variable == NULL)
				continue;
			td_variables_set_number(variables, td_pool_printf("%s%d", variable, i + 1),
									job->counts.of[i][counter]);
			td_variables_set_number(variables, variable, td_job_total(job, counter));
		}
	}
}

static bool
run_command(TdSupport *support, TdWords *words)
{
	Loader *loader = (Loader *) support;
	bool is_tpump = loader->utility == TD_TPUMP;
	bool deletes = !is_tpump && td_words_at(words, "BEGIN DELETE");

	if (is_tpump ? td_words_accept(words, "BEGIN LOAD")
				 : td_words_accept(words, "BEGIN MLOAD") ||
					   td_words_accept(words, "BEGIN IMPORT|DELETE MLOAD"))
	{
		loader->deletes = deletes;
		begin_task(loader, words);
	}
	else if (is_tpump && td_words_accept(words, "NAME"))
		loader->job_name = td_words_name(words);
	else if (support->in_task && td_words_accept(words, is_tpump ? "END LOAD" : "END MLOAD"))
	{
		(loader->deletes ? run_delete_task : run_import_task)(loader);
		report_task(loader);
		support->in_task = false;
	}
	else
		return support->in_task && td_task_command(&loader->task, words);
	return true;
}

static void
take_statement(TdSupport *support, const char *statement)
{
	Loader *loader = (Loader *) support;

	if (!loader->deletes)
		td_task_statement(&loader->task, statement);
	else if (loader->delete_statement != NULL || td_dml_parse(statement)->kind != TD_DML_DELETE)
		td_fail("a DELETE task has one DELETE and no other statement");
	else
		loader->delete_statement = statement;
}

static int
run(TdScript *script, TdUtility utility)
{
	Loader *loader = td_pool_alloc(sizeof(Loader));

	loader->support = (TdSupport){script, .command = run_command, .statement = take_statement};
	loader->utility = utility;
	return td_support_run(&loader->support);
}

int
td_multiload_run(TdScript *script)
{
	return run(script, TD_MULTILOAD);
}

int
td_tpump_run(TdScript *script)
{
	return run(script, TD_TPUMP);
}
