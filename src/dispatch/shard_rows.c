/*
 * Carries gathered rows in batches.  A reply is whether more will follow, and then rows.
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/bynet/service.h"
#include "src/txn/handle.h"
#include "src/dispatch/shard_rows.h"

#define BATCH_BYTES (1024 * 1024)

/* The rows of one slice. */
typedef struct Source
{
	int slice;
	int node;
	TdHandleName *name;
	StringInfo batch;
	bool more;
} Source;

struct TdShardRows
{
	const TdLayout *layout;
	TdPortableRow *codec;
	MemoryContext batch_context;
	MemoryContext row_context;
	int count;
	int place; /* among the sources */
	Source sources[TD_MAX_NODES];
};

/* The node's batches, each after its length. */
typedef struct Backlog
{
	BufFile *file;
	int batches;
} Backlog;

static void
close_backlog(void *state)
{
	BufFileClose(((Backlog *) state)->file);
}

static const TdHandleKind backlog_kind = {"shard rows", close_backlog};

static void
read_backlog(Backlog *backlog, void *bytes, size_t size)
{
	if (BufFileRead(backlog->file, bytes, size) != size)
		elog(ERROR, "a temporary file of rows is short");
}

static void
reply_from(TdHandle *handle, StringInfo reply)
{
	Backlog *backlog = handle->state;
	int size;

	read_backlog(backlog, &size, sizeof(size));
	pq_sendbyte(reply, --backlog->batches > 0);
	enlargeStringInfo(reply, size);
	read_backlog(backlog, reply->data + reply->len, size);
	reply->len += size;
	if (backlog->batches == 0)
		td_handle_close(handle);
}

static void
serve_more(StringInfo request, StringInfo reply)
{
	reply_from(td_handle_resume(request, &backlog_kind), reply);
}

static void
add_batch(Backlog *backlog, StringInfo batch)
{
	BufFileWrite(backlog->file, &batch->len, sizeof(batch->len));
	BufFileWrite(backlog->file, batch->data, batch->len);
	backlog->batches++;
	resetStringInfo(batch);
}

void
td_shardrows_reply(StringInfo request, StringInfo reply, Tuplestorestate *store, TupleDesc desc,
				   uint64 figure)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(CreateTupleDescCopy(desc), &TTSOpsMinimalTuple);
	TdPortableRow *codec = td_portable_row(desc);
	StringInfo batch = makeStringInfo();
	TdHandle *handle = td_handle_open(request, &backlog_kind);
	MemoryContext caller = MemoryContextSwitchTo(handle->context);
	Backlog *backlog = handle->state = palloc0(sizeof(Backlog));

	backlog->file = BufFileCreateTemp(false);
	MemoryContextSwitchTo(caller);
	while (tuplestore_gettupleslot(store, true, false, slot))
	{
		CHECK_FOR_INTERRUPTS();
		if (batch->len >= BATCH_BYTES)
			add_batch(backlog, batch);
		slot_getallattrs(slot);
		td_portable_put_row(batch, codec, slot->tts_values, slot->tts_isnull);
	}
	add_batch(backlog, batch);
	tuplestore_end(store);
	if (BufFileSeek(backlog->file, 0, 0, SEEK_SET) != 0)
		elog(ERROR, "could not rewind a temporary file of rows");
	pq_sendint64(reply, figure);
	reply_from(handle, reply);
}

void
td_shardrows_init(void)
{
	td_service_register("shard.more_rows", serve_more);
}

/* One node may serve several slices, so each has a name of its own. */
TdShardRows *
td_shardrows_begin(const TdPlacement *placement, const char *service, const StringInfoData *body,
				   TdRemoteAccess access, TupleDesc desc, uint64 *total)
{
	TdShardRows *rows = palloc0(sizeof(TdShardRows));
	List *calls = NIL;
	ListCell *cell;

	rows->layout = placement->layout;
	rows->codec = td_portable_row(desc);
	rows->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext shard rows", ALLOCSET_DEFAULT_SIZES);
	rows->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext shard row", ALLOCSET_DEFAULT_SIZES);
	access.keeps = true;
	for (int i = 0; i < rows->layout->nslices; i++)
	{
		Source *source = &rows->sources[rows->count];
		StringInfo request = makeStringInfo();

		source->slice = rows->layout->slices[i];
		source->node = td_placement_server(placement, source->slice, access.snapshot);
		if (source->node == 0)
			continue;
		rows->count++;
		source->name = td_handle_name();
		td_service_request(request, service);
		td_shard_put(request, placement->storage, rows->layout->slices[i]);
		if (body != NULL)
			appendBinaryStringInfo(request, body->data, body->len);
		td_handle_put(request, source->name, source->node);
		calls = lappend(calls, td_remote_call(source->node, request, access));
	}
	*total = 0;
	foreach(cell, td_call_wait_all(calls))
	{
		Source *source = &rows->sources[foreach_current_index(cell)];

		source->batch = lfirst(cell);
		*total += pq_getmsgint64(source->batch);
		source->more = pq_getmsgbyte(source->batch) != 0;
	}
	return rows;
}

static void
fetch(TdShardRows *rows, Source *source)
{
	StringInfo request = makeStringInfo();

	td_service_request(request, "shard.more_rows");
	td_handle_put(request, source->name, source->node);
	MemoryContextReset(rows->batch_context);
	MemoryContextSwitchTo(rows->batch_context);
	source->batch = td_call_wait(
		td_remote_call(source->node, request, (TdRemoteAccess){.keeps = true, .resumes = true}));
	source->more = pq_getmsgbyte(source->batch) != 0;
	MemoryContextSwitchTo(rows->row_context);
}

int
td_shardrows_next(TdShardRows *rows, Datum *values, bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->row_context);
	int slice = 0;

	MemoryContextReset(rows->row_context);
	while (slice == 0 && rows->place < rows->count)
	{
		Source *source = &rows->sources[rows->place];

		if (source->batch->cursor < source->batch->len)
		{
			td_portable_get_row(source->batch, rows->codec, values, nulls);
			slice = source->slice;
		}
		else if (source->more)
			fetch(rows, source);
		else
			rows->place++;
	}
	MemoryContextSwitchTo(caller);
	return slice;
}
