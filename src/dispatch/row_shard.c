/*
 * Changes single rows of a shard and makes their index entries.
 *
 * Core's executor cannot make these: it could not leave out the indexes whose keys the PE must
 * first look for in other shards.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "src/compat/storage.h"
#include "src/catalog/table.h"
#include "src/store/delta.h"
#include "src/store/directory.h"
#include "src/store/indexer.h"
#include "src/store/tid.h"
#include "src/txn/twin.h"
#include "src/write/unique.h"
#include "src/dispatch/index_note.h"
#include "src/dispatch/row_call.h"
#include "src/dispatch/row_shard.h"

typedef struct ShardIndex
{
	TdIndexer indexer;
	Oid origin;
	bool withheld;
	bool noted; /* a row with a new key is noted for td_indexcheck_new_rows() */
} ShardIndex;

typedef enum Newness
{
	NEW_ROW,
	NEW_SPECULATION,
	NEW_VERSION
} Newness;

TdShardWriter *
td_shardrow_begin(Relation shard)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext shard writer", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdShardWriter *writer = palloc0(sizeof(TdShardWriter));

	writer->shard = shard;
	writer->context = context;
	writer->slot = table_slot_create(shard, NULL);
	writer->guard = td_shard_enter(shard);
	MemoryContextSwitchTo(caller);
	return writer;
}

void
td_shardrow_end(TdShardWriter *writer)
{
	ListCell *cell;

	foreach(cell, writer->indexes)
	{
		TdIndexer *indexer = &((ShardIndex *) lfirst(cell))->indexer;

		td_index_insert_cleanup(indexer->index, indexer->info);
		td_indexer_end(indexer);
		index_close(indexer->index, RowExclusiveLock);
	}
	if (writer->old_row)
		ExecDropSingleTupleTableSlot(writer->old_row);
	ExecDropSingleTupleTableSlot(writer->slot);
	td_shard_leave(writer->guard);
	MemoryContextDelete(writer->context);
}

static void
open_index(TdShardWriter *writer, Oid oid)
{
	Relation relation = index_open(oid, RowExclusiveLock);

	if (!relation->rd_index->indisready || td_table_is_delta_index(relation))
	{
		index_close(relation, RowExclusiveLock);
		return;
	}

	ShardIndex *index = palloc0(sizeof(ShardIndex));

	td_indexer_begin(&index->indexer, writer->shard, relation, BuildIndexInfo(relation));
	if (relation->rd_index->indisunique)
		index->origin = td_shard_index_origin(writer->shard, oid);
	index->withheld = list_member_oid(writer->withheld, index->origin);

	/* Any plain index may be the twin of an exclusion constraint. */
	index->noted =
		!writer->caller_checks && !(relation->rd_index->indisunique &&
									td_placement_index_fixes_slice(writer->shard, relation));
	writer->indexes = lappend(writer->indexes, index);
}

static void
open_indexes(TdShardWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);
	ListCell *cell;

	foreach(cell, writer->opened ? NIL : RelationGetIndexList(writer->shard))
		open_index(writer, lfirst_oid(cell));
	writer->opened = true;
	MemoryContextSwitchTo(caller);
}

/* Does the version before have the very key that the indexer has just formed? */
static bool
key_is_old(TdShardWriter *writer, const TdIndexer *formed, ItemPointerData old_tid)
{
	TupleDesc desc = RelationGetDescr(formed->index);
	ExprContext *econtext = GetPerTupleExprContext(formed->estate);
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];

	if (writer->old_row == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->context);

		writer->old_row = table_slot_create(writer->shard, NULL);
		MemoryContextSwitchTo(caller);
	}
	econtext->ecxt_scantuple = writer->old_row;
	if (!table_tuple_fetch_row_version(writer->shard, &old_tid, SnapshotAny, writer->old_row) ||
		!ExecQual(formed->predicate, econtext))
		return false;
	FormIndexDatum(formed->info, writer->old_row, formed->estate, values, isnull);
	for (int i = 0; i < formed->info->ii_NumIndexKeyAttrs; i++)
		if (isnull[i] != formed->isnull[i] ||
			(!isnull[i] &&
			 !datum_image_eq(values[i], formed->values[i], TupleDescAttr(desc, i)->attbyval,
							 TupleDescAttr(desc, i)->attlen)))
			return false;
	return true;
}

static IndexUniqueCheck
local_check(const ShardIndex *index, Newness newness)
{
	const FormData_pg_index *form = index->indexer.index->rd_index;

	if (!form->indisunique || index->withheld)
		return UNIQUE_CHECK_NO;
	return form->indimmediate && newness != NEW_SPECULATION ? UNIQUE_CHECK_YES
															: UNIQUE_CHECK_PARTIAL;
}

static bool
add_entry(TdShardWriter *writer, TdIndexer *indexer, TupleTableSlot *row, IndexUniqueCheck check)
{
	return index_insert(indexer->index, indexer->values, indexer->isnull, &row->tts_tid,
						writer->shard, check, false, indexer->info);
}

static List *
with_oid(TdShardWriter *writer, List *list, Oid oid)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);

	list = lappend_oid(list, oid);
	MemoryContextSwitchTo(caller);
	return list;
}

static void
forget_outcome(TdShardWriter *writer)
{
	list_free(writer->conflicts);
	list_free(writer->kept);
	writer->conflicts = writer->kept = NIL;
	writer->reindexed = false;
}

/*
 * The old version of a row guards its key until the new one is committed, so nobody need look for
 * that key again.  A deferrable key may be there twice already, and core expects to be told.
 */
static void
index_row(TdShardWriter *writer, TupleTableSlot *row, Newness newness, const ItemPointerData *old)
{
	bool to_note = false;
	ListCell *cell;

	open_indexes(writer);
	foreach(cell, writer->indexes)
	{
		ShardIndex *index = lfirst(cell);
		const FormData_pg_index *form = index->indexer.index->rd_index;
		IndexUniqueCheck check = local_check(index, newness);

		if (!td_indexer_form(&index->indexer, row))
			continue;
		if (index->withheld || index->noted)
		{
			bool same = newness == NEW_VERSION && form->indisunique && form->indimmediate &&
						key_is_old(writer, &index->indexer, *old);

			to_note |= index->noted && !same;
			if (index->withheld && !same)
				continue;
			if (index->withheld)
				writer->kept = with_oid(writer, writer->kept, index->origin);
		}
		if (!add_entry(writer, &index->indexer, row, check) && check == UNIQUE_CHECK_PARTIAL)
			writer->conflicts = with_oid(writer, writer->conflicts, index->origin);
	}
	if (to_note)
		td_indexnote_row(writer->shard, row->tts_tid);
	writer->reindexed = true;
}

void
td_shardrow_admit(TdShardWriter *writer, Oid origin)
{
	ListCell *cell;

	open_indexes(writer);
	foreach(cell, writer->indexes)
	{
		ShardIndex *index = lfirst(cell);

		if (index->origin != origin)
			continue;
		if (!td_indexer_form(&index->indexer, writer->slot))
			td_rowcall_malformed("index");
		add_entry(writer, &index->indexer, writer->slot, UNIQUE_CHECK_NO);
		return;
	}

	/*
	 * The PE may know before us that a concurrent build has made the index ready, and after us that
	 * a drop has retired it.  Either waits for this transaction, and the build then adds the entry.
	 */
	(void) td_shard_index(writer->shard, origin);
}

void
td_shardrow_insert(TdShardWriter *writer, TupleTableSlot *slot)
{
	forget_outcome(writer);
	table_tuple_insert(writer->shard, slot, td_twin_command(), 0, NULL);
	index_row(writer, slot, NEW_ROW, NULL);
}

void
td_shardrow_arrive(TdShardWriter *writer, TupleTableSlot *slot)
{
	forget_outcome(writer);
	td_unique_enter_command(writer->shard, false);
	table_tuple_insert(writer->shard, slot, td_twin_command(), 0, NULL);
	writer->unsettled |= td_unique_leave_command();
	index_row(writer, slot, NEW_ROW, NULL);
}

bool
td_shardrow_insert_distinct(TdShardWriter *writer, TupleTableSlot *slot)
{
	Snapshot relied_on = td_twin_isolation() == XACT_SERIALIZABLE ? GetActiveSnapshot() : NULL;

	if (!td_table_get(writer->shard)->multiset &&
		td_unique_row_exists(writer->shard, slot, true, relied_on))
		return false;
	td_shardrow_insert(writer, slot);
	return true;
}

/* The transaction owns the lock on the token, which outlives the call. */
static void
hold_token(uint32 token, bool hold)
{
	ResourceOwner caller = CurrentResourceOwner;
	LOCKTAG tag;

	SET_LOCKTAG_SPECULATIVE_INSERTION(tag, GetCurrentTransactionId(), token);
	CurrentResourceOwner = CurTransactionResourceOwner;
	if (hold)
		(void) LockAcquire(&tag, ExclusiveLock, false, false);
	else
		LockRelease(&tag, ExclusiveLock, false);
	CurrentResourceOwner = caller;
}

void
td_shardrow_speculate(TdShardWriter *writer, uint32 token)
{
	forget_outcome(writer);
	hold_token(token, true);
	table_tuple_insert_speculative(writer->shard, writer->slot, td_twin_command(), 0, NULL, token);
	index_row(writer, writer->slot, NEW_SPECULATION, NULL);
}

void
td_shardrow_conclude(TdShardWriter *writer, uint32 token, bool succeeded)
{
	table_tuple_complete_speculative(writer->shard, writer->slot, token, succeeded);
	hold_token(token, false);
}

TM_Result
td_shardrow_update(TdShardWriter *writer, ItemPointer tid, TupleTableSlot *slot)
{
	TdUpdateIndexes indexes;

	forget_outcome(writer);
	td_unique_enter_command(writer->shard, writer->keeps_key);

	TM_Result result = table_tuple_update(writer->shard, tid, slot, td_twin_command(),
										  GetActiveSnapshot(), writer->crosscheck, !writer->no_wait,
										  &writer->failure, &writer->lock_mode, &indexes);

	writer->unsettled |= td_unique_leave_command();
	if (result == TM_Ok && indexes != TD_UPDATE_NO_INDEXES)
		index_row(writer, slot, NEW_VERSION, tid);
	return result;
}

TM_Result
td_shardrow_delete(TdShardWriter *writer, ItemPointer tid, bool leaves)
{
	forget_outcome(writer);
	writer->lock_mode = LockTupleExclusive;
	return table_tuple_delete(writer->shard, tid, td_twin_command(), GetActiveSnapshot(),
							  writer->crosscheck, !writer->no_wait, &writer->failure, leaves);
}

void
td_shardrow_settle(void)
{
	td_unique_settle_command(InvalidOid);
}

bool
td_shardrow_fetch(Relation shard, ItemPointerData tid, Snapshot snapshot, TupleTableSlot *slot)
{
	return (td_tid_is_packed(&tid) || ItemPointerGetBlockNumber(&tid) < td_delta_blocks(shard)) &&
		   table_tuple_fetch_row_version(shard, &tid, snapshot, slot);
}

void
td_shardrow_require(Relation shard, ItemPointerData tid)
{
	HeapTupleData tuple = {.t_self = tid};
	Buffer buffer;

	if (td_tid_is_packed(&tid))
	{
		const TdEntry *entry = td_directory_find(shard, td_tid_block(&tid));

		if (entry != NULL && td_tid_row(&tid, entry->id) >= entry->summary.rows)
			td_rowcall_malformed("TID");
		return;
	}
	if (!heap_fetch(shard, SnapshotAny, &tuple, &buffer, false))
		td_rowcall_malformed("TID");
	ReleaseBuffer(buffer);
}
