/*
 * Applying changes to one local table or shard.  Few are made row by row, in the delta.  Many
 * become a load, and marks that each cover a block.
 */
#ifndef TD_DISPATCH_CHANGE_SET_H
#define TD_DISPATCH_CHANGE_SET_H

#include "src/store/marks.h"
#include "src/dispatch/change.h"
#include "src/dispatch/row_shard.h"

typedef struct TdChangeSet TdChangeSet;

/* One row of a query's result. */
typedef struct TdChangeRow
{
	TdChangeAction kind;
	ItemPointerData tid;
	bool fails;
} TdChangeRow;

/* The check of a load's containers that has to wait for the contended rows. */
typedef struct TdPostponedCheck
{
	int slice;
	List *containers;
} TdPostponedCheck;

/* Fills a virtual slot of the table's descriptor with the new row, which points into the result. */
extern TdChangeRow td_changeset_read(const TdChangeShape *shape, TupleTableSlot *result,
									 TupleTableSlot *row);

/* Starts in the current context.  `writer` is NULL for a local table. */
extern TdChangeSet *td_changeset_begin(ResultRelInfo *result, EState *estate, TdShardWriter *writer,
									   const TdChangeShape *shape, int min_rows);

/* From now on every row counts as contended. */
extern void td_changeset_stand_back(TdChangeSet *set);

/* An arrival has left another slice, where it was counted as updated. */
extern void td_changeset_insert(TdChangeSet *set, TupleTableSlot *row, bool is_arrival);

/*
 * The kind is TD_MARK_UPDATE, TD_MARK_DELETE or TD_MARK_LEAVE.  A row that has been given before is
 * an error in MERGE; otherwise it is passed over, and the result is false.
 */
extern bool td_changeset_change(TdChangeSet *set, TdMarkKind kind, ItemPointerData tid,
								TupleTableSlot *row);

/* Call after the last change.  It settles which of the rows that leave are contended. */
extern void td_changeset_flush(TdChangeSet *set);
extern bool td_changeset_is_contended(TdChangeSet *set, ItemPointerData tid);

/*
 * Returns the ids of the new containers, and adds to the outcome, whose TIDs become those of the
 * slice; 0 stands for a local table.  If there are contended rows, the caller runs
 * td_unique_check_load() once they have been changed.
 */
extern List *td_changeset_end(TdChangeSet *set, int slice, TdChangeOutcome *outcome);

/* Makes room for more contended rows, and returns it. */
extern ItemPointerData *td_changeset_add_contended(TdChangeOutcome *outcome, size_t count);

/* A row that fails a constraint goes home in the hint of this error, in hexadecimal. */
#define TD_CHANGE_FAILED_ROW ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION

#endif
