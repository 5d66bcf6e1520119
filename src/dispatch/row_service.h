/*
 * The services by which the PE changes, locks and fetches single rows of shards, and their wire
 * format.  src/am/remote/ is the other end.
 *
 * Every request names its shard first.  Below, `oids` is a count and that many OIDs of the PE's
 * indexes, `values` is a row of td_portable_put_row(), and the rest is as in row_call.h.
 *
 *   service        request                                reply
 *   row.insert     flags, token, withheld oids, values*   head* if asked, outcome
 *   row.conclude   TID, token, succeeded
 *   row.admit      TID, index
 *   row.update     TID, flags, withheld oids, values      verdict, then if TM_Ok: head, outcome
 *   row.delete     TID, flags                             verdict
 *   row.lock       TID, mode, wait policy, core's flags   verdict, row if there is one
 *   row.exists     flags, values                          whether it has a duplicate
 *   row.release
 *   row.settle
 *   row.fetch      TID, TdFetchKind, snapshot             row if there is one
 */
#ifndef TD_DISPATCH_ROW_SERVICE_H
#define TD_DISPATCH_ROW_SERVICE_H

#include "access/tableam.h"

#include "src/dispatch/row_call.h"

#define TD_CHANGE_HEADS 0x01	   /* answer with the head of each new row */
#define TD_CHANGE_MOVES 0x02	   /* the row leaves for another slice, or arrives from one */
#define TD_CHANGE_SPECULATIVE 0x04 /* one row, with a token */
#define TD_CHANGE_CONCLUDES                                                                        \
	0x08 /* and no second call is needed unless its shard has a conflict                           \
		  */
#define TD_CHANGE_NO_WAIT 0x10
#define TD_CHANGE_CROSSCHECK 0x20 /* by the call's snapshot; for row.exists, rely on that */
#define TD_CHANGE_KEEPS_KEY 0x40
#define TD_CHANGE_IDENTICAL 0x80

typedef enum TdFetchKind
{
	TD_FETCH_VERSION,
	TD_FETCH_CHAIN,	  /* as from an index entry */
	TD_FETCH_LATEST,  /* the last version that the snapshot sees, without values */
	TD_FETCH_VISIBLE, /* the row without values, if it satisfies the snapshot */
} TdFetchKind;

/* How an attempt on a row has ended.  The TIDs are global, once it has reached the PE. */
typedef struct TdRowVerdict
{
	TM_Result result;
	ItemPointerData tid; /* where the row turned out to be */
	bool has_left;		 /* for another slice or partition */
	LockTupleMode mode;
	TM_FailureData failure;
} TdRowVerdict;

/* What writing rows has left to do; see TdShardWriter. */
typedef struct TdRowOutcome
{
	bool reindexed;
	bool unsettled;
	bool speculative; /* row.conclude must follow */
	List *conflicts;
	List *kept;
} TdRowOutcome;

extern void td_rowservice_put_oids(StringInfo message, const List *oids);
extern TdRowVerdict td_rowservice_get_verdict(StringInfo message, int slice);
extern TdRowOutcome td_rowservice_get_outcome(StringInfo message);

/* Registers the services; called once, when the server preloads the library. */
extern void td_rowservice_init(void);

#endif
