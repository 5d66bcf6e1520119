/*
 * The support environment: the commands that MultiLoad, TPump and FastExport scripts have in
 * common, around their tasks.
 */
#ifndef TD_CLI_SUPPORT_H
#define TD_CLI_SUPPORT_H

#include "src/cli/branches.h"
#include "src/cli/record.h"
#include "src/cli/script.h"
#include "src/cli/variables.h"

typedef struct TdSupport TdSupport;

struct TdSupport
{
	TdScript *script;
	TdVariables variables;
	TdBranches branches;
	const char *log_table; /* or NULL */
	bool in_task;		   /* statements go to the utility, not to the server */
	int statements;		   /* sent so far */
	int tasks;			   /* begun so far */
	int exit_code;
	bool finished;

	/* The utility's own: a command after its dot, false if unknown; and a statement in a task. */
	bool (*command)(TdSupport *support, TdWords *words);
	void (*statement)(TdSupport *support, const char *statement);
};

/* Runs the script and returns the exit code.  A utility's own struct starts with a TdSupport. */
extern int td_support_run(TdSupport *support);

/* Skips an option of BEGIN that only tunes Teradata's sessions; false if there is none. */
extern bool td_support_skip_tuning(TdWords *words);

/* The rest is shared with FastLoad. */

/* Runs `work`, prints its failure with the place in the script, and returns the exit code. */
extern int td_support_catch(TdScript *script, void (*work)(void *), void *argument);

/*
 * Sends a statement.  That an object exists, or does not, is reported and its error number
 * returned; any other error is a failure.
 */
extern int td_support_statement(const char *statement);

/* Returns the command's exit status. */
extern int td_support_shell(const char *command);

/* A table's name with a prefix and a suffix, in the same database. */
extern char *td_support_derived_name(const char *prefix, const char *table, const char *suffix);

#endif
