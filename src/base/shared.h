/*
 * Areas of shared memory, each with a lock.
 */
#ifndef TD_BASE_SHARED_H
#define TD_BASE_SHARED_H

#include "storage/lwlock.h"

typedef struct TdSharedArea
{
	const char *name;
	Size (*size)(void);
	void (*create)(void *address); /* after it has been zeroed; may be NULL */

	/* Set when the server starts. */
	void *address;
	LWLock *lock;
} TdSharedArea;

/* Called when the library is loaded.  The area must be static. */
extern void td_shared_reserve(TdSharedArea *area);

#endif
