/*
 * Indexing a container from its image, of which only the indexed columns are decoded.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/snapmgr.h"

#include "src/compat/load.h"
#include "src/catalog/table.h"
#include "src/store/append.h"
#include "src/store/logical.h"
#include "src/write/load_index.h"

struct TdLoadIndexer
{
	ResultRelInfo *result;
	EState *estate;
	TupleTableSlot *slot;
	TdCursor *cursor; /* of the indexed columns; NULL if no index holds packed rows */
	TdCursor *logged; /* of all columns; NULL unless logical decoding wants them */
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

TdLoadIndexer *
td_load_index_begin(ResultRelInfo *result, EState *estate)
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
	MemoryContextSwitchTo(estate->es_query_cxt);
	indexer->slot = ExecInitExtraTupleSlot(estate, desc, &TTSOpsVirtual);
	MemoryContextSwitchTo(caller);
	return indexer;
}

static void
index_rows(TdLoadIndexer *indexer, uint32 id, const uint64 *tags, uint64 *current_tag)
{
	TupleTableSlot *slot = indexer->slot;
	TdCursor *cursor = indexer->cursor;

	while (td_cursor_step(cursor, true))
	{
		CHECK_FOR_INTERRUPTS();
		if (current_tag != NULL)
			*current_tag = tags[cursor->row];
		ExecClearTuple(slot);
		td_cursor_values(cursor, slot->tts_values, slot->tts_isnull);
		ExecStoreVirtualTuple(slot);
		slot->tts_tid = td_tid_make(id, cursor->row);
		slot->tts_tableOid = RelationGetRelid(indexer->result->ri_RelationDesc);
		td_compat_index_new_row(indexer->result, slot, indexer->estate);
		ResetPerTupleExprContext(indexer->estate);
	}
	td_cursor_close(cursor);
	if (current_tag != NULL)
		*current_tag = 0;
}

void
td_load_index_container(TdLoadIndexer *indexer, const TdContainerImage *image, uint32 id,
						uint64 *current_tag)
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
		index_rows(indexer, id, image->tags, current_tag);
	}
}

void
td_load_index_remainder(TdLoadIndexer *indexer, uint32 id)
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
		index_rows(indexer, id, NULL, NULL);
	}
}
