/*
 * Reading chosen rows of a container one at a time, while decoding them a block at a time.
 */
#ifndef TD_STORE_CURSOR_H
#define TD_STORE_CURSOR_H

#include "access/htup.h"
#include "nodes/bitmapset.h"

#include "src/store/bits.h"
#include "src/store/container_builder.h"
#include "src/store/reader.h"

typedef struct TdCursor
{
	uint64 wanted[TD_CONTAINER_WORDS]; /* the caller sets these before the first step */
	uint32 row;						   /* the current one */
	TdReader *reader;				   /* if td_cursor_open() made it */
	MemoryContext container_context;   /* reset when the container is closed */

	TupleDesc desc;
	TdContainer *container;
	int column_count;
	AttrNumber *attnums;
	TdColumn **columns;
	Datum *values; /* TD_BLOCK_ROWS for each column */
	bool *nulls;
	MemoryContext block_context;
	int block_count; /* in the container */
	int block;		 /* the decoded one; before the first step, -1 */
	int position;	 /* among its wanted rows */
	int selected;
	uint16 selection[TD_BLOCK_ROWS];
} TdCursor;

/* Decodes every column, until told to decode only some.  Lives in the current context. */
extern TdCursor *td_cursor_create(TupleDesc desc);
extern void td_cursor_project(TdCursor *cursor, const Bitmapset *attnums);
extern void td_cursor_free(TdCursor *cursor);

/* Each closes the container before.  False if the container is gone: see td_reader_open_as(). */
extern bool td_cursor_open(TdCursor *cursor, Relation rel, TdEntry *entry);
extern void td_cursor_open_container(TdCursor *cursor, TdContainer *container, uint32 rows);
extern void td_cursor_close(TdCursor *cursor);

/* Opens an image, and wants all its rows. */
extern void td_cursor_open_image(TdCursor *cursor, const TdContainerImage *image);

/* Opens a container that the snapshot sees, and wants the rows that it sees.  Returns how many. */
extern uint32 td_cursor_open_visible(TdCursor *cursor, Relation rel, TdEntry *entry,
									 Snapshot snapshot);

/* The first step goes to the first or the last row.  After false, open a container again. */
extern bool td_cursor_step(TdCursor *cursor, bool forward);

/* The current row.  Columns that are not decoded are NULL.  Values last until the next step. */
extern void td_cursor_values(const TdCursor *cursor, Datum *values, bool *isnull);

#endif
