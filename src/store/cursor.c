/*
 * Cursors over containers.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "src/store/column.h"
#include "src/store/cursor.h"
#include "src/store/visibility.h"

TdCursor *
td_cursor_create(TupleDesc desc)
{
	TdCursor *cursor = palloc0(sizeof(TdCursor));

	cursor->desc = desc;
	cursor->attnums = palloc(desc->natts * sizeof(AttrNumber));
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			cursor->attnums[cursor->column_count++] = (AttrNumber) (i + 1);
	cursor->container_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext container", ALLOCSET_DEFAULT_SIZES);
	return cursor;
}

void
td_cursor_project(TdCursor *cursor, const Bitmapset *attnums)
{
	td_cursor_close(cursor);
	cursor->column_count = 0;
	for (int i = 0; i < cursor->desc->natts; i++)
		if (bms_is_member(i + 1, attnums) && !TupleDescAttr(cursor->desc, i)->attisdropped)
			cursor->attnums[cursor->column_count++] = (AttrNumber) (i + 1);
}

void
td_cursor_close(TdCursor *cursor)
{
	if (cursor->reader)
		td_reader_close(cursor->reader);
	cursor->reader = NULL;
	cursor->container = NULL;
	cursor->columns = NULL;
	cursor->block = -1;
	cursor->block_count = cursor->position = cursor->selected = 0;
	MemoryContextReset(cursor->container_context);
}

void
td_cursor_free(TdCursor *cursor)
{
	td_cursor_close(cursor);
	MemoryContextDelete(cursor->container_context);
	pfree(cursor->attnums);
	pfree(cursor);
}

bool
td_cursor_open(TdCursor *cursor, Relation rel, TdEntry *entry)
{
	td_cursor_close(cursor);

	MemoryContext caller = MemoryContextSwitchTo(cursor->container_context);

	cursor->reader = td_reader_open_as(rel, entry, cursor->desc);
	if (cursor->reader)
	{
		cursor->container = td_reader_container(cursor->reader);
		cursor->block_count = (int) td_tid_blocks_for(entry->summary.rows);
	}
	MemoryContextSwitchTo(caller);
	return cursor->reader != NULL;
}

void
td_cursor_open_container(TdCursor *cursor, TdContainer *container, uint32 rows)
{
	td_cursor_close(cursor);
	cursor->container = container;
	cursor->block_count = (int) td_tid_blocks_for(rows);
}

void
td_cursor_open_image(TdCursor *cursor, const TdContainerImage *image)
{
	td_cursor_close(cursor);

	MemoryContext caller = MemoryContextSwitchTo(cursor->container_context);
	TdMemorySource *memory = palloc(sizeof(TdMemorySource));

	td_source_from_memory(memory, image->data, image->summary.size);
	cursor->container = td_container_open(&memory->source, &image->summary, cursor->desc);
	cursor->block_count = (int) td_tid_blocks_for(image->summary.rows);
	memset(cursor->wanted, 0, sizeof(cursor->wanted));
	td_bits_set_range(cursor->wanted, 0, image->summary.rows);
	MemoryContextSwitchTo(caller);
}

uint32
td_cursor_open_visible(TdCursor *cursor, Relation rel, TdEntry *entry, Snapshot snapshot)
{
	if (!td_cursor_open(cursor, rel, entry))
		return 0;
	return td_visibility_live(rel, entry, snapshot, cursor->wanted);
}

static void
open_columns(TdCursor *cursor)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->container_context);
	Size cells = (Size) cursor->column_count * TD_BLOCK_ROWS;
	TdColumn **columns = palloc(cursor->column_count * sizeof(TdColumn *));

	for (int i = 0; i < cursor->column_count; i++)
		columns[i] = td_column_open(cursor->container, cursor->attnums[i]);
	cursor->values = palloc(cells * sizeof(Datum));
	cursor->nulls = palloc(cells * sizeof(bool));
	cursor->block_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext rows", ALLOCSET_DEFAULT_SIZES);
	cursor->columns = columns;
	MemoryContextSwitchTo(caller);
}

static void
select_rows(TdCursor *cursor)
{
	const uint64 *words = cursor->wanted + (Size) cursor->block * TD_BLOCK_WORDS;

	cursor->selected = 0;
	for (int i = 0; i < TD_BLOCK_WORDS; i++)
		for (uint64 word = words[i]; word != 0; word &= word - 1)
			cursor->selection[cursor->selected++] = i * 64 + pg_rightmost_one_pos64(word);
}

static void
decode_block(TdCursor *cursor)
{
	uint32 first = (uint32) cursor->block * TD_BLOCK_ROWS;
	uint32 count = cursor->selected;
	TdRows rows = cursor->selection[count - 1] - cursor->selection[0] + 1 == cursor->selected
					  ? td_rows_range(first + cursor->selection[0], count)
					  : td_rows_selected(first, cursor->selection, count);

	CHECK_FOR_INTERRUPTS();
	if (cursor->columns == NULL)
		open_columns(cursor);
	MemoryContextReset(cursor->block_context);

	MemoryContext caller = MemoryContextSwitchTo(cursor->block_context);

	for (Size i = 0; i < (Size) cursor->column_count; i++)
	{
		td_column_nulls(cursor->columns[i], rows, cursor->nulls + i * TD_BLOCK_ROWS);
		td_column_datums(cursor->columns[i], rows, cursor->values + i * TD_BLOCK_ROWS);
	}
	MemoryContextSwitchTo(caller);
}

static bool
step_block(TdCursor *cursor, bool forward)
{
	if (cursor->block < 0 && !forward)
		cursor->block = cursor->block_count;
	do
	{
		cursor->block += forward ? 1 : -1;
		if (cursor->block < 0 || cursor->block >= cursor->block_count)
			return false;
		select_rows(cursor);
	} while (cursor->selected == 0);
	decode_block(cursor);
	cursor->position = forward ? 0 : cursor->selected - 1;
	return true;
}

bool
td_cursor_step(TdCursor *cursor, bool forward)
{
	cursor->position += forward ? 1 : -1;
	if ((cursor->position < 0 || cursor->position >= cursor->selected) &&
		!step_block(cursor, forward))
		return false;
	cursor->row = (uint32) cursor->block * TD_BLOCK_ROWS + cursor->selection[cursor->position];
	return true;
}

void
td_cursor_values(const TdCursor *cursor, Datum *values, bool *isnull)
{
	Size cell = cursor->position;

	if (cursor->column_count < cursor->desc->natts)
		memset(isnull, true, cursor->desc->natts);
	for (int i = 0; i < cursor->column_count; i++, cell += TD_BLOCK_ROWS)
	{
		int index = cursor->attnums[i] - 1;

		isnull[index] = cursor->nulls[cell];
		values[index] = cursor->nulls[cell] ? (Datum) 0 : cursor->values[cell];
	}
}
