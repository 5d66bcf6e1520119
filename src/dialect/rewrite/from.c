/*
 * The FROM clause, and the look-up of tables.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "src/dialect/rewrite/rewrite.h"

Oid (*td_translate_relation_hook)(const TdName *name, Oid relid) = NULL;

/* A FROM item whose sources are in scope, but whose join conditions are still to be written. */
typedef struct Pending
{
	const TdFrom *from;
	const char *sql;
	struct Pending *left;
	struct Pending *right;
	int first_source;
	int end_source;
} Pending;

static Oid
look_up(const char *schema, const char *name)
{
	return RangeVarGetRelid(makeRangeVar(unconstify(char *, schema), unconstify(char *, name), -1),
							AccessShareLock, true);
}

Oid
td_translate_find_relation(TdTranslator *translator, const TdName *name, bool missing_ok)
{
	const char *schema = name->schema != NULL ? name->schema : translator->default_schema;
	Oid relid = InvalidOid;

	/* Volatile tables live under the user's own name. */
	if (name->schema == NULL ||
		strcmp(name->schema, GetUserNameFromId(GetSessionUserId(), false)) == 0)
		relid = look_up("pg_temp", name->name);
	if (!OidIsValid(relid) && schema != NULL)
		relid = look_up(schema, name->name);
	if (!OidIsValid(relid) && name->schema == NULL)
		relid = look_up(NULL, name->name);
	if (td_translate_relation_hook != NULL)
		relid = td_translate_relation_hook(name, relid);
	if (OidIsValid(relid) || missing_ok)
		return relid;

	if (name->schema != NULL && !OidIsValid(get_namespace_oid(name->schema, true)))
		td_rewrite_error(translator, name->location, ERRCODE_UNDEFINED_SCHEMA, 3802,
						 "database \"%s\" does not exist", name->schema);
	td_rewrite_error(translator, name->location, ERRCODE_UNDEFINED_TABLE, 3807,
					 "object \"%s%s%s\" does not exist", name->schema != NULL ? name->schema : "",
					 name->schema != NULL ? "." : "", name->name);
}

/* A column made as "Name" in PostgreSQL's spelling answers to its folded name. */
static List *
relation_columns(Relation relation)
{
	int count;
	TdColumnInfo *infos = td_type_columns(RelationGetRelid(relation), &count);
	List *columns = NIL;

	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
		TdColumn *column = palloc(sizeof(TdColumn));

		if (attribute->attisdropped)
			continue;
		*column = (TdColumn){.name = td_name_fold(NameStr(attribute->attname)),
							 .written_name = infos[i].written_name,
							 .type = infos[i].type,
							 .exact = true,
							 .sql = td_rewrite_catalog_name(NULL, NameStr(attribute->attname))};
		columns = lappend(columns, column);
	}
	return columns;
}

static bool
has_repeated_name(List *columns)
{
	for (int i = 1; i < list_length(columns); i++)
		for (int j = 0; j < i; j++)
			if (strcmp(((TdColumn *) list_nth(columns, i))->name,
					   ((TdColumn *) list_nth(columns, j))->name) == 0)
				return true;
	return false;
}

const char *
td_from_derived(TdTranslator *translator, const char *alias, List *names, List *columns,
				int location)
{
	List *renamed = NIL;
	List *spellings = NIL;
	ListCell *cell;

	if (names != NIL && list_length(names) != list_length(columns))
		td_rewrite_error(translator, location, ERRCODE_INVALID_COLUMN_REFERENCE, 3812,
						 "%d names are given for %d columns", list_length(names),
						 list_length(columns));
	foreach(cell, columns)
	{
		TdColumn *column = palloc(sizeof(TdColumn));

		*column = *(TdColumn *) lfirst(cell);
		if (names != NIL)
		{
			column->name = list_nth(names, foreach_current_index(cell));
			column->written_name = NULL;
		}
		renamed = lappend(renamed, column);
	}

	bool numbered = has_repeated_name(renamed);

	foreach(cell, renamed)
	{
		TdColumn *column = lfirst(cell);

		column->sql = numbered ? psprintf("c%d", foreach_current_index(cell) + 1)
							   : td_name_quote(column->name);
		spellings = lappend(spellings, unconstify(char *, column->sql));
	}
	return psprintf("%s (%s)", td_scope_add(translator, alias, renamed)->sql,
					td_rewrite_join(spellings, ", "));
}

const char *
td_from_table(TdTranslator *translator, const TdFrom *from, bool missing_ok)
{
	const char *name = from->alias != NULL ? from->alias : from->table.name;
	TdRows common;

	if (td_query_common_table(translator, &from->table, &common))
		return psprintf(
			"%s AS %s", common.sql,
			td_from_derived(translator, name, from->columns, common.columns, from->location));

	Oid relid = td_translate_find_relation(translator, &from->table, missing_ok);

	if (!OidIsValid(relid))
		return NULL;

	Relation relation = relation_open(relid, AccessShareLock);
	const char *schema = get_namespace_name_or_temp(RelationGetNamespace(relation));
	const char *table = td_rewrite_catalog_name(schema, RelationGetRelationName(relation));
	List *columns = relation_columns(relation);
	const char *alias = from->columns != NIL ? td_from_derived(translator, name, from->columns,
															   columns, from->location)
											 : td_scope_add(translator, name, columns)->sql;
	TdSource *source = llast(translator->scope->sources);

	source->relid = relid;
	translator->relations = list_append_unique_oid(translator->relations, relid);
	if (from->alias == NULL && (from->table.schema != NULL || !RelationUsesLocalBuffers(relation)))
		source->schema = from->table.schema != NULL ? from->table.schema : schema;
	relation_close(relation, NoLock);
	return psprintf("%s AS %s", td_rewrite_mark(translator, from->location, table), alias);
}

/* A derived table sees the blocks around its own, but not its neighbours in FROM. */
static const char *
derived_table(TdTranslator *translator, const TdFrom *from)
{
	TdScope *scope = translator->scope;

	translator->scope = scope->parent;

	TdRows rows =
		from->kind == TD_FROM_OPERATOR
			? td_table_operator(translator, from)
			: td_query_rows(translator,
							from->kind == TD_FROM_QUERY ? from->query
														: td_pivot_query(translator, from),
							TD_OUTPUT_NESTED);

	translator->scope = scope;
	return psprintf(
		"(%s) AS %s", rows.sql,
		td_from_derived(translator, from->alias, from->columns, rows.columns, from->location));
}

static Pending *
add_sources(TdTranslator *translator, const TdFrom *from)
{
	Pending *pending = palloc0(sizeof(Pending));

	check_stack_depth();
	pending->from = from;
	pending->first_source = list_length(translator->scope->sources);
	if (from->kind == TD_FROM_JOIN)
	{
		pending->left = add_sources(translator, from->left);
		pending->right = add_sources(translator, from->right);
	}
	else if (from->kind == TD_FROM_TABLE)
		pending->sql = td_from_table(translator, from, false);
	else if (from->kind == TD_FROM_FUNCTION)
		pending->sql = td_table_function(translator, from);
	else
		pending->sql = derived_table(translator, from);
	pending->end_source = list_length(translator->scope->sources);
	return pending;
}

TdRows
td_from_rows(TdTranslator *translator, TdFrom *from)
{
	TdExpr star = {.kind = TD_EXPR_STAR, .location = from->location};
	TdSelectItem item = {.expr = &star};
	TdQuery query = {
		.location = from->location, .items = list_make1(&item), .from = list_make1(from)};

	return td_query_rows(translator, &query, TD_OUTPUT_NESTED);
}

/* Table functions go last, since they may take columns of any other item. */
List *
td_from_add_sources(TdTranslator *translator, List *from)
{
	List *sources = NIL;
	ListCell *cell;

	for (int functions = 0; functions <= 1; functions++)
		foreach(cell, from)
			if ((((TdFrom *) lfirst(cell))->kind == TD_FROM_FUNCTION) == functions)
				sources = lappend(sources, add_sources(translator, lfirst(cell)));
	return sources;
}

static void
write_item(TdTranslator *translator, const Pending *pending, StringInfo sql)
{
	TdScope *scope = translator->scope;

	check_stack_depth();
	if (pending->sql != NULL)
	{
		appendStringInfoString(sql, pending->sql);
		return;
	}
	appendStringInfoChar(sql, '(');
	write_item(translator, pending->left, sql);
	appendStringInfo(sql, " %s JOIN ", pending->from->join);
	write_item(translator, pending->right, sql);
	if (pending->from->condition != NULL)
	{
		scope->joined = list_truncate(list_copy_tail(scope->sources, pending->first_source),
									  pending->end_source - pending->first_source);
		appendStringInfo(sql, " ON %s",
						 td_translate_condition(translator, pending->from->condition));
		scope->joined = NIL;
	}
	appendStringInfoChar(sql, ')');
}

List *
td_from_items(TdTranslator *translator, List *sources)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, sources)
	{
		StringInfoData sql;

		initStringInfo(&sql);
		write_item(translator, lfirst(cell), &sql);
		items = lappend(items, sql.data);
	}
	return items;
}
