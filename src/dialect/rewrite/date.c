/*
 * Built-in functions of dates and times, the calendar functions included.
 */
#include "postgres.h"

#include "src/dialect/rewrite/function.h"

static TdValue
extract_field(TdCall *call, const char *field, TdValue value)
{
	static const char *const fields[] = {"year",   "month",	 "day",			  "hour",
										 "minute", "second", "timezone_hour", "timezone_minute"};
	size_t index = 0;

	while (index < lengthof(fields) && (field == NULL || strcmp(field, fields[index]) != 0))
		index++;
	if (index == lengthof(fields))
		td_rewrite_error(
			call->translator, call->location, ERRCODE_SYNTAX_ERROR, 3706,
			"EXTRACT takes YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, TIMEZONE_HOUR or TIMEZONE_MINUTE");

	if (value.type.kind == TD_TYPE_INTERVAL && value.type.first == TD_FIELD_MONTH &&
		index == TD_FIELD_MONTH)
		return td_cast_to(call->translator, value, TD_TYPE_INTEGER, call->location);
	if ((td_type_is_string(&value.type) || td_type_is_number(&value.type)) &&
		index >= TD_FIELD_HOUR)
		value = td_cast_to(call->translator, value,
						   value.literal != NULL && strchr(value.literal, '-') != NULL
							   ? TD_TYPE_TIMESTAMP
							   : TD_TYPE_TIME,
						   call->location);
	if (value.type.kind != TD_TYPE_INTERVAL || index > TD_FIELD_SECOND)
		value = td_cast_to_datetime(call->translator, value, call->location);
	if (value.type.kind == TD_TYPE_DATE && index >= TD_FIELD_HOUR)
		value = td_cast_to(call->translator, value, TD_TYPE_TIMESTAMP, call->location);
	else if (value.type.kind == TD_TYPE_TIME && index < TD_FIELD_HOUR)
		value = td_cast_to(call->translator, value, TD_TYPE_DATE, call->location);
	if (index > TD_FIELD_SECOND && value.zone != NULL)
		value = td_value(value.type, "pg_catalog.timezone(%s, %s::time with time zone)", value.zone,
						 value.sql);
	else if (index > TD_FIELD_SECOND && !value.type.with_zone)
		value.sql = psprintf("%s::%s with time zone", value.sql, td_type_base_sql(&value.type));
	else
		value = td_cast_to_wall_clock(value);

	TdType type = index == TD_FIELD_SECOND ? td_type_decimal(8, value.type.scale)
										   : td_type_make(TD_TYPE_INTEGER);

	return td_value_exact(td_value(type, "EXTRACT(%s FROM %s)", field, value.sql));
}

static TdValue
extract(TdCall *call)
{
	return extract_field(call, td_call_arg(call, 0).literal, td_call_arg(call, 1));
}

static TdValue
named_field(TdCall *call)
{
	return extract_field(call, call->builtin->template, td_call_arg(call, 0));
}

/* Without an argument, or with the precision of the seconds; TIME alone has no zone. */
static TdValue
now(TdCall *call)
{
	TdType type = td_type_make(call->builtin->result == 'z' ? TD_TYPE_TIMESTAMP : TD_TYPE_TIME);
	const TdExpr *digits = call->args != NIL ? linitial(call->expr->args) : NULL;

	type.with_zone = strcmp(call->builtin->name, "time") != 0;

	TdValue value = td_value(type, "pg_catalog.statement_timestamp()::%s", td_type_base_sql(&type));

	type.scale = type.kind == TD_TYPE_TIME ? 0 : 6;
	if (digits != NULL)
		type.scale = digits->kind == TD_EXPR_LITERAL && digits->type.kind == TD_TYPE_BYTEINT
						 ? strtol(digits->text, NULL, 10)
						 : -1;
	if (type.scale < 0 || type.scale > 6)
		td_rewrite_error(call->translator, call->location, ERRCODE_SYNTAX_ERROR, 3706,
						 "precision of seconds must be from 0 to 6");
	return td_cast(call->translator, value, type, TD_CAST_IMPLICIT, call->location);
}

/* PostgreSQL keeps no zone with an instant, so the zone travels beside the value. */
static TdValue
at_time_zone(TdCall *call)
{
	TdValue value = td_call_arg(call, 0);
	TdType type = value.type;

	type.with_zone = true;
	if (type.kind == TD_TYPE_DATE)
		type = (TdType){.kind = TD_TYPE_TIMESTAMP, .with_zone = true};
	value = td_cast(call->translator, value, type, TD_CAST_IMPLICIT, call->location);
	value.zone = value.literal = NULL;
	if (list_length(call->args) == 1)
		return value;

	TdValue zone = td_call_arg(call, 1);

	if (zone.type.kind == TD_TYPE_INTERVAL)
		value.zone = psprintf("tdext.time_zone(%s)", zone.sql);
	else if (td_type_is_number(&zone.type))
		value.zone = psprintf("tdext.time_zone(%s * '1 hour'::interval)", zone.sql);
	else
		value.zone =
			psprintf("tdext.time_zone(%s)",
					 td_value_text(td_cast_to_string(call->translator, zone, call->location)));
	return value;
}

/* "Today" in another zone: DATE AT 'Europe Central' starts from now, not from midnight. */
static TdValue
at_time_zone_of_operand(TdCall *call)
{
	TdValue *value = linitial(call->args);

	if (!td_rewrite_same(value->sql, "CURRENT_DATE"))
		return at_time_zone(call);
	*value = td_value((TdType){.kind = TD_TYPE_TIMESTAMP, .with_zone = true, .scale = 6},
					  "pg_catalog.statement_timestamp()");
	return td_cast_to(call->translator, at_time_zone(call), TD_TYPE_DATE, call->location);
}

/* The second argument may name a calendar; the template names the field. */
static TdValue
by_calendar(TdCall *call)
{
	const char *calendar = list_length(call->args) > 1 ? td_call_arg(call, 1).literal : NULL;
	TdValue date = td_call_arg(call, 0);

	if (list_length(call->args) > 1 && calendar == NULL &&
		((TdExpr *) lsecond(call->expr->args))->kind != TD_EXPR_NULL)
		td_translate_unsupported(call->translator, call->location,
								 "a calendar that is not a literal");
	if (calendar == NULL)
		calendar = "teradata";
	if (pg_strcasecmp(calendar, "teradata") != 0 && pg_strcasecmp(calendar, "iso") != 0 &&
		pg_strcasecmp(calendar, "compatible") != 0)
		td_rewrite_error(call->translator, call->location, ERRCODE_INVALID_PARAMETER_VALUE, 9731,
						 "calendar \"%s\" does not exist", calendar);

	TdValue value = td_value_of(call->builtin->result == 'd' ? TD_TYPE_DATE : TD_TYPE_INTEGER,
								"tdext.calendar_%s(%s, '%s', '%c')",
								call->builtin->result == 'd' ? "day" : "number", date.sql,
								call->builtin->template, pg_ascii_tolower(calendar[0]));

	value.exact = true;
	return value;
}

/* A number counts seconds since 1970. */
static TdValue
to_timestamp(TdCall *call)
{
	TdValue *value = linitial(call->args);

	if (!td_type_is_number(&value->type))
		return td_cast_to(call->translator, *value, TD_TYPE_TIMESTAMP, call->location);
	*value = td_cast_to(call->translator, *value, TD_TYPE_FLOAT, call->location);
	return td_call_apply(call);
}

static TdValue
to_interval(TdCall *call)
{
	TdType type = td_type_make(TD_TYPE_INTERVAL);

	type.precision = 4;
	if (call->builtin->result == 'y')
		type = (TdType){.kind = TD_TYPE_INTERVAL,
						.precision = 4,
						.first = TD_FIELD_YEAR,
						.last = TD_FIELD_MONTH};
	return td_cast(call->translator,
				   td_value(type, "%s", td_call_expand(call, call->builtin->template)), type,
				   TD_CAST_IMPLICIT, call->location);
}

#define CALENDAR_NUMBER(name, field)                                                               \
	{                                                                                              \
		name, "d/aa", 'i', field, by_calendar                                                      \
	}
#define CALENDAR_DAY(name, field)                                                                  \
	{                                                                                              \
		name, "d/aa", 'd', field, by_calendar                                                      \
	}
#define CALENDAR_FIELD(field) CALENDAR_NUMBER("td_" field, field)

/* clang-format off */
const TdBuiltin td_date_builtins[] = {
	{"date", "", 'd', "CURRENT_DATE"},
	{"date", "d", 'd', "%1"},
	{"current_date", "", 'd', "CURRENT_DATE"},
	{"curdate", "", 'd', "CURRENT_DATE"},
	{"temporal_date", "", 'd', "CURRENT_DATE"},
	{"time", "", 't', NULL, now},
	{"current_time", "/a", 't', NULL, now},
	{"curtime", "", 't', NULL, now},
	{"current_timestamp", "/a", 'z', NULL, now},
	{"temporal_timestamp", "/a", 'z', NULL, now},
	{"now", "", 'z', NULL, now},
	{"at time zone", "k/a", 0, NULL, at_time_zone_of_operand},

	{"extract", "aa", 0, NULL, extract},
	{"year", "a", 0, "year", named_field},
	{"month", "a", 0, "month", named_field},
	{"dayofmonth", "a", 0, "day", named_field},
	{"day", "a", 0, "day", named_field},
	{"hour", "a", 0, "hour", named_field},
	{"minute", "a", 0, "minute", named_field},
	{"second", "a", 0, "second", named_field},
	{"week", "d", 'i', "EXTRACT(week FROM %1)::integer"},

	{"add_months", "ti", '1', "tdext.add_months(%1, %2)"},
	{"oadd_months", "di", 'd', "tdext.oadd_months(%*)"},
	{"months_between", "tt", 'n', "tdext.months_between(%1::timestamp, %2::timestamp)"},
	{"last_day", "d", 'd', "tdext.calendar_day(%1, 'month_end', 't')"},
	{"next_day", "ds", 'd', "tdext.next_day(%*)"},
	{"to_date", "s", 'd', "tdext.parse_date(%1, 'YYYY-MM-DD', true, false)"},
	{"to_date", "ss", 'd', "pg_catalog.to_date(%1, tdext.oracle_picture(%2))"},
	{"to_timestamp", "ss", 'm', "tdext.to_timestamp(%*)"},
	{"to_timestamp", "a", 'm', "tdext.to_timestamp(%1)", to_timestamp},
	{"to_timestamp_tz", "s", 'z', "tdext.parse_timestamptz(%1, 'YYYY-MM-DD', true, false)"},
	{"to_timestamp_tz", "ss", 'z', "pg_catalog.to_timestamp(%1, tdext.oracle_picture(%2))"},
	{"numtodsinterval", "fs", 's', "(%1 * ('1 ' || %2)::interval)", to_interval},
	{"numtoyminterval", "fs", 'y', "(%1 * ('1 ' || %2)::interval)", to_interval},
	{"to_dsinterval", "s", 's', "tdext.parse_interval(%1, 2, 5)", to_interval},
	{"to_yminterval", "s", 'y', "tdext.parse_interval(%1, 0, 1)", to_interval},

	CALENDAR_FIELD("day_of_week"),
	CALENDAR_FIELD("day_of_month"),
	CALENDAR_FIELD("day_of_year"),
	CALENDAR_FIELD("day_of_calendar"),
	CALENDAR_FIELD("weekday_of_month"),
	CALENDAR_FIELD("week_of_month"),
	CALENDAR_FIELD("week_of_year"),
	CALENDAR_FIELD("week_of_calendar"),
	CALENDAR_FIELD("month_of_quarter"),
	CALENDAR_FIELD("month_of_year"),
	CALENDAR_FIELD("month_of_calendar"),
	CALENDAR_FIELD("quarter_of_year"),
	CALENDAR_FIELD("quarter_of_calendar"),
	CALENDAR_FIELD("year_of_calendar"),
	CALENDAR_NUMBER("dayofweek", "day_of_week"),
	CALENDAR_NUMBER("daynumber_of_week", "day_of_week"),
	CALENDAR_NUMBER("daynumber_of_month", "day_of_month"),
	CALENDAR_NUMBER("daynumber_of_year", "day_of_year"),
	CALENDAR_NUMBER("daynumber_of_calendar", "day_of_calendar"),
	CALENDAR_NUMBER("dayoccurrence_of_month", "weekday_of_month"),
	CALENDAR_NUMBER("weeknumber_of_month", "week_of_month"),
	CALENDAR_NUMBER("weeknumber_of_quarter", "week_of_quarter"),
	CALENDAR_NUMBER("weeknumber_of_year", "week_of_year"),
	CALENDAR_NUMBER("weeknumber_of_calendar", "week_of_calendar"),
	CALENDAR_NUMBER("monthnumber_of_quarter", "month_of_quarter"),
	CALENDAR_NUMBER("monthnumber_of_year", "month_of_year"),
	CALENDAR_NUMBER("monthnumber_of_calendar", "month_of_calendar"),
	CALENDAR_NUMBER("quarternumber_of_year", "quarter_of_year"),
	CALENDAR_NUMBER("quarternumber_of_calendar", "quarter_of_calendar"),
	CALENDAR_NUMBER("yearnumber_of_calendar", "year_of_calendar"),
	CALENDAR_DAY("td_week_begin", "week_begin"),
	CALENDAR_DAY("td_week_end", "week_end"),
	CALENDAR_DAY("td_month_begin", "month_begin"),
	CALENDAR_DAY("td_month_end", "month_end"),
	CALENDAR_DAY("td_quarter_begin", "quarter_begin"),
	CALENDAR_DAY("td_quarter_end", "quarter_end"),
	CALENDAR_DAY("td_year_begin", "year_begin"),
	CALENDAR_DAY("td_year_end", "year_end"),
	CALENDAR_DAY("td_sunday", "sunday"),
	CALENDAR_DAY("td_monday", "monday"),
	CALENDAR_DAY("td_tuesday", "tuesday"),
	CALENDAR_DAY("td_wednesday", "wednesday"),
	CALENDAR_DAY("td_thursday", "thursday"),
	CALENDAR_DAY("td_friday", "friday"),
	CALENDAR_DAY("td_saturday", "saturday"),
	{0}
};
/* clang-format on */
