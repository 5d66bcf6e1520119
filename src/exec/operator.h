/*
 * What sources, operators and spools implement, and what the run gives them.
 *
 * Every process runs the same code.  Shared state comes from td_memory_alloc() and has one address
 * in all processes, so it may hold plain pointers to other shared state.  Local state is allocated
 * in the memory context that is current when open is called; all later calls run in that context,
 * and it is deleted after close.  The plan nodes passed in hold no Params: they have become Consts.
 * Whatever one phase wrote is visible in the next without further locking.
 */
#ifndef TD_EXEC_OPERATOR_H
#define TD_EXEC_OPERATOR_H

#include "src/exec/memory.h"
#include "src/exec/run.h"
#include "src/vector/key.h"
#include "src/vector/sieve.h"

/* One process's view of one source, operator or spool; it outlives the calls that receive it. */
typedef struct TdSite
{
	TdRun *run;
	const TdNode *node; /* for a spool's reader, the TdSpool */
	const TdStep *step; /* NULL for a spool and its reader; the step's spool has been created */
	TdMemory *memory;	/* a source's is freed after its step, a spool's after its last reader */
	Snapshot snapshot;
	int processes; /* the most that can take part */
	int process;   /* this one: 0 is the leader */
	void *shared;  /* what prepare or create returned */
} TdSite;

/*
 * A source is cut into morsels, numbered from 0 and claimed in that order, each by one process.
 * A morsel should be 0.1 to 5 ms of work.  An ordered source's order is that of its morsels.
 */
typedef struct TdSourceMethods
{
	/*
	 * Once for each step, in any process, when the spools that it needs are complete.  Returns the
	 * number of morsels.  A table scan sets site->shared here; a reader finds its spool's there.
	 */
	int64 (*prepare)(TdSite *site);

	/* In each process that takes part.  Returns local state. */
	void *(*open)(TdSite *site);
	void (*begin_morsel)(void *local, int64 morsel);

	/*
	 * The next batch of the morsel, or NULL at its end.  The batch is valid until the next call,
	 * and may be empty.  A morsel may be abandoned.
	 */
	const TdBatch *(*next)(void *local);

	/* Optional.  Adds this process's counts since the last call; called before close too. */
	void (*count)(void *local, TdScanStats *stats);

	/* Optional.  Not called after an error.  A streaming leader may close outside parallel mode. */
	void (*close)(void *local);
} TdSourceMethods;

typedef struct TdSpoolMethods
{
	/* Once, in any process, before the first open.  Returns shared state. */
	void *(*create)(TdSite *site);

	/* Any process may open, put and close any number of times, and have several open at once. */
	void *(*open)(TdSite *site);

	/*
	 * Takes a copy of the rows, of which there is at least one.  Returns false if the
	 * spool wants no more rows from anyone.  The position rises with the source's morsels.
	 */
	bool (*put)(void *local, const TdBatch *batch, int64 position);
	void (*close)(void *local);

	/*
	 * Optional.  After the last close, the spool is completed in rounds 0, 1, ...: one process
	 * calls plan_round, which returns a number of tasks, or 0 when the spool is complete; each task
	 * then runs in any process, in a memory context that is reset after it.
	 */
	int64 (*plan_round)(TdSite *site, int round);
	void (*run_task)(TdSite *site, int round, int64 task);

	/* How a TdSpoolScan reads it, if one can. */
	const TdSourceMethods *reader;
} TdSpoolMethods;

typedef struct TdOperatorMethods
{
	void *(*open)(TdSite *site);

	/* The batch has a row, and stays valid until next returns NULL. */
	void (*put)(void *local, const TdBatch *batch);

	/* The next batch of output, or NULL when it needs more input. */
	const TdBatch *(*next)(void *local);
	void (*close)(void *local); /* optional */

	/*
	 * Optional.  Once every process has closed it at the end of its input, an operator can act as
	 * the source for the rest of its step, in rounds as above; the tasks are the morsels of a
	 * freshly opened operator, which next then reads.
	 */
	int64 (*plan_round)(TdSite *site, int round);
	void (*begin_morsel)(void *local, int round, int64 morsel);
} TdOperatorMethods;

extern const TdSourceMethods td_table_scan_methods;
extern const TdSpoolMethods td_sort_spool_methods;
extern const TdSpoolMethods td_window_spool_methods;

/* The site of another spool, which must be complete. */
extern TdSite *td_run_spool_site(TdRun *run, int spool);

/*
 * The sieve for a scan's join filter, or NULL if it is not worth testing.  *key, made in the
 * current memory context, says how to turn values of filter->expr into its words.
 */
extern const TdSieve *td_join_sieve(TdRun *run, const TdJoinFilter *filter, TdKeyOps **key);

#endif
