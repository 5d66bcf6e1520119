/*
 * Teradata's transaction rules, on PostgreSQL's transaction blocks and savepoints.
 *
 * A block that a plain BEGIN opens keeps PostgreSQL's rules in Teradata mode, since drivers open
 * such blocks and recover in them with savepoints of their own.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/utility.h"

#include "src/base/errors.h"
#include "src/dialect/dialect.h"
#include "src/session/transaction.h"
#include "src/session/wrapper.h"

/* Nesting is counted when these run, not when they arrive: a client may prepare them. */
#define BT_TEXT "BEGIN /* BT */ WORK"
#define ET_TEXT "COMMIT /* ET */ WORK"
#define REQUEST_SAVEPOINT "tdext_request"

static int depth;			  /* open BT, or 1 in another block */
static bool ends_on_error;	  /* BT opened the block, or ANSI mode has worked in it */
static bool has_savepoint;	  /* ours is the newest, and marks the start of the request */
static bool request_prepared; /* td_transaction_before() has acted for this request */
static bool request_parsed;	  /* the request has had a Parse */
static int last_error;

static ProcessUtility_hook_type next_utility_hook;

const char *
td_transaction_bracket(bool opening)
{
	return opening ? BT_TEXT : ET_TEXT;
}

const char *
td_transaction_before(char type, bool translated)
{
	char status = TransactionBlockStatusCode();
	/* A Bind without its Parse is of a statement that we no longer know. */
	bool does_work = translated || (type == 'B' && !request_parsed);

	request_parsed |= type == 'P';
	if (td_dialect_session_mode != TD_MODE_ANSI || request_prepared || status == 'E' ||
		(type != 'Q' && type != 'P' && type != 'B') || (status == 'I' && !does_work))
		return NULL;

	request_prepared = true;
	ends_on_error = true;
	if (status == 'I')
		return "BEGIN;SAVEPOINT " REQUEST_SAVEPOINT;
	return has_savepoint ? "RELEASE " REQUEST_SAVEPOINT ";SAVEPOINT " REQUEST_SAVEPOINT
						 : "SAVEPOINT " REQUEST_SAVEPOINT;
}

const char *
td_transaction_after(char status)
{
	bool undo_request_only = request_prepared && has_savepoint &&
							 ERRCODE_TO_CATEGORY(last_error) != ERRCODE_TRANSACTION_ROLLBACK;

	request_prepared = false;
	request_parsed = false;
	if (status == 'I')
		ends_on_error = false;
	if (status != 'E' || !ends_on_error)
		return NULL;
	return undo_request_only ? "ROLLBACK TO " REQUEST_SAVEPOINT : "ROLLBACK";
}

void
td_transaction_note_error(int code)
{
	last_error = code;
}

static bool
has_text(const PlannedStmt *plan, const char *text, const char *wanted)
{
	return strncmp(text + Max(plan->stmt_location, 0), wanted, strlen(wanted)) == 0;
}

/* Follows a transaction statement; false if it is an inner BT or ET, which only counts. */
static bool
follow(const TransactionStmt *statement, bool is_bt, bool is_et)
{
	switch (statement->kind)
	{
		case TRANS_STMT_BEGIN:
		case TRANS_STMT_START:
			if (is_bt && depth > 0)
			{
				depth++;
				return false;
			}
			ends_on_error |= is_bt;
			depth = Max(depth, 1);
			return true;
		case TRANS_STMT_SAVEPOINT:
		case TRANS_STMT_RELEASE:
		case TRANS_STMT_ROLLBACK_TO:
			has_savepoint = statement->kind != TRANS_STMT_RELEASE &&
							strcmp(statement->savepoint_name, REQUEST_SAVEPOINT) == 0;
			return true;
		default:
			break;
	}
	if (is_et && !IsAbortedTransactionBlockState())
	{
		if (depth == 0)
			ereport(ERROR, (errcode(ERRCODE_NO_ACTIVE_SQL_TRANSACTION),
							errmsg("too many END TRANSACTION statements"), td_errnumber(3510)));
		if (--depth > 0)
			return false;
	}
	ends_on_error = statement->chain && td_dialect_session_mode == TD_MODE_ANSI;
	/* In a pipeline, the next statement opens another transaction before any Sync. */
	request_prepared = false;
	request_parsed = false;
	return true;
}

/* In ANSI mode, work that follows a COMMIT or ROLLBACK in its request is in a new transaction. */
static bool
needs_chain(const PlannedStmt *plan, const char *text)
{
	TransactionStmtKind kind = castNode(TransactionStmt, plan->utilityStmt)->kind;

	return td_dialect_session_mode == TD_MODE_ANSI &&
		   (kind == TRANS_STMT_COMMIT || kind == TRANS_STMT_ROLLBACK) && ends_on_error &&
		   plan->stmt_len > 0 && td_wrapper_occurs_in(text + plan->stmt_location + plan->stmt_len);
}

static void
run_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
			ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *receiver,
			QueryCompletion *completion)
{
	if (IsA(plan->utilityStmt, TransactionStmt))
	{
		if (needs_chain(plan, text))
		{
			plan = copyObjectImpl(plan);
			castNode(TransactionStmt, plan->utilityStmt)->chain = true;
		}
		if (!follow((TransactionStmt *) plan->utilityStmt, has_text(plan, text, BT_TEXT),
					has_text(plan, text, ET_TEXT)))
			return;
	}
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		plan, text, read_only_tree, context, parameters, environment, receiver, completion);
}

static void
at_transaction_end(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
	{
		depth = 0;
		has_savepoint = false;
	}
}

void
td_transaction_install(void)
{
	/* The block may have been opened before the session chose the dialect. */
	depth = IsTransactionBlock() ? 1 : 0;
	RegisterXactCallback(at_transaction_end, NULL);
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = run_utility;
}
