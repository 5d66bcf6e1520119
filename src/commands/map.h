/*
 * Who may use a map, and which one a new table inherits.
 */
#ifndef TD_COMMANDS_MAP_H
#define TD_COMMANDS_MAP_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* Raises an error for a sparse map that is neither granted nor the default. */
extern void td_map_check_use(Relation rel, const char *name);

/* Adds the default map of the schema or the user to the options of a new tdext table. */
extern List *td_map_inherit(List *options, const RangeVar *table);

#endif
