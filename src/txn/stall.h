/*
 * Named steps of commit at which a superuser can stall an instance, to test what faults there do.
 */
#ifndef TD_TXN_STALL_H
#define TD_TXN_STALL_H

typedef enum TdCommitStep
{
	TD_STEP_NONE,
	TD_STEP_BEFORE_PREPARE,
	TD_STEP_AFTER_PREPARE,
	TD_STEP_AFTER_DECISION,
	TD_STEP_AFTER_FIRST_COMMIT,
	TD_STEP_NODE_BEFORE_PREPARE,
	TD_STEP_NODE_AFTER_PREPARE,
	TD_STEP_NODE_BEFORE_COMMIT,
	TD_STEP_NODE_AFTER_COMMIT
} TdCommitStep;

extern void td_stall_init(void);

/* If that step is set, sleeps until none is, or the process is interrupted.  Raises no error. */
extern void td_stall_at(TdCommitStep step);

#endif
