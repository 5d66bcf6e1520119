/*
 * One move: rows are read from containers and the delta, and written as a run of new containers.
 */
#ifndef TD_WRITE_PACK_MOVE_H
#define TD_WRITE_PACK_MOVE_H

#include "src/store/directory.h"

typedef struct TdMover TdMover;

/*
 * If set, movers take only rows that this snapshot and our later commands see.  A node's own
 * snapshots see more than the PE's transaction may.
 */
extern Snapshot td_move_snapshot;

/* The caller meets the conditions in pack.h. */
extern TdMover *td_move_begin(Relation rel);

/* A mover takes containers or the delta, in one call.  Skips containers that are not the mover's to
 * take. */
extern void td_move_add_containers(TdMover *mover, TdEntry **entries, int count);

/* As td_pack_delta(), but returns how many rows it has read. */
extern uint64 td_move_add_delta(TdMover *mover, BlockNumber *cursor, uint64 max_rows,
								bool cold_only);

/* Returns how many rows were moved, and frees the mover. */
extern uint64 td_move_finish(TdMover *mover);

#endif
