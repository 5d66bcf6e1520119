/*
 * The calls of a move.  In each round every source deals its rows into the inboxes of the holders,
 * and then each new copy takes in its queue.  For a table on its way to the PE, the sources are
 * their own holders, and the PE fetches the batches.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "src/catalog/copies.h"
#include "src/catalog/table.h"
#include "src/bynet/service.h"
#include "src/txn/handle.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/move/courier.h"
#include "src/dispatch/move/intake.h"

/* What each source sends in a round of the first copy, which bounds the inboxes' files. */
#define PORTION_ROWS ((uint64) 2 * 1024 * 1024)

/* The one slice of a deal for the PE. */
#define PE_QUEUE 1

typedef struct Source
{
	int slice; /* 0 for the PE's own storage */
	int node;
	uint32 next; /* in the first copy */
	bool filled;
} Source;

struct TdCourier
{
	MemoryContext round_context;
	Relation rel;
	Relation transient;
	TdPlacement from;
	TdPlacement to;
	TdDeal deal; /* as far as it is the same for all sources */
	TdToken token;
	TdHandleName *inbox;
	List *holders; /* of TdMember */
	int source_count;
	Source sources[TD_MAX_NODES];
};

static StringInfo
request_to_inbox(const TdCourier *courier, const char *service, int node)
{
	StringInfo request = makeStringInfo();

	td_service_request(request, service);
	td_handle_put(request, courier->inbox, node);
	return request;
}

static void
add_holder(TdCourier *courier, int node)
{
	ListCell *cell;

	foreach(cell, courier->holders)
		if (((const TdMember *) lfirst(cell))->id == node)
			return;
	courier->holders = lappend(courier->holders, unconstify(TdMember *, td_member_get(node)));
}

static void
find_copies(TdCourier *courier)
{
	const TdLayout *layout = courier->to.layout;

	courier->deal.is_only_source =
		courier->from.layout == NULL || courier->from.layout->nslices == 1;
	memcpy(courier->deal.owners, layout->owners, sizeof(layout->owners));
	for (int i = 0; i < layout->nslices; i++)
	{
		TdShardId shard = {courier->to.storage, layout->slices[i]};
		int nodes[] = {shard.slice, courier->to.fallback ? layout->buddies[shard.slice] : 0};

		for (int copy = 0; copy < 2; copy++)
			if (nodes[copy] != 0 && td_copies_state(shard, nodes[copy], NULL) == TD_COPY_CURRENT)
			{
				courier->deal.nodes[shard.slice][copy] = nodes[copy];
				add_holder(courier, nodes[copy]);
			}
	}
}

static void
find_sources(TdCourier *courier)
{
	const TdLayout *layout = courier->from.layout;

	courier->source_count = layout ? layout->nslices : 1;
	for (int i = 0; layout != NULL && i < layout->nslices; i++)
	{
		Source *source = &courier->sources[i];

		source->slice = layout->slices[i];
		source->node = td_placement_server(&courier->from, source->slice, NULL);
		if (courier->transient != NULL)
			add_holder(courier, source->node);
	}
}

static void
open_inboxes(const TdCourier *courier)
{
	const TdLayout *layout = courier->to.layout;
	List *calls = NIL;
	ListCell *cell;

	foreach(cell, courier->holders)
	{
		int node = ((const TdMember *) lfirst(cell))->id;
		StringInfo request = request_to_inbox(courier, "move.open", node);

		td_token_put(request, courier->token);
		pq_sendbyte(request, layout ? layout->slices[layout->nslices - 1] : PE_QUEUE);
		calls = lappend(calls, td_remote_call(node, request, (TdRemoteAccess){.keeps = true}));
	}
	(void) td_call_wait_all(calls);
}

TdCourier *
td_courier_begin(Relation rel, TdPlacement to, Relation transient)
{
	TdCourier *courier = palloc(sizeof(TdCourier));

	*courier = (TdCourier){
		AllocSetContextCreate(CurrentMemoryContext, "tdext move", ALLOCSET_DEFAULT_SIZES),
		rel,
		transient,
		td_placement_get(rel, NULL),
		to,
		.token = td_token_make(),
		.inbox = td_handle_name()};

	/* Whatever our lock, the old storage is only read. */
	courier->from.writing = false;
	if (transient == NULL)
		find_copies(courier);
	find_sources(courier);
	open_inboxes(courier);
	return courier;
}

void
td_courier_end(TdCourier *courier)
{
	td_handle_release(courier->inbox);
	MemoryContextDelete(courier->round_context);
}

/*
 * Rows without a primary index belong to no cell.  They are spread over those of their slice, so
 * that the same share of them stays.
 */
static void
spread_over_slice(TdDeal *deal, const TdLayout *from, const TdLayout *to, int slice)
{
	uint8 heirs[TD_LAYOUT_CELLS] = {0};

	for (int cell = 0; cell < TD_LAYOUT_CELLS; cell++)
		if (from->owners[cell] == slice)
			heirs[from->ranks[cell]] = to->owners[cell];
	for (int cell = 0; cell < TD_LAYOUT_CELLS; cell++)
		deal->owners[cell] = heirs[cell * from->sizes[slice] / TD_LAYOUT_CELLS];
}

static void
put_deal(const TdCourier *courier, const Source *source, StringInfo request)
{
	TdDeal deal = courier->deal;
	ListCell *cell;

	if (courier->transient != NULL)
	{
		memset(deal.owners, PE_QUEUE, sizeof(deal.owners));
		deal.nodes[PE_QUEUE][0] = source->node;
	}
	else
	{
		deal.home = source->slice;
		if (td_table_get(courier->rel)->nkeys == 0)
			spread_over_slice(&deal, courier->from.layout, courier->to.layout, source->slice);
	}
	td_token_put(request, courier->token);
	pq_sendbytes(request, (const char *) &deal, sizeof(deal));
	foreach(cell, courier->holders)
		td_link_put_member(request, lfirst(cell));
}

/* The portions of the first copy need the same twin, in which no row changes its place. */
static TdCall *
ask_source(const TdCourier *courier, const Source *source, TdDiff diff, bool sends)
{
	StringInfo request = makeStringInfo();

	/* The copy must have been current for both snapshots. */
	if (td_placement_server(&courier->from, source->slice,
							diff.before ? diff.before : diff.after) != source->node)
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("a node has failed or come back while table \"%s\" was moved",
							   RelationGetRelationName(courier->rel))));
	td_service_request(request, sends ? "move.send" : "move.count");
	td_shard_put(request, courier->from.storage, source->slice);
	pq_sendbyte(request, diff.before != NULL);
	if (diff.before != NULL)
		td_remote_put_snapshot(request, diff.before);
	pq_sendint64(request, diff.portion);
	pq_sendint32(request, source->next);
	if (sends)
		put_deal(courier, source, request);
	return td_remote_call(source->node, request,
						  (TdRemoteAccess){diff.after, .keeps = diff.portion > 0});
}

static TdDealt
read_shards(TdCourier *courier, TdDiff diff, bool sends)
{
	List *asked = NIL;
	List *calls = NIL;
	TdDealt dealt = {0};
	ListCell *cell;

	for (int i = 0; i < courier->source_count; i++)
		if (diff.before != NULL || !courier->sources[i].filled)
		{
			asked = lappend(asked, &courier->sources[i]);
			calls = lappend(calls, ask_source(courier, &courier->sources[i], diff, sends));
		}
	foreach(cell, td_call_wait_all(calls))
	{
		Source *source = list_nth(asked, foreach_current_index(cell));

		dealt.rows += pq_getmsgint64(lfirst(cell));
		dealt.travelled += pq_getmsgint64(lfirst(cell));
		source->next = pq_getmsgint(lfirst(cell), 4);
		source->filled = source->next == 0;
	}
	return dealt;
}

static TdCall *
call_holder(int node, const StringInfoData *request)
{
	return td_remote_call(node, request, (TdRemoteAccess){.keeps = true, .resumes = true});
}

static TdDealt
read_local(TdCourier *courier, TdDiff diff, bool sends)
{
	Source *source = &courier->sources[0];
	TdDealt dealt = {0};

	diff.next = source->next;
	if (sends)
		dealt = td_deal_run(courier->rel, &diff, &courier->deal,
							td_stream_open_over(courier->token, courier->holders, call_holder));
	else
		dealt.rows = td_diff_run(courier->rel, &diff);
	source->next = diff.next;
	source->filled = source->next == 0;
	return dealt;
}

static void
write_shards(const TdCourier *courier, bool fills)
{
	TdRemoteAccess access = td_shardddl_writing();
	List *calls = NIL;

	access.keeps = access.resumes = true;
	for (int i = 0; i < 2 * courier->to.layout->nslices; i++)
	{
		int slice = courier->to.layout->slices[i / 2];
		int node = courier->deal.nodes[slice][i % 2];

		if (node == 0)
			continue;

		StringInfo request = request_to_inbox(courier, "move.take_in", node);

		td_shard_put(request, courier->to.storage, slice);
		pq_sendbyte(request, fills);
		calls = lappend(calls, td_remote_call(node, request, access));
	}
	(void) td_call_wait_all(calls);
}

/* Returns false if the holder had nothing left. */
static bool
fetch_batches(const TdCourier *courier, int node, TdIntake *intake)
{
	StringInfo request = request_to_inbox(courier, "move.hand_over", node);

	pq_sendbyte(request, PE_QUEUE);

	StringInfo reply = td_call_wait(call_holder(node, request));
	bool any = reply->cursor < reply->len;

	while (reply->cursor < reply->len)
	{
		int size = (int) pq_getmsgint(reply, 4);

		td_intake_add(intake, pq_getmsgbytes(reply, size), size);
	}
	pfree(reply->data);
	return any;
}

static void
write_local(const TdCourier *courier, bool fills)
{
	TdShardGuard guard = td_shard_enter(courier->transient);
	TdIntake *intake = td_intake_begin(courier->transient, fills);
	ListCell *cell;

	foreach(cell, courier->holders)
		while (fetch_batches(courier, ((const TdMember *) lfirst(cell))->id, intake))
			continue;
	td_intake_finish(intake);
	td_shard_leave(guard);
}

static TdDealt
run_round(TdCourier *courier, TdDiff diff, bool sends)
{
	MemoryContext caller = MemoryContextSwitchTo(courier->round_context);
	TdDealt dealt = (courier->from.layout ? read_shards : read_local)(courier, diff, sends);

	if (sends && dealt.rows > 0)
	{
		(courier->transient ? write_local : write_shards)(courier, diff.before == NULL);
		CommandCounterIncrement();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(courier->round_context);
	return dealt;
}

bool
td_courier_fill(TdCourier *courier, Snapshot snapshot, TdDealt *dealt)
{
	TdDealt round = run_round(courier, (TdDiff){NULL, snapshot, .portion = PORTION_ROWS}, true);

	dealt->rows += round.rows;
	dealt->travelled += round.travelled;
	for (int i = 0; i < courier->source_count; i++)
		if (!courier->sources[i].filled)
			return true;
	return false;
}

uint64
td_courier_count(TdCourier *courier, Snapshot before, Snapshot after)
{
	return run_round(courier, (TdDiff){before, after}, false).rows;
}

uint64
td_courier_catch_up(TdCourier *courier, Snapshot before, Snapshot after)
{
	return run_round(courier, (TdDiff){before, after}, true).rows;
}
