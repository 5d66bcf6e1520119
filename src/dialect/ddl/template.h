/*
 * Templates: Teradata text about a table, such as a CHECK condition, that outlives the renaming of
 * its columns.  A column stands as {tag}, where the tag is kept in the column's note; other braces
 * are doubled.  Attribute numbers would not do, since a restore can change them.
 */
#ifndef TD_DIALECT_DDL_TEMPLATE_H
#define TD_DIALECT_DDL_TEMPLATE_H

#include "src/dialect/parser.h"

/* An expression with the bytes of the request that spell it, parentheses and all. */
typedef struct TdFragment
{
	const TdExpr *expr;
	const char *request;
	int start;
	int end;
} TdFragment;

extern TdFragment td_template_parse(TdParser *parser, TdExpr *(*parse)(TdParser *parser));
extern char *td_template_source(const TdFragment *fragment);

/* Whether an expression (or NULL) holds only columns, literals and built-in operators and types. */
extern bool td_template_is_plain(const TdExpr *expr);

/* The same for a list of TdRangeSpec. */
extern bool td_template_ranges_are_plain(List *ranges);

/* These tag the columns that they meet, so the caller owns and has locked the table. */
extern char *td_template_of_fragment(Oid relid, const TdFragment *fragment);
extern char *td_template_of_columns(Oid relid, List *names);

/* Text that names no column. */
extern char *td_template_of_text(const char *text);

/* The text with today's names, or NULL if a column is gone. */
extern char *td_template_render(Oid relid, const char *template);

/* A name or a string as Teradata reads it. */
extern char *td_template_quote_name(const char *name);
extern char *td_template_quote_string(const char *string);

#endif
