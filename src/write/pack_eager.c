/*
 * Packing at commit, for tests.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/store/store.h"
#include "src/write/pack.h"
#include "src/write/pack_eager.h"

/* Containers are merged once there are this many, unless the table is too large to do it often. */
#define MERGED_CONTAINERS 4
#define MERGED_ROWS 20000

static bool pack_at_commit;
static List *written_tables;

void
td_pack_eager_note(Relation rel)
{
	if (likely(!pack_at_commit))
		return;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	written_tables = list_append_unique_oid(written_tables, RelationGetRelid(rel));
	MemoryContextSwitchTo(caller);
}

static void
pack_table(Relation rel)
{
	BlockNumber cursor = 0;
	uint64 rows = 0;

	td_pack_delta(rel, &cursor, PG_UINT64_MAX, false);

	TdEntryList list = td_directory_list(rel, SnapshotSelf);

	for (int i = 0; i < list.count; i++)
		rows += list.entries[i]->summary.rows;
	if (list.count >= MERGED_CONTAINERS && rows <= MERGED_ROWS)
		td_pack_merge(rel, list.entries, list.count);
}

static void
pack_written_tables(List *tables)
{
	ListCell *cell;

	PushActiveSnapshot(GetTransactionSnapshot());
	foreach(cell, tables)
	{
		if (!ConditionalLockRelationOid(lfirst_oid(cell), ShareUpdateExclusiveLock))
			continue;

		Relation rel = try_relation_open(lfirst_oid(cell), NoLock);

		if (rel == NULL)
			continue;
		if (td_store_is_table(rel))
			td_pack_as_owner(rel, pack_table);
		relation_close(rel, NoLock);
	}
	PopActiveSnapshot();
}

static void
end_transaction(XactEvent event, void *arg)
{
	List *tables = written_tables;

	written_tables = NIL;
	if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) && tables != NIL)
		pack_written_tables(tables);
}

void
td_pack_eager_init(void)
{
	DefineCustomBoolVariable(
		"tdext.debug_pack_at_commit",
		"Packs the rows that a transaction writes when it commits, for testing.", NULL,
		&pack_at_commit, false, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	RegisterXactCallback(end_transaction, NULL);
}
