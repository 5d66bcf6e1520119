/*
 * Roles and profiles, and the PostgreSQL role behind a user.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "src/base/errors.h"
#include "src/dialect/ddl/database.h"
#include "src/dialect/names.h"

typedef struct Role
{
	TdCommand command;
	bool profile;
	bool if_exists;
	const char *name;
	int location;
	TdDatabaseOptions options;
} Role;

/* The capital keeps it apart from every user and role, as profiles are in Teradata. */
char *
td_role_of_profile(const char *profile)
{
	char *name = td_name_fold(psprintf(TD_PROFILE_PREFIX "%s", profile));

	name[0] = TD_PROFILE_PREFIX[0];
	return name;
}

static void
check_administrator(const TdScript *script)
{
	if (script->running && !has_createrole_privilege(GetUserId()))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to manage users, roles and profiles"),
						td_errnumber(3524),
						errhint("This takes PostgreSQL's role attribute CREATEROLE.")));
}

void
td_role_create(TdScript *script, const char *name, int location, bool login)
{
	check_administrator(script);
	if (script->running && OidIsValid(get_role_oid(name, true)))
		td_script_error(script->translator, location, ERRCODE_DUPLICATE_OBJECT, 5612,
						"a database, user, role or profile named \"%s\" already exists", name);
	td_script_emit(script, "CREATE ROLE %s%s", td_name_quote(name), login ? " LOGIN" : "");
	if (!superuser())
		td_script_emit(script, "GRANT %s TO CURRENT_USER", td_name_quote(name));
}

/*
 * DROP OWNED would drop whatever the role still owns, so it runs only when that is nothing.  Views
 * and routines are not handed on, since they would gain their new owner's rights.
 */
void
td_role_drop(TdScript *script, const char *name)
{
	Oid role = get_role_oid(name, true);
	ListCell *cell;

	check_administrator(script);
	foreach(cell, td_script_query("SELECT c.oid::regclass, nspowner::regrole FROM pg_class c "
								  "JOIN pg_namespace n ON n.oid = relnamespace "
								  "WHERE relowner = %u AND relkind = 'r' AND relpersistence <> 't'",
								  role))
		td_script_emit(script, "ALTER TABLE %s OWNER TO %s", ((char **) lfirst(cell))[0],
					   ((char **) lfirst(cell))[1]);
	if (td_script_query("SELECT FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass "
						"AND refobjid = %u AND deptype = 'o' "
						"AND classid <> 'pg_default_acl'::regclass",
						role) == NIL)
		td_script_emit(script, "DROP OWNED BY %s", td_name_quote(name));
	td_script_emit(script, "DROP ROLE %s", td_name_quote(name));
}

static TdNote *
read_profile(const char *profile)
{
	Oid role = profile ? get_role_oid(td_role_of_profile(profile), true) : InvalidOid;

	return OidIsValid(role) ? td_note_read(AuthIdRelationId, role, 0) : td_note_create();
}

static void
apply_setting(TdScript *script, const char *user, const char *name, const char *value)
{
	const char *role = psprintf("ALTER ROLE %s IN DATABASE %s", td_name_quote(user),
								td_name_quote(get_database_name(MyDatabaseId)));

	if (value)
		td_script_emit(script, "%s SET %s = %s", role, name, td_name_literal(value));
	else if (script->running)
		td_script_emit(script, "%s RESET %s", role, name);
}

/* A displacement such as -05:00 has the opposite sign in a POSIX zone. */
static const char *
zone_setting(const char *zone)
{
	if (!zone || !(isdigit((unsigned char) zone[0]) || zone[0] == '-' || zone[0] == '+'))
		return zone;
	return psprintf("UTC%s%s", zone[0] == '-' ? "+" : "-",
					zone + !isdigit((unsigned char) zone[0]));
}

void
td_role_apply_settings(TdScript *script, const char *user, const TdNote *note,
					   const TdNote *changes)
{
	const char *database =
		td_note_get(read_profile(td_note_get(note, "profile")), "default_database");

	if (td_note_get(changes, "default_database") || td_note_get(changes, "profile"))
		apply_setting(script, user, "search_path",
					  database ? database : td_note_get(note, "default_database"));
	if (td_note_get(changes, "dateform"))
		apply_setting(script, user, "tdext.dateform", td_note_get(note, "dateform"));
	if (td_note_get(changes, "time_zone"))
		apply_setting(script, user, "TimeZone", zone_setting(td_note_get(note, "time_zone")));
}

/* Brings the users of a profile in line with it, after it has changed or gone. */
static void
update_members(TdScript *script, const char *profile, bool dropped)
{
	TdNote *changes = td_note_create();
	ListCell *cell;

	td_note_set(changes, "profile", dropped ? "" : profile);
	foreach(cell, td_script_query("SELECT n.oid, nspname FROM pg_namespace n "
								  "JOIN pg_roles r ON r.oid = nspowner AND rolname = nspname "
								  "WHERE tdext.note('pg_namespace', n.oid) ->> 'profile' = %s",
								  td_name_literal(profile)))
	{
		char **row = lfirst(cell);

		LockDatabaseObject(NamespaceRelationId, atooid(row[0]), 0, ShareUpdateExclusiveLock);

		TdNote *note = td_note_read(NamespaceRelationId, atooid(row[0]), 0);

		td_note_merge(note, changes);
		td_note_write(NamespaceRelationId, atooid(row[0]), 0, note);
		td_role_apply_settings(script, row[1], note, changes);
	}
}

static const char *
stored_name(const Role *role)
{
	return role->profile ? td_role_of_profile(role->name) : role->name;
}

static Oid
find_role(const TdScript *script, const Role *role)
{
	Oid oid = get_role_oid(stored_name(role), true);

	if (!OidIsValid(oid) && !role->if_exists)
		td_script_error(script->translator, role->location, ERRCODE_UNDEFINED_OBJECT,
						role->profile ? 5653 : 5623, "%s \"%s\" does not exist",
						role->profile ? "profile" : "role", role->name);
	return oid;
}

/* As a statement, so that PostgreSQL checks the user's right to change this role. */
static void
record_options(TdScript *script, const Role *role)
{
	TdNote *note = td_note_read(AuthIdRelationId, find_role(script, role), 0);

	td_note_merge(note, td_database_evaluate_options(script, &role->options));
	td_note_set(note, "kind", role->profile ? "profile" : "role");
	td_note_set(note, "profile", role->profile ? role->name : NULL);
	td_note_stamp(note);
	td_script_emit(script, "SECURITY LABEL FOR " TD_NOTE_PROVIDER " ON ROLE %s IS %s",
				   td_name_quote(stored_name(role)), td_name_literal(td_note_text(note)));
}

static void
create_role(const void *command, TdScript *script)
{
	const Role *role = command;

	if (script->running && !role->profile && OidIsValid(get_namespace_oid(role->name, true)))
		td_script_error(script->translator, role->location, ERRCODE_DUPLICATE_OBJECT, 5612,
						"a database, user or role named \"%s\" already exists", role->name);
	td_role_create(script, stored_name(role), role->location, false);
	if (script->running)
		record_options(script, role);
}

static void
modify_profile(const void *command, TdScript *script)
{
	const Role *role = command;

	if (!script->running)
		return;
	check_administrator(script);
	record_options(script, role);
	if (td_note_get(role->options.recorded, "default_database"))
		update_members(script, role->name, false);
}

static void
drop_role(const void *command, TdScript *script)
{
	const Role *role = command;

	if (script->running && !OidIsValid(find_role(script, role)))
		return;
	td_role_drop(script, stored_name(role));
	if (script->running && role->profile)
		update_members(script, role->name, true);
}

static TdStatement *
parse_role(TdParser *parser, const char *verb, TdCommandBody body)
{
	bool profile = td_parser_accept(parser, "PROFILE");

	if (!profile && (body == modify_profile || !td_parser_accept(parser, "ROLE")))
		return NULL;

	Role *role = td_script_command(sizeof(Role),
								   psprintf("%s %s", verb, profile ? "PROFILE" : "ROLE"), body);

	role->profile = profile;
	role->if_exists = body == drop_role && td_parser_accept(parser, "IF EXISTS");
	role->location = td_parser_location(parser);
	role->name = td_parser_name(parser);
	role->options.recorded = td_note_create();
	if (profile && body != drop_role && td_parser_accept(parser, "AS"))
		role->options = td_database_parse_options(parser, true);
	return &role->command.statement;
}

TdStatement *
td_role_parse_create(TdParser *parser)
{
	return parse_role(parser, "CREATE", create_role);
}

TdStatement *
td_role_parse_modify(TdParser *parser)
{
	return parse_role(parser, "MODIFY", modify_profile);
}

TdStatement *
td_role_parse_drop(TdParser *parser)
{
	return parse_role(parser, "DROP", drop_role);
}
