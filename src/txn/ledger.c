/*
 * The ledger's registry.  One row stands for all that has been swept: its xid is the floor.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "src/catalog/member.h"
#include "src/catalog/registry.h"
#include "src/txn/history.h"
#include "src/txn/ledger.h"

#define REGISTRY "ledger_registry"
#define SWEEP_MS 10000

/* A row of the registry. */
typedef struct Entry
{
	uint64 cluster;
	uint64 xid;
	bool is_floor;
} Entry;

static void
put(Relation rel, uint64 xid, bool is_floor)
{
	Datum values[] = {UInt64GetDatum(td_member_membership().cluster), UInt64GetDatum(xid),
					  BoolGetDatum(is_floor)};

	td_registry_put(rel, NULL, values, NULL);
}

void
td_ledger_add(uint64 pe_xid)
{
	Relation rel = td_registry_open(REGISTRY, RowExclusiveLock);

	put(rel, pe_xid, false);
	table_close(rel, NoLock);
}

void
td_ledger_open_history(void)
{
	uint64 cluster = td_member_membership().cluster;
	Relation rel = td_registry_open(REGISTRY, AccessShareLock);
	SysScanDesc scan = td_registry_scan(rel, NULL, 0, NULL);
	Size capacity = 64;
	Size count = 0;
	uint64 *lost = palloc(capacity * sizeof(uint64));
	uint64 floor = 0;

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		const Entry *entry = (Entry *) GETSTRUCT(tuple);

		if (count == capacity)
			lost = repalloc_huge(lost, (capacity *= 2) * sizeof(uint64));
		if (entry->cluster == cluster && entry->is_floor)
			floor = Max(floor, entry->xid);
		else if (entry->cluster == cluster)
			lost[count++] = entry->xid;
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	td_history_open(lost, count, floor);
	pfree(lost);
}

static void
sweep(Relation rel, uint64 horizon)
{
	uint64 cluster = td_member_membership().cluster;
	SysScanDesc scan = td_registry_scan(rel, NULL, 0, NULL);
	ItemPointerData old_tid = {0};
	uint64 old_floor = 0;
	uint64 floor = 0;

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		Entry entry = *(Entry *) GETSTRUCT(tuple);

		if (entry.cluster == cluster && entry.is_floor)
		{
			old_tid = tuple->t_self;
			old_floor = entry.xid;
		}
		else if (entry.cluster != cluster || entry.xid < horizon)
		{
			floor = entry.cluster == cluster ? Max(floor, entry.xid + 1) : floor;
			simple_heap_delete(rel, &tuple->t_self);
		}
	}
	systable_endscan(scan);
	if (floor <= old_floor)
		return;
	if (ItemPointerIsValid(&old_tid))
		simple_heap_delete(rel, &old_tid);
	put(rel, floor, true);
}

void
td_ledger_sweep(uint64 horizon)
{
	static uint64 swept;
	static TimestampTz swept_at;
	Oid relid = td_registry_oid(REGISTRY);

	/* The lock keeps out a second sweep; under autovacuum's, the next sweep will do. */
	if (horizon == swept ||
		!TimestampDifferenceExceeds(swept_at, GetCurrentTimestamp(), SWEEP_MS) ||
		!ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
		return;

	Relation rel = table_open(relid, NoLock);

	sweep(rel, horizon);
	table_close(rel, NoLock);
	swept = horizon;
	swept_at = GetCurrentTimestamp();
}
