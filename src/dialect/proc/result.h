/*
 * Rows held for a routine's cursor or as a result set, until the transaction ends.
 */
#ifndef TD_DIALECT_PROC_RESULT_H
#define TD_DIALECT_PROC_RESULT_H

#include "executor/tuptable.h"
#include "fmgr.h"
#include "tcop/dest.h"
#include "utils/tuplestore.h"

typedef struct TdResult
{
	int handle;
	Oid user; /* who may use the handle: nobody while C code fills or reads the cursor */
	SubTransactionId created_in;
	bool abandoned; /* an error has left it half filled */
	MemoryContext context;
	TupleDesc desc; /* NULL if the statement returned no rows at all */
	Tuplestorestate *rows;
	TupleTableSlot *current; /* empty before the first row and after the last */
	int64 count;
	const char *portal; /* an updatable cursor's, from which it takes a row at a time */
	List *sources;		/* a CALL's: the argument, from 1, that each column is for */

	ErrorData *error; /* a CALL's, deferred until the first fetch */

	/* A result set. */
	bool to_client; /* it passes through calling procedures */
	SubTransactionId queued_in;
} TdResult;

extern void td_result_init(void);
extern TdResult *td_result_create(void);
extern DestReceiver *td_result_receiver(TdResult *cursor);
extern void td_result_close(TdResult *cursor);

/* Raises 7631 if no such cursor is open. */
extern TdResult *td_result_find(int handle);

/* Puts a cursor at the end of the queue of result sets. */
extern void td_result_queue(TdResult *cursor, bool to_client);
extern int td_result_queue_length(void);

/* Takes the result set at this place out of the queue; the caller closes it. */
extern TdResult *td_result_dequeue(int place);

/* Closes the result sets from this place on, unless they are for the client and may stay. */
extern void td_result_discard(int from, bool keep_for_client);

/* Returns the remaining rows from a set-returning function, and closes the cursor. */
extern Datum td_result_return_rows(FunctionCallInfo fcinfo, TdResult *cursor);

/* Empties the queue into a receiver, if there is one. */
extern void td_result_drain(DestReceiver *receiver);

/*
 * Delivers the result sets of a CALL that the client sent.  Only the simple protocol can carry
 * them; the CALL's own completion ends the last one, unless a row of OUT parameters or a count
 * follows.
 */
extern void td_result_deliver(bool more_follows);

#endif
