/*
 * The rewrite of expressions: the dispatch by kind, and the kinds that need no file of their own.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "src/dialect/rewrite/function.h"

List *
td_rewrite_values(TdTranslator *translator, List *exprs)
{
	List *values = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		values = lappend(values, td_value_copy(td_translate_expr(translator, lfirst(cell))));
	return values;
}

/* A string that a client binds compares as a literal would. */
static TdValue
parameter(TdTranslator *translator, const TdExpr *expr)
{
	Oid oid = expr->number <= translator->parameter_count
				  ? translator->parameter_types[expr->number - 1]
				  : InvalidOid;
	TdValue value = td_value(td_type_from_oid(oid, -1), "$%d", expr->number);

	if (td_type_is_string(&value.type) && OidIsValid(value.type.oid))
		value.type.case_rule = TD_CASE_DEFAULT;
	return value;
}

static TdValue
negate(TdTranslator *translator, const TdExpr *expr)
{
	TdValue value = td_translate_expr(translator, linitial(expr->args));

	if (value.type.kind != TD_TYPE_INTERVAL)
		value = td_arithmetic_operand(translator, value, expr->location);
	if (value.type.kind == TD_TYPE_BYTEINT || value.type.kind == TD_TYPE_SMALLINT)
		value = td_cast_to(translator, value, TD_TYPE_INTEGER, expr->location);
	value.type.title = NULL;
	return td_value(value.type, "(- %s)", value.sql);
}

TdValue
td_rewrite_concat(TdTranslator *translator, List *values, int location)
{
	TdType type = td_type_varchar(0, TD_CASE_DEFAULT);
	bool bytes = td_type_is_bytes(&((TdValue *) linitial(values))->type);
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, values)
	{
		TdValue part = *(TdValue *) lfirst(cell);

		part = bytes ? td_cast_to(translator, part, TD_TYPE_VARBYTE, location)
					 : td_cast_to_string(translator, part, location);
		parts = lappend(parts, unconstify(char *, bytes ? part.sql : td_value_text(part)));
		type.case_rule = Max(type.case_rule, part.type.case_rule);
		type.charset = Max(type.charset, part.type.charset);
		if (part.type.length == TD_NO_LIMIT || type.length == TD_NO_LIMIT ||
			(int64) type.length + part.type.length > TD_MAX_STRING_LENGTH)
			type.length = TD_NO_LIMIT;
		else
			type.length += part.type.length;
	}

	const char *sql = psprintf("(%s)", td_rewrite_join(parts, " || "));

	if (bytes)
		return (TdValue){.sql = sql, .type = {.kind = TD_TYPE_VARBYTE, .length = type.length}};
	return td_value_from_text(type, sql);
}

/* CASE x WHEN ... keeps its form, and so evaluates x once, unless a comparison converts x. */
static const char *
case_tests(TdTranslator *translator, const TdExpr *expr, List **tests)
{
	TdValue operand = td_translate_expr(translator, expr->operand);
	const char *shared = NULL;
	bool simple = true;
	List *labels = NIL;

	for (int i = 0; i + 1 < list_length(expr->args); i += 2)
	{
		TdValue left = operand;
		TdValue right = td_translate_expr(translator, list_nth(expr->args, i));

		td_predicate_comparable(translator, &left, &right, expr->location);
		shared = shared != NULL ? shared : left.sql;
		simple &= td_rewrite_same(shared, left.sql);
		labels = lappend(labels, unconstify(char *, right.sql));
		*tests = lappend(
			*tests,
			psprintf("%s = %s", td_rewrite_mark(translator, expr->location, left.sql), right.sql));
	}
	if (!simple)
		return "";
	*tests = labels;
	return psprintf(" %s", shared);
}

static TdValue
case_expression(TdTranslator *translator, const TdExpr *expr)
{
	int count = list_length(expr->args);
	const char *operand = "";
	List *tests = NIL;
	List *results = NIL;
	StringInfoData sql;

	if (expr->operand != NULL)
		operand = case_tests(translator, expr, &tests);
	for (int i = 0; i < count; i++)
	{
		const TdExpr *arg = list_nth(expr->args, i);

		if (i % 2 == 1 || i == count - 1)
			results = lappend(results, td_value_copy(td_translate_expr(translator, arg)));
		else if (expr->operand == NULL)
			tests = lappend(tests, unconstify(char *, td_translate_condition(translator, arg)));
	}

	TdType type = td_cast_to_common(translator, results, expr->location);

	initStringInfo(&sql);
	for (int i = 0; i < list_length(results); i++)
	{
		if (i < list_length(tests))
			appendStringInfo(&sql, " WHEN %s THEN ", (char *) list_nth(tests, i));
		else
			appendStringInfoString(&sql, " ELSE ");
		appendStringInfoString(&sql, ((TdValue *) list_nth(results, i))->sql);
	}

	TdValue value = td_value(type, "CASE%s%s END", operand, sql.data);

	pfree(sql.data);
	return value;
}

static TdValue
cast(TdTranslator *translator, const TdExpr *expr)
{
	return td_cast(translator, td_translate_expr(translator, linitial(expr->args)), expr->type,
				   expr->style, expr->location);
}

static TdValue
scalar_subquery(TdTranslator *translator, const TdExpr *expr)
{
	TdRows rows = td_query_rows(translator, expr->query, TD_OUTPUT_NESTED);
	const TdColumn *column = linitial(rows.columns);
	TdValue value = td_value(column->type, "(%s)", rows.sql);

	if (list_length(rows.columns) != 1)
		td_rewrite_error(translator, expr->location, ERRCODE_SYNTAX_ERROR, 3706,
						 "subquery must return only one column");
	if (value.type.kind == TD_TYPE_UNKNOWN)
		value.type.kind = TD_TYPE_INTEGER;
	value.exact = column->exact;
	return value;
}

static const char *
unmatched_options(TdUnmatched unmatched, const char *no_match)
{
	static const char *const endings[] = {"", "", "UNKNOWN", " OR UNKNOWN", ", UNKNOWN"};
	bool has_no_match = unmatched != TD_UNMATCHED_NONE && unmatched != TD_UNMATCHED_UNKNOWN;

	return psprintf("'%s%s'", has_no_match ? no_match : "", endings[unmatched]);
}

static List *
add_range_part(TdTranslator *translator, List *parts, const TdExpr *expr, TdType type)
{
	TdValue value = td_value_of(TD_TYPE_UNKNOWN, "NULL");

	if (expr != NULL && expr->kind != TD_EXPR_STAR)
		value = td_translate_expr(translator, expr);
	value = td_cast(translator, value, type, TD_CAST_IMPLICIT, expr != NULL ? expr->location : -1);
	return lappend(parts, unconstify(char *, value.sql));
}

static TdValue
range_n(TdTranslator *translator, const TdExpr *expr)
{
	TdValue test = td_translate_expr(translator, expr->operand);
	TdType bound = test.type;
	TdType size = td_type_make(TD_TYPE_BIGINT);
	List *starts = NIL;
	List *ends = NIL;
	List *sizes = NIL;
	ListCell *cell;

	if (td_type_is_integer(&bound) || bound.kind == TD_TYPE_UNKNOWN)
		bound = size;
	else if (td_type_is_string(&bound))
		bound = td_type_varchar(TD_NO_LIMIT, bound.case_rule);
	else if (td_type_is_datetime(&bound))
		size = td_type_from_oid(INTERVALOID, -1);
	if (test.type.kind == TD_TYPE_UNKNOWN)
		test = td_cast_to(translator, test, TD_TYPE_INTEGER, expr->location);
	foreach(cell, expr->args)
	{
		const TdRangeSpec *range = lfirst(cell);

		starts = add_range_part(translator, starts, range->start, bound);
		ends = add_range_part(translator, ends, range->end, bound);
		sizes = add_range_part(translator, sizes, range->size, size);
	}
	return td_function_count(TD_TYPE_INTEGER,
							 psprintf("tdext.range_n(%s, ARRAY[%s], ARRAY[%s], ARRAY[%s], %s)",
									  test.sql, td_rewrite_join(starts, ", "),
									  td_rewrite_join(ends, ", "), td_rewrite_join(sizes, ", "),
									  unmatched_options(expr->unmatched, "NO RANGE")));
}

static char *
conditions(TdTranslator *translator, List *exprs, const char *separator)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		parts =
			lappend(parts, unconstify(char *, td_translate_condition(translator, lfirst(cell))));
	return td_rewrite_join(parts, separator);
}

static TdValue
dispatch(TdTranslator *translator, const TdExpr *expr)
{
	switch (expr->kind)
	{
		case TD_EXPR_NULL:
			return (TdValue){.sql = "NULL"};
		case TD_EXPR_LITERAL:
			return td_rewrite_literal(translator, expr);
		case TD_EXPR_COLUMN:
			return td_scope_column(translator, expr);
		case TD_EXPR_VARIABLE:
			return td_scope_variable(translator, expr);
		case TD_EXPR_PARAMETER:
			return parameter(translator, expr);
		case TD_EXPR_DEFAULT:
			return td_scope_default(translator, expr);
		case TD_EXPR_NEGATE:
			return negate(translator, expr);
		case TD_EXPR_ARITHMETIC:
			return td_arithmetic(translator, expr);
		case TD_EXPR_CONCAT:
			return td_rewrite_concat(translator, td_rewrite_values(translator, expr->args),
									 expr->location);
		case TD_EXPR_AND:
		case TD_EXPR_OR:
			return td_value_of(
				TD_TYPE_BOOLEAN, "(%s)",
				conditions(translator, expr->args, expr->kind == TD_EXPR_AND ? " AND " : " OR "));
		case TD_EXPR_NOT:
			return td_value_of(TD_TYPE_BOOLEAN, "(NOT %s)", conditions(translator, expr->args, ""));
		case TD_EXPR_SUBQUERY:
			return scalar_subquery(translator, expr);
		case TD_EXPR_CASE:
			return case_expression(translator, expr);
		case TD_EXPR_CAST:
			return cast(translator, expr);
		case TD_EXPR_FUNCTION:
		case TD_EXPR_METHOD:
			return td_function(translator, expr);
		case TD_EXPR_RANGE_N:
			return range_n(translator, expr);
		case TD_EXPR_CASE_N:
			return td_function_count(TD_TYPE_INTEGER,
									 psprintf("tdext.case_n(ARRAY[%s], %s)",
											  conditions(translator, expr->args, ", "),
											  unmatched_options(expr->unmatched, "NO CASE")));
		case TD_EXPR_STAR:
		case TD_EXPR_ROW:
		case TD_EXPR_GROUPING:
			td_rewrite_error(translator, expr->location, ERRCODE_SYNTAX_ERROR, 3706,
							 "a single value is needed here");
		default:
			return td_predicate(translator, expr);
	}
}

TdValue
td_translate_expr(TdTranslator *translator, const TdExpr *expr)
{
	TdScope *scope = translator->scope;
	bool sampled = scope != NULL && scope->sampled != NIL;
	bool input = scope != NULL && scope->staging && !sampled &&
				 !td_scope_has(scope, expr, TD_FEATURE_WINDOW);

	check_stack_depth();
	if (sampled && !td_scope_has(scope, expr, TD_FEATURE_SAMPLE_ID))
		return td_sample_input(translator, expr);
	if (input)
		scope->staging = false;

	TdValue value = dispatch(translator, expr);

	if (expr->kind != TD_EXPR_LITERAL && !td_value_is_null(&value))
		value.sql = td_rewrite_mark(translator, expr->location, value.sql);
	if (!input)
		return value;
	scope->staging = true;
	return td_window_stage_input(scope, value);
}

const char *
td_translate_condition(TdTranslator *translator, const TdExpr *expr)
{
	TdValue value = td_translate_expr(translator, expr);

	if (value.type.kind != TD_TYPE_BOOLEAN && value.type.kind != TD_TYPE_UNKNOWN)
		td_rewrite_error(translator, expr->location, ERRCODE_DATATYPE_MISMATCH, 3707,
						 "a condition is needed here, not a value of type %s",
						 td_type_name(&value.type));
	return value.type.kind == TD_TYPE_UNKNOWN ? psprintf("%s::boolean", value.sql) : value.sql;
}
