/*
 * The aggregates of a group spool: sharing out accumulators, and feeding them batches.
 *
 * Aggregates with the same FILTER form a class.  Its arguments are computed only for the rows that
 * pass, so that they cannot fail on others.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "src/codec/simd.h"
#include "src/exec/group/aggregate.h"
#include "src/exec/group/split.h"
#include "src/vector/expr.h"

typedef struct Part
{
	TdAccumulator accumulator;
	const Aggref *aggref; /* the first that needed it */
	List *args;			  /* integers: positions in its class's arguments */
} Part;

typedef struct Class
{
	Expr *filter;
	List *arguments;
	List *parts;
	TdPredicate *predicate; /* these two are compiled when first used */
	TdProjection *projection;
} Class;

struct TdAggregates
{
	size_t width;
	List *classes; /* the first has no filter */
	List *parts;
	int count;
	TdAggregate aggregates[FLEXIBLE_ARRAY_MEMBER];
};

/* The rows of a batch in which one argument is not null. */
typedef struct Present
{
	TdTargets targets;
	TdRow *rows;
	const TdVector *values;
} Present;

static Class *
find_class(TdAggregates *aggregates, Expr *filter)
{
	ListCell *cell;

	foreach(cell, aggregates->classes)
		if (equal(((Class *) lfirst(cell))->filter, filter))
			return lfirst(cell);

	Class *class = palloc0(sizeof(Class));

	class->filter = filter;
	aggregates->classes = lappend(aggregates->classes, class);
	return class;
}

static int
find_argument(Class *class, Expr *expr)
{
	ListCell *cell;

	foreach(cell, class->arguments)
		if (equal(lfirst(cell), expr))
			return foreach_current_index(cell);
	class->arguments = lappend(class->arguments, expr);
	return list_length(class->arguments) - 1;
}

/* An accumulator with a detail belongs to one function, and one that is called to one result. */
static bool
can_share(const Part *part, const TdAccumulatorMethods *methods, List *args, const Aggref *aggref)
{
	if (part->accumulator.methods != methods || !equal(part->args, args) ||
		methods == &td_call_methods)
		return false;
	return part->accumulator.detail == NULL || (part->aggref->aggfnoid == aggref->aggfnoid &&
												part->aggref->inputcollid == aggref->inputcollid);
}

static Part *
add_part(TdAggregates *aggregates, const Aggref *aggref, const TdAccumulatorMethods *methods,
		 TdRowLayout *layout, MemoryContext states)
{
	Part *part = palloc0(sizeof(Part));
	TdAccumulator *accumulator = &part->accumulator;

	part->aggref = aggref;
	accumulator->methods = methods;
	accumulator->offset = td_layout_add_field(layout, methods->size, methods->starts_with_text);
	accumulator->context = states;
	if (aggref->args != NIL)
	{
		Node *first = (Node *) linitial_node(TargetEntry, aggref->args)->expr;

		td_type_init(&accumulator->type, exprType(first), exprTypmod(first));
	}
	accumulator->detail = td_recipe_detail(aggref, accumulator);
	aggregates->parts = lappend(aggregates->parts, part);
	return part;
}

static Part *
find_part(TdAggregates *aggregates, const Aggref *aggref, const TdAccumulatorMethods *methods,
		  TdRowLayout *layout, MemoryContext states)
{
	Class *class = find_class(aggregates, aggref->aggfilter);
	List *args = NIL;
	ListCell *cell;

	foreach(cell, aggref->args)
		args = lappend_int(args, find_argument(class, lfirst_node(TargetEntry, cell)->expr));
	foreach(cell, class->parts)
		if (can_share(lfirst(cell), methods, args, aggref))
			return lfirst(cell);

	Part *part = add_part(aggregates, aggref, methods, layout, states);

	part->args = args;
	class->parts = lappend(class->parts, part);
	return part;
}

/* Sets the recipe of a half of an aggregate, and returns the Aggref that its parts are made for. */
static const Aggref *
prepare_half(TdAggregates *aggregates, TdAggregate *aggregate, const Aggref *half)
{
	Aggref *whole = td_split_whole(half);
	TdRecipe *recipe = &aggregate->recipe;

	*recipe = td_recipe_find(whole);
	if (half->aggsplit == AGGSPLIT_INITIAL_SERIAL)
		recipe->finish_rows = td_split_export;
	else if (!td_split_passes_result(recipe))
		aggregate->states =
			find_argument(linitial(aggregates->classes), linitial(half->aggdirectargs));
	else
	{
		whole->args = list_make1(makeTargetEntry(linitial(half->aggdirectargs), 1, NULL, false));
		if (recipe->parts[0] == &td_count_methods)
			recipe->parts[0] = &td_count_total_methods;
		else if (recipe->parts[0] == &td_extreme_word_methods ||
				 recipe->parts[0] == &td_extreme_text_methods)
			*recipe = td_recipe_find(whole); /* the result may have wider cells */
	}
	return whole;
}

TdAggregates *
td_aggregates_create(List *aggrefs, TdRowLayout *layout, MemoryContext states)
{
	int count = list_length(aggrefs);
	TdAggregates *aggregates =
		palloc0(offsetof(TdAggregates, aggregates) + count * sizeof(TdAggregate));

	aggregates->count = count;
	find_class(aggregates, NULL);
	for (int i = 0; i < count; i++)
	{
		const Aggref *aggref = list_nth_node(Aggref, aggrefs, i);
		TdAggregate *aggregate = &aggregates->aggregates[i];
		const TdAccumulatorMethods **methods = aggregate->recipe.parts;

		aggregate->states = -1;
		td_type_init(&aggregate->type, aggref->aggtype, -1);
		if (aggref->aggsplit == AGGSPLIT_SIMPLE)
			aggregate->recipe = td_recipe_find(aggref);
		else
			aggref = prepare_half(aggregates, aggregate, aggref);

		/* Parts that merge states are in no class, since no row is added to them. */
		for (int part = 0; part < TD_RECIPE_PARTS && methods[part] != NULL; part++)
			aggregate->parts[part] = &(aggregate->states >= 0 ? add_part : find_part)(
										  aggregates, aggref, methods[part], layout, states)
										  ->accumulator;
	}
	aggregates->width = layout->width;
	return aggregates;
}

List *
td_aggregates_arguments(const TdAggregates *aggregates)
{
	return ((Class *) linitial(aggregates->classes))->arguments;
}

bool
td_aggregates_need_packing(const TdAggregates *aggregates)
{
	ListCell *cell;

	foreach(cell, aggregates->parts)
		if (((TdAccumulator *) lfirst(cell))->methods->pack != NULL)
			return true;
	return false;
}

void
td_aggregates_init_row(TdAggregates *aggregates, char *row)
{
	ListCell *cell;

	foreach(cell, aggregates->parts)
	{
		TdAccumulator *accumulator = lfirst(cell);

		if (accumulator->methods->init != NULL)
			accumulator->methods->init(accumulator, row + accumulator->offset);
	}
}

TD_KERNEL static void
assign_lanes(const uint32 *restrict groups, int count, uint8 *restrict lanes)
{
	for (int i = 0; i < count; i++)
		lanes[i] = (uint8) (groups[i] * TD_LANES + (i & (TD_LANES - 1)));
}

TD_KERNEL static int
count_group(const uint32 *groups, int count, uint32 group)
{
	int size = 0;

	for (int i = 0; i < count; i++)
		size += groups[i] == group;
	return size;
}

/* Sets the sizes, and returns true, if very few groups have rows. */
static bool
size_very_few(const TdTargets *targets, int *sizes)
{
	int left = targets->count;
	int present = 0;

	if (targets->few > 2 * TD_VERY_FEW_GROUPS)
		return false;
	for (int group = 0; group < targets->few; group++)
	{
		sizes[group] = left == 0 || group == targets->few - 1
						   ? left
						   : count_group(targets->groups, targets->count, group);
		left -= sizes[group];
		present += sizes[group] > 0;
	}
	return present <= TD_VERY_FEW_GROUPS;
}

static void
note_few_groups(TdTargets *targets, uint32 group_count, TdArena *arena)
{
	int count = targets->count;

	targets->few = 0;
	if (group_count > TD_FEW_GROUPS || (group_count > 1 && count < (int) group_count * TD_LANES))
		return;

	int *sizes = td_arena_array(arena, int, group_count);

	targets->few = (int) group_count;
	targets->sizes = sizes;
	targets->lanes = NULL;
	if (size_very_few(targets, sizes))
		return;

	uint8 *restrict lanes = td_arena_array(arena, uint8, count);
	int lane_sizes[TD_FEW_GROUPS * TD_LANES];

	assign_lanes(targets->groups, count, lanes);
	memset(lane_sizes, 0, sizeof(int) * group_count * TD_LANES);
#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
		lane_sizes[lanes[i]]++;
	memset(sizes, 0, sizeof(int) * group_count);
	for (uint32 lane = 0; lane < group_count * TD_LANES; lane++)
		sizes[lane / TD_LANES] += lane_sizes[lane];
	targets->lanes = lanes;
}

static TdTargets
narrow_targets(TdTargets targets, uint32 group_count, const TdRow *rows, int count, TdArena *arena)
{
	if (group_count > 1)
	{
		uint32 *groups = td_arena_array(arena, uint32, count);

		for (int i = 0; i < count; i++)
			groups[i] = targets.groups[rows[i]];
		targets.groups = groups;
	}
	targets.count = count;
	note_few_groups(&targets, group_count, arena);
	return targets;
}

static Present *
find_present(const TdVector *vector, TdTargets targets, uint32 group_count, TdArena *arena)
{
	Present *present = td_arena_alloc(arena, sizeof(Present));
	bool *restrict flags = td_arena_array(arena, bool, targets.count);
	const bool *restrict nulls = vector->nulls;

	for (int i = 0; i < targets.count; i++)
		flags[i] = !nulls[i];
	present->rows = td_arena_array(arena, TdRow, targets.count + 8);
	present->targets =
		narrow_targets(targets, group_count, present->rows,
					   td_rows_from_flags(flags, targets.count, present->rows), arena);
	present->values = NULL;
	return present;
}

static void
add_present(TdAccumulator *accumulator, Present *present, const TdVector *vector, TdArena *arena)
{
	if (present->targets.count == 0)
		return;
	if (present->values == NULL && accumulator->methods != &td_count_methods)
	{
		TdVector *values = td_arena_alloc(arena, sizeof(TdVector));

		*values = *vector;
		values->nulls = NULL;
		present->values = td_vector_take(values, present->rows, present->targets.count, arena);
	}
	accumulator->methods->add(accumulator, &present->targets, &present->values, arena);
}

static void
add_to_class(Class *class, TdTargets targets, uint32 group_count, const TdVector *const *arguments,
			 TdArena *arena)
{
	size_t size = list_length(class->arguments) * sizeof(Present *);
	Present **present = memset(td_arena_alloc(arena, size), 0, size);
	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	ListCell *cell;

	foreach(cell, class->parts)
	{
		Part *part = lfirst(cell);
		TdAccumulator *accumulator = &part->accumulator;
		const TdVector *args[FUNC_MAX_ARGS];

		for (int i = 0; i < list_length(part->args); i++)
			args[i] = arguments[list_nth_int(part->args, i)];
		if (part->args == NIL || args[0]->nulls == NULL || accumulator->methods->takes_nulls)
		{
			accumulator->methods->add(accumulator, &targets, args, arena);
			continue;
		}

		Present **known = &present[linitial_int(part->args)];

		if (*known == NULL)
			*known = find_present(args[0], targets, group_count, arena);
		add_present(accumulator, *known, args[0], arena);
	}
	MemoryContextSwitchTo(caller);
}

static void
add_filtered(Class *class, TdTargets targets, uint32 group_count, const TdBatch *input,
			 TdArena *arena)
{
	const TdRow *rows;

	if (class->predicate == NULL)
	{
		class->predicate = td_predicate_compile(list_make1(class->filter));
		class->projection = td_projection_compile(class->arguments);
	}

	int count = td_predicate_run(class->predicate, input, &rows, arena);

	if (count == 0)
		return;
	if (count < input->count)
	{
		targets = narrow_targets(targets, group_count, rows, count, arena);
		input = class->arguments != NIL ? td_batch_take(input, rows, count, arena) : input;
	}
	add_to_class(class, targets, group_count,
				 td_projection_run(class->projection, input, arena)->columns, arena);
}

void
td_aggregates_add(TdAggregates *aggregates, TdTargets targets, uint32 group_count,
				  const TdBatch *input, const TdVector *const *arguments, TdArena *arena)
{
	if (aggregates->count == 0)
		return;
	note_few_groups(&targets, group_count, arena);
	add_to_class(linitial(aggregates->classes), targets, group_count, arguments, arena);
	for (int i = 1; i < list_length(aggregates->classes); i++)
		add_filtered(list_nth(aggregates->classes, i), targets, group_count, input, arena);
	for (int i = 0; i < aggregates->count; i++)
		if (aggregates->aggregates[i].states >= 0)
			td_split_import(&aggregates->aggregates[i], targets,
							arguments[aggregates->aggregates[i].states], arena);
}

void
td_aggregates_merge(TdAggregates *aggregates, TdTargets targets, const char *rows, TdArena *arena)
{
	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	ListCell *cell;

	targets.few = 0;
	foreach(cell, aggregates->parts)
	{
		TdAccumulator *accumulator = lfirst(cell);

		accumulator->methods->merge(accumulator, &targets, rows, arena);
	}
	MemoryContextSwitchTo(caller);
}

void
td_aggregates_pack(TdAggregates *aggregates, char *rows, int count, TdArena *arena)
{
	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	ListCell *cell;

	foreach(cell, aggregates->parts)
	{
		TdAccumulator *accumulator = lfirst(cell);

		for (int i = 0; i < count && accumulator->methods->pack != NULL; i++)
			accumulator->methods->pack(accumulator,
									   rows + i * aggregates->width + accumulator->offset, arena);
	}
	MemoryContextSwitchTo(caller);
}

static const TdVector *
finish_each_row(const TdAggregate *aggregate, char *rows, size_t width, int count, TdArena *arena)
{
	Datum *values = td_arena_array(arena, Datum, count);
	bool *nulls = td_arena_array(arena, bool, count);

	for (int i = 0; i < count; i++)
		values[i] = aggregate->recipe.finish_row(aggregate, rows + i * width, &nulls[i]);
	return td_vector_from_datums(&aggregate->type, values,
								 memchr(nulls, true, count) ? nulls : NULL, count, arena);
}

void
td_aggregates_finish(TdAggregates *aggregates, char *rows, int count, const TdVector **results,
					 TdArena *arena)
{
	MemoryContext caller = MemoryContextSwitchTo(arena->context);

	for (int i = 0; i < aggregates->count; i++)
	{
		const TdAggregate *aggregate = &aggregates->aggregates[i];

		results[i] = (aggregate->recipe.finish_rows != NULL
						  ? aggregate->recipe.finish_rows
						  : finish_each_row)(aggregate, rows, aggregates->width, count, arena);
	}
	MemoryContextSwitchTo(caller);
}
