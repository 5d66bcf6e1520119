/*
 * The state of a BTEQ run, shared by its commands and its requests.
 */
#ifndef TD_CLI_BTEQ_H
#define TD_CLI_BTEQ_H

#include "src/cli/export.h"
#include "src/cli/report.h"
#include "src/cli/script.h"

#define TD_ERROR_NUMBERS 10000
#define TD_REPEAT_ALL INT64_MAX

typedef struct TdBteq
{
	TdScript *script;

	/* Of the last request. */
	int error_code;
	int64_t activity_count;

	int error_level; /* the highest severity so far */
	int max_error;
	bool ignores_severities; /* ERRORLEVEL OFF */
	int unknown_severity;
	int16_t severities[TD_ERROR_NUMBERS]; /* -1 where unknown_severity applies */

	TdReportStyle style;
	bool quiet;
	bool echo;
	bool time_messages;
	bool errors_to_stdout;
	bool retry;
	bool repeat_stop;
	int64_t row_limit; /* RETLIMIT; 0 for none */
	int64_t repeat;	   /* of the next request */

	TdExport export;
	bool exports_records; /* RECORDMODE; without a file they are shown in hexadecimal */
	int64_t export_limit;
	int field_mode; /* the session's setting; -1 if not known */

	TdReader *import;
	TdRecordFormat import_format;
	int64_t import_skip;
} TdBteq;

/* Sends a request `repeat` times, and shows or exports its results. */
extern void td_bteq_request(TdBteq *bteq, const char *text);

/* Prints a message of the given severity, and raises the error level to it. */
extern void td_bteq_complain(TdBteq *bteq, int severity, const char *format, ...) TD_PRINTF(3);

/* Takes the rest of a command that changes a setting; false if it names none. */
extern bool td_bteq_set(TdBteq *bteq, TdWords *words);
extern void td_bteq_set_defaults(TdBteq *bteq);

/* Takes the rest of a SHOW command. */
extern void td_bteq_show(const TdBteq *bteq, TdWords *words);

#endif
