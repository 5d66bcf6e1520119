/*
 * Addressing the calls about rows, translating their errors, and the wire format of a row.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/base/errors.h"
#include "src/catalog/describe.h"
#include "src/catalog/shard.h"
#include "src/catalog/table.h"
#include "src/store/tid.h"
#include "src/bynet/service.h"
#include "src/dispatch/row_call.h"

#define HEAD_SYSTEM 1
#define HEAD_OWN 2
#define HEAD_WAIT 4

typedef enum SnapshotKind
{
	KIND_MVCC,
	KIND_ANY,
	KIND_SELF,
	KIND_DIRTY
} SnapshotKind;

void
td_rowcall_malformed(const char *what)
{
	ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
					errmsg("message between instances has an invalid %s", what)));
}

void
td_rowcall_request(StringInfo request, const char *service, const TdPlacement *placement, int slice)
{
	initStringInfo(request);
	td_service_request(request, service);
	td_shard_put(request, placement->storage, slice);
}

TdCall *
td_rowcall_write(const TdPlacement *placement, int slice, StringInfo request, CommandId cid,
				 Snapshot snapshot)
{
	if (snapshot == NULL || snapshot->snapshot_type != SNAPSHOT_MVCC)
		snapshot = ActiveSnapshotSet() ? GetActiveSnapshot() : NULL;

	TdCall *call =
		td_remote_call(td_placement_server(placement, slice, NULL), request,
					   (TdRemoteAccess){.snapshot = snapshot, .writes = true, .cid = cid});

	pfree(request->data);
	return call;
}

bool
td_rowcall_has_slice(const TdPlacement *placement, int slice)
{
	return memchr(placement->layout->slices, slice, placement->layout->nslices) != NULL;
}

/* An expression counts as column 0, which takes the right to read the whole table. */
static List *
index_columns(Oid index_oid)
{
	Relation index = index_open(index_oid, AccessShareLock);
	List *columns = NIL;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		columns = lappend_int(columns, index->rd_index->indkey.values[i]);
	index_close(index, AccessShareLock);
	return columns;
}

/* The columns whose values the detail of a violation can show. */
static List *
columns_shown(Relation shell, const ErrorData *error)
{
	const TdTable *table = td_table_get(shell);
	Oid index = error->constraint_name
					? get_relname_relid(error->constraint_name, RelationGetNamespace(shell))
					: InvalidOid;
	List *columns = NIL;

	if (list_member_oid(RelationGetIndexList(shell), index))
		return index_columns(index);
	if (error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION || !table->unique || error->constraint_name)
		return list_make1_int(InvalidAttrNumber);
	for (int i = 0; i < table->nkeys; i++)
		columns = lappend_int(columns, table->keys[i]);
	return columns;
}

static void
bring_home(Relation shell, ErrorData *error)
{
	if (error->schema_name && error->table_name)
	{
		error->schema_name = get_namespace_name(RelationGetNamespace(shell));
		error->table_name = td_table_get(shell)->name;
	}
	if (error->detail &&
		!td_describe_may_read(RelationGetRelid(shell), columns_shown(shell, error)))
		error->detail = td_errnumber_prefix(error->detail);
}

StringInfo
td_rowcall_wait(Relation shell, TdCall *call)
{
	MemoryContext caller = CurrentMemoryContext;
	StringInfo volatile reply = NULL;

	PG_TRY();
	{
		reply = td_call_wait(call);
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		bring_home(shell, error);
		ReThrowError(error);
	}
	PG_END_TRY();
	return reply;
}

void
td_rowcall_put_tid(StringInfo message, ItemPointerData tid)
{
	pq_sendint32(message, ItemPointerGetBlockNumberNoCheck(&tid));
	pq_sendint16(message, td_tid_local(tid).ip_posid);
}

ItemPointerData
td_rowcall_get_tid(StringInfo message)
{
	BlockNumber block = pq_getmsgint(message, 4);
	OffsetNumber offset = pq_getmsgint(message, 2);
	ItemPointerData tid;

	if (block == InvalidBlockNumber || offset == InvalidOffsetNumber || offset > TD_TID_OFFSET_MASK)
		td_rowcall_malformed("TID");
	ItemPointerSet(&tid, block, offset);
	return tid;
}

Snapshot
td_rowcall_put_snapshot(StringInfo message, Snapshot snapshot)
{
	switch (snapshot->snapshot_type)
	{
		case SNAPSHOT_MVCC:
			pq_sendbyte(message, KIND_MVCC);
			return snapshot;
		case SNAPSHOT_ANY:
			pq_sendbyte(message, KIND_ANY);
			return NULL;
		case SNAPSHOT_SELF:
			pq_sendbyte(message, KIND_SELF);
			return NULL;
		case SNAPSHOT_DIRTY:
			pq_sendbyte(message, KIND_DIRTY);
			return NULL;
		default:
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("a distributed table cannot be read with this kind of snapshot")));
	}
}

Snapshot
td_rowcall_get_snapshot(StringInfo message, SnapshotData *dirty)
{
	switch (pq_getmsgbyte(message))
	{
		case KIND_MVCC:
			return GetActiveSnapshot();
		case KIND_ANY:
			return SnapshotAny;
		case KIND_SELF:
			return SnapshotSelf;
		case KIND_DIRTY:
			InitDirtySnapshot(*dirty);
			return dirty;
		default:
			td_rowcall_malformed("kind of snapshot");
	}
}

TdRowHead
td_rowcall_head(TupleTableSlot *slot, bool with_system)
{
	TdRowHead head = {.tid = slot->tts_tid, .has_system = with_system};
	bool isnull;

	if (!with_system)
		return head;
	head.xmin =
		DatumGetTransactionId(slot_getsysattr(slot, MinTransactionIdAttributeNumber, &isnull));
	head.xmax =
		DatumGetTransactionId(slot_getsysattr(slot, MaxTransactionIdAttributeNumber, &isnull));
	head.cmin = DatumGetCommandId(slot_getsysattr(slot, MinCommandIdAttributeNumber, &isnull));
	head.own = TransactionIdIsCurrentTransactionId(head.xmin);
	return head;
}

void
td_rowcall_put_head(StringInfo message, const TdRowHead *head)
{
	bool waits = TransactionIdIsValid(head->wait.xmin) || TransactionIdIsValid(head->wait.xmax);

	pq_sendbyte(message, (head->has_system ? HEAD_SYSTEM : 0) | (head->own ? HEAD_OWN : 0) |
							 (waits ? HEAD_WAIT : 0));
	td_rowcall_put_tid(message, head->tid);
	if (head->has_system)
	{
		pq_sendint32(message, head->xmin);
		pq_sendint32(message, head->xmax);
		pq_sendint32(message, head->cmin);
	}
	if (waits)
	{
		pq_sendint32(message, head->wait.xmin);
		pq_sendint32(message, head->wait.xmax);
		pq_sendint32(message, head->wait.token);
	}
}

TdRowHead
td_rowcall_get_head(StringInfo message, int slice)
{
	int flags = pq_getmsgbyte(message);
	TdRowHead head = {.tid = td_tid_global(slice, td_rowcall_get_tid(message)),
					  .has_system = (flags & HEAD_SYSTEM) != 0,
					  .own = (flags & HEAD_OWN) != 0};

	if (head.has_system)
	{
		head.xmin = pq_getmsgint(message, 4);
		head.xmax = pq_getmsgint(message, 4);
		head.cmin = pq_getmsgint(message, 4);
	}
	if (flags & HEAD_WAIT)
	{
		head.wait.xmin = pq_getmsgint(message, 4);
		head.wait.xmax = pq_getmsgint(message, 4);
		head.wait.token = pq_getmsgint(message, 4);
	}
	return head;
}

void
td_rowcall_stamp(HeapTuple tuple, Relation shell, const TdRowHead *head)
{
	HeapTupleHeader header = tuple->t_data;

	tuple->t_self = header->t_ctid = head->tid;
	tuple->t_tableOid = RelationGetRelid(shell);
	header->t_infomask = (header->t_infomask & ~HEAP_XACT_MASK) | HEAP_XMAX_INVALID;
	HeapTupleHeaderSetXmin(header, head->xmin);
	HeapTupleHeaderSetXmax(header, head->xmax);
	HeapTupleHeaderSetCmin(header, head->cmin);
}

void
td_rowcall_put_row(StringInfo message, const TdRowHead *head, const TdPortableRow *codec,
				   const Datum *values, const bool *nulls)
{
	td_rowcall_put_head(message, head);
	pq_sendint32(message, 0);

	int start = message->len;

	td_portable_put_row(message, codec, values, nulls);

	uint32 length = pg_hton32(message->len - start);

	memcpy(message->data + start - sizeof(length), &length, sizeof(length));
}

TdRemoteRow
td_rowcall_get_row(StringInfo message, int slice)
{
	TdRemoteRow row = {.head = td_rowcall_get_head(message, slice)};

	row.length = (int) pq_getmsgint(message, 4);
	row.values = pq_getmsgbytes(message, row.length);
	return row;
}

void
td_rowcall_store(Relation shell, const TdRemoteRow *row, const TdPortableRow *codec,
				 TupleTableSlot *slot)
{
	StringInfoData values = {.data = unconstify(char *, row->values), .len = row->length};

	ExecClearTuple(slot);
	td_portable_get_row(&values, codec, slot->tts_values, slot->tts_isnull);
	pq_getmsgend(&values);
	if (row->head.has_system)
	{
		HeapTuple tuple =
			heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);

		td_rowcall_stamp(tuple, shell, &row->head);
		ExecForceStoreHeapTuple(tuple, slot, true);
	}
	else
		ExecStoreVirtualTuple(slot);
	slot->tts_tid = row->head.tid;
	slot->tts_tableOid = RelationGetRelid(shell);
}
