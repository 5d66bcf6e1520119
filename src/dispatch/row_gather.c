/*
 * Pulls batches of rows from shards, and takes turns among them or merges them.
 *
 * The order of the rows depends only on the query and its snapshot, never on which node answers
 * first.  So nothing is kept for a caller that may go back: when one does, the rows up to there are
 * read again, into a tuplestore.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "catalog/index.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "lib/binaryheap.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
#include "varatt.h"

#include "src/store/indexer.h"
#include "src/store/tid.h"
#include "src/step/wire.h"
#include "src/bynet/service.h"
#include "src/txn/handle.h"
#include "src/txn/serial.h"
#include "src/dispatch/index_key.h"
#include "src/dispatch/row_gather.h"

/* What a merge knows of the first row of a stream. */
typedef struct Front
{
	TdRemoteRow row;
	TupleTableSlot *slot;
	TdIndexer indexer;
	MemoryContext context;
} Front;

/* The rows of one slice. */
typedef struct Stream
{
	int slice;
	int node;
	StringInfoData query; /* what follows the handle's name in the request that opens it */
	TdHandleName *handle; /* released with the gather's memory */
	TdCall *call;		  /* for the next batch; NULL after the last */
	StringInfo batch;
	TdGatherCounts counts;
	Front *front;
} Stream;

struct TdGather
{
	Relation shell;
	MemoryContext context;
	TdPlacement placement;
	Snapshot snapshot; /* for the calls */
	bool can_go_back;
	bool conditions_raise;
	bool recheck;
	Stream *streams;
	int nstreams;
	int current;

	Relation order; /* the index to merge by */
	bool backward;
	binaryheap *fronts;
	TdPortableRow *codec;

	uint64 returned;
	bool exhausted;
	Tuplestorestate *past; /* once the caller has gone back */
	TupleTableSlot *past_row;
};

static Snapshot
put_query(StringInfo message, const TdRowQuery *query)
{
	Snapshot snapshot = td_rowcall_put_snapshot(message, query->snapshot);

	pq_sendbyte(message, query->source);
	pq_sendbyte(message, (query->whole ? TD_QUERY_WHOLE : 0) |
							 (query->backward ? TD_QUERY_BACKWARD : 0) |
							 (query->waits ? TD_QUERY_WAITS : 0) |
							 (query->conditions != NIL ? TD_QUERY_CONDITIONS : 0));
	for (int column = 0; (column = bms_next_member(query->columns, column)) > 0;)
		pq_sendint16(message, column);
	pq_sendint16(message, 0);
	if (query->conditions != NIL)
		td_wire_put_exprs(message, query->conditions);
	if (query->source == TD_ROWS_BLOCK)
		pq_sendint32(message, query->block);
	if (query->source == TD_ROWS_INDEX)
	{
		pq_sendint32(message, RelationGetRelid(query->index));
		td_indexkey_put(message, query->index, query->keys, query->nkeys);
	}
	return snapshot;
}

/* Counts, by slice number, how many of the hashes each has; for another query, 1 if it is read. */
static void
count_by_slice(Relation shell, const TdPlacement *placement, const TdRowQuery *query, int *counts)
{
	const TdLayout *layout = placement->layout;
	int only = query->source == TD_ROWS_INDEX
				   ? td_indexkey_slice(shell, placement, query->index, query->keys, query->nkeys)
				   : query->slice;

	if (query->source == TD_ROWS_HASHES)
		for (int i = 0; i < query->nhashes; i++)
			counts[td_layout_slice(layout, query->hashes[i])]++;
	else
		for (int i = 0; i < layout->nslices; i++)
			counts[layout->slices[i]] = only == 0 || only == layout->slices[i];
}

Bitmapset *
td_gather_nodes(Relation shell, const TdRowQuery *query)
{
	TdPlacement placement = td_placement_get(shell, query->snapshot);
	int counts[TD_MAX_NODES + 1] = {0};
	Bitmapset *nodes = NULL;

	count_by_slice(shell, &placement, query, counts);
	for (int slice = 1; slice <= TD_MAX_NODES; slice++)
		if (counts[slice] > 0)
			nodes = bms_add_member(nodes, td_placement_server(&placement, slice, query->snapshot));
	return nodes;
}

static void
put_hashes(Stream *stream, const TdLayout *layout, const TdRowQuery *query, int count)
{
	pq_sendint32(&stream->query, count);
	for (int i = 0; i < query->nhashes; i++)
		if (td_layout_slice(layout, query->hashes[i]) == stream->slice)
			pq_sendint32(&stream->query, query->hashes[i]);
}

static void
open_stream(TdGather *gather, Stream *stream, TdHandleUse use)
{
	StringInfoData request;

	td_rowcall_request(&request, "row.open", &gather->placement, stream->slice);
	pq_sendbyte(&request, use);
	if (use == TD_HANDLE_NEW)
		stream->handle = td_handle_name();
	if (use != TD_HANDLE_NONE)
		td_handle_put(&request, stream->handle, stream->node);
	appendBinaryStringInfo(&request, stream->query.data, stream->query.len);
	stream->call = td_remote_call(stream->node, &request,
								  (TdRemoteAccess){.snapshot = gather->snapshot,
												   .keeps = use != TD_HANDLE_NONE,
												   .resumes = use == TD_HANDLE_AGAIN});
	pfree(request.data);
}

static void
open_streams(TdGather *gather, TdHandleUse use)
{
	for (int i = 0; i < gather->nstreams; i++)
		open_stream(gather, &gather->streams[i], use);
	gather->current = 0;
}

static void
add_streams(TdGather *gather, const TdRowQuery *query)
{
	const TdLayout *layout = gather->placement.layout;
	int counts[TD_MAX_NODES + 1] = {0};
	StringInfoData common;

	initStringInfo(&common);
	gather->snapshot = put_query(&common, query);
	count_by_slice(gather->shell, &gather->placement, query, counts);
	gather->streams = palloc0(layout->nslices * sizeof(Stream));
	for (int i = 0; i < layout->nslices; i++)
	{
		int slice = layout->slices[i];

		if (counts[slice] == 0)
			continue;

		Stream *stream = &gather->streams[gather->nstreams++];

		stream->slice = slice;
		stream->node = td_placement_server(&gather->placement, slice, query->snapshot);
		initStringInfo(&stream->query);
		appendBinaryStringInfo(&stream->query, common.data, common.len);
		if (query->source == TD_ROWS_HASHES)
			put_hashes(stream, layout, query, counts[slice]);
	}
}

TdGather *
td_gather_begin(Relation shell, const TdRowQuery *query)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext gather", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdGather *gather = palloc0(sizeof(TdGather));

	if (IsMVCCSnapshot(query->snapshot))
		td_serial_read(shell, query->snapshot);
	gather->shell = shell;
	gather->context = context;
	gather->placement = td_placement_get(shell, query->snapshot);
	gather->conditions_raise = query->conditions_raise;
	gather->backward = query->backward;

	/* Where few rows are likely, a call that needs no transaction on the node is tried first. */
	bool tries_without_handle =
		!query->uses_tids && query->source != TD_ROWS_ALL && query->source != TD_ROWS_NOTED;
	add_streams(gather, query);
	gather->can_go_back = gather->snapshot != NULL && !tries_without_handle;

	/* It takes a snapshot that the node keeps to stop VACUUM from freeing the place of a moved row.
	 */
	if (gather->snapshot == NULL && query->uses_tids && ActiveSnapshotSet())
		gather->snapshot = GetActiveSnapshot();
	if (query->source == TD_ROWS_INDEX && gather->nstreams > 1 &&
		query->index->rd_rel->relam == BTREE_AM_OID &&
		query->snapshot->snapshot_type != SNAPSHOT_DIRTY)
		gather->order = query->index;
	open_streams(gather, tries_without_handle ? TD_HANDLE_NONE : TD_HANDLE_NEW);
	MemoryContextSwitchTo(caller);
	return gather;
}

static void
ask_for_more(Stream *stream)
{
	StringInfoData request;

	initStringInfo(&request);
	td_service_request(&request, "row.more");
	td_handle_put(&request, stream->handle, stream->node);
	stream->call =
		td_remote_call(stream->node, &request, (TdRemoteAccess){.keeps = true, .resumes = true});
	pfree(request.data);
}

static void
free_batch(Stream *stream)
{
	if (stream->batch != NULL)
	{
		pfree(stream->batch->data);
		pfree(stream->batch);
	}
	stream->batch = NULL;
}

/* Waits for the batch that is under way, and asks for the next. */
static void
take_batch(TdGather *gather, Stream *stream)
{
	MemoryContext caller = MemoryContextSwitchTo(gather->context);
	TdCall *call = stream->call;

	free_batch(stream);
	stream->call = NULL;
	stream->batch = td_call_wait(call);

	int flags = pq_getmsgbyte(stream->batch);

	stream->counts.containers_read = pq_getmsgint(stream->batch, 4);
	stream->counts.containers_skipped = pq_getmsgint(stream->batch, 4);
	gather->recheck |= (flags & TD_BATCH_RECHECK) != 0;
	if (!(flags & TD_BATCH_LAST) && (stream->handle != NULL) == ((flags & TD_BATCH_TOO_LARGE) != 0))
		td_rowcall_malformed("batch of rows");
	if (flags & TD_BATCH_TOO_LARGE)
		open_stream(gather, stream, TD_HANDLE_NEW);
	else if (!(flags & TD_BATCH_LAST))
		ask_for_more(stream);
	MemoryContextSwitchTo(caller);
}

static bool
has_row(const Stream *stream)
{
	return stream->batch != NULL && stream->batch->cursor < stream->batch->len;
}

/* Reads a batch from each stream in turn. */
static bool
next_in_turn(TdGather *gather, TdRemoteRow *row)
{
	for (int idle = 0; idle < gather->nstreams;)
	{
		Stream *stream = &gather->streams[gather->current];

		if (stream->batch == NULL && stream->call != NULL)
			take_batch(gather, stream);
		if (has_row(stream))
		{
			*row = td_rowcall_get_row(stream->batch, stream->slice);
			return true;
		}
		free_batch(stream);
		idle = stream->call == NULL ? idle + 1 : 0;
		gather->current = (gather->current + 1) % gather->nstreams;
	}
	return false;
}

static int
compare_column(Relation index, int place, const TdIndexer *a, const TdIndexer *b)
{
	int options = index->rd_indoption[place];

	if (a->isnull[place] || b->isnull[place])
		return (a->isnull[place] - b->isnull[place]) * (options & INDOPTION_NULLS_FIRST ? -1 : 1);

	int order = DatumGetInt32(
		FunctionCall2Coll(index_getprocinfo(index, (AttrNumber) (place + 1), BTORDER_PROC),
						  index->rd_indcollation[place], a->values[place], b->values[place]));

	return ((order > 0) - (order < 0)) * (options & INDOPTION_DESC ? -1 : 1);
}

/* The heap puts the greatest first. */
static int
compare_fronts(Datum a, Datum b, void *arg)
{
	const TdGather *gather = arg;
	const Front *left = gather->streams[DatumGetInt32(a)].front;
	const Front *right = gather->streams[DatumGetInt32(b)].front;
	MemoryContext caller = MemoryContextSwitchTo(left->context);
	int order = 0;

	for (int i = 0; order == 0 && i < IndexRelationGetNumberOfKeyAttributes(gather->order); i++)
		order = compare_column(gather->order, i, &left->indexer, &right->indexer);
	MemoryContextSwitchTo(caller);
	if (order == 0)
		order = DatumGetInt32(a) - DatumGetInt32(b);
	return gather->backward ? order : -order;
}

static Front *
create_front(TdGather *gather)
{
	MemoryContext caller = MemoryContextSwitchTo(gather->context);
	Front *front = palloc0(sizeof(Front));

	/* A copy needs no pin, which would belong to whichever resource owner is current. */
	front->slot = MakeSingleTupleTableSlot(
		CreateTupleDescCopyConstr(RelationGetDescr(gather->shell)), &TTSOpsVirtual);
	front->context = AllocSetContextCreate(gather->context, "tdext merge", ALLOCSET_SMALL_SIZES);
	td_indexer_begin(&front->indexer, gather->shell, gather->order, BuildIndexInfo(gather->order));
	front->indexer.predicate = NULL;
	if (gather->codec == NULL)
		gather->codec = td_portable_row(front->slot->tts_tupleDescriptor);
	MemoryContextSwitchTo(caller);
	return front;
}

static bool
advance_front(TdGather *gather, Stream *stream)
{
	while (!has_row(stream) && stream->call != NULL)
		take_batch(gather, stream);
	if (!has_row(stream))
		return false;
	if (stream->front == NULL)
		stream->front = create_front(gather);

	Front *front = stream->front;
	MemoryContext caller = MemoryContextSwitchTo(front->context);
	TdRemoteRow values = front->row = td_rowcall_get_row(stream->batch, stream->slice);

	MemoryContextReset(front->context);
	values.head.has_system = false;
	td_rowcall_store(gather->shell, &values, gather->codec, front->slot);
	MemoryContextSwitchTo(gather->context);
	td_indexer_form(&front->indexer, front->slot);
	MemoryContextSwitchTo(caller);
	return true;
}

static bool
next_in_order(TdGather *gather, TdRemoteRow *row)
{
	if (gather->fronts == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(gather->context);

		gather->fronts = binaryheap_allocate(gather->nstreams, compare_fronts, gather);
		MemoryContextSwitchTo(caller);
		for (int i = 0; i < gather->nstreams; i++)
			if (advance_front(gather, &gather->streams[i]))
				binaryheap_add(gather->fronts, Int32GetDatum(i));
	}
	else if (binaryheap_empty(gather->fronts))
		return false;
	else if (advance_front(gather, &gather->streams[gather->current]))
		binaryheap_replace_first(gather->fronts, Int32GetDatum(gather->current));
	else
		binaryheap_remove_first(gather->fronts);
	if (binaryheap_empty(gather->fronts))
		return false;
	gather->current = DatumGetInt32(binaryheap_first(gather->fronts));
	*row = gather->streams[gather->current].front->row;
	return true;
}

static bool
next_from_nodes(TdGather *gather, TdRemoteRow *row)
{
	CHECK_FOR_INTERRUPTS();
	gather->exhausted = !(gather->order ? next_in_order(gather, row) : next_in_turn(gather, row));
	return !gather->exhausted;
}

/* The error of a batch that nobody waits for would be raised in some later statement. */
static void
close_streams(TdGather *gather)
{
	for (int i = 0; i < gather->nstreams; i++)
	{
		Stream *stream = &gather->streams[i];
		TdCall *call = stream->call;

		stream->call = NULL;
		if (call != NULL && gather->conditions_raise)
			(void) td_call_wait(call);
		else if (call != NULL)
			td_call_drop(call);
		free_batch(stream);
	}
}

static void
keep_row(TdGather *gather, const TdRemoteRow *row)
{
	bytea *kept = palloc(VARHDRSZ + sizeof(TdRowHead) + row->length);
	Datum value = PointerGetDatum(kept);
	bool isnull = false;

	SET_VARSIZE(kept, VARHDRSZ + sizeof(TdRowHead) + row->length);
	memcpy(VARDATA(kept), &row->head, sizeof(TdRowHead));
	memcpy(VARDATA(kept) + sizeof(TdRowHead), row->values, row->length);
	tuplestore_putvalues(gather->past, gather->past_row->tts_tupleDescriptor, &value, &isnull);
	pfree(kept);
}

static bool
kept_row(TdGather *gather, bool onward, TdRemoteRow *row)
{
	bool isnull;

	if (!tuplestore_gettupleslot(gather->past, onward, false, gather->past_row))
		return false;

	const char *kept = DatumGetPointer(slot_getattr(gather->past_row, 1, &isnull));

	memcpy(&row->head, VARDATA_ANY(kept), sizeof(TdRowHead));
	row->values = VARDATA_ANY(kept) + sizeof(TdRowHead);
	row->length = (int) (VARSIZE_ANY_EXHDR(kept) - sizeof(TdRowHead));
	return true;
}

/* Leaves the tuplestore at its end.  A scan that begins by going back starts after the last row. */
static void
read_again(TdGather *gather)
{
	MemoryContext caller = MemoryContextSwitchTo(gather->context);
	uint64 count = gather->exhausted || gather->returned == 0 ? PG_UINT64_MAX : gather->returned;
	TupleDesc desc = CreateTemplateTupleDesc(1);
	TdRemoteRow row;

	if (!gather->can_go_back)
		elog(ERROR, "this scan of a shell cannot go back");
	TupleDescInitEntry(desc, 1, "row", BYTEAOID, -1, 0);
	gather->past_row = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	gather->past = tuplestore_begin_heap(true, false, work_mem);
	(void) kept_row(gather, true, &row);
	close_streams(gather);
	gather->fronts = NULL;
	open_streams(gather, TD_HANDLE_AGAIN);
	for (uint64 i = 0; i < count && next_from_nodes(gather, &row); i++)
		keep_row(gather, &row);
	MemoryContextSwitchTo(caller);
}

static bool
next_with_past(TdGather *gather, bool onward, TdRemoteRow *row)
{
	/* At its end the tuplestore gives back its last row, which may be the one just returned. */
	if (!onward && tuplestore_ateof(gather->past) && !gather->exhausted &&
		!tuplestore_advance(gather->past, false))
		return false;
	if ((!onward || !tuplestore_ateof(gather->past)) && kept_row(gather, onward, row))
		return true;
	if (!onward || gather->exhausted || !next_from_nodes(gather, row))
		return false;
	keep_row(gather, row);
	return true;
}

bool
td_gather_next(TdGather *gather, bool onward, TdRemoteRow *row)
{
	if (!onward && gather->past == NULL)
		read_again(gather);
	if (gather->past != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(gather->context);
		bool found = next_with_past(gather, onward, row);

		MemoryContextSwitchTo(caller);
		return found;
	}
	if (!next_from_nodes(gather, row))
		return false;
	gather->returned++;
	return true;
}

bool
td_gather_needs_recheck(const TdGather *gather)
{
	return gather->recheck;
}

TdGatherCounts
td_gather_counts(const TdGather *gather)
{
	TdGatherCounts sum = {0};

	for (int i = 0; i < gather->nstreams; i++)
	{
		sum.containers_read += gather->streams[i].counts.containers_read;
		sum.containers_skipped += gather->streams[i].counts.containers_skipped;
	}
	return sum;
}

void
td_gather_end(TdGather *gather)
{
	close_streams(gather);
	for (int i = 0; i < gather->nstreams; i++)
		if (gather->streams[i].front != NULL)
			td_indexer_end(&gather->streams[i].front->indexer);
	if (gather->past != NULL)
		tuplestore_end(gather->past);
	MemoryContextDelete(gather->context);
}
