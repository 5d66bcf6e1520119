/*
 * Rewriting the client's Query and Parse messages into ones that core can parse.
 *
 * This runs between messages, possibly in no transaction or an aborted one, so it uses the grammar
 * alone.  Translation waits until core analyzes the wrapper.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "src/base/settings.h"
#include "src/dialect/dialect.h"
#include "src/session/message.h"
#include "src/session/passthrough.h"
#include "src/session/request.h"
#include "src/session/transaction.h"
#include "src/session/wrapper.h"

/* How far a rewrite got, which decides what core is given if it fails. */
typedef struct Rewrite
{
	const char *client_text;
	const char *request; /* in the server's encoding; NULL until converted */
	const char *result;	 /* in the client's encoding; NULL to leave the message alone */
	bool translated;
} Rewrite;

static void
finish(Rewrite *rewrite, const StringInfo sql)
{
	rewrite->result = pg_server_to_client(sql->data, sql->len);
}

static void
wrap_statements(Rewrite *rewrite)
{
	const char *request = rewrite->request;
	StringInfoData sql;
	ListCell *cell;
	int characters = 0;
	int counted = 0;

	initStringInfo(&sql);
	foreach(cell, td_dialect_parse(request))
	{
		const TdStatement *statement = lfirst(cell);

		characters += pg_mbstrlen_with_len(request + counted, statement->location - counted);
		counted = statement->location;
		if (sql.len > 0)
			appendStringInfoString(&sql, "\n;"); /* a native statement may end in a comment */

		if (statement->kind == TD_STATEMENT_NATIVE)
			appendStringInfoString(&sql, statement->native_text);
		else if (statement->kind == TD_STATEMENT_BEGIN || statement->kind == TD_STATEMENT_END)
			appendStringInfoString(&sql,
								   td_transaction_bracket(statement->kind == TD_STATEMENT_BEGIN));
		else
		{
			td_wrapper_append(&sql, statement->tag, characters, request + statement->location,
							  statement->length);
			rewrite->translated = true;
		}
	}
	finish(rewrite, &sql);
}

static void
rewrite_text(Rewrite *rewrite)
{
	const char *request =
		pg_client_to_server(rewrite->client_text, (int) strlen(rewrite->client_text));

	if (td_passthrough_opens_tool_session(request))
		SetConfigOption("tdext.dialect", "postgres", PGC_USERSET, PGC_S_SESSION);
	if (td_settings_dialect != TD_DIALECT_TERADATA || td_passthrough_uses_catalogs(request))
		return;
	rewrite->request = request;
	wrap_statements(rewrite);
}

/* One wrapper around all of the request fails in the same way when core analyzes it. */
static void
wrap_bad_request(Rewrite *rewrite)
{
	StringInfoData sql;

	initStringInfo(&sql);
	td_wrapper_append(&sql, "", 0, rewrite->request, (int) strlen(rewrite->request));
	finish(rewrite, &sql);
	rewrite->translated = true;
}

/* The steps take no lock and open nothing, so their errors can be dropped without an abort. */
static bool
attempt(void (*step)(Rewrite *), Rewrite *rewrite)
{
	MemoryContext context = CurrentMemoryContext;
	uint32 holdoff = InterruptHoldoffCount;
	volatile bool succeeded = true;

	HOLD_INTERRUPTS();
	PG_TRY();
	{
		step(rewrite);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		FlushErrorState();
		succeeded = false;
	}
	PG_END_TRY();
	InterruptHoldoffCount = holdoff;
	return succeeded;
}

/* Where a Query or Parse has its text; NULL for others and for malformed ones. */
static const char *
find_text(const TdMessage *message)
{
	const char *text = message->body;
	const char *end = message->body + message->length;

	if (message->type == 'P')
	{
		text = memchr(text, '\0', end - text);
		if (text++ == NULL)
			return NULL;
	}
	else if (message->type != 'Q')
		return NULL;
	return memchr(text, '\0', end - text) ? text : NULL;
}

bool
td_request_rewrite(const TdMessage *message, StringInfo out)
{
	const char *text = find_text(message);
	Rewrite rewrite = {.client_text = text ? pstrdup(text) : NULL};

	if (text != NULL && !attempt(rewrite_text, &rewrite) && rewrite.request != NULL &&
		!attempt(wrap_bad_request, &rewrite))
		ereport(FATAL, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("request of %d bytes is too large to translate", message->length)));
	td_wrapper_begin_message(rewrite.request);

	int start = td_message_begin(out, message->type);

	if (rewrite.result == NULL)
		appendBinaryStringInfo(out, message->body, message->length);
	else
	{
		const char *after_text = text + strlen(text);

		appendBinaryStringInfo(out, message->body, (int) (text - message->body));
		appendStringInfoString(out, rewrite.result);
		appendBinaryStringInfo(out, after_text,
							   (int) (message->body + message->length - after_text));
	}
	td_message_end(out, start);
	return rewrite.translated;
}
