/*
 * Inboxes, and the streams that fill them.
 *
 * A message names an inbox and its sender, and holds any number of items: a chunk for a queue, or
 * the sender's end on it.  Small chunks wait for company, so that a small exchange is one message.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "src/bynet/service.h"
#include "src/bynet/stream.h"

#define APPEND_SERVICE "stream.append"
#define REGISTRY_NAME "tdext inboxes"

#define END_OF_STREAM (-1)
#define FULL_MESSAGE (64 * 1024)
#define CALLS_UNDER_WAY 4

/* No wake-up depends on this; it lets the links notice a silent peer. */
#define WAIT_MILLISECONDS 200

/* In its pool, to which its owner holds a reference for as long as it is in the registry. */
struct TdInbox
{
	dlist_node link;
	TdToken token;
	TdPool *pool;
	Latch *owner;
	TdQueue **queues;
	int count;
};

typedef struct Registry
{
	LWLock *lock;
	dlist_head inboxes;
} Registry;

typedef struct Peer
{
	const TdMember *member;
	TdLink *link;
	StringInfoData message; /* empty, or begun and not yet sent */
	List *calls;
} Peer;

struct TdStream
{
	MemoryContext context;
	TdToken token;
	TdStreamCall call;
	List *peers;
	Peer *by_node[TD_MAX_NODES + 1];
};

static Registry *registry;
static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;
static bool has_exited;

TdToken
td_token_make(void)
{
	TdToken token;

	if (!pg_strong_random(&token, sizeof(token)))
		ereport(ERROR,
				(errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate a random token")));
	return token;
}

void
td_token_put(StringInfo message, TdToken token)
{
	pq_sendbytes(message, (const char *) &token, sizeof(token));
}

TdToken
td_token_get(StringInfo message)
{
	TdToken token;

	pq_copymsgbytes(message, (char *) &token, sizeof(token));
	return token;
}

static void
withdraw(void *inbox)
{
	if (has_exited)
		return;
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	dlist_delete(&((TdInbox *) inbox)->link);
	LWLockRelease(registry->lock);
}

/* Memory contexts are not always deleted when a process exits. */
static void
withdraw_all(int code, Datum arg)
{
	dlist_mutable_iter iter;

	LWLockReleaseAll();
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	dlist_foreach_modify(iter, &registry->inboxes)
		if (dlist_container(TdInbox, link, iter.cur)->owner == MyLatch)
			dlist_delete(iter.cur);
	LWLockRelease(registry->lock);
	has_exited = true;
}

/* A context calls back in reverse order, so the inbox is withdrawn before its pool is let go. */
TdInbox *
td_inbox_publish(TdToken token, TdPool *pool, TdQueue **queues, int count)
{
	static bool exit_hook_set = false;
	TdInbox *inbox = td_memory_alloc_small(td_pool_visit(pool, 0), sizeof(TdInbox));
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

	if (!exit_hook_set)
		before_shmem_exit(withdraw_all, 0);
	exit_hook_set = true;
	*inbox =
		(TdInbox){.token = token, .pool = pool, .owner = MyLatch, .queues = queues, .count = count};
	*callback = (MemoryContextCallback){.func = withdraw, .arg = inbox};
	td_pool_hold(pool);
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	dlist_push_head(&registry->inboxes, &inbox->link);
	LWLockRelease(registry->lock);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	return inbox;
}

TdInbox *
td_inbox_open(TdToken token, int queues)
{
	TdPool *pool = td_pool_create(CurrentMemoryContext, 1 + queues, 1);
	TdQueue **array = td_memory_alloc_small(td_pool_visit(pool, 0), queues * sizeof(TdQueue *));

	for (int i = 0; i < queues; i++)
		array[i] = td_queue_create(pool, 1 + i);
	return td_inbox_publish(token, pool, array, queues);
}

TdQueue *
td_inbox_queue(const TdInbox *inbox, int queue)
{
	if (queue < 0 || queue >= inbox->count || inbox->queues[queue] == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("an inbox has no queue %d", queue)));
	return inbox->queues[queue];
}

int
td_inbox_next(TdInbox *inbox, int queue, int senders, StringInfo buffer)
{
	TdQueue *chunks = td_inbox_queue(inbox, queue);

	for (;;)
	{
		bool complete = td_queue_ended(chunks) >= senders;
		int sender = td_queue_take(chunks, buffer);

		if (sender >= 0 || complete)
			return sender;
		td_link_poll(WAIT_MILLISECONDS);
		CHECK_FOR_INTERRUPTS();
	}
}

/* The current memory context keeps what it finds from being freed. */
static TdInbox *
find_inbox(TdToken token)
{
	TdInbox *found = NULL;
	dlist_iter iter;

	LWLockAcquire(registry->lock, LW_SHARED);
	dlist_foreach(iter, &registry->inboxes)
	{
		TdInbox *inbox = dlist_container(TdInbox, link, iter.cur);

		if (memcmp(&inbox->token, &token, sizeof(token)) == 0)
			found = inbox;
	}
	if (found != NULL)
		td_pool_hold(found->pool);
	LWLockRelease(registry->lock);
	return found;
}

static void
serve_append(StringInfo request, StringInfo reply)
{
	MemoryContext visit =
		AllocSetContextCreate(CurrentMemoryContext, "tdext append", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(visit);
	const TdInbox *inbox = find_inbox(td_token_get(request));
	int sender = pq_getmsgbyte(request);
	bool wakes = false;

	while (inbox != NULL && request->cursor < request->len)
	{
		TdQueue *queue = td_inbox_queue(inbox, (int) pq_getmsgint(request, 4));
		int size = (int) pq_getmsgint(request, 4);

		if (size == END_OF_STREAM)
			td_queue_end(queue, sender);
		else
			td_queue_append(queue, sender, pq_getmsgbytes(request, size), size);
		wakes |= td_queue_is_ready(queue);
	}
	if (wakes)
		SetLatch(inbox->owner);
	request->cursor = request->len;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(visit);
}

TdStream *
td_stream_open_over(TdToken token, List *members, TdStreamCall call)
{
	TdStream *stream = palloc0(sizeof(TdStream));
	ListCell *cell;

	stream->context = CurrentMemoryContext;
	stream->token = token;
	stream->call = call;
	foreach(cell, members)
	{
		Peer *peer = palloc0(sizeof(Peer));

		peer->member = lfirst(cell);
		initStringInfo(&peer->message);
		stream->by_node[peer->member->id] = peer;
		stream->peers = lappend(stream->peers, peer);
	}
	return stream;
}

TdStream *
td_stream_open(TdToken token, List *members)
{
	return td_stream_open_over(token, members, NULL);
}

/* Takes the replies that have come, and waits for more while more than `most` are under way. */
static void
reap_calls(Peer *peer, int most)
{
	while (peer->calls != NIL &&
		   (list_length(peer->calls) > most || td_call_is_done(linitial(peer->calls))))
	{
		TdCall *call = linitial(peer->calls);

		peer->calls = list_delete_first(peer->calls);

		StringInfo reply = td_call_wait(call);

		pfree(reply->data);
		pfree(reply);
	}
}

static void
send_message(TdStream *stream, Peer *peer)
{
	StringInfo message = &peer->message;
	MemoryContext caller = MemoryContextSwitchTo(stream->context);

	if (stream->call != NULL)
		peer->calls = lappend(peer->calls, stream->call(peer->member->id, message));
	else if (peer->member->id == td_service_node())
		td_service_run(message, NULL);
	else
	{
		/* Only once, since a link that has been opened again would hide a loss. */
		if (peer->link == NULL)
			peer->link = td_link_get(peer->member, TD_LINK_SIDE);
		peer->calls = lappend(peer->calls, td_link_call(peer->link, message));
	}
	resetStringInfo(message);
	reap_calls(peer, CALLS_UNDER_WAY);
	MemoryContextSwitchTo(caller);
}

static Peer *
begin_item(TdStream *stream, int node, int queue, int size)
{
	Peer *peer = node >= 1 && node <= TD_MAX_NODES ? stream->by_node[node] : NULL;

	if (peer == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("no stream leads to node %d", node)));
	if (peer->message.len == 0)
	{
		td_service_request(&peer->message, APPEND_SERVICE);
		td_token_put(&peer->message, stream->token);
		pq_sendbyte(&peer->message, td_service_node());
	}
	pq_sendint32(&peer->message, queue);
	pq_sendint32(&peer->message, size);
	return peer;
}

void
td_stream_send(TdStream *stream, int node, int queue, const char *data, int size)
{
	Peer *peer = begin_item(stream, node, queue, size);

	pq_sendbytes(&peer->message, data, size);
	if (peer->message.len >= FULL_MESSAGE)
		send_message(stream, peer);
}

void
td_stream_end(TdStream *stream, int node, int queue)
{
	send_message(stream, begin_item(stream, node, queue, END_OF_STREAM));
}

void
td_stream_end_lazily(TdStream *stream, int node, int queue)
{
	begin_item(stream, node, queue, END_OF_STREAM);
}

void
td_stream_push(TdStream *stream)
{
	ListCell *cell;

	foreach(cell, stream->peers)
		if (((Peer *) lfirst(cell))->message.len > 0)
			send_message(stream, lfirst(cell));
}

/* Sending may wait for a link, which resets the latch, so the caller must then look again. */
static bool
has_unsent(const TdStream *stream)
{
	ListCell *cell;

	foreach(cell, stream->peers)
		if (((Peer *) lfirst(cell))->message.len > 0)
			return true;
	return false;
}

void
td_stream_wait(TdStream *stream)
{
	ListCell *cell;

	if (has_unsent(stream))
	{
		td_stream_push(stream);
		return;
	}
	td_link_poll(WAIT_MILLISECONDS);
	CHECK_FOR_INTERRUPTS();
	foreach(cell, stream->peers)
		reap_calls(lfirst(cell), CALLS_UNDER_WAY);
}

void
td_stream_flush(TdStream *stream)
{
	ListCell *cell;

	td_stream_push(stream);
	foreach(cell, stream->peers)
		reap_calls(lfirst(cell), 0);
}

static void
request_registry(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestAddinShmemSpace(sizeof(Registry));
	RequestNamedLWLockTranche(REGISTRY_NAME, 1);
}

static void
create_registry(void)
{
	bool found;

	if (previous_startup_hook)
		previous_startup_hook();
	registry = ShmemInitStruct(REGISTRY_NAME, sizeof(Registry), &found);
	registry->lock = &GetNamedLWLockTranche(REGISTRY_NAME)->lock;
	dlist_init(&registry->inboxes);
}

void
td_stream_init(void)
{
	td_service_register(APPEND_SERVICE, serve_append);
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_registry;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = create_registry;
}
