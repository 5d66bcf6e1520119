/*
 * A second view of shared buffers, which has huge pages without any set-up.
 *
 * A worker is a new process, and would spend a tenth of a scan mapping buffers 4 kB at a time.
 * Linux can move shared memory into huge pages, but maps those whole only at an address that agrees
 * with their offset, which core's mapping seldom does.  So the postmaster maps the segment again,
 * on a boundary, and a stretch of it becomes a huge page when a container is first read there.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/pg_shmem.h"
#include "storage/shmem.h"

#include "src/base/hugepage.h"
#include "src/store/view.h"

/* The kernel also refuses while a page is busy, so a stretch is tried more than once. */
#define MOST_ATTEMPTS 3
#define IS_HUGE PG_UINT8_MAX

static char *view; /* of the segment, up to the last whole stretch of buffers; may be NULL */
static size_t view_size;
static bool is_second_mapping;
static size_t buffers_offset;

/* For each stretch, IS_HUGE or the attempts made.  A race can only repeat or skip an attempt. */
static volatile uint8 *states;

static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

static size_t
states_size(void)
{
	return (size_t) NBuffers * BLCKSZ / TD_HUGE_PAGE + 2;
}

static void
request_states(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestAddinShmemSpace(states_size());
}

#ifdef MREMAP_FIXED
static char *
find_segment_start(void)
{
	uintptr_t page = sysconf(_SC_PAGESIZE);
	uintptr_t start = TYPEALIGN_DOWN(page, BufferBlocks);

	for (uintptr_t step = UINTPTR_MAX / 2 + 1; step >= page; step /= 2)
		if (step < start && ShmemAddrIsValid((void *) (start - step)))
			start -= step;
	return (char *) start;
}

static void
map_view(void)
{
	char *segment = find_segment_start();
	struct rlimit address_space;

	buffers_offset = BufferBlocks - segment;
	view_size = TYPEALIGN_DOWN(TD_HUGE_PAGE, buffers_offset + (size_t) NBuffers * BLCKSZ);
	if (huge_pages != HUGE_PAGES_TRY || shared_memory_type != SHMEM_TYPE_MMAP)
		return;
	if ((uintptr_t) segment % TD_HUGE_PAGE == 0)
	{
		view = segment;
		return;
	}
	if (getrlimit(RLIMIT_AS, &address_space) != 0 || address_space.rlim_cur != RLIM_INFINITY)
		return;

	char *space = td_hugepage_reserve(view_size);

	if (space == NULL)
		return;

	/* From a size of zero, this duplicates a shared mapping. */
	if (mremap(segment, 0, view_size, MREMAP_MAYMOVE | MREMAP_FIXED, space) == MAP_FAILED)
	{
		munmap(space, view_size);
		return;
	}
	madvise(space, view_size, MADV_DONTDUMP);
	view = space;
	is_second_mapping = true;
}
#endif

static void
create_view(void)
{
	bool found;

	if (previous_startup_hook)
		previous_startup_hook();
	states = memset(ShmemInitStruct("tdext buffer view", states_size(), &found), 0, states_size());

	/* After a crash the logger lives on, and its view would keep the old segment's memory. */
	if (is_second_mapping)
	{
		td_hugepage_discard(view, view_size);
		munmap(view, view_size);
	}
	view = NULL;
	is_second_mapping = false;
#ifdef MREMAP_FIXED
	map_view();
#endif
}

void
td_view_init(void)
{
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_states;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = create_view;
}

Page
td_view_page(Buffer buffer)
{
	size_t offset = buffers_offset + (size_t) (buffer - 1) * BLCKSZ;

	if (view == NULL || BufferIsLocal(buffer) || offset + BLCKSZ > view_size)
		return BufferGetPage(buffer);

	volatile uint8 *state = &states[offset / TD_HUGE_PAGE - buffers_offset / TD_HUGE_PAGE];
	uint8 attempts = *state;

	if (unlikely(attempts < MOST_ATTEMPTS))
		*state = td_hugepage_collapse(view + TYPEALIGN_DOWN(TD_HUGE_PAGE, offset)) ? IS_HUGE
																				   : attempts + 1;
	return *state == IS_HUGE ? view + offset : BufferGetPage(buffer);
}
