/*
 * Values of a row in error messages.
 */
#ifndef TD_CATALOG_DESCRIBE_H
#define TD_CATALOG_DESCRIBE_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

/* May the user read these attribute numbers of every row?  0 stands for the whole table. */
extern bool td_describe_may_read(Oid relid, const List *columns);

/*
 * "(a, b)=(1, 2)" for a list of attribute numbers, or NULL if the user may not read those columns
 * of every row.  The arrays are indexed by attribute number - 1.
 */
extern char *td_describe_values(Oid relid, TupleDesc desc, const List *columns, const Datum *values,
								const bool *nulls);

#endif
