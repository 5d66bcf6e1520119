/*
 * One process's hash table of groups.
 *
 * Groups are numbered in the order in which they appear, and their rows are one array.  A row
 * starts with 32 bits of its hash, and then holds the keys and the accumulators.
 */
#ifndef TD_EXEC_GROUP_TABLE_H
#define TD_EXEC_GROUP_TABLE_H

#include "src/exec/group/aggregate.h"
#include "src/exec/operator.h"

#define TD_MOST_GROUPS (1U << 28)

typedef struct TdGroupTable
{
	TdRowLayout *layout;
	int key_count;
	TdKeyOps **keys;
	TdAggregates *aggregates;
	TdMemory *memory;

	char *rows;
	uint32 count;
	uint32 capacity; /* a power of two */
	uint32 allocated;
	uint32 *slots; /* each is 0, or a salt from the hash above a group's number plus one */
	bool slots_used;
	bool many_are_new; /* as they were in the last batch */
	char *empty_row;

	MemoryContext overflow; /* long keys, and what the states refer to */
	char *text_next;
	size_t text_left;
	int64 overflow_charged;
} TdGroupTable;

/* An empty table for a group spool, with room for a batch. */
extern TdGroupTable *td_group_table_create(const TdSite *site, bool *has_nulls);
extern void td_group_table_free(TdGroupTable *table);

/* Empties the table, and limits its capacity, but not the memory that it holds. */
extern void td_group_table_clear(TdGroupTable *table, uint32 most);

/* Raises the capacity to a power of two. */
extern void td_group_table_grow(TdGroupTable *table, uint32 capacity);

/* The bytes that the table would hold with that capacity.  Brings the memory account up to date. */
extern size_t td_group_table_size(TdGroupTable *table, uint32 capacity);

/* Sets the group of each row, adding those that are new.  There must be room for all rows. */
extern void td_group_table_find(TdGroupTable *table, const TdCells *keys, const uint32 *hashes,
								int count, uint32 *groups, TdArena *arena);

/* The same, but each row becomes a new group.  Not to be mixed with finding, until cleared. */
extern void td_group_table_append(TdGroupTable *table, const TdCells *keys, const uint32 *hashes,
								  int count, uint32 *groups);

static inline char *
td_group_table_row(const TdGroupTable *table, uint32 group)
{
	return table->rows + (size_t) group * table->layout->width;
}

static inline uint32
td_group_hash(const char *row)
{
	return *(const uint32 *) row;
}

#endif
