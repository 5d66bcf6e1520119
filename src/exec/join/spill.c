/*
 * The left side of a join whose right side has spilled.
 *
 * Left rows are partitioned as the right ones were, and each partition is then joined by one
 * process.  One that is too large is split by further bits of the hash.  When that does not help,
 * because of skew, its right rows are loaded in as many tables as the budget requires, and all its
 * left rows pass each table.
 */
#include "postgres.h"

#include "src/exec/join/spill.h"

/* Splits use the bits between those of the tags and those of the slots. */
#define FIRST_SPLIT_BIT 16
#define MOST_SPLITS 5

/* Rows of both sides whose hashes agree in some bits. */
typedef struct Part
{
	const TdJoinShape *shape;
	TdPageList *left;
	TdPageList *right;
	int splits; /* that led to it */
} Part;

struct TdJoinSpill
{
	const TdJoinShape *shape;
	TdMatcher *matcher;
	TdArena *arena;
	TdRowLayout *layout; /* of left rows: the hash, the keys, the columns that are used */
	TdPageWriter *partitions;

	int waiting_count;
	Part waiting[MOST_SPLITS * TD_SPLIT_LISTS];

	/* The part in hand. */
	const TdPageList *left_list;
	const TdPage *unloaded; /* the first right page that has not been in a table */
	bool *matched;			/* for each left row, if there are several tables */

	/* The table in hand. */
	TdJoinTable table;
	TdPage *loaded;
	TdPageReader left_reader;
	const TdPage *left_page;
	int64 left_done;
	TdPageReader right_reader;
	const TdPage *right_page;
};

TdJoinSpill *
td_join_spill_open(const TdJoinShape *shape, TdMatcher *matcher)
{
	TdJoinSpill *spill = palloc0(sizeof(TdJoinSpill));
	const TdType *left_types = td_layout_types(shape->left_columns);
	TdType *types = palloc((shape->key_count + shape->left_width) * sizeof(TdType));
	int count = 0;

	for (; count < shape->key_count; count++)
		types[count] = shape->keys[count]->type;
	for (int i = 0; i < shape->left_width; i++)
		if (bms_is_member(i, shape->used_columns))
			types[count++] = left_types[i];

	spill->shape = shape;
	spill->matcher = matcher;
	spill->arena = td_arena_create();
	spill->layout = td_layout_create(sizeof(uint64), types, count, shape->state->left_has_nulls);
	spill->partitions =
		td_pages_writers(spill->layout, shape->memory, shape->state->left_partitions,
						 1 << shape->state->partition_bits, TD_SPILL_ALWAYS);
	td_pages_reader_init(&spill->left_reader, spill->layout, shape->memory);
	td_pages_reader_init(&spill->right_reader, shape->layout, shape->memory);
	return spill;
}

void
td_join_spill_put(TdJoinSpill *spill, const TdLeftRows *left)
{
	const TdJoinShape *shape = spill->shape;
	const TdRowLayout *layout = spill->layout;
	uint64 mask = (1 << shape->state->partition_bits) - 1;
	int count = left->batch->count;
	int place = 0;

	td_arena_reset(spill->arena);

	char *rows = td_arena_alloc(spill->arena, (size_t) count * layout->width);

	for (; place < shape->key_count; place++)
		td_layout_scatter(layout, place, left->keys[place], NULL, count, rows);
	for (int i = 0; i < shape->left_width; i++)
	{
		if (!bms_is_member(i, shape->used_columns))
			continue;
		td_layout_scatter(
			layout, place,
			td_layout_cells(&layout->types[place], left->batch->columns[i], spill->arena), NULL,
			count, rows);
		place++;
	}
	for (int i = 0; i < count; i++, rows += layout->width)
	{
		*(uint64 *) rows = left->hashes[i];
		td_pages_append(&spill->partitions[left->hashes[i] & mask], rows);
	}
}

static void
free_table(TdJoinSpill *spill)
{
	while (spill->loaded != NULL)
	{
		TdPage *page = spill->loaded;

		spill->loaded = page->next;
		td_pages_discard(page, spill->shape->memory);
		pfree(page);
	}
	if (spill->table.slots != NULL)
		td_memory_free(spill->shape->memory, spill->table.slots);
	spill->table.slots = NULL;
}

static void
end_part(TdJoinSpill *spill)
{
	free_table(spill);
	if (spill->matched != NULL)
		td_memory_free(spill->shape->memory, spill->matched);
	spill->matched = NULL;
}

void
td_join_spill_close(TdJoinSpill *spill)
{
	end_part(spill);
	td_pages_flush(spill->partitions, 1 << spill->shape->state->partition_bits);
}

/* Loads as many right pages as one task may hold, and returns their rows. */
static int64
load_right_pages(TdJoinSpill *spill)
{
	const TdJoinShape *shape = spill->shape;
	size_t limit = td_memory_task_limit(shape->memory);
	size_t bytes = 0;
	int64 rows = 0;

	while (spill->unloaded != NULL && bytes + td_join_table_size(rows) < limit)
	{
		TdPage *page = palloc(sizeof(TdPage));

		*page = *spill->unloaded;
		page->data = td_memory_alloc(shape->memory, page->size);
		page->spilled = false;
		page->next = spill->loaded;
		spill->loaded = page;
		td_pages_load(spill->unloaded, shape->layout, shape->memory, page->data);
		spill->unloaded = spill->unloaded->next;
		bytes += page->size;
		rows += page->count;
	}
	return rows;
}

static void
load_table(TdJoinSpill *spill)
{
	const TdJoinShape *shape = spill->shape;
	char *rows;

	free_table(spill);
	td_join_table_init(&spill->table, load_right_pages(spill), NULL, shape->memory);
	for (int64 i = 0; i < td_join_table_stretches(&spill->table); i++)
		td_join_table_clear(&spill->table, i);
	spill->right_page = spill->loaded;
	for (int count;
		 (count = td_pages_read_list(&spill->right_reader, &spill->right_page, &rows)) > 0;)
		td_join_table_insert(&spill->table, shape, rows, count, true);

	if (spill->unloaded != NULL && spill->matched == NULL)
		spill->matched = td_memory_alloc_zero(shape->memory, spill->left_list->rows);
	spill->left_page = spill->left_list->first;
	spill->left_done = 0;
	spill->right_page = shape->marks_right ? spill->loaded : NULL;
}

void
td_join_spill_begin(TdJoinSpill *spill, int partition)
{
	const TdJoinState *state = spill->shape->state;

	spill->waiting[0] = (Part){spill->shape, &state->left_partitions[partition],
							   &state->right_partitions[partition]};
	spill->waiting_count = 1;
}

static uint64
left_hash_bits(const void *part, const char *row)
{
	return *(const uint64 *) row >>
		   (FIRST_SPLIT_BIT + ((const Part *) part)->splits * TD_SPLIT_BITS);
}

static uint64
right_hash_bits(const void *part, const char *row)
{
	uint64 hash = td_join_row_hash(((const Part *) part)->shape, row);

	return left_hash_bits(part, (const char *) &hash);
}

static void
split_part(TdJoinSpill *spill, Part part)
{
	const TdJoinShape *shape = spill->shape;
	int64 bytes = part.right->bytes;
	TdPageList *left =
		td_pages_split(part.left, spill->layout, shape->memory, left_hash_bits, &part);
	TdPageList *right =
		td_pages_split(part.right, shape->layout, shape->memory, right_hash_bits, &part);

	for (int i = 0; i < TD_SPLIT_LISTS; i++)
	{
		bool is_one_key = right[i].bytes == bytes;

		spill->waiting[spill->waiting_count++] =
			(Part){shape, &left[i], &right[i], is_one_key ? MOST_SPLITS : part.splits + 1};
	}
}

/* Loads the first table of the next waiting part, or splits it, or drops it if it gives nothing. */
static void
take_part(TdJoinSpill *spill)
{
	const TdJoinShape *shape = spill->shape;
	Part part = spill->waiting[--spill->waiting_count];
	size_t size = part.right->bytes + td_join_table_size(part.right->rows);

	end_part(spill);
	if (part.left->rows == 0 && !shape->keeps_unmatched_right)
		return;

	/* Passing two tables costs no more than splitting does. */
	if (size > 2 * td_memory_task_limit(shape->memory) && part.splits < MOST_SPLITS &&
		shape->key_count > 0)
	{
		split_part(spill, part);
		return;
	}
	spill->left_list = part.left;
	spill->unloaded = part.right->first;
	load_table(spill);
}

static void
match_left_rows(TdJoinSpill *spill, char *rows, int count)
{
	const TdJoinShape *shape = spill->shape;
	TdArena *arena = spill->arena;
	int place = 0;

	td_arena_reset(arena);

	char **pointers = td_layout_pointers(spill->layout, rows, count, arena);
	uint64 *hashes = td_arena_array(arena, uint64, count);
	TdCells *keys = td_arena_array(arena, TdCells, shape->key_count);
	TdBatch *batch = td_batch_create(shape->left_width, count, arena);

	for (int i = 0; i < count; i++)
		hashes[i] = *(const uint64 *) pointers[i];
	for (; place < shape->key_count; place++)
		keys[place] = td_layout_gather(spill->layout, place, pointers, count, arena);
	for (int i = 0; i < shape->left_width; i++)
		batch->columns[i] = bms_is_member(i, shape->used_columns)
								? td_layout_vector(spill->layout, place++, pointers, count, arena)
								: NULL;

	TdLeftRows left = {batch, keys, hashes,
					   spill->matched != NULL ? spill->matched + spill->left_done : NULL,
					   spill->unloaded != NULL};

	td_match_begin(spill->matcher, &spill->table, &left);
	spill->left_done += count;
}

const TdBatch *
td_join_spill_next(TdJoinSpill *spill)
{
	for (;;)
	{
		const TdBatch *batch = td_match_next(spill->matcher);
		char *rows;

		if (batch != NULL)
			return batch;

		int count = td_pages_read_list(&spill->left_reader, &spill->left_page, &rows);

		if (count > 0)
		{
			match_left_rows(spill, rows, count);
			continue;
		}
		count = td_pages_read_list(&spill->right_reader, &spill->right_page, &rows);
		if (count > 0)
			return td_match_right_rows(spill->matcher, rows, count);
		if (spill->unloaded != NULL)
			load_table(spill);
		else if (spill->waiting_count > 0)
			take_part(spill);
		else
			return NULL;
	}
}
