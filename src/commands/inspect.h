/*
 * The functions that show a table's storage.
 */
#ifndef TD_COMMANDS_INSPECT_H
#define TD_COMMANDS_INSPECT_H

#include "utils/relcache.h"

/*
 * Opens a tdext table with AccessShareLock, for a user who may read all its columns and rows.
 * Anyone else is refused before the lock is asked for.
 */
extern Relation td_inspect_open(Oid relid);

#endif
