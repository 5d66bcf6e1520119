/*
 * Reading a command or an SQL statement token by token.
 */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/cli/failure.h"
#include "src/cli/words.h"

bool
td_words_is_name_byte(char byte)
{
	return isalnum((unsigned char) byte) || byte == '_' || byte == '$' || byte == '#' ||
		   (byte & 0x80) != 0;
}

static const char *
skip_blanks_and_comments(const char *at)
{
	for (;;)
	{
		if (isspace((unsigned char) *at))
			at++;
		else if (at[0] == '-' && at[1] == '-')
			at += strcspn(at, "\n");
		else if (at[0] == '/' && at[1] == '*')
		{
			const char *end = strstr(at + 2, "*/");

			at = end ? end + 2 : at + strlen(at);
		}
		else
			return at;
	}
}

static void
read_token(TdWords *words, const char *from)
{
	const char *start = skip_blanks_and_comments(from);
	const char *end = start;

	words->kind = TD_WORD_PLAIN;
	while (td_words_is_name_byte(*end))
		end++;
	if (*start == '\0')
		words->kind = TD_WORD_END;
	else if (end == start)
	{
		const char *closing = start;

		/* A quote without its partner is a symbol, for the server or the caller to refuse. */
		if (*start == '\'' || *start == '"')
			while ((closing = strchr(closing + 1, *start)) != NULL && closing[1] == *start)
				closing++;
		end = (closing ? closing : start) + 1;
		words->kind = end == start + 1 ? TD_WORD_SYMBOL
					  : *start == '"'  ? TD_WORD_QUOTED
									   : TD_WORD_STRING;
	}
	words->previous_end = from;
	words->text = start;
	words->length = end - start;
}

TdWords
td_words_open(const char *text)
{
	TdWords words;

	read_token(&words, text);
	return words;
}

void
td_words_next(TdWords *words)
{
	read_token(words, words->text + words->length);
}

/* Is the token one of the alternatives in wanted[0 .. length)? */
static bool
token_is(const TdWords *words, const char *wanted, size_t length)
{
	const char *end = wanted + length;

	while (wanted < end)
	{
		size_t size = strcspn(wanted + 1, "| ") + 1;

		if (size == words->length && strncasecmp(wanted, words->text, size) == 0)
			return true;
		wanted += size + 1;
	}
	return false;
}

bool
td_words_token_is(const TdWords *words, const char *alternatives)
{
	return token_is(words, alternatives, strlen(alternatives));
}

bool
td_words_accept(TdWords *words, const char *wanted)
{
	TdWords ahead = *words;

	while (*wanted != '\0')
	{
		size_t length = strcspn(wanted, " ");

		if (!token_is(&ahead, wanted, length))
			return false;
		td_words_next(&ahead);
		wanted += length + (wanted[length] == ' ');
	}
	*words = ahead;
	return true;
}

bool
td_words_at(const TdWords *words, const char *wanted)
{
	TdWords ahead = *words;

	return td_words_accept(&ahead, wanted);
}

void
td_words_fail(const TdWords *words, const char *expected)
{
	if (td_words_done(words))
		td_fail("expected %s at the end of the command", expected);
	td_fail("expected %s at \"%.*s\"", expected, (int) (words->length < 60 ? words->length : 60),
			words->text);
}

void
td_words_expect(TdWords *words, const char *wanted)
{
	if (!td_words_accept(words, wanted))
		td_words_fail(words, wanted);
}

bool
td_words_done(const TdWords *words)
{
	return words->kind == TD_WORD_END || *words->text == ';';
}

void
td_words_expect_done(const TdWords *words)
{
	if (!td_words_done(words))
		td_words_fail(words, "the end of the command");
}

bool
td_words_switch(TdWords *words)
{
	return td_words_accept(words, "ON") || !td_words_accept(words, "OFF");
}

bool
td_words_at_number(const TdWords *words)
{
	return words->kind == TD_WORD_PLAIN && strspn(words->text, "0123456789") == words->length;
}

int64_t
td_words_number(TdWords *words)
{
	if (!td_words_at_number(words))
		td_words_fail(words, "a number");
	if (words->length > 15)
		td_words_fail(words, "a number of at most 15 digits");

	int64_t number = strtoll(words->text, NULL, 10);

	td_words_next(words);
	return number;
}

char *
td_words_value(TdWords *words)
{
	char *value = td_pool_copy(words->text, words->length);

	if (words->kind == TD_WORD_STRING || words->kind == TD_WORD_QUOTED)
	{
		char *out = value;

		for (size_t i = 1; i + 1 < words->length; i += words->text[i] == words->text[0] ? 2 : 1)
			*out++ = words->text[i];
		*out = '\0';
	}
	else if (words->kind != TD_WORD_PLAIN)
		td_words_fail(words, "a name or a string");
	td_words_next(words);
	return value;
}

char *
td_words_name(TdWords *words)
{
	TdText name = {0};
	TdWords ahead = *words;

	/* Checked first, as a failure would leak the text. */
	do
	{
		if (ahead.kind != TD_WORD_PLAIN && ahead.kind != TD_WORD_QUOTED)
			td_words_fail(&ahead, "a name");
		td_words_next(&ahead);
	} while (td_words_accept(&ahead, "."));

	for (; words->text != ahead.text; td_words_next(words))
		td_text_append(&name, words->text, words->length);
	return td_pool_take(&name);
}

char *
td_words_path(TdWords *words)
{
	if (words->kind == TD_WORD_STRING || words->kind == TD_WORD_QUOTED)
		return td_words_value(words);

	size_t length = strcspn(words->text, " \t\n,;");
	char *path = td_pool_copy(words->text, length);

	if (length == 0)
		td_words_fail(words, "a file name");
	read_token(words, words->text + length);
	return path;
}

char *
td_words_until(TdWords *words, const char *stops)
{
	const char *start = words->text;
	int depth = 0;

	for (; !td_words_done(words); td_words_next(words))
	{
		if (depth == 0 && (*words->text == ')' || (*stops != '\0' && td_words_at(words, stops))))
			break;
		if (td_words_at(words, "(|CASE"))
			depth++;
		else if (depth > 0 && td_words_at(words, ")|END") && !td_words_at(words, "END ("))
			depth--;
	}
	return td_pool_copy(start, words->text == start ? 0 : words->previous_end - start);
}
