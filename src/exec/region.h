/*
 * The address range from which all queries of the server take their memory.
 */
#ifndef TD_EXEC_REGION_H
#define TD_EXEC_REGION_H

#include "src/exec/memory.h"

/* Allocations that are freed together.  All zero is an empty list. */
typedef struct TdRegionList
{
	uint32 first;
} TdRegionList;

extern void td_region_init(void);

/* What td_machine_memory() said when the server started, or its address space if that is less. */
extern size_t td_region_machine_memory(void);

/* Notes that queries have begun or, if negative, ended. */
extern void td_region_count_queries(int change);

/* The largest budget that the server can afford a query now: an equal share, once memory is scarce.
 */
extern size_t td_region_allowance(void);

/* For LWLocks that live in query memory. */
extern int td_region_lock_tranche(void);

/*
 * The size is a multiple of TD_MEMORY_BLOCK.  Raises an error when the machine has no memory.  An
 * allocation of more than a huge page can be canceled, and is then in the list.
 */
extern void *td_region_alloc(TdRegionList *list, size_t size);

/* These never raise an error.  The first returns the size of the allocation. */
extern size_t td_region_free(TdRegionList *list, void *pointer);
extern void td_region_free_all(TdRegionList *list);

/* Gives free memory beyond tdext.retained_memory back to the operating system. */
extern void td_region_trim(void);

#endif
