/*
 * The first stage of a load, which checks and sorts rows, and the last, which writes them.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/compat/load.h"
#include "src/catalog/placement.h"
#include "src/journal/capture.h"
#include "src/write/load.h"
#include "src/write/load_index.h"
#include "src/write/load_reference.h"
#include "src/write/unique.h"

int td_load_min_rows = 1000;
TdLoadOutlet *(*td_load_open_outlet)(TdLoad *load);

/* Whether some of the rows that it writes may be deleted again before it ends. */
static bool
withholds_rows(const TdLoad *load)
{
	return load->drops || load->announce != NULL;
}

static void
write_container(const TdContainerImage *image, void *arg)
{
	TdLoad *load = arg;
	TdAppendOptions options = {.cid = load->estate->es_output_cid,
							   .xmin = load->freezes ? FrozenTransactionId : InvalidTransactionId,
							   .announce = load->announce,
							   .announce_arg = load->announce_arg};
	uint32 id = td_append_load(load->result->ri_RelationDesc, image, options, &load->run);

	td_unique_note_container(load->result->ri_RelationDesc, load->run);
	if (load->indexer != NULL && !withholds_rows(load))
		td_load_index_container(load->indexer, image, id);

	MemoryContext caller = MemoryContextSwitchTo(load->context);

	load->containers = lappend_oid(load->containers, id);
	MemoryContextSwitchTo(caller);
}

static bool
has_expressions(Relation rel)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		if (strcmp(constraints->check[i].ccname, TD_DEFINITION_NAME) != 0)
			return true;
	return rel->rd_rel->relispartition ||
		   (constraints != NULL && constraints->has_generated_stored);
}

TdLoad *
td_load_begin(ResultRelInfo *result, EState *estate, bool from_query)
{
	Relation rel = result->ri_RelationDesc;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdLoad *load = palloc0(sizeof(TdLoad));

	load->result = result;
	load->estate = estate;
	load->has_expressions = has_expressions(rel);
	load->context = context;
	load->drops = td_unique_begin_load(rel, from_query);
	load->sink = (TdImageSink){write_container, load, .starts_run = true};
	td_layout_begin(&load->placer, rel);
	initStringInfo(&load->record);
	td_sort_init(&load->buffer);
	if (td_placement_is_shell(rel))
		load->outlet = td_load_open_outlet(load);
	else if (!IsParallelWorker())
		load->indexer = td_load_index_begin(result, estate);
	MemoryContextSwitchTo(caller);
	return load;
}

void
td_load_check_references(TdLoad *load)
{
	MemoryContext caller = MemoryContextSwitchTo(load->context);

	load->references = td_reference_begin(load->result->ri_RelationDesc);
	load->has_expressions |= load->references != NULL;
	MemoryContextSwitchTo(caller);
}

dsm_handle
td_load_share(TdLoad *load)
{
	if (load->segment == NULL)
	{
		load->segment = td_load_files_create();
		load->files = dsm_segment_address(load->segment);
	}
	return dsm_segment_handle(load->segment);
}

static void
spill_buffer(TdLoad *load)
{
	if (load->files == NULL)
		td_load_share(load);
	if (!load->spilling)
		td_spill_init(&load->spill, td_load_file_create(load->files, TD_FILE_ROWS, load->number),
					  load->number);
	load->spilling = true;
	td_spill_write(&load->spill, &load->buffer);
	pg_atomic_fetch_add_u32(&load->files->spilled_buffers, 1);
}

bool
td_load_run_is_full(const TdLoad *load)
{
	return load->outlet == NULL &&
		   pg_atomic_read_u32(&load->files->spilled_buffers) >= TD_SPILL_MAX_BUFFERS;
}

static void
add_worker_blocks(TdLoad *load, uint32 number)
{
	StringInfo blocks = &load->spill.blocks;
	File file = td_load_file_open(load->files, TD_FILE_BLOCKS, number);
	int size;

	td_spill_get(file, 0, &size, sizeof(size));
	td_spill_get(file, sizeof(size), td_word_reserve(blocks, size), size);
	blocks->len += size;
	FileClose(file);
	td_load_file_delete(load->files, TD_FILE_BLOCKS, number);
}

void
td_load_collect(TdLoad *load, uint32 workers)
{
	MemoryContext caller = MemoryContextSwitchTo(load->context);

	spill_buffer(load);
	FileClose(load->spill.file);
	for (uint32 number = 1; number <= workers; number++)
		add_worker_blocks(load, number);
	td_load_encode_run(load->segment, workers + 1, &load->spill.blocks, load->placer.layout,
					   load->indexer != NULL || load->announce != NULL, &load->buffer, &load->sink);
	pfree(load->spill.blocks.data);
	pfree(load->spill.pending.data);
	pg_atomic_write_u32(&load->files->spilled_buffers, 0);
	load->spilling = false;
	load->sink.starts_run = !td_layout_is_sequential(&load->placer);
	MemoryContextSwitchTo(caller);
}

void
td_load_join(TdLoad *load, dsm_handle handle, uint32 number)
{
	load->segment = td_load_files_attach(handle);
	load->files = dsm_segment_address(load->segment);
	load->number = number;
}

void
td_load_leave(TdLoad *load)
{
	StringInfo blocks = &load->spill.blocks;
	File file = td_load_file_create(load->files, TD_FILE_BLOCKS, load->number);

	spill_buffer(load);
	td_spill_put(file, 0, &blocks->len, sizeof(blocks->len));
	td_spill_put(file, sizeof(blocks->len), blocks->data, blocks->len);
	FileClose(file);
	FileClose(load->spill.file);
	dsm_detach(load->segment);
}

static void
empty_buffer(TdLoad *load)
{
	MemoryContext caller = MemoryContextSwitchTo(load->context);

	if (td_layout_is_sequential(&load->placer) && !load->spilling && !IsInParallelMode())
		td_sort_flush(&load->buffer, load->placer.layout, &load->sink);
	else
	{
		spill_buffer(load);
		if (td_load_run_is_full(load) && !IsInParallelMode())
			td_load_collect(load, 0);
	}
	MemoryContextSwitchTo(caller);
}

void
td_load_record(TdLoad *load, TdRecordKey key, const StringInfoData *record)
{
	if (load->outlet != NULL)
	{
		load->outlet->put(load->outlet, key, record);
		return;
	}
	td_sort_add_copy(&load->buffer, key, record);
	if (unlikely(td_sort_full(&load->buffer)))
		empty_buffer(load);
}

static bool
lacks_required_value(const TupleTableSlot *slot)
{
	TupleDesc desc = slot->tts_tupleDescriptor;

	if (memchr(slot->tts_isnull, true, desc->natts) == NULL)
		return false;
	for (int i = 0; i < desc->natts; i++)
		if (slot->tts_isnull[i] && TupleDescAttr(desc, i)->attnotnull)
			return true;
	return false;
}

static void
check_row(TdLoad *load, TupleTableSlot *slot)
{
	Relation rel = load->result->ri_RelationDesc;
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;

	slot->tts_tableOid = RelationGetRelid(rel);
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(load->result, load->estate, slot, CMD_INSERT);
	if (constraints != NULL)
		ExecConstraints(load->result, slot, load->estate);
	if (rel->rd_rel->relispartition)
		ExecPartitionCheck(load->result, slot, load->estate, true);
}

bool
td_load_checked_row(TdLoad *load, TupleTableSlot *slot, uint64 position)
{
	TdRecordKey key = td_layout_key(&load->placer, slot->tts_values, slot->tts_isnull, position);

	if (!td_layout_record(&load->placer, slot->tts_values, slot->tts_isnull, &load->record))
		return false;
	td_load_record(load, key, &load->record);
	return true;
}

/* Returns false if the row is dropped as a duplicate. */
static bool
insert_alone(const TdLoad *load, TupleTableSlot *slot)
{
	Relation rel = load->result->ri_RelationDesc;

	if (load->drops &&
		td_unique_row_exists(rel, slot, true,
							 IsolationIsSerializable() ? GetTransactionSnapshot() : NULL))
		return false;
	if (load->result->ri_IndexRelationDescs == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(load->estate->es_query_cxt);

		ExecOpenIndices(load->result, false);
		MemoryContextSwitchTo(caller);
	}
	table_tuple_insert(rel, slot, load->estate->es_output_cid, 0, NULL);
	td_compat_index_new_row(load->result, slot, load->estate);
	if (load->references != NULL)
	{
		ExecARInsertTriggers(load->estate, load->result, slot, NIL, NULL);
		td_reference_note(load->references, slot);
	}
	return true;
}

void
td_load_row(TdLoad *load, TupleTableSlot *slot, uint64 position)
{
	if (load->has_expressions || lacks_required_value(slot))
		check_row(load, slot);
	if ((load->references != NULL && td_reference_is_new(load->references, slot)) ||
		!td_load_checked_row(load, slot, position))
		load->dropped += !insert_alone(load, slot);
}

List *
td_load_write(TdLoad *load)
{
	if (load->spilling)
		td_load_collect(load, 0);
	else
		td_sort_flush(&load->buffer, load->placer.layout, &load->sink);
	if (load->segment != NULL)
		dsm_detach(load->segment);
	return list_copy(load->containers);
}

uint64
td_load_end(TdLoad *load, bool checks)
{
	uint64 dropped = load->dropped;

	if (load->indexer != NULL)
		td_load_index_finish(load->indexer, load->indexed_position);

	List *containers = list_copy(load->containers);
	ResultRelInfo *result = load->result;
	EState *estate = load->estate;
	bool drops = load->drops;
	bool withheld = withholds_rows(load);
	bool updates = load->updates;

	/* The check may want the memory. */
	MemoryContextDelete(load->context);
	if (checks)
		dropped += td_unique_check_load(result->ri_RelationDesc, containers, drops);
	else
		td_unique_postpone_load(result->ri_RelationDesc, containers);
	if (withheld)
		td_load_index_remainders(result, estate, containers, false);
	for (int i = 0; i < list_length(containers) && td_capture_wanted(result->ri_RelationDesc); i++)
		td_capture_container(
			result->ri_RelationDesc, TD_IMAGE_INSERT,
			td_directory_find(result->ri_RelationDesc, list_nth_oid(containers, i)), updates);
	list_free(containers);
	return dropped;
}

uint64
td_load_finish(TdLoad *load)
{
	if (load->outlet == NULL)
	{
		list_free(td_load_write(load));
		return td_load_end(load, true);
	}

	uint64 dropped = load->dropped + load->outlet->finish(load->outlet);

	MemoryContextDelete(load->context);
	return dropped;
}
