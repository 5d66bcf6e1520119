/*
 * Resolves the names in DDL as Teradata does: volatile tables first, then the default database.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "src/dialect/ddl/lookup.h"
#include "src/dialect/dialect.h"
#include "src/dialect/names.h"

const TdObjectClass td_object_classes[] = {
	[TD_OBJECT_TABLE] = {"TABLE", "table", "TABLE", "DT", 3803, 3807},
	[TD_OBJECT_VIEW] = {"VIEW", "view", "VIEW", "DV", 3804, 3807},
	[TD_OBJECT_JOIN_INDEX] = {"JOIN INDEX", "join index", "VIEW", "DT", 3803, 3807},
	[TD_OBJECT_HASH_INDEX] = {"HASH INDEX", "hash index", "VIEW", "DT", 3803, 3807},
	[TD_OBJECT_MACRO] = {"MACRO", "macro", "ROUTINE", "DM", 3805, 3824},
	[TD_OBJECT_PROCEDURE] = {"PROCEDURE", "procedure", "ROUTINE", "PD", 5493, 5495},
	[TD_OBJECT_FUNCTION] = {"FUNCTION", "function", "ROUTINE", "DF", 5588, 5589},
	[TD_OBJECT_TRIGGER] = {"TRIGGER", "trigger", "ROUTINE", "DG", 5420, 3807},
	[TD_OBJECT_ANY] = {NULL, "object", NULL, NULL, 3803, 3807},
};

static char *home_databases;

void
td_lookup_init(void)
{
	DefineCustomStringVariable(TD_HOME_DATABASES,
							   "Databases in which a Teradata routine looks for unqualified names.",
							   NULL, &home_databases, "", PGC_USERSET,
							   GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}

TdObjectKind
td_lookup_parse_kind(TdParser *parser)
{
	TdObjectKind kind = TD_OBJECT_TABLE;

	while (kind != TD_OBJECT_ANY && !td_parser_accept(parser, td_object_classes[kind].phrase))
		kind++;
	return kind;
}

List *
td_lookup_home_databases(void)
{
	List *names;

	return SplitIdentifierString(pstrdup(home_databases), ',', &names) ? names : NIL;
}

/* Where unqualified names are looked for, in order (Oid). */
static List *
default_schemas(const TdTranslator *translator)
{
	List *names = td_lookup_home_databases();
	List *schemas = NIL;
	ListCell *cell;

	if (translator && translator->default_schema)
		names = lcons(pstrdup(translator->default_schema), names);
	foreach(cell, names)
	{
		Oid schema = get_namespace_oid(lfirst(cell), true);

		if (OidIsValid(schema))
			schemas = list_append_unique_oid(schemas, schema);
	}
	foreach(cell, fetch_search_path(false))
		if (!isAnyTempNamespace(lfirst_oid(cell)))
			schemas = list_append_unique_oid(schemas, lfirst_oid(cell));
	return schemas;
}

List *
td_lookup_default_databases(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, default_schemas(NULL))
		names = lappend(names, get_namespace_name(lfirst_oid(cell)));
	return names;
}

char *
td_lookup_home_setting(const char *schema)
{
	List *schemas = default_schemas(NULL);
	List *names = list_make1(pstrdup(schema));

	if (schemas != NIL && linitial_oid(schemas) != PG_CATALOG_NAMESPACE &&
		linitial_oid(schemas) != get_namespace_oid(schema, true))
		names = lcons(get_namespace_name(linitial_oid(schemas)), names);
	return td_script_names(names);
}

void
td_lookup_note_home(TdNote *note, const char *schema)
{
	td_note_set(note, "home", td_lookup_home_setting(schema));
	td_note_set(note, "mode", td_dialect_session_mode == TD_MODE_ANSI ? "ansi" : "teradata");
}

void
td_lookup_enter_home(TdTranslator *translator, const TdNote *note)
{
	set_config_option(TD_HOME_DATABASES, td_note_get(note, "home"), PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	set_config_option("tdext.session_mode", td_note_get(note, "mode"), PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);

	List *databases = td_lookup_home_databases();

	translator->default_schema = databases ? linitial(databases) : NULL;
}

Oid
td_lookup_database(const TdTranslator *translator, const char *name, int location, bool missing_ok)
{
	Oid schema = get_namespace_oid(name, true);

	if (!OidIsValid(schema) && !missing_ok)
		td_script_error(translator, location, ERRCODE_UNDEFINED_SCHEMA, 3802,
						"database \"%s\" does not exist", name);
	return schema;
}

Oid
td_lookup_database_owner(Oid schema)
{
	return GetSysCacheOid1(NAMESPACEOID, Anum_pg_namespace_nspowner, ObjectIdGetDatum(schema));
}

bool
td_lookup_may_be_volatile(const TdName *name)
{
	return !name->schema || strcmp(name->schema, GetUserNameFromId(GetOuterUserId(), false)) == 0 ||
		   strcmp(name->schema, GetUserNameFromId(GetSessionUserId(), false)) == 0;
}

const char *
td_lookup_new_schema(const TdScript *script, const TdName *name)
{
	const char *schema = name->schema;

	if (!schema)
	{
		List *schemas = default_schemas(script->translator);

		if (schemas == NIL)
			td_script_error(script->translator, name->location, ERRCODE_UNDEFINED_SCHEMA, 3802,
							"there is no default database to create \"%s\" in", name->name);
		schema = get_namespace_name(linitial_oid(schemas));
	}
	if (!script->running)
		return schema;

	/* Teradata ships this database for the functions that everyone shares. */
	if (strcmp(schema, "syslib") == 0 && !OidIsValid(get_namespace_oid(schema, true)))
		td_script_emit(td_script_create(NULL, ""),
					   "CREATE SCHEMA syslib; GRANT USAGE ON SCHEMA syslib TO PUBLIC");

	Oid oid = td_lookup_database(script->translator, schema, name->location, false);

	if (!DatumGetBool(DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(oid),
										  CStringGetTextDatum("CREATE"))))
		td_script_error(script->translator, name->location, ERRCODE_INSUFFICIENT_PRIVILEGE, 3524,
						"permission denied to create \"%s\" in database \"%s\"", name->name,
						schema);
	return schema;
}

static void
describe_relation(TdObject *object, Form_pg_class form)
{
	object->schema = form->relnamespace;
	object->owner = form->relowner;
	object->name = pstrdup(NameStr(form->relname));
	object->sql = td_name_qualify(get_namespace_name_or_temp(object->schema), object->name);
	object->kind = TD_OBJECT_TABLE;
	if (form->relkind == RELKIND_VIEW)
	{
		TdNote *note = td_note_read(RelationRelationId, object->oid, 0);

		object->kind = td_note_is(note, "kind", "join index")	? TD_OBJECT_JOIN_INDEX
					   : td_note_is(note, "kind", "hash index") ? TD_OBJECT_HASH_INDEX
																: TD_OBJECT_VIEW;
	}
}

static void
describe_routine(TdObject *object, Form_pg_proc form)
{
	object->schema = form->pronamespace;
	object->owner = form->proowner;
	object->name = pstrdup(NameStr(form->proname));
	object->sql = format_procedure_qualified(object->oid);
	if (form->prokind != PROKIND_PROCEDURE)
		object->kind = form->prorettype == TRIGGEROID ? TD_OBJECT_TRIGGER : TD_OBJECT_FUNCTION;
	else if (td_note_is(td_note_read(ProcedureRelationId, object->oid, 0), "kind", "macro"))
		object->kind = TD_OBJECT_MACRO;
	else
		object->kind = TD_OBJECT_PROCEDURE;
}

TdObject
td_lookup_by_oid(Oid catalog, Oid oid)
{
	TdObject object = {.catalog = catalog};
	HeapTuple tuple = SearchSysCacheCopy1(catalog == RelationRelationId ? RELOID : PROCOID,
										  ObjectIdGetDatum(oid));

	if (!HeapTupleIsValid(tuple))
		return object;
	object.oid = oid;
	if (catalog == RelationRelationId)
		describe_relation(&object, (Form_pg_class) GETSTRUCT(tuple));
	else
		describe_routine(&object, (Form_pg_proc) GETSTRUCT(tuple));
	return object;
}

static Oid
find_routine(Oid schema, const char *name)
{
	CatCList *routines = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid found = InvalidOid;

	for (int i = 0; i < routines->n_members; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&routines->members[i]->tuple);

		if (form->pronamespace == schema && (!OidIsValid(found) || form->oid < found))
			found = form->oid;
	}
	ReleaseSysCacheList(routines);
	return found;
}

TdObject
td_lookup_in_schema(Oid schema, const char *name, TdObjectKind kind)
{
	Oid relid = get_relname_relid(name, schema);
	Oid routine = find_routine(schema, name);
	bool wants_routine = kind >= TD_OBJECT_MACRO && kind != TD_OBJECT_ANY;

	if (OidIsValid(relid) && !(wants_routine && OidIsValid(routine)))
		return td_lookup_by_oid(RelationRelationId, relid);
	return td_lookup_by_oid(ProcedureRelationId, routine);
}

void
td_lookup_refuse_existing(const TdScript *script, const char *schema, const TdName *name)
{
	if (!script->running)
		return;

	Oid oid = LookupExplicitNamespace(schema, true);
	TdObject object = td_lookup_in_schema(oid, name->name, TD_OBJECT_ANY);

	if (OidIsValid(object.oid))
		td_script_error(script->translator, name->location,
						object.catalog == RelationRelationId ? ERRCODE_DUPLICATE_TABLE
															 : ERRCODE_DUPLICATE_FUNCTION,
						td_object_classes[object.kind].exists_error, "%s \"%s\" already exists",
						td_object_classes[object.kind].noun, name->name);
}

static TdObject
search(const TdTranslator *translator, const TdName *name, TdObjectKind kind, bool missing_ok)
{
	Oid temporary = LookupExplicitNamespace("pg_temp", true);
	TdObject object = {0};
	ListCell *cell;

	if (OidIsValid(temporary) && (kind == TD_OBJECT_TABLE || kind == TD_OBJECT_ANY) &&
		td_lookup_may_be_volatile(name))
		object = td_lookup_by_oid(RelationRelationId, get_relname_relid(name->name, temporary));
	if (OidIsValid(object.oid))
		return object;

	List *schemas = name->schema ? list_make1_oid(td_lookup_database(translator, name->schema,
																	 name->location, missing_ok))
								 : default_schemas(translator);

	foreach(cell, schemas)
		if (!OidIsValid(object.oid))
			object = td_lookup_in_schema(lfirst_oid(cell), name->name, kind);
	return object;
}

TdObject
td_lookup_object(const TdTranslator *translator, const TdName *name, TdObjectKind kind,
				 bool missing_ok)
{
	const TdObjectClass *class = &td_object_classes[kind];
	TdObject object = search(translator, name, kind, missing_ok);
	bool routine = kind >= TD_OBJECT_MACRO && kind != TD_OBJECT_ANY;

	if (!OidIsValid(object.oid) && !missing_ok)
		td_script_error(translator, name->location,
						routine ? ERRCODE_UNDEFINED_FUNCTION : ERRCODE_UNDEFINED_TABLE,
						class->missing_error, "%s \"%s\" does not exist", class->noun, name->name);
	if (OidIsValid(object.oid) && kind != TD_OBJECT_ANY && object.kind != kind)
		td_script_error(translator, name->location, ERRCODE_WRONG_OBJECT_TYPE,
						kind == TD_OBJECT_VIEW	  ? 3854
						: kind == TD_OBJECT_MACRO ? 3855
												  : 3853,
						"\"%s\" is not a %s", name->name, class->noun);
	return object;
}

void
td_lookup_lock_owned(const TdScript *script, const TdObject *object, LOCKMODE mode)
{
	const TdObjectClass *class = &td_object_classes[object->kind];

	if (!script->running)
		return;
	if (!has_privs_of_role(GetUserId(), object->owner))
		td_script_error(NULL, -1, ERRCODE_INSUFFICIENT_PRIVILEGE, 3523, "must be owner of %s %s",
						class->noun, object->name);
	if (object->catalog == RelationRelationId)
		LockRelationOid(object->oid, mode);
	else
		LockDatabaseObject(object->catalog, object->oid, 0, mode);

	TdObject locked = td_lookup_by_oid(object->catalog, object->oid);

	if (!OidIsValid(locked.oid) || strcmp(locked.sql, object->sql) != 0)
		td_script_error(NULL, -1, ERRCODE_UNDEFINED_TABLE, class->missing_error,
						"%s \"%s\" was dropped or renamed by another session", class->noun,
						object->name);
}

AttrNumber
td_lookup_column(const TdTranslator *translator, Oid relid, const char *name, int location)
{
	AttrNumber column = get_attnum(relid, name);

	if (column <= 0)
		td_script_error(translator, location, ERRCODE_UNDEFINED_COLUMN, 5628,
						"column \"%s\" of \"%s\" does not exist", name, get_rel_name(relid));
	return column;
}
