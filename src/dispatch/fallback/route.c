/*
 * Chooses the copy that serves a slice of a FALLBACK table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/portal.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "src/compat/lock.h"
#include "src/catalog/registry.h"
#include "src/bynet/link.h"
#include "src/txn/launcher.h"
#include "src/dispatch/fallback/route.h"
#include "src/dispatch/fallback/transfer.h"

/* A node that was heard from so recently is taken to be alive. */
#define TRUST_MS 100
#define POLL_MS 20
#define RETRY_MS 250

/* A portal that has used a route.  Names are used again. */
typedef struct User
{
	char name[NAMEDATALEN];
	TimestampTz created;
	TimestampTz statement; /* in which it first did */
} User;

static HTAB *routes;
static List *users;
static List *writing;
static SubTransactionId aborting;

/* Returns NULL once it has been answered; *alive says whether by the node. */
static TdCall *
check_ping(TdCall *ping, TdLink *link, bool *alive)
{
	if (!td_call_is_done(ping))
		return ping;
	td_call_forget(ping);
	*alive = td_link_generation(link) != 0;
	if (!*alive)
		td_launcher_wake_resolver();
	return NULL;
}

/* A node that is down already gets one try, in case it is back. */
static bool
await_answer(const TdMember *member, TdLink *link)
{
	TimestampTz began = GetCurrentTimestamp();
	TimestampTz tried = began;
	TdCall *ping = td_link_sql(link, "SELECT");
	bool was_down = member->state == TD_MEMBER_DOWN;
	bool alive = false;

	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();

		if (ping != NULL && (ping = check_ping(ping, link, &alive)) == NULL &&
			(alive || was_down || RecoveryInProgress()))
			return alive;
		AcceptInvalidationMessages();
		if ((!was_down && td_member_get(member->id)->state == TD_MEMBER_DOWN) ||
			TimestampDifferenceExceeds(began, now, 3 * td_link_timeout_ms))
			break;
		if (ping == NULL && TimestampDifferenceExceeds(tried, now, RETRY_MS))
		{
			ping = td_link_sql(td_link_get(member, TD_LINK_SESSION), "SELECT");
			tried = now;
		}
		CHECK_FOR_INTERRUPTS();
		td_link_poll(POLL_MS);
	}
	if (ping != NULL)
		td_call_forget(ping);
	td_link_close(link);
	return false;
}

bool
td_route_reaches(int node)
{
	const TdMember *member = td_member_get(node);
	TdLink *link = td_link_get(member, TD_LINK_SESSION);

	return td_link_seems_alive(link, TRUST_MS) || await_answer(member, link);
}

static const char *
table_name(Oid relid)
{
	const char *name = get_rel_name(relid);

	return name ? name : "?";
}

static void
report_no_copy(const TdPlacement *placement, int slice)
{
	ereport(ERROR, (errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("neither node \"%s\" nor node \"%s\" can serve table \"%s\"",
						   td_member_get(slice)->name,
						   td_member_get(placement->layout->buddies[slice])->name,
						   table_name(placement->relid)),
					errdetail("Each is down, or has a copy that is not up to date."),
					errhint("See the views tdext.nodes and tdext.stale_copies.")));
}

static void
report_change(const TdRoute *route, int node)
{
	ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("node \"%s\" has failed or come back while table \"%s\" was in use",
						   td_member_get(node)->name, table_name(route->relid)),
					errhint("The transaction might succeed if retried.")));
}

static bool
is_current(TdShardId shard, int node, Snapshot snapshot)
{
	return td_copies_state(shard, node, snapshot) == TD_COPY_CURRENT;
}

/* A node that does not answer is given up only once it is fenced, so all writers choose alike. */
static int
choose(const TdPlacement *placement, TdShardId shard, Snapshot snapshot)
{
	int buddy = placement->layout->buddies[shard.slice];

	if (is_current(shard, shard.slice, snapshot) && td_route_reaches(shard.slice))
		return shard.slice;
	if ((snapshot != NULL || !placement->writing || !is_current(shard, shard.slice, NULL)) &&
		is_current(shard, buddy, snapshot) && td_route_reaches(buddy))
		return buddy;
	report_no_copy(placement, shard.slice);
	pg_unreachable();
}

static void
forget_routes(void *unused)
{
	routes = NULL;
	users = NIL;
	writing = NIL;
}

static TdRoute *
find_route(int64 storage, int slice)
{
	TdShardId key;
	bool found;

	if (routes == NULL)
	{
		static MemoryContextCallback callback = {.func = forget_routes};
		HASHCTL control = {.keysize = sizeof(TdShardId),
						   .entrysize = sizeof(TdRoute),
						   .hcxt = TopTransactionContext};

		routes = hash_create("tdext routes", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		MemoryContextRegisterResetCallback(TopTransactionContext, &callback);
	}
	memset(&key, 0, sizeof(key));
	key.storage = storage;
	key.slice = slice;

	TdRoute *route = hash_search(routes, &key, HASH_ENTER, &found);

	if (!found)
		memset(&route->relid, 0, sizeof(TdRoute) - offsetof(TdRoute, relid));
	return route;
}

/* NULL if it has been closed. */
static Portal
portal_of(const User *user)
{
	Portal portal = GetPortalByName(user->name);

	return portal != NULL && portal->creation_time == user->created ? portal : NULL;
}

static void
note_user(void)
{
	ListCell *cell;

	if (ActivePortal == NULL)
		return;
	foreach(cell, users)
	{
		Portal portal = portal_of(lfirst(cell));

		if (portal == ActivePortal)
			return;
		if (portal == NULL)
		{
			pfree(lfirst(cell));
			users = foreach_delete_current(users, cell);
		}
	}

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	User *user = palloc(sizeof(User));

	strlcpy(user->name, ActivePortal->name, sizeof(user->name));
	user->created = ActivePortal->creation_time;
	user->statement = GetCurrentStatementStartTimestamp();
	users = lappend(users, user);
	MemoryContextSwitchTo(caller);
}

/* Might this statement, or a cursor of an earlier one, still hold a TID from the server? */
static bool
is_binding(const TdRoute *route)
{
	TimestampTz statement = GetCurrentStatementStartTimestamp();
	ListCell *cell;

	if (route->server == 0)
		return false;
	if (route->writes || route->statement == statement)
		return true;
	foreach(cell, users)
		if (((const User *) lfirst(cell))->statement != statement &&
			portal_of(lfirst(cell)) != NULL)
			return true;
	return false;
}

TdRoute *
td_route_for(const TdPlacement *placement, int slice, Snapshot snapshot)
{
	TdRoute *route = find_route(placement->storage, slice);
	bool begins_writing = placement->writing && !route->writes;

	if (begins_writing || !is_binding(route))
	{
		int server = choose(placement, route->shard, begins_writing ? NULL : snapshot);

		if (server != route->server && is_binding(route))
			report_change(route, slice);
		route->relid = placement->relid;
		route->server = server;
		route->other = server == slice ? placement->layout->buddies[slice] : slice;
	}
	else if (!route->writes && !is_current(route->shard, route->server, snapshot))
		report_change(route, route->server);
	route->statement = GetCurrentStatementStartTimestamp();
	note_user();
	if (begins_writing)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		writing = lappend(writing, route);
		route->writes = true;
		route->writer = GetCurrentSubTransactionId();
		MemoryContextSwitchTo(caller);
	}
	if (begins_writing && snapshot == NULL && IsolationUsesXactSnapshot() && FirstSnapshotSet)
		snapshot = GetTransactionSnapshot();
	if (route->writes && snapshot != NULL && !is_current(route->shard, route->server, snapshot))
		report_change(route, route->server);
	return route;
}

int
td_route_copy(TdRoute *route)
{
	if (!route->copied && is_current(route->shard, route->other, NULL))
		(void) td_route_reaches(route->other);
	if (!is_current(route->shard, route->other, NULL))
	{
		if (route->copied)
			report_change(route, route->other);
		return 0;
	}
	route->copied = true;
	return route->other;
}

static int
server_of(const TdPlacement *placement, int slice, Snapshot snapshot)
{
	TdRoute *route = td_route_for(placement, slice, snapshot);

	if (!placement->other)
		return route->server;
	if (!placement->writing)
		return is_current(route->shard, route->other, snapshot) && td_route_reaches(route->other)
				   ? route->other
				   : 0;
	if (td_route_copy(route) == 0)
		return 0;
	td_transfer_mute(route->shard, route->other);
	return route->other;
}

List *
td_route_writing(void)
{
	List *live = NIL;
	ListCell *cell;

	foreach(cell, writing)
		if (!TransactionIdIsCurrentTransactionId(((TdRoute *) lfirst(cell))->ended_in))
			live = lappend(live, lfirst(cell));
	return live;
}

void
td_route_end(int64 storage, bool ended)
{
	ListCell *cell;

	foreach(cell, writing)
	{
		TdRoute *route = lfirst(cell);

		if (route->shard.storage != storage)
			continue;
		if (ended)
			route->ended_in = GetCurrentTransactionId();
		else if (TransactionIdIsCurrentTransactionId(route->ended_in))
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("table \"%s\" cannot lose and regain FALLBACK in one transaction",
							table_name(route->relid))));
	}
}

void
td_route_lock_fence(LOCKMODE mode)
{
	LockDatabaseObject(td_registry_oid("copy_registry"), InvalidOid, 0, mode);
}

void
td_route_verify(void)
{
	ListCell *cell;

	if (writing != NIL)
		td_route_lock_fence(ShareLock);
	foreach(cell, writing)
	{
		const TdRoute *route = lfirst(cell);

		if (!is_current(route->shard, route->server, NULL))
			report_change(route, route->server);
		if (route->copied && !TransactionIdIsCurrentTransactionId(route->ended_in) &&
			!is_current(route->shard, route->other, NULL))
			report_change(route, route->other);
	}
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *unused)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		aborting = id;
}

static bool
holds_write_lock(Oid relid)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (LOCKMODE mode = RowShareLock; mode <= AccessExclusiveLock; mode++)
		if (td_compat_lock_held(&tag, mode))
			return true;
	return false;
}

/*
 * Once an abort has freed a table's lock, its writes are undone and its server may change; but not
 * to a copy that this transaction has muted.
 */
static void
after_release(ResourceReleasePhase phase, bool commits, bool top_level, void *unused)
{
	if (aborting == InvalidSubTransactionId || phase != RESOURCE_RELEASE_AFTER_LOCKS ||
		CurrentResourceOwner != CurTransactionResourceOwner)
		return;
	for (int i = list_length(writing) - 1; i >= 0; i--)
	{
		TdRoute *route = list_nth(writing, i);

		if (route->writer >= aborting && !route->copied && !holds_write_lock(route->relid))
		{
			route->writes = false;
			writing = list_delete_nth_cell(writing, i);
		}
	}
	aborting = InvalidSubTransactionId;
}

void
td_route_init(void)
{
	RegisterSubXactCallback(end_subtransaction, NULL);
	RegisterResourceReleaseCallback(after_release, NULL);
	td_placement_server_hook = server_of;
}
