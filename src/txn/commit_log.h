/*
 * A queue of commits in shared memory, whose older part goes to temporary files.
 * The caller does the locking.  Positions never go back, and zeroed memory is an empty log.
 */
#ifndef TD_TXN_COMMIT_LOG_H
#define TD_TXN_COMMIT_LOG_H

#define TD_LOG_SEGMENT UINT64CONST(1024)

typedef struct TdCommit
{
	uint64 pe_xid;		/* 0 for a transaction of the node's own */
	uint64 pe_next;		/* the highest next xid that the PE has reported up to here */
	TransactionId xid;	/* the node's top transaction */
	TransactionId next; /* the node's next xid just before the commit */
	TransactionId xmin; /* and its oldest running one */
} TdCommit;

typedef struct TdCommitLog
{
	int number; /* names its files */
	uint64 tail;
	uint64 head;
	TdCommit recent[2 * TD_LOG_SEGMENT];
} TdCommitLog;

/* Returns false, after logging why, if older commits could not be written to make room. */
extern bool td_commit_log_append(TdCommitLog *log, const TdCommit *commit);

/* The commit at a position from the tail to before the head. */
extern TdCommit td_commit_log_read(const TdCommitLog *log, uint64 position);

/* Drops all before that position.  Raises no error. */
extern void td_commit_log_advance(TdCommitLog *log, uint64 tail);

#endif
