/*
 * Lists of pages of rows, in query memory or spilled.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "src/exec/pages.h"

#define FEWEST_PARTITION_BITS 4
#define MOST_PARTITION_BITS 7

/* Orders the pages that this process writes. */
static int64 page_sequence;

int
td_pages_partition_bits(TdMemory *memory)
{
	int affordable = pg_leftmost_one_pos64(td_memory_task_limit(memory) / TD_MEMORY_BLOCK) - 2;

	return Max(Min(affordable, MOST_PARTITION_BITS), FEWEST_PARTITION_BITS);
}

TdPageList *
td_pages_create(TdMemory *memory, int lists)
{
	TdPageList *result = td_memory_alloc_small(memory, lists * sizeof(TdPageList));

	for (int i = 0; i < lists; i++)
		SpinLockInit(&result[i].lock);
	return result;
}

static int
compare_pages(const void *a, const void *b)
{
	const TdPage *left = *(TdPage *const *) a;
	const TdPage *right = *(TdPage *const *) b;

	if (left->position != right->position)
		return left->position < right->position ? -1 : 1;
	return (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

TdPage **
td_pages_array(const TdPageList *list, TdMemory *memory)
{
	TdPage **pages = td_memory_alloc_small(memory, list->pages * sizeof(TdPage *));
	int64 count = 0;

	for (TdPage *page = list->first; page != NULL; page = page->next)
		pages[count++] = page;
	qsort(pages, count, sizeof(TdPage *), compare_pages);
	return pages;
}

void
td_pages_discard(TdPage *page, TdMemory *memory)
{
	if (!page->spilled && page->data != NULL)
		td_memory_free(memory, page->data);
	page->data = NULL;
}

void
td_pages_free(TdPageList *list, TdMemory *memory)
{
	for (TdPage *page = list->first; page != NULL; page = page->next)
		td_pages_discard(page, memory);
	list->first = list->last = NULL;
	list->pages = list->rows = list->bytes = 0;
}

TdPageWriter *
td_pages_writers(const TdRowLayout *layout, TdMemory *memory, TdPageList *lists, int count,
				 TdSpillPolicy policy)
{
	TdPageWriter *writers = palloc(count * sizeof(TdPageWriter));

	for (int i = 0; i < count; i++)
		writers[i] =
			(TdPageWriter){.layout = layout, .memory = memory, .list = &lists[i], .policy = policy};
	return writers;
}

static void
complete_page(TdPageWriter *writer)
{
	TdPage *page = writer->page;
	TdPageList *list = writer->list;
	size_t row_bytes = writer->next - page->data;

	page->count = (int) (row_bytes / writer->layout->width);
	page->text_start = writer->end - page->data;
	if (writer->policy == TD_SPILL_ALWAYS ||
		(writer->policy == TD_SPILL_WHEN_SHORT && td_memory_should_spill(writer->memory, 0)))
	{
		page->address = td_memory_spill(writer->memory, page->data, row_bytes);
		td_memory_spill(writer->memory, writer->end, page->size - page->text_start);
		td_memory_free(writer->memory, page->data);
		page->spilled = true;
	}
	writer->page = NULL;
	writer->next = writer->end = NULL;

	SpinLockAcquire(&list->lock);
	if (list->last != NULL)
		list->last->next = page;
	else
		list->first = page;
	list->last = page;
	list->pages++;
	list->rows += page->count;
	list->bytes += (int64) (row_bytes + page->size - page->text_start);
	SpinLockRelease(&list->lock);
}

void
td_pages_flush(TdPageWriter *writers, int count)
{
	for (int i = 0; i < count; i++)
		if (writers[i].page != NULL)
			complete_page(&writers[i]);
}

static void
begin_page(TdPageWriter *writer, size_t needed)
{
	td_pages_flush(writer, 1);

	TdPage *page = td_memory_alloc_small(writer->memory, sizeof(TdPage));

	page->size = TYPEALIGN(TD_MEMORY_BLOCK, needed);
	page->data = td_memory_alloc(writer->memory, page->size);
	page->position = writer->position;
	page->sequence = page_sequence++;
	writer->page = page;
	writer->next = page->data;
	writer->end = page->data + page->size;
}

void
td_pages_append_slow(TdPageWriter *writer, const char *row)
{
	const TdRowLayout *layout = writer->layout;
	size_t needed = layout->width;

	for (int i = 0; i < layout->text_count; i++)
	{
		const TdText *text = (const TdText *) (row + layout->texts[i]);

		if (td_layout_has_bytes(text))
			needed += text->length;
	}
	if ((size_t) (writer->end - writer->next) < needed)
		begin_page(writer, needed);

	char *copy = memcpy(writer->next, row, layout->width);

	writer->next += layout->width;
	td_prefetch_write(writer->next + TD_WRITE_AHEAD);
	td_prefetch_write(writer->next + TD_WRITE_AHEAD + PG_CACHE_LINE_SIZE / 2);
	td_prefetch_write(writer->end - TD_WRITE_AHEAD);
	for (int i = 0; i < layout->text_count; i++)
	{
		TdText *text = (TdText *) (copy + layout->texts[i]);

		if (td_layout_has_bytes(text))
		{
			writer->end -= text->length;
			text->pointer = memcpy(writer->end, text->pointer, text->length);
		}
	}
}

void
td_pages_append_rows(TdPageWriter *writer, const char *rows, int count)
{
	size_t width = writer->layout->width;

	if (writer->layout->text_count > 0)
	{
		for (int i = 0; i < count; i++)
			td_pages_append(writer, rows + i * width);
		return;
	}
	for (size_t left = count * width; left > 0;)
	{
		if ((size_t) (writer->end - writer->next) < width)
			begin_page(writer, width);

		size_t bytes = Min(left, (writer->end - writer->next) / width * width);

		memcpy(writer->next, rows, bytes);
		writer->next += bytes;
		rows += bytes;
		left -= bytes;
	}
}

void
td_pages_load(const TdPage *page, const TdRowLayout *layout, TdMemory *memory, char *to)
{
	size_t row_bytes = (size_t) page->count * layout->width;
	TdSpillAddress texts = {page->address.file, page->address.offset + (int64) row_bytes};

	td_memory_unspill(memory, page->address, to, row_bytes);
	if (page->text_start == page->size)
		return;
	td_memory_unspill(memory, texts, to + page->text_start, page->size - page->text_start);
	for (char *row = to; row < to + row_bytes; row += layout->width)
	{
		for (int i = 0; i < layout->text_count; i++)
		{
			TdText *text = (TdText *) (row + layout->texts[i]);

			if (td_layout_has_bytes(text))
				text->pointer = to + (text->pointer - page->data);
		}
	}
}

void
td_pages_reader_init(TdPageReader *reader, const TdRowLayout *layout, TdMemory *memory)
{
	*reader = (TdPageReader){.layout = layout, .memory = memory, .buffer = palloc(1)};
}

void
td_pages_open(TdPageReader *reader, const TdPage *page)
{
	CHECK_FOR_INTERRUPTS();
	reader->next = page->data;
	reader->left = page->count;
	if (!page->spilled)
		return;
	if (reader->buffer_size < page->size)
	{
		reader->buffer = repalloc_huge(reader->buffer, page->size);
		reader->buffer_size = page->size;
	}
	td_pages_load(page, reader->layout, reader->memory, reader->buffer);
	reader->next = reader->buffer;
}

int
td_pages_read(TdPageReader *reader, char **rows)
{
	int count = Min(reader->left, TD_BATCH_ROWS);

	*rows = reader->next;
	reader->next += (size_t) count * reader->layout->width;
	reader->left -= count;
	return count;
}

int
td_pages_read_list(TdPageReader *reader, const TdPage **page, char **rows)
{
	if (reader->left == 0 && *page != NULL)
	{
		td_pages_open(reader, *page);
		*page = (*page)->next;
	}
	return td_pages_read(reader, rows);
}

TdPageList *
td_pages_split(TdPageList *list, const TdRowLayout *layout, TdMemory *memory,
			   uint64 (*choose)(const void *arg, const char *row), const void *arg)
{
	TdPageList *parts = td_pages_create(memory, TD_SPLIT_LISTS);
	TdPageWriter *writers =
		td_pages_writers(layout, memory, parts, TD_SPLIT_LISTS, TD_SPILL_ALWAYS);
	const TdPage *page = list->first;
	TdPageReader reader;
	char *row;

	td_pages_reader_init(&reader, layout, memory);
	for (int count; (count = td_pages_read_list(&reader, &page, &row)) > 0;)
		for (; count-- > 0; row += layout->width)
			td_pages_append(&writers[choose(arg, row) % TD_SPLIT_LISTS], row);
	td_pages_flush(writers, TD_SPLIT_LISTS);
	td_pages_free(list, memory);
	pfree(reader.buffer);
	pfree(writers);
	return parts;
}
