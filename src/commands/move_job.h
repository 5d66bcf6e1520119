/*
 * The mover: a queue of moves that outlasts restarts, and the workers that empty it.
 */
#ifndef TD_COMMANDS_MOVE_JOB_H
#define TD_COMMANDS_MOVE_JOB_H

#define TD_MOVER_WORKERS 2

/* Called once, when the library is loaded, after the FALLBACK monitor. */
extern void td_mover_init(void);

/*
 * Queues a move, to be made as the current user once the transaction has committed, in place of any
 * that the table had queued.  The colocation name may be NULL.
 */
extern void td_mover_queue(Oid relid, const char *map, const char *colocation, int workers);

#endif
