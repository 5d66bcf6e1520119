/*
 * The indexes of a shell, which are empty: their scans and insertions go to those of the shards.
 *
 * Core calls an index through the routine in its relation cache entry, which is replaced here.  An
 * entry keeps its routine for as long as it is open, and before core reads or writes an open index
 * it calls the table: index_fetch_begin for a scan, and a write for an insertion.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "src/compat/index_scan.h"
#include "src/dispatch/index_key.h"
#include "src/dispatch/index_row.h"
#include "src/am/remote/forward.h"

typedef struct ForwardedRoutine
{
	IndexAmRoutine routine;
	const IndexAmRoutine *own; /* for when the table is no longer a shell */
} ForwardedRoutine;

typedef struct RemoteFetch
{
	IndexFetchTableData base;
	TdRowFeed feed;
	bool scans; /* it belongs to an index scan */
	bool backward;
	bool lacks_keys;
	TdRemoteRow row; /* that the scan has just found */
} RemoteFetch;

/* What the node has said of the last row that was written by itself. */
static struct
{
	Oid relid;
	ItemPointerData tid;
	List *conflicts;
	List *kept;
} announced;

/* Indexes that are held open for core's recheck of a deferred constraint, and the pins' owner. */
static List *pinned;
static ResourceOwner pinned_by;

static const IndexAmRoutine *
own_routine(Relation index)
{
	return ((const ForwardedRoutine *) index->rd_indam)->own;
}

static void
unpin_indexes(void)
{
	ResourceOwner caller = CurrentResourceOwner;

	CurrentResourceOwner = pinned_by;
	for (; pinned != NIL; pinned = list_delete_last(pinned))
		index_close(llast(pinned), NoLock);
	CurrentResourceOwner = caller;
}

/* They are left only by an error, after which their owner releases them. */
static void
forget_pins(ResourceReleasePhase phase, bool commit, bool top_level, void *unused)
{
	if (pinned != NIL && CurrentResourceOwner == pinned_by)
	{
		list_free(pinned);
		pinned = NIL;
	}
}

static void
restart_index_scan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys, int norderbys)
{
	if (scan->heapRelation != NULL)
		td_placement_check_snapshot(scan->heapRelation, scan->xs_snapshot);
	if (scan->heapRelation == NULL || !td_placement_is_shell(scan->heapRelation))
	{
		own_routine(scan->indexRelation)->amrescan(scan, keys, nkeys, orderbys, norderbys);
		return;
	}
	td_feed_stop(&((RemoteFetch *) scan->xs_heapfetch)->feed);
	if (keys != NULL && nkeys > 0)
		memmove(scan->keyData, keys, nkeys * sizeof(ScanKeyData));
}

static void
refuse(IndexScanDesc scan, const char *what)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("index \"%s\" of a distributed table does not support %s",
						   RelationGetRelationName(scan->indexRelation), what)));
}

/* A key that cannot travel is left to the executor's recheck. */
static void
start_index_scan(IndexScanDesc scan, RemoteFetch *fetch, ScanDirection direction)
{
	Relation index = scan->indexRelation;
	MemoryContext caller = td_forward_enter();
	ScanKey keys = palloc(scan->numberOfKeys * sizeof(ScanKeyData));
	int count = 0;

	if (scan->xs_want_itup || scan->numberOfOrderBys > 0 || scan->parallel_scan != NULL)
		refuse(scan, "index-only, parallel or distance-ordered scans");
	for (int i = 0; i < scan->numberOfKeys; i++)
		if (td_indexkey_is_portable(index, &scan->keyData[i]))
			keys[count++] = scan->keyData[i];
	fetch->lacks_keys = count < scan->numberOfKeys;
	if (count == 0 && !index->rd_indam->amoptionalkey)
		refuse(scan, "a search for a value of this type");
	fetch->scans = true;
	fetch->backward = ScanDirectionIsBackward(direction);

	/* Core waits for any row in its way, unless it may check an exclusion constraint later. */
	td_feed_start(&fetch->feed, &(TdRowQuery){.source = TD_ROWS_INDEX,
											  .snapshot = scan->xs_snapshot,
											  .whole = true,
											  .uses_tids = true,
											  .index = index,
											  .keys = keys,
											  .nkeys = count,
											  .backward = fetch->backward,
											  .waits = !index->rd_index->indisexclusion &&
													   index->rd_index->indisunique});
	td_compat_count_index_search(scan);
	td_forward_leave(caller);
}

static bool
next_entry(IndexScanDesc scan, ScanDirection direction)
{
	RemoteFetch *fetch = (RemoteFetch *) scan->xs_heapfetch;

	if (!td_placement_is_shell(scan->heapRelation))
		return own_routine(scan->indexRelation)->amgettuple(scan, direction);

	/* The planner looks for the least and greatest key; without them it uses the statistics. */
	if (scan->xs_snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE)
		return false;
	if (fetch->feed.gather == NULL)
		start_index_scan(scan, fetch, direction);
	if (!td_gather_next(fetch->feed.gather, ScanDirectionIsBackward(direction) == fetch->backward,
						&fetch->row))
		return false;
	scan->xs_heaptid = fetch->row.head.tid;
	scan->xs_recheck = fetch->lacks_keys || td_gather_needs_recheck(fetch->feed.gather);
	return true;
}

static void
mark_position(IndexScanDesc scan)
{
	if (td_placement_is_shell(scan->heapRelation))
		refuse(scan, "marking a position");
	own_routine(scan->indexRelation)->ammarkpos(scan);
}

static bool
check_entry(const TdIndexRow *row, IndexUniqueCheck check)
{
	Oid index = RelationGetRelid(row->index);
	bool is_announced = announced.relid == RelationGetRelid(row->shell) &&
						ItemPointerEquals(&announced.tid, (ItemPointer) &row->tid);

	if (check != UNIQUE_CHECK_EXISTING && td_indexrow_is_withheld(row->shell, row->index))
		return (is_announced && list_member_oid(announced.kept, index)) ||
			   td_indexrow_admit(row, check);
	if (check != UNIQUE_CHECK_EXISTING &&
		!(is_announced && list_member_oid(announced.conflicts, index)))
		return true;

	/* A speculative insertion only notes conflicts, also in an index that is not its arbiter. */
	if (check != UNIQUE_CHECK_PARTIAL)
		td_indexrow_verify(row, false);
	return false;
}

/* The node has made the row's entries, but for those that must be checked from here first. */
static bool
insert_entry(Relation index, Datum *values, bool *isnull, ItemPointer tid, Relation rel,
			 IndexUniqueCheck check, bool unchanged, struct IndexInfo *info)
{
	unpin_indexes();
	if (!td_placement_is_shell(rel))
		return own_routine(index)->aminsert(index, values, isnull, tid, rel, check, unchanged,
											info);
	if (check == UNIQUE_CHECK_NO || index->rd_index->indisexclusion)
		return true;

	MemoryContext caller = td_forward_enter();
	bool unique = check_entry(&(TdIndexRow){rel, index, values, isnull, *tid}, check);

	td_forward_leave(caller);
	return unique;
}

static void
forward_index(Relation index)
{
	if (index->rd_indam->aminsert == insert_entry)
		return;

	ForwardedRoutine *forwarded = MemoryContextAlloc(index->rd_indexcxt, sizeof(ForwardedRoutine));

	*forwarded = (ForwardedRoutine){*index->rd_indam, index->rd_indam};
	forwarded->routine.aminsert = insert_entry;
	forwarded->routine.amrescan = restart_index_scan;
	if (forwarded->own->amgettuple != NULL)
		forwarded->routine.amgettuple = next_entry;
	if (forwarded->own->ammarkpos != NULL)
		forwarded->routine.ammarkpos = mark_position;
	index->rd_indam = &forwarded->routine;
}

TdShellIndexes
td_forward_prepare_indexes(Relation shell)
{
	TdShellIndexes indexes = {0};
	ListCell *cell;

	foreach(cell, RelationGetIndexList(shell))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		forward_index(index);
		if (td_indexrow_is_withheld(shell, index))
			indexes.withheld = lappend_oid(indexes.withheld, lfirst_oid(cell));
		indexes.has_exclusion |= index->rd_index->indisexclusion;
		index_close(index, AccessShareLock);
	}
	announced.relid = InvalidOid;
	return indexes;
}

void
td_forward_announce_row(Relation shell, ItemPointerData tid, const TdRowOutcome *outcome)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	announced.relid = InvalidOid;
	list_free(announced.conflicts);
	list_free(announced.kept);
	announced.conflicts = announced.kept = NIL;
	announced.conflicts = list_copy(outcome->conflicts);
	announced.kept = list_copy(outcome->kept);
	announced.relid = RelationGetRelid(shell);
	announced.tid = tid;
	MemoryContextSwitchTo(caller);
}

/*
 * A deferred check fetches its row before it opens the index, and an invalidation in between would
 * bring back the index's own routine.  So the indexes stay open until core calls one of them.
 */
static void
pin_indexes(Relation shell)
{
	ListCell *cell;

	pinned_by = CurrentResourceOwner;
	foreach(cell, RelationGetIndexList(shell))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		pinned = lappend(pinned, index);
		MemoryContextSwitchTo(caller);
		forward_index(index);
	}
}

static IndexFetchTableData *
begin_fetch(Relation rel)
{
	if (!td_placement_is_shell(rel))
		return td_forward_local.index_fetch_begin(rel);

	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "tdext remote fetch", ALLOCSET_DEFAULT_SIZES));
	RemoteFetch *fetch = palloc0(sizeof(RemoteFetch));
	ListCell *cell;

	fetch->base.rel = rel;
	td_feed_init(&fetch->feed, rel);
	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		forward_index(index);
		index_close(index, AccessShareLock);
	}
	unpin_indexes();
	MemoryContextSwitchTo(caller);
	return &fetch->base;
}

/* Core also resets a scan that has reached its end, from where it may still go back. */
static void
reset_fetch(IndexFetchTableData *fetch)
{
	if (!td_placement_is_shell(fetch->rel))
		td_forward_local.index_fetch_reset(fetch);
}

static void
end_fetch(IndexFetchTableData *base)
{
	RemoteFetch *fetch = (RemoteFetch *) base;

	if (!td_placement_is_shell(base->rel))
	{
		td_forward_local.index_fetch_end(base);
		return;
	}
	td_feed_stop(&fetch->feed);
	MemoryContextDelete(fetch->feed.context);
}

static bool
fetch_tuple(IndexFetchTableData *base, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
			bool *call_again, bool *all_dead)
{
	RemoteFetch *fetch = (RemoteFetch *) base;

	if (!td_placement_is_shell(base->rel))
		return td_forward_local.index_fetch_tuple(base, tid, snapshot, slot, call_again, all_dead);
	*call_again = false;
	if (all_dead != NULL)
		*all_dead = false;
	if (fetch->scans)
	{
		td_feed_store(&fetch->feed, &fetch->row, snapshot, slot);
		return true;
	}
	if (!td_forward_fetch(base->rel, *tid, TD_FETCH_CHAIN, snapshot, slot))
		return false;
	*tid = slot->tts_tid;
	if (snapshot->snapshot_type == SNAPSHOT_SELF)
		pin_indexes(base->rel);
	return true;
}

void
td_forward_indexes(TableAmRoutine *routine)
{
	routine->index_fetch_begin = begin_fetch;
	routine->index_fetch_reset = reset_fetch;
	routine->index_fetch_end = end_fetch;
	routine->index_fetch_tuple = fetch_tuple;
	RegisterResourceReleaseCallback(forget_pins, NULL);
}
