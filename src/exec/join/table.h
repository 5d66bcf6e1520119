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

/* A table for so many rows; `range` is that of the key if it is one integer, or NULL. */
extern void td_join_table_init(TdJoinTable *table, int64 rows, const TdJoinKeyState *range,
							   TdMemory *memory);

/* Each stretch of a new table must be cleared, by any process, before rows are inserted. */
extern int64 td_join_table_stretches(const TdJoinTable *table);
extern void td_join_table_clear(const TdJoinTable *table, int64 stretch);

/* Inserts the consecutive rows whose keys are not null; `alone` if no other process inserts. */
extern void td_join_table_insert(TdJoinTable *shared, const TdJoinShape *shape, char *rows,
								 int count, bool alone);

/*
 * Pairs each left row that is not flagged in `skip`, which may be NULL, with the head of the chain
 * in which its matches are, if there may be any.  A direct table needs no hashes.
 */
extern void td_join_table_heads(const TdJoinTable *table, const TdCells *keys, const uint64 *hashes,
								const bool *skip, int count, TdPairs *heads);

#endif
