/*
 * Registries: the extension's own catalog tables.
 *
 * Each is a materialized view, declared as in sql/install/19_registry.sql and written from C like a
 * system catalog.  A table would be copied to subscribers by a publication FOR ALL TABLES.
 * Registries are transactional, replicated physically and kept by pg_upgrade, but never dumped.
 */
#ifndef TD_CATALOG_REGISTRY_H
#define TD_CATALOG_REGISTRY_H

#include "access/genam.h"
#include "utils/relcache.h"

/* The relation tdext.name. */
extern Oid td_registry_oid(const char *name);
extern Relation td_registry_open(const char *name, LOCKMODE mode);

/*
 * Scans all rows, or those that match keys on the first columns of the registry's first index.
 * A NULL snapshot sees all that is committed or ours.  Go on with systable_getnext().
 */
extern SysScanDesc td_registry_scan(Relation rel, Snapshot snapshot, int nkeys, ScanKey keys);

/* Inserts a row, or replaces the one at the given TID.  nulls may be NULL. */
extern void td_registry_put(Relation rel, ItemPointer old, Datum *values, bool *nulls);

/*
 * Inserts a row without NULLs and deletes it.  SnapshotAny finds it for as long as some snapshot
 * does not see this transaction, and then VACUUM removes it.
 */
extern void td_registry_put_dead(Relation rel, Datum *values);

/* Ends the scan, and puts a row in place of the first that it finds.  NULL values only delete. */
extern void td_registry_replace(SysScanDesc scan, Datum *values, bool *nulls);

/* A list that each backend builds from a registry. */
typedef struct TdRegistryCache
{
	const char *name;
	void *(*build)(const Datum *values, const bool *nulls); /* allocates an element from a row */

	/* The rest is private. */
	Oid relid;
	bool valid;
	MemoryContext context;
	List *elements;
} TdRegistryCache;

/* The elements in the order of the first index; read-only, and valid until the transaction ends. */
extern List *td_registry_cached(TdRegistryCache *cache);

/* Call this after changing a cached registry.  It makes the change visible to this backend too. */
extern void td_registry_changed(Relation rel);

#endif
