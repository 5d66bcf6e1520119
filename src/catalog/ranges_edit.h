/*
 * ADD RANGE and DROP RANGE, as operations on the ranges of a level whose test is not a string.
 * Each returns new ranges, which are checked and numbered; they may be none.
 */
#ifndef TD_CATALOG_RANGES_EDIT_H
#define TD_CATALOG_RANGES_EDIT_H

#include "src/catalog/ranges.h"
#include "src/catalog/spans.h"

/* The partitions that make up the given ranges exactly; raises an error if there are none such. */
extern TdSpans *td_ranges_find(const TdRanges *ranges, const TdRanges *wanted);

/* Without the ordinary partitions in a normalized set of numbers. */
extern TdRanges *td_ranges_without(const TdRanges *ranges, const TdSpans *numbers);

extern TdRanges *td_ranges_with(const TdRanges *ranges, const TdRanges *added);

#endif
