/*
 * The net effect of changes, found by sorting their images, and the insertion of its rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"
#include "varatt.h"

#include "src/compat/load.h"
#include "src/catalog/placement.h"
#include "src/store/append.h"
#include "src/journal/erase.h"
#include "src/write/apply.h"
#include "src/write/load.h"
#include "src/write/load_index.h"

/* From this many rows on, insertions go through the loader. */
#define LEAST_LOADED_ROWS 1000

/* The columns of the sort, of which the first two are its keys. */
enum
{
	COLUMN_HASH, /* the row hash, then the hash of the image */
	COLUMN_IMAGE,
	COLUMN_COUNT, /* negative for deletions */
	COLUMN_RAW,	  /* unless that is the image: some types cannot read their own text */
	COLUMNS
};

struct TdApplier
{
	MemoryContext context;
	MemoryContext row_context;
	Relation rel;
	const TdShape *shape;
	TupleTableSlot *input;
	TupleTableSlot *output;
	Tuplesortstate *sort;
	StringInfoData image; /* a bytea */
	StringInfo raw;		  /* likewise, or that one */
	bool only_count;
	TdApplied applied;
	StringInfoData deletions; /* a raw batch */
	int empty_size;			  /* of that batch without any */
	Tuplestorestate *insertions;

	/* The containers that were added whole, and the last one's run here and where it came from. */
	List *containers;
	uint32 run;
	uint32 source_run;
};

/* Rows on their way into the table. */
typedef struct Insertion
{
	EState *estate;
	ResultRelInfo *result;
	TupleTableSlot *slot;
	TdLoad *load; /* or NULL */
	Bitmapset *domain_columns;
	void **domain_caches;
	uint64 rows;
} Insertion;

TdApplier *
td_apply_begin(Relation rel)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext apply", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdApplier *applier = palloc0(sizeof(TdApplier));
	TupleDesc desc = CreateTemplateTupleDesc(COLUMNS);

	for (int i = 0; i < COLUMNS; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL,
						   i == COLUMN_IMAGE || i == COLUMN_RAW ? BYTEAOID : INT8OID, -1, 0);
	applier->context = context;
	applier->row_context = AllocSetContextCreate(context, "tdext image", ALLOCSET_DEFAULT_SIZES);
	applier->rel = rel;
	applier->shape = td_shape_make(CreateTupleDescCopyConstr(RelationGetDescr(rel)));
	applier->input = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	applier->output = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	applier->sort = tuplesort_begin_heap(desc, 2, (AttrNumber[]){1, 2},
										 (Oid[]){Int8LessOperator, ByteaLessOperator},
										 (Oid[]){InvalidOid, InvalidOid}, (bool[]){false, false},
										 maintenance_work_mem, NULL, TUPLESORT_NONE);
	initStringInfo(&applier->image);
	applier->raw = applier->shape->is_plain ? &applier->image : makeStringInfo();
	td_changes_begin(&applier->deletions, applier->shape, TD_FORM_RAW);
	applier->empty_size = applier->deletions.len;
	applier->insertions = tuplestore_begin_heap(false, false, maintenance_work_mem / 4);
	MemoryContextSwitchTo(caller);
	return applier;
}

static TupleTableSlot *
fill_input(TdApplier *applier, uint64 hash, int64 count)
{
	TupleTableSlot *slot = ExecClearTuple(applier->input);

	memset(slot->tts_isnull, false, COLUMNS);
	slot->tts_values[COLUMN_HASH] = UInt64GetDatum(hash);
	slot->tts_values[COLUMN_IMAGE] = PointerGetDatum(td_changes_finish(&applier->image));
	slot->tts_values[COLUMN_COUNT] = Int64GetDatum(count);
	slot->tts_values[COLUMN_RAW] = PointerGetDatum(td_changes_finish(applier->raw));
	slot->tts_isnull[COLUMN_RAW] = applier->shape->is_plain;
	return ExecStoreVirtualTuple(slot);
}

static void
add_image(TdApplier *applier, TdValues row, int64 count)
{
	MemoryContext caller = MemoryContextSwitchTo(applier->row_context);
	StringInfo image = &applier->image;
	uint64 hash = td_table_row_hash(td_table_get(applier->rel), row.values, row.nulls);

	image->len = VARHDRSZ;
	td_shape_put_row(image, applier->shape, TD_FORM_LASTING, row);
	if (!applier->shape->is_plain)
	{
		applier->raw->len = VARHDRSZ;
		td_shape_put_row(applier->raw, applier->shape, TD_FORM_RAW, row);
	}
	hash = hash << 32 | hash_bytes((const uint8 *) image->data + VARHDRSZ, image->len - VARHDRSZ);
	tuplesort_puttupleslot(applier->sort, fill_input(applier, hash ^ PG_INT64_MIN, count));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(applier->row_context);
}

/* Its rows are there at once, so that later deletions find them.  Indexing waits for those. */
static bool
add_container(const TdPackedRows *packed, void *argument)
{
	TdApplier *applier = argument;
	uint32 rows = packed->summary.rows;
	uint32 absent = rows - td_bits_count(packed->rows, TD_CONTAINER_WORDS);

	if (absent > rows / 2)
		return false;

	TdContainerImage image = {packed->summary, packed->data,
							  .starts_run = packed->run != applier->source_run};
	TdAppendOptions options = {.cid = GetCurrentCommandId(true)};
	uint32 id = td_append_load(applier->rel, &image, options, &applier->run);

	if (absent > 0)
	{
		uint64 withheld[TD_CONTAINER_WORDS] = {0};

		td_bits_set_range(withheld, 0, rows);
		for (int i = 0; i < TD_CONTAINER_WORDS; i++)
			withheld[i] &= ~packed->rows[i];
		td_append_withhold(applier->rel, id, rows, withheld, options.cid);
		for (; absent > 0; absent--)
			pgstat_count_heap_delete(applier->rel);
	}

	MemoryContext caller = MemoryContextSwitchTo(applier->context);

	applier->containers = lappend_oid(applier->containers, id);
	applier->source_run = packed->run;
	MemoryContextSwitchTo(caller);
	return true;
}

void
td_apply_add(TdApplier *applier, const bytea *batch, TdChangesOrigin origin, bool undo)
{
	int level = td_shape_fix_settings(applier->shape);
	TdChangesReader *reader = td_changes_open(batch, applier->shape, origin);
	const TdRowChange *change;

	if (origin == TD_CHANGES_COPY)
		td_changes_offer_containers(reader, add_container, applier);
	while ((change = td_changes_next(reader)) != NULL)
	{
		if (change->kind != TD_IMAGE_INSERT)
			add_image(applier, change->before, undo ? 1 : -1);
		if (change->kind == TD_IMAGE_INSERT || change->kind == TD_IMAGE_UPDATE)
			add_image(applier, change->after, undo ? -1 : 1);
	}
	td_shape_restore_settings(level);
}

static void
load_bytes(StringInfo out, Datum bytes)
{
	out->len = VARHDRSZ;
	appendBinaryStringInfo(out, VARDATA_ANY(DatumGetPointer(bytes)),
						   (int) VARSIZE_ANY_EXHDR(DatumGetPointer(bytes)));
	(void) td_word_reserve(out, TD_FIELD_MAX_HEADER);
}

/* From the output slot, which has been deformed. */
static void
load_image(TdApplier *applier)
{
	load_bytes(&applier->image, applier->output->tts_values[COLUMN_IMAGE]);
	if (!applier->shape->is_plain)
		load_bytes(applier->raw, applier->output->tts_values[COLUMN_RAW]);
}

static void
delete_rows(TdApplier *applier)
{
	if (applier->deletions.len == applier->empty_size)
		return;

	MemoryContext caller = MemoryContextSwitchTo(applier->row_context);

	if (td_erase_rows(applier->rel, td_changes_finish(&applier->deletions), TD_CHANGES_LOCAL,
					  GetCurrentCommandId(true)) != NULL)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("table \"%s\" lacks rows that its images say it has",
							   RelationGetRelationName(applier->rel))));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(applier->row_context);
	applier->deletions.len = applier->empty_size;
	CommandCounterIncrement();
}

static void
add_deletion(TdApplier *applier)
{
	StringInfo batch = &applier->deletions;

	appendStringInfoCharMacro(batch, TD_IMAGE_DELETE);
	appendBinaryStringInfo(batch, applier->raw->data + VARHDRSZ, applier->raw->len - VARHDRSZ);
	if ((Size) batch->len >= Min((Size) maintenance_work_mem * 1024, MaxAllocSize) / 4)
		delete_rows(applier);
}

static void
settle_image(TdApplier *applier, int64 count)
{
	if (count > 0)
	{
		applier->applied.inserted += count;
		if (!applier->only_count)
			tuplestore_puttupleslot(applier->insertions, fill_input(applier, 0, count));
		return;
	}
	applier->applied.deleted -= count;
	for (; count < 0 && !applier->only_count; count++)
		add_deletion(applier);
}

static void
net_images(TdApplier *applier)
{
	TupleTableSlot *slot = applier->output;
	int64 count = 0;

	tuplesort_performsort(applier->sort);
	while (tuplesort_gettupleslot(applier->sort, true, false, slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);

		Pointer image = DatumGetPointer(slot->tts_values[COLUMN_IMAGE]);
		Size size = VARSIZE_ANY_EXHDR(image);

		if (count == 0 || size != (Size) (applier->image.len - VARHDRSZ) ||
			memcmp(VARDATA_ANY(image), applier->image.data + VARHDRSZ, size) != 0)
		{
			settle_image(applier, count);
			load_image(applier);
			count = 0;
		}
		count += DatumGetInt64(slot->tts_values[COLUMN_COUNT]);
	}
	settle_image(applier, count);
	tuplesort_end(applier->sort);
	delete_rows(applier);
}

static bool
has_deferrable_index(const ResultRelInfo *result)
{
	for (int i = 0; i < result->ri_NumIndices; i++)
		if (!result->ri_IndexRelationDescs[i]->rd_index->indimmediate)
			return true;
	return false;
}

static Insertion
begin_insertion(const TdApplier *applier)
{
	Relation rel = applier->rel;
	TupleDesc desc = RelationGetDescr(rel);
	Insertion insertion = {CreateExecutorState(), makeNode(ResultRelInfo)};

	InitResultRelInfo(insertion.result, rel, 0, NULL, 0);
	insertion.estate->es_output_cid = GetCurrentCommandId(true);
	insertion.estate->es_snapshot = GetActiveSnapshot();
	insertion.slot = ExecInitExtraTupleSlot(insertion.estate, desc, &TTSOpsVirtual);
	insertion.domain_caches = palloc0(desc->natts * sizeof(void *));
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped &&
			DomainHasConstraints(TupleDescAttr(desc, i)->atttypid))
			insertion.domain_columns = bms_add_member(insertion.domain_columns, i);
	ExecOpenIndices(insertion.result, false);
	(void) GetCurrentTransactionId();
	if (applier->applied.inserted >= LEAST_LOADED_ROWS && td_append_possible(rel) &&
		!OidIsValid(rel->rd_rel->relrewrite) && !has_deferrable_index(insertion.result))
		insertion.load = td_load_begin(insertion.result, insertion.estate, false);
	return insertion;
}

/* What the trigger of a deferrable constraint would do.  No deletion is still to come. */
static void
recheck_indexes(const Insertion *insertion, const List *suspects)
{
	const ResultRelInfo *result = insertion->result;
	TupleTableSlot *slot = insertion->slot;

	for (int i = 0; i < result->ri_NumIndices; i++)
	{
		Relation index = result->ri_IndexRelationDescs[i];
		IndexInfo *info = result->ri_IndexRelationInfo[i];
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];

		if (!list_member_oid(suspects, RelationGetRelid(index)))
			continue;
		FormIndexDatum(info, slot, insertion->estate, values, nulls);
		if (info->ii_ExclusionOps != NULL)
			check_exclusion_constraint(result->ri_RelationDesc, index, info, &slot->tts_tid, values,
									   nulls, insertion->estate, false);
		else
			index_insert(index, values, nulls, &slot->tts_tid, result->ri_RelationDesc,
						 UNIQUE_CHECK_EXISTING, false, info);
	}
}

static void
insert_row(const TdApplier *applier, Insertion *insertion)
{
	Relation rel = applier->rel;
	TupleTableSlot *slot = ExecClearTuple(insertion->slot);
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(insertion->estate));

	td_changes_read_image(applier->shape, TD_FORM_RAW, applier->raw->data + VARHDRSZ,
						  applier->raw->len - VARHDRSZ,
						  (TdValues){slot->tts_values, slot->tts_isnull});
	ExecStoreVirtualTuple(slot);
	slot->tts_tableOid = RelationGetRelid(rel);
	for (int i = -1; (i = bms_next_member(insertion->domain_columns, i)) >= 0;)
		domain_check(slot->tts_values[i], slot->tts_isnull[i],
					 TupleDescAttr(RelationGetDescr(rel), i)->atttypid,
					 &insertion->domain_caches[i], applier->context);
	if (insertion->load != NULL)
		td_load_row(insertion->load, slot, ++insertion->rows);
	else
	{
		if (RelationGetDescr(rel)->constr != NULL && !OidIsValid(rel->rd_rel->relrewrite))
			ExecConstraints(insertion->result, slot, insertion->estate);
		if (rel->rd_rel->relispartition)
			ExecPartitionCheck(insertion->result, slot, insertion->estate, true);
		table_tuple_insert(rel, slot, insertion->estate->es_output_cid, 0, NULL);
		if (insertion->result->ri_NumIndices > 0)
			recheck_indexes(insertion,
							td_compat_index_new_row(insertion->result, slot, insertion->estate));
	}
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(insertion->estate);
}

static void
insert_rows(TdApplier *applier)
{
	Insertion insertion = begin_insertion(applier);

	if (applier->containers != NIL)
		td_load_index_remainders(insertion.result, insertion.estate, applier->containers, true);
	while (tuplestore_gettupleslot(applier->insertions, true, false, applier->output))
	{
		slot_getallattrs(applier->output);
		load_image(applier);
		for (int64 left = DatumGetInt64(applier->output->tts_values[COLUMN_COUNT]); left > 0;
			 left--)
		{
			CHECK_FOR_INTERRUPTS();
			insert_row(applier, &insertion);
		}
	}
	if (insertion.load != NULL)
		(void) td_load_finish(insertion.load);
	else
		table_finish_bulk_insert(applier->rel, 0);
	ExecCloseIndices(insertion.result);
	ExecResetTupleTable(insertion.estate->es_tupleTable, false);
	FreeExecutorState(insertion.estate);
	CommandCounterIncrement();
}

TdApplied
td_apply_finish(TdApplier *applier, bool only_count)
{
	MemoryContext caller = MemoryContextSwitchTo(applier->context);

	applier->only_count = only_count;
	CommandCounterIncrement();
	net_images(applier);
	if (!only_count && (applier->applied.inserted > 0 || applier->containers != NIL))
		insert_rows(applier);

	TdApplied applied = applier->applied;

	ExecClearTuple(applier->output);
	tuplestore_end(applier->insertions);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(applier->context);
	return applied;
}
