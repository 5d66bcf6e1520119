/*
 * From conditions on a primary index to row hashes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/catalog/comparison.h"
#include "src/planner/rowscan_keys.h"

#define MAX_HASHES (1 << 20)

/* As core assumes of an array that it cannot see. */
#define UNKNOWN_ARRAY_LENGTH 10

typedef struct Operand
{
	int place;
	ExprState *value;
	bool is_array;
	TdHasher hasher;
} Operand;

struct TdKeyState
{
	int ncolumns;
	List *operands; /* in the order of their columns */
};

typedef struct Hashes
{
	uint64 *items;
	size_t count;
} Hashes;

/* The column under casts that keep its hash. */
static const Var *
hashed_column(Expr *expression)
{
	const FuncExpr *cast = (const FuncExpr *) td_comparison_strip(expression);

	if (IsA(cast, FuncExpr) && (cast->funcid == F_NUMERIC_INT2 || cast->funcid == F_NUMERIC_INT4 ||
								cast->funcid == F_NUMERIC_INT8 || cast->funcid == F_TEXT_BPCHAR))
		return hashed_column(linitial(cast->args));
	return IsA(cast, Var) ? (const Var *) cast : NULL;
}

static bool
is_key_column(const TdTable *table, int place, Index varno, Expr *expression)
{
	const Var *column = hashed_column(expression);

	return column && column->varno == (int) varno && column->varlevelsup == 0 &&
		   column->varattno == table->keys[place];
}

static Oid
value_type(const Expr *operand, bool is_array)
{
	Oid type = exprType((const Node *) operand);

	return getBaseType(is_array ? get_base_element_type(type) : type);
}

static bool
is_exact_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
}

/* Do a column and a value hash alike whenever the operator finds them equal? */
static bool
hashes_agree(const TdHasher *column, Expr *subject, Oid operator, Oid collation, Oid value)
{
	Oid type = getBaseType(hashed_column(subject)->vartype);
	TdHashKind kind = td_rowhash_hasher(value, collation).kind;
	TdComparison comparison;

	if (column->kind == TD_HASH_OPCLASS)
		return kind == TD_HASH_OPCLASS && type == value &&
			   collation == column->collation &&
			   operator== lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
	if (!td_comparison_describe(&comparison, subject, operator, collation) ||
		comparison.strategy != BTEqualStrategyNumber)
		return false;
	if (column->kind == TD_HASH_STRING || column->kind == TD_HASH_CSTRING)
		return (kind == TD_HASH_STRING || kind == TD_HASH_CSTRING) &&
			   td_rowhash_hasher(comparison.subject_type, collation).kind != TD_HASH_OPCLASS;
	if (column->kind == TD_HASH_FLOAT4 || column->kind == TD_HASH_FLOAT8)
		return kind == TD_HASH_FLOAT4 || kind == TD_HASH_FLOAT8;
	return type == value || (is_exact_number(type) && is_exact_number(value));
}

static bool
reads_table(Node *node, void *varno)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno == *(int *) varno && ((Var *) node)->varlevelsup == 0;
	if (IsA(node, SubLink) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
		IsA(node, PlaceHolderVar))
		return true;
	return expression_tree_walker(node, reads_table, varno);
}

/* Hashing the operand needs the comparison's collation, so the operand is labelled with it. */
static List *
one_operand(Expr *value, bool is_array, Oid collation, Index varno)
{
	if (reads_table((Node *) value, &varno) || contain_volatile_functions((Node *) value))
		return NIL;
	if (exprCollation((Node *) value) != collation)
		value = (Expr *) makeRelabelType(value, exprType((Node *) value), -1, collation,
										 COERCE_IMPLICIT_CAST);
	return list_make1(list_make2(value, makeBoolConst(is_array, false)));
}

static List *
match_operator(const TdTable *table, int place, Index varno, const OpExpr *clause)
{
	bool reversed;
	Expr *subject;
	Expr *value;

	if (list_length(clause->args) != 2)
		return NIL;
	reversed = !is_key_column(table, place, varno, linitial(clause->args));
	subject = list_nth(clause->args, reversed);
	value = list_nth(clause->args, !reversed);
	if ((reversed && !is_key_column(table, place, varno, subject)) ||
		!hashes_agree(&table->hashers[place], subject,
					  reversed ? get_commutator(clause->opno) : clause->opno, clause->inputcollid,
					  value_type(value, false)))
		return NIL;
	return one_operand(value, false, clause->inputcollid, varno);
}

static List *
match_boolean(const TdTable *table, int place, Index varno, const BoolExpr *clause)
{
	List *operands = NIL;
	ListCell *cell;

	if (clause->boolop == NOT_EXPR)
		return NIL;
	foreach(cell, clause->args)
	{
		List *arm = td_keys_match(table, place, varno, lfirst(cell));

		if ((arm == NIL) == (clause->boolop == OR_EXPR))
			return arm;
		operands = list_concat(operands, arm);
	}
	return operands;
}

List *
td_keys_match(const TdTable *table, int place, Index varno, Expr *clause)
{
	check_stack_depth();
	if (IsA(clause, OpExpr))
		return match_operator(table, place, varno, (const OpExpr *) clause);
	if (IsA(clause, BoolExpr))
		return match_boolean(table, place, varno, (const BoolExpr *) clause);
	if (IsA(clause, ScalarArrayOpExpr))
	{
		const ScalarArrayOpExpr *list = (const ScalarArrayOpExpr *) clause;

		if (list->useOr && is_key_column(table, place, varno, linitial(list->args)) &&
			hashes_agree(&table->hashers[place], linitial(list->args), list->opno,
						 list->inputcollid, value_type(lsecond(list->args), true)))
			return one_operand(lsecond(list->args), true, list->inputcollid, varno);
	}
	else if (IsA(clause, NullTest))
	{
		const NullTest *test = (const NullTest *) clause;

		/* NULL hashes as false does. */
		if (test->nulltesttype == IS_NULL && !test->argisrow &&
			is_key_column(table, place, varno, test->arg))
			return one_operand((Expr *) makeBoolConst(false, false), false, InvalidOid, varno);
	}
	return NIL;
}

static bool
is_array_operand(const List *operand)
{
	return DatumGetBool(lsecond_node(Const, operand)->constvalue);
}

static double
array_length(Expr *array)
{
	const Const *constant = (const Const *) td_comparison_strip(array);
	const ArrayType *values;

	if (IsA(constant, ArrayExpr))
		return list_length(((const ArrayExpr *) constant)->elements);
	if (!IsA(constant, Const))
		return UNKNOWN_ARRAY_LENGTH;
	if (constant->constisnull)
		return 0;
	values = DatumGetArrayTypeP(constant->constvalue);
	return ArrayGetNItems(ARR_NDIM(values), ARR_DIMS(values));
}

double
td_keys_count(const List *operands)
{
	double count = 0;
	ListCell *cell;

	foreach(cell, operands)
		count += is_array_operand(lfirst(cell)) ? array_length(linitial(lfirst(cell))) : 1;
	return Max(count, 1);
}

bool
td_keys_are_constant(const List *key)
{
	ListCell *column;
	ListCell *operand;

	foreach(column, key)
		foreach(operand, (List *) lfirst(column))
			if (!IsA(td_comparison_strip(linitial(lfirst(operand))), Const))
				return false;
	return true;
}

TdKeyState *
td_keys_begin(const List *key, PlanState *parent)
{
	TdKeyState *state = palloc0(sizeof(TdKeyState));

	state->ncolumns = list_length(key);
	for (int place = 0; place < state->ncolumns; place++)
	{
		ListCell *cell;

		foreach(cell, (List *) list_nth(key, place))
		{
			Operand *operand = palloc(sizeof(Operand));
			Expr *value = linitial(lfirst(cell));

			operand->place = place;
			operand->value = ExecInitExpr(value, parent);
			operand->is_array = is_array_operand(lfirst(cell));
			operand->hasher = td_rowhash_hasher(value_type(value, operand->is_array),
												exprCollation((Node *) value));
			state->operands = lappend(state->operands, operand);
		}
	}
	return state;
}

static void
add_operand(Hashes *hashes, const Operand *operand, ExprContext *econtext)
{
	bool isnull;
	Datum value = ExecEvalExpr(operand->value, econtext, &isnull);
	Datum *values = &value;
	bool *nulls = &isnull;
	int count = 1;

	if (operand->is_array && !isnull)
	{
		ArrayType *array = DatumGetArrayTypeP(value);
		const TypeCacheEntry *type = lookup_type_cache(ARR_ELEMTYPE(array), 0);

		deconstruct_array(array, type->type_id, type->typlen, type->typbyval, type->typalign,
						  &values, &nulls, &count);
	}
	hashes->items = repalloc_huge(hashes->items, (hashes->count + count) * sizeof(uint64));
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			hashes->items[hashes->count++] = td_rowhash_datum(&operand->hasher, values[i]);
}

static int
compare_hashes(const void *a, const void *b)
{
	uint32 left = *(const uint32 *) a;
	uint32 right = *(const uint32 *) b;

	return (left > right) - (left < right);
}

uint32 *
td_keys_hashes(const TdKeyState *state, ExprContext *econtext, int *count)
{
	Hashes sums = {palloc0(sizeof(uint64)), 1};
	int next = 0;
	uint32 *hashes;

	for (int place = 0; place < state->ncolumns; place++)
	{
		Hashes column = {palloc(sizeof(uint64)), 0};
		Hashes before = sums;

		while (next < list_length(state->operands) &&
			   ((Operand *) list_nth(state->operands, next))->place == place)
			add_operand(&column, list_nth(state->operands, next++), econtext);
		sums.count = before.count * column.count;
		if (sums.count > MAX_HASHES)
		{
			*count = -1;
			return NULL;
		}
		sums.items = palloc(sums.count * sizeof(uint64));
		for (size_t i = 0; i < sums.count; i++)
			sums.items[i] = before.items[i / column.count] + column.items[i % column.count];
	}
	hashes = palloc(sums.count * sizeof(uint32));
	for (size_t i = 0; i < sums.count; i++)
		hashes[i] = td_rowhash_finish(sums.items[i]);
	qsort(hashes, sums.count, sizeof(uint32), compare_hashes);
	*count = (int) qunique(hashes, sums.count, sizeof(uint32), compare_hashes);
	return hashes;
}
