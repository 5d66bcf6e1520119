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

PG_FUNCTION_INFO_V1(td_calendar_number);
PG_FUNCTION_INFO_V1(td_calendar_day);

typedef struct Day
{
	DateADT date;
	int year;
	int month;
	int day;
	int weekday; /* from 1, by the calendar */
	char calendar;
	char field[32];
} Day;

static int
days_after_sunday(DateADT date)
{
	return j2day(date + POSTGRES_EPOCH_JDATE);
}

static Day
read_arguments(FunctionCallInfo fcinfo)
{
	Day day = {.date = PG_GETARG_DATEADT(0), .calendar = PG_GETARG_CHAR(2)};

	text_to_cstring_buffer(PG_GETARG_TEXT_PP(1), day.field, sizeof(day.field));
	td_date_split(day.date, &day.year, &day.month, &day.day);
	if (day.calendar == 'i')
		day.weekday = (days_after_sunday(day.date) + WEEK_DAYS - 1) % WEEK_DAYS + 1;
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
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s is not supported in this calendar", day->field)));
}

static DateADT
iso_year_begin(int year)
{
	return isoweek2j(year, 1) - POSTGRES_EPOCH_JDATE;
}

static int
iso_number(const Day *day)
{
	int year = date2isoyear(day->year, day->month, day->day);

	if (asks(day, "week_of_year"))
		return date2isoweek(day->year, day->month, day->day);
	if (asks(day, "year_of_calendar"))
		return year;
	if (asks(day, "day_of_year"))
		return day->date - iso_year_begin(year) + 1;
	no_such_field(day);
}

/* The week that the day is in, counted from the first day of a month, quarter or year. */
static int
week_since(const Day *day, DateADT first)
{
	if (day->calendar == 'c')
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

	if (asks(day, "day_of_week"))
		return day->weekday;
	if (day->calendar == 'i')
		return iso_number(day);
	if (asks(day, "day_of_month"))
		return day->day;
	if (asks(day, "day_of_year"))
		return day->date - td_date_make(day->year, 1, 1) + 1;
	if (asks(day, "day_of_calendar"))
		return day->date - td_date_make(FIRST_YEAR, 1, 1) + 1;
	if (asks(day, "weekday_of_month"))
		return (day->day - 1) / WEEK_DAYS + 1;
	if (asks(day, "week_of_month"))
		return week_since(day, day->date - day->day + 1);
	if (asks(day, "week_of_quarter"))
		return week_since(day, td_date_make(day->year, first_month_of_quarter(day), 1));
	if (asks(day, "week_of_year"))
		return week_since(day, td_date_make(day->year, 1, 1));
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

static DateADT
month_end(int year, int month)
{
	return td_date_make(year, month, td_date_days_in_month(year, month));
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
	if (day->calendar == 'i' && (asks(day, "year_begin") || asks(day, "year_end")))
		return iso_year_begin(date2isoyear(day->year, day->month, day->day) +
							  asks(day, "year_end")) -
			   asks(day, "year_end");
	if (day->calendar == 'i')
		no_such_field(day);
	if (asks(day, "month_begin"))
		return day->date - day->day + 1;
	if (asks(day, "month_end"))
		return month_end(day->year, day->month);
	if (asks(day, "quarter_begin"))
		return td_date_make(day->year, first_month_of_quarter(day), 1);
	if (asks(day, "quarter_end"))
		return month_end(day->year, first_month_of_quarter(day) + 2);
	if (asks(day, "year_begin"))
		return td_date_make(day->year, 1, 1);
	if (asks(day, "year_end"))
		return month_end(day->year, MONTHS_PER_YEAR);
	no_such_field(day);
}

Datum
td_calendar_day(PG_FUNCTION_ARGS)
{
	Day day = read_arguments(fcinfo);

	PG_RETURN_DATEADT(calendar_day(&day));
}
