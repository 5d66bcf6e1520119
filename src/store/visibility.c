/*
 * Applying snapshots to directory entries and marks.
 *
 * A snapshot older than a move sees the row in its old place, while changes land in the new one.
 * Those of other transactions are newer still, so the snapshot looks there only for our own changes
 * and, under SERIALIZABLE, for conflicts.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "src/store/entry.h"
#include "src/store/marks.h"
#include "src/store/stamp.h"
#include "src/store/visibility.h"

/* The first command of this transaction that changed a packed row. */
static CommandId first_change = InvalidCommandId;

static bool ended_at(TdAnnex *annex, ItemPointerData tid, Snapshot snapshot);

void
td_visibility_note_change(CommandId cid)
{
	first_change = Min(first_change, cid);
}

void
td_visibility_at_end_of_transaction(void)
{
	first_change = InvalidCommandId;
}

static TdCachedEntry *
entry_of(TdAnnex *annex, ItemPointerData tid)
{
	TdDirectory *directory = td_directory_open(annex);
	TdCachedEntry *cached = directory ? td_directory_search(directory, td_tid_block(&tid)) : NULL;

	return cached && td_tid_row(&tid, cached->entry.id) < cached->entry.summary.rows ? cached
																					 : NULL;
}

static bool
is_mvcc(Snapshot snapshot)
{
	return snapshot->snapshot_type == SNAPSHOT_MVCC;
}

/* Notes that an MVCC snapshot does not see a move, and says if the new place matters to it. */
static bool
look_past_move(Relation rel, const TdWriter *mover, Snapshot snapshot)
{
	/* A lock on the old TID would go unnoticed by writers. */
	PredicateLockRelation(rel, snapshot);
	if (mover->state != TD_WRITER_COMMITTED)
		return false;
	if (IsolationIsSerializable())
		return true;
	if (IsParallelWorker())
		return TransactionIdIsValid(GetTopTransactionIdIfAny());
	return first_change < snapshot->curcid;
}

/* Whether a mark hides all its rows.  If not, *look_past says to ask about each row's successor. */
static bool
mark_hides(Relation rel, TdMark *mark, Snapshot snapshot, bool *look_past)
{
	*look_past = false;
	if (mark->kind == TD_MARK_LOCK || snapshot->snapshot_type == SNAPSHOT_ANY)
		return false;
	if (snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE)
		return td_writer_settled(&mark->writer, rel);
	if (td_writer_seen(&mark->writer, snapshot))
		return true;
	if (is_mvcc(snapshot) && mark->kind == TD_MARK_MOVE)
		*look_past = look_past_move(rel, &mark->writer, snapshot);
	else if (is_mvcc(snapshot) && mark->kind != TD_MARK_FOLD)
		td_writer_report_unseen(&mark->writer, rel, snapshot);
	return false;
}

static bool
successor_ended(TdAnnex *annex, const TdMark *mark, uint32 position, Snapshot snapshot)
{
	ItemPointerData successor;

	check_stack_depth();
	return td_marks_successor(annex, mark, position, &successor) &&
		   ended_at(annex, successor, snapshot);
}

static bool
any_hides(TdAnnex *annex, TdMarkList *list, uint32 position, Snapshot snapshot)
{
	for (int i = 0; i < list->count; i++)
	{
		bool look_past;

		if (mark_hides(annex->table, &list->marks[i], snapshot, &look_past) ||
			(look_past && successor_ended(annex, &list->marks[i], position, snapshot)))
			return true;
	}
	return false;
}

/* Whether the snapshot sees the end of a row, in a container that it need not see. */
static bool
ended_at(TdAnnex *annex, ItemPointerData tid, Snapshot snapshot)
{
	TdCachedEntry *cached = entry_of(annex, tid);

	if (cached == NULL)
		return false;
	if (td_writer_seen(&cached->remover, snapshot))
		return true;

	TdMarkList list = td_marks_of_row(annex, cached->entry.id, &tid);
	bool hidden = any_hides(annex, &list, td_tid_position(&tid), snapshot);

	td_marks_free(&list);
	return hidden;
}

uint32
td_visibility_deleted(Relation rel, TdEntry *entry, Snapshot snapshot, uint64 *bits)
{
	TdAnnex annex;

	if (snapshot->snapshot_type == SNAPSHOT_ANY)
		return 0;
	td_annex_require(&annex, rel, AccessShareLock);

	TdMarkList list = td_marks_of_container(&annex, entry);
	bool any = list.count > 0;

	if (any)
		memset(bits, 0, TD_CONTAINER_WORDS * sizeof(uint64));
	for (int i = 0; i < list.count; i++)
	{
		TdMark *mark = &list.marks[i];
		uint64 *block_bits = bits + (Size) (mark->block - entry->id) * TD_BLOCK_WORDS;
		bool look_past;

		if (mark_hides(rel, mark, snapshot, &look_past))
			for (int word = 0; word < TD_BLOCK_WORDS; word++)
				block_bits[word] |= mark->rows[word];
		for (uint32 position = 0; look_past && position < TD_BLOCK_ROWS; position++)
			if (td_bits_test(mark->rows, position) &&
				successor_ended(&annex, mark, position, snapshot))
				td_bits_set(block_bits, position);
	}
	td_marks_free(&list);
	td_annex_close(&annex);
	return any ? td_bits_count(bits, TD_CONTAINER_WORDS) : 0;
}

uint32
td_visibility_live(Relation rel, TdEntry *entry, Snapshot snapshot, uint64 *bits)
{
	uint64 deleted[TD_CONTAINER_WORDS];
	uint32 count = td_visibility_deleted(rel, entry, snapshot, deleted);

	memset(bits, 0, sizeof(deleted));
	td_bits_set_range(bits, 0, entry->summary.rows);
	for (int word = 0; count > 0 && word < TD_CONTAINER_WORDS; word++)
		bits[word] &= ~deleted[word];
	return entry->summary.rows - count;
}

bool
td_visibility_follows_moves(Relation rel, Snapshot snapshot)
{
	/* With the movers' lock ours, the search will come upon the new place by itself. */
	return snapshot->snapshot_type == SNAPSHOT_DIRTY &&
		   !CheckRelationLockedByMe(rel, ShareUpdateExclusiveLock, true);
}

static TdMark *
change_among(TdMarkList *list)
{
	TdMark *change = NULL;

	for (int i = 0; i < list->count; i++)
		if (list->marks[i].kind != TD_MARK_LOCK && (!change || change->kind == TD_MARK_FOLD))
			change = &list->marks[i];
	return change;
}

static void
note_running_writers(TdCachedEntry *cached, const TdMark *change, Snapshot dirty)
{
	if (cached->creator.state == TD_WRITER_RUNNING)
		dirty->xmin = cached->creator.xid;
	if (change && change->writer.state == TD_WRITER_RUNNING)
		dirty->xmax = change->writer.xid;
	else if (cached->remover.state == TD_WRITER_RUNNING)
		dirty->xmax = cached->remover.xid;
}

static TdSighting look_up(TdAnnex *annex, ItemPointerData tid, Snapshot snapshot);

/* Explains why a row is not visible here, or finds it elsewhere. */
static TdSighting
look_beyond(TdAnnex *annex, TdCachedEntry *cached, TdMark *change, ItemPointerData tid,
			Snapshot snapshot)
{
	ItemPointerData successor;

	if ((change && td_writer_settled(&change->writer, annex->table)) ||
		td_writer_settled(&cached->remover, annex->table))
		return (TdSighting){.dead = true};
	if (change && change->kind == TD_MARK_MOVE &&
		td_visibility_follows_moves(annex->table, snapshot) &&
		td_marks_successor(annex, change, td_tid_position(&tid), &successor))
	{
		TdSighting sighting = look_up(annex, successor, snapshot);

		sighting.dead = false;
		return sighting;
	}
	return (TdSighting){.dead = cached->creator.state == TD_WRITER_NONE};
}

static TdSighting
look_at(TdAnnex *annex, TdCachedEntry *cached, ItemPointerData tid, Snapshot snapshot)
{
	Relation rel = annex->table;
	bool visible = td_entry_visible(cached, rel, snapshot);
	TdSighting sighting = {.entry = &cached->entry, .tid = tid};

	if (!is_mvcc(snapshot))
		visible = visible && td_entry_protected(cached);
	else if (visible)
		PredicateLockTID(rel, &tid, snapshot, cached->creator.xid);
	else if (!TransactionIdIsValid(cached->origin) && !td_writer_seen(&cached->creator, snapshot))
		td_writer_report_unseen(&cached->creator, rel, snapshot);
	if (visible && snapshot->snapshot_type == SNAPSHOT_ANY)
		return sighting;

	TdMarkList list = td_marks_of_row(annex, cached->entry.id, &tid);

	if (!visible || any_hides(annex, &list, td_tid_position(&tid), snapshot))
		sighting = look_beyond(annex, cached, change_among(&list), tid, snapshot);
	else if (snapshot->snapshot_type == SNAPSHOT_DIRTY)
		note_running_writers(cached, change_among(&list), snapshot);
	td_marks_free(&list);
	return sighting;
}

static TdSighting
look_up(TdAnnex *annex, ItemPointerData tid, Snapshot snapshot)
{
	TdCachedEntry *cached = entry_of(annex, tid);

	check_stack_depth();
	return cached ? look_at(annex, cached, tid, snapshot) : (TdSighting){.dead = true};
}

static void
clear_waits(Snapshot snapshot)
{
	if (snapshot->snapshot_type != SNAPSHOT_DIRTY)
		return;
	snapshot->xmin = snapshot->xmax = InvalidTransactionId;
	snapshot->speculativeToken = 0;
}

bool
td_visibility_row(Relation rel, TdEntry *entry, uint32 row, Snapshot snapshot)
{
	TdAnnex annex;

	td_annex_require(&annex, rel, AccessShareLock);
	clear_waits(snapshot);

	TdSighting sighting =
		look_at(&annex, td_entry_cached(entry), td_tid_make(entry->id, row), snapshot);

	td_annex_close(&annex);
	return sighting.entry != NULL;
}

TdSighting
td_visibility_find(Relation rel, ItemPointerData tid, Snapshot snapshot)
{
	TdAnnex annex;

	clear_waits(snapshot);
	if (!td_annex_open(&annex, rel, AccessShareLock))
		return (TdSighting){.dead = true};

	TdSighting sighting = look_up(&annex, tid, snapshot);

	td_annex_close(&annex);
	return sighting;
}

TransactionId
td_visibility_last_change(Relation rel, ItemPointerData tid)
{
	TransactionId xid = InvalidTransactionId;
	TdAnnex annex;

	td_annex_require(&annex, rel, AccessShareLock);

	TdCachedEntry *cached = entry_of(&annex, tid);

	if (cached)
	{
		TdMarkList list = td_marks_of_row(&annex, cached->entry.id, &tid);
		const TdMark *change = change_among(&list);

		xid = change ? change->writer.xid : cached->remover.xid;
		td_marks_free(&list);
	}
	td_annex_close(&annex);
	return xid;
}

bool
td_visibility_predates(TdEntry *entry, Snapshot snapshot)
{
	TdCachedEntry *cached = td_entry_cached(entry);

	return td_writer_seen(&cached->creator, snapshot) ||
		   (cached->creator.state == TD_WRITER_COMMITTED && TransactionIdIsValid(cached->origin) &&
			TransactionIdPrecedes(cached->origin, snapshot->xmin));
}

bool
td_visibility_existed(Relation rel, ItemPointerData tid, Snapshot snapshot)
{
	TdAnnex annex;

	if (td_visibility_find(rel, tid, snapshot).entry)
		return true;
	if (!is_mvcc(snapshot))
		return false;
	td_annex_require(&annex, rel, AccessShareLock);

	TdCachedEntry *cached = entry_of(&annex, tid);
	bool existed = cached && !td_writer_seen(&cached->creator, snapshot) &&
				   td_visibility_predates(&cached->entry, snapshot) &&
				   !ended_at(&annex, tid, snapshot);

	td_annex_close(&annex);
	return existed;
}

bool
td_visibility_moved_tuple(Relation rel, HeapTupleHeader tuple, Buffer buffer, Snapshot snapshot)
{
	TdMove move;
	TdAnnex annex;

	if (!is_mvcc(snapshot))
		return true;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	bool moved = td_stamp_read(tuple, buffer, &move);

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (!moved || !look_past_move(rel, &move.mover, snapshot))
		return true;
	td_annex_require(&annex, rel, AccessShareLock);

	bool hidden = ended_at(&annex, move.to, snapshot);

	td_annex_close(&annex);
	return !hidden;
}
