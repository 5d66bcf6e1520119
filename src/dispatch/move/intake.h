/*
 * Writing moved rows into a new shard, or into the transient relation of a table on its way to the
 * PE.  They met the table's constraints where they were, so only indexes check them again.
 */
#ifndef TD_DISPATCH_MOVE_INTAKE_H
#define TD_DISPATCH_MOVE_INTAKE_H

#include "utils/relcache.h"

typedef struct TdIntake TdIntake;

/*
 * In the current context.  Unless it only `fills`, with insertions, it applies the net effect of
 * all its batches at the end.  The caller has an active snapshot, and runs as the table's owner.
 */
extern TdIntake *td_intake_begin(Relation rel, bool fills);

/* A parcel of td_deal_run(). */
extern void td_intake_add(TdIntake *intake, const char *bytes, int size);

extern void td_intake_finish(TdIntake *intake);

#endif
