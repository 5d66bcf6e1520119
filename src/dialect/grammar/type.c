/*
 * The grammar of data types and their attributes.
 */
#include "postgres.h"

#include "src/dialect/grammar/grammar.h"

#define MAX_FRACTION_DIGITS 6
#define MAX_LEADING_DIGITS 4

typedef struct TypeName
{
	const char *phrase;
	TdTypeKind kind;
	int length;
	bool graphic;
} TypeName;

/* A phrase comes before any that it starts with. */
static const TypeName type_names[] = {
	{"BYTEINT", TD_TYPE_BYTEINT},
	{"SMALLINT", TD_TYPE_SMALLINT},
	{"INTEGER", TD_TYPE_INTEGER},
	{"INT", TD_TYPE_INTEGER},
	{"BIGINT", TD_TYPE_BIGINT},
	{"DECIMAL", TD_TYPE_DECIMAL},
	{"DEC", TD_TYPE_DECIMAL},
	{"NUMERIC", TD_TYPE_DECIMAL},
	{"NUMBER", TD_TYPE_NUMBER},
	{"FLOAT", TD_TYPE_FLOAT},
	{"REAL", TD_TYPE_FLOAT},
	{"DOUBLE PRECISION", TD_TYPE_FLOAT},
	{"CHARACTER VARYING", TD_TYPE_VARCHAR, TD_MAX_STRING_LENGTH},
	{"CHAR VARYING", TD_TYPE_VARCHAR, TD_MAX_STRING_LENGTH},
	{"CHARACTER LARGE OBJECT", TD_TYPE_CLOB, TD_NO_LIMIT},
	{"CHARACTER", TD_TYPE_CHAR, 1},
	{"CHARACTERS", TD_TYPE_CHAR, 1},
	{"CHARS", TD_TYPE_CHAR, 1},
	{"CHAR", TD_TYPE_CHAR, 1},
	{"VARCHAR", TD_TYPE_VARCHAR, TD_MAX_STRING_LENGTH},
	{"LONG VARCHAR", TD_TYPE_VARCHAR, TD_MAX_STRING_LENGTH},
	{"CLOB", TD_TYPE_CLOB, TD_NO_LIMIT},
	{"GRAPHIC", TD_TYPE_CHAR, 1, true},
	{"VARGRAPHIC", TD_TYPE_VARCHAR, TD_MAX_STRING_LENGTH / 2, true},
	{"LONG VARGRAPHIC", TD_TYPE_VARCHAR, TD_MAX_STRING_LENGTH / 2, true},
	{"BYTE", TD_TYPE_BYTE, 1},
	{"VARBYTE", TD_TYPE_VARBYTE, TD_MAX_STRING_LENGTH},
	{"BINARY LARGE OBJECT", TD_TYPE_BLOB, TD_NO_LIMIT},
	{"BLOB", TD_TYPE_BLOB, TD_NO_LIMIT},
	{"DATE", TD_TYPE_DATE},
	{"TIME", TD_TYPE_TIME},
	{"TIMESTAMP", TD_TYPE_TIMESTAMP},
	{"INTERVAL", TD_TYPE_INTERVAL},
	{"PERIOD", TD_TYPE_PERIOD},
	{"JSON", TD_TYPE_JSON, TD_NO_LIMIT},
	{"XML", TD_TYPE_XML, TD_NO_LIMIT},
	{"XMLTYPE", TD_TYPE_XML, TD_NO_LIMIT},
};

/* In the order of TdTimeField. */
static const char *const time_fields[] = {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND", NULL};

static const TypeName *
find_type_name(const TdParser *parser)
{
	if (!td_parser_at_kind(parser, TD_TOKEN_WORD) || td_parser_at(parser, "CHARACTER SET") ||
		td_parser_at(parser, "CHAR SET"))
		return NULL;
	for (size_t i = 0; i < lengthof(type_names); i++)
		if (td_parser_at(parser, type_names[i].phrase))
			return &type_names[i];
	return NULL;
}

bool
td_parse_at_type(const TdParser *parser)
{
	return find_type_name(parser) != NULL;
}

static int
parse_bounded(TdParser *parser, const char *what, int low, int high)
{
	int location = td_parser_location(parser);
	int64 value = td_parser_integer(parser);

	if (value < low || value > high)
		td_parser_error_at(parser, location, psprintf("%s must be from %d to %d", what, low, high));
	return value;
}

static void
parse_optional_size(TdParser *parser, const char *what, int low, int high, int *size)
{
	if (!td_parser_accept(parser, "("))
		return;
	*size = parse_bounded(parser, what, low, high);
	td_parser_expect(parser, ")");
}

static void
parse_digits(TdParser *parser, TdType *type)
{
	if (!td_parser_accept(parser, "("))
		return;
	if (type->kind != TD_TYPE_NUMBER || !td_parser_accept(parser, "*"))
	{
		type->precision = parse_bounded(parser, "precision", 1, TD_MAX_DECIMAL_DIGITS);
		type->scale = 0;
	}
	if (td_parser_accept(parser, ","))
		type->scale = parse_bounded(parser, "scale", 0,
									type->precision > 0 ? type->precision : TD_MAX_DECIMAL_DIGITS);
	td_parser_expect(parser, ")");
}

/* The size of a large object, which is kept only for showing, and its storage options. */
static void
parse_large_object(TdParser *parser, TdType *type)
{
	static const char *const units[] = {"K", "M", "G", NULL};

	if (td_parser_accept(parser, "("))
	{
		int64 length = parse_bounded(parser, "length", 1, PG_INT32_MAX);

		length <<= 10 * (td_parser_accept_any(parser, units) + 1);
		type->length = Min(length, PG_INT32_MAX);
		td_parser_expect(parser, ")");
	}
	for (;;)
	{
		if (td_parser_accept(parser, "INLINE LENGTH"))
			td_parser_integer(parser);
		else if (td_parser_accept(parser, "STORAGE FORMAT"))
			td_parser_name(parser);
		else if (type->kind != TD_TYPE_JSON || !td_parser_at(parser, "CHARACTER SET") ||
				 !td_parse_type_attribute(parser, type))
			return;
	}
}

bool
td_parse_at_time_field(const TdParser *parser)
{
	return td_parser_at_any(parser, time_fields) >= 0;
}

static TdTimeField
parse_time_field(TdParser *parser)
{
	int field = td_parser_accept_any(parser, time_fields);

	if (field < 0)
		td_parser_error(parser, "YEAR, MONTH, DAY, HOUR, MINUTE or SECOND");
	return field;
}

TdType
td_parse_interval_qualifier(TdParser *parser)
{
	TdType type = td_type_make(TD_TYPE_INTERVAL);
	int location = td_parser_location(parser);

	type.first = type.last = parse_time_field(parser);
	if (td_parser_at(parser, "(") && td_parser_peek(parser, 1)->kind == TD_TOKEN_INTEGER)
	{
		td_parser_next(parser);
		type.precision = parse_bounded(parser, "interval precision", 1, MAX_LEADING_DIGITS);
		if (type.first == TD_FIELD_SECOND && td_parser_accept(parser, ","))
			type.scale = parse_bounded(parser, "precision of seconds", 0, MAX_FRACTION_DIGITS);
		td_parser_expect(parser, ")");
	}
	if (td_parser_at(parser, "TO") && td_parser_word_in(td_parser_peek(parser, 1), time_fields))
	{
		td_parser_next(parser);
		type.last = parse_time_field(parser);
		if (type.last <= type.first ||
			(type.first <= TD_FIELD_MONTH) != (type.last <= TD_FIELD_MONTH))
			td_parser_error_at(parser, location, "invalid interval qualifier");
		if (type.last == TD_FIELD_SECOND && td_parser_peek(parser, 1)->kind == TD_TOKEN_INTEGER)
			parse_optional_size(parser, "precision of seconds", 0, MAX_FRACTION_DIGITS,
								&type.scale);
	}
	if (type.last != TD_FIELD_SECOND)
		type.scale = 0;
	return type;
}

static void
parse_period(TdParser *parser, TdType *type)
{
	static const char *const elements[] = {"DATE", "TIME", "TIMESTAMP", NULL};

	td_parser_expect(parser, "(");
	if (td_parser_at_any(parser, elements) < 0)
		td_parser_error(parser, "DATE, TIME or TIMESTAMP");
	*type = td_parse_type(parser);
	type->element = type->kind;
	type->kind = TD_TYPE_PERIOD;
	td_parser_expect(parser, ")");
}

static TdType
parse_user_type(TdParser *parser)
{
	static const char *const lacking[] = {"ST_GEOMETRY", "MBR",			 "MBB",
										  "DATASET",	 "ARRAY",		 "VARRAY",
										  "TD_ANYTYPE",	 "VARIANT_TYPE", NULL};
	TdType type = td_type_make(TD_TYPE_OTHER);

	td_parser_accept(parser, "SYSUDTLIB .");
	if (td_parser_at_any(parser, lacking) >= 0)
		td_parser_unsupported(parser, td_parser_location(parser),
							  psprintf("type %s", td_parser_peek(parser, 0)->word));
	if (!td_parser_at_name(parser))
		td_parser_error(parser, "a data type");

	TdName name = td_parser_object_name(parser);

	type.schema = name.schema;
	type.name = name.name;
	return type;
}

TdType
td_parse_type(TdParser *parser)
{
	const TypeName *name = find_type_name(parser);
	int ignored;

	if (name == NULL)
		return parse_user_type(parser);
	td_parser_accept(parser, name->phrase);

	TdType type = td_type_make(name->kind);

	type.length = name->length;
	if (name->graphic)
	{
		type.charset = TD_CHARSET_GRAPHIC;
		type.case_rule = TD_CASE_SPECIFIC;
	}
	switch (type.kind)
	{
		case TD_TYPE_DECIMAL:
		case TD_TYPE_NUMBER:
			parse_digits(parser, &type);
			break;
		case TD_TYPE_FLOAT:
			if (td_parser_peek(parser, 1)->kind == TD_TOKEN_INTEGER)
				parse_optional_size(parser, "precision", 1, 54, &ignored);
			break;
		case TD_TYPE_CHAR:
		case TD_TYPE_VARCHAR:
		case TD_TYPE_BYTE:
		case TD_TYPE_VARBYTE:
			parse_optional_size(parser, "length", 1, TD_MAX_STRING_LENGTH, &type.length);
			break;
		case TD_TYPE_CLOB:
		case TD_TYPE_BLOB:
		case TD_TYPE_JSON:
		case TD_TYPE_XML:
			parse_large_object(parser, &type);
			break;
		case TD_TYPE_TIME:
		case TD_TYPE_TIMESTAMP:
			parse_optional_size(parser, "precision of seconds", 0, MAX_FRACTION_DIGITS,
								&type.scale);
			type.with_zone = td_parser_accept(parser, "WITH TIME ZONE");
			td_parser_accept(parser, "WITHOUT TIME ZONE");
			break;
		case TD_TYPE_INTERVAL:
			return td_parse_interval_qualifier(parser);
		case TD_TYPE_PERIOD:
			parse_period(parser, &type);
			break;
		default:
			break;
	}
	return type;
}

bool
td_parse_type_attribute(TdParser *parser, TdType *type)
{
	/* In the order of TdCharset. */
	static const char *const charsets[] = {"LATIN",		"UNICODE", "GRAPHIC",
										   "KANJISJIS", "KANJI1",  NULL};

	if (td_parser_accept(parser, "FORMAT"))
		type->format = td_parser_string(parser);
	else if (td_parser_accept(parser, "TITLE"))
		type->title = td_parser_string(parser);
	else if (td_parser_accept(parser, "NOT CASESPECIFIC") || td_parser_accept(parser, "NOT CS"))
		type->case_rule = TD_CASE_BLIND;
	else if (td_parser_accept(parser, "CASESPECIFIC") || td_parser_accept(parser, "CS"))
		type->case_rule = TD_CASE_SPECIFIC;
	else if (td_parser_accept(parser, "UPPERCASE") || td_parser_accept(parser, "UC"))
		type->uppercase = true;
	else if (td_parser_accept(parser, "CHARACTER SET") || td_parser_accept(parser, "CHAR SET"))
	{
		int charset = td_parser_accept_any(parser, charsets);

		if (charset < 0)
			td_parser_error(parser, "a character set");
		type->charset = TD_CHARSET_LATIN + charset;
	}
	else
		return false;
	return true;
}

static bool
at_attribute(const TdParser *parser)
{
	static const char *const phrases[] = {"NOT CASESPECIFIC",
										  "NOT CS",
										  "CHARACTER SET",
										  "CHAR SET",
										  "CASESPECIFIC",
										  "UPPERCASE",
										  "CS )",
										  "UC )",
										  "CS , FORMAT",
										  "CS , TITLE",
										  "CS , NAMED",
										  "UC , CS",
										  NULL};
	TdTokenKind second = td_parser_peek(parser, 1)->kind;

	if (td_parser_at(parser, "FORMAT") || td_parser_at(parser, "TITLE"))
		return second == TD_TOKEN_STRING;
	if (td_parser_at(parser, "NAMED"))
		return second == TD_TOKEN_WORD || second == TD_TOKEN_QUOTED_NAME;
	return td_parser_at_any(parser, phrases) >= 0;
}

/* Passes over what may follow a type's name, without judging it. */
static void
skip_type_details(TdParser *parser)
{
	static const char *const words[] = {"WITH TIME ZONE", "TO", NULL};

	for (;;)
	{
		const TdToken *inside = td_parser_peek(parser, 1);

		if (td_parser_at(parser, "(") &&
			(inside->kind == TD_TOKEN_INTEGER || inside->word[0] == '*'))
			parser->position = Min(td_parser_peek(parser, 0)->partner + 1, parser->count - 1);
		else if (td_parser_accept_any(parser, words) < 0 &&
				 td_parser_accept_any(parser, time_fields) < 0)
			return;
	}
}

bool
td_parse_at_conversion(const TdParser *parser, int ahead)
{
	TdParser probe = *parser;

	probe.position = Min(probe.position + ahead, probe.count - 1);
	if (!td_parser_accept(&probe, "("))
		return false;
	if (at_attribute(&probe))
		return true;

	const TypeName *name = find_type_name(&probe);

	if (name == NULL)
		return false;
	td_parser_accept(&probe, name->phrase);
	if (name->kind == TD_TYPE_INTERVAL && !td_parse_at_time_field(&probe))
		return false;
	if (name->kind == TD_TYPE_PERIOD)
	{
		if (!td_parser_accept(&probe, "(") || (name = find_type_name(&probe)) == NULL)
			return false;
		td_parser_accept(&probe, name->phrase);
		skip_type_details(&probe);
		if (!td_parser_accept(&probe, ")"))
			return false;
	}
	skip_type_details(&probe);
	if (td_parser_at(&probe, ")"))
		return true;
	td_parser_accept(&probe, ",");
	return at_attribute(&probe);
}

bool
td_parse_is_ambiguous_type(const TdToken *token)
{
	static const char *const words[] = {"DATE", "TIME", "TIMESTAMP", "NUMBER", "JSON",
										"XML",	"CS",	"UC",		 NULL};

	return td_parser_word_in(token, words);
}
