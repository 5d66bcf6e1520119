/*
 * Memory for the vectors of one batch.
 *
 * An arena hands out the same cache-warm addresses for every batch.  Whoever drives a stage of a
 * pipeline owns one and resets it before each batch; every vector made from it dies then.
 */
#ifndef TD_VECTOR_ARENA_H
#define TD_VECTOR_ARENA_H

/* Kernels may read, and write, this many bytes past the end of an arena allocation's request. */
#define TD_ARENA_SLACK 32

typedef struct TdArena
{
	char *next;
	char *end;
	MemoryContext context; /* for palloc and fmgr calls; emptied with the arena */
	MemoryContext home;
	struct TdArenaBlock *first;
	struct TdArenaBlock *current;
} TdArena;

/* The arena lives in CurrentMemoryContext, and goes with it. */
extern TdArena *td_arena_create(void);
extern void td_arena_reset(TdArena *arena);
extern void *td_arena_grow(TdArena *arena, Size size);

/* Uninitialized, and aligned to 32 bytes. */
static inline void *
td_arena_alloc(TdArena *arena, Size size)
{
	char *start = arena->next;

	size = TYPEALIGN(32, size + TD_ARENA_SLACK);
	if (unlikely(size > (Size) (arena->end - start)))
		return td_arena_grow(arena, size);
	arena->next = start + size;
	return start;
}

#define td_arena_array(arena, type, count) ((type *) td_arena_alloc(arena, sizeof(type) * (count)))

#endif
