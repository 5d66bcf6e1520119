/*
 * The window spool.  Its rows hold the input and the functions' arguments, and are sorted by the
 * partition and order keys.  The functions are computed as it is read: a morsel is the partitions
 * that start in a stretch of the rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/syscache.h"

#include "src/exec/window.h"
#include "src/exec/window/function.h"
#include "src/vector/expr.h"

#define MORSEL_ROWS 16384

/* What the rows hold, and where each function finds its own. */
typedef struct Shape
{
	List *exprs;
	List *args;	   /* for each function, a list of columns */
	List *filters; /* for each function, a column or -1 */
} Shape;

typedef struct WindowWriter
{
	TdSortWriter output;
	TdProjection *projection;
	TdArena *arena;
	bool keeps_order;
} WindowWriter;

typedef struct WindowReader
{
	int input_width;
	int call_count;
	TdWindowCall *calls;
	TdWindowWalk *walk;
	TdSortCursor cursor;
	TdArena *arena;
	int64 morsel_rows;
	int64 next;
	int64 stop;
	TdWindowPlace places[TD_BATCH_ROWS];
} WindowReader;

bool
td_window_supported(const WindowClause *clause, const WindowFunc *function)
{
	if (clause->frameOptions & FRAMEOPTION_EXCLUSION)
		return false;
	if (!function->winagg)
		return td_window_is_builtin(function->winfnoid);

	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function->winfnoid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", function->winfnoid);

	bool read_only = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggfinalmodify == AGGMODIFY_READ_ONLY;

	ReleaseSysCache(tuple);
	return read_only;
}

static int
add_column(Shape *shape, Expr *expr)
{
	if (IsA(expr, Var))
		return ((Var *) expr)->varattno - 1;
	for (int column = 0; column < list_length(shape->exprs); column++)
		if (equal(list_nth(shape->exprs, column), expr))
			return column;
	shape->exprs = lappend(shape->exprs, expr);
	return list_length(shape->exprs) - 1;
}

/* An argument must not be evaluated for a row that the filter rejects. */
static Expr *
guard_argument(Expr *arg, Expr *filter)
{
	if (filter == NULL || IsA(arg, Var) || IsA(arg, Const))
		return arg;

	CaseExpr *guarded = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = filter;
	when->result = arg;
	guarded->casetype = exprType((Node *) arg);
	guarded->casecollid = exprCollation((Node *) arg);
	guarded->args = list_make1(when);
	guarded->defresult = (Expr *) makeNullConst(guarded->casetype, -1, guarded->casecollid);
	return (Expr *) guarded;
}

static Shape
make_shape(const TdSite *site)
{
	const TdWindowSpool *plan = (const TdWindowSpool *) site->node;
	Shape shape = {NIL};
	ListCell *cell;

	foreach(cell, plan->spool.inputs)
	{
		const Node *input = lfirst(cell);

		shape.exprs = lappend(shape.exprs,
							  makeVar(1, (AttrNumber) (foreach_current_index(cell) + 1),
									  exprType(input), exprTypmod(input), exprCollation(input), 0));
	}
	foreach(cell, plan->functions)
	{
		const WindowFunc *function = lfirst(cell);
		List *columns = NIL;
		ListCell *arg;

		foreach(arg, function->args)
			columns = lappend_int(
				columns,
				td_window_defers(function, foreach_current_index(arg))
					? -1
					: add_column(&shape, guard_argument(lfirst(arg), function->aggfilter)));
		shape.args = lappend(shape.args, columns);
		shape.filters =
			lappend_int(shape.filters,
						function->aggfilter != NULL ? add_column(&shape, function->aggfilter) : -1);
	}
	return shape;
}

static TdRowKeys *
make_keys(const TdSite *site, const Shape *shape)
{
	const TdWindowSpool *plan = (const TdWindowSpool *) site->node;
	TdRowLayout *layout =
		td_layout_create(0, td_layout_types(shape->exprs), list_length(shape->exprs),
						 ((TdSorter *) site->shared)->has_nulls);

	return td_keys_create(layout, list_concat_copy(plan->partition_keys, plan->order_keys));
}

static void *
create_spool(TdSite *site)
{
	td_walk_check_offsets((const WindowClause *) ((const TdWindowSpool *) site->node)->clause);
	return td_sorter_create(site->memory, list_length(make_shape(site).exprs), PG_INT64_MAX);
}

static void *
open_writer(TdSite *site)
{
	WindowWriter *writer = palloc(sizeof(WindowWriter));
	Shape shape = make_shape(site);
	const TdRowKeys *keys = make_keys(site, &shape);

	td_sorter_open(&writer->output, site->shared, keys->layout, site->memory);
	writer->keeps_order = keys->count == 0;
	writer->projection = td_projection_compile(shape.exprs);
	writer->arena = td_arena_create();
	return writer;
}

static bool
put_rows(void *local, const TdBatch *batch, int64 position)
{
	WindowWriter *writer = local;
	TdPageWriter *pages = writer->output.rows;

	td_arena_reset(writer->arena);
	batch = td_projection_run(writer->projection, batch, writer->arena);

	/* A window without keys sees the rows in the order in which they came. */
	if (writer->keeps_order && position != pages->position)
		td_pages_flush(pages, 1);
	pages->position = position;
	td_sorter_put(&writer->output,
				  td_layout_rows(pages->layout, batch->columns, batch->count, writer->arena),
				  batch->count);
	return true;
}

static void
close_writer(void *local)
{
	td_sorter_close(&((WindowWriter *) local)->output);
}

static int64
plan_round(TdSite *site, int round)
{
	Shape shape = make_shape(site);

	return td_sorter_plan_round(site->shared, make_keys(site, &shape), site, round);
}

static void
run_task(TdSite *site, int round, int64 task)
{
	Shape shape = make_shape(site);

	td_sorter_run_task(site->shared, make_keys(site, &shape), site, round, task);
}

static int64
morsel_rows(const TdSite *site)
{
	return ((const TdWindowSpool *) site->node)->partition_keys != NIL
			   ? MORSEL_ROWS
			   : Max(td_sorter_rows(site->shared), 1);
}

static int64
count_morsels(TdSite *site)
{
	return (td_sorter_rows(site->shared) + morsel_rows(site) - 1) / morsel_rows(site);
}

static void
bind_call(TdWindowCall *call, const TdSite *site, const Shape *shape, const TdRowLayout *layout,
		  int f)
{
	const TdWindowSpool *plan = (const TdWindowSpool *) site->node;

	call->plan = list_nth(plan->functions, f);
	call->clause = (const WindowClause *) plan->clause;
	call->layout = layout;
	call->args = list_nth(shape->args, f);
	call->filter = list_nth_int(shape->filters, f);
	td_type_init(&call->type, call->plan->wintype, -1);
	td_cursor_init(&call->head, site->shared, layout, site->memory);
	td_cursor_init(&call->tail, site->shared, layout, site->memory);
	td_cursor_init(&call->other, site->shared, layout, site->memory);
	if (call->plan->winagg)
		td_window_bind_aggregate(call);
	else
		td_window_bind_builtin(call);
}

static void *
open_reader(TdSite *site)
{
	const TdWindowSpool *plan = (const TdWindowSpool *) site->node;
	WindowReader *reader = palloc(sizeof(WindowReader));
	Shape shape = make_shape(site);
	const TdRowKeys *keys = make_keys(site, &shape);
	bool peers = false;
	bool frames = false;

	reader->input_width = list_length(plan->spool.inputs);
	reader->call_count = list_length(plan->functions);
	reader->calls = palloc0(reader->call_count * sizeof(TdWindowCall));
	for (int f = 0; f < reader->call_count; f++)
	{
		bind_call(&reader->calls[f], site, &shape, keys->layout, f);
		peers |= reader->calls[f].needs_peers;
		frames |= reader->calls[f].needs_frames;
	}
	reader->walk = td_walk_create(site->shared, keys, list_length(plan->partition_keys),
								  (const WindowClause *) plan->clause, peers, frames, site->memory);
	td_cursor_init(&reader->cursor, site->shared, keys->layout, site->memory);
	reader->arena = td_arena_create();
	reader->morsel_rows = morsel_rows(site);
	return reader;
}

static void
begin_morsel(void *local, int64 morsel)
{
	WindowReader *reader = local;
	int64 first = morsel * reader->morsel_rows;

	reader->stop = Min(first + reader->morsel_rows, td_sorter_rows(reader->cursor.sorter));
	reader->next = td_walk_find_start(reader->walk, first, reader->stop);
}

static const TdVector *
compute_call(TdWindowCall *call, TdWindowRows rows)
{
	size_t bytes = (size_t) rows.count * call->type.cell_size;
	MemoryContext caller = MemoryContextSwitchTo(rows.arena->context);

	rows.cells = memset(td_arena_alloc(rows.arena, bytes), 0, bytes);
	rows.nulls = memset(td_arena_alloc(rows.arena, rows.count), false, rows.count);
	call->compute(call, &rows);
	MemoryContextSwitchTo(caller);
	return td_cells_to_vector(&call->type, rows.cells, rows.nulls, rows.count, rows.arena);
}

static const TdBatch *
read_rows(void *local)
{
	WindowReader *reader = local;
	TdSortCursor *cursor = &reader->cursor;
	const TdRowLayout *layout = cursor->reader.layout;
	TdArena *arena = reader->arena;
	int64 first = reader->next;

	if (first == td_sorter_rows(cursor->sorter))
		return NULL;

	char *start = td_cursor_row(cursor, first);
	int count = td_walk_advance(reader->walk, first, (int) Min(cursor->end - first, TD_BATCH_ROWS),
								reader->stop, reader->places);

	if (count == 0)
		return NULL;
	reader->next += count;
	td_arena_reset(arena);

	TdWindowRows rows = {
		.first = first, .count = count, .places = reader->places, .rows = start, .arena = arena};
	TdBatch *batch = td_batch_create(reader->input_width + reader->call_count, count, arena);
	char **pointers = td_layout_pointers(layout, start, count, arena);

	for (int c = 0; c < reader->input_width; c++)
		batch->columns[c] = td_layout_vector(layout, c, pointers, count, arena);
	for (int f = 0; f < reader->call_count; f++)
		batch->columns[reader->input_width + f] = compute_call(&reader->calls[f], rows);
	return batch;
}

static const TdSourceMethods reader_methods = {
	.prepare = count_morsels,
	.open = open_reader,
	.begin_morsel = begin_morsel,
	.next = read_rows,
};

const TdSpoolMethods td_window_spool_methods = {
	.create = create_spool,
	.open = open_writer,
	.put = put_rows,
	.close = close_writer,
	.plan_round = plan_round,
	.run_task = run_task,
	.reader = &reader_methods,
};
