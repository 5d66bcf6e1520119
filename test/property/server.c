/*
 * Stand-ins for the server's memory contexts, errors and catalog.  Each allocation is malloc's
 * own, so that a sanitizer sees its bounds.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "fmgr.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "test/property/server.h"

typedef struct Allocation
{
	struct Allocation *next;
	struct Allocation **link; /* what points here */
	MemoryContext context;
	Size size;
} Allocation;

jmp_buf *test_error_target;
Size test_allocation_limit = MaxAllocSize;
MemoryContext CurrentMemoryContext;
volatile sig_atomic_t InterruptPending;

static Allocation *allocations;

void
test_raise(const char *problem)
{
	if (test_error_target != NULL)
		longjmp(*test_error_target, 1);
	fprintf(stderr, "unexpected error: %s\n", problem);
	abort();
}

void *
MemoryContextAlloc(MemoryContext context, Size size)
{
	Allocation *allocation =
		size > test_allocation_limit ? NULL : malloc(sizeof(Allocation) + size);

	if (allocation == NULL)
		test_raise("out of memory");
	*allocation = (Allocation){allocations, &allocations, context, size};
	if (allocations != NULL)
		allocations->link = &allocation->next;
	allocations = allocation;
	return allocation + 1;
}

void *
palloc(Size size)
{
	return MemoryContextAlloc(CurrentMemoryContext, size);
}

void *
palloc0(Size size)
{
	return memset(palloc(size), 0, size);
}

void
pfree(void *pointer)
{
	Allocation *allocation = (Allocation *) pointer - 1;

	*allocation->link = allocation->next;
	if (allocation->next != NULL)
		allocation->next->link = allocation->link;
	free(allocation);
}

void *
repalloc(void *pointer, Size size)
{
	Allocation *old = (Allocation *) pointer - 1;
	void *moved = memcpy(MemoryContextAlloc(old->context, size), pointer, Min(size, old->size));

	pfree(pointer);
	return moved;
}

MemoryContext
AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size minContextSize,
							  Size initBlockSize, Size maxBlockSize)
{
	return palloc0(sizeof(MemoryContextData));
}

void
MemoryContextReset(MemoryContext context)
{
	for (Allocation *allocation = allocations, *next; allocation != NULL; allocation = next)
	{
		next = allocation->next;
		if (allocation->context == context)
			pfree(allocation + 1);
	}
}

void
test_reset_memory(void)
{
	while (allocations != NULL)
		pfree(allocations + 1);
	CurrentMemoryContext = NULL;
}

bool
errstart(int elevel, const char *domain)
{
	test_raise("ereport");
}

bool
errstart_cold(int elevel, const char *domain)
{
	test_raise("ereport");
}

/* Only the linker needs these: no test reaches them. */
#define UNREACHED(name)                                                                            \
	void unreached_##name(void) __asm__(#name);                                                    \
	void unreached_##name(void)                                                                    \
	{                                                                                              \
		fprintf(stderr, "%s was called\n", #name);                                                 \
		abort();                                                                                   \
	}

UNREACHED(errcode)
UNREACHED(errmsg)
UNREACHED(errmsg_internal)
UNREACHED(errfinish)
UNREACHED(pvsnprintf)
UNREACHED(getBaseType)
UNREACHED(toast_raw_datum_size)
UNREACHED(ProcessInterrupts)
UNREACHED(ExceptionalCondition)

struct varlena *
pg_detoast_datum_packed(struct varlena *datum)
{
	return datum;
}

Datum
getmissingattr(TupleDesc tupleDesc, int attnum, bool *isnull)
{
	*isnull = true;
	return 0;
}
