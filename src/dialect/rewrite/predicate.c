/*
 * Comparisons and the other predicates.  Where one operand is a constant, it is the constant that
 * is converted, so that partition elimination, index probes and kernels see a bare column.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "src/types/dates.h"
#include "src/types/format.h"
#include "src/dialect/rewrite/rewrite.h"

static bool
is_postgres_column(const TdValue *value)
{
	return OidIsValid(value->type.oid) && value->type.case_rule == TD_CASE_SPECIFIC;
}

/* Whether a string can meet one of PostgreSQL's own under that one's operators and indexes. */
static bool
adapts_to_postgres(const TdValue *value)
{
	if (value->literal == NULL)
		return OidIsValid(value->type.oid);
	return value->literal[0] == '\0' || value->literal[strlen(value->literal) - 1] != ' ';
}

static void
apply_case_rule(TdTranslator *translator, TdValue *value, TdCaseRule rule, int location)
{
	TdType type = value->type;

	type.case_rule = rule;
	type.oid = InvalidOid;
	type.format = NULL;
	*value = td_cast(translator, *value, type, TD_CAST_IMPLICIT, location);
}

static void
match_case_rules(TdTranslator *translator, TdValue *left, TdValue *right, int location)
{
	bool exact = td_type_is_case_specific(&left->type) || td_type_is_case_specific(&right->type);

	apply_case_rule(translator, left, exact ? TD_CASE_SPECIFIC : TD_CASE_BLIND, location);
	apply_case_rule(translator, right, exact ? TD_CASE_SPECIFIC : TD_CASE_BLIND, location);
}

static void
comparable_strings(TdTranslator *translator, TdValue *left, TdValue *right, int location)
{
	if (!is_postgres_column(left) || !adapts_to_postgres(right))
		match_case_rules(translator, left, right, location);
	else if (right->literal != NULL)
		right->sql = td_name_literal(right->literal);
}

/* A number that is no possible date still compares with a date's integer form. */
static void
comparable_date_and_number(TdTranslator *translator, TdValue *date, TdValue *number, int location)
{
	TdDatetime day = {0};

	if (number->literal != NULL && td_type_is_integer(&number->type) &&
		td_date_from_integer(strtol(number->literal, NULL, 10), &day.year, &day.month, &day.day))
		*number = td_rewrite_datetime_literal(translator, td_format_datetime(&day, "YYYY-MM-DD"),
											  &date->type, NULL, true, location);
	else
		*date = td_cast_to(translator, *date, TD_TYPE_INTEGER, location);
}

/* The type without the limits that would cut or round what is compared with it. */
static TdType
unlimited(TdType type)
{
	if (td_type_is_string(&type) || td_type_is_bytes(&type))
	{
		type.length = TD_NO_LIMIT;
		type.uppercase = false;
	}
	else if (type.kind == TD_TYPE_DECIMAL || type.kind == TD_TYPE_NUMBER)
		type = td_type_make(TD_TYPE_NUMBER);
	else if (type.kind <= TD_TYPE_SMALLINT && type.kind != TD_TYPE_BOOLEAN)
		type = td_type_make(TD_TYPE_INTEGER);
	else if (type.kind == TD_TYPE_INTERVAL)
		type.precision = TD_INTERVAL_MAX_DIGITS;
	else if (type.kind != TD_TYPE_DATE && type.element != TD_TYPE_DATE)
		type.scale = 6;
	return type;
}

/* Of two types that differ, the one with the lower rank is converted. */
static int
rank(const TdType *type)
{
	if (type->kind == TD_TYPE_UNKNOWN)
		return 0;
	if (td_type_is_string(type))
		return 1;
	return td_type_is_number(type) ? 2 : 3 + type->kind;
}

static void
comparable_string_and_number(TdTranslator *translator, TdValue *string, int location)
{
	const char *number = string->literal != NULL ? td_format_read_number(string->literal) : NULL;

	*string = number != NULL ? td_rewrite_number_literal(number)
							 : td_cast_to(translator, *string, TD_TYPE_FLOAT, location);
}

void
td_predicate_comparable(TdTranslator *translator, TdValue *left, TdValue *right, int location)
{
	TdValue *high = rank(&left->type) >= rank(&right->type) ? left : right;
	TdValue *low = high == left ? right : left;

	if (high->type.kind == TD_TYPE_UNKNOWN)
		*high = td_cast_to_string(translator, *high, location);
	if (high->type.kind == TD_TYPE_JSON || high->type.kind == TD_TYPE_XML)
	{
		*high = td_cast_to_string(translator, *high, location);
		td_predicate_comparable(translator, left, right, location);
	}
	else if (td_type_is_string(&high->type) && td_type_is_string(&low->type))
		comparable_strings(translator, is_postgres_column(left) ? left : right,
						   is_postgres_column(left) ? right : left, location);
	else if (td_type_is_number(&high->type) && td_type_is_string(&low->type))
		comparable_string_and_number(translator, low, location);
	else if (high->type.kind == TD_TYPE_DATE && td_type_is_number(&low->type))
		comparable_date_and_number(translator, high, low, location);
	else if (!td_type_is_number(&high->type) && td_type_is_number(&low->type))
		*high = td_cast_to(translator, *high, TD_TYPE_NUMBER, location);
	else if (high->type.kind == TD_TYPE_TIMESTAMP &&
			 (low->type.kind == TD_TYPE_DATE || low->type.kind == TD_TYPE_TIME))
		*high = td_cast(translator, *high, unlimited(low->type), TD_CAST_IMPLICIT, location);
	else if (high->type.kind == TD_TYPE_PERIOD && low->type.kind == TD_TYPE_PERIOD)
		td_cast_to_common(translator, list_make2(left, right), location);
	else if (rank(&low->type) < rank(&high->type) &&
			 !(td_type_is_bytes(&low->type) && td_type_is_bytes(&high->type)))
		*low = td_cast(translator, *low, unlimited(high->type), TD_CAST_IMPLICIT, location);
}

static const char *
commute(const char *symbol)
{
	if (symbol[0] == '<' && symbol[1] != '>')
		return symbol[1] == '=' ? ">=" : ">";
	if (symbol[0] == '>')
		return symbol[1] == '=' ? "<=" : "<";
	return symbol;
}

/* A timestamp compares with a date as a date, which is a range of timestamps; or NULL. */
static const char *
compare_timestamp_with_date(TdValue timestamp, const char *symbol, TdValue date)
{
	const char *day = psprintf("%s::%s", date.sql, td_type_base_sql(&timestamp.type));
	const char *next = psprintf("(%s + 1)::%s", date.sql, td_type_base_sql(&timestamp.type));

	if (strcmp(symbol, "<") == 0 || strcmp(symbol, ">=") == 0)
		return psprintf("(%s %s %s)", timestamp.sql, symbol, day);
	if (strcmp(symbol, "<=") == 0 || strcmp(symbol, ">") == 0)
		return psprintf("(%s %s %s)", timestamp.sql, symbol[0] == '<' ? "<" : ">=", next);
	if (strcmp(symbol, "=") == 0 && date.literal != NULL)
		return psprintf("(%s >= %s AND %s < %s)", timestamp.sql, day, timestamp.sql, next);
	return NULL;
}

const char *
td_predicate_compare(TdTranslator *translator, TdValue left, const char *symbol, TdValue right,
					 int location)
{
	const char *sql = NULL;

	/* The date is the constant more often than not; when the timestamp is, it is simply cut. */
	if (left.type.kind == TD_TYPE_TIMESTAMP && right.type.kind == TD_TYPE_DATE &&
		left.zone == NULL && left.literal == NULL)
		sql = compare_timestamp_with_date(left, symbol, right);
	else if (left.type.kind == TD_TYPE_DATE && right.type.kind == TD_TYPE_TIMESTAMP &&
			 right.zone == NULL && left.literal != NULL)
		sql = compare_timestamp_with_date(right, commute(symbol), left);
	if (sql != NULL)
		return sql;
	td_predicate_comparable(translator, &left, &right, location);
	return psprintf("(%s %s %s)", left.sql, symbol, right.sql);
}

/* The values of (a, b), or the one value of any other expression. */
static List *
row_values(TdTranslator *translator, const TdExpr *expr)
{
	return td_rewrite_values(translator, expr->kind == TD_EXPR_ROW
											 ? expr->args
											 : list_make1(unconstify(TdExpr *, expr)));
}

static const char *
row_sql(List *values)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, values)
		parts = lappend(parts, unconstify(char *, ((TdValue *) lfirst(cell))->sql));
	return list_length(parts) == 1 ? linitial(parts)
								   : psprintf("(%s)", td_rewrite_join(parts, ", "));
}

/* Makes two rows comparable; converts the right one in place and returns the left one's text. */
static const char *
comparable_rows(TdTranslator *translator, List *left, List *right, int location)
{
	List *converted = NIL;
	ListCell *a;
	ListCell *b;

	if (list_length(left) != list_length(right))
		td_rewrite_error(translator, location, ERRCODE_SYNTAX_ERROR, 3608,
						 "cannot compare %d values with %d", list_length(left), list_length(right));
	forboth(a, left, b, right)
	{
		converted = lappend(converted, td_value_copy(*(TdValue *) lfirst(a)));
		td_predicate_comparable(translator, llast(converted), lfirst(b), location);
	}
	return row_sql(converted);
}

/* The text to search and a pattern in PostgreSQL's syntax, where backslash escapes. */
static void
like_operands(TdTranslator *translator, const TdExpr *expr, TdValue *text, TdValue *pattern)
{
	*text = td_cast_to_string(translator, *text, expr->location);
	*pattern = td_cast_to_string(translator, *pattern, expr->location);
	if (expr->escape != NULL)
	{
		TdValue escape = td_cast_to_string(translator, td_translate_expr(translator, expr->escape),
										   expr->location);

		*pattern = td_value_from_text(
			pattern->type,
			psprintf("tdext.like_pattern(%s, %s)", td_value_text(*pattern), td_value_text(escape)));
	}
	else if (pattern->literal == NULL || strchr(pattern->literal, '\\') != NULL)
		*pattern = td_value_from_text(pattern->type,
									  psprintf("tdext.like_pattern(%s)", td_value_text(*pattern)));

	if (is_postgres_column(text))
		pattern->sql = td_value_text(*pattern);
	else
		match_case_rules(translator, text, pattern, expr->location);
}

static const char *
like(TdTranslator *translator, const TdExpr *expr, TdValue text, const TdExpr *pattern_expr)
{
	TdValue pattern = td_translate_expr(translator, pattern_expr);

	like_operands(translator, expr, &text, &pattern);
	return psprintf("(%s %sLIKE %s)", text.sql, expr->negated ? "NOT " : "", pattern.sql);
}

static const char *
quantified_query(TdTranslator *translator, const TdExpr *expr, const TdQuery *query,
				 const char *quantifier)
{
	List *left = row_values(translator, linitial(expr->args));
	TdRows rows = td_query_rows(translator, query, TD_OUTPUT_NESTED);
	const char *symbol = expr->text;
	const char *from;
	List *right = td_query_open(translator, rows, &from);
	const char *before = row_sql(right);
	bool always_null = strstr(before, "NULL") != NULL;

	if (strcmp(symbol, "LIKE") == 0 && list_length(left) == 1 && list_length(right) == 1)
	{
		like_operands(translator, expr, linitial(left), linitial(right));
		symbol = expr->negated ? "NOT LIKE" : "LIKE";
	}

	const char *compared = comparable_rows(translator, left, right, expr->location);
	const char *after = row_sql(right);

	if (always_null || strcmp(before, after) != 0)
		rows.sql =
			psprintf("SELECT %.*s FROM %s", (int) strlen(after) - (list_length(right) > 1 ? 2 : 0),
					 after + (list_length(right) > 1), from);
	if (expr->all && strcmp(symbol, "<>") == 0)
		return psprintf("(%s NOT IN (%s))", compared, rows.sql);
	return psprintf("(%s %s %s(%s))", compared, symbol, quantifier, rows.sql);
}

/* A list stays an IN list, unless its members need the left side converted in different ways. */
static const char *
quantified_list(TdTranslator *translator, const TdExpr *expr)
{
	List *left = row_values(translator, linitial(expr->args));
	bool membership = strcmp(expr->text, expr->all ? "<>" : "=") == 0;
	const char *shared = NULL;
	List *lefts = NIL;
	List *rights = NIL;
	List *tests = NIL;
	ListCell *a;
	ListCell *b;

	for_each_from(a, expr->args, 1)
	{
		List *right = row_values(translator, lfirst(a));
		const char *compared = comparable_rows(translator, left, right, expr->location);

		shared = shared != NULL ? shared : compared;
		membership &= td_rewrite_same(shared, compared);
		lefts = lappend(lefts, unconstify(char *, compared));
		rights = lappend(rights, unconstify(char *, row_sql(right)));
	}
	if (membership)
		return psprintf("(%s %sIN (%s))", shared, expr->all ? "NOT " : "",
						td_rewrite_join(rights, ", "));
	forboth(a, lefts, b, rights)
		tests = lappend(tests,
						psprintf("%s %s %s", td_rewrite_mark(translator, expr->location, lfirst(a)),
								 expr->text, (char *) lfirst(b)));
	return psprintf("(%s)", td_rewrite_join(tests, expr->all ? " AND " : " OR "));
}

static const char *
quantified(TdTranslator *translator, const TdExpr *expr)
{
	List *tests = NIL;
	ListCell *cell;

	if (expr->query != NULL)
		return quantified_query(translator, expr, expr->query, expr->all ? "ALL " : "ANY ");
	if (strcmp(expr->text, "LIKE") != 0)
		return quantified_list(translator, expr);

	TdValue text = td_translate_expr(translator, linitial(expr->args));

	for_each_from(cell, expr->args, 1)
		tests = lappend(
			tests, unconstify(char *, td_rewrite_mark(translator, expr->location,
													  like(translator, expr, text, lfirst(cell)))));
	return psprintf("(%s)", td_rewrite_join(tests, expr->all ? " AND " : " OR "));
}

static const char *
comparison(TdTranslator *translator, const TdExpr *expr)
{
	const TdExpr *first = linitial(expr->args);
	const TdExpr *second = lsecond(expr->args);

	if (first->kind == TD_EXPR_ROW && second->kind == TD_EXPR_SUBQUERY)
		return quantified_query(translator, expr, second->query, "");
	if (first->kind == TD_EXPR_ROW)
		return quantified_list(translator, expr);

	TdValue left = td_translate_expr(translator, first);
	TdExpr own_default = {.kind = TD_EXPR_DEFAULT,
						  .location = second->location,
						  .args = list_make1(linitial(expr->args))};

	if (second->kind == TD_EXPR_DEFAULT && second->args == NIL && first->kind == TD_EXPR_COLUMN)
		second = &own_default;

	TdValue right = td_translate_expr(translator, second);

	if (second->kind == TD_EXPR_FUNCTION && strcmp(second->text, "until_changed") == 0)
		right = td_predicate_until_changed(left.type);
	return td_predicate_compare(translator, left, expr->text, right, expr->location);
}

TdValue
td_predicate_until_changed(TdType type)
{
	if (type.kind != TD_TYPE_TIMESTAMP)
		return td_value_of(TD_TYPE_DATE, "'9999-12-31'::pg_catalog.date");
	return td_value(type, "'9999-12-31 23:59:59%.*s+00'::%s", type.scale + (type.scale > 0),
					".999999", td_type_base_sql(&type));
}

static const char *
between(TdTranslator *translator, const TdExpr *expr)
{
	List *values = td_rewrite_values(translator, expr->args);
	TdValue value = *(TdValue *) linitial(values);

	return psprintf("(%s %s %s)",
					td_predicate_compare(translator, value, expr->negated ? "<" : ">=",
										 *(TdValue *) lsecond(values), expr->location),
					expr->negated ? "OR" : "AND",
					td_predicate_compare(translator, value, expr->negated ? ">" : "<=",
										 *(TdValue *) lthird(values), expr->location));
}

static const char *
null_test(TdTranslator *translator, const TdExpr *expr)
{
	TdValue value = td_translate_expr(translator, linitial(expr->args));

	if (value.type.kind == TD_TYPE_UNKNOWN)
		value = td_cast_to_string(translator, value, expr->location);
	return psprintf("(%s IS %sNULL)", value.sql, expr->negated ? "NOT " : "");
}

TdValue
td_predicate(TdTranslator *translator, const TdExpr *expr)
{
	TdValue value = {.type = td_type_make(TD_TYPE_BOOLEAN), .exact = true};

	if (expr->kind == TD_EXPR_COMPARE)
		value.sql = comparison(translator, expr);
	else if (expr->kind == TD_EXPR_QUANTIFIED)
		value.sql = quantified(translator, expr);
	else if (expr->kind == TD_EXPR_LIKE)
		value.sql = like(translator, expr, td_translate_expr(translator, linitial(expr->args)),
						 lsecond(expr->args));
	else if (expr->kind == TD_EXPR_BETWEEN)
		value.sql = between(translator, expr);
	else if (expr->kind == TD_EXPR_IS_NULL)
		value.sql = null_test(translator, expr);
	else
		value.sql =
			psprintf("EXISTS (%s)", td_query_rows(translator, expr->query, TD_OUTPUT_NESTED).sql);
	return value;
}
