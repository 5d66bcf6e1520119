/*
 * Journal tables, and adding rows to them.  README.md says what the rows mean.
 */
#ifndef TD_JOURNAL_JOURNAL_H
#define TD_JOURNAL_JOURNAL_H

#include "datatype/timestamp.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

/* The kinds of rows.  These words are on disk. */
#define TD_EVENT_START "start"
#define TD_EVENT_IMAGES "images"
#define TD_EVENT_CHECKPOINT "checkpoint"
#define TD_EVENT_SAVE "save"
#define TD_EVENT_BARRIER "barrier"
#define TD_EVENT_ROLL "roll"
#define TD_EVENT_POSITION "position"

/* The detail of a barrier says what it is.  Nothing is known of a table before this one. */
#define TD_BARRIER_BEGIN "the start of its journaling"

/* Locks on these parts of a journal keep out neither VACUUM nor packing. */
#define TD_JOURNAL_GATE 1
#define TD_JOURNAL_AREAS_LOCK 2 /* for emptying or filling an area */

/* The columns of a journal, which tdext.journal_record has too but for the last. */
typedef enum TdJournalColumn
{
	TD_JOURNAL_EVENT,
	TD_JOURNAL_PART,
	TD_JOURNAL_KIND,
	TD_JOURNAL_TABLE_KEY,
	TD_JOURNAL_NAME,
	TD_JOURNAL_DETAIL,
	TD_JOURNAL_WRITTEN_AT,
	TD_JOURNAL_WRITTEN_BY,
	TD_JOURNAL_IMAGES,
	TD_JOURNAL_RESTORED,
	TD_JOURNAL_COLUMNS
} TdJournalColumn;

/* A row of the current area.  Any pointer but the kind may be NULL. */
typedef struct TdJournalRow
{
	int64 event;
	const char *kind;
	int64 table_key; /* 0 if it concerns no table */
	const char *name;
	const char *detail;
	TimestampTz written_at; /* 0 for now */
	const char *written_by; /* NULL for the session's user */
	const bytea *images;
} TdJournalRow;

/* Raises an error unless it is a journal, or a shard of one.  Close it with table_close(). */
extern Relation td_journal_open(Oid relid, LOCKMODE lock);
extern void td_journal_check(Relation rel);

/* False while a dump is restoring the journal and its tables.  Locks it against DDL. */
extern bool td_journal_is_open(Oid relid);

/*
 * Numbers an event, and holds the journal's gate until the transaction ends.  Writers share the
 * gate.  An exclusive holder finds all lower numbers committed or aborted, and no higher ones.
 */
extern int64 td_journal_next_event(Relation journal, bool exclusive);

/* The caller holds RowExclusiveLock, and has an active snapshot. */
extern void td_journal_append(Relation journal, const TdJournalRow *row);
extern void td_journal_insert(Relation journal, const Datum *values, const bool *nulls);

#endif
