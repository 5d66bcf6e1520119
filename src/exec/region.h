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

/* The memory of the machine, or of the server's control group if that is less. */
extern size_t td_region_machine_memory(void);

/* Whether all queries together hold so much that those which can should spill. */
extern bool td_region_is_crowded(void);

/* For LWLocks that live in query memory. */
extern int td_region_lock_tranche(void);

/* The size is a multiple of TD_MEMORY_BLOCK.  Raises an error when the machine has no memory. */
extern void *td_region_alloc(TdRegionList *list, size_t size);

/* These never raise an error.  The first returns the size of the allocation. */
extern size_t td_region_free(TdRegionList *list, void *pointer);
extern void td_region_free_all(TdRegionList *list);

/* Gives free memory beyond tdext.retained_memory back to the operating system. */
extern void td_region_trim(void);

#endif
