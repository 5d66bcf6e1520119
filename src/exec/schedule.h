/*
 * The state of a run, and the schedule from which its processes take work.
 *
 * A run is a graph of jobs: creating a spool, running a step, completing a spool.  A job goes
 * through rounds, and a round is a number of tasks that processes claim one at a time.  The last
 * process to leave a round plans the next.  Nobody waits for a particular process, only for work
 * that another has in hand, so a run is right with any number of workers, arriving at any time.
 */
#ifndef TD_EXEC_SCHEDULE_H
#define TD_EXEC_SCHEDULE_H

#include "access/parallel.h"
#include "portability/instr_time.h"
#include "storage/condition_variable.h"
#include "storage/lwlock.h"

#include "src/exec/network.h"
#include "src/exec/operator.h"
#include "src/exec/pool.h"

typedef enum TdJobKind
{
	TD_JOB_CREATE,
	TD_JOB_COMPLETE,
	TD_JOB_STEP
} TdJobKind;

typedef enum TdJobState
{
	TD_JOB_WAITING, /* for other jobs, or if there are none, for a process to plan it */
	TD_JOB_PLANNING,
	TD_JOB_RUNNING,
	TD_JOB_DONE
} TdJobState;

/* The schedule's lock guards state, waiting_for, active and the figures. */
typedef struct TdJob
{
	TdJobKind kind;
	int number; /* of its step or spool */
	TdJobState state;
	int waiting_for;
	int active; /* processes in the current round */
	bool leader_only;
	bool streamed; /* left for the leader to run as rows are fetched */
	int phase;
	TdQueue *awaited; /* of the completion of an inbox: it waits until this is ready */

	int stage; /* of a step: 0 while its source gives rows, then the operator that does */
	int round;
	int64 tasks;
	pg_atomic_uint64 next_task;
	void *shared; /* of a step's source, or of the spool that the job creates */

	double started;
	double ended;
	int64 *rows;		 /* out of each stage */
	int64 *process_rows; /* out of the source, by process; -1 for one that took no part */
	TdScanStats scan;
} TdJob;

typedef struct TdSpoolState
{
	int users;		/* steps that need it and have not ended */
	bool satisfied; /* it wants no more rows */
	TdExchangeStats moved;
} TdSpoolState;

typedef struct TdSchedule
{
	LWLock lock;
	ConditionVariable changed;
	TdPool *pool;
	int processes;
	int arrived; /* workers that have begun to look for work */
	int job_count;
	TdJob *jobs; /* in order of preference: creations, completions, steps */
	TdSpoolState *spools;
	TdQueue **queues;			  /* by spool: that of an inbox on a node, or NULL */
	int phase;					  /* jobs of later phases are left alone */
	pg_atomic_uint64 next_number; /* for TdNumber */
} TdSchedule;

/* One process's view of a run. */
struct TdRun
{
	MemoryContext context;
	const TdPlan *plan; /* without PARAM_EXTERN */
	TdRunInput input;
	int process;
	TdSchedule *schedule;
	TdPoolUser *pool;
	Bitmapset **needs;	 /* by job: the spools that must be complete first */
	TdSite *spool_sites; /* filled in when first used */

	/* Only the leader has these. */
	struct TdWorkers *workers;
	struct TdResult *result;
	double pause_at; /* if not 0, when a streamed step gives an empty batch rather than go on */
};

static inline TdJob *
td_schedule_step_job(const TdRun *run, int step)
{
	return &run->schedule->jobs[2 * list_length(run->plan->spools) + step - 1];
}

static inline const TdStep *
td_schedule_step(const TdRun *run, const TdJob *job)
{
	return list_nth(run->plan->steps, job->number - 1);
}

static inline int
td_schedule_spool_number(const TdSite *site)
{
	return (int) (site - site->run->spool_sites) + 1;
}

/* Whether td_schedule_work() has yet to see the job done. */
static inline bool
td_schedule_is_pending(const TdRun *run, const TdJob *job)
{
	return job->state != TD_JOB_DONE && !job->streamed && job->phase <= run->schedule->phase;
}

/* Seconds on a clock that all processes share. */
static inline double
td_schedule_now(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_DOUBLE(now);
}

/* Both set up the rest of a run that has its context, plan and input; the first is the leader's. */
extern void td_schedule_create(TdRun *run, int processes);
extern void td_schedule_attach(TdRun *run, TdSchedule *schedule, int process);

/* Leaves the steps that fill a spool for the leader to advance itself. */
extern void td_schedule_stream(TdRun *run, int spool);

/* Works until no job is pending. */
extern void td_schedule_work(TdRun *run);

/* The next task of the job's round, or -1. */
extern int64 td_schedule_claim(TdRun *run, TdJob *job);

/* Plans a job's first or next round, in which nobody is yet; false if the job is now done. */
extern bool td_schedule_advance(TdRun *run, TdJob *job);

/* The seconds that it took to complete a spool after its last step. */
extern double td_schedule_completion_time(const TdRun *run, int spool);

/* The site of a step's source, at stage 0, or of an operator; in the current memory context. */
extern TdSite *td_schedule_stage_site(TdRun *run, TdJob *job, int stage);

#endif
