/*
 * The btree on the row hash of a table's delta: finding it, and keeping it in step with the
 * definition.  Its keys are tdext.delta_key(primary index columns) and, in a SET table with a
 * non-unique primary index, tdext.delta_key(columns of the row).
 */
#ifndef TD_CATALOG_DELTA_INDEX_H
#define TD_CATALOG_DELTA_INDEX_H

#include "nodes/parsenodes.h"

#include "src/catalog/table.h"

#define TD_DELTA_KEYS 2

typedef struct TdDeltaKey
{
	int ncolumns;
	AttrNumber *columns;
	TdHasher *hashers;
} TdDeltaKey;

typedef struct TdDeltaIndex
{
	Oid oid;
	bool usable; /* valid, and on the current primary index */
	int nkeys;
	TdDeltaKey keys[TD_DELTA_KEYS];
} TdDeltaIndex;

/* Is this relation a delta index? */
extern bool td_delta_index_is(Oid oid);

/* The delta indexes that writers must fill, as a list of TdDeltaIndex. */
extern List *td_delta_index_find(Relation rel, const TdTable *table);

/* The value of a key for a row whose arrays are indexed by attribute number - 1. */
extern int32 td_delta_index_key(const TdDeltaKey *key, const Datum *values, const bool *nulls);

/* Drops and creates until the table has just the index that it needs.  Needs a strong lock. */
extern void td_delta_index_sync(Relation rel);
extern void td_delta_index_drop(Relation rel);

/* Names the index after its table, so that a restore finds the name that was dumped. */
extern void td_delta_index_rename(Relation rel);

/* Would this CREATE INDEX, raw or transformed, make a delta index? */
extern bool td_delta_index_is_statement(const IndexStmt *statement);

#endif
