/*
 * Registration of the WAL resource manager, and the replay and description of its records.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/visibilitymap.h"
#include "access/xlog_internal.h"
#include "access/xlogutils.h"
#include "storage/bufmgr.h"

#include "src/wal/wal.h"

#define STAMPED_INFOMASK2 (HEAP_KEYS_UPDATED | HEAP_HOT_UPDATED)

static HeapTupleHeader
tuple_at(Page page, OffsetNumber item, Size least_size)
{
	if (item < FirstOffsetNumber || item > PageGetMaxOffsetNumber(page) ||
		!ItemIdIsNormal(PageGetItemId(page, item)) ||
		ItemIdGetLength(PageGetItemId(page, item)) < least_size)
		elog(PANIC, "tdext WAL record refers to invalid item %u", item);
	return (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, item));
}

void
td_record_apply_stamp(Page page, const TdStamp *stamp)
{
	HeapTupleHeader tuple = tuple_at(page, stamp->item, SizeofHeapTupleHeader);

	tuple->t_infomask = (tuple->t_infomask & ~HEAP_XMAX_BITS) | stamp->infomask;
	tuple->t_infomask2 = (tuple->t_infomask2 & ~STAMPED_INFOMASK2) | stamp->infomask2;
	tuple->t_ctid = stamp->ctid;
	HeapTupleHeaderSetXmax(tuple, stamp->xmax);
	if ((stamp->infomask & (HEAP_XMAX_LOCK_ONLY | HEAP_XMAX_IS_MULTI)) == 0)
		PageSetPrunable(page, stamp->xmax);
}

static void
redo_patches(Page page, const char *data, Size size)
{
	for (const char *end = data + size; data < end;)
	{
		TdPatchRecord patch;

		memcpy(&patch, data, sizeof(patch));
		data += sizeof(patch);
		memcpy((char *) tuple_at(page, patch.item, patch.offset + patch.size) + patch.offset, data,
			   patch.size);
		data += patch.size;
	}
}

static void
redo_stamps(Page page, const char *data, Size size)
{
	for (Size at = 0; at < size; at += sizeof(TdStamp))
	{
		TdStamp stamp;

		memcpy(&stamp, data + at, sizeof(stamp));
		td_record_apply_stamp(page, &stamp);
	}
	PageClearAllVisible(page);
}

static void
redo_page(XLogReaderState *record, void (*apply)(Page, const char *, Size))
{
	Buffer buffer;

	if (XLogReadBufferForRedo(record, 0, &buffer) == BLK_NEEDS_REDO)
	{
		Size size;
		const char *data = XLogRecGetBlockData(record, 0, &size);

		apply(BufferGetPage(buffer), data, size);
		PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
		MarkBufferDirty(buffer);
	}
	if (BufferIsValid(buffer))
		UnlockReleaseBuffer(buffer);
}

/* The map may need this even when the heap page is up to date. */
static void
redo_clear_map(XLogReaderState *record)
{
	TdFileLocator locator;
	BlockNumber block;
	Buffer map = InvalidBuffer;

	XLogRecGetBlockTag(record, 0, &locator, NULL, &block);

	Relation rel = CreateFakeRelcacheEntry(locator);

	visibilitymap_pin(rel, block, &map);
	visibilitymap_clear(rel, block, map, VISIBILITYMAP_VALID_BITS);
	ReleaseBuffer(map);
	FreeFakeRelcacheEntry(rel);
}

static void
redo(XLogReaderState *record)
{
	uint8 type = XLogRecGetInfo(record) & ~XLR_INFO_MASK;
	const void *data = XLogRecGetData(record);

	switch (type)
	{
		case TD_XLOG_PATCH:
			redo_page(record, redo_patches);
			break;
		case TD_XLOG_STAMP:
			if (((const TdStampRecord *) data)->all_visible_cleared)
				redo_clear_map(record);
			redo_page(record, redo_stamps);
			break;
		case TD_XLOG_HORIZON:
			if (InHotStandby)
				td_resolve_conflict(((const TdHorizonRecord *) data)->xid,
									((const TdHorizonRecord *) data)->locator);
			break;
		case TD_XLOG_ROW:
		case TD_XLOG_CHECKPOINT:
			break;
		default:
			elog(PANIC, "unknown tdext WAL record type 0x%02X", type);
	}
}

static void
describe(StringInfo out, XLogReaderState *record)
{
	uint8 type = XLogRecGetInfo(record) & ~XLR_INFO_MASK;
	const void *data = XLogRecGetData(record);

	if (type == TD_XLOG_HORIZON)
		appendStringInfo(out, "xid %u", ((const TdHorizonRecord *) data)->xid);
	else if (type == TD_XLOG_ROW)
		appendStringInfo(out, "action %u", ((const TdRowRecord *) data)->action);
	else if (type == TD_XLOG_CHECKPOINT)
	{
		const TdCheckpointRecord *checkpoint = data;

		appendStringInfo(out, "journal %u/%u, event " INT64_FORMAT ", name \"%s\"",
						 checkpoint->database, checkpoint->journal, checkpoint->event,
						 (const char *) (checkpoint + 1));
	}
}

static const char *
identify(uint8 info)
{
	switch (info & ~XLR_INFO_MASK)
	{
		case TD_XLOG_PATCH:
			return "PATCH";
		case TD_XLOG_STAMP:
			return "STAMP";
		case TD_XLOG_HORIZON:
			return "HORIZON";
		case TD_XLOG_ROW:
			return "ROW";
		case TD_XLOG_CHECKPOINT:
			return "CHECKPOINT";
		default:
			return NULL;
	}
}

void
td_wal_init(void)
{
	static RmgrData manager = {.rm_name = "tdext",
							   .rm_redo = redo,
							   .rm_desc = describe,
							   .rm_identify = identify,
							   .rm_mask = heap_mask,
							   .rm_decode = td_record_decode};

	RegisterCustomRmgr(TD_RMGR_ID, &manager);
}
