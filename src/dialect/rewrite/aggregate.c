/*
 * Aggregates and window functions, the old OLAP functions included.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "src/dialect/dialect.h"
#include "src/dialect/rewrite/function.h"

static _Noreturn void
misused(const TdCall *call, const char *problem)
{
	td_rewrite_error(call->translator, call->location, ERRCODE_SYNTAX_ERROR, 3706, "%s %s",
					 call->expr->text, problem);
}

/* The frame of a window aggregate is the whole partition unless it says otherwise. */
static const char *
over(const TdCall *call)
{
	const TdWindow *window = call->expr->window;

	if (window == NULL)
		return "";
	if (window->frame == NULL && window->reset_when == NULL)
		return td_window_over(call->translator, call->expr, NIL, NULL, false);
	return td_window_over(call->translator, call->expr, window->order,
						  window->frame != NULL ? window->frame : TD_WHOLE_PARTITION, false);
}

static char *
aggregate_sql(const TdCall *call, const char *function)
{
	if (call->expr->ignore_nulls)
		misused(call, "takes no IGNORE NULLS");
	return psprintf("%s(%s%s%s)%s", function, call->expr->distinct ? "DISTINCT " : "",
					call->args != NIL ? td_call_expand(call, "%*") : "*",
					td_window_order(call->translator, call->expr->order, false), over(call));
}

static TdValue *
typed_argument(const TdCall *call)
{
	TdValue *arg = linitial(call->args);

	*arg = td_select_finish(*arg, TD_OUTPUT_NESTED);
	if (arg->type.kind == TD_TYPE_UNKNOWN)
		arg->type.kind = TD_TYPE_INTEGER;
	arg->type.title = NULL;
	return arg;
}

static TdValue
count(TdCall *call)
{
	if (call->args != NIL)
		typed_argument(call);

	TdValue value = td_function_count(TD_TYPE_INTEGER, aggregate_sql(call, "pg_catalog.count"));

	if (td_dialect_session_mode == TD_MODE_ANSI)
	{
		value.type = td_type_decimal(TD_MAX_DECIMAL_DIGITS, 0);
		value.type.oid = INT8OID;
	}
	return value;
}

/* The sum of the argument, given the call of PostgreSQL's sum() over it. */
static TdValue
sum_of(TdType type, const char *sql)
{
	bool bigint = td_type_oid(&type) == INT8OID;

	if (type.kind == TD_TYPE_DECIMAL)
		type.precision = TD_MAX_DECIMAL_DIGITS;
	else if (type.kind == TD_TYPE_NUMBER)
		type = td_type_make(TD_TYPE_NUMBER);
	else if (type.kind == TD_TYPE_INTERVAL)
		type.precision = 4;
	else if (td_type_is_integer(&type))
		type = td_function_count(Max(type.kind, TD_TYPE_INTEGER), sql).type;
	return td_value(type, bigint ? "%s::bigint" : "%s", sql);
}

static TdValue *
summed_argument(const TdCall *call)
{
	TdValue *arg = typed_argument(call);

	if (arg->type.kind != TD_TYPE_INTERVAL)
		*arg = td_arithmetic_operand(call->translator, *arg, call->location);
	return arg;
}

static TdValue
sum(TdCall *call)
{
	TdType type = summed_argument(call)->type;

	return sum_of(type, aggregate_sql(call, "pg_catalog.sum"));
}

/* An average is a FLOAT in the FORMAT of its operand. */
static TdValue
average_of(const TdCall *call, TdType operand, const char *sql)
{
	TdType type = td_type_make(TD_TYPE_FLOAT);

	if (operand.kind == TD_TYPE_INTERVAL)
		return td_cast(call->translator, td_value(operand, "%s", sql), operand, TD_CAST_IMPLICIT,
					   call->location);
	if (operand.kind == TD_TYPE_NUMBER)
		return td_value_of(TD_TYPE_NUMBER, "%s", sql);
	type.format = td_type_format(&operand);
	return td_value_exact(td_value(type, "%s", sql));
}

static TdValue
average(TdCall *call)
{
	TdValue *arg = typed_argument(call);

	if (arg->type.kind == TD_TYPE_DATE)
	{
		arg->sql = psprintf("(%s - '2000-01-01'::pg_catalog.date)", arg->sql);
		return td_value(arg->type,
						"('2000-01-01'::pg_catalog.date + pg_catalog.floor(%s)::integer)",
						aggregate_sql(call, "pg_catalog.avg"));
	}

	TdType operand = summed_argument(call)->type;

	return average_of(call, operand, aggregate_sql(call, "pg_catalog.avg"));
}

static TdValue
min_or_max(TdCall *call)
{
	TdValue *arg = typed_argument(call);
	TdType type = arg->type;
	const char *name = call->builtin->template;

	if (type.kind == TD_TYPE_JSON || type.kind == TD_TYPE_XML)
		misused(call, "needs values that have an order");
	if (td_type_is_bytes(&type) || type.kind == TD_TYPE_PERIOD || type.kind == TD_TYPE_BOOLEAN ||
		type.kind == TD_TYPE_OTHER)
		return td_value(type, "%s", aggregate_sql(call, psprintf("tdext.%s_of", name)));
	if (type.oid == VARCHAROID || type.oid == NAMEOID)
		type = td_type_from_oid(TEXTOID, -1);
	return td_value(type, "%s", aggregate_sql(call, psprintf("pg_catalog.%s", name)));
}

/* The template is the function's name. */
static TdValue
statistic(TdCall *call)
{
	char result = call->builtin->result;
	const char *sql = aggregate_sql(call, call->builtin->template);

	return result == 'c' ? td_function_count(TD_TYPE_INTEGER, sql)
						 : td_value_of(TD_TYPE_FLOAT, "%s", sql);
}

/* PostgreSQL's ordered-set aggregates spill to disk, but cannot be windows. */
static const char *
percentile_sql(const TdCall *call, const char *value, const char *fraction, bool descending)
{
	bool continuous = call->builtin->result == 'f';

	if (call->expr->window != NULL)
		return psprintf(
			"tdext.percentile(tdext.sorted(%s::double precision)%s, %s, %s, %s)::numeric", value,
			over(call), fraction, continuous ? "true" : "false", descending ? "true" : "false");
	if (call->expr->order == NIL)
		return psprintf(
			"((pg_catalog.percentile_disc(0.5) WITHIN GROUP (ORDER BY %s)::numeric + "
			"pg_catalog.percentile_disc(0.5) WITHIN GROUP (ORDER BY %s DESC)::numeric) * 0.5)",
			value, value);
	return psprintf("pg_catalog.%s(%s) WITHIN GROUP (ORDER BY %s%s)::numeric", call->builtin->name,
					fraction, value, descending ? " DESC" : "");
}

/* MEDIAN(x), and PERCENTILE_CONT or PERCENTILE_DISC(p) WITHIN GROUP (ORDER BY x). */
static TdValue
percentile(TdCall *call)
{
	bool median = strcmp(call->builtin->name, "median") == 0;

	if (list_length(call->expr->order) != (median ? 0 : 1) || call->expr->distinct)
		misused(call, "takes one value to order by, and no DISTINCT");

	const TdSortKey *key = median ? NULL : linitial(call->expr->order);
	TdValue value = median ? td_call_arg(call, 0) : td_translate_expr(call->translator, key->expr);
	bool date = value.type.kind == TD_TYPE_DATE;
	TdValue number =
		date ? td_value_of(TD_TYPE_INTEGER, "(%s - '0001-01-01'::pg_catalog.date)", value.sql)
			 : td_arithmetic_operand(call->translator, value, call->location);
	TdValue result =
		td_value_of(TD_TYPE_NUMBER, "%s",
					percentile_sql(call, number.sql, median ? "0.5" : td_call_arg(call, 0).sql,
								   key != NULL && key->descending));

	/* The result has the type of the values, so a median of integers is cut. */
	result = td_cast(call->translator, result, number.type, TD_CAST_IMPLICIT, call->location);
	return date ? td_value(value.type, "('0001-01-01'::pg_catalog.date + %s)", result.sql) : result;
}

static TdValue
grouping(TdCall *call)
{
	typed_argument(call);
	return td_value_of(TD_TYPE_INTEGER, "%s", td_call_expand(call, "GROUPING(%*)"));
}

/* Teradata sets the values apart by a blank. */
static TdValue
xmlagg(TdCall *call)
{
	return td_value_from_text(
		td_type_make(TD_TYPE_CLOB),
		psprintf("pg_catalog.string_agg(%s, ' '%s)%s", td_call_expand(call, "%1"),
				 td_window_order(call->translator, call->expr->order, false), over(call)));
}

static TdValue
json_aggregate(TdCall *call)
{
	return td_value_of(
		TD_TYPE_JSON, "%s%s",
		td_call_expand(call, "pg_catalog.json_agg(pg_catalog.json_build_object(%*))"), over(call));
}

static const TdWindow *
required_window(const TdCall *call)
{
	if (call->expr->window == NULL || call->expr->distinct)
		misused(call, "needs OVER, and takes no DISTINCT");
	return call->expr->window;
}

static TdValue
ranking(TdCall *call)
{
	const TdWindow *window = required_window(call);
	TdValue value = td_call_apply(call);

	value.sql = psprintf("%s%s", value.sql,
						 td_window_over(call->translator, call->expr, window->order, NULL, false));
	return value;
}

/* With ORDER BY, and no frame of their own, these two end at the current row. */
static TdValue
first_or_last(TdCall *call)
{
	const TdWindow *window = required_window(call);
	TdValue *arg = typed_argument(call);
	const char *frame = window->order != NIL ? "ROWS UNBOUNDED PRECEDING" : TD_WHOLE_PARTITION;

	return td_value(arg->type,
					call->expr->ignore_nulls ? "tdext.%s_not_null(%s)%s"
											 : "pg_catalog.%s_value(%s)%s",
					call->builtin->template, arg->sql,
					td_window_over(call->translator, call->expr, window->order,
								   window->frame != NULL ? window->frame : frame, false));
}

static TdValue
lag_or_lead(TdCall *call)
{
	const TdWindow *window = required_window(call);
	TdValue *arg = typed_argument(call);
	TdType type = arg->type;
	bool has_default = list_length(call->args) == 3;

	if (has_default)
		type = td_cast_to_common(call->translator, list_make2(arg, lthird(call->args)),
								 call->location);
	if (!call->expr->ignore_nulls)
		return td_value(type, "pg_catalog.%s(%s)%s", call->builtin->name,
						td_call_expand(call, "%*"),
						td_window_over(call->translator, call->expr, window->order, NULL, false));

	/* LEAD is LAG in the opposite order. */
	const char *found = psprintf("tdext.recent_not_null(%s, %s)%s", arg->sql,
								 list_length(call->args) > 1 ? td_call_arg(call, 1).sql : "1",
								 td_window_over(call->translator, call->expr, window->order,
												"ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING",
												strcmp(call->builtin->name, "lead") == 0));

	return has_default ? td_value(type, "COALESCE(%s, %s)", found, td_call_arg(call, 2).sql)
					   : td_value(type, "%s", found);
}

static const char *
old_over(const TdCall *call, List *order, const char *frame)
{
	if (call->expr->window != NULL)
		misused(call, "takes no OVER");
	return td_window_over(call->translator, call->expr, order, frame, false);
}

static long
moving_width(const TdCall *call)
{
	const TdExpr *width = lsecond(call->expr->args);

	if (width->kind != TD_EXPR_LITERAL || !td_type_is_integer(&width->type) ||
		width->text[0] == '-' || strtol(width->text, NULL, 10) == 0)
		misused(call, "needs a positive integer as its width");
	return strtol(width->text, NULL, 10);
}

/* CSUM, MSUM and MAVG. */
static TdValue
moving_aggregate(TdCall *call)
{
	TdValue *arg = summed_argument(call);
	const char *frame = list_length(call->args) == 1
							? "ROWS UNBOUNDED PRECEDING"
							: psprintf("ROWS %ld PRECEDING", moving_width(call) - 1);
	const char *sql = psprintf("pg_catalog.%s(%s)%s", call->builtin->template, arg->sql,
							   old_over(call, call->expr->order, frame));

	return call->builtin->result == 'f' ? average_of(call, arg->type, sql) : sum_of(arg->type, sql);
}

static TdValue
moving_difference(TdCall *call)
{
	TdValue value = *typed_argument(call);
	TdValue earlier = td_value(value.type, "pg_catalog.lag(%s, %ld)%s", value.sql,
							   moving_width(call), old_over(call, call->expr->order, NULL));

	return td_arithmetic_apply(call->translator, value, "-", earlier, call->location);
}

/* The value that a line through the rows before predicts for this row. */
static TdValue
moving_regression(TdCall *call)
{
	const TdSortKey *key = linitial(call->expr->order);
	TdValue x = td_translate_expr(call->translator, key->expr);

	if (list_length(call->expr->order) != 1 || moving_width(call) < 3)
		misused(call, "needs a width of at least 3 and one value to sort by");
	if (x.type.kind == TD_TYPE_DATE)
		x = td_value_of(TD_TYPE_INTEGER, "(%s - '2000-01-01'::pg_catalog.date)", x.sql);
	x = td_cast_to(call->translator, x, TD_TYPE_FLOAT, call->location);

	const char *line = psprintf(
		"(%s, %s)%s", td_call_arg(call, 0).sql, x.sql,
		old_over(call, call->expr->order,
				 psprintf("ROWS BETWEEN %ld PRECEDING AND 1 PRECEDING", moving_width(call) - 1)));

	return td_value_of(TD_TYPE_FLOAT,
					   "(pg_catalog.regr_intercept%s + pg_catalog.regr_slope%s * %s)", line, line,
					   x.sql);
}

/* RANK(x) ranks from the highest value unless told otherwise. */
static TdValue
old_rank(TdCall *call)
{
	List *order = NIL;
	ListCell *cell;

	foreach(cell, call->expr->order)
	{
		TdSortKey *key = palloc(sizeof(TdSortKey));

		*key = *(TdSortKey *) lfirst(cell);
		key->descending |= !key->direction_written;
		order = lappend(order, key);
	}
	return td_function_count(TD_TYPE_INTEGER,
							 psprintf("pg_catalog.rank()%s", old_over(call, order, NULL)));
}

/* The lowest values are in quantile 0; an explicit ASC turns that round, as DESC is its default. */
static TdValue
quantile(TdCall *call)
{
	List *order = NIL;
	ListCell *cell;

	foreach(cell, call->expr->order)
	{
		TdSortKey *key = palloc(sizeof(TdSortKey));

		*key = *(TdSortKey *) lfirst(cell);
		key->descending = key->direction_written && !key->descending;
		order = lappend(order, key);
	}
	return td_function_count(TD_TYPE_INTEGER,
							 psprintf("((pg_catalog.rank()%s - 1) * %s / pg_catalog.count(*)%s)",
									  old_over(call, order, NULL), td_call_arg(call, 0).sql,
									  old_over(call, NIL, NULL)));
}

/* clang-format off */
const TdBuiltin td_aggregate_builtins[] = {
	{"count", "/a", 0, NULL, count},
	{"sum", "a", 0, NULL, sum},
	{"avg", "a", 0, NULL, average},
	{"average", "a", 0, NULL, average},
	{"ave", "a", 0, NULL, average},
	{"min", "a", 0, "min", min_or_max},
	{"minimum", "a", 0, "min", min_or_max},
	{"max", "a", 0, "max", min_or_max},
	{"maximum", "a", 0, "max", min_or_max},
	{"stddev_pop", "f", 'f', "pg_catalog.stddev_pop", statistic},
	{"stddev_samp", "f", 'f', "pg_catalog.stddev_samp", statistic},
	{"var_pop", "f", 'f', "pg_catalog.var_pop", statistic},
	{"var_samp", "f", 'f', "pg_catalog.var_samp", statistic},
	{"skew", "f", 'f', "tdext.skewness", statistic},
	{"kurtosis", "f", 'f', "tdext.kurtosis", statistic},
	{"corr", "ff", 'f', "pg_catalog.corr", statistic},
	{"covar_pop", "ff", 'f', "pg_catalog.covar_pop", statistic},
	{"covar_samp", "ff", 'f', "pg_catalog.covar_samp", statistic},
	{"regr_avgx", "ff", 'f', "pg_catalog.regr_avgx", statistic},
	{"regr_avgy", "ff", 'f', "pg_catalog.regr_avgy", statistic},
	{"regr_count", "ff", 'c', "pg_catalog.regr_count", statistic},
	{"regr_intercept", "ff", 'f', "pg_catalog.regr_intercept", statistic},
	{"regr_r2", "ff", 'f', "pg_catalog.regr_r2", statistic},
	{"regr_slope", "ff", 'f', "pg_catalog.regr_slope", statistic},
	{"regr_sxx", "ff", 'f', "pg_catalog.regr_sxx", statistic},
	{"regr_sxy", "ff", 'f', "pg_catalog.regr_sxy", statistic},
	{"regr_syy", "ff", 'f', "pg_catalog.regr_syy", statistic},
	{"median", "a", 'f', NULL, percentile},
	{"percentile_cont", "f", 'f', NULL, percentile},
	{"percentile_disc", "f", '1', NULL, percentile},
	{"grouping", "a*", 0, NULL, grouping},
	{"xmlagg", "s", 0, NULL, xmlagg},
	{"json_agg", "aa*", 0, NULL, json_aggregate},

	{"row_number", "", 'c', "pg_catalog.row_number()", ranking},
	{"rank", "", 'c', "pg_catalog.rank()", ranking},
	{"dense_rank", "", 'c', "pg_catalog.dense_rank()", ranking},
	{"percent_rank", "", 'f', "pg_catalog.percent_rank()", ranking},
	{"cume_dist", "", 'f', "pg_catalog.cume_dist()", ranking},
	{"ntile", "i", 'i', "pg_catalog.ntile(%1)", ranking},
	{"first_value", "a", 0, "first", first_or_last},
	{"last_value", "a", 0, "last", first_or_last},
	{"lag", "a/ia", 0, NULL, lag_or_lead},
	{"lead", "a/ia", 0, NULL, lag_or_lead},

	{"csum", "a", '1', "sum", moving_aggregate},
	{"msum", "aa", '1', "sum", moving_aggregate},
	{"mavg", "aa", 'f', "avg", moving_aggregate},
	{"mdiff", "aa", 0, NULL, moving_difference},
	{"mlinreg", "fa", 0, NULL, moving_regression},
	{"old rank", "", 0, NULL, old_rank},
	{"quantile", "i", 0, NULL, quantile},
	{0}
};
/* clang-format on */
