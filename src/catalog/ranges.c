/*
 * RANGE_N: checking its ranges, and the arithmetic between values and partition numbers.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "src/catalog/ranges.h"

/* Keeps every partition number, NO RANGE and UNKNOWN included, within bigint. */
#define MAX_RANGE_PARTITIONS (PG_INT64_MAX - 2)

/* A date or timestamp on the calendar of its ranges. */
typedef struct Moment
{
	int64 month; /* since year 0 */
	int day;
	int64 time;
} Moment;

static const TdOverflow overflows[] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {1, 2}};

char *
td_overflow_text(TdOverflow overflow, const char *noun)
{
	if (overflow.no_match == 0)
		return pstrdup(overflow.unknown ? "UNKNOWN" : "");
	if (overflow.unknown == 0)
		return psprintf("NO %s", noun);
	return psprintf("NO %s%s UNKNOWN", noun, overflow.unknown == 1 ? " OR" : ",");
}

TdOverflow
td_overflow_parse(const char *options, const char *noun)
{
	for (int i = 0; i < lengthof(overflows); i++)
		if (pg_strcasecmp(options, td_overflow_text(overflows[i], noun)) == 0)
			return overflows[i];
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid options \"%s\" for %s_N", options, noun),
			 errhint("Use \"NO %s\", \"UNKNOWN\", \"NO %s OR UNKNOWN\" or \"NO %s, UNKNOWN\".",
					 noun, noun, noun)));
}

int64
td_ranges_ordinal(Oid type, Datum value)
{
	if (type == INT2OID)
		return DatumGetInt16(value);
	return type == INT4OID || type == DATEOID ? DatumGetInt32(value) : DatumGetInt64(value);
}

Datum
td_ranges_datum(Oid type, int64 ordinal)
{
	if (type == INT2OID)
		return Int16GetDatum((int16) ordinal);
	return type == INT4OID || type == DATEOID ? Int32GetDatum((int32) ordinal)
											  : Int64GetDatum(ordinal);
}

static int64
floor_divide(int64 dividend, int64 divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

static Moment
split_moment(const TdRanges *ranges, int64 ordinal)
{
	Moment moment = {0};
	int year;
	int month;

	if (ranges->bound_type != DATEOID)
	{
		int64 local = ordinal + ranges->zone * USECS_PER_SEC;

		ordinal = floor_divide(local, USECS_PER_DAY);
		moment.time = local - ordinal * USECS_PER_DAY;
	}
	j2date((int) Max(ordinal + POSTGRES_EPOCH_JDATE, 0), &year, &month, &moment.day);
	moment.month = (int64) year * MONTHS_PER_YEAR + month - 1;
	return moment;
}

/* Like ADD_MONTHS, clamps the day to the end of a shorter month. */
static int64
add_months(const TdRanges *ranges, Moment moment, int64 months)
{
	int year = (int) floor_divide(moment.month + months, MONTHS_PER_YEAR);
	int month = (int) (moment.month + months - (int64) year * MONTHS_PER_YEAR);
	int day = Min(moment.day, day_tab[isleap(year)][month]);
	int64 date = date2j(year, month + 1, day) - POSTGRES_EPOCH_JDATE;

	if (ranges->bound_type == DATEOID)
		return date;
	return date * USECS_PER_DAY + moment.time - ranges->zone * USECS_PER_SEC;
}

/* Which piece of a range, from 0, holds a value of it. */
static uint64
piece_of(const TdRanges *ranges, const TdRange *range, int64 ordinal)
{
	Moment start;
	int64 piece;

	if (range->size == 0)
		return 0;
	if (!range->in_months)
		return ((uint64) ordinal - (uint64) range->low) / (uint64) range->size;
	start = split_moment(ranges, range->low);
	piece = (split_moment(ranges, ordinal).month - start.month) / range->size;
	return piece > 0 && add_months(ranges, start, piece * range->size) > ordinal ? piece - 1
																				 : piece;
}

static int64
piece_start(const TdRanges *ranges, const TdRange *range, int64 piece)
{
	if (range->in_months)
		return add_months(ranges, split_moment(ranges, range->low), piece * range->size);
	return (int64) ((uint64) range->low + (uint64) piece * (uint64) range->size);
}

static int
compare_bounds(const TdRanges *ranges, Datum a, Datum b)
{
	int64 left;
	int64 right;

	if (ranges->compare)
		return DatumGetInt32(FunctionCall2Coll(ranges->compare, ranges->collation, a, b));
	left = td_ranges_ordinal(ranges->bound_type, a);
	right = td_ranges_ordinal(ranges->bound_type, b);
	return (left > right) - (left < right);
}

static void
reject_range(int index, const char *problem)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("range %d of RANGE_N %s", index + 1, problem)));
}

static void
check_order(const TdRanges *ranges, int index)
{
	const TdRange *range = &ranges->ranges[index];

	if (index > 0)
	{
		const TdRange *before = range - 1;
		NullableDatum limit = before->end.isnull ? before->start : before->end;

		if (range->start.isnull ||
			(!limit.isnull && compare_bounds(ranges, limit.value, range->start.value) >= 0))
			reject_range(index, "overlaps or precedes the range before it");
	}
	if (!range->start.isnull && !range->end.isnull &&
		compare_bounds(ranges, range->start.value, range->end.value) > 0)
		reject_range(index, "ends before it starts");
}

static bool
is_finite(const TdRanges *ranges, NullableDatum bound)
{
	if (bound.isnull)
		return false;
	if (ranges->bound_type == DATEOID)
		return !DATE_NOT_FINITE(DatumGetDateADT(bound.value));
	return ranges->bound_type == INT8OID || !TIMESTAMP_NOT_FINITE(DatumGetTimestamp(bound.value));
}

static void
measure_range(const TdRanges *ranges, int index)
{
	TdRange *range = &ranges->ranges[index];
	bool open = range->end.isnull && index + 1 < ranges->nranges;
	NullableDatum limit = open ? range[1].start : range->end;
	Oid type = ranges->bound_type;

	range->low = range->start.isnull ? PG_INT64_MIN : td_ranges_ordinal(type, range->start.value);
	range->high = limit.isnull ? PG_INT64_MAX : td_ranges_ordinal(type, limit.value);
	if (open && range->high > PG_INT64_MIN)
		range->high--;
	if (range->size != 0 && (!is_finite(ranges, range->start) || !is_finite(ranges, limit)))
		reject_range(index, "is unbounded, so it cannot have EACH");
	range->count = (int64) Min(piece_of(ranges, range, range->high), MAX_RANGE_PARTITIONS) + 1;
}

void
td_ranges_finish(TdRanges *ranges)
{
	for (int i = 0; i < ranges->nranges; i++)
		check_order(ranges, i);
	ranges->count = 0;
	for (int i = 0; i < ranges->nranges; i++)
	{
		TdRange *range = &ranges->ranges[i];

		range->first = ranges->count + 1;
		range->count = 1;
		if (!ranges->compare)
			measure_range(ranges, i);
		if (pg_add_s64_overflow(ranges->count, range->count, &ranges->count) ||
			ranges->count > MAX_RANGE_PARTITIONS)
			ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
							errmsg("RANGE_N defines more than " INT64_FORMAT " ranges",
								   (int64) MAX_RANGE_PARTITIONS)));
	}
}

int64
td_ranges_locate(const TdRanges *ranges, Datum value, bool *inside)
{
	int low = ranges->ranges[0].start.isnull ? 1 : 0;
	int high = ranges->nranges;
	const TdRange *range;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (compare_bounds(ranges, ranges->ranges[middle].start.value, value) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	*inside = false;
	if (low == 0)
		return 0;
	range = &ranges->ranges[low - 1];
	*inside = range->end.isnull || compare_bounds(ranges, value, range->end.value) <= 0;
	if (!*inside || range->count == 1)
		return range->first + range->count - 1;
	return range->first +
		   (int64) piece_of(ranges, range, td_ranges_ordinal(ranges->bound_type, value));
}

int64
td_ranges_number(const TdRanges *ranges, Datum value, bool isnull)
{
	int place = ranges->overflow.unknown;

	if (!isnull)
	{
		bool inside;
		int64 number;

		if (ranges->bound_type == INT8OID)
			value = Int64GetDatum(td_ranges_ordinal(ranges->test_type, value));
		number = td_ranges_locate(ranges, value, &inside);
		if (inside)
			return number;
		place = ranges->overflow.no_match;
	}
	else if (ranges->nranges == 1 && ranges->ranges[0].start.isnull && ranges->ranges[0].end.isnull)
		return 1;
	return place == 0 ? 0 : ranges->count + place;
}

const TdRange *
td_ranges_range_of(const TdRanges *ranges, int64 number)
{
	int low = 0;
	int high = ranges->nranges;

	while (high - low > 1)
	{
		int middle = (low + high) / 2;

		if (ranges->ranges[middle].first <= number)
			low = middle;
		else
			high = middle;
	}
	return &ranges->ranges[low];
}

void
td_ranges_bounds(const TdRanges *ranges, int64 number, int64 *low, int64 *high)
{
	const TdRange *range = td_ranges_range_of(ranges, number);
	int64 piece = number - range->first;

	*low = piece == 0 ? range->low : piece_start(ranges, range, piece);
	*high = piece == range->count - 1 ? range->high : piece_start(ranges, range, piece + 1) - 1;
}
