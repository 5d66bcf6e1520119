/*
 * tdext cluster status.
 */
#ifndef TD_CLI_STATUS_H
#define TD_CLI_STATUS_H

#include "src/cli/instance.h"

/* The instances are the PE and the nodes that have a data directory.  Returns whether all are up.
 */
extern bool td_status_print(const TdInstance *instances, int count, const TdInstance *standby);

#endif
