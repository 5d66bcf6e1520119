/*
 * On a node: reading the rows that the PE asks for (src/dispatch/row_gather.c), a batch per call.
 *
 * Where a batch ends depends only on the rows that the snapshot sees, as the PE counts on.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/compat/index_scan.h"
#include "src/store/delta.h"
#include "src/store/probe.h"
#include "src/store/rowfilter.h"
#include "src/store/tid.h"
#include "src/step/wire.h"
#include "src/bynet/service.h"
#include "src/txn/handle.h"
#include "src/dispatch/index_key.h"
#include "src/dispatch/index_note.h"
#include "src/dispatch/row_shard.h"
#include "src/am/scan.h"
#include "src/am/remote/forward.h"

/* Batches start small, for the sake of LIMIT, and grow until their bytes bound them. */
#define FIRST_BATCH_ROWS 128
#define MOST_BATCH_ROWS 16384
#define BATCH_BYTES (128 * 1024)

/* A batch that has a row also ends once the conditions have rejected this many times its limit. */
#define REJECTS_PER_ROW 64

typedef struct Reader
{
	Relation shard;
	TdRowSource source;
	int flags;
	Snapshot snapshot;
	SnapshotData dirty;
	Bitmapset *columns;
	ExprState *conditions;
	ExprContext *econtext;
	const TdPartitionSet *partitions;
	TupleTableSlot *slot;
	TdRowWait wait; /* for the row in the slot */
	TdPortableRow *codec;
	bool *nulls;
	int batch_rows;
	bool recheck;
	TdProbeCounts counts;

	TableScanDesc scan;
	const TdRowFilter *filter;
	TdProbe *probe;
	StringInfoData hashes; /* those not yet probed for, as they came */
	Relation index;
	IndexScanDesc index_scan;
	List *found; /* by a dirty search of the index */
	BlockNumber block;
	OffsetNumber item; /* the last one of it that was read */
} Reader;

static int
choose_rows(const TdEntry *entry, TdReader *container, TdRowRange **ranges, void *arg)
{
	Reader *reader = arg;
	int count = td_rowfilter_choose(reader->filter, entry, container, ranges);

	(*(count > 0 ? &reader->counts.containers_read : &reader->counts.containers_skipped))++;
	return count;
}

/* A scan that joined others half way would not give its rows in the same order again. */
static void
open_scan(Reader *reader, List *conditions)
{
	reader->scan = table_beginscan_strat(reader->shard, reader->snapshot, 0, NULL, true, false);
	if (!(reader->flags & TD_QUERY_WHOLE))
		td_scan_set_columns(reader->scan, reader->columns);
	if (IsMVCCSnapshot(reader->snapshot))
	{
		reader->filter = td_rowfilter_make(conditions, reader->econtext, reader->partitions);
		td_scan_set_filter(reader->scan, choose_rows, reader);
	}
}

static bool
next_scanned(Reader *reader)
{
	while (table_scan_getnextslot(reader->scan, ForwardScanDirection, reader->slot))
	{
		ItemPointerData tid = reader->slot->tts_tid;
		bool found = true;

		while (found && reader->snapshot == &reader->dirty &&
			   td_indexkey_wait(reader->shard, tid, &reader->dirty, false, &reader->wait))
			found = td_shardrow_fetch(reader->shard, tid, reader->snapshot, reader->slot);
		if (found)
			return true;
	}
	return false;
}

static bool
start_next_probe(Reader *reader)
{
	if (reader->hashes.cursor == reader->hashes.len)
		return false;
	td_probe_start(reader->probe,
				   (TdProbeKey){pq_getmsgint(&reader->hashes, 4), reader->partitions});
	return true;
}

static void
open_probe(Reader *reader, StringInfo request)
{
	uint32 count = pq_getmsgint(request, 4);

	if (count == 0 || count > MaxAllocSize / sizeof(uint32) || !IsMVCCSnapshot(reader->snapshot) ||
		td_table_get(reader->shard)->index_kind != TD_INDEX_PRIMARY)
		td_rowcall_malformed("probe");

	int size = (int) (count * sizeof(uint32));

	initStringInfo(&reader->hashes);
	appendBinaryStringInfo(&reader->hashes, pq_getmsgbytes(request, size), size);
	reader->probe = td_probe_begin(reader->shard, reader->snapshot, reader->columns,
								   (reader->flags & TD_QUERY_WHOLE) != 0);
	start_next_probe(reader);
}

static bool
next_probed(Reader *reader)
{
	while (!td_probe_next_delta(reader->probe, reader->slot) &&
		   !td_probe_next_packed(reader->probe, reader->slot))
		if (!start_next_probe(reader))
			return false;
	return true;
}

static void
open_index(Reader *reader, StringInfo request)
{
	Relation index = reader->index =
		index_open(td_shard_index(reader->shard, pq_getmsgint(request, 4)), AccessShareLock);
	int count;
	ScanKey keys = td_indexkey_get(request, index, &count);

	if ((count == 0 && !index->rd_indam->amoptionalkey) ||
		((reader->flags & TD_QUERY_BACKWARD) && !index->rd_indam->amcanbackward))
		td_rowcall_malformed("index scan");
	if (reader->snapshot != &reader->dirty)
	{
		reader->index_scan =
			td_compat_index_beginscan(reader->shard, index, reader->snapshot, count);
		index_rescan(reader->index_scan, keys, count, NULL, 0);
		return;
	}

	TdDirtySearch search = {reader->shard, index, reader->slot,
							(reader->flags & TD_QUERY_WAITS) != 0};

	reader->found = td_indexkey_search(&search, keys, count);
	reader->recheck = search.recheck;
}

static bool
next_indexed(Reader *reader)
{
	ScanDirection direction =
		reader->flags & TD_QUERY_BACKWARD ? BackwardScanDirection : ForwardScanDirection;

	if (reader->index_scan != NULL)
	{
		bool found = index_getnext_slot(reader->index_scan, direction, reader->slot);

		reader->recheck |= found && reader->index_scan->xs_recheck;
		return found;
	}
	while (reader->found != NIL)
	{
		const TdRowHead *head = llast(reader->found);

		reader->found = list_delete_last(reader->found);
		reader->wait = head->wait;
		if (td_shardrow_fetch(reader->shard, head->tid, SnapshotAny, reader->slot))
			return true;
	}
	return false;
}

static bool
next_in_block(Reader *reader)
{
	bool packed = (reader->block & TD_PACKED_BIT) != 0;
	ItemPointerData tid;

	if (!packed && reader->item == 0 && reader->block >= td_delta_blocks(reader->shard))
		return false;
	while (reader->item < (packed ? TD_BLOCK_ROWS : MaxHeapTuplesPerPage))
	{
		reader->item++;
		ItemPointerSet(&tid, reader->block, reader->item);
		if (table_tuple_fetch_row_version(reader->shard, &tid, reader->snapshot, reader->slot))
			return true;
	}
	return false;
}

static bool
next_noted(Reader *reader)
{
	ItemPointerData tid;

	while (td_indexnote_take(reader->shard, &tid))
		if (td_shardrow_fetch(reader->shard, tid, reader->snapshot, reader->slot))
			return true;
	return false;
}

static bool
next_row(Reader *reader)
{
	switch (reader->source)
	{
		case TD_ROWS_ALL:
			return next_scanned(reader);
		case TD_ROWS_HASHES:
			return next_probed(reader);
		case TD_ROWS_INDEX:
			return next_indexed(reader);
		case TD_ROWS_BLOCK:
			return next_in_block(reader);
		case TD_ROWS_NOTED:
			return next_noted(reader);
	}
	td_rowcall_malformed("source of rows");
}

static Bitmapset *
get_columns(StringInfo request, TupleDesc desc)
{
	Bitmapset *columns = NULL;
	int column;

	while ((column = (int) pq_getmsgint(request, 2)) != 0)
	{
		if (column > desc->natts)
			td_rowcall_malformed("column");
		if (!TupleDescAttr(desc, column - 1)->attisdropped)
			columns = bms_add_member(columns, column);
	}
	return columns;
}

/* Lives in the current context. */
static Reader *
open_reader(Relation shard, StringInfo request, Snapshot twin)
{
	Reader *reader = palloc0(sizeof(Reader));
	TupleDesc desc = RelationGetDescr(shard);
	List *conditions = NIL;

	reader->shard = shard;
	reader->snapshot = td_rowcall_get_snapshot(request, &reader->dirty);
	if (IsMVCCSnapshot(reader->snapshot))
		reader->snapshot = twin;
	reader->source = pq_getmsgbyte(request);
	reader->flags = pq_getmsgbyte(request);
	reader->columns = get_columns(request, desc);
	reader->slot = table_slot_create(shard, NULL);
	reader->codec = td_portable_row(desc);
	reader->nulls = memset(palloc(desc->natts), true, desc->natts);
	reader->econtext = CreateStandaloneExprContext();
	reader->econtext->ecxt_scantuple = reader->slot;
	reader->batch_rows = FIRST_BATCH_ROWS;
	if (reader->flags & TD_QUERY_CONDITIONS)
	{
		conditions = td_wire_get_conditions(request, desc);
		reader->conditions = ExecInitQual(conditions, NULL);
		reader->partitions = td_eliminate_by_quals(td_table_get(shard), conditions, 1, NULL);
	}
	if (reader->source == TD_ROWS_ALL)
		open_scan(reader, conditions);
	else if (reader->source == TD_ROWS_HASHES)
		open_probe(reader, request);
	else if (reader->source == TD_ROWS_INDEX)
		open_index(reader, request);
	else if (reader->source == TD_ROWS_BLOCK)
		reader->block = pq_getmsgint(request, 4);
	return reader;
}

static void
close_reader(void *state)
{
	Reader *reader = state;

	if (reader == NULL)
		return;
	ExecDropSingleTupleTableSlot(reader->slot);
	FreeExprContext(reader->econtext, true);
	if (reader->scan != NULL)
		table_endscan(reader->scan);
	if (reader->probe != NULL)
		td_probe_end(reader->probe);
	if (reader->index_scan != NULL)
		index_endscan(reader->index_scan);
	if (reader->index != NULL)
		index_close(reader->index, NoLock);
	table_close(reader->shard, NoLock);
}

static const TdHandleKind reader_kind = {"scan of a shard", close_reader};

static void
put_row(Reader *reader, StringInfo rows)
{
	TupleTableSlot *slot = reader->slot;
	bool whole = (reader->flags & TD_QUERY_WHOLE) != 0;
	TdRowHead head = td_rowcall_head(slot, whole);
	MemoryContext caller = MemoryContextSwitchTo(reader->econtext->ecxt_per_tuple_memory);

	head.wait = reader->wait;
	if (whole)
		slot_getallattrs(slot);
	for (int column = 0; !whole && (column = bms_next_member(reader->columns, column)) > 0;)
		(void) slot_getattr(slot, column, &reader->nulls[column - 1]);
	td_rowcall_put_row(rows, &head, reader->codec, slot->tts_values,
					   whole ? slot->tts_isnull : reader->nulls);
	MemoryContextSwitchTo(caller);
}

/* Returns whether the rows have run out. */
static bool
fill_batch(Reader *reader, StringInfo rows)
{
	int limit = reader->batch_rows;
	int64 rejects = 0;

	reader->batch_rows = Min(limit * 4, MOST_BATCH_ROWS);
	for (int count = 0; count == 0 || (count < limit && rows->len < BATCH_BYTES &&
									   rejects < (int64) limit * REJECTS_PER_ROW);)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(reader->econtext);
		if (!next_row(reader))
			return true;
		if (ExecQual(reader->conditions, reader->econtext))
		{
			put_row(reader, rows);
			count++;
		}
		else
			rejects++;
	}
	return false;
}

/* Closes the reader after its last batch, or after the first if no handle holds it. */
static void
answer(Reader *reader, TdHandle *handle, StringInfo reply)
{
	StringInfo rows = makeStringInfo();
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(reader));
	TdShardGuard guard = td_shard_enter(reader->shard);
	bool last = fill_batch(reader, rows);
	const TdProbeCounts *counts = reader->probe ? td_probe_counts(reader->probe) : &reader->counts;
	bool too_large = !last && handle == NULL;

	td_shard_leave(guard);
	MemoryContextSwitchTo(caller);
	pq_sendbyte(reply, (last ? TD_BATCH_LAST : 0) | (too_large ? TD_BATCH_TOO_LARGE : 0) |
						   (reader->recheck ? TD_BATCH_RECHECK : 0));
	pq_sendint32(reply, (uint32) counts->containers_read);
	pq_sendint32(reply, (uint32) counts->containers_skipped);
	if (!too_large)
		appendBinaryStringInfo(reply, rows->data, rows->len);
	if (last || too_large)
		close_reader(reader);
	if (handle != NULL)
		handle->state = last ? NULL : reader;
}

static TdHandle *
get_handle(StringInfo request)
{
	TdHandle *handle;

	switch (pq_getmsgbyte(request))
	{
		case TD_HANDLE_NONE:
			return NULL;
		case TD_HANDLE_NEW:
			return td_handle_open(request, &reader_kind);
		case TD_HANDLE_AGAIN:
			handle = td_handle_resume(request, &reader_kind);
			close_reader(handle->state);
			handle->state = NULL;
			return handle;
		default:
			td_rowcall_malformed("use of a handle");
	}
}

static void
serve_open(StringInfo request, StringInfo reply)
{
	TdShardId id = td_shard_get(request);
	TdHandle *handle = get_handle(request);
	MemoryContext caller = MemoryContextSwitchTo(handle ? handle->context : CurrentMemoryContext);
	Relation shard = td_shard_open(id, AccessShareLock);
	TdShardGuard guard = td_shard_enter(shard);
	Reader *reader = open_reader(shard, request, handle ? handle->snapshot : GetActiveSnapshot());

	td_shard_leave(guard);
	MemoryContextSwitchTo(caller);
	answer(reader, handle, reply);
}

static void
serve_more(StringInfo request, StringInfo reply)
{
	TdHandle *handle = td_handle_resume(request, &reader_kind);

	if (handle->state == NULL)
		td_rowcall_malformed("request for more rows");
	answer(handle->state, handle, reply);
}

/* For TABLESAMPLE: the first block and the number of blocks of the delta and of each container. */
static void
serve_extents(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessShareLock);
	TdEntryList containers = td_directory_list(shard, GetActiveSnapshot());

	pq_sendint32(reply, 0);
	pq_sendint32(reply, td_delta_blocks(shard));
	for (int i = 0; i < containers.count; i++)
	{
		pq_sendint32(reply, TD_PACKED_BIT | containers.entries[i]->id);
		pq_sendint32(reply, td_tid_blocks_for(containers.entries[i]->summary.rows));
	}
	table_close(shard, NoLock);
}

void
td_forward_serve_init(void)
{
	td_service_register("row.open", serve_open);
	td_service_register("row.more", serve_more);
	td_service_register("row.extents", serve_extents);
}
