/*
 * Teradata's functions that search, cut and compare text, where PostgreSQL has none to build on.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "varatt.h"

#include "src/base/casefold.h"
#include "src/base/errors.h"

PG_FUNCTION_INFO_V1(td_text_index_blind);
PG_FUNCTION_INFO_V1(td_text_instr);
PG_FUNCTION_INFO_V1(td_text_like_pattern);
PG_FUNCTION_INFO_V1(td_text_fit);
PG_FUNCTION_INFO_V1(td_text_soundex);
PG_FUNCTION_INFO_V1(td_text_edit_distance);

typedef struct Characters
{
	pg_wchar *codes;
	int count;
} Characters;

static Characters
characters_argument(FunctionCallInfo fcinfo, int index)
{
	text *value = PG_GETARG_TEXT_PP(index);
	Characters characters = {palloc((VARSIZE_ANY_EXHDR(value) + 1) * sizeof(pg_wchar))};

	characters.count =
		pg_mb2wchar_with_len(VARDATA_ANY(value), characters.codes, VARSIZE_ANY_EXHDR(value));
	return characters;
}

static Datum
folded_argument(FunctionCallInfo fcinfo, int index)
{
	text *copy = PG_GETARG_TEXT_P_COPY(index);

	td_casefold(VARDATA(copy), VARSIZE(copy) - VARHDRSZ, VARDATA(copy));
	return PointerGetDatum(copy);
}

Datum
td_text_index_blind(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall2Coll(textpos, C_COLLATION_OID, folded_argument(fcinfo, 0),
								   folded_argument(fcinfo, 1));
}

/* (string, sought, start, occurrence): a negative start counts from the end and searches back. */
Datum
td_text_instr(PG_FUNCTION_ARGS)
{
	Characters string = characters_argument(fcinfo, 0);
	Characters sought = characters_argument(fcinfo, 1);
	int start = PG_GETARG_INT32(2);
	int occurrence = PG_GETARG_INT32(3);
	int last = string.count - sought.count;

	if (occurrence < 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("occurrence must be positive"), td_errnumber(9134)));
	if (start == 0 || sought.count == 0)
		PG_RETURN_INT32(0);
	for (int at = start > 0 ? start - 1 : Min(string.count + start, last); at >= 0 && at <= last;
		 at += start > 0 ? 1 : -1)
	{
		CHECK_FOR_INTERRUPTS();
		if (memcmp(string.codes + at, sought.codes, sought.count * sizeof(pg_wchar)) == 0 &&
			--occurrence == 0)
			PG_RETURN_INT32(at + 1);
	}
	PG_RETURN_INT32(0);
}

/* (pattern [, escape]): the same pattern with backslash as its escape character. */
Datum
td_text_like_pattern(PG_FUNCTION_ARGS)
{
	const char *at = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const char *escape = PG_NARGS() > 1 ? text_to_cstring(PG_GETARG_TEXT_PP(1)) : NULL;
	size_t escape_length = escape != NULL ? strlen(escape) : 0;
	StringInfoData pattern;

	if (escape != NULL && pg_mbstrlen(escape) != 1)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_ESCAPE_CHARACTER), errmsg("ESCAPE takes one character")));
	initStringInfo(&pattern);
	while (*at != '\0')
	{
		bool escaped = escape != NULL && strncmp(at, escape, escape_length) == 0;

		at += escaped ? escape_length : 0;
		if (escaped && *at != '%' && *at != '_' && strncmp(at, escape, escape_length) != 0)
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_ESCAPE_SEQUENCE),
				 errmsg(
					 "the escape character of a LIKE pattern must come before %%, _ or itself")));
		if (escaped || *at == '\\')
			appendStringInfoChar(&pattern, '\\');

		int length = pg_encoding_mblen_bounded(GetDatabaseEncoding(), at);

		appendBinaryStringInfo(&pattern, at, length);
		at += length;
	}
	PG_RETURN_TEXT_P(cstring_to_text_with_len(pattern.data, pattern.len));
}

/* ANSI mode: the text, if cutting it to so many characters would lose only blanks. */
Datum
td_text_fit(PG_FUNCTION_ARGS)
{
	text *value = PG_GETARG_TEXT_PP(0);
	int length = td_casefold_trimmed_length(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));

	if (pg_mbstrlen_with_len(VARDATA_ANY(value), length) > PG_GETARG_INT32(1))
		ereport(ERROR, (errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
						errmsg("string is longer than %d characters", PG_GETARG_INT32(1)),
						td_errnumber(3996)));
	PG_RETURN_TEXT_P(value);
}

Datum
td_text_soundex(PG_FUNCTION_ARGS)
{
	/* By letter; vowels (0) set equal codes apart, but H and W (-) do not. */
	static const char codes[] = "0123012-02245501262301-202";
	char result[] = "0000";
	int length = 0;
	char previous = '\0';

	for (const char *at = text_to_cstring(PG_GETARG_TEXT_PP(0)); *at != '\0' && length < 4; at++)
	{
		char letter = pg_ascii_toupper(*at);

		if (letter < 'A' || letter > 'Z')
			continue;

		char code = codes[letter - 'A'];

		if (length == 0)
			result[length++] = letter;
		else if (code > '0' && code != previous)
			result[length++] = code;
		if (code != '-')
			previous = code;
	}
	PG_RETURN_TEXT_P(cstring_to_text(result));
}

/* (from, to, and the costs of an insertion, deletion, substitution and transposition) */
Datum
td_text_edit_distance(PG_FUNCTION_ARGS)
{
	Characters from = characters_argument(fcinfo, 0);
	Characters to = characters_argument(fcinfo, 1);
	int64 insertion = PG_GETARG_INT32(2);
	int64 deletion = PG_GETARG_INT32(3);
	int64 *rows[3];

	for (int i = 0; i < 3; i++)
		rows[i] = palloc((to.count + 1) * sizeof(int64));
	for (int j = 0; j <= to.count; j++)
		rows[0][j] = j * insertion;
	for (int i = 1; i <= from.count; i++)
	{
		int64 *row = rows[i % 3];
		const int64 *above = rows[(i + 2) % 3];

		CHECK_FOR_INTERRUPTS();
		row[0] = i * deletion;
		for (int j = 1; j <= to.count; j++)
		{
			row[j] = above[j - 1] + (from.codes[i - 1] == to.codes[j - 1] ? 0 : PG_GETARG_INT32(4));
			row[j] = Min(row[j], Min(above[j] + deletion, row[j - 1] + insertion));
			if (i > 1 && j > 1 && from.codes[i - 1] == to.codes[j - 2] &&
				from.codes[i - 2] == to.codes[j - 1])
				row[j] = Min(row[j], rows[(i + 1) % 3][j - 2] + PG_GETARG_INT32(5));
		}
	}
	return DirectFunctionCall1(int84, Int64GetDatum(rows[from.count % 3][to.count]));
}
