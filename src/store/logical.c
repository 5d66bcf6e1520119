/*
 * Row images for logical decoding.  They carry the old row as heap does: by its replica identity.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "utils/datum.h"

#include "src/catalog/table.h"
#include "src/store/logical.h"
#include "src/wal/wal.h"

bool
td_logical_wanted(Relation rel)
{
	return RelationIsLogicallyLogged(rel) && !OidIsValid(rel->rd_rel->relrewrite) &&
		   !td_table_get(rel)->is_journal;
}

bool
td_logical_differ(Relation rel, HeapTuple a, HeapTuple b, const Bitmapset *columns)
{
	TupleDesc desc = RelationGetDescr(rel);

	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		int attnum = member + FirstLowInvalidHeapAttributeNumber;
		Form_pg_attribute attribute = TupleDescAttr(desc, attnum - 1);
		bool a_null;
		bool b_null;
		Datum a_value = heap_getattr(a, attnum, desc, &a_null);
		Datum b_value = heap_getattr(b, attnum, desc, &b_null);

		if (a_null != b_null ||
			(!a_null && !datum_image_eq(a_value, b_value, attribute->attbyval, attribute->attlen)))
			return true;
	}
	return false;
}

static HeapTuple
only_columns(Relation rel, HeapTuple tuple, const Bitmapset *columns)
{
	TupleDesc desc = RelationGetDescr(rel);
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];

	heap_deform_tuple(tuple, desc, values, isnull);
	for (int i = 0; i < desc->natts; i++)
		if (!bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, columns))
			isnull[i] = true;
	return heap_form_tuple(desc, values, isnull);
}

/* A copy of what identifies a packed row.  NULL if nothing does, or the new version has it all. */
static HeapTuple
identity_of(Relation rel, HeapTuple tuple, HeapTuple new_tuple)
{
	if (rel->rd_rel->relreplident == REPLICA_IDENTITY_FULL)
		return heap_copytuple(tuple);
	if (rel->rd_rel->relreplident == REPLICA_IDENTITY_NOTHING)
		return NULL;

	Bitmapset *key = RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_IDENTITY_KEY);
	HeapTuple identity = NULL;

	if (!bms_is_empty(key) && (!new_tuple || td_logical_differ(rel, tuple, new_tuple, key)))
		identity = only_columns(rel, tuple, key);
	bms_free(key);
	return identity;
}

void
td_logical_insert(Relation rel, HeapTuple tuple)
{
	td_wal_row(rel, TD_ROW_ACTION_INSERT, NULL, tuple);
}

void
td_logical_update(Relation rel, HeapTuple old_tuple, HeapTuple new_tuple)
{
	HeapTuple identity = identity_of(rel, old_tuple, new_tuple);
	HeapTuple flat = HeapTupleHasExternal(new_tuple)
						 ? toast_flatten_tuple(new_tuple, RelationGetDescr(rel))
						 : new_tuple;

	td_wal_row(rel, TD_ROW_ACTION_UPDATE, identity, flat);
	if (identity)
		heap_freetuple(identity);
	if (flat != new_tuple)
		heap_freetuple(flat);
}

void
td_logical_delete(Relation rel, HeapTuple tuple)
{
	HeapTuple identity = identity_of(rel, tuple, NULL);

	td_wal_row(rel, TD_ROW_ACTION_DELETE, identity, NULL);
	if (identity)
		heap_freetuple(identity);
}
