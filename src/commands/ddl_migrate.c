/*
 * Moves a table from one set of ranges to another.
 *
 * A container whose partitions keep their internal numbers is left alone, and one whose partitions
 * are all gone is removed unread.  Only the rest are read, and rewritten if a row changes
 * partition.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "src/catalog/definition.h"
#include "src/catalog/partition.h"
#include "src/store/retire.h"
#include "src/write/pack.h"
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
	TdOrphanRule rule;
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
	if (orphans < nparts || !(migration->rule.deletes || migration->saved))
		return count;
	migration->doomed = with_entry(migration, migration->doomed);
	return migration->saved ? count : 0;
}

static void
remove_row(Migration *migration, TupleTableSlot *row, Snapshot snapshot)
{
	ItemPointerData tid = row->tts_tid;

	if (migration->saved)
		tuplestore_putvalues(migration->saved, row->tts_tupleDescriptor, row->tts_values,
							 row->tts_isnull);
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
	bool removes = migration->rule.deletes || migration->saved;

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
save_orphans(const Migration *migration, TupleDesc desc)
{
	Oid target = migration->rule.save_table;
	EphemeralNamedRelationData orphans = {.md = {.name = "orphans",
												 .tupdesc = desc,
												 .enrtype = ENR_NAMED_TUPLESTORE,
												 .enrtuples = (double) migration->removed},
										  .reldata = migration->saved};
	const char *name = quote_qualified_identifier(get_namespace_name(get_rel_namespace(target)),
												  get_rel_name(target));

	SPI_connect();
	if (SPI_register_relation(&orphans) != SPI_OK_REL_REGISTER ||
		SPI_execute(psprintf("INSERT INTO %s OVERRIDING SYSTEM VALUE SELECT * FROM orphans", name),
					false, 0) < 0)
		elog(ERROR, "could not save rows in table %s", name);
	SPI_finish();
	tuplestore_end(migration->saved);
}

uint64
td_migrate_table(Oid relid, List *markers, TdOrphanRule rule)
{
	Relation rel = table_open(relid, NoLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(rel));
	Migration migration = {rel, td_table_get(rel), td_table_build(rel, markers), rule,
						   CurrentMemoryContext};
	bool placed;
	ListCell *cell;

	if (OidIsValid(rule.save_table))
		migration.saved = tuplestore_begin_heap(false, false, work_mem);
	CommandCounterIncrement();
	examine_rows(&migration);
	CommandCounterIncrement();
	foreach(cell, migration.doomed)
		migration.removed += td_retire_rows(rel, lfirst(cell));
	if (migration.removed > 0)
	{
		check_unreferenced(rel);
		CheckCmdReplicaIdentity(rel, CMD_DELETE);
	}
	td_definition_store(rel, markers);
	placed = migration.misplaced == NIL || place_again(&migration);
	table_close(rel, NoLock);
	if (!placed)
		td_settle_rewrite(relid, NULL);
	if (migration.saved)
		save_orphans(&migration, desc);
	return migration.removed;
}
