/*
 * Transparent huge pages for shared memory.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "src/base/hugepage.h"

/* Older C libraries lack the name; older kernels refuse the call, which is harmless. */
#if defined(__linux__) && !defined(MADV_COLLAPSE)
#define MADV_COLLAPSE 25
#endif

char *
td_hugepage_reserve(size_t size)
{
	char *space = mmap(NULL, size + TD_HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (space == MAP_FAILED)
		return NULL;

	char *start = (char *) TYPEALIGN(TD_HUGE_PAGE, space);

	if (start > space)
		munmap(space, start - space);
	munmap(start + size, space + TD_HUGE_PAGE - start);
	return start;
}

bool
td_hugepage_collapse(char *start)
{
#ifdef MADV_COLLAPSE
	return madvise(start, TD_HUGE_PAGE, MADV_COLLAPSE) == 0;
#else
	return false;
#endif
}

void
td_hugepage_discard(char *start, size_t size)
{
#ifdef MADV_REMOVE
	madvise(start, size, MADV_REMOVE);
#endif
}
