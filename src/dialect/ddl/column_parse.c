/*
 * The grammar of column definitions and constraints.
 */
#include "postgres.h"

#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

#define MAX_COMPRESS_VALUES 255
#define MAX_ATTRIBUTES 100

/* Teradata limits identity values to 18 digits; a longer bound means that limit. */
#define MAX_IDENTITY INT64CONST(999999999999999999)

static int64
parse_identity_value(TdParser *parser)
{
	bool negative = td_parser_accept(parser, "-");
	TdTokenKind kind = td_parser_peek(parser, td_parser_at(parser, "+"))->kind;

	if (kind != TD_TOKEN_INTEGER && kind != TD_TOKEN_DECIMAL)
		td_parser_error(parser, "an integer");
	td_parser_accept(parser, "+");

	int64 value = strtoi64(td_parser_next(parser)->text, NULL, 10);

	value = Max(Min(value, MAX_IDENTITY), -MAX_IDENTITY);
	return negative ? -value : value;
}

static void
parse_identity_option(TdParser *parser, TdIdentity *identity)
{
	if (td_parser_accept(parser, "START WITH"))
		identity->start = parse_identity_value(parser);
	else if (td_parser_accept(parser, "INCREMENT BY"))
		identity->increment = parse_identity_value(parser);
	else if (td_parser_accept(parser, "MINVALUE"))
		identity->minimum = parse_identity_value(parser);
	else if (td_parser_accept(parser, "MAXVALUE"))
		identity->maximum = parse_identity_value(parser);
	else if (td_parser_accept(parser, "CYCLE"))
		identity->cycle = true;
	else if (!td_parser_accept(parser, "NO CYCLE") && !td_parser_accept(parser, "NO MINVALUE") &&
			 !td_parser_accept(parser, "NO MAXVALUE"))
		td_parser_error(parser, "an option of an identity column");
}

static TdIdentity *
parse_identity(TdParser *parser)
{
	TdIdentity *identity = palloc(sizeof(TdIdentity));

	*identity =
		(TdIdentity){.start = 1, .increment = 1, .minimum = -MAX_IDENTITY, .maximum = MAX_IDENTITY};
	identity->always = td_parser_accept(parser, "ALWAYS");
	if (!identity->always)
		td_parser_expect(parser, "BY DEFAULT");
	if (td_parser_at(parser, "AS ROW"))
		td_parser_unsupported(parser, td_parser_location(parser), "a system-versioned table");
	td_parser_expect(parser, "AS IDENTITY");
	if (td_parser_accept(parser, "("))
		while (!td_parser_accept(parser, ")"))
		{
			parse_identity_option(parser, identity);
			td_parser_accept(parser, ",");
		}
	return identity;
}

static bool
at_compress_value(const TdParser *parser)
{
	static const char *const starts[] = {"-",		  "+",		  "NULL",	"DATE",		"TIME",
										 "TIMESTAMP", "INTERVAL", "_LATIN", "_UNICODE", NULL};
	TdTokenKind kind = td_parser_peek(parser, 0)->kind;

	return (kind >= TD_TOKEN_STRING && kind <= TD_TOKEN_FLOAT) ||
		   td_parser_at_any(parser, starts) >= 0;
}

static void
parse_compress(TdParser *parser, TdColumnDef *column)
{
	int start = td_parser_location(parser);
	int count = 0;

	td_parser_next(parser);
	if (td_parser_accept(parser, "USING"))
		td_parser_object_name(parser);
	else if (td_parser_accept(parser, "("))
	{
		do
		{
			if (++count > MAX_COMPRESS_VALUES + 1)
				td_parser_error_at(parser, start, "COMPRESS takes at most 255 values");
			td_parse_constant(parser);
		} while (td_parser_accept(parser, ","));
		td_parser_expect(parser, ")");
	}
	else if (at_compress_value(parser))
		td_parse_constant(parser);

	const char *text = td_parser_text_since(parser, start);

	column->compress =
		column->compress && column->compress[0] ? psprintf("%s %s", column->compress, text) : text;
}

static TdExpr *
parse_default_value(TdParser *parser)
{
	static const char *const operators[] = {"+", "-", "*", "/", "||", NULL};
	int start = parser->position;
	TdExpr *constant = td_parser_at(parser, "(") ? NULL : td_parse_constant(parser);

	if (constant && td_parser_at_any(parser, operators) < 0)
		return constant;
	parser->position = start;
	return td_parse_value(parser);
}

static const char *
parse_constraint_name(TdParser *parser)
{
	static const char *const kinds[] = {"PRIMARY", "UNIQUE",	 "CHECK",
										"FOREIGN", "REFERENCES", NULL};

	if (!td_parser_accept(parser, "CONSTRAINT") || td_parser_at_any(parser, kinds) >= 0)
		return NULL;
	return td_parser_name(parser);
}

static void
parse_reference(TdParser *parser, TdConstraints *constraints, const char *name, List *columns)
{
	static const char *const actions[] = {"ON DELETE NO ACTION", "ON UPDATE NO ACTION",
										  "ON DELETE RESTRICT", "ON UPDATE RESTRICT", NULL};
	TdReferenceDef *reference = palloc0(sizeof(TdReferenceDef));

	td_parser_expect(parser, "REFERENCES");
	reference->name = name;
	reference->columns = columns;
	if (td_parser_accept(parser, "WITH NO CHECK OPTION"))
		reference->enforcement = TD_ENFORCE_NEVER;
	else if (td_parser_accept(parser, "WITH CHECK OPTION"))
		reference->enforcement = TD_ENFORCE_BATCH;
	reference->parent = td_parser_object_name(parser);
	if (td_parser_at(parser, "("))
		reference->parent_columns = td_parser_name_list(parser);
	while (td_parser_accept_any(parser, actions) >= 0)
		continue;
	constraints->references = lappend(constraints->references, reference);
}

static void
add_check(TdConstraints *constraints, const char *name, TdFragment condition)
{
	TdCheckDef *check = palloc(sizeof(TdCheckDef));

	*check = (TdCheckDef){name, condition};
	constraints->checks = lappend(constraints->checks, check);
}

/* A constraint after its name; a column's own has no list of columns. */
static void
parse_constraint_body(TdParser *parser, TdConstraints *constraints, const char *name, List *own)
{
	int location = td_parser_location(parser);
	bool primary = td_parser_accept(parser, "PRIMARY KEY");

	if (primary || td_parser_accept(parser, "UNIQUE"))
	{
		TdIndexDef *index = palloc0(sizeof(TdIndexDef));

		index->role = primary ? TD_ROLE_PRIMARY_KEY : TD_ROLE_UNIQUE_CONSTRAINT;
		index->name = name;
		index->location = location;
		index->unique = true;
		index->columns = own ? own : td_parser_name_list(parser);
		constraints->indexes = lappend(constraints->indexes, index);
	}
	else if (td_parser_accept(parser, "CHECK"))
	{
		td_parser_expect(parser, "(");
		add_check(constraints, name, td_template_parse(parser, td_parse_expr));
		td_parser_expect(parser, ")");
	}
	else if (td_parser_accept(parser, "FOREIGN KEY"))
		parse_reference(parser, constraints, name,
						td_parser_at(parser, "(") || !own ? td_parser_name_list(parser) : own);
	else if (own && td_parser_at(parser, "REFERENCES"))
		parse_reference(parser, constraints, name, own);
	else
		td_parser_error(parser, "PRIMARY KEY, UNIQUE, CHECK or FOREIGN KEY");
}

bool
td_column_at_constraint(const TdParser *parser)
{
	static const char *const starts[] = {"CONSTRAINT",	"PRIMARY KEY", "UNIQUE", "CHECK",
										 "FOREIGN KEY", "REFERENCES",  NULL};

	return td_parser_at_any(parser, starts) >= 0;
}

void
td_column_parse_constraint(TdParser *parser, TdConstraints *constraints)
{
	parse_constraint_body(parser, constraints, parse_constraint_name(parser), NIL);
}

/* BETWEEN low AND high, which is short for a CHECK. */
static void
parse_between(TdParser *parser, const TdColumnDef *column, TdConstraints *constraints)
{
	int start = td_parser_location(parser);

	td_parser_next(parser);
	td_parse_constant(parser);
	td_parser_expect(parser, "AND");
	td_parse_constant(parser);

	TdParser *condition = td_parser_create(psprintf("%s %s", td_template_quote_name(column->name),
													td_parser_text_since(parser, start)));

	add_check(constraints, NULL, td_template_parse(condition, td_parse_expr));
}

static bool
parse_storage_option(TdParser *parser, TdColumnDef *column)
{
	int start = td_parser_location(parser);

	if (td_parser_accept(parser, "INLINE LENGTH"))
		td_parser_integer(parser);
	else if (td_parser_accept(parser, "STORAGE FORMAT"))
		td_parser_name(parser);
	else
		return false;
	column->storage = psprintf("%s %s", column->storage ? column->storage : "",
							   td_parser_text_since(parser, start));
	return true;
}

static void
parse_data_type(TdParser *parser, TdColumnDef *column)
{
	TdType attributes = column->type;
	TdParser inside = *parser;

	if (td_parser_at(parser, "SYSUDTLIB . XML"))
		td_parser_accept(parser, "SYSUDTLIB .");
	column->type = td_parse_type(parser);
	column->type.format = attributes.format;
	column->type.title = attributes.title;
	column->type.uppercase = attributes.uppercase;
	if (attributes.case_rule != TD_CASE_DEFAULT)
		column->type.case_rule = attributes.case_rule;
	if (attributes.charset != TD_CHARSET_DEFAULT)
		column->type.charset = attributes.charset;

	/* The type's grammar passes over storage options. */
	for (int count = 0; count < MAX_ATTRIBUTES && inside.position < parser->position; count++)
		if (!parse_storage_option(&inside, column))
			td_parser_next(&inside);
}

static void
refuse_unsupported_attribute(const TdParser *parser)
{
	static const char *const temporal[] = {
		"AS VALIDTIME",	   "AS TRANSACTIONTIME", "VALIDTIME",
		"TRANSACTIONTIME", "CURRENT VALIDTIME",	 "CURRENT TRANSACTIONTIME",
		"SEQUENCED",	   "NONSEQUENCED",		 NULL};
	int location = td_parser_location(parser);

	if (td_parser_at_any(parser, temporal) >= 0)
		td_parser_unsupported(parser, location, "a temporal table");
	if (td_parser_at(parser, "CONSTRAINT ,") || td_parser_at(parser, "CONSTRAINT )"))
		td_parser_unsupported(parser, location, "a row-level security constraint");
	if (td_parser_at(parser, "AUTO COLUMN"))
		td_parser_unsupported(parser, location, "AUTO COLUMN");
}

static bool
parse_storage(TdParser *parser, TdColumnDef *column)
{
	if (td_parser_at(parser, "COMPRESS") || td_parser_at(parser, "DECOMPRESS USING"))
		parse_compress(parser, column);
	else if (td_parser_accept(parser, "NO COMPRESS"))
		column->compress = "";
	else
		return parse_storage_option(parser, column) ||
			   td_parser_accept(parser, "NO AUTO COMPRESS") ||
			   td_parser_accept(parser, "AUTO COMPRESS");
	return true;
}

static bool
parse_attribute(TdParser *parser, TdColumnDef *column, TdConstraints *constraints)
{
	refuse_unsupported_attribute(parser);
	if (td_parse_type_attribute(parser, &column->type) || parse_storage(parser, column))
		return true;
	if (td_parser_accept(parser, "NOT NULL"))
		column->nullable = TD_NO;
	else if (td_parser_accept(parser, "NULL"))
		column->nullable = TD_YES;
	else if (td_parser_accept(parser, "NO DEFAULT"))
		column->has_default = TD_NO;
	else if (td_parser_accept(parser, "WITH DEFAULT"))
		column->has_default = TD_YES;
	else if (td_parser_accept(parser, "DEFAULT"))
	{
		column->has_default = TD_YES;
		column->default_value = td_template_parse(parser, parse_default_value);
	}
	else if (td_parser_accept(parser, "GENERATED"))
		column->identity = parse_identity(parser);
	else if (td_parser_accept(parser, "NAMED"))
		td_parser_name(parser);
	else if (td_parser_at(parser, "BETWEEN"))
		parse_between(parser, column, constraints);
	else if (td_column_at_constraint(parser))
		parse_constraint_body(parser, constraints, parse_constraint_name(parser),
							  list_make1(pstrdup(column->name)));
	else
		return false;
	return true;
}

TdColumnDef *
td_column_parse(TdParser *parser, TdConstraints *constraints)
{
	static const char *const actions[] = {"ADD", "RENAME", "MODIFY", NULL};
	TdColumnDef *column = palloc0(sizeof(TdColumnDef));

	column->location = td_parser_location(parser);
	if (td_parser_at(parser, "PERIOD FOR"))
		td_parser_unsupported(parser, column->location, "a derived period column");
	column->written_name = td_parser_written_name(parser);
	column->name = td_name_fold(column->written_name);

	/* An old spelling puts the type and its attributes in parentheses, with commas. */
	bool enclosed = td_parser_accept(parser, "(");

	for (int count = 0;; count++)
	{
		if (count > MAX_ATTRIBUTES)
			td_parser_error_at(parser, column->location, "a column has too many attributes");
		if (parse_attribute(parser, column, constraints) ||
			(enclosed && td_parser_accept(parser, ",")))
			continue;
		if (column->type.kind != TD_TYPE_UNKNOWN || !td_parser_at_name(parser) ||
			td_parser_at_any(parser, actions) >= 0)
			break;
		parse_data_type(parser, column);
	}
	if (enclosed)
		td_parser_expect(parser, ")");
	return column;
}
