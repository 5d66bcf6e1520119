/*
 * Spools of plain rows, and of one value.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "src/exec/methods.h"
#include "src/exec/pages.h"
#include "src/exec/schedule.h"

#define PAGES_PER_MORSEL 4

typedef struct RowSpool
{
	TdPageList *list;
	TdPage **pages; /* once complete */
	bool ordered;	/* a page must not span morsels */
	bool has_nulls[FLEXIBLE_ARRAY_MEMBER];
} RowSpool;

typedef struct RowWriter
{
	RowSpool *spool;
	TdPageWriter *pages;
	TdArena *arena;
} RowWriter;

typedef struct RowReader
{
	RowSpool *spool;
	TdPageReader pages;
	TdArena *arena;
	int64 next_page;
	int64 end_page;
} RowReader;

typedef struct ScalarSpool
{
	pg_atomic_uint64 rows;
	bool is_null;
	Datum value;
} ScalarSpool;

/* Whether some step gives the spool rows whose order the query may rely on. */
static bool
is_ordered(const TdPlan *plan, int spool)
{
	Bitmapset *ordered = NULL;
	ListCell *cell;

	foreach(cell, plan->steps)
	{
		const TdStep *step = lfirst(cell);

		if (!td_step_is(step->source, TdSpoolScan))
			continue;

		int input = ((TdSpoolScan *) step->source)->spool;
		const TdSpool *read = td_step_spool(plan, input);

		if (td_step_is(read, TdSortSpool) || td_step_is(read, TdWindowSpool) ||
			(td_step_is(read, TdRowSpool) && bms_is_member(input, ordered)))
			ordered = bms_add_member(ordered, step->spool);
	}
	return bms_is_member(spool, ordered);
}

static TdRowLayout *
row_layout(const TdSite *site)
{
	List *inputs = ((const TdSpool *) site->node)->inputs;

	return td_layout_create(0, td_layout_types(inputs), list_length(inputs),
							((RowSpool *) site->shared)->has_nulls);
}

static void *
create_rows(TdSite *site)
{
	int width = list_length(((const TdSpool *) site->node)->inputs);
	RowSpool *spool = td_memory_alloc_small(site->memory, offsetof(RowSpool, has_nulls) + width);

	spool->list = td_pages_create(site->memory, 1);
	spool->ordered = is_ordered(site->run->plan, td_schedule_spool_number(site));
	return spool;
}

static void *
open_writer(TdSite *site)
{
	RowWriter *writer = palloc(sizeof(RowWriter));

	writer->spool = site->shared;
	writer->pages = td_pages_writers(row_layout(site), site->memory, writer->spool->list, 1,
									 TD_SPILL_WHEN_SHORT);
	writer->arena = td_arena_create();
	return writer;
}

static bool
put_rows(void *local, const TdBatch *batch, int64 position)
{
	RowWriter *writer = local;
	TdPageWriter *pages = writer->pages;

	if (writer->spool->ordered && position != pages->position)
		td_pages_flush(pages, 1);
	pages->position = position;
	td_arena_reset(writer->arena);
	td_pages_append_rows(pages,
						 td_layout_rows(pages->layout, batch->columns, batch->count, writer->arena),
						 batch->count);
	return true;
}

static void
close_writer(void *local)
{
	td_pages_flush(((RowWriter *) local)->pages, 1);
}

static int64
order_pages(TdSite *site, int round)
{
	RowSpool *spool = site->shared;

	spool->pages = td_pages_array(spool->list, site->memory);
	return 0;
}

static int64
count_morsels(TdSite *site)
{
	return (((RowSpool *) site->shared)->list->pages + PAGES_PER_MORSEL - 1) / PAGES_PER_MORSEL;
}

static void *
open_reader(TdSite *site)
{
	RowReader *reader = palloc0(sizeof(RowReader));

	reader->spool = site->shared;
	reader->arena = td_arena_create();
	td_pages_reader_init(&reader->pages, row_layout(site), site->memory);
	return reader;
}

static void
begin_morsel(void *local, int64 morsel)
{
	RowReader *reader = local;

	reader->next_page = morsel * PAGES_PER_MORSEL;
	reader->end_page = Min(reader->next_page + PAGES_PER_MORSEL, reader->spool->list->pages);
	reader->pages.left = 0;
}

static const TdBatch *
read_rows(void *local)
{
	RowReader *reader = local;
	const TdRowLayout *layout = reader->pages.layout;
	char *rows;

	if (reader->pages.left == 0)
	{
		if (reader->next_page == reader->end_page)
			return NULL;
		td_pages_open(&reader->pages, reader->spool->pages[reader->next_page++]);
	}

	int count = td_pages_read(&reader->pages, &rows);

	td_arena_reset(reader->arena);
	return td_layout_batch(layout, td_layout_pointers(layout, rows, count, reader->arena), count,
						   reader->arena);
}

static const TdSourceMethods reader_methods = {
	.prepare = count_morsels,
	.open = open_reader,
	.begin_morsel = begin_morsel,
	.next = read_rows,
};

const TdSpoolMethods td_row_spool_methods = {
	.create = create_rows,
	.open = open_writer,
	.put = put_rows,
	.close = close_writer,
	.plan_round = order_pages,
	.reader = &reader_methods,
};

static void *
create_scalar(TdSite *site)
{
	ScalarSpool *spool = td_memory_alloc_small(site->memory, sizeof(ScalarSpool));

	pg_atomic_init_u64(&spool->rows, 0);
	spool->is_null = true;
	return spool;
}

static void *
open_scalar(TdSite *site)
{
	return site;
}

static bool
put_scalar(void *local, const TdBatch *batch, int64 position)
{
	TdSite *site = local;
	ScalarSpool *spool = site->shared;

	if (pg_atomic_add_fetch_u64(&spool->rows, batch->count) > 1)
		return false;
	spool->is_null = td_vector_is_null(batch->columns[0], 0);
	if (spool->is_null)
		return true;

	const TdType *type = td_layout_types(((const TdSpool *) site->node)->inputs);

	spool->value = td_vector_datum(type, batch->columns[0], 0);
	if (!type->by_value)
	{
		size_t size = datumGetSize(spool->value, false, type->length);

		spool->value = PointerGetDatum(
			memcpy(td_memory_alloc_small(site->memory, size), DatumGetPointer(spool->value), size));
	}
	return true;
}

static void
close_scalar(void *local)
{
}

bool
td_scalar_spool_overflowed(const TdSite *site)
{
	return pg_atomic_read_u64(&((ScalarSpool *) site->shared)->rows) > 1;
}

Datum
td_scalar_spool_value(const TdSite *site, bool *is_null)
{
	const ScalarSpool *spool = site->shared;

	*is_null = spool->is_null;
	return spool->value;
}

const TdSpoolMethods td_scalar_spool_methods = {
	.create = create_scalar,
	.open = open_scalar,
	.put = put_scalar,
	.close = close_scalar,
};
