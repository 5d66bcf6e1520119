/*
 * The script reader of every utility: cuts files, or a terminal's lines, into commands and
 * requests.
 */
#ifndef TD_CLI_SCRIPT_H
#define TD_CLI_SCRIPT_H

#include <stdio.h>

#include "src/cli/text.h"

typedef enum TdScriptStyle
{
	/* A dot command is a line; a request runs to a semicolon that ends a line. */
	TD_SCRIPT_BTEQ,
	/* A dot command is a line; anything else runs to a semicolon. */
	TD_SCRIPT_FASTLOAD,
	/* Everything runs to a semicolon. */
	TD_SCRIPT_MLOAD
} TdScriptStyle;

typedef struct TdScript TdScript;

/* Takes over the file.  A terminal gets prompts, line editing and history. */
extern TdScript *td_script_open(FILE *file, const char *name, TdScriptStyle style);
extern void td_script_close(TdScript *script);
extern bool td_script_is_interactive(const TdScript *script);

/* Reads the file next, from after its first `skip` lines. */
extern void td_script_include(TdScript *script, const char *path, int64_t skip);

/* The next command or request without leading comments, in the pool; NULL at the end. */
extern char *td_script_next(TdScript *script);

/* "NAME, line N" of the last command, in the pool. */
extern char *td_script_place(const TdScript *script);

/* Splits off the first statement of a request, semicolon included; NULL if none is left. */
extern char *td_script_next_statement(const char **request);

/* The command as it may be shown: without any password. */
extern const char *td_script_without_password(const char *command);

/* Is the request a lone RELEASE MLOAD?  It has nothing to do, as a failed load leaves no lock. */
extern bool td_script_releases_load(const char *request);

#endif
