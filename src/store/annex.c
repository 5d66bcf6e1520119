/*
 * Items in a table's TOAST relation.
 */
#include "postgres.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "src/store/annex.h"
#include "src/store/view.h"
#include "src/store/writer.h"
#include "src/wal/wal.h"

#define SEQ_MASK (TD_KEY(1) - 1)

/* The columns of a TOAST tuple, and the first two also of its index entry. */
typedef struct ToastColumns
{
	Oid chunk_id;
	int32 chunk_seq;
	int32 length_word;
} ToastColumns;

static TdKey
key_of(const ToastColumns *columns)
{
	return TD_KEY(columns->chunk_id) | (uint32) columns->chunk_seq;
}

bool
td_annex_open(TdAnnex *annex, Relation rel, LOCKMODE lock)
{
	*annex = (TdAnnex){.table = rel, .lock = lock};
	if (!OidIsValid(rel->rd_rel->reltoastrelid))
		return false;
	annex->toast = table_open(rel->rd_rel->reltoastrelid, lock);
	return true;
}

void
td_annex_require(TdAnnex *annex, Relation rel, LOCKMODE lock)
{
	if (!td_annex_open(annex, rel, lock))
		elog(ERROR, "table \"%s\" has no TOAST relation", RelationGetRelationName(rel));
}

void
td_annex_close(TdAnnex *annex)
{
	if (annex->indexes)
		toast_close_indexes(annex->indexes, annex->index_count, NoLock);
	table_close(annex->toast, NoLock);
}

static void
open_indexes(TdAnnex *annex)
{
	if (annex->indexes == NULL)
		annex->valid_index =
			toast_open_indexes(annex->toast, annex->lock, &annex->indexes, &annex->index_count);
}

ItemPointerData
td_annex_insert(TdAnnex *annex, TdKey key, const void *data, uint32 size, CommandId cid)
{
	union
	{
		bytea header;
		char bytes[VARHDRSZ + TD_ITEM_MAX_SIZE];
		int32 alignment;
	} value;
	Datum values[] = {ObjectIdGetDatum(key >> TD_KEY_SEQ_BITS), Int32GetDatum(key & SEQ_MASK),
					  PointerGetDatum(&value)};
	bool isnull[] = {false, false, false};

	Assert(size <= TD_ITEM_MAX_SIZE && key < TD_KEY_END);
	SET_VARSIZE(&value, VARHDRSZ + size);
	memcpy(value.bytes + VARHDRSZ, data, size);

	HeapTuple tuple = heap_form_tuple(RelationGetDescr(annex->toast), values, isnull);

	/* Logical decoding would take the item for part of the next row's value. */
	heap_insert(annex->toast, tuple, cid, HEAP_INSERT_NO_LOGICAL, NULL);

	ItemPointerData tid = tuple->t_self;

	heap_freetuple(tuple);
	open_indexes(annex);
	for (int i = 0; i < annex->index_count; i++)
		if (annex->indexes[i]->rd_index->indisready)
			index_insert(annex->indexes[i], values, isnull, &tid, annex->toast, UNIQUE_CHECK_NO,
						 false, NULL);
	return tid;
}

void
td_annex_delete(TdAnnex *annex, ItemPointerData tid, CommandId cid)
{
	TM_FailureData failure;

	if (heap_delete(annex->toast, &tid, cid, InvalidSnapshot, true, &failure, false) != TM_Ok)
		elog(ERROR, "storage of table \"%s\" was changed concurrently",
			 RelationGetRelationName(annex->table));
}

void
td_annex_backdate(TdAnnex *annex, ItemPointerData tid, TransactionId xmin)
{
	Buffer buffer = ReadBuffer(annex->toast, ItemPointerGetBlockNumber(&tid));
	Page page = BufferGetPage(buffer);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

	HeapTupleHeader tuple = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, tid.ip_posid));
	uint16 frozen = tuple->t_infomask | HEAP_XMIN_FROZEN;
	TdPatch patch = {offsetof(HeapTupleHeaderData, t_choice.t_heap.t_xmin), sizeof(xmin), &xmin};

	if (xmin == FrozenTransactionId)
		patch = (TdPatch){offsetof(HeapTupleHeaderData, t_infomask), sizeof(frozen), &frozen};
	td_wal_patch(annex->toast, buffer, tid.ip_posid, &patch, 1);
	UnlockReleaseBuffer(buffer);
}

typedef enum Lookup
{
	LOOKUP_FOUND,
	LOOKUP_PRUNED,
	LOOKUP_OTHER, /* the address is free, or has been reused */
	LOOKUP_MALFORMED
} Lookup;

/* Fills in the item from the page of its buffer, which is locked, and its TID. */
static Lookup
look_up(TdItem *item, Page page, TdKey key)
{
	OffsetNumber number = item->tid.ip_posid;

	if (number < FirstOffsetNumber || number > PageGetMaxOffsetNumber(page))
		return LOOKUP_OTHER;

	ItemId pointer = PageGetItemId(page, number);
	uint32 offset = ItemIdGetOffset(pointer);
	uint32 length = ItemIdGetLength(pointer);

	if (!ItemIdIsNormal(pointer) && offset == 0 && length == 0)
		return ItemIdIsDead(pointer) ? LOOKUP_PRUNED : LOOKUP_OTHER;
	if (!ItemIdIsNormal(pointer) || offset + length > BLCKSZ || offset != MAXALIGN(offset))
		return LOOKUP_MALFORMED;
	if (length < TD_ITEM_OFFSET)
		return LOOKUP_OTHER;
	item->tuple = (HeapTupleHeader) PageGetItem(page, pointer);
	item->data = (const char *) item->tuple + TD_ITEM_OFFSET;
	item->size = length - TD_ITEM_OFFSET;
	return key_of((const ToastColumns *) item->data - 1) == key ? LOOKUP_FOUND : LOOKUP_OTHER;
}

static bool
fetch_item(TdAnnex *annex, ItemPointerData tid, TdKey key, int buffer_lock, bool in_view,
		   TdItem *item)
{
	item->tid = tid;
	item->buffer = ReadBuffer(annex->toast, ItemPointerGetBlockNumberNoCheck(&tid));

	Page page = in_view ? td_view_page(item->buffer) : BufferGetPage(item->buffer);

	LockBuffer(item->buffer, buffer_lock);
	if (look_up(item, page, key) == LOOKUP_FOUND)
		return true;
	UnlockReleaseBuffer(item->buffer);
	return false;
}

bool
td_annex_fetch(TdAnnex *annex, ItemPointerData tid, TdKey key, int buffer_lock, TdItem *item)
{
	return fetch_item(annex, tid, key, buffer_lock, false, item);
}

bool
td_annex_fetch_page(TdAnnex *annex, ItemPointerData tid, TdKey key, TdItem *item)
{
	return fetch_item(annex, tid, key, BUFFER_LOCK_SHARE, true, item);
}

static void
start_part(TdAnnexScan *scan, TdKey first)
{
	ScanKeyData keys[3];

	scan->part_end = Min(scan->last, first | SEQ_MASK);
	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(first >> TD_KEY_SEQ_BITS));
	ScanKeyInit(&keys[1], 2, BTGreaterEqualStrategyNumber, F_INT4GE,
				Int32GetDatum(first & SEQ_MASK));
	ScanKeyInit(&keys[2], 2, BTLessEqualStrategyNumber, F_INT4LE,
				Int32GetDatum(scan->part_end & SEQ_MASK));
	index_rescan(scan->index_scan, keys, lengthof(keys), NULL, 0);
}

void
td_annex_scan_begin(TdAnnexScan *scan, TdAnnex *annex, TdKey first, TdKey last)
{
	open_indexes(annex);
	*scan = (TdAnnexScan){.annex = annex, .last = last};
	scan->index_scan =
		td_index_beginscan(annex->toast, annex->indexes[annex->valid_index], SnapshotAny, 3);
	scan->index_scan->xs_want_itup = true;
	start_part(scan, first);
}

static void
unlock_item(TdAnnexScan *scan)
{
	if (scan->locked)
		LockBuffer(scan->item.buffer, BUFFER_LOCK_UNLOCK);
	scan->locked = false;
}

bool
td_annex_scan_next(TdAnnexScan *scan)
{
	unlock_item(scan);
	CHECK_FOR_INTERRUPTS();
	while (index_getnext_tid(scan->index_scan, ForwardScanDirection) == NULL)
	{
		if (scan->part_end == scan->last)
			return false;
		start_part(scan, scan->part_end + 1);
	}
	scan->tid = scan->index_scan->xs_heaptid;
	scan->key = key_of((const ToastColumns *) ((const char *) scan->index_scan->xs_itup +
											   MAXALIGN(sizeof(IndexTupleData))));
	return true;
}

bool
td_annex_scan_fetch(TdAnnexScan *scan, uint32 container)
{
	TdItem *item = &scan->item;

	item->tid = scan->tid;
	item->buffer = ReleaseAndReadBuffer(item->buffer, scan->annex->toast,
										ItemPointerGetBlockNumberNoCheck(&scan->tid));
	LockBuffer(item->buffer, BUFFER_LOCK_SHARE);
	scan->locked = true;

	Lookup result = look_up(item, BufferGetPage(item->buffer), scan->key);

	/* The scan's pin on the index page keeps the address from being reused, but not in recovery. */
	if (result == LOOKUP_MALFORMED ||
		(result == LOOKUP_OTHER && !scan->index_scan->xactStartedInRecovery))
		td_annex_corrupt(scan->annex->table, container, "an index entry does not lead to its item");
	if (result == LOOKUP_FOUND && !td_writer_header_is_sound(item->tuple))
		td_annex_corrupt(scan->annex->table, container, "an item has an impossible tuple header");
	if (result == LOOKUP_PRUNED)
		td_annex_scan_discard(scan);
	return result == LOOKUP_FOUND;
}

void
td_annex_scan_discard(TdAnnexScan *scan)
{
	scan->index_scan->kill_prior_tuple = !scan->index_scan->xactStartedInRecovery;
}

void
td_annex_scan_end(TdAnnexScan *scan)
{
	unlock_item(scan);
	if (BufferIsValid(scan->item.buffer))
		ReleaseBuffer(scan->item.buffer);
	index_endscan(scan->index_scan);
}

static bool
is_indexed(TdAnnex *annex, TdKey key, ItemPointer tid)
{
	TdAnnexScan scan;
	bool found = false;

	td_annex_scan_begin(&scan, annex, key, key);
	while (!found && td_annex_scan_next(&scan))
		found = ItemPointerEquals(&scan.tid, tid);
	td_annex_scan_end(&scan);
	return found;
}

void
td_annex_check_index(Relation rel, Snapshot snapshot)
{
	TdAnnex annex;
	HeapTuple tuple;

	if (!td_annex_open(&annex, rel, AccessShareLock))
		return;

	TableScanDesc scan = table_beginscan(annex.toast, snapshot, 0, NULL);

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		TdKey key = key_of((const ToastColumns *) GETSTRUCT(tuple));

		if (key < TD_KEY_END && !is_indexed(&annex, key, &tuple->t_self))
			td_annex_corrupt(rel, 0,
							 psprintf("the index of %s lacks an item; reindex that, then the table",
									  RelationGetRelationName(annex.toast)));
	}
	table_endscan(scan);
	td_annex_close(&annex);
}

/* Nothing else takes tuple locks in a TOAST relation. */
void
td_annex_lock(TdAnnex *annex, uint32 number)
{
	ItemPointerData tag;

	ItemPointerSet(&tag, number, FirstOffsetNumber);
	LockTuple(annex->toast, &tag, ExclusiveLock);
}

void
td_annex_unlock(TdAnnex *annex, uint32 number)
{
	ItemPointerData tag;

	ItemPointerSet(&tag, number, FirstOffsetNumber);
	UnlockTuple(annex->toast, &tag, ExclusiveLock);
}

uint32
td_annex_checksum(TdKey key, const void *data, uint32 size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, &key, sizeof(key));
	COMP_CRC32C(crc, (const char *) data + sizeof(uint32), size - sizeof(uint32));
	FIN_CRC32C(crc);
	return crc;
}

void
td_annex_corrupt(Relation table, uint32 container, const char *problem)
{
	if (container == 0)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("the container directory of table \"%s\" is damaged: %s",
							   RelationGetRelationName(table), problem)));
	ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("container %u of table \"%s\" is damaged: %s", container,
						   RelationGetRelationName(table), problem)));
}
