/*
 * The schedule from which the processes of a run take work.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "src/exec/methods.h"
#include "src/exec/params.h"
#include "src/exec/pipeline.h"
#include "src/exec/region.h"
#include "src/exec/workers.h"
#include "src/step/needs.h"

/* Each site numbers rows in a range of its own. */
#define NUMBER_BITS 48

/* Account 0 is the schedule's own; those of the spools follow, then those of the steps. */
static TdMemory *
step_memory(TdRun *run, int step)
{
	return td_pool_account(run->pool, list_length(run->plan->spools) + step);
}

static TdJob *
creation_job(const TdRun *run, int spool)
{
	return &run->schedule->jobs[spool - 1];
}

static TdJob *
completion_job(const TdRun *run, int spool)
{
	return &run->schedule->jobs[list_length(run->plan->spools) + spool - 1];
}

static void
set_up_process(TdRun *run, int process)
{
	int spools = list_length(run->plan->spools);
	ListCell *cell;

	run->process = process;
	run->spool_sites = palloc0(spools * sizeof(TdSite));
	run->needs = palloc0((2 * spools + list_length(run->plan->steps)) * sizeof(Bitmapset *));
	foreach(cell, run->plan->spools)
		run->needs[foreach_current_index(cell)] = td_needs_of_spool(lfirst(cell));
	foreach(cell, run->plan->steps)
		run->needs[2 * spools + foreach_current_index(cell)] = td_needs_of_step(lfirst(cell));
}

static void
init_step_job(TdRun *run, TdJob *job, const Bitmapset *needs)
{
	TdSchedule *schedule = run->schedule;
	TdMemory *memory = td_pool_account(run->pool, 0);
	const TdStep *step = td_schedule_step(run, job);

	job->waiting_for++; /* for its own spool to be created */
	job->phase = step->phase;
	job->leader_only = td_step_is(step->source, TdFeed) || td_step_gathers(run->plan, step);
	job->rows = td_memory_alloc_small(memory, (list_length(step->operators) + 1) * sizeof(int64));
	job->process_rows = td_memory_alloc_small(memory, schedule->processes * sizeof(int64));
	memset(job->process_rows, -1, schedule->processes * sizeof(int64));
	completion_job(run, step->spool)->waiting_for++;
	for (int spool = -1; (spool = bms_next_member(needs, spool)) >= 0;)
		schedule->spools[spool - 1].users++;
}

static void
init_spool_job(TdRun *run, TdJob *job)
{
	const TdSpool *spool = td_step_spool(run->plan, job->number);

	job->phase = spool->phase;
	if (job->kind == TD_JOB_CREATE)
	{
		/* The steps that fill it may be of an earlier phase than its completion. */
		job->phase = spool->first_phase;
		return;
	}
	job->leader_only = td_step_is(spool, TdExchangeSpool);
	if (td_step_is(spool, TdInboxSpool) && run->plan->site != 0)
	{
		job->awaited = td_queue_create(run->schedule->pool, job->number);
		td_queue_expect(job->awaited, ((const TdInboxSpool *) spool)->from_pe
										  ? 1
										  : list_length(run->plan->nodes));
		run->schedule->queues[job->number - 1] = job->awaited;
	}
}

void
td_schedule_create(TdRun *run, int processes)
{
	int spools = list_length(run->plan->spools);
	int steps = list_length(run->plan->steps);
	TdPool *pool = td_pool_create(run->input.query, 1 + spools + steps, processes);

	run->pool = td_pool_open(pool, 0);
	set_up_process(run, 0);

	TdMemory *memory = td_pool_account(run->pool, 0);
	TdSchedule *schedule = run->schedule = td_memory_alloc_small(memory, sizeof(TdSchedule));

	LWLockInitialize(&schedule->lock, td_region_lock_tranche());
	ConditionVariableInit(&schedule->changed);
	pg_atomic_init_u64(&schedule->next_number, (uint64) run->plan->site << NUMBER_BITS);
	schedule->pool = pool;
	schedule->processes = processes;
	schedule->job_count = 2 * spools + steps;
	schedule->jobs = td_memory_alloc_small(memory, schedule->job_count * sizeof(TdJob));
	schedule->spools = td_memory_alloc_small(memory, spools * sizeof(TdSpoolState));
	schedule->queues = td_memory_alloc_small(memory, spools * sizeof(TdQueue *));
	for (int i = 0; i < schedule->job_count; i++)
	{
		TdJob *job = &schedule->jobs[i];

		job->kind = i < spools ? TD_JOB_CREATE : i < 2 * spools ? TD_JOB_COMPLETE : TD_JOB_STEP;
		job->number = i - (int) job->kind * spools + 1;
		job->waiting_for = job->kind == TD_JOB_COMPLETE ? 1 : bms_num_members(run->needs[i]);
		job->round = -1;
		pg_atomic_init_u64(&job->next_task, 0);
		if (job->kind == TD_JOB_STEP)
			init_step_job(run, job, run->needs[i]);
		else
			init_spool_job(run, job);
	}
}

void
td_schedule_attach(TdRun *run, TdSchedule *schedule, int process)
{
	run->schedule = schedule;
	run->pool = td_pool_open(schedule->pool, process);
	set_up_process(run, process);

	LWLockAcquire(&schedule->lock, LW_EXCLUSIVE);
	schedule->arrived++;
	LWLockRelease(&schedule->lock);
	ConditionVariableBroadcast(&schedule->changed);
}

static TdSite
make_site(TdRun *run, const TdNode *node, TdMemory *memory)
{
	return (TdSite){.run = run,
					.node = td_params_bind_spools(run, node),
					.memory = memory,
					.snapshot = run->input.snapshot,
					.processes = run->schedule->processes,
					.process = run->process};
}

TdSite *
td_run_spool_site(TdRun *run, int spool)
{
	TdSite *site = &run->spool_sites[spool - 1];

	if (site->node == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(run->context);

		*site = make_site(run, &td_step_spool(run->plan, spool)->base,
						  td_pool_account(run->pool, spool));
		MemoryContextSwitchTo(caller);
	}
	site->shared = creation_job(run, spool)->shared;
	return site;
}

TdSite *
td_schedule_stage_site(TdRun *run, TdJob *job, int stage)
{
	const TdStep *step = td_schedule_step(run, job);

	if (stage == 0 && td_step_is(step->source, TdSpoolScan))
		return td_run_spool_site(run, ((TdSpoolScan *) step->source)->spool);

	TdSite *site = palloc(sizeof(TdSite));

	*site = make_site(run, stage == 0 ? step->source : list_nth(step->operators, stage - 1),
					  step_memory(run, job->number));
	site->step = step;
	site->shared = stage == 0 ? job->shared : NULL;
	return site;
}

double
td_schedule_completion_time(const TdRun *run, int spool)
{
	const TdJob *job = completion_job(run, spool);

	return job->ended - job->started;
}

void
td_schedule_stream(TdRun *run, int spool)
{
	completion_job(run, spool)->streamed = true;
	for (int number = 1; number <= list_length(run->plan->steps); number++)
	{
		TdJob *job = td_schedule_step_job(run, number);

		job->streamed |= td_schedule_step(run, job)->spool == spool;
	}
}

static bool
is_unwanted(const TdRun *run, const TdJob *job)
{
	return job->kind == TD_JOB_STEP &&
		   run->schedule->spools[td_schedule_step(run, job)->spool - 1].satisfied;
}

static bool
has_tasks(const TdRun *run, TdJob *job)
{
	return (int64) pg_atomic_read_u64(&job->next_task) < job->tasks && !is_unwanted(run, job);
}

int64
td_schedule_claim(TdRun *run, TdJob *job)
{
	if (is_unwanted(run, job))
		return -1;
	if (run->workers != NULL && !job->streamed)
		td_workers_consider(run, job);

	int64 task = (int64) pg_atomic_fetch_add_u64(&job->next_task, 1);

	return task < job->tasks ? task : -1;
}

/* The source gives one round, and then each operator in turn as many as it likes. */
static int64
plan_step_round(TdRun *run, TdJob *job)
{
	const TdStep *step = td_schedule_step(run, job);
	int64 tasks = 0;

	if (is_unwanted(run, job))
		return 0;
	if (job->stage == 0 && job->round == 0)
	{
		TdSite *site = td_schedule_stage_site(run, job, 0);

		tasks = td_methods_of_source(run->plan, step->source)->prepare(site);
		job->shared = site->shared;
	}
	while (tasks == 0)
	{
		const TdOperatorMethods *methods =
			job->stage > 0 ? td_methods_of_operator(list_nth(step->operators, job->stage - 1))
						   : NULL;

		if (methods != NULL && methods->plan_round != NULL)
			tasks = methods->plan_round(td_schedule_stage_site(run, job, job->stage), job->round);
		if (tasks > 0 || job->stage == list_length(step->operators))
			break;
		job->stage++;
		job->round = 0;
	}
	return tasks;
}

static int64
plan_round(TdRun *run, TdJob *job)
{
	if (job->kind == TD_JOB_STEP)
		return plan_step_round(run, job);

	const TdSpoolMethods *methods = td_methods_of_spool(td_step_spool(run->plan, job->number));
	TdSite *site = td_run_spool_site(run, job->number);

	if (job->kind == TD_JOB_COMPLETE)
		return methods->plan_round != NULL ? methods->plan_round(site, job->round) : 0;
	job->shared = methods->create(site);
	return 0;
}

/* With the lock held: tells the jobs that wait for this one. */
static void
announce_end(TdRun *run, const TdJob *ended)
{
	TdSchedule *schedule = run->schedule;

	if (ended->kind == TD_JOB_STEP)
	{
		completion_job(run, td_schedule_step(run, ended)->spool)->waiting_for--;
		return;
	}
	if (ended->kind == TD_JOB_CREATE)
		completion_job(run, ended->number)->waiting_for--;
	for (int i = 0; i < schedule->job_count; i++)
	{
		TdJob *job = &schedule->jobs[i];

		if (ended->kind == TD_JOB_COMPLETE
				? bms_is_member(ended->number, run->needs[i])
				: job->kind == TD_JOB_STEP && td_schedule_step(run, job)->spool == ended->number)
			job->waiting_for--;
	}
}

/* Scalar spools stay, since a process reads one only when it first meets the Param. */
static void
free_step_inputs(TdRun *run, const TdJob *job)
{
	TdSchedule *schedule = run->schedule;
	const Bitmapset *needs = run->needs[job - schedule->jobs];

	td_pool_empty(step_memory(run, job->number));
	for (int spool = -1; (spool = bms_next_member(needs, spool)) >= 0;)
	{
		LWLockAcquire(&schedule->lock, LW_EXCLUSIVE);
		int users = --schedule->spools[spool - 1].users;

		LWLockRelease(&schedule->lock);
		if (users == 0 && !td_step_is(td_step_spool(run->plan, spool), TdScalarSpool))
			td_pool_empty(td_pool_account(run->pool, spool));
	}
}

bool
td_schedule_advance(TdRun *run, TdJob *job)
{
	TdSchedule *schedule = run->schedule;
	MemoryContext scratch =
		AllocSetContextCreate(run->context, "tdext round", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	if (job->started == 0)
		job->started = td_schedule_now();
	job->round++;

	int64 tasks = plan_round(run, job);

	if (tasks == 0 && job->kind == TD_JOB_STEP)
		free_step_inputs(run, job);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	LWLockAcquire(&schedule->lock, LW_EXCLUSIVE);
	job->tasks = tasks;
	pg_atomic_write_u64(&job->next_task, 0);
	job->state = tasks > 0 ? TD_JOB_RUNNING : TD_JOB_DONE;
	if (tasks == 0)
	{
		job->ended = td_schedule_now();
		announce_end(run, job);
	}
	LWLockRelease(&schedule->lock);
	ConditionVariableBroadcast(&schedule->changed);
	return tasks > 0;
}

static void
run_completion_tasks(TdRun *run, TdJob *job)
{
	const TdSpoolMethods *methods = td_methods_of_spool(td_step_spool(run->plan, job->number));
	TdSite *site = td_run_spool_site(run, job->number);
	MemoryContext scratch =
		AllocSetContextCreate(run->context, "tdext task", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int64 task; (task = td_schedule_claim(run, job)) >= 0;)
	{
		CHECK_FOR_INTERRUPTS();
		methods->run_task(site, job->round, task);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* With the lock held: whether this process can plan the job or join its round. */
static bool
is_available(const TdRun *run, TdJob *job)
{
	if (job->leader_only && run->process != 0)
		return false;
	if (job->state == TD_JOB_WAITING)
		return job->waiting_for == 0 && (job->awaited == NULL || td_queue_is_ready(job->awaited));
	return job->state == TD_JOB_RUNNING && (job->active == 0 || has_tasks(run, job));
}

/*
 * With the lock held: the job to work on, if any.  Steps fed by the leader come before other steps,
 * because workers cannot start until they are over.
 */
static TdJob *
choose_job(const TdRun *run, bool *all_done)
{
	TdJob *choice = NULL;

	*all_done = true;
	for (int i = 0; i < run->schedule->job_count; i++)
	{
		TdJob *job = &run->schedule->jobs[i];

		if (!td_schedule_is_pending(run, job))
			continue;
		*all_done = false;
		if (!is_available(run, job))
			continue;
		if (job->leader_only || job->kind != TD_JOB_STEP)
			return job;
		if (choice == NULL)
			choice = job;
	}
	return choice;
}

/*
 * Returns at once the first time, so that the caller looks again.  Peers set the latch of a node's
 * leader, which also has its links to serve.
 */
static void
wait_for_change(TdRun *run, bool *prepared)
{
	TdNetwork *network = run->input.network;

	if (network == NULL || network->wait == NULL)
	{
		ConditionVariableSleep(&run->schedule->changed, PG_WAIT_EXTENSION);
		return;
	}
	if (*prepared)
	{
		double began = td_schedule_now();

		network->wait(network);
		td_workers_discount(run, td_schedule_now() - began);
	}
	ConditionVariablePrepareToSleep(&run->schedule->changed);
	*prepared = true;
}

/* Waits for a job, and takes it to plan or enters its round.  NULL when all are done. */
static TdJob *
take_job(TdRun *run, bool *to_plan)
{
	TdSchedule *schedule = run->schedule;
	TdJob *job;
	bool all_done;
	bool prepared = false;

	for (;;)
	{
		LWLockAcquire(&schedule->lock, LW_EXCLUSIVE);
		job = choose_job(run, &all_done);
		*to_plan = job != NULL &&
				   (job->state == TD_JOB_WAITING || (job->active == 0 && !has_tasks(run, job)));
		if (*to_plan)
			job->state = TD_JOB_PLANNING;
		else if (job != NULL)
			job->active++;
		LWLockRelease(&schedule->lock);

		if (job != NULL || all_done)
			break;
		wait_for_change(run, &prepared);
	}
	ConditionVariableCancelSleep();
	return job;
}

void
td_schedule_work(TdRun *run)
{
	bool to_plan;

	for (TdJob *job; (job = take_job(run, &to_plan)) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		td_pool_tidy(run->pool);
		if (!to_plan)
		{
			if (job->kind == TD_JOB_STEP)
				td_pipeline_run(run, job);
			else
				run_completion_tasks(run, job);

			LWLockAcquire(&run->schedule->lock, LW_EXCLUSIVE);
			to_plan = --job->active == 0 && !has_tasks(run, job);
			if (to_plan)
				job->state = TD_JOB_PLANNING;
			LWLockRelease(&run->schedule->lock);
		}
		if (to_plan)
			td_schedule_advance(run, job);
	}
	td_pool_tidy(run->pool);
}
