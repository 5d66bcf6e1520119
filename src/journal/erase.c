/*
 * Deleting the rows of a shell by value.  A row with a primary index goes to the slice that its
 * hash names; the others go from slice to slice until one has them.
 */
#include "postgres.h"

#include "access/table.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "varatt.h"

#include "src/catalog/placement.h"
#include "src/catalog/shard.h"
#include "src/catalog/table.h"
#include "src/bynet/service.h"
#include "src/txn/remote.h"
#include "src/txn/serial.h"
#include "src/txn/twin.h"
#include "src/journal/erase_local.h"

static bytea *
take_batch(StringInfo message)
{
	int size = message->len - message->cursor;

	return size > 0 ? cstring_to_text_with_len(pq_getmsgbytes(message, size), size) : NULL;
}

static void
put_batch(StringInfo message, const bytea *batch)
{
	appendBinaryStringInfo(message, VARDATA(batch), (int) (VARSIZE(batch) - VARHDRSZ));
}

static void
serve_erase(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), RowExclusiveLock);
	const bytea *batch = take_batch(request);
	TdShardGuard guard = td_shard_enter(shard);

	if (batch != NULL)
		batch = td_erase_rows(shard, batch, TD_CHANGES_REMOTE, td_twin_command());
	if (batch != NULL)
		put_batch(reply, batch);
	td_shard_leave(guard);
	table_close(shard, NoLock);
}

static TdCall *
ask_slice(const TdPlacement *placement, int slice, const bytea *batch, TdRemoteAccess access)
{
	StringInfoData request;

	initStringInfo(&request);
	td_service_request(&request, "journal.erase");
	td_shard_put(&request, placement->storage, slice);
	put_batch(&request, batch);

	TdCall *call = td_remote_call(td_placement_server(placement, slice, NULL), &request, access);

	pfree(request.data);
	return call;
}

static void
add_row(StringInfo batch, const TdShape *shape, const TdRowChange *change)
{
	if (batch->data == NULL)
		td_changes_begin(batch, shape, TD_FORM_RAW);
	td_changes_put_row(batch, shape, TD_FORM_RAW, change);
}

static List *
ask_by_hash(const TdTable *table, const TdPlacement *placement, const TdShape *shape,
			TdChangesReader *reader, TdRemoteAccess access)
{
	StringInfoData parts[TD_MAX_NODES + 1] = {{0}};
	const TdRowChange *change;
	List *calls = NIL;

	while ((change = td_changes_next(reader)) != NULL)
	{
		uint32 hash = td_table_row_hash(table, change->before.values, change->before.nulls);

		add_row(&parts[td_layout_slice(placement->layout, hash)], shape, change);
	}
	for (int slice = 1; slice <= TD_MAX_NODES; slice++)
		if (parts[slice].data != NULL)
			calls = lappend(calls,
							ask_slice(placement, slice, td_changes_finish(&parts[slice]), access));
	return td_call_wait_all(calls);
}

static List *
ask_in_turn(const TdPlacement *placement, const bytea *batch, TdRemoteAccess access)
{
	StringInfo reply = NULL;

	for (int i = 0; i < placement->layout->nslices && batch != NULL; i++)
	{
		reply = td_call_wait(ask_slice(placement, placement->layout->slices[i], batch, access));
		if (i + 1 < placement->layout->nslices)
			batch = take_batch(reply);
	}
	return list_make1(reply);
}

static bytea *
erase_remote(Relation shell, const TdShape *shape, const bytea *batch, TdChangesOrigin origin,
			 CommandId cid)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	const TdTable *table = td_table_get(shell);
	TdRemoteAccess access = {RegisterSnapshot(GetLatestSnapshot()), .writes = true, .cid = cid};
	StringInfoData rest = {0};
	ListCell *cell;

	td_serial_write(shell);

	List *replies = table->nkeys > 0 ? ask_by_hash(table, &placement, shape,
												   td_changes_open(batch, shape, origin), access)
									 : ask_in_turn(&placement, batch, access);

	UnregisterSnapshot(access.snapshot);
	foreach(cell, replies)
	{
		const bytea *missing = take_batch(lfirst(cell));
		TdChangesReader *reader =
			missing ? td_changes_open(missing, shape, TD_CHANGES_REMOTE) : NULL;
		const TdRowChange *change;

		while (reader != NULL && (change = td_changes_next(reader)) != NULL)
			add_row(&rest, shape, change);
	}
	return rest.data != NULL ? td_changes_finish(&rest) : NULL;
}

bytea *
td_erase_rows(Relation rel, const bytea *batch, TdChangesOrigin origin, CommandId cid)
{
	const TdShape *shape = td_shape_make(RelationGetDescr(rel));

	if (td_placement_is_shell(rel))
		return erase_remote(rel, shape, batch, origin, cid);
	return td_erase_local(rel, shape, batch, origin, cid);
}

void
td_erase_init(void)
{
	td_service_register("journal.erase", serve_erase);
}
