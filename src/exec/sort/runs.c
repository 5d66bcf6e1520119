/*
 * The external sort: runs that fit a task's memory, merged as many at a time as it has room for.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"

#include "src/exec/sort/runs.h"

#define PREFETCH_DISTANCE 8

/* Keeps the count of a run's rows within 32 bits, whatever the budget. */
#define LARGEST_RUN ((size_t) 16 * 1024 * 1024 * 1024)

/* A run that is being merged. */
typedef struct Cursor
{
	TdPageReader reader;
	TdPage *page;
} Cursor;

/* The memory that sorting a page takes, besides that which it holds already. */
static size_t
sorting_size(const TdPage *page)
{
	return page->size + (size_t) page->count * 2 * sizeof(TdSortEntry);
}

/* Sorts the pages from `first` up to `end` into a list, and frees them. */
static void
sort_run(const TdRowKeys *keys, TdMemory *memory, TdPage *first, const TdPage *end, int64 limit,
		 TdPageList *output, TdSpillPolicy policy)
{
	const TdRowLayout *layout = keys->layout;
	TdPageWriter *writer = td_pages_writers(layout, memory, output, 1, policy);
	size_t count = 0;
	size_t spilled = 0;

	for (const TdPage *page = first; page != end; page = page->next)
	{
		count += page->count;
		spilled += page->spilled ? page->size : 0;
	}

	TdSortEntry *entries = td_memory_alloc(memory, 2 * count * sizeof(TdSortEntry) + spilled);
	char *space = (char *) (entries + 2 * count);
	TdSortEntry *next = entries;

	for (const TdPage *page = first; page != end; page = page->next)
	{
		char *rows = page->spilled ? space : page->data;

		if (page->spilled)
		{
			td_pages_load(page, layout, memory, space);
			space += page->size;
		}
		for (size_t i = 0; i < (size_t) page->count; i++)
			(next++)->row = rows + i * layout->width;
	}
	td_keys_sort(keys, entries, entries + count, count);
	count = Min(count, (size_t) limit);
	for (size_t i = 0; i < count; i++)
	{
		__builtin_prefetch(entries[Min(i + PREFETCH_DISTANCE, count - 1)].row);
		td_pages_append(writer, entries[i].row);
	}
	td_pages_flush(writer, 1);
	pfree(writer);
	td_memory_free(memory, entries);
	for (TdPage *page = first; page != end; page = page->next)
		td_pages_discard(page, memory);
}

/* The heap keeps its greatest element on top, so this is reversed. */
static int
compare_cursors(Datum a, Datum b, void *argument)
{
	const TdRowKeys *keys = argument;

	return td_keys_compare(keys, 0, keys->count, ((Cursor *) DatumGetPointer(b))->reader.next,
						   ((Cursor *) DatumGetPointer(a))->reader.next);
}

static void
merge_runs(const TdRowKeys *keys, TdMemory *memory, List *runs, int64 limit, TdPageList *output,
		   TdSpillPolicy policy)
{
	TdPageWriter *writer = td_pages_writers(keys->layout, memory, output, 1, policy);
	binaryheap *heap =
		binaryheap_allocate(list_length(runs), compare_cursors, unconstify(TdRowKeys *, keys));
	Cursor *cursors = palloc(list_length(runs) * sizeof(Cursor));

	for (int r = 0; r < list_length(runs); r++)
	{
		td_pages_reader_init(&cursors[r].reader, keys->layout, memory);
		cursors[r].page = ((TdPageList *) list_nth(runs, r))->first;
		td_pages_open(&cursors[r].reader, cursors[r].page);
		binaryheap_add(heap, PointerGetDatum(&cursors[r]));
	}
	for (; limit > 0 && !binaryheap_empty(heap); limit--)
	{
		Cursor *cursor = (Cursor *) DatumGetPointer(binaryheap_first(heap));

		td_pages_append(writer, cursor->reader.next);
		cursor->reader.next += keys->layout->width;
		if (--cursor->reader.left == 0 && (cursor->page = cursor->page->next) != NULL)
			td_pages_open(&cursor->reader, cursor->page);
		if (cursor->page == NULL)
			binaryheap_remove_first(heap);
		else
			binaryheap_replace_first(heap, PointerGetDatum(cursor));
	}
	td_pages_flush(writer, 1);
	for (int r = 0; r < list_length(runs); r++)
	{
		pfree(cursors[r].reader.buffer);
		td_pages_free(list_nth(runs, r), memory);
	}
}

/* The first page, from this one on, that does not fit one run with those before it. */
static TdPage *
end_of_run(TdPage *page, size_t room)
{
	size_t used = sorting_size(page);

	for (page = page->next; page != NULL && used + sorting_size(page) <= room; page = page->next)
		used += sorting_size(page);
	return page;
}

static void
sort_in_runs(const TdRowKeys *keys, TdMemory *memory, TdPage *first, size_t room, int64 limit,
			 TdPageList *output)
{
	size_t largest_page = TD_MEMORY_BLOCK;
	List *runs = NIL;

	for (const TdPage *page = first; page != NULL; page = page->next)
		largest_page = Max(largest_page, page->size);
	for (TdPage *end; first != NULL; first = end)
	{
		end = end_of_run(first, room);
		runs = lappend(runs, td_pages_create(memory, 1));
		sort_run(keys, memory, first, end, limit, llast(runs), TD_SPILL_WHEN_SHORT);
	}

	int fan_in = (int) Max(room / largest_page / 2, 2);

	while (list_length(runs) > fan_in)
	{
		TdPageList *merged = td_pages_create(memory, 1);

		merge_runs(keys, memory, list_truncate(list_copy(runs), fan_in), limit, merged,
				   TD_SPILL_WHEN_SHORT);
		runs = lappend(list_delete_first_n(runs, fan_in), merged);
	}
	merge_runs(keys, memory, runs, limit, output, TD_SPILL_WHEN_SHORT);
}

void
td_runs_sort(const TdRowKeys *keys, TdMemory *memory, TdPageList *input, int64 limit,
			 TdPageList *output)
{
	size_t room = Min(td_memory_task_limit(memory), LARGEST_RUN);

	if (input->rows > 0 && limit > 0)
	{
		if (end_of_run(input->first, room) == NULL)
			sort_run(keys, memory, input->first, NULL, limit, output, TD_SPILL_WHEN_SHORT);
		else
			sort_in_runs(keys, memory, input->first, room, limit, output);
	}
	td_pages_free(input, memory);
}
