/*
 * Computing one window function for consecutive rows.
 */
#ifndef TD_EXEC_WINDOW_FUNCTION_H
#define TD_EXEC_WINDOW_FUNCTION_H

#include "src/exec/window/frame.h"

typedef struct TdWindowCall TdWindowCall;

/* Rows whose results are wanted, and room for those as cells, which start out zero and not null. */
typedef struct TdWindowRows
{
	int64 first;
	int count;
	const TdWindowPlace *places;
	const char *rows; /* the rows themselves */
	char *cells;
	bool *nulls;
	TdArena *arena; /* its context is the current one */
} TdWindowRows;

struct TdWindowCall
{
	const WindowFunc *plan;
	const WindowClause *clause;
	TdType type;
	const TdRowLayout *layout;
	List *args; /* integers: the columns, from 0, that hold its arguments, or -1 */
	int filter; /* the column that holds its FILTER, or -1 */

	/* Each call reads other rows at no more than three places. */
	TdSortCursor head;
	TdSortCursor tail;
	TdSortCursor other;

	void (*compute)(TdWindowCall *call, const TdWindowRows *rows);
	bool needs_peers;
	bool needs_frames;
	int variant;
	void *state;
};

/* Whether the function is one of core's own window functions. */
extern bool td_window_is_builtin(Oid function);

/* Whether it computes that argument itself, from the rows whose values it fetches. */
extern bool td_window_defers(const WindowFunc *function, int arg);

/* Each sets the members from `compute` on, in the current memory context. */
extern void td_window_bind_builtin(TdWindowCall *call);
extern void td_window_bind_aggregate(TdWindowCall *call);

/* Any aggregate, through its transition functions; for frames in the order of their rows. */
typedef struct TdFrameAggregate TdFrameAggregate;

extern TdFrameAggregate *td_transition_create(TdWindowCall *call);

/* The result is in the current memory context. */
extern Datum td_transition_result(TdFrameAggregate *aggregate, int64 start, int64 end,
								  bool *is_null);

static inline bool
td_window_is_null(const TdWindowCall *call, const char *row, int column)
{
	return row[call->layout->flags + column];
}

static inline const void *
td_window_cell(const TdWindowCall *call, const char *row, int column)
{
	return row + call->layout->offsets[column];
}

/* The cell of a null boolean is zero too. */
static inline bool
td_window_passes(const TdWindowCall *call, const char *row)
{
	return call->filter < 0 || *(const int64 *) td_window_cell(call, row, call->filter) != 0;
}

/* Copies a cell to position i of an array, and what it points at to the arena. */
static inline void
td_window_copy_cell(const TdType *type, const void *cell, void *cells, int i, TdArena *arena)
{
	if (type->cell_size == 8)
	{
		((int64 *) cells)[i] = *(const int64 *) cell;
		return;
	}

	TdText *text = &((TdText *) cells)[i];

	*text = *(const TdText *) cell;
	if (!td_text_is_inline(text))
		text->pointer = memcpy(td_arena_alloc(arena, text->length), text->pointer, text->length);
}

/* Makes a column of a row the result for row i.  Its cell may be laid out for another typmod. */
extern void td_window_give_column(const TdWindowCall *call, const TdWindowRows *rows, int i,
								  const char *row, int column);

#endif
