/*
 * Claims on packed rows.
 *
 * Under a short lock on the pseudo-block, a claim reads the row's marks and then adds its own, or
 * lets go and waits.  A statement that works through a block keeps the block's marks in memory,
 * checks them against a shared counter, and adds each row to a mark that it has already inserted.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "port/atomics.h"
#include "storage/predicate.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "src/compat/storage.h"
#include "src/store/claim.h"
#include "src/store/entry.h"
#include "src/store/visibility.h"

#define STRIPES 1024

/* After this many claims in a block, the next block is expected to get as many. */
#define DENSE_CLAIMS 8

/* Each counts the marks written to the blocks that hash to it. */
static pg_atomic_uint64 *stripes;

/* The block of this transaction's last claim. */
static struct
{
	TdEntry *entry;
	uint32 block;
	uint32 position;
	int claims;
	int previous_claims; /* in the block before */
	bool loaded;
	uint64 writes; /* the stripe's count that the marks belong to */
	TdMarkList marks;
} current;

static const LOCKMODE queue_modes[] = {[LockTupleKeyShare] = AccessShareLock,
									   [LockTupleShare] = RowShareLock,
									   [LockTupleNoKeyExclusive] = ExclusiveLock,
									   [LockTupleExclusive] = AccessExclusiveLock};

Size
td_claim_shared_size(void)
{
	return STRIPES * sizeof(pg_atomic_uint64);
}

void
td_claim_attach_shared(void)
{
	bool found;

	stripes = ShmemInitStruct("tdext mark counters", td_claim_shared_size(), &found);
	for (int i = 0; !found && i < STRIPES; i++)
		pg_atomic_init_u64(&stripes[i], 0);
}

void
td_claim_at_end_of_transaction(void)
{
	memset(&current, 0, sizeof(current));
}

static pg_atomic_uint64 *
stripe_of(Relation rel, uint32 block)
{
	return &stripes[(murmurhash32(RelationGetRelid(rel)) + block) % STRIPES];
}

static bool
modes_conflict(LockTupleMode a, LockTupleMode b)
{
	static const bool conflicts[4][4] = {{false, false, false, true},
										 {false, false, true, true},
										 {false, true, true, true},
										 {true, true, true, true}};

	return conflicts[a][b];
}

/* Says if the whole block's marks are worth keeping, and if so brings them up to date. */
static bool
keep_block(TdClaim *claim)
{
	uint32 block = td_tid_block(&claim->tid);
	uint32 position = td_tid_position(&claim->tid);
	uint64 writes = pg_atomic_read_u64(stripe_of(claim->rel, block));

	if (current.entry != claim->entry || current.block != block)
	{
		current.entry = claim->entry;
		current.block = block;
		current.previous_claims = current.claims;
		current.claims = 0;
		current.loaded = false;
	}
	if (current.claims == 0 || position != current.position)
		current.claims++;
	current.position = position;
	if (current.claims == 1 && current.previous_claims < DENSE_CLAIMS)
		return false;
	if (!current.loaded || current.writes != writes)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		current.loaded = false;
		td_marks_free(&current.marks);
		current.marks = td_marks_of_block(&claim->annex, claim->entry->id, block);
		current.writes = writes;
		current.loaded = true;
		MemoryContextSwitchTo(caller);
	}
	return true;
}

/* What stands between a claim and its row. */
typedef struct Obstacles
{
	bool changed;
	TdMark change;
	TransactionId locker; /* a running one whose mode conflicts */
	bool locked_by_us;
} Obstacles;

static void
weigh_mark(TdClaim *claim, TdMark *mark, Obstacles *obstacles)
{
	TdWriterState state = td_writer_refresh(&mark->writer);

	if (state == TD_WRITER_NONE)
		return;
	if (mark->kind != TD_MARK_LOCK)
	{
		if (!obstacles->changed || obstacles->change.kind == TD_MARK_FOLD)
			obstacles->change = *mark;
		obstacles->changed = true;
	}
	else if (state == TD_WRITER_OWN)
	{
		obstacles->locked_by_us = true;
		claim->held |= mark->mode >= claim->mode;
	}
	else if (state == TD_WRITER_RUNNING && modes_conflict(mark->mode, claim->mode))
	{
		if (!TransactionIdIsValid(obstacles->locker))
			obstacles->locker = mark->writer.xid;
	}
	else if (state == TD_WRITER_RUNNING && claim->kind == TD_MARK_UPDATE)
		claim->sharers = lappend_oid(claim->sharers, mark->writer.xid);
}

static Obstacles
find_obstacles(TdClaim *claim)
{
	Obstacles obstacles = {0};
	bool kept = keep_block(claim);
	TdMarkList list =
		kept ? current.marks : td_marks_of_row(&claim->annex, claim->entry->id, &claim->tid);

	claim->held = false;
	claim->sharers = NIL;
	for (int i = 0; i < list.count; i++)
		if (td_bits_test(list.marks[i].rows, td_tid_position(&claim->tid)))
			weigh_mark(claim, &list.marks[i], &obstacles);
	if (!kept)
		td_marks_free(&list);
	return obstacles;
}

static ItemPointerData
successor_of(TdClaim *claim, const TdMark *change)
{
	ItemPointerData successor = claim->tid;

	if (change->kind == TD_MARK_LEAVE)
		ItemPointerSetMovedPartitions(&successor);
	else if ((change->kind == TD_MARK_UPDATE || change->kind == TD_MARK_MOVE) &&
			 !td_marks_successor(&claim->annex, change, td_tid_position(&claim->tid), &successor))
		td_annex_corrupt(claim->rel, claim->entry->id, "a row's successor is missing");
	return successor;
}

/* TM_BeingModified means to wait for failure->xmax. */
static TM_Result
judge_change(TdClaim *claim, const TdMark *change, TM_FailureData *failure)
{
	failure->xmax = change->writer.xid;
	if (change->writer.state == TD_WRITER_OWN && change->kind != TD_MARK_MOVE)
	{
		failure->ctid = successor_of(claim, change);
		failure->cmax = change->writer.cid;
		return change->writer.cid >= claim->cid ? TM_SelfModified : TM_Invisible;
	}
	if (!modes_conflict(change->mode, claim->mode))
	{
		claim->next = (TdVersion){successor_of(claim, change), change->writer.xid};
		return TM_Ok;
	}
	if (change->writer.state == TD_WRITER_RUNNING)
		return TM_BeingModified;
	failure->ctid = successor_of(claim, change);
	return ItemPointerEquals(&failure->ctid, &claim->tid) ? TM_Deleted : TM_Updated;
}

static bool
is_there_for(const TdClaim *claim, TdWriter *creator)
{
	TdWriterState state = td_writer_refresh(creator);

	return state == TD_WRITER_COMMITTED || (state == TD_WRITER_RUNNING && claim->follows) ||
		   (state == TD_WRITER_OWN && creator->cid < claim->cid);
}

static TM_Result
judge(TdClaim *claim, const Obstacles *obstacles, TM_FailureData *failure)
{
	TdCachedEntry *cached = td_entry_cached(claim->entry);
	TM_Result result = TM_Ok;

	failure->ctid = claim->tid;
	failure->xmax = InvalidTransactionId;
	failure->cmax = InvalidCommandId;
	ItemPointerSetInvalid(&claim->next.tid);
	if (!is_there_for(claim, &cached->creator))
		return TM_Invisible;
	if (obstacles->changed)
		result = judge_change(claim, &obstacles->change, failure);
	else if (td_writer_refresh(&cached->remover) != TD_WRITER_NONE)
	{
		failure->xmax = cached->remover.xid;
		return cached->remover.state == TD_WRITER_RUNNING ? TM_BeingModified : TM_Deleted;
	}
	if (result != TM_Ok)
		return result;
	if (TransactionIdIsValid(obstacles->locker))
	{
		failure->xmax = obstacles->locker;
		return TM_BeingModified;
	}
	if (claim->crosscheck && !td_visibility_predates(claim->entry, claim->crosscheck))
		return TM_Updated;
	return TM_Ok;
}

/*
 * As in heap, a heavyweight lock on the TID keeps our place in the queue, unless we hold a lock on
 * the row that those ahead of us are waiting for.  Movers are always waited for: they are brief,
 * and to the user they lock nothing.
 */
static bool
wait_for(TdClaim *claim, const Obstacles *obstacles, TransactionId xid, bool *queued)
{
	XLTW_Oper operation = claim->kind == TD_MARK_LOCK	  ? XLTW_Lock
						  : claim->kind == TD_MARK_UPDATE ? XLTW_Update
														  : XLTW_Delete;

	if (claim->wait != LockWaitBlock &&
		!(obstacles->changed && obstacles->change.kind == TD_MARK_MOVE))
		return td_try_wait_for_xact(xid);
	if (!*queued && !obstacles->locked_by_us)
	{
		LockTuple(claim->rel, &claim->tid, queue_modes[claim->mode]);
		*queued = true;
	}
	XactLockTableWait(xid, claim->rel, &claim->tid, operation);
	return true;
}

static TdEntry *
entry_for(TdClaim *claim)
{
	TdDirectory *directory = td_directory_open(&claim->annex);
	TdCachedEntry *cached =
		directory ? td_directory_search(directory, td_tid_block(&claim->tid)) : NULL;

	if (cached == NULL && !claim->follows)
		elog(ERROR, "table \"%s\" has no container for TID (%u,%u)",
			 RelationGetRelationName(claim->rel), ItemPointerGetBlockNumber(&claim->tid),
			 claim->tid.ip_posid);
	return cached != NULL ? &cached->entry : NULL;
}

/* A set may claim its old rows while it holds the counters, just before it stores their successors.
 */
static bool
find_entry(TdClaim *claim)
{
	claim->entry = entry_for(claim);
	if (claim->entry == NULL)
	{
		td_annex_lock(&claim->annex, TD_COUNTERS_LOCK);
		td_annex_unlock(&claim->annex, TD_COUNTERS_LOCK);
		claim->entry = entry_for(claim);
	}
	return claim->entry != NULL;
}

TM_Result
td_claim_begin(TdClaim *claim, TM_FailureData *failure)
{
	uint32 block = td_tid_block(&claim->tid);
	bool queued = false;
	TM_Result result;

	/* An updater may put our xid in a multixact. */
	if (claim->mode == LockTupleKeyShare)
		MultiXactIdSetOldestMember();
	td_annex_require(&claim->annex, claim->rel, RowExclusiveLock);
	do
	{
		result = TM_Invisible;
		if (!find_entry(claim))
			break;
		td_annex_lock(&claim->annex, block);

		Obstacles obstacles = find_obstacles(claim);

		result = judge(claim, &obstacles, failure);
		if (result != TM_Ok)
			td_annex_unlock(&claim->annex, block);
		if (result == TM_BeingModified && !wait_for(claim, &obstacles, failure->xmax, &queued))
			result = TM_WouldBlock;
	} while (result == TM_BeingModified);

	/* Whoever is next in the queue will block on the block's lock until our mark is there. */
	if (queued)
		UnlockTuple(claim->rel, &claim->tid, queue_modes[claim->mode]);
	if (result != TM_Ok)
		td_annex_close(&claim->annex);
	return result;
}

static TdMark *
mark_with_room(const TdClaim *claim)
{
	for (int i = current.marks.count - 1; i >= 0; i--)
	{
		TdMark *mark = &current.marks.marks[i];

		if (mark->room > 0 && mark->kind == claim->kind && mark->mode == claim->mode &&
			mark->writer.xid == GetCurrentTransactionId() &&
			(mark->kind == TD_MARK_LOCK || mark->writer.cid == claim->cid))
			return mark;
	}
	return NULL;
}

/* Room in an update takes space for successors, so it grows with the demand. */
static uint16
room_for(const TdClaim *claim)
{
	int expected = Max(Max(DENSE_CLAIMS, 3 * current.claims), current.previous_claims);

	if (!current.loaded)
		return 0;
	return claim->kind == TD_MARK_UPDATE ? Min(expected, TD_BLOCK_ROWS - 1) : TD_BLOCK_ROWS - 1;
}

static void
write_mark(TdClaim *claim, TdSuccessor row)
{
	TdMark *open = current.loaded ? mark_with_room(claim) : NULL;

	if (pg_atomic_fetch_add_u64(stripe_of(claim->rel, current.block), 1) == current.writes)
		current.writes++;
	if (open)
	{
		td_marks_extend(&claim->annex, open, row);
		return;
	}

	TdMark mark = {.block = current.block,
				   .kind = claim->kind,
				   .mode = claim->mode,
				   .writer.cid = claim->cid,
				   .room = room_for(claim)};

	td_bits_set(mark.rows, row.position);
	td_marks_insert(&claim->annex, &mark, &row);
	if (current.loaded)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		*td_marks_append(&current.marks) = mark;
		MemoryContextSwitchTo(caller);
	}
}

void
td_claim_finish(TdClaim *claim, const ItemPointerData *successor)
{
	TdSuccessor row = {.position = td_tid_position(&claim->tid)};
	ListCell *cell;

	if (successor)
		row.tid = *successor;
	foreach(cell, claim->sharers)
	{
		TdVersion next;

		td_stamp_share_key(claim->rel, (TdVersion){row.tid, GetCurrentTransactionId()},
						   lfirst_oid(cell), &next);
	}
	list_free(claim->sharers);
	if (claim->kind != TD_MARK_LOCK || !claim->held)
		write_mark(claim, row);
	td_annex_unlock(&claim->annex, td_tid_block(&claim->tid));
	td_annex_close(&claim->annex);
	if (claim->kind == TD_MARK_LOCK)
		return;
	td_visibility_note_change(claim->cid);

	/* After the mark: a reader locks the row and then reads marks, so one of us sees the other. */
	CheckForSerializableConflictIn(claim->rel, &claim->tid, ItemPointerGetBlockNumber(&claim->tid));
}

void
td_claim_block(Relation rel, TdEntry *entry, TdMarkKind kind, LockTupleMode mode, TdRowMove *rows,
			   int count, CommandId cid)
{
	TdMark mark = {
		.block = td_tid_block(&rows[0].from), .kind = kind, .mode = mode, .writer.cid = cid};
	TdSuccessor successors[TD_BLOCK_ROWS];
	uint64 taken[TD_BLOCK_WORDS] = {0};
	int marked = 0;
	TdAnnex annex;

	td_annex_require(&annex, rel, RowExclusiveLock);
	td_annex_lock(&annex, mark.block);

	TdMarkList list = td_marks_of_block(&annex, entry->id, mark.block);

	for (int i = 0; i < list.count; i++)
		for (int word = 0; word < TD_BLOCK_WORDS; word++)
			taken[word] |= list.marks[i].rows[word];
	td_marks_free(&list);
	for (int i = 0; i < count; i++)
	{
		uint32 position = td_tid_position(&rows[i].from);

		rows[i].done = !td_bits_test(taken, position);
		if (!rows[i].done)
			continue;
		td_bits_set(mark.rows, position);
		successors[marked++] = (TdSuccessor){position, rows[i].to};
	}
	if (marked > 0)
	{
		pg_atomic_fetch_add_u64(stripe_of(rel, mark.block), 1);
		td_marks_insert(&annex, &mark, successors);
	}
	td_annex_unlock(&annex, mark.block);
	td_annex_close(&annex);
	if (kind == TD_MARK_MOVE || marked == 0)
		return;
	td_visibility_note_change(cid);
	for (int i = 0; IsolationIsSerializable() && i < count; i++)
		if (rows[i].done)
			CheckForSerializableConflictIn(rel, &rows[i].from,
										   ItemPointerGetBlockNumber(&rows[i].from));
}

bool
td_claim_was_moved(Relation rel, ItemPointerData tid)
{
	TdAnnex annex;
	bool moved = true;

	td_annex_require(&annex, rel, AccessShareLock);

	TdMarkList list = td_marks_of_row(&annex, 0, &tid);

	for (int i = 0; i < list.count; i++)
		moved &= list.marks[i].kind != TD_MARK_UPDATE;
	td_marks_free(&list);
	td_annex_close(&annex);
	return moved;
}

void
td_claim_lock_moves(Relation rel, LOCKMODE mode)
{
	/* Core locks tables as relations, never as objects. */
	LockDatabaseObject(RelationRelationId, RelationGetRelid(rel), 0, mode);
}

void
td_claim_unlock_moves(Relation rel, LOCKMODE mode)
{
	UnlockDatabaseObject(RelationRelationId, RelationGetRelid(rel), 0, mode);
}
