/*
 * Filling and completing a join spool.
 *
 * Rows are first only collected, so that the table is sized once and for all.  Then all processes
 * insert them, and add their keys to the sieves that scans have asked for.  If the rows do not fit
 * the budget they go to partitions on disk instead, and only the sieves are built.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "src/codec/simd.h"
#include "src/exec/join/dictionary.h"
#include "src/exec/join/table.h"
#include "src/exec/methods.h"
#include "src/exec/schedule.h"
#include "src/vector/expr.h"

#define PAGES_PER_TASK 16

typedef struct Writer
{
	TdJoinShape *shape;
	TdProjection *keys;
	TdArena *arena;
	TdPageWriter *rows;
	TdPageWriter *partitions; /* NULL until the join spills */
	int64 rows_seen;
	bool saw_null_key;
	TdJoinKeyState *ranges;
} Writer;

static void
empty_ranges(TdJoinKeyState *ranges, int count)
{
	for (int i = 0; i < count; i++)
		ranges[i] = (TdJoinKeyState){PG_INT64_MAX, PG_INT64_MIN};
}

static void *
create_join(TdSite *site)
{
	const TdJoinShape *shape = td_join_shape(site);
	TdJoinState *state = td_memory_alloc_small(site->memory, sizeof(TdJoinState));

	SpinLockInit(&state->lock);
	state->keys = td_memory_alloc_small(site->memory, shape->key_count * sizeof(TdJoinKeyState));
	empty_ranges(state->keys, shape->key_count);
	state->has_nulls = td_memory_alloc_small(site->memory, shape->layout->column_count);
	state->dictionaries =
		td_memory_alloc_small(site->memory, shape->layout->column_count * sizeof(void *));
	state->left_has_nulls =
		td_memory_alloc_small(site->memory, shape->key_count + shape->left_width);
	state->rows = td_pages_create(site->memory, 1);
	state->partition_bits = td_pages_partition_bits(site->memory);
	state->right_partitions = td_pages_create(site->memory, 1 << state->partition_bits);
	state->left_partitions = td_pages_create(site->memory, 1 << state->partition_bits);
	return state;
}

static void *
open_writer(TdSite *site)
{
	Writer *writer = palloc0(sizeof(Writer));
	TdJoinShape *shape = writer->shape = td_join_shape(site);
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, ((const TdJoinSpool *) site->node)->keys)
		exprs = lappend(exprs, ((TdHashKey *) lfirst(cell))->expr);
	writer->keys = td_projection_compile(exprs);
	writer->arena = td_arena_create();
	writer->rows =
		td_pages_writers(shape->layout, site->memory, shape->state->rows, 1, TD_SPILL_NEVER);
	writer->ranges = palloc(shape->key_count * sizeof(TdJoinKeyState));
	empty_ranges(writer->ranges, shape->key_count);
	return writer;
}

static TdPageWriter *
open_partitions(const TdJoinShape *shape)
{
	return td_pages_writers(shape->layout, shape->memory, shape->state->right_partitions,
							1 << shape->state->partition_bits, TD_SPILL_ALWAYS);
}

static void
distribute(const TdJoinShape *shape, TdPageWriter *partitions, const char *rows, int count)
{
	uint64 mask = (1 << shape->state->partition_bits) - 1;

	for (const char *row = rows; count-- > 0; row += shape->layout->width)
		td_pages_append(&partitions[td_join_row_hash(shape, row) & mask], row);
}

TD_KERNEL static void
widen_range(TdJoinKeyState *range, const int64 *cells, const bool *nulls, int count)
{
	int64 min = range->min;
	int64 max = range->max;

	if (nulls == NULL)
	{
		for (int i = 0; i < count; i++)
		{
			min = Min(min, cells[i]);
			max = Max(max, cells[i]);
		}
	}
	for (int i = 0; nulls != NULL && i < count; i++)
	{
		min = nulls[i] ? min : Min(min, cells[i]);
		max = nulls[i] ? max : Max(max, cells[i]);
	}
	range->min = min;
	range->max = max;
}

/* Lays out the picked rows of a batch, or all if picks is NULL. */
static char *
make_rows(Writer *writer, const TdBatch *batch, const TdCells *keys, const uint64 *hashes,
		  const TdRow *picks, int count)
{
	const TdJoinShape *shape = writer->shape;
	const TdRowLayout *layout = shape->layout;
	size_t width = layout->width;
	char *rows = td_arena_alloc(writer->arena, count * width);

	for (int i = 0; i < count; i++)
	{
		TdJoinRow *row = (TdJoinRow *) (rows + i * width);

		row->hash = hashes == NULL ? 0 : hashes[picks != NULL ? picks[i] : i];
		row->matched = false;
	}
	for (int i = 0; i < shape->key_count; i++)
		td_layout_scatter(layout, i, keys[i], picks, count, rows);
	for (int i = 0; i < shape->right_width; i++)
	{
		int place = shape->stored_at[i];

		if (place >= shape->key_count)
			td_layout_scatter(
				layout, place,
				td_layout_cells(&layout->types[place], batch->columns[i], writer->arena), picks,
				count, rows);
	}
	return rows;
}

static void
store_rows(Writer *writer, const char *rows, int count)
{
	const TdJoinShape *shape = writer->shape;
	TdJoinState *state = shape->state;

	if (!state->spilled &&
		td_memory_should_spill(shape->memory, td_join_table_size(state->rows->rows)) &&
		state->rows->rows > 0)
		state->spilled = true;
	if (state->spilled && writer->partitions == NULL)
		writer->partitions = open_partitions(shape);
	if (writer->partitions != NULL)
		distribute(shape, writer->partitions, rows, count);
	else
		td_pages_append_rows(writer->rows, rows, count);
}

static bool
put_rows(void *local, const TdBatch *batch, int64 position)
{
	Writer *writer = local;
	const TdJoinShape *shape = writer->shape;
	TdArena *arena = writer->arena;
	int count = batch->count;
	TdRow *picks = NULL;

	td_arena_reset(arena);

	uint64 *hashes = shape->one_integer ? NULL : td_arena_array(arena, uint64, count);
	const TdCells *keys = td_join_key_cells(
		shape, td_projection_run(writer->keys, batch, arena)->columns, count, hashes, arena);
	const bool *null_keys = td_join_null_keys(shape, keys, count, arena);

	writer->rows_seen += count;
	writer->saw_null_key |= null_keys != NULL;
	for (int i = 0; i < shape->key_count; i++)
		if (shape->keys[i]->integer)
			widen_range(&writer->ranges[i], keys[i].cells, keys[i].nulls, count);
	if (null_keys != NULL && !shape->keeps_unmatched_right)
	{
		picks = td_arena_array(arena, TdRow, count);
		count = 0;
		for (int i = 0; i < batch->count; i++)
		{
			picks[count] = i;
			count += !null_keys[i];
		}
	}
	store_rows(writer, make_rows(writer, batch, keys, hashes, picks, count), count);

	/* One row settles whether there is any. */
	TdJoinKind join = shape->probe->join;

	return shape->key_count > 0 || shape->probe->residual != NIL ||
		   (join != TD_JOIN_SEMI && join != TD_JOIN_ANTI && join != TD_JOIN_MARK);
}

static void
close_writer(void *local)
{
	Writer *writer = local;
	TdJoinState *state = writer->shape->state;

	td_pages_flush(writer->rows, 1);
	if (writer->partitions != NULL)
		td_pages_flush(writer->partitions, 1 << state->partition_bits);

	SpinLockAcquire(&state->lock);
	state->rows_seen += writer->rows_seen;
	state->saw_null_key |= writer->saw_null_key;
	for (int i = 0; i < writer->shape->key_count; i++)
	{
		state->keys[i].min = Min(state->keys[i].min, writer->ranges[i].min);
		state->keys[i].max = Max(state->keys[i].max, writer->ranges[i].max);
	}
	SpinLockRelease(&state->lock);
}

static bool
is_sieve_wanted(const TdPlan *plan, int spool, int key)
{
	ListCell *step;
	ListCell *cell;

	foreach(step, plan->steps)
	{
		const TdNode *source = ((TdStep *) lfirst(step))->source;

		if (!td_step_is(source, TdTableScan))
			continue;
		foreach(cell, ((const TdTableScan *) source)->join_filters)
			if (((TdJoinFilter *) lfirst(cell))->spool == spool &&
				((TdJoinFilter *) lfirst(cell))->key == key)
				return true;
	}
	return false;
}

/* Returns whether there are any. */
static bool
create_sieves(const TdSite *site, const TdJoinShape *shape, int64 rows)
{
	bool any = false;

	for (int i = 0; i < shape->key_count; i++)
	{
		TdJoinKeyState *key = &shape->state->keys[i];
		bool hashed = !shape->keys[i]->integer && rows > 0;
		int64 min = hashed ? PG_INT64_MIN : key->min;
		int64 max = hashed ? PG_INT64_MAX : key->max;
		size_t size = td_sieve_size(rows, min, max);

		if (shape->nulls_equal[i] ||
			!is_sieve_wanted(site->run->plan, td_schedule_spool_number(site), i + 1) ||
			size > td_memory_task_limit(site->memory) * site->processes / 2)
			continue;
		key->sieve = td_memory_alloc(site->memory, size);
		td_sieve_init(key->sieve, rows, min, max);
		any = true;
	}
	return any;
}

static void
add_to_sieves(const TdJoinShape *shape, char *rows, int count, TdArena *arena)
{
	for (int i = 0; i < shape->key_count; i++)
	{
		TdKeyOps *key = shape->keys[i];

		if (shape->state->keys[i].sieve == NULL)
			continue;
		td_arena_reset(arena);

		TdCells words = td_layout_gather(
			shape->layout, i, td_layout_pointers(shape->layout, rows, count, arena), count, arena);

		if (!key->integer)
		{
			uint64 *hashes = td_arena_array(arena, uint64, count);

			td_key_hash(key, td_cells_to_vector(&key->type, words.cells, words.nulls, count, arena),
						false, hashes, arena);
			words.cells = hashes;
		}
		td_sieve_add(shape->state->keys[i].sieve, words.cells, words.nulls, count);
	}
}

/*
 * In memory, one round clears the table and a second inserts the rows.  After spilling, one round
 * moves out the rows that came before, and a second fills the sieves.
 */
static int64
plan_round(TdSite *site, int round)
{
	TdJoinState *state = site->shared;
	int partitions = 1 << state->partition_bits;
	int64 rows = state->rows->rows;

	if (round > 1)
		return 0;
	if (round == 1 && !state->spilled)
		return (state->rows->pages + PAGES_PER_TASK - 1) / PAGES_PER_TASK;

	const TdJoinShape *shape = td_join_shape(site);

	if (round == 1)
	{
		rows = 0;
		for (int i = 0; i < partitions; i++)
			rows += state->right_partitions[i].rows;
		return create_sieves(site, shape, rows) ? partitions : 0;
	}
	state->pages = td_pages_array(state->rows, site->memory);
	if (state->spilled)
		return site->processes;
	td_join_table_init(&state->table, rows, shape->one_integer ? state->keys : NULL, site->memory);
	td_join_dictionary_create(shape);
	create_sieves(site, shape, rows);
	return td_join_table_stretches(&state->table);
}

static void
insert_pages(const TdSite *site, const TdJoinShape *shape, TdPageReader *reader, int64 task)
{
	TdJoinState *state = shape->state;
	int64 pages = state->rows->pages;
	bool alone = site->processes == 1 || pages <= PAGES_PER_TASK;
	TdArena *arena = td_arena_create();
	char *rows;

	for (int64 i = task * PAGES_PER_TASK; i < Min((task + 1) * PAGES_PER_TASK, pages); i++)
	{
		td_pages_open(reader, state->pages[i]);
		for (int count; (count = td_pages_read(reader, &rows)) > 0;)
		{
			td_join_table_insert(&state->table, shape, rows, count, alone);
			td_join_dictionary_add(shape, rows, count);
			add_to_sieves(shape, rows, count, arena);
		}
	}
}

static void
move_out_pages(const TdSite *site, const TdJoinShape *shape, TdPageReader *reader, int64 task)
{
	TdJoinState *state = shape->state;
	TdPageWriter *partitions = open_partitions(shape);
	char *rows;

	for (int64 i = task; i < state->rows->pages; i += site->processes)
	{
		td_pages_open(reader, state->pages[i]);
		for (int count; (count = td_pages_read(reader, &rows)) > 0;)
			distribute(shape, partitions, rows, count);
		td_pages_discard(state->pages[i], site->memory);
	}
	td_pages_flush(partitions, 1 << state->partition_bits);
}

static void
sieve_partition(const TdJoinShape *shape, TdPageReader *reader, int64 partition)
{
	const TdPage *page = shape->state->right_partitions[partition].first;
	TdArena *arena = td_arena_create();
	char *rows;

	for (int count; (count = td_pages_read_list(reader, &page, &rows)) > 0;)
		add_to_sieves(shape, rows, count, arena);
}

static void
run_task(TdSite *site, int round, int64 task)
{
	const TdJoinState *state = site->shared;

	if (round == 0 && !state->spilled)
	{
		td_join_table_clear(&state->table, task);
		return;
	}

	const TdJoinShape *shape = td_join_shape(site);
	TdPageReader reader;

	td_pages_reader_init(&reader, shape->layout, site->memory);
	if (!state->spilled)
		insert_pages(site, shape, &reader, task);
	else if (round == 0)
		move_out_pages(site, shape, &reader, task);
	else
		sieve_partition(shape, &reader, task);
}

const TdSpoolMethods td_join_spool_methods = {
	.create = create_join,
	.open = open_writer,
	.put = put_rows,
	.close = close_writer,
	.plan_round = plan_round,
	.run_task = run_task,
};

const TdSieve *
td_join_sieve(TdRun *run, const TdJoinFilter *filter, TdKeyOps **key)
{
	const TdSite *site = td_run_spool_site(run, filter->spool);
	const TdType *type = td_layout_types(list_make1(filter->expr));
	const TdSieve *sieve;

	if (td_step_is(site->node, TdSieveSpool))
		sieve = td_sieve_spool_sieve(site, key);
	else
	{
		const TdJoinShape *shape = td_join_shape(site);

		*key = shape->keys[filter->key - 1];
		sieve = shape->state->keys[filter->key - 1].sieve;
	}

	/* A numeric of another scale may have no cell of the key's form. */
	if (type->kind != (*key)->type.kind ||
		((*key)->type.scale >= 0 && type->scale != (*key)->type.scale))
		return NULL;
	return sieve;
}
