/*
 * tdext.check_table() and tdext.salvage().
 *
 * Each container and each index is checked in a subtransaction of its own, so that damage, which
 * readers raise as an error, becomes a row and the check goes on.  All is read under one snapshot,
 * so writers and upkeep need not stop.
 */
#include "postgres.h"

#include <math.h>

#include "access/amapi.h"
#include "access/relation.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am_d.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
#include "varatt.h"

#include "src/compat/storage.h"
#include "src/base/rowhash.h"
#include "src/store/annex.h"
#include "src/store/cursor.h"
#include "src/store/delta.h"
#include "src/store/visibility.h"
#include "src/write/pack.h"
#include "src/commands/inspect.h"

#define BATCH_ROWS 1024

typedef struct Check
{
	Relation rel;
	Snapshot snapshot;
	ReturnSetInfo *result;
	TdEntry *entry; /* in hand, or NULL */
	Relation index; /* likewise */
	bool found_problem;
} Check;

/* A set of rows, known by how many they are and by the sum of the hashes of their TIDs. */
typedef struct RowSet
{
	uint64 count;
	uint64 sum;
} RowSet;

/* What an index should hold of a row. */
typedef struct IndexForm
{
	IndexInfo *info;
	EState *estate;
	ExprState *predicate;
	TupleTableSlot *slot;
	bool of_delta;
} IndexForm;

PG_FUNCTION_INFO_V1(td_sql_check_table);
PG_FUNCTION_INFO_V1(td_sql_salvage);

static void
report(Check *check, const char *problem)
{
	Datum values[] = {
		Int64GetDatum(check->entry ? check->entry->id : 0),
		check->index ? NameGetDatum(&check->index->rd_rel->relname) : 0,
		CStringGetTextDatum(problem),
	};
	bool nulls[] = {check->entry == NULL, check->index == NULL, false};

	tuplestore_putvalues(check->result->setResult, check->result->setDesc, values, nulls);
	check->found_problem = true;
}

static void pg_attribute_printf(2, 3) fail(const Check *check, const char *format, ...)
{
	char problem[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);
	ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("table \"%s\": %s", RelationGetRelationName(check->rel), problem)));
}

/*
 * Returns the damage, or NULL.  The subtransaction is always rolled back: it has written nothing,
 * and that frees all it holds.
 */
static char *
find_damage(Check *check, void (*examine)(Check *check))
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		examine(check);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	if (error == NULL)
		return NULL;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INTERNAL_ERROR)
		ReThrowError(error);
	return error->detail ? psprintf("%s: %s", error->message, error->detail) : error->message;
}

static void
attempt(Check *check, void (*examine)(Check *check))
{
	const char *problem = find_damage(check, examine);

	if (problem != NULL)
		report(check, problem);
}

static bool
is_within_bounds(const TdColumnStats *stats, TdStorageType type, Datum value)
{
	const char *bytes = DatumGetPointer(value);
	int64 number = (int64) value;

	if (stats->kind == TD_COLUMN_FLOAT)
		return float8_ge(td_field_float(type, number), DatumGetFloat8((Datum) stats->min)) &&
			   float8_le(td_field_float(type, number), DatumGetFloat8((Datum) stats->max));
	if (stats->kind == TD_COLUMN_BYTES)
		number = type.length > 0 ? td_column_prefix(bytes, type.length)
								 : td_column_prefix(VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
	return number >= stats->min && number <= stats->max;
}

static void
examine_column(const Check *check, TdContainer *container, Form_pg_attribute attribute)
{
	TdColumn *column = td_column_open(container, attribute->attnum);
	const TdColumnStats *stats = td_column_stats(column);
	TdStorageType type = td_field_type(attribute);
	TdRows all = td_rows_range(0, check->entry->summary.rows);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext check", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Datum values[BATCH_ROWS];
	bool nulls[BATCH_ROWS];
	uint32 null_count = 0;

	for (uint32 done = 0; done < all.count; done += BATCH_ROWS)
	{
		TdRows rows = td_rows_part(all, done, BATCH_ROWS);

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);
		td_column_nulls(column, rows, nulls);
		td_column_datums(column, rows, values);
		if (stats->kind == TD_COLUMN_DECIMAL)
			td_column_int64(column, rows, (int64 *) values);
		for (uint32 i = 0; i < rows.count; i++)
		{
			null_count += nulls[i];
			if (!nulls[i] && !is_within_bounds(stats, type, values[i]))
				fail(check, "row %u lies outside the bounds of column \"%s\"", done + i,
					 NameStr(attribute->attname));
		}
	}
	if (null_count != stats->nulls)
		fail(check, "column \"%s\" miscounts its nulls", NameStr(attribute->attname));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Every visible row must be where a search by partition and by hash would look for it. */
static void
examine_placement(const Check *check, TdCursor *cursor)
{
	const TdContainerSummary *summary = &check->entry->summary;
	TdContainer *container = td_reader_container(cursor->reader);
	Datum *values = palloc(sizeof(Datum) * cursor->desc->natts);
	bool *nulls = palloc(sizeof(bool) * cursor->desc->natts);
	ExprContext *scratch = CreateStandaloneExprContext();
	TdRowPlacer placer;
	uint32 count;
	const TdPartitionRange *range = td_container_partitions(container, &count);

	td_layout_begin(&placer, check->rel);
	while (td_cursor_step(cursor, true))
	{
		td_cursor_values(cursor, values, nulls);
		while (cursor->row >= range->rows.end)
			range++;

		MemoryContext caller = MemoryContextSwitchTo(scratch->ecxt_per_tuple_memory);
		int64 partition = td_partition_try_row(placer.partitioner, values, nulls);
		uint32 hash = td_table_row_hash(placer.table, values, nulls);
		TdRowRange near = td_container_find_hash(container, range->rows, hash);

		MemoryContextSwitchTo(caller);
		ResetExprContext(scratch);
		if (partition != range->partition || partition < summary->min_partition ||
			partition > summary->max_partition)
			fail(check, "row %u is in the wrong partition", cursor->row);
		if (placer.layout->hashed &&
			(cursor->row < near.first || cursor->row >= near.end ||
			 !td_container_may_hold(td_reader_source(cursor->reader), summary, hash)))
			fail(check, "row %u cannot be found by its row hash", cursor->row);
	}
}

static void
examine_values(Check *check)
{
	TupleDesc desc = RelationGetDescr(check->rel);
	TdReader *reader = td_reader_open(check->rel, check->entry);
	TdSource *source = td_reader_source(reader);
	uint64 deleted[TD_CONTAINER_WORDS];

	td_visibility_deleted(check->rel, check->entry, check->snapshot, deleted);
	for (uint32 page = 0; (uint64) page * source->page_size < source->size; page++)
		source->page(source, page);
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			examine_column(check, td_reader_container(reader), TupleDescAttr(desc, i));
	td_reader_close(reader);
}

static void
examine_container(Check *check)
{
	TdCursor *cursor = td_cursor_create(RelationGetDescr(check->rel));

	examine_values(check);
	td_cursor_project(cursor, td_table_get(check->rel)->placement_columns);
	if (td_cursor_open_visible(cursor, check->rel, check->entry, check->snapshot) > 0)
		examine_placement(check, cursor);
	td_cursor_free(cursor);
}

static void
examine_delta(Check *check)
{
	TdDeltaScan *scan = td_delta_begin(check->rel, check->snapshot);
	TupleDesc desc = RelationGetDescr(check->rel);
	TdPartitioner *partitioner = td_partition_begin(td_table_get(check->rel), desc);
	TupleTableSlot *slot;

	while ((slot = td_delta_next(scan)) != NULL)
	{
		slot_getallattrs(slot);
		if (td_partition_try_row(partitioner, slot->tts_values, slot->tts_isnull) < 0)
			fail(check, "row (%u,%u) fits no partition", ItemPointerGetBlockNumber(&slot->tts_tid),
				 ItemPointerGetOffsetNumber(&slot->tts_tid));
	}
	td_delta_end(scan);
}

static void
examine_directory(Check *check)
{
	td_directory_list(check->rel, check->snapshot);
}

static void
examine_annex(Check *check)
{
	td_annex_check_index(check->rel, check->snapshot);
}

static void
add_row(RowSet *set, ItemPointer tid)
{
	set->count++;
	set->sum += td_rowhash_int((int64) ItemPointerGetBlockNumber(tid) << 16 |
							   ItemPointerGetOffsetNumber(tid));
}

static RowSet
rows_to_index(const Check *check, const IndexForm *form)
{
	TableScanDesc scan = table_beginscan(check->rel, check->snapshot, 0, NULL);
	RowSet rows = {0};

	while (table_scan_getnextslot(scan, ForwardScanDirection, form->slot))
	{
		CHECK_FOR_INTERRUPTS();
		if (form->of_delta
				? !td_tid_is_packed(&form->slot->tts_tid)
				: ExecQualAndReset(form->predicate, GetPerTupleExprContext(form->estate)))
			add_row(&rows, &form->slot->tts_tid);
	}
	table_endscan(scan);
	return rows;
}

static bool
entry_matches_row(const Check *check, const IndexForm *form, IndexTuple entry)
{
	TupleDesc desc = RelationGetDescr(check->index);
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(form->estate));
	Datum stored[INDEX_MAX_KEYS];
	Datum wanted[INDEX_MAX_KEYS];
	bool stored_nulls[INDEX_MAX_KEYS];
	bool wanted_nulls[INDEX_MAX_KEYS];
	bool same = true;

	index_deform_tuple(entry, desc, stored, stored_nulls);
	FormIndexDatum(form->info, form->slot, form->estate, wanted, wanted_nulls);
	for (int i = 0; i < desc->natts && same; i++)
		same = stored_nulls[i] == wanted_nulls[i] &&
			   (stored_nulls[i] ||
				datum_image_eq(stored[i], wanted[i], TupleDescAttr(desc, i)->attbyval,
							   TupleDescAttr(desc, i)->attlen));
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(form->estate);
	return same;
}

static RowSet
indexed_rows(const Check *check, const IndexForm *form)
{
	IndexScanDesc scan = td_index_beginscan(check->rel, check->index, check->snapshot, 0);
	RowSet rows = {0};

	scan->xs_want_itup = check->index->rd_rel->relam == BTREE_AM_OID && !form->of_delta;
	index_rescan(scan, NULL, 0, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, form->slot))
	{
		CHECK_FOR_INTERRUPTS();
		if (scan->xs_want_itup && !entry_matches_row(check, form, scan->xs_itup))
			fail(check, "an entry of index \"%s\" differs from its row",
				 RelationGetRelationName(check->index));
		add_row(&rows, &form->slot->tts_tid);
	}
	index_endscan(scan);
	return rows;
}

static void
examine_index(Check *check)
{
	IndexForm form = {
		.info = BuildIndexInfo(check->index),
		.estate = CreateExecutorState(),
		.slot = table_slot_create(check->rel, NULL),
		.of_delta = td_table_is_delta_index(check->index),
	};

	form.predicate = ExecPrepareQual(form.info->ii_Predicate, form.estate);
	GetPerTupleExprContext(form.estate)->ecxt_scantuple = form.slot;

	RowSet wanted = rows_to_index(check, &form);
	RowSet found = indexed_rows(check, &form);

	if (found.count != wanted.count || found.sum != wanted.sum)
		fail(check, "index \"%s\" finds %llu rows, which are not the %llu that it should",
			 RelationGetRelationName(check->index), (unsigned long long) found.count,
			 (unsigned long long) wanted.count);
	ExecDropSingleTupleTableSlot(form.slot);
	FreeExecutorState(form.estate);
}

/* Whether a query under our snapshot could read the whole index. */
static bool
can_scan(Relation index)
{
	return index->rd_index->indisvalid && index->rd_indam->amoptionalkey &&
		   index->rd_indam->amgettuple != NULL &&
		   (!index->rd_index->indcheckxmin ||
			TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								  TransactionXmin));
}

static void
check_parts(Check *check)
{
	ListCell *cell;

	attempt(check, examine_directory);
	if (check->found_problem)
		return;
	attempt(check, examine_delta);

	TdEntryList list = td_directory_list(check->rel, check->snapshot);

	for (int i = 0; i < list.count; i++)
	{
		check->entry = list.entries[i];
		attempt(check, examine_container);
	}
	check->entry = NULL;

	/* Only now: core's scan might prune an item whose header is damaged. */
	if (!check->found_problem)
		attempt(check, examine_annex);

	/* An index cannot be compared with rows that cannot be read. */
	List *indexes = check->found_problem ? NIL : RelationGetIndexList(check->rel);

	foreach(cell, indexes)
	{
		check->index = index_open(lfirst_oid(cell), AccessShareLock);
		if (can_scan(check->index))
			attempt(check, examine_index);
		index_close(check->index, NoLock);
	}
}

uint64
td_inspect_check(Relation rel, ReturnSetInfo *result)
{
	Check check = {rel, RegisterSnapshot(GetTransactionSnapshot()), result};

	PushActiveSnapshot(check.snapshot);

	TdCaller caller = td_pack_become_owner(rel);

	check_parts(&check);
	td_pack_restore_caller(caller);
	PopActiveSnapshot();
	UnregisterSnapshot(check.snapshot);
	return 0;
}

Datum
td_sql_check_table(PG_FUNCTION_ARGS)
{
	return td_inspect_run(fcinfo, PG_GETARG_OID(0), TD_INSPECT_CHECK);
}

static uint64
salvage_containers(Check *check)
{
	TdEntryList list = td_directory_list(check->rel, check->snapshot);
	TdCursor *cursor = td_cursor_create(RelationGetDescr(check->rel));
	Datum *values = palloc(sizeof(Datum) * cursor->desc->natts);
	bool *nulls = palloc(sizeof(bool) * cursor->desc->natts);
	uint64 skipped = 0;

	for (int i = 0; i < list.count; i++)
	{
		check->entry = list.entries[i];

		const char *problem = find_damage(check, examine_values);

		skipped += problem != NULL ? check->entry->summary.rows : 0;
		if (problem != NULL)
			ereport(WARNING, (errcode(ERRCODE_DATA_CORRUPTED),
							  errmsg("skipping up to %u rows in container %u of table \"%s\"",
									 check->entry->summary.rows, check->entry->id,
									 RelationGetRelationName(check->rel)),
							  errdetail_internal("%s", problem)));
		else if (td_cursor_open_visible(cursor, check->rel, check->entry, check->snapshot) > 0)
			while (td_cursor_step(cursor, true))
			{
				td_cursor_values(cursor, values, nulls);
				tuplestore_putvalues(check->result->setResult, check->result->setDesc, values,
									 nulls);
			}
	}
	td_cursor_free(cursor);
	return skipped;
}

uint64
td_inspect_salvage(Relation rel, ReturnSetInfo *result)
{
	Check check = {rel, GetActiveSnapshot(), result};
	TdDeltaScan *scan = td_delta_begin(rel, check.snapshot);
	TupleTableSlot *slot;

	while ((slot = td_delta_next(scan)) != NULL)
	{
		slot_getallattrs(slot);
		tuplestore_putvalues(result->setResult, result->setDesc, slot->tts_values,
							 slot->tts_isnull);
	}
	td_delta_end(scan);
	return salvage_containers(&check);
}

Datum
td_sql_salvage(PG_FUNCTION_ARGS)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);

	if (!OidIsValid(get_typ_typrelid(type)))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("%s is not the row type of a table", format_type_be(type))));
	return td_inspect_run(fcinfo, get_typ_typrelid(type), TD_INSPECT_SALVAGE);
}
