/*
 * Expressions that pick one of several values: CASE, COALESCE, GREATEST and LEAST.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "src/codec/simd.h"
#include "src/vector/key.h"
#include "src/vector/term.h"

/* Up to this cost, and this many arguments, computing every branch for every row is quickest. */
#define EAGER_COST 24
#define EAGER_ARGS 17

/* The rows of a frame, as they are handed out among the branches of a conditional. */
typedef struct Branches
{
	const TdFrame *frame;
	TdFrame open;			/* the rows that no branch has taken */
	const TdRow *open_rows; /* their numbers in the frame; NULL while it is all of them */
	int count;
	const TdVector **parts;
	const TdRow **rows;
} Branches;

/* The results of a CASE that chooses among constant strings, as a dictionary. */
typedef struct Labels
{
	uint64 dictionary_id;
	TdText *texts;
	bool *nulls;
	bool has_nulls;
	int count;
} Labels;

static Branches
begin_branches(const TdFrame *frame, int most)
{
	return (Branches){.frame = frame,
					  .open = *frame,
					  .parts = td_arena_array(frame->arena, const TdVector *, most),
					  .rows = td_arena_array(frame->arena, const TdRow *, most)};
}

/* The numbers in the whole frame of those open rows that are flagged. */
static int
list_open_rows(const Branches *branches, const bool *flags, const TdRow **rows)
{
	TdArena *arena = branches->frame->arena;
	TdRow *found = td_arena_array(arena, TdRow, branches->open.count + 8);
	int count = td_rows_from_flags(flags, branches->open.count, found);

	*rows = branches->open_rows == NULL
				? found
				: td_values_take(branches->open_rows, sizeof(TdRow), found, count, arena);
	return count;
}

/* Closes the open rows that are not flagged. */
static void
keep_open(Branches *branches, const bool *flags)
{
	const TdRow *rows;
	int count = list_open_rows(branches, flags, &rows);

	branches->open_rows = rows;
	branches->open = td_frame_narrow(branches->frame, rows, count);
}

static void
add_part(Branches *branches, const TdVector *part, const TdRow *rows)
{
	branches->parts[branches->count] = part;
	branches->rows[branches->count++] = rows;
}

static const TdVector *
merge_branches(const TdTerm *term, const Branches *branches)
{
	if (branches->count == 1)
		return branches->parts[0];
	return td_vector_merge(&term->type, branches->parts, branches->rows, branches->count,
						   branches->frame->count, branches->frame->arena);
}

static const TdVector *
label_vector(const Labels *labels, const TdRow *codes, const TdFrame *frame)
{
	TdVector *result = td_vector_wrap(TD_KIND_TEXT, labels->texts, frame->count, frame->arena);

	result->form = TD_FORM_DICTIONARY;
	result->codes = codes;
	result->entries = labels->count;
	result->entry_nulls = labels->nulls;
	result->dictionary_id = labels->dictionary_id;
	if (labels->has_nulls)
		result->nulls = td_values_take(labels->nulls, 1, codes, frame->count, frame->arena);
	return result;
}

static void
set_label(Labels *labels, int arm, const TdVector *constant)
{
	labels->texts[arm] = constant->texts[0];
	labels->nulls[arm] = constant->nulls != NULL;
	labels->has_nulls |= labels->nulls[arm];
}

static const TdVector *
merge_labels(Labels *labels, const Branches *branches, const int *arms)
{
	TdRow *codes = td_arena_array(branches->frame->arena, TdRow, branches->frame->count);

	for (int p = 0; p < branches->count; p++)
	{
		set_label(labels, arms[p], branches->parts[p]);
		for (int i = 0; i < branches->parts[p]->count; i++)
			codes[branches->rows[p][i]] = arms[p];
	}
	return label_vector(labels, codes, branches->frame);
}

TD_KERNEL static void
choose_code(const uint8 *restrict flags, TdRow code, int count, TdRow *restrict codes)
{
	for (int i = 0; i < count; i++)
		codes[i] = flags[i] ? code : codes[i];
}

/* Whether the arguments after the first, which every row needs, may as well run for all rows. */
static bool
is_eager(const TdTerm *term)
{
	double cost = 0;

	if (term->arg_count > EAGER_ARGS)
		return false;
	for (int a = 1; a < term->arg_count; a++)
	{
		if (term->args[a]->can_fail)
			return false;
		cost += term->args[a]->cost;
	}
	return cost <= EAGER_COST;
}

static bool
can_blend(const TdTerm *term)
{
	return term->type.kind == TD_KIND_INT || term->type.kind == TD_KIND_DECIMAL ||
		   term->type.kind == TD_KIND_FLOAT;
}

/* From the default to the first arm, each takes the rows of its condition from those after it. */
static const TdVector *
blend_case(TdTerm *term, const TdFrame *frame)
{
	Labels *labels = term->state;
	const TdVector *result = td_term_eval(term->args[term->arg_count - 1], frame);
	TdRow *codes = labels != NULL ? td_arena_array(frame->arena, TdRow, frame->count) : NULL;

	if (labels != NULL)
	{
		set_label(labels, labels->count - 1, result);
		choose_code((const uint8 *) td_all_true, labels->count - 1, frame->count, codes);
	}
	for (int a = term->arg_count - 3; a >= 0 && result != NULL; a -= 2)
	{
		const bool *chosen = td_flags_where(td_term_eval(term->args[a], frame), true, frame->arena);
		const TdVector *value = td_term_eval(term->args[a + 1], frame);

		if (labels == NULL)
			result = td_vector_blend(chosen, value, result, frame->arena);
		else
		{
			set_label(labels, a / 2, value);
			choose_code((const uint8 *) chosen, a / 2, frame->count, codes);
		}
	}
	return labels != NULL ? label_vector(labels, codes, frame) : result;
}

static const TdVector *
branch_case(TdTerm *term, const TdFrame *frame)
{
	TdArena *arena = frame->arena;
	int arm_count = term->arg_count / 2 + 1;
	int most = Min(arm_count, frame->count);
	Branches branches = begin_branches(frame, most);
	int *arms = td_arena_array(arena, int, most);

	for (int arm = 0; branches.open.count > 0; arm++)
	{
		bool is_default = arm == arm_count - 1;
		TdTerm *const *pair = &term->args[(Size) arm * 2];
		const bool *chosen =
			is_default ? td_all_true
					   : td_flags_where(td_term_eval(pair[0], &branches.open), true, arena);
		const TdRow *rows;
		TdFrame taken;
		int count;

		if (memchr(chosen, true, branches.open.count) == NULL)
			continue;
		count = list_open_rows(&branches, chosen, &rows);
		taken = td_frame_narrow(frame, rows, count);
		arms[branches.count] = arm;
		add_part(&branches, td_term_eval(pair[is_default ? 0 : 1], &taken), rows);
		if (count == branches.open.count)
			break;
		keep_open(&branches, td_flags_not(chosen, branches.open.count, arena));
	}
	if (term->state != NULL)
		return merge_labels(term->state, &branches, arms);
	return merge_branches(term, &branches);
}

/* The arguments are each condition and its result, then the default.  The variant: is it eager? */
static const TdVector *
run_case(TdTerm *term, const TdFrame *frame)
{
	const TdVector *result = term->variant ? blend_case(term, frame) : NULL;

	return result != NULL ? result : branch_case(term, frame);
}

static Labels *
make_labels(int entries)
{
	Labels *labels = palloc0(sizeof(Labels));

	labels->count = entries;
	labels->dictionary_id = td_vector_new_dictionary_id();
	labels->texts = palloc0(entries * sizeof(TdText));
	labels->nulls = palloc0(entries * sizeof(bool));
	return labels;
}

TdTerm *
td_compile_case(TdCompiler *compiler, CaseExpr *expr)
{
	TdTerm *value = expr->arg != NULL ? td_compile(compiler, expr->arg) : NULL;
	bool constant_results = list_length(expr->args) < PG_UINT16_MAX;
	List *args = NIL;
	ListCell *cell;
	TdTerm *term;

	if (value != NULL && value->is_volatile)
		return NULL;
	foreach(cell, expr->args)
	{
		const CaseWhen *when = lfirst_node(CaseWhen, cell);
		TdTerm *outer = value != NULL ? td_compiler_set_case_value(compiler, value) : NULL;

		args = lappend(args, td_compile(compiler, when->expr));
		if (value != NULL)
			td_compiler_set_case_value(compiler, outer);
		args = lappend(args, td_compile(compiler, when->result));
		constant_results &= td_term_is_constant(llast(args));
	}
	args = lappend(args, td_compile(compiler, expr->defresult));
	constant_results &= td_term_is_constant(llast(args));

	term = td_term_begin(run_case, (Expr *) expr, args);
	term->cost += 3;
	if (constant_results && term->type.kind == TD_KIND_TEXT)
		term->state = make_labels(list_length(expr->args) + 1);
	term->variant =
		(term->state != NULL || can_blend(term)) && is_eager(term) && !term->is_volatile;
	return td_term_finish(compiler, term);
}

static const TdVector *
branch_coalesce(TdTerm *term, const TdFrame *frame)
{
	TdArena *arena = frame->arena;
	Branches branches = begin_branches(frame, term->arg_count);

	for (int a = 0;; a++)
	{
		const TdVector *value = td_term_eval(term->args[a], &branches.open);
		TdRow *present;
		const TdRow *rows;
		const bool *flags;
		int count;

		if (a == term->arg_count - 1 || value->nulls == NULL ||
			memchr(value->nulls, true, value->count) == NULL)
		{
			add_part(&branches, value, branches.open_rows);
			return merge_branches(term, &branches);
		}
		flags = td_flags_not(value->nulls, value->count, arena);
		present = td_arena_array(arena, TdRow, value->count + 8);
		count = td_rows_from_flags(flags, value->count, present);
		if (count > 0)
		{
			TdVector *part = td_vector_copy(value, arena);

			part->nulls = NULL;
			list_open_rows(&branches, flags, &rows);
			add_part(&branches, td_vector_take(part, present, count, arena), rows);
			keep_open(&branches, value->nulls);
		}
	}
}

/* The variant says whether it is eager. */
static const TdVector *
run_coalesce(TdTerm *term, const TdFrame *frame)
{
	const TdVector *result = term->variant ? td_term_eval(term->args[0], frame) : NULL;

	for (int a = 1; a < term->arg_count && result != NULL && result->nulls != NULL; a++)
	{
		const TdVector *next = td_term_eval(term->args[a], frame);
		TdVector *present = td_vector_copy(result, frame->arena);

		/* A constant here is null, and its scale must not count. */
		if (result->form == TD_FORM_CONSTANT)
			result = next;
		else
		{
			present->nulls = NULL;
			result = td_vector_blend(result->nulls, next, present, frame->arena);
		}
	}
	return result != NULL ? result : branch_coalesce(term, frame);
}

TdTerm *
td_compile_coalesce(TdCompiler *compiler, CoalesceExpr *expr)
{
	TdTerm *term =
		td_term_begin(run_coalesce, (Expr *) expr, td_compile_list(compiler, expr->args));

	term->variant = can_blend(term) && is_eager(term) && !term->is_volatile;
	term->cost += 3;
	return td_term_finish(compiler, term);
}

TD_KERNEL static const bool *
flag_winners(const TdVector *challenger, const TdVector *best, bool greatest, TdArena *arena)
{
	uint8 *restrict wins = td_arena_alloc(arena, best->count);

	TD_FOR_PAIRS(int64, greatest ? challenger : best, greatest ? best : challenger, best->count,
				 wins[i] = a > b);
	return (const bool *) wins;
}

/* NULL unless the arguments are integers, or decimals of one scale, and have no nulls. */
static const TdVector *
blend_min_max(TdTerm *term, const TdFrame *frame)
{
	const TdVector *best = NULL;

	for (int a = 0; a < term->arg_count; a++)
	{
		const TdVector *arg = td_vector_flatten(td_term_eval(term->args[a], frame), frame->arena);

		if ((arg->kind != TD_KIND_INT && arg->kind != TD_KIND_DECIMAL) || arg->nulls != NULL ||
			(best != NULL && best->scale != arg->scale))
			return NULL;
		best = best == NULL ? arg
							: td_vector_blend(flag_winners(arg, best, term->variant == IS_GREATEST,
														   frame->arena),
											  arg, best, frame->arena);
	}
	return best;
}

/* The state is the order in which the wanted value comes first.  Of equal values the first wins. */
static const TdVector *
run_min_max(TdTerm *term, const TdFrame *frame)
{
	const TdVector *blended = blend_min_max(term, frame);

	if (blended != NULL)
		return blended;

	const TdOrder *order = term->state;
	Size size = term->type.cell_size;
	char *best = memset(td_arena_alloc(frame->arena, size * frame->count), 0, size * frame->count);
	bool *nulls = memset(td_arena_alloc(frame->arena, frame->count), true, frame->count);

	for (int a = 0; a < term->arg_count; a++)
	{
		const TdVector *arg = td_term_eval(term->args[a], frame);
		const char *cells = td_cells_from_vector(&term->type, arg, frame->arena);

		for (int i = 0; i < frame->count; i++)
		{
			if (td_vector_is_null(arg, i))
				continue;
			if (nulls[i] || td_order_compare(order, cells + i * size, best + i * size) < 0)
			{
				((uint64 *) (best + i * size))[0] = ((const uint64 *) (cells + i * size))[0];
				((uint64 *) (best + (i + 1) * size))[-1] =
					((const uint64 *) (cells + (i + 1) * size))[-1];
			}
			nulls[i] = false;
		}
	}
	return td_cells_to_vector(&term->type, best, nulls, frame->count, frame->arena);
}

TdTerm *
td_compile_min_max(TdCompiler *compiler, MinMaxExpr *expr)
{
	TypeCacheEntry *type = lookup_type_cache(expr->minmaxtype, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	Oid ordering = expr->op == IS_LEAST ? type->lt_opr : type->gt_opr;
	TdComparison comparison;
	TdTerm *term;

	if (!OidIsValid(ordering) || !td_comparison_find(ordering, expr->inputcollid, &comparison))
		return NULL;
	term = td_term_begin(run_min_max, (Expr *) expr, td_compile_list(compiler, expr->args));
	term->variant = expr->op;
	term->collation = expr->inputcollid;
	term->state = td_order_create(ordering, expr->inputcollid, &term->type);
	term->cost += TD_COST_TEXT;
	return td_term_finish(compiler, term);
}
