/*
 * Judging a value for a column without asking the server.
 */
#include <string.h>

#include "src/cli/screen.h"

#define ERROR_OVERFLOW 2616
#define ERROR_BAD_NUMBER 2621
#define ERROR_BAD_DATE 2666
#define ERROR_NULL 3604
#define DATE_LENGTH 10
#define TIME_LENGTH 8
#define INTEGER_DIGITS 9 /* that fit 32 bits */
#define SAFE_INTEGER_DIGITS 18

static TdVerdict
bad(TdProblem *problem, int number, const char *cause)
{
	problem->number = number;
	problem->cause = cause;
	return TD_VALUE_BAD;
}

static bool
is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

static size_t
count_digits(const char *at, const char *end)
{
	const char *start = at;

	while (at < end && is_digit(*at))
		at++;
	return at - start;
}

/* Has it a letter that no spelling of a number has, be it 1e5, 0x1F, NaN, -Infinity or 12.5CR? */
static bool
is_no_number(const char *at, const char *end)
{
	for (; at < end; at++)
		if ((*at | ' ') >= 'a' && (*at | ' ') <= 'z' && !strchr("abcdefinortxy", *at | ' '))
			return true;
	return false;
}

static TdVerdict
screen_number(const TdColumn *column, const char *at, const char *end, TdProblem *problem)
{
	const char *digits = at + (*at == '-' || *at == '+');
	size_t whole = count_digits(digits, end);
	const char *point = digits + whole;
	size_t fraction = point < end && *point == '.' ? count_digits(point + 1, end) : 0;
	int64_t number = 0;

	if (whole == 0 || point + fraction + (fraction > 0) != end)
		return is_no_number(at, end) ? bad(problem, ERROR_BAD_NUMBER, "bad character in a number")
									 : TD_VALUE_UNSURE;
	if (fraction > (size_t) column->scale)
		return TD_VALUE_UNSURE;
	if (column->kind != TD_COLUMN_INTEGER)
		return (int64_t) whole - (*digits == '0') <= column->limit ? TD_VALUE_GOOD
																   : TD_VALUE_UNSURE;
	if (whole > SAFE_INTEGER_DIGITS)
		return TD_VALUE_UNSURE;
	for (; digits < point; digits++)
		number = number * 10 + (*digits - '0');
	return number - (*at == '-') <= column->limit
			   ? TD_VALUE_GOOD
			   : bad(problem, ERROR_OVERFLOW, "numeric overflow");
}

/* In a shape, 9 stands for a digit. */
static inline bool
has_shape(const char *at, const char *end, const char *shape)
{
	size_t length = strlen(shape);
	bool fits = true;

	if ((size_t) (end - at) < length)
		return false;
#pragma GCC unroll 10
	for (size_t i = 0; i < length; i++)
		fits &= shape[i] == '9' ? is_digit(at[i]) : at[i] == shape[i];
	return fits;
}

static int
two_digits(const char *at)
{
	return (at[0] - '0') * 10 + (at[1] - '0');
}

/* Given the shape of one. */
static inline bool
is_date(const char *at)
{
	return td_field_is_date(two_digits(at) * 100 + two_digits(at + 2), two_digits(at + 5),
							two_digits(at + 8));
}

static TdVerdict
screen_time(const TdColumn *column, const char *at, const char *end)
{
	if (!has_shape(at, end, "99:99:99") || two_digits(at) > 23 || at[3] > '5' || at[6] > '5')
		return TD_VALUE_UNSURE;
	at += TIME_LENGTH;
	if (at == end || (has_shape(at, end, ".9") && end - (at + 1) <= column->scale &&
					  at + 1 + count_digits(at + 1, end) == end))
		return TD_VALUE_GOOD;
	return TD_VALUE_UNSURE;
}

static TdVerdict
screen_date(const TdColumn *column, const char *at, const char *end, TdProblem *problem)
{
	if (!has_shape(at, end, "9999-99-99"))
		return TD_VALUE_UNSURE;
	if (!is_date(at))
		return bad(problem, ERROR_BAD_DATE, "invalid date");
	at += DATE_LENGTH;
	if (column->kind == TD_COLUMN_DATE)
		return at == end ? TD_VALUE_GOOD : TD_VALUE_UNSURE;
	return at < end && *at == ' ' ? screen_time(column, at + 1, end) : TD_VALUE_UNSURE;
}

TdVerdict
td_screen_value(const TdColumn *column, TdValue value, TdProblem *problem)
{
	if (value.text == NULL)
		return column->not_null ? bad(problem, ERROR_NULL, "NULL in a NOT NULL column")
								: TD_VALUE_GOOD;

	const char *at = value.text;
	const char *end = at + value.length;

	if (column->kind == TD_COLUMN_STRING)
		return (int64_t) value.length <= column->limit ? TD_VALUE_GOOD : TD_VALUE_UNSURE;
	while (at < end && *at == ' ')
		at++;
	while (at < end && end[-1] == ' ')
		end--;
	if (at == end)
		return TD_VALUE_UNSURE;

	switch (column->kind)
	{
		case TD_COLUMN_INTEGER:
		case TD_COLUMN_DECIMAL:
		case TD_COLUMN_FLOAT:
			return screen_number(column, at, end, problem);
		case TD_COLUMN_DATE:
		case TD_COLUMN_TIMESTAMP:
			return screen_date(column, at, end, problem);
		case TD_COLUMN_TIME:
			return screen_time(column, at, end);
		default:
			return TD_VALUE_UNSURE;
	}
}

/* Skips the commonest spellings of good numbers and dates, and stays put for any other. */
static inline char *
skip_usual_value(const TdColumn *column, char *start, const char *end)
{
	char *at = start;

	if (column->kind == TD_COLUMN_DATE)
		return has_shape(at, end, "9999-99-99") && is_date(at) ? at + DATE_LENGTH : start;
	if (column->kind != TD_COLUMN_DECIMAL &&
		(column->kind != TD_COLUMN_INTEGER || column->limit < INT32_MAX))
		return start;
	while (is_digit(*at))
		at++;
	if (at - start > (column->kind == TD_COLUMN_INTEGER ? INTEGER_DIGITS : column->limit))
		return start;
	if (*at != '.' || at == start)
		return at;

	char *fraction = ++at;

	while (is_digit(*at))
		at++;
	return at > fraction && at - fraction <= column->scale ? at : start;
}

char *
td_screen_line(const TdColumn *columns, const TdLayout *layout, char *line, char *end)
{
	const TdField *fields = layout->fields;
	const int count = layout->count;
	const char delimiter = *end;
	char *at = line;

	for (int i = 0; i < count; i++)
	{
		if (at > end)
			return NULL;

		char *next = skip_usual_value(&columns[i], at, end);
		TdProblem problem;

		if (next == at || *next != delimiter)
		{
			next = memchr(at, delimiter, end + 1 - at);
			if (td_screen_value(&columns[i], (TdValue){next > at ? at : NULL, next - at},
								&problem) != TD_VALUE_GOOD)
				return NULL;
		}
		if (next - at > fields[i].type.size)
			return NULL;
		if (next == at)
		{
			next = memmove(at + TD_SCREEN_NULL_BYTES, at, end + 1 - at);
			end += TD_SCREEN_NULL_BYTES;
			at[0] = '\\';
			at[1] = 'N';
		}
		*next = '\t';
		at = next + 1;
	}
	at[-1] = '\n';
	/* A delimiter may follow the last field. */
	return at >= end ? at : NULL;
}
