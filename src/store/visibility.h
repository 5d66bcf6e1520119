/*
 * Which packed rows a snapshot sees.  Everything here works in parallel workers and on standbys.
 */
#ifndef TD_STORE_VISIBILITY_H
#define TD_STORE_VISIBILITY_H

#include "access/htup.h"
#include "storage/buf.h"

#include "src/store/bits.h"
#include "src/store/directory.h"

/*
 * For a container that the snapshot sees: returns how many of its rows the snapshot does not see.
 * Unless that is 0, fills TD_CONTAINER_WORDS words, setting bit (row % 64) of word (row / 64) for
 * each of them.  A dirty snapshot sees rows whose deletion is in progress.
 */
extern uint32 td_visibility_deleted(Relation rel, TdEntry *entry, Snapshot snapshot, uint64 *bits);

/* The complement: always fills the words, with the rows that it sees, and returns their number. */
extern uint32 td_visibility_live(Relation rel, TdEntry *entry, Snapshot snapshot, uint64 *bits);

/*
 * Whether the snapshot sees a row, its container's own visibility included.  Under SERIALIZABLE
 * this takes a predicate lock on the row.  With a dirty snapshot it sets xmin and xmax to the
 * transactions to wait for, as heap does; a row that was moved since the container was listed
 * still counts, so a probe that reads the delta first and then lists containers misses nothing.
 */
extern bool td_visibility_row(Relation rel, TdEntry *entry, uint32 row, Snapshot snapshot);

typedef struct TdSighting
{
	TdEntry *entry;		 /* NULL unless the snapshot sees the row */
	ItemPointerData tid; /* where it is: a dirty snapshot follows moves */
	bool dead;			 /* nobody will see a row at the given TID again */
} TdSighting;

/* The same by TID, which may be any packed one. */
extern TdSighting td_visibility_find(Relation rel, ItemPointerData tid, Snapshot snapshot);

/* Like that, but also true if the snapshot sees the row in the place that it was moved from. */
extern bool td_visibility_existed(Relation rel, ItemPointerData tid, Snapshot snapshot);

/* The transaction that ended a dead row, or InvalidTransactionId if VACUUM has removed that. */
extern TransactionId td_visibility_last_change(Relation rel, ItemPointerData tid);

/* Whether a container's rows were inserted before the snapshot, here or elsewhere. */
extern bool td_visibility_predates(TdEntry *entry, Snapshot snapshot);

/*
 * The last word on a tuple of the delta that heap finds visible and whose t_ctid is packed: we may
 * have deleted the row in the place that it was moved to.  The buffer is pinned, not locked.
 */
extern bool td_visibility_moved_tuple(Relation rel, HeapTupleHeader tuple, Buffer buffer,
									  Snapshot snapshot);

/* Whether a search with this snapshot must follow a row that another transaction has moved. */
extern bool td_visibility_follows_moves(Relation rel, Snapshot snapshot);

/* Call when a command changes a packed row: later ones must look past moves that they miss. */
extern void td_visibility_note_change(CommandId cid);
extern void td_visibility_at_end_of_transaction(void);

#endif
