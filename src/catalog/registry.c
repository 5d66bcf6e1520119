/*
 * Reading, writing and caching the extension's own catalog tables.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/catalog/registry.h"

PG_FUNCTION_INFO_V1(td_sql_registry);

/* The TdRegistryCaches in use. */
static List *caches;

Oid
td_registry_oid(const char *name)
{
	Oid relid = get_relname_relid(name, get_namespace_oid("tdext", false));

	if (!OidIsValid(relid))
		elog(ERROR, "relation tdext.%s is missing", name);
	return relid;
}

Relation
td_registry_open(const char *name, LOCKMODE mode)
{
	return table_open(td_registry_oid(name), mode);
}

static Oid
first_index(Relation rel)
{
	List *indexes = RelationGetIndexList(rel);
	Oid index = indexes ? linitial_oid(indexes) : InvalidOid;

	list_free(indexes);
	return index;
}

SysScanDesc
td_registry_scan(Relation rel, Snapshot snapshot, int nkeys, ScanKey keys)
{
	return systable_beginscan(rel, first_index(rel), nkeys > 0, snapshot, nkeys, keys);
}

void
td_registry_put(Relation rel, ItemPointer old, Datum *values, bool *nulls)
{
	bool *none = palloc0(RelationGetNumberOfAttributes(rel));
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(rel), values, nulls ? nulls : none);
	bool needs_snapshot = !ActiveSnapshotSet();

	/* Toasting needs one. */
	if (needs_snapshot)
		PushActiveSnapshot(GetCatalogSnapshot(RelationGetRelid(rel)));
	if (old != NULL)
		CatalogTupleUpdate(rel, old, tuple);
	else
		CatalogTupleInsert(rel, tuple);
	if (needs_snapshot)
		PopActiveSnapshot();
	heap_freetuple(tuple);
	pfree(none);
}

void
td_registry_put_dead(Relation rel, Datum *values)
{
	bool *nulls = palloc0(RelationGetNumberOfAttributes(rel));
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(rel), values, nulls);
	TM_FailureData failure;

	/* As by the next command, since the caller's must stay the current one. */
	CatalogTupleInsert(rel, tuple);
	if (heap_delete(rel, &tuple->t_self, GetCurrentCommandId(true) + 1, InvalidSnapshot, false,
					&failure, false) != TM_Ok)
		elog(ERROR, "could not delete a new row of tdext.%s", RelationGetRelationName(rel));
	heap_freetuple(tuple);
	pfree(nulls);
}

void
td_registry_replace(SysScanDesc scan, Datum *values, bool *nulls)
{
	HeapTuple old = systable_getnext(scan);

	if (values != NULL)
		td_registry_put(scan->heap_rel, old ? &old->t_self : NULL, values, nulls);
	else if (old != NULL)
		CatalogTupleDelete(scan->heap_rel, &old->t_self);
	systable_endscan(scan);
}

static void
forget(Datum argument, Oid relid)
{
	ListCell *cell;

	foreach(cell, caches)
	{
		TdRegistryCache *cache = lfirst(cell);

		if (!OidIsValid(relid) || relid == cache->relid)
			cache->valid = false;
	}
}

static void
watch(TdRegistryCache *cache)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (caches == NIL)
		CacheRegisterRelcacheCallback(forget, 0);
	caches = list_append_unique_ptr(caches, cache);
	MemoryContextSwitchTo(caller);
}

static List *
build_elements(const TdRegistryCache *cache, MemoryContext context)
{
	Relation rel = table_open(cache->relid, AccessShareLock);
	Oid index = first_index(rel);
	SysScanDesc scan = systable_beginscan(rel, index, OidIsValid(index), NULL, 0, NULL);
	Datum *values = palloc(RelationGetNumberOfAttributes(rel) * sizeof(Datum));
	bool *nulls = palloc(RelationGetNumberOfAttributes(rel));
	List *elements = NIL;

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		heap_deform_tuple(tuple, RelationGetDescr(rel), values, nulls);
		elements = lappend(elements, cache->build(values, nulls));
		MemoryContextSwitchTo(caller);
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return elements;
}

List *
td_registry_cached(TdRegistryCache *cache)
{
	while (!cache->valid || cache->context == NULL)
	{
		MemoryContext context =
			AllocSetContextCreate(TopTransactionContext, "tdext registry", ALLOCSET_SMALL_SIZES);

		/* Callers may still hold the old elements. */
		if (cache->context != NULL)
			MemoryContextSetParent(cache->context, TopTransactionContext);
		cache->context = NULL;
		watch(cache);
		cache->relid = td_registry_oid(cache->name);
		cache->valid = true;
		cache->elements = build_elements(cache, context);
		MemoryContextSetParent(context, CacheMemoryContext);
		cache->context = context;
	}
	return cache->elements;
}

void
td_registry_changed(Relation rel)
{
	CacheInvalidateRelcache(rel);
	CommandCounterIncrement();
}

Datum
td_sql_registry(PG_FUNCTION_ARGS)
{
	if (!creating_extension)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("a registry of tdext cannot be refreshed")));
	PG_RETURN_BOOL(PG_GETARG_BOOL(0));
}
