/*
 * BTEQ's main loop and commands.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "src/cli/branches.h"
#include "src/cli/bteq.h"
#include "src/cli/failure.h"
#include "src/cli/messages.h"
#include "src/cli/server.h"
#include "src/cli/utilities.h"

#define RULE "+---------+---------+---------+---------+---------+---------+---------+----"

typedef struct Run
{
	TdBteq bteq;
	TdBranches branches;
	TdText wanted_label; /* while skipping after GOTO */
	TdText last_request;
	bool finished;
	int exit_code;
} Run;

static PGcancel *canceller;

static void run_command(Run *run, const char *command);

static void
cancel_request(int signal_number)
{
	char message[256];

	if (canceller != NULL)
		/* NOLINTNEXTLINE(bugprone-signal-handler): libpq documents it as safe in a handler */
		PQcancel(canceller, message, sizeof(message));
}

static int64_t
parse_status_value(const TdBteq *bteq, TdWords *words)
{
	if (td_words_accept(words, "ERRORCODE"))
		return bteq->error_code;
	if (td_words_accept(words, "ERRORLEVEL"))
		return bteq->error_level;
	if (td_words_accept(words, "ACTIVITYCOUNT"))
		return bteq->activity_count;
	return td_words_number(words);
}

static bool
parse_condition(const TdBteq *bteq, TdWords *words)
{
	/* Which of less, equal and greater make each operator true. */
	static const char *const operators[][2] = {
		{"< >", "<>"}, {"!|^|~|NOT =", "<>"}, {"NE", "<>"},	 {"< =", "<="}, {"LE", "<="},
		{"> =", ">="}, {"GE", ">="},		  {"<|LT", "<"}, {">|GT", ">"}, {"=|EQ", "="}};
	bool has_parentheses = td_words_accept(words, "(");
	int64_t left = parse_status_value(bteq, words);

	for (int i = 0; i < TD_COUNT(operators); i++)
	{
		if (!td_words_accept(words, operators[i][0]))
			continue;

		int64_t right = parse_status_value(bteq, words);

		if (has_parentheses)
			td_words_expect(words, ")");
		td_words_expect(words, "THEN");
		return strchr(operators[i][1], left < right ? '<' : left > right ? '>' : '=') != NULL;
	}
	td_words_fail(words, "a comparison");
}

/* IF with a command after THEN stands alone; without one it opens a block. */
static bool
follow_branch(Run *run, TdWords *words)
{
	if (td_words_accept(words, "IF"))
	{
		bool holds = parse_condition(&run->bteq, words);

		if (td_words_done(words))
			td_branches_if(&run->branches, holds);
		else if (holds && td_branches_active(&run->branches))
			run_command(run, words->text);
	}
	else if (td_words_accept(words, "ELSEIF"))
		td_branches_else(&run->branches, parse_condition(&run->bteq, words));
	else if (td_words_accept(words, "ELSE"))
		td_branches_else(&run->branches, true);
	else if (td_words_accept(words, "ENDIF"))
		td_branches_end(&run->branches);
	else
		return false;
	return true;
}

static const char *
parse_file(TdWords *words)
{
	td_words_expect(words, "FILE|DDNAME|DD");
	td_words_accept(words, "=");
	return td_words_path(words);
}

/* [,] NAME [=] n */
static int64_t
parse_option(TdWords *words, const char *name)
{
	td_words_accept(words, ",");
	if (!td_words_accept(words, name))
		return 0;
	td_words_accept(words, "=");
	return td_words_number(words);
}

/* BTEQ's own names for record formats, and those of the other utilities. */
static bool
parse_data_format(TdWords *words, TdRecordFormat *format)
{
	*format = (TdRecordFormat){.indicators = td_words_at(words, "INDICDATA")};

	bool is_data = td_words_accept(words, "DATA|INDICDATA");

	return td_record_parse_format(words, format) || is_data;
}

static void
command_import(Run *run, TdWords *words)
{
	TdBteq *bteq = &run->bteq;

	td_record_close(bteq->import);
	bteq->import = NULL;
	if (!parse_data_format(words, &bteq->import_format))
	{
		td_words_expect(words, "REPORT");
		bteq->import_format.kind = TD_RECORD_TEXT;
	}

	const char *path = parse_file(words);

	bteq->import_skip = parse_option(words, "SKIP");
	bteq->import = td_record_open(path, &bteq->import_format);
}

static void
command_export(Run *run, TdWords *words)
{
	TdBteq *bteq = &run->bteq;

	td_export_close(&bteq->export);
	bteq->exports_records = false;
	bteq->export.format = (TdRecordFormat){0};
	if (td_words_accept(words, "RESET"))
	{
		printf(" *** Output returned to console.\n");
		return;
	}
	bteq->exports_records = parse_data_format(words, &bteq->export.format);
	if (td_words_at(words, "DIF"))
		td_fail(
			"EXPORT DIF is not supported; EXPORT DATA VARTEXT writes a file that spreadsheets read");
	td_words_accept(words, "REPORT|REPORTWIDE");

	const char *path = parse_file(words);

	bteq->export_limit = parse_option(words, "LIMIT");
	td_words_accept(words, ",");
	td_words_accept(words, "OPEN|CLOSE");
	td_export_open(&bteq->export, path, true);
	printf(" *** To reset export, type .EXPORT RESET\n");
}

static void
command_logon(Run *run, TdWords *words)
{
	td_server_logon(words->previous_end);
	*words = td_words_open("");
	run->bteq.field_mode = -1;
	PQfreeCancel(canceller);
	canceller = PQgetCancel(td_server);
	printf("\n *** Logon successfully completed.\n *** Transaction Semantics are %s.\n\n",
		   td_server_options.ansi_mode ? "ANSI" : "BTET");
}

static void
command_logoff(Run *run, TdWords *words)
{
	if (td_server != NULL)
		printf(" *** You are now logged off from the DBC.\n");
	td_server_logoff();
}

static void
command_quit(Run *run, TdWords *words)
{
	run->exit_code =
		td_words_done(words) ? run->bteq.error_level : (int) parse_status_value(&run->bteq, words);
	run->finished = true;
}

static void
command_run(Run *run, TdWords *words)
{
	const char *path = parse_file(words);

	td_script_include(run->bteq.script, path, parse_option(words, "SKIP"));
}

static void
command_compile(Run *run, TdWords *words)
{
	const char *path = parse_file(words);
	FILE *file = fopen(path, "r");

	if (file == NULL)
		td_fail("could not open \"%s\": %s", path, strerror(errno));
	if (td_words_accept(words, "WITH"))
		td_words_expect(words, "SPL|NOSPL");

	TdScript *source = td_script_open(file, path, TD_SCRIPT_BTEQ);
	const char *procedure = td_script_next(source);

	td_script_close(source);
	td_bteq_request(&run->bteq, procedure ? procedure : "");
}

static void
command_goto(Run *run, TdWords *words)
{
	td_text_add(&run->wanted_label, td_words_value(words));
	run->branches = (TdBranches){0};
}

static void
command_label(Run *run, TdWords *words)
{
	td_words_value(words);
}

static void
command_repeat(Run *run, TdWords *words)
{
	run->bteq.repeat = td_words_accept(words, "*") ? TD_REPEAT_ALL
					   : td_words_done(words)	   ? 1
												   : td_words_number(words);
	parse_option(words, "PACK");
}

static void
command_remark(Run *run, TdWords *words)
{
	const char *text =
		words->kind == TD_WORD_PLAIN ? td_words_until(words, "") : td_words_value(words);

	for (const char *end; (end = strstr(text, "//")) != NULL; text = end + 2)
		printf("%.*s\n", (int) (end - text), text);
	puts(text);
}

static void
command_os(Run *run, TdWords *words)
{
	td_export_flush(&run->bteq.export);
	fflush(stdout);
	if (system(words->previous_end) < 0)
		td_fail("could not run the shell: %s", strerror(errno));
	*words = td_words_open("");
}

static void
command_messageout(Run *run, TdWords *words)
{
	if (td_words_accept(words, "RESET") || td_words_done(words))
		td_messages_reset();
	else
		td_messages_route(parse_file(words), false);
}

static void
command_show(Run *run, TdWords *words)
{
	td_bteq_show(&run->bteq, words);
}

static void
command_hang(Run *run, TdWords *words)
{
	sleep(td_words_done(words) ? 1 : (unsigned) td_words_number(words));
}

static void
run_dot_command(Run *run, TdWords *words)
{
	static const struct
	{
		const char *names;
		void (*run)(Run *run, TdWords *words);
	} commands[] = {
		{"LOGON", command_logon},
		{"LOGOFF", command_logoff},
		{"QUIT|EXIT", command_quit},
		{"RUN", command_run},
		{"COMPILE", command_compile},
		{"GOTO", command_goto},
		{"LABEL", command_label},
		{"IMPORT", command_import},
		{"EXPORT", command_export},
		{"REPEAT", command_repeat},
		{"REMARK", command_remark},
		{"OS", command_os},
		{"HANG", command_hang},
		{"SHOW", command_show},
		{"MESSAGEOUT", command_messageout},
	};
	int i = 0;

	while (i < TD_COUNT(commands) && !td_words_accept(words, commands[i].names))
		i++;
	if (i < TD_COUNT(commands))
		commands[i].run(run, words);
	else if (td_words_accept(words, "SET"), !td_bteq_set(&run->bteq, words))
		td_fail("unknown or unsupported command \"%.*s\"", (int) words->length, words->text);
	td_words_expect_done(words);
}

static void
run_command(Run *run, const char *command)
{
	TdWords words = td_words_open(command);
	/* These are commands even without a dot, as no SQL starts so. */
	bool is_command =
		td_words_accept(&words, ".") || td_words_at(&words, "LOGON|LOGOFF|QUIT|EXIT|GOTO");

	if ((is_command && follow_branch(run, &words)) || !td_branches_active(&run->branches))
		return;
	if (is_command)
		run_dot_command(run, &words);
	else if (td_words_accept(&words, "="))
	{
		command_repeat(run, &words);
		td_bteq_request(&run->bteq, run->last_request.data);
	}
	else if (td_server != NULL && td_script_releases_load(command))
	{
		printf("\n *** Mload has been released.\n\n");
		run->bteq.error_code = 0;
		run->bteq.activity_count = 0;
	}
	else
	{
		td_text_clear(&run->last_request);
		td_text_add(&run->last_request, command);
		td_bteq_request(&run->bteq, command);
	}
}

static void
run_next_command(void *argument)
{
	Run *run = argument;
	const char *command = td_script_next(run->bteq.script);

	if (command == NULL)
	{
		if (run->wanted_label.length > 0)
			printf(" *** Warning: EOF on INPUT stream before the label %s.\n",
				   run->wanted_label.data);
		run->exit_code = run->bteq.error_level;
		run->finished = true;
		return;
	}
	if (run->bteq.echo)
		printf("%s\n%s\n", RULE, td_script_without_password(command));

	TdWords words = td_words_open(command);

	if (run->wanted_label.length == 0)
		run_command(run, command);
	else if (td_words_accept(&words, ". LABEL") &&
			 strcasecmp(td_words_value(&words), run->wanted_label.data) == 0)
		td_text_clear(&run->wanted_label);
	else if (run->bteq.echo)
		printf(" *** Skipped.\n");
}

int
td_bteq_run(TdScript *script)
{
	static Run run;
	TdBteq *bteq = &run.bteq;

	bteq->script = script;
	td_bteq_set_defaults(bteq);
	td_text_clear(&run.last_request);
	if (td_script_is_interactive(script))
		signal(SIGINT, cancel_request);

	while (!run.finished)
	{
		const void *mark = td_pool_mark();
		TdFailure failure = td_failure_catch(run_next_command, &run);

		if (failure.severity > 0)
			td_bteq_complain(bteq, failure.severity, "Error: %s: %s.", td_script_place(script),
							 failure.message);
		if (!run.finished && !td_script_is_interactive(script) &&
			(bteq->error_level > bteq->max_error || failure.severity >= TD_EXIT_FATAL))
		{
			if (bteq->error_level > bteq->max_error)
				printf(" *** Exiting because of MAXERROR check!\n");
			run.exit_code = bteq->error_level;
			run.finished = true;
		}
		fflush(stdout);
		td_pool_release(mark);
	}
	td_export_close(&bteq->export);
	command_logoff(&run, NULL);
	printf(" *** Exiting BTEQ...\n *** RC (return code) = %d\n", run.exit_code);
	return run.exit_code;
}
