/*
 * Choosing how to apply a batch of records, and narrowing down to the records that are in the way.
 */
#include <string.h>
#include <strings.h>

#include "src/cli/apply.h"
#include "src/cli/failure.h"
#include "src/cli/rejects.h"
#include "src/cli/server.h"

/* A set of fewer records costs more than applying them one by one. */
#define SMALLEST_SET 64
#define PARTS_PER_SPLIT 16

/* What a way that fails must be taken back to. */
typedef struct Attempt
{
	TdCounts counts;
	size_t rejected;
} Attempt;

typedef struct Batch
{
	const TdRecord *next;
	const TdRecord *end;
} Batch;

/* Has it a subquery, or a column of a target other than its own? */
static bool
reads_tables(const TdJob *job, const char *sql, int own_target)
{
	for (TdWords words = td_words_open(sql ? sql : ""); words.kind != TD_WORD_END;)
	{
		if (td_words_at(&words, "SELECT|SEL"))
			return true;
		if (words.kind != TD_WORD_PLAIN && words.kind != TD_WORD_QUOTED)
		{
			td_words_next(&words);
			continue;
		}

		const char *name = td_words_value(&words);

		for (int i = 0; i < job->target_count && td_words_at(&words, "."); i++)
			if (i != own_target && strcasecmp(name, job->targets[i].table->name) == 0)
				return true;
	}
	return false;
}

/* Can a record's fate depend on earlier records in a way that no key of the target shows? */
static bool
depends_on_order(const TdJob *job, const TdImport *import)
{
	for (const TdAction *action = import->actions; action < import->actions + import->action_count;
		 action++)
	{
		const TdTable *table = job->targets[action->target].table;
		const TdDml *insert = action->insert_if_missing;

		if (table->has_triggers || reads_tables(job, action->dml->text, action->target) ||
			reads_tables(job, insert ? insert->text : NULL, action->target) ||
			reads_tables(job, action->condition, -1))
			return true;
		for (int i = 0; i < job->target_count; i++)
			if (strstr(table->parents, td_pool_printf(",%s,", job->targets[i].table->oid)))
				return true;
	}
	for (int i = 0; i < import->layout->count; i++)
		if (reads_tables(job, import->layout->fields[i].expression, -1) ||
			reads_tables(job, import->layout->fields[i].null_if, -1))
			return true;
	return false;
}

TdApply
td_apply_begin(TdJob *job, const TdImport *import)
{
	TdApply apply = {job, import, td_decode_begin(import->layout, &import->format)};

	apply.singles = td_apply_plan_singles(&apply);
	if (job->utility != TD_TPUMP && !depends_on_order(job, import))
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
	td_seen_clear(&apply->seen);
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

static Attempt
begin_attempt(const TdApply *apply)
{
	td_server_run("SAVEPOINT tdext_attempt");
	return (Attempt){apply->job->counts, apply->rejects.length};
}

/* Leaves no trace of an attempt that is not `done`, and returns that. */
static bool
end_attempt(TdApply *apply, const Attempt *attempt, bool done)
{
	if (!done)
	{
		td_server_run("ROLLBACK TO SAVEPOINT tdext_attempt");
		apply->job->counts = attempt->counts;
		apply->rejects.length = attempt->rejected;
	}
	td_server_run("RELEASE SAVEPOINT tdext_attempt");
	return done;
}

static void
apply_range(TdApply *apply, const TdRecord *records, int count)
{
	if (apply->sets == NULL || count < SMALLEST_SET)
	{
		td_apply_singles(apply, records, count);
		return;
	}

	Attempt attempt = begin_attempt(apply);
	int part = (count + PARTS_PER_SPLIT - 1) / PARTS_PER_SPLIT;

	if (!end_attempt(apply, &attempt, td_apply_sets(apply, records, count)))
		for (int start = 0; start < count; start += part)
			apply_range(apply, records + start, count - start < part ? count - start : part);
}

/*
 * The records that COPY leaves out go in after it, and so out of order.  That is wrong if one of
 * them then repeats a unique key that it may have been the first to have.
 */
bool
td_apply_stream(TdApply *apply, TdRecordSource next, void *source)
{
	const void *mark = td_pool_mark();
	Attempt attempt = begin_attempt(apply);
	bool done = td_apply_copy(apply, next, source);

	apply->repeats_key = false;
	if (done)
		apply_range(apply, (const TdRecord *) apply->unsure.data,
					(int) (apply->unsure.length / sizeof(TdRecord)));
	done = end_attempt(apply, &attempt, done && (apply->keeps_order || !apply->repeats_key));
	if (done)
		td_rejects_write(apply);
	if (!done || td_seen_is_full(&apply->seen))
		td_seen_clear(&apply->seen);
	td_pool_release(mark);
	return done;
}

static bool
next_of_batch(void *source, TdRecord *record)
{
	Batch *batch = source;

	if (batch->next == batch->end)
		return false;
	*record = *batch->next++;
	return true;
}

void
td_apply_batch(TdApply *apply, const TdRecord *records, int count)
{
	const void *mark = td_pool_mark();

	if (count == 0 || (apply->copy != NULL &&
					   td_apply_stream(apply, next_of_batch, &(Batch){records, records + count})))
		return;
	apply_range(apply, records, count);
	td_rejects_write(apply);
	td_pool_release(mark);
}
