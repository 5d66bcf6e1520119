/*
 * Finding the distinct strings of a column, for its dictionary.
 */
#ifndef TD_CODEC_DISTINCT_H
#define TD_CODEC_DISTINCT_H

#include "src/codec/bytes.h"

/*
 * Fills entries with the distinct strings, in order of arrival, and codes with each row's entry.
 * Returns their number, or 0 as soon as a dictionary looks not to pay.  Both arrays have room for
 * every row, of which there are at most 65,536.
 */
extern uint32 td_distinct_strings(const TdBytes *strings, uint32 rows, TdBytes *entries,
								  int64 *codes);

#endif
