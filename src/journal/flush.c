/*
 * Flushing change logs.  A node writes images into its own shard of the journal if it can, and
 * otherwise returns them to the PE, as it does those of a published shell.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "varatt.h"

#include "src/catalog/catalog.h"
#include "src/catalog/placement.h"
#include "src/catalog/shard.h"
#include "src/catalog/table.h"
#include "src/bynet/service.h"
#include "src/txn/remote.h"
#include "src/journal/capture.h"
#include "src/journal/flush.h"
#include "src/journal/journal.h"
#include "src/journal/publish.h"
#include "src/journal/watch.h"

/* A node stops filling a reply at this size, and is asked again. */
#define REPLY_SIZE (4 * 1024 * 1024)

/* A table whose changes are being flushed. */
typedef struct Source
{
	Relation rel;
	const TdShape *shape;
	int consumers;
	TdChangeLog *log; /* of a local table */
	int64 storage;	  /* of a shell */
	Relation journal; /* if that is a consumer */
	TdJournalRow row;
} Source;

typedef struct Flush
{
	List *sources;
	MemoryContext scratch;
	TdPublisher *publisher;
} Flush;

/* What the PE asks a node to do with the logs of one storage. */
typedef struct Order
{
	int64 storage;
	bool returns;
	TdShardId journal; /* its slice is 0 if the node writes nothing */
	TdJournalRow row;
} Order;

/* The table is gone if a savepoint that made it was rolled back, and then it has no changes. */
static void
add_source(Flush *flush, Oid relid, TdChangeLog *log, int64 storage)
{
	if (!td_catalog_is_tdext_oid(relid))
		return;

	Source *source = palloc0(sizeof(Source));

	source->rel = table_open(relid, AccessShareLock);
	source->shape = td_shape_make(CreateTupleDescCopy(RelationGetDescr(source->rel)));
	source->consumers = td_capture_consumers(source->rel);
	source->log = log;
	source->storage = storage;
	flush->sources = lappend(flush->sources, source);
}

static int
compare_journals(const ListCell *a, const ListCell *b)
{
	Oid first = td_table_get(((const Source *) lfirst(a))->rel)->journal;
	Oid second = td_table_get(((const Source *) lfirst(b))->rel)->journal;

	return (first > second) - (first < second);
}

/* One event for each journal.  Gates are taken in the order of the journals' OIDs. */
static void
number_events(Flush *flush, Oid given_journal, int64 given_event)
{
	TdJournalRow row = {.kind = TD_EVENT_IMAGES,
						.written_at = GetCurrentTimestamp(),
						.written_by = GetUserNameFromId(GetSessionUserId(), true)};
	Oid numbered = InvalidOid;
	ListCell *cell;

	list_sort(flush->sources, compare_journals);
	foreach(cell, flush->sources)
	{
		Source *source = lfirst(cell);
		const TdTable *table = td_table_get(source->rel);

		if (!(source->consumers & TD_CAPTURE_JOURNAL))
			continue;
		source->journal = td_journal_open(table->journal, RowExclusiveLock);
		if (table->journal != numbered)
			row.event = table->journal == given_journal
							? given_event
							: td_journal_next_event(source->journal, false);
		numbered = table->journal;
		source->row = row;
		source->row.table_key = table->journal_key;
	}
}

static void
write_images(Source *source, const bytea *batch)
{
	source->row.images = batch;
	td_journal_append(source->journal, &source->row);
}

static void
write_lasting_images(Source *source, const bytea *batch, TdChangesOrigin origin)
{
	TdChangesReader *reader = td_changes_open(batch, source->shape, origin);
	MemoryContext row_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext image", ALLOCSET_DEFAULT_SIZES);
	int level = td_shape_fix_settings(source->shape);
	const TdRowChange *change;
	StringInfoData lasting;

	td_changes_begin(&lasting, source->shape, TD_FORM_LASTING);

	int header_size = lasting.len;

	do
	{
		change = td_changes_next(reader);
		if (change != NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(row_context);

			td_changes_put_row(&lasting, source->shape, TD_FORM_LASTING, change);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(row_context);
		}
		if (lasting.len > header_size && (change == NULL || lasting.len >= TD_CHANGES_SIZE))
		{
			write_images(source, td_changes_finish(&lasting));
			lasting.len = header_size;
		}
	} while (change != NULL);
	td_shape_restore_settings(level);
}

static void
journal_batch(Source *source, const bytea *batch, TdChangesOrigin origin)
{
	if (source->shape->is_plain)
		write_images(source, batch);
	else
		write_lasting_images(source, batch, origin);
}

static void
flush_local_table(const Flush *flush, Source *source)
{
	MemoryContext caller = MemoryContextSwitchTo(flush->scratch);
	const bytea *batch;

	while ((batch = td_log_take(source->log, TD_LOG_FLUSH)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (source->journal != NULL)
			journal_batch(source, batch, TD_CHANGES_LOCAL);
		MemoryContextReset(flush->scratch);
	}
	MemoryContextSwitchTo(caller);
}

/* The shard of its journal that the node is to write.  Only the PE can turn any value into text. */
static TdShardId
journal_shard(const Source *source, int node)
{
	if (source->journal == NULL || !source->shape->is_plain)
		return (TdShardId){0};

	TdPlacement placement = td_placement_get(source->journal, NULL);

	for (int i = 0; placement.layout != NULL && i < placement.layout->nslices; i++)
		if (placement.layout->slices[i] == node &&
			td_placement_server(&placement, node, NULL) == node)
			return (TdShardId){placement.storage, node};
	return (TdShardId){0};
}

/* Returns NULL if the node will return nothing, so that its reply need not be waited for. */
static TdCall *
ask_node(const Flush *flush, int node)
{
	TdRemoteAccess access = {.writes = true, .cid = GetCurrentCommandId(true)};
	StringInfoData request;
	bool expects = false;
	ListCell *cell;

	initStringInfo(&request);
	td_service_request(&request, "capture.flush");
	foreach(cell, flush->sources)
	{
		const Source *source = lfirst(cell);

		if (source->storage == 0)
			continue;

		TdShardId journal = journal_shard(source, node);
		bool returns = (source->consumers & TD_CAPTURE_PUBLICATION) ||
					   (source->journal != NULL && journal.slice == 0);

		pq_sendint64(&request, source->storage);
		pq_sendint8(&request, returns);
		pq_sendint8(&request, journal.slice != 0);
		expects |= returns;
		if (journal.slice == 0)
			continue;
		td_shard_put(&request, journal.storage, journal.slice);
		pq_sendint64(&request, source->row.event);
		pq_sendint64(&request, source->row.table_key);
		pq_sendint64(&request, source->row.written_at);
		td_service_put_string(&request, source->row.written_by ? source->row.written_by : "");
	}

	TdCall *call = td_remote_call(node, &request, access);

	pfree(request.data);
	if (expects)
		return call;
	td_call_drop(call);
	return NULL;
}

static List *
read_orders(StringInfo request)
{
	List *orders = NIL;

	while (request->cursor < request->len)
	{
		Order *order = palloc0(sizeof(Order));

		order->storage = pq_getmsgint64(request);
		order->returns = pq_getmsgbyte(request) != 0;
		orders = lappend(orders, order);
		if (pq_getmsgbyte(request) == 0)
			continue;
		order->journal = td_shard_get(request);
		order->row.kind = TD_EVENT_IMAGES;
		order->row.event = pq_getmsgint64(request);
		order->row.table_key = pq_getmsgint64(request);
		order->row.written_at = pq_getmsgint64(request);
		order->row.written_by = td_service_get_string(request);
	}
	return orders;
}

static void
carry_out(Order *order, bytea *batch, StringInfo reply)
{
	if (order->journal.slice != 0)
	{
		Relation journal = td_shard_open(order->journal, RowExclusiveLock);

		td_journal_check(journal);
		order->row.images = batch;
		td_journal_append(journal, &order->row);
		table_close(journal, NoLock);
	}
	if (order->returns)
	{
		pq_sendint64(reply, order->storage);
		pq_sendint32(reply, VARSIZE(batch) - VARHDRSZ);
		appendBinaryStringInfo(reply, VARDATA(batch), (int) (VARSIZE(batch) - VARHDRSZ));
	}
	pfree(batch);
}

/* The reply lists batches, and ends with a storage of 0 if there are more. */
static void
serve_flush(StringInfo request, StringInfo reply)
{
	List *orders = read_orders(request);
	ListCell *cell;
	ListCell *order;

	foreach(cell, td_capture_list())
	{
		const TdCaptured *captured = lfirst(cell);

		foreach(order, orders)
			while (((Order *) lfirst(order))->storage == captured->storage &&
				   td_log_has_more(captured->log, TD_LOG_FLUSH))
			{
				CHECK_FOR_INTERRUPTS();
				if (reply->len >= REPLY_SIZE)
				{
					pq_sendint64(reply, 0);
					return;
				}
				carry_out(lfirst(order), td_log_take(captured->log, TD_LOG_FLUSH), reply);
			}
	}
}

static Source *
source_of_storage(const Flush *flush, int64 storage)
{
	ListCell *cell;

	foreach(cell, flush->sources)
		if (((Source *) lfirst(cell))->storage == storage)
			return lfirst(cell);
	ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
					errmsg("a node has returned the changes of an unknown table")));
}

/* Returns whether the node has more. */
static bool
take_reply(Flush *flush, int node, StringInfo reply)
{
	while (reply->cursor < reply->len)
	{
		int64 storage = pq_getmsgint64(reply);

		if (storage == 0)
			return true;

		Source *source = source_of_storage(flush, storage);

		if (flush->publisher == NULL && (source->consumers & TD_CAPTURE_PUBLICATION))
			flush->publisher = td_publish_begin();

		MemoryContext caller = MemoryContextSwitchTo(flush->scratch);
		int size = (int) pq_getmsgint(reply, 4);
		const bytea *batch = cstring_to_text_with_len(pq_getmsgbytes(reply, size), size);

		if (source->journal != NULL && journal_shard(source, node).slice == 0)
			journal_batch(source, batch, TD_CHANGES_REMOTE);
		if (source->consumers & TD_CAPTURE_PUBLICATION)
			td_publish_add(flush->publisher, source->rel, source->shape, batch);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(flush->scratch);
	}
	return false;
}

static void
flush_nodes(Flush *flush)
{
	Bitmapset *nodes = td_watch_take_nodes();
	TdCall *calls[TD_MAX_NODES + 1] = {NULL};

	for (int node = -1; (node = bms_next_member(nodes, node)) >= 0;)
		if (td_remote_has_written(node))
			calls[node] = ask_node(flush, node);
	for (int node = -1; (node = bms_next_member(nodes, node)) >= 0;)
		while (calls[node] != NULL)
		{
			StringInfo reply = td_call_wait(calls[node]);

			calls[node] = take_reply(flush, node, reply) ? ask_node(flush, node) : NULL;
			pfree(reply->data);
		}
	if (flush->publisher != NULL)
		td_publish_finish(flush->publisher);

	/* What we have just written to journals is captured by nobody. */
	td_remote_flush();
	(void) td_watch_take_nodes();
}

static bool
is_pending(const TdCaptured *captured)
{
	return captured->storage == 0 && td_log_has_more(captured->log, TD_LOG_FLUSH);
}

static void
flush_all(Flush *flush, Oid journal, int64 event)
{
	bool remote = td_watch_has_nodes();
	ListCell *cell;

	foreach(cell, td_capture_list())
		if (is_pending(lfirst(cell)))
			add_source(flush, ((TdCaptured *) lfirst(cell))->relid,
					   ((TdCaptured *) lfirst(cell))->log, 0);
	foreach(cell, remote ? td_watch_list() : NIL)
		add_source(flush, ((TdWatch *) lfirst(cell))->relid, NULL,
				   ((TdWatch *) lfirst(cell))->storage);
	number_events(flush, journal, event);
	foreach(cell, flush->sources)
		if (((Source *) lfirst(cell))->log != NULL)
			flush_local_table(flush, lfirst(cell));
	if (remote)
		flush_nodes(flush);
	foreach(cell, flush->sources)
	{
		const Source *source = lfirst(cell);

		if (source->journal != NULL)
			table_close(source->journal, NoLock);
		table_close(source->rel, NoLock);
	}
}

void
td_flush_changes_as(Oid journal, int64 event)
{
	bool pending = false;
	ListCell *cell;

	if (td_service_node() != 0)
		return;
	if (td_watch_list() != NIL)
		td_remote_flush();
	foreach(cell, td_capture_list())
		pending |= is_pending(lfirst(cell));
	if (!pending && !td_watch_has_nodes())
		return;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext flush", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Flush flush = {.scratch =
					   AllocSetContextCreate(context, "tdext batch", ALLOCSET_DEFAULT_SIZES)};

	PushActiveSnapshot(GetTransactionSnapshot());
	flush_all(&flush, journal, event);
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
td_flush_changes(void)
{
	td_flush_changes_as(InvalidOid, 0);
}

void
td_flush_init(void)
{
	td_service_register("capture.flush", serve_flush);
}
