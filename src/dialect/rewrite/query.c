/*
 * Whole queries: WITH, recursion and set operations.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "src/dialect/rewrite/rewrite.h"

/*
 * A common table is translated when it is first named, so the tables of one WITH may come in any
 * order, as Teradata's releases disagree about it.
 */
typedef struct CommonTable
{
	const TdCommonTable *definition;
	TdScope *scope;
	List *visible; /* the common tables that it may name */
	List **clause; /* the finished definitions of its WITH, in the order of their finishing */
	const char *name;
	List *columns; /* known once its first branch is translated */
	bool busy;
	bool recurses;
} CommonTable;

List *
td_query_open(TdTranslator *translator, TdRows rows, const char **from)
{
	int alias = ++translator->next_alias;
	List *values = NIL;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, rows.columns)
	{
		TdColumn column = *(TdColumn *) lfirst(cell);

		names = lappend(names, psprintf("c%d", list_length(names) + 1));
		column.sql = psprintf("rows_%d.%s", alias, (char *) llast(names));
		values = lappend(values, td_value_copy(td_value_of_column(&column)));
	}
	*from = psprintf("(%s) AS rows_%d (%s)", rows.sql, alias, td_rewrite_join(names, ", "));
	return values;
}

/* Converts the columns to the types, if there are any, and finishes them for the output. */
static TdRows
project(TdTranslator *translator, TdRows rows, List *types, TdCastStyle style, TdOutput output,
		int location)
{
	const char *from;
	TdRows result = {.sql = rows.sql};
	List *items = NIL;
	bool changed = false;
	ListCell *cell;

	foreach(cell, td_query_open(translator, rows, &from))
	{
		int index = foreach_current_index(cell);
		const TdValue *input = lfirst(cell);
		TdValue value = *input;
		TdColumn *column = palloc(sizeof(TdColumn));

		if (types != NIL)
			value = td_cast(translator, value, *(TdType *) list_nth(types, index), style, location);
		value = td_select_finish(value, output);
		changed |= strcmp(value.sql, input->sql) != 0;
		*column = *(TdColumn *) list_nth(rows.columns, index);
		column->type = value.type;
		column->exact = value.exact;
		result.columns = lappend(result.columns, column);
		items = lappend(items, psprintf("%s AS %s", value.sql, td_name_quote(column->name)));
	}
	if (changed)
		result.sql = psprintf("SELECT %s FROM %s", td_rewrite_join(items, ", "), from);
	pfree(unconstify(char *, from));
	return result;
}

TdRows
td_query_convert(TdTranslator *translator, TdRows rows, List *types, TdCastStyle style,
				 int location)
{
	return project(translator, rows, types, style, TD_OUTPUT_NESTED, location);
}

/*
 * The first branch sets the types, and later ones are cut to them.  Where Teradata could only fail,
 * after a NULL or a small integer, the type is widened.
 */
static List *
result_types(List *branches, bool recursive)
{
	List *types = NIL;
	ListCell *branch;

	for (int i = 0; i < list_length(((TdRows *) linitial(branches))->columns); i++)
	{
		TdType *type = palloc0(sizeof(TdType));

		foreach(branch, branches)
		{
			const TdColumn *column = list_nth(((TdRows *) lfirst(branch))->columns, i);

			if (type->kind == TD_TYPE_UNKNOWN)
				*type = column->type;
			else if (td_type_is_integer(type) && td_type_is_integer(&column->type))
				type->kind = Max(type->kind, column->type.kind);
			else if (td_type_is_string(type) && td_type_is_string(&column->type))
				type->case_rule = Max(type->case_rule, column->type.case_rule);
		}
		if (type->kind == TD_TYPE_UNKNOWN || (recursive && td_type_is_integer(type)))
			type->kind = Max(type->kind, TD_TYPE_INTEGER);
		type->uppercase = false;
		types = lappend(types, type);
	}
	return types;
}

static const char *
set_order(TdTranslator *translator, const TdQuery *query, List *columns)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, query->order)
	{
		const TdSortKey *key = lfirst(cell);
		int position = 0;

		if (key->expr->kind == TD_EXPR_LITERAL && td_type_is_integer(&key->expr->type))
			position = strtol(key->expr->text, NULL, 10);
		for (int i = list_length(columns); i >= 1 && key->expr->kind == TD_EXPR_COLUMN; i--)
			if (strcmp(((TdColumn *) list_nth(columns, i - 1))->name, llast(key->expr->names)) == 0)
				position = i;
		if (position < 1 || position > list_length(columns))
			td_rewrite_error(
				translator, key->expr->location, ERRCODE_INVALID_COLUMN_REFERENCE, 3848,
				"ORDER BY after a set operation takes the position or name of a column");
		keys = lappend(keys, psprintf("%d%s", position, td_select_direction(key, false)));
	}
	return keys != NIL ? psprintf(" ORDER BY %s", td_rewrite_join(keys, ", ")) : "";
}

static void
name_columns(TdTranslator *translator, CommonTable *table, List *columns)
{
	List *names = table->definition->columns;
	ListCell *cell;

	if (names != NIL && list_length(names) != list_length(columns))
		td_rewrite_error(translator, table->definition->location, ERRCODE_INVALID_COLUMN_REFERENCE,
						 3812, "%d names are given for %d columns", list_length(names),
						 list_length(columns));
	table->columns = NIL;
	foreach(cell, columns)
	{
		TdColumn *column = palloc(sizeof(TdColumn));

		*column = *(TdColumn *) lfirst(cell);
		if (names != NIL)
		{
			column->name = list_nth(names, foreach_current_index(cell));
			column->written_name = NULL;
		}
		table->columns = lappend(table->columns, column);
	}
}

/* PostgreSQL wants the seeds, and then the recursive branches, as one operand each. */
static TdRows
set_operation(TdTranslator *translator, const TdQuery *query, TdOutput output, CommonTable *table)
{
	List *branches = NIL;
	List *types = NIL;
	int seeds = 0;
	StringInfoData sql;
	ListCell *cell;

	foreach(cell, query->branches)
	{
		const TdQuery *branch = lfirst(cell);
		TdRows *rows = palloc(sizeof(TdRows));

		*rows = td_query_rows(translator, branch, TD_OUTPUT_NESTED);
		branches = lappend(branches, rows);
		if (list_length(rows->columns) != list_length(((TdRows *) linitial(branches))->columns))
			td_rewrite_error(translator, branch->location, ERRCODE_SYNTAX_ERROR, 3653,
							 "each query of a set operation must have the same number of columns");
		if (table != NULL && table->columns == NIL)
		{
			types = result_types(branches, true);
			name_columns(translator, table,
						 project(translator, *rows, types, TD_CAST_IMPLICIT, TD_OUTPUT_STORED,
								 branch->location)
							 .columns);
		}
		seeds += table == NULL || !table->recurses;
	}

	bool recursive = seeds < list_length(branches);
	TdRows result = {0};

	if (!recursive)
		types = result_types(branches, false);
	initStringInfo(&sql);
	foreach(cell, branches)
	{
		int index = foreach_current_index(cell);
		TdRows rows = project(translator, *(TdRows *) lfirst(cell), types, TD_CAST_IMPLICIT,
							  recursive ? TD_OUTPUT_STORED : output,
							  ((TdQuery *) list_nth(query->branches, index))->location);

		if (index == 0)
			result.columns = rows.columns;
		else
			appendStringInfo(&sql, " %s ", (char *) list_nth(query->operators, index - 1));
		if (index == seeds)
			appendStringInfo(&sql, "(WITH %s AS (SELECT * FROM %s) SELECT * FROM (", table->name,
							 table->name);
		appendStringInfo(&sql, "(%s)", rows.sql);
	}
	if (recursive)
		appendStringInfoString(&sql, ") AS steps)");
	else if (output == TD_OUTPUT_NESTED)
		foreach(cell, result.columns)
			((TdColumn *) lfirst(cell))->exact = false;

	/* One branch is a query in parentheses, which may have an ORDER BY or a WITH of its own. */
	result.sql = psprintf(list_length(branches) == 1 ? "SELECT * FROM %s AS rows%s" : "%s%s",
						  sql.data, set_order(translator, query, result.columns));
	return result;
}

static TdRows
query_rows(TdTranslator *translator, const TdQuery *query, TdOutput output, CommonTable *table)
{
	check_stack_depth();

	List *begun = td_query_begin_with(translator, query->with);
	TdRows rows = query->branches != NIL ? set_operation(translator, query, output, table)
										 : td_select_rows(translator, query, output);
	const char *with = td_query_end_with(translator, begun);

	if (with[0] != '\0')
		rows.sql = psprintf("%s%s", with, rows.sql);
	rows.sql = unconstify(char *, td_rewrite_mark(translator, query->location, rows.sql));
	return rows;
}

TdRows
td_query_rows(TdTranslator *translator, const TdQuery *query, TdOutput output)
{
	return query_rows(translator, query, output, NULL);
}

char *
td_translate_query(TdTranslator *translator, const TdQuery *query, List **columns)
{
	TdRows rows = td_query_rows(translator, query, TD_OUTPUT_STORED);

	if (columns != NULL)
		*columns = rows.columns;
	return rows.sql;
}

List *
td_query_begin_with(TdTranslator *translator, List *with)
{
	List **clause = palloc0(sizeof(List *));
	List *begun = NIL;
	ListCell *cell;

	if (with == NIL)
		return NIL;
	foreach(cell, with)
	{
		CommonTable *table = palloc0(sizeof(CommonTable));

		table->definition = lfirst(cell);
		table->scope = translator->scope;
		table->clause = clause;
		table->name = td_name_quote(table->definition->name);
		begun = lappend(begun, table);
	}
	translator->common_tables = list_concat_copy(begun, translator->common_tables);
	foreach(cell, begun)
		((CommonTable *) lfirst(cell))->visible = translator->common_tables;
	return begun;
}

const char *
td_query_end_with(TdTranslator *translator, List *begun)
{
	bool recursive = false;
	ListCell *cell;

	if (begun == NIL)
		return "";
	translator->common_tables = list_copy_tail(translator->common_tables, list_length(begun));
	foreach(cell, begun)
		recursive |= ((CommonTable *) lfirst(cell))->recurses;

	List *definitions = *((CommonTable *) linitial(begun))->clause;

	if (definitions == NIL)
		return "";
	return psprintf("WITH %s%s ", recursive ? "RECURSIVE " : "",
					td_rewrite_join(definitions, ", "));
}

static void
translate_common_table(TdTranslator *translator, CommonTable *table)
{
	TdScope *scope = translator->scope;
	List *visible = translator->common_tables;

	table->busy = true;
	translator->scope = table->scope;
	translator->common_tables = table->visible;

	TdRows rows = query_rows(translator, table->definition->query, TD_OUTPUT_NESTED,
							 table->definition->recursive ? table : NULL);

	name_columns(translator, table, rows.columns);
	*table->clause = lappend(*table->clause, psprintf("%s AS (%s)", table->name, rows.sql));
	translator->scope = scope;
	translator->common_tables = visible;
	table->busy = false;
}

bool
td_query_common_table(TdTranslator *translator, const TdName *name, TdRows *found)
{
	ListCell *cell;

	foreach(cell, name->schema == NULL ? translator->common_tables : NIL)
	{
		CommonTable *table = lfirst(cell);

		if (strcmp(table->definition->name, name->name) != 0 ||
			(table->busy && table->columns == NIL))
			continue;
		if (table->busy)
			table->recurses = true;
		else if (table->columns == NIL)
			translate_common_table(translator, table);
		*found = (TdRows){.sql = pstrdup(table->name), .columns = table->columns};
		return true;
	}
	return false;
}
