/*
 * Version differences in the lock manager.
 */
#ifndef TD_COMPAT_LOCK_H
#define TD_COMPAT_LOCK_H

#include "storage/lock.h"

static inline bool
td_compat_lock_held(const LOCKTAG *tag, LOCKMODE mode)
{
#if PG_VERSION_NUM >= 170000
	return LockHeldByMe(tag, mode, false);
#else
	return LockHeldByMe(tag, mode);
#endif
}

#endif
