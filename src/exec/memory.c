/*
 * Pools and their accounts: who holds how much of a query's budget, and where the rest is spilled.
 *
 * Spools may keep 60% of the budget.  Small accounts may go on to 80%, so that a small join does
 * not spill on account of a large one.  30% is shared out among the processes for the task in hand.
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
#define SMALL_KEPT_PERCENT 80
#define TASK_PERCENT 30
#define SMALLEST_TASK ((size_t) 256 * 1024)
#define NOT_WORTH_SPILLING (INT64CONST(1024) * 1024)
#define LARGEST_TRANSFER ((size_t) 16 * 1024 * 1024)

/* In the place of a process: the file of an account that all may write. */
#define COMMON_FILE (-1)

typedef struct Account
{
	TdRegionList allocations;
	pg_atomic_uint64 used;
	pg_atomic_uint64 spilled;
	slock_t small_lock;
	char *small_next; /* the free part of the block that small allocations come from */
	size_t small_left;
	bool emptied;	/* for good */
	int64 *written; /* by process: the size of its file, which a later worker of that number takes
					   over */
} Account;

/* What the pools of one query share. */
typedef struct Budget
{
	TdRegionList self;
	pg_atomic_uint32 pools;
	int64 limit;
	pg_atomic_uint64 used;
} Budget;

struct TdPool
{
	TdRegionList self;
	pg_atomic_uint32 references;
	Budget *budget;
	int processes;
	pg_atomic_uint64 peak; /* of the whole query */
	bool has_files;
	int file_limit; /* its creator's temp_file_limit */
	FileSet files;
	int account_count;
	Account accounts[FLEXIBLE_ARRAY_MEMBER];
};

struct TdMemory
{
	TdPoolUser *user;
	TdPool *pool;
	Account *account;
	File *files; /* by process; NULL, and then 0, until opened */
};

struct TdPoolUser
{
	TdPool *pool;
	int process;
	ResourceOwner owner;
	MemoryContext context;
	List *with_files; /* TdMemory */
	TdMemory accounts[FLEXIBLE_ARRAY_MEMBER];
};

/* A memory context's reference to a pool. */
typedef struct Holder
{
	dlist_node link;
	MemoryContextCallback callback;
	const void *query;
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

static Budget *
join_budget(const void *query)
{
	dlist_iter iter;

	dlist_foreach(iter, &holders)
	{
		const Holder *holder = dlist_container(Holder, link, iter.cur);

		if (holder->query == query && holder->pool->budget != NULL)
		{
			pg_atomic_fetch_add_u32(&holder->pool->budget->pools, 1);
			return holder->pool->budget;
		}
	}

	TdRegionList self = {0};
	Budget *budget = td_region_alloc(&self, TD_MEMORY_BLOCK);

	budget->self = self;
	budget->limit =
		query_kilobytes > 0 ? query_kilobytes * INT64CONST(1024) : td_region_machine_memory() / 8;
	pg_atomic_init_u32(&budget->pools, 1);
	pg_atomic_init_u64(&budget->used, 0);
	td_region_count_queries(1);
	return budget;
}

static void
leave_budget(Budget *budget)
{
	if (budget == NULL || pg_atomic_sub_fetch_u32(&budget->pools, 1) > 0)
		return;
	td_region_count_queries(-1);
	td_region_free_all(&budget->self);
}

/* The current memory context's reference, which has no pool yet. */
static Holder *
make_holder(void)
{
	static bool exit_hook_set = false;
	Holder *holder = palloc0(sizeof(Holder));

	if (!exit_hook_set)
		on_shmem_exit(release_all_holders, 0);
	exit_hook_set = true;
	holder->callback = (MemoryContextCallback){.func = release_holder, .arg = holder};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &holder->callback);
	return holder;
}

static void
give_pool(Holder *holder, TdPool *pool, const void *query)
{
	holder->query = query;
	holder->pool = pool;
	dlist_push_head(&holders, &holder->link);
}

void
td_pool_hold(TdPool *pool)
{
	Holder *holder = make_holder();

	td_pool_add_reference(pool);
	give_pool(holder, pool, holder);
}

TdPool *
td_pool_create(const void *query, int accounts, int processes)
{
	size_t size =
		offsetof(TdPool, accounts) + accounts * (sizeof(Account) + processes * sizeof(int64));
	Holder *holder = make_holder();
	TdRegionList self = {0};
	FileSet files;

	FileSetInit(&files);

	TdPool *pool = td_region_alloc(&self, TYPEALIGN(TD_MEMORY_BLOCK, size));

	memset(pool, 0, size);
	pool->self = self;
	pool->files = files;
	pool->file_limit = temp_file_limit;
	pool->processes = processes;
	pool->account_count = accounts;
	pg_atomic_init_u32(&pool->references, 1);
	pg_atomic_init_u64(&pool->peak, 0);
	for (int i = 0; i < accounts; i++)
	{
		pg_atomic_init_u64(&pool->accounts[i].used, 0);
		pg_atomic_init_u64(&pool->accounts[i].spilled, 0);
		SpinLockInit(&pool->accounts[i].small_lock);
		pool->accounts[i].written = (int64 *) &pool->accounts[accounts] + (size_t) i * processes;
	}

	give_pool(holder, pool, query);
	pool->budget = join_budget(query);
	return pool;
}

void
td_pool_add_reference(TdPool *pool)
{
	pg_atomic_fetch_add_u32(&pool->references, 1);
}

static void
empty_account(TdPool *pool, Account *account)
{
	int64 used = (int64) pg_atomic_exchange_u64(&account->used, 0);

	td_region_free_all(&account->allocations);
	account->small_left = 0;
	account->emptied = true;
	if (used != 0)
		pg_atomic_fetch_sub_u64(&pool->budget->used, used);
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
		empty_account(pool, &pool->accounts[i]);
	leave_budget(pool->budget);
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
	user->context = CurrentMemoryContext;
	for (int i = 0; i < pool->account_count; i++)
		user->accounts[i] = (TdMemory){user, pool, &pool->accounts[i]};
	return user;
}

static void
name_file(const TdMemory *memory, int process, char name[MAXPGPATH])
{
	snprintf(name, MAXPGPATH, "tdext%d.%d", (int) (memory->account - memory->pool->accounts),
			 process);
}

static void
close_files(TdMemory *memory)
{
	for (int i = 0; i < memory->pool->processes; i++)
	{
		if (memory->files[i] > 0)
			FileClose(memory->files[i]);
		memory->files[i] = 0;
	}
}

void
td_pool_tidy(TdPoolUser *user)
{
	ListCell *cell;

	foreach(cell, user->with_files)
		if (((TdMemory *) lfirst(cell))->account->emptied)
			close_files(lfirst(cell));
}

void
td_pool_close(TdPoolUser *user)
{
	ListCell *cell;

	foreach(cell, user->with_files)
		close_files(lfirst(cell));
}

TdMemory *
td_pool_account(TdPoolUser *user, int account)
{
	return &user->accounts[account];
}

TdMemory *
td_pool_visit(TdPool *pool, int account)
{
	TdMemory *memory = palloc(sizeof(TdMemory));

	*memory = (TdMemory){NULL, pool, &pool->accounts[account]};
	return memory;
}

void
td_pool_empty(TdMemory *memory)
{
	empty_account(memory->pool, memory->account);
	for (int i = COMMON_FILE; i < memory->pool->processes && td_pool_spilled(memory) > 0; i++)
	{
		char name[MAXPGPATH];

		name_file(memory, i, name);
		FileSetDelete(&memory->pool->files, name, true);
	}
	td_pool_tidy(memory->user);
}

int64
td_pool_budget(const TdPool *pool)
{
	return pool->budget->limit;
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
	uint64 used = pg_atomic_add_fetch_u64(&memory->pool->budget->used, bytes);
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

static int64
limit_in_force(const TdMemory *memory)
{
	int64 allowance = (int64) td_region_allowance();

	return Min(memory->pool->budget->limit, allowance);
}

bool
td_memory_should_spill(TdMemory *memory, size_t more)
{
	int64 limit = limit_in_force(memory);
	int64 mine = (int64) (pg_atomic_read_u64(&memory->account->used) + more);
	int64 all = (int64) (pg_atomic_read_u64(&memory->pool->budget->used) + more);

	/* So little takes more memory to spill, for the pages in hand, than to keep. */
	if (mine <= Min(limit / 16, NOT_WORTH_SPILLING))
		return false;
	return all > limit / 100 * (mine <= limit / 16 ? SMALL_KEPT_PERCENT : KEPT_PERCENT);
}

size_t
td_memory_task_limit(TdMemory *memory)
{
	size_t limit = limit_in_force(memory) / 100 * TASK_PERCENT / memory->pool->processes;

	return Max(limit, SMALLEST_TASK);
}

static File
open_named_file(TdMemory *memory, int process, int mode)
{
	FileSet *files = &memory->pool->files;
	char name[MAXPGPATH];

	name_file(memory, process, name);
	memory->pool->has_files = true;

	File file = mode == O_CREAT ? FileSetCreate(files, name) : FileSetOpen(files, name, mode);

	if (file <= 0)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not open temporary file \"%s\": %m", name)));
	return file;
}

/* The account's file that a process writes. */
static File
open_file(TdMemory *memory, int process)
{
	TdPoolUser *user = memory->user;

	if (memory->files == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(user->context);

		memory->files = palloc0(user->pool->processes * sizeof(File));
		user->with_files = lappend(user->with_files, memory);
		MemoryContextSwitchTo(caller);
	}
	if (memory->files[process] > 0)
		return memory->files[process];

	ResourceOwner caller = CurrentResourceOwner;
	int own_mode = memory->account->written[user->process] > 0 ? O_RDWR : O_CREAT;

	CurrentResourceOwner = user->owner;
	memory->files[process] =
		open_named_file(memory, process, process == user->process ? own_mode : O_RDONLY);
	CurrentResourceOwner = caller;
	return memory->files[process];
}

static void
write_file(TdMemory *memory, File file, int64 offset, const void *data, size_t size)
{
	for (size_t done = 0; done < size;)
	{
		CHECK_FOR_INTERRUPTS();
		int64 written = FileWrite(file, (char *) data + done, Min(size - done, LARGEST_TRANSFER),
								  offset + (int64) done, WAIT_EVENT_BUFFILE_WRITE);

		if (written <= 0)
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not write to file \"%s\": %m", FilePathName(file))));
		done += written;
	}
	pg_atomic_fetch_add_u64(&memory->account->spilled, (int64) size);
}

static void
read_file(File file, int64 offset, void *data, size_t size)
{
	for (size_t done = 0; done < size;)
	{
		CHECK_FOR_INTERRUPTS();
		int64 got = FileRead(file, (char *) data + done, Min(size - done, LARGEST_TRANSFER),
							 offset + (int64) done, WAIT_EVENT_BUFFILE_READ);

		if (got < 0)
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not read file \"%s\": %m", FilePathName(file))));
		if (got == 0)
			ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
							errmsg("temporary file \"%s\" is too short", FilePathName(file))));
		done += got;
	}
}

TdSpillAddress
td_memory_spill(TdMemory *memory, const void *data, size_t size)
{
	int64 *written = &memory->account->written[memory->user->process];
	TdSpillAddress address = {memory->user->process, *written};

	write_file(memory, open_file(memory, address.file), address.offset, data, size);
	*written += (int64) size;
	return address;
}

void
td_memory_unspill(TdMemory *memory, TdSpillAddress address, void *data, size_t size)
{
	read_file(open_file(memory, address.file), address.offset, data, size);
}

void
td_pool_write_common(TdMemory *memory, int64 offset, const void *data, size_t size)
{
	int limit = memory->pool->file_limit;

	/* Core counts only what the process that made a file writes before it closes it. */
	if (limit >= 0 && offset + (int64) size > limit * INT64CONST(1024))
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("temporary file size exceeds temp_file_limit (%dkB)", limit)));

	File file = open_named_file(memory, COMMON_FILE, offset == 0 ? O_CREAT : O_RDWR);

	write_file(memory, file, offset, data, size);
	FileClose(file);
}

void
td_pool_read_common(TdMemory *memory, int64 offset, void *data, size_t size)
{
	File file = open_named_file(memory, COMMON_FILE, O_RDONLY);

	read_file(file, offset, data, size);
	FileClose(file);
}
