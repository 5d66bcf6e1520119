/*
 * x IN (constants), and ANY or ALL of another operator over a constant array.
 *
 * A short list becomes the OR or AND of its comparisons, and a long IN list a hash set.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "src/vector/expr.h"
#include "src/vector/key.h"
#include "src/vector/sieve.h"
#include "src/vector/term.h"

/* Longer lists are hashed if they can be. */
#define SHORT_LIST 6

/* Longer lists that cannot be hashed go to core, which needs no memory for each element. */
#define LONGEST_EXPANDED_LIST 256

typedef struct ValueSet
{
	TdKeyOps *key;
	bool has_null;
	uint64 mask;
	uint64 *hashes; /* with the low bit set; zero for a free slot */
	char *cells;
	TdSieve *bitmap; /* the same values, if they are integers that lie close together */
} ValueSet;

/* The slot that holds the value, or the free one where it would go. */
static inline uint64
find_slot(const ValueSet *set, uint64 hash, const void *cell)
{
	Size size = set->key->type.cell_size;
	uint64 slot = (hash >> 32) & set->mask;

	while (set->hashes[slot] != 0 && (set->hashes[slot] != (hash | 1) ||
									  !td_key_equal(set->key, set->cells + slot * size, cell)))
		slot = (slot + 1) & set->mask;
	return slot;
}

static TdSieve *
build_bitmap(const ValueSet *set)
{
	const int64 *words = (const int64 *) set->cells;
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;

	for (uint64 slot = 0; slot <= set->mask; slot++)
		if (set->hashes[slot] != 0)
		{
			min = Min(min, words[slot]);
			max = Max(max, words[slot]);
		}

	TdSieve *bitmap = palloc(td_sieve_size(0, min, max));

	td_sieve_init(bitmap, 0, min, max);
	for (uint64 slot = 0; slot <= set->mask; slot++)
		if (set->hashes[slot] != 0)
			td_sieve_add(bitmap, &words[slot], NULL, 1);
	return bitmap->exact ? bitmap : NULL;
}

static ValueSet *
build_set(TdKeyOps *key, const TdType *element_type, List *elements)
{
	ValueSet *set = palloc0(sizeof(ValueSet));
	Size size = key->type.cell_size;
	uint64 slots = pg_nextpower2_64(Max((uint64) list_length(elements) * 4, 256));
	TdArena *arena = td_arena_create();
	ListCell *item;

	set->key = key;
	set->mask = slots - 1;
	set->hashes = palloc_extended(slots * sizeof(uint64), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	set->cells = palloc_extended(slots * size, MCXT_ALLOC_HUGE);
	foreach(item, elements)
	{
		const Const *element = lfirst(item);
		const TdVector *vector;
		uint64 hash;
		uint64 slot;
		TdText cell;

		CHECK_FOR_INTERRUPTS();
		set->has_null |= element->constisnull;
		if (element->constisnull)
			continue;
		td_arena_reset(arena);
		vector = td_vector_constant(element_type, element->constvalue, false, 1, arena);
		td_key_hash(key, vector, false, &hash, arena);
		td_cell_from_datum(element_type, element->constvalue, &cell);
		slot = find_slot(set, hash, &cell);
		set->hashes[slot] = hash | 1;
		memcpy(set->cells + slot * size, &cell, size);
	}
	if (key->integer)
		set->bitmap = build_bitmap(set);
	return set;
}

/* The flags of null rows are arbitrary. */
static const bool *
find_values(const ValueSet *set, const TdVector *values, TdArena *arena)
{
	const char *cells = td_cells_from_vector(&set->key->type, values, arena);
	Size size = set->key->type.cell_size;

	if (set->bitmap != NULL)
		return td_sieve_flags(set->bitmap, (const int64 *) cells, values->count, arena);

	uint64 *hashes = td_arena_array(arena, uint64, values->count);
	bool *found = td_arena_array(arena, bool, values->count);

	td_key_hash(set->key, values, false, hashes, arena);
	for (int i = 0; i < values->count; i++)
		found[i] = !td_vector_is_null(values, i) &&
				   set->hashes[find_slot(set, hashes[i], cells + i * size)];
	return found;
}

/* The variant is true for IN and false for NOT IN. */
static const TdVector *
run_set(TdTerm *term, const TdFrame *frame)
{
	const ValueSet *set = term->state;
	TdArena *arena = frame->arena;
	const TdVector *arg = td_term_eval(term->args[0], frame);
	const bool *found = find_values(set, arg, arena);
	const bool *missing = td_flags_not(found, frame->count, arena);
	TdVector *result =
		td_vector_wrap(TD_KIND_BOOL, term->variant ? found : missing, frame->count, arena);

	result->nulls = td_flags_or(arg->nulls, set->has_null ? missing : NULL, frame->count, arena);
	return result;
}

static TdTerm *
compile_set(TdCompiler *compiler, ScalarArrayOpExpr *expr, TdTerm *left, List *elements)
{
	Oid equality = expr->useOr ? expr->opno : get_negator(expr->opno);
	Oid element_oid = linitial_node(Const, elements)->consttype;
	TdComparison comparison;
	TdType element_type;
	TdTerm *term;

	td_type_init(&element_type, element_oid, -1);
	if (!OidIsValid(equality))
		return NULL;
	if (!td_comparison_find(equality, expr->inputcollid, &comparison))
	{
		if (left->type.oid != element_type.oid ||
			!td_key_supported(equality, element_oid, element_oid))
			return NULL;
	}
	else if (comparison.op != TD_COMPARE_EQ || !comparison.direct)
		return NULL;
	td_check_function_access(get_opcode(expr->opno));
	term = td_term_begin(run_set, (Expr *) expr, list_make1(left));
	term->variant = expr->useOr;
	term->compares_expr = true;
	term->cost += TD_COST_TEXT;
	term->can_fail |= element_type.kind == TD_KIND_DATUM;
	term->state = build_set(td_key_create(equality, expr->inputcollid, &left->type, &element_type),
							&element_type, elements);
	return td_term_finish(compiler, term);
}

List *
td_expr_array_elements(const Const *array)
{
	ArrayType *values = DatumGetArrayTypeP(array->constvalue);
	List *elements = NIL;
	int16 length;
	bool by_value;
	char align;
	Datum *datums;
	bool *nulls;
	int count;

	get_typlenbyvalalign(ARR_ELEMTYPE(values), &length, &by_value, &align);
	deconstruct_array(values, ARR_ELEMTYPE(values), length, by_value, align, &datums, &nulls,
					  &count);
	for (int i = 0; i < count; i++)
		elements = lappend(elements, makeConst(ARR_ELEMTYPE(values), -1, array->constcollid, length,
											   datums[i], nulls[i], by_value));
	return elements;
}

/* The state is the same test, of a lone column and the array's value. */
static const TdVector *
run_computed_list(TdTerm *term, const TdFrame *frame)
{
	TdBatch *batch = td_batch_create(1, frame->count, frame->arena);

	batch->columns[0] = td_term_eval(term->args[0], frame);
	if (term->state == NULL)
	{
		const TdVector *value = td_term_eval(term->args[1], frame);
		MemoryContext caller = MemoryContextSwitchTo(term->home);
		ScalarArrayOpExpr *expr = copyObjectImpl(term->expr);
		Node *left = linitial(expr->args);
		Const *array =
			makeNullConst(term->args[1]->type.oid, -1, exprCollation(lsecond(expr->args)));

		array->constisnull = td_vector_is_null(value, 0);
		array->constvalue = value->datums[0];
		expr->args = list_make2(makeVar(1, 1, exprType(left), -1, exprCollation(left), 0), array);
		term->state = td_compile(td_compiler_create(), (Expr *) expr);
		MemoryContextSwitchTo(caller);
	}

	TdFrame alone = td_frame_begin(batch, frame->arena);

	return td_term_eval(term->state, &alone);
}

/* An array that is the same for all rows, but may not be computed until a row needs it. */
static TdTerm *
compile_computed_list(TdCompiler *compiler, ScalarArrayOpExpr *expr)
{
	List *args = td_compile_list(compiler, expr->args);

	if (!td_term_is_constant(lsecond(args)))
		return NULL;
	td_check_function_access(get_opcode(expr->opno));

	TdTerm *term = td_term_begin(run_computed_list, (Expr *) expr, args);

	term->compares_expr = true;
	term->can_fail = true;
	term->is_volatile |= op_volatile(expr->opno) == PROVOLATILE_VOLATILE;
	term->cost += TD_COST_TEXT;
	return td_term_finish(compiler, term);
}

TdTerm *
td_compile_in_list(TdCompiler *compiler, ScalarArrayOpExpr *expr)
{
	const Const *array = lsecond(expr->args);
	List *tests = NIL;
	List *elements;
	ListCell *item;
	TdTerm *left;
	TdTerm *set;

	if (!IsA(array, Const))
		return compile_computed_list(compiler, expr);
	if (array->constisnull || !op_strict(expr->opno))
		return NULL;
	elements = td_expr_array_elements(array);
	left = td_compile(compiler, linitial(expr->args));
	if (elements == NIL || left->is_volatile)
		return NULL;
	set = list_length(elements) > SHORT_LIST ? compile_set(compiler, expr, left, elements) : NULL;
	if (set != NULL || list_length(elements) > LONGEST_EXPANDED_LIST)
		return set;
	foreach(item, elements)
	{
		Expr *test = make_opclause(expr->opno, BOOLOID, false, linitial(expr->args), lfirst(item),
								   InvalidOid, expr->inputcollid);

		tests = lappend(tests,
						td_compile_operator(compiler, (OpExpr *) test,
											list_make2(left, td_compile(compiler, lfirst(item)))));
	}
	return td_compile_junction(compiler, (Expr *) expr, expr->useOr, tests);
}
