/*
 * Two-phase commit of the PE's transaction, and the work that upper layers add to it.
 */
#ifndef TD_TXN_COMMIT_H
#define TD_TXN_COMMIT_H

/* In the order in which they run. */
typedef enum TdCommitStage
{
	TD_COMMIT_WRITE,   /* may still change tables */
	TD_COMMIT_PUBLISH, /* reads the transaction's changes */
	TD_COMMIT_COPY,	   /* copies them to other nodes */
	TD_COMMIT_VERIFY   /* only checks */
} TdCommitStage;

/*
 * Runs on the PE before a transaction that has written on some node is prepared there: after
 * deferred triggers, with deferred writes flushed, and with no active snapshot.  It may call nodes,
 * and an error aborts the transaction.  Registered when the library is loaded.
 */
extern void td_commit_register_hook(TdCommitStage stage, void (*hook)(void));

/*
 * Between these two calls, or until an abort, no distributed transaction is decided.  The first
 * waits for those that are being decided, until the nodes have their outcome.
 */
extern void td_commit_pause(void);
extern void td_commit_resume(void);

extern void td_commit_init(void);

#endif
