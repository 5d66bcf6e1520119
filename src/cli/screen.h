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

#endif
