/*
 * tdext.stall_commits() and tdext.stalled_process().
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/wait_event.h"

#include "src/base/shared.h"
#include "src/txn/stall.h"

#define RECHECK_MS 5

PG_FUNCTION_INFO_V1(td_sql_stall_commits);
PG_FUNCTION_INFO_V1(td_sql_stalled_process);

/* Single words, read and written without the lock. */
typedef struct Stall
{
	volatile TdCommitStep step;
	volatile int pid; /* of the process that reached the step last */
} Stall;

static const char *const step_names[] = {
	[TD_STEP_BEFORE_PREPARE] = "before_prepare",
	[TD_STEP_AFTER_PREPARE] = "after_prepare",
	[TD_STEP_AFTER_DECISION] = "after_decision",
	[TD_STEP_AFTER_FIRST_COMMIT] = "after_first_commit",
	[TD_STEP_NODE_BEFORE_PREPARE] = "node_before_prepare",
	[TD_STEP_NODE_AFTER_PREPARE] = "node_after_prepare",
	[TD_STEP_NODE_BEFORE_COMMIT] = "node_before_commit",
	[TD_STEP_NODE_AFTER_COMMIT] = "node_after_commit",
};

static Size
size_of_stall(void)
{
	return sizeof(Stall);
}

static TdSharedArea area = {.name = "tdext stall", .size = size_of_stall};

static Stall *
shared(void)
{
	return area.address;
}

void
td_stall_at(TdCommitStep step)
{
	if (likely(shared()->step != step))
		return;
	shared()->pid = MyProcPid;
	while (shared()->step != TD_STEP_NONE && !ProcDiePending && !QueryCancelPending)
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, RECHECK_MS, PG_WAIT_EXTENSION);
}

static TdCommitStep
step_named(const char *name)
{
	for (int step = TD_STEP_NONE + 1; step < lengthof(step_names); step++)
		if (strcmp(name, step_names[step]) == 0)
			return step;
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("commit has no step \"%s\"", name)));
}

Datum
td_sql_stall_commits(PG_FUNCTION_ARGS)
{
	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("only a superuser may stall commits")));

	TdCommitStep step =
		PG_ARGISNULL(0) ? TD_STEP_NONE : step_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	shared()->pid = 0;
	pg_write_barrier();
	shared()->step = step;
	PG_RETURN_VOID();
}

Datum
td_sql_stalled_process(PG_FUNCTION_ARGS)
{
	int pid = shared()->pid;

	fcinfo->isnull = pid == 0;
	PG_RETURN_INT32(pid);
}

void
td_stall_init(void)
{
	td_shared_reserve(&area);
}
