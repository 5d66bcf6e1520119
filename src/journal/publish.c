/*
 * Sorting the changes that nodes return, and writing their WAL records.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/tuplesort.h"
#include "varatt.h"

#include "src/store/logical.h"
#include "src/journal/batch.h"
#include "src/journal/publish.h"

typedef enum Phase
{
	PHASE_DELETE,
	PHASE_UPDATE,
	PHASE_INSERT,
	PHASE_COUNT
} Phase;

/* The columns of the sort; the first two are its keys. */
enum
{
	COLUMN_STAGE,
	COLUMN_ARRIVAL,
	COLUMN_SHELL,
	COLUMN_BEFORE,
	COLUMN_AFTER,
	COLUMN_COUNT
};

struct TdPublisher
{
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	int64 arrivals;
};

TdPublisher *
td_publish_begin(void)
{
	static const Oid types[COLUMN_COUNT] = {INT8OID, INT8OID, INT8OID, BYTEAOID, BYTEAOID};
	TdPublisher *publisher = palloc0(sizeof(TdPublisher));
	TupleDesc desc = CreateTemplateTupleDesc(COLUMN_COUNT);

	for (int i = 0; i < COLUMN_COUNT; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL, types[i], -1, 0);
	publisher->slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	publisher->sort = tuplesort_begin_heap(desc, 2, (AttrNumber[]){1, 2},
										   (Oid[]){Int8LessOperator, Int8LessOperator},
										   (Oid[]){InvalidOid, InvalidOid}, (bool[]){false, false},
										   maintenance_work_mem, NULL, TUPLESORT_NONE);
	return publisher;
}

static void
add_change(TdPublisher *publisher, Relation shell, uint32 step, HeapTuple before, HeapTuple after)
{
	TupleTableSlot *slot = ExecClearTuple(publisher->slot);
	Phase phase = after == NULL ? PHASE_DELETE : before == NULL ? PHASE_INSERT : PHASE_UPDATE;
	HeapTuple versions[] = {[COLUMN_BEFORE] = before, [COLUMN_AFTER] = after};

	memset(slot->tts_isnull, false, COLUMN_COUNT);
	slot->tts_values[COLUMN_STAGE] = Int64GetDatum((int64) step * PHASE_COUNT + phase);
	slot->tts_values[COLUMN_ARRIVAL] = Int64GetDatum(publisher->arrivals++);
	slot->tts_values[COLUMN_SHELL] = PointerGetDatum(shell);
	for (int i = COLUMN_BEFORE; i <= COLUMN_AFTER; i++)
	{
		slot->tts_isnull[i] = versions[i] == NULL;
		if (versions[i] != NULL)
			slot->tts_values[i] = PointerGetDatum(
				cstring_to_text_with_len((char *) versions[i]->t_data, (int) versions[i]->t_len));
	}
	tuplesort_puttupleslot(publisher->sort, ExecStoreVirtualTuple(slot));
}

void
td_publish_add(TdPublisher *publisher, Relation shell, const TdShape *shape, const bytea *batch)
{
	TdChangesReader *reader = td_changes_open(batch, shape, TD_CHANGES_REMOTE);
	Bitmapset *keys = RelationGetIndexAttrBitmap(shell, INDEX_ATTR_BITMAP_KEY);
	const TdRowChange *change;

	while ((change = td_changes_next(reader)) != NULL)
	{
		HeapTuple before = NULL;
		HeapTuple after = NULL;

		/* Core logs TRUNCATE itself. */
		if (change->kind == TD_IMAGE_TRUNCATE)
			continue;
		if (change->kind != TD_IMAGE_INSERT)
			before = heap_form_tuple(shape->desc, change->before.values, change->before.nulls);
		if (change->kind != TD_IMAGE_DELETE)
			after = heap_form_tuple(shape->desc, change->after.values, change->after.nulls);
		if (before != NULL && after != NULL && td_logical_differ(shell, before, after, keys))
		{
			add_change(publisher, shell, change->step, before, NULL);
			before = NULL;
		}
		add_change(publisher, shell, change->step, before, after);
	}
}

/* An aligned copy. */
static HeapTuple
version_of(const TupleTableSlot *slot, int column)
{
	if (slot->tts_isnull[column])
		return NULL;

	const bytea *bytes = (const bytea *) DatumGetPointer(slot->tts_values[column]);
	HeapTupleData tuple = {.t_len = VARSIZE_ANY_EXHDR(bytes),
						   .t_data = (HeapTupleHeader) VARDATA_ANY(bytes)};

	return heap_copytuple(&tuple);
}

void
td_publish_finish(TdPublisher *publisher)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(publisher->slot->tts_tupleDescriptor, &TTSOpsMinimalTuple);

	(void) GetCurrentTransactionId();
	tuplesort_performsort(publisher->sort);
	while (tuplesort_gettupleslot(publisher->sort, true, false, slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);

		Relation shell = (Relation) DatumGetPointer(slot->tts_values[COLUMN_SHELL]);
		HeapTuple before = version_of(slot, COLUMN_BEFORE);
		HeapTuple after = version_of(slot, COLUMN_AFTER);

		if (before == NULL)
			td_logical_insert(shell, after);
		else if (after == NULL)
			td_logical_delete(shell, before);
		else
			td_logical_update(shell, before, after);
		if (before != NULL)
			heap_freetuple(before);
		if (after != NULL)
			heap_freetuple(after);
	}
	tuplesort_end(publisher->sort);
}
