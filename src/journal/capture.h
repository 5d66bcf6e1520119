/*
 * Change capture: every insertion, deletion and update of a local table or a shard, by value.
 * Packing, merging and rewrites that keep the values are no changes.
 *
 * Write paths report their changes here, and the changes go to the table's change log (log.h), for
 * the consumers that want them.  A local table's definition names its consumers; a shard's are
 * named by the PE for each transaction (watch.h).
 */
#ifndef TD_JOURNAL_CAPTURE_H
#define TD_JOURNAL_CAPTURE_H

#include "executor/tuptable.h"

#include "src/store/directory.h"
#include "src/journal/log.h"

#define TD_CAPTURE_JOURNAL 0x01
#define TD_CAPTURE_PUBLICATION 0x02 /* of a shell; a local table logs its own changes */
#define TD_CAPTURE_FALLBACK 0x04

/* Registers this folder's callbacks and services.  Call it after src/txn/ has registered its own.
 */
extern void td_capture_init(void);

/* Each costs a few instructions if it is false.  Changes are reported only if they are wanted. */
extern bool td_capture_wanted(Relation rel);
extern bool td_capture_wants_pairs(Relation rel);

/*
 * Call once the change has succeeded.  `before` is the TID of the version that was deleted or
 * updated, and `after` holds the one that was written; one of them may be NULL.
 */
extern void td_capture_row(Relation rel, const ItemPointerData *before, TupleTableSlot *after);

/*
 * For one of many deletions, which are cheapest in the order of their TIDs.  An update may be
 * reported in two halves, this and an insertion, unless td_capture_wants_pairs().
 */
extern void td_capture_deletion(Relation rel, ItemPointerData tid, bool is_half);

/* The rows of a container that SnapshotSelf sees were inserted, or are being deleted. */
extern void td_capture_container(Relation rel, TdImageKind kind, TdEntry *entry, bool is_half);

/* All rows are about to go, and nobody else can write. */
extern void td_capture_all_rows(Relation rel);

/* Call before any tdext table or shell is emptied.  For a shard it is the PE that does. */
extern void td_capture_truncate(Relation rel);

/* Reads what is still to be read for the changes so far.  Call it before a table is rewritten. */
extern void td_capture_catch_up(void);

/* Keeps the table's changes out of its journal until the transaction ends, or no longer. */
extern void td_capture_suspend(Relation rel, bool suspend);

/* Captures nothing more of a shard in this transaction: it is a copy of one that is captured. */
extern void td_capture_ignore(Oid relid);

/* The consumers of a local table or a shell. */
extern int td_capture_consumers(Relation rel);

/* What this transaction has captured of a table. */
typedef struct TdCaptured
{
	Oid relid;
	int64 storage; /* of a shard; otherwise 0 */
	TdChangeLog *log;
} TdCaptured;

/* The TdCaptured of every table that has a log.  Read-only. */
extern List *td_capture_list(void);

#endif
