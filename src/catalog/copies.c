/*
 * The registry of copies.  One that has always been current has no row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/catalog/copies.h"
#include "src/catalog/registry.h"

#define REGISTRY "copy_registry"

static TdCopy
deform(Relation registry, HeapTuple tuple)
{
	Datum values[4];
	bool nulls[4];

	heap_deform_tuple(tuple, RelationGetDescr(registry), values, nulls);
	return (TdCopy){{DatumGetInt64(values[0]), DatumGetInt32(values[1])},
					DatumGetInt32(values[2]),
					DatumGetInt32(values[3])};
}

static SysScanDesc
find(Relation registry, TdShardId shard, int node)
{
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(shard.storage));
	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(shard.slice));
	ScanKeyInit(&keys[2], 3, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(node));
	return td_registry_scan(registry, NULL, lengthof(keys), keys);
}

static bool
is_too_new(HeapTuple tuple, Snapshot snapshot)
{
	TransactionId xmin = HeapTupleHeaderGetXmin(tuple->t_data);

	return snapshot != NULL && snapshot->snapshot_type == SNAPSHOT_MVCC &&
		   !TransactionIdIsCurrentTransactionId(xmin) && XidInMVCCSnapshot(xmin, snapshot);
}

TdCopyState
td_copies_state(TdShardId shard, int node, Snapshot snapshot)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	SysScanDesc scan = find(registry, shard, node);
	HeapTuple tuple = systable_getnext(scan);
	TdCopyState state = tuple ? deform(registry, tuple).state : TD_COPY_CURRENT;

	if (tuple != NULL && state == TD_COPY_CURRENT && is_too_new(tuple, snapshot))
		state = TD_COPY_BEHIND;
	systable_endscan(scan);
	table_close(registry, AccessShareLock);
	return state;
}

static void
write_copy(TdShardId shard, int node, const TdCopyState *state)
{
	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);
	Datum values[] = {Int64GetDatum(shard.storage), Int32GetDatum(shard.slice), Int32GetDatum(node),
					  Int32GetDatum(state ? *state : 0)};

	td_registry_replace(find(registry, shard, node), state ? values : NULL, NULL);
	table_close(registry, NoLock);
	CommandCounterIncrement();
}

void
td_copies_set(TdShardId shard, int node, TdCopyState state)
{
	write_copy(shard, node, &state);
}

void
td_copies_forget(TdShardId shard, int node)
{
	write_copy(shard, node, NULL);
}

List *
td_copies_stale(void)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	SysScanDesc scan = td_registry_scan(registry, NULL, 0, NULL);
	List *copies = NIL;

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
	{
		TdCopy copy = deform(registry, tuple);

		if (copy.state != TD_COPY_CURRENT)
			copies = lappend(copies, memcpy(palloc(sizeof(copy)), &copy, sizeof(copy)));
	}
	systable_endscan(scan);
	table_close(registry, AccessShareLock);
	return copies;
}
