/*
 * Name resolution.  In each enclosing block in turn, a bare name is a column or else a select
 * alias; after all blocks it is a variable, and last a built-in value such as DATE.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "src/catalog/catalog.h"
#include "src/catalog/partition.h"
#include "src/dialect/rewrite/function.h"

TdScope *
td_scope_enter(TdTranslator *translator, const TdQuery *query)
{
	TdScope *scope = palloc0(sizeof(TdScope));

	scope->parent = translator->scope;
	scope->query = query;
	scope->may_add = true;
	translator->scope = scope;
	return scope;
}

void
td_scope_leave(TdTranslator *translator)
{
	translator->scope = translator->scope->parent;
}

static bool
alias_is_taken(const TdScope *scope, const char *quoted)
{
	ListCell *cell;

	for (; scope != NULL; scope = scope->parent)
		foreach(cell, scope->sources)
		{
			const TdSource *source = lfirst(cell);

			if (source->sql != NULL && strcmp(source->sql, quoted) == 0)
				return true;
		}
	return strcmp(quoted, TD_STAGE_ALIAS) == 0;
}

static TdSource *
add_source(TdScope *scope, const char *name, const char *sql, List *columns)
{
	TdSource *source = palloc0(sizeof(TdSource));
	ListCell *cell;

	source->name = name;
	source->sql = sql;
	foreach(cell, columns)
	{
		TdColumn *column = palloc(sizeof(TdColumn));

		*column = *(TdColumn *) lfirst(cell);
		if (column->sql == NULL)
			column->sql = td_name_quote(column->name);
		if (sql != NULL)
			column->sql = psprintf("%s.%s", sql, column->sql);
		source->columns = lappend(source->columns, column);
	}
	scope->sources = lappend(scope->sources, source);
	return source;
}

TdSource *
td_scope_add(TdTranslator *translator, const char *name, List *columns)
{
	const char *stem = name != NULL ? name : "derived";
	const char *sql = td_name_quote(stem);

	while (alias_is_taken(translator->scope, sql))
		sql = td_name_quote(psprintf("%.*s_%d", pg_mbcliplen(stem, strlen(stem), 48), stem,
									 ++translator->next_alias));
	return add_source(translator->scope, name, sql, columns);
}

void
td_translator_add_columns(TdTranslator *translator, const char *qualifier, List *columns)
{
	List *fresh = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		const TdColumn *given = lfirst(cell);
		TdColumn *column = palloc(sizeof(TdColumn));

		*column = (TdColumn){given->name, given->written_name, given->type, .exact = true};
		fresh = lappend(fresh, column);
	}
	if (translator->scope == NULL)
		td_scope_enter(translator, NULL)->may_add = false;
	add_source(translator->scope, qualifier, qualifier != NULL ? td_name_quote(qualifier) : NULL,
			   fresh);
}

TdColumn *
td_scope_source_column(const TdSource *source, const char *name)
{
	ListCell *cell;

	foreach(cell, source->columns)
	{
		TdColumn *column = lfirst(cell);

		if (strcmp(column->name, name) == 0)
			return column;
	}
	return NULL;
}

static TdSource *
find_listed_source(TdTranslator *translator, List *qualifier, int location)
{
	const char *schema = list_length(qualifier) > 1 ? linitial(qualifier) : NULL;
	ListCell *cell;

	for (const TdScope *scope = translator->scope; scope != NULL; scope = scope->parent)
	{
		TdSource *found = NULL;

		foreach(cell, scope->sources)
		{
			TdSource *source = lfirst(cell);

			if (source->name == NULL || strcmp(source->name, llast(qualifier)) != 0 ||
				(schema != NULL && source->schema != NULL && strcmp(schema, source->schema) != 0))
				continue;
			if (found != NULL)
				td_rewrite_error(translator, location, ERRCODE_AMBIGUOUS_ALIAS, 3868,
								 "table reference \"%s\" is ambiguous", source->name);
			found = source;
		}
		if (found != NULL)
		{
			found->qualifies = true;
			return found;
		}
	}
	return NULL;
}

/* Teradata joins a table that an expression names to the FROM clause. */
static TdSource *
add_implicit_source(TdTranslator *translator, List *qualifier, int location)
{
	TdScope *scope = translator->scope;
	TdFrom from = {.kind = TD_FROM_TABLE, .location = location};

	if (scope == NULL || !scope->may_add)
		return NULL;
	from.table = (TdName){.name = llast(qualifier), .location = location};
	if (list_length(qualifier) > 1)
		from.table.schema = linitial(qualifier);

	const char *item = td_from_table(translator, &from, true);

	if (item == NULL)
		return NULL;
	scope->added = lappend(scope->added, unconstify(char *, item));
	((TdSource *) llast(scope->sources))->implicit = true;
	return llast(scope->sources);
}

TdSource *
td_scope_find_source(TdTranslator *translator, List *qualifier, int location)
{
	TdSource *source = NULL;

	if (list_length(qualifier) <= 2 &&
		(source = find_listed_source(translator, qualifier, location)) == NULL)
		source = add_implicit_source(translator, qualifier, location);
	if (source == NULL)
		td_rewrite_error(translator, location, ERRCODE_UNDEFINED_TABLE, 3807,
						 "object \"%s\" does not exist", td_rewrite_join(qualifier, "."));
	return source;
}

/* The one column of that name among the listed, or else the implicit, sources. */
static TdColumn *
find_column(TdTranslator *translator, List *sources, bool implicit, const TdExpr *expr)
{
	const char *name = linitial(expr->names);
	TdColumn *found = NULL;
	ListCell *outer;
	ListCell *inner;

	foreach(outer, sources)
	{
		const TdSource *source = lfirst(outer);

		if (source->implicit != implicit)
			continue;
		foreach(inner, source->columns)
		{
			TdColumn *column = lfirst(inner);

			if (strcmp(column->name, name) != 0)
				continue;
			if (found != NULL)
				td_rewrite_error(translator, expr->location, ERRCODE_AMBIGUOUS_COLUMN, 3809,
								 "column reference \"%s\" is ambiguous", name);
			found = column;
		}
	}
	return found;
}

static TdColumn *
find_scope_column(TdTranslator *translator, const TdScope *scope, const TdExpr *expr)
{
	TdColumn *column = find_column(translator, scope->joined, false, expr);

	if (column == NULL)
		column = find_column(translator, scope->sources, false, expr);
	return column != NULL ? column : find_column(translator, scope->sources, true, expr);
}

TdItem *
td_scope_find_alias(const TdScope *scope, const TdExpr *expr)
{
	ListCell *cell;

	if (expr->kind != TD_EXPR_COLUMN || list_length(expr->names) != 1)
		return NULL;
	foreach(cell, scope->sources)
		if (td_scope_source_column(lfirst(cell), linitial(expr->names)) != NULL)
			return NULL;
	foreach(cell, scope->aliases)
	{
		TdItem *item = lfirst(cell);

		if (!item->busy && strcmp(item->alias, linitial(expr->names)) == 0)
			return item;
	}
	return NULL;
}

static bool
is_sample_id(const TdExpr *expr)
{
	return expr->kind == TD_EXPR_COLUMN && list_length(expr->names) == 1 &&
		   strcmp(linitial(expr->names), "sampleid") == 0;
}

static bool
is_feature(const TdExpr *expr, TdFeature feature)
{
	if (feature == TD_FEATURE_SAMPLE_ID)
		return is_sample_id(expr);
	return expr->window != NULL &&
		   (feature == TD_FEATURE_WINDOW || expr->window->reset_when != NULL);
}

static bool
item_has(const TdScope *scope, TdItem *item, TdFeature feature)
{
	if ((item->searched & feature) == 0)
	{
		item->searched |= feature;
		if (td_scope_has(scope, item->expr, feature))
			item->features |= feature;
	}
	return (item->features & feature) != 0;
}

bool
td_scope_has(const TdScope *scope, const TdExpr *expr, TdFeature feature)
{
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (expr == NULL)
		return false;
	if (is_feature(expr, feature) || td_scope_has(scope, expr->operand, feature))
		return true;
	foreach(cell, expr->kind != TD_EXPR_RANGE_N ? expr->args : NIL)
		if (td_scope_has(scope, lfirst(cell), feature))
			return true;

	/* RESET WHEN is sought in every item, so following aliases would only cost time. */
	TdItem *item = feature != TD_FEATURE_RESET_WHEN ? td_scope_find_alias(scope, expr) : NULL;

	return item != NULL && item_has(scope, item, feature);
}

TdValue
td_scope_item_value(TdTranslator *translator, TdScope *scope, TdItem *item)
{
	TdScope *current = translator->scope;
	bool staging = scope->staging;

	if (item->value.sql != NULL)
		return item->value;
	if (item->busy)
		td_rewrite_error(translator, item->expr->location, ERRCODE_INVALID_COLUMN_REFERENCE, 3637,
						 "a select item depends on itself");
	item->busy = true;
	translator->scope = scope;
	scope->staging = staging && td_scope_has(scope, item->expr, TD_FEATURE_WINDOW);
	item->value = td_translate_expr(translator, item->expr);
	scope->staging = staging;
	translator->scope = current;
	item->busy = false;
	return item->value;
}

/* PARTITION gives level 0 and PARTITION#Ln level n; any other name -1. */
static int
partition_level(const char *name)
{
	static const char prefix[] = "partition#l";
	char *end;

	if (strcmp(name, "partition") == 0)
		return 0;
	if (strncmp(name, prefix, strlen(prefix)) != 0)
		return -1;

	long level = strtol(name + strlen(prefix), &end, 10);

	return *end == '\0' && level >= 1 && level <= TD_MAX_LEVELS ? level : -1;
}

static TdValue
partition_value(const TdSource *source, int level)
{
	Relation relation = relation_open(source->relid, NoLock);
	const TdPartitioning *partitioning =
		td_catalog_is_tdext(relation) ? td_table_get(relation)->partitioning : NULL;
	bool wide = partitioning != NULL && partitioning->wide;

	relation_close(relation, NoLock);
	return td_function_count(
		wide ? TD_TYPE_BIGINT : TD_TYPE_INTEGER,
		psprintf("tdext.partition(%s.*%s)", source->sql, level > 0 ? psprintf(", %d", level) : ""));
}

static bool
is_table(const TdSource *source)
{
	return OidIsValid(source->relid) && get_rel_relkind(source->relid) != RELKIND_VIEW;
}

/* The one table of the current block, for a column that every table has; or NULL. */
static TdSource *
only_table(TdTranslator *translator, const TdExpr *expr)
{
	TdSource *table = NULL;
	ListCell *cell;

	foreach(cell, translator->scope != NULL ? translator->scope->sources : NIL)
	{
		if (!is_table(lfirst(cell)))
			continue;
		if (table != NULL)
			td_rewrite_error(translator, expr->location, ERRCODE_AMBIGUOUS_COLUMN, 3809,
							 "column reference \"%s\" is ambiguous", expr->text);
		table = lfirst(cell);
	}
	return table;
}

static bool
find_variable(TdTranslator *translator, const TdExpr *expr, TdValue *value)
{
	ListCell *cell;

	*value = (TdValue){0};
	foreach(cell, expr->kind == TD_EXPR_VARIABLE ? translator->using_fields : NIL)
	{
		const TdColumn *field = lfirst(cell);
		TdExpr parameter = {.kind = TD_EXPR_PARAMETER, .number = foreach_current_index(cell) + 1};

		if (strcmp(field->name, linitial(expr->names)) != 0)
			continue;
		*value = td_cast(translator, td_translate_expr(translator, &parameter), field->type,
						 TD_CAST_ASSIGN, expr->location);
		return true;
	}
	return translator->find_variable != NULL &&
		   translator->find_variable(translator, expr->names, expr->kind == TD_EXPR_VARIABLE,
									 value);
}

TdValue
td_scope_variable(TdTranslator *translator, const TdExpr *expr)
{
	TdValue value;

	if (!find_variable(translator, expr, &value))
		td_rewrite_error(translator, expr->location, ERRCODE_UNDEFINED_PARAMETER, 3595,
						 "there is no parameter or variable \"%s\"",
						 td_rewrite_join(expr->names, "."));
	return value;
}

static _Noreturn void
no_such_column(TdTranslator *translator, const TdExpr *expr)
{
	if (strcmp(llast(expr->names), "rowid") == 0)
		td_translate_unsupported(translator, expr->location, "ROWID");
	if (strcmp(llast(expr->names), "sampleid") == 0)
		td_translate_unsupported(translator, expr->location,
								 "SAMPLEID without SAMPLE, or in a condition or window");
	td_rewrite_error(translator, expr->location, ERRCODE_UNDEFINED_COLUMN, 5628,
					 "column \"%s\" does not exist", td_rewrite_join(expr->names, "."));
}

static TdValue
resolve_bare_name(TdTranslator *translator, const TdExpr *expr)
{
	const char *name = linitial(expr->names);
	TdSource *table;
	TdValue value;

	if (translator->scope != NULL && translator->scope->sampled != NIL && is_sample_id(expr))
		return td_value_of(TD_TYPE_INTEGER, "rows.sampleid");
	for (TdScope *scope = translator->scope; scope != NULL; scope = scope->parent)
	{
		TdColumn *column = find_scope_column(translator, scope, expr);

		if (column != NULL)
			return td_value_of_column(column);

		TdItem *item = td_scope_find_alias(scope, expr);

		if (item != NULL)
			return td_scope_item_value(translator, scope, item);
	}
	if (find_variable(translator, expr, &value))
		return value;
	if (partition_level(name) >= 0 && (table = only_table(translator, expr)) != NULL)
		return partition_value(table, partition_level(name));
	if (expr->quoted || !td_name_is_builtin_value(name))
		no_such_column(translator, expr);
	return td_function(
		translator, &(TdExpr){.kind = TD_EXPR_FUNCTION, .text = name, .location = expr->location});
}

/* The column that the first parts of a name stand for; further parts are a path in JSON. */
static TdValue
resolve_in_source(TdTranslator *translator, const TdExpr *expr, const TdSource *source, int parts)
{
	const char *name = list_nth(expr->names, parts);
	const TdColumn *column = td_scope_source_column(source, name);
	bool last = list_length(expr->names) == parts + 1;

	if (column == NULL && last && partition_level(name) >= 0 && is_table(source))
		return partition_value(source, partition_level(name));
	if (column == NULL || (!last && column->type.kind != TD_TYPE_JSON))
		no_such_column(translator, expr);
	if (last)
		return td_value_of_column(column);
	return td_function_json_path(td_value_of_column(column),
								 list_copy_tail(expr->written_names, parts + 1));
}

TdValue
td_scope_column(TdTranslator *translator, const TdExpr *expr)
{
	int count = list_length(expr->names);
	TdValue value;

	if (count == 1)
		return resolve_bare_name(translator, expr);
	for (int parts = Min(count - 1, 2); parts >= 1; parts--)
	{
		List *qualifier = list_truncate(list_copy(expr->names), parts);
		TdSource *source = find_listed_source(translator, qualifier, expr->location);

		if (source != NULL)
			return resolve_in_source(translator, expr, source, parts);
	}
	for (TdScope *scope = translator->scope; scope != NULL; scope = scope->parent)
	{
		TdColumn *column = find_scope_column(translator, scope, expr);

		if (column != NULL && column->type.kind == TD_TYPE_JSON)
			return td_function_json_path(td_value_of_column(column),
										 list_copy_tail(expr->written_names, 1));
	}
	if (find_variable(translator, expr, &value))
		return value;

	List *qualifier = list_truncate(list_copy(expr->names), count - 1);

	return resolve_in_source(
		translator, expr, td_scope_find_source(translator, qualifier, expr->location), count - 1);
}

TdValue
td_scope_default(TdTranslator *translator, const TdExpr *expr)
{
	ListCell *cell;

	if (expr->args == NIL || translator->scope == NULL)
		td_rewrite_error(translator, expr->location, ERRCODE_SYNTAX_ERROR, 3706,
						 "DEFAULT needs a column here");

	const TdExpr *name = linitial(expr->args);
	TdValue value = td_scope_column(translator, name);

	foreach(cell, translator->scope->sources)
	{
		const TdSource *source = lfirst(cell);
		const TdColumn *column = td_scope_source_column(source, llast(name->names));

		if (column == NULL || column->sql != value.sql || !OidIsValid(source->relid))
			continue;

		Relation relation = relation_open(source->relid, NoLock);
		Node *fallback = build_column_default(relation, get_attnum(source->relid, column->name));

		relation_close(relation, NoLock);
		return td_value(value.type, "(%s)::%s",
						fallback != NULL ? deparse_expression(fallback, NIL, false, false) : "NULL",
						td_type_sql(&value.type));
	}
	td_rewrite_error(translator, name->location, ERRCODE_INVALID_COLUMN_REFERENCE, 3706,
					 "DEFAULT needs a column of a table");
}
