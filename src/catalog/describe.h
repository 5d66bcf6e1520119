/*
 * Values of a row in error messages.
 */
#ifndef TD_CATALOG_DESCRIBE_H
#define TD_CATALOG_DESCRIBE_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

/*
 * "(a, b)=(1, 2)" for a list of attribute numbers, or NULL if the user may not read those columns
 * of every row.  The arrays are indexed by attribute number - 1.
 */
extern char *td_describe_values(Oid relid, TupleDesc desc, const List *columns, const Datum *values,
								const bool *nulls);

#endif
