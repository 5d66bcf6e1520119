/*
 * ALTER TABLE: options, columns and constraints.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/object.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

typedef enum ActionKind
{
	ADD_COLUMN, /* or change the one that exists */
	DROP_COLUMN,
	DROP_IDENTITY,
	RENAME_COLUMN,
	ADD_CONSTRAINTS,
	DROP_CONSTRAINTS,
	DROP_NAMED_CONSTRAINT,
	CHANGE_LAYOUT
} ActionKind;

typedef struct Action
{
	ActionKind kind;
	int location;
	const char *name;
	const char *new_name; /* as written */
	TdColumnDef *column;
	TdConstraints constraints;
	TdLayoutChange *layout;
} Action;

typedef struct AlterTable
{
	TdCommand command;
	TdName name;
	TdTableOptions options;
	List *actions;
} AlterTable;

static Action *
add_action(const TdParser *parser, AlterTable *alter, ActionKind kind)
{
	Action *action = palloc0(sizeof(Action));

	action->kind = kind;
	action->location = td_parser_location(parser);
	alter->actions = lappend(alter->actions, action);
	return action;
}

static void
parse_add(TdParser *parser, AlterTable *alter)
{
	if (td_column_at_constraint(parser))
	{
		td_column_parse_constraint(parser,
								   &add_action(parser, alter, ADD_CONSTRAINTS)->constraints);
		return;
	}
	if (td_parser_at(parser, "SYSTEM VERSIONING"))
		td_parser_unsupported(parser, td_parser_location(parser), "a system-versioned table");
	if (td_parser_at(parser, "ROW ("))
		td_parser_unsupported(parser, td_parser_location(parser),
							  "adding a partition in ROW format");
	td_parser_accept(parser, "COLUMN");

	bool list = td_parser_accept(parser, "(");

	do
	{
		Action *action = add_action(parser, alter, ADD_COLUMN);

		action->column = td_column_parse(parser, &action->constraints);
	} while (list && td_parser_accept(parser, ","));
	if (list)
		td_parser_expect(parser, ")");
	if (td_parser_at(parser, "INTO"))
		td_parser_unsupported(parser, td_parser_location(parser),
							  "ADD ... INTO a column partition");
}

static void
parse_drop_constraint(TdParser *parser, AlterTable *alter)
{
	Action *action = add_action(parser, alter, DROP_CONSTRAINTS);

	if (td_parser_accept(parser, "CONSTRAINT"))
	{
		TdConstraints restated = {0};

		action->kind = DROP_NAMED_CONSTRAINT;
		action->name = td_parser_name(parser);
		if (!td_parser_accept(parser, "CHECK") && td_column_at_constraint(parser))
			td_column_parse_constraint(parser, &restated);
	}
	else if (td_parser_accept(parser, "CHECK"))
		action->constraints.checks = list_make1(palloc0(sizeof(TdCheckDef)));
	else if (td_parser_at(parser, "PRIMARY KEY") && td_parser_peek(parser, 2)->word[0] != '(')
	{
		TdIndexDef *key = palloc0(sizeof(TdIndexDef));

		td_parser_expect(parser, "PRIMARY KEY");
		*key = (TdIndexDef){.role = TD_ROLE_PRIMARY_KEY, .location = action->location};
		action->constraints.indexes = list_make1(key);
	}
	else
		td_column_parse_constraint(parser, &action->constraints);
}

static void
parse_drop(TdParser *parser, AlterTable *alter)
{
	/* Every reference that is enforced is consistent. */
	if (td_parser_accept(parser, "INCONSISTENT REFERENCES"))
		return;
	if (td_column_at_constraint(parser))
	{
		parse_drop_constraint(parser, alter);
		return;
	}
	td_parser_accept(parser, "COLUMN");

	Action *action = add_action(parser, alter, DROP_COLUMN);

	action->name = td_parser_name(parser);
	if (td_parser_accept(parser, "IDENTITY"))
		action->kind = DROP_IDENTITY;
	else if (td_parser_at(parser, "CHECK"))
		td_parser_unsupported(parser, td_parser_location(parser), "dropping a column's own CHECK");
}

static void
parse_rename(TdParser *parser, AlterTable *alter)
{
	td_parser_accept(parser, "COLUMN");

	Action *action = add_action(parser, alter, RENAME_COLUMN);

	action->name = td_parser_name(parser);
	if (!td_parser_accept(parser, "AS"))
		td_parser_expect(parser, "TO");
	action->new_name = td_parser_written_name(parser);
}

/* MODIFY [CONSTRAINT] name CHECK (...) */
static bool
parse_modify_check(TdParser *parser, AlterTable *alter)
{
	TdParser ahead = *parser;

	if (!td_parser_accept(&ahead, "MODIFY"))
		return false;
	td_parser_accept(&ahead, "CONSTRAINT");
	if (!td_parser_at_name(&ahead) || strcmp(td_parser_peek(&ahead, 1)->word, "CHECK") != 0)
		return false;
	*parser = ahead;

	Action *drop = add_action(parser, alter, DROP_NAMED_CONSTRAINT);
	TdConstraints *added = &add_action(parser, alter, ADD_CONSTRAINTS)->constraints;

	drop->name = td_parser_name(parser);
	td_column_parse_constraint(parser, added);
	((TdCheckDef *) linitial(added->checks))->name = drop->name;
	return true;
}

static bool
parse_action(TdParser *parser, AlterTable *alter)
{
	TdLayoutChange *layout;

	if (td_table_parse_option(parser, &alter->options) || parse_modify_check(parser, alter))
		return true;
	if (td_parser_accept(parser, "ON COMMIT PRESERVE ROWS"))
		td_note_set(alter->options.recorded, "on_commit", "PRESERVE");
	else if (td_parser_accept(parser, "ON COMMIT DELETE ROWS"))
		td_note_set(alter->options.recorded, "on_commit", "DELETE");
	else if ((layout = td_layout_parse(parser)))
		add_action(parser, alter, CHANGE_LAYOUT)->layout = layout;
	else if (td_parser_accept(parser, "ADD"))
		parse_add(parser, alter);
	else if (td_parser_accept(parser, "DROP"))
		parse_drop(parser, alter);
	else if (td_parser_accept(parser, "RENAME"))
		parse_rename(parser, alter);
	else if (td_parser_at(parser, "SET DOWN") || td_parser_at(parser, "RESET DOWN"))
		td_parser_unsupported(parser, td_parser_location(parser), "setting a table down");
	else
		return false;
	return true;
}

/* The old column's type under the attributes that the statement gives. */
static TdType
restate_type(const TdType *old, const TdType *stated)
{
	TdType type = stated->kind == TD_TYPE_UNKNOWN ? *old : *stated;

	type.format = stated->format ? stated->format : type.kind == old->kind ? old->format : NULL;
	type.title = stated->title ? stated->title : old->title;
	type.uppercase = stated->uppercase || old->uppercase;
	type.case_rule = stated->case_rule != TD_CASE_DEFAULT ? stated->case_rule : old->case_rule;
	type.charset = stated->charset != TD_CHARSET_DEFAULT ? stated->charset : old->charset;
	return type;
}

static void
change_column(TdScript *script, const TdObject *table, const TdColumn *old, TdColumnDef *column)
{
	const char *alter = psprintf("ALTER TABLE %s ALTER %s", table->sql, td_name_quote(old->name));

	column->written_name = old->written_name;
	column->type = restate_type(&old->type, &column->type);
	if (column->identity)
		td_translate_unsupported(script->translator, column->location,
								 "making an existing column an identity column");
	if (strcmp(td_type_sql(&column->type), td_type_sql(&old->type)) != 0)
	{
		td_view_suspend_readers(script, table);
		td_script_emit(script, "%s TYPE %s", alter, td_type_sql(&column->type));
	}
	if (column->nullable != TD_UNSTATED)
		td_script_emit(script, "%s %s NOT NULL", alter, column->nullable == TD_NO ? "SET" : "DROP");
	if (column->has_default == TD_NO)
		td_script_emit(script, "%s DROP DEFAULT", alter);
	else if (column->has_default == TD_YES)
		td_script_emit(script, "%s SET DEFAULT %s", alter,
					   td_column_default_sql(script->translator, column));
}

static void
add_column(TdScript *script, const TdObject *table, const TdColumnDef *stated)
{
	TdColumnDef column = *stated;
	const TdColumn *old = NULL;
	ListCell *cell;

	foreach(cell, td_column_list(table->oid))
		if (strcmp(((const TdColumn *) lfirst(cell))->name, column.name) == 0)
			old = lfirst(cell);
	if (old)
		change_column(script, table, old, &column);
	else if (column.type.kind == TD_TYPE_UNKNOWN)
		td_lookup_column(script->translator, table->oid, column.name, column.location);
	else
	{
		td_script_emit(script, "ALTER TABLE %s ADD %s", table->sql,
					   td_column_sql(script->translator, &column));
		td_column_add_sequence(script, get_namespace_name_or_temp(table->schema), table->name,
							   &column);
	}
	if (script->running)
	{
		AttrNumber number = get_attnum(table->oid, column.name);
		TdNote *note = td_note_read(RelationRelationId, table->oid, number);

		td_column_note(note, &column);
		td_note_write(RelationRelationId, table->oid, number, note);
	}
}

static void
drop_identity(TdScript *script, const TdObject *table, const Action *action)
{
	List *rows = td_script_query(
		"SELECT is_core, sequence FROM tdext.identity_columns(%u) WHERE column_name = %s",
		table->oid, td_name_literal(action->name));
	char **row = rows ? linitial(rows) : NULL;
	bool core = !row || row[0][0] == 't';

	td_script_emit(script, "ALTER TABLE %s ALTER %s DROP %s", table->sql,
				   td_name_quote(action->name), core ? "IDENTITY" : "DEFAULT");
	if (!core)
		td_script_emit(script, "DROP SEQUENCE %s", row[1]);
}

static void
remove_or_rename_column(TdScript *script, const TdObject *table, const Action *action)
{
	AttrNumber number =
		td_lookup_column(script->translator, table->oid, action->name, action->location);

	td_view_suspend_readers(script, table);
	if (action->kind == DROP_COLUMN)
	{
		td_script_emit(script, "ALTER TABLE %s DROP %s", table->sql, td_name_quote(action->name));
		return;
	}
	td_script_emit(script, "ALTER TABLE %s RENAME %s TO %s", table->sql,
				   td_name_quote(action->name), td_name_quote(td_name_fold(action->new_name)));
	if (script->running)
	{
		TdNote *note = td_note_read(RelationRelationId, table->oid, number);

		td_note_set_name(note, action->new_name);
		td_note_write(RelationRelationId, table->oid, number, note);
	}
}

static void
add_constraints(TdScript *script, const TdObject *table, const Action *action)
{
	List *columns = td_column_list(table->oid);

	/* A column that is only shown as added is not in the catalog. */
	if (action->column && get_attnum(table->oid, action->column->name) == InvalidAttrNumber)
	{
		TdColumn *column = palloc(sizeof(TdColumn));

		*column = (TdColumn){.name = action->column->name, .type = action->column->type};
		columns = lappend(columns, column);
	}
	td_constraint_add_all(script, td_column_scope(script->translator, columns),
						  get_namespace_name_or_temp(table->schema), table->name,
						  &action->constraints);
}

static void
apply_action(TdScript *script, const TdObject *table, const Action *action)
{
	switch (action->kind)
	{
		case ADD_COLUMN:
			add_column(script, table, action->column);
			add_constraints(script, table, action);
			break;
		case DROP_COLUMN:
		case RENAME_COLUMN:
			remove_or_rename_column(script, table, action);
			break;
		case DROP_IDENTITY:
			drop_identity(script, table, action);
			break;
		case ADD_CONSTRAINTS:
			add_constraints(script, table, action);
			break;
		case DROP_CONSTRAINTS:
			td_constraint_drop_all(script, table, &action->constraints);
			break;
		case DROP_NAMED_CONSTRAINT:
			td_constraint_drop_named(script, table, action->name, action->location);
			break;
		case CHANGE_LAYOUT:
			td_layout_apply(script, table, action->layout);
			break;
	}
}

static bool
is_plain(const Action *action)
{
	const TdColumnDef *column = action->column;
	bool plain = !action->layout || td_layout_is_plain(action->layout);
	ListCell *cell;

	if (column)
		plain &=
			column->type.kind != TD_TYPE_OTHER && td_template_is_plain(column->default_value.expr);
	foreach(cell, action->constraints.checks)
		plain &= td_template_is_plain(((const TdCheckDef *) lfirst(cell))->condition.expr);
	foreach(cell, action->kind == DROP_CONSTRAINTS ? NIL : action->constraints.references)
		plain &= ((const TdReferenceDef *) lfirst(cell))->enforcement == TD_ENFORCE_NEVER;
	return plain;
}

/* What runs as the table's owner on another's word must not let that user choose code to run. */
static void
restrict_to_plain(TdScript *script, const AlterTable *alter, const TdObject *table)
{
	ListCell *cell;

	foreach(cell, alter->actions)
		if (!is_plain(lfirst(cell)))
			td_script_error(
				script->translator, ((const Action *) lfirst(cell))->location,
				ERRCODE_INSUFFICIENT_PRIVILEGE, 3523,
				"must be owner of table %s to alter it with a function, a user's type or another table",
				table->name);

	/* A procedure's variables bring types of their own. */
	script->translator = td_translator_create(script->translator->request);
}

static bool
only_moves(const AlterTable *alter)
{
	const TdNote *stored = alter->options.stored;

	return alter->actions == NIL && td_note_get(stored, "map") != NULL &&
		   list_length(stored->keys) == 1 + (td_note_get(stored, "colocate") != NULL);
}

static void
alter_table(const void *command, TdScript *script)
{
	const AlterTable *alter = command;
	TdObject table = td_lookup_object(script->translator, &alter->name, TD_OBJECT_TABLE, false);
	bool template = td_temporary_is_template(table.oid);
	bool lent = td_object_is_lent(&table, NULL);
	ListCell *cell;

	if (lent)
		restrict_to_plain(script, alter, &table);

	TdChanger changer = td_object_begin_change(
		script, &table, lent, only_moves(alter) ? ShareUpdateExclusiveLock : AccessExclusiveLock);

	if (template)
		td_temporary_refuse_in_use(script, &table);
	if (!template && td_note_get(alter->options.recorded, "on_commit"))
		td_script_error(script->translator, alter->name.location, ERRCODE_WRONG_OBJECT_TYPE, 3706,
						"\"%s\" is not a global temporary table", table.name);
	if (alter->options.stored->keys != NIL)
		td_script_emit(script, "ALTER TABLE %s SET (%s)", table.sql,
					   td_table_options_sql(alter->options.stored));
	foreach(cell, alter->actions)
		apply_action(script, &table, lfirst(cell));
	td_object_end_change(changer);
	if (script->running)
		td_object_record(script, &table, alter->options.recorded);
	td_view_resume(script, table.name);
}

TdStatement *
td_table_parse_alter(TdParser *parser)
{
	AlterTable *alter = td_script_command(sizeof(AlterTable), "ALTER TABLE", alter_table);

	alter->name = td_parser_object_name(parser);
	alter->options = td_table_options_create();
	do
	{
		td_parser_accept(parser, ",");
		if (!parse_action(parser, alter))
			td_parser_error(parser, "a table option, ADD, DROP, RENAME or MODIFY");
	} while (!td_parser_at_end(parser) && !td_parser_at(parser, ")"));
	return &alter->command.statement;
}

static void
forget_layout(TdNote *note, List *options)
{
	ListCell *cell;

	foreach(cell, options)
	{
		const char *option = lfirst_node(DefElem, cell)->defname;

		if (strcmp(option, "partition_by") == 0)
		{
			td_note_set_list(note, "level", NIL);
			td_note_set_list(note, "test", NIL);
		}
		else if (strcmp(option, "map") == 0)
			td_note_set(note, "map", NULL);
		else if (strstr(option, "primary_") && !strstr(option, "_name"))
			td_note_set(note, "index_type", NULL);
	}
}

void
td_table_after_alter(const AlterTableStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);
		bool options =
			command->subtype == AT_SetRelOptions || command->subtype == AT_ResetRelOptions;
		bool column =
			command->subtype == AT_ColumnDefault || command->subtype == AT_AlterColumnType;
		AttrNumber number = column ? get_attnum(relid, command->name) : 0;

		if (!OidIsValid(relid) || !(options || number > 0))
			continue;

		TdNote *note = td_note_read(RelationRelationId, relid, number);
		int before = list_length(note->keys);

		if (options)
			forget_layout(note, (List *) command->def);
		else
			td_note_set(note, command->subtype == AT_ColumnDefault ? "default" : "format", NULL);
		if (list_length(note->keys) < before)
			td_note_write(RelationRelationId, relid, number, note);
	}
}
