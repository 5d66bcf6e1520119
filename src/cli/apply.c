/*
 * Choosing how to apply a batch of records, and narrowing down to the records that are in the way.
 */
#include "src/cli/apply.h"
#include "src/cli/failure.h"
#include "src/cli/rejects.h"
#include "src/cli/server.h"

/* A set of fewer records costs more than applying them one by one. */
#define SMALLEST_SET 64
#define PARTS_PER_SPLIT 16

typedef bool (*Way)(TdApply *apply, const TdRecord *records, int count);

TdApply
td_apply_begin(TdJob *job, const TdImport *import)
{
	TdApply apply = {job, import, td_decode_begin(import->layout, &import->format)};

	apply.singles = td_apply_plan_singles(&apply);
	if (job->utility != TD_TPUMP)
	{
		apply.copy = td_apply_plan_copy(&apply);
		apply.sets = td_apply_plan_sets(&apply);
		apply.has_staging_tables = apply.sets != NULL;
	}
	return apply;
}

void
td_apply_end(TdApply *apply)
{
	if (apply->has_staging_tables)
		td_apply_end_sets();
	td_text_free(&apply->decoder.room);
	td_text_free(&apply->rejects);
	td_text_free(&apply->unsure);
	td_text_free(&apply->rows);
}

void
td_apply_reject(TdApply *apply, TdReject reject)
{
	td_text_append(&apply->rejects, &reject, sizeof(reject));
}

bool
td_apply_decode(TdApply *apply, const TdRecord *record)
{
	TdProblem problem = td_decode_record(&apply->decoder, record);

	if (problem.number != 0)
		td_apply_reject(apply, (TdReject){record, .problem = problem});
	return problem.number == 0;
}

void
td_apply_duplicate(TdApply *apply, const TdRecord *record, const TdAction *action, const TdDml *dml)
{
	if (action->marks.duplicate & (1U << dml->kind))
		td_apply_reject(
			apply,
			(TdReject){record, action, dml, {TD_ERROR_DUPLICATE_ROW, NULL, "duplicate row"}});
	else
		apply->job->counts.of[action->target][TD_DUPLICATES]++;
}

void
td_apply_missing(TdApply *apply, const TdRecord *record, const TdAction *action)
{
	if (action->marks.missing & (1U << action->dml->kind))
		td_apply_reject(apply, (TdReject){record,
										  action,
										  action->dml,
										  {TD_ERROR_MISSING_ROW, NULL, "no row matches"}});
	else if (action->insert_if_missing == NULL)
		apply->job->counts.of[action->target][TD_MISSING]++;
}

bool
td_apply_survived(PGresult *result)
{
	bool survived = !td_server_blames_data(result);

	PQclear(survived ? td_server_check(result) : result);
	return survived;
}

static void apply_range(TdApply *apply, const TdRecord *records, int count);

/*
 * The records that COPY is unsure of go in after it, and so out of order.  That is wrong if one of
 * them then repeats a unique key, since it may have been the first to have it.
 */
static bool
apply_by_copy(TdApply *apply, const TdRecord *records, int count)
{
	bool done = td_apply_copy(apply, records, count);
	size_t checked = apply->rejects.length;

	if (done)
		apply_range(apply, (const TdRecord *) apply->unsure.data,
					(int) (apply->unsure.length / sizeof(TdRecord)));
	for (; done && checked < apply->rejects.length; checked += sizeof(TdReject))
		done = !((const TdReject *) (apply->rejects.data + checked))->repeats_key;
	return done;
}

/* Tries one way on all of the records, and leaves no trace if that fails. */
static bool
attempt(TdApply *apply, Way way, const TdRecord *records, int count)
{
	TdCounts counts = apply->job->counts;
	size_t rejected = apply->rejects.length;

	td_server_run("SAVEPOINT tdext_attempt");

	bool done = way(apply, records, count);

	if (!done)
	{
		td_server_run("ROLLBACK TO SAVEPOINT tdext_attempt");
		apply->job->counts = counts;
		apply->rejects.length = rejected;
	}
	td_server_run("RELEASE SAVEPOINT tdext_attempt");
	return done;
}

static void
apply_range(TdApply *apply, const TdRecord *records, int count)
{
	if (apply->sets == NULL || count < SMALLEST_SET)
		td_apply_singles(apply, records, count);
	else if (!attempt(apply, td_apply_sets, records, count))
	{
		int part = (count + PARTS_PER_SPLIT - 1) / PARTS_PER_SPLIT;

		for (int start = 0; start < count; start += part)
			apply_range(apply, records + start, count - start < part ? count - start : part);
	}
}

void
td_apply_batch(TdApply *apply, const TdRecord *records, int count)
{
	const void *mark = td_pool_mark();

	if (apply->copy == NULL || !attempt(apply, apply_by_copy, records, count))
		apply_range(apply, records, count);
	td_rejects_write(apply);
	td_pool_release(mark);
}
