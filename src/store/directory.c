/*
 * The per-backend cache of container directories.
 *
 * The cache holds every entry with the transactions that wrote it, and applies each snapshot to
 * those.  It is current as long as the table's change counter stands still.  Relcache invalidations
 * drop it, which matters for two things only: a new descriptor, and frozen transaction ids.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/proc.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "src/compat/storage.h"
#include "src/store/entry.h"

/* A directory is listed under its table and under its TOAST relation. */
typedef struct Listing
{
	Oid relid;
	TdDirectory *directory;
} Listing;

static HTAB *listings;

/* Directories that are out of date, but whose entries callers may still hold. */
static TdDirectory *retired;

static void
retire(TdDirectory *directory)
{
	hash_search(listings, &directory->table, HASH_REMOVE, NULL);
	hash_search(listings, &directory->toast, HASH_REMOVE, NULL);
	directory->next_retired = retired;
	retired = directory;
}

void
td_directory_forget(Oid relid)
{
	Listing *listing = hash_search(listings, &relid, HASH_FIND, NULL);

	if (listing)
		retire(listing->directory);
}

static void
invalidate(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS status;
	Listing *listing;

	if (OidIsValid(relid))
	{
		td_directory_forget(relid);
		return;
	}
	hash_seq_init(&status, listings);
	while ((listing = hash_seq_search(&status)) != NULL)
	{
		if (listing->relid == listing->directory->table)
		{
			listing->directory->next_retired = retired;
			retired = listing->directory;
		}
		hash_search(listings, &listing->relid, HASH_REMOVE, NULL);
	}
}

void
td_directory_init(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Listing)};

	listings = hash_create("tdext directories", 16, &control, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
}

void
td_directory_at_end_of_transaction(void)
{
	while (retired)
	{
		MemoryContext context = retired->context;

		retired = retired->next_retired;
		MemoryContextDelete(context);
	}
}

static TdDirectory *
create_directory(TdAnnex *annex, ItemPointerData counters_tid)
{
	MemoryContext context =
		AllocSetContextCreate(CacheMemoryContext, "tdext directory", ALLOCSET_START_SMALL_SIZES);
	TdDirectory *directory = MemoryContextAllocZero(context, sizeof(TdDirectory));

	directory->context = context;
	directory->table = RelationGetRelid(annex->table);
	directory->toast = RelationGetRelid(annex->toast);
	directory->file = td_file_number(annex->toast);
	directory->counters_tid = counters_tid;

	/* A rewrite hands TOAST relations from one table to another. */
	td_directory_forget(directory->table);
	td_directory_forget(directory->toast);
	((Listing *) hash_search(listings, &directory->table, HASH_ENTER, NULL))->directory = directory;
	((Listing *) hash_search(listings, &directory->toast, HASH_ENTER, NULL))->directory = directory;
	return directory;
}

TdCachedEntry *
td_directory_search(const TdDirectory *directory, uint32 block)
{
	int low = 0;
	int high = directory->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (directory->entries[middle]->entry.id <= block)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return NULL;

	TdCachedEntry *cached = directory->entries[low - 1];

	return block - cached->entry.id < td_tid_blocks_for(cached->entry.summary.rows) ? cached : NULL;
}

static TdCachedEntry *
parse_entry(TdDirectory *directory, TdAnnexScan *scan)
{
	const TdItem *item = &scan->item;
	uint32 id = scan->key - TD_KEY_ENTRIES;
	TdEntryData data;

	if (item->size < sizeof(data))
		td_annex_corrupt(scan->annex->table, id, "its directory entry is too short");
	memcpy(&data, item->data, sizeof(data));
	if (data.checksum != td_annex_checksum(scan->key, item->data, item->size))
		td_annex_corrupt(scan->annex->table, id, "its directory entry fails its checksum");
	if (item->size != sizeof(data) + (uint64) data.extent_count * sizeof(TdExtent) ||
		data.summary.rows == 0 || data.summary.rows > TD_CONTAINER_MAX_ROWS)
		td_annex_corrupt(scan->annex->table, id, "its directory entry is malformed");

	uint32 extent_count = data.file == directory->file ? data.extent_count : 0;
	TdCachedEntry *cached = MemoryContextAllocZero(
		directory->context, sizeof(TdCachedEntry) + extent_count * sizeof(TdExtent));

	cached->entry = (TdEntry){id, data.run, data.summary};
	cached->directory = directory;
	cached->tid = item->tid;
	cached->origin = data.origin;
	cached->first_page = TD_KEY_PAGES + data.first_page;
	cached->extent_count = extent_count;
	if (extent_count > 0)
		cached->extents =
			memcpy(cached + 1, item->data + sizeof(data), extent_count * sizeof(TdExtent));
	return cached;
}

/* Rereads the entries.  Those that were known keep their addresses in memory. */
static void
load_entries(TdDirectory *directory, TdAnnex *annex)
{
	List *found = NIL;
	int kept = 0;
	TdAnnexScan scan;
	ListCell *cell;

	td_annex_scan_begin(&scan, annex, TD_KEY_ENTRIES, TD_KEY_ENTRIES + TD_MAX_BLOCK);
	while (td_annex_scan_next(&scan))
	{
		if (!td_annex_scan_fetch(&scan, scan.key - TD_KEY_ENTRIES))
			continue;

		TdWriter creator = td_writer_inserter(scan.item.tuple, scan.item.buffer);

		if (creator.state == TD_WRITER_NONE)
			continue;

		TdCachedEntry *cached = td_directory_search(directory, scan.key - TD_KEY_ENTRIES);

		if (cached)
			kept++;
		else
			cached = parse_entry(directory, &scan);
		cached->creator = creator;
		cached->remover = td_writer_deleter(scan.item.tuple, scan.item.buffer);
		found = lappend(found, cached);
	}
	td_annex_scan_end(&scan);

	TdCachedEntry **entries =
		MemoryContextAlloc(directory->context, list_length(found) * sizeof(TdCachedEntry *));

	foreach(cell, found)
		entries[foreach_current_index(cell)] = lfirst(cell);
	if (directory->entries)
		pfree(directory->entries);
	directory->forgotten += directory->count - kept;
	directory->entries = entries;
	directory->count = list_length(found);
	list_free(found);
}

TdDirectory *
td_directory_open(TdAnnex *annex)
{
	Oid relid = RelationGetRelid(annex->table);
	Listing *listing = hash_search(listings, &relid, HASH_FIND, NULL);
	TdDirectory *directory = listing ? listing->directory : NULL;

	if (directory == NULL || directory->toast != RelationGetRelid(annex->toast) ||
		directory->file != td_file_number(annex->toast) ||
		directory->forgotten > directory->count + 64)
	{
		ItemPointerData tid;

		if (!td_counters_locate(annex, &tid))
			return NULL;
		directory = create_directory(annex, tid);
	}

	/* Until it stands still, or we might see a merge's removals without its additions. */
	for (;;)
	{
		directory->counters = td_counters_read(annex, directory->counters_tid);

		uint64 changes = directory->counters.changes;

		if (changes == directory->loaded_changes)
			return directory;
		load_entries(directory, annex);
		directory->loaded_changes = changes;
	}
}

bool
td_entry_visible(TdCachedEntry *cached, Relation rel, Snapshot snapshot)
{
	switch (snapshot->snapshot_type)
	{
		case SNAPSHOT_MVCC:
		case SNAPSHOT_SELF:
			return td_writer_seen(&cached->creator, snapshot) &&
				   (cached->remover.state == TD_WRITER_NONE ||
					!td_writer_seen(&cached->remover, snapshot));
		case SNAPSHOT_DIRTY:
			return td_writer_refresh(&cached->creator) != TD_WRITER_NONE &&
				   (cached->remover.state == TD_WRITER_NONE ||
					!td_writer_seen(&cached->remover, snapshot));
		case SNAPSHOT_ANY:
		case SNAPSHOT_NON_VACUUMABLE:
			return td_writer_refresh(&cached->creator) != TD_WRITER_NONE &&
				   !td_writer_settled(&cached->remover, rel);
		default:
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("tdext table \"%s\" cannot be read as a catalog by logical decoding",
							RelationGetRelationName(rel))));
	}
}

bool
td_entry_protected(TdCachedEntry *cached)
{
	if (td_writer_refresh(&cached->creator) == TD_WRITER_NONE)
		return false;
	return td_writer_refresh(&cached->remover) != TD_WRITER_COMMITTED ||
		   (TransactionIdIsValid(MyProc->xmin) &&
			TransactionIdFollowsOrEquals(cached->remover.xid, MyProc->xmin));
}

TdDirectory *
td_directory_of(Relation rel)
{
	TdAnnex annex;

	if (!td_annex_open(&annex, rel, AccessShareLock))
		return NULL;

	TdDirectory *directory = td_directory_open(&annex);

	td_annex_close(&annex);
	return directory;
}

TdEntryList
td_directory_list(Relation rel, Snapshot snapshot)
{
	TdDirectory *directory = td_directory_of(rel);
	TdEntryList list = {NULL, 0};

	if (directory == NULL)
		return list;
	list.entries = palloc(directory->count * sizeof(TdEntry *));
	for (int i = 0; i < directory->count; i++)
	{
		TdCachedEntry *cached = directory->entries[i];

		if (td_entry_visible(cached, rel, snapshot))
			list.entries[list.count++] = &cached->entry;
		else if (IsolationIsSerializable() && !TransactionIdIsValid(cached->origin) &&
				 !td_writer_seen(&cached->creator, snapshot))
			td_writer_report_unseen(&cached->creator, rel, snapshot);
	}
	return list;
}

TdEntry *
td_directory_find(Relation rel, uint32 block)
{
	TdDirectory *directory = td_directory_of(rel);
	TdCachedEntry *cached = directory ? td_directory_search(directory, block) : NULL;

	return cached && td_writer_refresh(&cached->creator) != TD_WRITER_NONE ? &cached->entry : NULL;
}
