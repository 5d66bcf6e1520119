/*
 * Locking, deleting, updating and moving packed rows: heap's waits and verdicts, made with marks.
 */
#ifndef TD_STORE_CLAIM_H
#define TD_STORE_CLAIM_H

#include "src/store/marks.h"
#include "src/store/stamp.h"

/*
 * A flag for table_tuple_lock(): a search for the last version that ends at one which has left the
 * table raises no error.  It gives TM_Deleted, that version's TID, and its special ctid.
 */
#define TD_LOCK_STOPS_AT_LEAVING (1 << 7)

typedef struct TdClaim
{
	/* Set by the caller. */
	Relation rel;
	ItemPointerData tid;
	TdMarkKind kind;
	LockTupleMode mode;
	CommandId cid;
	LockWaitPolicy wait; /* with any but LockWaitBlock, a conflict gives TM_WouldBlock */
	Snapshot crosscheck;
	bool follows; /* a lock is passed on to a new version, whose writer may still be running */

	/* Set by td_claim_begin(). */
	TdEntry *entry;
	TdVersion
		next; /* for a key-share lock, the version that an update has made, if its TID is valid */
	TdAnnex annex;
	List *sharers; /* the xids of the other transactions that share the row's key */
	bool held;	   /* we have a lock that is strong enough */
} TdClaim;

/*
 * Waits until the row is free for the claim.  On TM_Ok its block stays locked against other claims
 * until td_claim_finish(); in between the caller must not wait for a transaction.  A row that has
 * been moved, or updated as one of a set, gives TM_Updated with a packed ctid.
 */
extern TM_Result td_claim_begin(TdClaim *claim, TM_FailureData *failure);

/* Writes the mark.  The successor, for an update, is a tuple that the caller has just inserted. */
extern void td_claim_finish(TdClaim *claim, const ItemPointerData *successor);

/*
 * Marks those of the rows, all of one pseudo-block and visible to a snapshot of ours, that have no
 * mark yet, and sets their `done`.  `to` is the successor, if the kind has one.  Never waits.
 */
extern void td_claim_block(Relation rel, TdEntry *entry, TdMarkKind kind, LockTupleMode mode,
						   TdRowMove *rows, int count, CommandId cid);

/* Of a packed row whose successor is packed: is that the same version, and not an updated one? */
extern bool td_claim_was_moved(Relation rel, ItemPointerData tid);

/*
 * Until the transaction ends: ExclusiveLock to move rows, or RowShareLock to keep them in place,
 * which a sequential scan needs if its snapshot is not an MVCC one.
 */
extern void td_claim_lock_moves(Relation rel, LOCKMODE mode);
extern void td_claim_unlock_moves(Relation rel, LOCKMODE mode);

extern Size td_claim_shared_size(void);
extern void td_claim_attach_shared(void);
extern void td_claim_at_end_of_transaction(void);

#endif
