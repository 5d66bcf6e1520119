/*
 * What the definition of a table demands of every write: a partition for each row (5728), no
 * duplicate of a unique primary index (2801), and no duplicate row in a SET table (2802).
 *
 * Every writer stores its rows first and looks for duplicates afterwards, with a dirty snapshot,
 * so of two concurrent writers at least one sees the other.  No table lock is needed.
 */
#ifndef TD_WRITE_UNIQUE_H
#define TD_WRITE_UNIQUE_H

#include "executor/tuptable.h"
#include "nodes/plannodes.h"
#include "utils/relcache.h"

typedef enum TdRowWrite
{
	TD_ROW_INSERTED,   /* also a speculative insertion, once it has succeeded */
	TD_ROW_UPDATED,	   /* a new version that needs index entries */
	TD_ROW_UPDATED_HOT /* a heap-only version */
} TdRowWrite;

/*
 * Call after each row that is written to the delta, with slot->tts_tid set and no buffer or
 * container locked.  Checks the row and adds it to the delta's hash index.  May wait for other
 * transactions.  Returns at once for a table that has nothing to check.
 */
extern void td_unique_row_written(Relation rel, TupleTableSlot *slot, TdRowWrite write);

/*
 * May rows be loaded straight into containers?  from_query is true for INSERT ... SELECT and CREATE
 * TABLE AS, which drop the duplicate rows of a SET table silently.  If not, use the delta.
 */
extern bool td_unique_allows_load(Relation rel, bool from_query);

/*
 * Call once when a load has written all its containers, whose ids are listed (as OIDs).  Raises an
 * error for a duplicate, or deletes it; returns how many rows it deleted.  The loader need not
 * lock out writers or compare rows.  Packing, merging and VACUUM FULL need no check.
 */
extern uint64 td_unique_check_load(Relation rel, List *containers, bool from_query);

/* The same for every row of a table that no other transaction can be writing. */
extern uint64 td_unique_check_table(Relation rel, bool from_query);

/*
 * Whether INSERT ... SELECT drops a row that it is about to write to the delta, because the SET
 * table has it already.  If not, the caller writes it next.
 */
extern bool td_unique_drops_row(Relation rel, TupleTableSlot *slot);

/* Is this an INSERT ... SELECT, as opposed to one of VALUES, in a session that drops rows? */
extern bool td_unique_is_from_query(const PlannedStmt *plan);

/* A table being filled by the command that creates it, which calls td_unique_check_table(). */
extern Oid td_unique_deferred_table;

/* Installs the executor hooks.  is_strict says when even INSERT ... SELECT refuses a duplicate. */
extern void td_unique_init(bool (*is_strict)(void));

#endif
