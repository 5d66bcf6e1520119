/*
 * Removing containers, and folding marks.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "src/compat/storage.h"
#include "src/store/logical.h"
#include "src/store/marks.h"
#include "src/store/page.h"
#include "src/store/retire.h"
#include "src/store/row.h"
#include "src/store/visibility.h"

void
td_retire_container(Relation rel, TdEntry *entry)
{
	TdCachedEntry *cached = td_entry_cached(entry);
	CommandId cid = GetCurrentCommandId(true);
	TdAnnex annex;

	td_annex_require(&annex, rel, RowExclusiveLock);

	TdMarkList list = td_marks_of_container(&annex, entry);
	const ItemPointerData *pages = td_page_addresses(&annex, cached);

	/* A lock is deleted by its taker, who may be just about to. */
	for (int i = 0; i < list.count; i++)
		if (!list.marks[i].deleted && list.marks[i].kind != TD_MARK_LOCK)
			td_annex_delete(&annex, list.marks[i].tid, cid);
	for (uint32 i = 0; i < td_page_count(entry->summary.size); i++)
		td_annex_delete(&annex, pages[i], cid);
	td_annex_delete(&annex, cached->tid, cid);
	td_counters_note_change(&annex, cached->directory->counters_tid);
	td_marks_free(&list);
	td_annex_close(&annex);
}

uint32
td_retire_rows(Relation rel, TdEntry *entry)
{
	TdCursor *cursor = td_cursor_create(RelationGetDescr(rel));
	uint32 live = td_cursor_open_visible(cursor, rel, entry, SnapshotSelf);

	while (td_logical_wanted(rel) && td_cursor_step(cursor, true))
	{
		HeapTuple tuple = td_row_from_cursor(rel, entry, cursor);

		td_logical_delete(rel, tuple);
		heap_freetuple(tuple);
	}
	td_cursor_free(cursor);
	CheckTableForSerializableConflictIn(rel);
	td_visibility_note_change(GetCurrentCommandId(true));
	td_retire_container(rel, entry);
	for (uint32 i = 0; i < live; i++)
		pgstat_count_heap_delete(rel);
	return live;
}

static bool
can_fold(Relation rel, TdMark *mark)
{
	if (mark->deleted)
		return false;
	return mark->kind == TD_MARK_FOLD || td_writer_settled(&mark->writer, rel);
}

static void
fold_block(TdAnnex *annex, TdMark *marks, int count, CommandId cid)
{
	TdMark fold = {.block = marks[0].block,
				   .kind = TD_MARK_FOLD,
				   .mode = LockTupleExclusive,
				   .writer.cid = cid};
	int folded = 0;

	for (int i = 0; i < count; i++)
		if (can_fold(annex->table, &marks[i]))
			marks[folded++] = marks[i];
	if (folded < 2)
		return;
	for (int i = 0; i < folded; i++)
	{
		for (int word = 0; word < TD_BLOCK_WORDS; word++)
			fold.rows[word] |= marks[i].rows[word];
		td_annex_delete(annex, marks[i].tid, cid);
	}
	td_marks_insert(annex, &fold, NULL);
}

void
td_retire_marks(Relation rel, TdEntry *entry)
{
	CommandId cid = GetCurrentCommandId(true);
	TdAnnex annex;

	td_annex_require(&annex, rel, RowExclusiveLock);

	TdMarkList list = td_marks_of_container(&annex, entry);

	for (int first = 0, end = 0; first < list.count; first = end)
	{
		while (end < list.count && list.marks[end].block == list.marks[first].block)
			end++;
		fold_block(&annex, list.marks + first, end - first, cid);
	}
	td_marks_free(&list);
	td_annex_close(&annex);
}
