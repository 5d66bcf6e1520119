/*
 * Reads a shard's change log, its recovery journal or its rows as batches.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/pg_type_d.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/catalog/registry.h"
#include "src/catalog/twin.h"
#include "src/store/cursor.h"
#include "src/store/delta.h"
#include "src/store/page.h"
#include "src/journal/capture.h"
#include "src/dispatch/fallback/source.h"

#define JOURNAL "recovery_registry"
#define COLUMN_CHANGES 3

/* What is done with each row of a shard. */
typedef struct Visit
{
	void (*row)(struct Visit *visit, TdValues row);
	bool takes_containers;
	Relation shard;
	const TdShape *shape;
	MemoryContext scratch;
	StringInfoData bytes;
	int header_size;
	TdBatchSink sink;
	void *argument;
	uint64 digest;
} Visit;

static bool
read_log(TdShardId shard, TdBatchSink sink, void *argument)
{
	Oid relid = td_twin_find((TdTwinKey){TD_TWIN_SHARD, shard.slice, shard.storage});
	ListCell *cell;

	foreach(cell, td_capture_list())
	{
		const TdCaptured *captured = lfirst(cell);

		while (captured->relid == relid && td_log_has_more(captured->log, TD_LOG_FALLBACK))
		{
			bytea *batch = td_log_take(captured->log, TD_LOG_FALLBACK);
			bool goes_on = sink(batch, argument);

			pfree(batch);
			CHECK_FOR_INTERRUPTS();
			if (!goes_on)
				return true;
		}
	}
	return false;
}

static bool
read_journal(TdShardId shard, TdBatchSink sink, void *argument)
{
	Relation journal = td_registry_open(JOURNAL, RowExclusiveLock);
	ScanKeyData keys[2];
	bool goes_on = true;

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(shard.storage));
	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(shard.slice));

	SysScanDesc scan = td_registry_scan(journal, GetActiveSnapshot(), lengthof(keys), keys);

	for (HeapTuple tuple; goes_on && (tuple = systable_getnext(scan)) != NULL;)
	{
		bool isnull;
		bytea *batch = DatumGetByteaPCopy(
			heap_getattr(tuple, COLUMN_CHANGES, RelationGetDescr(journal), &isnull));

		CHECK_FOR_INTERRUPTS();
		goes_on = sink(batch, argument);
		pfree(batch);
		CatalogTupleDelete(journal, &tuple->t_self);
	}
	systable_endscan(scan);
	table_close(journal, NoLock);
	return !goes_on;
}

void
td_source_keep(TdShardId shard, const bytea *batch)
{
	Relation journal = td_registry_open(JOURNAL, RowExclusiveLock);
	Datum values[] = {Int64GetDatum(shard.storage), Int32GetDatum(shard.slice),
					  PointerGetDatum(batch)};

	td_registry_put(journal, NULL, values, NULL);
	table_close(journal, NoLock);
}

static void
end_batch(Visit *visit)
{
	(void) visit->sink(td_changes_finish(&visit->bytes), visit->argument);
	visit->bytes.len = visit->header_size;
}

static void
add_insertion(Visit *visit, TdValues row)
{
	td_changes_put_row(&visit->bytes, visit->shape, TD_FORM_RAW,
					   &(TdRowChange){.kind = TD_IMAGE_INSERT, .after = row});
	if (visit->bytes.len >= TD_CHANGES_SIZE)
		end_batch(visit);
}

static void
add_container(Visit *visit, TdEntry *entry, const uint64 *rows)
{
	TdAnnex annex;

	td_annex_require(&annex, visit->shard, AccessShareLock);

	uint8 *data = td_page_copy_all(&annex, td_entry_cached(entry));

	if (data == NULL)
		elog(ERROR, "a container of table \"%s\" has vanished",
			 RelationGetRelationName(visit->shard));
	td_annex_close(&annex);
	td_changes_put_container(&visit->bytes, &(TdRowChange){TD_IMAGE_INSERT},
							 &(TdPackedRows){entry->summary, entry->run, data, rows});
	pfree(data);
	end_batch(visit);
}

static void
visit_row(Visit *visit, TdValues row)
{
	MemoryContext caller = MemoryContextSwitchTo(visit->scratch);

	CHECK_FOR_INTERRUPTS();
	visit->row(visit, row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(visit->scratch);
}

static int
compare_runs(const void *a, const void *b)
{
	const TdEntry *first = *(TdEntry *const *) a;
	const TdEntry *second = *(TdEntry *const *) b;

	if (first->run != second->run)
		return first->run < second->run ? -1 : 1;
	return (first->id > second->id) - (first->id < second->id);
}

static void
visit_containers(Visit *visit)
{
	TdEntryList list = td_directory_list(visit->shard, GetActiveSnapshot());
	TdCursor *cursor = td_cursor_create(RelationGetDescr(visit->shard));
	TdValues row = td_shape_values(visit->shape);

	if (list.count > 1)
		qsort(list.entries, list.count, sizeof(TdEntry *), compare_runs);
	for (int i = 0; i < list.count; i++)
	{
		TdEntry *entry = list.entries[i];

		CHECK_FOR_INTERRUPTS();
		if (td_cursor_open_visible(cursor, visit->shard, entry, GetActiveSnapshot()) == 0)
			continue;
		if (visit->takes_containers && entry->summary.columns == visit->shape->count)
			add_container(visit, entry, cursor->wanted);
		else
			while (td_cursor_step(cursor, true))
			{
				td_cursor_values(cursor, row.values, row.nulls);
				visit_row(visit, row);
			}
	}
	td_cursor_free(cursor);
}

static void
visit_shard(Visit *visit)
{
	TdDeltaScan *scan = td_delta_begin(visit->shard, GetActiveSnapshot());

	visit->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "tdext shard row", ALLOCSET_DEFAULT_SIZES);
	for (TupleTableSlot *slot; (slot = td_delta_next(scan)) != NULL;)
	{
		slot_getallattrs(slot);
		visit_row(visit, (TdValues){slot->tts_values, slot->tts_isnull});
	}
	td_delta_end(scan);
	visit_containers(visit);
	MemoryContextDelete(visit->scratch);
}

static void
read_rows(TdShardId id, TdBatchSink sink, void *argument)
{
	Relation shard = td_shard_open(id, AccessShareLock);
	Visit visit = {add_insertion, true,
				   shard,		  td_shape_make(RelationGetDescr(shard)),
				   .sink = sink,  .argument = argument};

	td_changes_begin(&visit.bytes, visit.shape, TD_FORM_RAW);
	visit.header_size = visit.bytes.len;
	visit_shard(&visit);
	end_batch(&visit);
	table_close(shard, NoLock);
}

bool
td_source_read(TdShardId shard, TdSourceKind kind, TdBatchSink sink, void *argument)
{
	if (kind == TD_SOURCE_LOG)
		return read_log(shard, sink, argument);
	if (kind == TD_SOURCE_JOURNAL)
		return read_journal(shard, sink, argument);
	read_rows(shard, sink, argument);
	return false;
}

static void
add_to_digest(Visit *visit, TdValues row)
{
	resetStringInfo(&visit->bytes);
	td_shape_put_row(&visit->bytes, visit->shape, TD_FORM_LASTING, row);
	visit->digest += hash_bytes_extended((const uint8 *) visit->bytes.data, visit->bytes.len, 1);
}

uint64
td_source_digest(TdShardId id)
{
	Relation shard = td_shard_open(id, AccessShareLock);
	TdShape *shape = td_shape_make(RelationGetDescr(shard));
	Visit visit = {add_to_digest, false, shard, shape};
	int level = td_shape_fix_settings(shape);

	/* The text of a regclass, say, is another on each node. */
	for (int i = 0; i < shape->count; i++)
		if (TupleDescAttr(shape->desc, i)->attbyval)
			shape->columns[i].plain_type = OIDOID;
	initStringInfo(&visit.bytes);
	visit_shard(&visit);
	td_shape_restore_settings(level);
	table_close(shard, NoLock);
	return visit.digest;
}
