/*
 * A node's side of a change: it reads its part of the query's result, and applies it to its shards.
 *
 * A row whose new primary index belongs elsewhere is forwarded, but only once its old version has
 * been claimed here.  A node takes what its peers forward after it has made its own changes.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "src/catalog/shard.h"
#include "src/bynet/service.h"
#include "src/bynet/stream.h"
#include "src/txn/twin.h"
#include "src/write/unique.h"
#include "src/dispatch/change_set.h"
#include "src/dispatch/change_remote.h"
#include "src/dispatch/index_check.h"
#include "src/dispatch/load.h"
#include "src/dispatch/row_call.h"
#include "src/dispatch/run.h"

typedef struct Target
{
	int server;
	Relation shard; /* if that is this node */
	ResultRelInfo *result;
	EState *estate;
	TdShardWriter *writer;
	TdChangeSet *set;
} Target;

typedef struct Job
{
	TdLayout layout;
	Target targets[PG_UINT8_MAX + 1]; /* by slice */
	List *own;						  /* the slices that this node serves */
	const TdTable *table;
	TdChangeShape *shape;
	TupleTableSlot *row;
	TdPortableRow *codec;
	MemoryContext row_context;
	TdChangeOutcome outcome;

	Tuplestorestate *leaving; /* rows of the result, until their old versions are claimed */
	List *peers;			  /* their ids */
	TdStream *stream;
	StringInfoData outgoing[TD_MAX_NODES + 1]; /* by node */
} Job;

/* The inbox for the change that the PE is about to ask for. */
typedef struct Listener
{
	MemoryContext context;
	MemoryContextCallback forget;
	TdInbox *inbox;
} Listener;

static Listener *listener;

static void
forget_listener(void *arg)
{
	if (listener == arg)
		listener = NULL;
}

static void
serve_listen(StringInfo request, StringInfo reply)
{
	if (listener != NULL)
		MemoryContextDelete(listener->context);

	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "tdext change inbox", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Listener *opened = palloc(sizeof(Listener));

	*opened =
		(Listener){context, {forget_listener, opened}, td_inbox_open(td_token_get(request), 1)};
	MemoryContextRegisterResetCallback(context, &opened->forget);
	listener = opened;
	MemoryContextSwitchTo(caller);
}

static Target *
first_target(Job *job)
{
	return &job->targets[linitial_int(job->own)];
}

static void
open_shards(Job *job, StringInfo request)
{
	int64 storage = pq_getmsgint64(request);
	List *servers = td_change_get_list(request, T_IntList);

	if (list_length(servers) > TD_MAX_NODES)
		td_rowcall_malformed("placement of a change");
	for (int i = 0; i < list_length(servers); i++)
	{
		int slice = pq_getmsgbyte(request);
		Target *target = &job->targets[slice];

		if (target->server != 0)
			td_rowcall_malformed("placement of a change");
		target->server = list_nth_int(servers, i);
		if (target->server != td_service_node())
			continue;
		target->shard = td_shard_open((TdShardId){storage, slice}, RowExclusiveLock);
		job->own = lappend_int(job->own, slice);
	}
	pq_copymsgbytes(request, (char *) job->layout.owners, sizeof(job->layout.owners));
	if (job->own == NIL)
		td_rowcall_malformed("placement of a change");
}

static void
read_shape(Job *job, StringInfo request)
{
	Relation shard = first_target(job)->shard;
	TdChangeShape *shape = td_change_shape(shard, pq_getmsgbyte(request));

	shape->has_controls = pq_getmsgbyte(request);
	shape->drops = pq_getmsgbyte(request);
	shape->keeps_key = pq_getmsgbyte(request);
	shape->keeps_place = pq_getmsgbyte(request);
	shape->keeps_unique = pq_getmsgbyte(request);
	shape->keeps_indexes = pq_getmsgbyte(request);
	shape->forwards = pq_getmsgbyte(request);
	shape->sources = td_change_get_list(request, T_IntList);
	if (list_length(shape->sources) != RelationGetNumberOfAttributes(shard))
		td_rowcall_malformed("shape of a change");
	job->shape = shape;
	job->table = td_table_get(shard);
	job->codec = td_portable_row(RelationGetDescr(shard));
	td_portable_get_row(request, job->codec, shape->constants, shape->nulls);
}

static void
begin_targets(Job *job, StringInfo request)
{
	bool stands_back = pq_getmsgbyte(request);
	int min_rows = (int) pq_getmsgint(request, 4);

	for (int i = 0; i < list_length(job->own); i++)
	{
		Target *target = &job->targets[list_nth_int(job->own, i)];

		target->estate = td_spread_open_target(target->shard, td_twin_command(), &target->result);
		target->writer = td_shardrow_begin(target->shard);
		target->writer->keeps_key = job->shape->keeps_key;
		target->set = td_changeset_begin(target->result, target->estate, target->writer, job->shape,
										 min_rows);
		if (stands_back)
			td_changeset_stand_back(target->set);
	}
	job->row = ExecInitExtraTupleSlot(first_target(job)->estate,
									  RelationGetDescr(first_target(job)->shard), &TTSOpsVirtual);
}

static void
open_stream(Job *job, StringInfo request)
{
	TdToken token = td_token_get(request);
	List *members = NIL;

	for (uint32 left = pq_getmsgint(request, 4); left > 0; left--)
	{
		TdMember *member = td_link_get_member(request);

		if (member->id < 1 || member->id > TD_MAX_NODES)
			td_rowcall_malformed("peer of a change");
		if (member->id == td_service_node())
			continue;
		members = lappend(members, member);
		job->peers = lappend_int(job->peers, member->id);
		initStringInfo(&job->outgoing[member->id]);
	}
	if (listener == NULL)
		td_rowcall_malformed("inbox");
	job->stream = td_stream_open(token, members);
}

static bool
has_type(const List *columns, int column, Oid type)
{
	return column >= 0 && column < list_length(columns) &&
		   getBaseType(exprType(list_nth(columns, column))) == getBaseType(type);
}

static TupleDesc
describe_result(const Job *job, List *columns)
{
	TupleDesc desc = job->row->tts_tupleDescriptor;
	int controls = list_length(columns) - TD_CONTROL_COLUMNS;
	bool fits =
		!job->shape->has_controls || (has_type(columns, controls + TD_CONTROL_TID, TIDOID) &&
									  has_type(columns, controls + TD_CONTROL_KIND, INT4OID) &&
									  has_type(columns, controls + TD_CONTROL_FAILS, BOOLOID));

	for (int i = 0; fits && i < desc->natts; i++)
	{
		int source = list_nth_int(job->shape->sources, i);

		fits = source == 0 || (!TupleDescAttr(desc, i)->attisdropped &&
							   has_type(columns, source - 1, TupleDescAttr(desc, i)->atttypid));
	}
	if (!fits)
		td_rowcall_malformed("result for a change");
	return ExecTypeFromExprList(columns);
}

/* The slice of job->row.  Without a primary index, rows stay where they are. */
static int
slice_of_row(const Job *job, int otherwise)
{
	if (job->table->nkeys == 0)
		return otherwise;

	MemoryContext caller = MemoryContextSwitchTo(job->row_context);
	uint32 hash = td_table_row_hash(job->table, job->row->tts_values, job->row->tts_isnull);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(job->row_context);
	return td_layout_slice(&job->layout, hash);
}

static TdChangeSet *
set_of(const Job *job, int slice)
{
	if (job->targets[slice].set == NULL)
		td_rowcall_malformed("slice");
	return job->targets[slice].set;
}

static void
send_outgoing(Job *job, int node)
{
	StringInfo rows = &job->outgoing[node];

	if (rows->len > 0)
		td_stream_send(job->stream, node, 0, rows->data, rows->len);
	resetStringInfo(rows);
}

static void
place_row(Job *job, bool is_arrival)
{
	int slice = slice_of_row(job, linitial_int(job->own));
	int node = job->targets[slice].server;

	if (job->targets[slice].set != NULL || !list_member_int(job->peers, node))
	{
		td_changeset_insert(set_of(job, slice), job->row, is_arrival);
		return;
	}
	pq_sendbyte(&job->outgoing[node], is_arrival);
	td_portable_put_row(&job->outgoing[node], job->codec, job->row->tts_values,
						job->row->tts_isnull);
	job->outcome.forwarded++;
	if (job->outgoing[node].len >= TD_CHUNK_BYTES)
		send_outgoing(job, node);
}

static void
report_failed_row(const Job *job)
{
	StringInfo row = makeStringInfo();

	td_portable_put_row(row, job->codec, job->row->tts_values, job->row->tts_isnull);

	char *hex = palloc0((Size) row->len * 2 + 1);

	hex_encode(row->data, row->len, hex);
	ereport(ERROR, (errcode(TD_CHANGE_FAILED_ROW),
					errmsg("new row for relation \"%s\" violates a constraint", job->table->name),
					errhint("%s", hex)));
}

static void
take_result_row(Job *job, TupleTableSlot *result)
{
	TdChangeRow given = td_changeset_read(job->shape, result, job->row);
	int slice = td_tid_slice(&given.tid);
	TdMarkKind kind = TD_MARK_DELETE;

	if (given.fails)
		report_failed_row(job);
	if (given.kind == TD_ACTION_INSERT)
	{
		place_row(job, false);
		return;
	}
	if (given.kind == TD_ACTION_UPDATE)
		kind = job->shape->keeps_key || slice_of_row(job, slice) == slice ? TD_MARK_UPDATE
																		  : TD_MARK_LEAVE;
	if (td_changeset_change(set_of(job, slice), kind, td_tid_local(given.tid), job->row) &&
		kind == TD_MARK_LEAVE)
		tuplestore_puttupleslot(job->leaving, result);
}

static void
place_leaving_rows(Job *job, TupleDesc desc)
{
	TupleTableSlot *result = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);

	for (int i = 0; i < list_length(job->own); i++)
		td_changeset_flush(set_of(job, list_nth_int(job->own, i)));
	while (tuplestore_gettupleslot(job->leaving, true, false, result))
	{
		ItemPointerData tid = td_changeset_read(job->shape, result, job->row).tid;

		CHECK_FOR_INTERRUPTS();
		if (!td_changeset_is_contended(set_of(job, td_tid_slice(&tid)), td_tid_local(tid)))
			place_row(job, true);
	}
	ExecDropSingleTupleTableSlot(result);
}

static void
apply_result(Job *job, TdRun *run, List *columns)
{
	TupleDesc desc = describe_result(job, columns);
	TupleTableSlot *result = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);

	job->leaving = tuplestore_begin_heap(false, false, work_mem);
	while (td_run_next(run, ExecClearTuple(result)))
		take_result_row(job, result);
	place_leaving_rows(job, desc);
	tuplestore_end(job->leaving);
	ExecDropSingleTupleTableSlot(result);
}

static void
apply_forwarded(Job *job)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext forwarded", ALLOCSET_DEFAULT_SIZES);
	StringInfo rows = makeStringInfo();
	TupleTableSlot *row = job->row;

	for (int i = 0; i < list_length(job->peers); i++)
	{
		send_outgoing(job, list_nth_int(job->peers, i));
		td_stream_end(job->stream, list_nth_int(job->peers, i), 0);
	}
	td_stream_flush(job->stream);
	while (td_inbox_next(listener->inbox, 0, list_length(job->peers), rows) >= 0)
	{
		for (rows->cursor = 0; rows->cursor < rows->len;)
		{
			bool is_arrival = pq_getmsgbyte(rows);
			MemoryContext caller = MemoryContextSwitchTo(context);

			ExecClearTuple(row);
			td_portable_get_row(rows, job->codec, row->tts_values, row->tts_isnull);
			MemoryContextSwitchTo(caller);
			td_changeset_insert(set_of(job, slice_of_row(job, 0)), ExecStoreVirtualTuple(row),
								is_arrival);
		}
		MemoryContextReset(context);
	}
	MemoryContextDelete(listener->context);
}

/* Lists the slices whose checks must wait for contended rows. */
static void
end_targets(Job *job, StringInfo reply)
{
	for (int i = list_length(job->own) - 1; i >= 0; i--)
	{
		int slice = list_nth_int(job->own, i);
		Target *target = &job->targets[slice];
		size_t contended = job->outcome.ncontended;
		List *containers = td_changeset_end(target->set, slice, &job->outcome);

		/* A key that stays in its slice is guarded by the old version until we commit. */
		if (!job->shape->keeps_indexes || !job->shape->keeps_key)
			td_indexcheck_note_containers(target->shard, containers);
		td_shardrow_end(target->writer);
		td_spread_close_target(target->estate, target->result);
		if (job->outcome.ncontended > contended)
		{
			pq_sendbyte(reply, slice);
			td_change_put_list(reply, containers);
		}
	}
	pq_sendbyte(reply, 0);
	if (job->outcome.ncontended == 0)
		td_shardrow_settle();
}

static void
put_outcome(StringInfo reply, const TdChangeOutcome *outcome)
{
	for (int kind = 0; kind < TD_ACTION_COUNT; kind++)
		pq_sendint64(reply, outcome->rows[kind]);
	pq_sendint64(reply, outcome->forwarded);
	for (size_t i = 0; i < outcome->ncontended; i++)
		pq_sendbytes(reply, (const char *) &outcome->contended[i], sizeof(ItemPointerData));
}

static void
serve_apply(StringInfo request, StringInfo reply)
{
	Job *job = palloc0(sizeof(Job));
	List *columns = NIL;
	TdRun *run = pq_getmsgbyte(request) ? td_dispatch_get_held(request, &columns) : NULL;

	job->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext change", ALLOCSET_DEFAULT_SIZES);
	open_shards(job, request);

	TdShardGuard guard = td_shard_enter(first_target(job)->shard);

	read_shape(job, request);
	begin_targets(job, request);
	if (job->shape->forwards)
		open_stream(job, request);
	if (run != NULL)
		apply_result(job, run, columns);
	if (job->shape->forwards)
		apply_forwarded(job);
	end_targets(job, reply);
	td_shard_leave(guard);
	put_outcome(reply, &job->outcome);
	for (int i = 0; i < list_length(job->own); i++)
		table_close(job->targets[list_nth_int(job->own, i)].shard, NoLock);
}

static void
serve_check(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), RowExclusiveLock);
	List *containers = td_change_get_list(request, T_OidList);
	TdShardGuard guard = td_shard_enter(shard);

	for (int i = 0; i < list_length(containers); i++)
	{
		const TdEntry *entry = td_directory_find(shard, list_nth_oid(containers, i));

		if (entry == NULL || entry->id != list_nth_oid(containers, i) ||
			entry->id < linitial_oid(containers))
			td_rowcall_malformed("container of a change");
	}
	td_unique_check_load(shard, containers, false);
	td_shardrow_settle();
	td_shard_leave(guard);
	table_close(shard, NoLock);
}

void
td_change_init(void)
{
	td_service_register("change.listen", serve_listen);
	td_service_register("change.apply", serve_apply);
	td_service_register("change.check", serve_check);
}
