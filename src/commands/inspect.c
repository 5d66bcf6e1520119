/*
 * tdext.blocks() and tdext.skew().
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "src/catalog/catalog.h"
#include "src/catalog/map.h"
#include "src/store/cursor.h"
#include "src/store/delta.h"
#include "src/store/visibility.h"
#include "src/commands/inspect.h"

#define BLOCKS_COLUMNS 10

typedef struct AmpLoad
{
	int64 rows;
	double bytes;
} AmpLoad;

typedef struct Census
{
	const TdTable *table;
	MemoryContext row_context;
	uint64 rows;
	AmpLoad amps[TD_NODE_AMPS];
} Census;

PG_FUNCTION_INFO_V1(td_sql_blocks);
PG_FUNCTION_INFO_V1(td_sql_skew);

static void
check_access(Oid relid)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", relid)));
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ALL) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)), name);
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to inspect table \"%s\"", name),
						errdetail("Row-level security may hide some of its rows from you.")));
	if (!td_catalog_is_tdext_oid(relid))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a tdext table", name)));
}

Relation
td_inspect_open(Oid relid)
{
	check_access(relid);

	Relation rel = relation_open(relid, AccessShareLock);

	/* Anything may have changed during the wait for the lock. */
	check_access(relid);
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot access temporary tables of other sessions")));
	if (!RelationIsPermanent(rel) && RecoveryInProgress())
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot access temporary or unlogged relations during recovery")));
	return rel;
}

/* The columns of a ROW group share its bytes in proportion to their raw sizes. */
static int64
stored_bytes(const TdColumnStorage *columns, int count, const TdColumnStorage *column)
{
	double group_raw_size = 0;

	if (column->row_group == 0)
		return column->stored_size;
	for (int i = 0; i < count; i++)
		if (columns[i].row_group == column->row_group)
			group_raw_size += columns[i].raw_size + 1.0;
	return (int64) (column->stored_size * ((column->raw_size + 1.0) / group_raw_size));
}

static void
show_container(ReturnSetInfo *result, Relation rel, TdEntry *entry)
{
	TupleDesc desc = RelationGetDescr(rel);
	const TdTable *table = td_table_get(rel);
	TdColumnStorage *columns = palloc(sizeof(TdColumnStorage) * desc->natts);
	uint64 *deleted = palloc(sizeof(uint64) * TD_CONTAINER_WORDS);
	uint32 deleted_rows = td_visibility_deleted(rel, entry, GetActiveSnapshot(), deleted);
	TdReader *reader = td_reader_open(rel, entry);
	bool nulls[BLOCKS_COLUMNS] = {0};

	for (int i = 0; i < desc->natts; i++)
		columns[i] =
			td_column_storage(td_column_open(td_reader_container(reader), (AttrNumber) (i + 1)));
	td_reader_close(reader);
	for (int i = 0; i < desc->natts; i++)
	{
		const TdColumnStorage *column = &columns[i];
		Datum values[BLOCKS_COLUMNS] = {
			Int64GetDatum(entry->id),
			Int64GetDatum(entry->run),
			Int64GetDatum(td_partition_external(table, entry->summary.min_partition)),
			Int64GetDatum(td_partition_external(table, entry->summary.max_partition)),
			NameGetDatum(&TupleDescAttr(desc, i)->attname),
			Int64GetDatum(entry->summary.rows),
			Int64GetDatum(deleted_rows),
			CStringGetTextDatum(psprintf("%s%s%s", column->row_group ? "row, " : "",
										 column->encoding, column->zstd ? ", zstd" : "")),
			Int64GetDatum(column->raw_size),
			Int64GetDatum(stored_bytes(columns, desc->natts, column)),
		};

		if (!TupleDescAttr(desc, i)->attisdropped)
			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

Datum
td_sql_blocks(PG_FUNCTION_ARGS)
{
	Relation rel = td_inspect_open(PG_GETARG_OID(0));

	InitMaterializedSRF(fcinfo, 0);

	TdEntryList list = td_directory_list(rel, GetActiveSnapshot());
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext blocks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (int i = 0; i < list.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		show_container((ReturnSetInfo *) fcinfo->resultinfo, rel, list.entries[i]);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	relation_close(rel, NoLock);
	return (Datum) 0;
}

/* Rows without a primary index belong to no bucket, and are dealt out evenly. */
static void
count_row(Census *census, const Datum *values, const bool *nulls, double bytes)
{
	MemoryContext caller = MemoryContextSwitchTo(census->row_context);
	int amp = (int) (census->rows++ % TD_NODE_AMPS);

	if (census->table->nkeys > 0)
		amp = td_map_amp(NULL, td_rowhash_bucket(td_table_row_hash(census->table, values, nulls)));
	census->amps[amp].rows++;
	census->amps[amp].bytes += bytes;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(census->row_context);
	CHECK_FOR_INTERRUPTS();
}

static void
count_delta(Census *census, Relation rel)
{
	TdDeltaScan *scan = td_delta_begin(rel, GetActiveSnapshot());
	TupleTableSlot *slot;

	while ((slot = td_delta_next(scan)) != NULL)
	{
		slot_getallattrs(slot);
		count_row(census, slot->tts_values, slot->tts_isnull,
				  ExecFetchSlotHeapTuple(slot, false, NULL)->t_len);
	}
	td_delta_end(scan);
}

static void
count_containers(Census *census, Relation rel)
{
	TdEntryList list = td_directory_list(rel, GetActiveSnapshot());
	TdCursor *cursor = td_cursor_create(RelationGetDescr(rel));
	Datum *values = palloc(sizeof(Datum) * RelationGetNumberOfAttributes(rel));
	bool *nulls = palloc(sizeof(bool) * RelationGetNumberOfAttributes(rel));

	td_cursor_project(cursor, census->table->placement_columns);
	for (int i = 0; i < list.count; i++)
	{
		const TdContainerSummary *summary = &list.entries[i]->summary;

		if (td_cursor_open_visible(cursor, rel, list.entries[i], GetActiveSnapshot()) == 0)
			continue;
		while (td_cursor_step(cursor, true))
		{
			td_cursor_values(cursor, values, nulls);
			count_row(census, values, nulls, (double) summary->size / summary->rows);
		}
	}
	td_cursor_free(cursor);
}

Datum
td_sql_skew(PG_FUNCTION_ARGS)
{
	Relation rel = td_inspect_open(PG_GETARG_OID(0));
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Census census = {
		.table = td_table_get(rel),
		.row_context =
			AllocSetContextCreate(CurrentMemoryContext, "tdext skew", ALLOCSET_SMALL_SIZES),
	};

	InitMaterializedSRF(fcinfo, 0);
	count_delta(&census, rel);
	count_containers(&census, rel);
	for (int amp = 0; amp < TD_NODE_AMPS; amp++)
	{
		Datum values[] = {Int32GetDatum(amp), Int64GetDatum(census.amps[amp].rows),
						  Int64GetDatum((int64) census.amps[amp].bytes)};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	relation_close(rel, NoLock);
	return (Datum) 0;
}
