/*
 * The left side of a join whose right side has spilled.
 */
#ifndef TD_EXEC_JOIN_SPILL_H
#define TD_EXEC_JOIN_SPILL_H

#include "src/exec/join/match.h"

typedef struct TdJoinSpill TdJoinSpill;

extern TdJoinSpill *td_join_spill_open(const TdJoinShape *shape, TdMatcher *matcher);
extern void td_join_spill_close(TdJoinSpill *spill);

/* Sets left rows aside in their partitions. */
extern void td_join_spill_put(TdJoinSpill *spill, const TdLeftRows *left);

/* Once all are set aside: joins one partition, whose output td_join_spill_next() then gives. */
extern void td_join_spill_begin(TdJoinSpill *spill, int partition);
extern const TdBatch *td_join_spill_next(TdJoinSpill *spill);

#endif
