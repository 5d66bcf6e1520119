/*
 * Version differences in scanning an index.
 */
#ifndef TD_COMPAT_INDEX_SCAN_H
#define TD_COMPAT_INDEX_SCAN_H

#include "access/genam.h"
#include "access/relscan.h"
#include "pgstat.h"
#include "utils/rel.h"

/* Counts a descent of the index, for the statistics and for EXPLAIN. */
static inline void
td_compat_count_index_search(IndexScanDesc scan)
{
	pgstat_count_index_scan(scan->indexRelation);
#if PG_VERSION_NUM >= 180000
	if (scan->instrument != NULL)
		scan->instrument->nsearches++;
#endif
}

static inline IndexScanDesc
td_compat_index_beginscan(Relation table, Relation index, Snapshot snapshot, int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan(table, index, snapshot, NULL, nkeys, 0);
#else
	return index_beginscan(table, index, snapshot, nkeys, 0);
#endif
}

#endif
