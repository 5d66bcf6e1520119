/*
 * Kernels for dates and timestamps: extract, date_trunc, casts and adding intervals.
 *
 * They take the years 1 to 9999.  A batch with anything else, infinities included, goes to core.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"

#include "src/vector/term.h"

#define FIRST_DAY (-730119) /* 0001-01-01, counted from 2000-01-01 */
#define LAST_DAY 2921939	/* 9999-12-31 */
#define DAYS_PER_ERA 146097 /* 400 years */

/* 0000-03-01: in years that start in March, the leap day comes last. */
#define ERA_START (-730425)

#define EPOCH_SHIFT ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * (int64) SECS_PER_DAY)

/* The last results of a conversion from local time, by day. */
#define MIDNIGHTS 1024

typedef struct Civil
{
	int year;
	int month;
	int day;
} Civil;

typedef struct Calendar
{
	int unit; /* a DTK_ constant, or -1 for one that has no kernel */

	/* From `from` up to `until`, in UTC, local time is ahead by `offset`. */
	Timestamp from;
	Timestamp until;
	int64 offset;

	/* The results of date_trunc, by the local time that it cut to. */
	Timestamp locals[MIDNIGHTS];
	TimestampTz instants[MIDNIGHTS];
} Calendar;

static inline Civil
civil_from_day(int64 day)
{
	uint32 days = (uint32) (day - ERA_START);
	uint32 century = (4 * days + 3) / DAYS_PER_ERA;
	uint32 in_century = (4 * days + 3) % DAYS_PER_ERA | 3;
	uint32 in_year = in_century % 1461 / 4;
	uint32 month = (5 * in_year + 2) / 153;
	bool next_year = month >= 10;

	return (Civil){.year = (int) (100 * century + in_century / 1461 + next_year),
				   .month = (int) (next_year ? month - 9 : month + 3),
				   .day = (int) (in_year - (153 * month + 2) / 5 + 1)};
}

static inline int64
day_from_civil(int year, int month, int day)
{
	return date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
}

static inline int64
floor_to(int64 value, int64 unit)
{
	int64 remainder = value % unit;

	return value - remainder - (remainder < 0 ? unit : 0);
}

static inline int64
day_of(Timestamp timestamp)
{
	return floor_to(timestamp, USECS_PER_DAY) / USECS_PER_DAY;
}

/* 0 for Monday.  2000-01-01 was a Saturday. */
static inline int64
weekday(int64 day)
{
	return day + 5 - floor_to(day + 5, 7);
}

/* Reads the unit from the first argument, if the function takes one. */
static Calendar *
get_calendar(const TdCall *call, bool has_unit)
{
	Calendar *calendar = call->term->state;

	if (calendar != NULL)
		return calendar;
	calendar = call->term->state = MemoryContextAllocZero(call->term->home, sizeof(Calendar));
	calendar->unit = -1;
	for (int i = 0; i < MIDNIGHTS; i++)
		calendar->locals[i] = DT_NOBEGIN;
	if (has_unit && td_term_is_constant(call->term->args[0]))
	{
		const TdText *name = call->args[0]->texts;
		char *lower = downcase_truncate_identifier(td_text_data(name), (int) name->length, false);
		int unit;
		int field = DecodeUnits(0, lower, &unit);

		/* date_trunc knows only the plain units. */
		if (field == UNKNOWN_FIELD && call->term->type.kind != TD_KIND_INT)
			field = DecodeSpecial(0, lower, &unit);
		if (field == UNITS || (field == RESERV && unit == DTK_EPOCH))
			calendar->unit = unit;
		pfree(lower);
	}
	return calendar;
}

static void
find_zone_offset(Calendar *calendar, TimestampTz instant)
{
	/* Starting from the day before lets earlier rows of the same day use the answer too. */
	pg_time_t start = (day_of(instant) - 1) * SECS_PER_DAY + EPOCH_SHIFT;

	do
	{
		long int before;
		long int after;
		int before_dst;
		int after_dst;
		pg_time_t boundary;
		int found = pg_next_dst_boundary(&start, &before, &before_dst, &boundary, &after,
										 &after_dst, session_timezone);

		if (found < 0)
			elog(ERROR, "could not find the offset of the session's time zone");
		calendar->offset = before * USECS_PER_SEC;
		calendar->from = (start - EPOCH_SHIFT) * USECS_PER_SEC;
		calendar->until = found ? (boundary - EPOCH_SHIFT) * USECS_PER_SEC : DT_NOEND;
		start = boundary;
	} while (instant >= calendar->until);
}

/* An argument as local timestamps, with zero in null rows; NULL if one is out of range. */
static const Timestamp *
local_times(const TdCall *call, int arg, Calendar *calendar)
{
	Oid type = call->term->args[arg]->type.oid;
	int64 unit = type == DATEOID ? 1 : USECS_PER_DAY;
	const TdVector *vector =
		td_integer_confine(call, td_vector_flatten(call->args[arg], call->arena),
						   (FIRST_DAY + 2) * unit, (LAST_DAY - 2) * unit);
	Timestamp *locals;

	if (vector == NULL)
		return NULL;
	if (type == TIMESTAMPOID && call->nulls == NULL)
		return vector->ints;
	locals = td_arena_array(call->arena, Timestamp, call->count);
	for (int i = 0; i < call->count; i++)
	{
		int64 value = td_call_is_null(call, i) ? 0 : vector->ints[i];

		if (type == TIMESTAMPTZOID && !td_call_is_null(call, i))
		{
			if (unlikely(value < calendar->from || value >= calendar->until))
				find_zone_offset(calendar, value);
			value += calendar->offset;
		}
		locals[i] = type == DATEOID ? value * USECS_PER_DAY : value;
	}
	return locals;
}

#define FOR_TIMES(value)                                                                           \
	for (int i = 0; i < count; i++)                                                                \
	{                                                                                              \
		const Timestamp t = times[i];                                                              \
                                                                                                   \
		out[i] = (value);                                                                          \
	}                                                                                              \
	return true

static inline int64
day_of_year(int64 day)
{
	return day - day_from_civil(civil_from_day(day).year, 1, 1) + 1;
}

static inline int64
iso_week(int64 day)
{
	return (day_of_year(day - weekday(day) + 3) + 6) / 7;
}

static bool
extract_day_field(int unit, const Timestamp *times, int count, int64 *restrict out)
{
	switch (unit)
	{
		case DTK_YEAR:
			FOR_TIMES(civil_from_day(day_of(t)).year);
		case DTK_QUARTER:
			FOR_TIMES((civil_from_day(day_of(t)).month + 2) / 3);
		case DTK_MONTH:
			FOR_TIMES(civil_from_day(day_of(t)).month);
		case DTK_DAY:
			FOR_TIMES(civil_from_day(day_of(t)).day);
		case DTK_WEEK:
			FOR_TIMES(iso_week(day_of(t)));
		case DTK_DOW:
			FOR_TIMES((weekday(day_of(t)) + 1) % 7);
		case DTK_ISODOW:
			FOR_TIMES(weekday(day_of(t)) + 1);
		case DTK_DOY:
			FOR_TIMES(day_of_year(day_of(t)));
		default:
			return false;
	}
}

/* Seconds come as microseconds. */
static bool
extract_time_field(int unit, const Timestamp *times, int count, int64 *restrict out)
{
	switch (unit)
	{
		case DTK_HOUR:
			FOR_TIMES((t - floor_to(t, USECS_PER_DAY)) / USECS_PER_HOUR);
		case DTK_MINUTE:
			FOR_TIMES((t - floor_to(t, USECS_PER_HOUR)) / USECS_PER_MINUTE);
		case DTK_SECOND:
			FOR_TIMES(t - floor_to(t, USECS_PER_MINUTE));
		default:
			return false;
	}
}

static bool
extract_epoch(const TdCall *call, int64 *out)
{
	const TdVector *vector = call->args[1];
	bool is_date = call->term->args[1]->type.oid == DATEOID;

	for (int i = 0, count = call->count; i < count; i++)
		out[i] = is_date ? vector->ints[i] * SECS_PER_DAY + EPOCH_SHIFT
						 : vector->ints[i] + EPOCH_SHIFT * USECS_PER_SEC;
	return true;
}

/* extract gives a decimal, and date_part a float. */
static TdVector *
extract_kernel(const TdCall *call)
{
	Calendar *calendar = get_calendar(call, true);
	Oid type = call->term->args[1]->type.oid;
	bool to_float = call->term->type.kind == TD_KIND_FLOAT;
	int unit = calendar->unit;
	bool fractional = type != DATEOID && (unit == DTK_SECOND || unit == DTK_EPOCH);
	const Timestamp *times = unit < 0 ? NULL : local_times(call, 1, calendar);
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);
	double *floats;

	if (times == NULL || (to_float && fractional))
		return NULL;

	/* A time may be 24:00, which is not the next day's hour 0. */
	if (type == TIMEOID && ((unit != DTK_HOUR && unit != DTK_MINUTE && unit != DTK_SECOND) ||
							td_integer_confine(call, call->args[1], 0, USECS_PER_DAY - 1) == NULL))
		return NULL;
	if (!extract_day_field(unit, times, call->count, out) &&
		!(type != DATEOID && extract_time_field(unit, times, call->count, out)) &&
		!(unit == DTK_EPOCH && extract_epoch(call, out)))
		return NULL;
	result->scale = fractional ? 6 : 0;
	if (!to_float)
		return result;
	result = td_call_result(call);
	floats = td_call_values(result);
	for (int i = 0; i < call->count; i++)
		floats[i] = (double) out[i];
	return result;
}

static inline Timestamp
start_of_months(Timestamp timestamp, int months)
{
	Civil civil = civil_from_day(day_of(timestamp));

	return day_from_civil(civil.year, (civil.month - 1) / months * months + 1, 1) * USECS_PER_DAY;
}

static bool
truncate_times(int unit, const Timestamp *times, int count, int64 *restrict out)
{
	switch (unit)
	{
		case DTK_YEAR:
			FOR_TIMES(start_of_months(t, MONTHS_PER_YEAR));
		case DTK_QUARTER:
			FOR_TIMES(start_of_months(t, 3));
		case DTK_MONTH:
			FOR_TIMES(start_of_months(t, 1));
		case DTK_WEEK:
			FOR_TIMES((day_of(t) - weekday(day_of(t))) * USECS_PER_DAY);
		case DTK_DAY:
			FOR_TIMES(floor_to(t, USECS_PER_DAY));
		case DTK_HOUR:
			FOR_TIMES(floor_to(t, USECS_PER_HOUR));
		case DTK_MINUTE:
			FOR_TIMES(floor_to(t, USECS_PER_MINUTE));
		case DTK_SECOND:
			FOR_TIMES(floor_to(t, USECS_PER_SEC));
		default:
			return false;
	}
}

/*
 * With a time zone, a cut within the day keeps the offset.  A cut to a midnight depends only on
 * which midnight it is, and core finds that instant once.
 */
static TdVector *
trunc_kernel(const TdCall *call)
{
	Calendar *calendar = get_calendar(call, true);
	int unit = calendar->unit;
	const Timestamp *times = unit < 0 ? NULL : local_times(call, 1, calendar);
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	if (times == NULL || !truncate_times(unit, times, call->count, out))
		return NULL;
	if (call->term->type.oid == TIMESTAMPOID)
		return result;
	for (int i = 0; i < call->count; i++)
	{
		uint64 slot = (uint64) (out[i] / USECS_PER_DAY) % MIDNIGHTS;

		if (td_call_is_null(call, i))
			continue;
		if (unit == DTK_HOUR || unit == DTK_MINUTE || unit == DTK_SECOND)
		{
			out[i] += call->args[1]->ints[i] - times[i];
			continue;
		}
		if (calendar->locals[slot] != out[i])
		{
			calendar->instants[slot] = DatumGetTimestampTz(td_call_row(call, i));
			calendar->locals[slot] = out[i];
		}
		out[i] = calendar->instants[slot];
	}
	return result;
}

/* To a date, a time or a timestamp without zone. */
static TdVector *
cast_kernel(const TdCall *call)
{
	const Timestamp *times = local_times(call, 0, get_calendar(call, false));
	Oid type = call->term->type.oid;
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	if (times == NULL)
		return NULL;
	for (int i = 0, count = call->count; i < count; i++)
		out[i] = type == DATEOID   ? day_of(times[i])
				 : type == TIMEOID ? times[i] - floor_to(times[i], USECS_PER_DAY)
								   : times[i];
	return result;
}

/* The day of the month is kept if the new month has it; otherwise the result is its last. */
static Timestamp
add_months(Timestamp timestamp, int months)
{
	int64 day = day_of(timestamp);
	Civil civil = civil_from_day(day);
	int total = civil.year * MONTHS_PER_YEAR + civil.month - 1 + months;
	int year = (int) floor_to(total, MONTHS_PER_YEAR) / MONTHS_PER_YEAR;
	int month = total - year * MONTHS_PER_YEAR + 1;
	int last = day_tab[isleap(year)][month - 1];

	return timestamp + (day_from_civil(year, month, Min(civil.day, last)) - day) * USECS_PER_DAY;
}

/* A date or timestamp plus or minus (the variant is the sign) a constant interval. */
static TdVector *
add_interval_kernel(const TdCall *call)
{
	/* Each part moves a value by at most about 1000 years, so that no result is out of range. */
	const int64 most_days = 365000;
	int sign = call->term->variant;
	const Interval *span;
	const Timestamp *times;
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	if (call->args[1]->form != TD_FORM_CONSTANT)
		return NULL;
	span = DatumGetIntervalP(call->args[1]->datums[0]);
	if (llabs(span->month) > most_days / DAYS_PER_MONTH || llabs(span->day) > most_days ||
		llabs(span->time / USECS_PER_DAY) > most_days)
		return NULL;
	times = local_times(call, 0, NULL);
	if (times == NULL)
		return NULL;
	for (int i = 0, count = call->count; i < count; i++)
		out[i] = (span->month == 0 ? times[i] : add_months(times[i], sign * span->month)) +
				 sign * (span->day * USECS_PER_DAY + span->time);
	return result;
}

/* date_bin with a constant stride and origin, which no time zone affects. */
static TdVector *
bin_kernel(const TdCall *call)
{
	const TdVector *times = td_integer_confine(call, call->args[1], FIRST_DAY * USECS_PER_DAY,
											   LAST_DAY * USECS_PER_DAY);
	int64 origin = call->args[2]->ints[0];
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	if (times == NULL || call->args[0]->form != TD_FORM_CONSTANT ||
		call->args[2]->form != TD_FORM_CONSTANT || origin < FIRST_DAY * USECS_PER_DAY ||
		origin > LAST_DAY * USECS_PER_DAY)
		return NULL;

	const Interval *span = DatumGetIntervalP(call->args[0]->datums[0]);
	int128 stride = (int128) span->day * USECS_PER_DAY + span->time;

	if (span->month != 0 || stride <= 0 || stride > (int128) DAYS_PER_ERA * USECS_PER_DAY ||
		llabs(span->day) > DAYS_PER_ERA)
		return NULL;
	for (int i = 0, count = call->count; i < count; i++)
		out[i] = origin + floor_to(times->ints[i] - origin, (int64) stride);
	return result;
}

/* The interval from the second timestamp to the first, in days and less than a day. */
static TdVector *
difference_kernel(const TdCall *call)
{
	const int64 first = FIRST_DAY * USECS_PER_DAY;
	const int64 last = LAST_DAY * USECS_PER_DAY;
	Interval *spans = td_arena_array(call->arena, Interval, call->count);
	TdVector *result = td_call_result(call);
	Datum *out = td_call_values(result);

	if (td_integer_confine(call, call->args[0], first, last) == NULL ||
		td_integer_confine(call, call->args[1], first, last) == NULL)
		return NULL;
	TD_FOR_PAIRS(int64, call->args[0], call->args[1], call->count, {
		spans[i] =
			(Interval){.time = (a - b) % USECS_PER_DAY, .day = (int32) ((a - b) / USECS_PER_DAY)};
		out[i] = IntervalPGetDatum(&spans[i]);
	});
	return result;
}

const TdKernelEntry td_calendar_kernels[] = {
	{F_EXTRACT_TEXT_DATE, extract_kernel, 0, TD_COST_CALENDAR, true},
	{F_EXTRACT_TEXT_TIMESTAMP, extract_kernel, 0, TD_COST_CALENDAR, true},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, extract_kernel, 0, TD_COST_CALENDAR, true},
	{F_EXTRACT_TEXT_TIME, extract_kernel, 0, TD_COST_CALENDAR, true},
	{F_DATE_PART_TEXT_TIME, extract_kernel, 0, TD_COST_CALENDAR, true},
	{F_DATE_PART_TEXT_TIMESTAMP, extract_kernel, 0, TD_COST_CALENDAR, true},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, extract_kernel, 0, TD_COST_CALENDAR, true},
	{F_DATE_TRUNC_TEXT_TIMESTAMP, trunc_kernel, 0, TD_COST_CALENDAR, true},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, trunc_kernel, 0, TD_COST_CALENDAR, true},
	{F_DATE_TIMESTAMP, cast_kernel, 0, 4, true},
	{F_DATE_TIMESTAMPTZ, cast_kernel, 0, 4, true},
	{F_TIME_TIMESTAMP, cast_kernel, 0, 4, true},
	{F_TIME_TIMESTAMPTZ, cast_kernel, 0, 4, true},
	{F_TIMESTAMP_DATE, cast_kernel, 0, 2, true},
	{F_TIMESTAMP_TIMESTAMPTZ, cast_kernel, 0, 4, true},
	{F_DATE_PL_INTERVAL, add_interval_kernel, 1, TD_COST_CALENDAR, true},
	{F_DATE_MI_INTERVAL, add_interval_kernel, -1, TD_COST_CALENDAR, true},
	{F_TIMESTAMP_PL_INTERVAL, add_interval_kernel, 1, TD_COST_CALENDAR, true},
	{F_TIMESTAMP_MI_INTERVAL, add_interval_kernel, -1, TD_COST_CALENDAR, true},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, bin_kernel, 0, 5, true},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, bin_kernel, 0, 5, true},
	{F_TIMESTAMP_MI, difference_kernel, 0, 5, true},
	{F_TIMESTAMPTZ_MI, difference_kernel, 0, 5, true},
	{InvalidOid},
};
