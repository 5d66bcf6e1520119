/*
 * Packed rows as heap tuples.  Their xmin is that of their container, and they have no xmax.
 */
#ifndef TD_STORE_ROW_H
#define TD_STORE_ROW_H

#include "executor/tuptable.h"

#include "src/store/cursor.h"

/* Both allocate in the current context.  The container is one that a snapshot of ours sees. */
extern HeapTuple td_row_fetch(Relation rel, TdEntry *entry, uint32 row);
extern HeapTuple td_row_from_cursor(Relation rel, TdEntry *entry, const TdCursor *cursor);

/* Both put the row in a slot of any kind. */
extern void td_row_fetch_slot(Relation rel, TdEntry *entry, uint32 row, TupleTableSlot *slot);
extern void td_row_store_from_cursor(Relation rel, TdEntry *entry, const TdCursor *cursor,
									 TupleTableSlot *slot);

extern void td_row_at_end_of_transaction(void);

#endif
