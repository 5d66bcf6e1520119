/*
 * Min/max skipping.  It understands AND, OR, IS [NOT] NULL, and comparisons and IN lists of a
 * column with constants.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "src/exec/scan/zone.h"
#include "src/vector/datum.h"
#include "src/vector/expr.h"

/* Longer IN lists would cost more to judge than to run. */
#define LONGEST_LIST 2000

typedef enum ZoneKind
{
	ZONE_AND,
	ZONE_OR,
	ZONE_IS_NULL,
	ZONE_IS_NOT_NULL,
	ZONE_COMPARISON
} ZoneKind;

struct TdZoneTest
{
	ZoneKind kind;
	List *parts; /* of AND and OR; they may be NULL */
	int column;

	TdComparison comparison; /* with the column on its left */
	const Const *constant;
	int range_scale; /* the scale that the two fields below are for, or -1 */
	bool has_range;
	TdRange range;
};

static Node *
strip_labels(Node *node)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return node;
}

static TdZoneTest *
make_test(ZoneKind kind, int column)
{
	TdZoneTest *test = palloc0(sizeof(TdZoneTest));

	test->kind = kind;
	test->column = column;
	test->range_scale = -1;
	return test;
}

/* The position of the stored column that the node is, or -1. */
static int
find_column(const TdInput *input, Node *node)
{
	const Var *var = (Var *) strip_labels(node);

	return IsA(var, Var) && input->columns[var->varattno - 1].attnum > 0 ? var->varattno - 1 : -1;
}

static TdZoneTest *
make_comparison(const TdInput *input, const TdComparison *comparison, Node *left, Node *right)
{
	int column = find_column(input, left);

	right = strip_labels(right);
	if (column < 0 || !IsA(right, Const))
		return NULL;

	const TdType *type = &input->columns[column].type;

	if (type->kind != comparison->kind ||
		(type->kind != TD_KIND_TEXT && type->oid != comparison->left))
		return NULL;

	TdZoneTest *test = make_test(ZONE_COMPARISON, column);

	test->comparison = *comparison;
	test->constant = (Const *) right;
	return test;
}

static TdZoneTest *
compile_operator(const TdInput *input, const OpExpr *expr)
{
	TdComparison comparison;

	if (list_length(expr->args) != 2 ||
		!td_comparison_find(expr->opno, expr->inputcollid, &comparison))
		return NULL;
	if (find_column(input, linitial(expr->args)) >= 0)
		return make_comparison(input, &comparison, linitial(expr->args), lsecond(expr->args));
	comparison = td_comparison_commute(&comparison);
	return make_comparison(input, &comparison, lsecond(expr->args), linitial(expr->args));
}

static TdZoneTest *
compile_list(const TdInput *input, const ScalarArrayOpExpr *expr)
{
	const Const *array = lsecond(expr->args);
	TdComparison comparison;
	ListCell *cell;

	if (!IsA(array, Const) || array->constisnull || find_column(input, linitial(expr->args)) < 0 ||
		!td_comparison_find(expr->opno, expr->inputcollid, &comparison))
		return NULL;

	List *elements = td_expr_array_elements(array);
	TdZoneTest *test = make_test(expr->useOr ? ZONE_OR : ZONE_AND, -1);

	if (list_length(elements) > LONGEST_LIST)
		return NULL;
	foreach(cell, elements)
		test->parts = lappend(
			test->parts, make_comparison(input, &comparison, linitial(expr->args), lfirst(cell)));
	return test;
}

TdZoneTest *
td_zone_compile(const TdInput *input, Expr *qual)
{
	check_stack_depth();

	/* An empty AND is true, and an empty OR false. */
	if (IsA(qual, Const))
		return make_test(
			!((Const *) qual)->constisnull && DatumGetBool(((Const *) qual)->constvalue) ? ZONE_AND
																						 : ZONE_OR,
			-1);
	if (IsA(qual, OpExpr))
		return compile_operator(input, (OpExpr *) qual);
	if (IsA(qual, ScalarArrayOpExpr))
		return compile_list(input, (ScalarArrayOpExpr *) qual);
	if (IsA(qual, NullTest))
	{
		const NullTest *expr = (NullTest *) qual;
		int column = find_column(input, (Node *) expr->arg);

		if (column < 0 || expr->argisrow)
			return NULL;
		return make_test(expr->nulltesttype == IS_NULL ? ZONE_IS_NULL : ZONE_IS_NOT_NULL, column);
	}
	if (!is_andclause(qual) && !is_orclause(qual))
		return NULL;

	TdZoneTest *test = make_test(is_andclause(qual) ? ZONE_AND : ZONE_OR, -1);
	ListCell *cell;

	foreach(cell, ((BoolExpr *) qual)->args)
		test->parts = lappend(test->parts, td_zone_compile(input, lfirst(cell)));
	return test;
}

static bool
find_range(TdZoneTest *test, TdInput *input)
{
	if (test->constant->constisnull || !td_input_has_integers(input, test->column))
		return false;

	const TdColumnStats *stats = td_column_stats(td_input_stored(input, test->column));
	int scale = stats->kind == TD_COLUMN_DECIMAL ? stats->scale : 0;

	if (test->range_scale != scale)
		test->has_range =
			td_comparison_range(&test->comparison, test->constant->constvalue, scale, &test->range);
	test->range_scale = scale;
	return test->has_range;
}

bool
td_zone_range(TdZoneTest *test, TdInput *input, int *column, TdRange *range)
{
	if (test == NULL || test->kind != ZONE_COMPARISON || !find_range(test, input))
		return false;
	*column = test->column;
	*range = test->range;
	return !range->outside;
}

static TdVerdict
judge_range(const TdRange *range, const TdColumnStats *stats)
{
	if (range->min > range->max || stats->max < range->min || stats->min > range->max)
		return range->outside ? TD_VERDICT_ALL : TD_VERDICT_NONE;
	if (stats->min >= range->min && stats->max <= range->max)
		return range->outside ? TD_VERDICT_NONE : TD_VERDICT_ALL;
	return TD_VERDICT_SOME;
}

/*
 * For values from min to max, compared with one.  If they are only prefixes, a tie between them
 * may be any outcome.
 */
static TdVerdict
judge_bounds(TdCompareOp op, int64 min, int64 max, int64 value, bool exact)
{
	bool ties = min <= value && value <= max;
	int outcomes = (min < value || (ties && !exact) ? TD_COMPARE_LT : 0) |
				   (ties ? TD_COMPARE_EQ : 0) |
				   (max > value || (ties && !exact) ? TD_COMPARE_GT : 0);

	if ((outcomes & op) == 0)
		return TD_VERDICT_NONE;
	return (outcomes & op) == outcomes ? TD_VERDICT_ALL : TD_VERDICT_SOME;
}

static int64
float_bound(int64 bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	return td_float_ordinal(value);
}

/* For the values that are not null. */
static TdVerdict
judge_values(TdZoneTest *test, TdInput *input, const TdColumnStats *stats)
{
	const TdComparison *comparison = &test->comparison;
	TdCompareOp op = comparison->op;
	Datum value = test->constant->constvalue;

	if (find_range(test, input))
		return judge_range(&test->range, stats);
	if (comparison->kind == TD_KIND_FLOAT && stats->kind == TD_COLUMN_FLOAT)
		return judge_bounds(op, float_bound(stats->min), float_bound(stats->max),
							td_float_ordinal(comparison->right == FLOAT8OID
												 ? DatumGetFloat8(value)
												 : DatumGetFloat4(value)),
							true);
	if (comparison->kind == TD_KIND_TEXT && stats->kind == TD_COLUMN_BYTES &&
		!comparison->text.trims &&
		(comparison->text.bytewise_order || op == TD_COMPARE_EQ || op == TD_COMPARE_NE))
	{
		TdText text = td_datum_to_text(td_datum_detoast(value));

		return judge_bounds(op, stats->min, stats->max,
							td_column_prefix(td_text_data(&text), text.length), false);
	}
	return TD_VERDICT_SOME;
}

static TdVerdict
judge_parts(const TdZoneTest *test, TdInput *input)
{
	TdVerdict decisive = test->kind == ZONE_AND ? TD_VERDICT_NONE : TD_VERDICT_ALL;
	TdVerdict verdict = TD_VERDICT_ALL - decisive;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, test->parts)
	{
		TdVerdict part = td_zone_judge(lfirst(cell), input);

		if (part == decisive)
			return part;
		if (part == TD_VERDICT_SOME)
			verdict = part;
	}
	return verdict;
}

TdVerdict
td_zone_judge(TdZoneTest *test, TdInput *input)
{
	if (test == NULL)
		return TD_VERDICT_SOME;
	if (test->kind == ZONE_AND || test->kind == ZONE_OR)
		return judge_parts(test, input);

	const TdColumnStats *stats = td_column_stats(td_input_stored(input, test->column));
	TdVerdict are_null = stats->nulls == 0							  ? TD_VERDICT_NONE
						 : stats->nulls == input->entry->summary.rows ? TD_VERDICT_ALL
																	  : TD_VERDICT_SOME;
	TdVerdict have_values = TD_VERDICT_ALL - are_null;

	if (test->kind != ZONE_COMPARISON)
		return test->kind == ZONE_IS_NULL ? are_null : have_values;
	if (have_values == TD_VERDICT_NONE || test->constant->constisnull)
		return TD_VERDICT_NONE;

	TdVerdict values = judge_values(test, input, stats);

	return Min(values, have_values);
}
