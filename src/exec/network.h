/*
 * What a run needs, and offers, when its plan is one site's part of a distributed plan.
 */
#ifndef TD_EXEC_NETWORK_H
#define TD_EXEC_NETWORK_H

#include "src/exec/queue.h"
#include "src/exec/run.h"

/* Only the leader calls these, possibly in parallel mode. */
struct TdNetwork
{
	/* A chunk for an inbox spool on another site, and the end of this site's chunks for it. */
	void (*send)(TdNetwork *network, int node, int inbox, const char *data, int size);
	void (*end)(TdNetwork *network, int node, int inbox);

	/* On a node: sends what it has held back, or else sleeps a while or until the latch is set. */
	void (*wait)(TdNetwork *network);

	/*
	 * On the PE: the next batches that a gather has from one node, or with 0 from any; NULL at
	 * their end.  The message is valid until the next call with the same arguments.
	 */
	StringInfo (*pull)(TdNetwork *network, const TdInboxSpool *inbox, int node);
};

/* The run's pool, and in it the queue of each inbox spool, by its number - 1, or NULL. */
extern TdPool *td_run_pool(TdRun *run);
extern TdQueue **td_run_queues(TdRun *run);

/* Does all work up to a phase, as part.h defines them, that is not left for streaming. */
extern void td_run_phase(TdRun *run, int phase);

/*
 * The next batch of the result or of a gather, whose phase has run; NULL at the end.  It may be
 * empty if finding one has taken the given time.
 */
extern const TdBatch *td_run_output(TdRun *run, int spool, double seconds);

#endif
