/*
 * Handing the captured changes of this transaction to journals and publications.
 *
 * That happens before it commits, before anything reads a journal, and before any command that may
 * change a definition, so the changes always have the columns and the consumers that their table
 * has when they are flushed.
 */
#ifndef TD_JOURNAL_FLUSH_H
#define TD_JOURNAL_FLUSH_H

extern void td_flush_init(void);

/* Costs a few instructions if nothing is pending, and does nothing on a node. */
extern void td_flush_changes(void);

/* The same, where the changes of tables of one journal belong to an event that has its number. */
extern void td_flush_changes_as(Oid journal, int64 event);

#endif
