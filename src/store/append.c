/*
 * Adding containers.  The pages go in first, then the entry, and the change counter moves last.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/predicate.h"

#include "src/compat/storage.h"
#include "src/store/append.h"
#include "src/store/delta.h"
#include "src/store/logical.h"
#include "src/store/marks.h"
#include "src/store/page.h"

typedef struct EntryItem
{
	TdEntryData data;
	TdExtent extents[TD_MAX_EXTENTS];
} EntryItem;

bool
td_append_possible(Relation rel)
{
	return OidIsValid(rel->rd_rel->reltoastrelid);
}

static void
report_full(Relation rel)
{
	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("table \"%s\" has used up its numbers for packed rows",
						   RelationGetRelationName(rel)),
					errhint("VACUUM FULL numbers the rows afresh.")));
}

static uint64
allocate_pages(TdAnnex *annex, ItemPointerData counters_tid, uint32 count)
{
	TdItem item;
	TdCounters counters = td_counters_begin_change(annex, counters_tid, &item);
	uint64 first = counters.next_page;

	if (first + count > TD_KEY_END - TD_KEY_PAGES)
		report_full(annex->table);
	counters.next_page += count;
	td_counters_end_change(annex, &item, &counters);
	return first;
}

static uint32
allocate_id(TdAnnex *annex, ItemPointerData counters_tid, uint32 rows)
{
	TdItem item;
	TdCounters counters = td_counters_begin_change(annex, counters_tid, &item);
	uint32 id = counters.next_block;

	if (td_tid_blocks_for(rows) > TD_MAX_BLOCK + 1 - id)
		report_full(annex->table);
	counters.next_block += td_tid_blocks_for(rows);
	counters.rows_written += rows;
	td_counters_end_change(annex, &item, &counters);
	return id;
}

uint32
td_append_container(Relation rel, const TdContainerImage *image, TdAppendOptions options,
					uint32 *run)
{
	EntryItem item = {.data = {.summary = image->summary, .origin = options.origin}};
	TdAnnex annex;

	td_annex_require(&annex, rel, RowExclusiveLock);

	ItemPointerData counters_tid = td_counters_create(&annex);

	item.data.file = td_file_number(annex.toast);
	item.data.first_page = allocate_pages(&annex, counters_tid, td_page_count(image->summary.size));
	item.data.extent_count =
		td_page_write_all(&annex, TD_KEY_PAGES + item.data.first_page, image->data,
						  image->summary.size, options.cid, item.extents);

	/* VACUUM takes an id that is used up but has no entry for dead; it waits for this lock. */
	td_annex_lock(&annex, TD_COUNTERS_LOCK);

	uint32 id = allocate_id(&annex, counters_tid, image->summary.rows);
	uint32 size = sizeof(TdEntryData) + item.data.extent_count * sizeof(TdExtent);

	if (options.announce != NULL)
		options.announce(image, id, options.announce_arg);
	if (*run == 0 || image->starts_run)
		*run = id;
	item.data.run = *run;
	item.data.checksum = td_annex_checksum(TD_KEY_ENTRIES + id, &item, size);

	ItemPointerData tid = td_annex_insert(&annex, TD_KEY_ENTRIES + id, &item, size, options.cid);

	if (TransactionIdIsValid(options.xmin))
		td_annex_backdate(&annex, tid, options.xmin);
	td_counters_note_change(&annex, counters_tid);
	td_annex_unlock(&annex, TD_COUNTERS_LOCK);
	td_annex_close(&annex);
	return id;
}

void
td_append_withhold(Relation rel, uint32 id, uint32 rows, const uint64 *withheld, CommandId cid)
{
	TdAnnex annex;

	td_annex_require(&annex, rel, RowExclusiveLock);
	for (uint32 block = 0; block < td_tid_blocks_for(rows); block++)
	{
		TdMark mark = {.block = id + block,
					   .kind = TD_MARK_FOLD,
					   .mode = LockTupleExclusive,
					   .writer.cid = cid};

		memcpy(mark.rows, withheld + (Size) block * TD_BLOCK_WORDS, sizeof(mark.rows));
		if (td_bits_count(mark.rows, TD_BLOCK_WORDS) > 0)
			td_marks_insert(&annex, &mark, NULL);
	}
	td_annex_close(&annex);
}

void
td_append_log_rows(Relation rel, TdCursor *cursor)
{
	TupleDesc desc = RelationGetDescr(rel);
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];

	while (td_cursor_step(cursor, true))
	{
		td_cursor_values(cursor, values, isnull);

		HeapTuple tuple = heap_form_tuple(desc, values, isnull);

		td_logical_insert(rel, tuple);
		heap_freetuple(tuple);
	}
}

uint32
td_append_load(Relation rel, const TdContainerImage *image, TdAppendOptions options, uint32 *run)
{
	uint32 id = td_append_container(rel, image, options, run);

	CheckForSerializableConflictIn(rel, NULL, InvalidBlockNumber);
	pgstat_count_heap_insert(rel, image->summary.rows);
	td_delta_keep_block(rel);
	return id;
}
