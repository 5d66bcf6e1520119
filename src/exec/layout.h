/*
 * Rows of a fixed width, and their conversion from and to columns of cells.
 *
 * A row is a header, a null flag for each column, the cells, and then any further fields.
 */
#ifndef TD_EXEC_LAYOUT_H
#define TD_EXEC_LAYOUT_H

#include "nodes/pg_list.h"

#include "src/vector/key.h"

/*
 * How many rows ahead a loop prefetches.  It must do so as it goes: a processor drops most of the
 * prefetches of a loop that does nothing else.
 */
#define TD_PREFETCH_ROWS 48

typedef struct TdRowLayout
{
	int width; /* a multiple of 8 */
	int flags; /* where the null flag of column 0 is */
	int column_count;
	TdType *types;
	int *offsets;

	/*
	 * Where the TdTexts are, which must be copied with a row.  One whose length is negative as an
	 * int32 counts as inline, so a field can hold either a text or something else.
	 */
	int text_count;
	int *texts;

	/* Shared by all who use these rows: whether a null was ever stored in each column. */
	bool *has_nulls;
} TdRowLayout;

/* One column of a batch, as cells. */
typedef struct TdCells
{
	const void *cells;
	const bool *nulls; /* may be NULL */
} TdCells;

/* The type of each Expr. */
extern TdType *td_layout_types(List *exprs);

extern TdRowLayout *td_layout_create(int header, const TdType *types, int count, bool *has_nulls);

/* Appends a field, which may start with a TdText, and returns its offset. */
extern int td_layout_add_field(TdRowLayout *layout, int size, bool starts_with_text);

static inline TdCells
td_layout_cells(const TdType *type, const TdVector *vector, TdArena *arena)
{
	return (TdCells){td_cells_from_vector(type, vector, arena), vector->nulls};
}

static inline bool
td_layout_has_bytes(const TdText *text)
{
	return (int32) text->length > TD_TEXT_INLINE;
}

/*
 * Stores a column in consecutive rows: the cells at the given positions, or the first `count` if
 * picks is NULL.  Long texts are referred to, not copied.
 */
extern void td_layout_scatter(const TdRowLayout *layout, int column, TdCells from,
							  const TdRow *picks, int count, char *rows);

/* Consecutive rows that hold the vectors, one for each column; the headers are not set. */
extern char *td_layout_rows(const TdRowLayout *layout, const TdVector *const *vectors, int count,
							TdArena *arena);

/* The addresses of consecutive rows. */
extern char **td_layout_pointers(const TdRowLayout *layout, char *rows, int count, TdArena *arena);

static inline void
td_layout_prefetch(char *const *rows, int row, int count, size_t offset)
{
	if (row + TD_PREFETCH_ROWS < count)
		__builtin_prefetch(rows[row + TD_PREFETCH_ROWS] + offset);
}

/* A column of the given rows, which may refer to their long texts. */
extern TdCells td_layout_gather(const TdRowLayout *layout, int column, char *const *rows, int count,
								TdArena *arena);
extern const TdVector *td_layout_vector(const TdRowLayout *layout, int column, char *const *rows,
										int count, TdArena *arena);

/*
 * Sets differs[i] where a column of rows[i] is not equal to the cell at picks[i], and leaves the
 * other flags alone.  Nulls equal each other.
 */
extern void td_layout_compare(const TdRowLayout *layout, int column, const TdKeyOps *key,
							  TdCells cells, const TdRow *picks, char *const *rows, int count,
							  bool *differs);

/* All columns of the given rows. */
extern TdBatch *td_layout_batch(const TdRowLayout *layout, char *const *rows, int count,
								TdArena *arena);

#endif
