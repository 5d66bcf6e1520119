/*
 * Operators that look at one batch at a time: select, project, expand, repeat and number.
 */
#include "postgres.h"

#include "src/exec/methods.h"
#include "src/exec/schedule.h"
#include "src/vector/expr.h"

typedef struct Transform
{
	TdArena *arena;
	const TdBatch *input; /* NULL when used up */
	TdPredicate *predicate;
	List *projections;
	int position;		 /* the next projection, or the row being repeated */
	int64 *repeats_left; /* for each row */
	pg_atomic_uint64 *next_number;
} Transform;

static Transform *
open_transform(List *projections)
{
	Transform *transform = palloc0(sizeof(Transform));
	ListCell *cell;

	transform->arena = td_arena_create();
	foreach(cell, projections)
		transform->projections =
			lappend(transform->projections, td_projection_compile(lfirst(cell)));
	return transform;
}

static void
put_batch(void *local, const TdBatch *batch)
{
	Transform *transform = local;

	transform->input = batch;
	transform->position = 0;
}

static void *
open_select(TdSite *site)
{
	Transform *transform = open_transform(NIL);

	transform->predicate = td_predicate_compile(((const TdSelect *) site->node)->quals);
	return transform;
}

static const TdBatch *
next_selected(void *local)
{
	Transform *transform = local;
	const TdBatch *input = transform->input;
	const TdRow *rows;

	if (input == NULL)
		return NULL;
	transform->input = NULL;
	td_arena_reset(transform->arena);

	int count = td_predicate_run(transform->predicate, input, &rows, transform->arena);

	if (count == 0)
		return NULL;
	return count == input->count ? input : td_batch_take(input, rows, count, transform->arena);
}

const TdOperatorMethods td_select_methods = {
	.open = open_select,
	.put = put_batch,
	.next = next_selected,
};

static void *
open_project(TdSite *site)
{
	return open_transform(list_make1(((const TdProject *) site->node)->exprs));
}

static void *
open_expand(TdSite *site)
{
	return open_transform(((const TdExpand *) site->node)->projections);
}

static const TdBatch *
next_projected(void *local)
{
	Transform *transform = local;

	if (transform->position == list_length(transform->projections))
		return NULL;
	td_arena_reset(transform->arena);
	return td_projection_run(list_nth(transform->projections, transform->position++),
							 transform->input, transform->arena);
}

const TdOperatorMethods td_project_methods = {
	.open = open_project,
	.put = put_batch,
	.next = next_projected,
};

const TdOperatorMethods td_expand_methods = {
	.open = open_expand,
	.put = put_batch,
	.next = next_projected,
};

static void *
open_repeat(TdSite *site)
{
	Transform *transform =
		open_transform(list_make1(list_make1(((const TdRepeat *) site->node)->count)));

	transform->repeats_left = palloc(TD_BATCH_ROWS * sizeof(int64));
	return transform;
}

static void
put_repeated(void *local, const TdBatch *batch)
{
	Transform *transform = local;

	put_batch(local, batch);
	td_arena_reset(transform->arena);

	const TdVector *counts =
		td_projection_run(linitial(transform->projections), batch, transform->arena)->columns[0];

	for (int row = 0; row < batch->count; row++)
		transform->repeats_left[row] =
			td_vector_is_null(counts, row) ? 0 : counts->ints[td_vector_index(counts, row)];
}

static const TdBatch *
next_repeated(void *local)
{
	Transform *transform = local;
	int count = 0;

	td_arena_reset(transform->arena);

	TdRow *rows = td_arena_array(transform->arena, TdRow, TD_BATCH_ROWS);

	while (count < TD_BATCH_ROWS && transform->position < transform->input->count)
	{
		if (transform->repeats_left[transform->position]-- > 0)
			rows[count++] = transform->position;
		else
			transform->position++;
	}
	return count > 0 ? td_batch_take(transform->input, rows, count, transform->arena) : NULL;
}

const TdOperatorMethods td_repeat_methods = {
	.open = open_repeat,
	.put = put_repeated,
	.next = next_repeated,
};

static void *
open_number(TdSite *site)
{
	Transform *transform = open_transform(NIL);

	transform->next_number = &site->run->schedule->next_number;
	return transform;
}

static const TdBatch *
next_numbered(void *local)
{
	Transform *transform = local;
	const TdBatch *input = transform->input;

	if (input == NULL)
		return NULL;
	transform->input = NULL;
	td_arena_reset(transform->arena);

	TdBatch *output = td_batch_create(input->width + 1, input->count, transform->arena);
	int64 *numbers = td_arena_array(transform->arena, int64, input->count);
	int64 first = (int64) pg_atomic_fetch_add_u64(transform->next_number, input->count);

	for (int i = 0; i < input->width; i++)
		output->columns[i] = input->columns[i];
	for (int row = 0; row < input->count; row++)
		numbers[row] = first + row;
	output->columns[input->width] =
		td_vector_wrap(TD_KIND_INT, numbers, input->count, transform->arena);
	return output;
}

const TdOperatorMethods td_number_methods = {
	.open = open_number,
	.put = put_batch,
	.next = next_numbered,
};
