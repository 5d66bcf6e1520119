/*
 * Skips the containers, and rows of containers, that a scan's conditions rule out.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "varatt.h"

#include "src/compat/expression.h"
#include "src/catalog/comparison.h"
#include "src/store/column.h"
#include "src/store/rowfilter.h"
#include "src/store/visibility.h"

/* Rows closer than this are read as one range, with those between them. */
#define MIN_GAP 8

typedef enum BoundKind
{
	BOUND_NULL,
	BOUND_NOT_NULL,
	BOUND_SPANS,	 /* for ordinal types */
	BOUND_PREFIXES,	 /* spans of td_column_prefix(), for text and varchar */
	BOUND_COMPARISON /* for numeric and float8 */
} BoundKind;

/* What one condition demands of one column. */
typedef struct Bound
{
	BoundKind kind;
	AttrNumber column;
	TdSpans *spans;
	TdComparison comparison;
	Oid compare;
} Bound;

struct TdRowFilter
{
	const TdPartitionSet *partitions;
	List *bounds;
};

static bool
compares_bytes(const TdComparison *comparison, const Var *column)
{
	Oid type = getBaseType(column->vartype);

	return (type == TEXTOID || type == VARCHAROID) && comparison->subject_type == TEXTOID &&
		   comparison->value_type == TEXTOID && OidIsValid(comparison->collation) &&
		   equal(td_comparison_strip(comparison->subject), column) &&
		   (comparison->strategy == BTEqualStrategyNumber
				? get_collation_isdeterministic(comparison->collation)
				: td_compat_collation_is_c(comparison->collation));
}

static TdSpan
prefix_span(const TdComparison *comparison)
{
	const text *value = DatumGetTextPP(comparison->value.value);
	int64 prefix = td_column_prefix(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));

	return (TdSpan){comparison->strategy < BTEqualStrategyNumber ? PG_INT64_MIN : prefix,
					comparison->strategy > BTEqualStrategyNumber ? PG_INT64_MAX : prefix};
}

static bool
solve_into(Bound *bound, Var *column)
{
	const TdComparison *comparison = &bound->comparison;
	TdSpan span;

	if (comparison->value.isnull)
		return true;
	if (bound->kind == BOUND_PREFIXES)
		span = prefix_span(comparison);
	else if (!td_comparison_solve(comparison, (Expr *) column, &span))
		return false;
	td_spans_add(bound->spans, span.low, span.high);
	return true;
}

/* Sets the kind of a bound from its comparison; false if no summary can decide that. */
static bool
choose_kind(Bound *bound, Var *column)
{
	const TdComparison *comparison = &bound->comparison;
	Oid type = getBaseType(column->vartype);

	if (td_comparison_is_monotonic(comparison->subject, (Expr *) column))
		bound->kind = BOUND_SPANS;
	else if (compares_bytes(comparison, column))
		bound->kind = BOUND_PREFIXES;
	else if ((type == NUMERICOID || type == FLOAT8OID) &&
			 equal(td_comparison_strip(comparison->subject), column))
		bound->kind = BOUND_COMPARISON;
	else
		return false;
	return true;
}

static bool
bound_by_list(Bound *bound, const ScalarArrayOpExpr *list, Var *column, ExprContext *econtext)
{
	TdComparison *comparison = &bound->comparison;
	const Const *array;
	ArrayIterator elements;

	if (!list->useOr ||
		!td_comparison_describe(comparison, linitial(list->args), list->opno, list->inputcollid) ||
		!choose_kind(bound, column) || bound->kind == BOUND_COMPARISON ||
		(array = td_comparison_evaluate(lsecond(list->args), econtext)) == NULL ||
		array->constisnull)
		return false;
	elements = array_create_iterator(DatumGetArrayTypeP(array->constvalue), 0, NULL);
	while (array_iterate(elements, &comparison->value.value, &comparison->value.isnull))
		if (!solve_into(bound, column))
			return false;
	td_spans_normalize(bound->spans);
	return true;
}

static bool
bound_by_operator(Bound *bound, const OpExpr *clause, Var *column, ExprContext *econtext)
{
	TdComparison *comparison = &bound->comparison;
	Expr *operand = td_comparison_split(comparison, clause);
	const Const *value;

	if (operand == NULL || !choose_kind(bound, column) ||
		(value = td_comparison_evaluate(operand, econtext)) == NULL)
		return false;
	comparison->value = (NullableDatum){value->constvalue, value->constisnull};
	if (bound->kind != BOUND_COMPARISON)
		return solve_into(bound, column);
	bound->compare = get_opfamily_proc(comparison->family, getBaseType(column->vartype),
									   comparison->value_type, BTORDER_PROC);
	return !value->constisnull && OidIsValid(bound->compare);
}

static Bound *
make_bound(Expr *qual, ExprContext *econtext)
{
	List *columns = pull_var_clause((Node *) qual, 0);
	Bound *bound;
	Var *column;

	if (list_length(columns) != 1 || linitial_node(Var, columns)->varattno <= 0)
		return NULL;
	column = linitial(columns);
	bound = palloc0(sizeof(Bound));
	*bound = (Bound){BOUND_SPANS, column->varattno, td_spans_empty()};
	if (IsA(qual, NullTest))
	{
		const NullTest *test = (const NullTest *) qual;

		bound->kind = test->nulltesttype == IS_NULL ? BOUND_NULL : BOUND_NOT_NULL;
		return !test->argisrow && IsA(test->arg, Var) ? bound : NULL;
	}
	if (IsA(qual, ScalarArrayOpExpr))
		return bound_by_list(bound, (const ScalarArrayOpExpr *) qual, column, econtext) ? bound
																						: NULL;
	return bound_by_operator(bound, (const OpExpr *) qual, column, econtext) ? bound : NULL;
}

TdRowFilter *
td_rowfilter_make(List *quals, ExprContext *econtext, const TdPartitionSet *partitions)
{
	TdRowFilter *filter = palloc0(sizeof(TdRowFilter));
	ListCell *cell;

	filter->partitions = partitions;
	foreach(cell, quals)
	{
		Bound *bound = make_bound(lfirst(cell), econtext);

		if (bound)
			filter->bounds = lappend(filter->bounds, bound);
	}
	return filter;
}

static int
compare_extreme(const Bound *bound, const TdColumnStats *stats, int64 extreme)
{
	Datum value = stats->kind == TD_COLUMN_DECIMAL
					  ? NumericGetDatum(int64_div_fast_to_numeric(extreme, stats->scale))
					  : Int64GetDatum(extreme);

	return DatumGetInt32(OidFunctionCall2(bound->compare, value, bound->comparison.value.value));
}

static bool
may_satisfy(const Bound *bound, const TdColumnStats *stats, uint32 rows)
{
	StrategyNumber strategy = bound->comparison.strategy;

	if (bound->kind == BOUND_NULL)
		return stats->nulls > 0;
	if (stats->nulls == rows)
		return false;
	if (bound->kind == BOUND_NOT_NULL ||
		(stats->kind == TD_COLUMN_BYTES) != (bound->kind == BOUND_PREFIXES))
		return true;
	if (bound->kind != BOUND_COMPARISON)
		return td_spans_overlap(bound->spans->items, bound->spans->count, stats->min, stats->max);
	if (strategy <= BTEqualStrategyNumber &&
		compare_extreme(bound, stats, stats->min) >= (strategy == BTLessStrategyNumber ? 0 : 1))
		return false;
	return strategy < BTEqualStrategyNumber || compare_extreme(bound, stats, stats->max) >
												   (strategy == BTGreaterStrategyNumber ? 0 : -1);
}

/* Appends the ranges of the rows of one partition that are within every bound on integers. */
static int
choose_rows(const TdRowFilter *filter, TdContainer *container, TdRowRange rows, TdRowRange *ranges,
			int count)
{
	uint32 length = rows.end - rows.first;
	uint64 bits[TD_CONTAINER_WORDS];
	bool narrowed = false;
	ListCell *cell;

	memset(bits, 0xFF, (length + 63) / 64 * sizeof(uint64));
	foreach(cell, filter->bounds)
	{
		const Bound *bound = lfirst(cell);
		TdColumn *column = td_column_open(container, bound->column);
		const TdSpans *spans = bound->spans;

		if (bound->kind != BOUND_SPANS || td_column_stats(column)->kind != TD_COLUMN_INTEGER)
			continue;
		td_column_between(column, rows.first, length, spans->items[0].low,
						  spans->items[spans->count - 1].high, bits);
		narrowed = true;
	}
	for (uint32 base = 0; base < length; base += 64)
		for (uint64 word = bits[base / 64]; word != 0;)
		{
			uint32 first = rows.first + base + pg_rightmost_one_pos64(word);
			uint32 end = narrowed ? first + 1 : Min(first + 64, rows.end);

			if (count > 0 && first < ranges[count - 1].end + MIN_GAP)
				ranges[count - 1].end = end;
			else
				ranges[count++] = (TdRowRange){first, end};
			word = narrowed ? word & (word - 1) : 0;
		}
	return count;
}

int
td_rowfilter_choose(const TdRowFilter *filter, const TdEntry *entry, TdReader *reader,
					TdRowRange **ranges)
{
	const TdContainerSummary *summary = &entry->summary;
	TdPartitionRange whole = {summary->min_partition, {0, summary->rows}};
	const TdPartitionRange *parts = &whole;
	TdContainer *container;
	uint32 nparts = 1;
	int count = 0;
	ListCell *cell;

	if (!td_eliminate_overlaps(filter->partitions, summary->min_partition, summary->max_partition))
		return 0;
	container = td_reader_container(reader);
	foreach(cell, filter->bounds)
	{
		const Bound *bound = lfirst(cell);

		if (!may_satisfy(bound, td_column_stats(td_column_open(container, bound->column)),
						 summary->rows))
			return 0;
	}
	if (filter->partitions)
		parts = td_container_partitions(container, &nparts);
	*ranges = palloc((summary->rows / MIN_GAP + 1) * sizeof(TdRowRange));
	for (uint32 i = 0; i < nparts; i++)
		if (td_eliminate_overlaps(filter->partitions, parts[i].partition, parts[i].partition))
			count = choose_rows(filter, container, parts[i].rows, *ranges, count);
	return count;
}
