/*
 * The hash table of a join: an array of chains over rows that stay in their pages.
 *
 * A slot holds the address of its first row, and in the top 16 bits, which addresses leave free, a
 * small Bloom filter of the chain's hashes.  Most keys without a match therefore touch no row.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "src/base/prefetch.h"
#include "src/exec/join/table.h"

#define ADDRESS_BITS 48
#define ADDRESS_MASK ((UINT64CONST(1) << ADDRESS_BITS) - 1)

/* Slots beyond this many are not expected in the cache. */
#define CACHED_SLOTS 65536

#define STRETCH_SLOTS UINT64CONST(131072)

/* Direct addressing may take this many slots for each row, if memory is not short. */
#define DIRECT_SLOTS_PER_ROW 8

/* The low bits choose a partition, and the high bits a slot. */
static inline uint64
tag_of(uint64 hash)
{
	return (UINT64CONST(1) << ADDRESS_BITS << (hash >> 8 & 15)) |
		   (UINT64CONST(1) << ADDRESS_BITS << (hash >> 12 & 15));
}

static inline TdJoinRow *
row_of(uint64 slot)
{
	return (TdJoinRow *) (uintptr_t) (slot & ADDRESS_MASK);
}

void
td_join_table_init(TdJoinTable *table, int64 rows, const TdJoinKeyState *range, TdMemory *memory)
{
	uint64 span = range != NULL ? (uint64) range->max - (uint64) range->min : PG_UINT64_MAX;

	*table = (TdJoinTable){0};
	if (range != NULL && range->min <= range->max &&
		span < Max(DIRECT_SLOTS_PER_ROW * (uint64) rows, CACHED_SLOTS / 2) &&
		(span * sizeof(uint64) < td_join_table_size(rows) ||
		 !td_memory_should_spill(memory, span * sizeof(uint64))))
	{
		table->direct = true;
		table->low = range->min;
		table->size = span + 1;
	}
	else
	{
		table->size =
			pg_nextpower2_64(Max(rows < CACHED_SLOTS / 8 ? 4 * rows : rows + rows / 2, 64));
		table->shift = 64 - pg_leftmost_one_pos64(table->size);
	}

	/* One more, which stays empty, for keys outside the range. */
	table->slots = td_memory_alloc(memory, (table->size + table->direct) * sizeof(uint64));
}

int64
td_join_table_stretches(const TdJoinTable *table)
{
	return (int64) ((table->size + table->direct - 1) / STRETCH_SLOTS + 1);
}

void
td_join_table_clear(const TdJoinTable *table, int64 stretch)
{
	uint64 first = stretch * STRETCH_SLOTS;

	memset(table->slots + first, 0,
		   Min(table->size + table->direct - first, STRETCH_SLOTS) * sizeof(uint64));
}

static bool
has_null_key(const TdJoinShape *shape, const char *row)
{
	for (int i = 0; i < shape->key_count; i++)
		if (row[shape->layout->flags + i] && !shape->nulls_equal[i])
			return true;
	return false;
}

static bool
chain_has_key(const TdJoinShape *shape, const TdJoinRow *chain, const char *row)
{
	const TdRowLayout *layout = shape->layout;

	for (; chain != NULL; chain = chain->next)
	{
		const char *other = (const char *) chain;
		int i = 0;

		while (i < shape->key_count && row[layout->flags + i] == other[layout->flags + i] &&
			   td_key_equal(shape->keys[i], row + layout->offsets[i], other + layout->offsets[i]))
			i++;
		if (i == shape->key_count)
			return true;
	}
	return false;
}

/* Makes the row the head of a chain, and returns what the slot held before. */
static inline uint64
push_row(pg_atomic_uint64 *slot, TdJoinRow *row, uint64 tag, bool alone)
{
	uint64 old = pg_atomic_read_u64(slot);

	for (;;)
	{
		uint64 new = (old & ~ADDRESS_MASK) | tag | (uintptr_t) row;

		row->next = row_of(old);
		if (alone)
			pg_atomic_write_u64(slot, new);
		if (alone || pg_atomic_compare_exchange_u64(slot, &old, new))
			return old;
	}
}

void
td_join_table_insert(TdJoinTable *shared, const TdJoinShape *shape, char *rows, int count,
					 bool alone)
{
	TdJoinTable table = *shared;
	size_t width = shape->layout->width;
	bool check_nulls = shape->keeps_unmatched_right && shape->state->saw_null_key;
	uint64 hashes[TD_BATCH_ROWS];
	uint64 slots[TD_BATCH_ROWS];

	Assert(count <= TD_BATCH_ROWS);
	for (int i = 0; i < count; i++)
	{
		const char *row = rows + i * width;

		hashes[i] = table.direct ? 0 : td_join_row_hash(shape, row);
		slots[i] = table.direct ? *(const uint64 *) (row + shape->layout->offsets[0]) - table.low
								: hashes[i] >> table.shift;
	}
	for (int i = 0; i < count; i++)
	{
		char *row = rows + i * width;

		if (i + TD_PREFETCH_ROWS < count)
		{
			td_prefetch_write(table.slots + Min(slots[i + TD_PREFETCH_ROWS], table.size));
			td_prefetch_write(row + TD_PREFETCH_ROWS * width);
		}
		if (check_nulls && has_null_key(shape, row))
			continue;

		uint64 tag = table.direct ? 0 : tag_of(hashes[i]);
		uint64 old = push_row(&table.slots[slots[i]], (TdJoinRow *) row, tag, alone);

		if (!table.duplicates && (table.direct ? old != 0 : (old & tag) == tag) &&
			(table.direct || chain_has_key(shape, row_of(old), row)))
			shared->duplicates = table.duplicates = true;
	}
}

static pg_attribute_always_inline int
find_heads(const TdJoinTable table, const uint64 *restrict words, const bool *restrict skip,
		   int count, TdRow *restrict left, char **restrict right, bool direct, bool large)
{
	const uint64 *slots = (const uint64 *) table.slots;
	int found = 0;

	for (int i = 0; i < count; i++)
	{
		if (large && i + TD_PREFETCH_ROWS < count)
		{
			uint64 ahead = words[i + TD_PREFETCH_ROWS];

			__builtin_prefetch(
				&slots[direct ? Min(ahead - table.low, table.size) : ahead >> table.shift]);
		}

		uint64 word = words[i];
		uint64 slot = slots[direct ? Min(word - table.low, table.size) : word >> table.shift];
		bool possible = direct ? slot != 0 : (~slot & tag_of(word)) == 0;

		left[found] = i;
		right[found] = (char *) row_of(slot);
		found += possible & !skip[i];
	}
	return found;
}

void
td_join_table_heads(const TdJoinTable *table, const TdCells *keys, const uint64 *hashes,
					const bool *skip, int count, TdPairs *heads)
{
	TdRow *left = heads->left;
	char **right = heads->right;
	bool large = table->size > CACHED_SLOTS;

	if (skip == NULL)
		skip = td_all_false;
	if (table->direct)
		heads->count = large
						   ? find_heads(*table, keys->cells, skip, count, left, right, true, true)
						   : find_heads(*table, keys->cells, skip, count, left, right, true, false);
	else
		heads->count = large ? find_heads(*table, hashes, skip, count, left, right, false, true)
							 : find_heads(*table, hashes, skip, count, left, right, false, false);
}
