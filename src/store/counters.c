/*
 * The counters of a table.
 */
#include "postgres.h"

#include "storage/bufmgr.h"

#include "src/store/counters.h"
#include "src/store/tid.h"
#include "src/wal/wal.h"

static bool
find_counters(TdAnnex *annex, ItemPointerData *tid)
{
	TdAnnexScan scan;
	bool found = false;

	td_annex_scan_begin(&scan, annex, TD_KEY_COUNTERS, TD_KEY_COUNTERS);
	while (!found && td_annex_scan_next(&scan))
		found = td_annex_scan_fetch(&scan, 0) && HeapTupleHeaderXminFrozen(scan.item.tuple);
	*tid = scan.tid;
	td_annex_scan_end(&scan);
	return found;
}

static bool
has_entries(TdAnnex *annex)
{
	TdAnnexScan scan;

	td_annex_scan_begin(&scan, annex, TD_KEY_ENTRIES, TD_KEY_ENTRIES + TD_MAX_BLOCK);

	bool found = td_annex_scan_next(&scan);

	td_annex_scan_end(&scan);
	return found;
}

bool
td_counters_locate(TdAnnex *annex, ItemPointerData *tid)
{
	/* TRUNCATE may rebuild the table's indexes while the TOAST index still has the old entries. */
	if (RelationGetNumberOfBlocks(annex->toast) == 0)
		return false;
	if (find_counters(annex, tid))
		return true;
	if (!has_entries(annex))
		return false;

	/* They are written before the first entry, but both may have come since we looked. */
	if (!find_counters(annex, tid))
		td_annex_corrupt(annex->table, 0, "its counters are missing");
	return true;
}

ItemPointerData
td_counters_create(TdAnnex *annex)
{
	TdCounters counters = {.version = TD_ANNEX_VERSION, .next_block = 1, .delta_blocks = 1};
	ItemPointerData tid;

	td_annex_lock(annex, TD_COUNTERS_LOCK);
	if (!td_counters_locate(annex, &tid))
	{
		/* Frozen last, so that a failure never leaves a live item without an index entry. */
		counters.checksum = td_annex_checksum(TD_KEY_COUNTERS, &counters, sizeof(counters));
		tid = td_annex_insert(annex, TD_KEY_COUNTERS, &counters, sizeof(counters), FirstCommandId);
		td_annex_backdate(annex, tid, FrozenTransactionId);
	}
	td_annex_unlock(annex, TD_COUNTERS_LOCK);
	return tid;
}

static TdCounters
fetch_counters(TdAnnex *annex, ItemPointerData tid, int buffer_lock, TdItem *item)
{
	TdCounters counters;

	if (!td_annex_fetch(annex, tid, TD_KEY_COUNTERS, buffer_lock, item) ||
		item->size < sizeof(counters))
		td_annex_corrupt(annex->table, 0, "its counters are missing");
	memcpy(&counters, item->data, sizeof(counters));
	if (counters.checksum != td_annex_checksum(TD_KEY_COUNTERS, item->data, item->size))
		td_annex_corrupt(annex->table, 0, "its counters fail their checksum");
	if (counters.version != TD_ANNEX_VERSION)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("table \"%s\" has storage format %u, but this tdext reads format %d",
							   RelationGetRelationName(annex->table), counters.version,
							   TD_ANNEX_VERSION)));
	return counters;
}

TdCounters
td_counters_read(TdAnnex *annex, ItemPointerData tid)
{
	TdItem item;
	TdCounters counters = fetch_counters(annex, tid, BUFFER_LOCK_SHARE, &item);

	UnlockReleaseBuffer(item.buffer);
	return counters;
}

TdCounters
td_counters_begin_change(TdAnnex *annex, ItemPointerData tid, TdItem *item)
{
	return fetch_counters(annex, tid, BUFFER_LOCK_EXCLUSIVE, item);
}

void
td_counters_end_change(TdAnnex *annex, TdItem *item, TdCounters *counters)
{
	TdPatch patch = {TD_ITEM_OFFSET, sizeof(*counters), counters};

	counters->checksum = td_annex_checksum(TD_KEY_COUNTERS, counters, sizeof(*counters));
	td_wal_patch(annex->toast, item->buffer, item->tid.ip_posid, &patch, 1);
	UnlockReleaseBuffer(item->buffer);
}

void
td_counters_note_change(TdAnnex *annex, ItemPointerData tid)
{
	TdItem item;
	TdCounters counters = td_counters_begin_change(annex, tid, &item);

	counters.changes++;
	td_counters_end_change(annex, &item, &counters);
}
