/*
 * When upkeep vacuums, moves containers to the front of their file and rebuilds indexes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "src/compat/load.h"
#include "src/catalog/table.h"
#include "src/store/delta.h"
#include "src/store/marks.h"
#include "src/store/page.h"
#include "src/write/upkeep.h"
#include "src/write/upkeep_space.h"

/* Containers are moved forward once one block in this many is free. */
#define FREE_SHARE 8

/* VACUUM reads every index, so it waits for a block of waste to each so many of theirs. */
#define INDEX_BLOCKS_PER_WASTE 20

/* VACUUM shortens a file by no less than this share of it, or this many blocks. */
#define TRUNCATE_SHARE 16
#define TRUNCATE_BLOCKS 1000

/* It cannot while the table is in use, and then tries again after this many rounds. */
#define TRUNCATE_ROUNDS 3

/* The most that rebuilding an index, with writers locked out, may have to read. */
#define MAX_REINDEX_BLOCKS 4096

/* A block of a fresh TOAST index has several times this many entries. */
#define MIN_ENTRIES_PER_BLOCK 64

/* Of the container's pages, its entry and its marks. */
static BlockNumber
last_block(TdAnnex *annex, TdEntry *entry)
{
	const ItemPointerData *pages = td_page_addresses(annex, td_entry_cached(entry));
	BlockNumber last = ItemPointerGetBlockNumber(&td_entry_cached(entry)->tid);
	TdMarkList list = td_marks_of_container(annex, entry);

	for (uint32 i = 0; i < td_page_count(entry->summary.size); i++)
		last = Max(last, ItemPointerGetBlockNumber(&pages[i]));
	for (int i = 0; i < list.count; i++)
		if (!list.marks[i].deleted)
			last = Max(last, ItemPointerGetBlockNumber(&list.marks[i].tid));
	td_marks_free(&list);
	return last;
}

/* Whether the blocks before the goal can take the container's pages and its entry. */
static bool
fits_before(TdAnnex *annex, TdEntry *entry, BlockNumber goal, bool *in_own_way)
{
	const ItemPointerData *pages = td_page_addresses(annex, td_entry_cached(entry));
	uint32 count = td_page_count(entry->summary.size);
	uint32 room = 0;

	for (BlockNumber block = 0; block < goal && room <= count; block++)
	{
		CHECK_FOR_INTERRUPTS();
		room += GetRecordedFreeSpace(annex->toast, block) >= MaxHeapTupleSize;
	}
	*in_own_way = room <= count;

	/* Its last page may share a block. */
	for (uint32 i = 0; i + 1 < count; i++)
		room += ItemPointerGetBlockNumber(&pages[i]) < goal;
	return room > count;
}

static TdEntry *
choose_relocation(TdAnnex *annex, TdEntryList list, bool *in_own_way)
{
	BlockNumber blocks = RelationGetNumberOfBlocks(annex->toast);
	uint64 used = 0;
	TdEntry *last = NULL;
	BlockNumber end = 0;

	for (int i = 0; i < list.count; i++)
		used += td_page_count(list.entries[i]->summary.size);

	/* What the file could shrink to, with room to spare. */
	uint64 goal = used + used / (FREE_SHARE - 1) + TD_SPACE_MIN_WASTE;

	for (int i = 0; i < list.count && blocks > goal; i++)
	{
		BlockNumber block = last_block(annex, list.entries[i]);

		CHECK_FOR_INTERRUPTS();
		if (block >= goal && block > end)
		{
			last = list.entries[i];
			end = block;
		}
	}
	return last != NULL && fits_before(annex, last, (BlockNumber) goal, in_own_way) ? last : NULL;
}

TdEntry *
td_space_relocation(Relation rel, bool *in_own_way)
{
	TdEntryList list = td_directory_list(rel, GetActiveSnapshot());
	TdAnnex annex;

	if (list.count == 0)
		return NULL;
	td_annex_require(&annex, rel, AccessShareLock);

	TdEntry *entry = choose_relocation(&annex, list, in_own_way);

	td_annex_close(&annex);
	return entry;
}

static int64
dead_tuples(Oid relid)
{
	return DatumGetInt64(OidFunctionCall1(F_PG_STAT_GET_DEAD_TUPLES, ObjectIdGetDatum(relid)));
}

/* The blocks of the delta's hash index, or of all the others.  Sets *found to one of them. */
static uint64
index_blocks(Relation rel, bool of_delta, Oid *found)
{
	uint64 blocks = 0;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (td_table_is_delta_index(index) == of_delta)
		{
			blocks += RelationGetNumberOfBlocks(index);
			*found = lfirst_oid(cell);
		}
		index_close(index, AccessShareLock);
	}
	return blocks;
}

static bool
is_block_empty(Relation heap, BlockNumber block, Snapshot unremovable)
{
	Buffer buffer = ReadBuffer(heap, block);
	Page page = BufferGetPage(buffer);
	HeapTupleData tuple = {.t_tableOid = RelationGetRelid(heap)};
	bool empty = true;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber item = PageGetMaxOffsetNumber(page); empty && item > 0; item--)
	{
		ItemId pointer = PageGetItemId(page, item);

		if (!ItemIdIsNormal(pointer))
			continue;
		ItemPointerSet(&tuple.t_self, block, item);
		tuple.t_data = (HeapTupleHeader) PageGetItem(page, pointer);
		empty = !HeapTupleSatisfiesVisibility(&tuple, unremovable, buffer);
	}
	UnlockReleaseBuffer(buffer);
	return empty;
}

/* Whether VACUUM would cut at least so many blocks off the file. */
static bool
has_empty_end(Relation heap, BlockNumber blocks, uint64 least)
{
	uint64 count = Max(least, Min(blocks / TRUNCATE_SHARE, TRUNCATE_BLOCKS));
	SnapshotData unremovable;
	bool empty = count < blocks;

	InitNonVacuumableSnapshot(unremovable, GlobalVisTestFor(heap));
	for (BlockNumber back = 1; empty && back <= count; back++)
	{
		CHECK_FOR_INTERRUPTS();
		empty = is_block_empty(heap, blocks - back, &unremovable);
	}
	return empty;
}

bool
td_space_should_vacuum(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	BlockNumber delta = td_delta_blocks(rel);
	TdAnnex annex;
	Oid index;

	if (!td_annex_open(&annex, rel, AccessShareLock))
		return false;

	uint64 least = index_blocks(rel, false, &index) / INDEX_BLOCKS_PER_WASTE + TD_SPACE_MIN_WASTE;

	/* Most dead items of the annex fill a block; dead rows fill at least this much of the delta. */
	uint64 waste = dead_tuples(RelationGetRelid(annex.toast)) +
				   Min(dead_tuples(relid) / MaxHeapTuplesPerPage * 2, (int64) delta);
	TimestampTz retry = TimestampTzPlusMilliseconds(td_compat_last_vacuum(relid),
													(int64) TRUNCATE_ROUNDS * td_upkeep_naptime);
	bool due = waste >= least ||
			   (retry < GetCurrentTimestamp() &&
				(has_empty_end(rel, delta, least) ||
				 has_empty_end(annex.toast, RelationGetNumberOfBlocks(annex.toast), least)));

	td_annex_close(&annex);
	return due;
}

Oid
td_space_bloated_delta_index(Relation rel)
{
	uint64 delta = td_delta_blocks(rel);
	Oid index = InvalidOid;

	if (delta > MAX_REINDEX_BLOCKS ||
		index_blocks(rel, true, &index) <= 2 * delta + TD_SPACE_MIN_WASTE)
		return InvalidOid;
	return index;
}

Oid
td_space_bloated_toast_index(Relation toast)
{
	uint64 entries = (uint64) Max(toast->rd_rel->reltuples, 0);
	Oid index = InvalidOid;

	if (RelationGetNumberOfBlocks(toast) > MAX_REINDEX_BLOCKS ||
		index_blocks(toast, false, &index) <= entries / MIN_ENTRIES_PER_BLOCK + TD_SPACE_MIN_WASTE)
		return InvalidOid;
	return index;
}
