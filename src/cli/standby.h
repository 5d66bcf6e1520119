/*
 * The synchronous standby of a cluster's PE.
 */
#ifndef TD_CLI_STANDBY_H
#define TD_CLI_STANDBY_H

#include "src/cli/instance.h"

#define TD_STANDBY_NAME "standby"

/* Copies the running PE, and returns once its commits wait for the copy. */
extern void td_standby_create(const TdInstance *pe, const TdInstance *standby);

/* Stops the PE waiting for the standby, and deletes that. */
extern void td_standby_drop(const TdInstance *pe, const TdInstance *standby);

/*
 * Stops the PE if it runs, and gives its directory's name and its port to the promoted standby.
 * Returns where the old PE now lies.
 */
extern char *td_standby_promote(const TdInstance *pe, const TdInstance *standby);

/* What the PE, to which the program is connected, says of its standby. */
extern const char *td_standby_state(void);

#endif
