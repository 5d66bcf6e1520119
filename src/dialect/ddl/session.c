/*
 * A session's default database, role, account and query bands.  Each is a setting, so a rollback
 * undoes a change and parallel workers inherit it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "src/dialect/ddl/database.h"
#include "src/dialect/ddl/lookup.h"
#include "src/dialect/names.h"

#define MAX_BAND_CHARS 2048
#define MAX_BAND_NAME_CHARS 128
#define MAX_BAND_VALUE_CHARS 256

/* In the order of search, numbered as in GetQueryBandValue(). */
typedef enum Band
{
	BAND_TRANSACTION = 1,
	BAND_SESSION,
	BAND_PROFILE
} Band;

typedef struct Setting
{
	TdCommand command;
	int location;
	const char *name;
	TdExpr *value; /* a query band; NULL for NONE */
	bool update;
	bool for_transaction;
} Setting;

static char *session_band;
static char *transaction_band;
static char *account;
static char *current_role;

void
td_session_state_init(void)
{
	static const struct
	{
		const char *name;
		const char *description;
		char **variable;
	} settings[] = {
		{"tdext.query_band", "The session's query band.", &session_band},
		{"tdext.transaction_query_band", "The transaction's query band.", &transaction_band},
		{"tdext.account", "The session's account string, if not the user's.", &account},
		{"tdext.role", "The Teradata role that SET ROLE named last.", &current_role},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
		DefineCustomStringVariable(settings[i].name, settings[i].description, NULL,
								   settings[i].variable, "", PGC_USERSET, 0, NULL, NULL, NULL);
}

static TdNote *
user_note(void)
{
	Oid schema = get_namespace_oid(GetUserNameFromId(GetSessionUserId(), false), true);

	return td_note_read(NamespaceRelationId, schema, 0);
}

static TdNote *
profile_note(void)
{
	const char *profile = td_note_get(user_note(), "profile");

	if (!profile)
		return td_note_create();
	return td_note_read(AuthIdRelationId, get_role_oid(td_role_of_profile(profile), true), 0);
}

static char *
trim(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char) *start))
		start++;
	while (start < end && isspace((unsigned char) end[-1]))
		end--;
	return pnstrdup(start, end - start);
}

static const char *
find_name(const TdNote *pairs, const char *name)
{
	ListCell *cell;

	foreach(cell, pairs->keys)
		if (pg_strcasecmp(lfirst(cell), name) == 0)
			return lfirst(cell);
	return name;
}

/* Adds the pairs of a band; false if one is malformed or too long. */
static bool
add_pairs(TdNote *pairs, const char *band)
{
	bool valid = pg_mbstrlen(band) <= MAX_BAND_CHARS;

	for (const char *start = band; valid && *start;)
	{
		const char *end = start + strcspn(start, ";");
		const char *equals = memchr(start, '=', end - start);
		const char *name = trim(start, equals ? equals : end);
		const char *value = equals ? trim(equals + 1, end) : "";

		valid = (equals != NULL) == (name[0] != '\0') && pg_mbstrlen(name) <= MAX_BAND_NAME_CHARS &&
				pg_mbstrlen(value) <= MAX_BAND_VALUE_CHARS;
		if (equals && valid)
			td_note_set(pairs, find_name(pairs, name), value);
		start = *end ? end + 1 : end;
	}
	return valid;
}

static TdNote *
read_band(Band band)
{
	const char *text = band == BAND_TRANSACTION ? transaction_band
					   : band == BAND_SESSION	? session_band
												: td_note_get(profile_note(), "query_band");
	TdNote *pairs = td_note_create();

	if (text)
		add_pairs(pairs, text);
	return pairs;
}

static char *
band_text(const TdNote *pairs)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < list_length(pairs->keys); i++)
		appendStringInfo(&text, "%s=%s;", (const char *) list_nth(pairs->keys, i),
						 (const char *) list_nth(pairs->values, i));
	return text.data;
}

static const char *
evaluate_band(const TdScript *script, const TdExpr *expr)
{
	if (!expr || expr->kind == TD_EXPR_LITERAL)
		return expr ? expr->text : "";

	char **row =
		linitial(td_script_query("SELECT %s", td_translate_expr(script->translator, expr).sql));

	return row[0] ? row[0] : "";
}

static void
set_query_band(const void *command, TdScript *script)
{
	const Setting *setting = command;
	Band band = setting->for_transaction ? BAND_TRANSACTION : BAND_SESSION;
	TdNote *pairs = setting->update && setting->value ? read_band(band) : td_note_create();
	ListCell *cell;

	if (!add_pairs(pairs, evaluate_band(script, setting->value)) ||
		pg_mbstrlen(band_text(pairs)) > MAX_BAND_CHARS)
		td_script_error(script->translator, setting->location, ERRCODE_INVALID_PARAMETER_VALUE,
						3706,
						"a query band is up to %d characters of name=value pairs, each ended by a "
						"semicolon",
						MAX_BAND_CHARS);
	if (!td_note_get(profile_note(), "query_band_default"))
		foreach(cell, read_band(BAND_PROFILE)->keys)
			td_note_set(pairs, find_name(pairs, lfirst(cell)), NULL);
	td_script_emit(script, "SET %s = %s",
				   setting->for_transaction ? "LOCAL tdext.transaction_query_band"
											: "tdext.query_band",
				   td_name_literal(band_text(pairs)));
}

static void
set_database(const void *command, TdScript *script)
{
	const Setting *setting = command;

	if (script->running)
		td_lookup_database(script->translator, setting->name, setting->location, false);
	td_script_emit(script, "SET search_path = %s", td_name_literal(setting->name));
}

static void
set_account(const void *command, TdScript *script)
{
	const Setting *setting = command;

	td_script_emit(script, "SET %stdext.account = %s", setting->for_transaction ? "LOCAL " : "",
				   td_name_literal(setting->name));
}

/*
 * A member always has the rights of all its roles, so naming a Teradata role only checks and
 * records it.  Any other name has PostgreSQL's meaning.
 */
static void
set_role(const void *command, TdScript *script)
{
	const Setting *setting = command;
	Oid role = setting->name ? get_role_oid(setting->name, true) : InvalidOid;

	if (!setting->name)
		td_script_emit(script, "RESET ROLE; RESET tdext.role");
	else if (script->running && !OidIsValid(role))
		td_script_error(script->translator, setting->location, ERRCODE_UNDEFINED_OBJECT, 5623,
						"role \"%s\" does not exist", setting->name);
	else if (!td_note_is(td_note_read(AuthIdRelationId, role, 0), "kind", "role"))
		td_script_emit(script, "SET ROLE %s", td_name_quote(setting->name));
	else if (is_member_of_role(GetUserId(), role))
		td_script_emit(script, "SET tdext.role = %s", td_name_literal(setting->name));
	else
		td_script_error(script->translator, setting->location, ERRCODE_INSUFFICIENT_PRIVILEGE, 5621,
						"permission denied to set role \"%s\"", setting->name);
}

static Setting *
make_setting(const TdParser *parser, const char *tag, TdCommandBody body)
{
	Setting *setting = td_script_command(sizeof(Setting), tag, body);

	setting->location = td_parser_location(parser);
	return setting;
}

static Setting *
parse_query_band(TdParser *parser)
{
	td_parser_expect(parser, "=");

	Setting *setting = make_setting(parser, "SET", set_query_band);

	if (!td_parser_accept(parser, "NONE"))
		setting->value = td_parse_value(parser);
	setting->update = td_parser_accept(parser, "UPDATE");
	setting->for_transaction = td_parser_accept(parser, "FOR TRANSACTION");
	if (!setting->for_transaction)
		td_parser_expect(parser, "FOR SESSION");
	td_parser_accept(parser, "VOLATILE");
	return setting;
}

TdStatement *
td_session_state_parse(TdParser *parser)
{
	static const char *const databases[] = {"DATABASE", "SET SESSION DATABASE", "SS DATABASE",
											NULL};
	static const char *const accounts[] = {"SET SESSION ACCOUNT", "SS ACCOUNT", NULL};
	static const char *const no_role[] = {"NONE", "NULL", "ALL", "EXTERNAL", NULL};
	Setting *setting = NULL;

	if (td_parser_accept_any(parser, databases) >= 0)
	{
		setting = make_setting(parser, "DATABASE", set_database);
		setting->name = td_parser_name(parser);
	}
	else if (td_parser_accept_any(parser, accounts) >= 0)
	{
		setting = make_setting(parser, "SET", set_account);
		td_parser_expect(parser, "=");
		setting->name = td_parser_string(parser);
		setting->for_transaction = td_parser_accept(parser, "FOR REQUEST");
		if (!setting->for_transaction)
			td_parser_expect(parser, "FOR SESSION");
	}
	else if (td_parser_accept(parser, "SET ROLE"))
	{
		setting = make_setting(parser, "SET", set_role);
		if (td_parser_accept_any(parser, no_role) < 0)
			setting->name = td_parser_name(parser);
	}
	else if (td_parser_accept(parser, "SET QUERY_BAND"))
		setting = parse_query_band(parser);
	return (TdStatement *) setting;
}

char *
td_session_state_bands(void)
{
	List *parts = NIL;

	for (Band band = BAND_TRANSACTION; band <= BAND_PROFILE; band++)
	{
		const char *text = band_text(read_band(band));

		if (text[0])
			parts = lappend(parts, psprintf("=%c> %s", "TSP"[band - BAND_TRANSACTION], text));
	}
	return td_script_join(parts, " ");
}

PG_FUNCTION_INFO_V1(td_session_state_query_band);

Datum
td_session_state_query_band(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(td_session_state_bands()));
}

PG_FUNCTION_INFO_V1(td_session_state_query_band_value);

/* (band, or 0 for the first that has the name; name) */
Datum
td_session_state_query_band_value(PG_FUNCTION_ARGS)
{
	int wanted = PG_GETARG_INT32(0);
	const char *written = text_to_cstring(PG_GETARG_TEXT_PP(1));
	const char *name = trim(written, written + strlen(written));

	for (Band band = BAND_TRANSACTION; band <= BAND_PROFILE; band++)
	{
		TdNote *pairs = read_band(band);
		const char *value = td_note_get(pairs, find_name(pairs, name));

		if (value && (wanted == 0 || wanted == (int) band))
			PG_RETURN_TEXT_P(cstring_to_text(value));
	}
	PG_RETURN_TEXT_P(cstring_to_text(""));
}

char *
td_session_state_account_string(void)
{
	const char *accounts = account[0] ? account : td_note_get(profile_note(), "account");

	if (!accounts)
		accounts = td_note_get(user_note(), "account");
	if (!accounts)
		accounts = "DBC";
	return pnstrdup(accounts, strcspn(accounts, "\n"));
}

PG_FUNCTION_INFO_V1(td_session_state_account);

Datum
td_session_state_account(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(td_session_state_account_string()));
}

PG_FUNCTION_INFO_V1(td_session_state_database);

/* A routine has a fixed search path, and the default database of its creation. */
Datum
td_session_state_database(PG_FUNCTION_ARGS)
{
	List *databases = td_lookup_default_databases();

	if (databases == NIL)
		PG_RETURN_NULL();
	return DirectFunctionCall1(namein, CStringGetDatum(linitial(databases)));
}
