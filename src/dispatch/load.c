/*
 * The PE's side of loading a shell: a buffer of records for each slice, sent when it is full.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"

#include "src/catalog/shard.h"
#include "src/bynet/service.h"
#include "src/txn/handle.h"
#include "src/txn/serial.h"
#include "src/dispatch/index_check.h"
#include "src/dispatch/load.h"
#include "src/dispatch/row_call.h"

#define BUFFER_BYTES (96 * 1024)
#define QUEUE_BYTES ((Size) 1024 * 1024)

/* The requests that a slice may have under way. */
#define WINDOW 8

typedef struct Lane
{
	int slice;
	int node;
	TdHandleName *handle;
	StringInfoData records; /* the first byte is the slice */
	List *calls;			/* oldest first */
} Lane;

typedef struct Spread
{
	TdLoadOutlet outlet;
	TdLoad *load;
	Relation shell;
	MemoryContext context;
	TdPlacement placement;
	Lane lanes[TD_MAX_NODES + 1]; /* by slice */
	StringInfoData request;
	List *queues; /* in the leader, those of the workers that have not left; in a worker, its own */
} Spread;

static Lane *
lane_at(Spread *spread, int index)
{
	return &spread->lanes[spread->placement.layout->slices[index]];
}

static StringInfo
begin_request(Spread *spread, const Lane *lane, const char *service)
{
	resetStringInfo(&spread->request);
	td_service_request(&spread->request, service);
	td_handle_put(&spread->request, lane->handle, lane->node);
	return &spread->request;
}

static void
start_call(Spread *spread, Lane *lane, bool resumes)
{
	TdRemoteAccess access = {.writes = true,
							 .cid = spread->load->estate->es_output_cid,
							 .keeps = true,
							 .resumes = resumes};
	MemoryContext caller = MemoryContextSwitchTo(spread->context);

	lane->calls = lappend(lane->calls, td_remote_call(lane->node, &spread->request, access));
	MemoryContextSwitchTo(caller);
}

static StringInfo
wait_for_oldest(const Spread *spread, Lane *lane)
{
	TdCall *call = linitial(lane->calls);

	lane->calls = list_delete_first(lane->calls);
	return td_rowcall_wait(spread->shell, call);
}

static void
limit_calls(const Spread *spread, Lane *lane, int most)
{
	while (list_length(lane->calls) > most)
	{
		StringInfo reply = wait_for_oldest(spread, lane);

		pfree(reply->data);
		pfree(reply);
	}
}

/* The message is the contents of a lane's buffer. */
static void
send_records(Spread *spread, const char *message, Size size)
{
	Lane *lane = &spread->lanes[(uint8) message[0]];

	limit_calls(spread, lane, WINDOW - 1);

	StringInfo request = begin_request(spread, lane, "load.append");

	pq_sendbyte(request, spread->load->freezes);
	pq_sendint32(request, size - 1);
	appendBinaryStringInfo(request, message + 1, (int) size - 1);

	/* Readers of fields look ahead. */
	appendStringInfoSpaces(request, TD_FIELD_MAX_HEADER);
	start_call(spread, lane, true);
}

static void
flush_lane(Spread *spread, Lane *lane)
{
	if (lane->records.len == 1)
		return;
	if (!IsParallelWorker())
		send_records(spread, lane->records.data, lane->records.len);
	else if (shm_mq_send(linitial(spread->queues), lane->records.len, lane->records.data, false,
						 true) != SHM_MQ_SUCCESS)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("could not pass rows to a load that has ended")));
	lane->records.len = 1;
}

static void
put_record(TdLoadOutlet *outlet, TdRecordKey key, const StringInfoData *record)
{
	Spread *spread = (Spread *) outlet;
	const TdLayout *layout = spread->placement.layout;
	Lane *lane = spread->load->placer.table->nkeys > 0
					 ? &spread->lanes[td_layout_slice(layout, key.hash)]
					 : lane_at(spread, (int) (key.position % layout->nslices));
	TdRecordHead head = {key, record->len};
	uint8 *out = td_word_reserve(&lane->records, sizeof(head) + record->len);

	memcpy(out, &head, sizeof(head));
	memcpy(out + sizeof(head), record->data, record->len);
	lane->records.len += (int) sizeof(head) + record->len;
	if (unlikely(lane->records.len >= BUFFER_BYTES))
		flush_lane(spread, lane);
}

/* All nodes write their runs at the same time. */
static uint64
finish_spread(TdLoadOutlet *outlet)
{
	Spread *spread = (Spread *) outlet;
	int count = spread->placement.layout->nslices;
	uint64 dropped = 0;

	for (int i = 0; i < count; i++)
		flush_lane(spread, lane_at(spread, i));
	for (int i = 0; i < count; i++)
	{
		pq_sendbyte(begin_request(spread, lane_at(spread, i), "load.finish"),
					spread->load->indexed_position != NULL);
		start_call(spread, lane_at(spread, i), true);
	}
	for (int i = 0; i < count; i++)
	{
		limit_calls(spread, lane_at(spread, i), 1);

		StringInfo reply = wait_for_oldest(spread, lane_at(spread, i));

		pgstat_count_heap_insert(spread->shell, pq_getmsgint64(reply));
		dropped += pq_getmsgint64(reply);
		pq_getmsgend(reply);
	}
	pgstat_force_next_flush();
	td_indexcheck_new_rows(spread->shell);
	return dropped;
}

static void
open_shard(Spread *spread, Lane *lane)
{
	lane->node = td_placement_server(&spread->placement, lane->slice, NULL);
	lane->handle = td_handle_name();

	StringInfo request = begin_request(spread, lane, "load.open");

	td_shard_put(request, spread->placement.storage, lane->slice);
	pq_sendbyte(request, spread->load->drops);
	start_call(spread, lane, false);
}

static TdLoadOutlet *
open_spread(TdLoad *load)
{
	Spread *spread = palloc0(sizeof(Spread));

	spread->outlet = (TdLoadOutlet){put_record, finish_spread};
	spread->load = load;
	spread->shell = load->result->ri_RelationDesc;
	spread->context = CurrentMemoryContext;
	spread->placement = td_placement_get(spread->shell, NULL);
	initStringInfo(&spread->request);

	/* The hash of a PRIMARY AMP table picks the slice, though it orders no run. */
	load->placer.layout->hashed = load->placer.table->nkeys > 0;
	if (!IsParallelWorker())
		td_serial_write(spread->shell);
	for (int i = 0; i < spread->placement.layout->nslices; i++)
	{
		Lane *lane = lane_at(spread, i);

		lane->slice = spread->placement.layout->slices[i];
		initStringInfo(&lane->records);
		appendStringInfoChar(&lane->records, (char) lane->slice);
		if (!IsParallelWorker())
			open_shard(spread, lane);
	}
	return &spread->outlet;
}

static shm_mq *
queue_at(void *queues, int worker)
{
	return (shm_mq *) ((char *) queues + worker * QUEUE_BYTES);
}

Size
td_spread_queues_size(int workers)
{
	return workers * QUEUE_BYTES;
}

void
td_spread_create_queues(void *queues, int workers)
{
	for (int i = 0; i < workers; i++)
		shm_mq_set_receiver(shm_mq_create(queue_at(queues, i), QUEUE_BYTES), MyProc);
}

void
td_spread_attach(TdLoad *load, void *queues, const ParallelContext *context)
{
	Spread *spread = (Spread *) load->outlet;
	MemoryContext caller = MemoryContextSwitchTo(spread->context);

	for (int i = 0; i < context->nworkers_launched; i++)
		spread->queues = lappend(spread->queues, shm_mq_attach(queue_at(queues, i), context->seg,
															   context->worker[i].bgwhandle));
	MemoryContextSwitchTo(caller);
}

bool
td_spread_forward(TdLoad *load)
{
	Spread *spread = (Spread *) load->outlet;
	bool progress = false;
	ListCell *cell;

	foreach(cell, spread->queues)
	{
		shm_mq_result result;
		Size size;
		void *message;

		while ((result = shm_mq_receive(lfirst(cell), &size, &message, true)) == SHM_MQ_SUCCESS)
		{
			send_records(spread, message, size);
			progress = true;
		}
		if (result == SHM_MQ_DETACHED)
		{
			shm_mq_detach(lfirst(cell));
			spread->queues = foreach_delete_current(spread->queues, cell);
			progress = true;
		}
	}
	return progress;
}

void
td_spread_detach(TdLoad *load)
{
	while (((Spread *) load->outlet)->queues != NIL)
	{
		if (!td_spread_forward(load))
			td_link_poll(td_link_timeout_ms);
		CHECK_FOR_INTERRUPTS();
	}
}

void
td_spread_join(TdLoad *load, void *queues, dsm_segment *segment)
{
	shm_mq *queue = queue_at(queues, ParallelWorkerNumber);

	shm_mq_set_sender(queue, MyProc);
	((Spread *) load->outlet)->queues = list_make1(shm_mq_attach(queue, segment, NULL));
}

void
td_spread_leave(TdLoad *load)
{
	Spread *spread = (Spread *) load->outlet;

	for (int i = 0; i < spread->placement.layout->nslices; i++)
		flush_lane(spread, lane_at(spread, i));
	shm_mq_detach(linitial(spread->queues));
}

void
td_spread_init(void)
{
	td_load_open_outlet = open_spread;
	td_spread_register_services();
}
