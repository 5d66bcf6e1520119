/*
 * The tdext program: its command line.
 */
#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "src/cli/cluster.h"
#include "src/cli/failure.h"
#include "src/cli/progress.h"
#include "src/cli/server.h"
#include "src/cli/utilities.h"

typedef struct Command
{
	const char *name;
	const char *summary;
	int (*run_script)(TdScript *script); /* NULL for load and cluster */
	TdScriptStyle style;
} Command;

typedef struct Invocation
{
	const Command *command;
	int argc;
	char **argv;
	int exit_code;
} Invocation;

static const Command commands[] = {
	{"bteq", "runs a BTEQ script, or talks to a terminal", td_bteq_run, TD_SCRIPT_BTEQ},
	{"fastload", "runs a FastLoad script", td_fastload_run, TD_SCRIPT_FASTLOAD},
	{"mload", "runs a MultiLoad script", td_multiload_run, TD_SCRIPT_MLOAD},
	{"tpump", "runs a TPump script", td_tpump_run, TD_SCRIPT_MLOAD},
	{"fexp", "runs a FastExport script", td_fastexport_run, TD_SCRIPT_MLOAD},
	{"arc", "runs an ARC script: archives, restores and journals", td_arc_run, TD_SCRIPT_MLOAD},
	{"load", "loads a CSV file into a table"},
	{"cluster", "makes, starts and stops a cluster on this machine"},
};

static const char connection_help[] =
	"  -h, --host HOST      the server's host or socket directory; wins over LOGON's\n"
	"  -p, --port PORT\n"
	"  -U, --username USER  wins over LOGON's\n"
	"  -d, --dbname NAME    the database, or a connection string\n"
	"  -c, --charset NAME   the encoding of scripts and data (default UTF8)\n"
	"      --help\n"
	"\nThe PG* environment variables and .pgpass apply as they do to psql.\n";

static const char load_help[] =
	"      --delimiter TEXT   between fields (default: whichever of , ; tab | fits)\n"
	"      --date-order ORDER dmy or mdy, for dates such as 01/02/2024\n"
	"      --decimal-comma    numbers are written as 1234,5\n"
	"      --rejects FILE     where rejected rows go (default: FILE.rejected)\n";

static void
print_overview(FILE *out)
{
	fputs("Usage: tdext COMMAND [OPTION...] [ARGUMENT...]\n\n", out);
	for (int i = 0; i < TD_COUNT(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
	fputs("\nEach command has --help.  A link to this program that has a command's name runs it.\n",
		  out);
}

static void
print_help(const Command *command)
{
	printf("tdext %s %s.\n\nUsage: tdext %s [OPTION...] %s\n\n%s%s", command->name,
		   command->summary, command->name,
		   command->run_script ? "[SCRIPT]\nWithout SCRIPT it reads standard input." : "TABLE FILE",
		   command->run_script ? "" : load_help, connection_help);
}

static const Command *
find_command(const char *name)
{
	if (strcmp(name, "arcmain") == 0)
		name = "arc";
	for (int i = 0; i < TD_COUNT(commands); i++)
		if (strcmp(commands[i].name, name) == 0)
			return &commands[i];
	return NULL;
}

static void
parse_options(const Invocation *invocation, TdCsvOptions *csv)
{
	static const struct option options[] = {{"delimiter", required_argument, NULL, 'D'},
											{"date-order", required_argument, NULL, 'O'},
											{"decimal-comma", no_argument, NULL, 'C'},
											{"rejects", required_argument, NULL, 'R'},
											{"host", required_argument, NULL, 'h'},
											{"port", required_argument, NULL, 'p'},
											{"username", required_argument, NULL, 'U'},
											{"dbname", required_argument, NULL, 'd'},
											{"charset", required_argument, NULL, 'c'},
											{"help", no_argument, NULL, 'H'},
											{NULL, 0, NULL, 0}};
	const int load_only = 4;
	const char **texts[128] = {['h'] = &td_server_options.host,
							   ['p'] = &td_server_options.port,
							   ['U'] = &td_server_options.user,
							   ['d'] = &td_server_options.database,
							   ['D'] = &csv->delimiter,
							   ['O'] = &csv->date_order,
							   ['R'] = &csv->rejects};

	for (int letter;
		 (letter = getopt_long(invocation->argc, invocation->argv, "h:p:U:d:c:",
							   options + (invocation->command->run_script ? load_only : 0),
							   NULL)) != -1;)
	{
		if (texts[letter] != NULL)
			*texts[letter] = optarg;
		else if (letter == 'c')
			td_server_set_charset(optarg);
		else if (letter == 'C')
			csv->decimal_comma = true;
		else if (letter == 'H')
		{
			print_help(invocation->command);
			exit(0);
		}
		else
			td_fail("try tdext %s --help", invocation->command->name);
	}
}

static void
invoke(void *argument)
{
	Invocation *invocation = argument;
	const Command *command = invocation->command;
	TdCsvOptions csv = {0};

	if (strcmp(command->name, "cluster") == 0)
	{
		invocation->exit_code = td_cluster_run(invocation->argc, invocation->argv);
		return;
	}
	parse_options(invocation, &csv);

	char **arguments = invocation->argv + optind;
	int count = 0;

	for (int i = optind; i < invocation->argc; i++)
		if (command->run_script != td_arc_run || !td_arc_take_parameter(invocation->argv[i]))
			arguments[count++] = invocation->argv[i];
	if (command->run_script ? count > 1 : count != 2)
		td_fail("wrong number of arguments; try tdext %s --help", command->name);
	if (command->run_script == NULL)
	{
		csv.table = arguments[0];
		csv.path = arguments[1];
		invocation->exit_code = td_csv_load(&csv);
		return;
	}

	FILE *file = count > 0 ? fopen(arguments[0], "r") : stdin;

	if (file == NULL)
		td_fail("could not open \"%s\": %s", arguments[0], strerror(errno));
	invocation->exit_code = command->run_script(
		td_script_open(file, count > 0 ? arguments[0] : "standard input", command->style));
}

int
main(int argc, char **argv)
{
	const char *slash = strrchr(argv[0], '/');
	Invocation invocation = {find_command(slash ? slash + 1 : argv[0]), argc, argv};

	if (invocation.command == NULL && argc > 1)
		invocation = (Invocation){find_command(argv[1]), argc - 1, argv + 1};
	if (invocation.command == NULL)
	{
		bool asked = argc > 1 && strcmp(argv[1], "--help") == 0;

		if (argc > 1 && !asked)
			fprintf(stderr, "tdext: there is no command \"%s\"\n", argv[1]);
		print_overview(asked ? stdout : stderr);
		return asked ? 0 : TD_EXIT_USER_ERROR;
	}

	setlocale(LC_CTYPE, ""); /* for line editing */
	setvbuf(stdout, NULL, _IOLBF, 0);

	TdFailure failure = td_failure_catch(invoke, &invocation);

	td_progress_end();
	td_server_logoff();
	if (failure.severity == 0)
		return invocation.exit_code;
	fprintf(stderr, "tdext: %s\n", failure.message);
	return failure.severity;
}
