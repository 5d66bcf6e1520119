/*
 * Sets of integers, as lists of inclusive intervals.
 */
#include "postgres.h"

#include "src/catalog/spans.h"

TdSpans *
td_spans_empty(void)
{
	TdSpans *spans = palloc(sizeof(TdSpans));

	spans->count = 0;
	spans->capacity = 2;
	spans->items = palloc(spans->capacity * sizeof(TdSpan));
	return spans;
}

void
td_spans_add(TdSpans *spans, int64 low, int64 high)
{
	if (low > high)
		return;
	if (spans->count == spans->capacity)
	{
		spans->capacity *= 2;
		spans->items = repalloc(spans->items, spans->capacity * sizeof(TdSpan));
	}
	spans->items[spans->count++] = (TdSpan){low, high};
}

static int
compare_spans(const void *a, const void *b)
{
	int64 left = ((const TdSpan *) a)->low;
	int64 right = ((const TdSpan *) b)->low;

	return (left > right) - (left < right);
}

void
td_spans_normalize(TdSpans *spans)
{
	int kept = 0;

	qsort(spans->items, spans->count, sizeof(TdSpan), compare_spans);
	for (int i = 0; i < spans->count; i++)
	{
		TdSpan next = spans->items[i];
		TdSpan *last = kept > 0 ? &spans->items[kept - 1] : NULL;

		if (last && (next.low <= last->high || next.low - 1 == last->high))
			last->high = Max(last->high, next.high);
		else
			spans->items[kept++] = next;
	}
	spans->count = kept;
}

TdSpans *
td_spans_union(TdSpans *a, TdSpans *b)
{
	if (a == NULL || b == NULL)
		return NULL;
	for (int i = 0; i < b->count; i++)
		td_spans_add(a, b->items[i].low, b->items[i].high);
	return a;
}

TdSpans *
td_spans_intersect(TdSpans *a, TdSpans *b)
{
	TdSpans *both;

	if (a == NULL || b == NULL)
		return a ? a : b;
	both = td_spans_empty();
	td_spans_normalize(a);
	td_spans_normalize(b);
	for (int i = 0, j = 0; i < a->count && j < b->count;)
	{
		td_spans_add(both, Max(a->items[i].low, b->items[j].low),
					 Min(a->items[i].high, b->items[j].high));
		if (a->items[i].high < b->items[j].high)
			i++;
		else
			j++;
	}
	return both;
}

bool
td_spans_overlap(const TdSpan *items, int count, int64 low, int64 high)
{
	int first = 0;
	int end = count;

	if (low > high)
		return false;
	while (first < end)
	{
		int middle = (first + end) / 2;

		if (items[middle].high < low)
			first = middle + 1;
		else
			end = middle;
	}
	return first < count && items[first].low <= high;
}
