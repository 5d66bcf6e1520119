/*
 * Sending a utility's messages to a file.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "src/cli/failure.h"
#include "src/cli/messages.h"

static FILE *console; /* the real standard output while messages are routed */
static FILE *file;
static bool echoes;

static ssize_t
write_message(void *cookie, const char *bytes, size_t length)
{
	if (echoes)
		fwrite(bytes, 1, length, console);
	return fwrite(bytes, 1, length, file) == length && fflush(file) == 0 ? (ssize_t) length : 0;
}

void
td_messages_reset(void)
{
	if (console == NULL)
		return;
	fclose(stdout);
	fclose(file);
	stdout = console;
	console = NULL;
}

void
td_messages_route(const char *path, bool echo)
{
	td_messages_reset();
	if ((file = fopen(path, "a")) == NULL)
		td_fail_with(TD_EXIT_FATAL, "could not open \"%s\": %s", path, strerror(errno));

	FILE *routed = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_message});

	if (routed == NULL)
		td_fail_with(TD_EXIT_FATAL, "could not route messages: %s", strerror(errno));
	setvbuf(routed, NULL, _IOLBF, 0);
	echoes = echo;
	console = stdout;
	stdout = routed;
}
