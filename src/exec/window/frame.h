/*
 * Walking sorted rows as a window does: each row's partition, peers and frame.
 *
 * Rows are named by their numbers in the sorter's result.  Every bound only moves forward, so a
 * partition takes linear time, and it is read through cursors, so it need not fit in memory.
 */
#ifndef TD_EXEC_WINDOW_FRAME_H
#define TD_EXEC_WINDOW_FRAME_H

#include "fmgr.h"
#include "nodes/parsenodes.h"

#include "src/exec/sort/sorter.h"

/* Where a row stands.  Each range includes its start and not its end. */
typedef struct TdWindowPlace
{
	int64 partition_start;
	int64 partition_end;
	int64 peer_start; /* these three only if peers were asked for */
	int64 peer_end;
	int64 peer_group; /* counted from 0 in the partition */
	int64 frame_start;
	int64 frame_end; /* never before frame_start */
} TdWindowPlace;

typedef struct TdWindowWalk TdWindowWalk;

/* Raises core's errors for offsets that are null or negative. */
extern void td_walk_check_offsets(const WindowClause *clause);

/* The keys are those of the partition, `partition_keys` of them, and then those of the order. */
extern TdWindowWalk *td_walk_create(const TdSorter *sorter, const TdRowKeys *keys,
									int partition_keys, const WindowClause *clause, bool peers,
									bool frames, TdMemory *memory);

/* The first row, from this one on, that starts a partition; `end` if there is none before it. */
extern int64 td_walk_find_start(TdWindowWalk *walk, int64 row, int64 end);

/*
 * Finds the places of up to `count` rows from `first`, which follows the last row walked or starts
 * a partition.  Returns how many: it enters no partition that starts at `stop` or later.
 */
extern int td_walk_advance(TdWindowWalk *walk, int64 first, int count, int64 stop,
						   TdWindowPlace *places);

#endif
