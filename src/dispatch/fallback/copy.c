/*
 * Takes a transaction's changes to the other copies, and makes and drops those.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/lsyscache.h"

#include "src/catalog/map.h"
#include "src/bynet/service.h"
#include "src/txn/commit.h"
#include "src/journal/watch.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/fallback/fallback.h"
#include "src/dispatch/fallback/monitor.h"
#include "src/dispatch/fallback/recovery.h"
#include "src/dispatch/fallback/route.h"
#include "src/dispatch/fallback/transfer.h"

#define ALL_TABLES 0

/*
 * If a server has been fenced meanwhile, others may have changed the same rows on the other copy.
 * The changes then do not fit there, but the cause to report is the fence.
 */
static void
run_transfers(const List *transfers)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		(void) td_transfer_run(transfers, NULL);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_DATA_CORRUPTED && geterrcode() != ERRCODE_UNIQUE_VIOLATION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		td_route_verify();
		ReThrowError(error);
	}
	PG_END_TRY();
}

static void
empty_logs(int64 storage, bool discard)
{
	List *transfers = NIL;
	ListCell *cell;

	td_remote_flush();
	foreach(cell, td_route_writing())
	{
		TdRoute *route = lfirst(cell);

		if ((storage != ALL_TABLES && route->shard.storage != storage) ||
			!td_remote_has_written(route->server))
			continue;

		TdTransfer *transfer = palloc(sizeof(TdTransfer));

		*transfer = (TdTransfer){route->shard, TD_SOURCE_LOG, route->server,
								 discard ? TD_TO_NOWHERE : td_route_copy(route)};
		transfers = lappend(transfers, transfer);
	}
	run_transfers(transfers);
}

static void
copy_at_commit(void)
{
	empty_logs(ALL_TABLES, false);
}

void
td_fallback_flush(const TdPlacement *placement)
{
	if (placement->fallback)
		empty_logs(placement->storage, false);
}

void
td_fallback_discard(const TdPlacement *placement)
{
	if (placement->fallback)
		empty_logs(placement->storage, true);
}

TdPlacement
td_fallback_other(TdPlacement placement)
{
	placement.other = true;
	return placement;
}

TdPlacement
td_fallback_spare(TdPlacement placement)
{
	placement.writing = false;
	return td_fallback_other(placement);
}

void
td_fallback_lose_stale(const TdPlacement *placement)
{
	for (int i = 0; placement->fallback && i < placement->layout->nslices; i++)
	{
		TdRoute *route = td_route_for(placement, placement->layout->slices[i], NULL);

		if (td_route_copy(route) == 0 &&
			td_copies_state(route->shard, route->other, NULL) != TD_COPY_LOST)
			td_copies_set(route->shard, route->other, TD_COPY_LOST);
	}
}

static TdShardId
shard_at(const TdPlacement *placement, int place)
{
	return (TdShardId){placement->storage, placement->layout->slices[place]};
}

static bool
is_up(int node)
{
	return td_member_get(node)->state != TD_MEMBER_DOWN && td_route_reaches(node);
}

/* The monitor does not know of the table yet. */
void
td_fallback_begin_table(const TdPlacement *placement)
{
	for (int i = 0; placement->fallback && i < placement->layout->nslices; i++)
	{
		TdShardId shard = shard_at(placement, i);
		int buddy = placement->layout->buddies[shard.slice];

		if (!is_up(buddy))
			td_copies_set(shard, buddy, TD_COPY_LOST);
		else if (!is_up(shard.slice))
			td_copies_set(shard, shard.slice, TD_COPY_LOST);
	}
}

/* The recovery worker drops a lost copy that no table wants. */
static List *
drop_copy(List *calls, TdShardId shard, int node)
{
	if (td_member_find(node) == NULL || !is_up(node))
	{
		td_copies_set(shard, node, TD_COPY_LOST);
		return calls;
	}
	td_copies_forget(shard, node);
	return list_concat(calls, td_recovery_drop_shard(shard, node));
}

void
td_fallback_drop_table(const TdPlacement *placement)
{
	List *calls = NIL;

	/* tdext.rebuild_node() changes the states of the same copies. */
	td_map_lock_for_use();
	td_route_end(placement->storage, true);
	for (int i = 0; i < placement->layout->nslices; i++)
	{
		TdShardId shard = shard_at(placement, i);

		calls = drop_copy(calls, shard, shard.slice);
		if (placement->fallback)
			calls = drop_copy(calls, shard, placement->layout->buddies[shard.slice]);
	}
	(void) td_call_wait_all(calls);
}

void
td_fallback_turn_on(const TdPlacement *placement)
{
	td_route_end(placement->storage, false);
	for (int i = 0; i < placement->layout->nslices; i++)
	{
		TdShardId shard = shard_at(placement, i);

		td_copies_set(shard, placement->layout->buddies[shard.slice], TD_COPY_LOST);
	}
	td_watch_reconsider();
	td_recovery_await_at_commit(placement->relid);
}

void
td_fallback_turn_off(const TdPlacement *placement)
{
	List *calls = NIL;

	for (int i = 0; i < placement->layout->nslices; i++)
	{
		TdShardId shard = shard_at(placement, i);

		if (td_placement_server(placement, shard.slice, NULL) != shard.slice)
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("table \"%s\" needs its fallback copy until node \"%s\" is up",
							get_rel_name(placement->relid), td_member_get(shard.slice)->name)));
		calls = lappend(calls, td_recovery_empty_journal(shard, shard.slice));
		calls = drop_copy(calls, shard, placement->layout->buddies[shard.slice]);
	}
	(void) td_call_wait_all(calls);
	td_route_end(placement->storage, true);
	td_watch_reconsider();
}

static void
serve_digest(StringInfo request, StringInfo reply)
{
	pq_sendint64(reply, td_source_digest(td_shard_get(request)));
}

static TdCall *
ask_digest(TdShardId shard, int node, Snapshot snapshot)
{
	StringInfo request = makeStringInfo();

	td_service_request(request, "fallback.digest");
	td_shard_put(request, shard.storage, shard.slice);
	return td_remote_call(node, request, (TdRemoteAccess){snapshot});
}

List *
td_fallback_compare(const TdPlacement *placement, Snapshot snapshot)
{
	TdPlacement other = td_fallback_spare(*placement);
	List *slices = NIL;
	List *calls = NIL;
	List *differing = NIL;

	for (int i = 0; placement->fallback && i < placement->layout->nslices; i++)
	{
		TdShardId shard = shard_at(placement, i);
		int copy = td_placement_server(&other, shard.slice, snapshot);

		if (copy == 0)
			continue;
		slices = lappend_int(slices, shard.slice);
		calls = lappend(calls, ask_digest(shard, copy, snapshot));
		calls =
			lappend(calls, ask_digest(shard, td_placement_server(placement, shard.slice, snapshot),
									  snapshot));
	}

	List *replies = td_call_wait_all(calls);

	for (int i = 0; i < list_length(slices); i++)
		if (pq_getmsgint64(list_nth(replies, 2 * i)) !=
			pq_getmsgint64(list_nth(replies, 2 * i + 1)))
			differing = lappend_int(differing, list_nth_int(slices, i));
	return differing;
}

void
td_fallback_init(void)
{
	td_route_init();
	td_transfer_init();
	td_recovery_init();
	td_monitor_init();
	td_service_register("fallback.digest", serve_digest);
	td_commit_register_hook(TD_COMMIT_COPY, copy_at_commit);
	td_commit_register_hook(TD_COMMIT_VERIFY, td_route_verify);
}
