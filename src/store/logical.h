/*
 * Showing changes to packed rows to logical decoding, which cannot read containers or marks.
 */
#ifndef TD_STORE_LOGICAL_H
#define TD_STORE_LOGICAL_H

#include "access/htup.h"
#include "access/sysattr.h"
#include "utils/relcache.h"

/* The calls below are for tables of which this is true.  It never is of a journal. */
extern bool td_logical_wanted(Relation rel);

extern void td_logical_insert(Relation rel, HeapTuple tuple);
extern void td_logical_update(Relation rel, HeapTuple old_tuple, HeapTuple new_tuple);
extern void td_logical_delete(Relation rel, HeapTuple tuple);

/* Whether two versions differ in a set of columns, as RelationGetIndexAttrBitmap() gives it. */
extern bool td_logical_differ(Relation rel, HeapTuple a, HeapTuple b, const Bitmapset *columns);

#endif
