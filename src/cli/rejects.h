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

#endif
