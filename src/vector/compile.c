/*
 * From an Expr tree to a graph of terms.  A node without a term of its own goes to core's
 * interpreter, with everything under it, one row at a time.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"

#include "src/vector/expr.h"
#include "src/vector/term.h"

#define BUCKETS 256

struct TdCompiler
{
	TdTerm *case_value;
	TdTerm *buckets[BUCKETS];
};

/* The arguments of an interpreted term are its columns, then perhaps the value of a CASE. */
typedef struct Interpreter
{
	ExprState *state;
	ExprContext *context;
	List *vars;
	bool uses_case_value;
} Interpreter;

static bool
has_unsupported_node(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			return ((Var *) node)->varattno == InvalidAttrNumber;
		case T_FuncExpr:
			if (((FuncExpr *) node)->funcretset)
				return true;
			break;
		case T_OpExpr:
			if (((OpExpr *) node)->opretset)
				return true;
			break;
		case T_Aggref:
		case T_GroupingFunc:
		case T_WindowFunc:
		case T_SubLink:
		case T_SubPlan:
		case T_AlternativeSubPlan:
		case T_CurrentOfExpr:
		case T_NextValueExpr:
		case T_PlaceHolderVar:
			return true;
		default:
			break;
	}
	return expression_tree_walker(node, has_unsupported_node, context);
}

bool
td_expr_supported(Node *expr)
{
	return !has_unsupported_node(expr, NULL);
}

TdCompiler *
td_compiler_create(void)
{
	return palloc0(sizeof(TdCompiler));
}

TdTerm *
td_compiler_set_case_value(TdCompiler *compiler, TdTerm *value)
{
	TdTerm *previous = compiler->case_value;

	compiler->case_value = value;
	return previous;
}

TdTerm *
td_term_begin(TdTermRun run, Expr *expr, List *args)
{
	TdTerm *term = palloc0(sizeof(TdTerm));
	ListCell *cell;

	term->run = run;
	term->expr = expr;
	term->home = CurrentMemoryContext;
	term->column = TD_NO_COLUMN;
	td_type_init(&term->type, exprType((Node *) expr), exprTypmod((Node *) expr));
	term->args = palloc(list_length(args) * sizeof(TdTerm *));
	foreach(cell, args)
	{
		TdTerm *arg = lfirst(cell);

		term->args[term->arg_count++] = arg;
		term->is_volatile |= arg->is_volatile;
		term->can_fail |= arg->can_fail;
		if (!td_term_is_constant(arg))
			term->cost += arg->cost;
		if (arg->column == TD_NO_COLUMN || arg->column == term->column)
			continue;
		term->column = term->column == TD_NO_COLUMN ? arg->column : TD_MANY_COLUMNS;
		term->column_term = arg->column_term;
	}
	return term;
}

static uint32
hash_term(const TdTerm *term)
{
	uint32 hash = hash_combine(murmurhash32(term->function), term->variant);

	for (int i = 0; i < term->arg_count; i++)
		hash = hash_combine(murmurhash32(hash), term->args[i]->hash);
	if (term->run == td_term_run_constant && !((Const *) term->expr)->constisnull)
	{
		const Const *constant = (Const *) term->expr;

		hash ^= datum_image_hash(constant->constvalue, constant->constbyval, constant->constlen);
	}
	return murmurhash32(hash);
}

static bool
same_term(const TdTerm *a, const TdTerm *b)
{
	if (a->hash != b->hash || a->run != b->run || a->variant != b->variant ||
		a->function != b->function || a->collation != b->collation || a->type.oid != b->type.oid ||
		a->type.typmod != b->type.typmod || a->arg_count != b->arg_count ||
		memcmp(a->args, b->args, a->arg_count * sizeof(TdTerm *)) != 0)
		return false;
	return !a->compares_expr || equal(a->expr, b->expr);
}

TdTerm *
td_term_finish(TdCompiler *compiler, TdTerm *term)
{
	TdTerm **bucket;

	term->hash = hash_term(term);
	if (term->is_volatile)
		return term;
	bucket = &compiler->buckets[term->hash % BUCKETS];
	for (TdTerm *other = *bucket; other != NULL; other = other->next_in_bucket)
		if (same_term(term, other))
			return other;
	term->next_in_bucket = *bucket;
	*bucket = term;
	return term;
}

static TdTerm *
compile_column(TdCompiler *compiler, Var *var)
{
	TdTerm *term = td_term_begin(td_term_run_column, (Expr *) var, NIL);

	if (var->varattno <= 0)
		elog(ERROR, "a vectorized expression refers to column %d", var->varattno);
	term->variant = term->column = var->varattno - 1;
	term->column_term = term;
	return td_term_finish(compiler, term);
}

static TdTerm *
compile_constant(TdCompiler *compiler, Expr *expr)
{
	TdTerm *term = td_term_begin(td_term_run_constant, expr, NIL);

	term->compares_expr = true;
	return td_term_finish(compiler, term);
}

static const TdVector *
run_interpreter(TdTerm *term, const TdFrame *frame)
{
	const Interpreter *interpreter = term->state;
	ExprContext *context = interpreter->context;
	TupleTableSlot *slot = context->ecxt_scantuple;
	TdArena *arena = frame->arena;
	const TdVector **args = td_arena_array(arena, const TdVector *, term->arg_count);
	const Datum **inputs = td_arena_array(arena, const Datum *, term->arg_count);
	Datum *results = td_arena_array(arena, Datum, frame->count);
	bool *nulls = td_arena_array(arena, bool, frame->count);

	for (int a = 0; a < term->arg_count; a++)
	{
		args[a] = td_term_eval(term->args[a], frame);
		inputs[a] = td_vector_to_datums(&term->args[a]->type, args[a], arena);
	}
	for (int i = 0; i < frame->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		for (int a = 0; a < term->arg_count; a++)
		{
			slot->tts_values[a] = context->caseValue_datum = inputs[a][i];
			slot->tts_isnull[a] = context->caseValue_isNull = td_vector_is_null(args[a], i);
		}
		results[i] = ExecEvalExprSwitchContext(interpreter->state, context, &nulls[i]);
		if (!nulls[i])
			results[i] = td_term_keep_datum(term, results[i], arena);
	}
	return td_vector_from_datums(&term->type, results, nulls, frame->count, arena);
}

/* Points each Var at its place in the interpreter's slot. */
static Node *
renumber_vars(Node *node, void *context)
{
	Interpreter *interpreter = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
	{
		const Var *var = (Var *) node;
		int position = 0;

		while (position < list_length(interpreter->vars) &&
			   list_nth_node(Var, interpreter->vars, position)->varattno != var->varattno)
			position++;
		if (position == list_length(interpreter->vars))
			interpreter->vars = lappend(interpreter->vars, node);
		return (Node *) makeVar(1, (AttrNumber) (position + 1), var->vartype, var->vartypmod,
								var->varcollid, 0);
	}
	if (IsA(node, Param))
		elog(ERROR, "a vectorized expression holds a parameter");
	interpreter->uses_case_value |= IsA(node, CaseTestExpr);
	return expression_tree_mutator(node, renumber_vars, context);
}

static TdTerm *
compile_interpreted(TdCompiler *compiler, Expr *expr)
{
	Interpreter *interpreter = palloc0(sizeof(Interpreter));
	Node *renumbered = renumber_vars((Node *) expr, interpreter);
	List *args = td_compile_list(compiler, interpreter->vars);
	List *shape = list_copy(interpreter->vars);
	TdTerm *term;

	if (interpreter->uses_case_value && compiler->case_value != NULL)
	{
		args = lappend(args, compiler->case_value);
		shape = lappend(shape, compiler->case_value->expr);
	}
	fix_opfuncids(renumbered);
	interpreter->state = ExecInitExpr((Expr *) renumbered, NULL);
	interpreter->context = CreateStandaloneExprContext();
	interpreter->context->ecxt_scantuple = ExecStoreAllNullTuple(
		MakeSingleTupleTableSlot(ExecTypeFromExprList(shape), &TTSOpsVirtual));

	term = td_term_begin(run_interpreter, expr, args);
	term->state = interpreter;
	term->compares_expr = true;
	term->is_volatile |= contain_volatile_functions(renumbered);
	term->can_fail = true;
	term->cost += 2 * TD_COST_FMGR;
	return td_term_finish(compiler, term);
}

/* A change of label costs nothing if the vector stays the same. */
static TdTerm *
compile_relabel(TdCompiler *compiler, RelabelType *expr)
{
	TdType from;
	TdType to;

	td_type_init(&from, exprType((Node *) expr->arg), -1);
	td_type_init(&to, expr->resulttype, -1);
	if (from.kind != to.kind || (from.kind != TD_KIND_TEXT && from.oid != to.oid))
		return NULL;
	return td_compile(compiler, expr->arg);
}

List *
td_compile_list(TdCompiler *compiler, List *exprs)
{
	List *terms = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		terms = lappend(terms, td_compile(compiler, lfirst(cell)));
	return terms;
}

/* NULL for what only core can evaluate. */
static TdTerm *
compile_node(TdCompiler *compiler, Expr *expr)
{
	switch (nodeTag(expr))
	{
		case T_Var:
			return compile_column(compiler, (Var *) expr);
		case T_Const:
			return compile_constant(compiler, expr);
		case T_CaseTestExpr:
			return compiler->case_value;
		case T_RelabelType:
			return compile_relabel(compiler, (RelabelType *) expr);
		case T_CollateExpr:
			return td_compile(compiler, ((CollateExpr *) expr)->arg);
		case T_FuncExpr:
			return td_compile_function(compiler, (FuncExpr *) expr);
		case T_OpExpr:
			return td_compile_operator(compiler, (OpExpr *) expr,
									   td_compile_list(compiler, ((OpExpr *) expr)->args));
		case T_DistinctExpr:
		case T_NullIfExpr:
			return td_compile_distinct(compiler, (OpExpr *) expr);
		case T_ScalarArrayOpExpr:
			return td_compile_in_list(compiler, (ScalarArrayOpExpr *) expr);
		case T_BoolExpr:
			return td_compile_bool(compiler, (BoolExpr *) expr);
		case T_NullTest:
			return td_compile_null_test(compiler, (NullTest *) expr);
		case T_BooleanTest:
			return td_compile_boolean_test(compiler, (BooleanTest *) expr);
		case T_CaseExpr:
			return td_compile_case(compiler, (CaseExpr *) expr);
		case T_CoalesceExpr:
			return td_compile_coalesce(compiler, (CoalesceExpr *) expr);
		case T_MinMaxExpr:
			return td_compile_min_max(compiler, (MinMaxExpr *) expr);
		default:
			return NULL;
	}
}

TdTerm *
td_compile(TdCompiler *compiler, Expr *expr)
{
	TdTerm *term;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	term = compile_node(compiler, expr);
	return term != NULL ? term : compile_interpreted(compiler, expr);
}
