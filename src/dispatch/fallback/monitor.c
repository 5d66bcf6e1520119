/*
 * Fences the nodes that fail a survey, and has those that answer again brought up to date.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "src/catalog/retired.h"
#include "src/txn/resolver.h"
#include "src/dispatch/fallback/fallback.h"
#include "src/dispatch/fallback/monitor.h"
#include "src/dispatch/fallback/recovery.h"
#include "src/dispatch/fallback/route.h"

/* Commits queue behind a fence that waits, and a prepared transaction could keep it waiting. */
#define FENCE_WAIT "2s"

static const char *const state_names[] = {"up", "down", "catching up"};

void
td_fallback_lock_fence(void)
{
	td_route_lock_fence(ExclusiveLock);
}

void
td_monitor_set_state(int node, TdMemberState from, TdMemberState to)
{
	td_fallback_lock_fence();

	const TdMember *now = td_member_find(node);

	if (now == NULL || now->state != from)
		return;

	TdMember member = *now;

	member.state = to;
	td_member_store(&member);
	ereport(LOG, (errmsg("node \"%s\" is %s", member.name, state_names[to])));
}

static bool
is_down(int node)
{
	return td_member_get(node)->state == TD_MEMBER_DOWN;
}

/*
 * Adds the TdCopies that are to become stale, never the last current one: with 0 those of nodes
 * that are down, and otherwise all of that node.  If both nodes of a slice are down, neither copy
 * misses anything, and whichever comes back first may serve.
 */
static List *
add_copies(List *copies, int64 storage, const TdLayout *layout, int lost_node)
{
	TdCopyState state = lost_node != 0 ? TD_COPY_LOST : TD_COPY_BEHIND;

	for (int i = 0; i < 2 * layout->nslices; i++)
	{
		TdShardId shard = {storage, layout->slices[i / 2]};
		int nodes[] = {shard.slice, layout->buddies[shard.slice]};
		TdCopy copy = {shard, nodes[i % 2], state};
		int other = nodes[1 - i % 2];

		if ((lost_node != 0 ? copy.node == lost_node : is_down(copy.node) && !is_down(other)) &&
			td_copies_state(shard, copy.node, NULL) < state &&
			td_copies_state(shard, other, NULL) == TD_COPY_CURRENT)
			copies = lappend(copies, memcpy(palloc(sizeof(copy)), &copy, sizeof(copy)));
	}
	return copies;
}

/* Retired storage takes no writes, so only a lost disk makes it stale. */
static List *
copies_to_fence(int lost_node)
{
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, td_placement_tables_on(0))
	{
		TdPlacementRecord record;

		if (td_placement_read(lfirst_oid(cell), &record) && record.fallback)
			copies = add_copies(copies, record.storage, td_layout_get(record.layout), lost_node);
	}
	foreach(cell, lost_node != 0 ? td_retired_list(InvalidOid) : NIL)
	{
		const TdRetired *retired = lfirst(cell);

		if (retired->fallback)
			copies =
				add_copies(copies, retired->storage, td_layout_get(retired->layout), lost_node);
	}
	return copies;
}

static void
fence(int lost_node)
{
	ListCell *cell;

	foreach(cell, copies_to_fence(lost_node))
	{
		const TdCopy *copy = lfirst(cell);

		td_copies_set(copy->shard, copy->node, copy->state);
	}
}

void
td_fallback_write_off(int node)
{
	td_fallback_lock_fence();
	td_monitor_set_state(node, td_member_get(node)->state, TD_MEMBER_DOWN);
	fence(node);
}

/* A table may also come into being on a node just as that is fenced. */
static bool
has_news(const TimestampTz *silent_since)
{
	bool any_down = false;
	ListCell *cell;

	foreach(cell, td_member_list())
	{
		int node = ((const TdMember *) lfirst(cell))->id;

		if ((silent_since[node] != 0) != is_down(node))
			return true;
		any_down |= is_down(node);
	}
	return any_down && copies_to_fence(0) != NIL;
}

static void
follow_surveys(const TimestampTz *silent_since)
{
	ListCell *cell;

	SetConfigOption("lock_timeout", FENCE_WAIT, PGC_USERSET, PGC_S_SESSION);
	td_fallback_lock_fence();
	foreach(cell, td_member_list())
	{
		const TdMember *member = lfirst(cell);
		bool silent = silent_since[member->id] != 0;

		if (silent != (member->state == TD_MEMBER_DOWN))
			td_monitor_set_state(member->id, member->state,
								 silent ? TD_MEMBER_DOWN : TD_MEMBER_CATCHING_UP);
	}
	fence(0);
}

/* What fails is tried again in the next round. */
static void
try_to_follow(const TimestampTz *silent_since)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		if (has_news(silent_since))
			follow_surveys(silent_since);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		EmitErrorReport();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
}

static void
after_round(const TimestampTz *silent_since)
{
	try_to_follow(silent_since);
	td_recovery_start_if_needed();
}

void
td_monitor_init(void)
{
	td_resolver_round_hook = after_round;
}
