/*
 * The grammar of operands: names, variables, parentheses, CASE and CAST.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "src/dialect/grammar/grammar.h"
#include "src/dialect/names.h"
#include "src/dialect/rewrite/builtins.h"

#define MAX_PARAMETERS 65535

static TdExpr *
parse_parenthesized(TdParser *parser)
{
	TdExpr *expr = td_parse_node(TD_EXPR_ROW, td_parser_location(parser));

	if (td_parse_at_subquery(parser))
	{
		expr->kind = TD_EXPR_SUBQUERY;
		expr->query = td_parse_subquery(parser);
		return td_parse_finish(parser, expr);
	}
	td_parser_next(parser);
	expr->args = td_parse_expr_list(parser);
	td_parser_expect(parser, ")");
	if (list_length(expr->args) > 1)
		return td_parse_finish(parser, expr);

	TdExpr *inner = linitial(expr->args);

	inner->start = expr->start;
	inner->end = td_parser_last_end(parser);
	return inner;
}

static TdExpr *
parse_case(TdParser *parser)
{
	TdExpr *expr = td_parse_node(TD_EXPR_CASE, td_parser_next(parser)->location);

	if (!td_parser_at(parser, "WHEN"))
		expr->operand = td_parse_value(parser);
	do
	{
		td_parser_expect(parser, "WHEN");
		expr->args = lappend(expr->args, td_parse_expr(parser));
		td_parser_expect(parser, "THEN");
		expr->args = lappend(expr->args, td_parse_expr(parser));
	} while (td_parser_at(parser, "WHEN"));
	if (td_parser_accept(parser, "ELSE"))
		expr->args = lappend(expr->args, td_parse_expr(parser));
	td_parser_expect(parser, "END");
	return td_parse_finish(parser, expr);
}

static TdExpr *
parse_cast(TdParser *parser, TdCastStyle style)
{
	TdExpr *cast = td_parse_node(TD_EXPR_CAST, td_parser_next(parser)->location);

	cast->style = style;
	td_parser_expect(parser, "(");
	cast->args = list_make1(td_parse_expr(parser));
	td_parser_expect(parser, "AS");

	bool enclosed = td_parser_accept(parser, "(");

	td_parse_cast_target(parser, cast);
	if (enclosed)
		td_parser_expect(parser, ")");
	if (td_parser_accept(parser, "AT LOCAL") || td_parser_accept(parser, "AT SOURCE"))
		td_parser_accept(parser, "TIME ZONE");
	else if (td_parser_accept(parser, "AT"))
	{
		td_parser_accept(parser, "TIME ZONE");
		cast->args = list_make1(td_parse_call(parser, "at time zone", cast->location,
											  lappend(cast->args, td_parse_value(parser))));
	}
	td_parser_expect(parser, ")");
	return td_parse_finish(parser, cast);
}

TdExpr *
td_parse_variable(TdParser *parser)
{
	TdExpr *expr = td_parse_node(TD_EXPR_VARIABLE, td_parser_location(parser));

	if (!td_parser_accept(parser, ":"))
		expr->kind = TD_EXPR_COLUMN;
	do
	{
		expr->text = td_parser_written_name(parser);
		expr->names = lappend(expr->names, td_name_fold(expr->text));
		expr->written_names = lappend(expr->written_names, unconstify(char *, expr->text));
	} while (td_parser_peek(parser, 2)->word[0] != '(' && td_parser_accept(parser, "."));
	return td_parse_finish(parser, expr);
}

static TdExpr *
parse_parameter(TdParser *parser)
{
	const TdToken *token = td_parser_next(parser);
	TdExpr *expr = td_parse_node(TD_EXPR_PARAMETER, token->location);
	long number = strtol(token->text, NULL, 10);

	if (number < 1 || number > MAX_PARAMETERS)
		td_parser_error_at(parser, token->location,
						   psprintf("parameters are numbered from 1 to %d", MAX_PARAMETERS));
	expr->number = number;
	return td_parse_finish(parser, expr);
}

/* After a name: f(DATE) calls a function, but d (DATE) converts a column. */
static bool
at_arguments(const TdParser *parser, const char *name)
{
	if (!td_parse_at_conversion(parser, 0))
		return td_parser_at(parser, "(");
	return td_parser_peek(parser, 2)->word[0] == ')' &&
		   td_parse_is_ambiguous_type(td_parser_peek(parser, 1)) &&
		   !td_name_is_builtin_value(name) && td_builtin_exists(name);
}

/* RETURNS after a call gives its result a type. */
static TdExpr *
parse_returns(TdParser *parser, TdExpr *call)
{
	if (!td_parser_accept(parser, "RETURNS"))
		return call;
	if (td_parser_at(parser, "STYLE"))
		td_parser_unsupported(parser, td_parser_location(parser), "RETURNS STYLE");

	TdExpr *cast = td_parse_node(TD_EXPR_CAST, call->location);

	cast->args = list_make1(call);
	cast->type = td_parse_type(parser);
	while (td_parse_type_attribute(parser, &cast->type))
		continue;
	return td_parse_finish(parser, cast);
}

TdExpr *
td_parse_method(TdParser *parser, TdExpr *object, const char *name)
{
	TdExpr *method = td_parse_node(TD_EXPR_METHOD, td_parser_peek(parser, -1)->location);

	method->text = name;
	if (td_parser_accept(parser, "(") && !td_parser_accept(parser, ")"))
	{
		method->args = td_parse_expr_list(parser);
		td_parser_expect(parser, ")");
	}
	method->args = lcons(object, method->args);
	return parse_returns(parser, td_parse_finish(parser, method));
}

/* column.name(...) is a method, where schema.name(...) is a function. */
static TdExpr *
parse_qualified_call(TdParser *parser, TdExpr *path)
{
	const char *name = llast(path->names);

	path->names = list_delete_last(path->names);
	path->written_names = list_delete_last(path->written_names);
	if (path->names == NIL || (list_length(path->names) == 1 && !td_builtin_is_method(name)))
		return parse_returns(parser, td_parse_function(parser, name, path->names, path->location));
	path->text = llast(path->written_names);
	return td_parse_method(parser, td_parse_finish(parser, path), name);
}

static void
add_json_step(TdExpr *expr, char *step)
{
	expr->names = lappend(expr->names, step);
	expr->written_names = lappend(expr->written_names, step);
}

/* [n], [*], [n, m] and [from:to] in a JSON name are kept as parts of it, in JSONPath's spelling. */
static bool
accept_json_subscript(TdParser *parser, TdExpr *expr)
{
	StringInfoData step;

	if (!td_parser_accept(parser, "["))
		return false;
	initStringInfo(&step);
	do
	{
		appendStringInfoString(&step, step.len == 0 ? "[" : ",");
		if (td_parser_accept(parser, "*"))
			appendStringInfoChar(&step, '*');
		else if (td_parser_at_kind(parser, TD_TOKEN_INTEGER))
			appendStringInfo(&step, INT64_FORMAT, td_parser_integer(parser));
		else
			td_parser_unsupported(parser, td_parser_location(parser),
								  "a subscript other than numbers");
		if (td_parser_accept(parser, ":"))
			appendStringInfo(&step, " to " INT64_FORMAT, td_parser_integer(parser) - 1);
	} while (td_parser_accept(parser, ","));
	if (td_parser_at(parser, ":"))
		td_parser_unsupported(parser, td_parser_location(parser), "a slice with a step");
	td_parser_expect(parser, "]");
	add_json_step(expr, psprintf("%s]", step.data));
	return true;
}

static TdExpr *
parse_name(TdParser *parser)
{
	TdExpr *expr = td_parse_node(TD_EXPR_COLUMN, td_parser_location(parser));

	expr->quoted = td_parser_at_kind(parser, TD_TOKEN_QUOTED_NAME);
	do
	{
		if (expr->names != NIL && td_parser_accept(parser, "*"))
		{
			expr->kind = TD_EXPR_STAR;
			return td_parse_finish(parser, expr);
		}
		expr->text = td_parser_written_name(parser);
		expr->names = lappend(expr->names, td_name_fold(expr->text));
		expr->written_names = lappend(expr->written_names, unconstify(char *, expr->text));
		while (accept_json_subscript(parser, expr))
			continue;
		if (td_parser_at(parser, ". ."))
			add_json_step(expr, pstrdup(td_parser_next(parser)->text));
	} while (td_parser_accept(parser, "."));

	if (at_arguments(parser, llast(expr->names)))
		return parse_qualified_call(parser, expr);

	/*
	 * Bare DATE is today in Teradata, but may be a column of a table made in PostgreSQL's spelling.
	 * A request that puts such a name in quotes shows that it follows Teradata's rule.
	 */
	if (list_length(expr->names) == 1 && !expr->quoted && parser->quotes_builtin &&
		td_name_is_builtin_value(linitial(expr->names)))
		return td_parse_call(parser, linitial(expr->names), expr->location, NIL);
	return td_parse_finish(parser, expr);
}

static TdExpr *
parse_exists(TdParser *parser)
{
	TdExpr *expr = td_parse_node(TD_EXPR_EXISTS, td_parser_next(parser)->location);

	expr->query = td_parse_subquery(parser);
	return td_parse_finish(parser, expr);
}

static TdExpr *
parse_default(TdParser *parser)
{
	TdExpr *expr = td_parse_node(TD_EXPR_DEFAULT, td_parser_next(parser)->location);

	if (td_parser_accept(parser, "("))
	{
		expr->args = list_make1(td_parse_variable(parser));
		td_parser_expect(parser, ")");
	}
	return td_parse_finish(parser, expr);
}

/* NEW JSON(...) and NEW XML(...) are casts; the other constructors are of types that tdext lacks.
 */
static TdExpr *
parse_constructor(TdParser *parser)
{
	int location = td_parser_next(parser)->location;
	TdExpr *cast = td_parse_node(TD_EXPR_CAST, location);

	if (!td_parser_at(parser, "JSON") && !td_parser_at(parser, "XML"))
		td_parser_unsupported(parser, location,
							  psprintf("NEW %s", td_parser_peek(parser, 0)->word));
	cast->type = td_type_make(td_parser_next(parser)->word[0] == 'J' ? TD_TYPE_JSON : TD_TYPE_XML);
	td_parser_expect(parser, "(");
	cast->args = list_make1(td_parser_at(parser, ")") ? td_parse_string_node("{}", location)
													  : td_parse_value(parser));
	if (td_parser_accept(parser, ","))
		td_parser_name(parser);
	td_parser_expect(parser, ")");
	return td_parse_finish(parser, cast);
}

/* ODBC's {d '...'}, {t '...'}, {ts '...'} and {fn f(...)}. */
static TdExpr *
parse_escape_clause(TdParser *parser)
{
	static const char *const kinds[] = {"{ D", "{ T", "{ TS", "{ FN", NULL};
	TdExpr *cast = td_parse_node(TD_EXPR_CAST, td_parser_location(parser));
	int kind = td_parser_accept_any(parser, kinds);

	if (kind < 0)
		td_parser_error(parser, "an expression");

	TdExpr *value = td_parse_value(parser);

	td_parser_expect(parser, "}");
	if (TD_TYPE_DATE + kind > TD_TYPE_TIMESTAMP)
		return value;
	cast->type = td_type_make(TD_TYPE_DATE + kind);
	cast->args = list_make1(value);
	return td_parse_finish(parser, cast);
}

static TdExpr *
parse_word(TdParser *parser)
{
	static const char *const reserved_functions[] = {"LEFT (", "RIGHT (", "END (", NULL};
	int location = td_parser_location(parser);

	if (td_parser_at(parser, "CASE"))
		return parse_case(parser);
	if (td_parser_at(parser, "CAST"))
		return parse_cast(parser, TD_CAST_EXPLICIT);
	if (td_parser_at(parser, "TRYCAST ("))
		return parse_cast(parser, TD_CAST_TRY);
	if (td_parser_at(parser, "EXISTS"))
		return parse_exists(parser);
	if (td_parser_at(parser, "DEFAULT"))
		return parse_default(parser);
	if (td_parser_at(parser, "NEW") && td_parser_peek(parser, 1)->kind == TD_TOKEN_WORD &&
		td_parser_peek(parser, 2)->word[0] == '(')
		return parse_constructor(parser);
	if (td_parser_at_any(parser, reserved_functions) >= 0)
		return td_parse_function(parser, td_name_fold(td_parser_next(parser)->text), NIL, location);
	if (!td_parser_at_name(parser))
		td_parser_error(parser, "an expression");
	return parse_name(parser);
}

TdExpr *
td_parse_primary(TdParser *parser)
{
	TdExpr *literal = td_parse_literal(parser);

	if (literal != NULL)
		return literal;
	if (td_parser_at(parser, "("))
		return parse_parenthesized(parser);
	if (td_parser_at(parser, ":"))
		return td_parse_variable(parser);
	if (td_parser_at(parser, "{"))
		return parse_escape_clause(parser);
	if (td_parser_at_kind(parser, TD_TOKEN_PARAMETER))
		return parse_parameter(parser);
	return parse_word(parser);
}
