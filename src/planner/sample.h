/*
 * Statistics for the columns of tdext tables that have never been analyzed.
 */
#ifndef TD_PLANNER_SAMPLE_H
#define TD_PLANNER_SAMPLE_H

#include "access/htup.h"

/* Registers the nodes' service; called once, when the library is loaded. */
extern void td_sample_init(void);

/*
 * A pg_statistic row made from a small sample, in the current context; NULL if no rows can be
 * sampled.  The caller has locked the table, which is thought to have `rows` rows.
 */
extern HeapTuple td_sample_statistics(Oid relid, AttrNumber attno, double rows);

#endif
