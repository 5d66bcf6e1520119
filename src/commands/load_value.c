/*
 * Input of the types that fill warehouses, in spellings whose meaning no setting changes.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "mb/pg_wchar.h"
#include "utils/datetime.h"

#include "src/base/decimal.h"
#include "src/types/strings.h"
#include "src/commands/load_value.h"

#define DATE_SIZE 10	  /* 2024-02-29 */
#define TIMESTAMP_SIZE 19 /* 2024-02-29 23:59:59 */

/* Wider CHAR columns are left to core, so that a record's size stays near its line's. */
#define MAX_PADDED_LENGTH 65536

static TdValueReader
decimal_reader(int32 typmod)
{
	if (typmod < VARHDRSZ)
		return (TdValueReader){TD_SYNTAX_DECIMAL, -1, PG_INT64_MAX};

	/* A negative scale has high bits here, so it is not taken. */
	int precision = ((typmod - VARHDRSZ) >> 16) & 0xFFFF;
	int scale = (typmod - VARHDRSZ) & 0xFFFF;

	if (scale > TD_DECIMAL_MAX_DIGITS64)
		return (TdValueReader){TD_SYNTAX_OTHER};
	return (TdValueReader){TD_SYNTAX_DECIMAL, scale,
						   td_decimal_powers64[Min(precision, TD_DECIMAL_MAX_DIGITS64)] - 1};
}

TdValueReader
td_value_reader(const FormData_pg_attribute *attribute)
{
	int32 typmod = attribute->atttypmod;
	int64 length = typmod < VARHDRSZ ? PG_INT32_MAX : typmod - VARHDRSZ;
	int precision = typmod < 0 ? MAX_TIMESTAMP_PRECISION : typmod;
	Oid type = attribute->atttypid;

	if (type == td_byteint_type())
		return (TdValueReader){TD_SYNTAX_INTEGER, 0, PG_INT8_MAX};
	switch (td_string_kind(type) == TD_STRING_NONE ? type : td_string_core_type(type))
	{
		case BOOLOID:
			return (TdValueReader){TD_SYNTAX_BOOLEAN};
		case INT2OID:
			return (TdValueReader){TD_SYNTAX_INTEGER, 0, PG_INT16_MAX};
		case INT4OID:
			return (TdValueReader){TD_SYNTAX_INTEGER, 0, PG_INT32_MAX};
		case INT8OID:
			return (TdValueReader){TD_SYNTAX_INTEGER, 0, PG_INT64_MAX};
		case NUMERICOID:
			return decimal_reader(typmod);
		case DATEOID:
			return (TdValueReader){TD_SYNTAX_DATE};
		case TIMESTAMPOID:
			return (TdValueReader){TD_SYNTAX_TIMESTAMP, precision};
		case TIMESTAMPTZOID:
			return (TdValueReader){TD_SYNTAX_TIMESTAMPTZ, precision};
		case TEXTOID:
		case VARCHAROID:
			return (TdValueReader){TD_SYNTAX_TEXT, 0, length};
		case BPCHAROID:
			if (typmod < VARHDRSZ)
				return (TdValueReader){TD_SYNTAX_TEXT, 0, length};
			if (length <= MAX_PADDED_LENGTH)
				return (TdValueReader){TD_SYNTAX_PADDED_TEXT, 0, length};
			break;
		default:
			break;
	}
	return (TdValueReader){TD_SYNTAX_OTHER};
}

static inline bool
is_digit(char byte)
{
	return (uint8) (byte - '0') <= 9;
}

/* Appends digits to the number, wrapping around if there are many.  Returns where they end. */
static inline const char *
read_digits(const char *next, const char *end, uint64 *number)
{
	for (; next < end && is_digit(*next); next++)
		*number = *number * 10 + (*next - '0');
	return next;
}

static inline uint8 *
read_integer(const TdValueReader *reader, const char *next, const char *end, uint8 *out)
{
	bool negative = *next == '-';
	uint64 number = 0;

	next += negative;
	if (next >= end || end - next > TD_DECIMAL_MAX_DIGITS64 ||
		read_digits(next, end, &number) != end || number > (uint64) reader->maximum)
		return NULL;
	return td_record_put_integer(out, negative ? -(int64) number : (int64) number);
}

static inline uint8 *
read_decimal(const TdValueReader *reader, const char *next, const char *end, uint8 *out)
{
	bool negative = *next == '-';
	const char *first = next + negative;
	uint64 number = 0;
	const char *point = read_digits(first, end, &number);
	int places = point < end ? (int) (end - point - 1) : 0;
	int scale = reader->scale < 0 ? places : reader->scale;

	if (point < end && (*point != '.' || read_digits(point + 1, end, &number) != end))
		return NULL;
	if (point - first + places <= 0 || places > scale ||
		point - first + scale > TD_DECIMAL_MAX_DIGITS64)
		return NULL;

	int64 value = (int64) number * td_decimal_powers64[scale - places];

	if (value > reader->maximum)
		return NULL;
	return td_record_put_decimal(out, negative ? -value : value, scale);
}

/* Their value, or so large a one that any range check fails. */
static inline int
two_digits(const char *text)
{
	return is_digit(text[0]) && is_digit(text[1]) ? (text[0] - '0') * 10 + (text[1] - '0')
												  : PG_INT16_MAX;
}

/* With a four-digit year first, the order is year, month, day under every DateStyle. */
static inline bool
read_day(const char *text, int64 *day_number)
{
	int year = two_digits(text) * 100 + two_digits(text + 2);
	int month = two_digits(text + 5);
	int day = two_digits(text + 8);

	if (text[4] != '-' || text[7] != '-' || year < 1 || year > 9999 || month < 1 ||
		month > MONTHS_PER_YEAR || day < 1 || (day > 28 && day > day_tab[isleap(year)][month - 1]))
		return false;
	*day_number = date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
	return true;
}

/* +HH or +HH:MM, as seconds east of Greenwich. */
static bool
read_offset(const char *text, const char *end, int64 *seconds)
{
	bool has_minutes = end - text == 6 && text[3] == ':';

	if ((end - text != 3 && !has_minutes) || (text[0] != '+' && text[0] != '-'))
		return false;

	int64 hours = two_digits(text + 1);
	int64 minutes = has_minutes ? two_digits(text + 4) : 0;

	*seconds = (text[0] == '-' ? -1 : 1) * (hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE);
	return hours <= MAX_TZDISP_HOUR && minutes < MINS_PER_HOUR;
}

static uint8 *
read_timestamp(const TdValueReader *reader, const char *text, const char *end, uint8 *out)
{
	int64 day;
	int64 offset = 0;
	uint64 fraction = 0;

	if (end - text < TIMESTAMP_SIZE || !read_day(text, &day) ||
		(text[10] != ' ' && text[10] != 'T') || text[13] != ':' || text[16] != ':')
		return NULL;

	int64 hour = two_digits(text + 11);
	int64 minute = two_digits(text + 14);
	int64 second = two_digits(text + 17);
	const char *next = text + TIMESTAMP_SIZE;

	if (hour >= HOURS_PER_DAY || minute >= MINS_PER_HOUR || second >= SECS_PER_MINUTE)
		return NULL;
	if (next < end && *next == '.')
	{
		int places = (int) (read_digits(next + 1, end, &fraction) - next - 1);

		if (places < 1 || places > reader->scale)
			return NULL;
		fraction *= td_decimal_powers64[MAX_TIMESTAMP_PRECISION - places];
		next += 1 + places;
	}
	if (reader->syntax == TD_SYNTAX_TIMESTAMPTZ ? !read_offset(next, end, &offset) : next != end)
		return NULL;
	second += day * SECS_PER_DAY + hour * SECS_PER_HOUR + minute * SECS_PER_MINUTE - offset;
	return td_record_put_integer(out, second * USECS_PER_SEC + (int64) fraction);
}

/* Short strings take one move of a fixed size. */
static inline uint8 *
copy_text(uint8 *out, const char *text, Size size)
{
	if (size <= TD_SOURCE_SLACK)
		memcpy(out, text, TD_SOURCE_SLACK);
	else
		memcpy(out, text, size);
	return out + size;
}

static inline uint8 *
read_text(const TdValueReader *reader, TdLineField field, bool is_ascii, uint8 *out)
{
	bool padded = reader->syntax == TD_SYNTAX_PADDED_TEXT;
	int64 length = field.size;

	if (!is_ascii && (padded || length > reader->maximum))
		length = pg_mbstrlen_with_len(field.text, (int) field.size);
	if (length > reader->maximum)
		return NULL;

	uint32 padding = padded ? (uint32) (reader->maximum - length) : 0;

	out = copy_text(td_record_put_size(out, field.size + padding), field.text, field.size);
	if (padding > TD_SOURCE_SLACK)
		memset(out, ' ', padding);
	else if (padded)
		memset(out, ' ', TD_SOURCE_SLACK);
	return out + padding;
}

uint8 *
td_value_read(const TdValueReader *reader, TdLineField field, bool is_ascii, uint8 *out)
{
	const char *end = field.text + field.size;
	int64 day;

	switch (reader->syntax)
	{
		case TD_SYNTAX_BOOLEAN:
			if (field.size != 1 || (field.text[0] != 't' && field.text[0] != 'f'))
				return NULL;
			return td_record_put_integer(out, field.text[0] == 't');
		case TD_SYNTAX_INTEGER:
			return read_integer(reader, field.text, end, out);
		case TD_SYNTAX_DECIMAL:
			return read_decimal(reader, field.text, end, out);
		case TD_SYNTAX_DATE:
			if (field.size != DATE_SIZE || !read_day(field.text, &day))
				return NULL;
			return td_record_put_integer(out, day);
		case TD_SYNTAX_TIMESTAMP:
		case TD_SYNTAX_TIMESTAMPTZ:
			return read_timestamp(reader, field.text, end, out);
		case TD_SYNTAX_TEXT:
		case TD_SYNTAX_PADDED_TEXT:
			return read_text(reader, field, is_ascii, out);
		case TD_SYNTAX_OTHER:
			break;
	}
	return NULL;
}
