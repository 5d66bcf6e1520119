/*
 * Keeps the TIDs of a transaction's unchecked rows, as runs.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "src/store/directory.h"
#include "src/store/tid.h"
#include "src/dispatch/index_check.h"
#include "src/dispatch/index_note.h"

/* Neighbours in a block of the delta or in a container. */
typedef struct Run
{
	Oid shard;
	ItemPointerData first;
	uint32 count;
} Run;

static List *runs;

static void
forget_runs(void *unused)
{
	runs = NIL;
}

static void
add_run(Relation shard, ItemPointerData first, uint32 count)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Run *run = palloc(sizeof(Run));

	if (runs == NIL)
	{
		MemoryContextCallback *forget = palloc0(sizeof(MemoryContextCallback));

		forget->func = forget_runs;
		MemoryContextRegisterResetCallback(TopTransactionContext, forget);
	}
	*run = (Run){RelationGetRelid(shard), first, count};
	runs = lappend(runs, run);
	MemoryContextSwitchTo(caller);
}

void
td_indexnote_row(Relation shard, ItemPointerData tid)
{
	Run *last = runs != NIL ? llast(runs) : NULL;

	if (last && last->shard == RelationGetRelid(shard) &&
		ItemPointerGetBlockNumber(&last->first) == ItemPointerGetBlockNumber(&tid) &&
		last->first.ip_posid + last->count == tid.ip_posid)
		last->count++;
	else
		add_run(shard, tid, 1);
}

void
td_indexcheck_note_containers(Relation shard, const List *containers)
{
	ListCell *cell;

	foreach(cell, containers)
	{
		const TdEntry *entry = td_directory_find(shard, lfirst_oid(cell));

		if (entry != NULL && entry->summary.rows > 0)
			add_run(shard, td_tid_make(entry->id, 0), entry->summary.rows);
	}
}

bool
td_indexnote_take(Relation shard, ItemPointer tid)
{
	for (int i = list_length(runs) - 1; i >= 0; i--)
	{
		Run *run = list_nth(runs, i);

		if (run->shard != RelationGetRelid(shard))
			continue;
		*tid = run->first;
		if (td_tid_is_packed(tid))
			run->first = td_tid_make(td_tid_block(tid), td_tid_position(tid) + 1);
		else
			run->first.ip_posid++;
		if (--run->count == 0)
		{
			runs = list_delete_nth_cell(runs, i);
			pfree(run);
		}
		return true;
	}
	return false;
}
