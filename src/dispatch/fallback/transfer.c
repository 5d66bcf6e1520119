/*
 * The calls of a transfer, and their handlers.
 *
 * "take" returns the first batches to the PE.  If there are more, the target opens an inbox and the
 * source sends them there.  "apply" gets the first with its request, and the rest from the inbox.
 * Every send is under way before any apply, since a node may do both and apply waits.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "varatt.h"

#include "src/catalog/portable.h"
#include "src/catalog/twin.h"
#include "src/bynet/service.h"
#include "src/bynet/stream.h"
#include "src/txn/handle.h"
#include "src/txn/remote.h"
#include "src/journal/capture.h"
#include "src/write/apply.h"
#include "src/dispatch/fallback/transfer.h"

#define THROUGH_PE_BYTES (64 * 1024)

typedef enum Taking
{
	TAKE_RETURN,
	TAKE_KEEP,
	TAKE_DISCARD
} Taking;

/* The PE's state of a transfer. */
typedef struct Progress
{
	const TdTransfer *transfer;
	StringInfo first; /* batches, each after its length */
	bool streams;
	TdToken token;
	TdHandleName *inbox;
} Progress;

typedef struct Outlet
{
	TdStream *stream;
	int node;
} Outlet;

static const TdHandleKind inbox_kind = {"fallback inbox"};

static TdSourceKind
get_source(StringInfo request)
{
	int kind = pq_getmsgbyte(request);

	if (kind >= TD_SOURCE_KINDS)
		td_portable_reject("It names an unknown source of changes.");
	return kind;
}

static bool
return_batch(const bytea *batch, void *argument)
{
	StringInfo reply = argument;

	pq_sendint32(reply, VARSIZE(batch) - VARHDRSZ);
	appendBinaryStringInfo(reply, VARDATA(batch), (int) (VARSIZE(batch) - VARHDRSZ));
	return reply->len < THROUGH_PE_BYTES;
}

static bool
keep_batch(const bytea *batch, void *shard)
{
	td_source_keep(*(const TdShardId *) shard, batch);
	return true;
}

static bool
discard_batch(const bytea *batch, void *unused)
{
	return true;
}

/* The reply ends with a byte that says whether there may be more. */
static void
serve_take(StringInfo request, StringInfo reply)
{
	TdShardId shard = td_shard_get(request);
	TdSourceKind source = get_source(request);
	Taking taking = pq_getmsgbyte(request);

	/* A node that has lost the shard has lost its journal too, which is not an empty one. */
	if (taking == TAKE_RETURN && source == TD_SOURCE_JOURNAL)
		table_close(td_shard_open(shard, AccessShareLock), NoLock);
	if (taking == TAKE_RETURN)
		pq_sendbyte(reply,
					source == TD_SOURCE_ROWS || td_source_read(shard, source, return_batch, reply));
	else
		pq_sendbyte(reply,
					td_source_read(shard, source, taking == TAKE_KEEP ? keep_batch : discard_batch,
								   &shard));
}

static void
serve_open(StringInfo request, StringInfo reply)
{
	TdHandle *handle = td_handle_open(request, &inbox_kind);
	MemoryContext caller = MemoryContextSwitchTo(handle->context);

	handle->state = td_inbox_open(td_token_get(request), 1);
	MemoryContextSwitchTo(caller);
}

static bool
send_batch(const bytea *batch, void *argument)
{
	const Outlet *outlet = argument;

	td_stream_send(outlet->stream, outlet->node, 0, VARDATA(batch),
				   (int) (VARSIZE(batch) - VARHDRSZ));
	return true;
}

static void
serve_send(StringInfo request, StringInfo reply)
{
	TdShardId shard = td_shard_get(request);
	TdSourceKind source = get_source(request);
	TdToken token = td_token_get(request);
	TdMember *target = td_link_get_member(request);
	Outlet outlet = {td_stream_open(token, list_make1(target)), target->id};

	(void) td_source_read(shard, source, send_batch, &outlet);
	td_stream_end(outlet.stream, outlet.node, 0);
	td_stream_flush(outlet.stream);
}

static void
add_batch(TdApplier *applier, const char *bytes, int size)
{
	bytea *batch = cstring_to_text_with_len(bytes, size);

	td_apply_add(applier, batch, TD_CHANGES_COPY, false);
	pfree(batch);
}

static void
serve_apply(StringInfo request, StringInfo reply)
{
	TdShardId id = td_shard_get(request);
	TdHandle *handle = pq_getmsgbyte(request) ? td_handle_resume(request, &inbox_kind) : NULL;
	Relation shard = td_shard_open(id, RowExclusiveLock);
	TdShardGuard guard = td_shard_enter(shard);
	TdApplier *applier = td_apply_begin(shard);
	StringInfo buffer = makeStringInfo();

	td_capture_ignore(RelationGetRelid(shard));
	while (request->cursor < request->len)
	{
		int size = (int) pq_getmsgint(request, 4);

		add_batch(applier, pq_getmsgbytes(request, size), size);
	}
	while (handle != NULL && td_inbox_next(handle->state, 0, 1, buffer) >= 0)
		add_batch(applier, buffer->data, buffer->len);
	(void) td_apply_finish(applier, false);
	td_shard_leave(guard);
	table_close(shard, NoLock);
	if (handle != NULL)
		td_handle_close(handle);
}

static void
serve_mute(StringInfo request, StringInfo reply)
{
	TdShardId shard = td_shard_get(request);

	td_capture_ignore(td_twin_find((TdTwinKey){TD_TWIN_SHARD, shard.slice, shard.storage}));
}

void
td_transfer_init(void)
{
	td_service_register("fallback.mute", serve_mute);
	td_service_register("fallback.take", serve_take);
	td_service_register("fallback.open", serve_open);
	td_service_register("fallback.send", serve_send);
	td_service_register("fallback.apply", serve_apply);
}

static StringInfo
request_about(const char *service, const TdTransfer *transfer)
{
	StringInfo request = makeStringInfo();

	td_service_request(request, service);
	td_shard_put(request, transfer->shard.storage, transfer->shard.slice);
	return request;
}

/* What an earlier call has taken must not be seen again. */
static TdCall *
call(int node, StringInfo request, Snapshot snapshot)
{
	TdRemoteAccess access = {.writes = true, .keeps = true, .cid = GetCurrentCommandId(true)};

	if (snapshot != NULL)
	{
		CommandCounterIncrement();
		PushCopiedSnapshot(snapshot);
		UpdateActiveSnapshotCommandId();
		access.snapshot = GetActiveSnapshot();
		access.cid = GetCurrentCommandId(true);
	}

	TdCall *started = td_remote_call(node, request, access);

	if (snapshot != NULL)
		PopActiveSnapshot();
	pfree(request->data);
	return started;
}

void
td_transfer_mute(TdShardId shard, int node)
{
	td_call_drop(call(node, request_about("fallback.mute", &(TdTransfer){shard}), NULL));
}

static TdCall *
take(const TdTransfer *transfer, Snapshot snapshot)
{
	StringInfo request = request_about("fallback.take", transfer);

	pq_sendbyte(request, transfer->source);
	pq_sendbyte(request, transfer->to == TD_TO_JOURNAL	 ? TAKE_KEEP
						 : transfer->to == TD_TO_NOWHERE ? TAKE_DISCARD
														 : TAKE_RETURN);
	return call(transfer->from, request, snapshot);
}

static TdCall *
open_inbox(Progress *progress)
{
	StringInfo request = makeStringInfo();

	progress->token = td_token_make();
	progress->inbox = td_handle_name();
	td_service_request(request, "fallback.open");
	td_handle_put(request, progress->inbox, progress->transfer->to);
	td_token_put(request, progress->token);
	return call(progress->transfer->to, request, NULL);
}

static TdCall *
send_rest(const Progress *progress, Snapshot snapshot)
{
	StringInfo request = request_about("fallback.send", progress->transfer);

	pq_sendbyte(request, progress->transfer->source);
	td_token_put(request, progress->token);
	td_link_put_member(request, td_member_get(progress->transfer->to));
	return call(progress->transfer->from, request, snapshot);
}

static TdCall *
apply(const Progress *progress)
{
	StringInfo request = request_about("fallback.apply", progress->transfer);

	pq_sendbyte(request, progress->streams);
	if (progress->streams)
		td_handle_put(request, progress->inbox, progress->transfer->to);
	appendBinaryStringInfo(request, progress->first->data, progress->first->len);
	return call(progress->transfer->to, request, NULL);
}

bool
td_transfer_run(const List *transfers, Snapshot snapshot)
{
	int count = list_length(transfers);
	Progress *progress = palloc0(count * sizeof(Progress));
	List *calls = NIL;
	List *opens = NIL;
	ListCell *cell;

	foreach(cell, transfers)
		calls = lappend(calls, take(lfirst(cell), snapshot));
	foreach(cell, td_call_wait_all(calls))
	{
		Progress *one = &progress[foreach_current_index(cell)];

		one->transfer = list_nth(transfers, foreach_current_index(cell));
		one->first = lfirst(cell);
		one->streams = one->first->len > 0 && one->first->data[--one->first->len];
		if (one->streams)
			opens = lappend(opens, open_inbox(one));
	}
	(void) td_call_wait_all(opens);
	calls = NIL;
	for (int i = 0; i < count; i++)
		if (progress[i].streams)
			calls = lappend(calls, send_rest(&progress[i], snapshot));
	for (int i = 0; i < count; i++)
		if (progress[i].streams || progress[i].first->len > 0)
			calls = lappend(calls, apply(&progress[i]));
	(void) td_call_wait_all(calls);
	return opens != NIL;
}
