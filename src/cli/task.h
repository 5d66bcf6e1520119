/*
 * The definitions within a MultiLoad or TPump task: layouts, DML labels and imports.
 */
#ifndef TD_CLI_TASK_H
#define TD_CLI_TASK_H

#include "src/cli/job.h"

typedef struct TdLabel
{
	const char *name;
	TdMarks marks;
	bool is_upsert;
	const TdDml **statements;
	int count;
} TdLabel;

typedef struct TdTask
{
	TdJob job;
	TdLayout **layouts;
	int layout_count;
	TdLabel *labels;
	int label_count;
	TdImport *imports;
	int import_count;
} TdTask;

/* Takes LAYOUT, FIELD, FILLER, TABLE, DML or IMPORT; false for another command. */
extern bool td_task_command(TdTask *task, TdWords *words);

/* Adds a statement to the last label. */
extern void td_task_statement(TdTask *task, const char *statement);

#endif
