/*
 * The data types of record fields.  Binary values are in this machine's byte order, as Teradata's
 * clients write them.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/cli/failure.h"
#include "src/cli/field.h"

#define MAX_PRECISION 38
#define LONG_SIZE 64000
#define DATE_BASE_YEAR 1900

/* The "(n" of a type, or the default. */
static int
parse_size(TdWords *words, int absent, int most)
{
	if (!td_words_accept(words, "("))
		return absent;

	int64_t size = td_words_number(words);

	if (size > most)
		td_fail("a size of %lld is more than the limit of %d", (long long) size, most);
	if (!td_words_at(words, ","))
		td_words_expect(words, ")");
	return (int) size;
}

static TdFieldType
parse_decimal(TdWords *words)
{
	bool has_precision = td_words_at(words, "(");
	TdFieldType type = {TD_FIELD_DECIMAL, .precision = parse_size(words, 5, MAX_PRECISION)};

	if (has_precision && words->previous_end[-1] != ')' && td_words_accept(words, ","))
	{
		int64_t scale = td_words_number(words);

		if (scale > type.precision)
			td_fail("a decimal's scale cannot be more than its precision");
		type.scale = (int) scale;
		td_words_expect(words, ")");
	}
	type.size = type.precision <= 2	   ? 1
				: type.precision <= 4  ? 2
				: type.precision <= 9  ? 4
				: type.precision <= 18 ? 8
									   : 16;
	return type;
}

/* TIME and TIMESTAMP, whose text has `whole` characters before any fraction and zone. */
static TdFieldType
parse_time(TdWords *words, int whole)
{
	int digits = parse_size(words, 6, 6);
	int zone = td_words_accept(words, "WITH TIME ZONE") ? (int) strlen("+00:00") : 0;

	return (TdFieldType){TD_FIELD_TIME, whole + (digits > 0) + digits + zone, .scale = digits,
						 .precision = whole};
}

static TdFieldType
parse_bare_type(TdWords *words)
{
	static const struct
	{
		const char *names;
		TdFieldKind kind;
		int size;
		bool sized;
	} types[] = {
		{"BYTEINT", TD_FIELD_INTEGER, 1},
		{"SMALLINT", TD_FIELD_INTEGER, 2},
		{"INTEGER|INT", TD_FIELD_INTEGER, 4},
		{"BIGINT", TD_FIELD_INTEGER, 8},
		{"FLOAT|REAL", TD_FIELD_FLOAT, 8},
		{"DOUBLE PRECISION", TD_FIELD_FLOAT, 8},
		{"DATE", TD_FIELD_DATE, 4},
		{"LONG VARCHAR", TD_FIELD_VARCHAR, LONG_SIZE},
		{"VARCHAR", TD_FIELD_VARCHAR, LONG_SIZE, true},
		{"CHAR|CHARACTER VARYING", TD_FIELD_VARCHAR, LONG_SIZE, true},
		{"CHAR|CHARACTER|CHARACTERS", TD_FIELD_CHAR, 1, true},
		{"VARBYTE", TD_FIELD_VARBYTE, LONG_SIZE, true},
		{"BYTE", TD_FIELD_BYTE, 1, true},
	};

	for (int i = 0; i < TD_COUNT(types); i++)
		if (td_words_accept(words, types[i].names))
			return (TdFieldType){
				types[i].kind, types[i].sized ? parse_size(words, types[i].size, TD_FIELD_MAX_SIZE)
											  : types[i].size};
	if (td_words_accept(words, "DECIMAL|DEC|NUMERIC"))
		return parse_decimal(words);
	if (td_words_accept(words, "TIMESTAMP"))
		return parse_time(words, (int) strlen("2024-01-01 00:00:00"));
	if (td_words_accept(words, "TIME"))
		return parse_time(words, (int) strlen("00:00:00"));
	td_words_fail(words, "a data type that a record can hold");
}

TdFieldType
td_field_parse_type(TdWords *words)
{
	const char *start = words->text;
	TdFieldType type = parse_bare_type(words);

	if (type.size == 0)
		td_fail("a field needs a size of at least 1");
	type.sql = td_pool_copy(start, words->previous_end - start);
	return type;
}

bool
td_field_is_varying(const TdFieldType *type)
{
	return type->kind == TD_FIELD_VARCHAR || type->kind == TD_FIELD_VARBYTE;
}

bool
td_field_is_text(const TdFieldType *type)
{
	return type->kind == TD_FIELD_CHAR || type->kind == TD_FIELD_VARCHAR ||
		   type->kind == TD_FIELD_TIME;
}

bool
td_field_is_date(int year, int month, int day)
{
	static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
	bool leap_month = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

	return year >= 1 && year <= 9999 && month >= 1 && month <= 12 && day >= 1 &&
		   day <= days[month - 1] + leap_month;
}

/* An integer of any size, as that many bytes. */
typedef union Integer
{
	int8_t one;
	int16_t two;
	int32_t four;
	int64_t eight;
	__int128 sixteen;
} Integer;

static __int128
read_integer(const char *bytes, int size)
{
	Integer number;

	memcpy(&number, bytes, size);
	return size == 1   ? number.one
		   : size == 2 ? number.two
		   : size == 4 ? number.four
		   : size == 8 ? number.eight
					   : number.sixteen;
}

static void
write_integer(TdText *out, __int128 value, int size)
{
	Integer number = size == 1	 ? (Integer){.one = (int8_t) value}
					 : size == 2 ? (Integer){.two = (int16_t) value}
					 : size == 4 ? (Integer){.four = (int32_t) value}
					 : size == 8 ? (Integer){.eight = (int64_t) value}
								 : (Integer){.sixteen = value};

	td_text_append(out, &number, size);
}

static size_t
print_scaled(__int128 value, int scale, char *room)
{
	unsigned __int128 rest = value < 0 ? -(unsigned __int128) value : (unsigned __int128) value;
	char digits[MAX_PRECISION + 2];
	int count = 0;
	char *out = room;

	for (; rest > 0 || count <= scale; rest /= 10)
		digits[count++] = (char) ('0' + rest % 10);
	if (value < 0)
		*out++ = '-';
	while (count > 0)
	{
		if (count == scale)
			*out++ = '.';
		*out++ = digits[--count];
	}
	return out - room;
}

static bool
decode_date(int32_t number, char *room, TdValue *value)
{
	int64_t shifted = (int64_t) number + DATE_BASE_YEAR * 10000;
	int year = (int) (shifted / 10000);
	int month = (int) (shifted / 100 % 100);
	int day = (int) (shifted % 100);

	/* Without indicators, an export writes a NULL as zero. */
	if (number == 0)
		value->text = NULL;
	else if (td_field_is_date(year, month, day))
		value->length = sprintf(room, "%04d-%02d-%02d", year, month, day);
	else
		return false;
	return true;
}

bool
td_field_decode(const TdFieldType *type, const char *bytes, size_t length, char *room,
				TdValue *value)
{
	double real;

	*value = (TdValue){room, 0};
	switch (type->kind)
	{
		case TD_FIELD_BYTE:
		case TD_FIELD_VARBYTE:
			value->length = sprintf(room, "\\x");
			for (size_t i = 0; i < length; i++)
				value->length += sprintf(room + value->length, "%02x", (unsigned char) bytes[i]);
			return true;
		case TD_FIELD_INTEGER:
		case TD_FIELD_DECIMAL:
			value->length = print_scaled(read_integer(bytes, type->size), type->scale, room);
			return true;
		case TD_FIELD_FLOAT:
			memcpy(&real, bytes, sizeof(real));
			value->length = sprintf(room, "%.17g", real);
			return true;
		case TD_FIELD_DATE:
			return decode_date((int32_t) read_integer(bytes, type->size), room, value);
		default:
			*value = (TdValue){bytes, length};
			return true;
	}
}

/* The server prints a decimal with at most its type's digits. */
static __int128
scan_scaled(TdValue value, int scale)
{
	const char *point = memchr(value.text, '.', value.length);
	int missing = scale - (point ? (int) (value.text + value.length - point - 1) : 0);
	__int128 number = 0;

	if (missing < 0 || strspn(value.text, "-.0123456789") < value.length)
		td_fail("%.*s does not fit its field", (int) value.length, value.text);
	for (size_t i = 0; i < value.length; i++)
		if (value.text[i] >= '0')
			number = number * 10 + (value.text[i] - '0');
	while (missing-- > 0)
		number *= 10;
	return value.text[0] == '-' ? -number : number;
}

/* Appends the text of a time with every digit of its fraction, and its zone's minutes. */
static void
append_time(const TdFieldType *type, TdValue value, TdText *out)
{
	size_t whole =
		(size_t) type->precision < value.length ? (size_t) type->precision : value.length;
	const char *rest = value.text + whole + (value.text[whole] == '.');
	size_t digits = strspn(rest, "0123456789");
	const char *zone = rest + digits;

	td_text_append(out, value.text, whole);
	if (type->scale > 0)
		td_text_printf(out, ".%.*s%.*s", (int) digits, rest, type->scale - (int) digits, "000000");
	td_text_printf(out, "%s%s", zone, strlen(zone) == strlen("+00") ? ":00" : "");
}

static void
encode_string(const TdFieldType *type, TdValue value, TdText *out)
{
	bool is_text = td_field_is_text(type);
	size_t prefix = out->length;

	if (td_field_is_varying(type))
		write_integer(out, 0, sizeof(uint16_t));

	size_t start = out->length;

	if (value.text != NULL && type->kind == TD_FIELD_TIME)
		append_time(type, value, out);
	else if (value.text != NULL && is_text)
		td_text_append(out, value.text, value.length);
	for (size_t i = strlen("\\x"); !is_text && i + 1 < value.length; i += 2)
		td_text_repeat(out, (char) strtol((char[]){value.text[i], value.text[i + 1], 0}, NULL, 16),
					   1);

	while (type->kind == TD_FIELD_CHAR && out->length > start && out->data[out->length - 1] == ' ')
		out->length--;

	size_t length = out->length - start;
	uint16_t stored = (uint16_t) length;

	if (length > (td_field_is_varying(type) ? TD_FIELD_MAX_SIZE : (size_t) type->size))
		td_fail("a value of %zu bytes does not fit a field of type %s; cast it to a wider one",
				length, type->sql);
	if (td_field_is_varying(type))
		memcpy(out->data + prefix, &stored, sizeof(stored));
	else
		td_text_repeat(out, is_text ? ' ' : '\0', type->size - length);
}

void
td_field_encode(const TdFieldType *type, TdValue value, TdText *out)
{
	double real;

	switch (type->kind)
	{
		case TD_FIELD_INTEGER:
		case TD_FIELD_DECIMAL:
			write_integer(out, value.text ? scan_scaled(value, type->scale) : 0, type->size);
			break;
		case TD_FIELD_FLOAT:
			real = value.text ? strtod(value.text, NULL) : 0;
			td_text_append(out, &real, sizeof(real));
			break;
		case TD_FIELD_DATE:
			if (value.text != NULL && value.length != strlen("2024-01-01"))
				td_fail("the date %.*s is outside Teradata's range", (int) value.length,
						value.text);
			/* The digits of an ISO date, without its dashes, are its integer form. */
			write_integer(out, value.text ? scan_scaled(value, 0) - DATE_BASE_YEAR * 10000 : 0,
						  type->size);
			break;
		default:
			encode_string(type, value, out);
	}
}
