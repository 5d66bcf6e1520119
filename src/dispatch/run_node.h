/*
 * The services that run the nodes' part of a plan.  Each request begins with the name of a handle.
 *
 *	step.open	a number that the runs of one statement share, as they do its budget; the token of
 *				the run's inbox; the peers, if nodes send to nodes; and the plan
 *	step.fetch	a phase to run if it has not been, a gather or 0, and how many bytes are wanted. The
 *				reply is a byte that says whether the gather has ended, and then batches
 *	step.stats	the reply is that of td_runstats_put()
 */
#ifndef TD_DISPATCH_RUN_NODE_H
#define TD_DISPATCH_RUN_NODE_H

#define TD_STEP_OPEN "step.open"
#define TD_STEP_FETCH "step.fetch"
#define TD_STEP_STATS "step.stats"

extern void td_runnode_init(void);

#endif
