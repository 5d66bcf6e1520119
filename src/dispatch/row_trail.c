/*
 * Writes and reads the notes of rows that have changed their slice.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/catalog/registry.h"
#include "src/dispatch/row_trail.h"

#define REGISTRY "trail_registry"

typedef enum Column
{
	COLUMN_RELID = 1,
	COLUMN_FROM,
	COLUMN_TO
} Column;

void
td_rowtrail_leave(Relation shell, ItemPointerData from, ItemPointerData to)
{
	Relation registry = td_registry_open(REGISTRY, RowExclusiveLock);
	Datum values[] = {ObjectIdGetDatum(RelationGetRelid(shell)), PointerGetDatum(&from),
					  PointerGetDatum(&to)};

	td_registry_put_dead(registry, values);
	table_close(registry, RowExclusiveLock);
}

/* An older note may be about another row that once had the place. */
static bool
is_news(TransactionId mover, Snapshot snapshot)
{
	return TransactionIdIsCurrentTransactionId(mover) ||
		   (XidInMVCCSnapshot(mover, snapshot) && TransactionIdDidCommit(mover));
}

bool
td_rowtrail_follow(Relation shell, ItemPointer tid, Snapshot snapshot)
{
	Relation registry = td_registry_open(REGISTRY, AccessShareLock);
	ItemPointerData from = *tid;
	ScanKeyData keys[2];
	bool found = false;
	HeapTuple note;

	ScanKeyInit(&keys[0], COLUMN_RELID, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(shell)));
	ScanKeyInit(&keys[1], COLUMN_FROM, BTEqualStrategyNumber, F_TIDEQ, PointerGetDatum(&from));

	SysScanDesc scan = td_registry_scan(registry, SnapshotAny, lengthof(keys), keys);

	while (!found && (note = systable_getnext(scan)) != NULL)
	{
		bool isnull;

		found = is_news(HeapTupleHeaderGetXmin(note->t_data), snapshot);
		if (found)
			*tid = *(ItemPointer) DatumGetPointer(
				heap_getattr(note, COLUMN_TO, RelationGetDescr(registry), &isnull));
	}
	systable_endscan(scan);
	table_close(registry, AccessShareLock);
	return found;
}
