/*
 * Judging a value for a column without asking the server, so that a load can send the plainly good
 * values through COPY and turn the plainly bad ones down at no cost.
 */
#ifndef TD_CLI_SCREEN_H
#define TD_CLI_SCREEN_H

#include "src/cli/record.h"
#include "src/cli/table.h"

typedef enum TdVerdict
{
	TD_VALUE_GOOD,	 /* PostgreSQL's and Teradata's conversions both take it, and agree */
	TD_VALUE_UNSURE, /* only the server can say */
	TD_VALUE_BAD	 /* neither takes it; the problem says why */
} TdVerdict;

/* Dates and times are taken to be in ISO format.  Sets the problem's number and cause if bad. */
extern TdVerdict td_screen_value(const TdColumn *column, TdValue value, TdProblem *problem);

/* The most that td_screen_line() adds to a line for each field. */
#define TD_SCREEN_NULL_BYTES 2

/*
 * Turns a line with one unescaped value for each column into a row for COPY, in place, and returns
 * its end.  Returns NULL, leaving the line spoilt, unless every value is good and fits its field.
 * *end must be the delimiter, which no number or date may contain.
 */
extern char *td_screen_line(const TdColumn *columns, const TdLayout *layout, char *line, char *end);

#endif
