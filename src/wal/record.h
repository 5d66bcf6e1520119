/*
 * The records of tdext's WAL resource manager.  A new layout takes a new record type.
 */
#ifndef TD_WAL_RECORD_H
#define TD_WAL_RECORD_H

#include "access/htup_details.h"
#include "storage/bufpage.h"

#include "src/compat/storage.h"

#define TD_RMGR_ID 213

#define TD_XLOG_PATCH 0x00		/* block 0 has TdPatchRecords, each followed by its bytes */
#define TD_XLOG_STAMP 0x10		/* TdStampRecord; block 0 has TdStamps */
#define TD_XLOG_HORIZON 0x20	/* TdHorizonRecord */
#define TD_XLOG_ROW 0x30		/* TdRowRecord, the old tuple, the new tuple */
#define TD_XLOG_CHECKPOINT 0x40 /* TdCheckpointRecord, and the name with its terminator */

/* Overwrites bytes of a heap tuple. */
typedef struct TdPatchRecord
{
	OffsetNumber item;
	uint16 offset; /* from the start of the tuple's header */
	uint16 size;
} TdPatchRecord;

/* Gives a heap tuple a new xmax. */
typedef struct TdStamp
{
	TransactionId xmax;
	OffsetNumber item;
	uint16 infomask;  /* its HEAP_XMAX_BITS */
	uint16 infomask2; /* its HEAP_KEYS_UPDATED and HEAP_HOT_UPDATED */
	ItemPointerData ctid;
} TdStamp;

typedef struct TdStampRecord
{
	uint8 all_visible_cleared;
} TdStampRecord;

/* Index entries of rows that this transaction or older ones deleted are about to go. */
typedef struct TdHorizonRecord
{
	TdFileLocator locator;
	TransactionId xid;
} TdHorizonRecord;

/* These numbers are on disk. */
typedef enum TdRowAction
{
	TD_ROW_ACTION_INSERT = 1,
	TD_ROW_ACTION_UPDATE = 2,
	TD_ROW_ACTION_DELETE = 3
} TdRowAction;

/* A change to a packed row, for logical decoding only.  A size is 0 if that tuple is absent. */
typedef struct TdRowRecord
{
	TdFileLocator locator;
	uint32 action;
	uint32 old_size;
	uint32 new_size;
} TdRowRecord;

/* A checkpoint of a journal.  It counts only if its transaction commits. */
typedef struct TdCheckpointRecord
{
	Oid database;
	Oid journal;
	int64 event;
} TdCheckpointRecord;

StaticAssertDecl(sizeof(TdCheckpointRecord) == 16 && sizeof(TdPatchRecord) == 6 &&
					 sizeof(TdStamp) == 16 && sizeof(TdHorizonRecord) == 16 &&
					 sizeof(TdRowRecord) == 24,
				 "WAL records are a disk format");

/* What both the original operation and its replay do to the page. */
extern void td_record_apply_stamp(Page page, const TdStamp *stamp);

struct LogicalDecodingContext;
struct XLogRecordBuffer;

extern void td_record_decode(struct LogicalDecodingContext *context,
							 struct XLogRecordBuffer *buffer);

#endif
