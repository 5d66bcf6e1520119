/*
 * Arithmetic on dates and timestamps as Teradata does it, and its names of time zones.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "src/base/errors.h"
#include "src/types/dates.h"

PG_FUNCTION_INFO_V1(td_date_to_integer);
PG_FUNCTION_INFO_V1(td_date_of_integer);
PG_FUNCTION_INFO_V1(td_date_add_months);
PG_FUNCTION_INFO_V1(td_date_oadd_months);
PG_FUNCTION_INFO_V1(td_date_add_interval);
PG_FUNCTION_INFO_V1(td_date_time_zone);

const char *const td_date_month_names[12] = {"January",	  "February", "March",	  "April",
											 "May",		  "June",	  "July",	  "August",
											 "September", "October",  "November", "December"};

static const char *const zone_names[][2] = {
	{"Africa Egypt", "Africa/Cairo"},
	{"Africa Morocco", "Africa/Casablanca"},
	{"America Alaska", "America/Anchorage"},
	{"America Aleutian", "America/Adak"},
	{"America Argentina", "America/Argentina/Buenos_Aires"},
	{"America Atlantic", "America/Halifax"},
	{"America Brazil", "America/Sao_Paulo"},
	{"America Central", "America/Chicago"},
	{"America Chile", "America/Santiago"},
	{"America Eastern", "America/New_York"},
	{"America Mexico", "America/Mexico_City"},
	{"America Mountain", "America/Denver"},
	{"America Newfoundland", "America/St_Johns"},
	{"America Pacific", "America/Los_Angeles"},
	{"Asia Israel", "Asia/Jerusalem"},
	{"Australia Central", "Australia/Adelaide"},
	{"Australia Eastern", "Australia/Sydney"},
	{"Australia Western", "Australia/Perth"},
	{"Europe Central", "Europe/Berlin"},
	{"Europe Eastern", "Europe/Athens"},
	{"Europe Moscow", "Europe/Moscow"},
	{"Europe Western", "Europe/London"},
	{"Pacific New Zealand", "Pacific/Auckland"},
};

int
td_date_days_in_month(int year, int month)
{
	return day_tab[isleap(year)][month - 1];
}

bool
td_date_is_valid(int year, int month, int day)
{
	return year >= 1 && year <= 9999 && month >= 1 && month <= MONTHS_PER_YEAR && day >= 1 &&
		   day <= td_date_days_in_month(year, month);
}

void
td_date_out_of_range(void)
{
	ereport(ERROR, (errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
					errmsg("date is outside the years 1 to 9999"), td_errnumber(2665)));
}

bool
td_date_from_integer(int32 integer, int *year, int *month, int *day)
{
	int64 digits = (int64) integer + 19000000;

	*year = digits / 10000;
	*month = digits / 100 % 100;
	*day = digits % 100;
	return td_date_is_valid(*year, *month, *day);
}

void
td_date_split(DateADT date, int *year, int *month, int *day)
{
	if (DATE_NOT_FINITE(date))
		td_date_out_of_range();
	j2date(date + POSTGRES_EPOCH_JDATE, year, month, day);
	if (*year < 1 || *year > 9999)
		td_date_out_of_range();
}

DateADT
td_date_make(int year, int month, int day)
{
	if (year < 1 || year > 9999)
		td_date_out_of_range();
	if (!td_date_is_valid(year, month, day))
		ereport(ERROR,
				(errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
				 errmsg("invalid date: %04d-%02d-%02d", year, month, day), td_errnumber(2665)));
	return date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
}

Datum
td_date_to_integer(PG_FUNCTION_ARGS)
{
	int year;
	int month;
	int day;

	td_date_split(PG_GETARG_DATEADT(0), &year, &month, &day);
	PG_RETURN_INT32((year - 1900) * 10000 + month * 100 + day);
}

Datum
td_date_of_integer(PG_FUNCTION_ARGS)
{
	int year;
	int month;
	int day;

	td_date_from_integer(PG_GETARG_INT32(0), &year, &month, &day);
	PG_RETURN_DATEADT(td_date_make(year, month, day));
}

/* What becomes of a day that the month arrived at does not have. */
typedef enum MonthEnd
{
	MONTH_END_FAILS,
	MONTH_END_CLAMPS,
	MONTH_END_STICKS /* as CLAMPS, and a month's last day stays the last */
} MonthEnd;

static DateADT
add_months(DateADT date, int32 months, MonthEnd rule)
{
	int year;
	int month;
	int day;

	td_date_split(date, &year, &month, &day);

	bool was_last = day == td_date_days_in_month(year, month);
	int64 total = (int64) year * MONTHS_PER_YEAR + month - 1 + months;

	if (total < MONTHS_PER_YEAR)
		td_date_out_of_range();
	year = total / MONTHS_PER_YEAR;
	month = total % MONTHS_PER_YEAR + 1;
	if (rule != MONTH_END_FAILS &&
		(day > td_date_days_in_month(year, month) || (was_last && rule == MONTH_END_STICKS)))
		day = td_date_days_in_month(year, month);
	return td_date_make(year, month, day);
}

Datum
td_date_add_months(PG_FUNCTION_ARGS)
{
	PG_RETURN_DATEADT(add_months(PG_GETARG_DATEADT(0), PG_GETARG_INT32(1), MONTH_END_CLAMPS));
}

Datum
td_date_oadd_months(PG_FUNCTION_ARGS)
{
	PG_RETURN_DATEADT(add_months(PG_GETARG_DATEADT(0), PG_GETARG_INT32(1), MONTH_END_STICKS));
}

Datum
td_date_add_interval(PG_FUNCTION_ARGS)
{
	PG_RETURN_DATEADT(
		add_months(PG_GETARG_DATEADT(0), PG_GETARG_INTERVAL_P(1)->month, MONTH_END_FAILS));
}

/* PostgreSQL's POSIX zones count hours to the west. */
const char *
td_date_zone_name(const char *zone)
{
	const char *offset = zone + (pg_strncasecmp(zone, "GMT", 3) == 0 ? 3 : 0);
	char *end;
	double minutes = fabs(strtod(offset, &end)) * MINS_PER_HOUR;

	for (size_t i = 0; i < lengthof(zone_names); i++)
		if (pg_strcasecmp(zone, zone_names[i][0]) == 0)
			return zone_names[i][1];
	if (end == offset || (*end != '\0' && *end != ':'))
		return zone;
	if (*end == ':')
		minutes += fabs(strtod(end + 1, NULL));
	if (!(minutes <= 14 * MINS_PER_HOUR))
		ereport(ERROR, (errcode(ERRCODE_INVALID_TIME_ZONE_DISPLACEMENT_VALUE),
						errmsg("invalid time zone: \"%s\"", zone), td_errnumber(7455)));

	const char *amount =
		psprintf("%02d:%02d", (int) minutes / MINS_PER_HOUR, (int) minutes % MINS_PER_HOUR);
	bool west = strchr(offset, '-') != NULL;

	return psprintf("<%c%s>%c%s", west ? '-' : '+', amount, west ? '+' : '-', amount);
}

Datum
td_date_time_zone(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(td_date_zone_name(text_to_cstring(PG_GETARG_TEXT_PP(0)))));
}
