/*
 * Records rights, and grants the PostgreSQL privileges that they stand for.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/dialect/ddl/rights.h"
#include "src/dialect/names.h"

#define KEY_PREFIX "right "

/* The rights that PostgreSQL's CREATE on a schema stands for. */
static const char *const create_codes[] = {"CT", "CV", "CM", "PC", "CF", "CG"};

/* One "right CODE grantee" of a note; its value is Y or N for the grant option, and the grantor. */
typedef struct Record
{
	const char *code;
	const char *grantee;
	bool grant_option;
} Record;

static char *
record_key(const char *code, const char *grantee)
{
	return psprintf(KEY_PREFIX "%s %s", code, grantee);
}

static bool
is_public(const char *grantee)
{
	return strcmp(grantee, "public") == 0;
}

static const char *
grantee_sql(const char *grantee)
{
	return is_public(grantee) ? "PUBLIC" : td_name_quote(grantee);
}

static bool
uses_schema(const char *grantee, Oid schema)
{
	Oid role = get_role_oid(grantee, true);
	HeapTuple tuple = SearchSysCacheCopy1(NAMESPACEOID, ObjectIdGetDatum(schema));
	bool isnull = true;
	Datum stored =
		tuple ? SysCacheGetAttr(NAMESPACEOID, tuple, Anum_pg_namespace_nspacl, &isnull) : 0;
	Acl *acl = isnull ? NULL : DatumGetAclP(stored);

	if (is_public(grantee))
		return true;
	for (int i = 0; OidIsValid(role) && acl && i < ACL_NUM(acl); i++)
		if (ACL_DAT(acl)[i].ai_grantee == role)
			return true;
	return false;
}

/* The records that count. */
static List *
read_records(const TdNote *note, Oid schema)
{
	List *records = NIL;

	for (int i = 0; i < list_length(note->keys); i++)
	{
		const char *key = list_nth(note->keys, i);

		if (strncmp(key, KEY_PREFIX, strlen(KEY_PREFIX)) != 0)
			continue;

		const char *code = key + strlen(KEY_PREFIX);
		const char *blank = strchr(code, ' ');

		if (!blank || !uses_schema(blank + 1, schema))
			continue;

		Record *record = palloc(sizeof(Record));

		*record = (Record){pnstrdup(code, blank - code), blank + 1,
						   *(const char *) list_nth(note->values, i) == 'Y'};
		records = lappend(records, record);
	}
	return records;
}

bool
td_rights_held(const TdNote *note, Oid schema, const char *code, bool grant_option)
{
	ListCell *cell;

	foreach(cell, read_records(note, schema))
	{
		const Record *record = lfirst(cell);

		if ((!code || strcmp(record->code, code) == 0) && (record->grant_option || !grant_option) &&
			(is_public(record->grantee) ||
			 has_privs_of_role(GetUserId(), get_role_oid(record->grantee, false))))
			return true;
	}
	return false;
}

bool
td_rights_held_on(const TdObject *object, const char *code)
{
	return td_rights_held(td_note_read(object->catalog, object->oid, 0), object->schema, code,
						  false) ||
		   td_rights_held(td_note_read(NamespaceRelationId, object->schema, 0), object->schema,
						  code, false);
}

const char *
td_rights_privilege(const char *code, TdObjectKind kind)
{
	static const struct
	{
		const char *code;
		TdObjectKind kind;
		const char *privilege;
	} privileges[] = {
		{"R", TD_OBJECT_TABLE, "SELECT"},		{"I", TD_OBJECT_TABLE, "INSERT"},
		{"U", TD_OBJECT_TABLE, "UPDATE"},		{"D", TD_OBJECT_TABLE, "DELETE"},
		{"RF", TD_OBJECT_TABLE, "REFERENCES"},	{"E", TD_OBJECT_MACRO, "EXECUTE"},
		{"PE", TD_OBJECT_PROCEDURE, "EXECUTE"}, {"EF", TD_OBJECT_FUNCTION, "EXECUTE"},
	};

	for (size_t i = 0; i < lengthof(privileges); i++)
		if (privileges[i].kind == (kind == TD_OBJECT_VIEW ? TD_OBJECT_TABLE : kind) &&
			strcmp(privileges[i].code, code) == 0)
			return privileges[i].privilege;
	return NULL;
}

static char *
object_target(const TdObject *object)
{
	return psprintf("%s %s", object->catalog == RelationRelationId ? "TABLE" : "ROUTINE",
					object->sql);
}

static char *
grant_sql(const TdGrant *grant, const char *privileges, const char *target)
{
	if (grant->revoke)
		return psprintf("REVOKE %s%s ON %s FROM %s CASCADE",
						grant->grant_option ? "GRANT OPTION FOR " : "", privileges, target,
						grantee_sql(grant->grantee));
	return psprintf("GRANT %s ON %s TO %s%s", privileges, target, grantee_sql(grant->grantee),
					grant->grant_option ? " WITH GRANT OPTION" : "");
}

/* An identity column that is a default needs its sequence. */
static void
grant_sequences(TdScript *script, const TdObject *table, const TdGrant *grant)
{
	ListCell *cell;

	foreach(cell,
			td_script_query("SELECT sequence FROM tdext.identity_columns(%u) WHERE NOT is_core",
							table->oid))
		td_script_emit(script, "%s",
					   grant_sql(grant, "USAGE", psprintf("SEQUENCE %s", *(char **) lfirst(cell))));
}

static bool
may_pass_on(Oid user, const TdObject *object, const char *privilege)
{
	char **row = linitial(
		td_script_query("SELECT has_%s_privilege(%u::oid, %u::oid, '%s WITH GRANT OPTION')",
						object->catalog == RelationRelationId ? "table" : "function", user,
						object->oid, privilege));

	return row[0][0] == 't';
}

/*
 * Whoever speaks for the database acts as the object's owner, if that owner has let the database
 * pass the privilege on; so any of them can revoke what another granted.
 */
static bool
change_privilege(TdScript *script, const TdObject *object, const TdGrant *grant,
				 const char *privilege, bool for_database)
{
	Oid actor = GetUserId();

	if (has_privs_of_role(actor, object->owner) ||
		(for_database && may_pass_on(td_lookup_database_owner(object->schema), object, privilege)))
		actor = object->owner;
	else if (!may_pass_on(actor, object, privilege))
		return false;
	if (get_role_oid(grant->grantee, true) == object->owner)
		return true;

	TdActing acting = td_script_act_as(actor, true);

	td_script_emit(script, "%s", grant_sql(grant, privilege, object_target(object)));
	if (actor == object->owner && strcmp(privilege, "INSERT") == 0)
		grant_sequences(script, object, grant);
	td_script_end_acting(acting);
	return true;
}

static bool
is_role(const char *grantee)
{
	return is_public(grantee) || OidIsValid(get_role_oid(grantee, true));
}

static void
record(const TdScript *script, Oid catalog, Oid object, const TdGrant *grant)
{
	TdNote *note = td_note_read(catalog, object, 0);
	ListCell *cell;

	foreach(cell, grant->codes)
	{
		const char *key = record_key(lfirst(cell), grant->grantee);
		const char *old = td_note_get(note, key);
		bool option = !grant->revoke && (grant->grant_option || (old && old[0] == 'Y'));

		if (grant->revoke && (!grant->grant_option || !old))
			td_note_set(note, key, NULL);
		else
			td_note_set(
				note, key,
				psprintf("%c %s", option ? 'Y' : 'N', GetUserNameFromId(GetUserId(), false)));
	}
	if (script->running)
		td_note_write(catalog, object, 0, note);
}

/* Before a role is let into a schema, forgets what an earlier role of its name held there. */
static void
admit(TdScript *script, Oid schema, const char *grantee)
{
	ListCell *cell;

	if (!is_role(grantee) || (!is_public(grantee) && uses_schema(grantee, schema)))
		return;
	if (script->running && !is_public(grantee))
		foreach(cell, td_script_query("SELECT classoid, objoid, key FROM tdext.recorded_rights "
									  "WHERE schema_id = %u AND grantee = %s",
									  schema, td_name_literal(grantee)))
		{
			char **row = lfirst(cell);
			TdNote *note = td_note_read(atooid(row[0]), atooid(row[1]), 0);

			td_note_set(note, row[2], NULL);
			td_note_write(atooid(row[0]), atooid(row[1]), 0, note);
		}

	TdActing acting = td_script_act_as(td_lookup_database_owner(schema), true);

	td_script_emit(script, "GRANT USAGE ON SCHEMA %s TO %s",
				   td_name_quote(get_namespace_name(schema)), grantee_sql(grantee));
	td_script_end_acting(acting);
}

static bool
speaks_for_database(Oid schema, const char *code)
{
	return has_privs_of_role(GetUserId(), td_lookup_database_owner(schema)) ||
		   td_rights_held(td_note_read(NamespaceRelationId, schema, 0), schema, code, true);
}

/* Whether the other note, the object's or its database's, also gives the right being revoked. */
static bool
still_granted(const TdNote *other, const TdGrant *grant, const char *code)
{
	const char *value = td_note_get(other, record_key(code, grant->grantee));

	return grant->revoke && value && (!grant->grant_option || value[0] == 'Y');
}

static _Noreturn void
refuse(const TdGrant *grant, const char *noun, const char *name)
{
	td_script_error(NULL, -1, ERRCODE_INSUFFICIENT_PRIVILEGE, 3523,
					"permission denied to %s rights on %s %s", grant->revoke ? "revoke" : "grant",
					noun, name);
}

void
td_rights_on_object(TdScript *script, const TdObject *object, const TdGrant *grant)
{
	TdNote *database = td_note_read(NamespaceRelationId, object->schema, 0);
	bool owns = has_privs_of_role(GetUserId(), object->owner);
	bool records = true;
	ListCell *cell;

	if (object->catalog == RelationRelationId)
		LockRelationOid(object->oid, ShareUpdateExclusiveLock);
	else
		LockDatabaseObject(object->catalog, object->oid, 0, ShareUpdateExclusiveLock);
	foreach(cell, grant->codes)
	{
		const char *code = lfirst(cell);
		const char *privilege = td_rights_privilege(code, object->kind);
		bool for_database = speaks_for_database(object->schema, code);

		/* A Teradata database can be used by all; any other schema only as its owner allows. */
		if (!grant->revoke && !isTempNamespace(object->schema) &&
			(for_database || (owns && td_note_get(database, "kind"))))
			admit(script, object->schema, grant->grantee);
		if (privilege && is_role(grant->grantee) && !still_granted(database, grant, code))
		{
			if (!change_privilege(script, object, grant, privilege, for_database))
				refuse(grant, td_object_classes[object->kind].noun, object->name);
			records &= owns || for_database;
		}
		else if (!owns && !for_database)
			refuse(grant, td_object_classes[object->kind].noun, object->name);
	}
	if (records)
		record(script, object->catalog, object->oid, grant);
}

void
td_rights_on_columns(TdScript *script, const TdObject *table, const char *code, List *columns,
					 const TdGrant *grant)
{
	const char *privilege = td_rights_privilege(code, TD_OBJECT_TABLE);

	if (!may_pass_on(GetUserId(), table, privilege))
		refuse(grant, td_object_classes[table->kind].noun, table->name);
	if (!grant->revoke && speaks_for_database(table->schema, code))
		admit(script, table->schema, grant->grantee);
	td_script_emit(script, "%s",
				   grant_sql(grant, psprintf("%s (%s)", privilege, td_script_names(columns)),
							 object_target(table)));
}

void
td_rights_on_system(TdScript *script, const TdGrant *grant)
{
	if (!script->running)
		return;
	if (!has_createrole_privilege(GetUserId()))
		refuse(grant, "the", "system");

	Oid role = get_role_oid(grant->grantee, false);

	LockSharedObject(AuthIdRelationId, role, 0, ShareUpdateExclusiveLock);
	record(script, AuthIdRelationId, role, grant);
}

static void
change_objects(TdScript *script, Oid schema, const TdGrant *grant)
{
	ListCell *row;
	ListCell *cell;

	foreach(row, td_script_query("SELECT catalog, object FROM tdext.objects_in(%u)", schema))
	{
		char **ids = lfirst(row);
		TdObject object = td_lookup_by_oid(atooid(ids[0]), atooid(ids[1]));
		TdNote *note = td_note_read(object.catalog, object.oid, 0);

		foreach(cell, OidIsValid(object.oid) ? grant->codes : NIL)
		{
			const char *privilege = td_rights_privilege(lfirst(cell), object.kind);

			if (privilege && !still_granted(note, grant, lfirst(cell)) &&
				!change_privilege(script, &object, grant, privilege, true))
				ereport(WARNING,
						(errcode(grant->revoke ? ERRCODE_WARNING_PRIVILEGE_NOT_REVOKED
											   : ERRCODE_WARNING_PRIVILEGE_NOT_GRANTED),
						 errmsg("%s on %s %s is left as it is", privilege,
								td_object_classes[object.kind].noun, object.name),
						 errdetail("Its owner has not let the database pass the privilege on.")));
		}
	}
}

/* So that tables made in PostgreSQL's spelling, by the owner or the grantor, are covered too. */
static void
change_defaults(TdScript *script, Oid schema, const TdGrant *grant, const char *privilege)
{
	List *creators =
		list_append_unique_oid(list_make1_oid(td_lookup_database_owner(schema)), GetUserId());
	ListCell *cell;

	if (grant->revoke)
		foreach(cell, td_script_query("SELECT defaclrole FROM pg_default_acl "
									  "WHERE defaclnamespace = %u",
									  schema))
			creators = list_append_unique_oid(creators, atooid(*(char **) lfirst(cell)));
	foreach(cell, creators)
	{
		TdActing acting = td_script_act_as(lfirst_oid(cell), true);

		td_script_emit(script, "ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %s %s",
					   td_name_quote(GetUserNameFromId(lfirst_oid(cell), false)),
					   td_name_quote(get_namespace_name(schema)),
					   grant_sql(grant, privilege, "TABLES"));
		td_script_end_acting(acting);
	}
}

static void
change_create(TdScript *script, Oid schema, const TdGrant *grant)
{
	TdNote *note = td_note_read(NamespaceRelationId, schema, 0);
	TdGrant create = {.revoke = true, .grantee = grant->grantee};
	bool concerned = false;
	ListCell *cell;

	for (size_t i = 0; i < lengthof(create_codes); i++)
	{
		create.revoke &= !td_note_get(note, record_key(create_codes[i], grant->grantee));
		foreach(cell, grant->codes)
			concerned |= strcmp(lfirst(cell), create_codes[i]) == 0;
	}
	create.revoke &= grant->revoke;
	if (!concerned || get_role_oid(grant->grantee, true) == td_lookup_database_owner(schema))
		return;

	TdActing acting = td_script_act_as(td_lookup_database_owner(schema), true);

	td_script_emit(script, "%s",
				   grant_sql(&create, "CREATE",
							 psprintf("SCHEMA %s", td_name_quote(get_namespace_name(schema)))));
	td_script_end_acting(acting);
}

void
td_rights_on_database(TdScript *script, const char *database, const TdGrant *grant)
{
	Oid schema = get_namespace_oid(database, false);
	ListCell *cell;

	foreach(cell, grant->codes)
		if (!speaks_for_database(schema, lfirst(cell)))
			refuse(grant, "database", database);
	LockDatabaseObject(NamespaceRelationId, schema, 0, ShareUpdateExclusiveLock);
	if (!grant->revoke)
		admit(script, schema, grant->grantee);
	record(script, NamespaceRelationId, schema, grant);
	if (!is_role(grant->grantee))
		return;
	change_objects(script, schema, grant);
	change_create(script, schema, grant);
	foreach(cell, grant->codes)
		if (td_rights_privilege(lfirst(cell), TD_OBJECT_TABLE))
			change_defaults(script, schema, grant,
							td_rights_privilege(lfirst(cell), TD_OBJECT_TABLE));
}

/*
 * In Teradata the database owns its objects.  Here that needs a creator who is a member of its
 * owner; any other lets the owner use the object and pass that on.
 */
static void
hand_to_database(TdScript *script, TdObject *object)
{
	Oid owner = td_lookup_database_owner(object->schema);
	const char *name = td_name_quote(GetUserNameFromId(owner, false));

	if (owner == object->owner)
		return;
	if (has_privs_of_role(GetUserId(), owner) && !superuser_arg(owner))
	{
		td_script_emit(script, "ALTER %s %s OWNER TO %s", td_object_classes[object->kind].keyword,
					   object->sql, name);
		object->owner = owner;
	}
	else if (!superuser_arg(owner) && object->kind != TD_OBJECT_TRIGGER)
		td_script_emit(script, "GRANT %s ON %s TO %s WITH GRANT OPTION",
					   object->catalog == RelationRelationId
						   ? "SELECT, INSERT, UPDATE, DELETE, REFERENCES"
						   : "EXECUTE",
					   object_target(object), name);
}

void
td_rights_adopt(TdScript *script, TdObject *object)
{
	/* A GRANT or REVOKE on the database must either be seen here, or wait and see the object. */
	LockDatabaseObject(NamespaceRelationId, object->schema, 0, ShareLock);

	TdNote *database = td_note_read(NamespaceRelationId, object->schema, 0);
	ListCell *cell;

	/* A volatile table is its session's, even if a procedure with other rights made it. */
	if (isTempNamespace(object->schema) && object->owner != GetOuterUserId())
		td_script_emit(script, "GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON %s TO %s",
					   object->sql, td_name_quote(GetUserNameFromId(GetOuterUserId(), false)));
	if (td_note_get(database, "kind"))
		hand_to_database(script, object);
	foreach(cell, read_records(database, object->schema))
	{
		const Record *record = lfirst(cell);
		const char *privilege = td_rights_privilege(record->code, object->kind);
		TdGrant grant = {.grant_option = record->grant_option, .grantee = record->grantee};

		if (privilege)
			change_privilege(script, object, &grant, privilege, true);
	}
}

List *
td_rights_save(const TdObject *object)
{
	return td_script_query("SELECT privilege, grantee, is_grantable, column_name "
						   "FROM tdext.privileges_of(%u, %u)",
						   object->catalog, object->oid);
}

void
td_rights_restore(TdScript *script, const TdObject *object, List *saved)
{
	ListCell *cell;

	foreach(cell, saved)
	{
		char **row = lfirst(cell);
		TdGrant grant = {.grant_option = row[2][0] == 't', .grantee = row[1]};
		const char *privilege =
			row[3] ? psprintf("%s (%s)", row[0], td_name_quote(row[3])) : row[0];

		if (get_role_oid(grant.grantee, true) != object->owner &&
			(!row[3] || get_attnum(object->oid, row[3]) > 0))
			td_script_emit(script, "%s", grant_sql(&grant, privilege, object_target(object)));
	}
}
