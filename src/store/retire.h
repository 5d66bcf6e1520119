/*
 * Removing containers and marks.  Snapshots that are older than the removal still read them.
 *
 * The caller holds at least ShareUpdateExclusiveLock on the table, and has incremented the command
 * counter since it last wrote to the container.
 */
#ifndef TD_STORE_RETIRE_H
#define TD_STORE_RETIRE_H

#include "src/store/directory.h"

/* Removes a container whose every row is marked, by us or by a committed transaction. */
extern void td_retire_container(Relation rel, TdEntry *entry);

/*
 * Deletes a container's rows by removing it, and returns how many were live.  It reads none unless
 * logical decoding needs them.  The caller's lock excludes other writers, and the container is
 * visible to SnapshotSelf.  No trigger fires.
 */
extern uint32 td_retire_rows(Relation rel, TdEntry *entry);

/* Replaces the marks of each block that everyone sees by one. */
extern void td_retire_marks(Relation rel, TdEntry *entry);

#endif
