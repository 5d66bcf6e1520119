/*
 * The error tables of a load job.
 */
#ifndef TD_CLI_REJECTS_H
#define TD_CLI_REJECTS_H

#include "src/cli/apply.h"

/* Fails if an earlier job has left error tables under these names. */
extern void td_rejects_require_no_tables(const TdTarget *target);

/* Makes those of a target's error tables that do not exist. */
extern void td_rejects_create_tables(const TdJob *job, TdTarget *target);

/* Drops the error tables that are empty. */
extern void td_rejects_drop_empty_tables(const TdJob *job);

/* Writes and counts the rejects that have piled up, in the caller's transaction. */
extern void td_rejects_write(TdApply *apply);

/*
 * Two statements whose fields are still to be bound.  The first finds the target's row with all the
 * values of an INSERT; it can be joined by hashing if the primary index is known to have no NULL.
 * The second adds a statement's row to the second error table, and can take a FROM.
 */
extern const char *td_rejects_find_row(const TdDml *dml, bool has_key);
extern const char *td_rejects_violation(const TdApply *apply, const TdAction *action,
										const TdDml *dml, const char *number, int error);

#endif
