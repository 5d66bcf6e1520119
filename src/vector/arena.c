/*
 * A bump allocator whose standard blocks survive a reset.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "src/vector/arena.h"

#define BLOCK_SIZE ((Size) 128 * 1024)

/* Requests above this come from the context that a reset empties. */
#define LARGE_REQUEST (BLOCK_SIZE / 4)

/* Blocks past this many are given back at a reset, so one unusual batch leaves no lasting cost. */
#define KEPT_BLOCKS 16

typedef struct TdArenaBlock
{
	struct TdArenaBlock *next;
	int number;
	char space[BLOCK_SIZE + 32];
} TdArenaBlock;

TdArena *
td_arena_create(void)
{
	TdArena *arena = palloc0(sizeof(TdArena));

	arena->home = CurrentMemoryContext;
	arena->context = AllocSetContextCreate(arena->home, "tdext batch", ALLOCSET_DEFAULT_SIZES);
	return arena;
}

static void
enter_block(TdArena *arena, TdArenaBlock *block)
{
	arena->current = block;
	arena->next = (char *) TYPEALIGN(32, block->space);
	arena->end = arena->next + BLOCK_SIZE;
}

void
td_arena_reset(TdArena *arena)
{
	MemoryContextReset(arena->context);
	if (arena->first != NULL)
		enter_block(arena, arena->first);
}

static TdArenaBlock *
next_block(TdArena *arena)
{
	TdArenaBlock *previous = arena->current;
	int number = previous == NULL ? 0 : previous->number + 1;
	bool kept = number < KEPT_BLOCKS;
	TdArenaBlock *block;

	if (previous != NULL && previous->next != NULL)
		return previous->next;
	block = MemoryContextAlloc(kept ? arena->home : arena->context, sizeof(TdArenaBlock));
	block->next = NULL;
	block->number = number;
	if (previous == NULL)
		arena->first = block;
	else if (kept)
		previous->next = block;
	return block;
}

void *
td_arena_grow(TdArena *arena, Size size)
{
	char *start;

	if (size > LARGE_REQUEST)
		return (void *) TYPEALIGN(32, MemoryContextAllocHuge(arena->context, size + 32));
	enter_block(arena, next_block(arena));
	start = arena->next;
	arena->next += size;
	return start;
}
