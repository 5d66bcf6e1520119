/*
 * Works out which partitions of one level can hold rows that satisfy some conditions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/catalog/comparison.h"
#include "src/catalog/numbering.h"
#include "src/catalog/restrict.h"

/* Past this many attempts to prove something of a CASE_N condition, all are taken to be possible.
 */
#define MAX_PROOFS 20000

/* A level, with its expressions reading the same range table entry as the conditions. */
typedef struct Restriction
{
	const TdLevel *level;
	const TdPartitioning *partitioning;
	Expr *number;
	Expr *combined;
	Expr *test;	 /* of a RANGE_N, without casts */
	Var *column; /* the only column that the level reads, or NULL */
	List *conditions;
	ExprContext *econtext;
	int proofs;
} Restriction;

static TdSpans *restrict_by(Restriction *restriction, Expr *qual);

static TdSpans *
one_span(int64 low, int64 high)
{
	TdSpans *spans = td_spans_empty();

	td_spans_add(spans, low, high);
	return spans;
}

static void
add_overflow(TdSpans *spans, const TdLevel *level, int place)
{
	if (place != 0)
		td_spans_add(spans, level->ordinary + place, level->ordinary + place);
}

/* A condition on PARTITION narrows a level if it fixes all the levels before it. */
static TdSpans *
by_combined_number(const Restriction *restriction, TdSpan numbers)
{
	const TdLevel *level = restriction->level;
	int64 first = (Max(numbers.low, 1) - 1) / level->stride;
	int64 last;

	numbers.high = Min(numbers.high, restriction->partitioning->maximum);
	if (numbers.high < Max(numbers.low, 1))
		return td_spans_empty();
	last = (numbers.high - 1) / level->stride;
	if (first / level->maximum != last / level->maximum)
		return NULL;
	return one_span(first % level->maximum + 1, last % level->maximum + 1);
}

static bool
has_gap(const TdRanges *ranges, int64 first, int64 last)
{
	const TdRange *end = td_ranges_range_of(ranges, last);

	for (const TdRange *range = td_ranges_range_of(ranges, first); range < end; range++)
		if (!range->end.isnull && (ranges->compare || range->high + 1 < range[1].low))
			return true;
	return false;
}

/* The partitions of the test values between two bounds, where NULL is unbounded. */
static TdSpans *
by_test_bounds(const TdLevel *level, NullableDatum low, NullableDatum high)
{
	const TdRanges *ranges = level->ranges;
	bool low_inside = ranges->ranges[0].start.isnull;
	bool high_inside = ranges->ranges[ranges->nranges - 1].end.isnull;
	int64 first = low.isnull ? low_inside : td_ranges_locate(ranges, low.value, &low_inside);
	int64 last = high.isnull ? ranges->count : td_ranges_locate(ranges, high.value, &high_inside);
	TdSpans *spans = one_span(first + !low_inside, last);

	if (!low_inside || !high_inside || has_gap(ranges, first, last))
		add_overflow(spans, level, level->overflow.no_match);
	return spans;
}

static TdSpans *
by_test_span(const TdLevel *level, TdSpan span)
{
	Oid type = level->ranges->bound_type;
	int64 least = type == DATEOID ? PG_INT32_MIN : PG_INT64_MIN;
	int64 greatest = type == DATEOID ? PG_INT32_MAX : PG_INT64_MAX;

	if (Max(span.low, least) > Min(span.high, greatest))
		return td_spans_empty();
	return by_test_bounds(level,
						  (NullableDatum){td_ranges_datum(type, span.low),
										  span.low < least || span.low == PG_INT64_MIN},
						  (NullableDatum){td_ranges_datum(type, span.high),
										  span.high > greatest || span.high == PG_INT64_MAX});
}

static TdSpans *
by_string(const Restriction *restriction, const TdComparison *comparison)
{
	const TdRanges *ranges = restriction->level->ranges;
	const TypeCacheEntry *type = lookup_type_cache(ranges->test_type, TYPECACHE_BTREE_OPFAMILY);
	NullableDatum low = comparison->value;
	NullableDatum high = comparison->value;

	if (!equal(td_comparison_strip(comparison->subject), restriction->test) ||
		comparison->subject_type != type->btree_opintype ||
		comparison->value_type != type->btree_opintype ||
		(OidIsValid(ranges->collation) && comparison->collation != ranges->collation))
		return NULL;
	low.isnull = comparison->strategy < BTEqualStrategyNumber;
	high.isnull = comparison->strategy > BTEqualStrategyNumber;
	return by_test_bounds(restriction->level, low, high);
}

/* The value of EXTRACT(field FROM date column), cast to an integer. */
static bool
compute_field(const FuncExpr *cast, int64 date, int128 *result)
{
	const FuncExpr *call;
	const Const *field;

	if ((cast->funcid != F_INT4_NUMERIC && cast->funcid != F_INT8_NUMERIC) || !IS_VALID_DATE(date))
		return false;
	call = linitial(cast->args);
	if (!IsA(call, FuncExpr) || call->funcid != F_EXTRACT_TEXT_DATE ||
		!IsA(td_comparison_strip(lsecond(call->args)), Var))
		return false;
	field = linitial(call->args);
	if (!IsA(field, Const) || field->constisnull)
		return false;
	*result = DatumGetInt64(
		DirectFunctionCall1(numeric_int8, DirectFunctionCall2(extract_date, field->constvalue,
															  DateADTGetDatum((DateADT) date))));
	return true;
}

/*
 * The value of an expression of one column, if it is made of integer arithmetic and date fields.
 * It is worked out here since core's functions would raise an error, say on overflow, for a
 * value that no row has.  Returns false if the value is unknown.
 */
static bool
compute(Expr *expression, int64 value, int128 *result)
{
	const OpExpr *operation = (const OpExpr *) td_comparison_strip(expression);
	const char *symbol;
	int128 left;
	int128 right;

	check_stack_depth();
	if (IsA(operation, FuncExpr))
		return compute_field((const FuncExpr *) operation, value, result);
	if (IsA(operation, Var) || IsA(operation, Const))
	{
		const Const *constant = (const Const *) operation;
		Oid type = getBaseType(exprType((const Node *) operation));

		if ((type != INT2OID && type != INT4OID && type != INT8OID) ||
			(IsA(constant, Const) && constant->constisnull))
			return false;
		*result = IsA(constant, Const) ? td_ranges_ordinal(type, constant->constvalue) : value;
		return true;
	}
	if (!IsA(operation, OpExpr) || list_length(operation->args) != 2 ||
		operation->opno >= FirstNormalObjectId ||
		!compute(linitial(operation->args), value, &left) ||
		!compute(lsecond(operation->args), value, &right))
		return false;
	symbol = get_opname(operation->opno);
	if (strcmp(symbol, "+") == 0)
		*result = left + right;
	else if (strcmp(symbol, "-") == 0)
		*result = left - right;
	else if (strcmp(symbol, "*") == 0)
		*result = left * right;
	else if (strcmp(symbol, "/") == 0 && right != 0)
		*result = left / right;
	else if (strcmp(symbol, "%") == 0 && right != 0)
		*result = left % right;
	else
		return false;
	return *result >= PG_INT64_MIN && *result <= PG_INT64_MAX;
}

/* The values of an ordinal RANGE_N's test, or of a plain expression, that a comparison allows. */
static bool
solve(const Restriction *restriction, const TdComparison *comparison, TdSpan *span)
{
	const TdLevel *level = restriction->level;
	Expr *expression = level->ranges ? restriction->test : restriction->number;
	Expr *column = (Expr *) restriction->column;
	int128 result;

	if (level->kind == TD_LEVEL_CASE || (level->ranges && level->ranges->compare))
		return false;
	if (td_comparison_solve(comparison, expression, span))
		return true;
	if (column == NULL || !td_comparison_solve(comparison, column, span))
		return false;
	if (td_comparison_is_monotonic(expression, column))
		*span = td_comparison_map(expression, column, *span);
	else if (span->low == span->high && compute(expression, span->low, &result))
		span->low = span->high = (int64) result;
	else
		return false;
	return true;
}

static TdSpans *
by_solution(const TdLevel *level, TdSpan span)
{
	return level->ranges ? by_test_span(level, span) : one_span(span.low, span.high);
}

static TdSpans *
by_comparison(const Restriction *restriction, const TdComparison *comparison)
{
	const TdLevel *level = restriction->level;
	TdSpan span;

	if (comparison->value.isnull)
		return td_spans_empty();
	if (solve(restriction, comparison, &span))
		return by_solution(level, span);
	if (td_comparison_solve(comparison, restriction->number, &span))
		return one_span(span.low, span.high);
	if (td_comparison_solve(comparison, restriction->combined, &span))
		return by_combined_number(restriction, span);
	return level->ranges && level->ranges->compare ? by_string(restriction, comparison) : NULL;
}

static bool
read_comparison(const Restriction *restriction, Expr *qual, TdComparison *comparison)
{
	Expr *operand = td_comparison_split(comparison, (const OpExpr *) qual);
	const Const *value = operand ? td_comparison_evaluate(operand, restriction->econtext) : NULL;

	if (value)
		comparison->value = (NullableDatum){value->constvalue, value->constisnull};
	return value != NULL;
}

/* Is a condition certain not to be NULL, given conditions that are true? */
static bool
is_known(Expr *condition, List *facts)
{
	TdComparison comparison;
	NullTest test = {.xpr.type = T_NullTest, .nulltesttype = IS_NOT_NULL};
	const Const *value;
	ListCell *cell;

	if (IsA(condition, NullTest))
		return true;
	if (IsA(condition, BoolExpr))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
			if (!is_known(lfirst(cell), facts))
				return false;
		return true;
	}
	value = (const Const *) td_comparison_split(&comparison, (const OpExpr *) condition);
	if (value == NULL || !IsA(value, Const) || value->constisnull)
		return false;
	test.arg = comparison.subject;
	return predicate_implied_by(list_make1(&test), facts, false);
}

/* For a CASE_N, by core's proofs from conditions whose operands are constants. */
static TdSpans *
by_proof(Restriction *restriction, List *facts)
{
	const TdLevel *level = restriction->level;
	TdSpans *spans;
	bool unknown = false;
	bool matched = false;

	restriction->proofs += list_length(restriction->conditions) * list_length(facts);
	if (level->kind != TD_LEVEL_CASE || facts == NIL || restriction->proofs > MAX_PROOFS)
		return NULL;
	spans = td_spans_empty();
	for (int i = 0; i < level->ordinary && !matched; i++)
	{
		Expr *condition = list_nth(restriction->conditions, i);
		List *predicate = make_ands_implicit(condition);

		matched = predicate_implied_by(predicate, facts, false);
		if (matched || !predicate_refuted_by(predicate, facts, true))
			td_spans_add(spans, i + 1, i + 1);
		if (level->overflow.unknown && !matched && !unknown)
			unknown = !is_known(condition, facts);
	}
	add_overflow(spans, level, matched ? 0 : level->overflow.no_match);
	add_overflow(spans, level, unknown ? level->overflow.unknown : 0);
	return spans;
}

/* A condition as proofs can use it: with its operand evaluated. */
static Expr *
as_fact(const Restriction *restriction, Expr *qual)
{
	if (IsA(qual, OpExpr))
	{
		OpExpr *fact = copyObject((OpExpr *) qual);
		ListCell *cell;

		foreach(cell, fact->args)
		{
			Const *value = td_comparison_evaluate(lfirst(cell), restriction->econtext);

			if (value)
				lfirst(cell) = value;
		}
		qual = (Expr *) fact;
	}
	return qual;
}

/* Bounds are combined before they become partitions, since each alone would allow NO RANGE. */
static TdSpans *
by_all(Restriction *restriction, List *quals)
{
	TdSpan values = {PG_INT64_MIN, PG_INT64_MAX};
	bool bounded = false;
	TdSpans *spans = NULL;
	List *facts = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		Expr *qual = lfirst(cell);
		const Const *truth = td_comparison_evaluate(qual, restriction->econtext);
		TdComparison comparison;
		TdSpan span;

		/* A condition on parameters alone may guard the operands of those after it. */
		if (truth && (truth->constisnull || !DatumGetBool(truth->constvalue)))
			return td_spans_empty();
		if (restriction->level->kind == TD_LEVEL_CASE && !contain_volatile_functions((Node *) qual))
			facts = lappend(facts, as_fact(restriction, qual));
		if (!read_comparison(restriction, qual, &comparison))
			spans = td_spans_intersect(spans, restrict_by(restriction, qual));
		else if (!solve(restriction, &comparison, &span))
			spans = td_spans_intersect(spans, by_comparison(restriction, &comparison));
		else
		{
			values = (TdSpan){Max(values.low, span.low), Min(values.high, span.high)};
			bounded = true;
		}
	}
	if (bounded)
		spans = td_spans_intersect(spans, by_solution(restriction->level, values));
	return td_spans_intersect(spans, by_proof(restriction, facts));
}

static TdSpans *
by_any(Restriction *restriction, List *quals)
{
	TdSpans *spans = td_spans_empty();

	for (int i = 0; spans && i < list_length(quals); i++)
		spans = td_spans_union(spans, by_all(restriction, make_ands_implicit(list_nth(quals, i))));
	return spans;
}

static TdSpans *
by_list(Restriction *restriction, const ScalarArrayOpExpr *list)
{
	Expr *subject = linitial(list->args);
	const Const *array =
		list->useOr ? td_comparison_evaluate(lsecond(list->args), restriction->econtext) : NULL;
	TdSpans *spans = td_spans_empty();
	TdComparison comparison;
	ArrayIterator elements;
	ArrayType *values;

	if (array == NULL ||
		!td_comparison_describe(&comparison, subject, list->opno, list->inputcollid))
		return NULL;
	if (array->constisnull)
		return spans;
	values = DatumGetArrayTypeP(array->constvalue);
	elements = array_create_iterator(values, 0, NULL);
	while (spans && array_iterate(elements, &comparison.value.value, &comparison.value.isnull))
	{
		TdSpans *found = by_comparison(restriction, &comparison);

		CHECK_FOR_INTERRUPTS();
		if (found == NULL && restriction->level->kind == TD_LEVEL_CASE)
		{
			Const *value = makeNullConst(ARR_ELEMTYPE(values), -1, array->constcollid);

			value->constvalue = comparison.value.value;
			value->constisnull = false;
			found = by_proof(restriction, list_make1(make_opclause(list->opno, BOOLOID, false,
																   subject, (Expr *) value,
																   InvalidOid, list->inputcollid)));
		}
		spans = td_spans_union(spans, found);
	}
	return spans;
}

static TdSpans *
by_null_test(const Restriction *restriction, const NullTest *test)
{
	const TdLevel *level = restriction->level;
	int64 number;

	if (level->ranges == NULL || !equal(td_comparison_strip(test->arg), restriction->test))
		return NULL;
	if (test->nulltesttype == IS_NOT_NULL)
		return one_span(1, level->ordinary + level->overflow.no_match);
	number = td_ranges_number(level->ranges, 0, true);
	return one_span(number, number);
}

/* For a condition that is not a comparison. */
static TdSpans *
restrict_by(Restriction *restriction, Expr *qual)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (is_andclause(qual))
		return by_all(restriction, ((BoolExpr *) qual)->args);
	if (is_orclause(qual))
		return by_any(restriction, ((BoolExpr *) qual)->args);
	if (IsA(qual, ScalarArrayOpExpr))
		return by_list(restriction, (const ScalarArrayOpExpr *) qual);
	return IsA(qual, NullTest) ? by_null_test(restriction, (const NullTest *) qual) : NULL;
}

static Expr *
bound_to(Expr *expression, int varno)
{
	if (varno == 1 || expression == NULL)
		return expression;
	return td_partition_rebind(expression, makeVar(varno, 0, InvalidOid, -1, InvalidOid, 0));
}

/* Keeps the conditions that read a column of the level; the others can say nothing about it. */
static List *
relevant_quals(List *quals, const List *columns)
{
	List *relevant = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		List *read = pull_var_clause(lfirst(cell), PVC_INCLUDE_PLACEHOLDERS);

		if (list_intersection(read, columns) != NIL)
			relevant = lappend(relevant, lfirst(cell));
	}
	return relevant;
}

TdSpans *
td_restrict_level(const TdTable *table, int place, List *quals, int varno, ExprContext *econtext)
{
	const TdLevel *level = &table->partitioning->levels[place];
	Restriction restriction = {
		.level = level, .partitioning = table->partitioning, .econtext = econtext};
	List *columns;

	restriction.number = td_comparison_strip(bound_to(level->folded, varno));
	columns = list_union(NIL, pull_var_clause((Node *) restriction.number, 0));
	quals = relevant_quals(quals, columns);
	if (quals == NIL)
		return NULL;
	restriction.combined = td_comparison_strip(bound_to(td_partition_expression(table, 0), varno));
	restriction.conditions = (List *) bound_to((Expr *) level->conditions, varno);
	if (level->test)
		restriction.test = td_numbering_thaw(td_comparison_strip(bound_to(level->test, varno)));
	if (list_length(columns) == 1)
		restriction.column = linitial(columns);
	return by_all(&restriction, quals);
}
