/*
 * What the files of this folder share.  Each sets its own callbacks, which pass anything but a
 * shell on to the ones that were there before.
 */
#ifndef TD_AM_REMOTE_FORWARD_H
#define TD_AM_REMOTE_FORWARD_H

#include "src/dispatch/row_service.h"
#include "src/am/remote/remote.h"

/* The callbacks for a table that holds its own rows. */
extern TableAmRoutine td_forward_local;

extern void td_forward_scans(TableAmRoutine *routine);
extern void td_forward_samples(TableAmRoutine *routine);
extern void td_forward_fetches(TableAmRoutine *routine);
extern void td_forward_indexes(TableAmRoutine *routine);
extern void td_forward_inserts(TableAmRoutine *routine);
extern void td_forward_changes(TableAmRoutine *routine);
extern void td_forward_statements_init(void);
extern void td_forward_serve_init(void);

/* scan.c: the rows of a gather, put into slots. */
typedef struct TdRowFeed
{
	Relation shell;
	MemoryContext context;
	MemoryContext row_context;
	TdGather *gather; /* NULL between passes */
	TupleDesc desc;	  /* that the codec is for */
	TdPortableRow *codec;
	TdGatherCounts counts; /* of the passes before */
} TdRowFeed;

/* The feed allocates in the current context, which the caller deletes after stopping it. */
extern void td_feed_init(TdRowFeed *feed, Relation shell);
extern void td_feed_start(TdRowFeed *feed, const TdRowQuery *query);
extern void td_feed_stop(TdRowFeed *feed);

/* Also tells a dirty snapshot whom to wait for. */
extern void td_feed_store(TdRowFeed *feed, const TdRemoteRow *row, Snapshot snapshot,
						  TupleTableSlot *slot);

typedef struct TdRemoteScan
{
	TableScanDescData base;
	TdRowFeed feed;
	struct TdRemoteSampler *sampler; /* for TABLESAMPLE; its own memory context holds it */
} TdRemoteScan;

/* fetch.c */
extern bool td_forward_fetch(Relation shell, ItemPointerData tid, TdFetchKind kind,
							 Snapshot snapshot, TupleTableSlot *slot);

/* Stores a row whose xmin core may test for being that of the current transaction. */
extern void td_forward_store_version(Relation shell, TdRemoteRow row, TupleTableSlot *slot);

/* index.c: what a write must know of the shell's indexes. */
typedef struct TdShellIndexes
{
	List *withheld;		/* OIDs; see td_indexrow_is_withheld() */
	bool has_exclusion; /* which core checks by scanning the index */
} TdShellIndexes;

/* Also makes sure that core's calls on the indexes that it has open are forwarded. */
extern TdShellIndexes td_forward_prepare_indexes(Relation shell);

/* Tells the indexes what the node has said of the row for which core will call them next. */
extern void td_forward_announce_row(Relation shell, ItemPointerData tid,
									const TdRowOutcome *outcome);

/* insert.c */
extern int td_forward_slice_of(Relation shell, const TdPlacement *placement, TupleTableSlot *row);

/* Begins a request of row.insert, to which the rows' values are then added. */
extern void td_forward_request_insert(StringInfo request, const TdPlacement *placement, int slice,
									  int flags, uint32 token, const List *withheld);

/* Adds the values of a row to a request, and returns a copy of them without a head. */
extern TdRemoteRow td_forward_put_values(StringInfo request, const TdPortableRow *codec,
										 TupleTableSlot *slot);

/* Inserts one row and waits for it.  flags are TD_CHANGE_*. */
extern TdRowOutcome td_forward_insert(Relation shell, TupleTableSlot *slot, CommandId cid,
									  int flags, uint32 token);

/* Finishes a row that a node has written, whose values were sent as given. */
extern void td_forward_written(Relation shell, TupleTableSlot *slot, const TdRemoteRow *row);

/* A context for one callback, which the second deletes. */
extern MemoryContext td_forward_enter(void);
extern void td_forward_leave(MemoryContext caller);

#endif
