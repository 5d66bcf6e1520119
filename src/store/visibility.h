/*
 * Which packed rows a snapshot sees.  Everything here works in parallel workers and on standbys.
 */
#ifndef TD_STORE_VISIBILITY_H
#define TD_STORE_VISIBILITY_H

#include "src/store/directory.h"

#define TD_CONTAINER_WORDS (TD_CONTAINER_MAX_ROWS / 64)

/*
 * For a container that the snapshot sees: returns how many of its rows the snapshot does not see.
 * Unless that is 0, fills TD_CONTAINER_WORDS words, setting bit (row % 64) of word (row / 64) for
 * each of them.  A dirty snapshot sees rows whose deletion is in progress.
 */
extern uint32 td_visibility_deleted(Relation rel, TdEntry *entry, Snapshot snapshot, uint64 *bits);

/*
 * Whether the snapshot sees a row, its container's own visibility included.  Under SERIALIZABLE
 * this takes a predicate lock on the row.  With a dirty snapshot it sets xmin and xmax to the
 * transactions to wait for, as heap does; a row that was moved since the container was listed
 * still counts, so a probe that reads the delta first and then lists containers misses nothing.
 */
extern bool td_visibility_row(Relation rel, TdEntry *entry, uint32 row, Snapshot snapshot);

#endif
