/*
 * The sort spool: ORDER BY, LIMIT and OFFSET, in any combination.
 *
 * For a top-N each writer keeps its own best rows.  Whenever they have grown enough it sorts them
 * and keeps N, and the last of those bars the way to later rows that are no better.
 */
#include "postgres.h"

#include "common/int.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "src/exec/schedule.h"
#include "src/exec/sort/cutoff.h"
#include "src/exec/sort/sorter.h"

/* A top-N of more rows is a full sort that drops the rest at the end. */
#define LARGEST_TOP 500000

/* The best rows are sorted again when this many, or N, have been added. */
#define TOP_GROWTH 1000

#define MORSEL_ROWS 16384

typedef struct SortSpool
{
	TdSorter *sorter;
	int64 offset;
	bool is_top;
	bool keeps_order;		 /* a plain limit whose input has an order */
	pg_atomic_uint64 cutoff; /* of a top-N */
	pg_atomic_uint64 rows;	 /* that a plain limit has been given */
} SortSpool;

typedef struct SortWriter
{
	SortSpool *spool;
	TdMemory *memory;
	TdRowKeys *keys;
	TdArena *arena;
	TdSortWriter output;
	int64 rows; /* taken by a plain limit; or in `best` */
	bool is_alone;

	/* Of a top-N. */
	TdCutoff cutoff;
	TdPageList *best;
	TdPageList *spare;
	TdPageWriter *best_writer;
	TdPageReader reader;
	const char *last; /* the Nth best row, once there is one; in the reader's page */
} SortWriter;

typedef struct SortReader
{
	const SortSpool *spool;
	TdSortCursor cursor;
	TdArena *arena;
	int64 next;
	int64 end;
} SortReader;

static int64
evaluate_bound(Expr *expr, int64 absent)
{
	if (expr == NULL)
		return absent;

	const Const *value = (Const *) evaluate_expr(expr, exprType((Node *) expr), -1, InvalidOid);

	return value->constisnull ? absent : DatumGetInt64(value->constvalue);
}

/* Rows have an order only on their way from another spool, and a join ends it. */
static bool
input_may_be_ordered(const TdSite *site)
{
	ListCell *cell;

	foreach(cell, site->run->plan->steps)
	{
		const TdStep *step = lfirst(cell);
		bool ordered = !td_step_is(step->source, TdTableScan);
		ListCell *item;

		foreach(item, step->operators)
			ordered &= !td_step_is(lfirst(item), TdProbe);
		if (ordered && step->spool == td_schedule_spool_number(site))
			return true;
	}
	return false;
}

static void *
create_spool(TdSite *site)
{
	const TdSortSpool *plan = (const TdSortSpool *) site->node;
	SortSpool *spool = td_memory_alloc_small(site->memory, sizeof(SortSpool));
	int64 limit;

	spool->offset = evaluate_bound(plan->offset, 0);
	if (spool->offset < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE),
						errmsg("OFFSET must not be negative")));
	limit = evaluate_bound(plan->count, PG_INT64_MAX);
	if (limit < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE),
						errmsg("LIMIT must not be negative")));
	if (limit > 0 && pg_add_s64_overflow(limit, spool->offset, &limit))
		limit = PG_INT64_MAX;
	spool->sorter = td_sorter_create(site->memory, list_length(plan->spool.inputs), limit);
	spool->is_top = plan->keys != NIL && limit <= LARGEST_TOP;
	spool->keeps_order = plan->keys == NIL && input_may_be_ordered(site);
	pg_atomic_init_u64(&spool->cutoff, PG_UINT64_MAX);
	pg_atomic_init_u64(&spool->rows, 0);
	return spool;
}

pg_atomic_uint64 *
td_sort_cutoff_word(const TdSite *site)
{
	SortSpool *spool = site->shared;

	return spool != NULL && spool->is_top ? &spool->cutoff : NULL;
}

static TdRowLayout *
make_layout(const TdSite *site)
{
	List *inputs = ((const TdSpool *) site->node)->inputs;

	return td_layout_create(0, td_layout_types(inputs), list_length(inputs),
							((SortSpool *) site->shared)->sorter->has_nulls);
}

static TdRowKeys *
make_keys(const TdSite *site)
{
	return td_keys_create(make_layout(site), ((const TdSortSpool *) site->node)->keys);
}

static void *
open_writer(TdSite *site)
{
	SortWriter *writer = palloc0(sizeof(SortWriter));
	SortSpool *spool = writer->spool = site->shared;
	TdRowKeys *keys = writer->keys = make_keys(site);

	writer->memory = site->memory;
	writer->arena = td_arena_create();
	writer->is_alone = site->processes == 1;
	td_sorter_open(&writer->output, spool->sorter, keys->layout, site->memory);
	if (!spool->is_top)
		return writer;
	writer->cutoff = (TdCutoff){&spool->cutoff, keys->keys[0].order, keys->keys[0].nulls_first};
	writer->best = td_pages_create(site->memory, 1);
	writer->spare = td_pages_create(site->memory, 1);
	writer->best_writer =
		td_pages_writers(keys->layout, site->memory, writer->best, 1, TD_SPILL_WHEN_SHORT);
	td_pages_reader_init(&writer->reader, keys->layout, site->memory);
	return writer;
}

/* Cuts the best rows down to N, of which there must be more, and lowers the cutoff. */
static void
keep_best(SortWriter *writer)
{
	const TdRowKeys *keys = writer->keys;
	const TdRowKey *key = &keys->keys[0];
	TdPageList *sorted = writer->spare;

	td_pages_flush(writer->best_writer, 1);
	td_runs_sort(keys, writer->memory, writer->best, writer->spool->sorter->limit, sorted);
	writer->spare = writer->best;
	writer->best = writer->best_writer->list = sorted;
	writer->rows = sorted->rows;
	td_pages_open(&writer->reader, sorted->last);

	char *last = writer->reader.next + (size_t) (sorted->last->count - 1) * keys->layout->width;
	TdCells cell = td_layout_gather(keys->layout, key->column, &last, 1, writer->arena);
	uint64 word = *td_keys_words(key->order, key->nulls_first, 0, cell, 1, writer->arena);
	uint64 known = pg_atomic_read_u64(writer->cutoff.word);

	writer->last = last;
	while (word < known && !pg_atomic_compare_exchange_u64(writer->cutoff.word, &known, word))
		continue;
}

static void
put_top(SortWriter *writer, const TdBatch *batch)
{
	const TdRowKeys *keys = writer->keys;
	TdArena *arena = writer->arena;
	int64 limit = writer->spool->sorter->limit;

	if (td_cutoff_is_set(&writer->cutoff))
	{
		TdRow *picks = td_arena_array(arena, TdRow, batch->count + 8);
		int count = td_rows_from_flags(
			td_cutoff_test(&writer->cutoff, batch->columns[keys->keys[0].column], arena),
			batch->count, picks);

		if (count == 0)
			return;
		if (count < batch->count)
			batch = td_batch_take(batch, picks, count, arena);
	}

	const char *row = td_layout_rows(keys->layout, batch->columns, batch->count, arena);

	for (int i = 0; i < batch->count; i++, row += keys->layout->width)
		if (writer->last == NULL || td_keys_compare(keys, 0, keys->count, row, writer->last) < 0)
		{
			td_pages_append(writer->best_writer, row);
			writer->rows++;
		}
	if (writer->rows >= limit + Max(limit, TOP_GROWTH))
		keep_best(writer);
}

/* A writer's positions rise, so no row after its own first N can be among the first N of all. */
static bool
put_limited(SortWriter *writer, const TdBatch *batch, int64 position)
{
	SortSpool *spool = writer->spool;
	TdPageWriter *pages = writer->output.rows;
	int64 limit = spool->sorter->limit;
	int count = (int) Min(batch->count, limit - writer->rows);

	if (spool->keeps_order && position != pages->position)
		td_pages_flush(pages, 1);
	pages->position = position;
	if (count > 0)
		td_pages_append_rows(
			pages, td_layout_rows(pages->layout, batch->columns, batch->count, writer->arena),
			count);
	writer->rows += count;

	/* Stopping the others could cost an earlier morsel its rows. */
	if (spool->keeps_order && !writer->is_alone)
		return true;
	return pg_atomic_add_fetch_u64(&spool->rows, count) < (uint64) limit;
}

static bool
put_rows(void *local, const TdBatch *batch, int64 position)
{
	SortWriter *writer = local;
	const TdRowLayout *layout = writer->keys->layout;

	if (writer->spool->sorter->limit == 0)
		return false;
	td_arena_reset(writer->arena);
	if (writer->keys->count == 0)
		return put_limited(writer, batch, position);
	if (writer->spool->is_top)
		put_top(writer, batch);
	else
		td_sorter_put(&writer->output,
					  td_layout_rows(layout, batch->columns, batch->count, writer->arena),
					  batch->count);
	return true;
}

static void
close_writer(void *local)
{
	SortWriter *writer = local;

	if (writer->spool->is_top)
	{
		char *rows;

		td_pages_flush(writer->best_writer, 1);
		writer->reader.left = 0;

		const TdPage *page = writer->best->first;

		for (int count; (count = td_pages_read_list(&writer->reader, &page, &rows)) > 0;)
			td_sorter_put(&writer->output, rows, count);
		td_pages_free(writer->best, writer->memory);
	}
	td_sorter_close(&writer->output);
}

static int64
plan_round(TdSite *site, int round)
{
	return td_sorter_plan_round(((SortSpool *) site->shared)->sorter, make_keys(site), site, round);
}

static void
run_task(TdSite *site, int round, int64 task)
{
	td_sorter_run_task(((SortSpool *) site->shared)->sorter, make_keys(site), site, round, task);
}

static int64
end_of_result(const SortSpool *spool)
{
	return Min(td_sorter_rows(spool->sorter), spool->sorter->limit);
}

static int64
count_morsels(TdSite *site)
{
	const SortSpool *spool = site->shared;

	return (Max(end_of_result(spool) - spool->offset, 0) + MORSEL_ROWS - 1) / MORSEL_ROWS;
}

static void *
open_reader(TdSite *site)
{
	SortReader *reader = palloc0(sizeof(SortReader));

	reader->spool = site->shared;
	reader->arena = td_arena_create();
	td_cursor_init(&reader->cursor, reader->spool->sorter, make_layout(site), site->memory);
	return reader;
}

static void
begin_morsel(void *local, int64 morsel)
{
	SortReader *reader = local;

	reader->next = reader->spool->offset + morsel * MORSEL_ROWS;
	reader->end = Min(reader->next + MORSEL_ROWS, end_of_result(reader->spool));
}

static const TdBatch *
read_rows(void *local)
{
	SortReader *reader = local;

	if (reader->next == reader->end)
		return NULL;
	td_arena_reset(reader->arena);

	const TdBatch *batch =
		td_cursor_batch(&reader->cursor, reader->next, reader->end, reader->arena);

	reader->next += batch->count;
	return batch;
}

static const TdSourceMethods reader_methods = {
	.prepare = count_morsels,
	.open = open_reader,
	.begin_morsel = begin_morsel,
	.next = read_rows,
};

const TdSpoolMethods td_sort_spool_methods = {
	.create = create_spool,
	.open = open_writer,
	.put = put_rows,
	.close = close_writer,
	.plan_round = plan_round,
	.run_task = run_task,
	.reader = &reader_methods,
};
