/*
 * What the files of the grammar share among themselves.
 */
#ifndef TD_DIALECT_GRAMMAR_GRAMMAR_H
#define TD_DIALECT_GRAMMAR_GRAMMAR_H

#include "src/dialect/parser.h"

/* The most operators in one chain, such as a + b + c, nested chains included. */
#define TD_MAX_EXPRESSION_HEIGHT 3000

/* parser.c */
extern bool td_parser_word_in(const TdToken *token, const char *const *words);
extern bool td_parser_at_kind(const TdParser *parser, TdTokenKind kind);

/* "[AS] name" or NULL; without AS, words that start a clause are no alias. */
extern const char *td_parser_alias(TdParser *parser);

/* The token after the ")" that matches the "(" so far ahead. */
extern const TdToken *td_parser_after_parentheses(const TdParser *parser, int ahead);

/* type.c */
extern bool td_parse_at_time_field(const TdParser *parser);
extern TdType td_parse_interval_qualifier(TdParser *parser);

/* Whether "(" so far ahead opens a Teradata-style conversion: a type or attributes. */
extern bool td_parse_at_conversion(const TdParser *parser, int ahead);

/* Whether the token names a type or attribute, and also a value or a likely column. */
extern bool td_parse_is_ambiguous_type(const TdToken *token);

/* expr.c: a new node; then, once its tokens are taken, its end and height. */
extern TdExpr *td_parse_node(TdExprKind kind, int location);
extern TdExpr *td_parse_finish(const TdParser *parser, TdExpr *expr);
extern TdExpr *td_parse_call(const TdParser *parser, const char *name, int location, List *args);
extern List *td_parse_expr_list(TdParser *parser);

/* Attributes, and commas between them, up to the closing parenthesis of a CAST. */
extern void td_parse_cast_target(TdParser *parser, TdExpr *cast);

/* primary.c */
extern TdExpr *td_parse_primary(TdParser *parser);
extern TdExpr *td_parse_variable(TdParser *parser);

/* The arguments, if any, of a method whose name has been taken. */
extern TdExpr *td_parse_method(TdParser *parser, TdExpr *object, const char *name);

/* literal.c: NULL if no literal comes next. */
extern TdExpr *td_parse_literal(TdParser *parser);
extern TdExpr *td_parse_string_node(const char *text, int location);

/* function.c: the name has been taken and "(" comes next. */
extern TdExpr *td_parse_function(TdParser *parser, const char *name, List *schema, int location);
extern List *td_parse_sort_keys(TdParser *parser);

/* query.c: whether "(" comes next and holds a query and nothing else. */
extern bool td_parse_at_subquery(const TdParser *parser);
extern TdQuery *td_parse_subquery(TdParser *parser);
extern TdSelectItem *td_parse_select_item(TdParser *parser);
extern List *td_parse_with(TdParser *parser);

/* from.c */
extern List *td_parse_from_list(TdParser *parser);
extern TdFrom *td_parse_table(TdParser *parser);
extern void td_parse_refuse_temporal(const TdParser *parser);

/* change.c: NULL if no INSERT, UPDATE, DELETE or MERGE comes next. */
extern TdChange *td_parse_change(TdParser *parser);

#endif
