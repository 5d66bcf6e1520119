/*
 * A progress bar on standard error, if that is a terminal and the job takes more than a moment.
 */
#ifndef TD_CLI_PROGRESS_H
#define TD_CLI_PROGRESS_H

#include <stdint.h>

/* `fraction` is negative if the total is unknown. */
extern void td_progress_show(int64_t records, double fraction);
extern void td_progress_end(void);

/* Seconds on a clock that only goes forward. */
extern double td_progress_clock(void);

#endif
