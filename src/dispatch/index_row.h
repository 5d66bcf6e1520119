/*
 * On the PE: checking one row against a unique index that its own shard cannot enforce, because the
 * key does not fix the slice or the check is deferrable.  README.md says why this is right.
 */
#ifndef TD_DISPATCH_INDEX_ROW_H
#define TD_DISPATCH_INDEX_ROW_H

#include "access/genam.h"

typedef struct TdIndexRow
{
	Relation shell;
	Relation index;
	const Datum *values;
	const bool *isnull;
	ItemPointerData tid; /* global */
} TdIndexRow;

/* Must a row stay out of this index of a shell until td_indexrow_admit() has checked it? */
extern bool td_indexrow_is_withheld(Relation shell, Relation index);

/*
 * Looks for the key on the nodes, and then has the row's shard make its entry.  Waits, raises
 * errors and returns as a btree does for UNIQUE_CHECK_YES and UNIQUE_CHECK_PARTIAL.
 */
extern bool td_indexrow_admit(const TdIndexRow *row, IndexUniqueCheck check);

/*
 * For a live row that has its entry: raises an error if another has the key, after waiting for any
 * that may.  The error is that of an index build if one is under way.
 */
extern void td_indexrow_verify(const TdIndexRow *row, bool building);

/* Waits until the rows whose keys others have just found free have their entries. */
extern void td_indexrow_await_admissions(Relation index);

#endif
