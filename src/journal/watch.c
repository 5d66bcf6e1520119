/*
 * Telling nodes which shards to capture.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/catalog/placement.h"
#include "src/catalog/shard.h"
#include "src/catalog/table.h"
#include "src/bynet/service.h"
#include "src/txn/remote.h"
#include "src/journal/capture.h"
#include "src/journal/watch.h"

uint32 td_watch_generation;
bool td_watch_any;
uint32 td_watch_step;

/* What a node was last told. */
typedef struct Told
{
	uint32 version;
	uint32 step;
} Told;

static struct
{
	List *watches;
	uint32 version; /* of that list */

	/* The rest is the PE's. */
	bool publishes;
	bool flushes; /* FALLBACK takes the changes by itself */
	uint32 step;
	CommandId command; /* of that step */
	Told told[TD_MAX_NODES + 1];
	Bitmapset *written;
	Bitmapset *unflushed;

	/* The shell that was noted last. */
	const TdTable *table;
	int64 storage;
	uint32 generation;
} transaction;

void
td_watch_reconsider(void)
{
	td_watch_generation++;
}

static TdWatch *
find_watch(int64 storage)
{
	for (int i = list_length(transaction.watches) - 1; i >= 0; i--)
		if (((TdWatch *) list_nth(transaction.watches, i))->storage == storage)
			return list_nth(transaction.watches, i);
	return NULL;
}

int
td_watch_consumers(int64 storage)
{
	const TdWatch *watch = find_watch(storage);

	return watch != NULL ? watch->consumers : 0;
}

static void
set_watch(int64 storage, Oid relid, int consumers)
{
	TdWatch *watch = find_watch(storage);

	if (consumers == (watch != NULL ? watch->consumers : 0))
		return;
	if (watch == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		watch = palloc(sizeof(TdWatch));
		transaction.watches = lappend(transaction.watches, watch);
		MemoryContextSwitchTo(caller);
	}
	*watch = (TdWatch){storage, relid, consumers};
	transaction.publishes |= (consumers & TD_CAPTURE_PUBLICATION) != 0;
	transaction.flushes |= (consumers & ~TD_CAPTURE_FALLBACK) != 0;
	transaction.version++;
}

static void
note_shell(Relation shell, int64 storage)
{
	const TdTable *table = td_table_get(shell);

	if ((!table->writes_images && !XLogLogicalInfoActive() && transaction.watches == NIL &&
		 !td_placement_has_fallback(shell)) ||
		(table == transaction.table && storage == transaction.storage &&
		 td_watch_generation == transaction.generation) ||
		!CheckRelationLockedByMe(shell, RowExclusiveLock, true))
		return;
	set_watch(storage, RelationGetRelid(shell), td_capture_consumers(shell));
	transaction.table = table;
	transaction.storage = storage;
	transaction.generation = td_watch_generation;
}

static void
tell_node(int node)
{
	Told *told = &transaction.told[node];
	const List *watches = told->version != transaction.version ? transaction.watches : NIL;
	StringInfoData request;
	ListCell *cell;

	initStringInfo(&request);
	td_service_request(&request, "capture.watch");
	pq_sendint32(&request, transaction.step);
	foreach(cell, watches)
	{
		pq_sendint64(&request, ((const TdWatch *) lfirst(cell))->storage);
		pq_sendint8(&request, ((const TdWatch *) lfirst(cell))->consumers);
	}
	td_call_drop(td_remote_call(node, &request, (TdRemoteAccess){.keeps = true, .resumes = true}));
	*told = (Told){transaction.version, transaction.step};
	pfree(request.data);
}

static void
before_write(int node, CommandId command)
{
	if (transaction.watches == NIL)
		return;
	if (transaction.publishes && command != transaction.command)
	{
		transaction.command = command;
		transaction.step++;
	}
	if (transaction.told[node].version != transaction.version ||
		transaction.told[node].step != transaction.step)
		tell_node(node);

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	transaction.written = bms_add_member(transaction.written, node);
	transaction.unflushed = bms_add_member(transaction.unflushed, node);
	MemoryContextSwitchTo(caller);
}

static void
serve_watch(StringInfo request, StringInfo reply)
{
	td_watch_step = pq_getmsgint(request, 4);
	while (request->cursor < request->len)
	{
		int64 storage = pq_getmsgint64(request);

		set_watch(storage, InvalidOid, pq_getmsgbyte(request));
		td_watch_any = true;
		td_watch_reconsider();
	}
}

List *
td_watch_list(void)
{
	return transaction.watches;
}

bool
td_watch_has_nodes(void)
{
	return !bms_is_empty(transaction.unflushed);
}

void
td_watch_before_commit(void)
{
	if (transaction.watches == NIL)
		return;
	td_remote_flush();
	if (!transaction.flushes)
		transaction.unflushed = NULL;
}

Bitmapset *
td_watch_take_nodes(void)
{
	Bitmapset *nodes = bms_copy(transaction.unflushed);

	bms_free(transaction.unflushed);
	transaction.unflushed = NULL;
	return nodes;
}

void
td_watch_truncate(Relation shell)
{
	List *calls = NIL;

	if (!(td_capture_consumers(shell) & TD_CAPTURE_JOURNAL))
		return;

	TdPlacement placement = td_placement_get(shell, NULL);
	TdRemoteAccess access = {RegisterSnapshot(GetLatestSnapshot()), .writes = true,
							 .cid = GetCurrentCommandId(true)};

	for (int i = 0; i < placement.layout->nslices; i++)
	{
		int slice = placement.layout->slices[i];
		StringInfoData request;

		initStringInfo(&request);
		td_service_request(&request, "capture.truncate");
		td_shard_put(&request, placement.storage, slice);
		calls = lappend(
			calls, td_remote_call(td_placement_server(&placement, slice, NULL), &request, access));
	}
	(void) td_call_wait_all(calls);
	UnregisterSnapshot(access.snapshot);
}

static void
serve_truncate(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), ExclusiveLock);

	if (td_capture_wanted(shard))
		td_capture_all_rows(shard);
	table_close(shard, NoLock);
}

/* Calls may have been cancelled, and what the subtransaction flushed is pending again. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *unused)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	td_watch_reconsider();
	if (transaction.watches == NIL)
		return;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	memset(transaction.told, 0, sizeof(transaction.told));
	transaction.unflushed = bms_add_members(transaction.unflushed, transaction.written);
	MemoryContextSwitchTo(caller);
}

static void
end_transaction(XactEvent event, void *unused)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	if (transaction.watches != NIL || transaction.table != NULL)
		memset(&transaction, 0, sizeof(transaction));
	td_watch_any = false;
	td_watch_step = 0;
}

void
td_watch_init(void)
{
	td_placement_use_hook = note_shell;
	td_remote_write_hook = before_write;
	td_service_register("capture.watch", serve_watch);
	td_service_register("capture.truncate", serve_truncate);
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
