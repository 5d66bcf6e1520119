/*
 * CREATE, MODIFY, DELETE, DROP and GIVE of databases and users.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "src/dialect/ddl/database.h"
#include "src/dialect/ddl/journal.h"
#include "src/dialect/ddl/rights.h"
#include "src/dialect/names.h"

typedef struct Database
{
	TdCommand command;
	bool user;
	bool if_exists;
	TdName name;
	TdName owner; /* FROM or TO; may have no name */
	TdDatabaseOptions options;
} Database;

bool
td_database_is_system(const char *name)
{
	static const char *const names[] = {
		"dbc",			"sys_calendar", "syslib",	"sysudtlib",   "sysuif",	"sysspatial",
		"sysxml",		"sqlj",			"systemfe", "td_sysfnlib", "td_sysxml", "td_sysgpl",
		"td_server_db", "tdstats",		"tdmaps",	"sysadmin",	   "dbcmngr",	"sysjdbc",
		"sysbar",		"tdqcd",		"tdwm"};

	for (size_t i = 0; i < lengthof(names); i++)
		if (strcmp(name, names[i]) == 0)
			return i < 2 || !OidIsValid(get_namespace_oid(name, true));
	return false;
}

List *
td_database_descendants(const char *name)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, td_script_query("SELECT child FROM tdext.database_ancestry WHERE parent = %s",
								  td_name_literal(name)))
		names = lappend(names, *(char **) lfirst(cell));
	return names;
}

/* The role that stands for a database or user, which may also be a role without a schema. */
static Oid
role_of(const TdScript *script, const TdName *name)
{
	Oid role = get_role_oid(name->name, true);
	Oid schema =
		td_lookup_database(script->translator, name->name, name->location, OidIsValid(role));

	return OidIsValid(schema) ? td_lookup_database_owner(schema) : role;
}

static void
check_references(const TdScript *script, const Database *database, const TdNote *changes)
{
	const char *profile = td_note_get(changes, "profile");
	const char *role = td_note_get(changes, "default_role");

	if (!database->user && database->options.has_password)
		td_script_error(NULL, -1, ERRCODE_SYNTAX_ERROR, 3706, "only a user has a password");
	if (!script->running)
		return;
	if (profile && profile[0] && !OidIsValid(get_role_oid(td_role_of_profile(profile), true)))
		td_script_error(NULL, -1, ERRCODE_UNDEFINED_OBJECT, 5653, "profile \"%s\" does not exist",
						profile);
	if (role && role[0] && strcmp(role, "all") != 0 && !OidIsValid(get_role_oid(role, true)))
		td_script_error(NULL, -1, ERRCODE_UNDEFINED_OBJECT, 5623, "role \"%s\" does not exist",
						role);
}

static void
apply_options(TdScript *script, const Database *database, TdNote *changes)
{
	Oid schema = get_namespace_oid(database->name.name, true);
	TdNote *note =
		OidIsValid(schema) ? td_note_read(NamespaceRelationId, schema, 0) : td_note_create();

	check_references(script, database, changes);
	td_note_merge(note, changes);
	td_note_stamp(note);
	if (script->running && OidIsValid(schema))
		td_note_write(NamespaceRelationId, schema, 0, note);
	td_journal_apply_options(script, database->name.name, &database->options);
	if (database->options.has_password)
		td_password_set(script, database->name.name, database->options.password);
	if (database->user)
		td_role_apply_settings(script, database->name.name, note, changes);
}

/* A database made FROM another has that one's owner, unless it is the system's. */
static const char *
choose_owner(const TdScript *script, const Database *database)
{
	if (!script->running || !database->owner.name || td_database_is_system(database->owner.name))
		return NULL;

	Oid role = role_of(script, &database->owner);

	if (has_privs_of_role(GetUserId(), role))
		return GetUserNameFromId(role, false);

	Oid schema = get_namespace_oid(database->owner.name, true);

	if (!td_rights_held(td_note_read(NamespaceRelationId, schema, 0), schema,
						database->user ? "CU" : "CD", false))
		td_script_error(script->translator, database->owner.location,
						ERRCODE_INSUFFICIENT_PRIVILEGE, 3524,
						"permission denied to create \"%s\" from \"%s\"", database->name.name,
						database->owner.name);
	return NULL;
}

static void
create_database(const void *command, TdScript *script)
{
	const Database *database = command;
	const char *name = database->name.name;
	const char *owner = choose_owner(script, database);
	TdNote *changes = td_database_evaluate_options(script, &database->options);

	td_password_hide_activity();
	if (script->running && (OidIsValid(get_namespace_oid(name, true)) ||
							(!database->user && OidIsValid(get_role_oid(name, true)))))
		td_script_error(script->translator, database->name.location, ERRCODE_DUPLICATE_SCHEMA, 5612,
						"a database, user or role named \"%s\" already exists", name);
	if (database->user)
	{
		td_role_create(script, name, database->name.location, true);
		owner = name;
	}
	td_script_emit(script, "CREATE SCHEMA %s%s", td_name_quote(name),
				   owner ? psprintf(" AUTHORIZATION %s", td_name_quote(owner)) : "");
	td_script_emit(script, "GRANT USAGE ON SCHEMA %s TO PUBLIC", td_name_quote(name));
	td_note_set(changes, "kind", database->user ? "user" : "database");
	td_note_set(changes, "parent",
				database->owner.name ? database->owner.name
									 : GetUserNameFromId(GetUserId(), false));
	td_note_set_name(changes, database->name.written_name);
	apply_options(script, database, changes);
}

/* Checks the right to change or drop a database, and locks it. */
static Oid
open_database(const TdScript *script, const Database *database)
{
	const TdName *name = &database->name;
	Oid schema = td_lookup_database(script->translator, name->name, name->location, false);

	if (td_database_is_system(name->name) ||
		(!has_privs_of_role(GetUserId(), td_lookup_database_owner(schema)) &&
		 !td_rights_held(td_note_read(NamespaceRelationId, schema, 0), schema,
						 database->user ? "DU" : "DD", false)))
		td_script_error(script->translator, name->location, ERRCODE_INSUFFICIENT_PRIVILEGE, 3524,
						"permission denied for database %s", name->name);
	LockDatabaseObject(NamespaceRelationId, schema, 0, ShareUpdateExclusiveLock);
	return schema;
}

static void
modify_database(const void *command, TdScript *script)
{
	const Database *database = command;
	const char *name = database->name.name;

	td_password_hide_activity();

	/* A role made in PostgreSQL's spelling may have no database. */
	if (script->running && (!database->user || OidIsValid(get_namespace_oid(name, true)) ||
							!OidIsValid(get_role_oid(name, true))))
		open_database(script, database);
	apply_options(script, database, td_database_evaluate_options(script, &database->options));
}

/* The journal is the database's own, so DELETE DATABASE leaves it, and DROP DATABASE takes it. */
static List *
list_objects(Oid schema)
{
	return td_script_query(
		"SELECT catalog, object FROM tdext.objects_in(%u) "
		"WHERE object NOT IN (SELECT journal FROM tdext.journals) ORDER BY object DESC",
		schema);
}

static void
delete_database(const void *command, TdScript *script)
{
	if (!script->running)
		return;

	Oid schema = open_database(script, command);
	TdActing acting = td_script_act_as(td_lookup_database_owner(schema), true);
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, list_objects(schema))
	{
		char **row = lfirst(cell);
		TdObject object = td_lookup_by_oid(atooid(row[0]), atooid(row[1]));

		if (OidIsValid(object.oid) && object.kind == TD_OBJECT_TABLE)
			tables = lappend_oid(tables, object.oid);
		else if (OidIsValid(object.oid) && object.kind != TD_OBJECT_FUNCTION)
			td_object_drop(script, &object);
	}
	td_object_drop_tables(script, tables);
	foreach(cell, list_objects(schema))
	{
		char **row = lfirst(cell);
		TdObject function = td_lookup_by_oid(atooid(row[0]), atooid(row[1]));

		td_object_drop(script, &function);
	}
	td_script_end_acting(acting);
}

static void
drop_database(const void *command, TdScript *script)
{
	const Database *database = command;
	const char *name = database->name.name;
	bool has_schema = OidIsValid(get_namespace_oid(name, true));
	bool has_role = OidIsValid(get_role_oid(name, true));
	bool user = database->user;

	if (!script->running)
		td_script_emit(script, "DROP SCHEMA %s", td_name_quote(name));
	else if (!has_schema && !(user && has_role) && database->if_exists)
		return;
	else if (has_schema || !(user && has_role))
	{
		Oid schema = open_database(script, database);

		if (list_objects(schema) != NIL || td_database_descendants(name) != NIL)
			td_script_error(
				script->translator, database->name.location, ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
				3552, "cannot drop database %s while it holds objects or owns databases", name);
		user = has_role &&
			   (user || td_note_is(td_note_read(NamespaceRelationId, schema, 0), "kind", "user"));

		TdActing acting = td_script_act_as(td_lookup_database_owner(schema), true);

		td_journal_drop_own(script, schema);
		td_script_emit(script, "DROP SCHEMA %s", td_name_quote(name));
		td_script_end_acting(acting);
	}
	if (user)
		td_role_drop(script, name);
}

static void
give_database(const void *command, TdScript *script)
{
	const Database *database = command;
	const char *name = database->name.name;
	const char *parent = database->owner.name;
	ListCell *cell;

	if (!script->running)
		return;

	Oid schema = open_database(script, database);
	Oid role = role_of(script, &database->owner);
	TdNote *note = td_note_read(NamespaceRelationId, schema, 0);

	foreach(cell, lcons(pstrdup(name), td_database_descendants(name)))
		if (strcmp(lfirst(cell), parent) == 0)
			td_script_error(script->translator, database->owner.location,
							ERRCODE_INVALID_OBJECT_DEFINITION, 3553,
							"cannot give \"%s\" to itself or to one of its descendants", name);
	td_note_set(note, "parent", parent);
	td_note_stamp(note);
	td_note_write(NamespaceRelationId, schema, 0, note);
	if (!td_note_is(note, "kind", "user") && !td_database_is_system(parent))
		td_script_emit(script, "ALTER SCHEMA %s OWNER TO %s", td_name_quote(name),
					   td_name_quote(GetUserNameFromId(role, false)));
}

static TdName
parse_name(TdParser *parser)
{
	TdName name = {.location = td_parser_location(parser)};

	name.written_name = td_parser_written_name(parser);
	name.name = td_name_fold(name.written_name);
	return name;
}

static Database *
parse_head(TdParser *parser, const char *verb, TdCommandBody body)
{
	bool user = td_parser_accept(parser, "USER");

	if (!user && !td_parser_accept(parser, "DATABASE"))
		return NULL;

	Database *database = td_script_command(
		sizeof(Database), psprintf("%s %s", verb, user ? "USER" : "DATABASE"), body);

	database->user = user;
	database->if_exists = body == drop_database && td_parser_accept(parser, "IF EXISTS");
	database->name = parse_name(parser);
	return database;
}

static TdStatement *
parse_definition(TdParser *parser, const char *verb, TdCommandBody body)
{
	if (td_parser_at(parser, "USER"))
		td_password_hide_activity();

	Database *database = parse_head(parser, verb, body);

	if (!database)
		return NULL;
	if (body == create_database && td_parser_accept(parser, "FROM"))
		database->owner = parse_name(parser);
	td_parser_accept(parser, "AS");
	database->options = td_database_parse_options(parser, false);
	return &database->command.statement;
}

TdStatement *
td_database_parse_create(TdParser *parser)
{
	return parse_definition(parser, "CREATE", create_database);
}

TdStatement *
td_database_parse_modify(TdParser *parser)
{
	return parse_definition(parser, "MODIFY", modify_database);
}

TdStatement *
td_database_parse_drop(TdParser *parser)
{
	return (TdStatement *) parse_head(parser, "DROP", drop_database);
}

/* Clients read a count from any tag that starts with DELETE. */
TdStatement *
td_database_parse_delete(TdParser *parser)
{
	Database *database = parse_head(parser, "EMPTY", delete_database);

	if (database)
		td_parser_accept(parser, "ALL");
	return (TdStatement *) database;
}

TdStatement *
td_database_parse_give(TdParser *parser)
{
	Database *database = td_script_command(sizeof(Database), "GIVE", give_database);

	database->name = parse_name(parser);
	td_parser_expect(parser, "TO");
	database->owner = parse_name(parser);
	return &database->command.statement;
}
