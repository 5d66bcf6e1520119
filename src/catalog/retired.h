/*
 * Retired storage: the shards that a table has moved out of, kept for the snapshots that do not see
 * the move.  Nothing writes them any more.
 */
#ifndef TD_CATALOG_RETIRED_H
#define TD_CATALOG_RETIRED_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

typedef struct TdRetired
{
	Oid relid;
	int64 storage; /* 0 for the PE's own, which is not kept */
	int32 layout;
	bool fallback;
	uint64 fingerprint; /* of the table when it moved; 0 if it moved to or from the PE */

	/* These are only read. */
	TransactionId moved_by;
	ItemPointerData tid;
} TdRetired;

extern void td_retired_add(const TdRetired *retired);
extern void td_retired_remove(const TdRetired *retired);

/* The TdRetired of a table, or with InvalidOid of all, whatever the snapshot. */
extern List *td_retired_list(Oid relid);

#endif
