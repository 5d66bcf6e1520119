/*
 * Running a distributed step plan: the PE's interface, which mirrors src/exec/run.h.
 */
#ifndef TD_DISPATCH_RUN_H
#define TD_DISPATCH_RUN_H

#include "lib/stringinfo.h"

#include "src/exec/run.h"

typedef struct TdDispatch TdDispatch;

/*
 * Prepares a run in a child of the current memory context; no node is called yet.  An abort frees
 * everything, on the nodes too.  Any number of runs may be open, and between two calls the links
 * may be used for anything else.
 */
extern TdDispatch *td_dispatch_start(const TdPlan *plan, const TdRunInput *input);

/* For a plan whose result is filled on the PE. */
extern bool td_dispatch_next(TdDispatch *dispatch, TupleTableSlot *slot);

/*
 * For a plan whose result is filled on the nodes: runs all that needs the PE or a peer, and waits.
 * Each of plan->nodes then holds its part of the result until td_dispatch_end().
 */
extern void td_dispatch_hold(TdDispatch *dispatch);

/* Names that part in a request to a node, whose access `resumes`. */
extern void td_dispatch_put_held(StringInfo request, const TdDispatch *dispatch, int node);

/*
 * In the service that gets the request: the run, for td_run_next() or td_run_next_batch(), and in
 * *columns an Expr with the type of each column.  Later calls may go on reading it.  The first read
 * may launch workers, which are gone when it returns.  The service does not end the run.
 */
extern TdRun *td_dispatch_get_held(StringInfo request, List **columns);

/*
 * Asks the nodes.  Counts are sums over the PE and the nodes; seconds, workers, the memory budget
 * and its peak are the greatest that one of them has.
 */
extern TdRunStats *td_dispatch_stats(TdDispatch *dispatch);

extern void td_dispatch_end(TdDispatch *dispatch);

#endif
