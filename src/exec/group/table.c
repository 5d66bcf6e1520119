/*
 * One process's hash table of groups.
 *
 * A batch is looked up in passes, so that its cache misses overlap: find a slot with the same hash
 * for each row, then compare keys column by column, and repeat for the few rows that differ.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "src/exec/group/table.h"

#define FIRST_CAPACITY (2 * TD_BATCH_ROWS)
#define TEXT_CHUNK ((size_t) 32 * 1024)

/* Slots beyond this many are not expected in the cache. */
#define CACHED_SLOTS 32768
#define PREFETCH_DISTANCE 24

static size_t
slot_bytes(uint32 capacity)
{
	return (size_t) capacity * 2 * sizeof(uint64);
}

static void
allocate(TdGroupTable *table, uint32 capacity)
{
	char *rows = td_memory_alloc(table->memory, (size_t) capacity * table->layout->width);

	if (table->rows != NULL)
	{
		memcpy(rows, table->rows, (size_t) table->count * table->layout->width);
		td_group_table_free(table);
	}
	table->rows = rows;
	table->slots = td_memory_alloc(table->memory, slot_bytes(capacity));
	table->allocated = capacity;
}

TdGroupTable *
td_group_table_create(const TdSite *site, bool *has_nulls)
{
	const TdGroupSpool *spool = (const TdGroupSpool *) site->node;
	TdGroupTable *table = palloc0(sizeof(TdGroupTable));
	int key_count = list_length(spool->keys);
	TdType *types = palloc(key_count * sizeof(TdType));

	table->key_count = key_count;
	table->keys = palloc(key_count * sizeof(TdKeyOps *));
	for (int i = 0; i < key_count; i++)
	{
		const TdHashKey *key = list_nth(spool->keys, i);

		td_type_init(&types[i], exprType((Node *) key->expr), exprTypmod((Node *) key->expr));
		table->keys[i] = td_key_create(key->equality, key->collation, &types[i], &types[i]);
		types[i] = table->keys[i]->type;
	}
	table->memory = site->memory;
	table->overflow = AllocSetContextCreate(CurrentMemoryContext, "tdext groups", 0,
											ALLOCSET_DEFAULT_INITSIZE, 256 * 1024);
	table->layout = td_layout_create(sizeof(uint32), types, key_count, has_nulls);
	table->aggregates = td_aggregates_create(spool->aggregates, table->layout, table->overflow);
	table->empty_row = palloc0(table->layout->width);
	td_aggregates_init_row(table->aggregates, table->empty_row);
	td_group_table_grow(table, key_count > 0 ? FIRST_CAPACITY : 1);
	return table;
}

void
td_group_table_free(TdGroupTable *table)
{
	td_memory_free(table->memory, table->rows);
	td_memory_free(table->memory, table->slots);
	td_memory_charge(table->memory, -table->overflow_charged);
	table->overflow_charged = 0;
}

void
td_group_table_clear(TdGroupTable *table, uint32 most)
{
	table->count = 0;
	table->capacity = Min(table->capacity, Max(most, FIRST_CAPACITY));
	if (table->slots_used)
		memset(table->slots, 0, slot_bytes(table->capacity));
	table->slots_used = false;
	table->text_left = 0;
	MemoryContextReset(table->overflow);
}

void
td_group_table_grow(TdGroupTable *table, uint32 capacity)
{
	if (capacity > table->allocated)
		allocate(table, capacity);
	table->capacity = capacity;

	uint64 *slots = memset(table->slots, 0, slot_bytes(capacity));
	uint32 mask = capacity * 2 - 1;

	for (uint32 group = 0; group < table->count; group++)
	{
		uint32 hash = td_group_hash(td_group_table_row(table, group));
		uint32 slot = hash & mask;

		if (group % (64 * TD_BATCH_ROWS) == 0)
			CHECK_FOR_INTERRUPTS();
		if (group + PREFETCH_DISTANCE < table->count)
			__builtin_prefetch(
				&slots[td_group_hash(td_group_table_row(table, group + PREFETCH_DISTANCE)) & mask]);
		while (slots[slot] != 0)
			slot = (slot + 1) & mask;
		slots[slot] = (uint64) hash << 32 | (group + 1);
	}
}

size_t
td_group_table_size(TdGroupTable *table, uint32 capacity)
{
	int64 overflow = (int64) MemoryContextMemAllocated(table->overflow, true);

	if (overflow != table->overflow_charged)
		td_memory_charge(table->memory, overflow - table->overflow_charged);
	table->overflow_charged = overflow;
	return (size_t) capacity * table->layout->width + slot_bytes(capacity) + overflow;
}

static const char *
keep_bytes(TdGroupTable *table, const char *bytes, size_t length)
{
	if (length > TEXT_CHUNK / 4)
		return memcpy(MemoryContextAlloc(table->overflow, length), bytes, length);
	if (length > table->text_left)
	{
		table->text_next = MemoryContextAlloc(table->overflow, TEXT_CHUNK);
		table->text_left = TEXT_CHUNK;
	}

	char *copy = memcpy(table->text_next, bytes, length);

	table->text_next += length;
	table->text_left -= length;
	return copy;
}

/* Fills in the next `count` rows from the picked rows of a batch, or from its first if NULL. */
static void
add_groups(TdGroupTable *table, const TdCells *keys, const uint32 *hashes, const TdRow *picks,
		   int count)
{
	const TdLayout *layout = table->layout;
	size_t width = layout->width;
	char *rows = td_group_table_row(table, table->count);

	if (count == 0)
		return;
	table->count += count;
	memcpy(rows, table->empty_row, width);
	for (int done = 1; done < count; done *= 2)
		memcpy(rows + done * width, rows, Min(done, count - done) * width);
	for (int i = 0; i < count; i++)
		*(uint32 *) (rows + i * width) = hashes[picks != NULL ? picks[i] : i];

	for (int key = 0; key < table->key_count; key++)
	{
		td_layout_scatter(layout, key, keys[key], picks, count, rows);
		for (int i = 0; i < count && layout->types[key].cell_size == sizeof(TdText); i++)
		{
			TdText *text = (TdText *) (rows + i * width + layout->offsets[key]);

			if (!td_text_is_inline(text))
				text->pointer = keep_bytes(table, text->pointer, text->length);
		}
	}
}

void
td_group_table_append(TdGroupTable *table, const TdCells *keys, const uint32 *hashes, int count,
					  uint32 *groups)
{
	uint32 first = table->count;

	for (int i = 0; i < count; i++)
		groups[i] = first + i;
	add_groups(table, keys, hashes, NULL, count);
}

/* The state of a lookup: which rows are pending, and which of those met their hash in this pass. */
typedef struct Lookup
{
	const uint32 *hashes;
	uint32 *groups;
	uint32 *slots; /* where each row goes on */
	TdRow *fresh;
	int fresh_count;
	TdRow *met;
	char **met_rows;
	int met_count;
} Lookup;

static pg_attribute_always_inline void
probe_slots(TdGroupTable *table, Lookup *lookup, const TdRow *pending, int count, bool large)
{
	const Lookup in = *lookup;
	uint64 *slots = table->slots;
	char *rows = table->rows;
	size_t width = table->layout->width;
	uint32 mask = table->capacity * 2 - 1;
	uint32 next_group = table->count;
	int fresh = 0;
	int met = 0;

	for (int i = 0; i < count; i++)
	{
		int row = pending != NULL ? pending[i] : i;
		uint32 hash = in.hashes[row];
		uint32 slot = (pending != NULL ? in.slots[row] : hash) & mask;
		uint64 entry;

		if (large && i + PREFETCH_DISTANCE < count)
			__builtin_prefetch(&slots[in.hashes[i + PREFETCH_DISTANCE] & mask]);

		/* One test, so that new and known groups in any mixture take the same branch. */
		while (entry = slots[slot],
			   unlikely(Min((uint32) entry, (uint32) (entry >> 32) ^ hash) != 0))
			slot = (slot + 1) & mask;

		bool is_new = entry == 0;
		uint32 group = (uint32) entry - 1 + ((next_group + 1) & -(uint32) is_new);

		slots[slot] = (uint64) hash << 32 | (group + 1);
		next_group += is_new;
		in.groups[row] = group;
		in.slots[row] = slot + 1;
		in.fresh[fresh] = in.met[met] = row;
		in.met_rows[met] = rows + group * width;
		if (large)
			__builtin_prefetch(rows + group * width);
		fresh += is_new;
		met += !is_new;
	}
	lookup->fresh_count = fresh;
	lookup->met_count = met;
}

void
td_group_table_find(TdGroupTable *table, const TdCells *keys, const uint32 *hashes, int count,
					uint32 *groups, TdArena *arena)
{
	Lookup lookup = {.hashes = hashes,
					 .groups = groups,
					 .slots = td_arena_array(arena, uint32, count),
					 .fresh = td_arena_array(arena, TdRow, count),
					 .met = td_arena_array(arena, TdRow, count),
					 .met_rows = td_arena_array(arena, char *, count)};
	TdRow *pending = td_arena_array(arena, TdRow, count + 8);
	bool *differs = td_arena_array(arena, bool, count);

	Assert(table->count + count <= table->capacity);
	table->slots_used = true;
	if (table->capacity * 2 > CACHED_SLOTS)
		probe_slots(table, &lookup, NULL, count, true);
	else
		probe_slots(table, &lookup, NULL, count, false);

	for (;;)
	{
		add_groups(table, keys, hashes, lookup.fresh, lookup.fresh_count);
		memset(differs, false, lookup.met_count);
		for (int key = 0; key < table->key_count; key++)
			td_layout_compare(table->layout, key, table->keys[key], keys[key], lookup.met,
							  lookup.met_rows, lookup.met_count, differs);
		if (memchr(differs, true, lookup.met_count) == NULL)
			return;

		CHECK_FOR_INTERRUPTS();
		count = td_rows_from_flags(differs, lookup.met_count, pending);
		for (int i = 0; i < count; i++)
			pending[i] = lookup.met[pending[i]];
		probe_slots(table, &lookup, pending, count, false);
	}
}
