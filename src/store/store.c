/*
 * Registration of the store module: its shared memory, and what it forgets after each transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "src/store/claim.h"
#include "src/store/page.h"
#include "src/store/row.h"
#include "src/store/store.h"
#include "src/store/visibility.h"

const TableAmRoutine *td_store_routine;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_shared_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(add_size(td_page_shared_size(), td_claim_shared_size()));
}

static void
attach_shared_memory(void)
{
	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	td_page_attach_shared();
	td_claim_attach_shared();
	LWLockRelease(AddinShmemInitLock);
}

static void
end_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT ||
		event == XACT_EVENT_PRE_PREPARE)
		return;
	td_claim_at_end_of_transaction();
	td_visibility_at_end_of_transaction();
	td_row_at_end_of_transaction();
	td_directory_at_end_of_transaction();
}

void
td_store_init(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_shared_memory;
	td_directory_init();
	RegisterXactCallback(end_transaction, NULL);
}
