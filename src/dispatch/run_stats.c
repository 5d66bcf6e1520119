/*
 * The figures of a distributed run.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "src/dispatch/run_stats.h"

/* One list of the figures serves for writing and for reading them. */
typedef void (*Transfer)(StringInfo message, void *figures, size_t size);

static void
put_figures(StringInfo message, void *figures, size_t size)
{
	pq_sendbytes(message, figures, (int) size);
}

static void
get_figures(StringInfo message, void *figures, size_t size)
{
	pq_copymsgbytes(message, figures, (int) size);
}

static size_t
stage_count(const TdPlan *plan, int index)
{
	return list_length(((TdStep *) list_nth(plan->steps, index))->operators) + 1;
}

static void
transfer_stats(Transfer transfer, StringInfo message, const TdPlan *part, TdRunStats *stats)
{
	transfer(message, &stats->workers_planned, sizeof(int));
	transfer(message, &stats->workers_launched, sizeof(int));
	transfer(message, &stats->memory_budget, sizeof(int64));
	transfer(message, &stats->memory_peak, sizeof(int64));
	for (int i = 0; i < list_length(part->steps); i++)
	{
		TdStepStats *step = &stats->steps[i];

		transfer(message, &step->processes, sizeof(int));
		transfer(message, &step->seconds, sizeof(double));
		transfer(message, &step->busiest_rows, sizeof(int64));
		transfer(message, step->rows, stage_count(part, i) * sizeof(int64));
		transfer(message, &step->scan, sizeof(TdScanStats));
	}
	transfer(message, stats->spilled_bytes, list_length(part->spools) * sizeof(int64));
	transfer(message, stats->exchanges, list_length(part->spools) * sizeof(TdExchangeStats));
}

TdRunStats *
td_runstats_make(const TdPlan *plan)
{
	TdRunStats *stats = palloc0(sizeof(TdRunStats));

	stats->steps = palloc0(list_length(plan->steps) * sizeof(TdStepStats));
	for (int i = 0; i < list_length(plan->steps); i++)
		stats->steps[i].rows = palloc0(stage_count(plan, i) * sizeof(int64));
	stats->spilled_bytes = palloc0(list_length(plan->spools) * sizeof(int64));
	stats->exchanges = palloc0(list_length(plan->spools) * sizeof(TdExchangeStats));
	return stats;
}

void
td_runstats_put(StringInfo message, const TdPlan *part, TdRunStats *stats)
{
	transfer_stats(put_figures, message, part, stats);
}

TdRunStats *
td_runstats_get(StringInfo message, const TdPlan *part)
{
	TdRunStats *stats = td_runstats_make(part);

	transfer_stats(get_figures, message, part, stats);
	pq_getmsgend(message);
	return stats;
}

/* Every shard has all the table's partitions. */
static void
add_scan(TdScanStats *total, const TdScanStats *more)
{
	total->containers_read += more->containers_read;
	total->containers_skipped += more->containers_skipped;
	total->delta_rows += more->delta_rows;
	total->rows_read += more->rows_read;
	total->rows_join_filtered += more->rows_join_filtered;
	if (more->partitions_read > total->partitions_read ||
		total->partitions_read + total->partitions_skipped == 0)
	{
		total->partitions_read = more->partitions_read;
		total->partitions_skipped = more->partitions_skipped;
	}
}

static void
add_step(TdStepStats *total, const TdStepStats *more, size_t stages, bool of_node)
{
	total->processes += more->processes;
	total->seconds = Max(total->seconds, more->seconds);
	total->busiest_rows = Max(total->busiest_rows, more->busiest_rows);
	if (of_node)
		total->busiest_node_rows = Max(total->busiest_node_rows, more->rows[0]);
	for (size_t i = 0; i < stages; i++)
		total->rows[i] += more->rows[i];
	add_scan(&total->scan, &more->scan);
}

/* Rows are not counted as they arrive, but as the steps read them. */
static int64
rows_received(const TdPlan *part, const TdRunStats *stats, int inbox)
{
	int64 rows = 0;

	for (int i = 0; i < list_length(part->steps); i++)
	{
		const TdNode *source = ((TdStep *) list_nth(part->steps, i))->source;

		if (td_step_is(source, TdSpoolScan) && ((const TdSpoolScan *) source)->spool == inbox)
			rows = Max(rows, stats->steps[i].rows[0]);
	}
	return rows;
}

static void
add_spool(TdRunStats *total, int origin, const TdPlan *part, const TdRunStats *stats, int number)
{
	TdExchangeStats *moved = &total->exchanges[origin - 1];
	const TdExchangeStats *more = &stats->exchanges[number - 1];
	int64 received = td_step_is(td_step_spool(part, number), TdInboxSpool)
						 ? rows_received(part, stats, number)
						 : 0;

	total->spilled_bytes[origin - 1] += stats->spilled_bytes[number - 1];
	moved->rows += more->rows;
	moved->bytes += more->bytes;
	moved->hot_keys = Max(moved->hot_keys, more->hot_keys);
	moved->received += received;
	moved->busiest_node = Max(moved->busiest_node, received);
}

void
td_runstats_add(TdRunStats *total, const TdParts *parts, bool of_node, const TdRunStats *stats)
{
	const TdPlan *part = of_node ? parts->nodes : parts->pe;
	const List *numbers = of_node ? parts->node_steps : parts->pe_steps;

	total->workers_planned = Max(total->workers_planned, stats->workers_planned);
	total->workers_launched = Max(total->workers_launched, stats->workers_launched);
	total->memory_budget = Max(total->memory_budget, stats->memory_budget);
	total->memory_peak = Max(total->memory_peak, stats->memory_peak);
	for (int i = 0; i < list_length(part->steps); i++)
		if (list_nth_int(numbers, i) != 0)
			add_step(&total->steps[list_nth_int(numbers, i) - 1], &stats->steps[i],
					 stage_count(part, i), of_node);
	for (int i = 0; i < list_length(part->spools); i++)
		add_spool(total, list_nth_int(parts->origins, i), part, stats, i + 1);
}
