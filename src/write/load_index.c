/*
 * Indexing a container from its image, of which only the indexed columns are decoded.
 *
 * A run is in the order of the row hash, which would reach the pages of an index at random.  So the
 * entries are sorted back into the order of the input, in which keys usually ascend.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/stratnum.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "src/compat/load.h"
#include "src/catalog/table.h"
#include "src/store/append.h"
#include "src/store/logical.h"
#include "src/write/load_index.h"

/* In kB.  The sort of the rows needs the rest of the memory. */
#define MAX_SORT_MEMORY (16 * 1024)

struct TdLoadIndexer
{
	ResultRelInfo *result;
	EState *estate;
	TupleTableSlot *slot;
	TdCursor *cursor; /* of the indexed columns; NULL if no index holds packed rows */
	TdCursor *logged; /* of all columns; NULL unless logical decoding wants them */
	Tuplesortstate *sort;
	TupleTableSlot *unsorted; /* the table's columns, the position and the TID */
};

/* Adds the columns that an index reads, offset as pull_varattnos() does. */
static void
add_columns(const IndexInfo *info, Bitmapset **columns)
{
	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
		if (info->ii_IndexAttrNumbers[i] != 0)
			*columns = bms_add_member(*columns, info->ii_IndexAttrNumbers[i] -
													FirstLowInvalidHeapAttributeNumber);
	pull_varattnos((Node *) info->ii_Expressions, 1, columns);
	pull_varattnos((Node *) info->ii_Predicate, 1, columns);
}

/* The first B-tree that begins with a column, or NULL. */
static Relation
leading_index(const ResultRelInfo *result)
{
	for (int i = 0; i < result->ri_NumIndices; i++)
		if (result->ri_IndexRelationDescs[i]->rd_rel->relam == BTREE_AM_OID &&
			result->ri_IndexRelationInfo[i]->ii_IndexAttrNumbers[0] != 0)
			return result->ri_IndexRelationDescs[i];
	return NULL;
}

static void
begin_sort(TdLoadIndexer *indexer, TupleDesc table, Relation index)
{
	TupleDesc desc = CreateTemplateTupleDesc(table->natts + 2);
	AttrNumber position = (AttrNumber) (table->natts + 1);
	AttrNumber key = index ? index->rd_index->indkey.values[0] : position;
	Oid less = index ? get_opfamily_member(index->rd_opfamily[0], index->rd_opcintype[0],
										   index->rd_opcintype[0], BTLessStrategyNumber)
					 : Int8LessOperator;

	for (AttrNumber attnum = 1; attnum < position; attnum++)
		TupleDescCopyEntry(desc, attnum, table, attnum);
	TupleDescInitEntry(desc, position, "position", INT8OID, -1, 0);
	TupleDescInitEntry(desc, (AttrNumber) (position + 1), "tid", TIDOID, -1, 0);
	indexer->unsorted = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	indexer->sort = tuplesort_begin_heap(
		desc, 1, &key, &less, &(Oid){index ? index->rd_indcollation[0] : InvalidOid},
		&(bool){false}, Min(maintenance_work_mem, MAX_SORT_MEMORY), NULL, TUPLESORT_NONE);
}

static TdLoadIndexer *
begin_indexer(ResultRelInfo *result, EState *estate, bool by_key)
{
	TupleDesc desc = RelationGetDescr(result->ri_RelationDesc);
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Bitmapset *columns = NULL;
	bool needed = false;
	bool logs = td_logical_wanted(result->ri_RelationDesc);

	if (result->ri_IndexRelationDescs == NULL)
		ExecOpenIndices(result, false);
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < result->ri_NumIndices; i++)
		if (!td_table_is_delta_index(result->ri_IndexRelationDescs[i]))
		{
			add_columns(result->ri_IndexRelationInfo[i], &columns);
			needed = true;
		}
	if (!needed && !logs)
		return NULL;

	TdLoadIndexer *indexer = palloc(sizeof(TdLoadIndexer));
	Bitmapset *attnums = NULL;

	*indexer = (TdLoadIndexer){result, estate, .logged = logs ? td_cursor_create(desc) : NULL};
	if (!needed)
		return indexer;
	indexer->cursor = td_cursor_create(desc);
	for (int attnum = 1; attnum <= desc->natts; attnum++)
		if (bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, columns) ||
			bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, columns))
			attnums = bms_add_member(attnums, attnum);
	td_cursor_project(indexer->cursor, attnums);
	begin_sort(indexer, desc, by_key ? leading_index(result) : NULL);
	MemoryContextSwitchTo(estate->es_query_cxt);
	indexer->slot = ExecInitExtraTupleSlot(estate, desc, &TTSOpsVirtual);
	MemoryContextSwitchTo(caller);
	return indexer;
}

TdLoadIndexer *
td_load_index_begin(ResultRelInfo *result, EState *estate)
{
	return begin_indexer(result, estate, false);
}

/* Without positions, the rows keep the order of their containers. */
static void
collect_rows(TdLoadIndexer *indexer, uint32 id, const uint64 *positions)
{
	TupleTableSlot *slot = indexer->unsorted;
	TdCursor *cursor = indexer->cursor;
	int count = cursor->desc->natts;

	slot->tts_isnull[count] = slot->tts_isnull[count + 1] = false;
	while (td_cursor_step(cursor, true))
	{
		ItemPointerData tid = td_tid_make(id, cursor->row);
		uint64 position =
			positions ? positions[cursor->row] : (uint64) id * TD_BLOCK_ROWS + cursor->row;

		CHECK_FOR_INTERRUPTS();
		td_cursor_values(cursor, slot->tts_values, slot->tts_isnull);
		slot->tts_values[count] = UInt64GetDatum(position);
		slot->tts_values[count + 1] = PointerGetDatum(&tid);
		tuplesort_puttupleslot(indexer->sort, ExecStoreVirtualTuple(slot));
		ExecClearTuple(slot);
	}
	td_cursor_close(cursor);
}

void
td_load_index_container(TdLoadIndexer *indexer, const TdContainerImage *image, uint32 id)
{
	if (indexer->logged != NULL)
	{
		td_cursor_open_image(indexer->logged, image);
		td_append_log_rows(indexer->result->ri_RelationDesc, indexer->logged);
		td_cursor_close(indexer->logged);
	}
	if (indexer->cursor != NULL)
	{
		td_cursor_open_image(indexer->cursor, image);
		collect_rows(indexer, id, image->tags);
	}
}

static void
add_remainder(TdLoadIndexer *indexer, uint32 id)
{
	Relation rel = indexer->result->ri_RelationDesc;
	TdEntry *entry = td_directory_find(rel, id);

	if (indexer->logged != NULL)
	{
		td_cursor_open_visible(indexer->logged, rel, entry, SnapshotSelf);
		td_append_log_rows(rel, indexer->logged);
		td_cursor_close(indexer->logged);
	}
	if (indexer->cursor != NULL)
	{
		td_cursor_open_visible(indexer->cursor, rel, entry, SnapshotSelf);
		collect_rows(indexer, id, NULL);
	}
}

void
td_load_index_finish(TdLoadIndexer *indexer, uint64 *current_tag)
{
	if (indexer->cursor == NULL)
		return;

	TupleTableSlot *slot = indexer->slot;
	TupleTableSlot *sorted =
		MakeSingleTupleTableSlot(indexer->unsorted->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	int count = slot->tts_tupleDescriptor->natts;

	tuplesort_performsort(indexer->sort);
	while (tuplesort_gettupleslot(indexer->sort, true, false, sorted, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(sorted);
		if (current_tag != NULL)
			*current_tag = DatumGetUInt64(sorted->tts_values[count]);
		memcpy(slot->tts_values, sorted->tts_values, sizeof(Datum) * count);
		memcpy(slot->tts_isnull, sorted->tts_isnull, sizeof(bool) * count);
		ExecStoreVirtualTuple(slot);
		slot->tts_tid = *(ItemPointer) DatumGetPointer(sorted->tts_values[count + 1]);
		slot->tts_tableOid = RelationGetRelid(indexer->result->ri_RelationDesc);
		td_compat_index_new_row(indexer->result, slot, indexer->estate);
		ExecClearTuple(slot);
		ResetPerTupleExprContext(indexer->estate);
	}
	if (current_tag != NULL)
		*current_tag = 0;
	tuplesort_end(indexer->sort);
}

void
td_load_index_remainders(ResultRelInfo *result, EState *estate, const List *containers, bool by_key)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdLoadIndexer *indexer = begin_indexer(result, estate, by_key);

	if (indexer != NULL)
	{
		for (int i = 0; i < list_length(containers); i++)
			add_remainder(indexer, list_nth_oid(containers, i));
		td_load_index_finish(indexer, NULL);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
