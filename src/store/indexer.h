/*
 * Computing the entries of one index from rows.
 */
#ifndef TD_STORE_INDEXER_H
#define TD_STORE_INDEXER_H

#include "nodes/execnodes.h"

typedef struct TdIndexer
{
	Relation index;
	IndexInfo *info;
	EState *estate;
	ExprState *predicate;
	Bitmapset *columns; /* the attribute numbers that it reads */
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
} TdIndexer;

/* The index on the delta's row hash takes every row that it is given, whatever its predicate. */
extern void td_indexer_begin(TdIndexer *indexer, Relation rel, Relation index, IndexInfo *info);
extern void td_indexer_end(TdIndexer *indexer);

/* Fills values and isnull, until the next call.  False if a partial index leaves the row out. */
extern bool td_indexer_form(TdIndexer *indexer, TupleTableSlot *slot);

#endif
