/*
 * FORMAT pictures of dates, times and timestamps.
 */
#include "postgres.h"

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "src/base/errors.h"
#include "src/types/dates.h"
#include "src/types/format.h"

#define MAX_ELEMENTS 64
#define LONGEST_NAME 9

PG_FUNCTION_INFO_V1(td_format_date);
PG_FUNCTION_INFO_V1(td_format_time);
PG_FUNCTION_INFO_V1(td_format_timetz);
PG_FUNCTION_INFO_V1(td_format_timestamp);
PG_FUNCTION_INFO_V1(td_format_timestamptz);
PG_FUNCTION_INFO_V1(td_format_parse_date);
PG_FUNCTION_INFO_V1(td_format_parse_time);
PG_FUNCTION_INFO_V1(td_format_parse_timetz);
PG_FUNCTION_INFO_V1(td_format_parse_timestamp);
PG_FUNCTION_INFO_V1(td_format_parse_timestamptz);

typedef enum Field
{
	FIELD_LITERAL,
	FIELD_YEAR,
	FIELD_MONTH,
	FIELD_DAY,
	FIELD_DAY_OF_YEAR,
	FIELD_HOUR,
	FIELD_MINUTE,
	FIELD_SECOND,
	FIELD_FRACTION,
	FIELD_MONTH_NAME,
	FIELD_WEEKDAY,
	FIELD_MERIDIEM,
	FIELD_ZONE
} Field;

typedef struct Element
{
	Field field;
	int width;
	char literal;
} Element;

typedef struct Picture
{
	Element elements[MAX_ELEMENTS];
	int count;
	bool twelve_hours;
} Picture;

/* A spelling comes before any that it starts with. */
static const struct
{
	const char *spelling;
	Element element;
} spellings[] = {
	{"YYYY", {FIELD_YEAR, 4}},
	{"Y4", {FIELD_YEAR, 4}},
	{"Y(4)", {FIELD_YEAR, 4}},
	{"Y(2)", {FIELD_YEAR, 2}},
	{"YY", {FIELD_YEAR, 2}},
	{"MMMM", {FIELD_MONTH_NAME, LONGEST_NAME}},
	{"M4", {FIELD_MONTH_NAME, LONGEST_NAME}},
	{"M(4)", {FIELD_MONTH_NAME, LONGEST_NAME}},
	{"MMM", {FIELD_MONTH_NAME, 3}},
	{"M3", {FIELD_MONTH_NAME, 3}},
	{"M(3)", {FIELD_MONTH_NAME, 3}},
	{"M(2)", {FIELD_MONTH, 2}},
	{"MM", {FIELD_MONTH, 2}},
	{"DDD", {FIELD_DAY_OF_YEAR, 3}},
	{"D3", {FIELD_DAY_OF_YEAR, 3}},
	{"D(3)", {FIELD_DAY_OF_YEAR, 3}},
	{"D(2)", {FIELD_DAY, 2}},
	{"DD", {FIELD_DAY, 2}},
	{"EEEE", {FIELD_WEEKDAY, LONGEST_NAME}},
	{"E4", {FIELD_WEEKDAY, LONGEST_NAME}},
	{"EEE", {FIELD_WEEKDAY, 3}},
	{"E3", {FIELD_WEEKDAY, 3}},
	{"HH", {FIELD_HOUR, 2}},
	{"MI", {FIELD_MINUTE, 2}},
	{"S(F)", {FIELD_FRACTION, 6}},
	{"SS", {FIELD_SECOND, 2}},
	{"T", {FIELD_MERIDIEM, 2}},
	{"Z", {FIELD_ZONE, 6}},
	{"B", {FIELD_LITERAL, 1, ' '}},
	{"D", {FIELD_LITERAL, 1, '.'}},
	{"H", {FIELD_LITERAL, 1, 'h'}},
	{"M", {FIELD_LITERAL, 1, 'm'}},
	{"S", {FIELD_LITERAL, 1, 's'}},
};

static const int powers_of_ten[] = {1, 10, 100, 1000, 10000, 100000, 1000000};

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool
is_separator(char c)
{
	return c != '\0' && !is_digit(c) && pg_ascii_toupper(c) == pg_ascii_tolower(c);
}

/* Returns how many characters the element takes, or 0. */
static int
read_element(const char *at, bool after_seconds, Element *element)
{
	if (pg_ascii_toupper(at[0]) == 'S' && at[1] == '(' && at[2] >= '0' && at[2] <= '6' &&
		at[3] == ')')
	{
		*element = (Element){FIELD_FRACTION, at[2] - '0'};
		return 4;
	}
	if (after_seconds && strspn(at, "sS") > 1)
	{
		*element = (Element){FIELD_FRACTION, Min((int) strspn(at, "sS"), 6)};
		return element->width;
	}
	*element = (Element){FIELD_LITERAL, 1, *at};
	if (is_separator(*at))
		return 1;
	for (size_t i = 0; i < lengthof(spellings); i++)
		if ((char) pg_ascii_toupper(*at) == spellings[i].spelling[0] &&
			pg_strncasecmp(at, spellings[i].spelling, strlen(spellings[i].spelling)) == 0)
		{
			*element = spellings[i].element;
			return strlen(spellings[i].spelling);
		}
	return 0;
}

/* In the old pictures 99/99/99, 9999-99-99 and 99:99:99, the place of a digit gives its field. */
static const char *
spell_out_nines(const char *source)
{
	const char *fields = strchr(source, ':') != NULL ? "HHMISS" : "YYYYMMDD";
	int left = strlen(fields);
	char *spelled = pstrdup(source);

	for (int i = strlen(spelled) - 1; i >= 0 && left > 0; i--)
		if (spelled[i] == '9')
			spelled[i] = fields[--left];
	return spelled;
}

static bool
read_picture(const char *source, Picture *picture)
{
	bool after_seconds = false;
	bool has_field = false;

	picture->count = 0;
	picture->twelve_hours = false;
	for (source = source[0] == '9' ? spell_out_nines(source) : source; *source != '\0';)
	{
		if (picture->count == MAX_ELEMENTS)
			return false;

		Element *element = &picture->elements[picture->count++];
		int length = read_element(source, after_seconds, element);

		if (length == 0)
			return false;
		source += length;
		after_seconds |= element->field == FIELD_SECOND;
		has_field |= element->field != FIELD_LITERAL;
		picture->twelve_hours |= element->field == FIELD_MERIDIEM;
	}
	return has_field;
}

bool
td_format_is_datetime_picture(const char *picture)
{
	Picture parsed;

	return read_picture(picture, &parsed);
}

static void
need_picture(const char *source, Picture *picture)
{
	if (!read_picture(source, picture))
		td_format_invalid_picture(source);
}

int
td_format_datetime_width(const char *picture)
{
	Picture parsed;
	int width = 0;

	need_picture(picture, &parsed);
	for (int i = 0; i < parsed.count; i++)
		width += parsed.elements[i].width;
	return width;
}

static int
field_number(const TdDatetime *value, const Element *element, bool twelve_hours)
{
	switch (element->field)
	{
		case FIELD_YEAR:
			return element->width == 2 ? value->year % 100 : value->year;
		case FIELD_MONTH:
			return value->month;
		case FIELD_DAY:
			return value->day;
		case FIELD_DAY_OF_YEAR:
			return date2j(value->year, value->month, value->day) - date2j(value->year, 1, 1) + 1;
		case FIELD_HOUR:
			return twelve_hours ? (value->hour + 11) % 12 + 1 : value->hour;
		case FIELD_MINUTE:
			return value->minute;
		case FIELD_SECOND:
			return value->second;
		default:
			return value->microsecond / powers_of_ten[6 - element->width];
	}
}

static text *
write_picture(const TdDatetime *value, const Picture *picture)
{
	char out[MAX_ELEMENTS * (LONGEST_NAME + 2)];
	char *at = out;

	for (int i = 0; i < picture->count; i++)
	{
		const Element *element = &picture->elements[i];

		if (element->field == FIELD_LITERAL)
			*at++ = element->literal;
		else if (element->field == FIELD_MONTH_NAME)
			at += sprintf(at, "%.*s", element->width, td_date_month_names[value->month - 1]);
		else if (element->field == FIELD_WEEKDAY)
			at += sprintf(at, "%.*s", element->width,
						  days[j2day(date2j(value->year, value->month, value->day))]);
		else if (element->field == FIELD_MERIDIEM)
			at += sprintf(at, "%s", value->hour < 12 ? "AM" : "PM");
		else if (element->field == FIELD_ZONE)
			at += sprintf(at, "%c%02d:%02d", value->zone < 0 ? '-' : '+',
						  abs(value->zone) / SECS_PER_HOUR,
						  abs(value->zone) / SECS_PER_MINUTE % MINS_PER_HOUR);
		else if (element->width > 0)
			at = pg_ultostr_zeropad(at, field_number(value, element, picture->twelve_hours),
									element->width);
	}
	return cstring_to_text_with_len(out, at - out);
}

char *
td_format_datetime(const TdDatetime *value, const char *picture)
{
	Picture parsed;

	need_picture(picture, &parsed);
	return text_to_cstring(write_picture(value, &parsed));
}

static bool
take_number(const char **at, int width, int *number)
{
	*number = 0;
	for (int i = 0; i < width; i++, (*at)++)
	{
		if (!is_digit(**at))
			return false;
		*number = *number * 10 + **at - '0';
	}
	return true;
}

/* The index of the name that comes next, or -1. */
static int
take_name(const char **at, const char *const *names, int count, int width)
{
	for (int i = 0; i < count; i++)
	{
		size_t length = strnlen(names[i], width);

		if (pg_strncasecmp(*at, names[i], length) == 0)
		{
			*at += length;
			return i;
		}
	}
	return -1;
}

static void
take_fraction(const char **at, TdDatetime *value)
{
	for (int place = 5; is_digit(**at); place--, (*at)++)
		if (place >= 0)
			value->microsecond += (**at - '0') * powers_of_ten[place];
}

/* A zone is optional wherever it may come. */
static bool
take_zone(const char **at, TdDatetime *value)
{
	char sign = **at;
	int hours;
	int minutes = 0;

	if (sign != '+' && sign != '-' && sign != 'Z')
		return true;
	(*at)++;
	value->has_zone = true;
	if (sign == 'Z')
		return true;
	if (!take_number(at, 2, &hours) || hours > 14)
		return false;
	*at += **at == ':';
	if (is_digit(**at) && (!take_number(at, 2, &minutes) || minutes >= MINS_PER_HOUR))
		return false;
	value->zone = (sign == '-' ? -1 : 1) * (hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE);
	return true;
}

/* What a picture has read beside the fields of the value. */
typedef struct Extras
{
	int day_of_year;
	int meridiem;
} Extras;

static bool
take_element(const char **at, const Element *element, TdDatetime *value, Extras *extras)
{
	static const char *const meridiems[] = {"AM", "PM"};
	int *const numbers[] = {
		[FIELD_YEAR] = &value->year,	[FIELD_MONTH] = &value->month,
		[FIELD_DAY] = &value->day,		[FIELD_DAY_OF_YEAR] = &extras->day_of_year,
		[FIELD_HOUR] = &value->hour,	[FIELD_MINUTE] = &value->minute,
		[FIELD_SECOND] = &value->second};

	switch (element->field)
	{
		case FIELD_LITERAL:
			if (is_separator(element->literal) ? !is_separator(**at)
											   : (char) pg_ascii_tolower(**at) != element->literal)
				return false;
			(*at)++;
			return true;
		case FIELD_FRACTION:
			take_fraction(at, value);
			return true;
		case FIELD_MONTH_NAME:
			return (value->month = 1 + take_name(at, td_date_month_names, MONTHS_PER_YEAR,
												 element->width)) > 0;
		case FIELD_WEEKDAY:
			return take_name(at, days, 7, element->width) >= 0;
		case FIELD_MERIDIEM:
			return (extras->meridiem = take_name(at, meridiems, 2, 2)) >= 0;
		case FIELD_ZONE:
			return take_zone(at, value);
		default:
			if (!take_number(at, element->width, numbers[element->field]))
				return false;

			/* Teradata's default century break puts every two-digit year in the 1900s. */
			value->year += element->field == FIELD_YEAR && element->width == 2 ? 1900 : 0;
			return true;
	}
}

static bool
is_valid(const TdDatetime *value)
{
	return td_date_is_valid(value->year, value->month, value->day) && value->hour < HOURS_PER_DAY &&
		   value->minute < MINS_PER_HOUR && value->second < SECS_PER_MINUTE;
}

static bool
at_end(const char *at)
{
	return at[strspn(at, " ")] == '\0';
}

static bool
read_by_picture(const char *at, const Picture *picture, TdDatetime *value)
{
	Extras extras = {-1, -1};

	for (int i = 0; i < picture->count; i++)
	{
		const Element *element = &picture->elements[i];

		/* The fraction may be missing, and its point with it. */
		if (element->literal == '.' && *at != '.' && i + 1 < picture->count &&
			element[1].field == FIELD_FRACTION)
			continue;
		if (!take_element(&at, element, value, &extras))
			return false;
	}
	if (extras.meridiem >= 0 && (value->hour < 1 || value->hour > 12))
		return false;
	if (extras.meridiem >= 0)
		value->hour = value->hour % 12 + 12 * extras.meridiem;
	if (extras.day_of_year == 0 || extras.day_of_year > 365 + isleap(value->year))
		return false;
	if (extras.day_of_year > 0)
		j2date(date2j(value->year, 1, 1) + extras.day_of_year - 1, &value->year, &value->month,
			   &value->day);
	return at_end(at) && is_valid(value);
}

static bool
take_after(const char **at, const char *separators, int *number)
{
	if (**at == '\0' || strchr(separators, **at) == NULL)
		return false;
	(*at)++;
	return take_number(at, 2, number);
}

static bool
read_iso(const char *at, bool has_date, TdDatetime *value)
{
	if (has_date)
	{
		if (!take_number(&at, 4, &value->year) || !take_after(&at, "-/", &value->month) ||
			!take_after(&at, "-/", &value->day))
			return false;
		if (at_end(at))
			return is_valid(value);
		if (*at != ' ' && *at != 'T')
			return false;
		at++;
	}
	if (!take_number(&at, 2, &value->hour) || !take_after(&at, ":", &value->minute) ||
		(*at == ':' && !take_after(&at, ":", &value->second)))
		return false;
	if (*at == '.')
	{
		at++;
		take_fraction(&at, value);
	}
	at += strspn(at, " ");
	return take_zone(&at, value) && at_end(at) && is_valid(value);
}

static bool
read_text(const char *text, const Picture *picture, bool iso_too, bool has_date, TdDatetime *value)
{
	static const TdDatetime unread = {.year = 1900, .month = 1, .day = 1};

	text += strspn(text, " ");
	*value = unread;
	if (picture != NULL && read_by_picture(text, picture, value))
		return true;
	*value = unread;
	return iso_too && read_iso(text, has_date, value);
}

bool
td_format_read_datetime(const char *text, const char *picture, bool iso_too, bool has_date,
						TdDatetime *value)
{
	Picture parsed;

	if (picture != NULL)
		need_picture(picture, &parsed);
	return read_text(text, picture != NULL ? &parsed : NULL, iso_too, has_date, value);
}

/* The picture in the second argument, which is read once for as long as it stays the same. */
static const Picture *
picture_argument(FunctionCallInfo fcinfo)
{
	struct
	{
		Picture picture;
		char source[4 * MAX_ELEMENTS + 1];
	} *cache = fcinfo->flinfo->fn_extra;
	char source[sizeof(cache->source) + 1];

	text_to_cstring_buffer(PG_GETARG_TEXT_PP(1), source, sizeof(source));
	if (cache == NULL)
		cache = fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(*cache));
	if (source[0] == '\0' || strcmp(source, cache->source) != 0)
	{
		cache->source[0] = '\0';
		need_picture(source, &cache->picture);
		strlcpy(cache->source, source, sizeof(cache->source));
	}
	return &cache->picture;
}

static Datum
format_moment(FunctionCallInfo fcinfo, Timestamp local, int zone)
{
	struct pg_tm tm;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(local) || timestamp2tm(local, NULL, &tm, &fraction, NULL, NULL) != 0 ||
		!td_date_is_valid(tm.tm_year, tm.tm_mon, tm.tm_mday))
		td_date_out_of_range();

	TdDatetime value = {tm.tm_year, tm.tm_mon, tm.tm_mday, tm.tm_hour, tm.tm_min,
						tm.tm_sec,	fraction,  true,	   zone};

	PG_RETURN_TEXT_P(write_picture(&value, picture_argument(fcinfo)));
}

Datum
td_format_date(PG_FUNCTION_ARGS)
{
	return format_moment(
		fcinfo, DatumGetTimestamp(DirectFunctionCall1(date_timestamp, PG_GETARG_DATUM(0))), 0);
}

Datum
td_format_time(PG_FUNCTION_ARGS)
{
	return format_moment(fcinfo, PG_GETARG_TIMEADT(0), 0);
}

Datum
td_format_timetz(PG_FUNCTION_ARGS)
{
	return format_moment(fcinfo, PG_GETARG_TIMETZADT_P(0)->time, -PG_GETARG_TIMETZADT_P(0)->zone);
}

Datum
td_format_timestamp(PG_FUNCTION_ARGS)
{
	return format_moment(fcinfo, PG_GETARG_TIMESTAMP(0), 0);
}

/* In the zone of a third argument, or else the session's. */
Datum
td_format_timestamptz(PG_FUNCTION_ARGS)
{
	Timestamp local = DatumGetTimestamp(
		PG_NARGS() > 2
			? DirectFunctionCall2(timestamptz_zone, PG_GETARG_DATUM(2), PG_GETARG_DATUM(0))
			: DirectFunctionCall1(timestamptz_timestamp, PG_GETARG_DATUM(0)));

	return format_moment(fcinfo, local, (local - PG_GETARG_TIMESTAMPTZ(0)) / USECS_PER_SEC);
}

/* The arguments are text, picture, iso_too and null_on_error; sets isnull for the last. */
static Timestamp
parse_arguments(FunctionCallInfo fcinfo, bool has_date, bool has_clock, TdDatetime *value)
{
	const char *string = text_to_cstring(PG_GETARG_TEXT_PP(0));

	fcinfo->isnull =
		!read_text(string, picture_argument(fcinfo), PG_GETARG_BOOL(2), has_date, value);
	if (fcinfo->isnull && !PG_GETARG_BOOL(3))
		ereport(ERROR, (errcode(ERRCODE_INVALID_DATETIME_FORMAT),
						errmsg("invalid %s: \"%s\"",
							   !has_clock ? "date"
							   : has_date ? "timestamp"
										  : "time",
							   string),
						td_errnumber(td_format_error_number(has_date, has_clock))));
	if (fcinfo->isnull)
		*value = (TdDatetime){.year = 2000, .month = 1, .day = 1};

	int64 days_since_epoch =
		has_date ? date2j(value->year, value->month, value->day) - POSTGRES_EPOCH_JDATE : 0;

	return days_since_epoch * USECS_PER_DAY + value->hour * USECS_PER_HOUR +
		   value->minute * USECS_PER_MINUTE + value->second * USECS_PER_SEC + value->microsecond;
}

Datum
td_format_parse_date(PG_FUNCTION_ARGS)
{
	TdDatetime value;

	parse_arguments(fcinfo, true, false, &value);
	PG_RETURN_DATEADT(date2j(value.year, value.month, value.day) - POSTGRES_EPOCH_JDATE);
}

Datum
td_format_parse_time(PG_FUNCTION_ARGS)
{
	TdDatetime value;

	PG_RETURN_TIMEADT(parse_arguments(fcinfo, false, true, &value));
}

Datum
td_format_parse_timetz(PG_FUNCTION_ARGS)
{
	TdDatetime value;
	TimeTzADT *result = palloc(sizeof(TimeTzADT));

	result->time = parse_arguments(fcinfo, false, true, &value);
	result->zone = -value.zone;
	return value.has_zone ? TimeTzADTPGetDatum(result)
						  : DirectFunctionCall1(time_timetz, TimeADTGetDatum(result->time));
}

/* Text with a zone is moved to the session's. */
Datum
td_format_parse_timestamp(PG_FUNCTION_ARGS)
{
	TdDatetime value;
	Timestamp local = parse_arguments(fcinfo, true, true, &value);

	if (!value.has_zone)
		PG_RETURN_TIMESTAMP(local);
	return DirectFunctionCall1(timestamptz_timestamp,
							   TimestampTzGetDatum(local - value.zone * USECS_PER_SEC));
}

Datum
td_format_parse_timestamptz(PG_FUNCTION_ARGS)
{
	TdDatetime value;
	Timestamp local = parse_arguments(fcinfo, true, true, &value);

	if (!value.has_zone)
		return DirectFunctionCall1(timestamp_timestamptz, TimestampGetDatum(local));
	PG_RETURN_TIMESTAMPTZ(local - value.zone * USECS_PER_SEC);
}
