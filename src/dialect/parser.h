/*
 * The recursive-descent parser's state, its helpers, and the parts of the grammar that statements
 * share.  Nothing here reads the catalog, so bad syntax is reported before any unknown name.
 *
 * A "phrase" is upper-case words and symbols with one blank between them, such as "NO FALLBACK" or
 * "( * )".  It matches as a whole or not at all, and never matches a quoted name.
 */
#ifndef TD_DIALECT_PARSER_H
#define TD_DIALECT_PARSER_H

#include "src/dialect/scanner.h"
#include "src/dialect/tree.h"

typedef struct TdParser
{
	const char *request;
	TdToken *tokens;
	int count;
	int position; /* the next token; save and restore it to look ahead */
	int depth;
	bool allow_into;	 /* SELECT may have INTO: set inside procedures */
	bool quotes_builtin; /* the request has a name such as "date" in quotes */
} TdParser;

extern TdParser *td_parser_create(const char *request);

/* The next token, or one further ahead; TD_TOKEN_END past the end. */
extern const TdToken *td_parser_peek(const TdParser *parser, int ahead);
extern const TdToken *td_parser_next(TdParser *parser);

/* Where the next token starts, and where the last one taken ends. */
extern int td_parser_location(const TdParser *parser);
extern int td_parser_last_end(const TdParser *parser);

/* The user's text from a location to the end of the last token taken. */
extern char *td_parser_text_since(const TdParser *parser, int location);

extern bool td_parser_at(const TdParser *parser, const char *phrase);
extern bool td_parser_accept(TdParser *parser, const char *phrase);
extern void td_parser_expect(TdParser *parser, const char *phrase);

/* The same over a NULL-terminated array: the index of the first phrase that matches, or -1. */
extern int td_parser_at_any(const TdParser *parser, const char *const *phrases);
extern int td_parser_accept_any(TdParser *parser, const char *const *phrases);

/* At a semicolon or the end of the request. */
extern bool td_parser_at_end(const TdParser *parser);

/* Takes "(", everything up to its partner, and that. */
extern void td_parser_skip_parentheses(TdParser *parser);

/* Bracket every recursion with these; entering raises 54001 past TD_MAX_NESTING. */
extern void td_parser_enter(TdParser *parser);
extern void td_parser_leave(TdParser *parser);

/* 42601 at the next token; "expected" completes "Expected ...", as in "a table name". */
extern _Noreturn void td_parser_error(const TdParser *parser, const char *expected);

/* 42601 with a message of its own. */
extern _Noreturn void td_parser_error_at(const TdParser *parser, int location, const char *message);

/* 0A000: "<feature> is not supported". */
extern _Noreturn void td_parser_unsupported(const TdParser *parser, int location,
											const char *feature);

/* Names.  Only words that would make the grammar ambiguous are reserved. */
extern bool td_parser_at_name(const TdParser *parser);
extern char *td_parser_name(TdParser *parser);				 /* folded */
extern const char *td_parser_written_name(TdParser *parser); /* as written */
extern TdName td_parser_object_name(TdParser *parser);
extern List *td_parser_name_list(TdParser *parser); /* "(a, b)": folded char * */

/* Literals: a string with its continuations; an integer with an optional sign. */
extern char *td_parser_string(TdParser *parser);
extern int64 td_parser_integer(TdParser *parser);

/* Whether a built-in type's name comes next. */
extern bool td_parse_at_type(const TdParser *parser);

/* A built-in type without attributes, or any other name as TD_TYPE_OTHER. */
extern TdType td_parse_type(TdParser *parser);

/*
 * Takes one of FORMAT, TITLE, CHARACTER SET, [NOT] CASESPECIFIC, CS, UPPERCASE and UC into the
 * type, or returns false.
 */
extern bool td_parse_type_attribute(TdParser *parser, TdType *type);

/* A value or a condition. */
extern TdExpr *td_parse_expr(TdParser *parser);

/* A value: stops before comparisons, NOT, AND and OR. */
extern TdExpr *td_parse_value(TdParser *parser);

/* A signed literal, NULL, or a built-in such as DATE or USER, as after DEFAULT and COMPRESS. */
extern TdExpr *td_parse_constant(TdParser *parser);

/* The part of RANGE_N after BETWEEN, without the closing parenthesis: a list of TdRangeSpec. */
extern List *td_parse_ranges(TdParser *parser, TdUnmatched *unmatched);

/* Whether a query comes next, possibly inside parentheses. */
extern bool td_parse_at_query(const TdParser *parser);
extern TdQuery *td_parse_query(TdParser *parser);

/* One LOCKING modifier. */
typedef struct TdLocking
{
	TdName object; /* name is NULL for ROW and DATABASE */
	int mode;	   /* a LOCKMODE; NoLock when a snapshot is enough */
	bool nowait;
} TdLocking;

/* Any number of LOCKING modifiers. */
extern List *td_parse_locking(TdParser *parser);

#endif
