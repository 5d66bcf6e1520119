/*
 * tdext.blocks() and tdext.skew().
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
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
#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/store/cursor.h"
#include "src/store/delta.h"
#include "src/store/visibility.h"
#include "src/txn/serial.h"
#include "src/dispatch/shard_ddl.h"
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
	const TdLayout *layout; /* NULL for a local table */
	int slice;
	const uint8 *cell_amps; /* on a sparse map, the AMP of each cell within its node; else NULL */
	MemoryContext row_context;
	uint64 rows;
	int cell;
	int64 strays; /* rows of another slice */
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
	if (td_placement_is_shell(rel))
		td_serial_read(rel, GetActiveSnapshot());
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

uint64
td_inspect_blocks(Relation rel, ReturnSetInfo *result)
{
	TdEntryList list = td_directory_list(rel, GetActiveSnapshot());
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext blocks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (int i = 0; i < list.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		show_container(result, rel, list.entries[i]);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	return 0;
}

Datum
td_sql_blocks(PG_FUNCTION_ARGS)
{
	return td_inspect_run(fcinfo, PG_GETARG_OID(0), TD_INSPECT_BLOCKS);
}

/* The odd stride goes through all cells, and soon reaches those of every AMP. */
static int
next_sparse_amp(Census *census)
{
	do
		census->cell = (census->cell + 1565) % TD_LAYOUT_CELLS;
	while (census->layout != NULL && census->layout->owners[census->cell] != census->slice);
	return census->cell_amps[census->cell];
}

/* Rows without a primary index belong to no bucket, and are dealt out evenly. */
static void
count_row(Census *census, const Datum *values, const bool *nulls, double bytes)
{
	MemoryContext caller = MemoryContextSwitchTo(census->row_context);
	int amp = (int) (census->rows++ % TD_NODE_AMPS);

	if (census->table->nkeys > 0)
	{
		uint32 hash = td_table_row_hash(census->table, values, nulls);

		if (census->layout != NULL && td_layout_slice(census->layout, hash) != census->slice)
			census->strays++;
		else if (census->cell_amps != NULL)
			amp = census->cell_amps[td_layout_cell(hash)];
		else
			amp = td_map_amp(census->layout, td_rowhash_bucket(hash));
	}
	else if (census->cell_amps != NULL)
		amp = next_sparse_amp(census);
	amp %= TD_NODE_AMPS;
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

static Census
take_census(Relation rel, const TdLayout *layout, int slice, const uint8 *cell_amps)
{
	Census census = {
		td_table_get(rel), layout, slice, cell_amps,
		AllocSetContextCreate(CurrentMemoryContext, "tdext skew", ALLOCSET_SMALL_SIZES)};

	count_delta(&census, rel);
	count_containers(&census, rel);
	return census;
}

void
td_inspect_serve_census(StringInfo request, StringInfo reply)
{
	TdShardId id = td_shard_get(request);
	Relation shard = td_shard_open(id, AccessShareLock);
	TdLayout layout;

	pq_copymsgbytes(request, (char *) &layout, sizeof(layout));
	if (layout.nslices < 1 || layout.nslices > TD_MAX_NODES || id.slice > TD_MAX_NODES ||
		memchr(layout.slices, id.slice, layout.nslices) == NULL || layout.sizes[id.slice] == 0 ||
		memchr(layout.owners, id.slice, TD_LAYOUT_CELLS) == NULL)
		td_portable_reject("A layout lacks the slice.");

	const char *cell_amps =
		request->cursor < request->len ? pq_getmsgbytes(request, TD_LAYOUT_CELLS) : NULL;
	TdShardGuard guard = td_shard_enter(shard);
	Census census = take_census(shard, &layout, id.slice, (const uint8 *) cell_amps);

	td_shard_leave(guard);
	table_close(shard, NoLock);
	pq_sendint64(reply, census.strays);
	for (int amp = 0; amp < TD_NODE_AMPS; amp++)
	{
		pq_sendint64(reply, census.amps[amp].rows);
		pq_sendfloat8(reply, census.amps[amp].bytes);
	}
}

/* One for each slice. */
static Census *
census_of_shards(const TdPlacement *placement, const uint8 *cell_amps)
{
	Census *all = palloc0(placement->layout->nslices * sizeof(Census));
	StringInfo body = makeStringInfo();
	ListCell *cell;

	pq_sendbytes(body, (const char *) placement->layout, sizeof(TdLayout));
	if (cell_amps != NULL)
		pq_sendbytes(body, (const char *) cell_amps, TD_LAYOUT_CELLS);
	foreach(cell, td_shardddl_call(placement, "shard.census", body,
								   (TdRemoteAccess){GetActiveSnapshot()}))
	{
		Census *census = &all[foreach_current_index(cell)];

		census->strays = pq_getmsgint64(lfirst(cell));
		for (int amp = 0; amp < TD_NODE_AMPS; amp++)
		{
			census->amps[amp].rows = pq_getmsgint64(lfirst(cell));
			census->amps[amp].bytes = pq_getmsgfloat8(lfirst(cell));
		}
	}
	return all;
}

void
td_inspect_count_strays(const TdPlacement *placement, int64 *strays)
{
	const Census *all = census_of_shards(placement, NULL);

	for (int i = 0; i < placement->layout->nslices; i++)
		strays[i] = all[i].strays;
}

static const uint8 *
amps_of_cells(const TdMap *sparse)
{
	uint8 *amps = palloc(TD_LAYOUT_CELLS);

	for (int cell = 0; cell < TD_LAYOUT_CELLS; cell++)
		amps[cell] =
			td_map_sparse_amp(sparse, td_map_sparse_place(sparse->amps, cell * TD_CELL_BUCKETS)) %
			TD_NODE_AMPS;
	return amps;
}

/* The place among the table's slices of the node of a sparse map's AMP. */
static int
place_of_node(const TdMap *sparse, int amp)
{
	const TdLayout *layout = sparse->layout;

	if (layout == NULL)
		return 0;
	return (int) ((const uint8 *) memchr(layout->slices,
										 sparse->parent->layout->slices[amp / TD_NODE_AMPS],
										 layout->nslices) -
				  layout->slices);
}

Datum
td_sql_skew(PG_FUNCTION_ARGS)
{
	Relation rel = td_inspect_open(PG_GETARG_OID(0));
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	TdPlacement placement = td_placement_get(rel, GetActiveSnapshot());
	const TdMap *map = td_placement_on_map(rel);
	bool is_sparse = map != NULL && map->parent != NULL &&
					 (placement.layout == NULL || td_layout_equals(placement.layout, map->layout));
	const uint8 *cell_amps = is_sparse ? amps_of_cells(map) : NULL;
	Census local = {0};
	const Census *all = &local;

	InitMaterializedSRF(fcinfo, 0);
	if (placement.layout != NULL)
		all = census_of_shards(&placement, cell_amps);
	else
		local = take_census(rel, NULL, 0, cell_amps);
	for (int i = 0; i < (is_sparse ? map->amps : td_map_amp_count(placement.layout)); i++)
	{
		int amp = is_sparse ? td_map_sparse_amp(map, i) : i;
		const AmpLoad *load =
			&all[is_sparse ? place_of_node(map, amp) : amp / TD_NODE_AMPS].amps[amp % TD_NODE_AMPS];
		Datum values[] = {Int32GetDatum(amp), Int64GetDatum(load->rows),
						  Int64GetDatum((int64) load->bytes)};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	relation_close(rel, NoLock);
	return (Datum) 0;
}
