/*
 * A cursor over the tokens of an option's text, which mixes Teradata's keywords with PostgreSQL's
 * expressions.  Core's scanner finds the tokens and core's parser reads the expressions.
 */
#ifndef TD_CATALOG_WORDS_H
#define TD_CATALOG_WORDS_H

#include "nodes/nodes.h"

typedef struct TdWord
{
	int start;
	int symbol; /* the character, for a token of one punctuation mark; otherwise 0 */
} TdWord;

typedef struct TdWords
{
	const char *text;
	TdWord *words; /* with one more, at the end of the text */
	int count;
	int next;
} TdWords;

extern TdWords *td_words_scan(const char *text);

/* A word is a keyword in upper case, or one punctuation mark. */
extern bool td_words_at(const TdWords *words, int ahead, const char *word);
extern bool td_words_accept(TdWords *words, const char *word);
extern void td_words_expect(TdWords *words, const char *word);
extern void td_words_expect_end(const TdWords *words);

/* How far ahead the token is that closes the parenthesis this far ahead. */
extern int td_words_closing(const TdWords *words, int ahead);

/*
 * Reads a raw expression that runs up to a comma, a closing parenthesis, the end, or one of the
 * keywords in a list that ends with NULL.
 */
extern Node *td_words_expression(TdWords *words, const char *const *stops);

extern char *td_words_identifier(TdWords *words);
extern int64 td_words_integer(TdWords *words);

/* Raises a syntax error that points at the next token. */
extern void td_words_fail(const TdWords *words, const char *expected) __attribute__((noreturn));

#endif
