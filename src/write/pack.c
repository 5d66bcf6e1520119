/*
 * Packing, merging and folding, for the upkeep worker and for tdext.pack().
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "src/compat/storage.h"
#include "src/store/delta.h"
#include "src/store/marks.h"
#include "src/store/retire.h"
#include "src/store/visibility.h"
#include "src/write/pack.h"
#include "src/write/pack_move.h"

/*
 * Each new container claims rows all over the part of the delta that was read for it.  A delta
 * larger than this is therefore packed in parts of this many rows, and those are merged.
 */
#define LARGE_DELTA_BLOCKS 16384
#define PART_ROWS (UINT64CONST(16) * TD_CONTAINER_MAX_ROWS)

uint64
td_pack_delta(Relation rel, BlockNumber *cursor, uint64 max_rows, bool cold_only)
{
	TdMover *mover = td_move_begin(rel);

	td_move_add_delta(mover, cursor, max_rows, cold_only);
	return td_move_finish(mover);
}

uint64
td_pack_merge(Relation rel, TdEntry **entries, int count)
{
	TdMover *mover = td_move_begin(rel);

	td_move_add_containers(mover, entries, count);
	return td_move_finish(mover);
}

TdWear
td_pack_wear(Relation rel, TdEntry *entry)
{
	uint64 deleted[TD_CONTAINER_WORDS] = {0};
	TdWear wear = {0};
	TdAnnex annex;

	td_annex_require(&annex, rel, AccessShareLock);

	TdMarkList list = td_marks_of_container(&annex, entry);

	for (TdMark *mark = list.marks; mark < list.marks + list.count; mark++)
	{
		if (mark->kind == TD_MARK_LOCK || !td_writer_seen(&mark->writer, GetActiveSnapshot()))
			continue;
		wear.marks += !mark->deleted;
		for (int word = 0; word < TD_BLOCK_WORDS; word++)
			deleted[(mark->block - entry->id) * TD_BLOCK_WORDS + word] |= mark->rows[word];
	}
	wear.deleted = td_bits_count(deleted, TD_CONTAINER_WORDS);
	td_marks_free(&list);
	td_annex_close(&annex);
	return wear;
}

void
td_pack_fold(Relation rel, TdEntry *entry)
{
	CommandCounterIncrement();
	td_retire_marks(rel, entry);
	CommandCounterIncrement();
}

static bool
is_one_clean_run(Relation rel, TdEntryList list)
{
	uint64 bits[TD_CONTAINER_WORDS];

	for (int i = 0; i < list.count; i++)
		if (list.entries[i]->run != list.entries[0]->run ||
			td_visibility_deleted(rel, list.entries[i], SnapshotSelf, bits) > 0)
			return false;
	return true;
}

void
td_pack_table(Relation rel)
{
	uint64 part_rows = td_delta_blocks(rel) > LARGE_DELTA_BLOCKS ? PART_ROWS : PG_UINT64_MAX;

	for (BlockNumber cursor = 0; cursor != InvalidBlockNumber;)
		td_pack_delta(rel, &cursor, part_rows, false);

	TdEntryList list = td_directory_list(rel, SnapshotSelf);

	if (!is_one_clean_run(rel, list))
		td_pack_merge(rel, list.entries, list.count);
}

TdCaller
td_pack_become_owner(Relation rel)
{
	TdCaller caller;

	GetUserIdAndSecContext(&caller.user, &caller.security);
	SetUserIdAndSecContext(rel->rd_rel->relowner, caller.security | SECURITY_RESTRICTED_OPERATION);
	caller.settings_level = NewGUCNestLevel();
	td_restrict_search_path();
	return caller;
}

void
td_pack_restore_caller(TdCaller caller)
{
	AtEOXact_GUC(false, caller.settings_level);
	SetUserIdAndSecContext(caller.user, caller.security);
}

void
td_pack_as_owner(Relation rel, void (*pack)(Relation rel))
{
	TdCaller caller = td_pack_become_owner(rel);

	pack(rel);
	td_pack_restore_caller(caller);
}
