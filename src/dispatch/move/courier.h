/*
 * The courier brings a table's new storage up to a snapshot of its old one, inside the PE's
 * transaction.  At most one of the two is local.
 */
#ifndef TD_DISPATCH_MOVE_COURIER_H
#define TD_DISPATCH_MOVE_COURIER_H

#include "src/catalog/placement.h"
#include "src/dispatch/move/deal.h"

typedef struct TdCourier TdCourier;

/*
 * The new storage is empty: shards, or without a layout the transient relation.  The caller's lock
 * keeps DDL away from the table.  The courier lives in the current context.
 */
extern TdCourier *td_courier_begin(Relation rel, TdPlacement to, Relation transient);

/*
 * Copies a portion of the rows that the snapshot sees, and adds them to *dealt.  Returns whether it
 * must be called again.
 */
extern bool td_courier_fill(TdCourier *courier, Snapshot snapshot, TdDealt *dealt);

/* Both return how many rows differ between the snapshots, and the second applies them. */
extern uint64 td_courier_count(TdCourier *courier, Snapshot before, Snapshot after);
extern uint64 td_courier_catch_up(TdCourier *courier, Snapshot before, Snapshot after);

extern void td_courier_end(TdCourier *courier);

#endif
