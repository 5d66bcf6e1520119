/*
 * Three-valued logic, and the tests that look at nulls.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "src/vector/term.h"

/* What it costs, per row that remains, to gather a term's inputs and scatter its result. */
#define NARROWING_COST 6

static TdVector *
bool_vector(const bool *values, const TdFrame *frame)
{
	return td_vector_wrap(TD_KIND_BOOL, values, frame->count, frame->arena);
}

const bool *
td_flags_where(const TdVector *vector, bool wanted, TdArena *arena)
{
	const bool *flags;

	if (vector->form == TD_FORM_CONSTANT)
		return vector->nulls == NULL && vector->bools[0] == wanted ? td_all_true : td_all_false;
	flags = td_vector_flatten(vector, arena)->bools;
	if (!wanted)
		return td_flags_not(td_flags_or(flags, vector->nulls, vector->count, arena), vector->count,
							arena);
	if (vector->nulls == NULL)
		return flags;
	return td_flags_and(flags, td_flags_not(vector->nulls, vector->count, arena), vector->count,
						arena);
}

static const bool *
spread_flags(const bool *flags, const TdFrame *narrow, int count)
{
	bool *restrict spread = memset(td_arena_alloc(narrow->arena, count), false, count);
	const TdRow *restrict rows = narrow->rows;

	for (int i = 0, end = narrow->count; i < end; i++)
		spread[rows[i]] = flags[i];
	return spread;
}

const TdVector *
td_term_eval_where(TdTerm *term, const TdFrame *frame, const bool *wanted)
{
	int count = wanted == td_all_true ? frame->count : td_flags_count(wanted, frame->count);
	const TdVector *part;
	TdVector *result;
	TdFrame narrow;
	TdRow *rows;

	if (count == 0)
		return NULL;
	if (count == frame->count ||
		(!term->can_fail && (term->cost + NARROWING_COST) * count > term->cost * frame->count))
		return td_term_eval(term, frame);

	rows = td_arena_array(frame->arena, TdRow, frame->count + 8);
	td_rows_from_flags(wanted, frame->count, rows);
	narrow = td_frame_narrow(frame, rows, count);
	part = td_vector_flatten(td_term_eval(term, &narrow), frame->arena);
	result = bool_vector(spread_flags(part->bools, &narrow, frame->count), frame);
	if (part->nulls != NULL)
		result->nulls = spread_flags(part->nulls, &narrow, frame->count);
	return result;
}

/* AND and OR.  The variant is the value that decides a row: false for AND, true for OR. */
static const TdVector *
run_junction(TdTerm *term, const TdFrame *frame)
{
	TdArena *arena = frame->arena;
	bool decisive = term->variant;
	const bool *open = td_all_true;
	const bool *decided = NULL;
	const bool *nulls = NULL;
	TdVector *result;

	for (int a = 0; a < term->arg_count; a++)
	{
		const TdVector *arg = td_term_eval_where(term->args[a], frame, open);

		if (arg == NULL)
			break;
		decided = td_flags_or(decided, td_flags_where(arg, decisive, arena), frame->count, arena);
		nulls = td_flags_or(nulls, arg->nulls, frame->count, arena);
		open = td_flags_not(decided, frame->count, arena);
	}
	result = bool_vector(decisive ? decided : open, frame);
	if (nulls != NULL)
		result->nulls = td_flags_and(nulls, open, frame->count, arena);
	return result;
}

TdTerm *
td_compile_junction(TdCompiler *compiler, Expr *expr, bool is_or, List *args)
{
	TdTerm *term = td_term_begin(run_junction, expr, args);

	term->variant = is_or;
	return td_term_finish(compiler, term);
}

static const TdVector *
run_not(TdTerm *term, const TdFrame *frame)
{
	const TdVector *arg = td_term_eval(term->args[0], frame);
	TdVector *result = bool_vector(td_flags_where(arg, false, frame->arena), frame);

	result->nulls = arg->nulls;
	return result;
}

TdTerm *
td_compile_bool(TdCompiler *compiler, BoolExpr *expr)
{
	List *args = td_compile_list(compiler, expr->args);

	if (expr->boolop == NOT_EXPR)
		return td_term_finish(compiler, td_term_begin(run_not, (Expr *) expr, args));
	return td_compile_junction(compiler, (Expr *) expr, expr->boolop == OR_EXPR, args);
}

/* The variant is a BoolTestType; IS NULL of any type is IS UNKNOWN. */
static const TdVector *
run_test(TdTerm *term, const TdFrame *frame)
{
	const TdVector *arg = td_term_eval(term->args[0], frame);
	BoolTestType test = term->variant;
	const bool *flags;

	if (test == IS_UNKNOWN || test == IS_NOT_UNKNOWN)
		flags = arg->nulls != NULL ? arg->nulls : td_all_false;
	else
		flags = td_flags_where(arg, test == IS_TRUE || test == IS_NOT_TRUE, frame->arena);
	if (test == IS_NOT_TRUE || test == IS_NOT_FALSE || test == IS_NOT_UNKNOWN)
		flags = td_flags_not(flags, frame->count, frame->arena);
	return bool_vector(flags, frame);
}

static TdTerm *
compile_test(TdCompiler *compiler, Expr *expr, Expr *arg, BoolTestType test)
{
	TdTerm *term = td_term_begin(run_test, expr, list_make1(td_compile(compiler, arg)));

	term->variant = test;
	return td_term_finish(compiler, term);
}

TdTerm *
td_compile_null_test(TdCompiler *compiler, NullTest *expr)
{
	if (expr->argisrow)
		return NULL;
	return compile_test(compiler, (Expr *) expr, expr->arg,
						expr->nulltesttype == IS_NULL ? IS_UNKNOWN : IS_NOT_UNKNOWN);
}

TdTerm *
td_compile_boolean_test(TdCompiler *compiler, BooleanTest *expr)
{
	return compile_test(compiler, (Expr *) expr, expr->arg, expr->booltesttype);
}

/* The arguments of this and of NULLIF are the two operands and their equality. */
static const TdVector *
run_distinct(TdTerm *term, const TdFrame *frame)
{
	const TdVector *a = td_term_eval(term->args[0], frame);
	const TdVector *b = td_term_eval(term->args[1], frame);
	const TdVector *equal = td_vector_flatten(td_term_eval(term->args[2], frame), frame->arena);
	bool *values = td_arena_array(frame->arena, bool, frame->count);
	bool *nulls = td_arena_array(frame->arena, bool, frame->count);
	TdVector *result = bool_vector(values, frame);
	bool has_nulls = false;

	for (int i = 0; i < frame->count; i++)
	{
		int null_operands = td_vector_is_null(a, i) + td_vector_is_null(b, i);

		values[i] = null_operands == 0 ? !equal->bools[i] : null_operands == 1;
		nulls[i] = null_operands == 0 && td_vector_is_null(equal, i);
		has_nulls |= nulls[i];
	}
	result->nulls = has_nulls ? nulls : NULL;
	return result;
}

static const TdVector *
run_null_if(TdTerm *term, const TdFrame *frame)
{
	const TdVector *value = td_term_eval(term->args[0], frame);
	const TdVector *equal = td_term_eval(term->args[2], frame);

	return td_vector_add_nulls(value, td_flags_where(equal, true, frame->arena), frame->arena);
}

TdTerm *
td_compile_distinct(TdCompiler *compiler, OpExpr *expr)
{
	Expr *equality = make_opclause(expr->opno, BOOLOID, false, linitial(expr->args),
								   lsecond(expr->args), InvalidOid, expr->inputcollid);
	List *args;
	TdTerm *term;

	if (!op_strict(expr->opno))
		return NULL;
	args = td_compile_list(compiler, expr->args);
	args = lappend(args, td_compile_operator(compiler, (OpExpr *) equality, args));
	term = td_term_begin(IsA(expr, NullIfExpr) ? run_null_if : run_distinct, (Expr *) expr, args);
	return term->is_volatile ? NULL : td_term_finish(compiler, term);
}
