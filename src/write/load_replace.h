/*
 * Deleting and updating many packed rows at once: a mark for each pseudo-block, and the new
 * versions as a run.  Logical decoding does not learn of it, and change capture only in halves.
 */
#ifndef TD_WRITE_LOAD_REPLACE_H
#define TD_WRITE_LOAD_REPLACE_H

#include "src/store/marks.h"
#include "src/write/load.h"

typedef struct TdReplacer TdReplacer;

/* Is told of a row that is left as it was, since another transaction has changed or locked it. */
typedef void (*TdRefusal)(ItemPointerData tid, TdMarkKind kind, void *arg);

/*
 * Starts in the current context, before the load has a row.  Rows that the caller adds to the load
 * itself must have positions of at least TD_REPLACE_POSITIONS.  `keeps_place` says that new
 * versions have the row hash and the partition of the old ones, and `update_mode` is the lock that
 * an update implies.  Waits for movers, and keeps them out until the end.
 */
extern TdReplacer *td_replace_begin(TdLoad *load, bool keeps_place, LockTupleMode update_mode,
									TdRefusal refusal, void *arg);

#define TD_REPLACE_POSITIONS (UINT64CONST(1) << 48)

/*
 * Each row is packed, visible to the statement's snapshot, and given once.  The kind is
 * TD_MARK_DELETE or TD_MARK_LEAVE.  An update returns false if the row is too large.
 */
extern void td_replace_delete(TdReplacer *replacer, ItemPointerData tid, TdMarkKind kind);
extern bool td_replace_update(TdReplacer *replacer, ItemPointerData tid, TupleTableSlot *row);

/* Marks or refuses the rows that have been given for deletion. */
extern void td_replace_flush(TdReplacer *replacer);

/* Does so with all rows.  Call it between td_load_write() and td_load_end(). */
extern void td_replace_end(TdReplacer *replacer);

#endif
