/*
 * Reporting reads and writes of distributed tables to core's serializable snapshot isolation.
 *
 * A predicate lock on the shell lets a later writer find the reader.  For the other order core
 * relies on the reader meeting the writer's rows, so a writer leaves a witness on the PE: a row
 * that it inserts and deletes at once, and that VACUUM keeps for as long as it can matter.  Each
 * side leaves its trace before it looks for the other's, so one of them sees the conflict.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/subtrans.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "storage/predicate.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/catalog/registry.h"
#include "src/txn/serial.h"

#define REGISTRY "witness_registry"

/* The shells that this transaction has reported. */
static List *read_shells;
static List *written_shells;

static void
remember(List **shells, Relation shell)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	*shells = lappend_oid(*shells, RelationGetRelid(shell));
	MemoryContextSwitchTo(caller);
}

static void
report_unseen_writers(Relation shell, Snapshot snapshot)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	SnapshotData not_dead;
	ScanKeyData key;

	InitNonVacuumableSnapshot(not_dead, GlobalVisTestFor(registry));
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationGetRelid(shell)));

	SysScanDesc scan = td_registry_scan(registry, &not_dead, 1, &key);

	for (HeapTuple witness; (witness = systable_getnext(scan)) != NULL;)
	{
		TransactionId writer = HeapTupleHeaderGetXmin(witness->t_data);

		if (!TransactionIdIsCurrentTransactionId(writer) && XidInMVCCSnapshot(writer, snapshot))
			CheckForSerializableConflictOut(shell, SubTransGetTopmostTransaction(writer), snapshot);
	}
	systable_endscan(scan);
	table_close(registry, AccessShareLock);
}

void
td_serial_read(Relation shell, Snapshot snapshot)
{
	if (!IsolationIsSerializable() || snapshot == NULL ||
		snapshot->snapshot_type != SNAPSHOT_MVCC ||
		list_member_oid(read_shells, RelationGetRelid(shell)))
		return;

	/* The transaction's own snapshot, in case this read uses a later one. */
	Snapshot first = GetTransactionSnapshot();

	PredicateLockRelation(shell, first);
	if (CheckForSerializableConflictOutNeeded(shell, first))
		report_unseen_writers(shell, first);
	remember(&read_shells, shell);
}

static void
leave_witness(Relation shell)
{
	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);
	Datum relid = ObjectIdGetDatum(RelationGetRelid(shell));

	td_registry_put_dead(registry, &relid);
	table_close(registry, RowExclusiveLock);
}

void
td_serial_write(Relation shell)
{
	if (!IsolationIsSerializable() || list_member_oid(written_shells, RelationGetRelid(shell)))
		return;
	leave_witness(shell);
	CheckForSerializableConflictIn(shell, NULL, InvalidBlockNumber);
	remember(&written_shells, shell);
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		read_shells = written_shells = NIL;
}

/* The witness may have gone with the subtransaction. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	list_free(written_shells);
	written_shells = NIL;
}

void
td_serial_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
