/*
 * Turning the final logical tree into steps and spools.
 *
 * A node lowers to a stream: steps that still lack their spool.  A step joins the plan when it gets
 * one, by which time all the spools that it needs have theirs.  The Vars of the plan keep their
 * column numbers in varno, for EXPLAIN.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "src/planner/estimate.h"
#include "src/planner/joinfilter.h"
#include "src/planner/passes.h"

/* Building a row costs about as much as spooling this many, and a spool as much as so many rows. */
#define BUILD_COST_IN_ROWS 4
#define COPY_OVERHEAD_ROWS 10

typedef struct Lowering
{
	TdPlanning *planning;
	TdPlan *plan;
	List *feeds;
	const List *layout; /* for place_mutator() */
} Lowering;

typedef struct Stream
{
	List *steps;  /* several after a union */
	List *layout; /* the column number at each position */
} Stream;

static Stream lower(Lowering *lowering, TdRel *rel, const List *offers);
static int lower_shared(Lowering *lowering, TdShared *shared);

static int
position_of(const List *layout, int column)
{
	int position = td_columns_position(layout, column);

	if (position < 0)
		elog(ERROR, "column %d is missing from a step", column);
	return position + 1;
}

static List *
positions_of(const List *layout, const List *columns)
{
	List *positions = NIL;
	ListCell *cell;

	foreach(cell, columns)
		positions = lappend_int(positions, position_of(layout, lfirst_int(cell)));
	return positions;
}

static bool
note_function(Oid function, void *context)
{
	TdPlanning *planning = context;

	planning->functions = list_append_unique_oid(planning->functions, function);
	return false;
}

static Node *
place_mutator(Node *node, void *context)
{
	Lowering *lowering = context;
	Node *copy;

	if (node == NULL)
		return NULL;
	check_functions_in_node(node, note_function, lowering->planning);
	copy = expression_tree_mutator(node, place_mutator, context);
	if (IsA(copy, Var))
		((Var *) copy)->varattno =
			(AttrNumber) position_of(lowering->layout, ((Var *) copy)->varno);
	else if (IsA(copy, Param) && ((Param *) copy)->paramkind == PARAM_EXEC)
		((Param *) copy)->paramid = lower_shared(
			lowering, list_nth(lowering->planning->shared, ((Param *) copy)->paramid - 1));
	return copy;
}

/* An expression, or lists of them, in terms of positions in a layout and of scalar spools. */
static void *
place(Lowering *lowering, const List *layout, void *expr)
{
	const List *saved = lowering->layout;

	if (list_length(layout) > PG_INT16_MAX)
		td_refuse(lowering->planning, "a step would have more than %d columns", PG_INT16_MAX);
	lowering->layout = layout;
	expr = place_mutator(expr, lowering);
	lowering->layout = saved;
	return expr;
}

/* The same for expressions that must have exactly the types of `columns`. */
static List *
place_as(Lowering *lowering, const List *layout, const List *exprs, const List *columns)
{
	List *typed = NIL;
	ListCell *expr, *column;

	forboth(expr, exprs, column, columns)
		typed =
			lappend(typed, td_expr_as_column(lowering->planning, lfirst(expr), lfirst_int(column)));
	return place(lowering, layout, typed);
}

static Stream
open_stream(void *source, double rows, List *layout)
{
	TdStep *step = td_step_make(TdStep);

	step->source = source;
	step->source->rows = rows;
	return (Stream){list_make1(step), layout};
}

static Stream
read_spool(Lowering *lowering, int spool, List *layout)
{
	TdSpoolScan *scan = td_step_make(TdSpoolScan);

	scan->spool = spool;
	return open_stream(scan, td_step_spool(lowering->plan, spool)->base.rows, layout);
}

static double
step_rows(const TdStep *step)
{
	return step->operators ? ((TdNode *) llast(step->operators))->rows : step->source->rows;
}

static double
stream_rows(const Stream *stream)
{
	double rows = 0;
	ListCell *cell;

	foreach(cell, stream->steps)
		rows += step_rows(lfirst(cell));
	return rows;
}

static void
append_operator(Stream *stream, void *operation, double rows)
{
	double input = stream_rows(stream);
	ListCell *cell;

	foreach(cell, stream->steps)
	{
		TdStep *step = lfirst(cell);
		TdNode *copy = list_length(stream->steps) > 1 ? copyObject(operation) : operation;

		copy->rows = rows * step_rows(step) / input;
		step->operators = lappend(step->operators, copy);
	}
}

static bool
only_vars(const List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
	{
		if (!IsA(lfirst(cell), Var))
			return false;
	}
	return true;
}

static Node *
compose_mutator(Node *node, void *inputs)
{
	if (node != NULL && IsA(node, Var))
		return list_nth(inputs, ((Var *) node)->varattno - 1);
	return expression_tree_mutator(node, compose_mutator, inputs);
}

/* Folds a projection into the one before it, if one of them only moves columns. */
static bool
merge_projection(const Stream *stream, List *exprs)
{
	const TdStep *step = linitial(stream->steps);
	TdProject *last = step->operators ? llast(step->operators) : NULL;

	if (list_length(stream->steps) > 1 || last == NULL || !td_step_is(last, TdProject) ||
		!(only_vars(exprs) || only_vars(last->exprs)))
		return false;
	last->exprs = (List *) compose_mutator((Node *) exprs, last->exprs);
	return true;
}

static void
project(Lowering *lowering, Stream *stream, List *exprs, List *columns)
{
	List *unchanged =
		place(lowering, stream->layout, td_tree_vars(lowering->planning, stream->layout));

	exprs = place_as(lowering, stream->layout, exprs, columns);
	stream->layout = columns;
	if (equal(exprs, unchanged) || merge_projection(stream, exprs))
		return;

	TdProject *projection = td_step_make(TdProject);

	projection->exprs = exprs;
	append_operator(stream, projection, stream_rows(stream));
}

/* Drops the columns that a spool would only store. */
static void
narrow(Lowering *lowering, Stream *stream, const Bitmapset *needed)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, stream->layout)
	{
		if (bms_is_member(lfirst_int(cell), needed))
			columns = lappend_int(columns, lfirst_int(cell));
	}
	project(lowering, stream, td_tree_vars(lowering->planning, columns), columns);
}

static int
fill_spool(Lowering *lowering, const Stream *stream, void *node, double rows)
{
	TdPlan *plan = lowering->plan;
	TdSpool *spool = node;
	ListCell *cell;

	spool->base.rows = rows;
	spool->inputs =
		place(lowering, stream->layout, td_tree_vars(lowering->planning, stream->layout));
	plan->spools = lappend(plan->spools, spool);
	foreach(cell, stream->steps)
	{
		TdStep *step = lfirst(cell);

		step->spool = list_length(plan->spools);
		step->base.rows = step_rows(step);
		plan->steps = lappend(plan->steps, step);
	}
	return list_length(plan->spools);
}

static int
lower_shared(Lowering *lowering, TdShared *shared)
{
	if (shared->spool != 0)
		return shared->spool;

	Stream stream = lower(lowering, shared->rel, NIL);
	List *columns = td_columns_list(shared->needed);

	project(lowering, &stream, td_tree_vars(lowering->planning, columns), columns);
	shared->spool = fill_spool(lowering, &stream,
							   td_step_make_node(shared->scalar ? TD_TdScalarSpool : TD_TdRowSpool),
							   shared->rel->rows);
	return shared->spool;
}

static Stream
lower_reader(Lowering *lowering, const TdRel *reader)
{
	TdShared *shared = reader->shared;
	Stream stream =
		read_spool(lowering, lower_shared(lowering, shared), td_columns_list(shared->needed));
	List *columns = td_columns_list(reader->needed);
	List *vars = td_tree_vars(lowering->planning, columns);

	project(lowering, &stream,
			(List *) td_expr_substitute((Node *) vars, reader->columns,
										td_tree_vars(lowering->planning, shared->columns)),
			columns);
	return stream;
}

static void
select_rows(Lowering *lowering, Stream *stream, List *quals, double rows)
{
	if (quals == NIL)
		return;

	TdSelect *select = td_step_make(TdSelect);

	select->quals = place(lowering, stream->layout, quals);
	append_operator(stream, select, rows);
}

/* Vars with the attribute numbers of a scan's columns; varno is 0 to keep the column numbers. */
static List *
attribute_vars(const TdPlanning *planning, const List *columns, int varno)
{
	List *vars = td_tree_vars(planning, columns);
	ListCell *cell;

	foreach(cell, vars)
	{
		Var *var = lfirst(cell);

		var->varattnosyn = var->varattno = td_tree_column(planning, var->varno)->attno;
		if (varno != 0)
			var->varnosyn = var->varno = varno;
	}
	return vars;
}

/* Core tests what it can, since it may have an index or a foreign server to do it. */
static Stream
lower_feed(Lowering *lowering, const TdRel *scan)
{
	TdPlanning *planning = lowering->planning;
	Query *query = scan->origin->feed;
	TdFeed *feed = td_step_make(TdFeed);
	List *given = NIL, *kept = NIL;
	ListCell *cell;

	foreach(cell, scan->quals)
	{
		if (td_expr_has_params(lfirst(cell)) || (kept != NIL && !td_expr_is_total(lfirst(cell))))
			kept = lappend(kept, lfirst(cell));
		else
			given = lappend(given, lfirst(cell));
	}

	List *layout = td_columns_list(bms_union(scan->needed, td_expr_columns((Node *) kept)));

	foreach(cell, attribute_vars(planning, layout, 1))
		query->targetList =
			lappend(query->targetList,
					makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1),
									NULL, false));
	if (given != NIL)
		query->jointree->quals =
			td_expr_substitute((Node *) make_ands_explicit(given), scan->columns,
							   attribute_vars(planning, scan->columns, 1));
	feed->feed = list_length(lowering->feeds);
	feed->columns = place(lowering, layout, td_tree_vars(planning, layout));
	lowering->feeds = lappend(lowering->feeds, query);

	Stream stream = open_stream(feed, scan->rows, layout);

	select_rows(lowering, &stream, kept, scan->rows);
	return stream;
}

static Stream
lower_scan(Lowering *lowering, const TdRel *rel, const List *offers)
{
	TdTableScan *scan = td_step_make(TdTableScan);
	Bitmapset *read = bms_union(rel->needed, td_expr_columns((Node *) rel->quals));
	List *outputs = td_columns_list(rel->needed);
	ListCell *cell;

	foreach(cell, offers)
		read = bms_join(read, td_expr_columns((Node *) ((TdOffer *) lfirst(cell))->expr));

	List *layout = td_columns_list(read);

	scan->relid = rel->origin->relid;
	scan->table_rows = td_statistics_rows(rel->origin);
	scan->columns = attribute_vars(lowering->planning, layout, 0);
	scan->quals = place(lowering, layout, rel->quals);
	scan->outputs = positions_of(layout, outputs);
	foreach(cell, offers)
	{
		const TdOffer *offer = lfirst(cell);
		TdJoinFilter *filter = td_step_make(TdJoinFilter);

		filter->spool = offer->spool;
		filter->key = offer->key;
		filter->expr = place(lowering, layout, offer->expr);
		scan->join_filters = lappend(scan->join_filters, filter);
	}
	lowering->plan->serial |= get_rel_persistence(scan->relid) == RELPERSISTENCE_TEMP;
	return open_stream(scan, rel->rows, outputs);
}

/* The columns take their types from the rows, so no rows are one row that is rejected. */
static Stream
lower_values(Lowering *lowering, const TdRel *rel)
{
	TdValues *values = td_step_make(TdValues);
	Stream stream = open_stream(values, rel->rows, rel->columns);
	List *nulls = NIL;
	ListCell *cell;

	foreach(cell, rel->exprs)
		values->rows = lappend(values->rows, place_as(lowering, NIL, lfirst(cell), rel->columns));
	if (rel->exprs != NIL)
		return stream;
	foreach(cell, td_tree_vars(lowering->planning, rel->columns))
		nulls = lappend(nulls, td_make_null(lfirst(cell)));
	values->rows = list_make1(nulls);
	select_rows(lowering, &stream, list_make1(makeBoolConst(false, false)), rel->rows);
	return stream;
}

static Stream
lower_input(Lowering *lowering, const TdRel *rel, TdRel *input, const List *offers)
{
	return lower(lowering, input, td_join_filters_for(offers, rel, input));
}

static Stream
lower_union(Lowering *lowering, const TdRel *rel, const List *offers)
{
	Stream stream = {NIL, rel->columns};
	ListCell *branch, *exprs;

	forboth(branch, rel->branches, exprs, rel->exprs)
	{
		Stream part = lower_input(lowering, rel, lfirst(branch), offers);

		project(lowering, &part, lfirst(exprs), rel->columns);
		stream.steps = list_concat(stream.steps, part.steps);
	}
	return stream;
}

static TdJoinKind
physical_kind(const TdRel *join)
{
	return join->build_left ? td_join_flipped(join->join) : join->join;
}

/* Returns the TdEquality of each key, with the build side on the right. */
static List *
split_join_quals(const TdRel *join, const TdRel *build, List **residual)
{
	Bitmapset *columns = td_rel_outputs(build);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, join->quals)
	{
		TdEquality *equality = palloc(sizeof(TdEquality));

		if (td_equality_across(lfirst(cell), columns, equality))
			keys = lappend(keys, equality);
		else
			*residual = lappend(*residual, lfirst(cell));
	}
	return keys;
}

static int
fill_join_spool(Lowering *lowering, const Stream *stream, const List *keys, double rows)
{
	TdJoinSpool *spool = td_step_make(TdJoinSpool);
	ListCell *cell;

	foreach(cell, keys)
	{
		const TdEquality *equality = lfirst(cell);
		TdHashKey *key = td_step_make(TdHashKey);

		key->expr = place(lowering, stream->layout, equality->right);
		key->equality = td_equality_operator_for(equality, equality->right);
		key->collation = equality->collation;
		key->nulls_equal = equality->nulls_equal;
		spool->keys = lappend(spool->keys, key);
	}
	return fill_spool(lowering, stream, spool, rows);
}

/* Returns the numbers of `copies` join spools with the same rows. */
static List *
lower_build_side(Lowering *lowering, TdRel *build, const List *keys, const List *offers, int copies)
{
	Stream stream = lower(lowering, build, offers);
	List *layout = td_columns_list(build->needed);
	List *spools = NIL;

	project(lowering, &stream, td_tree_vars(lowering->planning, layout), layout);

	int rows =
		copies > 1 ? fill_spool(lowering, &stream, td_step_make(TdRowSpool), build->rows) : 0;

	for (int i = 0; i < copies; i++)
	{
		if (rows != 0)
			stream = read_spool(lowering, rows, layout);
		spools = lappend_int(spools, fill_join_spool(lowering, &stream, keys, build->rows));
	}
	return spools;
}

/*
 * How many steps a node's stream has.  Only one step may probe a join spool, so after a union each
 * step gets a copy of a small build side, or else the union's rows are spooled.
 */
static int
count_steps(const TdRel *rel)
{
	int count = 0;
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == TD_REL_JOIN)
	{
		const TdRel *build = rel->build_left ? rel->left : rel->right;
		const TdRel *other = rel->build_left ? rel->right : rel->left;
		TdJoinKind kind = physical_kind(rel);

		if (kind != rel->join || kind == TD_JOIN_FULL)
			return 1;
		count = count_steps(other);
		return count * Max(build->rows, COPY_OVERHEAD_ROWS) * BUILD_COST_IN_ROWS < other->rows
				   ? count
				   : 1;
	}
	if (rel->kind == TD_REL_GROUP || rel->kind == TD_REL_SORT || rel->kind == TD_REL_WINDOW)
		return 1;
	foreach(cell, td_rel_inputs(rel))
		count += count_steps(lfirst(cell));
	return Max(count, 1);
}

static Stream
lower_join(Lowering *lowering, const TdRel *join, const List *offers)
{
	TdRel *build = join->build_left ? join->left : join->right;
	TdRel *other = join->build_left ? join->right : join->left;
	TdProbe *probe = td_step_make(TdProbe);
	List *keys = split_join_quals(join, build, &probe->residual);
	List *build_offers = td_join_filters_for(offers, join, build);
	List *spools = lower_build_side(lowering, build, keys, build_offers, count_steps(join));
	Stream stream =
		lower(lowering, other,
			  td_join_filters_of(lowering->planning, td_join_filters_for(offers, join, other), join,
								 keys, linitial_int(spools), build_offers != NIL));
	ListCell *cell, *step;

	if (list_length(stream.steps) > list_length(spools))
	{
		int spool = fill_spool(lowering, &stream, td_step_make(TdRowSpool), other->rows);

		stream = read_spool(lowering, spool, stream.layout);
	}

	List *both = list_concat_copy(stream.layout, td_columns_list(build->needed));

	probe->join = physical_kind(join);
	probe->null_aware = join->null_aware;
	foreach(cell, keys)
		probe->keys = lappend(probe->keys,
							  place(lowering, stream.layout, ((TdEquality *) lfirst(cell))->left));
	probe->residual = place(lowering, both, probe->residual);
	stream.layout = td_columns_list(join->needed);
	probe->outputs = positions_of(list_concat(both, join->columns), stream.layout);
	append_operator(&stream, probe, join->rows);
	forboth(step, stream.steps, cell, spools)
		((TdProbe *) llast(((TdStep *) lfirst(step))->operators))->spool = lfirst_int(cell);
	return stream;
}

static Stream
lower_group(Lowering *lowering, const TdRel *rel, const Stream *input)
{
	TdGroupSpool *spool = td_step_make(TdGroupSpool);
	List *layout = NIL;
	ListCell *cell;

	foreach(cell, rel->keys)
	{
		const TdSortKey *column = lfirst(cell);
		TdHashKey *key = td_step_make(TdHashKey);

		key->expr = place(lowering, input->layout, td_tree_var(lowering->planning, column->column));
		key->equality = column->equality;
		key->collation = column->collation;
		spool->keys = lappend(spool->keys, key);
		layout = lappend_int(layout, column->column);
	}
	spool->aggregates = place(lowering, input->layout, rel->exprs);
	return read_spool(lowering, fill_spool(lowering, input, spool, rel->rows),
					  list_concat(layout, rel->columns));
}

static List *
place_keys(const List *layout, List *keys)
{
	ListCell *cell;

	keys = copyObject(keys);
	foreach(cell, keys)
		((TdSortKey *) lfirst(cell))->column =
			position_of(layout, ((TdSortKey *) lfirst(cell))->column);
	return keys;
}

static Stream
lower_sort(Lowering *lowering, const TdRel *rel, Stream *input)
{
	TdSortSpool *spool = td_step_make(TdSortSpool);

	narrow(lowering, input, rel->left->needed);
	spool->keys = place_keys(input->layout, rel->order);
	spool->offset = place(lowering, NIL, rel->offset);
	spool->count = place(lowering, NIL, rel->count);
	return read_spool(lowering, fill_spool(lowering, input, spool, rel->rows), input->layout);
}

static Stream
lower_window(Lowering *lowering, const TdRel *rel, Stream *input)
{
	TdWindowSpool *spool = td_step_make(TdWindowSpool);
	WindowClause *clause = copyObject(rel->window);

	narrow(lowering, input, rel->left->needed);
	clause->startOffset = place(lowering, NIL, clause->startOffset);
	clause->endOffset = place(lowering, NIL, clause->endOffset);
	spool->clause = (Node *) clause;
	spool->partition_keys = place_keys(input->layout, rel->keys);
	spool->order_keys = place_keys(input->layout, rel->order);
	spool->functions = place(lowering, input->layout, rel->exprs);
	return read_spool(lowering, fill_spool(lowering, input, spool, rel->rows),
					  list_concat_copy(input->layout, rel->columns));
}

/* The needed columns of a node, where `exprs` define its own. */
static List *
needed_exprs(const Lowering *lowering, const TdRel *rel, const List *exprs)
{
	List *vars = td_tree_vars(lowering->planning, td_columns_list(rel->needed));

	return (List *) td_expr_substitute((Node *) vars, rel->columns, exprs);
}

static void
lower_expand(Lowering *lowering, const TdRel *rel, Stream *stream)
{
	TdExpand *expand = td_step_make(TdExpand);
	List *columns = td_columns_list(rel->needed);
	ListCell *cell;

	foreach(cell, rel->exprs)
		expand->projections = lappend(
			expand->projections,
			place_as(lowering, stream->layout, needed_exprs(lowering, rel, lfirst(cell)), columns));
	append_operator(stream, expand, rel->rows);
	stream->layout = columns;
}

static Stream
lower_unary(Lowering *lowering, const TdRel *rel, Stream stream)
{
	if (rel->kind == TD_REL_GROUP)
		return lower_group(lowering, rel, &stream);
	if (rel->kind == TD_REL_SORT)
		return lower_sort(lowering, rel, &stream);
	if (rel->kind == TD_REL_WINDOW)
		return lower_window(lowering, rel, &stream);
	if (rel->kind == TD_REL_FILTER)
		select_rows(lowering, &stream, rel->quals, rel->rows);
	else if (rel->kind == TD_REL_PROJECT)
		project(lowering, &stream, needed_exprs(lowering, rel, rel->exprs),
				td_columns_list(rel->needed));
	else if (rel->kind == TD_REL_EXPAND)
		lower_expand(lowering, rel, &stream);
	else if (rel->kind == TD_REL_REPEAT)
	{
		TdRepeat *repeat = td_step_make(TdRepeat);

		repeat->count = place(lowering, stream.layout, rel->count);
		append_operator(&stream, repeat, rel->rows);
	}
	return stream;
}

static Stream
lower(Lowering *lowering, TdRel *rel, const List *offers)
{
	check_stack_depth();
	switch (rel->kind)
	{
		case TD_REL_SCAN:
			return rel->origin->feed ? lower_feed(lowering, rel)
									 : lower_scan(lowering, rel, offers);
		case TD_REL_VALUES:
			return lower_values(lowering, rel);
		case TD_REL_SHARED:
			return lower_reader(lowering, rel);
		case TD_REL_UNION:
			return lower_union(lowering, rel, offers);
		case TD_REL_JOIN:
			return lower_join(lowering, rel, offers);
		default:
			return lower_unary(lowering, rel, lower_input(lowering, rel, rel->left, offers));
	}
}

TdPlan *
td_lower(TdPlanning *planning, List **feeds)
{
	Lowering lowering = {planning, td_step_make(TdPlan)};
	Stream stream = lower(&lowering, planning->top, NIL);

	project(&lowering, &stream, td_tree_vars(planning, planning->outputs), planning->outputs);
	lowering.plan->result =
		fill_spool(&lowering, &stream, td_step_make(TdRowSpool), planning->top->rows);
	lowering.plan->base.rows = planning->top->rows;
	*feeds = lowering.feeds;
	return lowering.plan;
}
