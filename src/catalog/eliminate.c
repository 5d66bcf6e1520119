/*
 * Sets of row partitions.  A set is the product of a set of digits for each level, so its size
 * does not depend on how many partitions it holds.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "src/catalog/eliminate.h"
#include "src/catalog/restrict.h"

typedef struct SetLevel
{
	int64 stride;
	int64 maximum;
	int first; /* its place among the spans */
	int count;
} SetLevel;

/* The levels are followed by the spans of digits, normalized, of each in turn. */
struct TdPartitionSet
{
	Size size;
	int64 partitions;
	int nlevels;
	SetLevel levels[FLEXIBLE_ARRAY_MEMBER];
};

static TdSpan *
level_spans(const TdPartitionSet *set, int place)
{
	return (TdSpan *) &set->levels[set->nlevels] + set->levels[place].first;
}

static TdSpans *
to_digits(const TdLevel *level, const TdSpans *numbers)
{
	TdSpan all = {1, level->defined};
	TdSpans *digits = td_spans_empty();
	int64 ring = level->maximum - td_overflow_count(level->overflow);

	for (int i = 0; i < (numbers ? numbers->count : 1); i++)
	{
		TdSpan span = numbers ? numbers->items[i] : all;
		int64 low = Max(span.low, 1);
		int64 high = Min(span.high, level->ordinary);

		if (low <= high)
		{
			int64 first = td_partition_digit(level, low);
			int64 last = td_partition_digit(level, high);

			td_spans_add(digits, first, first <= last ? last : ring - 1);
			if (first > last)
				td_spans_add(digits, 0, last);
		}
		low = Max(span.low, level->ordinary + 1);
		high = Min(span.high, level->defined);
		if (low <= high)
			td_spans_add(digits, td_partition_digit(level, low), td_partition_digit(level, high));
	}
	td_spans_normalize(digits);
	return digits;
}

static TdPartitionSet *
make_set(const TdPartitioning *partitioning, TdSpans **digits, MemoryContext context)
{
	Size size = offsetof(TdPartitionSet, levels) + partitioning->nlevels * sizeof(SetLevel);
	TdPartitionSet *set;
	int first = 0;

	for (int i = 0; i < partitioning->nlevels; i++)
		size += digits[i]->count * sizeof(TdSpan);
	set = MemoryContextAllocZero(context, size);
	set->size = size;
	set->partitions = 1;
	set->nlevels = partitioning->nlevels;
	for (int i = 0; i < set->nlevels; i++)
	{
		const TdLevel *level = &partitioning->levels[i];
		int64 members = 0;

		set->levels[i] = (SetLevel){level->stride, level->maximum, first, digits[i]->count};
		memcpy(level_spans(set, i), digits[i]->items, digits[i]->count * sizeof(TdSpan));
		first += digits[i]->count;
		for (int j = 0; j < digits[i]->count; j++)
			members += digits[i]->items[j].high - digits[i]->items[j].low + 1;
		set->partitions *= members;
	}
	return set;
}

/* A snapshot older than the definition may see containers that are numbered by an earlier one. */
static bool
numbers_hold(const TdTable *table)
{
	if (TransactionIdIsCurrentTransactionId(table->defined_by))
		return !IsolationUsesXactSnapshot();
	return !ActiveSnapshotSet() || !XidInMVCCSnapshot(table->defined_by, GetActiveSnapshot());
}

static TdPartitionSet *
narrow(const TdTable *table, const TdPartitionSet *within, List *quals, int varno,
	   ExprContext *econtext)
{
	const TdPartitioning *partitioning = table->partitioning;
	TdSpans *digits[TD_MAX_LEVELS];
	bool narrowed = within != NULL;
	TdPartitionSet *set = NULL;
	MemoryContext scratch;
	MemoryContext caller;

	if (partitioning == NULL || (quals == NIL && within == NULL) || !numbers_hold(table))
		return NULL;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "partition elimination",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	for (int i = 0; i < partitioning->nlevels; i++)
	{
		TdSpans *numbers = td_restrict_level(table, i, quals, varno, econtext);

		narrowed |= numbers != NULL;
		digits[i] = to_digits(&partitioning->levels[i], numbers);
		if (within)
		{
			TdSpans *before = td_spans_empty();

			for (int j = 0; j < within->levels[i].count; j++)
				td_spans_add(before, level_spans(within, i)[j].low, level_spans(within, i)[j].high);
			digits[i] = td_spans_intersect(digits[i], before);
		}
	}
	if (narrowed)
		set = make_set(partitioning, digits, caller);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return set;
}

TdPartitionSet *
td_eliminate_by_quals(const TdTable *table, List *quals, int varno, ExprContext *econtext)
{
	return narrow(table, NULL, quals, varno, econtext);
}

static Expr *
bound_clause(const Var *column, StrategyNumber strategy, Datum value)
{
	const TypeCacheEntry *type =
		lookup_type_cache(getBaseType(column->vartype), TYPECACHE_BTREE_OPFAMILY);
	Oid input = type->btree_opintype;
	Const *bound =
		makeConst(type->type_id, -1, column->varcollid, type->typlen, value, false, type->typbyval);

	if (!OidIsValid(type->btree_opf))
		return (Expr *) makeBoolConst(true, false);
	return make_opclause(get_opfamily_member(type->btree_opf, input, input, (int16) strategy),
						 BOOLOID, false, (Expr *) column, (Expr *) bound, InvalidOid,
						 column->varcollid);
}

TdPartitionSet *
td_eliminate_by_bounds(const TdTable *table, const TdPartitionSet *set, AttrNumber column,
					   Datum min, Datum max)
{
	Var *var = makeVar(1, column, InvalidOid, -1, InvalidOid, 0);

	get_atttypetypmodcoll(table->relid, column, &var->vartype, &var->vartypmod, &var->varcollid);
	return narrow(table, set,
				  list_make2(bound_clause(var, BTGreaterEqualStrategyNumber, min),
							 bound_clause(var, BTLessEqualStrategyNumber, max)),
				  1, NULL);
}

/* first and last are what is left of two numbers, counted from 0, at this level and below. */
static bool
overlaps_from(const TdPartitionSet *set, int place, int64 first, int64 last)
{
	const SetLevel *level;
	const TdSpan *spans;
	int64 low;
	int64 high;

	if (place == set->nlevels)
		return true;
	level = &set->levels[place];
	if (first == 0 && last == level->stride * level->maximum - 1)
		return true;
	spans = level_spans(set, place);
	low = first / level->stride;
	high = last / level->stride;
	if (td_spans_overlap(spans, level->count, low + 1, high - 1))
		return true;
	if (td_spans_overlap(spans, level->count, low, low) &&
		overlaps_from(set, place + 1, first % level->stride,
					  low == high ? last % level->stride : level->stride - 1))
		return true;
	return low != high && td_spans_overlap(spans, level->count, high, high) &&
		   overlaps_from(set, place + 1, 0, last % level->stride);
}

bool
td_eliminate_overlaps(const TdPartitionSet *set, int64 first, int64 last)
{
	if (set == NULL || first < 1)
		return true;
	return set->partitions > 0 && first <= last && overlaps_from(set, 0, first - 1, last - 1);
}

int64
td_eliminate_count(const TdTable *table, const TdPartitionSet *set)
{
	if (set)
		return set->partitions;
	return table->partitioning ? table->partitioning->defined : 1;
}

Size
td_eliminate_size(const TdPartitionSet *set)
{
	return set ? set->size : 0;
}
