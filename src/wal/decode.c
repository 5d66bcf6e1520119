/*
 * Logical decoding: row records become ordinary changes, so that any output plugin works.
 */
#include "postgres.h"

#include "replication/decode.h"
#include "replication/logical.h"
#include "replication/snapbuild.h"

#include "src/wal/record.h"

static TdDecodedTuple
decode_tuple(ReorderBuffer *reorder, const char *data, uint32 size)
{
	if (size == 0)
		return NULL;

	TdDecodedTuple decoded = ReorderBufferAllocTupleBuf(reorder, size - SizeofHeapTupleHeader);
	HeapTuple tuple = td_decoded_tuple(decoded);

	tuple->t_len = size;
	tuple->t_tableOid = InvalidOid;
	ItemPointerSetInvalid(&tuple->t_self);
	memcpy(tuple->t_data, data, size);
	memset(&tuple->t_data->t_choice, 0, sizeof(tuple->t_data->t_choice));
	tuple->t_data->t_infomask = (tuple->t_data->t_infomask & ~HEAP_XACT_MASK) | HEAP_XMAX_INVALID;
	return decoded;
}

static bool
is_wanted(LogicalDecodingContext *context, XLogRecordBuffer *buffer, const TdRowRecord *row)
{
	if (SnapBuildCurrentState(context->snapshot_builder) < SNAPBUILD_FULL_SNAPSHOT ||
		!SnapBuildProcessChange(context->snapshot_builder, XLogRecGetXid(buffer->record),
								buffer->origptr))
		return false;
	if (context->fast_forward || td_locator_database(row->locator) != context->slot->data.database)
		return false;
	return context->callbacks.filter_by_origin_cb == NULL ||
		   !filter_by_origin_cb_wrapper(context, XLogRecGetOrigin(buffer->record));
}

void
td_record_decode(LogicalDecodingContext *context, XLogRecordBuffer *buffer)
{
	XLogReaderState *record = buffer->record;
	const TdRowRecord *row = (const TdRowRecord *) XLogRecGetData(record);

	ReorderBufferProcessXid(context->reorder, XLogRecGetXid(record), buffer->origptr);
	if ((XLogRecGetInfo(record) & ~XLR_INFO_MASK) != TD_XLOG_ROW ||
		!is_wanted(context, buffer, row))
		return;

	ReorderBufferChange *change = ReorderBufferAllocChange(context->reorder);
	const char *tuples = (const char *) (row + 1);

	change->action = row->action == TD_ROW_ACTION_INSERT   ? REORDER_BUFFER_CHANGE_INSERT
					 : row->action == TD_ROW_ACTION_UPDATE ? REORDER_BUFFER_CHANGE_UPDATE
														   : REORDER_BUFFER_CHANGE_DELETE;
	change->origin_id = XLogRecGetOrigin(record);
	td_change_locator(change) = row->locator;
	change->data.tp.oldtuple = decode_tuple(context->reorder, tuples, row->old_size);
	change->data.tp.newtuple =
		decode_tuple(context->reorder, tuples + row->old_size, row->new_size);
	change->data.tp.clear_toast_afterwards = true;
	ReorderBufferQueueChange(context->reorder, XLogRecGetXid(record), buffer->origptr, change,
							 false);
}
