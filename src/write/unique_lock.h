/*
 * The short locks that order the checks of concurrent writers.  src/catalog/README.md says how.
 * They are tuple locks at offsets that no tuple has, and an error releases them.
 */
#ifndef TD_WRITE_UNIQUE_LOCK_H
#define TD_WRITE_UNIQUE_LOCK_H

#include "storage/lock.h"
#include "utils/rel.h"

typedef enum TdUniqueLock
{
	TD_LOCK_GATE = MaxOffsetNumber + 1, /* exclusive while a load begins its check; number 0 */
	TD_LOCK_HASH,						/* held while one row is searched for or indexed */
	TD_LOCK_RUN							/* held by a load until it begins to check the run */
} TdUniqueLock;

static inline LOCKTAG
td_unique_lock_tag(Relation rel, TdUniqueLock kind, uint32 number)
{
	LOCKTAG tag;

	SET_LOCKTAG_TUPLE(tag, rel->rd_lockInfo.lockRelId.dbId, RelationGetRelid(rel), number, kind);
	return tag;
}

static inline LOCKTAG
td_unique_lock(Relation rel, TdUniqueLock kind, uint32 number, LOCKMODE mode)
{
	LOCKTAG tag = td_unique_lock_tag(rel, kind, number);

	(void) LockAcquire(&tag, mode, false, false);
	return tag;
}

/* Is another session loading this run, with its check still to come? */
static inline bool
td_unique_run_is_unchecked(Relation rel, uint32 run)
{
	LOCKTAG tag = td_unique_lock_tag(rel, TD_LOCK_RUN, run);

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

#endif
