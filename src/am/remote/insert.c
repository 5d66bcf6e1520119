/*
 * Inserting rows into a shell.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "pgstat.h"
#include "utils/datum.h"

#include "src/catalog/table.h"
#include "src/store/tid.h"
#include "src/txn/serial.h"
#include "src/write/unique.h"
#include "src/am/callbacks.h"
#include "src/am/remote/forward.h"
#include "src/am/remote/statement.h"

/* Rows without a primary index go to one slice after another, this many at a time. */
#define SPREAD_ROWS 16

static struct
{
	bool started;
	uint32 turn;
	int rows;
	TimestampTz transaction;
} spread;

/* The speculative insertion that waits for its second call, if it has a TID. */
static struct
{
	ItemPointerData tid;
	CommandId cid;
} speculation;

static uint32
hash_values(const TupleTableSlot *row)
{
	uint32 hash = 0;

	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		const FormData_pg_attribute *column = TupleDescAttr(row->tts_tupleDescriptor, i);

		if (!row->tts_isnull[i])
			hash += datum_image_hash(row->tts_values[i], column->attbyval, column->attlen);
	}
	return hash;
}

/* A session's first row chooses where it starts, so that short sessions spread their rows too. */
static int
next_slice(const TdLayout *layout, const TupleTableSlot *row)
{
	if (!spread.started)
		spread.turn = hash_values(row);
	if (spread.rows == SPREAD_ROWS || spread.transaction != GetCurrentTransactionStartTimestamp())
	{
		spread.turn++;
		spread.rows = 0;
	}
	spread.started = true;
	spread.transaction = GetCurrentTransactionStartTimestamp();
	spread.rows++;
	return layout->slices[spread.turn % layout->nslices];
}

int
td_forward_slice_of(Relation shell, const TdPlacement *placement, TupleTableSlot *row)
{
	const TdTable *table = td_table_get(shell);

	slot_getallattrs(row);
	if (table->nkeys == 0)
		return next_slice(placement->layout, row);
	return td_layout_slice(placement->layout,
						   td_table_row_hash(table, row->tts_values, row->tts_isnull));
}

void
td_forward_request_insert(StringInfo request, const TdPlacement *placement, int slice, int flags,
						  uint32 token, const List *withheld)
{
	td_rowcall_request(request, "row.insert", placement, slice);
	pq_sendbyte(request, flags);
	pq_sendint32(request, token);
	td_rowservice_put_oids(request, withheld);
}

TdRemoteRow
td_forward_put_values(StringInfo request, const TdPortableRow *codec, TupleTableSlot *slot)
{
	int start = request->len;

	slot_getallattrs(slot);
	td_portable_put_row(request, codec, slot->tts_values, slot->tts_isnull);

	int length = request->len - start;

	return (TdRemoteRow){.values = memcpy(palloc(length), request->data + start, length),
						 .length = length};
}

/* As after heap's insertion, the slot holds a tuple with system columns, for RETURNING. */
void
td_forward_written(Relation shell, TupleTableSlot *slot, const TdRemoteRow *row)
{
	if (TTS_IS_BUFFERTUPLE(slot) || TTS_IS_HEAPTUPLE(slot))
		td_rowcall_stamp(ExecFetchSlotHeapTuple(slot, true, NULL), shell, &row->head);
	slot->tts_tid = row->head.tid;
	slot->tts_tableOid = RelationGetRelid(shell);
	if (shell->trigdesc != NULL)
		td_statement_remember(shell, row, true);
}

TdRowOutcome
td_forward_insert(Relation shell, TupleTableSlot *slot, CommandId cid, int flags, uint32 token)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	TdShellIndexes indexes = td_forward_prepare_indexes(shell);
	int slice = td_forward_slice_of(shell, &placement, slot);
	StringInfoData request;

	if (indexes.withheld == NIL && !indexes.has_exclusion)
		flags |= TD_CHANGE_CONCLUDES;
	td_forward_request_insert(&request, &placement, slice, flags | TD_CHANGE_HEADS, token,
							  indexes.withheld);

	TdRemoteRow row =
		td_forward_put_values(&request, td_portable_row(slot->tts_tupleDescriptor), slot);
	StringInfo reply =
		td_rowcall_wait(shell, td_rowcall_write(&placement, slice, &request, cid, NULL));

	row.head = td_rowcall_get_head(reply, slice);

	TdRowOutcome outcome = td_rowservice_get_outcome(reply);

	td_forward_written(shell, slot, &row);
	td_forward_announce_row(shell, row.head.tid, &outcome);
	if (!outcome.speculative)
		td_statement_hold_ended(shell);
	if (outcome.unsettled)
		td_statement_settle_later(shell, slice, cid);
	return outcome;
}

static void
insert_row(Relation rel, TupleTableSlot *slot, CommandId cid, int options, BulkInsertState bulk)
{
	if (!td_placement_is_shell(rel))
	{
		td_forward_local.tuple_insert(rel, slot, cid, options, bulk);
		return;
	}
	if (td_rewrite_add(rel, slot, cid, options))
		return;
	td_serial_write(rel);

	MemoryContext caller = td_forward_enter();

	if (!td_statement_defer_row(rel, slot, cid))
		td_forward_insert(rel, slot, cid, 0, 0);
	td_forward_leave(caller);
	pgstat_count_heap_insert(rel, 1);
}

static void
insert_rows_of_shell(Relation shell, TupleTableSlot **slots, int count, CommandId cid)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	List *withheld = td_forward_prepare_indexes(shell).withheld;
	const TdPortableRow *codec = td_portable_row(RelationGetDescr(shell));
	StringInfo messages[TD_MAX_NODES + 1] = {NULL};
	TdCall *calls[TD_MAX_NODES + 1];
	TdRemoteRow *rows = palloc(count * sizeof(TdRemoteRow));
	int *slices = palloc(count * sizeof(int));

	for (int i = 0; i < count; i++)
	{
		int slice = slices[i] = td_forward_slice_of(shell, &placement, slots[i]);

		if (messages[slice] == NULL)
		{
			messages[slice] = palloc(sizeof(StringInfoData));
			td_forward_request_insert(messages[slice], &placement, slice, TD_CHANGE_HEADS, 0,
									  withheld);
		}
		rows[i] = td_forward_put_values(messages[slice], codec, slots[i]);
	}
	for (int slice = 1; slice <= TD_MAX_NODES; slice++)
		calls[slice] = messages[slice]
						   ? td_rowcall_write(&placement, slice, messages[slice], cid, NULL)
						   : NULL;
	for (int slice = 1; slice <= TD_MAX_NODES; slice++)
		if (calls[slice] != NULL)
			messages[slice] = td_rowcall_wait(shell, calls[slice]);
	for (int i = 0; i < count; i++)
	{
		rows[i].head = td_rowcall_get_head(messages[slices[i]], slices[i]);
		td_forward_written(shell, slots[i], &rows[i]);
	}
}

static void
insert_rows(Relation rel, TupleTableSlot **slots, int count, CommandId cid, int options,
			BulkInsertState bulk)
{
	if (!td_placement_is_shell(rel))
	{
		td_forward_local.multi_insert(rel, slots, count, cid, options, bulk);
		return;
	}
	td_serial_write(rel);

	MemoryContext caller = td_forward_enter();

	insert_rows_of_shell(rel, slots, count, cid);
	td_forward_leave(caller);
	pgstat_count_heap_insert(rel, count);
}

static void
insert_speculative(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
				   BulkInsertState bulk, uint32 token)
{
	if (!td_placement_is_shell(rel))
	{
		td_forward_local.tuple_insert_speculative(rel, slot, cid, options, bulk, token);
		return;
	}
	td_serial_write(rel);

	MemoryContext caller = td_forward_enter();

	if (td_forward_insert(rel, slot, cid, TD_CHANGE_SPECULATIVE, token).speculative)
		speculation.tid = slot->tts_tid;
	else
		ItemPointerSetInvalid(&speculation.tid);
	speculation.cid = cid;
	td_forward_leave(caller);
}

static void
conclude(Relation shell, uint32 token, bool succeeded)
{
	MemoryContext caller = td_forward_enter();
	TdPlacement placement = td_placement_get(shell, NULL);
	int slice = td_tid_slice(&speculation.tid);
	StringInfoData request;

	td_rowcall_request(&request, "row.conclude", &placement, slice);
	td_rowcall_put_tid(&request, speculation.tid);
	pq_sendint32(&request, token);
	pq_sendbyte(&request, succeeded);
	td_rowcall_wait(shell, td_rowcall_write(&placement, slice, &request, speculation.cid, NULL));
	td_forward_leave(caller);
}

static void
complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token, bool succeeded)
{
	if (!td_placement_is_shell(rel))
	{
		td_forward_local.tuple_complete_speculative(rel, slot, token, succeeded);
		return;
	}
	if (ItemPointerIsValid(&speculation.tid))
		conclude(rel, token, succeeded);
	else if (!succeeded)
		elog(ERROR, "a row of table \"%s\" that had no conflict cannot be taken back",
			 RelationGetRelationName(rel));
	if (succeeded)
	{
		td_statement_hold_ended(rel);
		pgstat_count_heap_insert(rel, 1);
	}
	else
		td_statement_forget(rel, slot->tts_tid);
}

static bool
row_exists(Relation shell, TupleTableSlot *slot, bool identical, Snapshot snapshot)
{
	MemoryContext caller = td_forward_enter();
	TdPlacement placement = td_placement_get(shell, snapshot);
	int slice = td_forward_slice_of(shell, &placement, slot);
	StringInfoData request;

	td_statement_hold_at(shell, slice);
	td_rowcall_request(&request, "row.exists", &placement, slice);
	pq_sendbyte(&request,
				(identical ? TD_CHANGE_IDENTICAL : 0) | (snapshot ? TD_CHANGE_CROSSCHECK : 0));
	td_forward_put_values(&request, td_portable_row(slot->tts_tupleDescriptor), slot);

	bool exists = pq_getmsgbyte(td_rowcall_wait(
		shell, td_rowcall_write(&placement, slice, &request, GetCurrentCommandId(true), snapshot)));

	if (exists)
		td_statement_hold_ended(shell);
	if (exists && snapshot)
		td_serial_read(shell, snapshot);
	td_forward_leave(caller);
	return exists;
}

void
td_forward_inserts(TableAmRoutine *routine)
{
	routine->tuple_insert = insert_row;
	routine->multi_insert = insert_rows;
	routine->tuple_insert_speculative = insert_speculative;
	routine->tuple_complete_speculative = complete_speculative;
	td_unique_shell_row_exists = row_exists;
}
