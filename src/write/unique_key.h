/*
 * What makes two rows duplicates: equal primary indexes under UNIQUE, and otherwise equal columns.
 * NULL equals NULL, trailing blanks do not count, and types without equality compare as bytes.
 */
#ifndef TD_WRITE_UNIQUE_KEY_H
#define TD_WRITE_UNIQUE_KEY_H

#include "executor/tuptable.h"
#include "storage/lock.h"

#include "src/catalog/partition.h"
#include "src/store/probe.h"

typedef struct TdKeyColumn
{
	AttrNumber number;
	bool padded;	 /* a string of core's, compared as bytes without trailing blanks */
	FmgrInfo *equal; /* otherwise; NULL to compare the stored bytes */
	TdHasher hasher;
} TdKeyColumn;

typedef struct TdUniqueKey
{
	const TdTable *table;
	Bitmapset *numbers;
	TdPartitioner *partitioner; /* if duplicates are sure to share a partition */
	int ncolumns;
	TdKeyColumn columns[FLEXIBLE_ARRAY_MEMBER];
} TdUniqueKey;

/* A search for the duplicates of one row after another. */
typedef struct TdSearch
{
	Relation rel;
	const TdUniqueKey *key;
	SnapshotData dirty;
	TdProbe *probe;
	TupleTableSlot *row;   /* the one whose duplicate is sought */
	TupleTableSlot *found; /* the duplicate */
} TdSearch;

typedef enum TdVerdict
{
	TD_VERDICT_UNIQUE,
	TD_VERDICT_DUPLICATE,
	TD_VERDICT_WAIT /* for another transaction to end: call td_search_wait() and start again */
} TdVerdict;

/* The key of a table that checks duplicates, or with whole_row, that of its rows. */
extern TdUniqueKey *td_unique_key(Relation rel, bool whole_row);

/* May leak into the current context. */
extern bool td_unique_key_equal(const TdUniqueKey *key, TupleTableSlot *a, TupleTableSlot *b);

/* Raises error 2801 or 2802 for a row. */
extern void td_unique_key_report(Relation rel, const TdUniqueKey *key, TupleTableSlot *row)
	__attribute__((noreturn));

/* Packed rows are found with the columns of fetched, which includes those of key. */
extern void td_search_begin(TdSearch *search, Relation rel, const TdUniqueKey *key,
							const TdUniqueKey *fetched);
extern void td_search_end(TdSearch *search);

/* Starts on a row, which does not count as its own duplicate if its TID is set. */
extern void td_search_start(TdSearch *search, TupleTableSlot *row);

/* Each goes on to the next duplicate in its part of the table.  The delta comes first. */
extern TdVerdict td_search_delta(TdSearch *search);
extern TdVerdict td_search_packed(TdSearch *search);

/* The container of the row in search->found, which is packed; NULL if its writer has just aborted.
 */
extern const TdEntry *td_search_container(const TdSearch *search);

/* Judges the row in search->found, which the dirty snapshot has just seen. */
extern TdVerdict td_search_judge(TdSearch *search);
extern void td_search_wait(TdSearch *search);

/*
 * Takes dropping a row in favour of the duplicate that was found for a read of the table, which the
 * transaction's snapshot must be able to explain.  Not for READ COMMITTED.
 */
extern void td_search_rely_on(TdSearch *search, Snapshot snapshot);

/* Takes the ExclusiveLock on a row's hash, to be released before any wait. */
extern LOCKTAG td_search_lock(Relation rel, const TdTable *table, TupleTableSlot *row);

/* Searches the whole table for a duplicate of a row, waiting as needed. */
extern bool td_search_table(TdSearch *search, TupleTableSlot *row);

#endif
