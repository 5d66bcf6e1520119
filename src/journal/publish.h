/*
 * Logging the changes of shells for logical decoding on the PE.
 *
 * The nodes' changes are put back into an order that a subscriber can apply: step by step, and
 * within a step the deletions, then the updates, then the insertions.  An update of a unique key
 * may take a value that a row on another node gives up, so it becomes a deletion and an insertion.
 */
#ifndef TD_JOURNAL_PUBLISH_H
#define TD_JOURNAL_PUBLISH_H

#include "utils/relcache.h"

#include "src/journal/shape.h"

typedef struct TdPublisher TdPublisher;

/* In the current context.  It spills beyond maintenance_work_mem. */
extern TdPublisher *td_publish_begin(void);

/* A node's batch.  The shell stays open until the end. */
extern void td_publish_add(TdPublisher *publisher, Relation shell, const TdShape *shape,
						   const bytea *batch);
extern void td_publish_finish(TdPublisher *publisher);

#endif
