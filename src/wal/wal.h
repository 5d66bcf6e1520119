/*
 * tdext's WAL resource manager, and the logged operations that heap does not offer.
 */
#ifndef TD_WAL_WAL_H
#define TD_WAL_WAL_H

#include "src/wal/record.h"

#define TD_MAX_PATCHES 2

typedef struct TdPatch
{
	uint16 offset; /* from the start of the tuple's header */
	uint16 size;
	const void *bytes;
} TdPatch;

extern void td_wal_init(void);

/* Overwrites parts of one tuple, all or none.  The caller has the buffer locked exclusively. */
extern void td_wal_patch(Relation rel, Buffer buffer, OffsetNumber item, const TdPatch *patches,
						 int count);

/*
 * Applies stamps to a page and clears its bits in the visibility map.  The caller has the buffer
 * locked exclusively and the page of the map pinned.
 */
extern void td_wal_stamp(Relation rel, Buffer buffer, Buffer map, const TdStamp *stamps, int count);

/* Makes standbys end the queries that can still see what xid deleted. */
extern void td_wal_horizon(Relation rel, TransactionId xid);

/* Shows a change to logical decoding.  Either tuple may be NULL; neither has external values. */
extern void td_wal_row(Relation rel, TdRowAction action, HeapTuple old_tuple, HeapTuple new_tuple);

/* Marks a checkpoint of a journal.  The name may be empty. */
extern void td_wal_checkpoint(Relation journal, int64 event, const char *name);

#endif
