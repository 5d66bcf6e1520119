/*
 * Checks each row that is written to the delta, and adds it to the delta's hash index.
 *
 * As in a unique btree, the row is stored first, and then its index entry is added under the same
 * short lock as the search; nobody waits for a transaction while holding that lock.  Containers are
 * searched after the entry is there, since a load looks for it after adding its own.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "src/compat/lock.h"
#include "src/catalog/delta_index.h"
#include "src/catalog/placement.h"
#include "src/catalog/partition.h"
#include "src/store/entry.h"
#include "src/write/unique.h"
#include "src/write/unique_key.h"
#include "src/write/unique_lock.h"
#include "src/write/unique_row.h"

/* What a transaction keeps for each table that it writes. */
typedef struct Checker
{
	const TdTable *table;
	TdPartitioner *partitioner;
	TdUniqueKey *key; /* NULL if duplicates are allowed */
	TdUniqueKey *whole_row;
	MemoryContext scratch;
	MemoryContextCallback forget;
} Checker;

Oid td_unique_deferred_table = InvalidOid;

static List *checkers;

/* The locks that td_unique_row_exists() left held, and their owner. */
static LOCKTAG held_gate;
static LOCKTAG held_hash;
static ResourceOwner held_by;

static void
forget_checkers(void *unused)
{
	checkers = NIL;
	held_by = NULL;
}

static Checker *
checker_for(Relation rel, const TdTable *table)
{
	MemoryContext caller;
	Checker *checker;

	for (int i = list_length(checkers) - 1; i >= 0; i--)
		if (((Checker *) list_nth(checkers, i))->table == table)
			return list_nth(checkers, i);
	caller = MemoryContextSwitchTo(TopTransactionContext);
	checker = palloc0(sizeof(Checker));
	checker->table = table;
	checker->partitioner = td_partition_begin(table, RelationGetDescr(rel));
	if (td_table_checks_duplicates(table))
		checker->key = checker->whole_row = td_unique_key(rel, false);
	if (table->unique && !table->multiset)
		checker->whole_row = td_unique_key(rel, true);
	checker->scratch =
		AllocSetContextCreate(TopTransactionContext, "tdext row check", ALLOCSET_DEFAULT_SIZES);
	checker->forget.func = forget_checkers;
	MemoryContextRegisterResetCallback(TopTransactionContext, &checker->forget);
	checkers = lappend(checkers, checker);
	MemoryContextSwitchTo(caller);
	return checker;
}

void
td_unique_row_release(void)
{
	/* Under another owner, they went with an aborted subtransaction or will go with this one. */
	if (held_by != NULL && held_by == CurTransactionResourceOwner &&
		td_compat_lock_held(&held_hash, ExclusiveLock))
	{
		ResourceOwner caller = CurrentResourceOwner;

		CurrentResourceOwner = held_by;
		LockRelease(&held_hash, ExclusiveLock, false);
		LockRelease(&held_gate, ShareLock, false);
		CurrentResourceOwner = caller;
	}
	held_by = NULL;
}

/* The transaction owns the locks, since on a node the row is written by a later call. */
static void
hold_off_writers(Relation rel, const TdTable *table, TupleTableSlot *row)
{
	ResourceOwner caller = CurrentResourceOwner;

	td_unique_row_release();
	CurrentResourceOwner = CurTransactionResourceOwner;
	held_gate = td_unique_lock(rel, TD_LOCK_GATE, 0, ShareLock);
	held_hash = td_search_lock(rel, table, row);
	held_by = CurrentResourceOwner;
	CurrentResourceOwner = caller;
}

static void
add_index_entries(Relation rel, const TdTable *table, TupleTableSlot *row, TdRowWrite write)
{
	ListCell *cell;

	if (write == TD_ROW_UPDATED_HOT)
		return;
	foreach(cell, table->delta_indexes)
	{
		const TdDeltaIndex *definition = lfirst(cell);
		Relation index = index_open(definition->oid, RowExclusiveLock);
		Datum keys[TD_DELTA_KEYS];
		bool nulls[TD_DELTA_KEYS] = {false};

		for (int i = 0; i < definition->nkeys; i++)
			keys[i] = Int32GetDatum(
				td_delta_index_key(&definition->keys[i], row->tts_values, row->tts_isnull));
		index_insert(index, keys, nulls, &row->tts_tid, rel, UNIQUE_CHECK_NO,
					 write == TD_ROW_UPDATED, NULL);
		index_close(index, NoLock);
	}
}

/* Returns whether the row has a duplicate, or for an update may have one; indexes it either way. */
static bool
check_and_index(TdSearch *search, TupleTableSlot *row, TdRowWrite write)
{
	const TdTable *table = search->key->table;
	bool indexed = false;
	TdVerdict verdict;

	do
	{
		LOCKTAG lock = td_search_lock(search->rel, table, row);

		td_search_start(search, row);
		verdict = td_search_delta(search);
		if (verdict != TD_VERDICT_WAIT && !indexed)
		{
			add_index_entries(search->rel, table, row, write);
			indexed = true;
		}
		if (verdict == TD_VERDICT_UNIQUE)
			verdict = write != TD_ROW_INSERTED && td_unique_is_overdrawn(search->rel)
						  ? TD_VERDICT_DUPLICATE
						  : td_search_packed(search);
		LockRelease(&lock, ExclusiveLock, false);
		td_unique_row_release();
		if (verdict == TD_VERDICT_WAIT)
			td_search_wait(search);
	} while (verdict == TD_VERDICT_WAIT);
	return verdict == TD_VERDICT_DUPLICATE;
}

static bool
is_being_loaded(Relation rel)
{
	SnapshotData dirty;
	TdEntryList list;

	InitDirtySnapshot(dirty);
	list = td_directory_list(rel, &dirty);
	for (int i = 0; i < list.count; i++)
		if (td_entry_cached(list.entries[i])->creator.state == TD_WRITER_RUNNING)
			return true;
	return false;
}

/*
 * A version that has the unique key of the one before needs no search.  Others who search for the
 * key hold its lock, so they find either version.  A load does not, and may have missed both.
 */
static bool
index_same_key(Relation rel, const TdTable *table, TupleTableSlot *row, TdRowWrite write)
{
	LOCKTAG lock = td_search_lock(rel, table, row);

	add_index_entries(rel, table, row, write);
	LockRelease(&lock, ExclusiveLock, false);
	return !is_being_loaded(rel);
}

static void
check_row(Relation rel, const Checker *checker, TupleTableSlot *row, TdRowWrite write)
{
	const TdTable *table = checker->table;
	bool same_key = write != TD_ROW_INSERTED && td_unique_keeps_key(rel);
	TdSearch search;
	bool duplicate;

	/* The index covers the primary index's columns, so a heap-only update has kept them. */
	if (checker->key == NULL || RelationGetRelid(rel) == td_unique_deferred_table ||
		OidIsValid(rel->rd_rel->relrewrite) ||
		(write == TD_ROW_UPDATED_HOT && table->unique && table->delta_indexes != NIL))
	{
		add_index_entries(rel, table, row, write);
		return;
	}
	if (same_key && index_same_key(rel, table, row, write))
		return;
	td_search_begin(&search, rel, checker->key, checker->key);
	duplicate = same_key ? td_search_table(&search, row) : check_and_index(&search, row, write);
	if (write != TD_ROW_INSERTED && !table->unique)
		td_unique_charge(rel, td_probe_counts(search.probe)->rows);
	td_search_end(&search);
	if (duplicate && ((write == TD_ROW_INSERTED && !td_unique_is_arrival(rel)) ||
					  !td_unique_postpone(rel, row->tts_tid)))
		td_unique_key_report(rel, checker->key, row);
}

void
td_unique_row_written(Relation rel, TupleTableSlot *slot, TdRowWrite write)
{
	const TdTable *table = td_table_get(rel);
	const Checker *checker;
	MemoryContext caller;

	if (table->index_kind != TD_INDEX_PRIMARY && table->partitioning == NULL)
		return;
	checker = checker_for(rel, table);
	slot_getallattrs(slot);
	caller = MemoryContextSwitchTo(checker->scratch);
	(void) td_partition_of_row(checker->partitioner, slot->tts_values, slot->tts_isnull);
	check_row(rel, checker, slot, write);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(checker->scratch);
}

bool (*td_unique_shell_row_exists)(Relation rel, TupleTableSlot *slot, bool identical,
								   Snapshot snapshot);

bool
td_unique_row_exists(Relation rel, TupleTableSlot *slot, bool identical, Snapshot snapshot)
{
	if (td_placement_is_shell(rel))
		return td_unique_shell_row_exists(rel, slot, identical, snapshot);

	const Checker *checker = checker_for(rel, td_table_get(rel));
	MemoryContext caller = MemoryContextSwitchTo(checker->scratch);
	TdSearch search;
	TdVerdict verdict;
	bool exists;

	slot_getallattrs(slot);
	ItemPointerSetInvalid(&slot->tts_tid);
	td_search_begin(&search, rel, checker->key, checker->whole_row);
	do
	{
		hold_off_writers(rel, checker->table, slot);
		td_search_start(&search, slot);
		verdict = td_search_delta(&search);
		if (verdict == TD_VERDICT_UNIQUE)
			verdict = td_search_packed(&search);
		if (verdict != TD_VERDICT_UNIQUE)
			td_unique_row_release();
		if (verdict == TD_VERDICT_WAIT)
			td_search_wait(&search);
	} while (verdict == TD_VERDICT_WAIT);

	exists = verdict == TD_VERDICT_DUPLICATE &&
			 (!identical || td_unique_key_equal(checker->whole_row, slot, search.found));
	if (exists && snapshot)
		td_search_rely_on(&search, snapshot);
	td_search_end(&search);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(checker->scratch);
	return exists;
}

bool
td_unique_row_newest(Relation rel, ItemPointerData tid, TupleTableSlot *slot)
{
	TableScanDesc versions = table_beginscan_tid(rel, SnapshotSelf);

	table_tuple_get_latest_tid(versions, &tid);
	table_endscan(versions);
	return table_tuple_fetch_row_version(rel, &tid, SnapshotSelf, slot);
}

void
td_unique_row_recheck(Relation rel, ItemPointerData tid)
{
	const Checker *checker = checker_for(rel, td_table_get(rel));
	MemoryContext caller = MemoryContextSwitchTo(checker->scratch);
	TupleTableSlot *row = table_slot_create(rel, NULL);
	TdSearch search;

	td_search_begin(&search, rel, checker->key, checker->key);
	if (td_unique_row_newest(rel, tid, row) && td_search_table(&search, row))
		td_unique_key_report(rel, checker->key, row);
	td_search_end(&search);
	ExecDropSingleTupleTableSlot(row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(checker->scratch);
}
