/*
 * The support environment of MultiLoad, TPump and FastExport.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "src/cli/export.h"
#include "src/cli/failure.h"
#include "src/cli/messages.h"
#include "src/cli/progress.h"
#include "src/cli/restart.h"
#include "src/cli/server.h"
#include "src/cli/support.h"
#include "src/cli/table.h"

int
td_support_catch(TdScript *script, void (*work)(void *), void *argument)
{
	TdFailure failure = td_failure_catch(work, argument);

	td_progress_end();
	td_server_logoff();
	fflush(stdout);
	if (failure.severity > 0)
		fprintf(stderr, "**** Error: %s: %s\n", td_script_place(script), failure.message);
	return failure.severity;
}

int
td_support_statement(const char *statement)
{
	td_server_require_session();
	if (td_script_releases_load(statement))
		return 0;

	PGresult *result = PQexec(td_server, statement);
	int number = td_server_succeeded(result) ? 0 : td_server_error_number(result);
	TdWords words = td_words_open(statement);
	bool is_about_existence =
		number == 3534 || (number >= 3803 && number <= 3805) || number == 3807 || number == 3824;

	if (is_about_existence && td_words_at(&words, "CREATE|CT|DROP"))
		printf("**** RDBMS error %d: %s\n", number, td_server_error_text(result));
	else
		printf("**** Command completed successfully: %s\n", PQcmdStatus(td_server_check(result)));
	PQclear(result);
	return number;
}

int
td_support_shell(const char *command)
{
	fflush(stdout);

	int status = system(command);

	if (status < 0)
		td_fail("could not run the shell: %s", strerror(errno));
	return WIFEXITED(status) ? WEXITSTATUS(status) : TD_EXIT_FATAL;
}

char *
td_support_derived_name(const char *prefix, const char *table, const char *suffix)
{
	TdWords words = td_words_open(table);
	const char *start;
	const char *name;

	do
	{
		start = words.text;
		name = td_words_value(&words);
	} while (td_words_accept(&words, "."));
	return td_pool_printf("%.*s%s", (int) (start - table), table,
						  td_pool_quote(td_pool_printf("%s%s%s", prefix, name, suffix), '"'));
}

bool
td_support_skip_tuning(TdWords *words)
{
	if (td_words_accept(words, "SESSIONS|TENACITY|SLEEP|LATENCY|DECIMALDIGITS"))
		while (td_words_at_number(words) || td_words_at(words, "*"))
			td_words_next(words);
	else if (td_words_accept(words, "AMPCHECK|DATAENCRYPTION|ARRAYSUPPORT|SERIALIZE|ROBUST"))
		td_words_accept(words, "ON|OFF|NONE|APPLY|ALL");
	else if (td_words_accept(words, "MACRODB"))
		td_words_name(words);
	else
		return td_words_accept(words, "NOMONITOR|PACKMAXIMUM|SPOOL|NOSPOOL|NOSPOOLONLY");
	return true;
}

/* A restart must not repeat what changed data or definitions, but needs the session's settings. */
static void
run_statement(TdSupport *support, const char *statement)
{
	TdWords words = td_words_open(statement);
	const char *key = td_pool_printf("statement %d", ++support->statements);
	int64_t number;

	if (support->log_table == NULL || td_words_at(&words, "DATABASE|SET|SS|RELEASE"))
		number = td_support_statement(statement);
	else if (td_restart_read(support->log_table, key, &number, 1))
		printf("**** Skipped: an earlier run of this job did it\n");
	else
	{
		td_server_run("BEGIN; SAVEPOINT tdext_statement");
		if ((number = td_support_statement(statement)) != 0)
			td_server_run("ROLLBACK TO SAVEPOINT tdext_statement");
		td_restart_write(support->log_table, key, &number, 1);
		td_server_run("COMMIT");
	}
	td_variables_set_number(&support->variables, "SYSRC", number);
}

static void
open_log(TdSupport *support)
{
	if (support->log_table == NULL || td_server == NULL)
		return;
	if (td_restart_open(support->log_table))
		printf("**** %s has entries: this is a restart\n", support->log_table);
	/* A later DATABASE statement must not change which table is meant. */
	support->log_table = td_table_find(td_table_oid(support->log_table))->qualified;
}

static char *
read_first_line(const char *path)
{
	TdRecordFormat format = {TD_RECORD_TEXT};
	TdReader *reader = td_record_open(path, &format);
	TdRecord record;
	char *line = td_record_next(reader, &(TdLayout){0}, &record)
					 ? td_pool_copy(record.bytes, record.length)
					 : "";

	td_record_close(reader);
	return line;
}

/* ACCEPT name, ... [FROM] {FILE path | ENVIRONMENT VARIABLE name} */
static void
command_accept(TdSupport *support, TdWords *words)
{
	TdWords names = *words;
	const char *line;

	td_words_until(words, "FROM|FILE|ENVIRONMENT|ENV");
	td_words_accept(words, "FROM");
	if (td_words_accept(words, "FILE"))
		line = read_first_line(td_words_path(words));
	else
	{
		td_words_expect(words, "ENVIRONMENT|ENV");
		td_words_accept(words, "VARIABLE|VAR");

		const char *name = td_words_value(words);

		if ((line = getenv(name)) == NULL)
			td_fail("the environment has no variable %s", name);
	}

	TdWords values = td_words_open(line);

	do
		td_variables_set(&support->variables, td_words_value(&names),
						 values.kind == TD_WORD_END ? "" : td_words_path(&values));
	while (td_words_accept(&names, ","));
}

static void
command_display(TdSupport *support, TdWords *words)
{
	const char *text = td_words_value(words);
	TdExport file = {0};

	td_words_accept(words, "TO");
	td_words_expect(words, "FILE");

	const char *path = td_words_path(words);

	if (strcmp(path, "*") == 0)
	{
		puts(text);
		return;
	}
	td_export_open(&file, path, true);
	fprintf(file.file, "%s\n", text);
	td_export_close(&file);
	td_text_free(&file.path);
}

static void
command_set(TdSupport *support, TdWords *words)
{
	const char *name = td_words_value(words);

	td_words_accept(words, "TO|=");
	td_variables_set(&support->variables, name, td_variables_evaluate(&support->variables, words));
}

static void
command_run(TdSupport *support, TdWords *words)
{
	td_words_expect(words, "FILE");
	td_words_accept(words, "=");
	td_script_include(support->script, td_words_path(words), 0);
}

/* ROUTE MESSAGES [TO] FILE name [WITH ECHO {OFF | [TO] FILE *}], or MESSAGES WITH ECHO alone */
static void
command_route(TdSupport *support, TdWords *words)
{
	const char *paths[2] = {"*", NULL};

	td_words_expect(words, "MESSAGES");
	while (!td_words_done(words))
	{
		bool is_echo = td_words_accept(words, "WITH ECHO") || td_words_accept(words, "ECHO");

		if (is_echo && td_words_accept(words, "OFF"))
			continue;
		td_words_accept(words, "TO");
		td_words_expect(words, "FILE");
		paths[is_echo] = td_words_path(words);
	}

	bool to_console = strcmp(paths[0], "*") == 0;
	bool echoes_to_file = paths[1] != NULL && strcmp(paths[1], "*") != 0;

	if (!to_console && echoes_to_file && strcmp(paths[0], paths[1]) != 0)
		td_fail("messages can go to one file and to standard output, not to two files");
	if (to_console && !echoes_to_file)
		td_messages_reset();
	else
		td_messages_route(paths[to_console], to_console || (paths[1] != NULL && !echoes_to_file));
}

static void
command_logtable(TdSupport *support, TdWords *words)
{
	support->log_table = td_words_name(words);
	open_log(support);
}

static void
command_logon(TdSupport *support, TdWords *words)
{
	td_server_logon(words->previous_end);
	*words = td_words_open("");
	open_log(support);
}

static void
command_logoff(TdSupport *support, TdWords *words)
{
	if (!td_words_done(words))
		support->exit_code =
			(int) strtol(td_variables_evaluate(&support->variables, words), NULL, 10);
	support->finished = true;
}

static void
command_system(TdSupport *support, TdWords *words)
{
	td_variables_set_number(&support->variables, "SYSRC", td_support_shell(td_words_value(words)));
}

static void
command_dateform(TdSupport *support, TdWords *words)
{
	td_server_set_dateform(words);
}

/* The server's pg_hba.conf chooses the authentication. */
static void
command_logmech(TdSupport *support, TdWords *words)
{
	td_words_value(words);
}

static void
run_dot_command(TdSupport *support, TdWords *words)
{
	static const struct
	{
		const char *names;
		void (*run)(TdSupport *support, TdWords *words);
	} commands[] = {
		{"ACCEPT", command_accept},	  {"DISPLAY", command_display},
		{"SET", command_set},		  {"RUN", command_run},
		{"ROUTE", command_route},	  {"LOGTABLE", command_logtable},
		{"LOGON", command_logon},	  {"LOGOFF|QUIT", command_logoff},
		{"SYSTEM", command_system},	  {"DATEFORM", command_dateform},
		{"LOGMECH", command_logmech},
	};
	int i = 0;

	while (i < TD_COUNT(commands) && !td_words_accept(words, commands[i].names))
		i++;
	if (i < TD_COUNT(commands))
		commands[i].run(support, words);
	else if (!support->command(support, words))
		td_fail("unknown or unsupported command \"%.*s\"", (int) words->length, words->text);
	td_words_expect_done(words);
}

static bool
follow_branch(TdSupport *support, TdWords *words)
{
	TdBranches *branches = &support->branches;

	if (td_words_accept(words, "IF"))
		td_branches_if(branches,
					   td_branches_active(branches) &&
						   strcmp(td_variables_evaluate(&support->variables, words), "0") != 0);
	else if (td_words_accept(words, "ELSE"))
		td_branches_else(branches, true);
	else if (td_words_accept(words, "ENDIF"))
		td_branches_end(branches);
	else
		return false;
	return true;
}

/* Any variable may hold a password, so a command is shown as written, and SET without its value. */
static void
echo(const char *command)
{
	TdWords words = td_words_open(command);

	if (td_words_accept(&words, ". SET"))
		printf("\n%.*s ...\n", (int) (words.text + words.length - command), command);
	else
		printf("\n%s\n", td_script_without_password(command));
}

static void
run_script(void *argument)
{
	TdSupport *support = argument;

	for (const char *command;
		 !support->finished && (command = td_script_next(support->script)) != NULL;)
	{
		echo(command);
		command = td_variables_substitute(&support->variables, command);

		TdWords words = td_words_open(command);
		bool has_dot = td_words_accept(&words, ".");

		if ((has_dot && follow_branch(support, &words)) ||
			!td_branches_active(&support->branches) || td_words_done(&words))
			continue;
		if (has_dot)
			run_dot_command(support, &words);
		else if (support->in_task)
			support->statement(support, command);
		else
			run_statement(support, command);
	}
	if (support->in_task)
		td_fail("the script ends inside a task");
	/* A job that ends in an error keeps its log, for a restart. */
	if (support->log_table != NULL && td_server != NULL && support->exit_code <= TD_EXIT_WARNING)
		td_restart_drop(support->log_table);
}

int
td_support_run(TdSupport *support)
{
	td_variables_start(&support->variables);

	int code = td_support_catch(support->script, run_script, support);

	code = code > support->exit_code ? code : support->exit_code;
	printf("**** Highest return code encountered = '%d'.\n", code);
	return code;
}
