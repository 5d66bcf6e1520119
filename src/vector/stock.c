/*
 * Collecting rows as columns of cells.
 */
#include "postgres.h"

#include "src/vector/stock.h"
#include "src/vector/cell.h"

TdStock *
td_stock_create(const TdType *types, int width)
{
	TdStock *stock = palloc0(sizeof(TdStock));

	stock->width = width;
	stock->types = types;
	stock->cells = palloc(width * sizeof(char *));
	stock->nulls = palloc(width * sizeof(bool *));
	stock->texts = td_arena_create();
	for (int i = 0; i < width; i++)
	{
		stock->cells[i] = palloc((Size) TD_BATCH_ROWS * types[i].cell_size + TD_ARENA_SLACK);
		stock->nulls[i] = palloc(TD_BATCH_ROWS + TD_ARENA_SLACK);
	}
	return stock;
}

static void
keep_long_values(TdStock *stock, TdText *cells, int count)
{
	Size total = 0;

	for (int i = 0; i < count; i++)
		total += td_text_is_inline(&cells[i]) ? 0 : cells[i].length;
	if (total == 0)
		return;
	stock->bytes += total;

	char *space = td_arena_alloc(stock->texts, total);

	for (int i = 0; i < count; i++)
	{
		if (td_text_is_inline(&cells[i]))
			continue;
		cells[i].pointer = memcpy(space, cells[i].pointer, cells[i].length);
		space += cells[i].length;
	}
}

void
td_stock_add(TdStock *stock, const TdBatch *batch, TdArena *arena)
{
	if (stock->count == 0)
		td_arena_reset(stock->texts);
	for (int i = 0; i < stock->width; i++)
	{
		const TdVector *vector = batch->columns[i];
		Size size = stock->types[i].cell_size;
		void *cells =
			memcpy(stock->cells[i] + stock->count * size,
				   td_cells_from_vector(&stock->types[i], vector, arena), batch->count * size);

		memcpy(stock->nulls[i] + stock->count, vector->nulls != NULL ? vector->nulls : td_all_false,
			   batch->count);
		if (size == sizeof(TdText))
			keep_long_values(stock, cells, batch->count);
	}
	stock->count += batch->count;
}

const TdBatch *
td_stock_finish(TdStock *stock, TdArena *arena)
{
	TdBatch *batch = td_batch_create(stock->width, stock->count, arena);

	for (int i = 0; i < stock->width; i++)
		batch->columns[i] = td_cells_to_vector(&stock->types[i], stock->cells[i], stock->nulls[i],
											   stock->count, arena);
	stock->count = 0;
	stock->bytes = 0;
	return batch;
}
