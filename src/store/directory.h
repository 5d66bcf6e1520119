/*
 * The directory of a table's containers, cached in each backend.
 *
 * Everything here works in parallel workers and on standbys.  The caller holds a lock on the table.
 */
#ifndef TD_STORE_DIRECTORY_H
#define TD_STORE_DIRECTORY_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "src/store/container.h"
#include "src/store/tid.h"

/* A container.  It belongs to the cache, and stays valid until the transaction ends. */
typedef struct TdEntry
{
	uint32 id;	/* see tid.h; td_tid_make(id, row) is the TID of a row */
	uint32 run; /* the id of the first container of its run */
	TdContainerSummary summary;
} TdEntry;

typedef struct TdEntryList
{
	TdEntry **entries; /* in the order of their ids; allocated in the current context */
	int count;
} TdEntryList;

/*
 * The containers that the snapshot sees.  A dirty snapshot also gets those that are being written
 * or retired, and SnapshotAny all that someone may still see.  Under SERIALIZABLE this reports
 * conflicts with the writers of the others, but the predicate lock is the caller's business:
 * td_delta_begin() takes one on the whole table.
 */
extern TdEntryList td_directory_list(Relation rel, Snapshot snapshot);

/*
 * The container that holds a pseudo-block, whoever sees it, or NULL if it is gone.  A container's
 * id is such a block, so a worker can find what its leader listed.
 */
extern TdEntry *td_directory_find(Relation rel, uint32 block);

#endif
