/*
 * A table's cumulative statistics, whose fields were renamed in PostgreSQL 16.
 */
#ifndef TD_COMPAT_STATISTICS_H
#define TD_COMPAT_STATISTICS_H

#include "pgstat.h"
#include "utils/rel.h"

/* pgstat_count_heap_getnext() for many rows. */
static inline void
td_compat_count_rows_read(Relation rel, int64 rows)
{
	if (!pgstat_should_count_relation(rel))
		return;
#if PG_VERSION_NUM >= 160000
	rel->pgstat_info->counts.tuples_returned += rows;
#else
	rel->pgstat_info->t_counts.t_tuples_returned += rows;
#endif
}

#endif
