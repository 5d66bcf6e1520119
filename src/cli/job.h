/*
 * A load job, as FastLoad, MultiLoad and TPump scripts describe it.  See README.md.
 */
#ifndef TD_CLI_JOB_H
#define TD_CLI_JOB_H

#include "src/cli/decode.h"
#include "src/cli/dml.h"

#define TD_JOB_MAX_TARGETS 128

typedef enum TdUtility
{
	TD_FASTLOAD,
	TD_MULTILOAD,
	TD_TPUMP
} TdUtility;

/* What is counted for each target.  A record that reaches no statement counts under the first. */
typedef enum TdCounter
{
	TD_INSERTED = TD_DML_INSERT,
	TD_UPDATED = TD_DML_UPDATE,
	TD_DELETED = TD_DML_DELETE,
	TD_REJECTED,   /* rows in the first error table */
	TD_VIOLATIONS, /* rows in the second */
	TD_DUPLICATES, /* duplicate rows that were ignored */
	TD_MISSING,	   /* missing rows that were ignored */
	TD_COUNTERS
} TdCounter;

typedef struct TdCounts
{
	int64_t read;
	int64_t of[TD_JOB_MAX_TARGETS][TD_COUNTERS];
} TdCounts;

typedef struct TdTarget
{
	const char *name;
	const char *error_table;	 /* for records */
	const char *violation_table; /* for rows; NULL if they go to the other */
	const TdTable *table;
	const char *error_table_qualified;
} TdTarget;

/* The conditions that a DML label logs as errors, as bits by TdDmlKind. */
typedef struct TdMarks
{
	unsigned duplicate;
	unsigned missing;
	unsigned extra;
} TdMarks;

/* One statement that an import applies to its records. */
typedef struct TdAction
{
	const TdDml *dml;
	const TdDml *insert_if_missing; /* of an upsert */
	const char *condition;			/* APPLY ... WHERE, or NULL */
	TdMarks marks;
	int target;
	int apply_number; /* these three count from 1, for the error tables */
	int label_number;
	int statement_number;
} TdAction;

typedef struct TdImport
{
	int number;
	const char *path;
	TdRecordFormat format;
	const TdLayout *layout;
	int64_t first; /* record numbers; `last` is 0 for all */
	int64_t last;
	TdAction *actions;
	int action_count;
} TdImport;

typedef struct TdJob
{
	TdUtility utility;
	const char *log_table;
	const char *key; /* tells this job's rows in the log from others' */
	TdTarget targets[TD_JOB_MAX_TARGETS];
	int target_count;

	/* Each is 0 if not set. */
	int64_t checkpoint_records;
	double checkpoint_seconds;
	int64_t error_limit;
	int64_t error_percent;
	int64_t statements_per_minute;

	TdCounts counts;
} TdJob;

/* Adds a target if it is new, with the error tables unset, and returns its index. */
extern int td_job_target(TdJob *job, const char *name);

/* Takes up the job's counts from the log, and makes the error tables unless it is a restart. */
extern void td_job_begin(TdJob *job, bool keep_error_tables);

/* Applies the records that the log does not yet have. */
extern void td_job_import(TdJob *job, TdImport *import);

/* Logs the counts, within the caller's transaction. */
extern void td_job_save_counts(const TdJob *job);

extern int64_t td_job_total(const TdJob *job, TdCounter counter);

#endif
