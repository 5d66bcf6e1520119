/*
 * Dictionaries for the string columns of a join table.
 *
 * A dimension's names are then as cheap to group by and to test, after the join, as those that a
 * container has encoded.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"

#include "src/exec/join/dictionary.h"

#define MOST_ENTRIES 8192

/* How often a row must be expected in the output to pay for encoding it. */
#define FEWEST_REPEATS 3

/* Shared.  Entry 0 stands for NULL. */
typedef struct TdJoinDictionary
{
	slock_t lock; /* for adding; lookups need none */
	bool overflowed;
	uint32 mask;
	volatile TdRow *slots;
	int count;
	TdText *entries;
	bool *entry_nulls;
} TdJoinDictionary;

void
td_join_dictionary_plan(TdJoinShape *shape, const TdJoinSpool *spool)
{
	TdRowLayout *layout = shape->layout;
	double rows = spool->spool.base.rows;

	shape->codes_at = palloc0(layout->column_count * sizeof(int));
	shape->dictionary_ids = palloc(layout->column_count * sizeof(uint64));
	if (shape->probe->base.rows < FEWEST_REPEATS * rows)
		return;
	for (int i = 0, next = 0; i < layout->column_count; i++)
	{
		if (layout->types[i].kind != TD_KIND_TEXT || i < shape->key_count)
			continue;
		if (next % sizeof(uint64) == 0)
			next = td_layout_add_field(layout, sizeof(uint64), false);
		shape->codes_at[i] = next;
		shape->dictionary_ids[i] = td_vector_new_dictionary_id();
		next += sizeof(TdRow);
	}
}

void
td_join_dictionary_create(const TdJoinShape *shape)
{
	uint32 most = Min(shape->state->rows->rows + 1, MOST_ENTRIES);

	for (int i = 0; i < shape->layout->column_count; i++)
	{
		if (shape->codes_at[i] == 0)
			continue;

		TdJoinDictionary *dictionary =
			td_memory_alloc_small(shape->memory, sizeof(TdJoinDictionary));

		SpinLockInit(&dictionary->lock);
		dictionary->mask = pg_nextpower2_32(4 * most) - 1;
		dictionary->slots =
			td_memory_alloc_small(shape->memory, (dictionary->mask + 1) * sizeof(TdRow));
		dictionary->entries = td_memory_alloc_small(shape->memory, most * sizeof(TdText));
		dictionary->entry_nulls = td_memory_alloc_small(shape->memory, most + TD_ARENA_SLACK);
		dictionary->entry_nulls[dictionary->count++] = true;
		shape->state->dictionaries[i] = dictionary;
	}
}

/* Takes an empty slot, unless another process has just done so.  False if the dictionary is full.
 */
static bool
add_entry(TdJoinDictionary *dictionary, uint32 slot, const TdText *text)
{
	SpinLockAcquire(&dictionary->lock);
	dictionary->overflowed |= dictionary->count == MOST_ENTRIES;
	if (dictionary->slots[slot] == 0 && !dictionary->overflowed)
	{
		dictionary->entries[dictionary->count] = *text;
		pg_write_barrier();
		dictionary->slots[slot] = dictionary->count++;
	}
	SpinLockRelease(&dictionary->lock);
	return !dictionary->overflowed;
}

/* The code of a text, which is added if new; 0 if the dictionary is full. */
static TdRow
encode(TdJoinDictionary *dictionary, const TdText *text)
{
	uint32 hash = hash_bytes((const unsigned char *) td_text_data(text), (int) text->length);

	for (uint32 slot = hash & dictionary->mask;; slot = (slot + 1) & dictionary->mask)
	{
		if (dictionary->slots[slot] == 0 && !add_entry(dictionary, slot, text))
			return 0;

		TdRow code = dictionary->slots[slot];

		pg_read_barrier();
		if (td_text_identical(&dictionary->entries[code], text))
			return code;
	}
}

void
td_join_dictionary_add(const TdJoinShape *shape, char *rows, int count)
{
	const TdRowLayout *layout = shape->layout;

	for (int place = 0; place < layout->column_count; place++)
	{
		TdJoinDictionary *dictionary = shape->state->dictionaries[place];

		for (int i = 0; i < count && dictionary != NULL && !dictionary->overflowed; i++)
		{
			char *row = rows + (size_t) i * layout->width;

			*(TdRow *) (row + shape->codes_at[place]) =
				row[layout->flags + place]
					? 0
					: encode(dictionary, (TdText *) (row + layout->offsets[place]));
		}
	}
}

const TdVector *
td_join_dictionary_vector(const TdJoinShape *shape, int place, char *const *rows, int count,
						  TdArena *arena)
{
	const TdJoinDictionary *dictionary = shape->state->dictionaries[place];

	if (dictionary == NULL || dictionary->overflowed)
		return td_layout_vector(shape->layout, place, rows, count, arena);

	TdVector *vector = td_vector_wrap(TD_KIND_TEXT, dictionary->entries, count, arena);
	TdRow *restrict codes = td_arena_array(arena, TdRow, count);
	size_t offset = shape->codes_at[place];

	for (int i = 0; i < count; i++)
	{
		td_layout_prefetch(rows, i, count, offset);
		codes[i] = *(const TdRow *) (rows[i] + offset);
	}
	if (shape->layout->has_nulls[place])
	{
		bool *restrict nulls = td_arena_array(arena, bool, count);

		for (int i = 0; i < count; i++)
			nulls[i] = codes[i] == 0;
		vector->nulls = nulls;
	}
	vector->form = TD_FORM_DICTIONARY;
	vector->codes = codes;
	vector->entry_nulls = dictionary->entry_nulls;
	vector->entries = dictionary->count;
	vector->dictionary_id = shape->dictionary_ids[place];
	return vector;
}
