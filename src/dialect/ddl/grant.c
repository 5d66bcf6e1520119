/*
 * GRANT and REVOKE: of rights on databases and objects, of roles, and of logon.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/database.h"
#include "src/dialect/ddl/rights.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

/* Where ALL PRIVILEGES includes a right. */
#define ON_DATABASE 1
#define ON_TABLE 2
#define ON_VIEW 4
#define ON_MACRO 8
#define ON_PROCEDURE 16
#define ON_FUNCTION 32
#define ON_ROWS (ON_DATABASE | ON_TABLE | ON_VIEW)

/* A phrase comes before any that it starts with. */
static const struct
{
	const char *phrase;
	const char *codes;
	int scope;
} rights[] = {
	{"SELECT", "R", ON_ROWS},
	{"SEL", "R"},
	{"RETRIEVE", "R"},
	{"INSERT", "I", ON_ROWS},
	{"INS", "I"},
	{"UPDATE", "U", ON_ROWS},
	{"UPD", "U"},
	{"DELETE", "D", ON_ROWS},
	{"DEL", "D"},
	{"REFERENCES", "RF", ON_TABLE},
	{"INDEX", "IX", ON_TABLE},
	{"STATISTICS", "ST", ON_DATABASE | ON_TABLE},
	{"SHOW", "SH", ON_ROWS | ON_MACRO | ON_PROCEDURE | ON_FUNCTION},
	{"DUMP", "DP", ON_DATABASE | ON_TABLE},
	{"RESTORE", "RS", ON_DATABASE | ON_TABLE},
	{"CHECKPOINT", "CP", ON_DATABASE},
	{"EXECUTE PROCEDURE", "PE", ON_DATABASE | ON_PROCEDURE},
	{"EXECUTE FUNCTION", "EF", ON_DATABASE | ON_FUNCTION},
	{"EXECUTE", "E", ON_DATABASE | ON_MACRO},
	{"EXEC", "E"},
	{"CREATE TABLE", "CT", ON_DATABASE},
	{"DROP TABLE", "DT", ON_DATABASE | ON_TABLE},
	{"TABLE", "CT DT"},
	{"CREATE VIEW", "CV", ON_DATABASE},
	{"DROP VIEW", "DV", ON_DATABASE | ON_VIEW},
	{"VIEW", "CV DV"},
	{"CREATE MACRO", "CM", ON_DATABASE},
	{"DROP MACRO", "DM", ON_DATABASE | ON_MACRO},
	{"MACRO", "CM DM"},
	{"CREATE TRIGGER", "CG", ON_DATABASE | ON_TABLE},
	{"DROP TRIGGER", "DG", ON_DATABASE | ON_TABLE},
	{"TRIGGER", "CG DG"},
	{"CREATE PROCEDURE", "PC", ON_DATABASE},
	{"DROP PROCEDURE", "PD", ON_DATABASE | ON_PROCEDURE},
	{"ALTER PROCEDURE", "AP", ON_DATABASE | ON_PROCEDURE},
	{"PROCEDURE", "PC PD"},
	{"CREATE OWNER PROCEDURE", "OP"},
	{"CREATE EXTERNAL PROCEDURE", "CE"},
	{"ALTER EXTERNAL PROCEDURE", "AE"},
	{"CREATE FUNCTION", "CF", ON_DATABASE},
	{"DROP FUNCTION", "DF", ON_DATABASE | ON_FUNCTION},
	{"ALTER FUNCTION", "AF", ON_DATABASE | ON_FUNCTION},
	{"FUNCTION", "CF DF"},
	{"CREATE DATABASE", "CD", ON_DATABASE},
	{"DROP DATABASE", "DD", ON_DATABASE},
	{"DATABASE", "CD DD"},
	{"CREATE USER", "CU", ON_DATABASE},
	{"DROP USER", "DU", ON_DATABASE},
	{"USER", "CU DU"},
	{"CREATE ROLE", "CR"},
	{"DROP ROLE", "DR"},
	{"ROLE", "CR DR"},
	{"CREATE PROFILE", "CO"},
	{"DROP PROFILE", "DO"},
	{"PROFILE", "CO DO"},
	{"CREATE AUTHORIZATION", "CA"},
	{"DROP AUTHORIZATION", "DA"},
	{"AUTHORIZATION", "CA DA"},
	{"CREATE GLOP SET", "GC"},
	{"DROP GLOP SET", "GD"},
	{"CREATE GLOP", "GC"},
	{"DROP GLOP", "GD"},
	{"GLOP MEMBER", "GM"},
	{"GLOP", "GC GD"},
	{"CREATE SERVER", "CS"},
	{"DROP SERVER", "DS"},
	{"CREATE DATASET SCHEMA", "C1"},
	{"DROP DATASET SCHEMA", "D1"},
	{"WITH DATASET SCHEMA", "W1"},
	{"CREATE MAP", "MC"},
	{"DROP MAP", "MD"},
	{"CREATE ZONE", "CZ"},
	{"DROP ZONE", "DZ"},
	{"UDTUSAGE", "UU"},
	{"UDTTYPE", "UT"},
	{"UDTMETHOD", "UM"},
	{"UDT USAGE", "UU"},
	{"UDT TYPE", "UT"},
	{"UDT METHOD", "UM"},
	{"NONTEMPORAL", "NT"},
	{"CTCONTROL", "TH"},
	{"MONITOR PRIVILEGES", "AS MR MS SR SS"},
	{"MONITOR", "AS MR MS SR SS"},
	{"ABORTSESSION", "AS"},
	{"MONRESOURCE", "MR"},
	{"MONSESSION", "MS"},
	{"SETRESRATE", "SR"},
	{"SETSESSRATE", "SS"},
	{"CONSTRAINT ASSIGNMENT", "SA"},
	{"CONSTRAINT DEFINITION", "SD"},
};

typedef enum GrantKind
{
	GRANT_RIGHTS,
	GRANT_ROLES,
	GRANT_LOGON
} GrantKind;

/* A right on some columns. */
typedef struct ColumnRight
{
	const char *code;
	List *columns;
	bool all_but;
} ColumnRight;

typedef struct Grantee
{
	const char *name;
	int location;
	bool descendants; /* ALL name */
} Grantee;

typedef struct Grant
{
	TdCommand command;
	GrantKind kind;
	bool revoke;
	bool option;		 /* of GRANT or ADMIN */
	bool all;			 /* ALL PRIVILEGES; the codes are then the exceptions */
	List *codes;		 /* char * */
	List *column_rights; /* ColumnRight */
	List *roles;		 /* char * */
	bool on_database;
	TdObjectName target; /* no name: a right on the system */
	List *grantees;		 /* Grantee */
} Grant;

static bool
has_code(List *codes, const char *code)
{
	ListCell *cell;

	foreach(cell, codes)
		if (strcmp(lfirst(cell), code) == 0)
			return true;
	return false;
}

static bool
parse_right(TdParser *parser, Grant *grant)
{
	size_t i = 0;

	while (i < lengthof(rights) && !td_parser_accept(parser, rights[i].phrase))
		i++;
	if (i == lengthof(rights))
		return false;
	if (td_parser_at(parser, "(") && td_rights_privilege(rights[i].codes, TD_OBJECT_TABLE))
	{
		ColumnRight *right = palloc0(sizeof(ColumnRight));

		td_parser_next(parser);
		right->code = rights[i].codes;
		right->all_but = td_parser_accept(parser, "ALL BUT");
		do
			right->columns = lappend(right->columns, td_parser_name(parser));
		while (td_parser_accept(parser, ","));
		td_parser_expect(parser, ")");
		grant->column_rights = lappend(grant->column_rights, right);
		return true;
	}
	for (const char *code = rights[i].codes; *code; code += strspn(code, " "))
	{
		grant->codes = lappend(grant->codes, pnstrdup(code, strcspn(code, " ")));
		code += strcspn(code, " ");
	}
	return true;
}

static void
parse_rights(TdParser *parser, Grant *grant)
{
	do
		if (!parse_right(parser, grant))
			td_parser_error(parser, "a privilege");
	while (td_parser_accept(parser, ","));
}

static void
parse_target(TdParser *parser, Grant *grant)
{
	TdParser ahead = *parser;

	td_parser_next(&ahead);

	/* A database may be called like a kind of object. */
	bool keyword = td_parser_at_name(&ahead) && !td_parser_at(&ahead, "TO");

	grant->target.kind = TD_OBJECT_ANY;
	grant->on_database =
		keyword && (td_parser_accept(parser, "DATABASE") || td_parser_accept(parser, "SCHEMA") ||
					td_parser_accept(parser, "USER"));
	if (keyword && td_parser_at(parser, "TYPE"))
		td_parser_unsupported(parser, td_parser_location(parser), "a right on a type");
	if (keyword && !grant->on_database)
		td_object_parse_kind(parser, &grant->target);
	td_object_parse_name(parser, &grant->target);
}

static void
parse_subject(TdParser *parser, Grant *grant)
{
	static const char *const lacking[] = {"CONNECT THROUGH", "MAP", "ZONE", "OVERRIDE", NULL};
	int found = td_parser_at_any(parser, lacking);

	if (found >= 0)
		td_parser_unsupported(parser, td_parser_location(parser),
							  psprintf("granting or revoking %s", lacking[found]));
	if (td_parser_accept(parser, "LOGON ON"))
	{
		if (!td_parser_accept(parser, "ALL") || td_parser_at(parser, "AS DEFAULT"))
			td_parser_unsupported(parser, td_parser_location(parser), "a logon rule for hosts");
		grant->kind = GRANT_LOGON;
		return;
	}
	grant->all = td_parser_accept(parser, "ALL");
	td_parser_accept(parser, "PRIVILEGES");
	if (grant->all && td_parser_accept(parser, "BUT"))
		parse_rights(parser, grant);
	else if (!grant->all && parse_right(parser, grant) && td_parser_accept(parser, ","))
		parse_rights(parser, grant);
	if (td_parser_at(parser, "BUT NOT"))
		td_parser_unsupported(parser, td_parser_location(parser), "MONITOR BUT NOT");
	if (td_parser_accept(parser, "ON"))
		parse_target(parser, grant);
	else if (grant->all || grant->column_rights != NIL)
		td_parser_error(parser, "ON");
	else if (grant->codes == NIL)
	{
		grant->kind = GRANT_ROLES;
		do
			grant->roles = lappend(grant->roles, td_parser_name(parser));
		while (td_parser_accept(parser, ","));
	}
}

static List *
resolve_codes(const Grant *grant, int scope, TdObjectKind kind)
{
	List *codes = NIL;
	ListCell *cell;

	for (size_t i = 0; grant->all && i < lengthof(rights); i++)
		if ((rights[i].scope & scope) && !has_code(grant->codes, rights[i].codes))
			codes = lappend(codes, pstrdup(rights[i].codes));
	foreach(cell, grant->all ? NIL : grant->codes)
	{
		bool execute = strcmp(lfirst(cell), "E") == 0;

		codes = lappend(codes, execute && kind == TD_OBJECT_PROCEDURE  ? "PE"
							   : execute && kind == TD_OBJECT_FUNCTION ? "EF"
																	   : lfirst(cell));
	}
	return codes;
}

static void
change_columns(TdScript *script, const TdObject *table, const ColumnRight *right,
			   const TdGrant *change)
{
	List *names = right->all_but ? NIL : right->columns;
	ListCell *cell;

	foreach(cell, right->all_but ? td_column_list(table->oid) : NIL)
		if (!has_code(right->columns, ((const TdColumn *) lfirst(cell))->name))
			names = lappend(names, pstrdup(((const TdColumn *) lfirst(cell))->name));
	td_rights_on_columns(script, table, right->code, names, change);
}

static void
change_object(TdScript *script, const Grant *grant, TdGrant *change)
{
	static const int scopes[] = {
		[TD_OBJECT_TABLE] = ON_TABLE,		[TD_OBJECT_VIEW] = ON_VIEW,
		[TD_OBJECT_MACRO] = ON_MACRO,		[TD_OBJECT_PROCEDURE] = ON_PROCEDURE,
		[TD_OBJECT_FUNCTION] = ON_FUNCTION, [TD_OBJECT_ANY] = 0};
	TdObjectName name = grant->target;
	ListCell *cell;

	/* ON TABLE takes a view, too. */
	if (name.kind == TD_OBJECT_TABLE)
		name.kind = TD_OBJECT_ANY;

	TdObject object = td_object_find(script->translator, &name, false);

	change->codes = resolve_codes(grant, scopes[object.kind], object.kind);
	td_rights_on_object(script, &object, change);
	foreach(cell, grant->column_rights)
	{
		if (object.catalog != RelationRelationId)
			td_script_error(script->translator, name.name.location, ERRCODE_WRONG_OBJECT_TYPE, 3853,
							"\"%s\" has no columns", object.name);
		change_columns(script, &object, lfirst(cell), change);
	}
}

static void
change_rights(TdScript *script, const Grant *grant, const char *grantee)
{
	const TdName *name = &grant->target.name;
	const char *database = !name->name ? grantee : name->schema ? name->schema : name->name;
	TdGrant change = {grant->revoke, grant->option, NIL, grantee};
	bool bare = !name->schema && grant->target.kind == TD_OBJECT_ANY;

	/* Everyone may read the dictionary and call the built-in functions. */
	if (td_database_is_system(database))
		return;
	if (!name->name)
	{
		change.codes = grant->codes;
		td_rights_on_system(script, &change);
	}
	else if (grant->on_database ||
			 (bare && grant->column_rights == NIL && OidIsValid(get_namespace_oid(database, true))))
	{
		td_lookup_database(script->translator, database, name->location, false);
		change.codes = resolve_codes(grant, ON_DATABASE, TD_OBJECT_ANY);
		td_rights_on_database(script, database, &change);
	}
	else
		change_object(script, grant, &change);
}

static void
change_grantee(TdScript *script, const Grant *grant, const char *grantee)
{
	ListCell *cell;

	if (grant->kind == GRANT_RIGHTS)
		change_rights(script, grant, grantee);
	else if (grant->kind == GRANT_LOGON)
		td_script_emit(script, "ALTER ROLE %s %s", td_name_quote(grantee),
					   grant->revoke ? "NOLOGIN" : "LOGIN");
	foreach(cell, grant->roles)
	{
		if (script->running && !OidIsValid(get_role_oid(lfirst(cell), true)))
			td_script_error(script->translator, -1, ERRCODE_UNDEFINED_OBJECT, 5623,
							"role \"%s\" does not exist", (const char *) lfirst(cell));
		if (grant->revoke)
			td_script_emit(script, "REVOKE %s%s FROM %s", grant->option ? "ADMIN OPTION FOR " : "",
						   td_name_quote(lfirst(cell)), td_name_quote(grantee));
		else
			td_script_emit(script, "GRANT %s TO %s%s", td_name_quote(lfirst(cell)),
						   td_name_quote(grantee), grant->option ? " WITH ADMIN OPTION" : "");
	}
}

static void
run_grant(const void *command, TdScript *script)
{
	const Grant *grant = command;
	ListCell *cell;
	ListCell *row;

	foreach(cell, grant->grantees)
	{
		const Grantee *grantee = lfirst(cell);
		bool everyone = strcmp(grantee->name, "public") == 0 ||
						(grantee->descendants && strcmp(grantee->name, "dbc") == 0);

		if (script->running && !everyone && !OidIsValid(get_role_oid(grantee->name, true)))
			td_lookup_database(script->translator, grantee->name, grantee->location, false);
		if (everyone && grant->option && !grant->revoke)
			td_translate_unsupported(script->translator, grantee->location,
									 "a grant option for PUBLIC");
		change_grantee(script, grant, everyone ? "public" : grantee->name);
		foreach(row,
				grantee->descendants && !everyone ? td_database_descendants(grantee->name) : NIL)
			change_grantee(script, grant, lfirst(row));
	}
}

TdStatement *
td_grant_parse(TdParser *parser, bool revoke)
{
	Grant *grant = td_script_command(sizeof(Grant), revoke ? "REVOKE" : "GRANT", run_grant);

	grant->revoke = revoke;
	grant->option = revoke && (td_parser_accept(parser, "GRANT OPTION FOR") ||
							   td_parser_accept(parser, "ADMIN OPTION FOR"));
	parse_subject(parser, grant);
	if (!td_parser_accept(parser, "TO"))
		td_parser_expect(parser, revoke || grant->kind == GRANT_LOGON ? "FROM" : "TO");
	do
	{
		Grantee *grantee = palloc(sizeof(Grantee));

		grantee->descendants = td_parser_accept(parser, "ALL");
		grantee->location = td_parser_location(parser);
		grantee->name = td_parser_name(parser);
		grant->grantees = lappend(grant->grantees, grantee);
	} while (td_parser_accept(parser, ","));
	if (td_parser_at(parser, "WITH NULL PASSWORD"))
		td_parser_unsupported(parser, td_parser_location(parser), "a logon without a password");
	if (!revoke)
		grant->option = td_parser_accept(parser, grant->kind == GRANT_ROLES ? "WITH ADMIN OPTION"
																			: "WITH GRANT OPTION");
	return &grant->command.statement;
}
