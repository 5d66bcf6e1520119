/*
 * One process's hash table of groups.
 *
 * A batch is looked up in passes, so that its cache misses overlap: find a slot with the same salt
 * for each row, then compare keys column by column, and repeat for the few rows that differ.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "src/exec/group/table.h"

#define FIRST_CAPACITY (2 * TD_BATCH_ROWS)
#define TEXT_CHUNK ((size_t) 32 * 1024)

#define SLOTS_PER_GROUP 4

static size_t
slot_bytes(uint32 capacity)
{
	return (size_t) capacity * SLOTS_PER_GROUP * sizeof(uint32);
}

static inline uint32
slot_mask_of(const TdGroupTable *table)
{
	return table->capacity * SLOTS_PER_GROUP - 1;
}

static inline uint32
group_mask_of(const TdGroupTable *table)
{
	return table->capacity * 2 - 1;
}

/* The hash is mixed again, since its top bits are alike within a partition. */
static inline uint32
salt_of(uint32 hash, uint32 group_mask)
{
	return hash * 0x9e3779b1U & ~group_mask;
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

	uint32 *slots = memset(table->slots, 0, slot_bytes(capacity));
	uint32 mask = slot_mask_of(table);

	for (uint32 group = 0; group < table->count; group++)
	{
		uint32 hash = td_group_hash(td_group_table_row(table, group));
		uint32 slot = hash & mask;

		if (group % (64 * TD_BATCH_ROWS) == 0)
			CHECK_FOR_INTERRUPTS();
		if (group + TD_PREFETCH_ROWS < table->count)
			__builtin_prefetch(
				&slots[td_group_hash(td_group_table_row(table, group + TD_PREFETCH_ROWS)) & mask]);
		while (slots[slot] != 0)
			slot = (slot + 1) & mask;
		slots[slot] = salt_of(hash, group_mask_of(table)) | (group + 1);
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
	const TdRowLayout *layout = table->layout;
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

/* The state of a lookup. */
typedef struct Lookup
{
	const uint32 *hashes;
	uint32 *groups;
	uint32 *slots; /* for each row, the slot to try or just tried */
	TdRow *pending;
	int pending_count;
	TdRow *fresh; /* rows that have become groups in this pass */
	int fresh_count;
	TdRow *met; /* rows that have met their salt in this pass */
	int met_count;
} Lookup;

/* Tries the first slot of every row without a branch, which settles most rows of known groups. */
static void
try_first_slots(const TdGroupTable *table, Lookup *lookup, int count)
{
	const Lookup in = *lookup;
	const uint32 *slots = table->slots;
	uint32 slot_mask = slot_mask_of(table);
	uint32 group_mask = group_mask_of(table);
	int pending = 0;
	int met = 0;

	for (int i = 0; i < count; i++)
		in.slots[i] = in.hashes[i] & slot_mask;

	for (int i = 0; i < count; i++)
	{
		uint32 group = (slots[in.slots[i]] ^ salt_of(in.hashes[i], group_mask)) - 1;
		bool hit = group < group_mask;

		if (i + TD_PREFETCH_ROWS < count)
			__builtin_prefetch(&slots[in.slots[i + TD_PREFETCH_ROWS]]);
		in.groups[i] = group;
		in.met[met] = in.pending[pending] = i;
		met += hit;
		pending += !hit;
	}
	lookup->met_count = met;
	lookup->pending_count = pending;
}

/* The same for a batch with many new groups: a row also takes its first slot if that is empty. */
static void
claim_first_slots(TdGroupTable *table, Lookup *lookup, int count)
{
	const uint32 *restrict hashes = lookup->hashes;
	uint32 *restrict groups = lookup->groups;
	uint32 *restrict slots = table->slots;
	uint32 slot_mask = slot_mask_of(table);
	uint32 group_mask = group_mask_of(table);
	uint32 taken = table->count;
	bool is_fresh[TD_BATCH_ROWS];
	bool is_met[TD_BATCH_ROWS];
	bool is_pending[TD_BATCH_ROWS];

	for (int i = 0; i < count; i++)
	{
		uint32 *slot = &slots[hashes[i] & slot_mask];
		uint32 salt = salt_of(hashes[i], group_mask);
		uint32 empty = *slot == 0;

		if (i + TD_PREFETCH_ROWS < count)
			__builtin_prefetch(&slots[hashes[i + TD_PREFETCH_ROWS] & slot_mask], 1);
		taken += empty;
		*slot |= (salt | taken) & -empty;
		groups[i] = (*slot ^ salt) - 1;
		is_fresh[i] = empty;
	}
	for (int i = 0; i < count; i++)
	{
		lookup->slots[i] = hashes[i];
		is_pending[i] = groups[i] >= group_mask;
		is_met[i] = !(is_pending[i] | is_fresh[i]);
	}
	lookup->fresh_count = td_rows_from_flags(is_fresh, count, lookup->fresh);
	lookup->met_count = td_rows_from_flags(is_met, count, lookup->met);
	lookup->pending_count = td_rows_from_flags(is_pending, count, lookup->pending);
}

/* Takes each pending row to its salt or to an empty slot. */
static void
probe_pending(TdGroupTable *table, Lookup *lookup)
{
	const Lookup in = *lookup;
	uint32 *slots = table->slots;
	uint32 slot_mask = slot_mask_of(table);
	uint32 group_mask = group_mask_of(table);
	uint32 first_fresh = table->count;
	int fresh = in.fresh_count;
	int met = in.met_count;

	for (int i = 0; i < in.pending_count; i++)
	{
		int row = in.pending[i];
		uint32 salt = salt_of(in.hashes[row], group_mask);
		uint32 slot = in.slots[row] & slot_mask;

		while (slots[slot] != 0 && (slots[slot] ^ salt) > group_mask)
			slot = (slot + 1) & slot_mask;
		if (slots[slot] == 0)
		{
			slots[slot] = salt | (first_fresh + fresh + 1);
			in.fresh[fresh++] = row;
		}
		else
			in.met[met++] = row;
		in.groups[row] = (slots[slot] & group_mask) - 1;
		in.slots[row] = slot;
	}
	lookup->fresh_count = fresh;
	lookup->met_count = met;
}

/* Makes the rows that met another key pending again. */
static void
check_met_rows(const TdGroupTable *table, const TdCells *keys, Lookup *lookup)
{
	char *rows[TD_BATCH_ROWS];
	bool differs[TD_BATCH_ROWS];
	size_t width = table->layout->width;
	int count = lookup->met_count;

	for (int i = 0; i < count; i++)
		rows[i] = table->rows + lookup->groups[lookup->met[i]] * width;

	memset(differs, false, count);
	for (int key = 0; key < table->key_count; key++)
		td_layout_compare(table->layout, key, table->keys[key], keys[key], lookup->met, rows, count,
						  differs);

	lookup->fresh_count = lookup->met_count = 0;
	lookup->pending_count = td_rows_from_flags(differs, count, lookup->pending);
	for (int i = 0; i < lookup->pending_count; i++)
	{
		lookup->pending[i] = lookup->met[lookup->pending[i]];
		lookup->slots[lookup->pending[i]]++;
	}
}

void
td_group_table_find(TdGroupTable *table, const TdCells *keys, const uint32 *hashes, int count,
					uint32 *groups, TdArena *arena)
{
	Lookup lookup = {.hashes = hashes,
					 .groups = groups,
					 .slots = td_arena_array(arena, uint32, count),
					 .pending = td_arena_array(arena, TdRow, count + 8),
					 .fresh = td_arena_array(arena, TdRow, count + 8),
					 .met = td_arena_array(arena, TdRow, count + 8)};
	uint32 known = table->count;

	Assert(table->count + count <= table->capacity);
	table->slots_used = true;
	if (table->many_are_new)
		claim_first_slots(table, &lookup, count);
	else
		try_first_slots(table, &lookup, count);
	do
	{
		CHECK_FOR_INTERRUPTS();
		probe_pending(table, &lookup);
		add_groups(table, keys, hashes, lookup.fresh, lookup.fresh_count);
		check_met_rows(table, keys, &lookup);
	} while (lookup.pending_count > 0);
	table->many_are_new = table->count - known > (uint32) count / 8;
}
