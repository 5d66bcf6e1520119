/*
 * Follows the CALLs that are running, and ends those of a client as Teradata would.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "src/base/settings.h"
#include "src/dialect/ddl/lookup.h"
#include "src/dialect/dialect.h"
#include "src/dialect/proc/conditions.h"
#include "src/dialect/proc/invocation.h"

/* The size that check_log_duration() asks for. */
#define DURATION_SIZE 32

static TdInvocation *innermost;
static TdResult *next_receiver;

/* Committing must not take along what the client did before the call. */
static bool
owns_transaction(void)
{
	return !IsTransactionBlock() && !TransactionIdIsValid(GetTopTransactionIdIfAny());
}

void
td_invocation_enter(TdInvocation *invocation, bool from_client)
{
	bool teradata = from_client && td_settings_dialect == TD_DIALECT_TERADATA;

	*invocation = (TdInvocation){.outer = innermost,
								 .for_client = innermost ? innermost->for_client : teradata,
								 .receiver = next_receiver};
	if (next_receiver)
		invocation->memory = next_receiver->context;
	else if (teradata && owns_transaction())
		invocation->memory = CurrentMemoryContext;
	if (from_client)
		td_result_discard(0, false);
	next_receiver = NULL;
	innermost = invocation;
}

void
td_invocation_leave(const TdInvocation *invocation)
{
	if (invocation->receiver)
		invocation->receiver->error = invocation->error;
	innermost = invocation->outer;
}

void
td_invocation_answer(const TdInvocation *invocation, const CallStmt *call,
					 QueryCompletion *completion)
{
	if (invocation->error)
	{
		SPI_connect_ext(SPI_OPT_NONATOMIC);
		SPI_commit();
		SPI_finish();
		ThrowErrorData(invocation->error);
	}

	/* A macro is its statements, so it ends with the count of the last. */
	bool counts =
		invocation->for_client && completion &&
		invocation->last_change.commandTag != CMDTAG_UNKNOWN &&
		td_lookup_by_oid(ProcedureRelationId, call->funcexpr->funcid).kind == TD_OBJECT_MACRO;

	if (counts)
		*completion = invocation->last_change;
	td_result_deliver(counts || call->funcexpr->funcresulttype == RECORDOID);
}

void
td_invocation_expect(TdResult *receiver)
{
	next_receiver = receiver;
}

bool
td_invocation_wants_reports(void)
{
	return td_dialect_field_mode && innermost && innermost->for_client;
}

void
td_invocation_count(const TdStatement *statement, uint64 rows)
{
	if (innermost)
		SetQueryCompletion(&innermost->last_change,
						   statement->change ? GetCommandTagEnum(statement->tag) : CMDTAG_UNKNOWN,
						   rows);
}

PG_FUNCTION_INFO_V1(td_invocation_defer_error);

/* (SQLSTATE, message, detail, hint): false if the procedure has to raise the error itself. */
Datum
td_invocation_defer_error(PG_FUNCTION_ARGS)
{
	if (!innermost || !innermost->memory)
		PG_RETURN_BOOL(false);

	MemoryContext outer = MemoryContextSwitchTo(innermost->memory);
	ErrorData *error = palloc0(sizeof(ErrorData));
	char **texts[] = {&error->message, &error->detail, &error->hint};

	error->elevel = ERROR;
	error->sqlerrcode = td_condition_code(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	error->filename = __FILE__;
	error->lineno = __LINE__;
	error->funcname = __func__;
	for (int i = 0; i < (int) lengthof(texts); i++)
	{
		char *value = text_to_cstring(PG_GETARG_TEXT_PP(i + 1));

		*texts[i] = value[0] ? value : NULL;
	}
	innermost->error = error;
	MemoryContextSwitchTo(outer);
	PG_RETURN_BOOL(true);
}

PG_FUNCTION_INFO_V1(td_invocation_next_request);

/*
 * Each statement of a procedure is a request, with its own CURRENT_TIMESTAMP.  The log of slow
 * statements measures by the same clock, so it gets the time that has passed first.
 */
Datum
td_invocation_next_request(PG_FUNCTION_ARGS)
{
	char duration[DURATION_SIZE];

	if (!innermost || !innermost->for_client)
		PG_RETURN_VOID();
	if (check_log_duration(duration, false) != 0)
		ereport(LOG, (errmsg("duration: %s ms  part of: %s", duration,
							 debug_query_string ? debug_query_string : "CALL"),
					  errhidestmt(true)));
	SetCurrentStatementStartTimestamp();
	PG_RETURN_VOID();
}
