/*
 * Putting the rows of small batches together into a full one.
 */
#ifndef TD_VECTOR_STOCK_H
#define TD_VECTOR_STOCK_H

#include "src/vector/vector.h"

typedef struct TdStock
{
	int count;	/* rows so far */
	Size bytes; /* of their long values */
	int width;
	const TdType *types;
	char **cells; /* by column */
	bool **nulls;
	TdArena *texts;
} TdStock;

/* In the current memory context.  It refers to the types. */
extern TdStock *td_stock_create(const TdType *types, int width);

/* Copies the rows, for which there must be room. */
extern void td_stock_add(TdStock *stock, const TdBatch *batch, TdArena *arena);

/* The rows so far, valid until the next are added, which start a new batch. */
extern const TdBatch *td_stock_finish(TdStock *stock, TdArena *arena);

#endif
