/*
 * The grammar of literals, which also settles their types.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "src/dialect/grammar/grammar.h"
#include "src/dialect/names.h"

static TdExpr *
make_literal(const char *text, TdType type, int location)
{
	TdExpr *literal = td_parse_node(TD_EXPR_LITERAL, location);

	literal->text = text;
	literal->type = type;
	return literal;
}

TdExpr *
td_parse_string_node(const char *text, int location)
{
	return make_literal(text, td_type_varchar(pg_mbstrlen(text), TD_CASE_DEFAULT), location);
}

/* An integer has the smallest type up to INTEGER, and above that is a DECIMAL. */
static TdType
exact_number_type(const char *text)
{
	const char *digits = text + strspn(text, "-0");
	int whole = strcspn(digits, ".");
	int scale = digits[whole] == '.' ? strlen(digits + whole + 1) : 0;

	if (digits[whole] != '.' && whole <= 10)
	{
		int64 value = strtoi64(text, NULL, 10);

		if (value >= PG_INT8_MIN && value <= PG_INT8_MAX)
			return td_type_make(TD_TYPE_BYTEINT);
		if (value >= PG_INT16_MIN && value <= PG_INT16_MAX)
			return td_type_make(TD_TYPE_SMALLINT);
		if (value >= PG_INT32_MIN && value <= PG_INT32_MAX)
			return td_type_make(TD_TYPE_INTEGER);
	}
	if (whole + scale > TD_MAX_DECIMAL_DIGITS)
		return td_type_make(TD_TYPE_NUMBER);
	return td_type_decimal(Max(whole + scale, 1), scale);
}

static bool
is_number(const TdToken *token)
{
	return token->kind == TD_TOKEN_INTEGER || token->kind == TD_TOKEN_DECIMAL ||
		   token->kind == TD_TOKEN_FLOAT;
}

static const char *
negate(const char *number)
{
	return number[0] == '-' ? number + 1 : psprintf("-%s", number);
}

static TdExpr *
parse_number(TdParser *parser)
{
	int location = td_parser_location(parser);
	bool negative = td_parser_accept(parser, "-");

	td_parser_accept(parser, "+");

	const TdToken *token = td_parser_next(parser);
	const char *text = negative ? negate(token->text) : token->text;

	return make_literal(
		text, token->kind == TD_TOKEN_FLOAT ? td_type_make(TD_TYPE_FLOAT) : exact_number_type(text),
		location);
}

/* The precision and zone of a TIME or TIMESTAMP literal follow from its text. */
static TdType
datetime_type(TdTypeKind kind, const char *text)
{
	TdType type = td_type_make(kind);
	const char *clock = strchr(text, ':');
	const char *point = clock != NULL ? strchr(clock, '.') : NULL;

	type.scale = point != NULL ? Min((int) strspn(point + 1, "0123456789"), 6) : 0;
	type.with_zone = clock != NULL && strpbrk(clock, "+-Z") != NULL;
	return type;
}

static TdExpr *
parse_datetime(TdParser *parser, TdTypeKind kind)
{
	int location = td_parser_next(parser)->location;
	const char *text = td_parser_string(parser);

	return make_literal(text, datetime_type(kind, text), location);
}

static TdExpr *
parse_interval(TdParser *parser)
{
	int location = td_parser_next(parser)->location;
	bool negative = td_parser_accept(parser, "-");

	td_parser_accept(parser, "+");

	const char *text = td_parser_at_kind(parser, TD_TOKEN_INTEGER) ? td_parser_next(parser)->text
																   : td_parser_string(parser);
	TdType type = td_parse_interval_qualifier(parser);
	const char *point = strchr(text, '.');

	text += strspn(text, " ");
	type.precision = Max(type.precision, (int) strspn(text + strspn(text, "+-"), "0123456789"));
	type.precision = Min(type.precision, 9);
	if (type.last == TD_FIELD_SECOND)
		type.scale = point != NULL ? Min((int) strspn(point + 1, "0123456789"), 6) : 0;
	return make_literal(negative ? negate(text) : text, type, location);
}

static TdExpr *
parse_period_bound(TdParser *parser, char *text, int location)
{
	int length;

	text += strspn(text, " '");
	for (length = strlen(text); length > 0 && strchr(" '", text[length - 1]) != NULL; length--)
		text[length - 1] = '\0';
	if (pg_strcasecmp(text, "UNTIL_CHANGED") == 0)
		return td_parse_call(parser, "until_changed", location, NIL);

	TdTypeKind kind = TD_TYPE_TIMESTAMP;

	if (strchr(text, ':') == NULL)
		kind = TD_TYPE_DATE;
	else if (strcspn(text, ":") <= 2)
		kind = TD_TYPE_TIME;
	return td_parse_finish(parser, make_literal(text, datetime_type(kind, text), location));
}

/* PERIOD '(begin, end)' becomes a call of the constructor. */
static TdExpr *
parse_period(TdParser *parser)
{
	int location = td_parser_next(parser)->location;
	char *text = td_parser_string(parser);
	char *open = strchr(text, '(');
	char *close = strrchr(text, ')');

	if (open == NULL || close == NULL || close < open)
		td_parser_error_at(parser, location, "invalid PERIOD literal");
	*close = '\0';

	char *comma = strchr(open, ',');
	List *bounds = NIL;

	if (comma != NULL)
	{
		*comma = '\0';
		bounds = list_make1(parse_period_bound(parser, comma + 1, location));
	}
	bounds = lcons(parse_period_bound(parser, open + 1, location), bounds);
	return td_parse_call(parser, "period", location, bounds);
}

static TdExpr *
parse_bytes(TdParser *parser)
{
	const TdToken *token = td_parser_next(parser);
	TdType type = td_type_make(TD_TYPE_BYTE);

	type.length = strlen(token->text) / 2;
	return make_literal(token->text, type, token->location);
}

static TdExpr *
parse_typed_literal(TdParser *parser)
{
	const TdToken *second = td_parser_peek(parser, 1);
	bool sign = second->word[0] == '-' || second->word[0] == '+';

	if (td_parser_at(parser, "INTERVAL") &&
		(td_parser_peek(parser, 1 + sign)->kind == TD_TOKEN_STRING ||
		 second->kind == TD_TOKEN_INTEGER))
		return parse_interval(parser);
	if (second->kind != TD_TOKEN_STRING)
		return NULL;
	if (td_parser_at(parser, "DATE"))
		return parse_datetime(parser, TD_TYPE_DATE);
	if (td_parser_at(parser, "TIME"))
		return parse_datetime(parser, TD_TYPE_TIME);
	if (td_parser_at(parser, "TIMESTAMP"))
		return parse_datetime(parser, TD_TYPE_TIMESTAMP);
	return td_parser_at(parser, "PERIOD") ? parse_period(parser) : NULL;
}

TdExpr *
td_parse_literal(TdParser *parser)
{
	const TdToken *token = td_parser_peek(parser, 0);
	bool sign = token->word[0] == '-' || token->word[0] == '+';
	TdExpr *literal;

	if (is_number(td_parser_peek(parser, sign)))
		literal = parse_number(parser);
	else if (token->kind == TD_TOKEN_STRING)
		literal = td_parse_string_node(td_parser_string(parser), token->location);
	else if (token->kind == TD_TOKEN_BYTES)
		literal = parse_bytes(parser);
	else if (td_parser_accept(parser, "NULL"))
		literal = td_parse_node(TD_EXPR_NULL, token->location);
	else
		literal = parse_typed_literal(parser);
	return literal != NULL ? td_parse_finish(parser, literal) : NULL;
}

TdExpr *
td_parse_constant(TdParser *parser)
{
	TdExpr *literal = td_parse_literal(parser);
	const TdToken *token = td_parser_peek(parser, 0);

	if (literal != NULL)
		return literal;
	if (token->kind == TD_TOKEN_WORD && td_name_is_builtin_value(td_name_fold(token->text)) &&
		td_parser_peek(parser, 1)->word[0] != '(')
		return td_parse_call(parser, td_name_fold(td_parser_next(parser)->text), token->location,
							 NIL);
	if (token->word[0] != '(' && td_parser_peek(parser, 1)->word[0] != '(' &&
		!td_parser_at(parser, "NEW"))
		td_parser_error(parser, "a constant");
	return td_parse_primary(parser);
}
