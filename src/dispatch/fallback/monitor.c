/*
 * Fences the nodes that fail a survey, and has those that answer again brought up to date.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/resowner.h"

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

/* Makes each of the node's copies at least that stale, unless it is the last current one. */
static void
fence(int node, TdCopyState state)
{
	ListCell *cell;

	td_monitor_set_state(node, td_member_get(node)->state, TD_MEMBER_DOWN);
	foreach(cell, td_placement_tables_on(0))
	{
		TdPlacementRecord record;

		if (!td_placement_read(lfirst_oid(cell), &record) || !record.fallback)
			continue;

		const TdLayout *layout = td_layout_get(record.layout);

		for (int i = 0; i < layout->nslices; i++)
		{
			TdShardId shard = {record.storage, layout->slices[i]};
			int buddy = layout->buddies[shard.slice];

			if ((node == shard.slice || node == buddy) && td_copies_state(shard, node, NULL) < state &&
				td_copies_state(shard, node == buddy ? shard.slice : buddy, NULL) == TD_COPY_CURRENT)
				td_copies_set(shard, node, state);
		}
	}
}

void
td_fallback_write_off(int node)
{
	td_fallback_lock_fence();
	fence(node, TD_COPY_LOST);
}

static void
follow_survey(const TdMember *member, bool silent)
{
	SetConfigOption("lock_timeout", FENCE_WAIT, PGC_USERSET, PGC_S_SESSION);
	td_fallback_lock_fence();
	if (td_member_find(member->id) == NULL)
		return;
	if (silent)
		fence(member->id, TD_COPY_BEHIND);
	else
		td_monitor_set_state(member->id, TD_MEMBER_DOWN, TD_MEMBER_CATCHING_UP);
}

/* What fails is tried again in the next round. */
static void
try_to_follow(const TdMember *member, bool silent)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		follow_survey(member, silent);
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
	ListCell *cell;

	foreach(cell, td_member_list())
	{
		const TdMember *member = lfirst(cell);
		bool silent = silent_since[member->id] != 0;

		if (silent != (member->state == TD_MEMBER_DOWN))
			try_to_follow(member, silent);
	}
	td_recovery_start_if_needed();
}

void
td_monitor_init(void)
{
	td_resolver_round_hook = after_round;
}
