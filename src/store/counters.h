/*
 * A table's counters: one frozen item of the annex, changed in place and never rolled back.
 */
#ifndef TD_STORE_COUNTERS_H
#define TD_STORE_COUNTERS_H

#include "src/store/annex.h"

/* The version of the annex's layout: keys, counters, directory entries, pages and marks. */
#define TD_ANNEX_VERSION 1

/* The td_annex_lock() under which containers get their ids.  No pseudo-block has this number. */
#define TD_COUNTERS_LOCK 0

typedef struct TdCounters
{
	uint32 checksum;
	uint32 version;
	uint64 changes;		 /* grows after each change to the directory, before its commit */
	uint64 next_page;	 /* added to TD_KEY_PAGES */
	uint64 rows_written; /* into any container, ever */
	uint64 rows_swept;	 /* how many of those had their index entries vacuumed */
	uint32 next_block;

	/* For the planner: as last measured, and adjusted by moves since. */
	uint32 delta_blocks;
	uint64 delta_rows;
	uint64 deleted_rows; /* in live containers */
} TdCounters;

StaticAssertDecl(sizeof(TdCounters) == 64, "the counters are a disk format");

/* Returns false if the table never had a container.  The address lasts as long as the file. */
extern bool td_counters_locate(TdAnnex *annex, ItemPointerData *tid);

/* Creates them unless they exist. */
extern ItemPointerData td_counters_create(TdAnnex *annex);

extern TdCounters td_counters_read(TdAnnex *annex, ItemPointerData tid);

/* Between these two the buffer is locked: do nothing but change the copy. */
extern TdCounters td_counters_begin_change(TdAnnex *annex, ItemPointerData tid, TdItem *item);
extern void td_counters_end_change(TdAnnex *annex, TdItem *item, TdCounters *counters);

/* Call after inserting or deleting a directory entry. */
extern void td_counters_note_change(TdAnnex *annex, ItemPointerData tid);

#endif
