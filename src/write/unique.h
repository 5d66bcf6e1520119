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
#include "nodes/execnodes.h"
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
 * Call when a load begins.  from_query is true for INSERT ... SELECT and CREATE TABLE AS.  Returns
 * whether duplicate rows will be dropped, so that the loader must keep its rows from indexes and
 * logical decoding until they are checked.
 */
extern bool td_unique_begin_load(Relation rel, bool from_query);

/* Call after each container that a load writes, with its run. */
extern void td_unique_note_container(Relation rel, uint32 run);

/*
 * Call once when a load has written all its containers, whose ids are listed (as OIDs).  Raises an
 * error for a duplicate, or drops it; returns how many rows it dropped.  The loader need not
 * lock out writers or compare rows.  Packing, merging and VACUUM FULL need no check.
 */
extern uint64 td_unique_check_load(Relation rel, List *containers, bool drops);

/* Says that this check comes in a later call, so other loads must not leave theirs to it. */
extern void td_unique_postpone_load(Relation rel, const List *containers);

/* The same check for every row of a table that no other transaction can be writing. */
extern uint64 td_unique_check_table(Relation rel, bool drops);

/* Whether a query's duplicate rows are dropped on their way into this tdext table. */
extern bool td_unique_drops_duplicates(Relation rel);

/*
 * Whether the table has a duplicate of a row that is not written yet; with identical, one that is
 * equal in every column.  If not, other writers of the row are held off until it is written.  If a
 * snapshot is given, a duplicate that it does not see is a serialization failure.
 */
extern bool td_unique_row_exists(Relation rel, TupleTableSlot *slot, bool identical,
								 Snapshot snapshot);

/* What that calls for a shell, set by the layer that forwards its rows. */
extern bool (*td_unique_shell_row_exists)(Relation rel, TupleTableSlot *slot, bool identical,
										  Snapshot snapshot);

/* Lets go the writers that td_unique_row_exists() held off. */
extern void td_unique_row_release(void);

/* Does the table have a unique primary index that the running statement cannot change? */
extern bool td_unique_keeps_key(Relation rel);

/*
 * A node runs no statements, so it brackets the updates that the current command makes to a shard.
 * A row that is inserted in between counts as updated.  Leaving returns whether some rows have to
 * be checked again, which the third does for that command, in one shard or with InvalidOid in all.
 */
extern void td_unique_enter_command(Relation shard, bool keeps_key);
extern bool td_unique_leave_command(void);
extern void td_unique_settle_command(Oid shard);

/* Is this an INSERT ... SELECT, as opposed to one of VALUES? */
extern bool td_unique_is_from_query(const ModifyTableState *insert);

/*
 * A table being filled by the command that creates it, which calls td_unique_check_table() unless
 * a load takes over and clears this.
 */
extern Oid td_unique_deferred_table;

/* Installs the executor hooks.  is_strict says when even INSERT ... SELECT refuses a duplicate. */
extern void td_unique_init(bool (*is_strict)(void));

#endif
