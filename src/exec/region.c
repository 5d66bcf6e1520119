/*
 * The address range from which all queries of the server take their memory.
 *
 * The postmaster maps it, so it has one address in every process, but it holds memory only where a
 * query has used it.  It is cut into extents of one huge page, and those into blocks.  Allocation
 * is first fit, which keeps work in the lowest extents; these stay resident between queries,
 * because faulting fresh memory in costs more than most queries do with it.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/guc.h"

#include "src/exec/region.h"

#define BLOCKS_PER_EXTENT 32
#define EXTENT_SIZE (BLOCKS_PER_EXTENT * TD_MEMORY_BLOCK)
#define EXTENT_FULL PG_UINT32_MAX
#define SMALLEST_REGION (32 * EXTENT_SIZE)
#define LOCK_NAME "tdext query memory"

/* Older C libraries lack these names; older kernels refuse the calls, which is harmless. */
#if defined(__linux__) && !defined(MADV_POPULATE_WRITE)
#define MADV_POPULATE_WRITE 23
#endif
#if defined(__linux__) && !defined(MADV_COLLAPSE)
#define MADV_COLLAPSE 25
#endif

typedef struct Extent
{
	uint32 used; /* a bit for each block */
	bool resident;
} Extent;

/* Kept for the first block of each allocation.  Block 0 is never allocated, and ends lists. */
typedef struct Allocation
{
	uint32 blocks;
	uint32 previous;
	uint32 next;
} Allocation;

/* It lies at the start of the range, and its two arrays follow it. */
typedef struct Region
{
	LWLock *lock;
	size_t size;
	uint32 extent_count;
	uint32 first_open;	 /* all extents before it are full */
	uint32 resident_end; /* none from here on is resident */
	uint32 used_blocks;
	Extent *extents;
	Allocation *allocations;
} Region;

static Region *region;
static size_t machine_memory;
static int retained_kilobytes = -1;
static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

static size_t
read_limit(const char *path)
{
	FILE *file = AllocateFile(path, "r");
	char line[32];
	size_t limit = 0;

	if (file != NULL)
	{
		if (fgets(line, sizeof(line), file) != NULL)
			limit = strtoull(line, NULL, 10);
		FreeFile(file);
	}
	return limit > 0 ? limit : SIZE_MAX;
}

static size_t
measure_machine_memory(void)
{
	size_t physical = (size_t) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	size_t group = read_limit("/sys/fs/cgroup/memory.max");
	size_t old_group = read_limit("/sys/fs/cgroup/memory/memory.limit_in_bytes");

	return Max(Min(physical, Min(group, old_group)), SMALLEST_REGION);
}

/* Unlike an anonymous mapping, a memory file is not charged in full under strict overcommit. */
static bool
map_shared(void *address, size_t size)
{
	const int access = PROT_READ | PROT_WRITE;
	void *mapped = MAP_FAILED;

#ifdef MFD_CLOEXEC
	int file = memfd_create("tdext", MFD_CLOEXEC);

	if (file >= 0)
	{
		if (ftruncate(file, (off_t) size) == 0)
			mapped = mmap(address, size, access, MAP_SHARED | MAP_FIXED, file, 0);
		close(file);
	}
#endif
	if (mapped == MAP_FAILED)
		mapped = mmap(address, size, access, MAP_SHARED | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE,
					  -1, 0);
	return mapped != MAP_FAILED;
}

/* Huge pages need the range to start on an extent's boundary. */
static void *
map_aligned(size_t size)
{
	char *space = mmap(NULL, size + EXTENT_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (space == MAP_FAILED)
		return NULL;

	char *start = (char *) TYPEALIGN(EXTENT_SIZE, space);

	if (!map_shared(start, size))
	{
		munmap(space, size + EXTENT_SIZE);
		return NULL;
	}
#ifdef MADV_DONTDUMP
	madvise(start, size, MADV_DONTDUMP);
#endif
	return start;
}

static void
mark_blocks(uint32 first, uint32 count, bool used)
{
	for (uint32 block = first, end = first + count; block < end;)
	{
		uint32 shift = block % BLOCKS_PER_EXTENT;
		uint32 run = Min(end - block, BLOCKS_PER_EXTENT - shift);
		uint32 mask = (EXTENT_FULL >> (BLOCKS_PER_EXTENT - run)) << shift;
		Extent *extent = &region->extents[block / BLOCKS_PER_EXTENT];

		extent->used = used ? extent->used | mask : extent->used & ~mask;
		block += run;
	}
	if (used)
		region->used_blocks += count;
	else
	{
		region->used_blocks -= count;
		region->first_open = Min(region->first_open, first / BLOCKS_PER_EXTENT);
	}
}

static void
request_lock(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestNamedLWLockTranche(LOCK_NAME, 1);
}

/* Runs again when the postmaster restarts after a crash. */
static void
create_region(void)
{
	if (previous_startup_hook)
		previous_startup_hook();
	if (region != NULL)
		munmap(region, region->size);

	machine_memory = measure_machine_memory();
	size_t size = TYPEALIGN(EXTENT_SIZE, machine_memory);

	while ((region = map_aligned(size)) == NULL)
	{
		size = TYPEALIGN(EXTENT_SIZE, size / 2);
		if (size < SMALLEST_REGION)
			ereport(FATAL, (errcode(ERRCODE_OUT_OF_MEMORY),
							errmsg("could not reserve address space for tdext's queries: %m")));
	}
	machine_memory = Min(machine_memory, size);

	region->lock = &GetNamedLWLockTranche(LOCK_NAME)->lock;
	region->size = size;
	region->extent_count = size / EXTENT_SIZE;
	region->extents = (Extent *) (region + 1);
	region->allocations = (Allocation *) (region->extents + region->extent_count);

	size_t header = (char *) (region->allocations + size / TD_MEMORY_BLOCK) - (char *) region;

	mark_blocks(0, header / TD_MEMORY_BLOCK + 1, true);
}

void
td_region_init(void)
{
	DefineCustomIntVariable("tdext.retained_memory",
							"Free query memory that the server keeps for later queries.",
							"-1 means a sixteenth of the machine's memory.", &retained_kilobytes,
							-1, -1, MAX_KILOBYTES, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_lock;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = create_region;
}

size_t
td_region_machine_memory(void)
{
	return machine_memory;
}

bool
td_region_is_crowded(void)
{
	return region->used_blocks * TD_MEMORY_BLOCK > machine_memory / 2;
}

int
td_region_lock_tranche(void)
{
	return region->lock->tranche;
}

/* Up to an extent's worth lies inside one extent; more starts on a boundary.  0 if nothing fits. */
static uint32
find_free_blocks(uint32 count)
{
	uint32 empty = 0;

	while (region->first_open < region->extent_count &&
		   region->extents[region->first_open].used == EXTENT_FULL)
		region->first_open++;

	for (uint32 i = region->first_open; i < region->extent_count; i++)
	{
		uint32 starts = ~region->extents[i].used;

		if (count >= BLOCKS_PER_EXTENT)
		{
			empty = starts == EXTENT_FULL ? empty + 1 : 0;
			if (empty * BLOCKS_PER_EXTENT >= count)
				return (i + 1 - empty) * BLOCKS_PER_EXTENT;
			continue;
		}
		for (uint32 length = 1; length < count && starts != 0; length++)
			starts &= starts >> 1;
		if (starts != 0)
			return i * BLOCKS_PER_EXTENT + pg_rightmost_one_pos32(starts);
	}
	return 0;
}

/*
 * Backs an extent with one huge page if the kernel has one: a worker then maps it in one fault, not
 * 512.  Populating it now also turns a shortage of memory into an error, not a SIGBUS.
 */
static bool
make_resident(uint32 extent)
{
#ifdef __linux__
	char *start = (char *) region + extent * EXTENT_SIZE;

	if (madvise(start, 1, MADV_POPULATE_WRITE) != 0)
		return errno == EINVAL || errno == EPERM;
	return madvise(start, EXTENT_SIZE, MADV_COLLAPSE) == 0 ||
		   madvise(start, EXTENT_SIZE, MADV_POPULATE_WRITE) == 0;
#else
	return true;
#endif
}

static void
report_no_memory(size_t size)
{
	ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
					errdetail("Failed on a request of %zu bytes of query memory.", size),
					errhint("Lower tdext.query_memory, so that queries spill earlier.")));
}

void *
td_region_alloc(TdRegionList *list, size_t size)
{
	if (size > region->size)
		report_no_memory(size);

	uint32 count = size / TD_MEMORY_BLOCK;

	LWLockAcquire(region->lock, LW_EXCLUSIVE);
	uint32 block = find_free_blocks(count);
	uint32 end = (block + count - 1) / BLOCKS_PER_EXTENT + 1;

	if (block != 0)
	{
		mark_blocks(block, count, true);
		region->allocations[block] = (Allocation){.blocks = count, .next = list->first};
		region->allocations[list->first].previous = block;
		list->first = block;
		region->resident_end = Max(region->resident_end, end);
	}
	LWLockRelease(region->lock);
	if (block == 0)
		report_no_memory(size);

	/* Our blocks keep these extents from being trimmed, and doing this twice does no harm. */
	for (uint32 i = block / BLOCKS_PER_EXTENT; i < end; i++)
	{
		if (region->extents[i].resident)
			continue;
		CHECK_FOR_INTERRUPTS();
		if (!make_resident(i))
			report_no_memory(size);
		region->extents[i].resident = true;
	}
	return (char *) region + block * TD_MEMORY_BLOCK;
}

size_t
td_region_free(TdRegionList *list, void *pointer)
{
	uint32 block = ((char *) pointer - (char *) region) / TD_MEMORY_BLOCK;

	LWLockAcquire(region->lock, LW_EXCLUSIVE);
	Allocation allocation = region->allocations[block];

	if (allocation.previous != 0)
		region->allocations[allocation.previous].next = allocation.next;
	else
		list->first = allocation.next;
	region->allocations[allocation.next].previous = allocation.previous;
	mark_blocks(block, allocation.blocks, false);
	LWLockRelease(region->lock);
	return allocation.blocks * TD_MEMORY_BLOCK;
}

/* The list may lie in one of its own allocations. */
void
td_region_free_all(TdRegionList *list)
{
	if (list->first == 0)
		return;
	LWLockAcquire(region->lock, LW_EXCLUSIVE);
	for (uint32 block = list->first; block != 0; block = region->allocations[block].next)
		mark_blocks(block, region->allocations[block].blocks, false);
	list->first = 0;
	LWLockRelease(region->lock);
}

/* Marks the next free, resident extent from `from` on as used; 0 if there is none. */
static uint32
claim_idle_extent(uint32 from)
{
	uint32 found = 0;

	LWLockAcquire(region->lock, LW_EXCLUSIVE);
	while (region->resident_end > 0 && region->extents[region->resident_end - 1].used == 0 &&
		   !region->extents[region->resident_end - 1].resident)
		region->resident_end--;
	for (uint32 i = from; i < region->resident_end && found == 0; i++)
		if (region->extents[i].used == 0 && region->extents[i].resident)
			found = i;
	if (found != 0)
		mark_blocks(found * BLOCKS_PER_EXTENT, BLOCKS_PER_EXTENT, true);
	LWLockRelease(region->lock);
	return found;
}

void
td_region_trim(void)
{
	size_t retained =
		retained_kilobytes >= 0 ? (size_t) retained_kilobytes * 1024 : machine_memory / 16;
	uint32 extent = retained / EXTENT_SIZE;

	while (extent < region->resident_end && (extent = claim_idle_extent(extent)) != 0)
	{
#ifdef MADV_REMOVE
		madvise((char *) region + extent * EXTENT_SIZE, EXTENT_SIZE, MADV_REMOVE);
#endif
		LWLockAcquire(region->lock, LW_EXCLUSIVE);
		region->extents[extent].resident = false;
		mark_blocks(extent * BLOCKS_PER_EXTENT, BLOCKS_PER_EXTENT, false);
		LWLockRelease(region->lock);
	}
}
