/*
 * A node's side of a distributed run: a handle that holds the run of its part.
 */
#include "postgres.h"

#include "access/table.h"
#include "libpq/pqformat.h"
#include "utils/rel.h"

#include "src/bynet/service.h"
#include "src/bynet/stream.h"
#include "src/catalog/shard.h"
#include "src/compat/txn.h"
#include "src/dispatch/run.h"
#include "src/dispatch/run_node.h"
#include "src/dispatch/run_stats.h"
#include "src/exec/check.h"
#include "src/exec/layout.h"
#include "src/exec/schedule.h"
#include "src/step/batch.h"
#include "src/step/typing.h"
#include "src/step/wire.h"
#include "src/txn/handle.h"

/* A fetch that streams returns after this long with what it has, so the PE can stop early. */
#define FETCH_SECONDS 0.02

typedef struct Outflow
{
	TdBatchFormat *format;
	const TdBatch *batch; /* the one in hand, of which so many rows have been sent */
	int sent;
	bool ended;
} Outflow;

typedef struct NodeRun
{
	TdNetwork network;
	TdPlan *plan;
	TdRun *run;
	TdStream *stream;
	TdArena *arena;
	int phase;		  /* the last that has run */
	Outflow *gathers; /* by spool */
} NodeRun;

static void
send_chunk(TdNetwork *network, int node, int inbox, const char *data, int size)
{
	td_stream_send(((NodeRun *) network)->stream, node, inbox - 1, data, size);
}

static void
end_chunks(TdNetwork *network, int node, int inbox)
{
	td_stream_end_lazily(((NodeRun *) network)->stream, node, inbox - 1);
}

static void
wait_for_peers(TdNetwork *network)
{
	td_stream_wait(((NodeRun *) network)->stream);
}

static void
close_run(void *state)
{
	td_run_end(((NodeRun *) state)->run);
}

static const TdHandleKind run_kind = {"steps", close_run};

/* Leaves the scan with the slices that this node serves, and locks their shards. */
static void
bind_shards(TdTableScan *scan, int site)
{
	List *slices = NIL;

	for (int i = 0; i < list_length(scan->slices); i++)
	{
		if (list_nth_int(scan->servers, i) != site)
			continue;

		int slice = list_nth_int(scan->slices, i);
		Relation shard = td_shard_open((TdShardId){scan->storage, slice}, AccessShareLock);

		td_typing_check_list(&(TdScope){.desc = RelationGetDescr(shard)}, scan->columns,
							 InvalidOid);
		scan->shards = lappend_oid(scan->shards, RelationGetRelid(shard));
		slices = lappend_int(slices, slice);
		table_close(shard, NoLock);
	}
	scan->slices = slices;
}

/* The plan's estimates are for all nodes together. */
static void
make_local(TdPlan *plan)
{
	int nodes = list_length(plan->nodes);
	ListCell *cell;
	ListCell *item;

	foreach(cell, plan->spools)
		((TdNode *) lfirst(cell))->rows /= nodes;
	foreach(cell, plan->steps)
	{
		TdStep *step = lfirst(cell);

		step->base.rows /= nodes;
		step->source->rows /= nodes;
		foreach(item, step->operators)
			((TdNode *) lfirst(item))->rows /= nodes;
		if (!td_step_is(step->source, TdTableScan))
			continue;
		((TdTableScan *) step->source)->table_rows /= nodes;
		bind_shards((TdTableScan *) step->source, plan->site);
	}
}

static bool
has_inboxes(const TdPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->spools)
		if (td_step_is(lfirst(cell), TdInboxSpool))
			return true;
	return false;
}

static void
serve_open(StringInfo request, StringInfo reply)
{
	TdHandle *handle = td_handle_open(request, &run_kind);
	MemoryContext caller = MemoryContextSwitchTo(handle->context);
	NodeRun *state = palloc0(sizeof(NodeRun));
	const void *query = DatumGetPointer(Int64GetDatum(pq_getmsgint64(request)));
	TdToken token = td_token_get(request);
	List *peers = NIL;

	/* Text such as 'today' is read by the PE's clock. */
	td_compat_set_transaction_start(pq_getmsgint64(request));
	for (int left = pq_getmsgbyte(request); left > 0; left--)
		peers = lappend(peers, td_link_get_member(request));

	TdPlan *plan = state->plan = td_wire_get_plan(request);

	plan->site = td_service_node();
	td_check_plan(plan);
	make_local(plan);
	state->network = (TdNetwork){send_chunk, end_chunks, wait_for_peers};
	state->stream = td_stream_open(token, peers);
	state->arena = td_arena_create();
	state->phase = -1;
	state->gathers = palloc0(list_length(plan->spools) * sizeof(Outflow));
	state->run = td_run_start(
		plan,
		&(TdRunInput){.query = query, .snapshot = handle->snapshot, .network = &state->network});
	if (has_inboxes(plan))
		td_inbox_publish(token, td_run_pool(state->run), td_run_queues(state->run),
						 list_length(plan->spools));
	handle->state = state;
	MemoryContextSwitchTo(caller);
}

static Outflow *
find_gather(NodeRun *state, int spool)
{
	td_typing_require(list_member_int(state->plan->gathers, spool) &&
						  td_step_spool(state->plan, spool)->phase <= state->phase,
					  "No such rows are ready.");

	Outflow *gather = &state->gathers[spool - 1];
	List *columns = td_step_spool(state->plan, spool)->inputs;

	if (gather->format == NULL)
		gather->format = td_batch_format(td_layout_types(columns), list_length(columns));
	return gather;
}

/* Returns whether the gather has ended. */
static bool
put_batches(NodeRun *state, int spool, int bytes, StringInfo reply)
{
	Outflow *gather = find_gather(state, spool);
	double deadline = td_schedule_now() + FETCH_SECONDS;
	int start = reply->len;

	for (double left = FETCH_SECONDS; !gather->ended && reply->len - start < bytes && left > 0;
		 left = deadline - td_schedule_now())
	{
		if (gather->batch == NULL || gather->sent == gather->batch->count)
		{
			gather->batch = td_run_output(state->run, spool, left);
			gather->sent = 0;
			gather->ended = gather->batch == NULL;
		}
		if (gather->ended || gather->batch->count == 0)
			continue;
		td_arena_reset(state->arena);

		const TdBatch *piece =
			td_batch_piece(gather->format, gather->batch, gather->sent, state->arena);

		td_batch_put(reply, gather->format, piece, state->arena);
		gather->sent += piece->count;
	}
	return gather->ended;
}

static void
serve_fetch(StringInfo request, StringInfo reply)
{
	TdHandle *handle = td_handle_resume(request, &run_kind);
	MemoryContext caller = MemoryContextSwitchTo(handle->context);
	NodeRun *state = handle->state;
	int phase = (int) pq_getmsgint(request, 4);
	int spool = (int) pq_getmsgint(request, 4);
	int bytes = (int) pq_getmsgint(request, 4);
	int flag = reply->len;

	td_typing_require(phase >= 0, "There is no such phase.");
	if (phase > state->phase)
	{
		td_run_phase(state->run, phase);
		td_stream_flush(state->stream);
		state->phase = phase;
	}
	pq_sendbyte(reply, true);
	if (spool != 0 && !put_batches(state, spool, Min(bytes, TD_CHUNK_BYTES), reply))
		reply->data[flag] = false;
	MemoryContextSwitchTo(caller);
}

static void
serve_stats(StringInfo request, StringInfo reply)
{
	const NodeRun *state = td_handle_resume(request, &run_kind)->state;

	td_runstats_put(reply, state->plan, td_run_stats(state->run));
}

TdRun *
td_dispatch_get_held(StringInfo request, List **columns)
{
	const NodeRun *state = td_handle_resume(request, &run_kind)->state;
	const TdPlan *plan = state->plan;

	td_typing_require(plan->result != 0 && td_step_spool(plan, plan->result)->phase <= state->phase,
					  "No such rows are ready.");
	*columns = td_step_spool(plan, plan->result)->inputs;
	return state->run;
}

void
td_runnode_init(void)
{
	td_service_register(TD_STEP_OPEN, serve_open);
	td_service_register(TD_STEP_FETCH, serve_fetch);
	td_service_register(TD_STEP_STATS, serve_stats);
}
