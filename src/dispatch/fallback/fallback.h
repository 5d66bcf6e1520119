/*
 * FALLBACK, as the layers above see it.
 */
#ifndef TD_DISPATCH_FALLBACK_FALLBACK_H
#define TD_DISPATCH_FALLBACK_FALLBACK_H

#include "src/catalog/placement.h"

/* Registers hooks and services; called once, when the library is loaded. */
extern void td_fallback_init(void);

/*
 * The same table, but td_placement_server() gives the copy that is not the server, or 0 if that is
 * stale.  The first is for DDL; the second for what changes no row, and no copy needs to stay
 * current.
 */
extern TdPlacement td_fallback_other(TdPlacement placement);
extern TdPlacement td_fallback_spare(TdPlacement placement);

/*
 * A stale copy is later made to match its shell's description.  This precedes DDL that does more
 * than that says, and has the stale copies made anew.
 */
extern void td_fallback_lose_stale(const TdPlacement *placement);

/*
 * For DDL, which the caller then sends to both copies.  The first takes the transaction's changes
 * so far to the other copy, and the second forgets them.  The third precedes the making of shards.
 */
extern void td_fallback_flush(const TdPlacement *placement);
extern void td_fallback_discard(const TdPlacement *placement);
extern void td_fallback_begin_table(const TdPlacement *placement);

/* Drops all shards of any table.  A node that is down drops its own when it is back. */
extern void td_fallback_drop_table(const TdPlacement *placement);

/*
 * Gives a table that has shards its second copies, or drops them.  They are filled once the
 * transaction has committed and freed its locks, and the session waits for that.
 */
extern void td_fallback_turn_on(const TdPlacement *placement);
extern void td_fallback_turn_off(const TdPlacement *placement);

/*
 * Keeps out the monitor and every commit to a FALLBACK table, until the transaction ends.  Whoever
 * changes the row of a node takes this.
 */
extern void td_fallback_lock_fence(void);

/* Fences a node, all of whose copies are to be made anew. */
extern void td_fallback_write_off(int node);

/* The slices whose two copies are both current and differ under the snapshot. */
extern List *td_fallback_compare(const TdPlacement *placement, Snapshot snapshot);

#endif
