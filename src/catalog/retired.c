/*
 * The registry of retired storage.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "src/catalog/registry.h"
#include "src/catalog/retired.h"

#define REGISTRY "retired_registry"

void
td_retired_add(const TdRetired *retired)
{
	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);
	Datum values[] = {ObjectIdGetDatum(retired->relid), Int64GetDatum(retired->storage),
					  Int32GetDatum(retired->layout), BoolGetDatum(retired->fallback),
					  UInt64GetDatum(retired->fingerprint)};

	td_registry_put(registry, NULL, values, NULL);
	table_close(registry, NoLock);
}

void
td_retired_remove(const TdRetired *retired)
{
	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);
	ItemPointerData tid = retired->tid;

	CatalogTupleDelete(registry, &tid);
	table_close(registry, NoLock);
}

static TdRetired *
deform(Relation registry, HeapTuple tuple)
{
	TdRetired *retired = palloc(sizeof(TdRetired));
	Datum values[5];
	bool nulls[5];

	heap_deform_tuple(tuple, RelationGetDescr(registry), values, nulls);
	*retired = (TdRetired){DatumGetObjectId(values[0]),
						   DatumGetInt64(values[1]),
						   DatumGetInt32(values[2]),
						   DatumGetBool(values[3]),
						   DatumGetUInt64(values[4]),
						   HeapTupleHeaderGetXmin(tuple->t_data),
						   tuple->t_self};
	return retired;
}

List *
td_retired_list(Oid relid)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	List *list = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));

	SysScanDesc scan = td_registry_scan(registry, NULL, OidIsValid(relid), &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		list = lappend(list, deform(registry, tuple));
	systable_endscan(scan);
	table_close(registry, AccessShareLock);
	return list;
}
