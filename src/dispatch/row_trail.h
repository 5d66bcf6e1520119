/*
 * On the PE: where rows have gone whose update sent them to another slice.  A shard knows only that
 * such a row has left.  Each note is a dead row of a registry, so it lasts for just as long as some
 * snapshot can see the old version.
 */
#ifndef TD_DISPATCH_ROW_TRAIL_H
#define TD_DISPATCH_ROW_TRAIL_H

#include "storage/itemptr.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* The TIDs are global. */
extern void td_rowtrail_leave(Relation shell, ItemPointerData from, ItemPointerData to);

/*
 * Sets *tid to the new place of a version that this transaction has sent away, or one that has
 * committed since the MVCC snapshot.  False if there is no such note.
 */
extern bool td_rowtrail_follow(Relation shell, ItemPointer tid, Snapshot snapshot);

#endif
