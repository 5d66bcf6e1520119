/*
 * Window specifications.
 *
 * RESET WHEN partitions by a running count of a condition that may itself hold a window, and
 * PostgreSQL nests no windows.  A SELECT that has one is therefore staged: the innermost SELECT
 * yields every largest expression without a window (the inputs), each step above it adds one
 * column, and the select list reads them all.
 */
#include "postgres.h"

#include "src/dialect/rewrite/rewrite.h"

bool
td_window_needs_stages(const TdScope *scope)
{
	bool needed = td_scope_has(scope, scope->query->qualify, TD_FEATURE_RESET_WHEN);
	ListCell *cell;

	foreach(cell, scope->query->items)
		needed |= td_scope_has(scope, ((TdSelectItem *) lfirst(cell))->expr, TD_FEATURE_RESET_WHEN);
	foreach(cell, scope->query->order)
		needed |= td_scope_has(scope, ((TdSortKey *) lfirst(cell))->expr, TD_FEATURE_RESET_WHEN);
	return needed;
}

TdValue
td_window_stage_input(TdScope *scope, TdValue value)
{
	if (value.literal != NULL || value.type.kind == TD_TYPE_UNKNOWN)
		return value;

	int number = list_length(scope->staged_inputs) + 1;

	scope->staged_inputs =
		lappend(scope->staged_inputs, psprintf("%s AS input%d", value.sql, number));
	value.sql = psprintf(TD_STAGE_ALIAS ".input%d", number);
	value.zone = NULL;
	return value;
}

static const char *
add_step(TdScope *scope, const char *sql)
{
	int number = list_length(scope->staged_steps) + 1;

	scope->staged_steps = lappend(scope->staged_steps, psprintf("%s AS step%d", sql, number));
	return psprintf(TD_STAGE_ALIAS ".step%d", number);
}

char *
td_window_staged_from(const TdScope *scope, const char *inputs)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = list_length(scope->staged_steps) - 1; i >= 0; i--)
		appendStringInfo(&sql, "(SELECT *, %s FROM ", (char *) list_nth(scope->staged_steps, i));
	appendStringInfo(&sql, "(SELECT %s%s", td_rewrite_join(scope->staged_inputs, ", "), inputs);
	for (int i = 0; i <= list_length(scope->staged_steps); i++)
		appendStringInfoString(&sql, ") AS " TD_STAGE_ALIAS);
	return sql.data;
}

const char *
td_window_order(TdTranslator *translator, List *keys, bool reverse)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		const TdSortKey *key = lfirst(cell);
		TdValue value =
			td_select_finish(td_translate_expr(translator, key->expr), TD_OUTPUT_NESTED);

		parts = lappend(parts, psprintf("%s%s", value.sql, td_select_direction(key, reverse)));
	}
	return parts != NIL ? psprintf(" ORDER BY %s", td_rewrite_join(parts, ", ")) : "";
}

static const char *
partition_clause(List *keys)
{
	return keys != NIL ? psprintf("PARTITION BY %s", td_rewrite_join(keys, ", ")) : "";
}

/* In the old OLAP functions, which have no OVER, GROUP BY is the partitioning. */
static List *
partition_keys(TdTranslator *translator, const TdExpr *call)
{
	List *keys = NIL;
	ListCell *cell;

	if (translator->scope->in_partition)
		td_rewrite_error(translator, call->location, ERRCODE_WINDOWING_ERROR, 5479,
						 "a window function cannot be partitioned by another");
	translator->scope->in_partition = true;
	translator->scope->old_olap |= call->window == NULL;
	foreach(cell, call->window != NULL ? call->window->partition : translator->scope->query->group)
	{
		TdValue key = call->window != NULL ? td_translate_expr(translator, lfirst(cell))
										   : td_select_group_key(translator, lfirst(cell));

		keys = lappend(keys, unconstify(char *, td_select_finish(key, TD_OUTPUT_NESTED).sql));
	}
	translator->scope->in_partition = false;
	return keys;
}

const char *
td_window_over(TdTranslator *translator, const TdExpr *call, List *order, const char *frame,
			   bool reverse)
{
	TdScope *scope = translator->scope;

	if (scope == NULL || scope->query == NULL)
		td_rewrite_error(translator, call->location, ERRCODE_WINDOWING_ERROR, 5479,
						 "window functions are allowed only in a query");

	List *partition = partition_keys(translator, call);

	if (call->window != NULL && call->window->reset_when != NULL)
	{
		if (!scope->staging)
			td_rewrite_error(translator, call->location, ERRCODE_WINDOWING_ERROR, 5479,
							 "window functions are not allowed here");

		const char *reset =
			add_step(scope, td_translate_condition(translator, call->window->reset_when));
		const char *group = psprintf(
			"pg_catalog.count(CASE WHEN %s THEN 1 END) OVER (%s%s ROWS UNBOUNDED PRECEDING)", reset,
			partition_clause(partition), td_window_order(translator, call->window->order, false));

		partition = lappend(partition, unconstify(char *, add_step(scope, group)));
	}
	return psprintf(" OVER (%s%s%s%s)", partition_clause(partition),
					td_window_order(translator, order, reverse), frame != NULL ? " " : "",
					frame != NULL ? frame : "");
}
