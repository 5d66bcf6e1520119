/*
 * What a comparison operator means for the values in vectors.
 */
#ifndef TD_VECTOR_COMPARISON_H
#define TD_VECTOR_COMPARISON_H

#include "src/vector/vector.h"

/* Each is the set of outcomes that satisfy it: 1 for less, 2 for equal, 4 for greater. */
typedef enum TdCompareOp
{
	TD_COMPARE_LT = 1,
	TD_COMPARE_EQ = 2,
	TD_COMPARE_LE = 3,
	TD_COMPARE_GT = 4,
	TD_COMPARE_NE = 5,
	TD_COMPARE_GE = 6
} TdCompareOp;

typedef struct TdTextRule
{
	bool trims;			 /* trailing blanks do not count: char(n), and Teradata's types */
	bool pads;			 /* Teradata's order: the shorter side is extended with blanks */
	bool folds;			 /* NOT CASESPECIFIC */
	bool bytewise_order; /* after the above; otherwise the collation orders */
	Oid collation;		 /* always deterministic, so equality never needs it */
} TdTextRule;

typedef struct TdComparison
{
	TdCompareOp op;
	TdKind kind; /* of both sides; never TD_KIND_DATUM */
	Oid left;
	Oid right;
	bool direct; /* the sides count in one unit; false for a date beside a timestamp */
	Oid family;	 /* the btree operator family, for core's types */
	TdTextRule text;
} TdComparison;

/* From min to max inclusive, or with `outside` everything else.  Empty when min > max. */
typedef struct TdRange
{
	int64 min;
	int64 max;
	bool outside;
} TdRange;

/* False for any operator but the standard comparisons of types that have kernels. */
extern bool td_comparison_find(Oid opno, Oid collation, TdComparison *comparison);

/* The same comparison with its sides exchanged. */
extern TdComparison td_comparison_commute(const TdComparison *comparison);

/*
 * The integers, or decimals at the given scale, that satisfy the comparison as its left side when
 * the non-null constant is its right.  False if they may not form a range.
 */
extern bool td_comparison_range(const TdComparison *comparison, Datum constant, int scale,
								TdRange *range);

extern void td_range_test(const TdRange *range, const int64 *values, int count, bool *passes);

/* Whether a three-way result satisfies the operator. */
static inline bool
td_compare_holds(TdCompareOp op, int order)
{
	return (op >> ((order >= 0) + (order > 0))) & 1;
}

/* An integer that orders and equals as core's floats do: NaN is greatest, and -0 is 0. */
static inline int64
td_float_ordinal(double value)
{
	int64 bits;
	int64 magnitude;

	memcpy(&bits, &value, sizeof(bits));
	magnitude = bits & PG_INT64_MAX;
	if (magnitude > INT64CONST(0x7ff0000000000000))
		return PG_INT64_MAX;
	return bits < 0 ? -magnitude : magnitude;
}

extern int td_text_compare(const TdTextRule *rule, const TdText *a, const TdText *b);
extern bool td_text_equal(const TdTextRule *rule, const TdText *a, const TdText *b);

#endif
