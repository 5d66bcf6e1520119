/*
 * Moved stamps and key-share locks on tuples of the delta.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/combocid.h"
#include "utils/snapmgr.h"

#include "src/store/stamp.h"
#include "src/wal/wal.h"

bool
td_stamp_read(HeapTupleHeader tuple, Buffer buffer, TdMove *move)
{
	/* An aborted move leaves its t_ctid, but whoever sets xmax next resets that. */
	if (!td_tid_is_packed(&tuple->t_ctid))
		return false;
	move->mover = td_writer_deleter(tuple, buffer);
	move->to = tuple->t_ctid;
	return move->mover.state != TD_WRITER_NONE;
}

static bool
get_tuple(Relation rel, Buffer buffer, ItemPointerData tid, HeapTuple tuple)
{
	Page page = BufferGetPage(buffer);

	if (tid.ip_posid > PageGetMaxOffsetNumber(page))
		return false;

	ItemId pointer = PageGetItemId(page, tid.ip_posid);

	if (!ItemIdIsNormal(pointer))
		return false;
	*tuple = (HeapTupleData){ItemIdGetLength(pointer), tid, RelationGetRelid(rel),
							 (HeapTupleHeader) PageGetItem(page, pointer)};
	return true;
}

bool
td_stamp_find(Relation rel, ItemPointerData tid, TdMove *move)
{
	Buffer buffer = ReadBuffer(rel, ItemPointerGetBlockNumber(&tid));
	HeapTupleData tuple;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	bool moved = get_tuple(rel, buffer, tid, &tuple) && td_stamp_read(tuple.t_data, buffer, move);

	UnlockReleaseBuffer(buffer);
	return moved;
}

bool
td_stamp_find_in_chain(Relation rel, ItemPointerData root, TdMove *move)
{
	Buffer buffer = ReadBuffer(rel, ItemPointerGetBlockNumber(&root));
	HeapTupleData tuple;
	bool moved = false;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (bool first = true;
		 !moved && heap_hot_search_buffer(&root, rel, buffer, SnapshotAny, &tuple, NULL, first);
		 first = false)
		moved = td_stamp_read(tuple.t_data, buffer, move);
	UnlockReleaseBuffer(buffer);
	return moved;
}

/* Locks a block exclusively, with the page of the visibility map pinned if that is needed. */
static Buffer
lock_block(Relation rel, BlockNumber block, Buffer *map)
{
	Buffer buffer = ReadBuffer(rel, block);

	*map = InvalidBuffer;
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	if (PageIsAllVisible(BufferGetPage(buffer)))
	{
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		visibilitymap_pin(rel, block, map);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	}
	return buffer;
}

static void
release_block(Buffer buffer, Buffer map)
{
	ReleaseBuffer(buffer);
	if (BufferIsValid(map))
		ReleaseBuffer(map);
}

void
td_stamp_move(Relation rel, TdRowMove *rows, int count, CommandId cid)
{
	TransactionId xid = GetCurrentTransactionId();
	TdStamp stamps[MaxHeapTuplesPerPage];
	HeapTupleData toasted[MaxHeapTuplesPerPage];
	int stamped = 0;
	int toasted_count = 0;
	Buffer map;
	Buffer buffer = lock_block(rel, ItemPointerGetBlockNumber(&rows[0].from), &map);

	Assert(count <= MaxHeapTuplesPerPage);
	for (int i = 0; i < count; i++)
	{
		HeapTupleData tuple;
		CommandId cmax = cid;
		bool is_combo;

		rows[i].done = get_tuple(rel, buffer, rows[i].from, &tuple) &&
					   HeapTupleSatisfiesUpdate(&tuple, cid, buffer) == TM_Ok;
		if (!rows[i].done)
			continue;

		/* Only this backend reads the command id, so it is not logged. */
		HeapTupleHeaderAdjustCmax(tuple.t_data, &cmax, &is_combo);
		HeapTupleHeaderSetCmax(tuple.t_data, cmax, is_combo);
		stamps[stamped++] = (TdStamp){xid, rows[i].from.ip_posid, 0, HEAP_KEYS_UPDATED, rows[i].to};
		if (HeapTupleHasExternal(&tuple))
			toasted[toasted_count++] = tuple;
	}
	if (stamped > 0)
		td_wal_stamp(rel, buffer, map, stamps, stamped);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	/* The container has its own copy of each value.  The pin keeps the tuples in place. */
	for (int i = 0; i < toasted_count; i++)
		heap_toast_delete(rel, &toasted[i], false);
	release_block(buffer, map);
}

bool
td_stamp_next_version(HeapTuple tuple, Buffer buffer, TdVersion *next)
{
	HeapTupleHeader header = tuple->t_data;
	TdWriter updater = td_writer_deleter(header, buffer);

	if (updater.state == TD_WRITER_NONE || HeapTupleHeaderIndicatesMovedPartitions(header) ||
		ItemPointerEquals(&tuple->t_self, &header->t_ctid))
		return false;
	next->tid = header->t_ctid;
	next->xmin = td_tid_is_packed(&next->tid) ? InvalidTransactionId : updater.xid;
	return true;
}

static MultiXactStatus
status_of_plain_xmax(HeapTupleHeader tuple)
{
	bool keys = (tuple->t_infomask2 & HEAP_KEYS_UPDATED) != 0;

	if (!HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask))
		return keys ? MultiXactStatusUpdate : MultiXactStatusNoKeyUpdate;
	if (HEAP_XMAX_IS_KEYSHR_LOCKED(tuple->t_infomask))
		return MultiXactStatusForKeyShare;
	if (HEAP_XMAX_IS_SHR_LOCKED(tuple->t_infomask))
		return MultiXactStatusForShare;
	return keys ? MultiXactStatusForUpdate : MultiXactStatusForNoKeyUpdate;
}

/* The transactions in a tuple's xmax, in an array with room for one more. */
static int
members_of(HeapTupleHeader tuple, MultiXactMember **members)
{
	int count = 0;

	if (!(tuple->t_infomask & HEAP_XMAX_INVALID) && (tuple->t_infomask & HEAP_XMAX_IS_MULTI))
	{
		count = GetMultiXactIdMembers(HeapTupleHeaderGetRawXmax(tuple), members, false,
									  HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask));
		if (count > 0)
		{
			*members = repalloc(*members, (count + 1) * sizeof(MultiXactMember));
			return count;
		}
	}
	*members = palloc(2 * sizeof(MultiXactMember));
	if (tuple->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI))
		return 0;
	**members = (MultiXactMember){HeapTupleHeaderGetRawXmax(tuple), status_of_plain_xmax(tuple)};
	return 1;
}

static bool
excludes_key_share(MultiXactStatus status)
{
	return status == MultiXactStatusForUpdate || status == MultiXactStatusUpdate;
}

/* The header that heap would give a tuple for these members, the last of which shares its key. */
static TdStamp
stamp_for(HeapTuple tuple, MultiXactMember *members, int count)
{
	TdStamp stamp = {members[0].xid, tuple->t_self.ip_posid,
					 HEAP_XMAX_LOCK_ONLY | HEAP_XMAX_KEYSHR_LOCK, 0, tuple->t_self};
	MultiXactStatus strongest = MultiXactStatusForKeyShare;

	if (count == 1)
		return stamp;
	for (int i = 0; i < count; i++)
	{
		strongest = Max(strongest, members[i].status);
		if (excludes_key_share(members[i].status))
			stamp.infomask2 |= HEAP_KEYS_UPDATED;
	}
	stamp.xmax = MultiXactIdCreateFromMembers(count, members);
	stamp.infomask =
		HEAP_XMAX_IS_MULTI | (strongest == MultiXactStatusForKeyShare ? HEAP_XMAX_KEYSHR_LOCK
							  : strongest == MultiXactStatusForShare  ? HEAP_XMAX_SHR_LOCK
																	  : HEAP_XMAX_EXCL_LOCK);
	if (ISUPDATE_from_mxstatus(strongest))
	{
		stamp.infomask2 |= tuple->t_data->t_infomask2 & HEAP_HOT_UPDATED;
		stamp.ctid = tuple->t_data->t_ctid;
	}
	else
		stamp.infomask |= HEAP_XMAX_LOCK_ONLY;
	return stamp;
}

static TM_Result
add_key_sharer(Relation rel, HeapTuple tuple, Buffer buffer, Buffer map, TransactionId locker,
			   TransactionId *blocker)
{
	MultiXactMember *members;
	int count = members_of(tuple->t_data, &members);
	int kept = 0;
	bool held = false;
	TM_Result result = TM_Ok;

	for (int i = 0; i < count && result == TM_Ok; i++)
	{
		MultiXactMember member = members[i];
		TdWriterState state = td_writer_state(member.xid);

		if (state == TD_WRITER_NONE ||
			(state == TD_WRITER_COMMITTED && !ISUPDATE_from_mxstatus(member.status)))
			continue;
		members[kept++] = member;
		if (member.xid == locker ||
			(state == TD_WRITER_OWN && TransactionIdIsCurrentTransactionId(locker)))
			held = true;
		else if (excludes_key_share(member.status) && state == TD_WRITER_RUNNING)
		{
			*blocker = member.xid;
			result = TM_BeingModified;
		}
		else if (excludes_key_share(member.status) && state == TD_WRITER_COMMITTED)
			result =
				ItemPointerEquals(&tuple->t_self, &tuple->t_data->t_ctid) ? TM_Deleted : TM_Updated;
	}
	if (result == TM_Ok && !held)
	{
		members[kept++] = (MultiXactMember){locker, MultiXactStatusForKeyShare};

		TdStamp stamp = stamp_for(tuple, members, kept);

		td_wal_stamp(rel, buffer, map, &stamp, 1);
	}
	pfree(members);
	return result;
}

TM_Result
td_stamp_share_key(Relation rel, TdVersion version, TransactionId locker, TdVersion *next)
{
	TM_Result result = TM_Ok;
	HeapTupleData tuple;
	Buffer map;

	MultiXactIdSetOldestMember();

	Buffer buffer = lock_block(rel, ItemPointerGetBlockNumber(&version.tid), &map);

	ItemPointerSetInvalid(&next->tid);
	if (get_tuple(rel, buffer, version.tid, &tuple) &&
		HeapTupleHeaderGetXmin(tuple.t_data) == version.xmin &&
		td_writer_inserter(tuple.t_data, buffer).state != TD_WRITER_NONE)
	{
		result = add_key_sharer(rel, &tuple, buffer, map, locker, &next->xmin);
		if (result == TM_Updated && td_tid_is_packed(&tuple.t_data->t_ctid))
			result = TM_Ok;
		if (result == TM_Ok)
			td_stamp_next_version(&tuple, buffer, next);
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	release_block(buffer, map);
	return result;
}
