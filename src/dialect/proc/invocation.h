/*
 * A running CALL: who it answers to, and the error with which it ends.
 *
 * In Teradata mode each statement of a procedure is a transaction, so an error without a handler
 * leaves the earlier ones done.  Raising it would undo them.  So the procedure defers the error
 * and returns, and its caller raises it after keeping the work.
 */
#ifndef TD_DIALECT_PROC_INVOCATION_H
#define TD_DIALECT_PROC_INVOCATION_H

#include "nodes/parsenodes.h"
#include "tcop/cmdtag.h"

#include "src/dialect/proc/result.h"
#include "src/dialect/statement.h"

typedef struct TdInvocation
{
	struct TdInvocation *outer;
	bool for_client;	  /* the outermost CALL came from a client in Teradata's dialect */
	TdResult *receiver;	  /* the calling procedure's cursor, which takes a deferred error */
	MemoryContext memory; /* for that error; NULL if the caller cannot keep the work */
	ErrorData *error;
	QueryCompletion
		last_change; /* the latest statement, if it was INSERT, UPDATE, DELETE or MERGE */
} TdInvocation;

/* Bracket every CALL, and leave also on an error. */
extern void td_invocation_enter(TdInvocation *invocation, bool from_client);
extern void td_invocation_leave(const TdInvocation *invocation);

/* Ends a client's CALL: commits and raises a deferred error, or else delivers the results. */
extern void td_invocation_answer(const TdInvocation *invocation, const CallStmt *call,
								 QueryCompletion *completion);

/* Has the next CALL leave a deferred error in this cursor; NULL takes that back. */
extern void td_invocation_expect(TdResult *receiver);

/* Whether result sets go to a client that wants them as formatted text. */
extern bool td_invocation_wants_reports(void);

/* Tells the running CALL that one of its statements has finished. */
extern void td_invocation_count(const TdStatement *statement, uint64 rows);

#endif
