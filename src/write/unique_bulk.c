/*
 * Checks many rows for duplicates at once: those of a load, an UPDATE or a whole table.
 *
 * New rows are compared with each other by fingerprint.  Against the older rows of a much larger
 * table they are probed one by one; otherwise the older rows are fingerprinted too.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/compat/lock.h"
#include "src/store/delta.h"
#include "src/store/entry.h"
#include "src/store/marks.h"
#include "src/store/visibility.h"
#include "src/write/unique.h"
#include "src/write/unique_lock.h"
#include "src/write/unique_prints.h"
#include "src/write/unique_row.h"

/* A probe costs about as much as this many fingerprints. */
#define PROBE_COST 50
#define ROWS_PER_DELTA_BLOCK 64

typedef struct BulkCheck
{
	Relation rel;
	bool drops; /* identical rows, rather than reporting them */
	TdUniqueKey *key;
	TdUniqueKey *fetched; /* the whole row if drops, and otherwise the key */
	TdSearch search;
	TupleTableSlot *row;
	MemoryContext context;
	MemoryContext caller;
	MemoryContext row_context;
	Bitmapset *new_containers; /* ids, less that of the first */
	uint32 first_new;
	List *earlier_containers; /* ids of the others that the load began its check with */
	HTAB *dropped;			  /* of DroppedRows */
	uint64 ndropped;
} BulkCheck;

/* The rows to drop in one pseudo-block, or block of the delta. */
typedef struct DroppedRows
{
	BlockNumber block;
	uint64 positions[Max(TD_BLOCK_WORDS, MaxHeapTuplesPerPage / 64 + 1)];
} DroppedRows;

bool
td_unique_begin_load(Relation rel, bool from_query)
{
	if (RelationGetRelid(rel) == td_unique_deferred_table)
		td_unique_deferred_table = InvalidOid;
	return from_query && td_unique_drops_duplicates(rel);
}

void
td_unique_note_container(Relation rel, uint32 run)
{
	if (td_table_checks_duplicates(td_table_get(rel)))
		(void) td_unique_lock(rel, TD_LOCK_RUN, run, ExclusiveLock);
}

static void
release_run(Relation rel, const TdEntry *entry)
{
	LOCKTAG run = td_unique_lock_tag(rel, TD_LOCK_RUN, entry->run);

	if (td_compat_lock_held(&run, ExclusiveLock))
		LockRelease(&run, ExclusiveLock, false);
}

void
td_unique_postpone_load(Relation rel, const List *containers)
{
	for (int i = 0; i < list_length(containers); i++)
		release_run(rel, td_directory_find(rel, list_nth_oid(containers, i)));
}

static BulkCheck *
begin_check(Relation rel, bool drops)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "tdext duplicate check",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	HASHCTL control = {
		.keysize = sizeof(BlockNumber), .entrysize = sizeof(DroppedRows), .hcxt = context};
	BulkCheck *check = palloc0(sizeof(BulkCheck));

	check->rel = rel;
	check->context = context;
	check->caller = caller;
	check->row_context = AllocSetContextCreate(context, "tdext duplicate", ALLOCSET_DEFAULT_SIZES);
	check->drops = drops;
	check->key = td_unique_key(rel, false);
	check->fetched = td_unique_key(rel, check->drops);
	check->row = table_slot_create(rel, NULL);
	check->dropped =
		hash_create("tdext dropped rows", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	td_search_begin(&check->search, rel, check->key, check->fetched);
	return check;
}

/* With a fold, since no snapshot, index or subscriber has seen these rows. */
static void
drop_packed(Relation rel, const DroppedRows *rows)
{
	TdMark mark = {.block = rows->block & ~TD_PACKED_BIT,
				   .kind = TD_MARK_FOLD,
				   .mode = LockTupleExclusive,
				   .writer.cid = GetCurrentCommandId(true)};
	TdAnnex annex;

	memcpy(mark.rows, rows->positions, sizeof(mark.rows));
	td_annex_require(&annex, rel, RowExclusiveLock);
	td_marks_insert(&annex, &mark, NULL);
	td_annex_close(&annex);
	for (uint32 left = td_bits_count(mark.rows, TD_BLOCK_WORDS); left > 0; left--)
		pgstat_count_heap_delete(rel);
}

static void
drop_from_delta(Relation rel, const DroppedRows *rows)
{
	for (uint32 position = 0; position < MaxHeapTuplesPerPage; position++)
		if (td_bits_test(rows->positions, position))
		{
			ItemPointerData tid;

			ItemPointerSet(&tid, rows->block, position + 1);
			simple_table_tuple_delete(rel, &tid, SnapshotSelf);
		}
}

static void
delete_dropped(BulkCheck *check)
{
	HASH_SEQ_STATUS scan;
	const DroppedRows *rows;

	MemoryContextSwitchTo(check->row_context);
	hash_seq_init(&scan, check->dropped);
	while ((rows = hash_seq_search(&scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(check->row_context);
		if (rows->block & TD_PACKED_BIT)
			drop_packed(check->rel, rows);
		else
			drop_from_delta(check->rel, rows);
	}
}

static uint64
end_check(BulkCheck *check)
{
	uint64 dropped = check->ndropped;

	td_search_end(&check->search);
	ExecDropSingleTupleTableSlot(check->row);
	if (dropped > 0)
		delete_dropped(check);
	MemoryContextSwitchTo(check->caller);
	MemoryContextDelete(check->context);
	return dropped;
}

static bool
is_dropped(const BulkCheck *check, const ItemPointerData *tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(tid);
	const DroppedRows *rows = hash_search(check->dropped, &block, HASH_FIND, NULL);

	return rows && td_bits_test(rows->positions, td_tid_position(tid));
}

/* check->row has the duplicate in check->search.found: drops it or raises the error. */
static void
reject_row(BulkCheck *check)
{
	BlockNumber block = ItemPointerGetBlockNumber(&check->row->tts_tid);
	DroppedRows *rows;
	bool known;

	if (!check->drops || !td_unique_key_equal(check->fetched, check->row, check->search.found))
		td_unique_key_report(check->rel, check->key, check->row);
	if (IsolationIsSerializable())
		td_search_rely_on(&check->search, GetTransactionSnapshot());
	rows = hash_search(check->dropped, &block, HASH_ENTER, &known);
	if (!known)
		memset(rows->positions, 0, sizeof(rows->positions));
	td_bits_set(rows->positions, td_tid_position(&check->row->tts_tid));
	check->ndropped++;
}

static void
fetch(const BulkCheck *check, ItemPointerData tid, TupleTableSlot *slot)
{
	if (td_tid_is_packed(&tid))
	{
		TdEntry *entry = td_directory_find(check->rel, td_tid_block(&tid));

		td_probe_fetch(check->rel, entry, td_tid_row(&tid, entry->id), check->fetched->numbers,
					   slot);
	}
	else if (!table_tuple_fetch_row_version(check->rel, &tid, SnapshotAny, slot))
		elog(ERROR, "a new row of table \"%s\" has vanished", RelationGetRelationName(check->rel));
}

static bool
is_new_container(const BulkCheck *check, uint32 id)
{
	return id >= check->first_new &&
		   bms_is_member((int) (id - check->first_new), check->new_containers);
}

/*
 * Is the packed row that was found new, or in a container that another session has begun since?
 * That is a load, whose check will find ours, or a move, whose rows we find in their old place.
 */
static bool
is_later_row(const BulkCheck *check)
{
	const TdEntry *entry = td_search_container(&check->search);

	return entry == NULL || is_new_container(check, entry->id) ||
		   (TransactionIdIsValid(check->search.dirty.xmin) &&
			!list_member_oid(check->earlier_containers, entry->id));
}

/* Searches the table for a duplicate of check->row that was there before it. */
static bool
has_old_duplicate(BulkCheck *check)
{
	TdSearch *search = &check->search;
	TdVerdict verdict;

	for (;;)
	{
		td_search_start(search, check->row);
		verdict = td_search_delta(search);
		if (verdict == TD_VERDICT_UNIQUE)
			do
				verdict = td_search_packed(search);
			while (verdict != TD_VERDICT_UNIQUE && is_later_row(check));
		if (verdict != TD_VERDICT_WAIT)
			return verdict == TD_VERDICT_DUPLICATE;
		td_search_wait(search);
	}
}

/* An old row was fingerprinted whoever could see it, and may have changed since. */
static bool
matches_old_row(BulkCheck *check, ItemPointerData tid)
{
	TdSearch *search = &check->search;
	TdVerdict verdict = TD_VERDICT_UNIQUE;

	td_search_start(search, check->row);
	if (td_tid_is_packed(&tid))
	{
		TdEntry *entry = td_directory_find(check->rel, td_tid_block(&tid));

		if (entry &&
			td_visibility_row(check->rel, entry, td_tid_row(&tid, entry->id), &search->dirty))
		{
			td_probe_fetch(check->rel, entry, td_tid_row(&tid, entry->id), check->fetched->numbers,
						   search->found);
			if (!is_later_row(check))
				verdict = td_search_judge(search);
		}
	}
	else
		verdict = td_search_delta(search);
	if (verdict != TD_VERDICT_WAIT)
		return verdict == TD_VERDICT_DUPLICATE;
	td_search_wait(search);
	return has_old_duplicate(check);
}

static bool
match_prints(const TdPrint *later, const TdPrint *earlier, void *argument)
{
	BulkCheck *check = argument;
	MemoryContext caller;
	bool duplicate;

	if (is_dropped(check, &later->tid))
		return true;
	MemoryContextReset(check->row_context);
	caller = MemoryContextSwitchTo(check->row_context);
	fetch(check, later->tid, check->row);
	if (earlier->is_new)
	{
		fetch(check, earlier->tid, check->search.found);
		duplicate = td_unique_key_equal(check->key, check->row, check->search.found);
	}
	else
		duplicate = matches_old_row(check, earlier->tid);
	if (duplicate)
		reject_row(check);
	MemoryContextSwitchTo(caller);
	return duplicate;
}

static void
print_delta(BulkCheck *check, TdPrints *prints, Snapshot snapshot, bool is_new)
{
	TdDeltaScan *scan = td_delta_begin(check->rel, snapshot);
	TupleTableSlot *row;

	while ((row = td_delta_next(scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		td_prints_add_row(prints, row, is_new);
	}
	td_delta_end(scan);
}

/*
 * Fills TD_CONTAINER_WORDS words with the rows that this transaction has deleted or replaced, and
 * returns them.  Those of others may yet come back, or be found in another place.
 */
static const uint64 *
own_deletions(Relation rel, const TdEntry *entry, uint64 *bits)
{
	TdAnnex annex;

	memset(bits, 0, TD_CONTAINER_WORDS * sizeof(uint64));
	td_annex_require(&annex, rel, AccessShareLock);

	TdMarkList list = td_marks_of_container(&annex, entry);

	for (const TdMark *mark = list.marks; mark < list.marks + list.count; mark++)
		if (mark->writer.state == TD_WRITER_OWN && mark->kind != TD_MARK_LOCK &&
			mark->kind != TD_MARK_MOVE)
			for (int word = 0; word < TD_BLOCK_WORDS; word++)
				bits[(mark->block - entry->id) * TD_BLOCK_WORDS + word] |= mark->rows[word];
	td_marks_free(&list);
	td_annex_close(&annex);
	return bits;
}

static void
print_container(const BulkCheck *check, TdPrints *prints, TdEntry *entry, bool is_new)
{
	uint64 deleted[TD_CONTAINER_WORDS];

	td_prints_add_container(prints, entry, own_deletions(check->rel, entry, deleted), is_new);
}

/* Gives up, returning false, once it has read as many rows as fingerprinting would. */
static bool
probe_new_rows(BulkCheck *check, const List *containers, uint64 old_rows)
{
	ListCell *cell;

	foreach(cell, containers)
	{
		TdEntry *entry = td_directory_find(check->rel, lfirst_oid(cell));
		uint64 deleted[TD_CONTAINER_WORDS];

		own_deletions(check->rel, entry, deleted);
		for (uint32 row = 0; row < entry->summary.rows; row++)
		{
			MemoryContext caller;

			if (td_bits_test(deleted, row))
				continue;
			if (td_probe_counts(check->search.probe)->rows > old_rows)
				return false;
			MemoryContextReset(check->row_context);
			caller = MemoryContextSwitchTo(check->row_context);
			td_probe_fetch(check->rel, entry, row, check->fetched->numbers, check->row);
			if (has_old_duplicate(check))
				reject_row(check);
			MemoryContextSwitchTo(caller);
		}
	}
	return true;
}

/* The delta comes first, so that a row that is packed meanwhile is in the later list. */
static void
print_old_rows(BulkCheck *check, TdPrints *prints)
{
	SnapshotData keepable;
	TdEntryList list;

	InitNonVacuumableSnapshot(keepable, GlobalVisTestFor(check->rel));
	print_delta(check, prints, &keepable, false);
	list = td_directory_list(check->rel, &check->search.dirty);
	for (int i = 0; i < list.count; i++)
		if (!is_new_container(check, list.entries[i]->id))
			print_container(check, prints, list.entries[i], false);
}

/* Takes the load's place in the order of checks, and returns how many rows it has. */
static uint64
take_turn(BulkCheck *check, const List *containers, uint64 *old_rows)
{
	Relation rel = check->rel;
	LOCKTAG gate = td_unique_lock(rel, TD_LOCK_GATE, 0, ExclusiveLock);
	TdEntryList list = td_directory_list(rel, &check->search.dirty);
	uint64 new_rows = 0;
	ListCell *cell;

	check->first_new = containers != NIL ? linitial_oid(containers) : 0;
	foreach(cell, containers)
		check->new_containers =
			bms_add_member(check->new_containers, (int) (lfirst_oid(cell) - check->first_new));
	for (int i = 0; i < list.count; i++)
	{
		TdEntry *entry = list.entries[i];

		if (is_new_container(check, entry->id))
		{
			release_run(rel, entry);
			new_rows += entry->summary.rows;
		}
		else if (td_entry_cached(entry)->creator.state != TD_WRITER_RUNNING ||
				 !td_unique_run_is_unchecked(rel, entry->run))
		{
			check->earlier_containers = lappend_oid(check->earlier_containers, entry->id);
			*old_rows += entry->summary.rows;
		}
	}
	LockRelease(&gate, ExclusiveLock, false);
	return new_rows;
}

uint64
td_unique_check_load(Relation rel, List *containers, bool drops)
{
	uint64 new_rows;
	uint64 old_rows;
	BulkCheck *check;
	TdPrints *prints;
	bool probed;
	ListCell *cell;

	if (containers == NIL || !td_table_checks_duplicates(td_table_get(rel)))
		return 0;
	check = begin_check(rel, drops);
	old_rows = (uint64) td_delta_blocks(rel) * ROWS_PER_DELTA_BLOCK;
	new_rows = take_turn(check, containers, &old_rows);
	probed = new_rows * (PROBE_COST + list_length(check->earlier_containers)) < old_rows &&
			 probe_new_rows(check, containers, old_rows);
	prints = td_prints_begin(rel, check->key, probed ? new_rows : new_rows + old_rows);
	if (!probed)
		print_old_rows(check, prints);
	foreach(cell, containers)
		print_container(check, prints, td_directory_find(rel, lfirst_oid(cell)), true);
	td_prints_finish(prints, match_prints, check);
	return end_check(check);
}

void
td_unique_rows_recheck(Relation rel, const ItemPointerData *tids, size_t count)
{
	BulkCheck *check = begin_check(rel, false);
	uint64 old_rows = (uint64) td_delta_blocks(rel) * ROWS_PER_DELTA_BLOCK;
	TdPrints *prints;

	(void) take_turn(check, NIL, &old_rows);
	prints = td_prints_begin(rel, check->key, old_rows + count);
	print_old_rows(check, prints);
	for (size_t i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (td_unique_row_newest(rel, tids[i], check->row))
			td_prints_add_row(prints, check->row, true);
	}
	td_prints_finish(prints, match_prints, check);
	(void) end_check(check);
}

uint64
td_unique_check_table(Relation rel, bool drops)
{
	uint64 deleted[TD_CONTAINER_WORDS];
	uint64 rows;
	BulkCheck *check;
	Snapshot snapshot;
	TdEntryList list;
	TdPrints *prints;

	if (!td_table_checks_duplicates(td_table_get(rel)))
		return 0;
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	check = begin_check(rel, drops);
	list = td_directory_list(rel, snapshot);
	rows = (uint64) td_delta_blocks(rel) * ROWS_PER_DELTA_BLOCK;
	for (int i = 0; i < list.count; i++)
		rows += list.entries[i]->summary.rows;
	prints = td_prints_begin(rel, check->key, rows);
	for (int i = 0; i < list.count; i++)
		td_prints_add_container(
			prints, list.entries[i],
			td_visibility_deleted(rel, list.entries[i], snapshot, deleted) ? deleted : NULL, true);
	print_delta(check, prints, snapshot, true);
	td_prints_finish(prints, match_prints, check);
	UnregisterSnapshot(snapshot);
	return end_check(check);
}
