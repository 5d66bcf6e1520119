/*
 * Running a step plan: the interface for the plan node that owns it.
 */
#ifndef TD_EXEC_RUN_H
#define TD_EXEC_RUN_H

#include "executor/tuptable.h"
#include "utils/snapshot.h"

#include "src/step/step.h"
#include "src/vector/vector.h"

typedef struct TdRun TdRun;
typedef struct TdNetwork TdNetwork;

typedef struct TdRunInput
{
	const void *query; /* runs that have the same share one memory budget */
	Snapshot snapshot; /* must outlive the run */
	List *params;	   /* a Const for each PARAM_EXTERN of the plan */

	/* The next row of a TdFeed; NULL or an empty slot at its end. */
	TupleTableSlot *(*fetch)(void *fetch_arg, int feed);
	void *fetch_arg;

	TdNetwork *network; /* for a part of a distributed plan: see network.h */
	bool serial;		/* no workers, whatever the plan allows */
} TdRunInput;

/* What a table scan counts; all processes add to it. */
typedef struct TdScanStats
{
	int64 containers_read;
	int64 containers_skipped;
	int64 partitions_read;
	int64 partitions_skipped;
	int64 delta_rows;		  /* rows read from the delta or from a heap table */
	int64 rows_read;		  /* before quals and join filters */
	int64 rows_join_filtered; /* dropped by join filters */
} TdScanStats;

typedef struct TdStepStats
{
	int processes;		/* how many took part; 0 if the step never ran */
	double seconds;		/* from its start to its end, with the completion of its spool */
	int64 busiest_rows; /* the most source rows that one process took: skew */
	int64 *rows;		/* rows out of the source, then out of each operator */
	TdScanStats scan;
	int64 busiest_node_rows; /* of a step on the nodes: the most source rows that one took */
} TdStepStats;

typedef struct TdExchangeStats
{
	int64 rows;			/* that crossed a link */
	int64 bytes;		/* the same */
	int64 received;		/* rows, with those that a node kept for itself */
	int64 busiest_node; /* the most of those that one node received */
	int64 hot_keys;
} TdExchangeStats;

typedef struct TdRunStats
{
	int workers_planned; /* not counting the leader */
	int workers_launched;
	int64 memory_budget; /* bytes */
	int64 memory_peak;
	TdStepStats *steps;	  /* by step number - 1 */
	int64 *spilled_bytes; /* by spool number - 1 */

	/* The same.  A join spool has what its global filters and hot keys have moved. */
	TdExchangeStats *exchanges;
} TdRunStats;

/*
 * Prepares a run in a child of the current memory context; deleting that context, as an abort
 * does, frees everything.  No step runs yet.  To rescan, end the run and start another.
 */
extern TdRun *td_run_start(const TdPlan *plan, const TdRunInput *input);

/*
 * Stores the next row of the result in a virtual slot, where it is valid until the next call, or
 * returns false.  The first call runs the steps; parallel mode is over when it returns.
 */
extern bool td_run_next(TdRun *run, TupleTableSlot *slot);

/* Instead of that: the next batch, never empty and valid until the next call; NULL at the end. */
extern const TdBatch *td_run_next_batch(TdRun *run);

/* The figures so far, allocated in the current memory context. */
extern TdRunStats *td_run_stats(TdRun *run);

extern void td_run_end(TdRun *run);

/*
 * Whether a TdGroupSpool can compute this aggregate, given that its arguments can be evaluated.
 * FILTER is accepted; DISTINCT and ORDER BY are not.
 */
extern bool td_aggregate_supported(const Aggref *aggref);

/*
 * The halves of a supported aggregate, for two group spools with an exchange between them.  The
 * first is NULL if it cannot be split.  The second takes the first's result, of type aggtype, in
 * `partial`, which it keeps as its one direct argument; its other arguments only stand for types.
 */
extern Aggref *td_aggregate_partial(const Aggref *whole);
extern Aggref *td_aggregate_final(const Aggref *whole, Expr *partial);

#endif
