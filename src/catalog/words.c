/*
 * Tokens and embedded expressions of an option's text.
 */
#include "postgres.h"

#include <ctype.h>
#include <limits.h>

#include "common/keywords.h"
#include "mb/pg_wchar.h"
#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "src/catalog/words.h"

#define SMALL_INTEGER_DIGITS 9

/* The part of a text that core is reading. */
typedef struct Excerpt
{
	const char *text;
	int start;
	int prefix; /* characters of our own in front of it */
} Excerpt;

/* Makes core's syntax errors point into the option, not into the statement. */
static void
point_into_option(void *argument)
{
	const Excerpt *excerpt = argument;
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(pg_mbstrlen_with_len(excerpt->text, excerpt->start) +
						Max(position - excerpt->prefix, 1));
	internalerrquery(excerpt->text);
}

TdWords *
td_words_scan(const char *text)
{
	TdWords *words = palloc0(sizeof(TdWords));
	Excerpt excerpt = {text};
	ErrorContextCallback callback = {error_context_stack, point_into_option, &excerpt};
	core_yy_extra_type extra;
	core_yyscan_t scanner = scanner_init(text, &extra, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	YYLTYPE start;
	int token;

	words->text = text;
	words->words = palloc((strlen(text) + 1) * sizeof(TdWord));
	error_context_stack = &callback;
	while ((token = core_yylex(&value, &start, scanner)) != 0)
		words->words[words->count++] = (TdWord){start, token <= CHAR_MAX ? token : 0};
	error_context_stack = callback.previous;
	words->words[words->count] = (TdWord){(int) strlen(text), 0};
	scanner_finish(scanner);
	return words;
}

static const TdWord *
word_ahead(const TdWords *words, int ahead)
{
	return &words->words[Min(words->next + ahead, words->count)];
}

static bool
continues_name(char c)
{
	return isalnum((unsigned char) c) || c == '_' || c == '$' || IS_HIGHBIT_SET(c);
}

bool
td_words_at(const TdWords *words, int ahead, const char *word)
{
	const char *start = words->text + word_ahead(words, ahead)->start;
	size_t length = strlen(word);

	return pg_strncasecmp(start, word, length) == 0 &&
		   !(continues_name(word[0]) && continues_name(start[length]));
}

bool
td_words_accept(TdWords *words, const char *word)
{
	if (!td_words_at(words, 0, word))
		return false;
	words->next++;
	return true;
}

void
td_words_fail(const TdWords *words, const char *expected)
{
	ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("syntax error in partitioning: expected %s", expected),
					internalerrquery(words->text),
					internalerrposition(
						pg_mbstrlen_with_len(words->text, word_ahead(words, 0)->start) + 1)));
}

void
td_words_expect(TdWords *words, const char *word)
{
	if (!td_words_accept(words, word))
		td_words_fail(words, psprintf("\"%s\"", word));
}

void
td_words_expect_end(const TdWords *words)
{
	if (words->next < words->count)
		td_words_fail(words, "the end");
}

int
td_words_closing(const TdWords *words, int ahead)
{
	for (int depth = 0; words->next + ahead < words->count; ahead++)
	{
		int symbol = word_ahead(words, ahead)->symbol;

		depth += (symbol == '(' || symbol == '[') - (symbol == ')' || symbol == ']');
		if (depth == 0)
			break;
	}
	return ahead;
}

static bool
at_stop(const TdWords *words, const char *const *stops)
{
	for (; *stops; stops++)
		if (td_words_at(words, 0, *stops))
			return true;
	return false;
}

static void
skip_expression(TdWords *words, const char *const *stops)
{
	int open_cases = 0;

	while (words->next < words->count)
	{
		int symbol = word_ahead(words, 0)->symbol;

		if (symbol == ',' || symbol == ')' || symbol == ']' || symbol == ';' ||
			(open_cases == 0 && at_stop(words, stops)))
			break;
		open_cases += td_words_at(words, 0, "CASE") - td_words_at(words, 0, "END");
		words->next = Min(words->next + td_words_closing(words, 0) + 1, words->count);
	}
}

/* Spares core's parser the bounds of a long list of ranges.  NULL if the token is anything else. */
static Node *
small_integer(const char *token)
{
	size_t digits = strspn(token, "0123456789");
	A_Const *constant;

	if (digits == 0 || digits > SMALL_INTEGER_DIGITS || strchr(" ,)", token[digits]) == NULL)
		return NULL;
	constant = makeNode(A_Const);
	constant->val.ival = (Integer){T_Integer, (int) strtol(token, NULL, 10)};
	constant->location = -1;
	return (Node *) constant;
}

Node *
td_words_expression(TdWords *words, const char *const *stops)
{
	Excerpt excerpt = {words->text, word_ahead(words, 0)->start, 1};
	ErrorContextCallback callback = {error_context_stack, point_into_option, &excerpt};
	int first = words->next;
	const SelectStmt *select;
	Node *integer;
	char *source;

	skip_expression(words, stops);
	if (words->next == first)
		td_words_fail(words, "an expression");
	if (words->next == first + 1 && (integer = small_integer(words->text + excerpt.start)) != NULL)
		return integer;

	/* The parentheses, which those inside cannot close, keep it from being more than that. */
	source = psprintf("(%.*s\n)", word_ahead(words, 0)->start - excerpt.start,
					  words->text + excerpt.start);
	error_context_stack = &callback;
	select = (const SelectStmt *) linitial_node(RawStmt, raw_parser(source, RAW_PARSE_PLPGSQL_EXPR))
				 ->stmt;
	error_context_stack = callback.previous;
	return linitial_node(ResTarget, select->targetList)->val;
}

static char *
next_token(const TdWords *words)
{
	const char *start = words->text + word_ahead(words, 0)->start;
	const char *end = start;

	while (*end == '"' && strchr(end + 1, '"'))
		end = strchr(end + 1, '"') + 1;
	while (*start != '"' && continues_name(*end))
		end++;
	return pnstrdup(start, end - start);
}

char *
td_words_identifier(TdWords *words)
{
	List *names;

	if (!SplitIdentifierString(next_token(words), ',', &names) || list_length(names) != 1)
		td_words_fail(words, "a column name");
	words->next++;
	return linitial(names);
}

int64
td_words_integer(TdWords *words)
{
	char *token = next_token(words);

	if (token[0] == '\0' || token[strspn(token, "0123456789")] != '\0' ||
		words->text[word_ahead(words, 0)->start + strlen(token)] == '.')
		td_words_fail(words, "a whole number");
	words->next++;
	return pg_strtoint64(token);
}
