/*
 * The grammar of operators and predicates, loosest first: OR, AND, NOT, predicates, postfix
 * conversions, concatenation, sums, products, powers and signs.
 */
#include "postgres.h"

#include "src/dialect/grammar/grammar.h"
#include "src/dialect/names.h"

static const char *const arithmetic_operators[] = {"+", "-", "*", "/", "MOD", "**", "AT", NULL};
static const char *const concatenation_operators[] = {"||", NULL};

TdExpr *
td_parse_node(TdExprKind kind, int location)
{
	TdExpr *expr = palloc0(sizeof(TdExpr));

	expr->kind = kind;
	expr->location = expr->start = expr->end = location;
	return expr;
}

TdExpr *
td_parse_finish(const TdParser *parser, TdExpr *expr)
{
	ListCell *cell;

	expr->end = td_parser_last_end(parser);
	expr->height = expr->operand != NULL ? expr->operand->height + 1 : 1;
	if (expr->kind == TD_EXPR_RANGE_N)
		return expr;
	foreach(cell, expr->args)
	{
		const TdExpr *arg = lfirst(cell);

		expr->start = Min(expr->start, arg->start);
		expr->height = Max(expr->height, arg->height + 1);
	}
	if (expr->height > TD_MAX_EXPRESSION_HEIGHT)
		ereport(ERROR,
				(errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				 errmsg("expression chains more than %d operators", TD_MAX_EXPRESSION_HEIGHT),
				 td_scanner_errposition(parser->request, expr->location)));
	return expr;
}

static TdExpr *
make_operation(const TdParser *parser, TdExprKind kind, const char *text, int location, List *args)
{
	TdExpr *expr = td_parse_node(kind, location);

	expr->text = text;
	expr->args = args;
	return td_parse_finish(parser, expr);
}

TdExpr *
td_parse_call(const TdParser *parser, const char *name, int location, List *args)
{
	return make_operation(parser, TD_EXPR_FUNCTION, name, location, args);
}

static TdExpr *
negate_if(const TdParser *parser, bool negated, TdExpr *expr)
{
	return negated ? make_operation(parser, TD_EXPR_NOT, NULL, expr->location, list_make1(expr))
				   : expr;
}

List *
td_parse_expr_list(TdParser *parser)
{
	List *list = NIL;

	do
		list = lappend(list, td_parse_expr(parser));
	while (td_parser_accept(parser, ","));
	return list;
}

void
td_parse_cast_target(TdParser *parser, TdExpr *cast)
{
	TdType attributes = {0};

	do
	{
		if (td_parser_accept(parser, "NAMED"))
			cast->text = td_parser_written_name(parser);
		else if (td_parse_type_attribute(parser, &attributes))
			continue;
		else if (cast->type.kind == TD_TYPE_UNKNOWN)
			cast->type = td_parse_type(parser);
		else
			td_parser_error(parser, "an attribute or \")\"");
	} while (td_parser_accept(parser, ",") ||
			 !(td_parser_at(parser, ")") || td_parser_at(parser, "AT")));

	cast->type.format = attributes.format;
	cast->type.title = attributes.title;
	cast->type.uppercase = attributes.uppercase;
	if (attributes.case_rule != TD_CASE_DEFAULT)
		cast->type.case_rule = attributes.case_rule;
	if (attributes.charset != TD_CHARSET_DEFAULT)
		cast->type.charset = attributes.charset;
}

/* Whether the conversion gives only a FORMAT, and one that no string can have. */
static bool
formats_non_string(const TdType *type)
{
	return type->kind == TD_TYPE_UNKNOWN && type->format != NULL &&
		   pg_ascii_toupper(type->format[0]) != 'X';
}

/* Any number of "(type, attribute, ...)". */
static TdExpr *
parse_conversions(TdParser *parser, TdExpr *operand)
{
	/* Parentheses around a concatenation end after its last operand. */
	bool open =
		operand->kind == TD_EXPR_CONCAT && operand->end == ((TdExpr *) llast(operand->args))->end;
	bool last_operand = false;

	while (td_parse_at_conversion(parser, 0))
	{
		TdExpr *cast = td_parse_node(TD_EXPR_CAST, td_parser_next(parser)->location);

		cast->style = TD_CAST_TERADATA;
		td_parse_cast_target(parser, cast);
		td_parser_expect(parser, ")");

		/* In 'x' || d (FORMAT 'YYYY') (CHAR(4)), both can only be meant for d. */
		last_operand = open && (formats_non_string(&cast->type) ||
								(last_operand && cast->type.kind != TD_TYPE_UNKNOWN));
		open = last_operand;
		cast->args = list_make1(last_operand ? llast(operand->args) : operand);
		td_parse_finish(parser, cast);
		if (last_operand)
			llast(operand->args) = cast;
		else
			operand = cast;
	}
	return operand;
}

/*
 * A conversion applies to the whole value before it, as in a / b (FORMAT '9.9').  In the middle of
 * a value, it applies to one operand of the operator that follows.
 */
static TdExpr *
parse_inner_conversions(TdParser *parser, TdExpr *operand, const char *const *operators)
{
	TdParser probe = *parser;

	while (td_parse_at_conversion(&probe, 0))
		probe.position = td_parser_after_parentheses(&probe, 0) - probe.tokens;
	if (probe.position == parser->position || td_parser_at_any(&probe, operators) < 0)
		return operand;
	return parse_conversions(parser, operand);
}

static TdExpr *
parse_operand(TdParser *parser)
{
	TdExpr *expr = td_parse_primary(parser);

	for (;;)
	{
		expr = parse_inner_conversions(parser, expr, arithmetic_operators);

		int location = td_parser_location(parser);

		if (expr->kind != TD_EXPR_STAR && td_parser_accept(parser, "."))
			expr = td_parse_method(parser, expr, td_parser_name(parser));

		else if (td_parser_accept(parser, "AT LOCAL") || td_parser_accept(parser, "AT SOURCE"))
		{
			td_parser_accept(parser, "TIME ZONE");
			expr = td_parse_call(parser, "at time zone", location, list_make1(expr));
		}
		else if (td_parser_accept(parser, "AT TIME ZONE") ||
				 (td_parser_at(parser, "AT") && td_parser_peek(parser, 1)->word[0] != ',' &&
				  td_parser_accept(parser, "AT")))
			expr = td_parse_call(parser, "at time zone", location,
								 list_make2(expr, td_parse_primary(parser)));
		else
			return expr;
	}
}

static TdExpr *
parse_signed(TdParser *parser)
{
	const TdToken *sign = td_parser_peek(parser, 0);
	TdTokenKind second = td_parser_peek(parser, 1)->kind;

	if ((sign->word[0] != '-' && sign->word[0] != '+') || second == TD_TOKEN_INTEGER ||
		second == TD_TOKEN_DECIMAL || second == TD_TOKEN_FLOAT)
		return parse_operand(parser);

	td_parser_next(parser);
	td_parser_enter(parser);

	TdExpr *operand = parse_signed(parser);

	td_parser_leave(parser);
	if (sign->word[0] == '+')
		return operand;
	return make_operation(parser, TD_EXPR_NEGATE, NULL, sign->location, list_make1(operand));
}

static int
arithmetic_precedence(const TdToken *token)
{
	if (token->kind != TD_TOKEN_SYMBOL)
		return strcmp(token->word, "MOD") == 0 ? 2 : 0;
	if (token->word[0] == '*')
		return token->word[1] == '*' ? 3 : 2;
	if (token->word[0] == '/')
		return 2;
	return token->word[0] == '+' || token->word[0] == '-' ? 1 : 0;
}

/* Takes the qualifier of "(a - b) DAY(4) TO SECOND". */
static void
parse_difference_qualifier(TdParser *parser, TdExpr *expr)
{
	if (expr->kind == TD_EXPR_ARITHMETIC && expr->text[0] == '-' &&
		expr->type.kind == TD_TYPE_UNKNOWN && td_parse_at_time_field(parser))
	{
		expr->type = td_parse_interval_qualifier(parser);
		expr->end = td_parser_last_end(parser);
	}
}

static TdExpr *
parse_arithmetic(TdParser *parser, int loosest)
{
	TdExpr *left = parse_signed(parser);

	for (;;)
	{
		parse_difference_qualifier(parser, left);

		const TdToken *symbol = td_parser_peek(parser, 0);
		int precedence = arithmetic_precedence(symbol);

		if (precedence < loosest)
			return left;
		td_parser_next(parser);
		left = make_operation(parser, TD_EXPR_ARITHMETIC, symbol->word, symbol->location,
							  list_make2(left, parse_arithmetic(parser, precedence + 1)));
	}
}

static TdExpr *
parse_concatenated(TdParser *parser)
{
	return parse_inner_conversions(parser, parse_arithmetic(parser, 1), concatenation_operators);
}

static TdExpr *
parse_concatenation(TdParser *parser)
{
	static const char *const period_operators[] = {"P_INTERSECT", "LDIFF", "RDIFF", "P_NORMALIZE",
												   NULL};
	TdExpr *left = parse_concatenated(parser);
	int location = td_parser_location(parser);

	while (td_parser_at_any(parser, period_operators) >= 0)
	{
		const char *name = td_parser_name(parser);

		left = td_parse_call(parser, name, location, list_make2(left, parse_arithmetic(parser, 1)));
	}
	if (!td_parser_at(parser, "||"))
		return left;

	List *args = list_make1(left);

	while (td_parser_accept(parser, "||"))
		args = lappend(args, parse_concatenated(parser));
	return make_operation(parser, TD_EXPR_CONCAT, NULL, location, args);
}

TdExpr *
td_parse_value(TdParser *parser)
{
	td_parser_enter(parser);

	TdExpr *value = parse_conversions(parser, parse_concatenation(parser));

	td_parser_leave(parser);
	return value;
}

static const char *
accept_comparison(TdParser *parser)
{
	static const char *const spellings[] = {
		"< >", "< =", "> =", "=",  "<>", "<=", ">=",	"<", ">",
		"EQ",  "NE",  "LE",	 "GE", "LT", "GT", "NOT =", NULL};
	static const char *const operators[] = {"<>", "<=", ">=", "=",	"<>", "<=", ">=", "<",
											">",  "=",	"<>", "<=", ">=", "<",	">",  "<>"};
	int found = td_parser_accept_any(parser, spellings);

	return found < 0 ? NULL : operators[found];
}

/* The list or query that a value is compared with; a list of literals needs no parentheses. */
static TdExpr *
parse_quantified(TdParser *parser, TdExpr *left, const char *symbol, bool all, int location)
{
	TdExpr *expr = td_parse_node(TD_EXPR_QUANTIFIED, location);

	expr->text = symbol;
	expr->all = all;
	if (td_parse_at_subquery(parser))
		expr->query = td_parse_subquery(parser);
	else if (td_parser_accept(parser, "("))
	{
		expr->args = td_parse_expr_list(parser);
		td_parser_expect(parser, ")");
	}
	else
		do
			expr->args = lappend(expr->args, td_parse_value(parser));
		while (td_parser_at(parser, ",") && td_parser_peek(parser, 1)->word[0] == '\0' &&
			   td_parser_peek(parser, 1)->kind != TD_TOKEN_QUOTED_NAME && td_parser_next(parser));
	expr->args = lcons(left, expr->args);
	return td_parse_finish(parser, expr);
}

/* What follows a comparison operator or LIKE. */
static TdExpr *
parse_comparison(TdParser *parser, TdExpr *left, TdExprKind kind, const char *symbol, int location)
{
	if (td_parser_accept(parser, "ALL"))
		return parse_quantified(parser, left, symbol, true, location);
	if (td_parser_accept(parser, "ANY") || td_parser_accept(parser, "SOME"))
		return parse_quantified(parser, left, symbol, false, location);
	return make_operation(parser, kind, symbol, location, list_make2(left, td_parse_value(parser)));
}

static TdExpr *
parse_like(TdParser *parser, TdExpr *left, bool negated, int location)
{
	TdExpr *like = parse_comparison(parser, left, TD_EXPR_LIKE, "LIKE", location);

	like->negated = negated;
	if (td_parser_accept(parser, "ESCAPE"))
		like->escape = td_parse_value(parser);
	return td_parse_finish(parser, like);
}

static TdExpr *
parse_between(TdParser *parser, TdExpr *left, bool negated, int location)
{
	TdExpr *low = td_parse_value(parser);

	td_parser_expect(parser, "AND");

	TdExpr *between = make_operation(parser, TD_EXPR_BETWEEN, NULL, location,
									 list_make3(left, low, td_parse_value(parser)));

	between->negated = negated;
	return between;
}

/* The predicates that may follow NOT or IS [NOT]; NULL if there is none. */
static TdExpr *
parse_negatable(TdParser *parser, TdExpr *left, bool negated, int location)
{
	static const char *const periods[] = {"OVERLAPS",
										  "CONTAINS",
										  "MEETS",
										  "PRECEDES",
										  "SUCCEEDS",
										  "EQUALS",
										  "IMMEDIATELY PRECEDES",
										  "IMMEDIATELY SUCCEEDS",
										  NULL};

	if (td_parser_accept(parser, "IN"))
		return parse_quantified(parser, left, negated ? "<>" : "=", negated, location);
	if (td_parser_accept(parser, "LIKE"))
		return parse_like(parser, left, negated, location);
	if (td_parser_accept(parser, "BETWEEN"))
		return parse_between(parser, left, negated, location);

	int found = td_parser_accept_any(parser, periods);

	if (found < 0)
		return NULL;
	return negate_if(parser, negated,
					 td_parse_call(parser, td_name_fold(periods[found]), location,
								   list_make2(left, td_parse_value(parser))));
}

static TdExpr *
parse_is(TdParser *parser, TdExpr *left, int location)
{
	bool negated = td_parser_accept(parser, "NOT");
	TdExpr *test;

	if (td_parser_accept(parser, "NULL"))
	{
		test = make_operation(parser, TD_EXPR_IS_NULL, NULL, location, list_make1(left));
		test->negated = negated;
		return test;
	}
	if (td_parser_accept(parser, "UNTIL_CHANGED") || td_parser_accept(parser, "UNTIL_CLOSED"))
		return make_operation(
			parser, TD_EXPR_COMPARE, negated ? "<>" : "=", location,
			list_make2(left, td_parse_call(parser, "until_changed", location, NIL)));
	if ((test = parse_negatable(parser, left, negated, location)) == NULL)
		td_parser_error(parser, "NULL");
	return test;
}

static TdExpr *
parse_predicate(TdParser *parser)
{
	TdExpr *left = td_parse_value(parser);
	int location = td_parser_location(parser);
	int position = parser->position;

	if (td_parser_at(parser, ",") || td_parser_at(parser, ")"))
		return left;

	const char *symbol = accept_comparison(parser);

	if (symbol != NULL)
		return parse_comparison(parser, left, TD_EXPR_COMPARE, symbol, location);
	if (td_parser_accept(parser, "IS"))
		return parse_is(parser, left, location);

	TdExpr *predicate = parse_negatable(parser, left, td_parser_accept(parser, "NOT"), location);

	if (predicate != NULL)
		return predicate;
	parser->position = position;
	return left;
}

static TdExpr *
parse_negation(TdParser *parser)
{
	int location = td_parser_location(parser);

	if (!td_parser_accept(parser, "NOT"))
		return parse_predicate(parser);
	td_parser_enter(parser);

	TdExpr *operand = parse_negation(parser);

	td_parser_leave(parser);
	return make_operation(parser, TD_EXPR_NOT, NULL, location, list_make1(operand));
}

static TdExpr *
parse_junction(TdParser *parser, TdExprKind kind, const char *word, TdExpr *(*operand)(TdParser *) )
{
	TdExpr *first = operand(parser);
	int location = td_parser_location(parser);

	if (!td_parser_at(parser, word))
		return first;

	List *args = list_make1(first);

	while (td_parser_accept(parser, word))
		args = lappend(args, operand(parser));
	return make_operation(parser, kind, word, location, args);
}

static TdExpr *
parse_conjunction(TdParser *parser)
{
	return parse_junction(parser, TD_EXPR_AND, "AND", parse_negation);
}

TdExpr *
td_parse_expr(TdParser *parser)
{
	return parse_junction(parser, TD_EXPR_OR, "OR", parse_conjunction);
}
