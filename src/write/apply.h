/*
 * Applying changes to a table by value, as one multiset of deletions and insertions.
 *
 * Changes that cancel are dropped, so their order does not matter and no intermediate state is
 * checked.  The deletions come first.  The insertions keep the indexes, and are checked against the
 * table's own constraints; no trigger fires, so foreign keys are the caller's business.  It works
 * on local tables, shards and shells, and what it does is captured like any other change.
 */
#ifndef TD_WRITE_APPLY_H
#define TD_WRITE_APPLY_H

#include "utils/relcache.h"

#include "src/journal/batch.h"

typedef struct TdApplier TdApplier;

typedef struct TdApplied
{
	uint64 deleted;
	uint64 inserted;
} TdApplied;

/*
 * In a child of the current context; it spills beyond maintenance_work_mem.  The caller has locked
 * the table for writing, has an active snapshot, and runs as the table's owner.
 */
extern TdApplier *td_apply_begin(Relation rel);

/*
 * Adds the changes of a batch, or with `undo` their opposites.  The containers that TD_CHANGES_COPY
 * inserts are stored at once and as they are: not checked, captured or counted.
 */
extern void td_apply_add(TdApplier *applier, const bytea *batch, TdChangesOrigin origin, bool undo);

/*
 * Makes the changes, in new commands, or only counts them; then frees the applier.  Raises an error
 * if the table lacks a row that is to be deleted.
 */
extern TdApplied td_apply_finish(TdApplier *applier, bool only_count);

#endif
