/*
 * Running Teradata SQL from any session: tdext.run(), tdext.query(), tdext.translate(),
 * tdext.describe() and DO LANGUAGE teradata.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "executor/tstoreReceiver.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "src/base/errors.h"
#include "src/dialect/dialect.h"
#include "src/dialect/proc/result.h"
#include "src/dialect/rewrite/rewrite.h"

PG_FUNCTION_INFO_V1(td_run);
PG_FUNCTION_INFO_V1(td_run_query);
PG_FUNCTION_INFO_V1(td_run_translate);
PG_FUNCTION_INFO_V1(td_run_describe);
PG_FUNCTION_INFO_V1(td_run_inline);
PG_FUNCTION_INFO_V1(td_run_no_call);

/* Turns each row into one line of text in a function's result. */
typedef struct LineReceiver
{
	DestReceiver receiver;
	ReturnSetInfo *result;
	MemoryContext row_memory;
} LineReceiver;

typedef struct Running
{
	const TdStatement *statement;
	const TdTranslation *translation;
} Running;

/* SPI has made a position in the translation an internal one; point into the request instead. */
static void
point_into_request(void *arg)
{
	const Running *running = arg;

	if (getinternalerrposition() <= 0)
		return;

	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	ErrorData *error = CopyErrorData();

	MemoryContextSwitchTo(previous);
	if (error->internalquery != NULL &&
		strcmp(error->internalquery, running->translation->sql) == 0)
	{
		errposition(td_dialect_request_position(running->statement, running->translation,
												error->internalpos));
		internalerrposition(0);
		internalerrquery(NULL);
	}
	FreeErrorData(error);
}

static uint64
run_translation(const TdStatement *statement, TdTranslator *translator, ParamListInfo parameters,
				DestReceiver *receiver)
{
	Running running = {statement, td_dialect_translate_with(statement, translator)};
	ErrorContextCallback callback = {error_context_stack, point_into_request, &running};
	SPIExecuteOptions options = {
		.params = parameters, .dest = receiver != NULL ? receiver : CreateDestReceiver(DestNone)};

	error_context_stack = &callback;

	int outcome = SPI_execute_extended(running.translation->sql, &options);

	error_context_stack = callback.previous;
	if (outcome < 0)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("%s cannot run inside a function or DO block", statement->tag),
						errhint("Send it in a session that has set tdext.dialect.")));
	return SPI_processed;
}

uint64
td_statement_run(const TdStatement *statement, TdTranslator *translator, ParamListInfo parameters,
				 DestReceiver *receiver)
{
	td_dialect_activity_count = 0;
	if (statement->kind == TD_STATEMENT_BEGIN || statement->kind == TD_STATEMENT_END)
		return 0;

	/* A ROLLBACK here can end the transaction only as an error does. */
	if (statement->kind == TD_STATEMENT_NATIVE && strcmp(statement->tag, "ROLLBACK") == 0)
		ereport(ERROR, (errcode(ERRCODE_TRANSACTION_ROLLBACK),
						errmsg("user-generated transaction abort"), td_errnumber(3514)));
	SPI_connect();
	CommandCounterIncrement();
	if (statement->kind == TD_STATEMENT_COMMAND)
		td_statement_execute(statement, translator);
	else
		td_dialect_activity_count = run_translation(statement, translator, parameters, receiver);
	SPI_finish();
	return td_dialect_activity_count;
}

/* The request is a string inside the client's statement, so positions in it are internal ones. */
static void
report_request(void *request)
{
	int position = geterrposition();

	td_dialect_number_errors(NULL);
	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(request);
}

static List *
begin_request(char *request, ErrorContextCallback *callback)
{
	*callback = (ErrorContextCallback){error_context_stack, report_request, request};
	error_context_stack = callback;
	return td_dialect_parse(request);
}

/* The caller's transaction makes the request atomic, so BT and ET need only pair up. */
static void
check_brackets(List *statements)
{
	int depth = 0;
	ListCell *cell;

	foreach(cell, statements)
	{
		const TdStatement *statement = lfirst(cell);

		depth += (statement->kind == TD_STATEMENT_BEGIN) - (statement->kind == TD_STATEMENT_END);
		if (depth < 0)
			ereport(ERROR, (errcode(ERRCODE_NO_ACTIVE_SQL_TRANSACTION),
							errmsg("ET has no matching BT"), td_errnumber(3510),
							td_scanner_errposition(statement->request, statement->location)));
	}
	if (depth > 0)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("a transaction cannot stay open past a function or DO block"),
				 errhint("End it with ET, or send BT in a session that has set tdext.dialect.")));
}

static void
run_request(char *request, DestReceiver *receiver)
{
	ErrorContextCallback callback;
	List *statements = begin_request(request, &callback);
	ListCell *cell;

	check_brackets(statements);
	foreach(cell, statements)
	{
		const TdStatement *statement = lfirst(cell);

		/* A closing COMMIT is the caller's to do. */
		if (statement != llast(statements) || strcmp(statement->tag, "COMMIT") != 0)
			td_statement_run(statement, td_translator_create(request), NULL, receiver);
		td_result_drain(receiver);
	}
	error_context_stack = callback.previous;
}

static bool
receive_line(TupleTableSlot *slot, DestReceiver *self)
{
	LineReceiver *lines = (LineReceiver *) self;
	MemoryContext previous = MemoryContextSwitchTo(lines->row_memory);
	int count = slot->tts_tupleDescriptor->natts;
	StringInfoData line;

	initStringInfo(&line);
	slot_getallattrs(slot);
	for (int i = 0; i < count; i++)
	{
		Oid output;
		bool varlena;

		if (i > 0)
			appendStringInfoChar(&line, '|');
		getTypeOutputInfo(TupleDescAttr(slot->tts_tupleDescriptor, i)->atttypid, &output, &varlena);
		if (!slot->tts_isnull[i])
			appendStringInfoString(&line, OidOutputFunctionCall(output, slot->tts_values[i]));
	}

	Datum text = CStringGetTextDatum(line.data);
	bool null = count == 1 && slot->tts_isnull[0];

	MemoryContextSwitchTo(previous);
	tuplestore_putvalues(lines->result->setResult, lines->result->setDesc, &text, &null);
	MemoryContextReset(lines->row_memory);
	return true;
}

static void
start_lines(DestReceiver *self, int operation, TupleDesc desc)
{
}

static void
end_lines(DestReceiver *self)
{
}

Datum
td_run(PG_FUNCTION_ARGS)
{
	LineReceiver lines = {{receive_line, start_lines, end_lines, end_lines, DestTuplestore},
						  (ReturnSetInfo *) fcinfo->resultinfo};

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	lines.row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "tdext.run row", ALLOCSET_SMALL_SIZES);
	run_request(text_to_cstring(PG_GETARG_TEXT_PP(0)), &lines.receiver);
	MemoryContextDelete(lines.row_memory);
	return (Datum) 0;
}

static const TdStatement *
only_query(List *statements)
{
	const TdStatement *statement = list_length(statements) == 1 ? linitial(statements) : NULL;

	return statement != NULL && statement->query != NULL ? statement : NULL;
}

/* The columns are converted, as by an assignment, to the types that the caller has listed. */
Datum
td_run_query(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ErrorContextCallback callback;
	const TdStatement *statement =
		only_query(begin_request(text_to_cstring(PG_GETARG_TEXT_PP(0)), &callback));
	List *casts = NIL;
	const char *from;
	ListCell *cell;

	if (statement == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("tdext.query() takes one SELECT")));
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	TdTranslator *translator = td_translator_create(statement->request);
	TdRows rows = td_query_rows(translator, statement->query, TD_OUTPUT_CLIENT);
	DestReceiver *receiver = CreateDestReceiver(DestTuplestore);

	if (list_length(rows.columns) != result->setDesc->natts)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("query has %d columns, but %d are listed", list_length(rows.columns),
							   result->setDesc->natts)));
	foreach(cell, td_query_open(translator, rows, &from))
	{
		Form_pg_attribute wanted = TupleDescAttr(result->setDesc, foreach_current_index(cell));

		casts =
			lappend(casts, psprintf("%s::%s", ((TdValue *) lfirst(cell))->sql,
									format_type_with_typemod(wanted->atttypid, wanted->atttypmod)));
	}
	SetTuplestoreDestReceiverParams(receiver, result->setResult, CurrentMemoryContext, false, NULL,
									NULL);
	SPI_connect();
	SPI_execute_extended(psprintf("SELECT %s FROM %s", td_rewrite_join(casts, ", "), from),
						 &(SPIExecuteOptions){.dest = receiver});
	SPI_finish();
	error_context_stack = callback.previous;
	return (Datum) 0;
}

Datum
td_run_translate(PG_FUNCTION_ARGS)
{
	char *request = text_to_cstring(PG_GETARG_TEXT_PP(0));
	ErrorContextCallback callback;
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, begin_request(request, &callback))
		texts = lappend(texts, td_statement_show(lfirst(cell), td_translator_create(request)));
	error_context_stack = callback.previous;
	PG_RETURN_TEXT_P(cstring_to_text(td_rewrite_join(texts, ";\n")));
}

Datum
td_run_describe(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ErrorContextCallback callback;
	const TdStatement *statement =
		only_query(begin_request(text_to_cstring(PG_GETARG_TEXT_PP(0)), &callback));
	List *columns = NIL;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (statement != NULL)
		td_translate_query(td_translator_create(statement->request), statement->query, &columns);
	foreach(cell, columns)
	{
		const TdColumn *column = lfirst(cell);
		const char *texts[] = {column->written_name != NULL ? column->written_name : column->name,
							   column->type.title, td_type_name(&column->type),
							   column->type.format};
		Datum values[lengthof(texts) + 1] = {0};
		bool nulls[lengthof(texts) + 1] = {0};

		for (size_t i = 0; i < lengthof(texts); i++)
		{
			nulls[i] = texts[i] == NULL;
			values[i] = nulls[i] ? 0 : CStringGetTextDatum(texts[i]);
		}
		values[lengthof(texts)] = BoolGetDatum(column->type.uppercase);
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	error_context_stack = callback.previous;
	return (Datum) 0;
}

Datum
td_run_inline(PG_FUNCTION_ARGS)
{
	run_request(castNode(InlineCodeBlock, PG_GETARG_POINTER(0))->source_text, NULL);
	PG_RETURN_VOID();
}

Datum
td_run_no_call(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("language teradata serves DO blocks only"),
					errhint("Use Teradata's CREATE FUNCTION, PROCEDURE or MACRO.")));
}
