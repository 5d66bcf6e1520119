/*
 * On a node: the rows whose keys the PE has yet to look for in other shards (index_check.h).
 */
#ifndef TD_DISPATCH_INDEX_NOTE_H
#define TD_DISPATCH_INDEX_NOTE_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

extern void td_indexnote_row(Relation shard, ItemPointerData tid);

/* Takes one of the shard's noted TIDs, whose row may be gone; false if none is left. */
extern bool td_indexnote_take(Relation shard, ItemPointer tid);

#endif
