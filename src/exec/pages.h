/*
 * Lists of pages of rows, in query memory or spilled.
 *
 * Rows fill a page from its start, and their long texts from its end, so a page stands alone.
 */
#ifndef TD_EXEC_PAGES_H
#define TD_EXEC_PAGES_H

#include "storage/spin.h"

#include "src/base/prefetch.h"
#include "src/exec/layout.h"
#include "src/exec/memory.h"

/* The processor cannot follow the writers of all partitions, so they prefetch for themselves. */
#define TD_WRITE_AHEAD 192

#define TD_SPLIT_BITS 4
#define TD_SPLIT_LISTS (1 << TD_SPLIT_BITS)

typedef struct TdPage
{
	struct TdPage *next;
	char *data; /* if spilled, where it was when its pointers were made */
	size_t size;
	size_t text_start;
	int count;
	bool spilled;
	TdSpillAddress address;
	int64 position; /* the writer's, when the page was begun */
	int64 sequence; /* rises along the pages of one writer */
} TdPage;

/* Shared.  Pages join it when they are complete, in any order. */
typedef struct TdPageList
{
	slock_t lock;
	TdPage *first;
	TdPage *last;
	int64 pages;
	int64 rows;
	int64 bytes; /* that its rows and texts fill */
} TdPageList;

typedef enum TdSpillPolicy
{
	TD_SPILL_NEVER,
	TD_SPILL_WHEN_SHORT, /* pages that are completed while the query is short of memory */
	TD_SPILL_ALWAYS
} TdSpillPolicy;

typedef struct TdPageWriter
{
	char *next; /* the free part of the page in hand */
	char *end;
	const TdRowLayout *layout;
	TdMemory *memory;
	TdPageList *list;
	TdSpillPolicy policy;
	TdPage *page;
	int64 position; /* the caller may set it */
} TdPageWriter;

/* Hands out the rows of pages, a batch at a time. */
typedef struct TdPageReader
{
	const TdRowLayout *layout;
	TdMemory *memory;
	char *buffer;
	size_t buffer_size;
	char *next;
	int left;
} TdPageReader;

/* How many bits of a hash may choose a list, if each process is to have a page in hand for each. */
extern int td_pages_partition_bits(TdMemory *memory);

/* Empty lists, which last as long as the account. */
extern TdPageList *td_pages_create(TdMemory *memory, int lists);

/* The pages of a complete list, in the order of their positions, in memory of the account. */
extern TdPage **td_pages_array(const TdPageList *list, TdMemory *memory);

/* Frees the pages of a list that nobody else uses, and empties it. */
extern void td_pages_free(TdPageList *list, TdMemory *memory);

/* Frees the rows of one page, which must not be read again. */
extern void td_pages_discard(TdPage *page, TdMemory *memory);

/* A writer for each of some consecutive lists. */
extern TdPageWriter *td_pages_writers(const TdRowLayout *layout, TdMemory *memory,
									  TdPageList *lists, int count, TdSpillPolicy policy);

/* Completes the pages in hand.  The writers may go on. */
extern void td_pages_flush(TdPageWriter *writers, int count);

extern void td_pages_append_slow(TdPageWriter *writer, const char *row);

/* Copies one row, with its long texts. */
static inline void
td_pages_append(TdPageWriter *writer, const char *row)
{
	const TdRowLayout *layout = writer->layout;
	int width = layout->width;
	bool simple = writer->end - writer->next >= width;

	for (int i = 0; i < layout->text_count; i++)
		simple &= !td_layout_has_bytes((const TdText *) (row + layout->texts[i]));
	if (!simple)
	{
		td_pages_append_slow(writer, row);
		return;
	}

	char *to = writer->next;

	writer->next = to + width;
	td_prefetch_write(to + TD_WRITE_AHEAD);
	if (width >= 16 && width <= 32)
	{
		memcpy(to, row, 16);
		memcpy(to + width - 16, row + width - 16, 16);
	}
	else if (width > 32 && width <= 64)
	{
		memcpy(to, row, 32);
		memcpy(to + width - 32, row + width - 32, 32);
	}
	else
		memcpy(to, row, width);
}

/* Copies consecutive rows. */
extern void td_pages_append_rows(TdPageWriter *writer, const char *rows, int count);

/*
 * Moves the rows of a list, which nobody else uses, to TD_SPLIT_LISTS new lists on disk.  The low
 * bits of what `choose` returns for a row say which.
 */
extern TdPageList *td_pages_split(TdPageList *list, const TdRowLayout *layout, TdMemory *memory,
								  uint64 (*choose)(const void *arg, const char *row),
								  const void *arg);

/* Reads a spilled page into page->size bytes at `to`. */
extern void td_pages_load(const TdPage *page, const TdRowLayout *layout, TdMemory *memory,
						  char *to);

/* Its buffer is in the current memory context. */
extern void td_pages_reader_init(TdPageReader *reader, const TdRowLayout *layout, TdMemory *memory);

/* Rows of the page before become invalid. */
extern void td_pages_open(TdPageReader *reader, const TdPage *page);

/* Points *rows at up to TD_BATCH_ROWS consecutive rows of the open page, and says how many. */
extern int td_pages_read(TdPageReader *reader, char **rows);

/* The same along a list: opens *page, and advances it, when the open page is used up. */
extern int td_pages_read_list(TdPageReader *reader, const TdPage **page, char **rows);

#endif
