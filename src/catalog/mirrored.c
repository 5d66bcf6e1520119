/*
 * The registry of mirrored objects.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "nodes/value.h"
#include "utils/fmgroids.h"

#include "src/catalog/mirrored.h"
#include "src/catalog/registry.h"

static void *
build(const Datum *values, const bool *nulls)
{
	TdMirrored *mirrored = palloc(sizeof(TdMirrored));

	*mirrored = (TdMirrored){DatumGetObjectId(values[0]), DatumGetObjectId(values[1]),
							 DatumGetUInt64(values[2])};
	mirrored->outdated =
		mirrored->class != TypeRelationId && DatumGetUInt64(values[3]) != GetSystemIdentifier();
	return mirrored;
}

static TdRegistryCache cache = {"mirror_registry", build};

List *
td_mirrored_list(void)
{
	return td_registry_cached(&cache);
}

static int
compare(const void *key, const void *cell)
{
	const TdMirrored *left = key;
	const TdMirrored *right = lfirst((const ListCell *) cell);

	if (left->class != right->class)
		return left->class < right->class ? -1 : 1;
	return left->object < right->object ? -1 : left->object > right->object;
}

const TdMirrored *
td_mirrored_find(Oid class, Oid object)
{
	List *all = td_mirrored_list();
	TdMirrored key = {class, object};
	const ListCell *cell =
		all ? bsearch(&key, all->elements, all->length, sizeof(ListCell), compare) : NULL;

	return cell && !((const TdMirrored *) lfirst(cell))->outdated ? lfirst(cell) : NULL;
}

void
td_mirrored_set(Oid class, Oid object, uint64 fingerprint)
{
	Relation registry = td_registry_open(cache.name, RowExclusiveLock);
	Datum values[] = {ObjectIdGetDatum(class), ObjectIdGetDatum(object),
					  UInt64GetDatum(fingerprint), UInt64GetDatum(GetSystemIdentifier())};
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ, values[0]);
	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_OIDEQ, values[1]);
	td_registry_replace(td_registry_scan(registry, NULL, 2, keys), fingerprint != 0 ? values : NULL,
						NULL);
	td_registry_changed(registry);
	table_close(registry, NoLock);
}

static void *
build_node(const Datum *values, const bool *nulls)
{
	return makeInteger(DatumGetInt32(values[0]));
}

static TdRegistryCache lagging = {"lag_registry", build_node};

bool
td_mirrored_lags(int node)
{
	ListCell *cell;

	foreach(cell, td_registry_cached(&lagging))
		if (intVal(lfirst(cell)) == node)
			return true;
	return false;
}

void
td_mirrored_set_lag(int node, bool lags)
{
	if (td_mirrored_lags(node) == lags)
		return;

	Relation registry = td_registry_open(lagging.name, RowExclusiveLock);
	Datum value = Int32GetDatum(node);
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT4EQ, value);

	SysScanDesc scan = td_registry_scan(registry, NULL, 1, &key);

	for (HeapTuple row; !lags && (row = systable_getnext(scan)) != NULL;)
		CatalogTupleDelete(registry, &row->t_self);
	systable_endscan(scan);
	if (lags)
		td_registry_put(registry, NULL, &value, NULL);
	td_registry_changed(registry);
	table_close(registry, NoLock);
}
