/*
 * Running an import: batches, checkpoints, limits and restart.
 */
#include <string.h>
#include <unistd.h>

#include "src/cli/failure.h"
#include "src/cli/fingerprint.h"
#include "src/cli/progress.h"
#include "src/cli/rejects.h"
#include "src/cli/restart.h"
#include "src/cli/server.h"

/* The first batch is small, so that a file in the wrong layout hits ERRLIMIT early. */
#define FIRST_BATCH_RECORDS 1024
#define MAX_BATCH_RECORDS (1 << 20)
#define MAX_BATCH_BYTES (32 << 20)

/* A stream holds only the records that COPY does not take. */
#define MAX_STREAM_RECORDS (8 << 20)
#define MAX_KEPT_BYTES (24 << 20)
#define RECORDS_PER_PROGRESS 16384

/* An import's entry in the log. */
typedef struct Position
{
	int64_t records; /* handed out by the reader */
	int64_t fingerprint;
} Position;

typedef struct Run
{
	TdJob *job;
	const TdImport *import;
	const char *key;
	TdReader *reader;
	Position position;
	bool at_end;
	bool streams; /* until a stream has failed */
	TdText bytes; /* the batch */
	TdText records;
} Run;

typedef struct Stream
{
	Run *run;
	const TdApply *apply;
	int most;
	int count;
} Stream;

int
td_job_target(TdJob *job, const char *name)
{
	const TdTable *table = td_table_find_teradata(name);

	for (int i = 0; i < job->target_count; i++)
		if (strcmp(job->targets[i].table->oid, table->oid) == 0)
			return i;
	if (job->target_count == TD_JOB_MAX_TARGETS)
		td_fail("a job can have at most %d target tables", TD_JOB_MAX_TARGETS);
	job->targets[job->target_count] = (TdTarget){name, .table = table};
	return job->target_count++;
}

int64_t
td_job_total(const TdJob *job, TdCounter counter)
{
	int64_t total = 0;

	for (int i = 0; i < job->target_count; i++)
		total += job->counts.of[i][counter];
	return total;
}

/* The numbers in the counts that are in use. */
static int
count_of_counts(const TdJob *job)
{
	return 1 + job->target_count * TD_COUNTERS;
}

void
td_job_save_counts(const TdJob *job)
{
	td_restart_write(job->log_table, job->key, (const int64_t *) &job->counts,
					 count_of_counts(job));
}

void
td_job_begin(TdJob *job, bool keep_error_tables)
{
	bool restarts =
		td_restart_read(job->log_table, job->key, (int64_t *) &job->counts, count_of_counts(job));

	for (int i = 0; i < job->target_count && !restarts && !keep_error_tables; i++)
		td_rejects_require_no_tables(&job->targets[i]);
	/* From here on, error tables that exist are this job's own. */
	td_job_save_counts(job);
	for (int i = 0; i < job->target_count; i++)
		td_rejects_create_tables(job, &job->targets[i]);
}

/* The next record within the import's range. */
static bool
next_record(Run *run, TdRecord *record)
{
	const TdImport *import = run->import;

	do
		run->at_end = !td_record_next(run->reader, import->layout, record) ||
					  (import->last > 0 && record->number > import->last);
	while (!run->at_end && record->number < import->first);
	if (run->at_end)
		return false;
	run->position.records++;
	run->position.fingerprint =
		td_fingerprint_add(run->position.fingerprint, record->bytes, record->length);
	return true;
}

static void
skip_applied_records(Run *run)
{
	Position logged;
	TdRecord record;

	td_restart_read(run->job->log_table, run->key, (int64_t *) &logged,
					sizeof(logged) / sizeof(int64_t));
	while (run->position.records < logged.records && next_record(run, &record))
		;
	if (run->position.records != logged.records || run->position.fingerprint != logged.fingerprint)
		td_fail_with(TD_EXIT_FATAL,
					 "the first %lld records of \"%s\" are not those that this job has applied; "
					 "restore the file, or drop %s and the error tables to start anew",
					 (long long) logged.records, run->import->path, run->job->log_table);
	if (logged.records > 0)
		printf("**** Restarting after %lld records\n", (long long) logged.records);
}

static int
records_before_checkpoint(const Run *run, int most)
{
	int64_t checkpoint = run->job->checkpoint_records;
	int64_t left = checkpoint > 0 ? checkpoint - run->position.records % checkpoint : most;

	return left < most ? (int) left : most;
}

static int
read_batch(Run *run)
{
	int most = records_before_checkpoint(
		run, run->position.records < FIRST_BATCH_RECORDS ? FIRST_BATCH_RECORDS : MAX_BATCH_RECORDS);
	int count = 0;
	TdRecord record;

	td_text_clear(&run->bytes);
	td_text_clear(&run->records);
	for (; count < most && run->bytes.length < MAX_BATCH_BYTES && next_record(run, &record);
		 count++)
	{
		td_text_append(&run->bytes, record.bytes, record.length);
		td_text_append(&run->records, &record, sizeof(record));
	}

	TdRecord *records = (TdRecord *) run->records.data;
	const char *at = run->bytes.data;

	for (int i = 0; i < count; at += records[i++].length)
		records[i].bytes = at;
	return count;
}

static bool
next_of_stream(void *source, TdRecord *record)
{
	Stream *stream = source;
	Run *run = stream->run;
	const TdJob *job = run->job;
	int64_t rejected = (int64_t) (stream->apply->rejects.length / sizeof(TdReject));

	if (stream->count == stream->most || stream->apply->kept_bytes > MAX_KEPT_BYTES ||
		(job->error_limit > 0 && job->error_percent == 0 && rejected > job->error_limit) ||
		!next_record(run, record))
		return false;
	if (++stream->count % RECORDS_PER_PROGRESS == 0)
		td_progress_show(job->counts.read + stream->count, td_record_fraction(run->reader));
	return true;
}

/* Returns how many records it has applied. */
static int
apply_next_records(Run *run, TdApply *apply)
{
	if (run->streams)
	{
		Stream stream = {run, apply, records_before_checkpoint(run, MAX_STREAM_RECORDS)};
		TdReaderPlace place = td_record_tell(run->reader);
		Position position = run->position;

		if (td_apply_stream(apply, next_of_stream, &stream))
			return stream.count;
		td_record_seek(run->reader, place);
		run->position = position;
		run->streams = false;
	}

	int count = read_batch(run);

	td_apply_batch(apply, (const TdRecord *) run->records.data, count);
	return count;
}

/* A set is applied in several statements, between which no other writer may come. */
static void
begin_transaction(const TdJob *job)
{
	td_server_run("BEGIN ISOLATION LEVEL READ COMMITTED");
	for (int i = 0; i < job->target_count && job->utility != TD_TPUMP; i++)
		td_server_run(td_pool_printf("LOCKING TABLE %s FOR WRITE", job->targets[i].name));
}

static void
checkpoint(const Run *run)
{
	td_restart_write(run->job->log_table, run->key, (const int64_t *) &run->position,
					 sizeof(Position) / sizeof(int64_t));
	td_job_save_counts(run->job);
	td_server_run("COMMIT");
}

static int64_t
errors(const TdJob *job)
{
	return td_job_total(job, TD_REJECTED) +
		   (job->utility == TD_TPUMP ? td_job_total(job, TD_VIOLATIONS) : 0);
}

/* With a percentage, the limit is the number of records to read before judging by it. */
static bool
has_too_many_errors(const TdJob *job, int64_t failed, int64_t read)
{
	if (job->error_percent > 0)
		return read >= job->error_limit && failed * 100 > read * job->error_percent;
	return job->error_limit > 0 && failed > job->error_limit;
}

static void
keep_to_rate(const Run *run, int64_t records, double started)
{
	double due = started + 60.0 * (double) (records * run->import->action_count) /
							   (double) run->job->statements_per_minute;

	while (td_progress_clock() < due)
		usleep(10000);
}

static void
apply_records(Run *run, TdApply *apply)
{
	TdJob *job = run->job;
	int64_t errors_before = errors(job);
	int64_t read = 0;
	double started = td_progress_clock();
	bool too_many = false;

	while (!run->at_end && !too_many)
	{
		double opened = td_progress_clock();
		bool due = false;

		begin_transaction(job);
		while (!run->at_end && !too_many && !due)
		{
			int count = apply_next_records(run, apply);

			job->counts.read += count;
			read += count;
			td_progress_show(job->counts.read, td_record_fraction(run->reader));
			too_many = has_too_many_errors(job, errors(job) - errors_before, read);
			due = (job->checkpoint_records > 0 &&
				   run->position.records % job->checkpoint_records == 0) ||
				  (job->checkpoint_seconds > 0 &&
				   td_progress_clock() - opened >= job->checkpoint_seconds);
		}
		checkpoint(run);
		if (job->statements_per_minute > 0)
			keep_to_rate(run, read, started);
	}
	td_progress_end();
	if (too_many)
		td_fail_with(TD_EXIT_FATAL, "the error limit is exceeded: %lld of %lld records are in %s",
					 (long long) (errors(job) - errors_before), (long long) read,
					 job->targets[0].error_table);
}

void
td_job_import(TdJob *job, TdImport *import)
{
	Run run = {job, import,
			   td_pool_printf("%s, import %d of %s from %lld", job->key, import->number,
							  import->path, (long long) import->first)};

	for (TdAction *action = import->actions; action < import->actions + import->action_count;
		 action++)
	{
		const TdTable *table = job->targets[action->target].table;

		action->dml = td_dml_analyze(action->dml, table, import->layout);
		if (action->insert_if_missing != NULL)
			action->insert_if_missing =
				td_dml_analyze(action->insert_if_missing, table, import->layout);
	}

	TdApply apply = td_apply_begin(job, import);

	run.reader = td_record_open(import->path, &import->format);
	run.streams = apply.copy != NULL && td_record_can_seek(run.reader);
	skip_applied_records(&run);
	apply_records(&run, &apply);
	td_apply_end(&apply);
	td_record_close(run.reader);
	td_text_free(&run.bytes);
	td_text_free(&run.records);
}
