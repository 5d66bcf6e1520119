/*
 * Adds ranges to a RANGE_N and drops them.  The partitions that stay keep their bounds.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "src/catalog/ranges_edit.h"

/* The lengths of months repeat after this many, so cuts that agree so long agree for ever. */
#define CALENDAR_CYCLE 4800

/* Ranges while they are put together. */
typedef struct RangeList
{
	TdRanges *result;
	int capacity;
} RangeList;

static RangeList
start_list(const TdRanges *like)
{
	RangeList list = {palloc(sizeof(TdRanges)), 4};

	*list.result = *like;
	list.result->nranges = 0;
	list.result->ranges = palloc(list.capacity * sizeof(TdRange));
	return list;
}

static void
append_range(RangeList *list, const TdRange *like, int64 low, int64 high)
{
	TdRanges *result = list->result;
	TdRange range = *like;

	range.low = low;
	range.high = high;
	range.start = (NullableDatum){td_ranges_datum(result->bound_type, low),
								  low == PG_INT64_MIN && like->start.isnull};
	range.end = (NullableDatum){td_ranges_datum(result->bound_type, high),
								high == PG_INT64_MAX && like->end.isnull};
	if (result->nranges == list->capacity)
	{
		list->capacity *= 2;
		result->ranges = repalloc(result->ranges, list->capacity * sizeof(TdRange));
	}
	result->ranges[result->nranges++] = range;
}

static bool
same_start(const TdRanges *a, int64 in_a, const TdRanges *b, int64 in_b)
{
	int64 left;
	int64 right;
	int64 unused;

	td_ranges_bounds(a, in_a, &left, &unused);
	td_ranges_bounds(b, in_b, &right, &unused);
	return left == right;
}

/* Would one range with the same EACH be cut just where partitions first to last are? */
static bool
keeps_cuts(const TdRanges *ranges, int64 first, int64 last)
{
	const TdRange *range = td_ranges_range_of(ranges, first);
	int64 second_range = td_ranges_range_of(ranges, last)->first;
	RangeList trial = start_list(ranges);
	int64 low;
	int64 high;
	int64 unused;

	td_ranges_bounds(ranges, first, &low, &unused);
	td_ranges_bounds(ranges, last, &unused, &high);
	append_range(&trial, range, low, high);
	td_ranges_finish(trial.result);
	if (trial.result->count != last - first + 1)
		return false;
	first = Max(first, second_range);
	for (int64 number = first; number <= last && number - first <= CALENDAR_CYCLE; number++)
		if (!same_start(ranges, number, trial.result, number - last + trial.result->count))
			return false;
	return true;
}

/*
 * Appends partitions first to last of one range.  Months counted from the 31st pass through the
 * 28th, and would stay there if counted from it, so such a partition becomes a range of its own.
 */
static void
append_partitions(RangeList *list, const TdRanges *ranges, int64 first, int64 last)
{
	const TdRange *range = td_ranges_range_of(ranges, first);
	int64 low;
	int64 high;
	int64 unused;

	for (; range->in_months && first <= last && !keeps_cuts(ranges, first, last); first++)
	{
		TdRange single = {0};

		CHECK_FOR_INTERRUPTS();
		td_ranges_bounds(ranges, first, &low, &high);
		append_range(list, &single, low, high);
	}
	if (first > last)
		return;
	td_ranges_bounds(ranges, first, &low, &unused);
	td_ranges_bounds(ranges, last, &unused, &high);
	append_range(list, range, low, high);
}

TdRanges *
td_ranges_without(const TdRanges *ranges, const TdSpans *numbers)
{
	RangeList list = start_list(ranges);
	int next = 0;

	for (int64 first = 1; first <= ranges->count;)
	{
		const TdRange *range = td_ranges_range_of(ranges, first);
		int64 last = range->first + range->count - 1;

		if (next < numbers->count && numbers->items[next].low <= first)
		{
			first = Max(first, Min(numbers->items[next].high, ranges->count) + 1);
			next++;
			continue;
		}
		if (next < numbers->count)
			last = Min(last, numbers->items[next].low - 1);
		append_partitions(&list, ranges, first, last);
		first = last + 1;
	}
	td_ranges_finish(list.result);
	return list.result;
}

static int64
number_at(const TdRanges *ranges, int64 ordinal)
{
	bool inside = true;
	int64 number = ordinal == PG_INT64_MIN ? 1 : ranges->count;

	if (ranges->nranges == 0)
		return 0;
	if (ordinal != PG_INT64_MIN && ordinal != PG_INT64_MAX)
		number = td_ranges_locate(ranges, td_ranges_datum(ranges->bound_type, ordinal), &inside);
	return inside ? number : 0;
}

TdSpans *
td_ranges_find(const TdRanges *ranges, const TdRanges *wanted)
{
	TdSpans *numbers = td_spans_empty();

	for (int i = 0; i < wanted->nranges; i++)
	{
		const TdRange *range = &wanted->ranges[i];
		int64 first = number_at(ranges, range->low);
		int64 last = number_at(ranges, range->high);
		int64 low = 0;
		int64 high = 0;
		int64 unused;

		if (first > 0 && last > 0)
		{
			td_ranges_bounds(ranges, first, &low, &unused);
			td_ranges_bounds(ranges, last, &unused, &high);
		}
		if (first == 0 || last == 0 || low != range->low || high != range->high)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("range %d of DROP RANGE does not start and end where partitions do",
							i + 1)));
		td_spans_add(numbers, first, last);
	}
	td_spans_normalize(numbers);
	return numbers;
}

static int
compare_starts(const void *a, const void *b)
{
	int64 left = ((const TdRange *) a)->low;
	int64 right = ((const TdRange *) b)->low;

	return (left > right) - (left < right);
}

/* Joins the last two ranges if one range cuts alike, so that a rolling window stays one range. */
static void
join_last_two(RangeList *list)
{
	TdRanges pair = *list->result;
	TdRange *first = &pair.ranges[pair.nranges - 2];
	const TdRange *second = first + 1;

	if (first->size == 0 || first->size != second->size || first->in_months != second->in_months ||
		first->high >= second->low || first->high + 1 != second->low)
		return;
	pair.ranges = first;
	pair.nranges = 2;
	td_ranges_finish(&pair);
	if (!keeps_cuts(&pair, 1, pair.count))
		return;
	first->end = second->end;
	first->high = second->high;
	list->result->nranges--;
}

TdRanges *
td_ranges_with(const TdRanges *ranges, const TdRanges *added)
{
	int count = ranges->nranges + added->nranges;
	TdRange *all = palloc(count * sizeof(TdRange));
	RangeList list = start_list(ranges);

	memcpy(all, ranges->ranges, ranges->nranges * sizeof(TdRange));
	memcpy(all + ranges->nranges, added->ranges, added->nranges * sizeof(TdRange));
	qsort(all, count, sizeof(TdRange), compare_starts);
	for (int i = 0; i < count; i++)
	{
		append_range(&list, &all[i], all[i].low, all[i].high);
		if (i > 0)
			join_last_two(&list);
	}
	td_ranges_finish(list.result);
	return list.result;
}
