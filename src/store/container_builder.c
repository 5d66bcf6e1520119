/*
 * Building runs in one process.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "utils/memutils.h"

#include "src/store/container_builder.h"
#include "src/store/container_spill.h"

struct TdBuilder
{
	MemoryContext context;
	MemoryContext row_context;
	TdRowPlacer placer;
	TdImageSink sink;
	StringInfoData record;
	uint64 rows;
	TdSortBuffer buffer;
	int spilled_buffers;
	TdSpill spill; /* if there are any */
};

TdBuilder *
td_builder_begin(Relation rel, TdImageCallback callback, void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext builder", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdBuilder *builder = palloc0(sizeof(TdBuilder));

	builder->context = context;
	builder->row_context = AllocSetContextCreate(context, "tdext row", ALLOCSET_DEFAULT_SIZES);
	builder->sink = (TdImageSink){callback, arg, .starts_run = true, .tags_follow = true};
	td_layout_begin(&builder->placer, rel);
	initStringInfo(&builder->record);
	td_sort_init(&builder->buffer);
	MemoryContextSwitchTo(caller);
	return builder;
}

static void
spill_buffer(TdBuilder *builder)
{
	if (builder->spilled_buffers++ == 0)
	{
		PrepareTempTablespaces();
		td_spill_init(&builder->spill, OpenTemporaryFile(false), 0);
	}
	td_spill_write(&builder->spill, &builder->buffer);
}

static void
end_spilled_run(TdBuilder *builder)
{
	TdSpill *spill = &builder->spill;
	TdSpillPlan plan = td_spill_plan(&spill->blocks, builder->buffer.budget);

	for (uint32 slice = 0; slice < plan.slice_count; slice++)
	{
		td_spill_read_slice(&plan, slice, &spill->file, &builder->buffer);
		td_sort_flush(&builder->buffer, builder->placer.layout, &builder->sink);
	}
	FileClose(spill->file);
	pfree(unconstify(uint32 *, plan.starts));
	pfree(spill->blocks.data);
	pfree(spill->pending.data);
	builder->spilled_buffers = 0;
	builder->sink.starts_run = true;
}

static void
empty_buffer(TdBuilder *builder, bool last)
{
	MemoryContext caller = MemoryContextSwitchTo(builder->context);

	if (td_layout_is_sequential(&builder->placer) || (last && builder->spilled_buffers == 0))
		td_sort_flush(&builder->buffer, builder->placer.layout, &builder->sink);
	else
	{
		spill_buffer(builder);
		if (last || builder->spilled_buffers == TD_SPILL_MAX_BUFFERS)
			end_spilled_run(builder);
	}
	MemoryContextSwitchTo(caller);
}

bool
td_builder_add(TdBuilder *builder, const Datum *values, const bool *isnull, uint64 tag)
{
	MemoryContext caller = MemoryContextSwitchTo(builder->row_context);
	TdRecordKey key = td_layout_key(&builder->placer, values, isnull, builder->rows++);
	bool fits = td_layout_record(&builder->placer, values, isnull, &builder->record);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(builder->row_context);
	if (!fits)
		return false;
	td_word_store(td_word_reserve(&builder->record, sizeof(tag)), tag);
	builder->record.len += sizeof(tag);
	td_sort_add_copy(&builder->buffer, key, &builder->record);
	if (td_sort_full(&builder->buffer))
		empty_buffer(builder, false);
	return true;
}

void
td_builder_finish(TdBuilder *builder)
{
	empty_buffer(builder, true);
	MemoryContextDelete(builder->context);
}
