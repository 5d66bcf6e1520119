/*
 * The options of CREATE and MODIFY for databases, users and profiles.  A syntax error here never
 * quotes a token, which could be part of a password.
 */
#include "postgres.h"

#include "src/catalog/map.h"
#include "src/dialect/ddl/database.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

/* Indexed by TdSpace. */
static const char *const space_keys[] = {"perm", "spool", "temp"};

static bool
parse_space(TdParser *parser, TdDatabaseOptions *options)
{
	static const char *const words[] = {"PERM",		 "PERMANENT", "SPOOL", "SPOOL",
										"TEMPORARY", "TEMP",	  NULL};
	int word = td_parser_accept_any(parser, words);

	if (word < 0)
		return false;
	td_parser_accept(parser, "=");
	options->sizes[word / 2] = td_parse_value(parser);
	if (!td_parser_accept(parser, "BYTES"))
		td_parser_accept(parser, "BYTE");
	if (td_parser_accept(parser, "SKEW =") && !td_parser_accept(parser, "DEFAULT"))
		td_parse_value(parser);
	td_parser_accept(parser, "PERCENT");
	return true;
}

/* A password without quotes may scan as several tokens that touch. */
static void
parse_password(TdParser *parser, TdDatabaseOptions *options)
{
	td_parser_accept(parser, "=");

	bool enclosed = td_parser_accept(parser, "(");
	const TdToken *first = td_parser_peek(parser, 0);

	options->has_password = true;
	if (td_parser_at_end(parser) || td_parser_at(parser, ","))
		td_parser_error_at(parser, -1, "PASSWORD needs a value");
	td_parser_next(parser);
	if (first->kind == TD_TOKEN_QUOTED_NAME || first->kind == TD_TOKEN_STRING)
		options->password = first->text;
	else if (strcmp(first->word, "NULL") != 0)
	{
		while (td_parser_location(parser) == td_parser_last_end(parser) &&
			   !td_parser_at_end(parser) && !td_parser_at(parser, ",") &&
			   !td_parser_at(parser, ")"))
			td_parser_next(parser);
		options->password = td_parser_text_since(parser, first->location);
	}
	if (enclosed && !td_parser_accept(parser, ")"))
		td_parser_error_at(parser, -1, "PASSWORD lacks its closing parenthesis");
	td_parser_accept(parser, "FOR USER");
}

static const char *
parse_accounts(TdParser *parser)
{
	List *accounts = NIL;

	if (!td_parser_accept(parser, "("))
		return td_parser_string(parser);
	do
		accounts = lappend(accounts, td_parser_string(parser));
	while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
	return td_script_join(accounts, "\n");
}

/* LOCAL, a zone's name, or [sign] 'hh:mm'. */
static const char *
parse_time_zone(TdParser *parser)
{
	if (td_parser_accept(parser, "LOCAL"))
		return "";

	const char *sign = td_parser_accept(parser, "-") ? "-" : "";

	td_parser_accept(parser, "+");
	return psprintf("%s%s", sign, td_parser_string(parser));
}

static const char *
parse_name(TdParser *parser)
{
	if (td_parser_accept(parser, "NONE"))
		return "";
	return td_parser_accept(parser, "ALL") ? "all" : td_parser_name(parser);
}

static const char *
parse_string(TdParser *parser)
{
	return td_parser_string(parser);
}

static const char *
parse_rules(TdParser *parser)
{
	int start = td_parser_location(parser);

	td_parser_skip_parentheses(parser);
	return td_parser_text_since(parser, start);
}

static const char *
parse_map(TdParser *parser)
{
	const char *map = td_parser_name(parser);

	if (!td_parser_accept(parser, "OVERRIDE ON ERROR"))
		td_parser_accept(parser, "OVERRIDE NOT ON ERROR");
	return map;
}

static bool
parse_setting(TdParser *parser, TdNote *recorded, bool profile)
{
	static const struct
	{
		const char *phrase;
		const char *key;
		const char *(*parse)(TdParser *parser);
	} settings[] = {
		{"ACCOUNT", "account", parse_accounts},
		{"DEFAULT DATABASE", "default_database", parse_name},
		{"DEFAULT ROLE", "default_role", parse_name},
		{"DEFAULT MAP", "map", parse_map},
		{"DEFAULT CHARACTER SET", "character_set", parse_name},
		{"PROFILE", "profile", parse_name},
		{"COST PROFILE", "cost_profile", parse_name},
		{"COLLATION", "collation", parse_name},
		{"DATEFORM", "dateform", parse_name},
		{"TIME ZONE", "time_zone", parse_time_zone},
		{"STARTUP", "startup", parse_string},
		{"QUERY_BAND", "query_band", parse_string},
		{"IGNORE QUERY_BAND VALUES", "ignored_query_band", parse_string},
		{"TRANSFORM", "transform", parse_rules},
		{"PASSWORD ATTRIBUTES", "password_rules", parse_rules},
		{"PASSWORD", "password_rules", parse_rules},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
	{
		if ((!profile && td_parser_at(parser, "PASSWORD")) ||
			!td_parser_accept(parser, settings[i].phrase))
			continue;
		td_parser_accept(parser, "=");
		td_note_set(recorded, settings[i].key,
					td_parser_accept(parser, "NULL") ? "" : settings[i].parse(parser));
		if (strcmp(settings[i].key, "query_band") == 0)
		{
			td_note_set(recorded, "query_band_default",
						td_parser_accept(parser, "( DEFAULT )") ? "yes" : "");
			td_parser_accept(parser, "( NOT DEFAULT )");
		}
		return true;
	}
	return false;
}

static bool
parse_protection(TdParser *parser, TdDatabaseOptions *database)
{
	TdTableOptions options = td_table_options_create();
	int location = td_parser_location(parser);

	if (td_parser_accept(parser, "DEFAULT JOURNAL TABLE ="))
	{
		database->journal = td_parser_object_name(parser);
		return true;
	}
	if (td_parser_accept(parser, "DROP DEFAULT JOURNAL TABLE"))
	{
		database->drops_journal = true;
		if (td_parser_accept(parser, "="))
			database->journal = td_parser_object_name(parser);
		return true;
	}
	if (!td_table_parse_option(parser, &options))
		return false;
	if (options.recorded->keys != NIL || td_note_get(options.stored, "journal_table"))
		td_parser_error_at(parser, location, "this option belongs to a table");
	td_note_merge(database->recorded, options.stored);
	return true;
}

TdDatabaseOptions
td_database_parse_options(TdParser *parser, bool profile)
{
	static const char *const ignored[] = {",", "DBA", "RELEASE PASSWORD LOCK", NULL};
	TdDatabaseOptions options = {.recorded = td_note_create()};

	while (!td_parser_at_end(parser) && !td_parser_at(parser, ")"))
	{
		if (td_parser_at(parser, "CONSTRAINT") || td_parser_at(parser, "EXTERNAL"))
			td_parser_unsupported(parser, td_parser_location(parser),
								  psprintf("the option %s", td_parser_peek(parser, 0)->word));
		if (td_parser_accept_any(parser, ignored) >= 0 || parse_space(parser, &options) ||
			parse_setting(parser, options.recorded, profile))
			continue;
		if (td_parser_accept(parser, "PASSWORD"))
			parse_password(parser, &options);
		else if (!parse_protection(parser, &options))
			td_parser_error_at(parser, options.has_password ? -1 : td_parser_location(parser),
							   "syntax error in the options of a database, user or profile");
	}
	return options;
}

static const char *
evaluate_size(const TdScript *script, const TdExpr *size)
{
	TdType bigint = td_type_make(TD_TYPE_BIGINT);
	TdValue value =
		td_translate_cast(script->translator, td_translate_expr(script->translator, size), &bigint,
						  TD_CAST_EXPLICIT, size->location);
	const char *bytes = *(char **) linitial(td_script_query("SELECT %s", value.sql));

	if (bytes && bytes[0] == '-')
		td_script_error(script->translator, size->location, ERRCODE_INVALID_PARAMETER_VALUE, 3706,
						"an amount of space cannot be negative");
	return bytes ? bytes : "";
}

TdNote *
td_database_evaluate_options(const TdScript *script, const TdDatabaseOptions *options)
{
	TdNote *changes = td_note_create();
	const char *map = td_note_get(options->recorded, "map");

	*changes = (TdNote){list_copy(options->recorded->keys), list_copy(options->recorded->values)};
	if (!script->running)
		return changes;
	if (map && map[0] && strncmp(map, "td_", strlen("td_")) != 0)
		td_map_lookup(map);
	for (int space = 0; space < TD_SPACE_COUNT; space++)
		if (options->sizes[space])
			td_note_set(changes, space_keys[space], evaluate_size(script, options->sizes[space]));
	return changes;
}
