/*
 * Sample sort: collecting rows, sharing them out among ranges, and reading the result.
 */
#include "postgres.h"

#include "src/exec/sort/sorter.h"
#include "src/exec/sort/splitters.h"

/* One row in this many joins the sample.  A prime is unlikely to keep step with the data. */
#define SAMPLE_STEP 251

/* Fewer rows are sorted in one piece. */
#define FEW_ROWS 40000

/* A range of this size is sorted within the processor's cache. */
#define RANGE_BYTES (512 * 1024)

TdSorter *
td_sorter_create(TdMemory *memory, int columns, int64 limit)
{
	TdSorter *sorter = td_memory_alloc_small(memory, offsetof(TdSorter, has_nulls) + columns);

	sorter->limit = limit;
	sorter->input = td_pages_create(memory, 1);
	sorter->sample = td_pages_create(memory, 1);
	pg_atomic_init_u64(&sorter->next_page, 0);
	return sorter;
}

void
td_sorter_open(TdSortWriter *writer, TdSorter *sorter, const TdRowLayout *layout, TdMemory *memory)
{
	writer->rows = td_pages_writers(layout, memory, sorter->input, 1, TD_SPILL_WHEN_SHORT);
	writer->sample = td_pages_writers(layout, memory, sorter->sample, 1, TD_SPILL_WHEN_SHORT);
	writer->until_sample = SAMPLE_STEP;
}

void
td_sorter_put(TdSortWriter *writer, const char *rows, int count)
{
	td_pages_append_rows(writer->rows, rows, count);
	for (; writer->until_sample < count; writer->until_sample += SAMPLE_STEP)
		td_pages_append(writer->sample,
						rows + (size_t) writer->until_sample * writer->rows->layout->width);
	writer->until_sample -= count;
}

void
td_sorter_close(TdSortWriter *writer)
{
	td_pages_flush(writer->rows, 1);
	td_pages_flush(writer->sample, 1);
}

static int
choose_range_count(const TdSorter *sorter, const TdRowKeys *keys, const TdSite *site)
{
	int64 most = Min(Min(1 << td_pages_partition_bits(site->memory), TD_MOST_RANGES),
					 sorter->sample->rows / 16);
	int64 wanted = sorter->input->bytes / RANGE_BYTES;

	if (sorter->input->rows < FEW_ROWS)
		return 1;

	/* Without a normalized key, each halving of the ranges takes a costly comparison per row. */
	if (!td_order_has_prefix(keys->keys[0].order, 0))
		wanted = 2 * sorter->input->bytes / (int64) td_memory_task_limit(site->memory) + 1;
	wanted = Max(wanted, site->processes);
	return (int) Max(Min(wanted, most), 1);
}

static void
choose_splitters(TdSorter *sorter, const TdRowKeys *keys, TdMemory *memory)
{
	TdPageList *sorted = td_pages_create(memory, 1);
	int64 total = sorter->sample->rows;
	int64 passed = 0;
	int chosen = 1;
	TdPageReader reader;

	sorter->splitters = td_pages_create(memory, 1);

	TdPageWriter *writer =
		td_pages_writers(keys->layout, memory, sorter->splitters, 1, TD_SPILL_NEVER);

	td_runs_sort(keys, memory, sorter->sample, PG_INT64_MAX, sorted);
	td_pages_reader_init(&reader, keys->layout, memory);
	for (const TdPage *page = sorted->first; page != NULL; passed += page->count, page = page->next)
	{
		td_pages_open(&reader, page);
		for (int64 row; (row = total * chosen / sorter->range_count - passed) < page->count;
			 chosen++)
			td_pages_append(writer, reader.next + row * keys->layout->width);
	}
	td_pages_flush(writer, 1);
	td_pages_free(sorted, memory);
}

/* Moves pages of the input to the ranges, until none is left for this process. */
static void
share_out(TdSorter *sorter, const TdRowKeys *keys, TdMemory *memory)
{
	const TdRowLayout *layout = keys->layout;
	TdArena *arena = td_arena_create();
	TdSplitters *splitters = td_splitters_create(keys, sorter->splitters);
	TdPageWriter *writers =
		td_pages_writers(layout, memory, sorter->ranges, sorter->range_count, TD_SPILL_WHEN_SHORT);
	TdPageReader reader;

	td_pages_reader_init(&reader, layout, memory);
	for (uint64 p;
		 (p = pg_atomic_fetch_add_u64(&sorter->next_page, 1)) < (uint64) sorter->input->pages;)
	{
		char *start;

		td_pages_open(&reader, sorter->input_pages[p]);
		for (int count; (count = td_pages_read(&reader, &start)) > 0;)
		{
			td_arena_reset(arena);

			char **rows = td_layout_pointers(layout, start, count, arena);
			const uint8 *ranges = td_splitters_find(splitters, rows, count, arena);

			for (int i = 0; i < count; i++)
				td_pages_append(&writers[ranges[i]], rows[i]);
		}
		td_pages_discard(sorter->input_pages[p], memory);
	}
	td_pages_flush(writers, sorter->range_count);
}

/* Returns the number of tasks, one for each range. */
static int64
plan_ranges(TdSorter *sorter, TdMemory *memory)
{
	int64 left = sorter->limit;

	sorter->sorted = td_pages_create(memory, sorter->range_count);
	sorter->range_limits = td_memory_alloc_small(memory, sorter->range_count * sizeof(int64));
	for (int r = 0; r < sorter->range_count; r++)
	{
		sorter->range_limits[r] = left;
		left -= Min(left, sorter->ranges[r].rows);
	}
	return sorter->range_count;
}

static void
number_rows(TdSorter *sorter, TdMemory *memory)
{
	sorter->starts = td_memory_alloc_small(memory, (sorter->page_count + 1) * sizeof(int64));
	for (int64 p = 0; p < sorter->page_count; p++)
		sorter->starts[p + 1] = sorter->starts[p] + sorter->pages[p]->count;
}

static void
join_ranges(TdSorter *sorter, TdMemory *memory)
{
	int64 total = 0;

	for (int r = 0; r < sorter->range_count; r++)
		total += sorter->sorted[r].pages;
	sorter->pages = td_memory_alloc_small(memory, total * sizeof(TdPage *));
	for (int r = 0; r < sorter->range_count; r++)
		for (TdPage *page = sorter->sorted[r].first; page != NULL; page = page->next)
			sorter->pages[sorter->page_count++] = page;
	number_rows(sorter, memory);
}

int64
td_sorter_plan_round(TdSorter *sorter, const TdRowKeys *keys, const TdSite *site, int round)
{
	TdMemory *memory = site->memory;

	if (round == 1)
		return plan_ranges(sorter, memory);
	if (round == 0 && keys->count == 0)
	{
		sorter->pages = td_pages_array(sorter->input, memory);
		sorter->page_count = sorter->input->pages;
		number_rows(sorter, memory);
		return 0;
	}
	if (round == 0 && (sorter->range_count = choose_range_count(sorter, keys, site)) > 1)
	{
		choose_splitters(sorter, keys, memory);
		sorter->input_pages = td_pages_array(sorter->input, memory);
		sorter->ranges = td_pages_create(memory, sorter->range_count);
		return site->processes;
	}
	if (round == 0)
	{
		td_pages_free(sorter->sample, memory);
		sorter->sorted = td_pages_create(memory, 1);
		td_runs_sort(keys, memory, sorter->input, sorter->limit, sorter->sorted);
	}
	join_ranges(sorter, memory);
	return 0;
}

void
td_sorter_run_task(TdSorter *sorter, const TdRowKeys *keys, const TdSite *site, int round,
				   int64 task)
{
	if (round == 0)
		share_out(sorter, keys, site->memory);
	else
		td_runs_sort(keys, site->memory, &sorter->ranges[task], sorter->range_limits[task],
					 &sorter->sorted[task]);
}

void
td_cursor_init(TdSortCursor *cursor, const TdSorter *sorter, const TdRowLayout *layout,
			   TdMemory *memory)
{
	*cursor = (TdSortCursor){.sorter = sorter, .page = -1, .width = layout->width};
	td_pages_reader_init(&cursor->reader, layout, memory);
}

void
td_cursor_seek(TdSortCursor *cursor, int64 row)
{
	const int64 *starts = cursor->sorter->starts;
	int64 low = row == cursor->end ? cursor->page + 1 : 0;
	int64 high = row == cursor->end ? low : cursor->sorter->page_count - 1;

	Assert(row >= 0 && row < td_sorter_rows(cursor->sorter));
	while (low < high)
	{
		int64 middle = (low + high + 1) / 2;

		if (starts[middle] <= row)
			low = middle;
		else
			high = middle - 1;
	}
	td_pages_open(&cursor->reader, cursor->sorter->pages[low]);
	cursor->page = low;
	cursor->first = starts[low];
	cursor->end = starts[low + 1];
}

TdBatch *
td_cursor_batch(TdSortCursor *cursor, int64 first, int64 end, TdArena *arena)
{
	const TdRowLayout *layout = cursor->reader.layout;
	char *rows = td_cursor_row(cursor, first);
	int count = (int) Min(Min(end, cursor->end) - first, TD_BATCH_ROWS);

	return td_layout_batch(layout, td_layout_pointers(layout, rows, count, arena), count, arena);
}
