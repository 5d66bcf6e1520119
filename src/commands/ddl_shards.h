/*
 * Keeps shards and mirrors in step with the commands that run on the PE.
 */
#ifndef TD_COMMANDS_DDL_SHARDS_H
#define TD_COMMANDS_DDL_SHARDS_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "src/catalog/map.h"
#include "src/catalog/table.h"

/* Installs the hooks, which must run outside those of ddl.c. */
extern void td_shards_init(void);

/*
 * The map that a tdext table belongs on by its definition, or NULL for one that cannot leave the
 * PE.  A dump may name a map that this system lacks: that stands for the default.
 */
extern const TdMap *td_shards_wanted_map(Relation rel);

/* The same by a definition that need not be stored yet, for a table that can leave. */
extern const TdMap *td_shards_map_of(Relation rel, const TdTable *table);

/* Puts a table on a map: a local one that never had a row, or one that has that layout already. */
extern void td_shards_place(Relation rel, const TdMap *map);

/* make_new_heap() for a rewrite whose rows go to that map, or with NULL stay on their own. */
extern Oid td_shards_make_transient(Relation rel, const TdMap *map, LOCKMODE lock);

/* Has the shards follow a change to the table when the running command ends. */
extern void td_shards_note(Oid relid);

#endif
