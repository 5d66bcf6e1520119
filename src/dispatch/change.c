/*
 * The PE's side of a change that is applied as a set.
 *
 * A set takes its rows in no order that others share, and then waits for the contended ones while
 * it holds the rest.  Two sets could each take half, and deadlock where heap would queue.  So they
 * take turns, and while one is waiting for rows, the next counts all of its own as contended.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/builtins.h"

#include "src/compat/storage.h"
#include "src/catalog/placement.h"
#include "src/catalog/portable.h"
#include "src/write/load.h"
#include "src/write/unique.h"
#include "src/dispatch/change_set.h"
#include "src/dispatch/change_remote.h"

#define TURN_POLL_MS 2

/* Object locks on the table.  Movers have number 0. */
typedef enum TableLock
{
	LOCK_TURN = 1, /* exclusive while a set is applied */
	LOCK_WAITING   /* shared while its contended rows are changed */
} TableLock;

static LOCKTAG
lock_tag(const TdChangeRun *change, TableLock lock)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId,
					   RelationGetRelid(change->result->ri_RelationDesc), lock);
	return tag;
}

/*
 * The action of a foreign key must object to rows that its transaction does not see.  A row whose
 * foreign keys are still to be checked passes that duty on to its new version; the statement that
 * has written it still has the table open.
 */
bool
td_change_needs_core(const ResultRelInfo *result, const EState *estate)
{
	Relation rel = result->ri_RelationDesc;

	return estate->es_crosscheck_snapshot != InvalidSnapshot ||
		   (rel->trigdesc != NULL && rel->trigdesc->trig_update_after_row && rel->rd_refcnt > 1 &&
			AfterTriggerPendingOnRel(RelationGetRelid(rel)));
}

/* The set that has the turn may be waiting for a key that this transaction has written. */
static bool
wait_for_turn(const LOCKTAG *turn)
{
	bool has_written = TransactionIdIsValid(GetTopTransactionIdIfAny());

	for (int waited = 0;
		 LockAcquire(turn, ExclusiveLock, false, has_written) == LOCKACQUIRE_NOT_AVAIL;
		 waited += TURN_POLL_MS)
	{
		if (waited >= DeadlockTimeout)
			return false;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, TURN_POLL_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

/* Returns false if the change must leave all rows that exist to core's executor. */
static bool
take_turn(TdChangeRun *change)
{
	LOCKTAG turn = lock_tag(change, LOCK_TURN);
	LOCKTAG waiting = lock_tag(change, LOCK_WAITING);

	if (change->shape->command == CMD_INSERT)
		return true;
	change->has_turn = wait_for_turn(&turn);
	if (!change->has_turn ||
		LockAcquire(&waiting, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	LockRelease(&waiting, ExclusiveLock, false);
	return true;
}

static int
count_lock_conflicts(Relation rel, LOCKMODE mode)
{
	LOCKTAG tag;
	int count;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(rel));
	(void) GetLockConflicts(&tag, mode, &count);
	return count;
}

/*
 * Nobody could follow the rows that a set sends to other slices.  So other writers must wait for
 * the table, and take their snapshots once we have committed.  Returns false if some are at work
 * already.  An ANALYZE is worth waiting for.
 */
static bool
keep_writers_out(Relation shell)
{
	if (count_lock_conflicts(shell, ExclusiveLock) >
		count_lock_conflicts(shell, ShareUpdateExclusiveLock))
		return false;
	LockRelationOid(RelationGetRelid(shell), ExclusiveLock);
	return true;
}

static int
compare_tids(const void *a, const void *b)
{
	return ItemPointerCompare((ItemPointer) a, (ItemPointer) b);
}

static void
sort_contended(TdChangeOutcome *outcome)
{
	if (outcome->ncontended > 1)
		qsort(outcome->contended, outcome->ncontended, sizeof(ItemPointerData), compare_tids);
}

static void
end_turn(TdChangeRun *change)
{
	LOCKTAG turn = lock_tag(change, LOCK_TURN);
	LOCKTAG waiting = lock_tag(change, LOCK_WAITING);

	if (change->outcome.ncontended > 0)
		(void) LockAcquire(&waiting, ShareLock, false, false);
	if (change->has_turn)
		LockRelease(&turn, ExclusiveLock, false);
}

bool
td_change_is_contended(const TdChangeOutcome *outcome, const ItemPointerData *tid)
{
	return bsearch(tid, outcome->contended, outcome->ncontended, sizeof(ItemPointerData),
				   compare_tids) != NULL;
}

TdChangeShape *
td_change_shape(Relation rel, CmdType command)
{
	int count = RelationGetNumberOfAttributes(rel);
	TdChangeShape *shape = palloc0(sizeof(TdChangeShape));

	shape->command = command;
	shape->constants = palloc0(sizeof(Datum) * count);
	shape->nulls = memset(palloc(sizeof(bool) * count), true, count);
	for (int i = 0; i < count; i++)
		shape->sources = lappend_int(shape->sources, 0);
	return shape;
}

static TdChangeRun *
make_change(ResultRelInfo *result, EState *estate, const TdChangeShape *shape)
{
	TdChangeRun *change = palloc(sizeof(TdChangeRun));

	*change = (TdChangeRun){.result = result, .estate = estate, .shape = shape};
	return change;
}

static TupleTableSlot *
make_row_slot(const TdChangeRun *change)
{
	return ExecInitExtraTupleSlot(change->estate, RelationGetDescr(change->result->ri_RelationDesc),
								  &TTSOpsVirtual);
}

/* Core knows which constraint it is, and how much of the row the user may see. */
static void
report_violation(const TdChangeRun *change, TupleTableSlot *row)
{
	Relation rel = change->result->ri_RelationDesc;

	row->tts_tableOid = RelationGetRelid(rel);
	if (rel->rd_rel->relispartition)
		ExecPartitionCheck(change->result, row, change->estate, true);
	if (RelationGetDescr(rel)->constr != NULL)
		ExecConstraints(change->result, row, change->estate);
	ereport(ERROR, (errcode(ERRCODE_CHECK_VIOLATION),
					errmsg("new row for relation \"%s\" violates a constraint",
						   RelationGetRelationName(rel))));
}

TdChangeRun *
td_change_local(ResultRelInfo *result, EState *estate, const TdChangeShape *shape, PlanState *rows)
{
	TdChangeRun *change = make_change(result, estate, shape);
	TdChangeSet *set = td_changeset_begin(result, estate, NULL, shape, td_load_min_rows);
	TupleTableSlot *row = make_row_slot(change);
	uint64 count = 0;

	if (td_change_needs_core(result, estate))
		td_changeset_stand_back(set);
	for (TupleTableSlot *next = ExecProcNode(rows); !TupIsNull(next); next = ExecProcNode(rows))
	{
		TdChangeRow given = td_changeset_read(shape, next, row);

		if (given.fails)
			report_violation(change, row);

		/* Fewer rows are taken in the order of the scan. */
		if (++count == (uint64) td_load_min_rows && !take_turn(change))
			td_changeset_stand_back(set);
		if (given.kind == TD_ACTION_INSERT)
			td_changeset_insert(set, row, false);
		else
			td_changeset_change(set,
								given.kind == TD_ACTION_UPDATE ? TD_MARK_UPDATE : TD_MARK_DELETE,
								given.tid, row);
	}

	TdPostponedCheck *check = palloc0(sizeof(TdPostponedCheck));

	check->containers = td_changeset_end(set, 0, &change->outcome);
	if (change->outcome.ncontended > 0)
		change->postponed = list_make1(check);
	end_turn(change);
	sort_contended(&change->outcome);
	return change;
}

static void
report_remote_violation(const TdChangeRun *change, const char *hex)
{
	TupleTableSlot *row = make_row_slot(change);
	StringInfoData message = {.data = palloc0(strlen(hex) / 2 + 1)};

	message.len = (int) hex_decode(hex, strlen(hex), message.data);
	td_portable_get_row(&message, td_portable_row(row->tts_tupleDescriptor), row->tts_values,
						row->tts_isnull);
	report_violation(change, ExecStoreVirtualTuple(row));
}

void
td_change_settle_outcome(Relation shell, TdChangeOutcome *outcome)
{
	sort_contended(outcome);
	pgstat_count_heap_insert(shell, (PgStat_Counter) outcome->rows[TD_ACTION_INSERT]);
	for (uint64 i = 0; i < outcome->rows[TD_ACTION_UPDATE]; i++)
		td_count_update(shell);
	for (uint64 i = 0; i < outcome->rows[TD_ACTION_DELETE]; i++)
		pgstat_count_heap_delete(shell);
	if (outcome->rows[TD_ACTION_INSERT] >= (uint64) td_load_min_rows)
		pgstat_force_next_flush();
}

TdChangeRun *
td_change_held(ResultRelInfo *result, EState *estate, const TdChangeShape *shape,
			   const struct TdDispatch *dispatch, const List *holders)
{
	TdChangeRun *change = make_change(result, estate, shape);
	MemoryContext context = CurrentMemoryContext;
	bool may_apply = shape->keeps_key || shape->command == CMD_INSERT ||
					 keep_writers_out(result->ri_RelationDesc);
	bool stands_back = !take_turn(change) || !may_apply || td_change_needs_core(result, estate);

	PG_TRY();
	{
		td_change_remote_apply(change, dispatch, holders, stands_back);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);

		ErrorData *error = CopyErrorData();

		if (error->sqlerrcode != TD_CHANGE_FAILED_ROW || error->hint == NULL)
			PG_RE_THROW();
		FlushErrorState();
		report_remote_violation(change, error->hint);
	}
	PG_END_TRY();
	end_turn(change);
	td_change_settle_outcome(result->ri_RelationDesc, &change->outcome);
	return change;
}

void
td_change_finish(TdChangeRun *change)
{
	Relation rel = change->result->ri_RelationDesc;
	LOCKTAG waiting = lock_tag(change, LOCK_WAITING);

	if (change->outcome.ncontended > 0)
		LockRelease(&waiting, ShareLock, false);
	if (td_placement_is_shell(rel))
		td_change_remote_check(change);
	else if (change->postponed != NIL)
		td_unique_check_load(rel, ((TdPostponedCheck *) linitial(change->postponed))->containers,
							 false);
}
