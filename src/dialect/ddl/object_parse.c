/*
 * Names of objects of any kind, and DROP and RENAME.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/object.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

typedef struct Drop
{
	TdCommand command;
	List *names; /* TdObjectName */
	bool if_exists;
	bool instance; /* DROP TEMPORARY TABLE */
} Drop;

typedef struct Rename
{
	TdCommand command;
	TdObjectName old_name;
	TdName new_name;
} Rename;

void
td_object_parse_kind(TdParser *parser, TdObjectName *name)
{
	name->specific = td_parser_accept(parser, "SPECIFIC FUNCTION");
	name->kind = name->specific ? TD_OBJECT_FUNCTION : td_lookup_parse_kind(parser);
}

void
td_object_parse_name(TdParser *parser, TdObjectName *name)
{
	name->name = td_parser_object_name(parser);
	name->has_types = name->kind == TD_OBJECT_FUNCTION && td_parser_accept(parser, "(");
	while (name->has_types && !td_parser_accept(parser, ")"))
	{
		TdType *type = palloc(sizeof(TdType));

		if (name->types != NIL)
			td_parser_expect(parser, ",");
		*type = td_parse_type(parser);
		while (td_parse_type_attribute(parser, type))
			continue;
		name->types = lappend(name->types, type);
	}
}

/* The query for a function that is named by its specific name or with its types. */
static char *
function_query(const TdObjectName *name)
{
	const char *schemas = td_script_array(name->name.schema ? list_make1(pstrdup(name->name.schema))
															: td_lookup_default_databases());
	const char *literal = td_name_literal(name->name.name);
	List *types = NIL;
	ListCell *cell;

	if (name->specific)
		return psprintf("SELECT p.oid FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace "
						"WHERE nspname = ANY (%s) "
						"AND tdext.note('pg_proc', p.oid) ->> 'specific' = %s",
						schemas, literal);
	foreach(cell, name->types)
		types = lappend(types, td_type_sql(lfirst(cell)));
	return psprintf("SELECT to_regprocedure(format('%%I.%%I(%%s)', s, %s, %s))::oid "
					"FROM unnest(%s) s ORDER BY 1",
					literal, td_name_literal(td_script_join(types, ", ")), schemas);
}

TdObject
td_object_find(const TdTranslator *translator, const TdObjectName *name, bool missing_ok)
{
	if (!name->specific && !name->has_types)
		return td_lookup_object(translator, &name->name, name->kind, missing_ok);

	List *rows = td_script_query("%s", function_query(name));
	const char *oid = rows ? ((char **) linitial(rows))[0] : NULL;

	if (!oid && !missing_ok)
		td_script_error(translator, name->name.location, ERRCODE_UNDEFINED_FUNCTION,
						td_object_classes[TD_OBJECT_FUNCTION].missing_error,
						"function \"%s\" does not exist", name->name.name);
	return td_lookup_by_oid(ProcedureRelationId, oid ? atooid(oid) : InvalidOid);
}

static void
drop_objects(const void *command, TdScript *script)
{
	const Drop *drop = command;
	ListCell *cell;

	foreach(cell, drop->names)
	{
		const TdObjectName *name = lfirst(cell);
		TdObject object =
			td_object_find(script->translator, name, drop->if_exists || !script->running);

		if (OidIsValid(object.oid) && drop->instance && td_temporary_is_template(object.oid))
			td_temporary_drop_instance(script, &object);
		else if (OidIsValid(object.oid) && drop->instance && !isTempNamespace(object.schema))
			td_script_error(script->translator, name->name.location, ERRCODE_WRONG_OBJECT_TYPE,
							3853, "\"%s\" is not a temporary table", object.name);
		else if (OidIsValid(object.oid))
			td_object_drop(script, &object);
		else if (!script->running)
			td_script_emit(script, "DROP %s %s%s", td_object_classes[name->kind].keyword,
						   drop->if_exists ? "IF EXISTS " : "",
						   td_name_qualify(name->name.schema, name->name.name));
	}
}

/* Returns NULL if no kind of object comes next. */
TdStatement *
td_object_parse_drop(TdParser *parser)
{
	Drop *drop = td_script_command(sizeof(Drop), NULL, drop_objects);
	TdObjectName kind = {0};

	drop->instance = td_parser_accept(parser, "TEMPORARY") || td_parser_accept(parser, "VOLATILE");
	td_object_parse_kind(parser, &kind);
	if (kind.kind == TD_OBJECT_ANY)
		return NULL;
	drop->command.statement.tag = psprintf("DROP %s", td_object_classes[kind.kind].phrase);
	drop->if_exists = td_parser_accept(parser, "IF EXISTS");
	do
	{
		TdObjectName *name = palloc(sizeof(TdObjectName));

		*name = kind;
		td_object_parse_name(parser, name);
		drop->names = lappend(drop->names, name);
	} while (td_parser_accept(parser, ","));
	if (kind.kind == TD_OBJECT_TABLE)
		td_parser_accept(parser, "ALL");
	return &drop->command.statement;
}

static void
rename_object(const void *command, TdScript *script)
{
	const Rename *rename = command;
	const TdName *name = &rename->new_name;
	TdObject object = td_object_find(script->translator, &rename->old_name, false);
	const char *schema = get_namespace_name_or_temp(object.schema);

	bool lent = td_object_is_lent(&object, NULL);

	/* The new name takes the right to create. */
	if (lent)
		td_lookup_new_schema(
			script, &(TdName){.schema = schema, .name = name->name, .location = name->location});

	TdChanger changer = td_object_begin_change(script, &object, lent, AccessExclusiveLock);

	if (name->schema && strcmp(name->schema, schema) != 0 && !isTempNamespace(object.schema))
		td_script_error(script->translator, name->location, ERRCODE_INVALID_SCHEMA_NAME, 3801,
						"RENAME cannot move \"%s\" to another database", object.name);
	if (object.kind == TD_OBJECT_TABLE && td_temporary_is_template(object.oid))
		td_temporary_refuse_in_use(script, &object);
	if (rename->old_name.specific)
		td_translate_unsupported(script->translator, name->location, "RENAME SPECIFIC FUNCTION");
	td_lookup_refuse_existing(script, schema, name);
	if (object.catalog == RelationRelationId)
		td_view_suspend_readers(script, &object);
	td_script_emit(script, "ALTER %s %s RENAME TO %s", td_object_classes[object.kind].keyword,
				   object.sql, td_name_quote(name->name));
	td_object_end_change(changer);
	if (!script->running)
		return;

	TdNote *note = td_note_read(object.catalog, object.oid, 0);

	td_note_set_name(note, name->written_name);
	td_note_stamp(note);
	td_note_write(object.catalog, object.oid, 0, note);
	td_view_resume(script, name->name);
}

TdStatement *
td_object_parse_rename(TdParser *parser)
{
	Rename *rename = td_script_command(sizeof(Rename), NULL, rename_object);

	td_object_parse_kind(parser, &rename->old_name);
	if (rename->old_name.kind == TD_OBJECT_ANY)
		td_parser_error(parser, "TABLE, VIEW, MACRO, PROCEDURE, FUNCTION or TRIGGER");
	rename->command.statement.tag =
		psprintf("RENAME %s", td_object_classes[rename->old_name.kind].phrase);
	td_object_parse_name(parser, &rename->old_name);
	if (!td_parser_accept(parser, "AS"))
		td_parser_expect(parser, "TO");
	rename->new_name = td_parser_object_name(parser);
	return &rename->command.statement;
}
