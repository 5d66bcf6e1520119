/*
 * The bounds of partitions, peer groups and frames.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "src/exec/window/frame.h"

typedef enum BoundKind
{
	BOUND_PARTITION, /* UNBOUNDED */
	BOUND_PEERS,	 /* CURRENT ROW, in RANGE and GROUPS */
	BOUND_ROWS,
	BOUND_GROUPS,
	BOUND_RANGE
} BoundKind;

/* The start or the end of the frame. */
typedef struct Bound
{
	BoundKind kind;
	bool is_end;
	bool preceding;
	Datum offset;
	int64 distance; /* in rows or groups; negative when preceding */
	FmgrInfo in_range;

	/* How far a bound in groups or in values has come. */
	int64 row;
	int64 group;
	TdSortCursor cursor;
} Bound;

struct TdWindowWalk
{
	const TdRowKeys *keys;
	int partition_keys;
	int64 rows;
	const WindowClause *clause;
	bool peers;
	bool frames;
	Bound start;
	Bound end;
	TdWindowPlace place;
	TdSortCursor anchor; /* a row that others are compared with */
	TdSortCursor scout;
	MemoryContext scratch;
};

/* Offsets beyond any number of rows are alike, and this one cannot overflow. */
#define FAR_AWAY (PG_INT64_MAX / 4)

static Datum
evaluate_offset(const WindowClause *clause, bool is_end)
{
	Node *expr = is_end ? clause->endOffset : clause->startOffset;
	const Const *value =
		(Const *) evaluate_expr((Expr *) expr, exprType(expr), exprTypmod(expr), InvalidOid);

	if (value->constisnull)
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						is_end ? errmsg("frame ending offset must not be null")
							   : errmsg("frame starting offset must not be null")));
	if (!(clause->frameOptions & FRAMEOPTION_RANGE) && DatumGetInt64(value->constvalue) < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PRECEDING_OR_FOLLOWING_SIZE),
						is_end ? errmsg("frame ending offset must not be negative")
							   : errmsg("frame starting offset must not be negative")));
	return value->constvalue;
}

void
td_walk_check_offsets(const WindowClause *clause)
{
	if (clause->frameOptions & FRAMEOPTION_START_OFFSET)
		evaluate_offset(clause, false);
	if (clause->frameOptions & FRAMEOPTION_END_OFFSET)
		evaluate_offset(clause, true);
}

static void
describe_bound(Bound *bound, const WindowClause *clause, bool is_end)
{
	int options = clause->frameOptions;

	bound->is_end = is_end;
	if (options &
		(is_end ? FRAMEOPTION_END_UNBOUNDED_FOLLOWING : FRAMEOPTION_START_UNBOUNDED_PRECEDING))
		bound->kind = BOUND_PARTITION;
	else if (options & (is_end ? FRAMEOPTION_END_CURRENT_ROW : FRAMEOPTION_START_CURRENT_ROW))
		bound->kind = options & FRAMEOPTION_ROWS ? BOUND_ROWS : BOUND_PEERS;
	else
	{
		bound->kind = options & FRAMEOPTION_ROWS	 ? BOUND_ROWS
					  : options & FRAMEOPTION_GROUPS ? BOUND_GROUPS
													 : BOUND_RANGE;
		bound->preceding = (options & (is_end ? FRAMEOPTION_END_OFFSET_PRECEDING
											  : FRAMEOPTION_START_OFFSET_PRECEDING)) != 0;
		bound->offset = evaluate_offset(clause, is_end);
		if (bound->kind == BOUND_RANGE)
			fmgr_info(is_end ? clause->endInRangeFunc : clause->startInRangeFunc, &bound->in_range);
		else
			bound->distance =
				Min(DatumGetInt64(bound->offset), FAR_AWAY) * (bound->preceding ? -1 : 1);
	}
}

static bool
needs_peers(const Bound *bound)
{
	return bound->kind != BOUND_PARTITION && bound->kind != BOUND_ROWS;
}

TdWindowWalk *
td_walk_create(const TdSorter *sorter, const TdRowKeys *keys, int partition_keys,
			   const WindowClause *clause, bool peers, bool frames, TdMemory *memory)
{
	TdWindowWalk *walk = palloc0(sizeof(TdWindowWalk));

	walk->keys = keys;
	walk->partition_keys = partition_keys;
	walk->rows = td_sorter_rows(sorter);
	walk->clause = clause;
	describe_bound(&walk->start, clause, false);
	describe_bound(&walk->end, clause, true);
	walk->frames = frames;
	walk->peers = peers || (frames && (needs_peers(&walk->start) || needs_peers(&walk->end)));
	td_cursor_init(&walk->anchor, sorter, keys->layout, memory);
	td_cursor_init(&walk->scout, sorter, keys->layout, memory);
	td_cursor_init(&walk->start.cursor, sorter, keys->layout, memory);
	td_cursor_init(&walk->end.cursor, sorter, keys->layout, memory);
	walk->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "tdext frame", ALLOCSET_SMALL_SIZES);
	return walk;
}

/* The first row after this one, and before `end`, that differs from it in the given keys. */
static inline int64
end_of_ties(TdWindowWalk *walk, TdSortCursor *cursor, int first_key, int end_key, int64 row,
			int64 end)
{
	if (first_key == end_key)
		return end;

	const char *anchor = td_cursor_row(&walk->anchor, row);

	for (row++; row < end; row++)
		if (td_keys_compare(walk->keys, first_key, end_key, anchor, td_cursor_row(cursor, row)) !=
			0)
			break;
	return row;
}

int64
td_walk_find_start(TdWindowWalk *walk, int64 row, int64 end)
{
	walk->place.partition_end = 0;
	return row == 0 ? 0 : end_of_ties(walk, &walk->scout, 0, walk->partition_keys, row - 1, end);
}

/* Whether the row belongs before a RANGE bound of the current one. */
static bool
is_before_bound(TdWindowWalk *walk, Bound *bound, const char *row, const char *current)
{
	const TdRowKey *key = &walk->keys->keys[walk->partition_keys];
	const WindowClause *clause = walk->clause;
	bool row_null = row[key->flag];
	bool current_null = current[key->flag];

	if (row_null && current_null)
		return bound->is_end;
	if (row_null || current_null)
		return row_null == key->nulls_first;

	MemoryContext caller = MemoryContextSwitchTo(walk->scratch);
	bool inside = DatumGetBool(
		FunctionCall5Coll(&bound->in_range, clause->inRangeColl,
						  td_cell_to_datum(&key->order->type, row + key->offset),
						  td_cell_to_datum(&key->order->type, current + key->offset), bound->offset,
						  BoolGetDatum(bound->preceding == clause->inRangeAsc),
						  BoolGetDatum(bound->is_end == clause->inRangeAsc)));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(walk->scratch);
	return inside == bound->is_end;
}

/* Moves a bound in groups or values on, as a new peer group begins. */
static void
move_bound(TdWindowWalk *walk, Bound *bound)
{
	const TdWindowPlace *place = &walk->place;

	if (bound->kind == BOUND_GROUPS)
		for (; bound->row < place->partition_end &&
			   bound->group < place->peer_group + bound->distance + bound->is_end;
			 bound->group++)
			bound->row = end_of_ties(walk, &bound->cursor, walk->partition_keys, walk->keys->count,
									 bound->row, place->partition_end);
	else if (bound->kind == BOUND_RANGE)
		while (bound->row < place->partition_end &&
			   is_before_bound(walk, bound, td_cursor_row(&bound->cursor, bound->row),
							   td_cursor_row(&walk->anchor, place->peer_start)))
			bound->row++;
}

static inline int64
bound_row(const TdWindowPlace *place, const Bound *bound, int64 row)
{
	switch (bound->kind)
	{
		case BOUND_PARTITION:
			return bound->is_end ? place->partition_end : place->partition_start;
		case BOUND_PEERS:
			return bound->is_end ? place->peer_end : place->peer_start;
		case BOUND_ROWS:
			row += bound->distance + bound->is_end;
			return Min(Max(row, place->partition_start), place->partition_end);
		default:
			return bound->row;
	}
}

static void
enter_partition(TdWindowWalk *walk, int64 row)
{
	walk->place = (TdWindowPlace){
		.partition_start = row,
		.partition_end = end_of_ties(walk, &walk->scout, 0, walk->partition_keys, row, walk->rows),
		.peer_end = row,
		.peer_group = -1};
	walk->start.row = walk->end.row = row;
	walk->start.group = walk->end.group = 0;
}

static inline void
enter_peers(TdWindowWalk *walk, int64 row)
{
	TdWindowPlace *place = &walk->place;

	place->peer_start = row;
	place->peer_end = end_of_ties(walk, &walk->scout, walk->partition_keys, walk->keys->count, row,
								  place->partition_end);
	place->peer_group++;
	if (walk->frames && (walk->start.kind >= BOUND_GROUPS || walk->end.kind >= BOUND_GROUPS))
	{
		move_bound(walk, &walk->start);
		move_bound(walk, &walk->end);
	}
}

int
td_walk_advance(TdWindowWalk *walk, int64 first, int count, int64 stop, TdWindowPlace *places)
{
	const TdWindowPlace *place = &walk->place;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < count; i++)
	{
		int64 row = first + i;

		if (row >= place->partition_end && row >= stop)
			return i;
		if (row >= place->partition_end)
			enter_partition(walk, row);
		if (walk->peers && row == place->peer_end)
			enter_peers(walk, row);
		places[i] = *place;
		if (walk->frames)
		{
			int64 start = bound_row(place, &walk->start, row);
			int64 end = bound_row(place, &walk->end, row);

			places[i].frame_start = start;
			places[i].frame_end = Max(start, end);
		}
	}
	return count;
}
