/*
 * Writing the PE's snapshots into messages, and reading them on a node.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "libpq/pqformat.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "src/catalog/registry.h"
#include "src/txn/view.h"

static uint64
widen(TransactionId xid, uint64 near)
{
	return near + (int32) (xid - (uint32) near);
}

static uint64
next_xid(void)
{
	return U64FromFullTransactionId(ReadNextFullTransactionId());
}

/* Unlike GetLatestSnapshot(), this never fixes the snapshot of a REPEATABLE READ transaction. */
static Snapshot
snapshot_of_now(void)
{
	return GetCatalogSnapshot(InvalidOid);
}

void
td_view_put(StringInfo message, Snapshot snapshot)
{
	if (snapshot == NULL)
		snapshot = snapshot_of_now();
	if (snapshot->snapshot_type != SNAPSHOT_MVCC)
		elog(ERROR, "only an MVCC snapshot can be sent to a node");

	/* A standby lists top transactions among the subtransactions. */
	const TransactionId *running = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	uint32 count = snapshot->takenDuringRecovery ? snapshot->subxcnt : snapshot->xcnt;

	pq_sendint64(message, widen(snapshot->xmax, next_xid()));
	pq_sendint32(message, snapshot->curcid);
	pq_sendint32(message, count);
	for (uint32 i = 0; i < count; i++)
		pq_sendint32(message, running[i]);
}

TdView *
td_view_now(void)
{
	StringInfoData message;

	initStringInfo(&message);
	td_view_put(&message, NULL);
	return td_view_get(&message);
}

uint64
td_view_horizon(void)
{
	if (RecoveryInProgress())
		return 0;

	/* A table's horizon ignores other databases' transactions, which later snapshots will list. */
	Relation any_table = td_registry_open("decision_registry", AccessShareLock);
	TransactionId xmin = snapshot_of_now()->xmin;
	uint64 running = widen(xmin, next_xid());
	uint64 needed = widen(GetOldestNonRemovableTransactionId(any_table), running);

	table_close(any_table, AccessShareLock);
	return Min(running, needed);
}

static int
compare_xids(const void *left, const void *right)
{
	uint64 a = *(const uint64 *) left;
	uint64 b = *(const uint64 *) right;

	return (a > b) - (a < b);
}

static Size
size_of_view(uint32 count)
{
	return offsetof(TdView, running) + count * sizeof(uint64);
}

TdView *
td_view_get(StringInfo message)
{
	uint64 xmax = pq_getmsgint64(message);
	CommandId curcid = pq_getmsgint(message, 4);
	uint32 count = pq_getmsgint(message, 4);

	if (count > (message->len - message->cursor) / sizeof(TransactionId))
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("a snapshot is malformed")));

	TdView *view = palloc(size_of_view(count));

	*view = (TdView){.xmax = xmax, .curcid = curcid, .count = count};
	for (uint32 i = 0; i < count; i++)
		view->running[i] = widen(pq_getmsgint(message, 4), xmax);
	qsort(view->running, count, sizeof(uint64), compare_xids);
	view->xmin = count > 0 ? Min(view->running[0], xmax) : xmax;
	return view;
}

TdView *
td_view_copy(const TdView *view, MemoryContext context)
{
	Size size = size_of_view(view->count);

	return memcpy(MemoryContextAlloc(context, size), view, size);
}

bool
td_view_hides(const TdView *view, uint64 pe_xid)
{
	return pe_xid >= view->xmax ||
		   (pe_xid >= view->xmin &&
			bsearch(&pe_xid, view->running, view->count, sizeof(uint64), compare_xids) != NULL);
}

bool
td_view_equals(const TdView *a, const TdView *b)
{
	return a->xmax == b->xmax && a->count == b->count &&
		   memcmp(a->running, b->running, a->count * sizeof(uint64)) == 0;
}
