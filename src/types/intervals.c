/*
 * Teradata's intervals in PostgreSQL's type.  A year-month interval has only months.  A day-time
 * interval has days only if DAY is its first field.
 */
#include "postgres.h"

#include "common/int.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "src/base/decimal.h"
#include "src/base/errors.h"
#include "src/types/dates.h"
#include "src/types/intervals.h"

PG_FUNCTION_INFO_V1(td_interval_parse);
PG_FUNCTION_INFO_V1(td_interval_fit);
PG_FUNCTION_INFO_V1(td_interval_format);
PG_FUNCTION_INFO_V1(td_interval_units);
PG_FUNCTION_INFO_V1(td_interval_difference);

/* By TdTimeField: its size in months or microseconds, and what comes before it in text. */
static const int64 unit_sizes[] = {
	MONTHS_PER_YEAR, 1, USECS_PER_DAY, USECS_PER_HOUR, USECS_PER_MINUTE, USECS_PER_SEC};
static const char separators[] = {0, '-', 0, ' ', ':', ':'};

static _Noreturn void
overflow(void)
{
	ereport(ERROR, (errcode(ERRCODE_INTERVAL_FIELD_OVERFLOW), errmsg("interval field overflow"),
					td_errnumber(7453)));
}

static int
bounded_argument(FunctionCallInfo fcinfo, int index, int low, int high)
{
	int value = PG_GETARG_INT32(index);

	if (value < low || value > high)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument %d must be from %d to %d", index + 1, low, high)));
	return value;
}

static TdTimeField
first_argument(FunctionCallInfo fcinfo)
{
	return bounded_argument(fcinfo, 1, TD_FIELD_YEAR, TD_FIELD_SECOND);
}

static TdTimeField
last_argument(FunctionCallInfo fcinfo)
{
	TdTimeField first = first_argument(fcinfo);

	return bounded_argument(fcinfo, 2, first,
							first <= TD_FIELD_MONTH ? TD_FIELD_MONTH : TD_FIELD_SECOND);
}

/* Months or microseconds, whichever the field counts. */
static int64
total_of(const Interval *span, TdTimeField field)
{
	int64 total;

	if (field <= TD_FIELD_MONTH)
		return span->month;
	if (pg_mul_s64_overflow((int64) span->month * DAYS_PER_MONTH + span->day, USECS_PER_DAY,
							&total) ||
		pg_add_s64_overflow(total, span->time, &total) || total == PG_INT64_MIN)
		overflow();
	return total;
}

static Interval *
interval_of(int64 total, TdTimeField first)
{
	Interval *span = palloc0(sizeof(Interval));

	if (first <= TD_FIELD_MONTH)
		span->month = total;
	else
	{
		span->day = first == TD_FIELD_DAY ? total / USECS_PER_DAY : 0;
		span->time = total - span->day * USECS_PER_DAY;
	}
	return span;
}

bool
td_interval_read(const char *text, TdTimeField first, TdTimeField last, Interval *span)
{
	int64 total = 0;

	text += strspn(text, " ");

	bool negative = *text == '-';

	text += *text == '-' || *text == '+';
	for (int field = first; field <= (int) last; field++)
	{
		if (field > (int) first && *text++ != separators[field])
			return false;

		size_t digits = strspn(text, "0123456789");
		int64 value = strtoi64(text, NULL, 10);

		if (digits == 0 || digits > (field == TD_FIELD_SECOND ? TD_INTERVAL_MAX_DIGITS : 8) ||
			(field > (int) first && value >= unit_sizes[field - 1] / unit_sizes[field]))
			return false;
		total += value * unit_sizes[field];
		text += digits;
	}
	if (last == TD_FIELD_SECOND && *text == '.')
		for (int64 unit = USECS_PER_SEC / 10; *++text >= '0' && *text <= '9'; unit /= 10)
			total += (*text - '0') * unit;
	*span = *interval_of(negative ? -total : total, first);
	return text[strspn(text, " ")] == '\0';
}

Datum
td_interval_parse(PG_FUNCTION_ARGS)
{
	const char *string = text_to_cstring(PG_GETARG_TEXT_PP(0));
	Interval *span = palloc(sizeof(Interval));

	if (!td_interval_read(string, first_argument(fcinfo), last_argument(fcinfo), span))
		ereport(ERROR, (errcode(ERRCODE_INVALID_DATETIME_FORMAT),
						errmsg("invalid interval: \"%s\"", string), td_errnumber(6759)));
	PG_RETURN_INTERVAL_P(span);
}

/* (interval, first, last, precision, scale): drops what is finer, and checks the first field. */
Datum
td_interval_fit(PG_FUNCTION_ARGS)
{
	TdTimeField first = first_argument(fcinfo);
	TdTimeField last = last_argument(fcinfo);
	int64 limit = td_decimal_powers64[bounded_argument(fcinfo, 3, 1, TD_INTERVAL_MAX_DIGITS)];
	int64 step = last == TD_FIELD_SECOND
					 ? td_decimal_powers64[6 - bounded_argument(fcinfo, 4, 0, 6)]
					 : unit_sizes[last];
	int64 total = total_of(PG_GETARG_INTERVAL_P(0), first);

	if (total / unit_sizes[first] >= limit || total / unit_sizes[first] <= -limit)
		overflow();
	PG_RETURN_INTERVAL_P(interval_of(total - total % step, first));
}

/* The same arguments; the first field and its sign stand to the right of their room. */
Datum
td_interval_format(PG_FUNCTION_ARGS)
{
	TdTimeField first = first_argument(fcinfo);
	TdTimeField last = last_argument(fcinfo);
	int precision = bounded_argument(fcinfo, 3, 1, TD_INTERVAL_MAX_DIGITS);
	int scale = bounded_argument(fcinfo, 4, 0, 6);
	int64 total = total_of(PG_GETARG_INTERVAL_P(0), first);
	int64 rest = total < 0 ? -total : total;
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%*s", precision + 1,
					 psprintf("%s" INT64_FORMAT, total < 0 ? "-" : "", rest / unit_sizes[first]));
	for (int field = first + 1; field <= (int) last; field++)
		appendStringInfo(&text, "%c%02d", separators[field],
						 (int) (rest % unit_sizes[field - 1] / unit_sizes[field]));
	if (last == TD_FIELD_SECOND && scale > 0)
		appendStringInfo(&text, ".%0*d", scale,
						 (int) (rest % USECS_PER_SEC / td_decimal_powers64[6 - scale]));
	PG_RETURN_TEXT_P(cstring_to_text(text.data));
}

/* The whole interval in the unit of one field; only seconds have a fraction. */
Datum
td_interval_units(PG_FUNCTION_ARGS)
{
	TdTimeField field = first_argument(fcinfo);
	int64 total = total_of(PG_GETARG_INTERVAL_P(0), field);

	return field == TD_FIELD_SECOND ? td_decimal_from_int64(total, 6)
									: td_decimal_from_int64(total / unit_sizes[field], 0);
}

/* A timestamp in months or microseconds, without what is finer than the field. */
static int64
count_to(Timestamp moment, TdTimeField last)
{
	int year;
	int month;
	int day;

	td_date_split(DatumGetDateADT(DirectFunctionCall1(timestamp_date, TimestampGetDatum(moment))),
				  &year, &month, &day);
	if (last <= TD_FIELD_MONTH)
		return year * MONTHS_PER_YEAR + (last == TD_FIELD_MONTH ? month : 0);
	if (last == TD_FIELD_SECOND)
		return moment;
	return moment - (moment % unit_sizes[last] + unit_sizes[last]) % unit_sizes[last];
}

/* (a, b, last): Teradata cuts both to the last field before it subtracts. */
Datum
td_interval_difference(PG_FUNCTION_ARGS)
{
	TdTimeField last = bounded_argument(fcinfo, 2, TD_FIELD_YEAR, TD_FIELD_SECOND);

	PG_RETURN_INTERVAL_P(interval_of(
		count_to(PG_GETARG_TIMESTAMP(0), last) - count_to(PG_GETARG_TIMESTAMP(1), last), last));
}
