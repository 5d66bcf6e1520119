/*
 * Moves a table from one set of ranges to another.
 *
 * A container whose partitions keep their internal numbers is left alone, and one whose partitions
 * are all gone is removed unread.  Only the rest are read, and rewritten if a row changes
 * partition.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/table.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "src/catalog/definition.h"
#include "src/catalog/partition.h"
#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/store/retire.h"
#include "src/bynet/service.h"
#include "src/txn/serial.h"
#include "src/journal/capture.h"
#include "src/write/pack.h"
#include "src/dispatch/fallback/fallback.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/shard_rows.h"
#include "src/dispatch/shard_size.h"
#include "src/dispatch/shard_text.h"
#include "src/am/scan.h"
#include "src/commands/ddl_migrate.h"
#include "src/commands/ddl_settle.h"

typedef enum Fate
{
	FATE_STAYS,
	FATE_UNSURE,
	FATE_ORPHAN
} Fate;

typedef struct Migration
{
	Relation rel;
	const TdTable *old;
	const TdTable *new;
	bool deletes;
	MemoryContext context;
	Tuplestorestate *saved;
	uint64 removed;
	List *doomed;	 /* TdEntries to remove whole */
	List *misplaced; /* TdEntries that hold a row of another partition now */

	/* The container being scanned. */
	TdEntry *entry;
	const TdPartitionRange *part;
} Migration;

static int64
locate(const TdRanges *ranges, int64 ordinal, bool *inside)
{
	if (ordinal == PG_INT64_MIN)
		return *inside = ranges->ranges[0].start.isnull;
	*inside = ranges->ranges[ranges->nranges - 1].end.isnull;
	if (ordinal == PG_INT64_MAX)
		return ranges->count;
	return td_ranges_locate(ranges, td_ranges_datum(ranges->bound_type, ordinal), inside);
}

/* The new number of every row in an old partition of one level; 0 for none, and -1 if it varies. */
static int64
new_number(const TdLevel *old, const TdLevel *new, int64 number)
{
	bool low_inside;
	bool high_inside;
	int64 low;
	int64 high;

	if (equal(old->number, new->number))
		return number;
	if (old->ranges == NULL || new->ranges == NULL || old->ranges->compare ||
		number > old->ordinary || (old->ranges->ranges[0].start.isnull && old->ordinary == 1))
		return -1;
	td_ranges_bounds(old->ranges, number, &low, &high);
	number = locate(new->ranges, low, &low_inside);
	if (locate(new->ranges, high, &high_inside) != number || low_inside != high_inside)
		return -1;
	if (low_inside)
		return number;
	return new->overflow.no_match ? new->ordinary + new->overflow.no_match : 0;
}

static Fate
fate_of(const Migration *migration, int64 partition)
{
	int64 internal = 1;
	bool known = true;

	for (int i = 0; i < migration->old->partitioning->nlevels; i++)
	{
		const TdLevel *old = &migration->old->partitioning->levels[i];
		const TdLevel *new = &migration->new->partitioning->levels[i];
		int64 number = td_partition_number(old, (partition - 1) / old->stride % old->maximum);

		/* A dropped partition lingers in a container until its deleted rows are reclaimed. */
		if (number > old->defined ||
			td_partition_digit(old, number) != (partition - 1) / old->stride % old->maximum)
			return FATE_ORPHAN;
		number = new_number(old, new, number);
		if (number == 0)
			return FATE_ORPHAN;
		known &= number > 0;
		if (known)
			internal += td_partition_digit(new, number) * new->stride;
	}
	return known && internal == partition ? FATE_STAYS : FATE_UNSURE;
}

static List *
with_entry(const Migration *migration, List *entries)
{
	MemoryContext caller = MemoryContextSwitchTo(migration->context);

	if (entries == NIL || llast(entries) != migration->entry)
		entries = lappend(entries, migration->entry);
	MemoryContextSwitchTo(caller);
	return entries;
}

static int
choose_rows(const TdEntry *entry, TdReader *reader, TdRowRange **ranges, void *argument)
{
	Migration *migration = argument;
	TdPartitionRange *whole = palloc(sizeof(TdPartitionRange));
	uint32 nparts = 1;
	uint32 orphans = 0;
	int count = 0;

	*whole = (TdPartitionRange){entry->summary.min_partition, {0, entry->summary.rows}};
	migration->entry = (TdEntry *) entry;
	migration->part = whole;
	if (entry->summary.min_partition != entry->summary.max_partition)
		migration->part = td_container_partitions(td_reader_container(reader), &nparts);
	*ranges = palloc(nparts * sizeof(TdRowRange));
	for (uint32 i = 0; i < nparts; i++)
	{
		Fate fate = fate_of(migration, migration->part[i].partition);

		orphans += fate == FATE_ORPHAN;
		if (fate != FATE_STAYS)
			(*ranges)[count++] = migration->part[i].rows;
	}
	if (orphans < nparts || !(migration->deletes || migration->saved))
		return count;
	migration->doomed = with_entry(migration, migration->doomed);
	return migration->saved ? count : 0;
}

/* The table's long values may be gone by the time that the row is read. */
static void
save_row(Tuplestorestate *saved, TupleTableSlot *row)
{
	HeapTuple tuple = heap_form_tuple(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull);
	HeapTuple flat =
		HeapTupleHasExternal(tuple) ? toast_flatten_tuple(tuple, row->tts_tupleDescriptor) : tuple;

	tuplestore_puttuple(saved, flat);
	if (flat != tuple)
		heap_freetuple(flat);
	heap_freetuple(tuple);
}

static void
remove_row(Migration *migration, TupleTableSlot *row, Snapshot snapshot)
{
	ItemPointerData tid = row->tts_tid;

	if (migration->saved)
		save_row(migration->saved, row);
	if (td_tid_is_packed(&tid) && migration->doomed != NIL &&
		llast(migration->doomed) == migration->entry)
		return;
	simple_table_tuple_delete(migration->rel, &tid, snapshot);
	migration->removed++;
}

static void
examine_rows(Migration *migration)
{
	Relation rel = migration->rel;
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TdPartitioner *partitioner = td_partition_begin(migration->new, RelationGetDescr(rel));
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(rel, NULL);
	bool removes = migration->deletes || migration->saved;

	if (migration->saved == NULL)
		td_scan_set_columns(scan, migration->new->placement_columns);
	td_scan_set_filter(scan, choose_rows, migration);
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		int64 partition;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		partition = (removes ? td_partition_try_row
							 : td_partition_of_row)(partitioner, row->tts_values, row->tts_isnull);
		if (partition < 0)
			remove_row(migration, row, snapshot);
		else if (td_tid_is_packed(&row->tts_tid))
		{
			while (migration->part->rows.end <= td_tid_row(&row->tts_tid, migration->entry->id))
				migration->part++;
			if (partition != migration->part->partition)
				migration->misplaced = with_entry(migration, migration->misplaced);
		}
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
}

/* No trigger fires for the rows that leave, so none can keep a foreign key whole. */
static void
check_unreferenced(Relation rel)
{
	for (int i = 0; rel->trigdesc && i < rel->trigdesc->numtriggers; i++)
		if (RI_FKey_trigger_type(rel->trigdesc->triggers[i].tgfoid) == RI_TRIGGER_PK)
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg(
					 "cannot drop ranges that hold rows of table \"%s\", which a foreign key references",
					 RelationGetRelationName(rel)),
				 errhint("DELETE the rows first.")));
}

/* Returns false if a row had to stay where it was, as one that we have locked does. */
static bool
place_again(const Migration *migration)
{
	int count = list_length(migration->misplaced);
	TdEntry **entries = palloc(count * sizeof(TdEntry *));
	List *ids = NIL;
	TdEntryList left;

	/* The new definition has made the directory's cache start afresh. */
	for (int i = 0; i < count; i++)
	{
		ids = lappend_oid(ids, ((const TdEntry *) list_nth(migration->misplaced, i))->id);
		entries[i] = td_directory_find(migration->rel, llast_oid(ids));
	}
	PushActiveSnapshot(GetLatestSnapshot());
	td_pack_merge(migration->rel, entries, count);
	PopActiveSnapshot();
	CommandCounterIncrement();
	left = td_directory_list(migration->rel, SnapshotSelf);
	for (int i = 0; i < left.count; i++)
		if (list_member_oid(ids, left.entries[i]->id))
			return false;
	return true;
}

static void
save_orphans(Oid target, Tuplestorestate *saved, TupleDesc desc)
{
	EphemeralNamedRelationData orphans = {
		.md = {.name = "orphans",
			   .tupdesc = desc,
			   .enrtype = ENR_NAMED_TUPLESTORE,
			   .enrtuples = (double) tuplestore_tuple_count(saved)},
		.reldata = saved};
	const char *name = quote_qualified_identifier(get_namespace_name(get_rel_namespace(target)),
												  get_rel_name(target));

	SPI_connect();
	if (SPI_register_relation(&orphans) != SPI_OK_REL_REGISTER ||
		SPI_execute(psprintf("INSERT INTO %s OVERRIDING SYSTEM VALUE SELECT * FROM orphans", name),
					false, 0) < 0)
		elog(ERROR, "could not save rows in table %s", name);
	SPI_finish();
	tuplestore_end(saved);
}

static void
check_removal(Relation rel, uint64 removed)
{
	if (removed == 0)
		return;
	check_unreferenced(rel);
	CheckCmdReplicaIdentity(rel, CMD_DELETE);
}

/* Both close the table.  Rows that leave are put in the store, unless that is NULL. */
static uint64
migrate_rows(Relation rel, List *markers, bool deletes, Tuplestorestate *saved)
{
	Oid relid = RelationGetRelid(rel);
	Migration migration = {rel,		td_table_get(rel),	  td_table_build(rel, markers),
						   deletes, CurrentMemoryContext, saved};
	bool placed;
	ListCell *cell;

	CommandCounterIncrement();
	examine_rows(&migration);
	CommandCounterIncrement();
	foreach(cell, migration.doomed)
	{
		if (td_capture_wanted(rel))
			td_capture_container(rel, TD_IMAGE_DELETE, lfirst(cell), false);
		migration.removed += td_retire_rows(rel, lfirst(cell));
	}
	check_removal(rel, migration.removed);
	td_definition_store(rel, markers);
	placed = migration.misplaced == NIL || place_again(&migration);
	table_close(rel, NoLock);
	if (!placed)
		td_settle_rewrite(relid, NULL);
	return migration.removed;
}

/* A row's slice depends on its hash alone, so each node sees to its own rows. */
static uint64
migrate_shards(Relation shell, List *markers, bool deletes, Tuplestorestate *saved)
{
	TupleDesc desc = RelationGetDescr(shell);
	TdPlacement placement = td_placement_get(shell, NULL);
	StringInfo body = makeStringInfo();
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts);
	int settings = td_shardtext_fix_settings();
	TdMirrorNeeds needs = {0};
	uint64 removed;

	pq_sendbyte(body, deletes);
	pq_sendbyte(body, saved != NULL);
	td_shardtext_put_markers(body, shell, markers, &needs);
	AtEOXact_GUC(true, settings);
	(void) td_table_build(shell, markers);
	td_serial_write(shell);
	td_fallback_lose_stale(&placement);
	td_fallback_flush(&placement);
	if (placement.fallback)
	{
		TdPlacement other = td_fallback_other(placement);

		(void) td_shardrows_begin(&other, "shard.migrate", body, td_shardddl_writing(), desc,
								  &removed);
	}

	TdShardRows *rows = td_shardrows_begin(&placement, "shard.migrate", body, td_shardddl_writing(),
										   desc, &removed);

	check_removal(shell, removed);
	while (saved != NULL && td_shardrows_next(rows, values, nulls) != 0)
		tuplestore_putvalues(saved, desc, values, nulls);
	td_fallback_discard(&placement);
	td_shardsize_removed(shell, removed);
	td_definition_store(shell, markers);
	td_shardddl_match(shell);
	table_close(shell, NoLock);
	return removed;
}

static void
serve_migrate(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessExclusiveLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(shard));
	Tuplestorestate *saved = tuplestore_begin_heap(false, false, work_mem);
	bool deletes = pq_getmsgbyte(request) != 0;
	bool saves = pq_getmsgbyte(request) != 0;
	TdShardGuard guard = td_shard_enter(shard);
	int settings = td_shardtext_fix_settings();
	List *markers = td_shardtext_get_markers(request, shard);

	AtEOXact_GUC(true, settings);
	if (td_table_get(shard)->partitioning == NULL ||
		list_length(td_definition_levels(markers)) != td_table_get(shard)->partitioning->nlevels)
		td_portable_reject("It gives a table other levels of partitioning.");

	uint64 removed = migrate_rows(shard, markers, deletes, saves ? saved : NULL);

	td_shard_leave(guard);
	td_shardrows_reply(request, reply, saved, desc, removed);
}

uint64
td_migrate_table(Oid relid, List *markers, TdOrphanRule rule)
{
	Relation rel = table_open(relid, NoLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(rel));
	Tuplestorestate *saved =
		OidIsValid(rule.save_table) ? tuplestore_begin_heap(false, false, work_mem) : NULL;
	uint64 removed = (td_placement_is_shell(rel) ? migrate_shards
												 : migrate_rows)(rel, markers, rule.deletes, saved);

	if (saved != NULL)
		save_orphans(rule.save_table, saved, desc);
	return removed;
}

void
td_migrate_init(void)
{
	td_service_register("shard.migrate", serve_migrate);
}
