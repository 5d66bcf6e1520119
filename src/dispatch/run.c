/*
 * The PE's side of a distributed run: it opens the nodes' part, runs its own, and has the nodes run
 * a phase when a gather first asks for its rows.
 *
 * While a phase runs, a node may be waiting for a peer that has failed.  So the PE then waits for
 * all nodes at once, and does nothing else.  Between phases no call on a node waits for anybody.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "src/bynet/service.h"
#include "src/bynet/stream.h"
#include "src/dispatch/run.h"
#include "src/dispatch/run_node.h"
#include "src/dispatch/run_stats.h"
#include "src/exec/network.h"
#include "src/exec/params.h"
#include "src/step/wire.h"
#include "src/txn/handle.h"
#include "src/txn/remote.h"
#include "src/txn/serial.h"

/* For a caller that may stop early, fetches start with this many bytes, and double. */
#define FIRST_PARTIAL_FETCH 2048

/* One node's rows for one gather. */
typedef struct Source
{
	int node;
	int bytes; /* of the next fetch */
	TdCall *call;
	StringInfo arrived; /* a reply that has yet to be handed out */
	StringInfo given;
	bool ended; /* no more is to be fetched */
} Source;

struct TdDispatch
{
	TdNetwork network;
	MemoryContext context;
	const TdPlan *plan;
	TdRunInput input;
	TdParts *parts;
	int node_count;
	TdHandleName *name;
	TdRun *run;
	TdStream *stream;
	bool opened;
	List *unanswered; /* calls whose replies have yet to be taken */
	Source **gathers; /* by spool: one for each node, once it has been asked for */
	int turn;
};

static TdCall *
call_on_run(int node, const StringInfoData *request)
{
	return td_remote_call(node, request, (TdRemoteAccess){.resumes = true});
}

static void
begin_request(StringInfo request, const char *service, const TdDispatch *dispatch, int node)
{
	initStringInfo(request);
	td_service_request(request, service);
	td_handle_put(request, dispatch->name, node);
}

static void
note_serializable_reads(const TdDispatch *dispatch)
{
	ListCell *cell;

	foreach(cell, dispatch->parts->nodes->steps)
	{
		const TdNode *source = ((TdStep *) lfirst(cell))->source;

		if (!td_step_is(source, TdTableScan))
			continue;

		Relation shell = table_open(((const TdTableScan *) source)->relid, NoLock);

		td_serial_read(shell, dispatch->input.snapshot);
		table_close(shell, NoLock);
	}
}

static void
open_nodes(TdDispatch *dispatch)
{
	const TdParts *parts = dispatch->parts;
	MemoryContext caller = MemoryContextSwitchTo(dispatch->context);
	TdToken token = parts->has_inboxes ? td_token_make() : (TdToken){0};
	StringInfo body = makeStringInfo();
	List *members = NIL;
	ListCell *cell;

	dispatch->opened = true;
	if (IsolationIsSerializable())
		note_serializable_reads(dispatch);
	foreach(cell, dispatch->plan->nodes)
		members = lappend(members, unconstify(TdMember *, td_member_get(lfirst_int(cell))));
	if (parts->has_inboxes)
		dispatch->stream = td_stream_open_over(token, members, call_on_run);
	pq_sendint64(body, (uintptr_t) dispatch->input.query);
	td_token_put(body, token);
	pq_sendint64(body, GetCurrentTransactionStartTimestamp());
	pq_sendbyte(body, parts->has_peers ? dispatch->node_count : 0);
	foreach(cell, parts->has_peers ? members : NIL)
		td_link_put_member(body, lfirst(cell));
	td_wire_put_plan(body, parts->nodes);
	foreach(cell, dispatch->plan->nodes)
	{
		StringInfoData request;

		begin_request(&request, TD_STEP_OPEN, dispatch, lfirst_int(cell));
		appendBinaryStringInfo(&request, body->data, body->len);
		dispatch->unanswered = lappend(
			dispatch->unanswered,
			td_remote_call(lfirst_int(cell), &request,
						   (TdRemoteAccess){.snapshot = dispatch->input.snapshot, .keeps = true}));
		pfree(request.data);
	}
	MemoryContextSwitchTo(caller);
}

/* The nodes are called only when they are needed, so that a feed has the links to itself before. */
static TdDispatch *
opened(TdNetwork *network)
{
	TdDispatch *dispatch = (TdDispatch *) network;

	if (!dispatch->opened)
		open_nodes(dispatch);
	return dispatch;
}

static void
send_chunk(TdNetwork *network, int node, int inbox, const char *data, int size)
{
	td_stream_send(opened(network)->stream, node, inbox - 1, data, size);
}

static void
end_chunks(TdNetwork *network, int node, int inbox)
{
	td_stream_end_lazily(opened(network)->stream, node, inbox - 1);
}

/* Takes the replies to all that has been sent before. */
static void
settle_calls(TdDispatch *dispatch)
{
	List *calls = dispatch->unanswered;

	dispatch->unanswered = NIL;
	if (calls != NIL)
		td_call_wait_all(calls);
	if (dispatch->stream != NULL)
		td_stream_flush(dispatch->stream);
}

static TdCall *
start_fetch(const TdDispatch *dispatch, int node, int phase, int spool, int bytes)
{
	StringInfoData request;

	begin_request(&request, TD_STEP_FETCH, dispatch, node);
	pq_sendint32(&request, phase);
	pq_sendint32(&request, spool);
	pq_sendint32(&request, bytes);

	TdCall *call = call_on_run(node, &request);

	pfree(request.data);
	return call;
}

/* Has all nodes run up to a phase, and returns their first replies for the gather, if any. */
static List *
run_phase(TdDispatch *dispatch, int phase, int spool, int bytes)
{
	List *calls = NIL;
	ListCell *cell;

	if (dispatch->stream != NULL)
		td_stream_push(dispatch->stream);

	/* Nobody may send to a peer whose inbox is not yet there. */
	if (dispatch->parts->has_peers)
		settle_calls(dispatch);
	foreach(cell, dispatch->plan->nodes)
		calls = lappend(calls, start_fetch(dispatch, lfirst_int(cell), phase, spool, bytes));

	int earlier = list_length(dispatch->unanswered);

	calls = list_concat(dispatch->unanswered, calls);
	dispatch->unanswered = NIL;

	List *replies = list_copy_tail(td_call_wait_all(calls), earlier);

	settle_calls(dispatch);
	return replies;
}

static void
take_reply(Source *source, StringInfo reply)
{
	source->ended = pq_getmsgbyte(reply) != 0;
	source->bytes = Min(source->bytes * 2, TD_CHUNK_BYTES);
	source->arrived = reply;
}

static Source *
begin_gather(TdDispatch *dispatch, const TdInboxSpool *inbox)
{
	int bytes = dispatch->parts->nodes->partial ? FIRST_PARTIAL_FETCH : TD_CHUNK_BYTES;
	List *replies = run_phase(dispatch, inbox->spool.phase, inbox->exchange, bytes);
	Source *sources = palloc0(dispatch->node_count * sizeof(Source));

	for (int i = 0; i < dispatch->node_count; i++)
	{
		sources[i] = (Source){list_nth_int(dispatch->plan->nodes, i), bytes};
		take_reply(&sources[i], list_nth(replies, i));
	}
	return sources;
}

static void
fetch_more(const TdDispatch *dispatch, const TdInboxSpool *inbox, Source *source)
{
	if (!source->ended && source->call == NULL)
		source->call =
			start_fetch(dispatch, source->node, inbox->spool.phase, inbox->exchange, source->bytes);
}

/* Waits until one of the sources has a reply, and returns it; NULL if all have ended. */
static Source *
await_source(TdDispatch *dispatch, const TdInboxSpool *inbox, Source *sources, int count)
{
	Source *waiting[TD_MAX_NODES];
	List *calls = NIL;

	for (int i = 0; i < count; i++)
		if (sources[i].arrived != NULL)
			return &sources[i];

	/* Each in turn comes first, or a fast node would keep the others from working. */
	dispatch->turn = (dispatch->turn + 1) % dispatch->node_count;
	for (int i = 0; i < count; i++)
	{
		Source *source = &sources[(dispatch->turn + i) % count];

		fetch_more(dispatch, inbox, source);
		if (source->call == NULL)
			continue;
		waiting[list_length(calls)] = source;
		calls = lappend(calls, source->call);
	}
	if (calls == NIL)
		return NULL;

	Source *source = waiting[td_call_wait_any(calls)];
	TdCall *call = source->call;

	list_free(calls);
	source->call = NULL;
	take_reply(source, td_call_wait(call));
	return source;
}

static void
free_given(Source *source)
{
	if (source->given == NULL)
		return;
	pfree(source->given->data);
	pfree(source->given);
	source->given = NULL;
}

static StringInfo
pull_batches(TdNetwork *network, const TdInboxSpool *inbox, int node)
{
	TdDispatch *dispatch = opened(network);
	MemoryContext caller = MemoryContextSwitchTo(dispatch->context);
	Source **gather = &dispatch->gathers[inbox->exchange - 1];

	if (*gather == NULL)
		*gather = begin_gather(dispatch, inbox);

	Source *sources = *gather;
	Source *source;

	while (node != 0 && sources->node != node)
		sources++;
	while ((source = await_source(dispatch, inbox, sources,
								  node != 0 ? 1 : dispatch->node_count)) != NULL)
	{
		free_given(source);
		source->given = source->arrived;
		source->arrived = NULL;

		/* A caller that may stop early must first show that it wants much. */
		if (source->bytes == TD_CHUNK_BYTES)
			fetch_more(dispatch, inbox, source);
		if (source->given->cursor < source->given->len)
			break;
	}
	MemoryContextSwitchTo(caller);
	return source != NULL ? source->given : NULL;
}

TdDispatch *
td_dispatch_start(const TdPlan *plan, const TdRunInput *input)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext dispatch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdDispatch *dispatch = palloc0(sizeof(TdDispatch));

	dispatch->network = (TdNetwork){.send = send_chunk, .end = end_chunks, .pull = pull_batches};
	dispatch->context = context;
	dispatch->plan = plan;
	dispatch->input = *input;
	dispatch->input.params = NIL;
	dispatch->input.network = &dispatch->network;
	dispatch->parts = td_part_split(td_params_bind_external(plan, input->params));
	dispatch->parts->nodes->serial = max_parallel_workers == 0;
	dispatch->node_count = list_length(plan->nodes);
	dispatch->name = td_handle_name();
	dispatch->gathers = palloc0(list_length(dispatch->parts->pe->spools) * sizeof(Source *));
	dispatch->run = td_run_start(dispatch->parts->pe, &dispatch->input);
	MemoryContextSwitchTo(caller);
	return dispatch;
}

bool
td_dispatch_next(TdDispatch *dispatch, TupleTableSlot *slot)
{
	return td_run_next(dispatch->run, slot);
}

void
td_dispatch_hold(TdDispatch *dispatch)
{
	MemoryContext caller = MemoryContextSwitchTo(dispatch->context);

	td_run_phase(dispatch->run, INT_MAX);
	run_phase(opened(&dispatch->network), INT_MAX, 0, 0);
	MemoryContextSwitchTo(caller);
}

void
td_dispatch_put_held(StringInfo request, const TdDispatch *dispatch, int node)
{
	td_handle_put(request, dispatch->name, node);
}

TdRunStats *
td_dispatch_stats(TdDispatch *dispatch)
{
	TdRunStats *total = td_runstats_make(dispatch->plan);
	List *calls = NIL;
	ListCell *cell;

	td_runstats_add(total, dispatch->parts, false, td_run_stats(dispatch->run));
	if (!dispatch->opened)
		return total;
	foreach(cell, dispatch->plan->nodes)
	{
		StringInfoData request;

		begin_request(&request, TD_STEP_STATS, dispatch, lfirst_int(cell));
		calls = lappend(calls, call_on_run(lfirst_int(cell), &request));
	}
	foreach(cell, td_call_wait_all(calls))
		td_runstats_add(total, dispatch->parts, true,
						td_runstats_get(lfirst(cell), dispatch->parts->nodes));
	return total;
}

/* A failed fetch has aborted the node's transaction, so its error cannot be passed over. */
void
td_dispatch_end(TdDispatch *dispatch)
{
	MemoryContext caller = MemoryContextSwitchTo(dispatch->context);

	for (int spool = 0; spool < list_length(dispatch->parts->pe->spools); spool++)
		for (int i = 0; dispatch->gathers[spool] != NULL && i < dispatch->node_count; i++)
			if (dispatch->gathers[spool][i].call != NULL)
				dispatch->unanswered =
					lappend(dispatch->unanswered, dispatch->gathers[spool][i].call);
	settle_calls(dispatch);
	td_run_end(dispatch->run);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(dispatch->context);
}
