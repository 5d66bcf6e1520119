/*
 * BTEQ's settings: .SET and the commands that may go without it.
 */
#include "src/cli/bteq.h"
#include "src/cli/failure.h"
#include "src/cli/server.h"

#define MAX_SEVERITY 255

void
td_bteq_set_defaults(TdBteq *bteq)
{
	static const int warnings[] = {2580, 2667, 3534, 3666, 3737, 3747, 3803, 3804, 3805};

	for (int i = 0; i < TD_ERROR_NUMBERS; i++)
		bteq->severities[i] = -1;
	for (int i = 0; i < TD_COUNT(warnings); i++)
		bteq->severities[warnings[i]] = TD_EXIT_WARNING;
	bteq->unknown_severity = TD_EXIT_USER_ERROR;
	bteq->max_error = INT32_MAX;
	bteq->echo = !td_script_is_interactive(bteq->script);
	bteq->time_messages = true;
	bteq->retry = true;
	bteq->repeat = 1;
	td_report_defaults(&bteq->style);
}

static int
parse_severity(TdWords *words)
{
	int64_t severity = td_words_number(words);

	if (severity > MAX_SEVERITY)
		td_fail("a severity is at most %d", MAX_SEVERITY);
	return (int) severity;
}

/* {n | (n, ...) | UNKNOWN} SEVERITY n, ... */
static void
set_error_levels(TdBteq *bteq, TdWords *words)
{
	do
	{
		TdWords numbers = *words;

		td_words_until(words, "SEVERITY");
		td_words_expect(words, "SEVERITY");

		int severity = parse_severity(words);

		for (td_words_accept(&numbers, "("); !td_words_at(&numbers, "SEVERITY");
			 td_words_accept(&numbers, ",|)"))
		{
			int64_t number = td_words_accept(&numbers, "UNKNOWN") ? -1 : td_words_number(&numbers);

			if (number >= TD_ERROR_NUMBERS)
				td_fail("an error number has at most four digits");
			if (number < 0)
				bteq->unknown_severity = severity;
			else
				bteq->severities[number] = (int16_t) severity;
		}
	} while (td_words_accept(words, ","));
}

static void
set_session(TdWords *words)
{
	if (td_words_accept(words, "CHARSET"))
		td_server_set_charset(td_words_value(words));
	else if (td_words_accept(words, "TRANSACTION|TRANSACTIONS|TRANS"))
	{
		if (td_server != NULL)
			td_fail("the transaction mode must be set before LOGON");
		td_server_options.ansi_mode = td_words_at(words, "ANSI");
		td_words_expect(words, "ANSI|BTET");
	}
	else if (td_words_accept(words, "RESPBUFLEN|TWORESPBUFS|SQLFLAG"))
		td_words_until(words, "");
	else
		td_words_fail(words, "CHARSET or TRANSACTION");
}

static bool
set_switch(TdBteq *bteq, TdWords *words)
{
	const struct
	{
		const char *name;
		bool *value;
	} switches[] = {{"QUIET", &bteq->quiet},
					{"ECHOREQ", &bteq->echo},
					{"RETRY", &bteq->retry},
					{"REPEATSTOP", &bteq->repeat_stop}};

	for (int i = 0; i < TD_COUNT(switches); i++)
	{
		if (td_words_accept(words, switches[i].name))
		{
			*switches[i].value = td_words_switch(words);
			return true;
		}
	}
	return false;
}

bool
td_bteq_set(TdBteq *bteq, TdWords *words)
{
	if (set_switch(bteq, words) || td_report_set(&bteq->style, words))
		return true;
	if (td_words_at(words, "ERRORLEVEL ON|OFF") && td_words_accept(words, "ERRORLEVEL"))
		bteq->ignores_severities = !td_words_switch(words);
	else if (td_words_accept(words, "ERRORLEVEL"))
		set_error_levels(bteq, words);
	else if (td_words_accept(words, "MAXERROR"))
		bteq->max_error = parse_severity(words);
	else if (td_words_accept(words, "SESSION"))
		set_session(words);
	else if (td_words_accept(words, "DEFAULTS"))
		td_report_defaults(&bteq->style);
	else if (td_words_accept(words, "RETLIMIT"))
	{
		bteq->row_limit = td_words_accept(words, "*") ? 0 : td_words_number(words);
		td_words_accept(words, "*"); /* every column */
	}
	else if (td_words_accept(words, "ERROROUT"))
	{
		bteq->errors_to_stdout = td_words_at(words, "STDOUT");
		td_words_expect(words, "STDOUT|STDERR");
	}
	else if (td_words_accept(words, "TIMEMSG"))
	{
		bteq->time_messages = !td_words_at(words, "NONE");
		td_words_until(words, "");
	}
	/* These tune Teradata's transport or choose its authentication, and change no result. */
	else if (td_words_accept(words, "SESSIONS|PACK|RETCANCEL|LOGMECH|LOGONPROMPT|ENCRYPTION|"
									"DECIMALDIGITS|LARGEDATAMODE|AUTOKEYRETRIEVE"))
		td_words_until(words, "");
	else if (td_words_accept(words, "RECORDMODE"))
		bteq->exports_records = td_words_switch(words);
	else if (td_words_accept(words, "INDICDATA"))
	{
		bteq->export.format.indicators = td_words_switch(words);
		bteq->exports_records |= bteq->export.format.indicators;
	}
	else
		return false;
	return true;
}

static const char *
on_or_off(bool on)
{
	return on ? "ON" : "OFF";
}

static const char *
number(int64_t value)
{
	return td_pool_printf("%lld", (long long) value);
}

static void
show_controls(const TdBteq *bteq, const TdWords *only)
{
	const TdReportStyle *style = &bteq->style;
	const char *const controls[][2] = {
		{"ECHOREQ", on_or_off(bteq->echo)},
		{"ERRORLEVEL", on_or_off(!bteq->ignores_severities)},
		{"ERROROUT", bteq->errors_to_stdout ? "STDOUT" : "STDERR"},
		{"EXPORT", bteq->export.file ? bteq->export.path.data : "RESET"},
		{"FOOTING", td_pool_quote(style->footing.data, '\'')},
		{"FORMAT", on_or_off(style->paged)},
		{"HEADING", td_pool_quote(style->heading.data, '\'')},
		{"INDICDATA", on_or_off(bteq->export.format.indicators)},
		{"MAXERROR", bteq->max_error > MAX_SEVERITY ? "No Limit" : number(bteq->max_error)},
		{"NULL", td_pool_quote(style->null_text.data, '\'')},
		{"PAGELENGTH", number(style->page_length)},
		{"QUIET", on_or_off(bteq->quiet)},
		{"RECORDMODE", on_or_off(bteq->exports_records)},
		{"REPEATSTOP", on_or_off(bteq->repeat_stop)},
		{"RETLIMIT", bteq->row_limit == 0 ? "No Limit" : number(bteq->row_limit)},
		{"RETRY", on_or_off(bteq->retry)},
		{"SEPARATOR", td_pool_quote(style->separator.data, '\'')},
		{"SESSION TRANSACTION", td_server_options.ansi_mode ? "ANSI" : "BTET"},
		{"SIDETITLES", on_or_off(style->side_titles)},
		{"TIMEMSG", bteq->time_messages ? "DEFAULT" : "NONE"},
		{"TITLEDASHES", on_or_off(style->title_dashes)},
		{"WIDTH", number(style->width)},
	};

	for (int i = 0; i < TD_COUNT(controls); i++)
		if (td_words_done(only) || td_words_token_is(only, controls[i][0]))
			printf(" [SET] %-20s = %s\n", controls[i][0], controls[i][1]);
}

void
td_bteq_show(const TdBteq *bteq, TdWords *words)
{
	if (td_words_accept(words, "VERSION|VERSIONS"))
		printf(" tdext bteq, with libpq %d%s%s\n", PQlibVersion() / 10000,
			   td_server ? ", on PostgreSQL " : "",
			   td_server ? PQparameterStatus(td_server, "server_version") : "");
	else if (td_words_accept(words, "ERRORMAP"))
	{
		for (int i = 0; i < TD_ERROR_NUMBERS; i++)
			if (bteq->severities[i] >= 0)
				printf(" Error %d has severity %d\n", i, bteq->severities[i]);
		printf(" Other errors have severity %d\n", bteq->unknown_severity);
	}
	else
	{
		td_words_expect(words, "CONTROL|CONTROLS");
		show_controls(bteq, words);
		td_words_until(words, "");
	}
}
