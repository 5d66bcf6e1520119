/*
 * One process's part in one round of a step: its source and operators, opened and chained.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "src/exec/methods.h"
#include "src/exec/pipeline.h"

/* A position is a step's number above a morsel's. */
#define MORSEL_BITS 40

typedef struct Stage
{
	const TdOperatorMethods *methods; /* NULL for the source */
	const TdBatch *(*next)(void *local);
	void *local;
	int64 rows;
} Stage;

struct TdPipeline
{
	TdRun *run;
	TdJob *job;
	MemoryContext context;
	const TdSourceMethods *source; /* NULL when an operator gives the rows */
	int first;					   /* the stage that gives them */
	int last;
	int level;	  /* the last stage that may have output */
	int64 morsel; /* -1 between morsels */
	Stage stages[FLEXIBLE_ARRAY_MEMBER];
};

TdPipeline *
td_pipeline_open(TdRun *run, TdJob *job)
{
	const TdStep *step = td_schedule_step(run, job);
	int last = list_length(step->operators);
	MemoryContext context =
		AllocSetContextCreate(run->context, "tdext step", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdPipeline *pipeline = palloc0(offsetof(TdPipeline, stages) + (last + 1) * sizeof(Stage));

	pipeline->run = run;
	pipeline->job = job;
	pipeline->context = context;
	pipeline->level = pipeline->first = job->stage;
	pipeline->last = last;
	pipeline->morsel = -1;
	for (int i = pipeline->first; i <= last; i++)
	{
		Stage *stage = &pipeline->stages[i];
		TdSite *site = td_schedule_stage_site(run, job, i);

		if (i == 0)
		{
			pipeline->source = td_methods_of_source(run->plan, step->source);
			stage->next = pipeline->source->next;
			stage->local = pipeline->source->open(site);
		}
		else
		{
			stage->methods = td_methods_of_operator(site->node);
			stage->next = stage->methods->next;
			stage->local = stage->methods->open(site);
		}
	}
	MemoryContextSwitchTo(caller);
	return pipeline;
}

static bool
begin_morsel(TdPipeline *pipeline)
{
	Stage *stage = &pipeline->stages[pipeline->first];

	pipeline->morsel = td_schedule_claim(pipeline->run, pipeline->job);
	if (pipeline->morsel < 0)
		return false;
	if (pipeline->source != NULL)
		pipeline->source->begin_morsel(stage->local, pipeline->morsel);
	else
		stage->methods->begin_morsel(stage->local, pipeline->job->round, pipeline->morsel);
	return true;
}

static const TdBatch *
pull(TdPipeline *pipeline)
{
	static const TdBatch no_rows = {0};

	while (pipeline->morsel >= 0 || begin_morsel(pipeline))
	{
		Stage *stage = &pipeline->stages[pipeline->level];

		CHECK_FOR_INTERRUPTS();
		const TdBatch *batch = stage->next(stage->local);

		if (batch == NULL && pipeline->level == pipeline->first)
		{
			pipeline->morsel = -1;
			if (pipeline->run->pause_at != 0 && td_schedule_now() > pipeline->run->pause_at)
				return &no_rows;
		}
		else if (batch == NULL)
			pipeline->level--;
		else if (batch->count > 0)
		{
			stage->rows += batch->count;
			if (pipeline->level == pipeline->last)
				return batch;
			stage = &pipeline->stages[++pipeline->level];
			stage->methods->put(stage->local, batch);
		}
	}
	return NULL;
}

const TdBatch *
td_pipeline_next(TdPipeline *pipeline)
{
	MemoryContext caller = MemoryContextSwitchTo(pipeline->context);
	const TdBatch *batch = pull(pipeline);

	MemoryContextSwitchTo(caller);
	return batch;
}

void
td_pipeline_report(TdPipeline *pipeline)
{
	TdJob *job = pipeline->job;
	LWLock *lock = &pipeline->run->schedule->lock;
	int64 *process_rows = &job->process_rows[pipeline->run->process];

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (pipeline->source != NULL && pipeline->source->count != NULL)
		pipeline->source->count(pipeline->stages[0].local, &job->scan);
	*process_rows = Max(*process_rows, 0) + pipeline->stages[0].rows;
	for (int i = pipeline->first; i <= pipeline->last; i++)
	{
		job->rows[i] += pipeline->stages[i].rows;
		pipeline->stages[i].rows = 0;
	}
	LWLockRelease(lock);
}

void
td_pipeline_close(TdPipeline *pipeline)
{
	MemoryContext caller = MemoryContextSwitchTo(pipeline->context);

	td_pipeline_report(pipeline);
	for (int i = pipeline->first; i <= pipeline->last; i++)
	{
		Stage *stage = &pipeline->stages[i];
		void (*close)(void *) = i == 0 ? pipeline->source->close : stage->methods->close;

		if (close != NULL)
			close(stage->local);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(pipeline->context);
}

void
td_pipeline_run(TdRun *run, TdJob *job)
{
	int number = td_schedule_step(run, job)->spool;
	const TdSpoolMethods *spool = td_methods_of_spool(td_step_spool(run->plan, number));
	bool *satisfied = &run->schedule->spools[number - 1].satisfied;
	TdPipeline *pipeline = td_pipeline_open(run, job);
	MemoryContext caller = MemoryContextSwitchTo(pipeline->context);
	void *local = NULL;

	for (const TdBatch *batch; (batch = pull(pipeline)) != NULL;)
	{
		if (local == NULL)
			local = spool->open(td_run_spool_site(run, number));
		if (!spool->put(local, batch, (int64) job->number << MORSEL_BITS | pipeline->morsel))
		{
			*satisfied = true;
			break;
		}
	}
	if (local != NULL)
		spool->close(local);
	MemoryContextSwitchTo(caller);
	td_pipeline_close(pipeline);
}
