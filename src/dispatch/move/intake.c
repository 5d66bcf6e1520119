/*
 * Loads the first copy of the rows, and hands later changes to the applier.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "src/compat/load.h"
#include "src/catalog/portable.h"
#include "src/write/apply.h"
#include "src/dispatch/load.h"
#include "src/dispatch/move/deal.h"
#include "src/dispatch/move/intake.h"

struct TdIntake
{
	Relation rel;
	bool fills;
	TdApplier *applier; /* while it fills, only for whole containers */

	/* The rest is for filling. */
	const TdShape *shape;
	EState *estate;
	ResultRelInfo *result;
	TupleTableSlot *slot;
	TdLoad *load; /* NULL for a transient relation, which packs its rows by itself */
	uint64 rows;
};

TdIntake *
td_intake_begin(Relation rel, bool fills)
{
	TdIntake *intake = palloc0(sizeof(TdIntake));

	intake->rel = rel;
	intake->fills = fills;
	intake->applier = td_apply_begin(rel);
	if (!fills)
		return intake;
	intake->shape = td_shape_make(RelationGetDescr(rel));
	intake->estate = td_spread_open_target(rel, GetCurrentCommandId(true), &intake->result);
	intake->slot = ExecInitExtraTupleSlot(intake->estate, RelationGetDescr(rel), &TTSOpsVirtual);
	if (!OidIsValid(rel->rd_rel->relrewrite))
		intake->load = td_load_begin(intake->result, intake->estate, false);
	return intake;
}

static void
insert_row(TdIntake *intake, TdValues row)
{
	TupleTableSlot *slot = ExecClearTuple(intake->slot);
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(intake->estate));

	memcpy(slot->tts_values, row.values, intake->shape->count * sizeof(Datum));
	memcpy(slot->tts_isnull, row.nulls, intake->shape->count * sizeof(bool));
	ExecStoreVirtualTuple(slot);
	if (intake->load == NULL || !td_load_checked_row(intake->load, slot, ++intake->rows))
	{
		table_tuple_insert(intake->rel, slot, intake->estate->es_output_cid, 0, NULL);
		if (intake->result->ri_NumIndices > 0)
			(void) td_compat_index_new_row(intake->result, slot, intake->estate);
	}
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(intake->estate);
}

static void
insert_rows(TdIntake *intake, const bytea *batch)
{
	TdChangesReader *reader = td_changes_open(batch, intake->shape, TD_CHANGES_REMOTE);

	for (const TdRowChange *change; (change = td_changes_next(reader)) != NULL;)
	{
		if (change->kind != TD_IMAGE_INSERT)
			td_portable_reject("The first copy of a table has a deletion.");
		insert_row(intake, change->after);
	}
}

void
td_intake_add(TdIntake *intake, const char *bytes, int size)
{
	if (size < 1)
		td_portable_reject("A parcel is empty.");

	bytea *batch = cstring_to_text_with_len(bytes, size - 1);

	CHECK_FOR_INTERRUPTS();
	if (bytes[size - 1] == TD_PARCEL_CONTAINER)
		td_apply_add(intake->applier, batch, TD_CHANGES_COPY, false);
	else if (!intake->fills)
		td_apply_add(intake->applier, batch, TD_CHANGES_REMOTE, false);
	else
		insert_rows(intake, batch);
	pfree(batch);
}

static void
finish_filling(TdIntake *intake)
{
	if (intake->load != NULL)
	{
		(void) td_load_write(intake->load);
		(void) td_load_end(intake->load, false);
	}
	else
		table_finish_bulk_insert(intake->rel, 0);
	td_spread_close_target(intake->estate, intake->result);
}

void
td_intake_finish(TdIntake *intake)
{
	if (intake->fills)
		finish_filling(intake);
	(void) td_apply_finish(intake->applier, false);
}
