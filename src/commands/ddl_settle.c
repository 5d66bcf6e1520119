/*
 * What follows a change to a table's definition.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/cluster.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/delta_index.h"
#include "src/catalog/numbering.h"
#include "src/store/delta.h"
#include "src/store/directory.h"
#include "src/write/unique.h"
#include "src/dispatch/shard_ddl.h"
#include "src/commands/ddl_settle.h"
#include "src/commands/ddl_shards.h"
#include "src/commands/journal.h"
#include "src/commands/map.h"

TdBefore *
td_settle_note(Relation rel)
{
	TdBefore *before = palloc0(sizeof(TdBefore));

	before->relid = RelationGetRelid(rel);
	before->was_tdext = td_catalog_is_tdext(rel);
	before->markers = before->was_tdext ? td_definition_read(rel) : NIL;
	before->columns = RelationGetNumberOfAttributes(rel);
	before->toast = rel->rd_rel->reltoastrelid;
	return before;
}

void
td_settle_rewrite(Oid relid, const TdMap *destination)
{
	Relation old = table_open(relid, NoLock);
	char persistence = old->rd_rel->relpersistence;
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *row = table_slot_create(old, NULL);
	TupleTableSlot *copy;
	TableScanDesc scan;
	Relation new;
	Oid new_id;

	TransferPredicateLocksToHeapRelation(old);
	new_id = td_shards_make_transient(old, destination, AccessExclusiveLock);
	new = table_open(new_id, AccessExclusiveLock);
	copy = table_slot_create(new, NULL);
	scan = table_beginscan(old, snapshot, 0, NULL);
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		ExecClearTuple(copy);
		for (int i = 0; i < RelationGetDescr(old)->natts; i++)
		{
			copy->tts_values[i] = row->tts_values[i];
			copy->tts_isnull[i] =
				row->tts_isnull[i] || TupleDescAttr(RelationGetDescr(old), i)->attisdropped;
		}
		table_tuple_insert(new, ExecStoreVirtualTuple(copy), GetCurrentCommandId(true),
						   TABLE_INSERT_SKIP_FSM, NULL);
	}
	table_finish_bulk_insert(new, TABLE_INSERT_SKIP_FSM);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(copy);
	ExecDropSingleTupleTableSlot(row);
	UnregisterSnapshot(snapshot);
	table_close(new, NoLock);
	table_close(old, NoLock);
	finish_heap_swap(relid, new_id, false, false, true, true, RecentXmin, ReadNextMultiXactId(),
					 persistence);
	CommandCounterIncrement();
}

/* What decides where a column of the primary index puts a row. */
static List *
key_signature(const Var *column)
{
	TdHasher hasher = td_rowhash_hasher(column->vartype, column->varcollid);
	bool by_type = hasher.kind == TD_HASH_OPCLASS;

	return list_make4_oid(column->varattno, hasher.kind, by_type ? column->vartype : InvalidOid,
						  by_type ? column->varcollid : InvalidOid);
}

/* Two definitions whose signatures are equal store every row alike. */
static List *
placement_signature(const List *markers)
{
	List *index = NIL;
	List *rest = NIL;
	ListCell *cell;

	foreach(cell, markers)
	{
		const FuncExpr *marker = lfirst(cell);
		TdMarkerKind kind = td_marker_kind(marker);
		ListCell *column;

		if (kind == TD_MARKER_ROW_LEVEL)
			rest = lappend(rest, list_make3(list_nth(marker->args, TD_LEVEL_ARG_NUMBER),
											list_nth(marker->args, TD_LEVEL_ARG_MAXIMUM),
											list_nth(marker->args, TD_LEVEL_ARG_ROTATION)));
		else if (kind == TD_MARKER_COLUMN_LEVEL || kind == TD_MARKER_COLUMN_GROUP)
			rest = lappend(rest, marker->args);
		else if (kind == TD_MARKER_JOURNAL)
			continue;
		else if (kind != TD_MARKER_TABLE_OPTION)
		{
			index = lappend(index, makeBoolean(kind == TD_MARKER_PRIMARY_AMP));
			foreach(column, marker->args)
				index = lappend(index, key_signature(lfirst(column)));
		}
		else if (strcmp(td_marker_text(marker, 0), "compression") == 0)
			index = lcons(marker->args, index);
	}
	return list_make2(index, rest);
}

static bool
was_checked(const List *markers, const TdTable *table)
{
	ListCell *cell;

	foreach(cell, markers)
	{
		TdMarkerKind kind = td_marker_kind(lfirst(cell));

		if (kind == TD_MARKER_UNIQUE_PRIMARY_INDEX ||
			(!table->unique && kind == TD_MARKER_TABLE_OPTION &&
			 strcmp(td_marker_text(lfirst(cell), 0), "multiset") == 0))
			return true;
	}
	return false;
}

/* A restore or ALTER TYPE parses the constraint again, which can leave casts to be frozen. */
static void
freeze_definition(Relation rel)
{
	List *stored = td_definition_read(rel);
	List *markers = copyObject(stored);

	td_numbering_refreeze(rel, markers);
	if (!equal(markers, stored))
		td_definition_store(rel, markers);
}

static bool
has_storage_in_use(Relation rel)
{
	return !IsBinaryUpgrade && (td_placement_is_shell(rel) || td_delta_blocks(rel) > 0 ||
								td_directory_list(rel, SnapshotAny).count > 0);
}

/* Returns the map that the rows must move to, or NULL. */
static const TdMap *
seek_map(Relation rel)
{
	const TdMap *map = td_shards_wanted_map(rel);

	if (map == NULL)
		return NULL;
	td_map_check_use(rel, map->name);
	if (map->layout != td_placement_get(rel, NULL).layout && has_storage_in_use(rel))
		return map;
	td_shards_place(rel, map);
	return NULL;
}

/* Closes the table. */
static void
move_rows(Relation rel, const TdMap *destination)
{
	Oid relid = RelationGetRelid(rel);

	CheckTableNotInUse(rel, "ALTER TABLE");
	td_delta_index_drop(rel);
	table_close(rel, NoLock);
	td_settle_rewrite(relid, destination);
}

static void
settle_tdext(const TdBefore *before)
{
	Relation rel = table_open(before->relid, AccessExclusiveLock);
	bool rewritten = rel->rd_rel->reltoastrelid != before->toast;
	const TdTable *table;
	bool moved;
	bool filled;
	bool suspect;

	if (before->lost_definition && td_definition_read(rel) == NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg("cannot drop the definition of table \"%s\", or an object that it uses",
					RelationGetRelationName(rel)),
			 errhint(
				 "First change its primary index or partitioning with ALTER TABLE ... SET (...) or RESET (...).")));
	freeze_definition(rel);
	table = td_table_get(rel);
	moved = !equal(placement_signature(before->markers), placement_signature(table->markers));
	filled = has_storage_in_use(rel);
	suspect = filled && (moved || rewritten || before->columns_changed ||
						 !was_checked(before->markers, table));
	if (suspect && !td_placement_is_shell(rel))
		td_unique_check_table(rel, false);

	bool was_shell = td_placement_is_shell(rel);
	const TdMap *destination = before->seeks_map ? seek_map(rel) : NULL;

	if (destination != NULL || (filled && moved && !rewritten))
	{
		move_rows(rel, destination);
		rel = table_open(before->relid, NoLock);
	}

	/* Shards can look for duplicates only once those lie together. */
	if (suspect && td_placement_is_shell(rel) && was_shell)
		td_shardddl_check_duplicates(rel);
	else if (suspect && was_shell)
		td_unique_check_table(rel, false);
	td_shards_note(before->relid);
	td_delta_index_sync(rel);
	table_close(rel, NoLock);
}

void
td_settle_table(TdBefore *before)
{
	Relation rel;

	CommandCounterIncrement();
	if (td_catalog_is_tdext_oid(before->relid))
		settle_tdext(before);
	rel = try_table_open(before->relid, AccessExclusiveLock);
	if (rel == NULL)
		return;
	if (before->was_tdext && !td_catalog_is_tdext(rel))
	{
		td_delta_index_drop(rel);
		td_definition_store(rel, NIL);
	}
	td_journal_settle(rel, before->markers,
					  before->columns_changed ||
						  before->columns != RelationGetNumberOfAttributes(rel));
	*before = *td_settle_note(rel);
	table_close(rel, NoLock);
}
