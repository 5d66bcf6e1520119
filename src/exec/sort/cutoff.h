/*
 * The cutoff of a top-N: once some process holds N rows, no row whose first key comes after that
 * of their last can be in the result.  A table scan that feeds the sort drops such rows unread.
 */
#ifndef TD_EXEC_SORT_CUTOFF_H
#define TD_EXEC_SORT_CUTOFF_H

#include "src/exec/operator.h"

/* One process's view. */
typedef struct TdCutoff
{
	pg_atomic_uint64 *word; /* a leading word, which only falls; the greatest at first */
	TdOrder *order;
	bool nulls_first;
	int column; /* for a scan: the position, from 0, of the first key among its columns */
} TdCutoff;

/* The shared word of a sort spool that is a top-N, or NULL. */
extern pg_atomic_uint64 *td_sort_cutoff_word(const TdSite *site);

/* NULL unless the step's table scan feeds a top-N, with the first key as one of its columns. */
extern TdCutoff *td_cutoff_of_scan(const TdSite *site);

static inline bool
td_cutoff_is_set(const TdCutoff *cutoff)
{
	return pg_atomic_read_u64(cutoff->word) != PG_UINT64_MAX;
}

/* Flags the values that may still be in the result. */
extern const bool *td_cutoff_test(const TdCutoff *cutoff, const TdVector *values, TdArena *arena);

/* For a key with integer cells: whether any from min to max, or a null, may. */
extern bool td_cutoff_admits(const TdCutoff *cutoff, int64 min, int64 max, bool has_nulls);

#endif
