/*
 * Deleting rows by value.  No trigger fires, and the deletions are captured like any others.
 */
#ifndef TD_JOURNAL_ERASE_H
#define TD_JOURNAL_ERASE_H

#include "utils/relcache.h"

#include "src/journal/batch.h"

extern void td_erase_init(void);

/*
 * For each deletion in a raw batch, deletes one row of the same image from a local table, a shard
 * or a shell, which the caller has locked for writing.  Returns a raw batch of those that it found
 * no row for, or NULL.  It needs memory of about three times the batch's size.
 *
 * Few rows are probed for by the primary index, and others found by one scan of a few columns.  A
 * row that another transaction is changing is waited for only if it has no free twin.
 */
extern bytea *td_erase_rows(Relation rel, const bytea *batch, TdChangesOrigin origin,
							CommandId cid);

#endif
