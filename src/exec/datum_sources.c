/*
 * Sources of one morsel: lists of values, and rows that the leader fetches from a core plan.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "executor/executor.h"
#include "utils/datum.h"

#include "src/exec/layout.h"
#include "src/exec/methods.h"
#include "src/exec/schedule.h"

/* A batch of wide rows ends early. */
#define BATCH_BYTES ((size_t) 4 * 1024 * 1024)

typedef struct Collector Collector;

/* Turns rows of Datums into batches. */
struct Collector
{
	TdSite *site;
	bool (*collect_row)(Collector *collector); /* false at the end */
	bool ended;
	int width;
	TdType *types;
	TdArena *arena;
	Datum **values; /* by column */
	bool **nulls;
	int count;
	size_t bytes;
	int next_row; /* of a list of values */
	ExprContext *econtext;
};

static int64
one_morsel(TdSite *site)
{
	return 1;
}

static void
begin_morsel(void *local, int64 morsel)
{
}

static Collector *
open_collector(TdSite *site, List *columns, bool (*collect_row)(Collector *))
{
	Collector *collector = palloc0(sizeof(Collector));

	collector->site = site;
	collector->collect_row = collect_row;
	collector->width = list_length(columns);
	collector->types = td_layout_types(columns);
	collector->arena = td_arena_create();
	collector->values = palloc(collector->width * sizeof(Datum *));
	collector->nulls = palloc(collector->width * sizeof(bool *));
	for (int i = 0; i < collector->width; i++)
	{
		collector->values[i] = palloc(TD_BATCH_ROWS * sizeof(Datum));
		collector->nulls[i] = palloc(TD_BATCH_ROWS * sizeof(bool));
	}
	return collector;
}

static void
collect_value(Collector *collector, int column, Datum value, bool is_null)
{
	const TdType *type = &collector->types[column];

	if (!is_null && !type->by_value)
	{
		MemoryContext caller = MemoryContextSwitchTo(collector->arena->context);

		if (type->length == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
		else
			value = datumCopy(value, false, type->length);
		collector->bytes += datumGetSize(value, false, type->length);
		MemoryContextSwitchTo(caller);
	}
	collector->values[column][collector->count] = is_null ? (Datum) 0 : value;
	collector->nulls[column][collector->count] = is_null;
}

static const TdBatch *
next_batch(void *local)
{
	Collector *collector = local;
	TdArena *arena = collector->arena;

	td_arena_reset(arena);
	collector->count = 0;
	collector->bytes = 0;
	while (!collector->ended && collector->count < TD_BATCH_ROWS && collector->bytes < BATCH_BYTES)
	{
		if (collector->collect_row(collector))
			collector->count++;
		else
			collector->ended = true;
	}

	int count = collector->count;

	if (count == 0)
		return NULL;

	TdBatch *batch = td_batch_create(collector->width, count, arena);

	for (int i = 0; i < collector->width; i++)
	{
		const bool *nulls = memchr(collector->nulls[i], true, count) ? collector->nulls[i] : NULL;

		batch->columns[i] =
			td_vector_from_datums(&collector->types[i], collector->values[i], nulls, count, arena);
	}
	return batch;
}

static bool
collect_fed_row(Collector *collector)
{
	const TdFeed *feed = (const TdFeed *) collector->site->node;
	const TdRunInput *input = &collector->site->run->input;
	TupleTableSlot *slot = input->fetch(input->fetch_arg, feed->feed);
	ListCell *cell;

	if (TupIsNull(slot))
		return false;
	foreach(cell, feed->columns)
	{
		bool is_null;
		Datum value = slot_getattr(slot, lfirst_node(Var, cell)->varattno, &is_null);

		collect_value(collector, foreach_current_index(cell), value, is_null);
	}
	return true;
}

static void *
open_feed(TdSite *site)
{
	return open_collector(site, ((const TdFeed *) site->node)->columns, collect_fed_row);
}

const TdSourceMethods td_feed_methods = {
	.prepare = one_morsel,
	.open = open_feed,
	.begin_morsel = begin_morsel,
	.next = next_batch,
};

static bool
collect_listed_row(Collector *collector)
{
	List *rows = ((const TdValues *) collector->site->node)->rows;
	ExprContext *econtext = collector->econtext;
	ListCell *cell;

	if (collector->next_row == list_length(rows))
		return false;

	List *row = list_nth(rows, collector->next_row++);
	MemoryContext caller = MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);

	foreach(cell, row)
	{
		bool is_null;
		Datum value = ExecEvalExpr(ExecInitExpr(lfirst(cell), NULL), econtext, &is_null);

		collect_value(collector, foreach_current_index(cell), value, is_null);
	}
	MemoryContextSwitchTo(caller);
	ReScanExprContext(econtext);
	return true;
}

static void *
open_values(TdSite *site)
{
	List *rows = ((const TdValues *) site->node)->rows;
	Collector *collector =
		open_collector(site, rows != NIL ? linitial(rows) : NIL, collect_listed_row);

	/* The other rows need not have the first one's type modifiers. */
	for (int i = 0; i < collector->width; i++)
		td_type_init(&collector->types[i], collector->types[i].oid, -1);
	collector->econtext = CreateStandaloneExprContext();
	return collector;
}

const TdSourceMethods td_values_methods = {
	.prepare = one_morsel,
	.open = open_values,
	.begin_morsel = begin_morsel,
	.next = next_batch,
};
