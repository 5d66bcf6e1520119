/*
 * How Teradata's names and literals are spelled in PostgreSQL.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "src/base/casefold.h"
#include "src/dialect/names.h"

/* Hexadecimal digits of the digest that ends a long name; stored names depend on it. */
#define DIGEST_DIGITS 12

/* Inverts the fixed folding to upper case, so that no locale has a say in stored names. */
static pg_wchar
lower_letter(pg_wchar code)
{
	static const int distances[] = {32, 1, 80, 48};

	for (size_t i = 0; i < lengthof(distances); i++)
		if (td_casefold_code(code + distances[i]) == code)
			return code + distances[i];
	return code;
}

char *
td_name_fold(const char *written)
{
	int length = strlen(written);
	char *name = pnstrdup(written, length);
	bool utf8 = GetDatabaseEncoding() == PG_UTF8;

	for (unsigned char *at = (unsigned char *) name; *at != '\0'; at++)
	{
		if (!IS_HIGHBIT_SET(*at))
			*at = pg_ascii_tolower(*at);
		else if (utf8 && (*at & 0xE0) == 0xC0 && at[1] != '\0')
			unicode_to_utf8(lower_letter(utf8_to_unicode(at)), at);
	}

	if (length >= NAMEDATALEN)
	{
		uint64 digest = hash_bytes_extended((const unsigned char *) name, length, 0);
		int kept = pg_mbcliplen(name, length, NAMEDATALEN - 2 - DIGEST_DIGITS);

		snprintf(name + kept, DIGEST_DIGITS + 2, "_%0*llx", DIGEST_DIGITS,
				 (unsigned long long) (digest >> (64 - 4 * DIGEST_DIGITS)));
	}
	return name;
}

bool
td_name_is_builtin_value(const char *name)
{
	static const char *const values[] = {
		"account",		"current_date", "current_role",	 "current_time",  "current_timestamp",
		"current_user", "database",		"date",			 "false",		  "profile",
		"role",			"session",		"session_user",	 "temporal_date", "temporal_timestamp",
		"time",			"true",			"until_changed", "user"};

	for (size_t i = 0; i < lengthof(values); i++)
		if (strcmp(name, values[i]) == 0)
			return true;
	return false;
}

const char *
td_name_quote(const char *name)
{
	return quote_identifier(name);
}

const char *
td_name_qualify(const char *schema, const char *name)
{
	return quote_qualified_identifier(schema, name);
}

/* The lowest control characters are escaped, as translations use them to mark positions. */
char *
td_name_literal(const char *text)
{
	StringInfoData literal;

	initStringInfo(&literal);
	appendStringInfoString(&literal, strpbrk(text, "\\\001\002") != NULL ? "E'" : "'");
	for (; *text != '\0'; text++)
	{
		if (*text == '\001' || *text == '\002')
		{
			appendStringInfo(&literal, "\\%03o", *text);
			continue;
		}
		if (*text == '\'' || *text == '\\')
			appendStringInfoChar(&literal, *text);
		appendStringInfoChar(&literal, *text);
	}
	appendStringInfoChar(&literal, '\'');
	return literal.data;
}
