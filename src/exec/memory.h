/*
 * Query memory: shared by the processes of a run, at one address in all, and held to one budget.
 *
 * It comes from a region that the postmaster maps, so it needs no room in /dev/shm.  The budget is
 * kept by the operators: one that can spill asks td_memory_should_spill() as it grows.
 */
#ifndef TD_EXEC_MEMORY_H
#define TD_EXEC_MEMORY_H

/* Sizes are rounded up to whole blocks. */
#define TD_MEMORY_BLOCK ((size_t) 64 * 1024)

/* The account of one spool or source.  All that it holds is freed with it, also after an error. */
typedef struct TdMemory TdMemory;

/* Aligned to a block and not zeroed.  Raises an error only if the machine is out of memory. */
extern void *td_memory_alloc(TdMemory *memory, size_t size);
extern void *td_memory_alloc_zero(TdMemory *memory, size_t size);
extern void td_memory_free(TdMemory *memory, void *pointer);

/* A few zeroed bytes, aligned to 16, that stay until the account is freed. */
extern void *td_memory_alloc_small(TdMemory *memory, size_t size);

/* Counts (or, if negative, stops counting) a process's private memory against the budget. */
extern void td_memory_charge(TdMemory *memory, int64 bytes);

/* Whether the query would pass its budget with that much more, and this account should give way. */
extern bool td_memory_should_spill(TdMemory *memory, size_t more);

/* How much one process may use for one task, such as sorting a run or merging a partition. */
extern size_t td_memory_task_limit(TdMemory *memory);

/* Where spilled bytes are: each process appends to its own file of the account; all can read it. */
typedef struct TdSpillAddress
{
	int file;
	int64 offset;
} TdSpillAddress;

/* The bytes are contiguous, so a part may be read by adding to the offset. */
extern TdSpillAddress td_memory_spill(TdMemory *memory, const void *data, size_t size);
extern void td_memory_unspill(TdMemory *memory, TdSpillAddress address, void *data, size_t size);

#endif
