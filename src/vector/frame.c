/*
 * Evaluating terms for frames: each at most once per row, and constants once in all.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "src/vector/term.h"

static uint64 last_serial = 0;

TdFrame
td_frame_begin(const TdBatch *batch, TdArena *arena)
{
	return (TdFrame){
		.count = batch->count, .arena = arena, .batch = batch, .serial = ++last_serial};
}

TdFrame
td_frame_narrow(const TdFrame *parent, const TdRow *rows, int count)
{
	if (count == parent->count)
		return *parent;
	return (TdFrame){.count = count,
					 .arena = parent->arena,
					 .batch = parent->batch,
					 .parent = parent,
					 .rows = rows,
					 .is_distinct = parent->is_distinct,
					 .serial = ++last_serial};
}

/* The frame's rows of a vector that was computed for an enclosing frame. */
static const TdVector *
narrow_vector(const TdVector *vector, const TdFrame *outer, const TdFrame *frame)
{
	const TdRow *rows = frame->rows;

	for (const TdFrame *step = frame->parent; step != outer; step = step->parent)
		rows = td_values_take(step->rows, sizeof(TdRow), rows, frame->count, frame->arena);
	return td_vector_take(vector, rows, frame->count, frame->arena);
}

const TdVector *
td_term_run_column(TdTerm *term, const TdFrame *frame)
{
	const TdVector *column = frame->batch->columns[term->variant];
	const TdFrame *root = frame;

	Assert(term->variant < frame->batch->width && column->count == frame->batch->count);
	while (root->parent != NULL)
		root = root->parent;
	return root == frame ? column : narrow_vector(column, root, frame);
}

const TdVector *
td_term_run_constant(TdTerm *term, const TdFrame *frame)
{
	const Const *constant = castNode(Const, term->expr);

	return td_vector_constant(&term->type, constant->constvalue, constant->constisnull,
							  frame->count, frame->arena);
}

/* Copies the one row of a vector into the term's own memory. */
static const TdVector *
keep_constant(TdTerm *term, const TdVector *vector, TdArena *arena)
{
	MemoryContext caller = MemoryContextSwitchTo(term->home);
	TdVector *kept = palloc(sizeof(TdVector));
	void *value = palloc0(sizeof(TdText));

	*kept = *td_vector_repeat(vector, 1, arena);
	if (kept->nulls != NULL)
		kept->min = kept->max = 0;
	else if (kept->kind == TD_KIND_TEXT)
		*(TdText *) value = td_text_make(
			memcpy(palloc(kept->texts->length), td_text_data(kept->texts), kept->texts->length),
			kept->texts->length);
	else if (kept->kind == TD_KIND_DATUM)
		*(Datum *) value = datumCopy(kept->datums[0], term->type.by_value, term->type.length);
	else if (kept->kind == TD_KIND_INT || kept->kind == TD_KIND_DECIMAL)
	{
		kept->min = kept->max = *(int64 *) value = td_decimal_displayed(kept, 0);
		kept->scale = td_vector_dscale(kept, 0);
	}
	else
		memcpy(value, kept->values, td_kind_size(kept->kind));
	kept->values = value;
	kept->dscales = NULL;
	kept->padded = false;
	MemoryContextSwitchTo(caller);
	return kept;
}

static const TdVector *
eval_constant(TdTerm *term, const TdFrame *frame)
{
	TdVector *vector;

	if (unlikely(term->constant == NULL))
	{
		TdBatch one_row = {.count = 1};
		TdFrame alone = td_frame_begin(&one_row, frame->arena);

		check_stack_depth();
		term->constant = keep_constant(term, term->run(term, &alone), frame->arena);
	}
	vector = td_vector_copy(term->constant, frame->arena);
	vector->count = frame->count;
	return vector;
}

const TdVector *
td_term_eval(TdTerm *term, const TdFrame *frame)
{
	const TdVector *vector = NULL;

	if (term->computed.frame == frame->serial)
		return term->computed.vector;
	if (term->narrowed.frame == frame->serial)
		return term->narrowed.vector;
	if (td_term_is_constant(term))
		return eval_constant(term, frame);
	for (const TdFrame *outer = frame->parent; outer != NULL; outer = outer->parent)
		if (term->computed.frame == outer->serial)
		{
			vector = narrow_vector(term->computed.vector, outer, frame);
			term->narrowed = (TdResult){frame->serial, vector};
			return vector;
		}

	check_stack_depth();
	if (term->column >= 0 && term->arg_count > 0 && !term->is_volatile)
		vector = td_memo_eval(term, frame);
	if (vector == NULL)
		vector = term->run(term, frame);
	Assert(vector->count == frame->count);
	term->computed = (TdResult){frame->serial, vector};
	return vector;
}
