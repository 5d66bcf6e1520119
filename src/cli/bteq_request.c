/*
 * BTEQ's requests: sending them, with imported values or without, and what it says of the results.
 */
#include <ctype.h>
#include <stdarg.h>
#include <string.h>

#include "src/cli/bteq.h"
#include "src/cli/decode.h"
#include "src/cli/dml.h"
#include "src/cli/failure.h"
#include "src/cli/progress.h"
#include "src/cli/server.h"

#define ERROR_DEADLOCK 2631
#define MAX_RETRIES 10

typedef struct Request
{
	TdBteq *bteq;
	const char *text;
	char **statements;
	int count;

	/* With USING. */
	TdLayout layout;
	TdDecoder decoder;
	const char **prepared;

	/* Of the current run. */
	PGresult **results; /* held back until the request is known to have succeeded */
	int result_count;
	TdLayout **exported; /* the fields of each SELECT, when records are exported */
	int selects;
	int next_select;
	TdReport *report;
	int64_t rows;
} Request;

void
td_bteq_complain(TdBteq *bteq, int severity, const char *format, ...)
{
	FILE *out = bteq->errors_to_stdout ? stdout : stderr;
	va_list arguments;

	fflush(stdout);
	fputs(" *** ", out);
	va_start(arguments, format);
	vfprintf(out, format, arguments);
	va_end(arguments);
	fputc('\n', out);
	if (severity > bteq->error_level)
		bteq->error_level = severity;
}

static const char *
counted(int64_t count, const char *noun)
{
	return count == 0	? td_pool_printf("No %ss", noun)
		   : count == 1 ? td_pool_printf("One %s", noun)
						: td_pool_printf("%lld %ss", (long long) count, noun);
}

static void
print_completion(PGresult *result, int64_t count)
{
	static const char *const changes[][3] = {{"INSERT", "Insert", "added"},
											 {"UPDATE", "Update", "changed"},
											 {"DELETE", "Delete", "removed"},
											 {"MERGE", "Merge", "affected"}};
	static const char *const fixed[][2] = {{"BEGIN", "Begin transaction accepted."},
										   {"COMMIT", "End transaction accepted."},
										   {"DATABASE", "New default database accepted."},
										   {"COLLECT", "Update completed."}};
	static const char *const verbs[][2] = {
		{"CREATE", "created"}, {"DROP", "dropped"}, {"REPLACE", "replaced"}, {"ALTER", "modified"}};
	TdWords tag = td_words_open(PQcmdStatus(result));
	const char *message = td_pool_printf("%s accepted.", tag.text);

	for (int i = 0; i < TD_COUNT(changes); i++)
		if (td_words_at(&tag, changes[i][0]))
			message = td_pool_printf("%s completed. %s %s.", changes[i][1], counted(count, "row"),
									 changes[i][2]);
	for (int i = 0; i < TD_COUNT(fixed); i++)
		if (td_words_at(&tag, fixed[i][0]))
			message = fixed[i][1];
	for (int i = 0; i < TD_COUNT(verbs); i++)
	{
		if (!td_words_accept(&tag, verbs[i][0]))
			continue;

		char *sentence = td_pool_printf("%s has been %s.", tag.text, verbs[i][1]);

		for (char *at = sentence + 1; *at != '\0'; at++)
			*at = (char) tolower((unsigned char) *at);
		message = sentence;
	}
	if (PQresultStatus(result) == PGRES_TUPLES_OK)
		message = td_pool_printf(
			"Query completed. %s found.%s", counted(count, "row"),
			count > 0 ? td_pool_printf(" %s returned.", counted(PQnfields(result), "column")) : "");
	printf("\n *** %s\n", message);
}

static void
output_rows(Request *request, const PGresult *result)
{
	TdBteq *bteq = request->bteq;
	bool to_file = bteq->export.file != NULL;
	int64_t limit = to_file && bteq->export_limit > 0 ? bteq->export_limit : bteq->row_limit;

	for (int row = 0; row < PQntuples(result) && (limit == 0 || request->rows < limit);
		 row++, request->rows++)
	{
		if (bteq->exports_records)
		{
			/* Records come one to a result. */
			td_export_rows(&bteq->export,
						   request->next_select < request->selects
							   ? request->exported[request->next_select]
							   : NULL,
						   result);
			continue;
		}
		if (request->report == NULL)
			request->report =
				td_report_begin(&bteq->style, result, to_file ? bteq->export.file : stdout);
		td_report_row(request->report, result, row);
	}
}

static void
end_rows(Request *request)
{
	if (request->report != NULL)
		td_report_end(request->report);
	request->report = NULL;
	request->rows = 0;
}

/* Collects the results of what was sent; false if the last is an error. */
static bool
receive(Request *request)
{
	bool succeeded = true;

	if (request->bteq->export.file != NULL || request->bteq->exports_records)
		PQsetSingleRowMode(td_server);
	for (PGresult *result; (result = PQgetResult(td_server)) != NULL;)
	{
		ExecStatusType status = PQresultStatus(result);

		if (status == PGRES_SINGLE_TUPLE)
		{
			output_rows(request, result);
			PQclear(result);
			continue;
		}
		end_rows(request);
		request->next_select += status == PGRES_TUPLES_OK;
		if (succeeded)
			*td_pool_push(request->results, request->result_count) = result;
		else
			PQclear(result);
		if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
			td_fail("BTEQ has no COPY; use .IMPORT or .EXPORT");
		succeeded = succeeded && td_server_succeeded(result);
	}
	return succeeded;
}

static void
forget_results(Request *request)
{
	while (request->result_count > 0)
		PQclear(request->results[--request->result_count]);
	request->results = NULL;
	request->next_select = 0;
}

/* Statements with parameters go one by one, so it takes a transaction to make them one request. */
static bool
send_with_values(Request *request)
{
	bool wraps = request->count > 1 && !td_server_options.ansi_mode;
	bool succeeded = true;

	if (wraps)
		td_server_run("BT");
	for (int i = 0; i < request->count && succeeded; i++)
	{
		td_dml_send(request->prepared[i], &request->layout, request->decoder.values);
		succeeded = receive(request);
	}
	if (wraps && succeeded)
		td_server_run("ET");
	return succeeded;
}

static void
report_failure(TdBteq *bteq, const PGresult *result, int statement)
{
	int number = td_server_error_number(result);
	int severity = number < TD_ERROR_NUMBERS && bteq->severities[number] >= 0
					   ? bteq->severities[number]
					   : bteq->unknown_severity;
	char *text = td_server_error_text(result);

	if (PQstatus(td_server) != CONNECTION_OK)
		td_fail_with(TD_EXIT_FATAL, "the session was lost: %s", text);
	*text = (char) toupper((unsigned char) *text);
	td_bteq_complain(bteq, bteq->ignores_severities ? 0 : severity,
					 "Failure %d %s.\n                Statement# %d, Info =0", number, text,
					 statement);
	bteq->error_code = severity > 0 ? number : 0;
	bteq->activity_count = 0;
	bteq->field_mode = -1; /* a rollback may have undone the setting */
}

static void
report_results(Request *request, double seconds)
{
	TdBteq *bteq = request->bteq;
	long long whole = seconds < 1.5 ? 1 : (long long) (seconds + 0.5);

	bteq->error_code = 0;
	for (int i = 0; i < request->result_count; i++)
	{
		PGresult *result = request->results[i];

		bteq->activity_count =
			PQntuples(result) > 0 ? PQntuples(result) : td_server_activity_count(result);
		if (strcmp(PQcmdStatus(result), "ROLLBACK") == 0)
			bteq->field_mode = -1;
		if (bteq->quiet || PQresultStatus(result) == PGRES_EMPTY_QUERY)
			continue;
		print_completion(result, bteq->activity_count);
		if (bteq->time_messages && i == 0)
			printf(" *** Total elapsed time was %lld second%s.\n", whole, whole == 1 ? "" : "s");
		putchar('\n');
		output_rows(request, result);
		if (PQntuples(result) > 0)
			putchar('\n');
		end_rows(request);
	}
}

static bool
run_once(Request *request)
{
	TdBteq *bteq = request->bteq;
	bool may_retry =
		bteq->retry && PQtransactionStatus(td_server) == PQTRANS_IDLE && bteq->export.file == NULL;
	double started = td_progress_clock();
	bool succeeded;

	for (int retries = 0;; retries++)
	{
		forget_results(request);
		if (request->layout.count > 0)
			succeeded = send_with_values(request);
		else if (PQsendQuery(td_server, request->text))
			succeeded = receive(request);
		else
			td_fail_with(TD_EXIT_FATAL, "the session was lost: %s", td_server_error_text(NULL));
		if (succeeded || !may_retry || retries == MAX_RETRIES ||
			td_server_error_number(request->results[request->result_count - 1]) != ERROR_DEADLOCK)
			break;
		td_bteq_complain(bteq, 0, "Warning: Attempting to resubmit last request.");
	}
	if (succeeded)
		report_results(request, td_progress_clock() - started);
	else
		report_failure(bteq, request->results[request->result_count - 1], request->result_count);
	forget_results(request);
	td_export_flush(&bteq->export);
	return succeeded;
}

/* USING (name type, ...) or USING name (type), ...; returns what follows. */
static const char *
parse_using(const char *text, TdLayout *layout)
{
	TdWords words = td_words_open(text);

	if (!td_words_accept(&words, "USING"))
		return text;

	bool is_list = td_words_accept(&words, "(");

	do
	{
		TdField *field = td_record_add_field(layout, td_words_value(&words));
		bool has_parentheses = td_words_accept(&words, "(");

		field->type = td_field_parse_type(&words);
		if (has_parentheses)
			td_words_expect(&words, ")");
	} while (td_words_accept(&words, ","));
	if (is_list)
		td_words_expect(&words, ")");
	return words.text;
}

/* Reports and frees a bad result as the failure of the request. */
static bool
is_accepted(TdBteq *bteq, PGresult *result, int statement)
{
	if (td_server_succeeded(result))
		return true;
	report_failure(bteq, result, statement);
	PQclear(result);
	return false;
}

static bool
prepare_statements(Request *request)
{
	TdBteq *bteq = request->bteq;

	if (bteq->import == NULL)
		td_fail("USING needs a file; .IMPORT one first");
	request->decoder = td_decode_begin(&request->layout, &bteq->import_format);
	request->prepared = td_pool_alloc(request->count * sizeof(char *));
	for (int i = 0; i < request->count; i++)
	{
		const char *bound =
			td_dml_bind(request->statements[i], &request->layout, TD_BIND_PARAMETERS);
		PGresult *result = td_dml_prepare(bound, &request->layout, &request->prepared[i]);

		if (!is_accepted(bteq, result, i + 1))
			return false;
		PQclear(result);
	}
	return true;
}

static bool
describe_statements(Request *request)
{
	for (int i = 0; i < request->count; i++)
	{
		PGresult *result = td_export_describe(
			td_dml_bind(request->statements[i], &request->layout, TD_BIND_PARAMETERS));

		if (!is_accepted(request->bteq, result, i + 1))
			return false;

		TdLayout *fields = td_export_layout(result, &request->bteq->export.format);

		if (fields != NULL)
			*td_pool_push(request->exported, request->selects) = fields;
	}
	return true;
}

static void
repeat_with_records(Request *request, int64_t repeat)
{
	TdBteq *bteq = request->bteq;
	int64_t accepted = 0;
	int64_t rejected = 0;
	TdRecord record;

	while (accepted + rejected < repeat && bteq->error_level <= bteq->max_error &&
		   !(rejected > 0 && bteq->repeat_stop))
	{
		if (!td_record_next(bteq->import, &request->layout, &record))
		{
			printf(" *** Warning: Out of data.\n");
			break;
		}
		if (record.number <= bteq->import_skip)
			continue;

		const void *mark = td_pool_mark();
		TdProblem problem = td_decode_record(&request->decoder, &record);

		if (problem.number != 0)
			td_bteq_complain(bteq, TD_EXIT_USER_ERROR, "Failure %d Record %lld%s%s: %s.",
							 bteq->error_code = problem.number, (long long) record.number,
							 problem.field ? ", field " : "", problem.field ? problem.field : "",
							 problem.cause);
		*(problem.number == 0 && run_once(request) ? &accepted : &rejected) += 1;
		td_pool_release(mark);
		if (bteq->quiet)
			td_progress_show(accepted + rejected, td_record_fraction(bteq->import));
	}
	td_progress_end();
	if (repeat > 1)
		printf(" *** Total number of statements: %lld,  Accepted : %lld,  Rejected : %lld\n\n",
			   (long long) accepted + rejected, (long long) accepted, (long long) rejected);
}

static void
run_request(void *argument)
{
	Request *request = argument;
	TdBteq *bteq = request->bteq;
	bool as_records = bteq->exports_records;
	int64_t repeat = bteq->repeat;
	const char *rest = parse_using(request->text, &request->layout);

	bteq->repeat = 1;
	if (bteq->field_mode != !as_records)
		td_server_run(as_records ? "SET tdext.field_mode = off" : "SET tdext.field_mode = on");
	bteq->field_mode = !as_records;

	for (char *statement; (statement = td_script_next_statement(&rest)) != NULL;)
		*td_pool_push(request->statements, request->count) = statement;
	if (as_records && !describe_statements(request))
		return;

	if (request->layout.count == 0 && repeat == TD_REPEAT_ALL)
		td_fail("REPEAT * needs a request with USING");
	if (request->layout.count == 0)
		while (repeat-- > 0 && (run_once(request) || !bteq->repeat_stop) &&
			   bteq->error_level <= bteq->max_error)
			;
	else if (prepare_statements(request))
		repeat_with_records(request, repeat);
}

void
td_bteq_request(TdBteq *bteq, const char *text)
{
	Request request = {bteq, text};

	if (td_server == NULL)
	{
		td_bteq_complain(bteq, TD_EXIT_NOT_LOGGED_ON,
						 "Warning: You must log on before sending SQL requests.");
		return;
	}

	TdFailure failure = td_failure_catch(run_request, &request);

	td_text_free(&request.decoder.room);
	if (failure.severity == 0)
		return;
	/* An empty query first takes in whatever the server still had to say. */
	PQclear(PQexec(td_server, ""));
	td_fail_with(failure.severity, "%s", failure.message);
}
