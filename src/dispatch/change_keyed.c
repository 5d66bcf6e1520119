/*
 * Both ends of the calls that change rows by key or by TID.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "src/store/claim.h"
#include "src/store/probe.h"
#include "src/step/wire.h"
#include "src/bynet/service.h"
#include "src/txn/serial.h"
#include "src/txn/twin.h"
#include "src/dispatch/change_keyed.h"
#include "src/dispatch/change_remote.h"
#include "src/dispatch/change_set.h"
#include "src/dispatch/row_call.h"

#define BATCH_ROWS 4096

typedef enum Verdict
{
	VERDICT_PASSED_OVER,
	VERDICT_CHANGED,
	VERDICT_CONTENDED
} Verdict;

typedef struct Job
{
	Relation shard;
	TdShardWriter *writer;
	ExprContext *econtext;
	ExprState *conditions;
	List *attributes;
	List *values;	  /* ExprState */
	List *violations; /* the same */
	TupleTableSlot *row;
	TupleTableSlot *new_row;
	uint64 changed;
} Job;

static void
begin_request(StringInfo request, const char *service, const TdPlacement *placement, int slice,
			  const TdKeyedChange *change)
{
	td_rowcall_request(request, service, placement, slice);
	td_wire_put_exprs(request, change->conditions);
	td_change_put_list(request, change->attributes);
	td_wire_put_exprs(request, change->values);
	td_wire_put_exprs(request, change->violations);
}

static void
take_outcome(StringInfo reply, int slice, const TdKeyedChange *change, TdChangeOutcome *outcome)
{
	while (pq_getmsgbyte(reply))
		*td_changeset_add_contended(outcome, 1) = td_tid_global(slice, td_rowcall_get_tid(reply));
	outcome->rows[change->attributes ? TD_ACTION_UPDATE : TD_ACTION_DELETE] +=
		pq_getmsgint64(reply);
	pq_getmsgend(reply);
}

void
td_keyed_change(Relation shell, const EState *estate, const TdKeyedChange *change, uint32 hash,
				TdChangeOutcome *outcome)
{
	TdPlacement placement = td_placement_get(shell, estate->es_snapshot);
	int slice = td_layout_slice(placement.layout, hash);
	StringInfoData request;

	td_serial_read(shell, estate->es_snapshot);
	td_serial_write(shell);
	begin_request(&request, "change.keyed", &placement, slice, change);
	pq_sendint32(&request, hash);

	TdCall *call =
		td_rowcall_write(&placement, slice, &request, estate->es_output_cid, estate->es_snapshot);

	take_outcome(td_rowcall_wait(shell, call), slice, change, outcome);
	td_change_settle_outcome(shell, outcome);
}

/* One slice after another, so that statements which want the same rows queue for the first. */
void
td_keyed_change_rows(Relation shell, const EState *estate, const TdKeyedChange *change,
					 const ItemPointerData *tids, size_t count, TdChangeOutcome *outcome)
{
	TdPlacement placement = td_placement_get(shell, estate->es_snapshot);

	for (int i = 0; i < placement.layout->nslices; i++)
		for (size_t next = 0; next < count;)
		{
			int slice = placement.layout->slices[i];
			StringInfoData request;
			int rows = 0;

			begin_request(&request, "change.rows", &placement, slice, change);
			for (; next < count && rows < BATCH_ROWS; next++)
				if (td_tid_slice(&tids[next]) == slice)
				{
					td_rowcall_put_tid(&request, tids[next]);
					rows++;
				}
			if (rows == 0)
				break;

			TdCall *call = td_rowcall_write(&placement, slice, &request, estate->es_output_cid,
											estate->es_snapshot);

			take_outcome(td_rowcall_wait(shell, call), slice, change, outcome);
		}
	td_change_settle_outcome(shell, outcome);
}

static List *
read_values(const Job *job, StringInfo request)
{
	TupleDesc desc = RelationGetDescr(job->shard);
	List *values = td_wire_get_exprs(request, desc);
	bool fits = list_length(values) == list_length(job->attributes);

	for (int i = 0; fits && i < list_length(values); i++)
	{
		int attnum = list_nth_int(job->attributes, i);

		fits = attnum >= 1 && attnum <= desc->natts &&
			   !TupleDescAttr(desc, attnum - 1)->attisdropped &&
			   getBaseType(exprType(list_nth(values, i))) ==
				   getBaseType(TupleDescAttr(desc, attnum - 1)->atttypid);
	}
	if (!fits)
		td_rowcall_malformed("assignment");
	return ExecInitExprList(values, NULL);
}

/* Returns false if the new row violates a constraint. */
static bool
compute_new_row(const Job *job, TupleTableSlot *old_row)
{
	TupleTableSlot *row = ExecClearTuple(job->new_row);
	int count = row->tts_tupleDescriptor->natts;
	bool isnull;

	slot_getallattrs(old_row);
	memcpy(row->tts_values, old_row->tts_values, sizeof(Datum) * count);
	memcpy(row->tts_isnull, old_row->tts_isnull, sizeof(bool) * count);
	for (int i = 0; i < count; i++)
		row->tts_isnull[i] |= TupleDescAttr(row->tts_tupleDescriptor, i)->attisdropped;
	for (int i = 0; i < list_length(job->values); i++)
	{
		int index = list_nth_int(job->attributes, i) - 1;

		row->tts_values[index] = ExecEvalExprSwitchContext(list_nth(job->values, i), job->econtext,
														   &row->tts_isnull[index]);
	}
	job->econtext->ecxt_scantuple = ExecStoreVirtualTuple(row);
	for (int i = 0; i < list_length(job->violations); i++)
		if (DatumGetBool(
				ExecEvalExprSwitchContext(list_nth(job->violations, i), job->econtext, &isnull)) &&
			!isnull)
			return false;
	return true;
}

static Verdict
change_row(const Job *job, TupleTableSlot *row)
{
	TdShardWriter *writer = job->writer;
	ItemPointerData tid = row->tts_tid;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		job->econtext->ecxt_scantuple = row;
		if (!ExecQualAndReset(job->conditions, job->econtext))
			return VERDICT_PASSED_OVER;
		if (job->attributes != NIL && !compute_new_row(job, row))
			return VERDICT_CONTENDED;

		TM_Result result = job->attributes != NIL ? td_shardrow_update(writer, &tid, job->new_row)
												  : td_shardrow_delete(writer, &tid, false);

		if (result == TM_Ok)
			return VERDICT_CHANGED;
		if (td_twin_isolation() >= XACT_REPEATABLE_READ)
			return VERDICT_CONTENDED;
		if (result == TM_Updated)
			result = table_tuple_lock(job->shard, &tid, GetActiveSnapshot(), writer->slot,
									  td_twin_command(), writer->lock_mode, LockWaitBlock,
									  TUPLE_LOCK_FLAG_FIND_LAST_VERSION | TD_LOCK_STOPS_AT_LEAVING,
									  &writer->failure);
		if (result == TM_Deleted && !ItemPointerIndicatesMovedPartitions(&writer->failure.ctid))
			return VERDICT_PASSED_OVER;
		if (result != TM_Ok)
			return VERDICT_CONTENDED;
		row = writer->slot;
	}
}

static void
take_row(Job *job, StringInfo reply)
{
	Verdict verdict = change_row(job, job->row);

	job->changed += verdict == VERDICT_CHANGED;
	if (verdict == VERDICT_CONTENDED)
	{
		pq_sendbyte(reply, true);
		td_rowcall_put_tid(reply, job->row->tts_tid);
	}
}

static Job
begin_job(StringInfo request, List **conditions)
{
	Relation shard = td_shard_open(td_shard_get(request), RowExclusiveLock);
	TupleDesc desc = RelationGetDescr(shard);
	Job job = {shard, td_shardrow_begin(shard), CreateStandaloneExprContext()};

	*conditions = td_wire_get_conditions(request, desc);
	job.conditions = ExecInitQual(*conditions, NULL);
	job.attributes = td_change_get_list(request, T_IntList);
	job.values = read_values(&job, request);
	job.violations = ExecInitExprList(td_wire_get_conditions(request, desc), NULL);
	job.row = table_slot_create(shard, NULL);
	job.new_row = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	job.writer->keeps_key = true;
	return job;
}

static void
end_job(const Job *job, StringInfo reply)
{
	pq_sendbyte(reply, false);
	pq_sendint64(reply, job->changed);
	ExecDropSingleTupleTableSlot(job->row);
	ExecDropSingleTupleTableSlot(job->new_row);
	FreeExprContext(job->econtext, true);
	td_shardrow_end(job->writer);
	table_close(job->shard, NoLock);
}

static void
serve_keyed(StringInfo request, StringInfo reply)
{
	List *conditions;
	Job job = begin_job(request, &conditions);
	const TdTable *table = td_table_get(job.shard);

	if (table->index_kind != TD_INDEX_PRIMARY)
		td_rowcall_malformed("key");

	TdProbe *probe = td_probe_begin(job.shard, GetActiveSnapshot(), NULL, true);

	td_probe_start(probe, (TdProbeKey){pq_getmsgint(request, 4),
									   td_eliminate_by_quals(table, conditions, 1, job.econtext)});
	while (td_probe_next_delta(probe, job.row) || td_probe_next_packed(probe, job.row))
		take_row(&job, reply);
	ExecClearTuple(job.row);
	td_probe_end(probe);
	if (job.writer->unsettled)
		td_shardrow_settle();
	end_job(&job, reply);
}

static void
serve_rows(StringInfo request, StringInfo reply)
{
	List *conditions;
	Job job = begin_job(request, &conditions);

	while (request->cursor < request->len)
		if (td_shardrow_fetch(job.shard, td_rowcall_get_tid(request), GetActiveSnapshot(), job.row))
			take_row(&job, reply);
	end_job(&job, reply);
}

void
td_keyed_init(void)
{
	td_service_register("change.keyed", serve_keyed);
	td_service_register("change.rows", serve_rows);
}
