/*
 * The address range from which all queries of the server take their memory.
 *
 * The postmaster maps it, so it has one address in every process, but it holds memory only where a
 * query has used it.  It is cut into extents of one huge page, and those into blocks.  Allocation
 * is first fit, which keeps work in the lowest extents; these stay resident between queries,
 * because faulting fresh memory in costs more than most queries do with it.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "src/base/hugepage.h"
#include "src/exec/machine.h"
#include "src/exec/region.h"

#define EXTENT_SIZE TD_HUGE_PAGE
#define BLOCKS_PER_EXTENT 32
#define EXTENT_FULL PG_UINT32_MAX
#define SMALLEST_REGION (32 * EXTENT_SIZE)
#define REGION_NAME "tdext query memory"

StaticAssertDecl(EXTENT_SIZE / TD_MEMORY_BLOCK == BLOCKS_PER_EXTENT, "an extent has 32 blocks");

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

/* It lies in core's shared memory, and its two arrays follow it. */
typedef struct Region
{
	LWLock *lock;
	uint32 extent_count;
	uint32 first_open;	 /* all extents before it are full */
	uint32 resident_end; /* none from here on is resident */
	uint32 used_blocks;
	Extent *extents;
	Allocation *allocations;
	pg_atomic_uint32 queries;
} Region;

static Region *region;

/* The postmaster sets these once. */
static char *range;
static size_t range_size;
static int range_file = -1;
static size_t machine_memory;

static int retained_kilobytes = -1;
static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

/*
 * The range ends before the machine's memory does, so that queries which want too much get an error
 * and the kernel kills nobody.  It also leaves the processes most of a limited address space.
 */
static size_t
choose_range_size(void)
{
	size_t buffers = Min((size_t) NBuffers * BLCKSZ, machine_memory / 4 * 3);
	size_t size = (machine_memory - buffers) / 4 * 3;
	struct rlimit address_space;

	if (getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur != RLIM_INFINITY)
	{
		machine_memory = Min(machine_memory, address_space.rlim_cur);
		size = Min(size, (address_space.rlim_cur - Min(address_space.rlim_cur, buffers)) / 2);
	}
	return Max(TYPEALIGN_DOWN(EXTENT_SIZE, size), SMALLEST_REGION);
}

/* Unlike an anonymous mapping, a memory file is not charged in full under strict overcommit. */
static void
open_range_file(void)
{
#ifdef MFD_CLOEXEC
	range_file = memfd_create("tdext", MFD_CLOEXEC);
	if (range_file >= 0 && ftruncate(range_file, (off_t) range_size) != 0)
	{
		close(range_file);
		range_file = -1;
	}
#endif
}

static void
map_range(void)
{
	open_range_file();
	range = td_hugepage_reserve(range_size);
	if (range == NULL ||
		mmap(range, range_size, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_FIXED | (range_file < 0 ? MAP_ANONYMOUS | MAP_NORESERVE : 0),
			 range_file, 0) == MAP_FAILED)
		ereport(FATAL,
				(errcode(ERRCODE_OUT_OF_MEMORY),
				 errmsg("could not reserve %zu bytes of address space for tdext's queries: %m",
						range_size)));
#ifdef MADV_DONTDUMP
	madvise(range, range_size, MADV_DONTDUMP);
#endif
}

static size_t
header_size(void)
{
	return sizeof(Region) + range_size / EXTENT_SIZE * sizeof(Extent) +
		   range_size / TD_MEMORY_BLOCK * sizeof(Allocation);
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
request_header(void)
{
	if (previous_request_hook)
		previous_request_hook();
	machine_memory = td_machine_memory();
	range_size = choose_range_size();
	RequestAddinShmemSpace(header_size());
	RequestNamedLWLockTranche(REGION_NAME, 1);
}

/* Runs again when the postmaster restarts after a crash, which leaves the range full of litter. */
static void
create_region(void)
{
	bool found;

	if (previous_startup_hook)
		previous_startup_hook();
	if (range == NULL)
		map_range();
	else
		td_hugepage_discard(range, range_size);

	region = ShmemInitStruct(REGION_NAME, header_size(), &found);
	*region = (Region){.lock = &GetNamedLWLockTranche(REGION_NAME)->lock,
					   .extent_count = range_size / EXTENT_SIZE};
	region->extents = memset(region + 1, 0, region->extent_count * sizeof(Extent));
	region->allocations = (Allocation *) (region->extents + region->extent_count);
	pg_atomic_init_u32(&region->queries, 0);
	mark_blocks(0, 1, true);
}

void
td_region_init(void)
{
	DefineCustomIntVariable("tdext.retained_memory",
							"Free query memory that the server keeps for later queries.",
							"-1 means a sixteenth of the machine's memory.", &retained_kilobytes,
							-1, -1, MAX_KILOBYTES, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_header;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = create_region;
}

size_t
td_region_machine_memory(void)
{
	return machine_memory;
}

void
td_region_count_queries(int change)
{
	pg_atomic_fetch_add_u32(&region->queries, change);
}

size_t
td_region_allowance(void)
{
	size_t shared_out = range_size / 3 * 2;

	if (region->used_blocks * TD_MEMORY_BLOCK <= shared_out / 2)
		return shared_out;
	return shared_out / Max(pg_atomic_read_u32(&region->queries), 1);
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
 * Backs an extent with one huge page if the kernel has one.  Allocating it now also turns a
 * shortage of memory into an error, not a SIGBUS.
 */
static bool
make_resident(uint32 extent)
{
#ifdef MFD_CLOEXEC
	off_t offset = (off_t) (extent * EXTENT_SIZE);
	int error;

	if (range_file < 0 ||
		(posix_fallocate(range_file, offset, 1) == 0 && td_hugepage_collapse(range + offset)))
		return true;
	do
		error = posix_fallocate(range_file, offset, EXTENT_SIZE);
	while (error == EINTR);
	return error == 0;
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
	if (size > range_size)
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

	char *pointer = range + block * TD_MEMORY_BLOCK;

	/* Our blocks keep these extents from being trimmed, and doing this twice does no harm. */
	for (uint32 i = block / BLOCKS_PER_EXTENT; i < end; i++)
	{
		if (region->extents[i].resident)
			continue;
		if (count > BLOCKS_PER_EXTENT)
			CHECK_FOR_INTERRUPTS();
		if (!make_resident(i))
		{
			td_region_free(list, pointer);
			report_no_memory(size);
		}
		region->extents[i].resident = true;
	}
	return pointer;
}

size_t
td_region_free(TdRegionList *list, void *pointer)
{
	uint32 block = ((char *) pointer - range) / TD_MEMORY_BLOCK;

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
		td_hugepage_discard(range + extent * EXTENT_SIZE, EXTENT_SIZE);
		LWLockAcquire(region->lock, LW_EXCLUSIVE);
		region->extents[extent].resident = false;
		mark_blocks(extent * BLOCKS_PER_EXTENT, BLOCKS_PER_EXTENT, false);
		LWLockRelease(region->lock);
	}
}
