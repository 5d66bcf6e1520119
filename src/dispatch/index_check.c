/*
 * Checks rows in batches: every shard says for which of a batch of keys it has some other row, and
 * only those rows are then checked one by one.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/catalog/shard.h"
#include "src/store/indexer.h"
#include "src/store/tid.h"
#include "src/bynet/service.h"
#include "src/dispatch/index_check.h"
#include "src/dispatch/index_key.h"
#include "src/dispatch/index_row.h"
#include "src/dispatch/row_gather.h"

#define BATCH_ROWS 4096
#define BATCH_BYTES (1024 * 1024)

typedef struct Check
{
	Relation shell;
	bool building;
	TdPlacement placement;
	List *indexers;
	TdPortableRow *codec;
	TupleTableSlot *slot;
	MemoryContext row_context;

	MemoryContext batch_context;
	TdRemoteRow rows[BATCH_ROWS];
	int nrows;
	size_t bytes;
} Check;

static bool
spans_slices(Relation rel, Relation index)
{
	return index->rd_index->indisexclusion ||
		   (index->rd_index->indisunique && !td_placement_index_fixes_slice(rel, index));
}

/* The caller closes them. */
static List *
open_spanning_indexes(Relation rel)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisready && index->rd_index->indimmediate &&
			spans_slices(rel, index))
			indexes = lappend(indexes, index);
		else
			index_close(index, AccessShareLock);
	}
	return indexes;
}

static void
close_indexes(List *indexes)
{
	ListCell *cell;

	foreach(cell, indexes)
		index_close(lfirst(cell), AccessShareLock);
}

bool
td_indexcheck_is_needed(Relation shell)
{
	List *indexes = open_spanning_indexes(shell);

	close_indexes(indexes);
	return indexes != NIL;
}

/* Reads keys, each with a number and its own row, and answers with the numbers that others have. */
static void
serve_filter(StringInfo request, StringInfo reply)
{
	TdShardId id = td_shard_get(request);
	Relation shard = td_shard_open(id, AccessShareLock);
	Relation index = index_open(td_shard_index(shard, pq_getmsgint(request, 4)), AccessShareLock);
	TdDirtySearch search = {shard, index, table_slot_create(shard, NULL)};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext key", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdShardGuard guard = td_shard_enter(shard);

	while (request->cursor < request->len)
	{
		int number = (int) pq_getmsgint(request, 2);
		int slice = pq_getmsgbyte(request);
		int count;

		search.self = td_rowcall_get_tid(request);
		if (slice != id.slice)
			ItemPointerSetInvalid(&search.self);

		ScanKey keys = td_indexkey_get(request, index, &count);

		if (td_indexkey_search(&search, keys, count) != NIL)
			pq_sendint16(reply, number);
		MemoryContextReset(context);
	}
	td_shard_leave(guard);
	MemoryContextSwitchTo(caller);
	ExecDropSingleTupleTableSlot(search.slot);
	index_close(index, NoLock);
	table_close(shard, NoLock);
}

void
td_indexcheck_init(void)
{
	td_service_register("index.filter", serve_filter);
}

/* Switches to the context of the row.  False if a partial index leaves the row out. */
static bool
form_key(Check *check, TdIndexer *indexer, int number)
{
	MemoryContextSwitchTo(check->row_context);
	MemoryContextReset(check->row_context);
	td_rowcall_store(check->shell, &check->rows[number], check->codec, check->slot);
	return td_indexer_form(indexer, check->slot);
}

static void
put_keys(Check *check, TdIndexer *indexer, StringInfo message)
{
	ScanKeyData keys[INDEX_MAX_KEYS];

	pq_sendint32(message, RelationGetRelid(indexer->index));
	for (int number = 0; number < check->nrows; number++)
	{
		const ItemPointerData *tid = &check->rows[number].head.tid;
		int count =
			form_key(check, indexer, number)
				? td_indexkey_of_conflicts(indexer->index, indexer->values, indexer->isnull, keys)
				: 0;

		if (count == 0)
			continue;
		pq_sendint16(message, number);
		pq_sendbyte(message, td_tid_slice(tid));
		td_rowcall_put_tid(message, *tid);
		td_indexkey_put(message, indexer->index, keys, count);
	}
	MemoryContextSwitchTo(check->batch_context);
}

static void
check_suspect(Check *check, TdIndexer *indexer, int number)
{
	if (number >= check->nrows || !form_key(check, indexer, number))
		td_rowcall_malformed("number of a key");

	TdIndexRow row = {check->shell, indexer->index, indexer->values, indexer->isnull,
					  check->rows[number].head.tid};

	if (indexer->index->rd_index->indisexclusion)
		check_exclusion_constraint(check->shell, indexer->index, indexer->info, &row.tid,
								   indexer->values, indexer->isnull, indexer->estate,
								   check->building);
	else
		td_indexrow_verify(&row, check->building);
	MemoryContextSwitchTo(check->batch_context);
}

static void
check_batch_against(Check *check, TdIndexer *indexer)
{
	const TdLayout *layout = check->placement.layout;
	StringInfo keys = makeStringInfo();
	List *calls = NIL;
	ListCell *cell;

	put_keys(check, indexer, keys);
	for (int i = 0; i < layout->nslices; i++)
	{
		StringInfoData request;

		td_rowcall_request(&request, "index.filter", &check->placement, layout->slices[i]);
		appendBinaryStringInfo(&request, keys->data, keys->len);
		calls = lappend(
			calls, td_remote_call(td_placement_server(&check->placement, layout->slices[i], NULL),
								  &request, (TdRemoteAccess){0}));
		pfree(request.data);
	}
	foreach(cell, td_call_wait_all(calls))
	{
		StringInfo reply = lfirst(cell);

		while (reply->cursor < reply->len)
			check_suspect(check, indexer, (int) pq_getmsgint(reply, 2));
	}
}

static void
check_batch(Check *check)
{
	MemoryContext caller = MemoryContextSwitchTo(check->batch_context);
	ListCell *cell;

	foreach(cell, check->nrows > 0 ? check->indexers : NIL)
		check_batch_against(check, lfirst(cell));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(check->batch_context);
	check->nrows = 0;
	check->bytes = 0;
}

static void
add_row(Check *check, TdRemoteRow row)
{
	row.values =
		memcpy(MemoryContextAlloc(check->batch_context, row.length), row.values, row.length);
	check->rows[check->nrows++] = row;
	check->bytes += row.length;
	if (check->nrows == BATCH_ROWS || check->bytes >= BATCH_BYTES)
		check_batch(check);
}

static Check *
begin_check(Relation shell, const List *indexes, bool building, Bitmapset **columns)
{
	Check *check = palloc0(sizeof(Check));
	ListCell *cell;

	check->shell = shell;
	check->building = building;
	check->placement = td_placement_get(shell, NULL);
	check->codec = td_portable_row(RelationGetDescr(shell));
	check->slot = MakeSingleTupleTableSlot(RelationGetDescr(shell), &TTSOpsVirtual);
	check->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext checked row", ALLOCSET_DEFAULT_SIZES);
	check->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext checked rows", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, indexes)
	{
		TdIndexer *indexer = palloc(sizeof(TdIndexer));

		td_indexer_begin(indexer, shell, lfirst(cell), BuildIndexInfo(lfirst(cell)));
		check->indexers = lappend(check->indexers, indexer);
		*columns = bms_add_members(*columns, indexer->columns);
		td_indexrow_await_admissions(lfirst(cell));
	}
	return check;
}

static void
check_rows(Relation shell, const List *indexes, TdRowSource source)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext index check", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Bitmapset *columns = NULL;
	Check *check = begin_check(shell, indexes, source == TD_ROWS_ALL, &columns);
	TdGather *gather = td_gather_begin(
		shell, &(TdRowQuery){.source = source, .snapshot = SnapshotSelf, .columns = columns});
	TdRemoteRow row;
	ListCell *cell;

	while (td_gather_next(gather, true, &row))
		add_row(check, row);
	check_batch(check);
	td_gather_end(gather);
	foreach(cell, check->indexers)
		td_indexer_end(lfirst(cell));
	ExecDropSingleTupleTableSlot(check->slot);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
td_indexcheck_new_rows(Relation shell)
{
	List *indexes = open_spanning_indexes(shell);

	if (indexes != NIL)
		check_rows(shell, indexes, TD_ROWS_NOTED);
	close_indexes(indexes);
}

void
td_indexcheck_all_rows(Relation shell, Relation index)
{
	if (spans_slices(shell, index))
		check_rows(shell, list_make1(index), TD_ROWS_ALL);
}
