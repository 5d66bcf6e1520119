/*
 * Pools and their accounts: who holds how much of a query's budget, and where the rest is spilled.
 *
 * Spools may keep 60% of the budget, and each account a sixteenth even beyond that, so that a small
 * join does not spill on account of a large one.  Another 30% is shared out among the processes for
 * the task in hand.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/fileset.h"
#include "storage/ipc.h"
#include "storage/spin.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "src/exec/pool.h"
#include "src/exec/region.h"

#define KEPT_PERCENT 60
#define TASK_PERCENT 30
#define SMALLEST_TASK ((size_t) 256 * 1024)
#define LARGEST_TRANSFER ((size_t) 16 * 1024 * 1024)

typedef struct Account
{
	TdRegionList allocations;
	pg_atomic_uint64 used;
	pg_atomic_uint64 spilled;
	slock_t small_lock;
	char *small_next; /* the free part of the block that small allocations come from */
	size_t small_left;
} Account;

struct TdPool
{
	TdRegionList self;
	pg_atomic_uint32 references;
	int64 budget;
	int processes;
	pg_atomic_uint64 used;
	pg_atomic_uint64 peak;
	bool has_files;
	FileSet files;
	int account_count;
	Account accounts[FLEXIBLE_ARRAY_MEMBER];
};

struct TdMemory
{
	TdPoolUser *user;
	TdPool *pool;
	Account *account;
};

struct TdPoolUser
{
	TdPool *pool;
	int process;
	ResourceOwner owner;
	File *files; /* by process; 0 until opened */
	int64 written;
	TdMemory accounts[FLEXIBLE_ARRAY_MEMBER];
};

/* A memory context's reference to a pool. */
typedef struct Holder
{
	dlist_node link;
	MemoryContextCallback callback;
	TdPool *pool;
} Holder;

static int query_kilobytes = 0;
static dlist_head holders = DLIST_STATIC_INIT(holders);

void
td_pool_init(void)
{
	DefineCustomIntVariable(
		"tdext.query_memory", "The memory that one query may use, in all its processes together.",
		"Joins, groups, sorts and spools spill to temporary files beyond it. "
		"0 means an eighth of the machine's memory.",
		&query_kilobytes, 0, 0, MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
}

static void
release_holder(void *arg)
{
	Holder *holder = arg;

	if (holder->pool == NULL)
		return;
	dlist_delete(&holder->link);
	td_pool_drop_reference(holder->pool);
	holder->pool = NULL;
}

/*
 * Memory contexts are not always deleted when a process exits.  It is then too late to delete
 * temporary files, which reports to the statistics; the next start of the server does so.
 */
static void
release_all_holders(int code, Datum arg)
{
	while (!dlist_is_empty(&holders))
	{
		Holder *holder = dlist_head_element(Holder, link, &holders);

		holder->pool->has_files = false;
		release_holder(holder);
	}
}

TdPool *
td_pool_create(int accounts, int processes)
{
	static bool exit_hook_set = false;
	size_t size = offsetof(TdPool, accounts) + accounts * sizeof(Account);
	Holder *holder = palloc0(sizeof(Holder));
	TdRegionList self = {0};
	FileSet files;

	if (!exit_hook_set)
		on_shmem_exit(release_all_holders, 0);
	exit_hook_set = true;
	FileSetInit(&files);

	TdPool *pool = td_region_alloc(&self, TYPEALIGN(TD_MEMORY_BLOCK, size));

	memset(pool, 0, size);
	pool->self = self;
	pool->files = files;
	pool->processes = processes;
	pool->account_count = accounts;
	pool->budget =
		query_kilobytes > 0 ? query_kilobytes * INT64CONST(1024) : td_region_machine_memory() / 8;
	pg_atomic_init_u32(&pool->references, 1);
	pg_atomic_init_u64(&pool->used, 0);
	pg_atomic_init_u64(&pool->peak, 0);
	for (int i = 0; i < accounts; i++)
	{
		pg_atomic_init_u64(&pool->accounts[i].used, 0);
		pg_atomic_init_u64(&pool->accounts[i].spilled, 0);
		SpinLockInit(&pool->accounts[i].small_lock);
	}

	holder->pool = pool;
	holder->callback = (MemoryContextCallback){.func = release_holder, .arg = holder};
	dlist_push_head(&holders, &holder->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &holder->callback);
	return pool;
}

void
td_pool_add_reference(TdPool *pool)
{
	pg_atomic_fetch_add_u32(&pool->references, 1);
}

void
td_pool_drop_reference(TdPool *pool)
{
	if (pg_atomic_sub_fetch_u32(&pool->references, 1) > 0)
		return;

	bool has_files = pool->has_files;
	FileSet files = pool->files;

	HOLD_INTERRUPTS();
	for (int i = 0; i < pool->account_count; i++)
		td_region_free_all(&pool->accounts[i].allocations);
	td_region_free_all(&pool->self);
	td_region_trim();
	if (has_files)
		FileSetDeleteAll(&files);
	RESUME_INTERRUPTS();
}

TdPoolUser *
td_pool_open(TdPool *pool, int process)
{
	TdPoolUser *user =
		palloc0(offsetof(TdPoolUser, accounts) + pool->account_count * sizeof(TdMemory));

	user->pool = pool;
	user->process = process;
	user->owner = CurrentResourceOwner;
	user->files = palloc0(pool->processes * sizeof(File));
	for (int i = 0; i < pool->account_count; i++)
		user->accounts[i] = (TdMemory){user, pool, &pool->accounts[i]};
	return user;
}

void
td_pool_close(TdPoolUser *user)
{
	for (int i = 0; i < user->pool->processes; i++)
	{
		if (user->files[i] > 0)
			FileClose(user->files[i]);
		user->files[i] = 0;
	}
}

TdMemory *
td_pool_account(TdPoolUser *user, int account)
{
	return &user->accounts[account];
}

void
td_pool_empty(TdMemory *memory)
{
	Account *account = memory->account;

	td_region_free_all(&account->allocations);
	account->small_left = 0;
	td_memory_charge(memory, -(int64) pg_atomic_read_u64(&account->used));
}

int64
td_pool_budget(const TdPool *pool)
{
	return pool->budget;
}

int64
td_pool_peak(TdPool *pool)
{
	return (int64) pg_atomic_read_u64(&pool->peak);
}

int64
td_pool_spilled(TdMemory *memory)
{
	return (int64) pg_atomic_read_u64(&memory->account->spilled);
}

void
td_memory_charge(TdMemory *memory, int64 bytes)
{
	uint64 used = pg_atomic_add_fetch_u64(&memory->pool->used, bytes);
	uint64 peak = pg_atomic_read_u64(&memory->pool->peak);

	pg_atomic_fetch_add_u64(&memory->account->used, bytes);
	while ((int64) used > (int64) peak)
		if (pg_atomic_compare_exchange_u64(&memory->pool->peak, &peak, used))
			break;
}

void *
td_memory_alloc(TdMemory *memory, size_t size)
{
	size = TYPEALIGN(TD_MEMORY_BLOCK, Max(size, 1));

	void *pointer = td_region_alloc(&memory->account->allocations, size);

	td_memory_charge(memory, (int64) size);
	return pointer;
}

void *
td_memory_alloc_zero(TdMemory *memory, size_t size)
{
	char *pointer = td_memory_alloc(memory, size);

	for (size_t done = 0; done < size; done += LARGEST_TRANSFER)
	{
		CHECK_FOR_INTERRUPTS();
		memset(pointer + done, 0, Min(size - done, LARGEST_TRANSFER));
	}
	return pointer;
}

void
td_memory_free(TdMemory *memory, void *pointer)
{
	td_memory_charge(memory, -(int64) td_region_free(&memory->account->allocations, pointer));
}

void *
td_memory_alloc_small(TdMemory *memory, size_t size)
{
	Account *account = memory->account;
	char *pointer = NULL;

	size = TYPEALIGN(16, Max(size, 1));
	if (size > TD_MEMORY_BLOCK / 4)
		return td_memory_alloc_zero(memory, size);

	SpinLockAcquire(&account->small_lock);
	if (account->small_left >= size)
	{
		pointer = account->small_next;
		account->small_next += size;
		account->small_left -= size;
	}
	SpinLockRelease(&account->small_lock);

	if (pointer == NULL)
	{
		pointer = td_memory_alloc(memory, TD_MEMORY_BLOCK);
		SpinLockAcquire(&account->small_lock);
		account->small_next = pointer + size;
		account->small_left = TD_MEMORY_BLOCK - size;
		SpinLockRelease(&account->small_lock);
	}
	return memset(pointer, 0, size);
}

bool
td_memory_should_spill(TdMemory *memory, size_t more)
{
	TdPool *pool = memory->pool;
	int64 mine = (int64) (pg_atomic_read_u64(&memory->account->used) + more);
	int64 all = (int64) (pg_atomic_read_u64(&pool->used) + more);

	if (mine <= pool->budget / 16)
		return false;
	return all > pool->budget / 100 * KEPT_PERCENT || td_region_is_crowded();
}

size_t
td_memory_task_limit(TdMemory *memory)
{
	size_t limit = memory->pool->budget / 100 * TASK_PERCENT / memory->pool->processes;

	return Max(td_region_is_crowded() ? limit / 4 : limit, SMALLEST_TASK);
}

static File
open_file(TdPoolUser *user, int process)
{
	if (user->files[process] > 0)
		return user->files[process];

	ResourceOwner caller = CurrentResourceOwner;
	char name[32];

	snprintf(name, sizeof(name), "tdext%d", process);
	user->pool->has_files = true;
	CurrentResourceOwner = user->owner;
	user->files[process] = process == user->process
							   ? FileSetCreate(&user->pool->files, name)
							   : FileSetOpen(&user->pool->files, name, O_RDONLY);
	CurrentResourceOwner = caller;
	if (user->files[process] <= 0)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not open temporary file \"%s\": %m", name)));
	return user->files[process];
}

TdSpillAddress
td_memory_spill(TdMemory *memory, const void *data, size_t size)
{
	TdPoolUser *user = memory->user;
	TdSpillAddress address = {user->process, user->written};
	File file = open_file(user, user->process);

	for (size_t done = 0; done < size;)
	{
		CHECK_FOR_INTERRUPTS();
		int64 written = FileWrite(file, (char *) data + done, Min(size - done, LARGEST_TRANSFER),
								  user->written, WAIT_EVENT_BUFFILE_WRITE);

		if (written <= 0)
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not write to file \"%s\": %m", FilePathName(file))));
		done += written;
		user->written += written;
	}
	pg_atomic_fetch_add_u64(&memory->account->spilled, (int64) size);
	return address;
}

void
td_memory_unspill(TdMemory *memory, TdSpillAddress address, void *data, size_t size)
{
	File file = open_file(memory->user, address.file);

	for (size_t done = 0; done < size;)
	{
		CHECK_FOR_INTERRUPTS();
		int64 got = FileRead(file, (char *) data + done, Min(size - done, LARGEST_TRANSFER),
							 address.offset + (int64) done, WAIT_EVENT_BUFFILE_READ);

		if (got < 0)
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not read file \"%s\": %m", FilePathName(file))));
		if (got == 0)
			ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
							errmsg("temporary file \"%s\" is too short", FilePathName(file))));
		done += got;
	}
}
