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

/* Registers this folder's callbacks and services.  Call it after src/txn/ has registered its own.
 */
extern void td_capture_init(void);

/* Costs a few instructions if it is false.  The next three are only for tables of which it is true.
 */
extern bool td_capture_wanted(Relation rel);

/*
 * Call once the change has succeeded.  `before` is the TID of the version that was deleted or
 * updated, and `after` holds the one that was written; one of them may be NULL.
 */
extern void td_capture_row(Relation rel, const ItemPointerData *before, TupleTableSlot *after);

/*
 * Rows of a container were inserted, or are being deleted: those of the TD_CONTAINER_WORDS words,
 * or with NULL those that SnapshotSelf sees.
 */
extern void td_capture_container(Relation rel, TdImageKind kind, TdEntry *entry,
								 const uint64 *rows);

/* All rows are about to go, and nobody else can write. */
extern void td_capture_all_rows(Relation rel);

/* Call before any tdext table or shell is emptied.  For a shard it is the PE that does. */
extern void td_capture_truncate(Relation rel);

/* Keeps the table's changes out of its journal until the transaction ends, or no longer. */
extern void td_capture_suspend(Relation rel, bool suspend);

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
