/*
 * Applying records to the targets, by the fastest of three ways that works.  See README.md.
 */
#ifndef TD_CLI_APPLY_H
#define TD_CLI_APPLY_H

#include "src/cli/job.h"
#include "src/cli/seen.h"

#define TD_ERROR_DUPLICATE_KEY 2801
#define TD_ERROR_DUPLICATE_ROW 2802
#define TD_ERROR_MISSING_ROW 2805
#define TD_ERROR_EXTRA_ROWS 2806

/* A record that goes to an error table when its batch is done. */
typedef struct TdReject
{
	const TdRecord *record;
	const TdAction *action; /* NULL if it could not be decoded */
	const TdDml *dml;		/* set if the values were fine but the row was not */
	TdProblem problem;
} TdReject;

/* The state of one import. */
typedef struct TdApply
{
	TdJob *job;
	const TdImport *import;
	TdDecoder decoder;
	TdText rejects;			 /* TdReject */
	TdText unsure;			 /* TdRecord: those that COPY left out; rejects point here */
	size_t kept_bytes;		 /* of the records that this COPY has rejected or left out */
	TdSeenKeys seen;		 /* of the records that COPY has taken or left out */
	bool keeps_order;		 /* it has taken no record after leaving out one with the same key */
	bool repeats_key;		 /* a record that it has left out has broken a unique index */
	TdText rows;			 /* for COPY */
	struct TdCopyPlan *copy; /* NULL if the way does not suit the import */
	struct TdSetPlan *sets;
	struct TdRowPlan *singles;
	bool has_staging_tables;
} TdApply;

/* Makes every plan; fails if a statement is wrong.  Call outside a transaction. */
extern TdApply td_apply_begin(TdJob *job, const TdImport *import);
extern void td_apply_end(TdApply *apply);

/* Applies the records and writes the rejects, in the caller's transaction. */
extern void td_apply_batch(TdApply *apply, const TdRecord *records, int count);

/* Gives the next record, which lasts until the next call; false at the end. */
typedef bool (*TdRecordSource)(void *source, TdRecord *record);

/*
 * The same in one COPY, for an import that has a plan for it, without holding the records.  If some
 * record is in its way, it leaves no trace and returns false.
 */
extern bool td_apply_stream(TdApply *apply, TdRecordSource next, void *source);

/* Decodes a record into the decoder's values, or rejects it and returns false. */
extern bool td_apply_decode(TdApply *apply, const TdRecord *record);
extern void td_apply_reject(TdApply *apply, TdReject reject);

/* Rejects the record if the action marks the condition; else counts it. */
extern void td_apply_duplicate(TdApply *apply, const TdRecord *record, const TdAction *action,
							   const TdDml *dml);
extern void td_apply_missing(TdApply *apply, const TdRecord *record, const TdAction *action);

/* Frees a result and says if it is good; fails unless it is or the data is to blame. */
extern bool td_apply_survived(PGresult *result);

/*
 * The three ways.  The first two return false if some record is in their way, and the caller then
 * undoes what they did.
 */
extern struct TdCopyPlan *td_apply_plan_copy(const TdApply *apply);
extern bool td_apply_copy(TdApply *apply, TdRecordSource next, void *source);

extern struct TdSetPlan *td_apply_plan_sets(const TdApply *apply);
extern bool td_apply_sets(TdApply *apply, const TdRecord *records, int count);
extern void td_apply_end_sets(void);

extern struct TdRowPlan *td_apply_plan_singles(const TdApply *apply);
extern void td_apply_singles(TdApply *apply, const TdRecord *records, int count);

#endif
