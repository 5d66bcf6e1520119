/*
 * Sets of integers, as lists of inclusive intervals.  NULL is the set of all integers.
 */
#ifndef TD_CATALOG_SPANS_H
#define TD_CATALOG_SPANS_H

typedef struct TdSpan
{
	int64 low;
	int64 high;
} TdSpan;

typedef struct TdSpans
{
	int count;
	int capacity;
	TdSpan *items;
} TdSpans;

extern TdSpans *td_spans_empty(void);

/* Adds an interval, in any order; nothing if low > high. */
extern void td_spans_add(TdSpans *spans, int64 low, int64 high);

/* Sorts the intervals and joins those that touch. */
extern void td_spans_normalize(TdSpans *spans);

/* Both may change their arguments and return one of them. */
extern TdSpans *td_spans_union(TdSpans *a, TdSpans *b);
extern TdSpans *td_spans_intersect(TdSpans *a, TdSpans *b);

/* In normalized intervals, is there a member from low to high? */
extern bool td_spans_overlap(const TdSpan *items, int count, int64 low, int64 high);

#endif
