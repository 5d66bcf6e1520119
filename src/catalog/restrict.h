/*
 * The partitions of one level that conditions allow.
 */
#ifndef TD_CATALOG_RESTRICT_H
#define TD_CATALOG_RESTRICT_H

#include "nodes/execnodes.h"

#include "src/catalog/partition.h"
#include "src/catalog/spans.h"

/*
 * External numbers of the level at this place, from 0; NULL for all.  They may stray outside 1 to
 * defined.  The other arguments are td_eliminate_by_quals()'s.  Leaks into the current context.
 */
extern TdSpans *td_restrict_level(const TdTable *table, int place, List *quals, int varno,
								  ExprContext *econtext);

#endif
