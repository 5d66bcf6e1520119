/*
 * The hash table of a join: an array of chains over rows that stay in their pages.
 */
#ifndef TD_EXEC_JOIN_TABLE_H
#define TD_EXEC_JOIN_TABLE_H

#include "src/exec/join/shape.h"

/* Left rows, each with a right row.  The arrays have room for a batch. */
typedef struct TdPairs
{
	TdRow *left;
	char **right;
	int count;
} TdPairs;

/* The most that the slots for so many rows take. */
static inline size_t
td_join_table_size(int64 rows)
{
	return (size_t) rows * 3 * sizeof(uint64);
}

/* An empty table for so many rows; `range` is that of the key if it is one integer, or NULL. */
extern void td_join_table_init(TdJoinTable *table, int64 rows, const TdJoinKeyState *range,
							   TdMemory *memory);

/* Inserts consecutive rows, but for those with a null key.  `alone`: no other process does so too.
 */
extern void td_join_table_insert(TdJoinTable *shared, const TdJoinShape *shape, char *rows,
								 int count, bool alone);

/*
 * Pairs each left row that is not flagged in `skip`, which may be NULL, with the head of the chain
 * in which its matches are, if there may be any.  A direct table needs no hashes.
 */
extern void td_join_table_heads(const TdJoinTable *table, const TdCells *keys, const uint64 *hashes,
								const bool *skip, int count, TdPairs *heads);

#endif
