/*
 * Projections and predicates: lists of terms that run over one batch.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "src/vector/expr.h"
#include "src/vector/term.h"

struct TdProjection
{
	int width;
	TdTerm **terms;
	TdType *types;
};

/* Quals that cannot fail come first, cheapest first; the others keep the order they were given. */
struct TdPredicate
{
	int count;
	TdTerm **quals;
};

TdProjection *
td_projection_compile(List *exprs)
{
	TdProjection *projection = palloc(sizeof(TdProjection));
	TdCompiler *compiler = td_compiler_create();

	projection->width = list_length(exprs);
	projection->terms = palloc(projection->width * sizeof(TdTerm *));
	projection->types = palloc(projection->width * sizeof(TdType));
	for (int i = 0; i < projection->width; i++)
	{
		Node *expr = list_nth(exprs, i);

		projection->terms[i] = td_compile(compiler, (Expr *) expr);
		td_type_init(&projection->types[i], exprType(expr), exprTypmod(expr));
	}
	pfree(compiler);
	return projection;
}

const TdType *
td_projection_type(const TdProjection *projection, int column)
{
	return &projection->types[column];
}

TdBatch *
td_projection_run(TdProjection *projection, const TdBatch *input, TdArena *arena)
{
	TdBatch *output = td_batch_create(projection->width, input->count, arena);
	TdFrame frame = td_frame_begin(input, arena);

	for (int i = 0; i < projection->width; i++)
		output->columns[i] = input->count > 0 ? td_term_eval(projection->terms[i], &frame)
											  : td_vector_null(&projection->types[i], 0, arena);
	return output;
}

static bool
runs_before(const TdTerm *a, const TdTerm *b)
{
	return !a->can_fail && !b->is_volatile && (b->can_fail || a->cost < b->cost);
}

TdPredicate *
td_predicate_compile(List *quals)
{
	TdPredicate *predicate = palloc(sizeof(TdPredicate));
	TdCompiler *compiler = td_compiler_create();

	predicate->count = list_length(quals);
	predicate->quals = palloc(predicate->count * sizeof(TdTerm *));
	for (int i = 0; i < predicate->count; i++)
	{
		TdTerm *term = td_compile(compiler, list_nth(quals, i));
		int place = i;

		for (; place > 0 && runs_before(term, predicate->quals[place - 1]); place--)
			predicate->quals[place] = predicate->quals[place - 1];
		predicate->quals[place] = term;
	}
	pfree(compiler);
	return predicate;
}

bool
td_predicate_can_fail(const TdPredicate *predicate)
{
	return predicate->count > 0 && predicate->quals[predicate->count - 1]->can_fail;
}

double
td_predicate_cost(const TdPredicate *predicate)
{
	double cost = 0;

	for (int i = 0; i < predicate->count; i++)
		cost += predicate->quals[i]->cost;
	return cost;
}

const bool *
td_predicate_flags(TdPredicate *predicate, const TdBatch *input, TdArena *arena)
{
	TdFrame frame = td_frame_begin(input, arena);
	const bool *passing = td_all_true;

	if (input->count == 0)
		return passing;
	for (int q = 0; q < predicate->count; q++)
	{
		TdTerm *qual = predicate->quals[q];
		const TdVector *result = td_term_eval_where(qual, &frame, passing);

		if (result == NULL)
			break;
		passing = q == 0 ? td_flags_where(result, true, arena)
						 : td_flags_and(passing, td_flags_where(result, true, arena), input->count,
										arena);
	}
	return passing;
}

int
td_predicate_run(TdPredicate *predicate, const TdBatch *input, const TdRow **rows, TdArena *arena)
{
	TdRow *passing = td_arena_array(arena, TdRow, input->count + 8);

	*rows = passing;
	return td_rows_from_flags(td_predicate_flags(predicate, input, arena), input->count, passing);
}
