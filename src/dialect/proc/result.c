/*
 * Cursors and the queue of result sets.
 */
#include "postgres.h"

#include "access/printtup.h"
#include "access/xact.h"
#include "executor/tstoreReceiver.h"
#include "fmgr.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "src/base/errors.h"
#include "src/dialect/proc/result.h"

typedef struct Receiver
{
	DestReceiver base;
	DestReceiver *store;
	TdResult *cursor;
} Receiver;

/* Both are in TopTransactionContext.  A queued cursor is not among the open ones. */
static List *open_cursors;
static List *queue;
static int last_handle;

static List *
append(List *list, TdResult *cursor)
{
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);

	list = lappend(list, cursor);
	MemoryContextSwitchTo(outer);
	return list;
}

/* Closing a cursor may write to a file, so it cannot be done during the abort itself. */
static void
close_abandoned(void)
{
	for (int i = list_length(open_cursors) - 1; i >= 0; i--)
		if (((TdResult *) list_nth(open_cursors, i))->abandoned)
			td_result_close(list_nth(open_cursors, i));
}

TdResult *
td_result_create(void)
{
	close_abandoned();
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "tdext cursor", ALLOCSET_DEFAULT_SIZES);
	TdResult *cursor = MemoryContextAllocZero(context, sizeof(TdResult));

	last_handle = last_handle % PG_INT32_MAX + 1;
	cursor->handle = last_handle;
	cursor->context = context;
	cursor->created_in = GetCurrentSubTransactionId();
	open_cursors = append(open_cursors, cursor);
	return cursor;
}

void
td_result_close(TdResult *cursor)
{
	open_cursors = list_delete_ptr(open_cursors, cursor);
	if (cursor->rows)
		tuplestore_end(cursor->rows);

	Portal portal = cursor->portal ? GetPortalByName(cursor->portal) : NULL;

	if (portal)
		PortalDrop(portal, false);
	MemoryContextDelete(cursor->context);
}

/* The rows must outlive the subtransaction that reads them, and the tables that they come from. */
static void
create_store(TdResult *cursor, TupleDesc desc)
{
	MemoryContext outer = MemoryContextSwitchTo(cursor->context);
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = TopTransactionResourceOwner;
	cursor->desc = CreateTupleDescCopy(desc);
	cursor->rows = tuplestore_begin_heap(true, false, work_mem);
	cursor->current = MakeSingleTupleTableSlot(cursor->desc, &TTSOpsMinimalTuple);
	CurrentResourceOwner = owner;
	MemoryContextSwitchTo(outer);
}

static void
start_receiving(DestReceiver *self, int operation, TupleDesc desc)
{
	Receiver *receiver = (Receiver *) self;
	TdResult *cursor = receiver->cursor;

	if (!cursor->rows)
		create_store(cursor, desc);
	else if (cursor->portal)
		tuplestore_clear(cursor->rows);
	else
		elog(ERROR, "a statement returned a second set of rows");
	receiver->store = CreateDestReceiver(DestTuplestore);
	SetTuplestoreDestReceiverParams(receiver->store, cursor->rows, cursor->context, true, NULL,
									NULL);
	receiver->store->rStartup(receiver->store, operation, desc);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;

	receiver->cursor->count++;
	return receiver->store->receiveSlot(slot, receiver->store);
}

static void
stop_receiving(DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;

	if (receiver->store)
		receiver->store->rShutdown(receiver->store);
}

DestReceiver *
td_result_receiver(TdResult *cursor)
{
	Receiver *receiver = palloc0(sizeof(Receiver));

	receiver->base = (DestReceiver){receive_row, start_receiving, stop_receiving, stop_receiving,
									DestTuplestore};
	receiver->cursor = cursor;
	return &receiver->base;
}

static TdResult *
look_up(int handle)
{
	for (int i = list_length(open_cursors) - 1; i >= 0; i--)
	{
		TdResult *cursor = list_nth(open_cursors, i);

		if (cursor->handle == handle && cursor->user == GetUserId())
			return cursor;
	}
	return NULL;
}

TdResult *
td_result_find(int handle)
{
	TdResult *cursor = look_up(handle);

	if (!cursor)
		ereport(ERROR, (errcode(ERRCODE_INVALID_CURSOR_STATE), errmsg("cursor is not open"),
						td_errnumber(7631)));
	return cursor;
}

void
td_result_queue(TdResult *cursor, bool to_client)
{
	/* ABORT is a query without columns. */
	if (!cursor->desc || cursor->desc->natts == 0)
	{
		td_result_close(cursor);
		return;
	}
	cursor->to_client = to_client;
	cursor->queued_in = GetCurrentSubTransactionId();
	queue = append(queue, cursor);
	open_cursors = list_delete_ptr(open_cursors, cursor);
}

int
td_result_queue_length(void)
{
	return list_length(queue);
}

TdResult *
td_result_dequeue(int place)
{
	TdResult *cursor = list_nth(queue, place);

	cursor->user = InvalidOid;
	open_cursors = append(open_cursors, cursor);
	queue = list_delete_nth_cell(queue, place);
	return cursor;
}

void
td_result_discard(int from, bool keep_for_client)
{
	for (int place = list_length(queue) - 1; place >= from; place--)
		if (!keep_for_client || !((TdResult *) list_nth(queue, place))->to_client)
			td_result_close(td_result_dequeue(place));
}

static bool
next_row(TdResult *cursor)
{
	MemoryContext outer = MemoryContextSwitchTo(cursor->context);
	bool found =
		cursor->rows && tuplestore_gettupleslot(cursor->rows, true, false, cursor->current);

	MemoryContextSwitchTo(outer);
	return found;
}

static uint64
send_rows(TdResult *cursor, DestReceiver *receiver)
{
	uint64 count = 0;

	receiver->rStartup(receiver, CMD_SELECT, cursor->desc);
	for (; next_row(cursor); count++)
	{
		CHECK_FOR_INTERRUPTS();
		receiver->receiveSlot(cursor->current, receiver);
	}
	receiver->rShutdown(receiver);
	return count;
}

void
td_result_drain(DestReceiver *receiver)
{
	while (receiver && queue != NIL)
	{
		TdResult *cursor = td_result_dequeue(0);

		send_rows(cursor, receiver);
		td_result_close(cursor);
	}
}

/* The statement's own portal may describe other columns, so a blank one stands in. */
static void
send_to_client(TdResult *cursor, bool complete)
{
	PortalData blank = {.strategy = PORTAL_MULTI_QUERY};
	DestReceiver *client = CreateDestReceiver(DestRemote);

	SetRemoteDestReceiverParams(client, &blank);

	QueryCompletion completion = {CMDTAG_SELECT, send_rows(cursor, client)};

	client->rDestroy(client);
	if (complete)
		EndCommand(&completion, DestRemote, false);
}

void
td_result_deliver(bool more_follows)
{
	/* Of all portals, only that of a simple query is hidden. */
	if (whereToSendOutput != DestRemote || !ActivePortal || ActivePortal->visible)
	{
		if (queue != NIL)
			ereport(NOTICE,
					(errmsg_plural("%d result set is waiting", "%d result sets are waiting",
								   list_length(queue), list_length(queue)),
					 errhint("Read each with tdext.next_result() before the transaction ends.")));
		return;
	}
	while (queue != NIL)
	{
		TdResult *cursor = td_result_dequeue(0);

		send_to_client(cursor, more_follows || queue != NIL);
		td_result_close(cursor);
	}
}

Datum
td_result_return_rows(FunctionCallInfo fcinfo, TdResult *cursor)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	/* The executor checks this against the columns that the caller expects. */
	MemoryContext outer = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);

	result->setDesc = CreateTupleDescCopy(cursor->desc);
	MemoryContextSwitchTo(outer);
	while (next_row(cursor))
	{
		CHECK_FOR_INTERRUPTS();
		tuplestore_puttupleslot(result->setResult, cursor->current);
	}
	td_result_close(cursor);
	return (Datum) 0;
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		td_result_discard(0, false);
		while (open_cursors != NIL)
			td_result_close(llast(open_cursors));
	}
	open_cursors = NIL;
	queue = NIL;
}

/* Result sets go with the work that made them; their files are closed with the transaction. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	ListCell *cell;

	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	while (queue != NIL && ((TdResult *) llast(queue))->queued_in >= id)
		td_result_dequeue(list_length(queue) - 1)->abandoned = true;
	foreach(cell, open_cursors)
	{
		TdResult *cursor = lfirst(cell);

		cursor->abandoned |= !OidIsValid(cursor->user) && cursor->created_in >= id;
	}
}

void
td_result_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}

static int
handle_argument(FunctionCallInfo fcinfo)
{
	return PG_ARGISNULL(0) ? 0 : PG_GETARG_INT32(0);
}

static bool
same_types(TupleDesc a, TupleDesc b)
{
	for (int i = 0; a->natts == b->natts && i < a->natts; i++)
		if (TupleDescAttr(a, i)->atttypid != TupleDescAttr(b, i)->atttypid)
			return false;
	return a->natts == b->natts;
}

static void
take_from_portal(TdResult *cursor, bool first)
{
	Portal portal = GetPortalByName(cursor->portal);

	/* SQL can close the portal and declare another of its name, with other columns. */
	if (!portal || first || !portal->tupDesc ||
		(cursor->desc && !same_types(cursor->desc, portal->tupDesc)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_CURSOR_STATE),
				 errmsg("updatable cursor is not open, or cannot go back"), td_errnumber(7631)));
	if (cursor->current)
		ExecClearTuple(cursor->current);
	cursor->user = InvalidOid;
	PortalRunFetch(portal, FETCH_FORWARD, 1, td_result_receiver(cursor));
	cursor->user = GetUserId();
}

PG_FUNCTION_INFO_V1(td_result_fetch_sql);

/* (handle; 'next', 'first', or 'only' to demand at most one row; columns expected, or 0) */
Datum
td_result_fetch_sql(PG_FUNCTION_ARGS)
{
	TdResult *cursor = td_result_find(handle_argument(fcinfo));
	const char *direction = PG_ARGISNULL(1) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(1));
	int expected = PG_ARGISNULL(2) ? 0 : PG_GETARG_INT32(2);

	if (cursor->error)
		ThrowErrorData(cursor->error);
	if (cursor->portal)
		take_from_portal(cursor, strcmp(direction, "first") == 0);

	int columns = cursor->desc ? cursor->desc->natts : 0;

	if (expected > 0 && expected != columns)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("INTO lists %d variables, but the query has %d columns", expected, columns),
				 td_errnumber(7608)));
	if (strcmp(direction, "only") == 0 && cursor->count > 1)
		ereport(ERROR, (errcode(ERRCODE_CARDINALITY_VIOLATION),
						errmsg("SELECT INTO returned more than one row"), td_errnumber(7627)));
	if (strcmp(direction, "first") == 0 && cursor->rows)
		tuplestore_rescan(cursor->rows);
	PG_RETURN_BOOL(next_row(cursor));
}

PG_FUNCTION_INFO_V1(td_result_count_sql);

Datum
td_result_count_sql(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(td_result_find(handle_argument(fcinfo))->count);
}

PG_FUNCTION_INFO_V1(td_result_close_sql);

Datum
td_result_close_sql(PG_FUNCTION_ARGS)
{
	td_result_close(td_result_find(handle_argument(fcinfo)));
	PG_RETURN_NULL();
}

PG_FUNCTION_INFO_V1(td_result_release_sql);

Datum
td_result_release_sql(PG_FUNCTION_ARGS)
{
	TdResult *cursor = look_up(handle_argument(fcinfo));

	if (cursor)
		td_result_close(cursor);
	PG_RETURN_NULL();
}

static bool
array_holds(ArrayType *handles, int handle)
{
	ArrayIterator iterator = array_create_iterator(handles, 0, NULL);
	Datum value;
	bool isnull;

	while (array_iterate(iterator, &value, &isnull))
		if (!isnull && DatumGetInt32(value) == handle)
			return true;
	return false;
}

PG_FUNCTION_INFO_V1(td_result_end_sql);

/* (handles to return to the caller, to the client, and to close): in the order of opening. */
Datum
td_result_end_sql(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	foreach(cell, list_copy(open_cursors))
	{
		TdResult *cursor = lfirst(cell);

		if (cursor->user != GetUserId())
			continue;
		if (array_holds(PG_GETARG_ARRAYTYPE_P(0), cursor->handle))
			td_result_queue(cursor, false);
		else if (array_holds(PG_GETARG_ARRAYTYPE_P(1), cursor->handle))
			td_result_queue(cursor, true);
		else if (array_holds(PG_GETARG_ARRAYTYPE_P(2), cursor->handle))
			td_result_close(cursor);
	}
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(td_result_next_sql);

Datum
td_result_next_sql(PG_FUNCTION_ARGS)
{
	if (queue == NIL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_CURSOR_STATE), errmsg("no result set is waiting"),
						errhint("Result sets last until the end of the transaction.")));
	return td_result_return_rows(fcinfo, td_result_dequeue(0));
}
