/*
 * The registry of shells, and each relation's cached row of it.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/map.h"
#include "src/catalog/mirrored.h"
#include "src/catalog/placement.h"
#include "src/catalog/registry.h"
#include "src/catalog/retired.h"
#include "src/catalog/table.h"

#define REGISTRY "placement_registry"

enum
{
	COLUMN_RELID,
	COLUMN_STORAGE,
	COLUMN_LAYOUT,
	COLUMN_MAP,
	COLUMN_FINGERPRINT,
	COLUMN_FALLBACK,
	COLUMN_COUNT
};

/* In rd_amcache, which core frees whenever the relation is invalidated. */
typedef struct Cached
{
	TdPlacement newest;
	Oid registry;
	ItemPointerData tid;	  /* of the row that it came from */
	TransactionId crossed_by; /* the last move to or from the PE, while a snapshot may miss it */
} Cached;

void (*td_placement_catch_up_hook)(Relation shell);
int (*td_placement_server_hook)(const TdPlacement *placement, int slice, Snapshot snapshot);
void (*td_placement_use_hook)(Relation shell, int64 storage);

/* The TdPlacements that named portals have read in this transaction. */
static List *cursor_reads;

/* InvalidOid while the extension is being created, dropped or upgraded. */
static Oid
registry_oid(void)
{
	if (IsBinaryUpgrade || !td_catalog_present())
		return InvalidOid;
	return get_relname_relid(REGISTRY, get_namespace_oid("tdext", true));
}

static Oid
deform(Relation registry, HeapTuple tuple, TdPlacementRecord *record)
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];

	heap_deform_tuple(tuple, RelationGetDescr(registry), values, nulls);
	record->storage = DatumGetInt64(values[COLUMN_STORAGE]);
	record->layout = DatumGetInt32(values[COLUMN_LAYOUT]);
	record->map = *DatumGetName(values[COLUMN_MAP]);
	record->fingerprint = DatumGetUInt64(values[COLUMN_FINGERPRINT]);
	record->fallback = DatumGetBool(values[COLUMN_FALLBACK]);
	return DatumGetObjectId(values[COLUMN_RELID]);
}

/* Returns the row's TID, which is invalid if there is none. */
static ItemPointerData
find(Relation registry, Oid relid, Snapshot snapshot, TdPlacementRecord *record)
{
	ItemPointerData tid;
	ScanKeyData key;

	ScanKeyInit(&key, COLUMN_RELID + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));

	SysScanDesc scan = td_registry_scan(registry, snapshot, 1, &key);
	HeapTuple tuple = systable_getnext(scan);

	ItemPointerSetInvalid(&tid);
	if (tuple != NULL)
	{
		deform(registry, tuple, record);
		tid = tuple->t_self;
	}
	systable_endscan(scan);
	return tid;
}

static bool
find_newest(Oid registry_id, Oid relid, TdPlacementRecord *record, ItemPointer tid)
{
	if (!OidIsValid(registry_id))
		return false;

	Relation registry = table_open(registry_id, AccessShareLock);

	*tid = find(registry, relid, NULL, record);
	table_close(registry, AccessShareLock);
	return ItemPointerIsValid(tid);
}

bool
td_placement_read(Oid relid, TdPlacementRecord *record)
{
	ItemPointerData tid;

	return find_newest(registry_oid(), relid, record, &tid);
}

void
td_placement_write(Oid relid, const TdPlacementRecord *record)
{
	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);
	TdPlacementRecord old;
	ItemPointerData tid = find(registry, relid, NULL, &old);

	if (record != NULL)
	{
		Datum values[] = {ObjectIdGetDatum(relid),
						  Int64GetDatum(record->storage),
						  Int32GetDatum(record->layout),
						  NameGetDatum(&record->map),
						  UInt64GetDatum(record->fingerprint),
						  BoolGetDatum(record->fallback)};

		td_registry_put(registry, ItemPointerIsValid(&tid) ? &tid : NULL, values, NULL);
	}
	else if (ItemPointerIsValid(&tid))
		CatalogTupleDelete(registry, &tid);
	table_close(registry, NoLock);
}

Oid
td_placement_table_of(int64 storage)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	TdPlacementRecord record;
	ScanKeyData key;

	ScanKeyInit(&key, COLUMN_STORAGE + 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(storage));

	SysScanDesc scan =
		systable_beginscan(registry, td_registry_oid("placement_by_storage"), true, NULL, 1, &key);
	HeapTuple tuple = systable_getnext(scan);
	Oid relid = tuple ? deform(registry, tuple, &record) : InvalidOid;

	systable_endscan(scan);
	table_close(registry, AccessShareLock);
	return relid;
}

TdPlacementRecord
td_placement_allot(const char *map, const TdLayout *layout)
{
	TdPlacementRecord record = {.storage = nextval_internal(td_registry_oid("storage_ids"), false),
								.layout = layout->id};

	namestrcpy(&record.map, map);
	return record;
}

static TdPlacement
placement_of(Oid relid, const TdPlacementRecord *record)
{
	return (TdPlacement){record->storage, td_layout_get(record->layout), relid, record->fallback};
}

static TransactionId
last_crossing(Oid relid)
{
	List *all = td_retired_list(relid);
	TransactionId last = InvalidTransactionId;
	ListCell *cell;

	foreach(cell, all)
	{
		const TdRetired *retired = lfirst(cell);

		if (retired->fingerprint == 0 && TransactionIdIsNormal(retired->moved_by) &&
			TransactionIdFollows(retired->moved_by, last))
			last = retired->moved_by;
	}
	list_free_deep(all);
	return last;
}

static const Cached *
cached_for(Relation rel)
{
	if (likely(rel->rd_amcache != NULL))
		return rel->rd_amcache;

	Cached cached = {.registry = registry_oid()};
	TdPlacementRecord record;

	if (find_newest(cached.registry, RelationGetRelid(rel), &record, &cached.tid))
		cached.newest = placement_of(RelationGetRelid(rel), &record);
	if (OidIsValid(cached.registry))
		cached.crossed_by = last_crossing(RelationGetRelid(rel));
	rel->rd_amcache = MemoryContextAlloc(CacheMemoryContext, sizeof(Cached));
	return memcpy(rel->rd_amcache, &cached, sizeof(Cached));
}

bool
td_placement_is_shell(Relation rel)
{
	return td_catalog_is_tdext(rel) && cached_for(rel)->newest.layout != NULL;
}

bool
td_placement_is_shell_oid(Oid relid)
{
	TdPlacementRecord record;

	return td_catalog_is_tdext_oid(relid) && td_member_list() != NIL &&
		   td_placement_read(relid, &record);
}

/* Is the snapshot's row for the relation the one at the TID? */
static bool
fetch(Relation registry, ItemPointerData tid, Oid relid, Snapshot snapshot,
	  TdPlacementRecord *record)
{
	HeapTupleData tuple = {.t_self = tid};
	Buffer buffer;

	if (!heap_fetch(registry, snapshot, &tuple, &buffer, false))
		return false;

	Oid owner = deform(registry, &tuple, record);

	ReleaseBuffer(buffer);
	return owner == relid;
}

static void
report_move(Relation rel)
{
	ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to a concurrent move of table \"%s\"",
						   RelationGetRelationName(rel)),
					errhint("The transaction might succeed if retried.")));
}

void
td_placement_check_snapshot(Relation rel, Snapshot snapshot)
{
	TransactionId move =
		td_catalog_is_tdext(rel) ? cached_for(rel)->crossed_by : InvalidTransactionId;

	if (unlikely(TransactionIdIsValid(move)) && snapshot != NULL &&
		snapshot->snapshot_type == SNAPSHOT_MVCC && !TransactionIdIsCurrentTransactionId(move) &&
		XidInMVCCSnapshot(move, snapshot))
		report_move(rel);
}

static const TdRetired *
find_retired(Oid relid, int64 storage)
{
	ListCell *cell;

	foreach(cell, td_retired_list(relid))
		if (((const TdRetired *) lfirst(cell))->storage == storage)
			return lfirst(cell);
	return NULL;
}

/*
 * Old shards serve a snapshot that does not see their move, but take no writes and no DDL.  A
 * snapshot from before a rewrite sees no row in the new shards, as it would in a heap.
 */
static TdPlacement
seen_across_change(Relation rel, const TdPlacementRecord *seen)
{
	Oid relid = RelationGetRelid(rel);
	TdPlacementRecord newest;

	if (!td_placement_read(relid, &newest))
		report_move(rel);

	const TdRetired *retired = find_retired(relid, seen->storage);

	if (retired == NULL)
		return placement_of(relid, &newest);
	if (retired->fingerprint != newest.fingerprint ||
		CheckRelationLockedByMe(rel, RowShareLock, true))
		report_move(rel);
	return (TdPlacement){retired->storage, td_layout_get(retired->layout), relid,
						 retired->fallback};
}

/*
 * The cache alone will not do, since invalidations arrive after a commit is visible.  A snapshot
 * from before the table was made sees no row in it, so any layout serves.
 */
static TdPlacement
seen_by(Relation rel, Snapshot snapshot)
{
	Cached cached = *cached_for(rel);
	Oid relid = RelationGetRelid(rel);
	Relation registry = table_open(cached.registry, AccessShareLock);
	TdPlacementRecord record = {0};

	if (!fetch(registry, cached.tid, relid, snapshot, &record))
	{
		record.storage = 0;
		(void) find(registry, relid, snapshot, &record);
	}
	table_close(registry, AccessShareLock);
	if (record.storage == 0 || record.storage == cached.newest.storage)
		return cached.newest;
	return seen_across_change(rel, &record);
}

static void
forget_cursor_reads(void *unused)
{
	cursor_reads = NIL;
}

static void
note_cursor_read(const TdPlacement *placement)
{
	static MemoryContextCallback callback = {.func = forget_cursor_reads};
	ListCell *cell;

	foreach(cell, cursor_reads)
		if (((const TdPlacement *) lfirst(cell))->storage == placement->storage)
			return;
	if (cursor_reads == NIL)
		MemoryContextRegisterResetCallback(TopTransactionContext, &callback);

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	cursor_reads =
		lappend(cursor_reads, memcpy(palloc(sizeof(TdPlacement)), placement, sizeof(TdPlacement)));
	MemoryContextSwitchTo(caller);
}

void
td_placement_check_cursors(Relation shell)
{
	ListCell *cell;

	foreach(cell, cursor_reads)
	{
		const TdPlacement *read = lfirst(cell);

		if (read->relid == RelationGetRelid(shell) &&
			read->storage != cached_for(shell)->newest.storage &&
			find_retired(read->relid, read->storage) != NULL)
			report_move(shell);
	}
}

TdPlacement
td_placement_get(Relation rel, Snapshot snapshot)
{
	td_placement_check_snapshot(rel, snapshot);
	if (!td_placement_is_shell(rel))
		return (TdPlacement){0};
	if (unlikely(td_placement_catch_up_hook != NULL))
		td_placement_catch_up_hook(rel);
	td_placement_use_hook(rel, cached_for(rel)->newest.storage);

	TdPlacement placement = snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC
								? cached_for(rel)->newest
								: seen_by(rel, snapshot);

	if (snapshot != NULL && ActivePortal != NULL && ActivePortal->name[0] != '\0')
		note_cursor_read(&placement);
	placement.writing = placement.fallback && CheckRelationLockedByMe(rel, RowShareLock, true);
	return placement;
}

bool
td_placement_has_fallback(Relation rel)
{
	return td_placement_is_shell(rel) && cached_for(rel)->newest.fallback;
}

int
td_placement_server(const TdPlacement *placement, int slice, Snapshot snapshot)
{
	int node = placement->fallback ? td_placement_server_hook(placement, slice, snapshot) : slice;

	if (unlikely(td_mirrored_lags(node)))
		ereport(
			ERROR,
			(errcode(ERRCODE_CONNECTION_FAILURE),
			 errmsg(
				 "node \"%s\" has not caught up with types or functions that changed while it was down",
				 td_member_get(node)->name),
			 errhint("It does so by itself once it is running.")));
	return node;
}

const char *
td_placement_map(Relation rel)
{
	TdPlacementRecord record;

	if (td_placement_is_shell(rel) && td_placement_read(RelationGetRelid(rel), &record))
		return pstrdup(NameStr(record.map));

	const char *name = td_table_get(rel)->map;
	const TdMap *map = name ? td_map_find(name) : NULL;

	return map != NULL && map->layout == NULL ? map->name : td_map_local()->name;
}

const char *
td_placement_colocation(Relation rel)
{
	const char *stated = td_table_get(rel)->colocation;

	return stated ? stated : td_map_default_colocation(rel);
}

const TdMap *
td_placement_on_map(Relation rel)
{
	const TdMap *map = td_map_find(td_placement_map(rel));
	const TdLayout *layout = cached_for(rel)->newest.layout;

	if (map == NULL)
		return NULL;
	map = td_map_colocate(map, td_placement_colocation(rel));
	if (layout == NULL || map->layout == NULL)
		return layout == map->layout ? map : NULL;
	return td_layout_equals(layout, map->layout) ? map : NULL;
}

/* Do values that this column of the index takes for equal have the same row hash? */
static bool
agrees_with_hash(Relation index, int place, Form_pg_attribute column, Oid exclusion)
{
	TypeCacheEntry *type = lookup_type_cache(getBaseType(column->atttypid),
											 TYPECACHE_EQ_OPR | TYPECACHE_BTREE_OPFAMILY);
	Oid collation = index->rd_indcollation[place];

	if (collation != column->attcollation && !get_collation_isdeterministic(collation))
		return false;
	return OidIsValid(exclusion) ? exclusion == type->eq_opr
								 : index->rd_opfamily[place] == type->btree_opf;
}

bool
td_placement_index_fixes_slice(Relation rel, Relation index)
{
	const TdTable *table = td_table_get(rel);
	Oid *operators = NULL;
	Oid *functions;
	uint16 *strategies;

	if (index->rd_index->indisexclusion)
		RelationGetExclusionInfo(index, &operators, &functions, &strategies);
	for (int key = 0; key < table->nkeys; key++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), table->keys[key] - 1);
		bool covered = false;

		for (int i = 0; !covered && i < IndexRelationGetNumberOfKeyAttributes(index); i++)
			covered = index->rd_index->indkey.values[i] == column->attnum &&
					  agrees_with_hash(index, i, column, operators ? operators[i] : InvalidOid);
		if (!covered)
			return false;
	}
	return table->nkeys > 0;
}

/* With only_one, stops at the first that has its shards. */
static List *
tables_on(int node, bool only_one)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	SysScanDesc scan = td_registry_scan(registry, NULL, 0, NULL);
	List *tables = NIL;
	HeapTuple tuple;

	while (!(only_one && tables != NIL) && (tuple = systable_getnext(scan)) != NULL)
	{
		TdPlacementRecord record;
		Oid relid = deform(registry, tuple, &record);

		if ((node == 0 ||
			 td_layout_has_node(td_layout_get(record.layout), node, record.fallback)) &&
			!(only_one && record.fingerprint == 0))
			tables = lappend_oid(tables, relid);
	}
	systable_endscan(scan);
	table_close(registry, AccessShareLock);
	return tables;
}

List *
td_placement_tables_on(int node)
{
	return tables_on(node, false);
}

bool
td_placement_any_on(int node)
{
	return tables_on(node, true) != NIL;
}
