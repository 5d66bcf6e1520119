/*
 * The restart log: a table of what a script has done.  Each entry commits with the work that it
 * describes, so a script that is run again does nothing twice.
 */
#ifndef TD_CLI_RESTART_H
#define TD_CLI_RESTART_H

#include "src/cli/text.h"

/* Makes the table if need be, and keeps other jobs off it.  True if it has entries. */
extern bool td_restart_open(const char *log_table);
extern void td_restart_drop(const char *log_table);

/* An entry is a list of numbers under a key.  Reading one that is absent gives false and zeros. */
extern bool td_restart_read(const char *log_table, const char *key, int64_t *numbers, int count);
extern void td_restart_write(const char *log_table, const char *key, const int64_t *numbers,
							 int count);

#endif
