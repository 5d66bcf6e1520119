/*
 * Judging a condition for a whole container, by the bounds and null counts of its columns.
 */
#ifndef TD_EXEC_SCAN_ZONE_H
#define TD_EXEC_SCAN_ZONE_H

#include "src/exec/scan/input.h"
#include "src/vector/comparison.h"

/* For how many of the rows a condition is true.  Each is at most the next. */
typedef enum TdVerdict
{
	TD_VERDICT_NONE,
	TD_VERDICT_SOME, /* or it is not known */
	TD_VERDICT_ALL
} TdVerdict;

typedef struct TdZoneTest TdZoneTest;

/* For a condition over the input's columns; NULL if bounds can never say anything about it. */
extern TdZoneTest *td_zone_compile(const TdInput *input, Expr *qual);

/* For the open container.  The test may be NULL. */
extern TdVerdict td_zone_judge(TdZoneTest *test, TdInput *input);

/*
 * True if the condition says exactly that a column is not null and that its integers in the open
 * container lie in a range, which is never an `outside` one.
 */
extern bool td_zone_range(TdZoneTest *test, TdInput *input, int *column, TdRange *range);

#endif
