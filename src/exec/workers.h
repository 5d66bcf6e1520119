/*
 * AMP workers: parallel workers that join a run once it has shown that it is worth their launch.
 */
#ifndef TD_EXEC_WORKERS_H
#define TD_EXEC_WORKERS_H

#include "src/exec/schedule.h"

extern void td_workers_init(void);

/* How many processes may work on the plan, here and now. */
extern int td_workers_limit(const TdPlan *plan);

/* Does the leader's share of the jobs that are not streamed.  Returns how many workers helped. */
extern int td_workers_lead(TdRun *run);

/* The leader calls this before it claims a task; it may enter parallel mode. */
extern void td_workers_consider(TdRun *run, TdJob *job);

/* Time that the leader has spent waiting for peers is no sign of work ahead. */
extern void td_workers_discount(TdRun *run, double seconds);

extern PGDLLEXPORT void td_workers_main(dsm_segment *segment, shm_toc *toc);

#endif
