/*
 * What a running INSERT, UPDATE, DELETE or MERGE keeps about the shells that it writes.  Callers
 * that write without the executor, such as COPY and logical replication, have none of it.
 */
#ifndef TD_AM_REMOTE_STATEMENT_H
#define TD_AM_REMOTE_STATEMENT_H

#include "src/dispatch/row_call.h"

/*
 * Core fetches again by TID the rows that it has just scanned, locked or written.  These keep whole
 * rows of the statement's targets, as far as work_mem allows, so that this needs no call.
 */
extern void td_statement_remember(Relation shell, const TdRemoteRow *row, bool just_written);
extern bool td_statement_recall(Relation shell, ItemPointerData tid, TdRemoteRow *row);
extern void td_statement_forget(Relation shell, ItemPointerData tid);

/* Is it certain that the statement has written this row, and that nothing has changed it since? */
extern bool td_statement_row_stands(Relation shell, ItemPointerData tid);
extern void td_statement_row_ended(Relation shell, ItemPointerData tid);

/* Has the slice's node settle the command when the statement ends, or now if there is none. */
extern void td_statement_settle_later(Relation shell, int slice, CommandId cid);

/*
 * A node that has found no duplicate of a row holds off its other writers until it has written the
 * row or searches for another.  Call the first before each search, and the second once the node has
 * let go.  If the row is never written, the statement tells the node so.
 */
extern void td_statement_hold_at(Relation shell, int slice);
extern void td_statement_hold_ended(Relation shell);

/* Takes a new row to send with others, if nothing can notice that it is late and has no TID. */
extern bool td_statement_defer_row(Relation shell, TupleTableSlot *slot, CommandId cid);

#endif
