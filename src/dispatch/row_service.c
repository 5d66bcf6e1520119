/*
 * The node's handlers for single rows, and both ends of their verdicts and outcomes.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/catalog/table.h"
#include "src/store/tid.h"
#include "src/bynet/service.h"
#include "src/txn/twin.h"
#include "src/write/unique.h"
#include "src/dispatch/index_key.h"
#include "src/dispatch/row_service.h"
#include "src/dispatch/row_shard.h"

#define OUTCOME_REINDEXED 1
#define OUTCOME_UNSETTLED 2
#define OUTCOME_SPECULATIVE 4

void
td_rowservice_put_oids(StringInfo message, const List *oids)
{
	ListCell *cell;

	pq_sendint16(message, list_length(oids));
	foreach(cell, oids)
		pq_sendint32(message, lfirst_oid(cell));
}

static List *
get_oids(StringInfo message)
{
	List *oids = NIL;

	for (int count = (int) pq_getmsgint(message, 2); count > 0; count--)
		oids = lappend_oid(oids, pq_getmsgint(message, 4));
	return oids;
}

static int
get_choice(StringInfo message, int highest, const char *what)
{
	int choice = pq_getmsgbyte(message);

	if (choice > highest)
		td_rowcall_malformed(what);
	return choice;
}

/* The successor of a row that has left its slice is not known, so the row stands for it. */
static void
put_verdict(StringInfo message, TM_Result result, ItemPointerData tid, LockTupleMode mode,
			const TM_FailureData *failure)
{
	ItemPointerData next = failure->ctid;
	bool has_left = (result == TM_Updated || result == TM_Deleted) &&
					ItemPointerIndicatesMovedPartitions(&next);
	bool has_next =
		result != TM_Ok && ItemPointerIsValid(&next) && !ItemPointerIndicatesMovedPartitions(&next);

	pq_sendbyte(message, result);
	td_rowcall_put_tid(message, tid);
	pq_sendbyte(message, has_left);
	pq_sendbyte(message, mode);
	pq_sendbyte(message, failure->traversed);
	td_rowcall_put_tid(message, has_next ? next : tid);
	pq_sendint32(message,
				 result == TM_SelfModified ? td_twin_pe_command(failure->cmax) : InvalidCommandId);
}

TdRowVerdict
td_rowservice_get_verdict(StringInfo message, int slice)
{
	TdRowVerdict verdict = {.result = get_choice(message, TM_WouldBlock, "result")};

	verdict.tid = td_tid_global(slice, td_rowcall_get_tid(message));
	verdict.has_left = pq_getmsgbyte(message) != 0;
	verdict.mode = get_choice(message, LockTupleExclusive, "lock mode");
	verdict.failure.traversed = pq_getmsgbyte(message) != 0;
	verdict.failure.ctid = td_tid_global(slice, td_rowcall_get_tid(message));
	verdict.failure.cmax = pq_getmsgint(message, 4);
	if (verdict.result == TM_SelfModified)
		verdict.failure.xmax = GetCurrentTransactionId();
	return verdict;
}

static void
put_outcome(StringInfo message, const TdShardWriter *writer, bool speculative)
{
	pq_sendbyte(message, (writer->reindexed ? OUTCOME_REINDEXED : 0) |
							 (writer->unsettled ? OUTCOME_UNSETTLED : 0) |
							 (speculative ? OUTCOME_SPECULATIVE : 0));
	td_rowservice_put_oids(message, writer->conflicts);
	td_rowservice_put_oids(message, writer->kept);
}

TdRowOutcome
td_rowservice_get_outcome(StringInfo message)
{
	int flags = pq_getmsgbyte(message);
	TdRowOutcome outcome = {.reindexed = (flags & OUTCOME_REINDEXED) != 0,
							.unsettled = (flags & OUTCOME_UNSETTLED) != 0,
							.speculative = (flags & OUTCOME_SPECULATIVE) != 0};

	outcome.conflicts = get_oids(message);
	outcome.kept = get_oids(message);
	return outcome;
}

static TdShardWriter *
begin_writer(StringInfo request, LOCKMODE lock)
{
	TdShardWriter *writer = td_shardrow_begin(td_shard_open(td_shard_get(request), lock));

	writer->caller_checks = true;
	return writer;
}

static void
end_writer(TdShardWriter *writer)
{
	Relation shard = writer->shard;

	td_shardrow_end(writer);
	table_close(shard, NoLock);
}

static int
get_flags(StringInfo request, TdShardWriter *writer)
{
	int flags = pq_getmsgbyte(request);

	writer->crosscheck = flags & TD_CHANGE_CROSSCHECK ? GetActiveSnapshot() : NULL;
	writer->no_wait = (flags & TD_CHANGE_NO_WAIT) != 0;
	writer->keeps_key = (flags & TD_CHANGE_KEEPS_KEY) != 0;
	return flags;
}

static ItemPointerData
get_target(StringInfo request, const TdShardWriter *writer)
{
	ItemPointerData tid = td_rowcall_get_tid(request);

	td_shardrow_require(writer->shard, tid);
	return tid;
}

static void
get_values(StringInfo request, const TdPortableRow *codec, TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	td_portable_get_row(request, codec, slot->tts_values, slot->tts_isnull);
	ExecStoreVirtualTuple(slot);
}

static TdPortableRow *
codec_of(const TupleTableSlot *slot)
{
	return td_portable_row(slot->tts_tupleDescriptor);
}

static void
put_head(StringInfo reply, TupleTableSlot *slot)
{
	TdRowHead head = td_rowcall_head(slot, true);

	td_rowcall_put_head(reply, &head);
}

static void
put_row(StringInfo reply, TupleTableSlot *slot, bool with_values)
{
	TdRowHead head = td_rowcall_head(slot, with_values);
	bool nulls[MaxHeapAttributeNumber];

	if (with_values)
		slot_getallattrs(slot);
	else
		memset(nulls, true, slot->tts_tupleDescriptor->natts);
	td_rowcall_put_row(reply, &head, codec_of(slot), slot->tts_values,
					   with_values ? slot->tts_isnull : nulls);
}

/* Returns whether the row is still speculative. */
static bool
insert_row(TdShardWriter *writer, int flags, uint32 token)
{
	if (!(flags & TD_CHANGE_SPECULATIVE))
	{
		(flags & TD_CHANGE_MOVES ? td_shardrow_arrive : td_shardrow_insert)(writer, writer->slot);
		return false;
	}
	td_shardrow_speculate(writer, token);
	if (!(flags & TD_CHANGE_CONCLUDES) || writer->conflicts != NIL)
		return true;
	td_shardrow_conclude(writer, token, true);
	return false;
}

static void
serve_insert(StringInfo request, StringInfo reply)
{
	TdShardWriter *writer = begin_writer(request, RowExclusiveLock);
	const TdPortableRow *codec = codec_of(writer->slot);
	int flags = get_flags(request, writer);
	uint32 token = pq_getmsgint(request, 4);
	bool speculative = false;

	writer->withheld = get_oids(request);

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext new row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	while (request->cursor < request->len && !speculative)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);
		get_values(request, codec, writer->slot);
		speculative = insert_row(writer, flags, token);
		if (flags & TD_CHANGE_HEADS)
			put_head(reply, writer->slot);
	}
	MemoryContextSwitchTo(caller);
	put_outcome(reply, writer, speculative);
	end_writer(writer);
}

static void
fetch_own_row(StringInfo request, TdShardWriter *writer)
{
	ItemPointerData tid = td_rowcall_get_tid(request);

	if (!td_shardrow_fetch(writer->shard, tid, SnapshotAny, writer->slot) ||
		!td_rowcall_head(writer->slot, true).own)
		td_rowcall_malformed("TID");
}

static void
serve_conclude(StringInfo request, StringInfo reply)
{
	TdShardWriter *writer = begin_writer(request, RowExclusiveLock);

	fetch_own_row(request, writer);

	uint32 token = pq_getmsgint(request, 4);

	if (!HeapTupleHeaderIsSpeculative(ExecFetchSlotHeapTuple(writer->slot, false, NULL)->t_data))
		td_rowcall_malformed("TID");
	td_shardrow_conclude(writer, token, pq_getmsgbyte(request) != 0);
	end_writer(writer);
}

static void
serve_admit(StringInfo request, StringInfo reply)
{
	TdShardWriter *writer = begin_writer(request, RowExclusiveLock);

	fetch_own_row(request, writer);
	td_shardrow_admit(writer, pq_getmsgint(request, 4));
	end_writer(writer);
}

static void
serve_update(StringInfo request, StringInfo reply)
{
	TdShardWriter *writer = begin_writer(request, RowExclusiveLock);
	ItemPointerData tid = get_target(request, writer);

	get_flags(request, writer);
	writer->withheld = get_oids(request);
	get_values(request, codec_of(writer->slot), writer->slot);

	TM_Result result = td_shardrow_update(writer, &tid, writer->slot);

	put_verdict(reply, result, tid, writer->lock_mode, &writer->failure);
	if (result == TM_Ok)
	{
		put_head(reply, writer->slot);
		put_outcome(reply, writer, false);
	}
	end_writer(writer);
}

static void
serve_delete(StringInfo request, StringInfo reply)
{
	TdShardWriter *writer = begin_writer(request, RowExclusiveLock);
	ItemPointerData tid = get_target(request, writer);
	int flags = get_flags(request, writer);
	TM_Result result = td_shardrow_delete(writer, &tid, (flags & TD_CHANGE_MOVES) != 0);

	put_verdict(reply, result, tid, writer->lock_mode, &writer->failure);
	end_writer(writer);
}

static void
serve_lock(StringInfo request, StringInfo reply)
{
	TdShardWriter *writer = begin_writer(request, RowShareLock);
	ItemPointerData tid = get_target(request, writer);
	LockTupleMode mode = get_choice(request, LockTupleExclusive, "lock mode");
	LockWaitPolicy wait = get_choice(request, LockWaitError, "wait policy");
	TM_Result result =
		table_tuple_lock(writer->shard, &tid, GetActiveSnapshot(), writer->slot, td_twin_command(),
						 mode, wait, (uint8) pq_getmsgbyte(request), &writer->failure);

	put_verdict(reply, result, tid, mode, &writer->failure);
	if ((result == TM_Ok || result == TM_Invisible) && !TTS_EMPTY(writer->slot))
		put_row(reply, writer->slot, true);
	end_writer(writer);
}

static void
serve_exists(StringInfo request, StringInfo reply)
{
	TdShardWriter *writer = begin_writer(request, RowExclusiveLock);
	int flags = get_flags(request, writer);

	get_values(request, codec_of(writer->slot), writer->slot);
	if (!td_table_checks_duplicates(td_table_get(writer->shard)))
		td_rowcall_malformed("search for a duplicate");
	pq_sendbyte(reply,
				td_unique_row_exists(writer->shard, writer->slot,
									 (flags & TD_CHANGE_IDENTICAL) != 0, writer->crosscheck));
	end_writer(writer);
}

static void
serve_release(StringInfo request, StringInfo reply)
{
	(void) td_shard_get(request);
	td_unique_row_release();
}

static void
serve_settle(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), RowExclusiveLock);

	td_unique_settle_command(RelationGetRelid(shard));
	table_close(shard, NoLock);
}

static bool
fetch_from_chain(Relation shard, ItemPointerData tid, Snapshot snapshot, TupleTableSlot *slot)
{
	IndexFetchTableData *fetch = table_index_fetch_begin(shard);
	bool call_again = false;
	bool found = table_index_fetch_tuple(fetch, &tid, snapshot, slot, &call_again, NULL);

	table_index_fetch_end(fetch);
	return found;
}

static bool
fetch_latest(Relation shard, ItemPointerData tid, Snapshot snapshot, TupleTableSlot *slot)
{
	TableScanDesc versions = table_beginscan_tid(shard, snapshot);

	if (table_tuple_tid_valid(versions, &tid))
		table_tuple_get_latest_tid(versions, &tid);
	table_endscan(versions);
	return td_shardrow_fetch(shard, tid, snapshot, slot);
}

static bool
fetch(Relation shard, TdFetchKind kind, ItemPointerData tid, Snapshot snapshot,
	  TupleTableSlot *slot)
{
	switch (kind)
	{
		case TD_FETCH_VERSION:
			return td_shardrow_fetch(shard, tid, snapshot, slot);
		case TD_FETCH_CHAIN:
			return fetch_from_chain(shard, tid, snapshot, slot);
		case TD_FETCH_LATEST:
			return fetch_latest(shard, tid, snapshot, slot);
		case TD_FETCH_VISIBLE:
			return td_shardrow_fetch(shard, tid, SnapshotAny, slot) &&
				   table_tuple_satisfies_snapshot(shard, slot, snapshot);
	}
	pg_unreachable();
}

static void
serve_fetch(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessShareLock);
	ItemPointerData tid = td_rowcall_get_tid(request);
	TdFetchKind kind = get_choice(request, TD_FETCH_VISIBLE, "kind of fetch");
	SnapshotData dirty;
	Snapshot snapshot = td_rowcall_get_snapshot(request, &dirty);
	TupleTableSlot *slot = table_slot_create(shard, NULL);
	TdRowWait unused;
	bool found;

	do
		found = fetch(shard, kind, tid, snapshot, slot);
	while (found && snapshot == &dirty && td_indexkey_wait(shard, tid, &dirty, true, &unused));
	if (found)
		put_row(reply, slot, kind == TD_FETCH_VERSION || kind == TD_FETCH_CHAIN);
	ExecDropSingleTupleTableSlot(slot);
	table_close(shard, NoLock);
}

void
td_rowservice_init(void)
{
	td_service_register("row.insert", serve_insert);
	td_service_register("row.conclude", serve_conclude);
	td_service_register("row.admit", serve_admit);
	td_service_register("row.update", serve_update);
	td_service_register("row.delete", serve_delete);
	td_service_register("row.lock", serve_lock);
	td_service_register("row.exists", serve_exists);
	td_service_register("row.release", serve_release);
	td_service_register("row.settle", serve_settle);
	td_service_register("row.fetch", serve_fetch);
}
