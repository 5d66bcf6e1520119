/*
 * One SELECT.  A plain one stays one SELECT.  QUALIFY, SAMPLE, TOP PERCENT and NORMALIZE each wrap
 * it in another, whose input has the select items, and then the hidden sort keys, as c1, c2, ...
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "src/dialect/rewrite/rewrite.h"

#define MAX_SELECT_ITEMS 1664

/* A value with SAMPLEID in it, whose column holds NULL until the rows are sampled. */
typedef struct LateValue
{
	const TdExpr *expr;
	TdValue *column;
	TdValue value;
} LateValue;

typedef struct Select
{
	TdTranslator *translator;
	const TdQuery *query;
	TdScope *scope;
	List *values;	  /* TdValue *: the items, then the sort keys that are not among them */
	List *positions;  /* int: the value of each sort key, from 1 */
	List *extras;	  /* char *: further columns that the outer SELECTs need */
	const char *keep; /* QUALIFY, in terms of the extras */
	List *late;		  /* LateValue */
} Select;

const char *
td_select_direction(const TdSortKey *key, bool reverse)
{
	bool descending = key->descending != reverse;
	bool nulls_first =
		key->nulls == TD_NULLS_LOWEST ? !descending : (key->nulls == TD_NULLS_FIRST) != reverse;

	return psprintf("%s NULLS %s", descending ? " DESC" : "", nulls_first ? "FIRST" : "LAST");
}

TdValue
td_select_finish(TdValue value, TdOutput output)
{
	TdType *type = &value.type;

	if (type->kind == TD_TYPE_UNKNOWN && !td_value_is_null(&value))
		value = td_value_from_text(td_type_varchar(TD_NO_LIMIT, TD_CASE_DEFAULT), value.sql);
	else if (type->kind == TD_TYPE_UNKNOWN)
		return td_value_of(output == TD_OUTPUT_NESTED ? TD_TYPE_UNKNOWN : TD_TYPE_INTEGER,
						   "NULL::integer");
	if (td_type_is_string(type) && type->case_rule != TD_CASE_SPECIFIC)
		value = td_value_plain(value);
	if (output == TD_OUTPUT_NESTED || value.exact)
		return value;
	if (type->kind == TD_TYPE_NUMBER && type->scale == TD_NO_LIMIT)
		return td_value(*type, "pg_catalog.trim_scale(%s)", value.sql);
	if (td_type_is_number(type) && (output == TD_OUTPUT_STORED || type->kind >= TD_TYPE_INTEGER))
	{
		type->oid = InvalidOid;
		return td_value_exact(value);
	}
	return output == TD_OUTPUT_STORED ? td_value_exact(value) : value;
}

static bool
is_late(const Select *select, const TdExpr *expr)
{
	return select->query->sample != NIL && td_scope_has(select->scope, expr, TD_FEATURE_SAMPLE_ID);
}

/* A column keeps its name through conversions; any other expression is named by its text. */
static void
name_item(const TdTranslator *translator, TdItem *item, const TdSelectItem *source)
{
	const TdExpr *expr = source->expr;

	item->column.written_name = source->written_alias;
	item->column.name = source->alias;
	if (source->alias != NULL)
		return;
	while (expr->kind == TD_EXPR_CAST)
		expr = linitial(expr->args);
	if (expr->kind == TD_EXPR_COLUMN || expr->kind == TD_EXPR_VARIABLE)
	{
		item->column.written_name = expr->text;
		item->column.name = llast(expr->names);
		return;
	}

	int length = translator->request != NULL ? source->expr->end - source->expr->start : 0;
	const char *start = length > 0 ? translator->request + source->expr->start : "expression";
	char *text = pnstrdup(
		start, pg_mbcliplen(start, length > 0 ? length : (int) strlen(start), NAMEDATALEN - 1));

	for (char *at = text; *at != '\0'; at++)
		if ((unsigned char) *at < ' ')
			*at = ' ';
	item->column.written_name = text;
	item->column.name = td_name_fold(text);
}

static void
add_source_items(TdScope *scope, const TdSource *source)
{
	ListCell *cell;

	foreach(cell, source->columns)
	{
		TdItem *item = palloc0(sizeof(TdItem));

		item->column = *(TdColumn *) lfirst(cell);
		item->value = td_value_of_column(&item->column);
		scope->items = lappend(scope->items, item);
	}
}

static void
expand_star(TdTranslator *translator, const TdExpr *star)
{
	TdScope *scope = translator->scope;
	ListCell *cell;

	if (star->names != NIL)
		add_source_items(scope, td_scope_find_source(translator, star->names, star->location));
	else if (scope->query->from == NIL)
		td_rewrite_error(translator, star->location, ERRCODE_SYNTAX_ERROR, 3706,
						 "SELECT * needs a FROM clause");
	else
		foreach(cell, scope->sources)
			if (!((TdSource *) lfirst(cell))->implicit)
				add_source_items(scope, lfirst(cell));
}

static void
list_named_parts(TdScope *scope, const TdExpr *expr)
{
	ListCell *cell;

	check_stack_depth();
	if (expr->kind == TD_EXPR_CAST && expr->text != NULL)
	{
		TdItem *part = palloc(sizeof(TdItem));

		*part = (TdItem){.expr = expr, .alias = td_name_fold(expr->text)};
		scope->aliases = lappend(scope->aliases, part);
	}
	foreach(cell, expr->kind != TD_EXPR_RANGE_N ? expr->args : NIL)
		list_named_parts(scope, lfirst(cell));
}

static void
list_items(TdTranslator *translator, const TdQuery *query)
{
	TdScope *scope = translator->scope;
	ListCell *cell;

	foreach(cell, query->items)
	{
		const TdSelectItem *source = lfirst(cell);

		if (source->expr->kind == TD_EXPR_STAR)
			expand_star(translator, source->expr);
		else
		{
			TdItem *item = palloc0(sizeof(TdItem));

			item->expr = source->expr;
			item->alias = source->alias;
			name_item(translator, item, source);
			scope->items = lappend(scope->items, item);
			if (item->alias != NULL)
				scope->aliases = lappend(scope->aliases, item);
		}
		if (list_length(scope->items) > MAX_SELECT_ITEMS)
			td_rewrite_error(translator, source->expr->location, ERRCODE_TOO_MANY_COLUMNS, 3919,
							 "a select list has at most %d columns", MAX_SELECT_ITEMS);
	}
	foreach(cell, query->items)
		list_named_parts(scope, ((TdSelectItem *) lfirst(cell))->expr);
	if (scope->items == NIL)
		td_rewrite_error(translator, query->location, ERRCODE_SYNTAX_ERROR, 3706,
						 "query has no columns");
}

/* The position that a plain integer stands for, or 0. */
static int
item_position(TdTranslator *translator, const TdExpr *expr)
{
	if (expr->kind != TD_EXPR_LITERAL || !td_type_is_integer(&expr->type))
		return 0;

	int position = strtol(expr->text, NULL, 10);

	if (position < 1 || position > list_length(translator->scope->items))
		td_rewrite_error(translator, expr->location, ERRCODE_INVALID_COLUMN_REFERENCE, 3637,
						 "position %d is not in the select list", position);
	return position;
}

/* An item where the windows are computed, which may be a stage above the FROM clause. */
static TdValue
item_value(TdTranslator *translator, TdItem *item)
{
	TdScope *scope = translator->scope;
	TdValue value = td_scope_item_value(translator, scope, item);

	if (scope->staging && !td_scope_has(scope, item->expr, TD_FEATURE_WINDOW))
		return td_window_stage_input(scope, value);
	return value;
}

TdValue
td_select_group_key(TdTranslator *translator, const TdExpr *expr)
{
	int position = item_position(translator, expr);
	TdValue value = position > 0
						? item_value(translator, list_nth(translator->scope->items, position - 1))
						: td_translate_expr(translator, expr);

	/* PostgreSQL would take a bare number for a position again. */
	if (value.literal != NULL && td_type_is_number(&value.type))
		value.sql = psprintf("%s::%s", value.sql, td_type_base_sql(&value.type));
	return td_select_finish(value, TD_OUTPUT_NESTED);
}

static char *
grouping_elements(TdTranslator *translator, List *exprs)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, exprs)
	{
		const TdExpr *expr = lfirst(cell);

		if (expr->kind == TD_EXPR_GROUPING || expr->kind == TD_EXPR_ROW)
			parts = lappend(parts, psprintf("%s(%s)", expr->kind == TD_EXPR_ROW ? "" : expr->text,
											grouping_elements(translator, expr->args)));
		else
			parts = lappend(parts, unconstify(char *, td_select_group_key(translator, expr).sql));
	}
	return td_rewrite_join(parts, ", ");
}

static void
add_value(Select *select, const TdExpr *expr, TdItem *item)
{
	TdValue *value = td_value_copy(td_value_of(TD_TYPE_INTEGER, "NULL::integer"));

	if (is_late(select, expr))
	{
		LateValue *late = palloc(sizeof(LateValue));

		*late = (LateValue){.expr = expr, .column = value};
		select->late = lappend(select->late, late);
	}
	else
		*value = item != NULL ? item_value(select->translator, item)
							  : td_translate_expr(select->translator, expr);
	select->values = lappend(select->values, value);
}

/* A conversion of a column has the column's name, but ORDER BY still means the column by it. */
static bool
answers_to(const TdItem *item, const char *name)
{
	return (item->alias != NULL || item->expr == NULL || item->expr->kind == TD_EXPR_COLUMN) &&
		   strcmp(item->column.name, name) == 0;
}

/* In ORDER BY an alias comes before a column. */
static int
sort_position(Select *select, const TdExpr *expr)
{
	int position = item_position(select->translator, expr);
	ListCell *cell;

	if (position > 0)
		return position;
	foreach(cell, expr->kind == TD_EXPR_COLUMN && list_length(expr->names) == 1
					  ? select->scope->items
					  : NIL)
		if (answers_to(lfirst(cell), linitial(expr->names)))
			return foreach_current_index(cell) + 1;

	add_value(select, expr, NULL);
	for (position = 1; position < list_length(select->values) && !is_late(select, expr); position++)
		if (td_rewrite_same(((TdValue *) list_nth(select->values, position - 1))->sql,
							((TdValue *) llast(select->values))->sql))
		{
			select->values = list_delete_last(select->values);
			return position;
		}
	if (select->query->distinct || select->query->normalize)
		td_rewrite_error(
			select->translator, expr->location, ERRCODE_INVALID_COLUMN_REFERENCE, 3637,
			"with DISTINCT or NORMALIZE, ORDER BY takes only what the select list has");
	return list_length(select->values);
}

/* "rank <= n" is left for the outer SELECT, where the planner can stop each partition early. */
static void
add_qualify(Select *select)
{
	const TdExpr *qualify = select->query->qualify;
	TdTranslator *translator = select->translator;

	if (qualify->kind == TD_EXPR_COMPARE &&
		((TdExpr *) lsecond(qualify->args))->kind == TD_EXPR_LITERAL)
	{
		TdValue left = td_select_finish(td_translate_expr(translator, linitial(qualify->args)),
										TD_OUTPUT_NESTED);
		TdValue right = td_translate_expr(translator, lsecond(qualify->args));

		select->extras = lappend(select->extras, psprintf("%s AS qualify", left.sql));
		select->keep = td_predicate_compare(translator, td_value(left.type, "rows.qualify"),
											qualify->text, right, qualify->location);
		return;
	}
	select->extras = lappend(
		select->extras, psprintf("%s AS qualify", td_translate_condition(translator, qualify)));
	select->keep = "rows.qualify";
}

static void
add_strata(Select *select)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, select->query->sample)
	{
		const TdSampleStratum *stratum = lfirst(cell);

		appendStringInfo(&sql, " WHEN %s THEN %d",
						 stratum->condition != NULL
							 ? td_translate_condition(select->translator, stratum->condition)
							 : "true",
						 foreach_current_index(cell) + 1);
	}
	select->extras = lappend(select->extras, psprintf("CASE%s END AS stratum", sql.data));
}

static void
translate_late_values(Select *select)
{
	ListCell *cell;

	select->scope->sampled = select->values;
	foreach(cell, select->late)
	{
		LateValue *late = lfirst(cell);

		late->value = td_translate_expr(select->translator, late->expr);
	}
	select->values = select->scope->sampled;
	select->scope->sampled = NIL;
}

/* Everything that is computed together with the windows. */
static void
translate_outputs(Select *select)
{
	ListCell *cell;

	select->scope->staging = td_window_needs_stages(select->scope);
	foreach(cell, select->scope->items)
		add_value(select, ((TdItem *) lfirst(cell))->expr, lfirst(cell));
	foreach(cell, select->query->order)
		select->positions = lappend_int(select->positions,
										sort_position(select, ((TdSortKey *) lfirst(cell))->expr));
	if (select->query->qualify != NULL)
		add_qualify(select);
	if (select->query->sample != NIL)
	{
		add_strata(select);
		translate_late_values(select);
	}
	select->scope->staging = false;
}

/* From FROM to HAVING.  The FROM items come last, since any clause may add a table. */
static char *
translate_input(Select *select, List *sources, const char *expansion, const char *where)
{
	TdTranslator *translator = select->translator;
	const TdQuery *query = select->query;

	const char *group = query->group != NIL && !select->scope->old_olap
							? psprintf(" GROUP BY %s", grouping_elements(translator, query->group))
							: "";
	const char *having =
		query->having != NULL
			? psprintf(" HAVING %s", td_translate_condition(translator, query->having))
			: "";
	List *from = td_from_items(translator, sources);

	from = list_concat_copy(select->scope->added, from);
	if (expansion != NULL)
		from = lappend(from, unconstify(char *, expansion));

	char *input = psprintf("%s%s%s%s%s", from != NIL ? " FROM " : "", td_rewrite_join(from, ", "),
						   where, group, having);

	return select->scope->staged_steps != NIL || select->scope->staged_inputs != NIL
			   ? psprintf(" FROM %s", td_window_staged_from(select->scope, input))
			   : input;
}

static const char *
sort_keys(const Select *select, bool by_position)
{
	int items = list_length(select->scope->items);
	List *keys = NIL;
	ListCell *key;
	ListCell *cell;

	forboth(key, select->query->order, cell, select->positions)
	{
		int position = lfirst_int(cell);
		const TdValue *value = list_nth(select->values, position - 1);
		const char *sql = by_position && position <= items ? psprintf("%d", position) : value->sql;

		if (value->literal == NULL || position <= items)
			keys = lappend(keys, psprintf("%s%s", sql, td_select_direction(lfirst(key), false)));
	}
	return keys != NIL ? psprintf(" ORDER BY %s", td_rewrite_join(keys, ", ")) : "";
}

/* The values as the columns c1, c2, ... of a FROM item, through which they are then reached. */
static char *
wrap(Select *select, const char *modifier, const char *input)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, select->values)
	{
		TdValue *value = lfirst(cell);
		int position = foreach_current_index(cell) + 1;

		*value = td_select_finish(*value, TD_OUTPUT_NESTED);
		items = lappend(items, psprintf("%s AS c%d", value->sql, position));
		value->sql = value->type.kind == TD_TYPE_UNKNOWN ? "NULL" : psprintf("rows.c%d", position);
		value->literal = value->zone = NULL;
	}
	items = list_concat(items, select->extras);
	select->extras = NIL;
	return psprintf(" FROM (SELECT %s%s%s) AS rows", modifier, td_rewrite_join(items, ", "), input);
}

static char *
apply_sample(Select *select, const char *input)
{
	ListCell *cell;

	if (select->extras == NIL)
		select->extras = list_make1("rows.stratum");

	char *rows = wrap(select, select->query->distinct ? "DISTINCT " : "", input);

	foreach(cell, select->late)
		*((LateValue *) lfirst(cell))->column = ((LateValue *) lfirst(cell))->value;
	return psprintf(" FROM (%s) AS rows", td_sample_rows(select->translator, select->query, rows));
}

/* Without their bounds, periods that only meet have a gap between them. */
static const char *
open_period(const TdValue *period)
{
	TdType dense = period->type;

	dense.element = dense.element == TD_TYPE_DATE ? TD_TYPE_TIMESTAMP : dense.element;
	return psprintf(
		"CASE WHEN %s IS NOT NULL THEN %s(pg_catalog.lower(%s), pg_catalog.upper(%s), '()') END",
		period->sql, td_type_base_sql(&dense), period->sql, period->sql);
}

static char *
apply_normalize(Select *select, const char *input)
{
	const TdQuery *query = select->query;
	char *rows = wrap(select, "", input);
	List *others = list_make1("()");
	TdValue *period = NULL;
	ListCell *cell;

	if (query->sample != NIL)
		td_translate_unsupported(select->translator, query->location, "NORMALIZE with SAMPLE");
	foreach(cell, select->values)
	{
		if (period == NULL && ((TdValue *) lfirst(cell))->type.kind == TD_TYPE_PERIOD)
			period = lfirst(cell);
		else
			others = lappend(others, psprintf("rows.c%d", foreach_current_index(cell) + 1));
	}
	if (period == NULL)
		td_rewrite_error(select->translator, query->location, ERRCODE_DATATYPE_MISMATCH, 3706,
						 "NORMALIZE needs a PERIOD in the select list");

	TdType element = td_type_element(&period->type);
	const char *bound = td_type_base_sql(&element);

	period->sql = psprintf("tdext.normalized(pg_catalog.range_agg(%s))",
						   query->overlaps_only ? open_period(period) : period->sql);
	rows = wrap(select, "", psprintf("%s GROUP BY %s", rows, td_rewrite_join(others, ", ")));
	if (query->overlaps_only)
		period->sql = psprintf("tdext.period(pg_catalog.lower(%s)::%s, pg_catalog.upper(%s)::%s)",
							   period->sql, bound, period->sql, bound);
	return rows;
}

static const char *
top_amount(const Select *select, TdTypeKind kind)
{
	TdScope *scope = select->translator->scope;

	select->translator->scope = NULL;

	TdValue amount = td_translate_expr(select->translator, select->query->top);

	select->translator->scope = scope;
	if (amount.literal != NULL && kind == TD_TYPE_BIGINT && td_type_is_integer(&amount.type))
		return amount.sql;
	return psprintf("(%s)",
					td_cast_to(select->translator, amount, kind, select->query->top->location).sql);
}

/* PERCENT rounds up. */
static char *
apply_percent(Select *select, const char *input)
{
	bool ties = select->query->top_ties && select->query->order != NIL;

	input = wrap(select, select->query->distinct ? "DISTINCT " : "", input);
	select->extras = list_make2(psprintf("pg_catalog.%s() OVER (%s) AS place",
										 ties ? "rank" : "row_number", sort_keys(select, false)),
								"pg_catalog.count(*) OVER () AS total");
	return psprintf("%s WHERE rows.place <= pg_catalog.ceil(rows.total * %s * 0.01)",
					wrap(select, "", input), top_amount(select, TD_TYPE_NUMBER));
}

static TdRows
write_select(Select *select, const char *input, bool distinct, TdOutput output)
{
	const TdQuery *query = select->query;
	TdRows rows = {0};
	List *items = NIL;
	const char *order = sort_keys(select, true);
	const char *limit = "";
	ListCell *cell;

	foreach(cell, select->scope->items)
	{
		TdItem *item = lfirst(cell);
		TdValue value = td_select_finish(
			*(TdValue *) list_nth(select->values, foreach_current_index(cell)), output);
		const char *heading = item->column.name;

		if (output == TD_OUTPUT_CLIENT && item->alias == NULL && item->expr != NULL &&
			item->expr->kind == TD_EXPR_CAST && value.type.title != NULL &&
			value.type.title[0] != '\0')
			heading = pnstrdup(
				value.type.title,
				pg_mbcliplen(value.type.title, strcspn(value.type.title, "\001"), NAMEDATALEN - 1));
		item->column.type = value.type;
		item->column.exact = value.exact;
		item->column.sql = NULL;
		rows.columns = lappend(rows.columns, &item->column);
		items = lappend(items, psprintf("%s AS %s", value.sql, td_name_quote(heading)));
	}
	if (query->top != NULL && !query->top_percent)
		limit = psprintf(query->top_ties && order[0] != '\0' ? " FETCH FIRST %s ROWS WITH TIES"
															 : " LIMIT %s",
						 top_amount(select, TD_TYPE_BIGINT));
	rows.sql = psprintf("SELECT %s%s%s%s%s", distinct ? "DISTINCT " : "",
						td_rewrite_join(items, ", "), input, order, limit);
	return rows;
}

TdRows
td_select_rows(TdTranslator *translator, const TdQuery *query, TdOutput output)
{
	Select select = {
		.translator = translator, .query = query, .scope = td_scope_enter(translator, query)};
	List *sources = td_from_add_sources(translator, query->from);
	const char *expansion = NULL;
	const char *where = "";
	bool distinct = query->distinct;

	list_items(translator, query);
	if (query->expand != NULL)
		expansion = td_table_expand(translator, query->expand, query->location);

	/* WHERE comes first, since the select list may use a table that only it names. */
	if (query->where != NULL)
		where = psprintf(" WHERE %s", td_translate_condition(translator, query->where));
	translate_outputs(&select);

	char *input = translate_input(&select, sources, expansion, where);

	if (query->qualify != NULL)
		input = psprintf("%s WHERE %s", wrap(&select, "", input), select.keep);
	if (query->normalize)
		input = apply_normalize(&select, input);
	if (query->sample != NIL)
		input = apply_sample(&select, input);
	if (query->top_percent)
		input = apply_percent(&select, input);
	if (query->sample != NIL || query->top_percent)
		distinct = false;

	TdRows rows = write_select(&select, input, distinct, output);

	td_scope_leave(translator);
	return rows;
}
