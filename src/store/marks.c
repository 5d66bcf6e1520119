/*
 * The format of marks.
 *
 * A key is TD_KEY_MARKS plus the block and a slot.  A mark that can hold several rows takes the
 * group slot of its first row, and any other the single slot of its row.  No two live marks share
 * a key: a row is changed once, and a lock is deleted by the transaction that takes it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/bufmgr.h"

#include "src/store/marks.h"
#include "src/wal/wal.h"

#define SLOT_BITS 10
#define FOLD_SLOT 0
#define GROUP_SLOTS 1
#define SINGLE_SLOTS (GROUP_SLOTS + TD_BLOCK_ROWS)

/* On disk.  In an UPDATE or MOVE, successors follow it, and zeros for those still to come. */
typedef struct MarkData
{
	uint32 checksum;	  /* of this struct */
	uint32 successor_sum; /* of the checksums of the successors */
	uint8 kind;
	uint8 mode;
	uint16 successor_count;
	uint8 rows[TD_BLOCK_ROWS / 8]; /* TD_BLOCK_WORDS words */
} MarkData;

StaticAssertDecl(sizeof(MarkData) == 44 && sizeof(TdSuccessor) == 8, "marks are a disk format");

static TdKey
mark_key(uint32 block, uint32 slot)
{
	return TD_KEY_MARKS + ((TdKey) block << SLOT_BITS) + slot;
}

static bool
has_successors(TdMarkKind kind)
{
	return kind == TD_MARK_UPDATE || kind == TD_MARK_MOVE;
}

static uint32
successor_checksum(const TdSuccessor *successor)
{
	TdKey bytes;
	uint32 nothing = 0;

	memcpy(&bytes, successor, sizeof(bytes));
	return td_annex_checksum(bytes, &nothing, sizeof(nothing));
}

static const MarkData *
verify_mark(TdAnnex *annex, uint32 container, TdKey key, const TdItem *item)
{
	const MarkData *data = (const MarkData *) item->data;

	if (item->size < sizeof(MarkData) ||
		data->checksum != td_annex_checksum(key, data, sizeof(MarkData)))
		td_annex_corrupt(annex->table, container, "a mark fails its checksum");
	if (data->kind < TD_MARK_LOCK || data->kind > TD_MARK_FOLD || data->mode > LockTupleExclusive ||
		item->size < sizeof(MarkData) + data->successor_count * sizeof(TdSuccessor))
		td_annex_corrupt(annex->table, container, "a mark is malformed");
	return data;
}

TdMark *
td_marks_append(TdMarkList *list)
{
	if (list->count == list->capacity)
	{
		list->capacity = Max(4, 2 * list->capacity);
		list->marks = list->marks ? repalloc(list->marks, list->capacity * sizeof(TdMark))
								  : palloc(list->capacity * sizeof(TdMark));
	}
	return &list->marks[list->count++];
}

void
td_marks_free(TdMarkList *list)
{
	if (list->marks)
		pfree(list->marks);
	*list = (TdMarkList){0};
}

/* Returns false if the scan's item has no effect, and never will. */
static bool
read_mark(TdAnnexScan *scan, uint32 container, TdMark *mark)
{
	const TdItem *item = &scan->item;
	const MarkData *data = verify_mark(scan->annex, container, scan->key, item);

	mark->writer = td_writer_inserter(item->tuple, item->buffer);
	if (mark->writer.state == TD_WRITER_NONE ||
		(data->kind == TD_MARK_LOCK && mark->writer.state == TD_WRITER_COMMITTED))
		return false;
	memcpy(mark->rows, data->rows, sizeof(mark->rows));
	mark->key = scan->key;
	mark->tid = item->tid;
	mark->block = (scan->key - TD_KEY_MARKS) >> SLOT_BITS;
	mark->kind = data->kind;
	mark->mode = data->mode;
	mark->deleted = td_writer_deleter(item->tuple, item->buffer).state != TD_WRITER_NONE;
	mark->room = 0;
	return true;
}

/* A negative position stands for every row. */
static TdMarkList
read_marks(TdAnnex *annex, uint32 container, TdKey first, TdKey last, int position)
{
	TdMarkList list = {0};
	TdAnnexScan scan;

	td_annex_scan_begin(&scan, annex, first, last);
	while (td_annex_scan_next(&scan))
	{
		TdMark mark;

		if (position >= 0 && scan.key - first >= SINGLE_SLOTS && scan.key != last)
			continue;
		if (!td_annex_scan_fetch(&scan, container))
			continue;
		if (!read_mark(&scan, container, &mark))
			td_annex_scan_discard(&scan);
		else if (position < 0 || td_bits_test(mark.rows, position))
			*td_marks_append(&list) = mark;
	}
	td_annex_scan_end(&scan);
	return list;
}

TdMarkList
td_marks_of_container(TdAnnex *annex, const TdEntry *entry)
{
	return read_marks(annex, entry->id, mark_key(entry->id, 0),
					  mark_key(entry->id + td_tid_blocks_for(entry->summary.rows), 0) - 1, -1);
}

TdMarkList
td_marks_of_block(TdAnnex *annex, uint32 container, uint32 block)
{
	return read_marks(annex, container, mark_key(block, 0), mark_key(block + 1, 0) - 1, -1);
}

TdMarkList
td_marks_of_row(TdAnnex *annex, uint32 container, const ItemPointerData *tid)
{
	uint32 block = td_tid_block(tid);
	int position = (int) td_tid_position(tid);

	return read_marks(annex, container, mark_key(block, 0),
					  mark_key(block, SINGLE_SLOTS + position), position);
}

bool
td_marks_successor(TdAnnex *annex, const TdMark *mark, uint32 position, ItemPointerData *successor)
{
	TdItem item;
	uint32 sum = 0;
	bool found = false;

	if (!td_annex_fetch(annex, mark->tid, mark->key, BUFFER_LOCK_SHARE, &item))
		return false;

	const MarkData *data = verify_mark(annex, 0, mark->key, &item);
	const TdSuccessor *successors = (const TdSuccessor *) (data + 1);

	for (int i = 0; i < data->successor_count; i++)
	{
		sum += successor_checksum(&successors[i]);
		if (successors[i].position == position)
		{
			*successor = successors[i].tid;
			found = true;
		}
	}
	if (sum != data->successor_sum)
		td_annex_corrupt(annex->table, 0, "the successors in a mark fail their checksum");
	UnlockReleaseBuffer(item.buffer);
	return found;
}

static uint32
slot_for(const TdMark *mark, uint32 count)
{
	uint32 first = 0;

	if (mark->kind == TD_MARK_FOLD)
		return FOLD_SLOT;
	while (!td_bits_test(mark->rows, first))
		first++;
	return (count + mark->room > 1 ? GROUP_SLOTS : SINGLE_SLOTS) + first;
}

void
td_marks_insert(TdAnnex *annex, TdMark *mark, const TdSuccessor *successors)
{
	uint32 count = td_bits_count(mark->rows, TD_BLOCK_WORDS);
	uint32 size = sizeof(MarkData);
	struct
	{
		MarkData data;
		TdSuccessor successors[TD_BLOCK_ROWS];
	} item;

	Assert(count > 0 && count + mark->room <= TD_BLOCK_ROWS);
	item.data = (MarkData){.kind = mark->kind, .mode = mark->mode};
	memcpy(item.data.rows, mark->rows, sizeof(mark->rows));
	if (has_successors(mark->kind))
	{
		memcpy(item.successors, successors, count * sizeof(TdSuccessor));
		memset(item.successors + count, 0, mark->room * sizeof(TdSuccessor));
		for (uint32 i = 0; i < count; i++)
			item.data.successor_sum += successor_checksum(&successors[i]);
		item.data.successor_count = count;
		size += (count + mark->room) * sizeof(TdSuccessor);
	}
	mark->key = mark_key(mark->block, slot_for(mark, count));
	item.data.checksum = td_annex_checksum(mark->key, &item.data, sizeof(MarkData));
	mark->writer.xid = GetCurrentTransactionId();
	mark->writer.state = TD_WRITER_OWN;
	mark->deleted = mark->kind == TD_MARK_LOCK;

	/* The commands of a lock do not matter; fixed ones need only one combo command id. */
	if (mark->kind == TD_MARK_LOCK)
		mark->writer.cid = FirstCommandId;
	mark->tid = td_annex_insert(annex, mark->key, &item, size, mark->writer.cid);
	if (mark->kind == TD_MARK_LOCK)
		td_annex_delete(annex, mark->tid, FirstCommandId + 1);
}

void
td_marks_extend(TdAnnex *annex, TdMark *mark, TdSuccessor row)
{
	TdItem item;

	Assert(mark->room > 0);
	if (!td_annex_fetch(annex, mark->tid, mark->key, BUFFER_LOCK_EXCLUSIVE, &item))
		td_annex_corrupt(annex->table, 0, "a mark is missing");

	MarkData data = *verify_mark(annex, 0, mark->key, &item);
	TdPatch patches[] = {
		{TD_ITEM_OFFSET, sizeof(data), &data},
		{TD_ITEM_OFFSET + sizeof(data) + data.successor_count * sizeof(row), sizeof(row), &row}};

	td_bits_set(mark->rows, row.position);
	mark->room--;
	memcpy(data.rows, mark->rows, sizeof(mark->rows));
	if (has_successors(mark->kind))
	{
		data.successor_sum += successor_checksum(&row);
		data.successor_count++;
	}
	data.checksum = td_annex_checksum(mark->key, &data, sizeof(data));
	td_wal_patch(annex->toast, item.buffer, item.tid.ip_posid, patches,
				 has_successors(mark->kind) ? 2 : 1);
	UnlockReleaseBuffer(item.buffer);
}
