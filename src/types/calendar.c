/*
 * The calendar functions, under Teradata's three calendars: 't' (weeks start on Sunday, and the
 * days before a year's first Sunday are week 0), 'i' (ISO 8601) and 'c' (COMPATIBLE, where weeks
 * start on the weekday of 1 January).
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "src/types/dates.h"

#define FIRST_YEAR 1900
#define WEEK_DAYS 7
#define ISO_THURSDAY 4

PG_FUNCTION_INFO_V1(td_calendar_number);
PG_FUNCTION_INFO_V1(td_calendar_day);

typedef struct Day
{
	DateADT date;
	int year; /* in ISO, the year and month of the week's Thursday */
	int month;
	int weekday; /* from 1, by the calendar */
	char calendar;
	char field[32];
} Day;

static int
days_after_sunday(DateADT date)
{
	return j2day(date + POSTGRES_EPOCH_JDATE);
}

static int
days_after_monday(DateADT date)
{
	return (days_after_sunday(date) + WEEK_DAYS - 1) % WEEK_DAYS;
}

static Day
read_arguments(FunctionCallInfo fcinfo)
{
	Day day = {.date = PG_GETARG_DATEADT(0), .calendar = PG_GETARG_CHAR(2)};
	int day_of_month;

	text_to_cstring_buffer(PG_GETARG_TEXT_PP(1), day.field, sizeof(day.field));
	td_date_split(day.date, &day.year, &day.month, &day_of_month);
	if (day.calendar == 'i')
	{
		day.weekday = days_after_monday(day.date) + 1;
		td_date_split(day.date - day.weekday + ISO_THURSDAY, &day.year, &day.month, &day_of_month);
	}
	else if (day.calendar == 'c')
		day.weekday = (day.date - td_date_make(day.year, 1, 1)) % WEEK_DAYS + 1;
	else
		day.weekday = days_after_sunday(day.date) + 1;
	return day;
}

static bool
asks(const Day *day, const char *field)
{
	return strcmp(day->field, field) == 0;
}

static _Noreturn void
no_such_field(const Day *day)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" is no day or field of the calendar", day->field)));
}

/* An ISO month is made of the weeks whose Thursday it has. */
static DateADT
month_begin(const Day *day, int year, int month)
{
	DateADT first = td_date_make(year, month, 1);
	DateADT fourth = first + ISO_THURSDAY - 1;

	return day->calendar == 'i' ? fourth - days_after_monday(fourth) : first;
}

static DateADT
month_end(const Day *day, int month)
{
	DateADT last = td_date_make(day->year, month, td_date_days_in_month(day->year, month));
	DateADT next_fourth = last + ISO_THURSDAY;

	return day->calendar == 'i' ? next_fourth - days_after_monday(next_fourth) - 1 : last;
}

/* The week that the day is in, counted from the first day of a month, quarter or year. */
static int
week_since(const Day *day, DateADT first)
{
	if (day->calendar != 't')
		return (day->date - first) / WEEK_DAYS + 1;
	return (day->date - first + 1 - day->weekday + WEEK_DAYS) / WEEK_DAYS;
}

static int
first_month_of_quarter(const Day *day)
{
	return (day->month - 1) / 3 * 3 + 1;
}

static int
calendar_number(const Day *day)
{
	int quarter = (day->month - 1) / 3 + 1;
	DateADT month_first = month_begin(day, day->year, day->month);

	if (asks(day, "day_of_week"))
		return day->weekday;

	if (asks(day, "day_of_month"))
		return day->date - month_first + 1;
	if (asks(day, "day_of_year"))
		return day->date - month_begin(day, day->year, 1) + 1;
	if (asks(day, "day_of_calendar"))
		return day->date - td_date_make(FIRST_YEAR, 1, 1) + 1;
	if (asks(day, "weekday_of_month"))
		return (day->date - month_first) / WEEK_DAYS + 1;
	if (asks(day, "week_of_month"))
		return week_since(day, month_first);
	if (asks(day, "week_of_quarter"))
		return week_since(day, month_begin(day, day->year, first_month_of_quarter(day)));
	if (asks(day, "week_of_year"))
		return week_since(day, month_begin(day, day->year, 1));
	if (asks(day, "week_of_calendar"))
		return week_since(day, td_date_make(FIRST_YEAR, 1, 1));
	if (asks(day, "month_of_quarter"))
		return (day->month - 1) % 3 + 1;
	if (asks(day, "month_of_year"))
		return day->month;
	if (asks(day, "month_of_calendar"))
		return (day->year - FIRST_YEAR) * MONTHS_PER_YEAR + day->month;
	if (asks(day, "quarter_of_year"))
		return quarter;
	if (asks(day, "quarter_of_calendar"))
		return (day->year - FIRST_YEAR) * 4 + quarter;
	if (asks(day, "year_of_calendar"))
		return day->year;
	no_such_field(day);
}

Datum
td_calendar_number(PG_FUNCTION_ARGS)
{
	Day day = read_arguments(fcinfo);

	PG_RETURN_INT32(calendar_number(&day));
}

/* A weekday's name gives the last such day on or before the date. */
static DateADT
calendar_day(const Day *day)
{
	for (int weekday = 0; weekday < WEEK_DAYS; weekday++)
		if (pg_strcasecmp(day->field, days[weekday]) == 0)
			return day->date - (days_after_sunday(day->date) - weekday + WEEK_DAYS) % WEEK_DAYS;
	if (asks(day, "day"))
		return day->date;
	if (asks(day, "week_begin") || asks(day, "week_end"))
		return day->date - day->weekday + (asks(day, "week_end") ? WEEK_DAYS : 1);

	if (asks(day, "month_begin"))
		return month_begin(day, day->year, day->month);
	if (asks(day, "month_end"))
		return month_end(day, day->month);
	if (asks(day, "quarter_begin"))
		return month_begin(day, day->year, first_month_of_quarter(day));
	if (asks(day, "quarter_end"))
		return month_end(day, first_month_of_quarter(day) + 2);
	if (asks(day, "year_begin"))
		return month_begin(day, day->year, 1);
	if (asks(day, "year_end"))
		return month_end(day, MONTHS_PER_YEAR);
	no_such_field(day);
}

Datum
td_calendar_day(PG_FUNCTION_ARGS)
{
	Day day = read_arguments(fcinfo);

	PG_RETURN_DATEADT(calendar_day(&day));
}
