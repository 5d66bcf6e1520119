/*
 * Both ends of the call that changes the rows of one key.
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
	TupleTableSlot *new_row;
} Job;

void
td_keyed_change(Relation shell, const EState *estate, const TdKeyedChange *change,
				TdChangeOutcome *outcome)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	int slice = td_layout_slice(placement.layout, change->hash);
	StringInfoData request;

	td_serial_read(shell, estate->es_snapshot);
	td_serial_write(shell);
	td_rowcall_request(&request, "change.keyed", &placement, slice);
	pq_sendint32(&request, change->hash);
	td_wire_put_exprs(&request, change->conditions);
	td_change_put_list(&request, change->attributes);
	td_wire_put_exprs(&request, change->values);
	td_wire_put_exprs(&request, change->violations);

	StringInfo reply =
		td_rowcall_wait(shell, td_rowcall_write(&placement, slice, &request, estate->es_output_cid,
												estate->es_snapshot));

	while (pq_getmsgbyte(reply))
		*td_changeset_add_contended(outcome, 1) = td_tid_global(slice, td_rowcall_get_tid(reply));
	outcome->rows[change->attributes ? TD_ACTION_UPDATE : TD_ACTION_DELETE] = pq_getmsgint64(reply);
	pq_getmsgend(reply);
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
change_rows(const Job *job, TdProbeKey key, StringInfo reply)
{
	TdProbe *probe = td_probe_begin(job->shard, GetActiveSnapshot(), NULL, true);
	TupleTableSlot *row = table_slot_create(job->shard, NULL);
	uint64 changed = 0;

	td_probe_start(probe, key);
	while (td_probe_next_delta(probe, row) || td_probe_next_packed(probe, row))
	{
		Verdict verdict = change_row(job, row);

		changed += verdict == VERDICT_CHANGED;
		if (verdict != VERDICT_CONTENDED)
			continue;
		pq_sendbyte(reply, true);
		td_rowcall_put_tid(reply, row->tts_tid);
	}
	pq_sendbyte(reply, false);
	pq_sendint64(reply, changed);
	ExecDropSingleTupleTableSlot(row);
	td_probe_end(probe);
}

static void
serve_keyed(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), RowExclusiveLock);
	TupleDesc desc = RelationGetDescr(shard);
	TdProbeKey key = {.hash = pq_getmsgint(request, 4)};
	Job job = {shard, td_shardrow_begin(shard), CreateStandaloneExprContext()};
	List *conditions = td_wire_get_conditions(request, desc);

	if (td_table_get(shard)->index_kind != TD_INDEX_PRIMARY)
		td_rowcall_malformed("key");
	job.conditions = ExecInitQual(conditions, NULL);
	job.attributes = td_change_get_list(request, T_IntList);
	job.values = read_values(&job, request);
	job.violations = ExecInitExprList(td_wire_get_conditions(request, desc), NULL);
	job.new_row = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	job.writer->keeps_key = true;
	key.partitions = td_eliminate_by_quals(td_table_get(shard), conditions, 1, job.econtext);
	change_rows(&job, key, reply);
	if (job.writer->unsettled)
		td_shardrow_settle();
	ExecDropSingleTupleTableSlot(job.new_row);
	FreeExprContext(job.econtext, true);
	td_shardrow_end(job.writer);
	table_close(shard, NoLock);
}

void
td_keyed_init(void)
{
	td_service_register("change.keyed", serve_keyed);
}
