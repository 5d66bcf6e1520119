/*
 * Transparent huge pages for shared memory.
 *
 * A new process has to map each page of shared memory that it touches, and to unmap it on exit.
 * With huge pages that is one entry for 512.
 */
#ifndef TD_BASE_HUGEPAGE_H
#define TD_BASE_HUGEPAGE_H

#define TD_HUGE_PAGE ((size_t) 2 * 1024 * 1024)

/*
 * Inaccessible address space to map over, or NULL.  It starts on a huge page's boundary, and its
 * size is a multiple of one.
 */
extern char *td_hugepage_reserve(size_t size);

/*
 * Moves the shared memory that is mapped at a boundary, of which something must be resident, into
 * one huge page.  Other processes may use it meanwhile.  False if the kernel does not do so.
 */
extern bool td_hugepage_collapse(char *start);

/* Gives the memory of a shared range back, whoever else has it mapped. */
extern void td_hugepage_discard(char *start, size_t size);

#endif
