/*
 * A utility command on its way through tdext's hook.
 */
#ifndef TD_COMMANDS_DDL_COMMAND_H
#define TD_COMMANDS_DDL_COMMAND_H

#include "tcop/utility.h"

#include "src/commands/ddl_settle.h"

typedef struct TdCommand
{
	struct TdCommand *outer;
	MemoryContext context;

	/* The arguments of ProcessUtility(). */
	PlannedStmt *plan;
	const char *text;
	bool read_only;
	ProcessUtilityContext caller;
	ParamListInfo parameters;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;

	List *watched; /* of TdBefore: tables to settle when it ends */

	/* For a command that creates a table. */
	const char *new_name;
	Oid created;
	bool fills;			 /* and has not begun to */
	List *early_options; /* to apply before that */
} TdCommand;

/* Passes the command on to the next hook, or to core. */
extern void td_command_run(TdCommand *command);

/* Returns the statement, copied so that it may be changed. */
extern Node *td_command_edit(TdCommand *command);

/* Notes a table's state, unless that is done.  The caller's lock excludes other DDL. */
extern TdBefore *td_command_watch(TdCommand *command, Relation rel);

/* Settles the tables that it has noted so far; this happens in any case when it ends. */
extern void td_command_settle(const TdCommand *command);

/* Raises the error for tdext's options on a table of another kind. */
extern void td_command_reject_options(Relation rel, const List *options) __attribute__((noreturn));

/* Runs ALTER TABLE or ALTER MATERIALIZED VIEW. */
extern void td_command_alter(TdCommand *command);

#endif
