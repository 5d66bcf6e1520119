/*
 * Reading and writing a journal on behalf of a user who has no privilege on it as a table.
 */
#ifndef TD_COMMANDS_JOURNAL_ACCESS_H
#define TD_COMMANDS_JOURNAL_ACCESS_H

#include "executor/tuptable.h"
#include "storage/lockdefs.h"

#include "src/journal/journal.h"

/* Does the user own the table or journal, or hold one of Teradata's rights, such as "RS", on it? */
extern bool td_journal_permits(Oid relid, const char *right);

/* Checks that before it locks and opens a journal. */
extern Relation td_journal_open_with(Oid relid, const char *right, LOCKMODE lock);

/* The user's journal of that name, with AccessShareLock; NULL if it is anything else. */
extern Relation td_journal_open_if_owned(const RangeVar *name);

/* The OIDs of the tables that write to the journal. */
extern List *td_journal_tables(Oid journal);

/* The slot is deformed.  It lasts for the call, in a context that is reset after it. */
typedef void (*TdJournalVisitor)(TupleTableSlot *row, void *arg);

/*
 * Runs a query under the active snapshot, as the journal's owner, in which the visitor runs too.
 * The query calls the journal "journal".
 */
extern void td_journal_query(Relation journal, const char *query, TdJournalVisitor visit,
							 void *arg);

/* Runs any query as the current user. */
extern void td_journal_visit(const char *query, TdJournalVisitor visit, void *arg);

extern void td_journal_delete(Relation journal, const char *condition);

/* Flushes this transaction's changes, and pushes a snapshot of them and of all that is committed.
 */
extern void td_journal_push_snapshot(void);

/* Adds a row of a new event.  The caller has an active snapshot. */
extern int64 td_journal_note(Oid journal, TdJournalRow row);

/* Gives the journal its first row, unless it has that. */
extern void td_journal_start(Relation journal);

#endif
