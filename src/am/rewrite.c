/*
 * Filling the transient relation of ALTER TABLE or REFRESH MATERIALIZED VIEW.  It has no index and
 * no trigger, so nobody needs its TIDs, and its rows can go straight into containers.  Those of a
 * shell go to the nodes as a load.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/toasting.h"
#include "executor/executor.h"
#include "utils/memutils.h"

#include "src/am/callbacks.h"
#include "src/catalog/placement.h"
#include "src/store/delta.h"
#include "src/dispatch/load.h"

typedef struct Rewrite
{
	Relation rel;
	MemoryContext context;
	MemoryContextCallback on_delete;
	TdBuilder *builder;
	TdLoad *load; /* instead, for a shell */
	TdAppendOptions options;
	uint32 run;
	uint64 rows;
} Rewrite;

/* More than one only if a function that a rewrite calls starts another. */
static List *rewrites;

static void
forget_rewrite(void *rewrite)
{
	rewrites = list_delete_ptr(rewrites, rewrite);
}

static Rewrite *
find_rewrite(Relation rel)
{
	ListCell *cell;

	foreach(cell, rewrites)
		if (((Rewrite *) lfirst(cell))->rel == rel)
			return lfirst(cell);
	return NULL;
}

/* Core gives the transient relation a TOAST relation only if the old table had one. */
static void
ensure_toast(Relation rel)
{
	if (!td_append_possible(rel))
		NewHeapCreateToastTable(RelationGetRelid(rel), (Datum) 0, AccessExclusiveLock, InvalidOid);
}

static void
store_image(const TdContainerImage *image, void *arg)
{
	Rewrite *rewrite = arg;

	td_append_container(rewrite->rel, image, rewrite->options, &rewrite->run);
	pgstat_count_heap_insert(rewrite->rel, image->summary.rows);
}

static Rewrite *
begin_rewrite(Relation rel, CommandId cid, int options)
{
	ensure_toast(rel);

	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "tdext rewrite", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Rewrite *rewrite = palloc0(sizeof(Rewrite));

	rewrite->rel = rel;
	rewrite->context = context;
	rewrite->options.cid = cid;
	if (options & TABLE_INSERT_FROZEN)
		rewrite->options.xmin = FrozenTransactionId;
	if (td_placement_is_shell(rel))
	{
		ResultRelInfo *result;
		EState *estate = td_spread_open_target(rel, cid, &result);

		rewrite->load = td_load_begin(result, estate, false);
	}
	else
		rewrite->builder = td_builder_begin(rel, store_image, rewrite);
	rewrite->on_delete = (MemoryContextCallback){.func = forget_rewrite, .arg = rewrite};
	MemoryContextRegisterResetCallback(context, &rewrite->on_delete);
	MemoryContextSwitchTo(TopMemoryContext);
	rewrites = lappend(rewrites, rewrite);
	MemoryContextSwitchTo(caller);
	return rewrite;
}

static bool
load_row(TdLoad *load, TupleTableSlot *slot, uint64 position)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(load->estate));
	bool added = td_load_checked_row(load, slot, position);

	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(load->estate);
	return added;
}

bool
td_rewrite_add(Relation rel, TupleTableSlot *slot, CommandId cid, int options)
{
	if (!OidIsValid(rel->rd_rel->relrewrite))
		return false;

	Rewrite *rewrite = find_rewrite(rel);

	if (rewrite == NULL)
		rewrite = begin_rewrite(rel, cid, options);
	slot_getallattrs(slot);
	if (rewrite->load != NULL)
		return load_row(rewrite->load, slot, ++rewrite->rows);
	return td_builder_add(rewrite->builder, slot->tts_values, slot->tts_isnull, rewrite->rows++);
}

void
td_rewrite_finish(Relation rel, int options)
{
	if (!OidIsValid(rel->rd_rel->relrewrite))
		return;

	Rewrite *rewrite = find_rewrite(rel);

	ensure_toast(rel);
	if (rewrite == NULL)
		return;
	if (rewrite->load != NULL)
		td_load_finish(rewrite->load);
	else
	{
		td_builder_finish(rewrite->builder);
		td_delta_keep_block(rel);
	}
	MemoryContextDelete(rewrite->context);
}
