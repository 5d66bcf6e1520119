/*
 * Abandoning a command.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "src/cli/failure.h"

static jmp_buf *catcher;
static TdFailure raised;

TdFailure
td_failure_catch(void (*work)(void *), void *argument)
{
	jmp_buf *outer = catcher;
	jmp_buf here;

	catcher = &here;
	if (setjmp(here) == 0)
	{
		work(argument);
		raised.severity = 0;
	}
	catcher = outer;
	return raised;
}

void
td_fail(const char *format, ...)
{
	char message[sizeof(raised.message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	td_fail_with(TD_EXIT_USER_ERROR, "%s", message);
}

void
td_fail_with(int severity, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raised.message, sizeof(raised.message), format, arguments);
	va_end(arguments);
	raised.severity = severity;
	longjmp(*catcher, 1);
}
