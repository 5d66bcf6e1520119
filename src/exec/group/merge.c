/*
 * Reading a group spool: a morsel merges the partial groups of one partition, and finishes them.
 *
 * A partition whose groups turn out not to fit the budget is split by further bits of the hash.
 */
#include "postgres.h"

#include "src/exec/group/spool.h"

#define HASH_BITS 32

/* Partial groups whose hashes agree in their top bits. */
typedef struct Part
{
	TdPageList *list;
	int bits;
} Part;

typedef struct Reader
{
	TdGroups *groups;
	TdGroupTable *table;
	TdArena *arena;
	TdPageReader pages;
	int width;
	bool merges;		/* otherwise the groups are distinct as they were written */
	const TdPage *page; /* the next to hand out, if not merging */
	uint32 next_group;
	int waiting_count;
	Part waiting[HASH_BITS / TD_SPLIT_BITS * TD_SPLIT_LISTS];
} Reader;

static int64
count_morsels(TdSite *site)
{
	const TdGroups *groups = site->shared;

	for (int i = 0; i < 1 << groups->partition_bits; i++)
		if (groups->partitions[i].rows > 0)
			return 1 << groups->partition_bits;
	return 1;
}

static void *
open_reader(TdSite *site)
{
	const TdGroupSpool *spool = (const TdGroupSpool *) site->node;
	Reader *reader = palloc0(sizeof(Reader));

	reader->groups = site->shared;
	reader->table = td_group_table_create(site, reader->groups->has_nulls);
	reader->arena = td_arena_create();
	reader->width = list_length(spool->keys) + list_length(spool->aggregates);
	reader->merges = pg_atomic_read_u32(&reader->groups->tables) != 1 ||
					 td_aggregates_need_packing(reader->table->aggregates);
	td_pages_reader_init(&reader->pages, reader->table->layout, site->memory);
	return reader;
}

static void
merge_rows(Reader *reader, char *rows, int count)
{
	TdGroupTable *table = reader->table;
	const TdRowLayout *layout = table->layout;
	TdArena *arena = reader->arena;
	uint32 *groups = td_arena_array(arena, uint32, count);

	if (table->key_count == 0)
		memset(groups, 0, count * sizeof(uint32));
	else
	{
		char **pointers = td_layout_pointers(layout, rows, count, arena);
		TdCells *keys = td_arena_array(arena, TdCells, table->key_count);
		uint32 *hashes = td_arena_array(arena, uint32, count);

		for (int i = 0; i < count; i++)
			hashes[i] = td_group_hash(pointers[i]);
		for (int i = 0; i < table->key_count; i++)
			keys[i] = td_layout_gather(layout, i, pointers, count, arena);
		if (table->count + count > table->capacity)
			td_group_table_grow(table, table->capacity * 2);
		td_group_table_find(table, keys, hashes, count, groups, arena);
	}
	td_aggregates_merge(table->aggregates, (TdTargets){table->rows, layout->width, groups, count},
						rows, arena);
}

static void
begin_morsel(void *local, int64 morsel)
{
	Reader *reader = local;
	TdGroups *groups = reader->groups;
	Part part = groups->loose->rows > 0
					? (Part){groups->loose, 0}
					: (Part){&groups->partitions[morsel], groups->partition_bits};

	reader->pages.left = 0;
	reader->page = part.list->first;
	reader->next_group = reader->table->count;
	reader->waiting[0] = part;
	reader->waiting_count = reader->merges ? 1 : 0;
}

static bool
is_too_full(TdGroupTable *table, int more)
{
	size_t limit = td_memory_task_limit(table->memory);

	if (table->count <= TD_SPLIT_LISTS)
		return false;
	if (table->count + more <= table->capacity)
		return td_group_table_size(table, 0) > limit;
	return table->capacity == TD_MOST_GROUPS ||
		   td_group_table_size(table, table->capacity * 2) > limit;
}

/* Merges a part into the emptied table; false if it does not fit and can be split. */
static bool
merge_part(Reader *reader, Part part)
{
	TdGroupTable *table = reader->table;
	const TdPage *page = part.list->first;
	char *rows;

	td_group_table_clear(table, TD_MOST_GROUPS);
	if (table->key_count == 0)
		td_group_table_append(table, NULL, &(uint32){0}, 1, &(uint32){0});
	reader->pages.left = 0;
	for (int count; (count = td_pages_read_list(&reader->pages, &page, &rows)) > 0;)
	{
		if (part.bits + TD_SPLIT_BITS <= HASH_BITS && is_too_full(table, count))
			return false;
		td_arena_reset(reader->arena);
		merge_rows(reader, rows, count);
	}
	for (TdPage *merged = part.list->first; merged != NULL; merged = merged->next)
		td_pages_discard(merged, table->memory);
	return true;
}

static uint64
next_hash_bits(const void *part, const char *row)
{
	return td_group_hash(row) >> (HASH_BITS - ((const Part *) part)->bits - TD_SPLIT_BITS);
}

/* Fills the table with the groups of the next waiting part, which may have to be split first. */
static void
merge_next_part(Reader *reader)
{
	Part part = reader->waiting[--reader->waiting_count];

	while (!merge_part(reader, part))
	{
		TdPageList *lists = td_pages_split(part.list, reader->table->layout, reader->table->memory,
										   next_hash_bits, &part);

		part = (Part){lists, part.bits + TD_SPLIT_BITS};
		for (int i = 1; i < TD_SPLIT_LISTS; i++)
			reader->waiting[reader->waiting_count++] = (Part){&lists[i], part.bits};
	}
	reader->next_group = 0;
}

static const TdBatch *
next_groups(void *local)
{
	Reader *reader = local;
	TdGroupTable *table = reader->table;
	TdArena *arena = reader->arena;

	while (reader->next_group == table->count && reader->waiting_count > 0)
		merge_next_part(reader);

	char *rows = td_group_table_row(table, reader->next_group);
	int count = (int) Min(table->count - reader->next_group, TD_BATCH_ROWS);

	if (reader->merges)
		reader->next_group += count;
	else
		count = td_pages_read_list(&reader->pages, &reader->page, &rows);
	if (count == 0)
		return NULL;
	td_arena_reset(arena);

	TdBatch *batch = td_batch_create(reader->width, count, arena);
	char **pointers = td_layout_pointers(table->layout, rows, count, arena);

	for (int i = 0; i < table->key_count; i++)
		batch->columns[i] = td_layout_vector(table->layout, i, pointers, count, arena);
	td_aggregates_finish(table->aggregates, rows, count, batch->columns + table->key_count, arena);
	return batch;
}

static void
close_reader(void *local)
{
	td_group_table_free(((Reader *) local)->table);
}

const TdSourceMethods td_group_reader_methods = {
	.prepare = count_morsels,
	.open = open_reader,
	.begin_morsel = begin_morsel,
	.next = next_groups,
	.close = close_reader,
};
