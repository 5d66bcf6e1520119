/*
 * Abandoning a command, and the exit codes that Teradata's utilities use.
 */
#ifndef TD_CLI_FAILURE_H
#define TD_CLI_FAILURE_H

#include "src/cli/text.h"

enum
{
	TD_EXIT_NOT_LOGGED_ON = 2,
	TD_EXIT_WARNING = 4,
	TD_EXIT_USER_ERROR = 8,
	TD_EXIT_FATAL = 12
};

typedef struct TdFailure
{
	int severity; /* 0 if nothing failed */
	char message[1024];
} TdFailure;

/* Runs `work`, and returns how it failed. */
extern TdFailure td_failure_catch(void (*work)(void *), void *argument);

/* Return from the innermost td_failure_catch(): for a user's mistake, or with a severity. */
extern _Noreturn void td_fail(const char *format, ...) TD_PRINTF(1);
extern _Noreturn void td_fail_with(int severity, const char *format, ...) TD_PRINTF(2);

#endif
