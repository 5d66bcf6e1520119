/*
 * The leader's side of a run: starting it, and handing out the rows of its result.
 *
 * The steps that fill the result either run with all others, and their spool is read afterwards, or
 * are streamed: the leader alone runs them, as rows are fetched.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "src/exec/layout.h"
#include "src/exec/methods.h"
#include "src/exec/params.h"
#include "src/exec/pipeline.h"
#include "src/exec/workers.h"

/* A scan that keeps this share of a table is bound by the reader of its rows, not by the scan. */
#define STREAMED_SHARE 0.25

/* The reading of the result, or of a gather. */
typedef struct Output
{
	int spool;
	bool streamed;

	int step; /* when streamed: the step in hand */
	TdPipeline *pipeline;

	void *reader; /* otherwise */
	int64 morsel;
	int64 morsels;
} Output;

typedef struct TdResult
{
	int phase; /* the last that has run */
	int workers_launched;
	Output **outputs; /* by spool; most are NULL */

	TdArena *arena;
	TdType *types;
	int width;
	const Datum **values; /* of the batch in hand, by column */
	const bool **nulls;
	int row;
	int rows;
} TdResult;

static bool
is_light(const TdPlan *plan, const TdStep *step)
{
	ListCell *cell;

	foreach(cell, step->operators)
		if (td_step_is(lfirst(cell), TdProbe))
			return false;

	const TdNode *last = step->operators != NIL ? llast(step->operators) : step->source;

	if (td_step_is(step->source, TdTableScan))
	{
		const TdTableScan *scan = (TdTableScan *) step->source;

		return last->rows >= scan->table_rows * STREAMED_SHARE ||
			   (scan->quals == NIL && scan->join_filters == NIL && step->operators == NIL);
	}
	if (td_step_is(step->source, TdSpoolScan))
	{
		const TdSpool *spool = td_step_spool(plan, ((TdSpoolScan *) step->source)->spool);

		return td_step_is(spool, TdRowSpool) || td_step_is(spool, TdSortSpool);
	}
	return true;
}

static bool
should_stream(const TdPlan *plan, int spool, int processes)
{
	ListCell *cell;

	if (processes == 1 || plan->partial)
		return true;
	foreach(cell, plan->steps)
	{
		const TdStep *step = lfirst(cell);

		if (step->spool == spool && !is_light(plan, step) && !td_step_gathers(plan, step))
			return false;
	}
	return true;
}

static void
add_output(TdRun *run, int spool)
{
	Output *output = palloc0(sizeof(Output));

	output->spool = spool;
	output->step = 1;
	output->streamed = should_stream(run->plan, spool, run->schedule->processes);
	if (output->streamed)
		td_schedule_stream(run, spool);
	run->result->outputs[spool - 1] = output;
}

TdRun *
td_run_start(const TdPlan *plan, const TdRunInput *input)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext run", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdRun *run = palloc0(sizeof(TdRun));
	TdResult *result = run->result = palloc0(sizeof(TdResult));
	List *columns = plan->result != 0 ? td_step_spool(plan, plan->result)->inputs : NIL;
	ListCell *cell;

	run->context = context;
	run->input = *input;
	run->plan = td_params_bind_external(plan, input->params);
	td_schedule_create(run, input->serial ? 1 : td_workers_limit(plan));

	result->phase = -1;
	result->outputs = palloc0(list_length(plan->spools) * sizeof(Output *));
	if (plan->result != 0)
		add_output(run, plan->result);
	foreach(cell, plan->gathers)
		add_output(run, lfirst_int(cell));
	result->arena = td_arena_create();
	result->types = td_layout_types(columns);
	result->width = list_length(columns);
	result->values = palloc(result->width * sizeof(Datum *));
	result->nulls = palloc(result->width * sizeof(bool *));
	MemoryContextSwitchTo(caller);
	return run;
}

TdPool *
td_run_pool(TdRun *run)
{
	return run->schedule->pool;
}

TdQueue **
td_run_queues(TdRun *run)
{
	return run->schedule->queues;
}

void
td_run_phase(TdRun *run, int phase)
{
	TdResult *result = run->result;

	if (phase <= result->phase)
		return;

	MemoryContext caller = MemoryContextSwitchTo(run->context);

	result->phase = run->schedule->phase = phase;

	int launched = td_workers_lead(run);

	result->workers_launched = Max(result->workers_launched, launched);
	MemoryContextSwitchTo(caller);
}

static const TdBatch *
next_spooled_batch(TdRun *run, Output *output)
{
	const TdSourceMethods *reader = td_row_spool_methods.reader;
	const TdBatch *batch;

	if (output->reader == NULL)
	{
		TdSite *site = td_run_spool_site(run, output->spool);

		output->morsels = reader->prepare(site);
		output->reader = reader->open(site);
	}
	while ((batch = reader->next(output->reader)) == NULL && output->morsel < output->morsels)
		reader->begin_morsel(output->reader, output->morsel++);
	return batch;
}

static const TdBatch *
next_streamed_batch(TdRun *run, Output *output)
{
	while (output->step <= list_length(run->plan->steps))
	{
		TdJob *job = td_schedule_step_job(run, output->step);

		if (output->pipeline != NULL)
		{
			const TdBatch *batch = td_pipeline_next(output->pipeline);

			if (batch != NULL)
				return batch;
			td_pipeline_close(output->pipeline);
			output->pipeline = NULL;
		}
		if (td_schedule_step(run, job)->spool == output->spool && td_schedule_advance(run, job))
			output->pipeline = td_pipeline_open(run, job);
		else
			output->step++;
	}
	return NULL;
}

const TdBatch *
td_run_output(TdRun *run, int spool, double seconds)
{
	Output *output = run->result->outputs[spool - 1];
	MemoryContext caller = MemoryContextSwitchTo(run->context);

	run->pause_at = seconds > 0 ? td_schedule_now() + seconds : 0;

	const TdBatch *batch =
		output->streamed ? next_streamed_batch(run, output) : next_spooled_batch(run, output);

	run->pause_at = 0;
	MemoryContextSwitchTo(caller);
	return batch;
}

const TdBatch *
td_run_next_batch(TdRun *run)
{
	td_run_phase(run, INT_MAX);
	return td_run_output(run, run->plan->result, 0);
}

static bool
fetch_batch(TdRun *run)
{
	TdResult *result = run->result;
	const TdBatch *batch = td_run_next_batch(run);
	MemoryContext caller = MemoryContextSwitchTo(run->context);

	td_arena_reset(result->arena);
	result->row = 0;
	result->rows = batch != NULL ? batch->count : 0;
	for (int i = 0; batch != NULL && i < result->width; i++)
	{
		const TdVector *column = batch->columns[i];

		result->values[i] = td_vector_to_datums(&result->types[i], column, result->arena);
		result->nulls[i] = column->nulls != NULL ? column->nulls : td_all_false;
	}
	MemoryContextSwitchTo(caller);
	return batch != NULL;
}

bool
td_run_next(TdRun *run, TupleTableSlot *slot)
{
	TdResult *result = run->result;

	ExecClearTuple(slot);
	if (result->row == result->rows && !fetch_batch(run))
		return false;

	int row = result->row++;

	for (int i = 0; i < result->width; i++)
	{
		slot->tts_values[i] = result->values[i][row];
		slot->tts_isnull[i] = result->nulls[i][row];
	}
	ExecStoreVirtualTuple(slot);
	return true;
}

static TdStepStats
step_stats(const TdRun *run, const TdJob *job)
{
	const TdStep *step = td_schedule_step(run, job);
	size_t size = (list_length(step->operators) + 1) * sizeof(int64);
	TdStepStats stats = {.rows = memcpy(palloc(size), job->rows, size), .scan = job->scan};

	for (int i = 0; i < run->schedule->processes; i++)
	{
		stats.processes += job->process_rows[i] >= 0;
		stats.busiest_rows = Max(stats.busiest_rows, job->process_rows[i]);
	}
	if (job->started != 0)
	{
		stats.processes = Max(stats.processes, 1);
		stats.seconds = (job->ended != 0 ? job->ended : td_schedule_now()) - job->started +
						td_schedule_completion_time(run, step->spool);
	}
	return stats;
}

static void
for_each_pipeline(TdRun *run, void (*action)(TdPipeline *pipeline))
{
	for (int i = 0; i < list_length(run->plan->spools); i++)
		if (run->result->outputs[i] != NULL && run->result->outputs[i]->pipeline != NULL)
			action(run->result->outputs[i]->pipeline);
}

TdRunStats *
td_run_stats(TdRun *run)
{
	int steps = list_length(run->plan->steps);
	int spools = list_length(run->plan->spools);
	TdRunStats *stats = palloc(sizeof(TdRunStats));

	for_each_pipeline(run, td_pipeline_report);
	stats->workers_planned = run->schedule->processes - 1;
	stats->workers_launched = run->result->workers_launched;
	stats->memory_budget = td_pool_budget(run->schedule->pool);
	stats->memory_peak = td_pool_peak(run->schedule->pool);
	stats->steps = palloc(steps * sizeof(TdStepStats));
	for (int i = 0; i < steps; i++)
		stats->steps[i] = step_stats(run, td_schedule_step_job(run, i + 1));
	stats->exchanges = palloc0(spools * sizeof(TdExchangeStats));
	stats->spilled_bytes = palloc(spools * sizeof(int64));
	for (int i = 0; i < spools; i++)
	{
		stats->spilled_bytes[i] = td_pool_spilled(td_pool_account(run->pool, i + 1));
		stats->exchanges[i] = run->schedule->spools[i].moved;
	}
	return stats;
}

void
td_run_end(TdRun *run)
{
	for_each_pipeline(run, td_pipeline_close);
	td_pool_close(run->pool);
	MemoryContextDelete(run->context);
}
