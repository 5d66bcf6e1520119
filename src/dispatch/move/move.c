/*
 * The course of a move: the first copy, rounds of catching up, and the last round under the lock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "src/dispatch/shard_size.h"
#include "src/dispatch/move/courier.h"
#include "src/dispatch/move/move.h"
#include "src/dispatch/move/service.h"

/* No more changed rows than this are applied while writers wait... */
#define FEW_CHANGES 20000

/* ...unless the writers have kept ahead for so many rounds. */
#define MAX_BUSY_ROUNDS 30

/* A move shows in the progress of CLUSTER, in parameters that core leaves free. */
enum
{
	PARAM_PHASE = 12,
	PARAM_ROWS_EXPECTED,
	PARAM_ROWS,
	PARAM_TRAVELLED,
	PARAM_CHANGES
};

/* The view tdext.moves has their names. */
typedef enum Phase
{
	PHASE_COPYING = 1,
	PHASE_CATCHING_UP,
	PHASE_WAITING
} Phase;

typedef struct Move
{
	Relation rel;
	TdCourier *courier;
	LOCKMODE lock;
	Snapshot copied; /* what the new storage holds */
	int64 expected;
	int busy_rounds;
	long waited_ms;
	TdMoved moved;
} Move;

static int lock_wait_ms;

void
td_movecopy_init(void)
{
	DefineCustomIntVariable("tdext.move_lock_wait",
							"How long a move waits for a table's lock before it lets others pass.",
							"Writers queue behind it meanwhile.  It tries again after a pause.",
							&lock_wait_ms, 400, 10, INT_MAX / 2, PGC_USERSET, GUC_UNIT_MS, NULL,
							NULL, NULL);
	td_moveservice_init();
}

/* The abort of a subtransaction ends the command. */
static void
report(const Move *move, Phase phase)
{
	static const int params[] = {PARAM_PHASE, PARAM_ROWS_EXPECTED, PARAM_ROWS, PARAM_TRAVELLED,
								 PARAM_CHANGES};
	int64 values[] = {phase, move->expected, (int64) move->moved.dealt.rows,
					  (int64) move->moved.dealt.travelled, (int64) move->moved.changes};

	pgstat_progress_start_command(PROGRESS_COMMAND_CLUSTER, RelationGetRelid(move->rel));
	pgstat_progress_update_multi_param(lengthof(params), params, values);
}

static void
set_for_now(const char *name, int milliseconds)
{
	(void) set_config_option(name, psprintf("%d", milliseconds), PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

/* A writer may be waiting for our weaker lock, so we look for a deadlock before we give up. */
static bool
try_lock(const Move *move)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile bool locked = true;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		int level = NewGUCNestLevel();

		set_for_now("lock_timeout", lock_wait_ms);
		set_for_now("deadlock_timeout", Min(DeadlockTimeout, lock_wait_ms / 2));
		LockRelationOid(RelationGetRelid(move->rel), move->lock);
		CHECK_FOR_INTERRUPTS();
		AtEOXact_GUC(true, level);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		CurrentResourceOwner = owner;
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
		FreeErrorData(error);
		locked = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return locked;
}

static void
unlock(const Move *move)
{
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = CurTransactionResourceOwner;
	UnlockRelationOid(RelationGetRelid(move->rel), move->lock);
	CurrentResourceOwner = owner;
}

/* Leaves the table to others for twice as long as it has held them up. */
static void
stand_back(Move *move)
{
	TimestampTz until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), 2L * lock_wait_ms);

	move->waited_ms += lock_wait_ms;
	if (LockTimeout > 0 && move->waited_ms >= LockTimeout)
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("could not lock table \"%s\" to finish its move",
							   RelationGetRelationName(move->rel)),
						errdetail("The waits for it have added up to lock_timeout.")));
	report(move, PHASE_WAITING);
	for (long left; (left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), until)) > 0;)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, left,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static uint64
catch_up(Move *move)
{
	Snapshot now = RegisterSnapshot(GetLatestSnapshot());
	uint64 changes = td_courier_catch_up(move->courier, move->copied, now);

	UnregisterSnapshot(move->copied);
	move->copied = now;
	move->moved.changes += changes;
	return changes;
}

static uint64
count_changes(const Move *move)
{
	Snapshot now = RegisterSnapshot(GetLatestSnapshot());
	uint64 changes = td_courier_count(move->courier, move->copied, now);

	UnregisterSnapshot(now);
	return changes;
}

static bool
are_too_many(Move *move, uint64 changes)
{
	return changes > FEW_CHANGES && move->busy_rounds++ < MAX_BUSY_ROUNDS;
}

/* Returns whether it holds the lock, with little left to do. */
static bool
approach(Move *move)
{
	if (are_too_many(move, catch_up(move)))
	{
		report(move, PHASE_CATCHING_UP);
		return false;
	}
	report(move, PHASE_WAITING);
	move->moved.held_at = GetCurrentTimestamp();
	if (!try_lock(move))
	{
		stand_back(move);
		return false;
	}
	if (!are_too_many(move, count_changes(move)))
		return true;
	unlock(move);
	report(move, PHASE_CATCHING_UP);
	return false;
}

static int64
expected_rows(Relation rel)
{
	return (int64) (td_placement_is_shell(rel) ? td_shardsize_rows(rel)
											   : Max(rel->rd_rel->reltuples, 0));
}

TdMoved
td_movecopy_run(Relation rel, TdPlacement to, Relation transient)
{
	Move move = {rel, td_courier_begin(rel, to, transient),
				 td_placement_is_shell(rel) && transient == NULL ? ExclusiveLock
																 : AccessExclusiveLock,
				 RegisterSnapshot(GetLatestSnapshot()), expected_rows(rel)};

	do
		report(&move, PHASE_COPYING);
	while (td_courier_fill(move.courier, move.copied, &move.moved.dealt));
	report(&move, PHASE_CATCHING_UP);
	while (!approach(&move))
		continue;
	(void) catch_up(&move);
	UnregisterSnapshot(move.copied);
	td_courier_end(move.courier);
	pgstat_progress_end_command();
	return move.moved;
}
