/*
 * What differs between two snapshots of a local table or a shard, found from the delta, the
 * directory and the marks.  Only the rows that differ are decoded.
 */
#ifndef TD_DISPATCH_MOVE_DIFF_H
#define TD_DISPATCH_MOVE_DIFF_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "src/store/directory.h"
#include "src/journal/batch.h"

typedef struct TdDiff
{
	Snapshot before; /* NULL stands for one that sees no row */
	Snapshot after;

	/* Gets deletions and insertions, in a context that is reset.  With NULL they are only counted.
	 */
	void (*visit)(const TdRowChange *change, void *argument);

	/* If set, it is offered the inserted rows of each container first, and says if it took them. */
	bool (*take)(TdEntry *entry, const uint64 *rows, void *argument);
	void *argument;

	/* If this is not 0, a call ends with the container in which it has found so many. */
	uint64 portion;
	uint32 next; /* where the next call goes on; 0 at the start, and again at the end */
} TdDiff;

/* Returns how many rows differ.  One that was packed in between is deleted and inserted. */
extern uint64 td_diff_run(Relation rel, TdDiff *diff);

#endif
