/*
 * Reading a command or an SQL statement token by token.  What is returned is in the pool, and what
 * does not match is a failure.
 */
#ifndef TD_CLI_WORDS_H
#define TD_CLI_WORDS_H

#include "src/cli/text.h"

typedef enum TdWordKind
{
	TD_WORD_END,
	TD_WORD_PLAIN, /* a keyword, name or unsigned integer */
	TD_WORD_STRING,
	TD_WORD_QUOTED,
	TD_WORD_SYMBOL /* one character */
} TdWordKind;

/* The current token, which is text[0 .. length).  Copy the struct to look ahead. */
typedef struct TdWords
{
	TdWordKind kind;
	const char *text;
	size_t length;
	const char *previous_end;
} TdWords;

extern bool td_words_is_name_byte(char byte);
extern TdWords td_words_open(const char *text);
extern void td_words_next(TdWords *words);

/* `wanted` is tokens separated by blanks, with alternatives separated by bars: "END MLOAD|LOAD". */
extern bool td_words_at(const TdWords *words, const char *wanted);
extern bool td_words_token_is(const TdWords *words,
							  const char *alternatives); /* reads no further */
extern bool td_words_accept(TdWords *words, const char *wanted);
extern void td_words_expect(TdWords *words, const char *wanted);

/* At the end of the text, or at a semicolon. */
extern bool td_words_done(const TdWords *words);
extern void td_words_expect_done(const TdWords *words);
extern _Noreturn void td_words_fail(const TdWords *words, const char *expected);

/* [ON | OFF], where nothing means ON. */
extern bool td_words_switch(TdWords *words);

extern bool td_words_at_number(const TdWords *words);
extern int64_t td_words_number(TdWords *words);

/* A word, or the contents of a string or quoted name. */
extern char *td_words_value(TdWords *words);

/* A name with its qualifiers, as written. */
extern char *td_words_name(TdWords *words);

/* A file name, in quotes or up to a blank, comma or semicolon. */
extern char *td_words_path(TdWords *words);

/*
 * The text up to the first of `stops` (as for td_words_at) outside parentheses and CASE, or to an
 * unmatched closing parenthesis, a semicolon or the end.
 */
extern char *td_words_until(TdWords *words, const char *stops);

#endif
