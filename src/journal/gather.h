/*
 * Reading scattered rows of a container whole.  Decoding a column at a time reads each page once,
 * where a cursor would go back to every column's page for each block.
 */
#ifndef TD_JOURNAL_GATHER_H
#define TD_JOURNAL_GATHER_H

#include "src/store/container.h"
#include "src/journal/shape.h"

#define TD_GATHERED_ROWS 1024

/* Row numbers, ascending. */
typedef struct TdRowList
{
	int count;
	uint16 rows[TD_GATHERED_ROWS];
} TdRowList;

/* The row lasts for the call. */
typedef void (*TdGatherVisitor)(TdValues row, uint32 number, void *arg);

extern void td_gather_rows(TdContainer *container, const TdShape *shape, const TdRowList *list,
						   TdGatherVisitor visit, void *arg);

#endif
