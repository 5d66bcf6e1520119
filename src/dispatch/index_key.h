/*
 * The keys of a search in a shell's index: which slice they lead to, how they travel, and how a
 * node searches the shard's twin of the index for rows that are committed or about to be.
 */
#ifndef TD_DISPATCH_INDEX_KEY_H
#define TD_DISPATCH_INDEX_KEY_H

#include "access/skey.h"

#include "src/dispatch/row_call.h"

/* Can a node make sense of the key's value?  Of a record without a named type it cannot. */
extern bool td_indexkey_is_portable(Relation index, const ScanKeyData *key);

/* The one slice that can hold rows with these keys, or 0 for all. */
extern int td_indexkey_slice(Relation shell, const TdPlacement *placement, Relation index,
							 const ScanKeyData *keys, int count);

/*
 * The keys that find what conflicts with a row's values under a unique index or an exclusion
 * constraint.  Returns their number, or 0 if a NULL among the values rules out any conflict.
 */
extern int td_indexkey_of_conflicts(Relation index, const Datum *values, const bool *isnull,
									ScanKey keys);

/* The keys need no function.  The reader's are complete, and in the current context. */
extern void td_indexkey_put(StringInfo message, Relation index, const ScanKeyData *keys, int count);
extern ScanKey td_indexkey_get(StringInfo message, Relation index, int *count);

/*
 * On a node: waits for the transaction that a dirty snapshot has just reported and returns true, if
 * told to or if it is the node's own.  Otherwise says in *wait whom the PE may wait for.
 */
extern bool td_indexkey_wait(Relation shard, ItemPointerData tid, const SnapshotData *dirty,
							 bool always, TdRowWait *wait);

typedef struct TdDirtySearch
{
	Relation shard;
	Relation index;
	TupleTableSlot *slot; /* scratch, of the shard's own kind */
	bool waits;			  /* for every transaction that is changing a row with the key */
	ItemPointerData self; /* if valid, a row to leave out */
	bool recheck;		  /* set if the index was not sure of some row */
} TdDirtySearch;

/*
 * The rows with the keys that a dirty snapshot sees, as a list of TdRowHead without system columns.
 * Unlike a plain scan it cannot miss a row that is updated meanwhile.
 */
extern List *td_indexkey_search(TdDirtySearch *search, ScanKey keys, int count);

#endif
