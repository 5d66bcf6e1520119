/*
 * The parallel sort under sort and window spools.
 *
 * Writers collect rows and a sample of them.  Splitters from the sample cut the rows into ranges,
 * each range is sorted by one process, and the ranges, end to end, are the result.
 */
#ifndef TD_EXEC_SORT_SORTER_H
#define TD_EXEC_SORT_SORTER_H

#include "src/exec/operator.h"
#include "src/exec/sort/runs.h"

/* Shared. */
typedef struct TdSorter
{
	int64 limit; /* rows after this many need not be kept */
	TdPageList *input;
	TdPageList *sample;

	/* While it is being completed. */
	int range_count;
	TdPageList *splitters; /* one row fewer than there are ranges, never spilled */
	TdPage **input_pages;
	pg_atomic_uint64 next_page;
	TdPageList *ranges;
	TdPageList *sorted;
	int64 *range_limits;

	/* The result.  Page p holds the rows from starts[p] up to starts[p + 1]. */
	int64 page_count;
	TdPage **pages;
	int64 *starts;

	bool has_nulls[FLEXIBLE_ARRAY_MEMBER];
} TdSorter;

typedef struct TdSortWriter
{
	TdPageWriter *rows;
	TdPageWriter *sample;
	int until_sample;
} TdSortWriter;

/* Finds rows of the result by their numbers.  It is fastest when they rise slowly. */
typedef struct TdSortCursor
{
	const TdSorter *sorter;
	TdPageReader reader;
	int64 page;
	int64 first; /* the rows of the open page */
	int64 end;
	size_t width;
} TdSortCursor;

extern TdSorter *td_sorter_create(TdMemory *memory, int columns, int64 limit);

extern void td_sorter_open(TdSortWriter *writer, TdSorter *sorter, const TdRowLayout *layout,
						   TdMemory *memory);
extern void td_sorter_put(TdSortWriter *writer, const char *rows, int count);
extern void td_sorter_close(TdSortWriter *writer);

/* A spool's rounds of completion.  Without keys, rows keep the order of their pages' positions. */
extern int64 td_sorter_plan_round(TdSorter *sorter, const TdRowKeys *keys, const TdSite *site,
								  int round);
extern void td_sorter_run_task(TdSorter *sorter, const TdRowKeys *keys, const TdSite *site,
							   int round, int64 task);

static inline int64
td_sorter_rows(const TdSorter *sorter)
{
	return sorter->starts[sorter->page_count];
}

extern void td_cursor_init(TdSortCursor *cursor, const TdSorter *sorter, const TdRowLayout *layout,
						   TdMemory *memory);
extern void td_cursor_seek(TdSortCursor *cursor, int64 row);

/* A row that exists.  It is valid until the cursor moves to another page. */
static inline char *
td_cursor_row(TdSortCursor *cursor, int64 row)
{
	if (unlikely(row < cursor->first || row >= cursor->end))
		td_cursor_seek(cursor, row);
	return cursor->reader.next + (row - cursor->first) * cursor->width;
}

/* The columns of the rows from `first`: as many before `end` as fit a batch and lie in one page. */
extern TdBatch *td_cursor_batch(TdSortCursor *cursor, int64 first, int64 end, TdArena *arena);

#endif
