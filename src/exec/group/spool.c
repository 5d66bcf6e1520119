/*
 * Filling a group spool.
 *
 * Each process aggregates into a table of its own.  When that outgrows the cache, its groups are
 * written to partitions and it starts again. If hardly any came back after a while, it goes on in
 * haste: with a tiny table that catches only neighbours, or without looking for duplicates at all.
 * It grows beyond the cache only if each group is expected, or has been seen, to come several
 * times.
 */
#include "postgres.h"

#include "lib/hyperloglog.h"
#include "miscadmin.h"

#include "src/exec/group/shortcut.h"
#include "src/exec/group/spool.h"
#include "src/exec/methods.h"
#include "src/exec/schedule.h"
#include "src/vector/expr.h"

#define MOST_LOOSE_GROUPS 8192
#define CACHED_GROUPS 131072

/* One hash in so many goes to the estimate of distinct groups. */
#define SAMPLE 64
#define REPEATS_WORTH_GROWTH 3

/* How many rows are taken in haste before a full table is tried again. */
#define HASTY_ROWS (32 * CACHED_GROUPS)

typedef struct Writer
{
	TdGroups *groups;
	TdGroupTable *table;
	TdShortcut *shortcut;
	TdProjection *projection; /* the keys, then the aggregates' arguments */
	TdArena *arena;
	TdPageWriter *partitions; /* NULL until the first are written */

	bool may_grow;
	int64 hasty_rows;	  /* yet to be taken in haste */
	bool appends;		  /* in haste: every row becomes a group */
	int64 rows_taken;	  /* since the table was cleared */
	double rows_expected; /* by the plan, for this process, less those taken */
	int64 watched;
	int64 repeats;
	int64 sampled;
	int64 next_estimate;
	hyperLogLogState distinct;
} Writer;

static const uint32 first_group[TD_BATCH_ROWS];

static void *
create_groups(TdSite *site)
{
	int key_count = list_length(((const TdGroupSpool *) site->node)->keys);
	TdGroups *groups =
		td_memory_alloc_small(site->memory, offsetof(TdGroups, has_nulls) + key_count);

	groups->partition_bits = td_pages_partition_bits(site->memory);
	groups->partitions = td_pages_create(site->memory, 1 << groups->partition_bits);
	groups->loose = td_pages_create(site->memory, 1);
	pg_atomic_init_u32(&groups->tables, 0);
	return groups;
}

static double
expected_rows(const TdSite *site)
{
	double rows = 0;
	ListCell *cell;

	foreach(cell, site->run->plan->steps)
		if (((TdStep *) lfirst(cell))->spool == td_schedule_spool_number(site))
			rows = Max(rows, ((TdStep *) lfirst(cell))->base.rows);
	return rows / site->processes;
}

static void *
open_writer(TdSite *site)
{
	Writer *writer = palloc0(sizeof(Writer));
	List *exprs = NIL;
	ListCell *cell;

	writer->groups = site->shared;
	writer->table = td_group_table_create(site, writer->groups->has_nulls);
	writer->shortcut = td_shortcut_create(writer->table->key_count, site->memory);
	writer->arena = td_arena_create();
	writer->rows_expected = expected_rows(site);
	foreach(cell, ((const TdGroupSpool *) site->node)->keys)
		exprs = lappend(exprs, ((TdHashKey *) lfirst(cell))->expr);
	writer->projection = td_projection_compile(
		list_concat(exprs, td_aggregates_arguments(writer->table->aggregates)));
	if (writer->table->key_count == 0)
		td_group_table_append(writer->table, NULL, first_group, 1, &(uint32){0});
	return writer;
}

static TdPageWriter *
open_partitions(TdGroups *groups, const TdGroupTable *table)
{
	return td_pages_writers(table->layout, table->memory, groups->partitions,
							1 << groups->partition_bits, TD_SPILL_WHEN_SHORT);
}

static void
distribute(TdPageWriter *partitions, int bits, const char *rows, int count)
{
	size_t width = partitions->layout->width;

	for (int i = 0; i < count; i++)
		td_pages_append(&partitions[td_group_hash(rows + i * width) >> (32 - bits)],
						rows + i * width);
}

static void
sample_groups(Writer *writer, const char *rows, int count)
{
	size_t width = writer->table->layout->width;

	for (int i = 0; i < count; i++)
	{
		uint32 hash = td_group_hash(rows + i * width);

		if (unlikely(hash % SAMPLE == 0))
		{
			addHyperLogLog(&writer->distinct, hash);
			writer->sampled++;
		}
	}
}

/* Writes the table's groups to `loose`, or if that is NULL to the partitions. */
static void
write_groups(Writer *writer, TdPageWriter *loose)
{
	TdGroupTable *table = writer->table;

	if (loose == NULL && writer->partitions == NULL)
	{
		writer->partitions = open_partitions(writer->groups, table);
		initHyperLogLog(&writer->distinct, 8);
	}
	if (pg_atomic_read_u32(&writer->groups->tables) < 2)
		pg_atomic_fetch_add_u32(&writer->groups->tables, 1);
	for (uint32 first = 0; first < table->count; first += TD_BATCH_ROWS)
	{
		char *rows = td_group_table_row(table, first);
		int count = (int) Min(table->count - first, TD_BATCH_ROWS);

		CHECK_FOR_INTERRUPTS();
		td_arena_reset(writer->arena);
		td_aggregates_pack(table->aggregates, rows, count, writer->arena);
		if (loose != NULL)
			td_pages_append_rows(loose, rows, count);
		else
		{
			distribute(writer->partitions, writer->groups->partition_bits, rows, count);
			sample_groups(writer, rows, count);
		}
	}
}

/* Writes the table out, and decides how to fill it next. */
static void
turn_over(Writer *writer)
{
	TdGroupTable *table = writer->table;
	bool merged_few = writer->rows_taken < (int64) table->count * 9 / 8;
	bool few_came_back = writer->watched > 0 && writer->repeats < writer->watched / 16;

	write_groups(writer, NULL);
	if (writer->sampled >= writer->next_estimate)
	{
		writer->next_estimate = writer->sampled + CACHED_GROUPS / SAMPLE;
		writer->may_grow |= (double) writer->sampled >
							REPEATS_WORTH_GROWTH * estimateHyperLogLog(&writer->distinct);
	}

	bool could_grow = writer->may_grow && td_group_table_size(table, table->allocated * 2) <=
											  td_memory_task_limit(table->memory);

	if (writer->hasty_rows > 0)
		writer->hasty_rows = could_grow ? 0 : Max(writer->hasty_rows - writer->rows_taken, 0);
	else if (few_came_back && !could_grow)
	{
		writer->hasty_rows = HASTY_ROWS;
		writer->appends = merged_few;
	}
	writer->rows_taken = 0;
	td_group_table_clear(table, writer->hasty_rows > 0 ? 0 : TD_MOST_GROUPS);
	td_shortcut_forget(writer->shortcut);
}

/*
 * While the last quarter of a table fills, counts the rows that fall into its first half.  Unlike
 * recent groups, those are not met again merely because the input is clustered.
 */
static void
watch_repeats(Writer *writer, const uint32 *groups, int count)
{
	uint32 half = writer->table->capacity / 2;
	int repeats = 0;

	if (writer->table->count < half + half / 2)
	{
		writer->watched = writer->repeats = 0;
		return;
	}
	for (int i = 0; i < count; i++)
		repeats += groups[i] < half;
	writer->watched += count;
	writer->repeats += repeats;
}

static bool
are_repeats_expected(const Writer *writer)
{
	double all_groups =
		writer->table->capacity / 2.0 * (double) writer->watched / (double) (writer->repeats + 1);

	return writer->rows_expected > REPEATS_WORTH_GROWTH * all_groups;
}

static void
make_room(Writer *writer, int count)
{
	TdGroupTable *table = writer->table;

	if (table->count + count <= table->capacity)
	{
		/* Long keys and states may fill the memory before the groups do. */
		if (table->count > 0 &&
			td_group_table_size(table, 0) > td_memory_task_limit(table->memory) / 2)
			turn_over(writer);
		return;
	}

	uint32 capacity = table->capacity * (table->capacity < CACHED_GROUPS ? 4 : 2);
	bool wanted = capacity <= CACHED_GROUPS || writer->may_grow || are_repeats_expected(writer);

	if (writer->hasty_rows == 0 && wanted && table->capacity < TD_MOST_GROUPS &&
		td_group_table_size(table, capacity) <= td_memory_task_limit(table->memory))
		td_group_table_grow(table, capacity);
	else
		turn_over(writer);
}

static void
find_by_hash(Writer *writer, const TdVector *const *keys, int count, uint32 *groups)
{
	TdGroupTable *table = writer->table;
	TdArena *arena = writer->arena;
	TdCells *cells = td_arena_array(arena, TdCells, table->key_count);
	uint64 *full_hashes = td_arena_array(arena, uint64, count);
	uint32 *restrict hashes = td_arena_array(arena, uint32, count);

	for (int i = 0; i < table->key_count; i++)
	{
		td_key_hash(table->keys[i], keys[i], i > 0, full_hashes, arena);
		cells[i] = td_layout_cells(&table->keys[i]->type, keys[i], arena);
	}
	for (int i = 0; i < count; i++)
		hashes[i] = (uint32) (full_hashes[i] >> 32);
	if (writer->hasty_rows > 0 && writer->appends)
		td_group_table_append(table, cells, hashes, count, groups);
	else
		td_group_table_find(table, cells, hashes, count, groups, arena);
}

/* Looks up the rows whose codes the shortcut has not met, and tells it their groups. */
static void
resolve_unknown(Writer *writer, const TdBatch *keys, const uint32 *codes, uint32 *known,
				uint32 *groups)
{
	TdRow *rows = td_arena_array(writer->arena, TdRow, keys->count);
	uint32 *found = td_arena_array(writer->arena, uint32, keys->count);
	int count = 0;

	for (int i = 0; i < keys->count; i++)
	{
		rows[count] = i;
		count += groups[i] == TD_SHORTCUT_UNKNOWN;
	}
	find_by_hash(writer, td_batch_take(keys, rows, count, writer->arena)->columns, count, found);
	for (int i = 0; i < count; i++)
		groups[rows[i]] = known[codes[rows[i]]] = found[i];
}

static const uint32 *
find_groups(Writer *writer, const TdVector **columns, int count)
{
	const TdBatch keys = {count, writer->table->key_count, columns};
	uint32 *restrict groups = td_arena_array(writer->arena, uint32, count);
	uint32 *codes = td_arena_array(writer->arena, uint32, count);
	uint32 *known = writer->hasty_rows > 0 ? NULL
										   : td_shortcut_encode(writer->shortcut, columns, count,
																codes, writer->arena);
	bool large = writer->table->count > MOST_LOOSE_GROUPS;
	uint32 all_bits = 0;

	if (known == NULL)
	{
		find_by_hash(writer, columns, count, groups);
		return groups;
	}
#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
	{
		if (large && i + TD_PREFETCH_ROWS < count)
			__builtin_prefetch(&known[codes[i + TD_PREFETCH_ROWS]]);
		groups[i] = known[codes[i]];
		all_bits |= groups[i];
	}
	if (all_bits == TD_SHORTCUT_UNKNOWN)
		resolve_unknown(writer, &keys, codes, known, groups);

	return groups;
}

static bool
put_rows(void *local, const TdBatch *batch, int64 position)
{
	Writer *writer = local;
	TdGroupTable *table = writer->table;
	TdTargets targets = {
		.width = table->layout->width, .groups = first_group, .count = batch->count};

	if (table->key_count > 0)
		make_room(writer, batch->count);
	writer->rows_taken += batch->count;
	writer->rows_expected -= batch->count;
	td_arena_reset(writer->arena);

	const TdVector **columns = td_projection_run(writer->projection, batch, writer->arena)->columns;

	if (table->key_count > 0)
	{
		targets.groups = find_groups(writer, columns, batch->count);
		watch_repeats(writer, targets.groups, batch->count);
	}
	targets.rows = table->rows;
	td_aggregates_add(table->aggregates, targets, table->count, batch, columns + table->key_count,
					  writer->arena);
	return true;
}

static void
close_writer(void *local)
{
	Writer *writer = local;
	TdGroupTable *table = writer->table;
	TdPageWriter *loose = NULL;

	if (writer->partitions == NULL && table->count <= MOST_LOOSE_GROUPS)
		loose = td_pages_writers(table->layout, table->memory, writer->groups->loose, 1,
								 TD_SPILL_WHEN_SHORT);
	write_groups(writer, loose);
	td_group_table_free(table);
	td_shortcut_free(writer->shortcut);
	if (loose != NULL)
		td_pages_flush(loose, 1);
	else
		td_pages_flush(writer->partitions, 1 << writer->groups->partition_bits);
}

static void
partition_loose_groups(TdSite *site)
{
	TdGroups *groups = site->shared;
	TdGroupTable *table = td_group_table_create(site, groups->has_nulls);
	TdPageWriter *partitions = open_partitions(groups, table);
	const TdPage *page = groups->loose->first;
	TdPageReader reader;
	char *rows;

	td_pages_reader_init(&reader, table->layout, site->memory);
	for (int count; (count = td_pages_read_list(&reader, &page, &rows)) > 0;)
		distribute(partitions, groups->partition_bits, rows, count);
	td_pages_flush(partitions, 1 << groups->partition_bits);
	td_pages_free(groups->loose, site->memory);
	td_group_table_free(table);
}

static int64
complete_groups(TdSite *site, int round)
{
	TdGroups *groups = site->shared;
	bool partition =
		groups->loose->rows > CACHED_GROUPS && ((const TdGroupSpool *) site->node)->keys != NIL;

	for (int i = 0; i < 1 << groups->partition_bits; i++)
		partition |= groups->partitions[i].rows > 0;
	if (partition && groups->loose->rows > 0)
		partition_loose_groups(site);
	return 0;
}

const TdSpoolMethods td_group_spool_methods = {
	.create = create_groups,
	.open = open_writer,
	.put = put_rows,
	.close = close_writer,
	.plan_round = complete_groups,
	.reader = &td_group_reader_methods,
};
