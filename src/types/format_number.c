/*
 * FORMAT pictures of numbers, and the reading of numbers from text.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "src/base/errors.h"
#include "src/types/format.h"

#define MAX_PICTURE 200

/* The picture of a NUMBER: its shortest form, in a field of this width. */
#define FREE_PICTURE "FN9"
#define FREE_WIDTH 47

/* Digits that a repeat count of I or F may stand for. */
#define MAX_DIGITS 38

PG_FUNCTION_INFO_V1(td_format_numeric);
PG_FUNCTION_INFO_V1(td_format_float);
PG_FUNCTION_INFO_V1(td_format_parse_number);
PG_FUNCTION_INFO_V1(td_format_try_number);

/* The value is 0.digits times ten to the power of point; digits has no leading zero. */
typedef struct Digits
{
	bool negative;
	char *digits;
	int count;
	int point;
} Digits;

typedef struct Picture
{
	char text[MAX_PICTURE + 1]; /* upper case, repeats written out, "." for the point */
	int length;					/* up to the exponent */
	int point;					/* where the fraction starts, or length */
	char floating;				/* the sign or "$" that is repeated, or 0 */
	int reserved;				/* its first place, which holds no digit */
	int integer_digits;
	int fraction_digits;
	int last_digit;
	const char *exponent; /* after "E", or NULL */
	bool grouped;
	bool zoned;
} Picture;

void
td_format_invalid_picture(const char *picture)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid FORMAT '%s'", picture), td_errnumber(3530)));
}

/* Writes out c(n), c(I) and c(F). */
static bool
expand_repeats(const char *source, int integer_digits, int fraction_digits, Picture *picture)
{
	int length = 0;

	while (*source != '\0')
	{
		char c = pg_ascii_toupper(*source++);
		long count = 1;

		if (*source == '(')
		{
			char *end;
			char letter = pg_ascii_toupper(source[1]);

			count = strtol(source + 1, &end, 10);
			if (letter == 'I' || letter == 'F')
			{
				count = letter == 'I' ? integer_digits + (c != '9' && c != 'Z') : fraction_digits;
				end++;
			}
			if (*end != ')' || count < 0)
				return false;
			source = end + 1;
		}
		if (strchr("9Z$L+-,.DVB/:%EGS", c) == NULL || count > MAX_PICTURE - length)
			return false;
		picture->grouped |= c == 'G';
		picture->zoned |= c == 'S';
		for (; count > 0 && c != 'G' && c != 'S'; count--)
			picture->text[length++] = c == 'D' ? '.' : c == 'L' ? '$' : c;
	}
	picture->text[length] = '\0';
	return true;
}

static bool
holds_digit(const Picture *picture, int place)
{
	char c = picture->text[place];

	return c == '9' || c == 'Z' ||
		   (c == picture->floating && place > picture->reserved &&
			place < (int) strcspn(picture->text, "9Z.V"));
}

/* G puts a comma before each three places of the integer part. */
static bool
insert_groups(Picture *picture)
{
	int digits = 0;

	for (int place = picture->point - 1; place > 0; place--)
	{
		if (!holds_digit(picture, place) || ++digits % 3 != 0 || !holds_digit(picture, place - 1))
			continue;
		if (strlen(picture->text) == MAX_PICTURE)
			return false;
		memmove(picture->text + place + 1, picture->text + place,
				strlen(picture->text + place) + 1);
		picture->text[place] = ',';
		picture->point++;
	}
	return true;
}

static bool
read_picture(const char *source, int integer_digits, int fraction_digits, Picture *picture)
{
	memset(picture, 0, sizeof(Picture));
	if (!expand_repeats(source, integer_digits, fraction_digits, picture))
		return false;

	const char *text = picture->text;
	int leading = strcspn(text, "9Z.VE");

	for (int i = leading - 1; i >= 0; i--)
		if (strchr("$+-", text[i]) != NULL &&
			memchr(text + i + 1, text[i], leading - i - 1) != NULL)
		{
			picture->floating = text[i];
			picture->reserved = i;
		}
	picture->point = strcspn(text, ".VE");
	if (picture->grouped && !insert_groups(picture))
		return false;
	picture->length = strcspn(text, "E");
	if (text[picture->length] == 'E')
		picture->exponent = text + picture->length + 1;
	for (int place = 0; place < picture->length; place++)
		if (holds_digit(picture, place))
		{
			*(place < picture->point ? &picture->integer_digits : &picture->fraction_digits) += 1;
			picture->last_digit = place;
		}
	return picture->integer_digits + picture->fraction_digits > 0;
}

bool
td_format_is_number_picture(const char *picture)
{
	Picture parsed;

	return pg_strcasecmp(picture, FREE_PICTURE) == 0 || read_picture(picture, 1, 1, &parsed);
}

static int
picture_width(const Picture *picture)
{
	return strlen(picture->text) - (strchr(picture->text, 'V') != NULL);
}

int
td_format_number_width(const char *picture)
{
	Picture parsed;

	if (pg_strcasecmp(picture, FREE_PICTURE) == 0)
		return FREE_WIDTH;
	if (!read_picture(picture, MAX_DIGITS, MAX_DIGITS, &parsed))
		td_format_invalid_picture(picture);
	return picture_width(&parsed);
}

/* From the output of numeric or of %e, which it overwrites. */
static Digits
read_digits(char *text)
{
	Digits number = {.negative = text[0] == '-', .digits = text};
	bool fraction = false;
	const char *at = text + number.negative;

	for (; *at != '\0' && *at != 'e'; at++)
	{
		if (*at == '.')
			fraction = true;
		else if (*at == '0' && number.count == 0)
			number.point -= fraction;
		else
		{
			number.digits[number.count++] = *at;
			number.point += !fraction;
		}
	}
	if (*at == 'e')
		number.point += strtol(at + 1, NULL, 10);
	if (number.count == 0)
		number.point = 0;
	return number;
}

static char
digit_at(const Digits *number, int index)
{
	return index >= 0 && index < number->count ? number->digits[index] : '0';
}

/* Keeps so many digits; a half goes to the even neighbour. */
static void
round_digits(Digits *number, int kept)
{
	bool beyond_half = digit_at(number, kept) > '5';

	if (kept >= number->count)
		return;
	for (int i = kept + 1; i < number->count && digit_at(number, kept) == '5'; i++)
		beyond_half |= number->digits[i] != '0';

	bool up = beyond_half || (digit_at(number, kept) == '5' && digit_at(number, kept - 1) % 2 == 1);

	number->count = Max(kept, 0);
	while (up && number->count > 0 && number->digits[number->count - 1] == '9')
		number->count--;
	if (up && number->count > 0)
		number->digits[number->count - 1]++;
	else if (up)
	{
		number->digits[number->count++] = '1';
		number->point++;
	}
	else if (number->count == 0)
		*number = (Digits){.digits = number->digits};
}

static char
sign_character(char symbol, bool negative)
{
	if (symbol == '$')
		return symbol;
	return negative ? '-' : symbol == '+' ? '+' : ' ';
}

static char
literal_character(const Picture *picture, int place, bool started, bool negative)
{
	char c = picture->text[place];

	if (c == 'B' || (c == ',' && !started) ||
		(c == picture->floating && place == picture->reserved))
		return ' ';

	/* A dash between digits is only a dash. */
	if (c == '+' ||
		(c == '-' && (place > picture->last_digit || place < (int) strcspn(picture->text, "9Z."))))
		return sign_character(c, negative);
	return c;
}

static int
write_mantissa(const Picture *picture, const Digits *number, char *out)
{
	int index = number->point - picture->integer_digits;
	int length = 0;
	bool started = false;
	bool all_blank = number->count == 0 && memchr(picture->text, '9', picture->length) == NULL;

	for (int place = 0; place < picture->length; place++)
	{
		char c = picture->text[place];
		bool digit = holds_digit(picture, place);

		if (!started && !all_blank &&
			(c == '9' || place == picture->point || (digit && digit_at(number, index) != '0')))
		{
			started = true;
			if (picture->floating != 0 && length > 0)
				out[length - 1] = sign_character(picture->floating, number->negative);
		}
		if (digit)
			c = started ? digit_at(number, index) : ' ';
		else if (c != 'V')
			c = all_blank ? ' ' : literal_character(picture, place, started, number->negative);
		if (picture->zoned && place == picture->last_digit && started)
			c = (number->negative ? "}JKLMNOPQR" : "{ABCDEFGHI")[c - '0'];
		index += digit;
		if (picture->text[place] != 'V')
			out[length++] = c;
	}
	return length;
}

/* False if the exponent does not fit. */
static bool
write_exponent(const char *picture, int exponent, char *out)
{
	int rest = abs(exponent);
	int length = strlen(picture);

	*out++ = 'E';
	out[length] = '\0';
	for (int i = length - 1; i >= 0; i--)
	{
		if (picture[i] == '+' || picture[i] == '-')
			out[i] = sign_character(picture[i], exponent < 0);
		else
		{
			out[i] = '0' + rest % 10;
			rest /= 10;
		}
	}
	return rest == 0;
}

static char *
free_form(const Digits *number)
{
	StringInfoData text;
	int count = number->count;

	while (count > 0 && number->digits[count - 1] == '0')
		count--;
	initStringInfo(&text);
	appendStringInfoString(&text, count == 0 ? "0" : number->negative ? "-" : "");
	for (int i = Min(number->point, 0); i < Max(count, number->point); i++)
	{
		if (i == number->point)
			appendStringInfoChar(&text, '.');
		appendStringInfoChar(&text, digit_at(number, i));
	}
	return text.data;
}

static text *
format_digits(char *written, bool finite, const char *source)
{
	Digits number = finite ? read_digits(written) : (Digits){.point = PG_INT16_MAX};
	Picture picture;
	char out[MAX_PICTURE + 1];
	int exponent = 0;

	if (pg_strcasecmp(source, FREE_PICTURE) == 0)
		return cstring_to_text(finite ? free_form(&number) : written);
	if (!read_picture(source, Max(Min(number.point, MAX_DIGITS), 1),
					  Max(Min(number.count - number.point, MAX_DIGITS), 0), &picture))
		td_format_invalid_picture(source);

	round_digits(&number, picture.fraction_digits +
							  (picture.exponent != NULL ? picture.integer_digits : number.point));
	if (picture.exponent != NULL && number.count > 0)
	{
		exponent = number.point - picture.integer_digits;
		number.point = picture.integer_digits;
	}

	int length = write_mantissa(&picture, &number, out);

	if (number.point > picture.integer_digits ||
		(picture.exponent != NULL && !write_exponent(picture.exponent, exponent, out + length)))
		memset(out, '*', picture_width(&picture));
	return cstring_to_text_with_len(
		out, picture.exponent != NULL ? length + 1 + (int) strlen(picture.exponent) : length);
}

Datum
td_format_numeric(PG_FUNCTION_ARGS)
{
	Numeric value = PG_GETARG_NUMERIC(0);

	PG_RETURN_TEXT_P(format_digits(
		DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value))),
		!numeric_is_nan(value) && !numeric_is_inf(value), text_to_cstring(PG_GETARG_TEXT_PP(1))));
}

Datum
td_format_float(PG_FUNCTION_ARGS)
{
	double value = PG_GETARG_FLOAT8(0);

	PG_RETURN_TEXT_P(format_digits(psprintf("%.14e", value), isfinite(value),
								   text_to_cstring(PG_GETARG_TEXT_PP(1))));
}

static const char *
copy_digits(const char *text, char **out, bool commas)
{
	for (; (*text >= '0' && *text <= '9') || (commas && *text == ','); text++)
		if (*text != ',')
			*(*out)++ = *text;
	return text;
}

static const char *
take_sign(const char *text, char *sign)
{
	text += strspn(text, " ");
	if (*sign == '\0' && (*text == '+' || *text == '-'))
		*sign = *text++;
	return text + strspn(text, " ");
}

char *
td_format_read_number(const char *text)
{
	char *number = palloc(strlen(text) + 3);
	char *out = number + 1;
	char sign = '\0';

	if (text[strspn(text, " ")] == '\0')
		return pstrdup("0");
	text = take_sign(text, &sign);
	text = take_sign(text + (*text == '$'), &sign);
	text = copy_digits(text, &out, true);
	if (*text == '.')
	{
		*out++ = *text++;
		text = copy_digits(text, &out, false);
	}
	if (out == number + 1 || (out == number + 2 && number[1] == '.'))
		return NULL;
	if (*text == 'e' || *text == 'E')
	{
		*out++ = *text++;
		if (*text == '-')
			*out++ = '-';
		text += *text == '+' || *text == '-' || *text == ' ';

		const char *digits = text;

		text = copy_digits(text, &out, false);
		if (text == digits || text - digits > 3)
			return NULL;
	}
	*out = '\0';
	if (*take_sign(text + (*text == '%' || *text == '$'), &sign) != '\0')
		return NULL;
	number[0] = '-';
	return number + (sign != '-');
}

static Datum
to_numeric(const char *number)
{
	return DirectFunctionCall3(numeric_in, CStringGetDatum(number), ObjectIdGetDatum(InvalidOid),
							   Int32GetDatum(-1));
}

Datum
td_format_parse_number(PG_FUNCTION_ARGS)
{
	const char *string = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const char *number = td_format_read_number(string);

	if (number == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
						errmsg("invalid number: \"%s\"", string), td_errnumber(2620)));
	return to_numeric(number);
}

/* NULL for text that is no number, or lies outside the limits. */
Datum
td_format_try_number(PG_FUNCTION_ARGS)
{
	const char *number = td_format_read_number(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	if (number == NULL || strlen(number) > NUMERIC_MAX_PRECISION)
		PG_RETURN_NULL();

	Datum value = to_numeric(number);

	if (DatumGetBool(DirectFunctionCall2(numeric_lt, value, PG_GETARG_DATUM(1))) ||
		DatumGetBool(DirectFunctionCall2(numeric_gt, value, PG_GETARG_DATUM(2))))
		PG_RETURN_NULL();
	return value;
}
