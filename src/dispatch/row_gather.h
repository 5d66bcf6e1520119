/*
 * On the PE: reading rows of a shell from its shards, on all their nodes at once and in batches.
 * src/am/remote/serve.c is the other end.
 */
#ifndef TD_DISPATCH_ROW_GATHER_H
#define TD_DISPATCH_ROW_GATHER_H

#include "access/sdir.h"
#include "access/skey.h"

#include "src/dispatch/row_call.h"

typedef enum TdRowSource
{
	TD_ROWS_ALL,
	TD_ROWS_HASHES, /* by a probe of the primary index */
	TD_ROWS_INDEX,
	TD_ROWS_BLOCK, /* of the delta, or a pseudo-block */
	TD_ROWS_NOTED  /* see index_note.h */
} TdRowSource;

typedef struct TdRowQuery
{
	TdRowSource source;
	Snapshot snapshot; /* must outlast the gather */
	int slice;		   /* the only one to read, or 0 */

	bool whole;				  /* every column, and the system columns */
	const Bitmapset *columns; /* otherwise these attribute numbers; the others are NULL */
	bool uses_tids;			  /* later calls name the rows, so they must keep their places */

	/* ANDed, over range table entry 1, without parameters.  Rows that fail them are left out. */
	List *conditions;
	bool conditions_raise; /* some row might make them raise an error */

	const uint32 *hashes; /* TD_ROWS_HASHES */
	int nhashes;

	Relation
		index; /* TD_ROWS_INDEX; a btree's rows come in its order unless the snapshot is dirty */
	const ScanKeyData *keys;
	int nkeys;
	bool backward;
	bool waits; /* a dirty snapshot lets the nodes wait for the transactions that it would report */

	BlockNumber block; /* TD_ROWS_BLOCK */
} TdRowQuery;

typedef struct TdGatherCounts
{
	uint64 containers_read;
	uint64 containers_skipped;
} TdGatherCounts;

typedef struct TdGather TdGather;

/* Sends the query, which it no longer needs then, and lives in a child of the current context. */
extern TdGather *td_gather_begin(Relation shell, const TdRowQuery *query);
extern void td_gather_end(TdGather *gather);

/*
 * The next row, or with !onward the one before the last; false at either end.  It lasts until the
 * next call.  Going back needs an MVCC snapshot and uses_tids, or TD_ROWS_ALL.
 */
extern bool td_gather_next(TdGather *gather, bool onward, TdRemoteRow *row);

/* Must the keys be checked on the rows so far, since some index was not sure of them? */
extern bool td_gather_needs_recheck(const TdGather *gather);

extern TdGatherCounts td_gather_counts(const TdGather *gather);

/* The ids of the nodes that a query reads from, as a set. */
extern Bitmapset *td_gather_nodes(Relation shell, const TdRowQuery *query);

/* A handle outlasts its rows, so that they can be read again under the very same snapshot. */
typedef enum TdHandleUse
{
	TD_HANDLE_NONE,
	TD_HANDLE_NEW,
	TD_HANDLE_AGAIN
} TdHandleUse;

/* The wire format: flags of a request, and of a batch. */
#define TD_QUERY_WHOLE 1
#define TD_QUERY_BACKWARD 2
#define TD_QUERY_WAITS 4
#define TD_QUERY_CONDITIONS 8

#define TD_BATCH_LAST 1
#define TD_BATCH_RECHECK 2
#define TD_BATCH_TOO_LARGE 4 /* for a request without a handle; it has no rows */

#endif
