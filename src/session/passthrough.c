/*
 * Telling apart the PostgreSQL that tools and drivers send in a Teradata-dialect session.
 *
 * A request that is mistaken for PostgreSQL silently gets PostgreSQL's rules, so the signs are
 * narrow: nothing in a string, a comment or a column's name counts.
 */
#include "postgres.h"

#include "common/connect.h"

#include "src/session/passthrough.h"

/* Its rows hold a column of a row type, which Teradata's dialect cannot express. */
#define HISTORY ".history("

static bool
is_name_byte(char c)
{
	return IS_HIGHBIT_SET(c) || isalnum((unsigned char) c) || c == '_' || c == '$' || c == '#';
}

/* The position after the next `closing`, or the end of the text. */
static const char *
skip_past(const char *text, const char *closing)
{
	const char *found = strstr(text, closing);

	return found ? found + strlen(closing) : text + strlen(text);
}

static bool
word_is(const char *word, size_t length, const char *wanted)
{
	return length == strlen(wanted) && pg_strncasecmp(word, wanted, length) == 0;
}

/* The catalogs that clients name without their schema; they shadow tables of the same name. */
static bool
is_catalog_relation(const char *word, size_t length)
{
	static const char *const names[] = {"pg_am",	   "pg_attrdef",	   "pg_attribute",
										"pg_class",	   "pg_constraint",	   "pg_cursors",
										"pg_database", "pg_depend",		   "pg_description",
										"pg_enum",	   "pg_extension",	   "pg_index",
										"pg_indexes",  "pg_inherits",	   "pg_locks",
										"pg_matviews", "pg_namespace",	   "pg_prepared_statements",
										"pg_proc",	   "pg_range",		   "pg_roles",
										"pg_settings", "pg_stat_activity", "pg_stat_ssl",
										"pg_tables",   "pg_tablespace",	   "pg_timezone_names",
										"pg_trigger",  "pg_type",		   "pg_user",
										"pg_views"};

	for (int i = 0; i < lengthof(names); i++)
		if (word_is(word, length, names[i]))
			return true;
	return false;
}

bool
td_passthrough_uses_catalogs(const char *request)
{
	bool after_from = false;
	const char *at = request;

	while (*at != '\0')
	{
		const char *word = at;

		while (is_name_byte(*at))
			at++;
		size_t length = at - word;

		if (length > 0)
		{
			if (*at == '.' && (word_is(word, length, "pg_catalog") ||
							   word_is(word, length, "information_schema")))
				return true;
			if (after_from && *at != '.' && is_catalog_relation(word, length))
				return true;
			if (word_is(word, length, "tdext") && pg_strncasecmp(at, HISTORY, strlen(HISTORY)) == 0)
				return true;
			after_from = word_is(word, length, "from") || word_is(word, length, "join");
		}
		else if (at[0] == '-' && at[1] == '-')
			at += strcspn(at, "\r\n");
		else if (at[0] == '/' && at[1] == '*')
			at = skip_past(at + 2, "*/");
		else
		{
			after_from = after_from && isspace((unsigned char) *at);
			at = *at == '\''  ? skip_past(at + 1, "'")
				 : *at == '"' ? skip_past(at + 1, "\"")
							  : at + 1;
		}
	}
	return false;
}

bool
td_passthrough_opens_tool_session(const char *request)
{
	return strncmp(request, ALWAYS_SECURE_SEARCH_PATH_SQL,
				   strlen(ALWAYS_SECURE_SEARCH_PATH_SQL) - strlen(";")) == 0;
}
