/*
 * One process's part in one round of a step: its source and operators, opened and chained.
 */
#ifndef TD_EXEC_PIPELINE_H
#define TD_EXEC_PIPELINE_H

#include "src/exec/schedule.h"

typedef struct TdPipeline TdPipeline;

extern TdPipeline *td_pipeline_open(TdRun *run, TdJob *job);

/* The next batch, valid until the next call and empty only for a pause; NULL at the end. */
extern const TdBatch *td_pipeline_next(TdPipeline *pipeline);

/* Adds what it has counted so far to the job's figures, as closing does. */
extern void td_pipeline_report(TdPipeline *pipeline);
extern void td_pipeline_close(TdPipeline *pipeline);

/* Runs morsels into the step's spool until none is left. */
extern void td_pipeline_run(TdRun *run, TdJob *job);

#endif
