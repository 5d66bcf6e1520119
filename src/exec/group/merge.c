/*
 * Reading a group spool: a morsel merges the partial groups of one partition, and finishes them.
 *
 * A partition that is too large for the budget is read once for each of several slices of its
 * hashes.
 */
#include "postgres.h"

#include "src/exec/group/spool.h"

/* Keeps a table below TD_MOST_GROUPS whatever the budget. */
#define LARGEST_SLICE ((int64) TD_MOST_GROUPS * 16)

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
} Reader;

static bool
is_partitioned(const TdGroups *groups)
{
	for (int i = 0; i < 1 << groups->partition_bits; i++)
		if (groups->partitions[i].rows > 0)
			return true;
	return false;
}

/* A table may have twice the rows that it needs, and sixteen bytes of slots for each. */
static int64
bytes_to_merge(const TdPageList *list)
{
	return 2 * (list->bytes + list->rows * 16);
}

static int64
count_morsels(TdSite *site)
{
	TdGroups *groups = site->shared;
	int lists = is_partitioned(groups) ? 1 << groups->partition_bits : 1;
	int64 largest = bytes_to_merge(groups->loose);

	for (int i = 0; i < lists; i++)
		largest = Max(largest, bytes_to_merge(&groups->partitions[i]));
	groups->slices =
		(int) (largest / Min((int64) td_memory_task_limit(site->memory), LARGEST_SLICE)) + 1;
	if (((const TdGroupSpool *) site->node)->keys == NIL)
		groups->slices = 1;
	return (int64) lists * groups->slices;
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

/* Copies the rows of one slice together, and returns how many there are. */
static int
pick_slice(Reader *reader, int slice, char **rows, int count)
{
	size_t width = reader->table->layout->width;
	char *picked = td_arena_alloc(reader->arena, count * width);
	int bits = reader->groups->partition_bits;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		const char *row = *rows + i * width;
		uint32 rest = td_group_hash(row) << bits;

		if ((int) ((uint64) rest * reader->groups->slices >> 32) == slice)
			memcpy(picked + kept++ * width, row, width);
	}
	*rows = picked;
	return kept;
}

static void
merge_rows(Reader *reader, char *rows, int count)
{
	TdGroupTable *table = reader->table;
	const TdLayout *layout = table->layout;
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
	TdGroupTable *table = reader->table;
	TdPageList *list =
		groups->loose->rows > 0 ? groups->loose : &groups->partitions[morsel / groups->slices];
	int slice = (int) (morsel % groups->slices);
	const TdPage *page = list->first;
	char *rows;

	reader->pages.left = 0;
	reader->page = slice == 0 ? page : NULL;
	if (!reader->merges)
		return;

	reader->next_group = 0;
	td_group_table_clear(table, PG_UINT32_MAX);
	if (table->key_count == 0)
		td_group_table_append(table, NULL, &(uint32){0}, 1, &(uint32){0});
	for (int count; (count = td_pages_read_list(&reader->pages, &page, &rows)) > 0;)
	{
		td_arena_reset(reader->arena);
		if (groups->slices > 1)
			count = pick_slice(reader, slice, &rows, count);
		if (count > 0)
			merge_rows(reader, rows, count);
	}
	td_group_table_size(table, 0);
	if (groups->slices == 1)
		for (TdPage *merged = list->first; merged != NULL; merged = merged->next)
			td_pages_discard(merged, table->memory);
}

static const TdBatch *
next_groups(void *local)
{
	Reader *reader = local;
	TdGroupTable *table = reader->table;
	TdArena *arena = reader->arena;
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
