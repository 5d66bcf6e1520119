/*
 * Commands: Teradata statements that take several PostgreSQL statements.  One function per command
 * serves both to run it and to show its translation.
 */
#ifndef TD_DIALECT_DDL_SCRIPT_H
#define TD_DIALECT_DDL_SCRIPT_H

#include "lib/stringinfo.h"

#include "src/dialect/statement.h"

typedef struct TdScript
{
	TdTranslator *translator;
	const char *source; /* the command as the user wrote it */
	bool running;		/* false: only collect the text, and change nothing */
	StringInfoData text;
} TdScript;

/* The first argument is the command's own struct, which starts with a TdCommand. */
typedef void (*TdCommandBody)(const void *command, TdScript *script);

typedef struct TdCommand
{
	TdStatement statement;
	TdCommandBody body;
} TdCommand;

/* A zeroed struct of this size that starts with a TdCommand. */
extern void *td_script_command(Size size, const char *tag, TdCommandBody body);

extern bool td_script_is_command(const TdStatement *statement, TdCommandBody body);

/* A statement that translates to this text, whatever the catalog holds. */
extern TdStatement *td_script_fixed(const char *tag, const char *sql);

/* A script that runs, for work that no statement spells out.  Needs an SPI connection. */
extern TdScript *td_script_create(TdTranslator *translator, const char *source);

/* Runs a PostgreSQL statement now, or adds it to the text. */
extern void td_script_emit(TdScript *script, const char *format, ...) pg_attribute_printf(2, 3);

/* Runs a catalog query, even when only showing.  Returns a char ** per row; NULL stays NULL. */
extern List *td_script_query(const char *format, ...) pg_attribute_printf(1, 2);

/*
 * Does some work in a subtransaction.  If that fails, undoes it and returns the SQLSTATE; else 0.
 * A cancel is raised again.
 */
extern int td_script_try(void (*work)(void *data), void *data);

/* Raises an error about the request; number is Teradata's, or 0. */
extern _Noreturn void td_script_error(const TdTranslator *translator, int location, int sqlstate,
									  int number, const char *format, ...)
	pg_attribute_printf(5, 6);

/* Stored names, quoted for PostgreSQL and separated by commas. */
extern char *td_script_names(List *names);

/* Strings as an expression of type text[]. */
extern char *td_script_array(List *strings);

/* Strings with a separator between them. */
extern char *td_script_join(List *strings, const char *separator);

/* What td_script_end_acting() restores; an error restores it too. */
typedef struct TdActing
{
	Oid user;
	int security_context;
	int settings_level;
} TdActing;

/*
 * Takes on another user's identity, with a search path that nobody can add to.  Unless it is
 * restricted, the work may create temporary tables, and must run no code of a user's.
 */
extern TdActing td_script_act_as(Oid user, bool restricted);
extern void td_script_end_acting(TdActing acting);

#endif
