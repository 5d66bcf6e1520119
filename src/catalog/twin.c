/*
 * The registry of a node's shards, indexes and mirrors.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "src/catalog/registry.h"
#include "src/catalog/twin.h"

#define REGISTRY "twin_registry"

enum
{
	COLUMN_CLASS,
	COLUMN_SCOPE,
	COLUMN_ORIGIN,
	COLUMN_OBJECT,
	COLUMN_COUNT
};

/* Of TdTwins.  A key never gets another relation, so only a drop can make an entry wrong. */
static HTAB *cache;
static bool watching;

static void
forget(Datum argument, Oid relid)
{
	hash_destroy(cache);
	cache = NULL;
}

static SysScanDesc
begin_scan(Relation registry, TdTwinKey key, int nkeys)
{
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], COLUMN_CLASS + 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(key.class));
	ScanKeyInit(&keys[1], COLUMN_SCOPE + 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(key.scope));
	ScanKeyInit(&keys[2], COLUMN_ORIGIN + 1, BTEqualStrategyNumber, F_INT8EQ,
				Int64GetDatum(key.origin));
	return td_registry_scan(registry, NULL, nkeys, keys);
}

static List *
read_twins(TdTwinKey key, int nkeys)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	SysScanDesc scan = begin_scan(registry, key, nkeys);
	List *twins = NIL;

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		TdTwin *twin = palloc(sizeof(TdTwin));
		Datum values[COLUMN_COUNT];
		bool nulls[COLUMN_COUNT];

		heap_deform_tuple(tuple, RelationGetDescr(registry), values, nulls);
		*twin = (TdTwin){{key.class, key.scope, DatumGetInt64(values[COLUMN_ORIGIN])},
						 DatumGetObjectId(values[COLUMN_OBJECT])};
		twins = lappend(twins, twin);
	}
	systable_endscan(scan);
	table_close(registry, AccessShareLock);
	return twins;
}

static void
remember(const TdTwin *twin)
{
	HASHCTL control = {.keysize = sizeof(TdTwinKey), .entrysize = sizeof(TdTwin)};

	if (!watching)
		CacheRegisterRelcacheCallback(forget, 0);
	watching = true;
	if (cache == NULL)
		cache = hash_create("tdext twins", 16, &control, HASH_ELEM | HASH_BLOBS);
	((TdTwin *) hash_search(cache, &twin->key, HASH_ENTER, NULL))->object = twin->object;
}

Oid
td_twin_find(TdTwinKey key)
{
	const TdTwin *twin = cache ? hash_search(cache, &key, HASH_FIND, NULL) : NULL;

	if (twin != NULL)
		return twin->object;

	List *found = read_twins(key, 3);

	if (found == NIL)
		return InvalidOid;
	twin = linitial(found);
	if (key.class == TD_TWIN_SHARD || key.class == RelationRelationId)
		remember(twin);
	return twin->object;
}

List *
td_twin_list(Oid class, Oid scope)
{
	return read_twins((TdTwinKey){class, scope}, 2);
}

void
td_twin_set(TdTwinKey key, Oid object)
{
	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);
	Datum values[] = {ObjectIdGetDatum(key.class), ObjectIdGetDatum(key.scope),
					  Int64GetDatum(key.origin), ObjectIdGetDatum(object)};

	td_registry_replace(begin_scan(registry, key, 3), OidIsValid(object) ? values : NULL, NULL);
	table_close(registry, NoLock);
	forget(0, InvalidOid);
	CommandCounterIncrement();
}
