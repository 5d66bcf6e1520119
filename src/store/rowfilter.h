/*
 * Choosing the rows of a container that can satisfy a scan's conditions, by its partitions, by the
 * least and greatest value of each column, and by comparing packed integers in place.
 */
#ifndef TD_STORE_ROWFILTER_H
#define TD_STORE_ROWFILTER_H

#include "src/catalog/eliminate.h"
#include "src/store/reader.h"

typedef struct TdRowFilter TdRowFilter;

/* Evaluates the conditions' operands, in the current context.  The set must outlast the filter. */
extern TdRowFilter *td_rowfilter_make(List *quals, ExprContext *econtext,
									  const TdPartitionSet *partitions);

/* Does what a TdScanFilter does. */
extern int td_rowfilter_choose(const TdRowFilter *filter, const TdEntry *entry, TdReader *reader,
							   TdRowRange **ranges);

#endif
