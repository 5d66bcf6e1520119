/*
 * AMP workers: parallel workers that join a run once it has shown that it is worth their launch.
 *
 * The leader starts alone and times its first tasks, which tells it more than any estimate does:
 * partitions have been eliminated by then, and parameters are known.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/base/settings.h"
#include "src/exec/workers.h"

#define KEY_BOARD UINT64CONST(1)
#define KEY_PLAN UINT64CONST(2)
#define KEY_QUERY UINT64CONST(3)

/* A low guess at what a scan that has not begun will cost. */
#define SECONDS_PER_TABLE_ROW 1e-9

/* And at what a join table costs once its rows have been collected. */
#define SECONDS_PER_JOINED_ROW 5e-9

typedef struct Usage
{
	BufferUsage buffers;
	WalUsage wal;
} Usage;

/* In the parallel context's segment.  It holds a reference to the pool while anyone is attached. */
typedef struct Board
{
	slock_t lock;
	int attached;
	TdSchedule *schedule;
	TdPool *pool;
	Usage usage[FLEXIBLE_ARRAY_MEMBER]; /* by worker */
} Board;

typedef struct TdWorkers
{
	ParallelContext *context; /* NULL until the launch */
	Board *board;
	double run_began;
	double round_began;
} TdWorkers;

static double threshold_milliseconds = 6;

void
td_workers_init(void)
{
	DefineCustomRealVariable("tdext.worker_threshold",
							 "The work that a query must have ahead of it to launch AMP workers.",
							 "0 launches them for every query, and waits until they have started.",
							 &threshold_milliseconds, 6, 0, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL,
							 NULL, NULL);
}

int
td_workers_limit(const TdPlan *plan)
{
	ListCell *cell;

	if (plan->serial || IsParallelWorker() || !IsUnderPostmaster)
		return 1;
	foreach(cell, plan->steps)
	{
		const TdNode *source = ((TdStep *) lfirst(cell))->source;

		if (td_step_is(source, TdTableScan) && plan->site == 0 &&
			get_rel_persistence(((TdTableScan *) source)->relid) == RELPERSISTENCE_TEMP)
			return 1;
	}
	return td_settings_amp_count();
}

static void
leave_board(dsm_segment *segment, Datum arg)
{
	Board *board = (Board *) DatumGetPointer(arg);

	SpinLockAcquire(&board->lock);
	bool last = --board->attached == 0;

	SpinLockRelease(&board->lock);
	if (last)
		td_pool_drop_reference(board->pool);
}

/* False if the leader has already gone, and the pool perhaps with it. */
static bool
join_board(dsm_segment *segment, Board *board)
{
	SpinLockAcquire(&board->lock);
	bool open = board->attached > 0;

	if (open)
		board->attached++;
	SpinLockRelease(&board->lock);
	if (open)
		on_dsm_detach(segment, leave_board, PointerGetDatum(board));
	return open;
}

static void
share_text(ParallelContext *context, uint64 key, const char *text)
{
	size_t size = strlen(text) + 1;

	shm_toc_insert(context->toc, key, memcpy(shm_toc_allocate(context->toc, size), text, size));
}

static void
wait_for_arrivals(TdSchedule *schedule, ParallelContext *context)
{
	WaitForParallelWorkersToAttach(context);
	for (;;)
	{
		LWLockAcquire(&schedule->lock, LW_SHARED);
		int arrived = schedule->arrived;

		LWLockRelease(&schedule->lock);
		if (arrived >= context->nworkers_launched)
			break;
		ConditionVariableSleep(&schedule->changed, PG_WAIT_EXTENSION);
	}
	ConditionVariableCancelSleep();
}

static void
launch(TdRun *run)
{
	TdSchedule *schedule = run->schedule;
	size_t board_size = offsetof(Board, usage) + schedule->processes * sizeof(Usage);
	const char *plan = nodeToString(run->plan);
	const char *query = debug_query_string != NULL ? debug_query_string : "";

	EnterParallelMode();
	ParallelContext *context =
		CreateParallelContext("tdext", "td_workers_main", schedule->processes - 1);

	run->workers->context = context;
	shm_toc_estimate_chunk(&context->estimator, board_size);
	shm_toc_estimate_chunk(&context->estimator, strlen(plan) + 1);
	shm_toc_estimate_chunk(&context->estimator, strlen(query) + 1);
	shm_toc_estimate_keys(&context->estimator, 3);
	PushActiveSnapshot(run->input.snapshot);
	InitializeParallelDSM(context);
	PopActiveSnapshot();
	if (context->seg == NULL)
		return;

	Board *board = run->workers->board =
		memset(shm_toc_allocate(context->toc, board_size), 0, board_size);

	*board = (Board){.attached = 1, .schedule = schedule, .pool = schedule->pool};
	SpinLockInit(&board->lock);
	on_dsm_detach(context->seg, leave_board, PointerGetDatum(board));
	td_pool_add_reference(schedule->pool);
	shm_toc_insert(context->toc, KEY_BOARD, board);
	share_text(context, KEY_PLAN, plan);
	share_text(context, KEY_QUERY, query);

	schedule->arrived = 0;
	LaunchParallelWorkers(context);
	if (threshold_milliseconds == 0)
		wait_for_arrivals(schedule, context);
}

/* The seconds of work in steps that have not begun; negative if workers must not start yet. */
static double
work_in_later_steps(const TdRun *run)
{
	double seconds = 0;

	for (int number = 1; number <= list_length(run->plan->steps); number++)
	{
		const TdJob *job = td_schedule_step_job(run, number);
		const TdNode *source = td_schedule_step(run, job)->source;

		if (!td_schedule_is_pending(run, job))
			continue;
		if (job->leader_only)
			return -1;
		if (job->state == TD_JOB_WAITING && td_step_is(source, TdTableScan))
			seconds += ((TdTableScan *) source)->table_rows * SECONDS_PER_TABLE_ROW;
	}
	return seconds;
}

/* The seconds that a step's spool will need after it, as far as that can be told. */
static double
work_to_complete(const TdRun *run, const TdJob *job)
{
	if (job->kind != TD_JOB_STEP)
		return 0;

	const TdSpool *spool = td_step_spool(run->plan, td_schedule_step(run, job)->spool);

	return td_step_is(spool, TdJoinSpool) ? spool->base.rows * SECONDS_PER_JOINED_ROW : 0;
}

/*
 * Workers that have finished have ended their transactions and let go of the run, but their
 * processes take milliseconds to exit.  Without handles, core does not wait for that.  They hold
 * their slots meanwhile, so this is done only if as many again are likely to be free.
 */
static void
disown_finished_workers(ParallelContext *context)
{
	if (2 * context->nworkers_launched > Min(max_parallel_workers, max_worker_processes / 2))
		return;
	for (int i = 0; i < context->nworkers_launched; i++)
	{
		pfree(context->worker[i].bgwhandle);
		context->worker[i].bgwhandle = NULL;
	}
}

void
td_workers_consider(TdRun *run, TdJob *job)
{
	TdWorkers *workers = run->workers;

	if (workers->context != NULL)
		return;

	double now = td_schedule_now();
	double ahead = work_in_later_steps(run);
	int64 done = (int64) pg_atomic_read_u64(&job->next_task);

	if (ahead < 0)
		return;
	if (done == 0)
		workers->round_began = now;
	else if (done + 1 < job->tasks)
		ahead += (now - workers->round_began) / (double) done * (double) (job->tasks - done) +
				 work_to_complete(run, job);

	/* Many short rounds add up too: a query is likely to go on for as long as it has run. */
	if (done + 1 < job->tasks)
		ahead = Max(ahead, (now - workers->run_began) / 2);
	if (ahead * 1000 >= threshold_milliseconds)
		launch(run);
}

void
td_workers_discount(TdRun *run, double seconds)
{
	if (run->workers != NULL)
		run->workers->run_began += seconds;
}

int
td_workers_lead(TdRun *run)
{
	TdWorkers workers = {.run_began = td_schedule_now()};
	int launched = 0;

	run->workers = run->schedule->processes > 1 ? &workers : NULL;
	td_schedule_work(run);
	run->workers = NULL;

	if (workers.context != NULL)
	{
		launched = workers.context->nworkers_launched;
		WaitForParallelWorkersToFinish(workers.context);
		for (int i = 0; i < launched; i++)
			InstrAccumParallelQuery(&workers.board->usage[i].buffers, &workers.board->usage[i].wal);
		if (threshold_milliseconds > 0)
			disown_finished_workers(workers.context);
		DestroyParallelContext(workers.context);
		ExitParallelMode();
	}
	return launched;
}

void
td_workers_main(dsm_segment *segment, shm_toc *toc)
{
	Board *board = shm_toc_lookup(toc, KEY_BOARD, false);

	if (!join_board(segment, board))
		return;

	debug_query_string =
		MemoryContextStrdup(TopMemoryContext, shm_toc_lookup(toc, KEY_QUERY, false));
	pgstat_report_activity(STATE_RUNNING, debug_query_string);

	TdRun run = {.context = CurrentMemoryContext,
				 .plan = stringToNode(shm_toc_lookup(toc, KEY_PLAN, false)),
				 .input.snapshot = GetActiveSnapshot()};

	Usage *usage = &board->usage[ParallelWorkerNumber];

	InstrStartParallelQuery();
	td_schedule_attach(&run, board->schedule, ParallelWorkerNumber + 1);
	td_schedule_work(&run);
	td_pool_close(run.pool);
	InstrEndParallelQuery(&usage->buffers, &usage->wal);
	cancel_on_dsm_detach(segment, leave_board, PointerGetDatum(board));
	leave_board(segment, PointerGetDatum(board));
}
