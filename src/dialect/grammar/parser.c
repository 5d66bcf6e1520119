/*
 * The parser's cursor over the tokens, its errors, and names.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "src/base/errors.h"
#include "src/dialect/grammar/grammar.h"
#include "src/dialect/names.h"

/*
 * Teradata reserves some 500 words.  These few are the ones that the grammar cannot do without, so
 * that tables made in PostgreSQL's spelling stay usable.  Sorted, for bsearch().
 */
static const char *const reserved_words[] = {
	"ALL",	   "ALTER",		 "AND",	  "ANY",		"AS",	  "ASC",	"BETWEEN", "BY",
	"CASE",	   "CAST",		 "CHECK", "CONSTRAINT", "CREATE", "CROSS",	"DEFAULT", "DELETE",
	"DESC",	   "DISTINCT",	 "DROP",  "ELSE",		"END",	  "EXCEPT", "EXISTS",  "FOR",
	"FOREIGN", "FROM",		 "FULL",  "GRANT",		"GROUP",  "HAVING", "IN",	   "INNER",
	"INSERT",  "INTERSECT",	 "INTO",  "IS",			"JOIN",	  "LEFT",	"LIKE",	   "MINUS",
	"NOT",	   "NULL",		 "ON",	  "OR",			"ORDER",  "OUTER",	"OVER",	   "PRIMARY",
	"QUALIFY", "REFERENCES", "RIGHT", "SAMPLE",		"SEL",	  "SELECT", "SET",	   "SOME",
	"TABLE",   "THEN",		 "TO",	  "TOP",		"UNION",  "UNIQUE", "UPDATE",  "USING",
	"VALUES",  "WHEN",		 "WHERE", "WITH"};

/* What starts a clause, and so is an alias only after AS. */
static const char *const clause_words[] = {
	"DO",		 "EXPAND",			"LOGGING",		   "LIMIT",	  "FETCH", "PIVOT (",
	"UNPIVOT (", "UNPIVOT INCLUDE", "UNPIVOT EXCLUDE", "NATURAL", "MOD",   "UNTIL",
	NULL};

static int
compare_word(const void *word, const void *entry)
{
	return strcmp(word, *(const char *const *) entry);
}

static bool
is_reserved(const TdToken *token)
{
	return bsearch(token->word, reserved_words, lengthof(reserved_words), sizeof(char *),
				   compare_word) != NULL;
}

TdParser *
td_parser_create(const char *request)
{
	TdParser *parser = palloc0(sizeof(TdParser));

	parser->request = request;
	parser->tokens = td_scanner_scan(request, &parser->count);
	for (int i = 0; i < parser->count; i++)
		if (parser->tokens[i].kind == TD_TOKEN_QUOTED_NAME &&
			td_name_is_builtin_value(td_name_fold(parser->tokens[i].text)))
			parser->quotes_builtin = true;
	return parser;
}

const TdToken *
td_parser_peek(const TdParser *parser, int ahead)
{
	return &parser->tokens[Min(parser->position + ahead, parser->count - 1)];
}

const TdToken *
td_parser_next(TdParser *parser)
{
	const TdToken *token = td_parser_peek(parser, 0);

	if (token->kind != TD_TOKEN_END)
		parser->position++;
	return token;
}

int
td_parser_location(const TdParser *parser)
{
	return td_parser_peek(parser, 0)->location;
}

int
td_parser_last_end(const TdParser *parser)
{
	if (parser->position == 0)
		return 0;
	return td_parser_peek(parser, -1)->location + td_parser_peek(parser, -1)->length;
}

char *
td_parser_text_since(const TdParser *parser, int location)
{
	return pnstrdup(parser->request + location, Max(td_parser_last_end(parser) - location, 0));
}

/* How many tokens the phrase matches, or 0. */
static int
match_phrase(const TdParser *parser, const char *phrase)
{
	for (int ahead = 0;; phrase++)
	{
		const char *word = td_parser_peek(parser, ahead++)->word;

		while (*word != '\0' && *word == *phrase)
		{
			word++;
			phrase++;
		}
		if (*word != '\0' || (*phrase != ' ' && *phrase != '\0'))
			return 0;
		if (*phrase == '\0')
			return ahead;
	}
}

bool
td_parser_at(const TdParser *parser, const char *phrase)
{
	return match_phrase(parser, phrase) > 0;
}

bool
td_parser_accept(TdParser *parser, const char *phrase)
{
	int matched = match_phrase(parser, phrase);

	parser->position += matched;
	return matched > 0;
}

void
td_parser_expect(TdParser *parser, const char *phrase)
{
	if (!td_parser_accept(parser, phrase))
		td_parser_error(parser, psprintf("\"%s\"", phrase));
}

int
td_parser_at_any(const TdParser *parser, const char *const *phrases)
{
	for (int i = 0; phrases[i] != NULL; i++)
		if (td_parser_at(parser, phrases[i]))
			return i;
	return -1;
}

int
td_parser_accept_any(TdParser *parser, const char *const *phrases)
{
	int found = td_parser_at_any(parser, phrases);

	if (found >= 0)
		td_parser_accept(parser, phrases[found]);
	return found;
}

bool
td_parser_word_in(const TdToken *token, const char *const *words)
{
	for (; *words != NULL; words++)
		if (strcmp(token->word, *words) == 0)
			return true;
	return false;
}

bool
td_parser_at_kind(const TdParser *parser, TdTokenKind kind)
{
	return td_parser_peek(parser, 0)->kind == kind;
}

bool
td_parser_at_end(const TdParser *parser)
{
	return td_parser_at_kind(parser, TD_TOKEN_END) || td_parser_at(parser, ";");
}

const TdToken *
td_parser_after_parentheses(const TdParser *parser, int ahead)
{
	return td_parser_peek(parser, td_parser_peek(parser, ahead)->partner + 1 - parser->position);
}

void
td_parser_skip_parentheses(TdParser *parser)
{
	int partner = td_parser_peek(parser, 0)->partner;

	td_parser_expect(parser, "(");
	parser->position = partner;
	td_parser_expect(parser, ")");
}

void
td_parser_enter(TdParser *parser)
{
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	if (++parser->depth > TD_MAX_NESTING)
		ereport(ERROR, (errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
						errmsg("statement is nested more than %d levels deep", TD_MAX_NESTING),
						td_scanner_errposition(parser->request, td_parser_location(parser))));
}

void
td_parser_leave(TdParser *parser)
{
	parser->depth--;
}

void
td_parser_error(const TdParser *parser, const char *expected)
{
	const TdToken *token = td_parser_peek(parser, 0);
	const char *text = parser->request + token->location;

	ereport(ERROR,
			(errcode(ERRCODE_SYNTAX_ERROR),
			 token->kind == TD_TOKEN_END ? errmsg("syntax error at end of input")
										 : errmsg("syntax error at or near \"%.*s\"",
												  pg_mbcliplen(text, token->length, 80), text),
			 td_errnumber_detail(3706, "Expected %s.", expected),
			 td_scanner_errposition(parser->request, token->location)));
}

void
td_parser_error_at(const TdParser *parser, int location, const char *message)
{
	ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR), errmsg("%s", message), td_errnumber(3706),
					td_scanner_errposition(parser->request, location)));
}

void
td_parser_unsupported(const TdParser *parser, int location, const char *feature)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s is not supported", feature),
					td_scanner_errposition(parser->request, location)));
}

bool
td_parser_at_name(const TdParser *parser)
{
	const TdToken *token = td_parser_peek(parser, 0);

	if (token->kind != TD_TOKEN_WORD)
		return token->kind == TD_TOKEN_QUOTED_NAME;
	return !is_reserved(token) ||
		   (parser->position > 0 && td_parser_peek(parser, -1)->word[0] == '.');
}

const char *
td_parser_written_name(TdParser *parser)
{
	if (!td_parser_at_name(parser))
		td_parser_error(parser, "a name");

	const TdToken *token = td_parser_next(parser);
	int length = strlen(token->text);

	/* Trailing blanks are no part of a name. */
	while (length > 0 && token->text[length - 1] == ' ')
		length--;
	if (length == 0 || strpbrk(token->text, "\001\002") != NULL)
		td_parser_error_at(parser, token->location, "name is blank or has a control character");
	if (length > TD_MAX_NAME_CHARS && pg_mbstrlen_with_len(token->text, length) > TD_MAX_NAME_CHARS)
		ereport(ERROR,
				(errcode(ERRCODE_NAME_TOO_LONG),
				 errmsg("name is longer than %d characters", TD_MAX_NAME_CHARS), td_errnumber(3737),
				 td_scanner_errposition(parser->request, token->location)));
	return token->text[length] == '\0' ? token->text : pnstrdup(token->text, length);
}

char *
td_parser_name(TdParser *parser)
{
	return td_name_fold(td_parser_written_name(parser));
}

TdName
td_parser_object_name(TdParser *parser)
{
	TdName name = {.location = td_parser_location(parser)};

	name.written_name = td_parser_written_name(parser);
	if (td_parser_at(parser, ".") && td_parser_peek(parser, 1)->kind != TD_TOKEN_SYMBOL)
	{
		td_parser_next(parser);
		name.written_schema = name.written_name;
		name.schema = td_name_fold(name.written_schema);
		name.written_name = td_parser_written_name(parser);
	}
	name.name = td_name_fold(name.written_name);
	return name;
}

List *
td_parser_name_list(TdParser *parser)
{
	List *names = NIL;

	td_parser_expect(parser, "(");
	do
		names = lappend(names, td_parser_name(parser));
	while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
	return names;
}

const char *
td_parser_alias(TdParser *parser)
{
	if (td_parser_accept(parser, "AS") ||
		(td_parser_at_name(parser) && td_parser_at_any(parser, clause_words) < 0))
		return td_parser_written_name(parser);
	return NULL;
}

char *
td_parser_string(TdParser *parser)
{
	StringInfoData text;

	if (!td_parser_at_kind(parser, TD_TOKEN_STRING))
		td_parser_error(parser, "a string in quotes");
	if (td_parser_peek(parser, 1)->kind != TD_TOKEN_STRING)
		return pstrdup(td_parser_next(parser)->text);

	initStringInfo(&text);
	while (td_parser_at_kind(parser, TD_TOKEN_STRING))
		appendStringInfoString(&text, td_parser_next(parser)->text);
	return text.data;
}

int64
td_parser_integer(TdParser *parser)
{
	bool negative = td_parser_accept(parser, "-");

	if (!negative)
		td_parser_accept(parser, "+");
	if (!td_parser_at_kind(parser, TD_TOKEN_INTEGER))
		td_parser_error(parser, "an integer");

	const TdToken *token = td_parser_next(parser);

	errno = 0;

	int64 value = strtoi64(token->text, NULL, 10);

	if (errno != 0 || value == PG_INT64_MIN)
		td_parser_error_at(parser, token->location, "integer is out of range");
	return negative ? -value : value;
}
