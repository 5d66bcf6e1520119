/*
 * The columns of a shard or of a mirrored composite type, which keep the PE's attribute numbers.
 */
#ifndef TD_DISPATCH_SHARD_COLUMNS_H
#define TD_DISPATCH_SHARD_COLUMNS_H

#include "access/tupdesc.h"

#include "src/dispatch/mirror.h"

typedef struct TdColumns TdColumns;

/* On the PE. */
extern void td_columns_put(StringInfo message, TupleDesc desc, TdMirrorNeeds *needs);

/* The rest is for a node. */
extern TdColumns *td_columns_get(StringInfo message);

/* ColumnDefs for a new relation, which td_columns_match() then completes. */
extern List *td_columns_definitions(const TdColumns *columns);

/* Adds the columns that the relation lacks, under made-up names, and changes nothing else. */
extern void td_columns_extend(Oid relid, const TdColumns *columns);

/* Would td_columns_match() change the type of a column? */
extern bool td_columns_retyped(Oid relid, const TdColumns *columns);

/*
 * Adds, drops, renames and changes columns.  No value is converted: where that is needed, the PE
 * rewrites the table into new shards.  What names a dropped column goes with it.
 */
extern void td_columns_match(Oid relid, const TdColumns *columns);

#endif
