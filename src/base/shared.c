/*
 * Requesting and creating areas of shared memory, each with a lock.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "src/base/shared.h"

#define MAX_AREAS 16

static TdSharedArea *areas[MAX_AREAS];
static int nareas;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_areas(void)
{
	if (next_request_hook)
		next_request_hook();
	for (int i = 0; i < nareas; i++)
	{
		RequestAddinShmemSpace(CACHELINEALIGN(areas[i]->size()));
		RequestNamedLWLockTranche(areas[i]->name, 1);
	}
}

static void
create_areas(void)
{
	if (next_startup_hook)
		next_startup_hook();
	for (int i = 0; i < nareas; i++)
	{
		TdSharedArea *area = areas[i];
		bool found;

		area->address = ShmemInitStruct(area->name, area->size(), &found);
		area->lock = &GetNamedLWLockTranche(area->name)->lock;
		if (found)
			continue;
		memset(area->address, 0, area->size());
		if (area->create != NULL)
			area->create(area->address);
	}
}

void
td_shared_reserve(TdSharedArea *area)
{
	if (nareas == MAX_AREAS)
		elog(ERROR, "too many areas of shared memory");
	if (nareas == 0)
	{
		next_request_hook = shmem_request_hook;
		shmem_request_hook = request_areas;
		next_startup_hook = shmem_startup_hook;
		shmem_startup_hook = create_areas;
	}
	areas[nareas++] = area;
}
