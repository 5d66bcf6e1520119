/*
 * The catalog's side of a move: making the new storage, and switching the table to it.
 * src/dispatch/move/README.md has the whole.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/cluster.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "src/compat/lock.h"
#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/options.h"
#include "src/catalog/registry.h"
#include "src/catalog/retired.h"
#include "src/catalog/table.h"
#include "src/dispatch/fallback/fallback.h"
#include "src/dispatch/move/move.h"
#include "src/dispatch/shard_ddl.h"
#include "src/commands/ddl_shards.h"
#include "src/commands/map.h"
#include "src/commands/move.h"

#define LOG_REGISTRY "move_registry"

/* Replaces the table's row in the log of moves, or with NULL removes it. */
static void
write_log(Oid relid, Datum *values)
{
	Relation registry = td_registry_open(LOG_REGISTRY, RowExclusiveLock);
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	td_registry_replace(td_registry_scan(registry, NULL, 1, &key), values, NULL);
	table_close(registry, NoLock);
}

static void
log_move(Oid relid, TimestampTz began, const TdMoved *moved)
{
	TimestampTz now = GetCurrentTimestamp();
	Datum values[] = {ObjectIdGetDatum(relid),
					  UInt64GetDatum(moved->dealt.rows),
					  UInt64GetDatum(moved->dealt.travelled),
					  UInt64GetDatum(moved->changes),
					  TimestampTzGetDatum(began),
					  TimestampTzGetDatum(moved->held_at),
					  TimestampTzGetDatum(now)};

	write_log(relid, values);
}

/* Gives the table the files of a local transient relation, and builds its indexes on them. */
static void
swap_files(Oid relid, Oid transient)
{
	Relation rel = table_open(relid, NoLock);
	char persistence = rel->rd_rel->relpersistence;

	TransferPredicateLocksToHeapRelation(rel);
	table_close(rel, NoLock);
	finish_heap_swap(relid, transient, false, false, true, true, RecentXmin, ReadNextMultiXactId(),
					 persistence);
	CommandCounterIncrement();
}

/* With NULL the table becomes local. */
static void
switch_placement(Oid relid, const TdPlacementRecord *new)
{
	TdPlacementRecord old = {0};
	bool was_shell = td_placement_read(relid, &old);

	td_retired_add(&(TdRetired){relid, old.storage, old.layout, old.fallback,
								was_shell && new != NULL ? new->fingerprint : 0});
	td_placement_write(relid, new);
	CacheInvalidateRelcacheByRelid(relid);
	CommandCounterIncrement();
}

/* The swap replaces the TOAST relation too, which is where a local table keeps its containers. */
static Oid
make_local_storage(Relation rel)
{
	return td_shards_make_transient(rel, td_map_local(), ShareUpdateExclusiveLock);
}

/* Both close the table. */
static TdMoved
move_to_nodes(Relation rel, const TdMap *map)
{
	Oid relid = RelationGetRelid(rel);
	TdPlacementRecord record = td_placement_allot(map->name, map->layout);
	TdMoved moved = td_movecopy_run(rel, td_shardddl_make_spare(rel, &record), NULL);
	Oid empty = td_placement_is_shell(rel) ? InvalidOid : make_local_storage(rel);

	table_close(rel, NoLock);
	if (OidIsValid(empty))
		swap_files(relid, empty);
	switch_placement(relid, &record);
	return moved;
}

static TdMoved
move_to_pe(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	Oid storage = make_local_storage(rel);
	Relation transient = table_open(storage, AccessExclusiveLock);

	/* This gives it a TOAST relation. */
	table_finish_bulk_insert(transient, 0);

	TdMoved moved = td_movecopy_run(rel, (TdPlacement){0}, transient);

	table_close(transient, NoLock);
	table_close(rel, NoLock);
	switch_placement(relid, NULL);
	swap_files(relid, storage);
	return moved;
}

/* The caller holds ShareUpdateExclusiveLock. */
static void
set_map(Oid relid, const List *options, bool reset)
{
	TimestampTz began = GetCurrentTimestamp();
	Relation rel = table_open(relid, NoLock);

	CheckTableNotInUse(rel, "ALTER TABLE");
	td_map_lock_for_use();

	List *markers = td_options_apply(rel, td_definition_read(rel), options, reset);
	const TdMap *map = td_shards_map_of(rel, td_table_build(rel, markers));

	td_map_check_use(rel, map->name);
	if (map->layout == td_placement_get(rel, NULL).layout)
	{
		td_shards_place(rel, map);
		table_close(rel, NoLock);
	}
	else
	{
		TdMoved moved = map->layout != NULL ? move_to_nodes(rel, map) : move_to_pe(rel);

		log_move(relid, began, &moved);
	}
	rel = table_open(relid, NoLock);
	if (!equal(markers, td_definition_read(rel)))
		td_definition_amend(rel, markers);
	table_close(rel, NoLock);
}

static bool
only_sets_map(const AlterTableStmt *statement)
{
	const AlterTableCmd *step =
		list_length(statement->cmds) == 1 ? linitial(statement->cmds) : NULL;
	ListCell *cell;

	if (step == NULL || (step->subtype != AT_SetRelOptions && step->subtype != AT_ResetRelOptions))
		return false;
	foreach(cell, (const List *) step->def)
		if (!td_options_is_about_map(lfirst(cell)))
			return false;
	return true;
}

/* What a transaction has written, or is yet to copy or journal, is tied to the old storage. */
static bool
may_have_written(Oid relid)
{
	static const LOCKMODE modes[] = {RowShareLock,			RowExclusiveLock, ShareLock,
									 ShareRowExclusiveLock, ExclusiveLock,	  AccessExclusiveLock};
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (size_t i = 0; i < lengthof(modes); i++)
		if (td_compat_lock_held(&tag, modes[i]))
			return true;
	return false;
}

static bool
can_move(Oid relid)
{
	return td_catalog_is_tdext_oid(relid) && get_rel_relkind(relid) == RELKIND_RELATION &&
		   get_rel_persistence(relid) != RELPERSISTENCE_TEMP && !may_have_written(relid);
}

bool
td_move_alter(AlterTableStmt *statement)
{
	if (IsBinaryUpgrade || !only_sets_map(statement))
		return false;

	Oid relid = AlterTableLookupRelation(statement, ShareUpdateExclusiveLock);
	const AlterTableCmd *step = linitial(statement->cmds);

	if (!can_move(relid))
		return false;
	set_map(relid, (const List *) step->def, step->subtype == AT_ResetRelOptions);
	return true;
}

static DefElem *
make_option(const char *name, const char *value)
{
	return makeDefElem(pstrdup(name), (Node *) makeString(pstrdup(value)), -1);
}

void
td_move_table(Oid relid, const char *map, const char *colocation)
{
	List *options = list_make1(make_option("map", map));

	LockRelationOid(relid, ShareUpdateExclusiveLock);
	if (!td_catalog_is_tdext_oid(relid))
		return;
	if (!can_move(relid))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("cannot move table \"%s\" in a transaction that has changed it",
							   get_rel_name(relid))));
	if (colocation != NULL)
		options = lappend(options, make_option("colocate", colocation));
	set_map(relid, options, false);
}

static void
drop_retired(const TdRetired *retired)
{
	td_retired_remove(retired);
	if (retired->storage != 0)
		td_fallback_drop_table(&(TdPlacement){retired->storage, td_layout_get(retired->layout),
											  retired->relid, retired->fallback});
}

void
td_move_forget_table(Oid relid)
{
	ListCell *cell;

	foreach(cell, td_retired_list(relid))
		drop_retired(lfirst(cell));
	write_log(relid, NULL);
}

static List *
list_unseen(Oid relid)
{
	List *all = td_retired_list(relid);
	ListCell *cell;

	if (all == NIL)
		return NIL;

	Relation registry = td_registry_open(LOG_REGISTRY, AccessShareLock);
	TransactionId horizon = GetOldestNonRemovableTransactionId(registry);

	table_close(registry, AccessShareLock);
	foreach(cell, all)
		if (!TransactionIdPrecedes(((const TdRetired *) lfirst(cell))->moved_by, horizon))
			all = foreach_delete_current(all, cell);
	return all;
}

List *
td_move_tables_to_sweep(void)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, list_unseen(InvalidOid))
		tables = list_append_unique_oid(tables, ((const TdRetired *) lfirst(cell))->relid);
	return tables;
}

/* The table's lock keeps DROP TABLE from doing the same. */
void
td_move_sweep(Oid relid)
{
	ListCell *cell;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return;
	foreach(cell, list_unseen(relid))
		drop_retired(lfirst(cell));
	if (td_catalog_is_tdext_oid(relid))
		CacheInvalidateRelcacheByRelid(relid);
}
