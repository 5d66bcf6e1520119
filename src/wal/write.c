/*
 * Writing tdext's WAL records, together with the page changes that they describe.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "src/wal/wal.h"

void
td_wal_patch(Relation rel, Buffer buffer, OffsetNumber item, const TdPatch *patches, int count)
{
	Page page = BufferGetPage(buffer);
	char *tuple = (char *) PageGetItem(page, PageGetItemId(page, item));
	TdPatchRecord records[TD_MAX_PATCHES];

	Assert(count <= TD_MAX_PATCHES);
	START_CRIT_SECTION();
	for (int i = 0; i < count; i++)
		memcpy(tuple + patches[i].offset, patches[i].bytes, patches[i].size);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(rel))
	{
		XLogBeginInsert();
		XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
		for (int i = 0; i < count; i++)
		{
			records[i] = (TdPatchRecord){item, patches[i].offset, patches[i].size};
			XLogRegisterBufData(0, (char *) &records[i], sizeof(TdPatchRecord));
			XLogRegisterBufData(0, tuple + patches[i].offset, patches[i].size);
		}

		XLogRecPtr lsn = XLogInsert(TD_RMGR_ID, TD_XLOG_PATCH);

		PageSetLSN(page, lsn);
	}
	END_CRIT_SECTION();
}

void
td_wal_stamp(Relation rel, Buffer buffer, Buffer map, const TdStamp *stamps, int count)
{
	Page page = BufferGetPage(buffer);
	TdStampRecord record = {.all_visible_cleared = PageIsAllVisible(page) != 0};

	START_CRIT_SECTION();
	for (int i = 0; i < count; i++)
		td_record_apply_stamp(page, &stamps[i]);
	if (record.all_visible_cleared)
	{
		PageClearAllVisible(page);
		visibilitymap_clear(rel, BufferGetBlockNumber(buffer), map, VISIBILITYMAP_VALID_BITS);
	}
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(rel))
	{
		XLogBeginInsert();
		XLogRegisterData((char *) &record, sizeof(record));
		XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
		XLogRegisterBufData(0, (char *) stamps, count * sizeof(TdStamp));

		XLogRecPtr lsn = XLogInsert(TD_RMGR_ID, TD_XLOG_STAMP);

		PageSetLSN(page, lsn);
	}
	END_CRIT_SECTION();
}

void
td_wal_horizon(Relation rel, TransactionId xid)
{
	TdHorizonRecord record = {td_file_locator(rel), xid};

	if (!RelationNeedsWAL(rel) || !XLogStandbyInfoActive() || !TransactionIdIsNormal(xid))
		return;
	XLogBeginInsert();
	XLogRegisterData((char *) &record, sizeof(record));
	XLogInsert(TD_RMGR_ID, TD_XLOG_HORIZON);
}

void
td_wal_row(Relation rel, TdRowAction action, HeapTuple old_tuple, HeapTuple new_tuple)
{
	TdRowRecord record = {td_file_locator(rel), action, old_tuple ? old_tuple->t_len : 0,
						  new_tuple ? new_tuple->t_len : 0};

	Assert(TransactionIdIsValid(GetCurrentTransactionIdIfAny()));
	XLogBeginInsert();
	XLogRegisterData((char *) &record, sizeof(record));
	if (old_tuple)
		XLogRegisterData((char *) old_tuple->t_data, old_tuple->t_len);
	if (new_tuple)
		XLogRegisterData((char *) new_tuple->t_data, new_tuple->t_len);
	XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
	XLogInsert(TD_RMGR_ID, TD_XLOG_ROW);
}

void
td_wal_checkpoint(Relation journal, int64 event, const char *name)
{
	TdCheckpointRecord record = {MyDatabaseId, RelationGetRelid(journal), event};

	XLogBeginInsert();
	XLogRegisterData((char *) &record, sizeof(record));
	XLogRegisterData(unconstify(char *, name), strlen(name) + 1);
	XLogInsert(TD_RMGR_ID, TD_XLOG_CHECKPOINT);
}
