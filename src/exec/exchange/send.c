/*
 * The sending half of an exchange.
 *
 * Each process encodes its rows into a chunk for each destination.  Only the leader has links, so
 * workers leave their chunks in an outbox, which the leader empties as it goes and at the end.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"

#include "src/catalog/member.h"
#include "src/exec/exchange/route.h"
#include "src/exec/layout.h"
#include "src/exec/methods.h"
#include "src/exec/schedule.h"
#include "src/step/batch.h"
#include "src/vector/stock.h"

/* Destinations besides the nodes. */
#define EVERY_NODE 0
#define OTHER_NODES (TD_MAX_NODES + 1)
#define DESTINATIONS (TD_MAX_NODES + 2)

/* Smaller batches are put together before they are sent, if they come often. */
#define FEW_ROWS (TD_BATCH_ROWS / 4)
#define SMALLEST_CHUNK (8 * 1024)

typedef struct Exchange
{
	TdQueue *outbox; /* a chunk's sender stands for its destination */
	TdHotList found;
	int wanted_count; /* of TD_MOVE_HOT: the hashes that are hot on any node, ascending */
	uint32 *wanted;
} Exchange;

typedef struct Destination
{
	StringInfoData chunk;
	TdStock *stock;
	int64 rows;
} Destination;

typedef struct Sender
{
	TdSite *site;
	const TdExchangeSpool *plan;
	const TdType *types;
	TdBatchFormat *format;
	TdRouter *router;
	TdArena *arena;
	int chunk_bytes;
	bool stocks; /* there is memory to put small batches together */
	int turn;
	StringInfoData relayed;
	TdExchangeStats moved;
	Destination *destinations[DESTINATIONS];
} Sender;

static int
compare_hashes(const void *a, const void *b)
{
	return (*(const uint32 *) a > *(const uint32 *) b) -
		   (*(const uint32 *) a < *(const uint32 *) b);
}

static void
learn_hot_hashes(TdSite *site, Exchange *exchange, int inbox)
{
	StringInfo all = td_inbox_spool_bytes(td_run_spool_site(site->run, inbox));
	size_t count = all->len / sizeof(uint32);
	TdSpoolState *state = &site->run->schedule->spools[td_schedule_spool_number(site) - 1];

	exchange->wanted = memcpy(td_memory_alloc_small(site->memory, all->len), all->data, all->len);
	qsort(exchange->wanted, count, sizeof(uint32), compare_hashes);
	exchange->wanted_count = (int) qunique(exchange->wanted, count, sizeof(uint32), compare_hashes);
	state->moved.hot_keys = exchange->wanted_count;
	state->satisfied = count == 0;
}

static void *
create_exchange(TdSite *site)
{
	const TdExchangeSpool *plan = (const TdExchangeSpool *) site->node;
	Exchange *exchange = td_memory_alloc_small(site->memory, sizeof(Exchange));

	exchange->outbox = td_queue_create(site->run->schedule->pool, td_schedule_spool_number(site));
	SpinLockInit(&exchange->found.lock);
	if (plan->movement == TD_MOVE_HOT)
		learn_hot_hashes(site, exchange, plan->hot_inbox);
	return exchange;
}

static void *
open_sender(TdSite *site)
{
	const TdExchangeSpool *plan = (const TdExchangeSpool *) site->node;
	const TdPlan *whole = site->run->plan;
	Sender *sender = palloc0(sizeof(Sender));
	size_t share = td_memory_task_limit(site->memory) / 2 / list_length(whole->nodes);

	sender->site = site;
	sender->plan = plan;
	sender->types = td_layout_types(plan->spool.inputs);
	sender->format = td_batch_format(sender->types, list_length(plan->spool.inputs));
	sender->arena = td_arena_create();
	sender->chunk_bytes = (int) Min(Max(share, SMALLEST_CHUNK), TD_CHUNK_BYTES);
	sender->stocks = list_length(plan->spool.inputs) * sizeof(TdText) * TD_BATCH_ROWS <= share;
	sender->turn = whole->site + site->process;
	initStringInfo(&sender->relayed);
	if (plan->keys != NIL)
		sender->router = td_router_create(plan, whole->site);
	if (plan->movement == TD_MOVE_REDISTRIBUTE && plan->hot_inbox != 0)
		td_router_keep_hot(sender->router, &((Exchange *) site->shared)->found,
						   list_length(whole->nodes));
	return sender;
}

static bool
reaches(const TdPlan *plan, int destination, int node)
{
	return destination == node || destination == EVERY_NODE ||
		   (destination == OTHER_NODES && node != plan->site);
}

/* In the leader, unless the destination is this node. */
static void
deliver(TdRun *run, int inbox, int destination, const char *data, int size)
{
	TdNetwork *network = run->input.network;
	ListCell *cell;

	foreach(cell, run->plan->nodes)
	{
		int node = lfirst_int(cell);

		if (!reaches(run->plan, destination, node))
			continue;
		if (node == run->plan->site)
			td_queue_append(run->schedule->queues[inbox - 1], node, data, size);
		else
			network->send(network, node, inbox, data, size);
	}
}

static void
empty_outbox(const TdSite *site, StringInfo buffer)
{
	for (int to; (to = td_queue_take(((Exchange *) site->shared)->outbox, buffer)) >= 0;)
	{
		CHECK_FOR_INTERRUPTS();
		deliver(site->run, ((const TdExchangeSpool *) site->node)->inbox, to, buffer->data,
				buffer->len);
	}
}

static void
send_chunk(Sender *sender, int to)
{
	TdSite *site = sender->site;
	const TdPlan *plan = site->run->plan;
	Destination *destination = sender->destinations[to];
	StringInfo chunk = &destination->chunk;
	int64 links = 0;
	ListCell *cell;

	foreach(cell, plan->nodes)
		links += lfirst_int(cell) != plan->site && reaches(plan, to, lfirst_int(cell));
	sender->moved.rows += links * destination->rows;
	sender->moved.bytes += links * chunk->len;
	if (site->process == 0 || links == 0)
		deliver(site->run, sender->plan->inbox, to, chunk->data, chunk->len);
	else
		td_queue_append(((Exchange *) site->shared)->outbox, to, chunk->data, chunk->len);
	resetStringInfo(chunk);
	destination->rows = 0;
	if (site->process == 0)
		empty_outbox(site, &sender->relayed);
}

static void
encode(Sender *sender, int to, const TdBatch *batch)
{
	Destination *destination = sender->destinations[to];
	int before = destination->chunk.len;

	td_batch_put(&destination->chunk, sender->format, batch, sender->arena);
	destination->rows += batch->count;

	/* Another batch like this one should not spoil the fit of the chunk to its blocks. */
	if (destination->chunk.len >= sender->chunk_bytes - (destination->chunk.len - before) / 2)
		send_chunk(sender, to);
}

static void
add_rows(Sender *sender, int to, const TdBatch *batch)
{
	Destination *destination = sender->destinations[to];

	if (destination == NULL)
	{
		destination = sender->destinations[to] = palloc0(sizeof(Destination));
		initStringInfo(&destination->chunk);
	}
	if (batch->count >= FEW_ROWS || !sender->stocks ||
		(destination->rows == 0 && destination->stock == NULL))
	{
		encode(sender, to, batch);
		return;
	}
	if (destination->stock == NULL)
		destination->stock = td_stock_create(sender->types, batch->width);
	td_stock_add(destination->stock, batch, sender->arena);
	if (destination->stock->count > TD_BATCH_ROWS - FEW_ROWS ||
		destination->stock->bytes >= (Size) sender->chunk_bytes)
		encode(sender, to, td_stock_finish(destination->stock, sender->arena));
}

static void
add_picked_rows(Sender *sender, int to, const TdBatch *batch, const TdRow *rows, int count)
{
	if (count > 0)
		add_rows(sender, to,
				 count == batch->count ? batch : td_batch_take(batch, rows, count, sender->arena));
}

static void
route_rows(Sender *sender, const TdBatch *batch)
{
	const uint8 *nodes = td_router_nodes(sender->router, batch, sender->arena);
	const List *members = sender->site->run->plan->nodes;
	int count = batch->count;
	TdRow *rows = td_arena_array(sender->arena, TdRow, count + 8);
	bool *restrict flags = td_arena_array(sender->arena, bool, count);
	ListCell *cell;

	foreach(cell, members)
	{
		uint8 node = (uint8) lfirst_int(cell);

		for (int i = 0; i < count; i++)
			flags[i] = nodes[i] == node;
		add_picked_rows(sender, node, batch, rows, td_rows_from_flags(flags, count, rows));
	}
}

static void
spread_hot_rows(Sender *sender, const TdBatch *batch)
{
	const Exchange *exchange = sender->site->shared;
	const uint32 *hashes = td_router_hashes(sender->router, batch, sender->arena);
	TdRow *rows = td_arena_array(sender->arena, TdRow, batch->count);
	int count = 0;

	for (int i = 0; i < batch->count; i++)
		if (bsearch(&hashes[i], exchange->wanted, exchange->wanted_count, sizeof(uint32),
					compare_hashes) != NULL)
			rows[count++] = i;
	add_picked_rows(sender, OTHER_NODES, batch, rows, count);
}

static bool
put_rows(void *local, const TdBatch *batch, int64 position)
{
	Sender *sender = local;
	const List *nodes = sender->site->run->plan->nodes;

	for (int first = 0; first < batch->count;)
	{
		td_arena_reset(sender->arena);

		const TdBatch *piece = td_batch_piece(sender->format, batch, first, sender->arena);

		first += piece->count;
		if (sender->plan->movement == TD_MOVE_DUPLICATE)
			add_rows(sender, EVERY_NODE, piece);
		else if (sender->plan->movement == TD_MOVE_HOT)
			spread_hot_rows(sender, piece);
		else if (sender->router != NULL)
			route_rows(sender, piece);
		else
		{
			sender->turn = (sender->turn + 1) % list_length(nodes);
			add_rows(sender, list_nth_int(nodes, sender->turn), piece);
		}
	}
	return true;
}

static void
close_sender(void *local)
{
	Sender *sender = local;
	TdSchedule *schedule = sender->site->run->schedule;
	TdExchangeStats *moved = &schedule->spools[td_schedule_spool_number(sender->site) - 1].moved;

	for (int to = 0; to < DESTINATIONS; to++)
	{
		Destination *destination = sender->destinations[to];

		if (destination == NULL)
			continue;
		td_arena_reset(sender->arena);
		if (destination->stock != NULL && destination->stock->count > 0)
			encode(sender, to, td_stock_finish(destination->stock, sender->arena));
		if (destination->rows > 0)
			send_chunk(sender, to);
	}
	LWLockAcquire(&schedule->lock, LW_EXCLUSIVE);
	moved->rows += sender->moved.rows;
	moved->bytes += sender->moved.bytes;
	LWLockRelease(&schedule->lock);
}

/* If every node knows that none has anything to send, they need not tell each other. */
static void
end_inbox(TdRun *run, int inbox, bool known_empty)
{
	ListCell *cell;

	foreach(cell, run->plan->nodes)
	{
		if (lfirst_int(cell) == run->plan->site || known_empty)
			td_queue_end(run->schedule->queues[inbox - 1], lfirst_int(cell));
		else
			run->input.network->end(run->input.network, lfirst_int(cell), inbox);
	}
}

/* Only the leader completes an exchange. */
static int64
finish_sending(TdSite *site, int round)
{
	const TdExchangeSpool *plan = (const TdExchangeSpool *) site->node;
	const Exchange *exchange = site->shared;
	const TdHotList *found = &exchange->found;

	empty_outbox(site, makeStringInfo());
	if (plan->movement == TD_MOVE_REDISTRIBUTE && plan->hot_inbox != 0)
	{
		if (found->count > 0)
			deliver(site->run, plan->hot_inbox, EVERY_NODE, (const char *) found->hashes,
					found->count * (int) sizeof(uint32));
		end_inbox(site->run, plan->hot_inbox, false);
	}
	end_inbox(site->run, plan->inbox, plan->movement == TD_MOVE_HOT && exchange->wanted_count == 0);
	return 0;
}

const TdSpoolMethods td_exchange_spool_methods = {
	.create = create_exchange,
	.open = open_sender,
	.put = put_rows,
	.close = close_sender,
	.plan_round = finish_sending,
};
