/*
 * Rows of a fixed width, and their conversion from and to columns of cells.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "src/exec/layout.h"

TdType *
td_layout_types(List *exprs)
{
	TdType *types = palloc(list_length(exprs) * sizeof(TdType));
	ListCell *cell;

	foreach(cell, exprs)
		td_type_init(&types[foreach_current_index(cell)], exprType(lfirst(cell)),
					 exprTypmod(lfirst(cell)));
	return types;
}

int
td_layout_add_field(TdRowLayout *layout, int size, bool starts_with_text)
{
	int offset = layout->width;

	if (starts_with_text)
	{
		layout->texts = repalloc(layout->texts, (layout->text_count + 1) * sizeof(int));
		layout->texts[layout->text_count++] = offset;
	}
	layout->width += TYPEALIGN(8, size);
	return offset;
}

TdRowLayout *
td_layout_create(int header, const TdType *types, int count, bool *has_nulls)
{
	TdRowLayout *layout = palloc0(sizeof(TdRowLayout));

	layout->flags = header;
	layout->width = Max(TYPEALIGN(8, header + count), 8);
	layout->column_count = count;
	layout->types = palloc(count * sizeof(TdType));
	layout->offsets = palloc(count * sizeof(int));
	layout->texts = palloc(sizeof(int));
	layout->has_nulls = has_nulls;
	for (int i = 0; i < count; i++)
	{
		layout->types[i] = types[i];
		layout->offsets[i] =
			td_layout_add_field(layout, types[i].cell_size, types[i].cell_size == sizeof(TdText));
	}
	return layout;
}

static pg_attribute_always_inline void
scatter_cells(const char *restrict cells, size_t size, const TdRow *restrict picks, int count,
			  char *restrict to, size_t width)
{
	if (picks == NULL)
		for (int i = 0; i < count; i++)
			memcpy(to + i * width, cells + i * size, size);
	else
		for (int i = 0; i < count; i++)
			memcpy(to + i * width, cells + picks[i] * size, size);
}

void
td_layout_scatter(const TdRowLayout *layout, int column, TdCells from, const TdRow *picks,
				  int count, char *rows)
{
	size_t width = layout->width;
	char *flags = rows + layout->flags + column;
	bool any_null = false;

	if (layout->types[column].cell_size == 8)
		scatter_cells(from.cells, 8, picks, count, rows + layout->offsets[column], width);
	else
		scatter_cells(from.cells, 16, picks, count, rows + layout->offsets[column], width);

	if (from.nulls == NULL)
	{
		for (int i = 0; i < count; i++)
			flags[i * width] = false;
		return;
	}
	for (int i = 0; i < count; i++)
	{
		bool is_null = from.nulls[picks != NULL ? picks[i] : i];

		flags[i * width] = (char) is_null;
		any_null |= is_null;
	}
	if (any_null && !layout->has_nulls[column])
		layout->has_nulls[column] = true;
}

char *
td_layout_rows(const TdRowLayout *layout, const TdVector *const *vectors, int count, TdArena *arena)
{
	char *rows = td_arena_alloc(arena, (size_t) count * layout->width);

	for (int i = 0; i < layout->column_count; i++)
		td_layout_scatter(layout, i, td_layout_cells(&layout->types[i], vectors[i], arena), NULL,
						  count, rows);
	return rows;
}

char **
td_layout_pointers(const TdRowLayout *layout, char *rows, int count, TdArena *arena)
{
	char **pointers = td_arena_array(arena, char *, count);
	size_t width = layout->width;

	for (int i = 0; i < count; i++)
		pointers[i] = rows + i * width;
	return pointers;
}

static pg_attribute_always_inline void
gather_cells(char *const *restrict rows, size_t offset, size_t size, int count, char *restrict to)
{
	for (int i = 0; i < count; i++)
	{
		td_layout_prefetch(rows, i, count, offset);
		memcpy(to + i * size, rows[i] + offset, size);
	}
}

TdCells
td_layout_gather(const TdRowLayout *layout, int column, char *const *rows, int count,
				 TdArena *arena)
{
	size_t size = layout->types[column].cell_size;
	char *cells = td_arena_alloc(arena, count * size);
	char *nulls = NULL;

	if (size == 8)
		gather_cells(rows, layout->offsets[column], 8, count, cells);
	else
		gather_cells(rows, layout->offsets[column], 16, count, cells);
	if (layout->has_nulls[column])
	{
		nulls = td_arena_alloc(arena, count);
		gather_cells(rows, layout->flags + column, 1, count, nulls);
		if (memchr(nulls, true, count) == NULL)
			nulls = NULL;
	}
	return (TdCells){cells, (const bool *) nulls};
}

const TdVector *
td_layout_vector(const TdRowLayout *layout, int column, char *const *rows, int count,
				 TdArena *arena)
{
	TdCells cells = td_layout_gather(layout, column, rows, count, arena);

	return td_cells_to_vector(&layout->types[column], cells.cells, cells.nulls, count, arena);
}

TdBatch *
td_layout_batch(const TdRowLayout *layout, char *const *rows, int count, TdArena *arena)
{
	TdBatch *batch = td_batch_create(layout->column_count, count, arena);

	for (int i = 0; i < layout->column_count; i++)
		batch->columns[i] = td_layout_vector(layout, i, rows, count, arena);
	return batch;
}

static void
compare_nulls(const bool *restrict nulls, const TdRow *restrict picks, char *const *restrict rows,
			  size_t offset, int count, bool *restrict differs)
{
	for (int i = 0; i < count; i++)
	{
		td_layout_prefetch(rows, i, count, offset);
		differs[i] |= (char) nulls[picks[i]] != rows[i][offset];
	}
}

static void
compare_words(const uint64 *restrict words, const TdRow *restrict picks, char *const *restrict rows,
			  size_t offset, int count, bool *restrict differs)
{
	for (int i = 0; i < count; i++)
	{
		td_layout_prefetch(rows, i, count, offset);
		if (unlikely(words[picks[i]] != *(const uint64 *) (rows[i] + offset)))
			differs[i] = true;
	}
}

static void
compare_texts(const TdKeyOps *key, const TdText *restrict texts, const TdRow *restrict picks,
			  char *const *restrict rows, size_t offset, int count, bool *restrict differs)
{
	for (int i = 0; i < count; i++)
	{
		const TdText *a = &texts[picks[i]];
		const TdText *b = (const TdText *) (rows[i] + offset);

		td_layout_prefetch(rows, i, count, offset);
		if (((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1])) != 0 && !differs[i])
			differs[i] = !td_key_equal(key, a, b);
	}
}

void
td_layout_compare(const TdRowLayout *layout, int column, const TdKeyOps *key, TdCells cells,
				  const TdRow *picks, char *const *rows, int count, bool *differs)
{
	size_t offset = layout->offsets[column];
	const uint64 *words = cells.cells;

	if (cells.nulls != NULL || layout->has_nulls[column])
		compare_nulls(cells.nulls != NULL ? cells.nulls : td_all_false, picks, rows,
					  layout->flags + column, count, differs);

	/* Two null cells are identical, so they need no test of their own. */
	if (layout->types[column].cell_size == sizeof(TdText))
		compare_texts(key, cells.cells, picks, rows, offset, count, differs);
	else if (key->bitwise)
		compare_words(words, picks, rows, offset, count, differs);
	else
		for (int i = 0; i < count; i++)
			differs[i] = differs[i] || !td_key_equal(key, &words[picks[i]], rows[i] + offset);
}
