/*
 * Views, and join and hash indexes.  An index of that sort changes no answer, so it is kept as a
 * view without columns: that checks its query and ties it to its tables.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "src/base/errors.h"
#include "src/dialect/ddl/object.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

typedef struct View
{
	TdCommand command;
	TdObjectKind kind;
	TdName name;
	bool replace;
	List *written_columns; /* char * */
	TdQuery *query;
	bool check_option;
} View;

TdQuery *
td_view_select_all(const TdName *name)
{
	TdQuery *query = td_parse_query(td_parser_create("SELECT * FROM t"));

	((TdFrom *) linitial(query->from))->table = *name;
	return query;
}

static void
name_columns(const TdScript *script, const View *view, List *columns)
{
	ListCell *cell;

	if (view->written_columns == NIL)
		return;
	if (list_length(view->written_columns) != list_length(columns))
		td_script_error(script->translator, view->name.location, ERRCODE_INVALID_TABLE_DEFINITION,
						3812, "view \"%s\" lists %d columns, but its query has %d", view->name.name,
						list_length(view->written_columns), list_length(columns));
	foreach(cell, columns)
	{
		TdColumn *column = lfirst(cell);

		column->written_name = list_nth(view->written_columns, foreach_current_index(cell));
		column->name = td_name_fold(column->written_name);
	}
}

static void
label_columns(Oid relid, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const TdColumn *column = lfirst(cell);
		TdNote *note = td_note_create();

		td_note_set_name(note, column->written_name);
		td_column_note_type(note, &column->type);
		td_note_write(RelationRelationId, relid, foreach_current_index(cell) + 1, note);
	}
}

/* CREATE OR REPLACE would drop security_barrier and security_invoker unless they are repeated. */
static const char *
kept_options(const char *view)
{
	return *(char **) linitial(
		td_script_query("SELECT coalesce(' WITH (' || string_agg(option, ', ') || ')', '') "
						"FROM pg_class, unnest(reloptions) AS option "
						"WHERE oid = to_regclass(%s) AND relkind = 'v' AND option ~ '^security_'",
						td_name_literal(view)));
}

static void
define_view(TdScript *script, const View *view, const char *schema, const TdNote *home)
{
	TdTranslator *translator = td_translator_create(script->translator->request);
	TdDefinition definition = {view->kind, schema, view->name, view->replace};
	const char *name = td_name_qualify(schema, view->name.name);
	int settings_level = NewGUCNestLevel();
	List *columns;
	List *names = NIL;
	ListCell *cell;

	td_lookup_enter_home(translator, home);

	const char *query = td_temporary_translate_stored(translator, view->query, &columns);

	AtEOXact_GUC(true, settings_level);
	name_columns(script, view, columns);
	foreach(cell, columns)
		names = lappend(names, pstrdup(((const TdColumn *) lfirst(cell))->name));
	if (view->kind == TD_OBJECT_VIEW)
		definition.sql =
			psprintf("VIEW %s (%s)%s AS %s%s", name, td_script_names(names), kept_options(name),
					 query, view->check_option ? " WITH CHECK OPTION" : "");
	else
		definition.sql = psprintf("VIEW %s AS SELECT FROM (%s) AS covered", name, query);
	definition.note = td_note_create();
	td_note_set(definition.note, "home", td_note_get(home, "home"));
	td_note_set(definition.note, "mode", td_note_get(home, "mode"));

	TdObject object = td_object_define(script, &definition);

	if (script->running && view->kind == TD_OBJECT_VIEW)
	{
		label_columns(object.oid, columns);
		td_view_resume(script, object.name);
	}
}

static void
create_view(const void *command, TdScript *script)
{
	const View *view = command;
	const char *schema = td_lookup_new_schema(script, &view->name);
	TdNote *home = td_note_create();

	td_lookup_note_home(home, schema);
	define_view(script, view, schema, home);
}

static void
unqualify_self(TdFrom *from, const TdName *self)
{
	check_stack_depth();
	if (from->kind == TD_FROM_JOIN)
	{
		unqualify_self(from->left, self);
		unqualify_self(from->right, self);
	}
	else if (from->kind == TD_FROM_TABLE && strcmp(from->table.name, self->name) == 0 &&
			 from->table.schema && self->schema && strcmp(from->table.schema, self->schema) == 0)
		from->table.schema = from->table.written_schema = NULL;
}

/* A recursive view reads a common table of its own name. */
static TdQuery *
make_recursive(const View *view)
{
	TdCommonTable *table = palloc0(sizeof(TdCommonTable));
	TdName name = {.name = view->name.name,
				   .written_name = view->name.written_name,
				   .location = view->name.location};
	TdQuery *query = td_view_select_all(&name);
	ListCell *cell;
	ListCell *from;

	table->name = name.name;
	table->query = view->query;
	table->recursive = true;
	table->location = name.location;
	foreach(cell, view->written_columns)
		table->columns = lappend(table->columns, td_name_fold(lfirst(cell)));
	foreach(cell, view->query->branches)
		foreach(from, ((TdQuery *) lfirst(cell))->from)
			unqualify_self(lfirst(from), &view->name);
	query->with = list_make1(table);
	return query;
}

TdStatement *
td_view_parse(TdParser *parser, bool replace, bool abbreviated)
{
	bool recursive = td_parser_accept(parser, "RECURSIVE VIEW");

	if (!abbreviated && !recursive && !td_parser_accept(parser, "VIEW"))
		return NULL;

	View *view = td_script_command(sizeof(View), "CREATE VIEW", create_view);

	view->kind = TD_OBJECT_VIEW;
	view->replace = replace;
	view->name = td_parser_object_name(parser);
	if (td_parser_accept(parser, "("))
	{
		do
			view->written_columns =
				lappend(view->written_columns, pstrdup(td_parser_written_name(parser)));
		while (td_parser_accept(parser, ","));
		td_parser_expect(parser, ")");
	}
	td_parser_expect(parser, "AS");

	bool enclosed = td_parser_at(parser, "( LOCKING") || td_parser_at(parser, "( LOCK");

	if (enclosed)
		td_parser_next(parser);
	td_parse_locking(parser);
	view->query = td_parse_query(parser);
	if (enclosed)
		td_parser_expect(parser, ")");
	view->check_option = td_parser_accept(parser, "WITH CHECK OPTION");
	if (recursive)
		view->query = make_recursive(view);
	return &view->command.statement;
}

/* The values that an index covers, without its row ids and out of their repeating groups. */
static List *
covered_items(List *items)
{
	List *covered = NIL;
	ListCell *item;
	ListCell *cell;

	foreach(item, items)
	{
		TdSelectItem *written = lfirst(item);
		bool group = written->expr->kind == TD_EXPR_ROW;

		foreach(cell, group ? written->expr->args : list_make1(written->expr))
		{
			TdSelectItem *value = palloc0(sizeof(TdSelectItem));

			*value = group ? (TdSelectItem){.expr = lfirst(cell)} : *written;
			if (value->expr->kind == TD_EXPR_COLUMN &&
				strcmp(llast(value->expr->names), "rowid") == 0)
				value->expr = td_parse_value(td_parser_create("NULL"));
			covered = lappend(covered, value);
		}
	}
	return covered;
}

static void
parse_hash_index(TdParser *parser, View *view)
{
	List *items = NIL;

	td_parser_expect(parser, "(");
	do
	{
		TdSelectItem *item = palloc0(sizeof(TdSelectItem));

		item->expr = td_parse_value(parser);
		items = lappend(items, item);
	} while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ") ON");

	TdName table = td_parser_object_name(parser);

	view->query = td_view_select_all(&table);
	view->query->items = items;
	if (td_parser_accept(parser, "BY"))
		td_parser_name_list(parser);
	if (td_parser_accept(parser, "ORDER BY"))
	{
		if (!td_parser_accept(parser, "VALUES"))
			td_parser_accept(parser, "HASH");
		if (td_parser_at(parser, "("))
			td_parser_name_list(parser);
	}
}

/* The query, which ends where the index's own layout begins. */
static void
parse_join_index(TdParser *parser, View *view)
{
	static const char *const layout[] = {"PRIMARY",		 "UNIQUE",	 "NO PRIMARY", "INDEX",
										 "PARTITION BY", "ORDER BY", NULL};
	TdParser end = *parser;

	td_parser_expect(&end, "AS");

	TdParser query = end;

	while (!td_parser_at_end(&end) && td_parser_at_any(&end, layout) < 0)
		if (td_parser_at(&end, "("))
			td_parser_skip_parentheses(&end);
		else
			td_parser_next(&end);

	TdToken first_of_layout = parser->tokens[end.position];

	parser->tokens[end.position].kind = TD_TOKEN_END;
	parser->tokens[end.position].word = "";
	view->query = td_parse_query(&query);
	parser->tokens[end.position] = first_of_layout;
	parser->position = query.position;

	/* Qualified columns may stand in the layout, which places no row here. */
	if (td_parser_at_any(parser, layout) >= 0)
		while (!td_parser_at_end(parser))
			td_parser_next(parser);
}

TdStatement *
td_view_parse_index(TdParser *parser)
{
	bool hash = td_parser_accept(parser, "HASH INDEX");

	if (!hash && !td_parser_accept(parser, "JOIN INDEX"))
		return NULL;

	View *view = td_script_command(sizeof(View), hash ? "CREATE HASH INDEX" : "CREATE JOIN INDEX",
								   create_view);
	TdTableOptions options = td_table_options_create();

	view->kind = hash ? TD_OBJECT_HASH_INDEX : TD_OBJECT_JOIN_INDEX;
	view->name = td_parser_object_name(parser);
	do
		td_parser_accept(parser, ",");
	while (td_table_parse_option(parser, &options));
	if (hash)
		parse_hash_index(parser, view);
	else
		parse_join_index(parser, view);
	view->query->items = covered_items(view->query->items);
	return &view->command.statement;
}

void
td_view_suspend_readers(const TdScript *script, const TdObject *relation)
{
	TdScript *silent = td_script_create(NULL, "");
	ListCell *cell;

	if (!script->running)
		return;
	foreach(cell, td_script_query("SELECT reader, placeholder FROM tdext.readers(%u) "
								  "WHERE kind = 'view'",
								  relation->oid))
	{
		char **row = lfirst(cell);
		TdObject view = td_lookup_by_oid(RelationRelationId, atooid(row[0]));
		TdNote *note = td_note_read(RelationRelationId, view.oid, 0);
		TdActing acting = td_script_act_as(view.owner, true);

		td_script_emit(silent, "CREATE OR REPLACE VIEW %s%s AS %s", view.sql,
					   kept_options(view.sql), row[1]);
		td_script_end_acting(acting);
		td_note_write(RelationRelationId, view.oid, 0, note);
	}
}

void
td_view_after_replace(const ViewStmt *statement)
{
	Oid relid =
		get_relname_relid(statement->view->relname, RangeVarGetCreationNamespace(statement->view));
	TdNote *note = td_note_read(RelationRelationId, relid, 0);

	if (!td_note_get(note, "kind"))
		return;
	td_note_set(note, "kind", NULL);
	td_note_set(note, "text", NULL);
	td_note_write(RelationRelationId, relid, 0, note);
}

/* Compiles a view's text again, as its owner, under its present name. */
static void
recompile(void *data)
{
	const TdObject *object = data;
	TdNote *note = td_note_read(RelationRelationId, object->oid, 0);
	const char *text = td_note_get(note, "text");
	TdActing acting = td_script_act_as(object->owner, true);
	TdStatement *statement = td_statement_parse(td_parser_create(text));

	if (!td_script_is_command(statement, create_view))
		elog(ERROR, "the note of view %s holds no view", object->sql);

	View *view = (View *) statement;

	view->replace = true;
	view->name.name = object->name;
	view->name.written_name = td_note_full_name(note, object->name);
	define_view(td_script_create(td_translator_create(text), text), view,
				get_namespace_name(object->schema), note);
	td_script_end_acting(acting);
}

void
td_view_resume(const TdScript *script, const char *name)
{
	ListCell *cell;

	check_stack_depth();
	if (!script->running)
		return;
	foreach(cell, td_script_query("SELECT tdext.suspended_views(%s)", td_name_literal(name)))
	{
		TdObject view = td_lookup_by_oid(RelationRelationId, atooid(((char **) lfirst(cell))[0]));

		/* One that still cannot be compiled stays suspended. */
		if (OidIsValid(view.oid))
			td_script_try(recompile, &view);
	}
}

PG_FUNCTION_INFO_V1(td_view_suspended);

Datum
td_view_suspended(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
					errmsg("view \"%s\" reads an object that does not exist any more",
						   text_to_cstring(PG_GETARG_TEXT_PP(0))),
					td_errnumber(3807),
					errhint("Create the missing table or column, or replace the view.")));
}
