/*
 * BEGIN, REPLACE, END and FLUSH QUERY LOGGING.  A rule is kept under "log user", or "log" for all
 * users, as NONE or as the length of QueryText with SQL after it if the whole text is wanted.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "src/dialect/ddl/lookup.h"
#include "src/dialect/ddl/notes.h"
#include "src/dialect/ddl/query_log.h"
#include "src/dialect/ddl/script.h"

#define ALL_USERS "log"
#define NO_LOGGING "NONE"
#define DEFAULT_TEXT_CHARS 200
#define MAX_TEXT_CHARS 10000

/* In the order of the verbs. */
typedef enum Action
{
	ACTION_BEGIN,
	ACTION_REPLACE,
	ACTION_END,
	ACTION_FLUSH
} Action;

typedef struct Logging
{
	TdCommand command;
	Action action;
	TdQueryLogRule rule;
	bool none;
	bool wants_details; /* objects, steps or plans */
	bool all_rules;
	List *users; /* TdName *; NIL for all */
} Logging;

static char *
user_key(const char *user)
{
	return psprintf(ALL_USERS " %s", user);
}

bool
td_query_log_find_rule(const char *user, TdQueryLogRule *rule)
{
	TdNote *note = td_note_read(DatabaseRelationId, MyDatabaseId, 0);
	const char *value = td_note_get(note, user_key(user));

	if (!value)
		value = td_note_get(note, ALL_USERS);
	if (!value || strcmp(value, NO_LOGGING) == 0)
		return false;
	rule->text_chars = (int) Min(strtoul(value, NULL, 10), MAX_TEXT_CHARS);
	rule->whole_text = strstr(value, "SQL") != NULL;
	return true;
}

static const char *
rule_value(const Logging *logging)
{
	if (logging->action == ACTION_END)
		return NULL;
	if (logging->none)
		return NO_LOGGING;
	return psprintf("%d%s", logging->rule.text_chars, logging->rule.whole_text ? " SQL" : "");
}

/* Each record is written as its request ends, so FLUSH has nothing to do. */
static void
change_rules(const void *command, TdScript *script)
{
	const Logging *logging = command;
	ListCell *cell;

	if (!script->running || logging->action == ACTION_FLUSH)
		return;
	if (!has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER))
		td_script_error(NULL, -1, ERRCODE_INSUFFICIENT_PRIVILEGE, 3523,
						"only the owner of the PostgreSQL database can change query logging");
	if (logging->wants_details && logging->action != ACTION_END)
		ereport(NOTICE, (errmsg("the query log holds requests, and no objects, steps or plans")));
	LockSharedObject(DatabaseRelationId, MyDatabaseId, 0, ShareUpdateExclusiveLock);

	TdNote *note = td_note_read(DatabaseRelationId, MyDatabaseId, 0);

	foreach(cell, logging->all_rules ? list_copy(note->keys) : NIL)
		if (strncmp(lfirst(cell), ALL_USERS, strlen(ALL_USERS)) == 0)
			td_note_set(note, lfirst(cell), NULL);
	if (logging->users == NIL)
		td_note_set(note, ALL_USERS, rule_value(logging));
	foreach(cell, logging->users)
	{
		const TdName *user = lfirst(cell);

		if (logging->action != ACTION_END && !OidIsValid(get_role_oid(user->name, true)))
			td_script_error(script->translator, user->location, ERRCODE_UNDEFINED_OBJECT, 3802,
							"user \"%s\" does not exist", user->name);
		td_note_set(note, user_key(user->name), rule_value(logging));
	}
	td_note_write(DatabaseRelationId, MyDatabaseId, 0, note);
}

static void
parse_contents(TdParser *parser, Logging *logging)
{
	static const char *const details[] = {"OBJECTS",		 "STEPINFO",	"EXPLAIN",
										  "VERBOSE XMLPLAN", "XMLPLAN",		"DETAILED STATSUSAGE",
										  "STATSUSAGE",		 "USECOUNT",	"UTILITYINFO",
										  "PARAMINFO",		 "FEATUREINFO", NULL};

	do
	{
		bool all = td_parser_accept(parser, "ALL");

		if (all || td_parser_accept(parser, "SQL"))
			logging->rule.whole_text = true;
		else if (td_parser_accept(parser, "NONE"))
			logging->none = true;
		else if (td_parser_accept_any(parser, details) >= 0)
			logging->wants_details = true;
		else
			td_parser_unsupported(parser, td_parser_location(parser),
								  "this option of query logging");
		logging->wants_details |= all;
	} while (td_parser_accept(parser, ","));
}

static void
parse_rule(TdParser *parser, Logging *logging)
{
	static const char *const lacking[] = {"LIMIT", "AND", "MODE", "ACCOUNT", NULL};

	logging->rule.text_chars = DEFAULT_TEXT_CHARS;
	if (td_parser_accept(parser, "WITH"))
		parse_contents(parser, logging);
	if (td_parser_accept(parser, "LIMIT SQLTEXT"))
	{
		int location = td_parser_location(parser);
		int64 chars = td_parser_accept(parser, "=") ? td_parser_integer(parser) : MAX_TEXT_CHARS;

		if (chars < 0 || chars > MAX_TEXT_CHARS)
			td_parser_error_at(parser, location,
							   "SQLTEXT must be from 0 to " CppAsString2(MAX_TEXT_CHARS));
		logging->rule.text_chars = (int) chars;
	}
	if (td_parser_at_any(parser, lacking) < 0)
	{
		td_parser_expect(parser, "ON");
		logging->all_rules = logging->action == ACTION_END && td_parser_accept(parser, "ALL RULES");
		if (!logging->all_rules && !td_parser_accept(parser, "ALL"))
			do
			{
				TdName *user = palloc(sizeof(TdName));

				*user = td_parser_object_name(parser);
				logging->users = lappend(logging->users, user);
			} while (td_parser_accept(parser, ","));
	}
	if (td_parser_at_any(parser, lacking) >= 0 || td_parser_at(parser, "="))
		td_parser_unsupported(parser, td_parser_location(parser),
							  "query logging by threshold, summary, account or application");
}

TdStatement *
td_query_log_parse(TdParser *parser)
{
	static const char *const verbs[] = {"BEGIN QUERY LOGGING", "REPLACE QUERY LOGGING",
										"END QUERY LOGGING", "FLUSH QUERY LOGGING", NULL};
	int verb = td_parser_accept_any(parser, verbs);

	if (verb < 0)
		return NULL;

	Logging *logging = td_script_command(sizeof(Logging), verbs[verb], change_rules);

	logging->action = (Action) verb;
	if (logging->action != ACTION_FLUSH)
		parse_rule(parser, logging);
	else if (td_parser_accept(parser, "WITH"))
		td_parser_next(parser);
	return &logging->command.statement;
}
