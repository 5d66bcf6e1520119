/*
 * Creates, replaces and drops the objects of a database.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/comment.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/rights.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

/* A table's text is only for DBC.TablesV, which keeps this many characters. */
#define MAX_REQUEST_TEXT 12500

void
td_object_record(const TdScript *script, const TdObject *object, const TdNote *changes)
{
	TdNote *note = td_note_read(object->catalog, object->oid, 0);
	int length = (int) strlen(script->source);

	if (object->kind == TD_OBJECT_TABLE)
		length = pg_mbcharcliplen(script->source, length, MAX_REQUEST_TEXT);
	td_note_set(note, "text", pnstrdup(script->source, length));
	if (changes)
		td_note_merge(note, changes);
	td_note_stamp(note);
	td_note_write(object->catalog, object->oid, 0, note);
}

/* The user whose own right to drop the object is lent by a recorded one. */
static Oid
choose_dropper(const TdObject *object)
{
	const TdObjectClass *class = &td_object_classes[object->kind];
	Oid database_owner = td_lookup_database_owner(object->schema);

	if (has_privs_of_role(GetUserId(), object->owner) ||
		has_privs_of_role(GetUserId(), database_owner))
		return GetUserId();
	if (isTempNamespace(object->schema) && object->catalog == RelationRelationId &&
		pg_class_aclcheck(object->oid, GetUserId(), ACL_TRUNCATE) == ACLCHECK_OK)
		return object->owner;
	if (td_rights_held(td_note_read(object->catalog, object->oid, 0), object->schema,
					   class->drop_right, false))
		return object->owner;
	if (!td_rights_held(td_note_read(NamespaceRelationId, object->schema, 0), object->schema,
						class->drop_right, false))
		td_script_error(NULL, -1, ERRCODE_INSUFFICIENT_PRIVILEGE, 3523,
						"permission denied to drop %s %s", class->noun, object->name);
	return database_owner;
}

/* A database's note speaks only for objects that its owner could change. */
static bool
lends_right(const TdObject *object, const char *code)
{
	if (has_privs_of_role(td_lookup_database_owner(object->schema), object->owner))
		return td_rights_held_on(object, code);
	return td_rights_held(td_note_read(object->catalog, object->oid, 0), object->schema, code,
						  false);
}

bool
td_object_is_lent(const TdObject *object, const char *other_right)
{
	return !has_privs_of_role(GetUserId(), object->owner) &&
		   (lends_right(object, td_object_classes[object->kind].drop_right) ||
			(other_right && lends_right(object, other_right)));
}

TdChanger
td_object_begin_change(const TdScript *script, const TdObject *object, bool lent, LOCKMODE mode)
{
	TdChanger changer = {.lent = lent};

	if (lent)
		changer.acting = td_script_act_as(object->owner, true);
	td_lookup_lock_owned(script, object, mode);
	return changer;
}

void
td_object_end_change(TdChanger changer)
{
	if (changer.lent)
		td_script_end_acting(changer.acting);
}

/* Drops what Teradata keeps with a table and PostgreSQL apart from it. */
static void
drop_table_parts(TdScript *script, const TdObject *table)
{
	ListCell *cell;

	foreach(cell, td_script_query("SELECT tgfoid FROM pg_trigger WHERE tgrelid = %u "
								  "AND tdext.note('pg_proc', tgfoid) ->> 'kind' = 'trigger'",
								  table->oid))
	{
		TdObject trigger =
			td_lookup_by_oid(ProcedureRelationId, atooid(((char **) lfirst(cell))[0]));

		td_object_drop(script, &trigger);
	}
	if (td_temporary_is_template(table->oid))
		td_temporary_drop_instance(script, table);
}

static void
drop_trigger_of(TdScript *script, const TdObject *function)
{
	ListCell *cell;

	foreach(cell, td_script_query("SELECT tgname, tgrelid FROM pg_trigger WHERE tgfoid = %u",
								  function->oid))
	{
		char **row = lfirst(cell);
		TdObject table = td_lookup_by_oid(RelationRelationId, atooid(row[1]));
		TdActing acting = td_script_act_as(table.owner, true);

		td_script_emit(script, "DROP TRIGGER %s ON %s", td_name_quote(row[0]), table.sql);
		td_script_end_acting(acting);
	}
}

static void
detach(TdScript *script, const TdObject *object)
{
	if (object->kind == TD_OBJECT_TRIGGER)
		drop_trigger_of(script, object);
	if (object->catalog != RelationRelationId)
		return;
	if (script->running)
		LockRelationOid(object->oid, AccessExclusiveLock);
	if (td_script_query("SELECT FROM tdext.readers(%u) WHERE kind ~ 'index'", object->oid) != NIL)
		td_script_error(NULL, -1, ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST, 5467,
						"cannot drop table %s because a join or hash index is defined on it",
						object->name);
	td_view_suspend_readers(script, object);
	if (object->kind == TD_OBJECT_TABLE)
		drop_table_parts(script, object);
}

void
td_object_drop(TdScript *script, const TdObject *object)
{
	TdActing acting =
		td_script_act_as(script->running ? choose_dropper(object) : GetUserId(), true);

	detach(script, object);
	td_script_emit(script, "DROP %s %s", td_object_classes[object->kind].keyword, object->sql);
	td_script_end_acting(acting);
}

void
td_object_drop_tables(TdScript *script, List *tables)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		TdObject table = td_lookup_by_oid(RelationRelationId, lfirst_oid(cell));

		detach(script, &table);
		names = lappend(names, pstrdup(table.sql));
	}
	if (names != NIL)
		td_script_emit(script, "DROP TABLE %s", td_script_join(names, ", "));
}

static TdObject
find_defined(const TdDefinition *definition)
{
	if (!definition->signature)
		return td_lookup_in_schema(get_namespace_oid(definition->schema, false),
								   definition->name.name, definition->kind);

	char **row = linitial(td_script_query("SELECT coalesce(to_regprocedure(%s)::oid, 0)",
										  td_name_literal(definition->signature)));

	return td_lookup_by_oid(ProcedureRelationId, atooid(row[0]));
}

typedef struct Replacement
{
	TdScript *script;
	const TdDefinition *definition;
} Replacement;

static void
replace_in_place(void *data)
{
	const Replacement *replacement = data;

	td_script_emit(replacement->script, "CREATE OR REPLACE %s", replacement->definition->sql);
}

/* Keeping the object keeps what depends on it, but PostgreSQL allows that for few changes. */
static bool
try_in_place(TdScript *script, const TdDefinition *definition, const TdObject *old)
{
	Replacement replacement = {script, definition};

	return (old->kind == TD_OBJECT_VIEW || old->kind == TD_OBJECT_FUNCTION) &&
		   has_privs_of_role(GetUserId(), old->owner) &&
		   td_script_try(replace_in_place, &replacement) == 0;
}

static TdObject
create_anew(TdScript *script, const TdDefinition *definition, const TdObject *old)
{
	bool replaces = OidIsValid(old->oid);
	List *rights = replaces ? td_rights_save(old) : NIL;
	char *comment = replaces ? GetComment(old->oid, old->catalog, 0) : NULL;
	TdNote *note = replaces ? td_note_read(old->catalog, old->oid, 0) : td_note_create();

	if (replaces)
		td_object_drop(script, old);

	/* Prepared statements hold a routine's defaults and result; this has them all translated again.
	 */
	if (replaces && old->catalog == ProcedureRelationId)
		CacheInvalidateCatalog(NamespaceRelationId);
	td_script_emit(script, "CREATE %s", definition->sql);

	TdObject object = find_defined(definition);

	object.kind = definition->kind;
	if (object.catalog == ProcedureRelationId)
		td_script_emit(script, "REVOKE ALL ON ROUTINE %s FROM PUBLIC", object.sql);
	td_note_write(object.catalog, object.oid, 0, note);
	if (comment)
		CreateComments(object.oid, object.catalog, 0, comment);
	td_rights_restore(script, &object, rights);
	td_rights_adopt(script, &object);
	return object;
}

TdObject
td_object_define(TdScript *script, const TdDefinition *definition)
{
	if (!script->running)
	{
		td_script_emit(script, "CREATE %s%s", definition->replace ? "OR REPLACE " : "",
					   definition->sql);
		return (TdObject){0};
	}

	TdObject object = find_defined(definition);
	TdNote *changes = definition->note;

	/* Only functions can share a name. */
	if (OidIsValid(object.oid) ? !definition->replace || object.kind != definition->kind
							   : !definition->signature)
		td_lookup_refuse_existing(script, definition->schema, &definition->name);
	if (!OidIsValid(object.oid) || !try_in_place(script, definition, &object))
		object = create_anew(script, definition, &object);
	td_note_set(changes, "kind", td_object_classes[definition->kind].noun);
	td_note_set_name(changes, definition->name.written_name);
	td_object_record(script, &object, changes);
	return object;
}
