/*
 * Sending a utility's messages to a file.
 */
#ifndef TD_CLI_MESSAGES_H
#define TD_CLI_MESSAGES_H

#include <stdbool.h>

/* From now on standard output is appended to the file; with `echo`, it goes on as before too. */
extern void td_messages_route(const char *path, bool echo);
extern void td_messages_reset(void);

#endif
