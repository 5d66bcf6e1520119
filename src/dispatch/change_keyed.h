/*
 * An UPDATE or DELETE of the rows that have one value of the primary index, or given TIDs.  Their
 * node finds them, waits for their writers and rechecks them as core's executor would.
 */
#ifndef TD_DISPATCH_CHANGE_KEYED_H
#define TD_DISPATCH_CHANGE_KEYED_H

#include "src/dispatch/change.h"

/* The expressions are as td_wire_put_exprs() wants them. */
typedef struct TdKeyedChange
{
	List *conditions;
	List *attributes; /* integers: those that an UPDATE assigns to, none of the primary index */
	List *values;
	List *violations; /* conditions on the new row, any of which makes it fail */
} TdKeyedChange;

/*
 * Under the estate's snapshot and command.  A row is contended if core's executor has an error to
 * raise for it, or must follow it to another slice.  No constraint that spans slices may be
 * affected.
 */
extern void td_keyed_change(Relation shell, const EState *estate, const TdKeyedChange *change,
							uint32 hash, TdChangeOutcome *outcome);

/* The same for the contended rows of a set, which td_change_finish() then checks for duplicates. */
extern void td_keyed_change_rows(Relation shell, const EState *estate, const TdKeyedChange *change,
								 const ItemPointerData *tids, size_t count,
								 TdChangeOutcome *outcome);

/* Registers the node's service; called once, when the library is loaded. */
extern void td_keyed_init(void);

#endif
