/*
 * PIVOT and UNPIVOT, which are rewritten to plain queries before they are translated.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "src/dialect/rewrite/rewrite.h"

/* The column and table that number the rows that UNPIVOT makes of one. */
#define COUNTER "unpivot counter"

static TdExpr *
make_expr(TdExprKind kind, const char *text, List *args, int location)
{
	TdExpr *expr = palloc0(sizeof(TdExpr));

	expr->kind = kind;
	expr->text = text;
	expr->args = args;
	expr->location = location;
	if (kind == TD_EXPR_COLUMN)
	{
		expr->names = list_make1(unconstify(char *, text));
		expr->quoted = true;
	}
	return expr;
}

static TdExpr *
make_literal(const char *text, TdType type, int location)
{
	TdExpr *literal = make_expr(TD_EXPR_LITERAL, text, NIL, location);

	literal->type = type;
	return literal;
}

static TdExpr *
make_integer(int value, int location)
{
	return make_literal(psprintf("%d", value), td_type_make(TD_TYPE_INTEGER), location);
}

static void
add_item(TdQuery *query, TdExpr *expr, const char *name)
{
	TdSelectItem *item = palloc0(sizeof(TdSelectItem));

	item->expr = expr;
	item->written_alias = name;
	item->alias = td_name_fold(name);
	query->items = lappend(query->items, item);
}

/* The members of (a, b), or any other expression alone. */
static List *
members(TdExpr *expr)
{
	return expr->kind == TD_EXPR_ROW ? expr->args : list_make1(expr);
}

static bool
mentions(List *exprs, const char *name)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, exprs)
	{
		const TdExpr *expr = lfirst(cell);

		if ((expr->kind == TD_EXPR_COLUMN && strcmp(llast(expr->names), name) == 0) ||
			(expr->kind != TD_EXPR_RANGE_N && mentions(expr->args, name)) ||
			(expr->operand != NULL && mentions(list_make1(expr->operand), name)))
			return true;
	}
	return false;
}

static List *
item_exprs(List *items)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, items)
		exprs = lappend(exprs, ((TdSelectItem *) lfirst(cell))->expr);
	return exprs;
}

/* A query on the input that selects the columns that the expressions leave untouched. */
static TdQuery *
select_others(TdTranslator *translator, const TdFrom *from, List *used)
{
	TdQuery *query = palloc0(sizeof(TdQuery));

	ListCell *cell;

	query->location = from->location;
	query->from = list_make1(from->left);
	foreach(cell, td_from_rows(translator, from->left).columns)
	{
		const TdColumn *column = lfirst(cell);

		if (!mentions(used, column->name))
			add_item(query, make_expr(TD_EXPR_COLUMN, column->name, NIL, from->location),
					 column->name);
	}
	return query;
}

static const char *
label(const TdSelectItem *value)
{
	List *parts = NIL;
	ListCell *cell;

	if (value->written_alias != NULL)
		return value->written_alias;
	foreach(cell, members(value->expr))
		parts = lappend(parts, pstrdup(((TdExpr *) lfirst(cell))->text != NULL
										   ? ((TdExpr *) lfirst(cell))->text
										   : "null"));
	return td_rewrite_join(parts, "_");
}

/* The aggregate over only those rows whose FOR columns have the value. */
static TdExpr *
restricted(const TdFrom *from, const TdExpr *aggregate, TdExpr *value)
{
	TdExpr *copy = palloc(sizeof(TdExpr));
	TdExpr *key = list_length(from->pivot_columns) == 1
					  ? linitial(from->pivot_columns)
					  : make_expr(TD_EXPR_ROW, NULL, from->pivot_columns, from->location);
	TdExpr *test = make_expr(TD_EXPR_COMPARE, "=", list_make2(key, value), value->location);
	TdExpr *arg =
		aggregate->args != NIL ? linitial(aggregate->args) : make_integer(1, from->location);

	*copy = *aggregate;
	copy->args = lcons(make_expr(TD_EXPR_CASE, NULL, list_make2(test, arg), value->location),
					   list_copy_tail(aggregate->args, 1));
	return copy;
}

static TdQuery *
pivot(TdTranslator *translator, const TdFrom *from)
{
	TdQuery *query = select_others(translator, from,
								   list_concat(item_exprs(from->measures), from->pivot_columns));
	ListCell *value;
	ListCell *cell;

	query->group = item_exprs(query->items);
	foreach(value, from->pivot_values)
		foreach(cell, from->measures)
		{
			const TdSelectItem *measure = lfirst(cell);
			const char *name = label(lfirst(value));

			if (measure->expr->kind != TD_EXPR_FUNCTION)
				td_rewrite_error(translator, measure->expr->location, ERRCODE_SYNTAX_ERROR, 3706,
								 "PIVOT takes calls of aggregates");
			if (measure->written_alias != NULL)
				name = psprintf("%s_%s", name, measure->written_alias);
			if (name[0] == '\0' || strpbrk(name, "\001\002") != NULL)
				td_rewrite_error(translator, from->location, ERRCODE_SYNTAX_ERROR, 3706,
								 "a value of PIVOT that is no name needs an alias");
			add_item(query, restricted(from, measure->expr, ((TdSelectItem *) lfirst(value))->expr),
					 name);
			td_rewrite_mark(translator, from->location, name);
		}
	return query;
}

/* CASE counter WHEN 1 THEN first choice ... END */
static TdExpr *
by_counter(List *choices, int location)
{
	TdExpr *expr = make_expr(TD_EXPR_CASE, NULL, NIL, location);
	ListCell *cell;

	expr->operand = make_expr(TD_EXPR_COLUMN, COUNTER, NIL, location);
	foreach(cell, choices)
		expr->args =
			lappend(lappend(expr->args, make_integer(foreach_current_index(cell) + 1, location)),
					lfirst(cell));
	return expr;
}

static TdFrom *
counter_source(int count, int location)
{
	TdFrom *from = palloc0(sizeof(TdFrom));

	from->kind = TD_FROM_FUNCTION;
	from->location = location;
	from->alias = COUNTER;
	from->function =
		make_expr(TD_EXPR_FUNCTION, "generate_series",
				  list_make2(make_integer(1, location), make_integer(count, location)), location);
	from->function->names = list_make1("pg_catalog");
	return from;
}

static TdQuery *
unpivot(TdTranslator *translator, const TdFrom *from)
{
	TdQuery *query = select_others(translator, from, item_exprs(from->pivot_values));
	List *labels = NIL;
	List *present = NIL;
	ListCell *measure;
	ListCell *cell;

	foreach(cell, from->pivot_values)
	{
		const TdSelectItem *value = lfirst(cell);

		if (list_length(members(value->expr)) != list_length(from->measures))
			td_rewrite_error(translator, value->expr->location, ERRCODE_SYNTAX_ERROR, 3706,
							 "UNPIVOT needs %d columns in each group", list_length(from->measures));
		labels =
			lappend(labels, make_literal(label(value),
										 td_type_varchar(strlen(label(value)), TD_CASE_DEFAULT),
										 from->location));
	}
	foreach(cell, from->pivot_columns)
		add_item(query, by_counter(labels, from->location), ((TdExpr *) lfirst(cell))->text);
	foreach(measure, from->measures)
	{
		List *choices = NIL;

		foreach(cell, from->pivot_values)
			choices = lappend(choices, list_nth(members(((TdSelectItem *) lfirst(cell))->expr),
												foreach_current_index(measure)));
		add_item(query, by_counter(choices, from->location),
				 ((TdSelectItem *) lfirst(measure))->expr->text);
		present = lappend(present, make_expr(TD_EXPR_IS_NULL, NULL,
											 list_make1(by_counter(choices, from->location)),
											 from->location));
		((TdExpr *) llast(present))->negated = true;
	}
	query->from = lappend(query->from, counter_source(list_length(labels), from->location));
	if (!from->include_nulls)
		query->where = make_expr(TD_EXPR_OR, NULL, present, from->location);
	return query;
}

TdQuery *
td_pivot_query(TdTranslator *translator, const TdFrom *from)
{
	return from->kind == TD_FROM_PIVOT ? pivot(translator, from) : unpivot(translator, from);
}
