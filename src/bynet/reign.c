/*
 * Fences off a PE whose standby has been promoted.
 *
 * Every link from a PE holds a session lock on its reign, which it takes before it reads the node's
 * record.  A new PE holds that lock exclusively from before it changes the record until that is
 * committed, so no link of the old one slips through.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/inval.h"
#include "utils/wait_event.h"

#include "src/catalog/registry.h"
#include "src/bynet/reign.h"

/* Advisory locks outlast an abort.  SQL can take only those of kinds 1 and 2. */
#define LOCK_KIND 0x7d01
#define RETRY_MS 10

TdReign
td_reign_own(void)
{
	TdReign reign = {.system = GetSystemIdentifier()};

	if (RecoveryInProgress())
		GetXLogReplayRecPtr(&reign.timeline);
	else
		reign.timeline = GetWALInsertionTimeLine();
	return reign;
}

static LOCKTAG
lock_of(TdReign reign)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) reign.system, reign.timeline, LOCK_KIND);
	return tag;
}

static void
end_links(TdReign old)
{
	LOCKTAG tag = lock_of(old);

	while (LockAcquire(&tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
	{
		const LockData *locks = GetLockStatusData();

		for (int i = 0; i < locks->nelements; i++)
			if (locks->locks[i].pid != 0 &&
				memcmp(&locks->locks[i].locktag, &tag, sizeof(tag)) == 0)
				kill(locks->locks[i].pid, SIGTERM);
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, RETRY_MS,
				  PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* pg_upgrade makes another system, whose timelines begin again. */
static bool
is_current(TdReign reign)
{
	TdReign known = td_member_membership().reign;

	if (reign.system == known.system && reign.timeline < known.timeline)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("A standby of this PE has been promoted to timeline %u.", known.timeline),
				 errhint("Connect to the new PE.")));
	return reign.system == known.system && reign.timeline == known.timeline;
}

void
td_reign_admit(TdReign reign)
{
	LOCKTAG tag = lock_of(reign);

	LockAcquire(&tag, ShareLock, true, false);
	AcceptInvalidationMessages();
	if (is_current(reign))
		return;
	LockRelationOid(td_registry_oid("identity_registry"), ExclusiveLock);
	if (is_current(reign))
		return;

	TdMembership membership = td_member_membership();

	end_links(membership.reign);
	membership.reign = reign;
	td_member_set_membership(membership);
}
