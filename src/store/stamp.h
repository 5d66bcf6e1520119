/*
 * The two things that tdext writes into the headers of the delta's tuples.
 *
 * A moved tuple looks like one whose key was updated, but its t_ctid is packed.  Heap must never
 * follow that: no caller may let heap_lock_tuple() follow updates.  So key-share locks are passed
 * on to newer versions here, which packed rows need in any case.
 */
#ifndef TD_STORE_STAMP_H
#define TD_STORE_STAMP_H

#include "access/tableam.h"

#include "src/store/tid.h"
#include "src/store/writer.h"

typedef struct TdMove
{
	TdWriter mover;
	ItemPointerData to;
} TdMove;

/* Whether a transaction that has not aborted moved the tuple.  The buffer is locked. */
extern bool td_stamp_read(HeapTupleHeader tuple, Buffer buffer, TdMove *move);

/* The same by TID, and for any member of the HOT chain that starts there. */
extern bool td_stamp_find(Relation rel, ItemPointerData tid, TdMove *move);
extern bool td_stamp_find_in_chain(Relation rel, ItemPointerData root, TdMove *move);

typedef struct TdRowMove
{
	ItemPointerData from;
	ItemPointerData to;
	bool done;
} TdRowMove;

/*
 * Stamps those of the rows, all of one block and visible to a snapshot of ours, that nobody has
 * changed or locked, and deletes their toasted values.  Never waits.
 */
extern void td_stamp_move(Relation rel, TdRowMove *rows, int count, CommandId cid);

/* One version in a chain of updates. */
typedef struct TdVersion
{
	ItemPointerData tid;
	TransactionId xmin; /* the updater of the version before; invalid if that was moved here */
} TdVersion;

/* The version after a tuple, if a transaction that has not aborted made one.  Buffer locked. */
extern bool td_stamp_next_version(HeapTuple tuple, Buffer buffer, TdVersion *next);

/*
 * Gives the locker a key-share lock on a version in the delta, visible or not, and never waits.
 *   TM_Ok             done; *next is the following version, or has an invalid TID
 *   TM_BeingModified  try again once next->xmin has ended
 *   TM_Updated, TM_Deleted  a committed transaction changed the key, or deleted the row
 */
extern TM_Result td_stamp_share_key(Relation rel, TdVersion version, TransactionId locker,
									TdVersion *next);

#endif
