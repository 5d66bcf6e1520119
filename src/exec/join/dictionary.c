/*
 * Dictionaries for the string columns of a small join table.
 *
 * A dimension's names are then as cheap to group by and to test, after the join, as those that a
 * container has encoded.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bitutils.h"

#include "src/exec/join/dictionary.h"

#define MOST_ROWS 200000
#define MOST_ENTRIES 8192

/* How often a row must be expected in the output to pay for encoding it. */
#define FEWEST_REPEATS 8

/* Shared.  Entry 0 stands for NULL. */
typedef struct TdJoinDictionary
{
	int count;
	TdText *entries;
	bool *entry_nulls;
} TdJoinDictionary;

void
td_join_dictionary_plan(TdJoinShape *shape, const TdJoinSpool *spool)
{
	TdLayout *layout = shape->layout;
	double rows = spool->spool.base.rows;

	shape->codes_at = palloc0(layout->column_count * sizeof(int));
	shape->dictionary_ids = palloc(layout->column_count * sizeof(uint64));
	if (rows > MOST_ROWS || shape->probe->base.rows < FEWEST_REPEATS * rows)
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

/* The code of a text, which is added if new; 0 if the dictionary is full. */
static TdRow
encode(TdJoinDictionary *dictionary, TdRow *slots, uint32 mask, const TdText *text)
{
	uint32 slot = hash_bytes((const unsigned char *) td_text_data(text), (int) text->length) & mask;

	while (slots[slot] != 0 && !td_text_identical(&dictionary->entries[slots[slot]], text))
		slot = (slot + 1) & mask;
	if (slots[slot] == 0 && dictionary->count < MOST_ENTRIES)
	{
		dictionary->entries[dictionary->count] = *text;
		slots[slot] = dictionary->count++;
	}
	return slots[slot];
}

static TdJoinDictionary *
encode_column(const TdJoinShape *shape, int place)
{
	const TdLayout *layout = shape->layout;
	uint32 most = Min(shape->state->rows->rows + 1, MOST_ENTRIES);
	uint32 mask = pg_nextpower2_32(2 * most) - 1;
	TdRow *slots = palloc0((mask + 1) * sizeof(TdRow));
	TdJoinDictionary *dictionary = td_memory_alloc_small(shape->memory, sizeof(TdJoinDictionary));

	dictionary->entries = td_memory_alloc_small(shape->memory, most * sizeof(TdText));
	dictionary->entry_nulls = td_memory_alloc_small(shape->memory, most + TD_ARENA_SLACK);
	dictionary->entry_nulls[dictionary->count++] = true;
	for (const TdPage *page = shape->state->rows->first; page != NULL; page = page->next)
	{
		for (int i = 0; i < page->count; i++)
		{
			char *row = page->data + (size_t) i * layout->width;
			bool is_null = row[layout->flags + place];
			TdRow code = is_null ? 0
								 : encode(dictionary, slots, mask,
										  (TdText *) (row + layout->offsets[place]));

			if (code == 0 && !is_null)
				return NULL;
			*(TdRow *) (row + shape->codes_at[place]) = code;
		}
	}
	return dictionary;
}

void
td_join_dictionary_build(const TdJoinShape *shape)
{
	for (int i = 0; i < shape->layout->column_count; i++)
		if (shape->codes_at[i] != 0 && shape->state->rows->rows <= MOST_ROWS)
			shape->state->dictionaries[i] = encode_column(shape, i);
}

const TdVector *
td_join_dictionary_vector(const TdJoinShape *shape, int place, char *const *rows, int count,
						  TdArena *arena)
{
	const TdJoinDictionary *dictionary = shape->state->dictionaries[place];

	if (dictionary == NULL)
		return td_layout_vector(shape->layout, place, rows, count, arena);

	TdVector *vector = td_vector_wrap(TD_KIND_TEXT, dictionary->entries, count, arena);
	TdRow *restrict codes = td_arena_array(arena, TdRow, count);
	size_t offset = shape->codes_at[place];

	for (int i = 0; i < count; i++)
		codes[i] = *(const TdRow *) (rows[i] + offset);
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
