/*
 * The figures of a distributed run: sending those of a part, and adding them up for the whole.
 */
#ifndef TD_DISPATCH_RUN_STATS_H
#define TD_DISPATCH_RUN_STATS_H

#include "lib/stringinfo.h"

#include "src/exec/run.h"
#include "src/step/part.h"

extern void td_runstats_put(StringInfo message, const TdPlan *part, TdRunStats *stats);
extern TdRunStats *td_runstats_get(StringInfo message, const TdPlan *part);

/* All zero. */
extern TdRunStats *td_runstats_make(const TdPlan *plan);

/* Adds the figures of the PE's part, or of one node's, to those of the whole plan. */
extern void td_runstats_add(TdRunStats *total, const TdParts *parts, bool of_node,
							const TdRunStats *stats);

#endif
