/*
 * The ranges of a RANGE_N.  EACH is never expanded, so size and speed do not depend on how many
 * partitions it makes.
 */
#ifndef TD_CATALOG_RANGES_H
#define TD_CATALOG_RANGES_H

#include "fmgr.h"
#include "nodes/primnodes.h"

/* The arguments of tdext.range_n(). */
typedef enum TdRangeArgument
{
	TD_RANGE_TEST,
	TD_RANGE_STARTS,
	TD_RANGE_ENDS,
	TD_RANGE_SIZES,
	TD_RANGE_OPTIONS,
	TD_RANGE_ZONE,
	TD_RANGE_ARGUMENTS
} TdRangeArgument;

/* Where RANGE_N and CASE_N put the rest: 1 or 2 places after the last partition, or 0 for NULL. */
typedef struct TdOverflow
{
	int no_match;
	int unknown;
} TdOverflow;

/* Bounds are bigint for every integer test, and otherwise of the test's type. */
typedef struct TdRange
{
	NullableDatum start; /* NULL is * */
	NullableDatum end;	 /* NULL is up to the next start, or * on the last range */
	int64 size;			 /* EACH, in months or in the type's own unit; 0 if absent */
	bool in_months;

	/* Set by td_ranges_finish(); low and high are inclusive, and unused for strings. */
	int64 low;
	int64 high;
	int64 first; /* the number of its first partition */
	int64 count;
} TdRange;

typedef struct TdRanges
{
	Oid test_type; /* never a domain */
	Oid bound_type;
	Oid collation;
	FmgrInfo *compare; /* for strings only; in the type cache */
	int32 zone;		   /* seconds east of UTC at which months of timestamptz turn */
	TdOverflow overflow;
	int nranges;
	TdRange *ranges;
	int64 count; /* partitions, without NO RANGE and UNKNOWN */
} TdRanges;

/* noun is "RANGE" or "CASE". */
extern TdOverflow td_overflow_parse(const char *options, const char *noun);
extern char *td_overflow_text(TdOverflow overflow, const char *noun);

static inline int
td_overflow_count(TdOverflow overflow)
{
	return Max(overflow.no_match, overflow.unknown);
}

/* Reads and checks the arguments of a call, into the current memory context. */
extern TdRanges *td_ranges_from_values(const Oid *types, const NullableDatum *values,
									   Oid collation);

/* The same for a call whose arguments, but for the test, read no column. */
extern TdRanges *td_ranges_from_call(const FuncExpr *call);

/* A call with constants that mean the same in every session. */
extern FuncExpr *td_ranges_to_call(const TdRanges *ranges, Expr *test);

/* Checks and numbers ranges that were put together by hand. */
extern void td_ranges_finish(TdRanges *ranges);

/* Integers, dates and timestamps as the integers that order them, and back. */
extern int64 td_ranges_ordinal(Oid type, Datum value);
extern Datum td_ranges_datum(Oid type, int64 ordinal);

/* RANGE_N's result for a value of the test's type, with 0 for NULL. */
extern int64 td_ranges_number(const TdRanges *ranges, Datum value, bool isnull);

/*
 * Returns the last partition that starts at or before a value of the bounds' type, or 0.  *inside
 * tells whether it holds the value.
 */
extern int64 td_ranges_locate(const TdRanges *ranges, Datum value, bool *inside);

/* The range that a partition is part of. */
extern const TdRange *td_ranges_range_of(const TdRanges *ranges, int64 number);

/* The inclusive bounds of a partition.  Not for strings. */
extern void td_ranges_bounds(const TdRanges *ranges, int64 number, int64 *low, int64 *high);

#endif
