/*
 * What the files of the typed rewrite share among themselves.
 */
#ifndef TD_DIALECT_REWRITE_REWRITE_H
#define TD_DIALECT_REWRITE_REWRITE_H

#include "lib/stringinfo.h"

#include "src/dialect/names.h"
#include "src/dialect/translate.h"

/* A table, view, derived table or function in FROM. */
typedef struct TdSource
{
	const char *name;	/* what the user calls it, or NULL */
	const char *schema; /* of a table or view */
	const char *sql;	/* its alias in the text, quoted; NULL when columns come out bare */
	Oid relid;
	List *columns;	/* TdColumn */
	bool implicit;	/* named in an expression, but not in FROM */
	bool qualifies; /* some column has been named through it */
} TdSource;

/* What makes an expression wait for a later step of its SELECT. */
typedef enum TdFeature
{
	TD_FEATURE_WINDOW = 1,
	TD_FEATURE_RESET_WHEN = 2,
	TD_FEATURE_SAMPLE_ID = 4
} TdFeature;

/* An item of the select list, after * has been expanded. */
typedef struct TdItem
{
	const TdExpr *expr; /* NULL when it comes from * */
	const char *alias;
	TdColumn column;
	TdValue value; /* sql is NULL until it is first needed */
	bool busy;	   /* being translated, so its alias cannot mean itself */
	int searched;  /* the TdFeature bits that have been looked for, and those that it has */
	int features;
} TdItem;

/* The names that one SELECT, UPDATE, DELETE or MERGE brings into view. */
typedef struct TdScope
{
	struct TdScope *parent;
	const TdQuery *query;
	List *sources;	   /* TdSource */
	List *joined;	   /* those of the ON being translated, which are tried first */
	List *items;	   /* TdItem */
	List *aliases;	   /* TdItem: the items with an alias, then their parts that have (NAMED n) */
	bool may_add;	   /* a table that FROM does not list may be added to it */
	List *added;	   /* char *: such tables, as FROM items */
	bool old_olap;	   /* CSUM or the like has made GROUP BY the partitioning */
	bool in_partition; /* the partitioning of a window is being translated */

	/* RESET WHEN needs windows over windows: see window.c. */
	bool staging;
	List *staged_inputs; /* char * */
	List *staged_steps;	 /* char * */

	/* While an expression with SAMPLEID is translated, the columns (TdValue *) that get sampled. */
	List *sampled;
} TdScope;

#define TD_WHOLE_PARTITION "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"

/* The alias of the stages, which no source may take. */
#define TD_STAGE_ALIAS "staged"

/* What the columns of a query are for. */
typedef enum TdOutput
{
	TD_OUTPUT_NESTED, /* another query: they may keep a wider PostgreSQL type */
	TD_OUTPUT_CLIENT, /* a result set: numbers are checked against their types */
	TD_OUTPUT_STORED  /* a table or view: every type is exact */
} TdOutput;

typedef struct TdRows
{
	char *sql;
	List *columns; /* TdColumn; one of unknown type is always NULL */
} TdRows;

/* value.c */
extern TdValue td_value(TdType type, const char *format, ...) pg_attribute_printf(2, 3);
extern TdValue td_value_of(TdTypeKind kind, const char *format, ...) pg_attribute_printf(2, 3);
extern TdValue td_value_of_column(const TdColumn *column);

/* The keyword NULL, as against a parameter whose type is also unknown. */
static inline bool
td_value_is_null(const TdValue *value)
{
	return strcmp(value->sql, "NULL") == 0;
}

/* A string of the given type from an expression of type text. */
extern TdValue td_value_from_text(TdType type, const char *text_sql);

/* A string as an expression of type text, with its padding. */
extern const char *td_value_text(TdValue value);

/* The value in the PostgreSQL type that its kind implies; and with length and precision too. */
extern TdValue td_value_plain(TdValue value);
extern TdValue td_value_exact(TdValue value);

extern TdValue *td_value_copy(TdValue value);
extern char *td_rewrite_join(List *strings, const char *separator);

/* Quotes a name from the catalog, refusing one that could be taken for a mark. */
extern char *td_rewrite_catalog_name(const char *schema, const char *name);

/* Charges the text to the statement's budget, and notes where in the request it comes from. */
extern const char *td_rewrite_mark(TdTranslator *translator, int location, const char *sql);

/* Removes the marks in place; returns pairs of offsets in the text and the request. */
extern List *td_rewrite_unmark(char *sql);

/* Whether two texts are the same but for their marks. */
extern bool td_rewrite_same(const char *left, const char *right);

extern _Noreturn void td_rewrite_error(const TdTranslator *translator, int location, int sqlstate,
									   int number, const char *format, ...)
	pg_attribute_printf(5, 6);

/* literal.c */
extern TdValue td_rewrite_literal(TdTranslator *translator, const TdExpr *literal);
extern TdValue td_rewrite_number_literal(const char *text);
extern TdValue td_rewrite_datetime_literal(TdTranslator *translator, const char *text,
										   const TdType *type, const char *format, bool iso_too,
										   int location);

/* scope.c */
extern TdScope *td_scope_enter(TdTranslator *translator, const TdQuery *query);
extern void td_scope_leave(TdTranslator *translator);

/* Adds a source under an alias that no visible source has.  Copies the columns. */
extern TdSource *td_scope_add(TdTranslator *translator, const char *name, List *columns);
extern TdSource *td_scope_find_source(TdTranslator *translator, List *qualifier, int location);
extern TdColumn *td_scope_source_column(const TdSource *source, const char *name);
extern TdValue td_scope_item_value(TdTranslator *translator, TdScope *scope, TdItem *item);

/* The select item that a bare name stands for, unless a column hides it; or NULL. */
extern TdItem *td_scope_find_alias(const TdScope *scope, const TdExpr *expr);

/* Whether the expression has the feature, in itself or through an alias, outside its subqueries. */
extern bool td_scope_has(const TdScope *scope, const TdExpr *expr, TdFeature feature);
extern TdValue td_scope_column(TdTranslator *translator, const TdExpr *expr);
extern TdValue td_scope_variable(TdTranslator *translator, const TdExpr *expr);
extern TdValue td_scope_default(TdTranslator *translator, const TdExpr *expr);

/* from.c: adds a table or common table to the scope and returns it as a FROM item. */
extern const char *td_from_table(TdTranslator *translator, const TdFrom *from, bool missing_ok);

/* Adding the sources and writing the items are two steps, since ON may use select aliases. */
extern List *td_from_add_sources(TdTranslator *translator, List *from);
extern List *td_from_items(TdTranslator *translator, List *sources);

/* SELECT * FROM the item. */
extern TdRows td_from_rows(TdTranslator *translator, TdFrom *from);

/* "alias (columns)" of a derived table, which it adds to the scope. */
extern const char *td_from_derived(TdTranslator *translator, const char *alias, List *names,
								   List *columns, int location);

/* pivot.c: the query that a PIVOT or UNPIVOT stands for. */
extern TdQuery *td_pivot_query(TdTranslator *translator, const TdFrom *from);

/* table_function.c: FROM items that may refer to the sources before them. */
extern const char *td_table_function(TdTranslator *translator, const TdFrom *from);
extern const char *td_table_expand(TdTranslator *translator, const TdExpand *expand, int location);

/* JSON_TABLE and JSON_KEYS. */
extern TdRows td_table_operator(TdTranslator *translator, const TdFrom *from);

/* query.c */
extern TdRows td_query_rows(TdTranslator *translator, const TdQuery *query, TdOutput output);

/* Converts the columns to types (TdType *), through an outer SELECT if any changes. */
extern TdRows td_query_convert(TdTranslator *translator, TdRows rows, List *types,
							   TdCastStyle style, int location);

/* Values for the columns of rows in the FROM item that *from receives (TdValue *). */
extern List *td_query_open(TdTranslator *translator, TdRows rows, const char **from);

/* Brings common tables into view; ending returns "WITH ... " for those that were used. */
extern List *td_query_begin_with(TdTranslator *translator, List *with);
extern const char *td_query_end_with(TdTranslator *translator, List *begun);

/* The alias and columns of the common table of that name, if there is one. */
extern bool td_query_common_table(TdTranslator *translator, const TdName *name, TdRows *found);

/* select.c */
extern TdRows td_select_rows(TdTranslator *translator, const TdQuery *query, TdOutput output);
extern TdValue td_select_finish(TdValue value, TdOutput output);
extern const char *td_select_direction(const TdSortKey *key, bool reverse);

/* An element of GROUP BY, where a number is a position in the select list. */
extern TdValue td_select_group_key(TdTranslator *translator, const TdExpr *expr);

/* sample.c: the sampled rows of a FROM clause with a column "stratum", adding "sampleid". */
extern char *td_sample_rows(TdTranslator *translator, const TdQuery *query, const char *rows);

/* A part without SAMPLEID of an expression that has it, as a column of the sampled rows. */
extern TdValue td_sample_input(TdTranslator *translator, const TdExpr *expr);

/* report.c: the rows as Field Mode gives them, each column as text under its title. */
extern char *td_report_sql(TdTranslator *translator, TdRows rows);

/* change.c */
extern char *td_change_sql(TdTranslator *translator, const TdChange *change);

/* cast.c: as td_translate_cast(), but may leave out a length or precision that changes nothing. */
extern TdValue td_cast(TdTranslator *translator, TdValue value, TdType target, TdCastStyle style,
					   int location);
extern TdValue td_cast_to(TdTranslator *translator, TdValue value, TdTypeKind kind, int location);

/* Any value as a string: itself, or its formatted text with the leading blanks. */
extern TdValue td_cast_to_string(TdTranslator *translator, TdValue value, int location);

/* A date or timestamp; and, after AT TIME ZONE, the time on that zone's clocks. */
extern TdValue td_cast_to_datetime(TdTranslator *translator, TdValue value, int location);
extern TdValue td_cast_to_wall_clock(TdValue value);

/* unify.c: converts the values (TdValue *) in place to one type, as CASE needs, and returns it. */
extern TdType td_cast_to_common(TdTranslator *translator, List *values, int location);
extern int td_cast_integer_digits(const TdType *type);

/* arithmetic.c */
extern TdValue td_arithmetic(TdTranslator *translator, const TdExpr *expr);
extern TdValue td_arithmetic_apply(TdTranslator *translator, TdValue left, const char *symbol,
								   TdValue right, int location);

/* A number from a string, date or NULL, as an operator would take it. */
extern TdValue td_arithmetic_operand(TdTranslator *translator, TdValue value, int location);
extern TdValue td_arithmetic_difference(TdTranslator *translator, TdValue left, TdValue right,
										TdType interval, int location);

/* predicate.c */
extern TdValue td_predicate(TdTranslator *translator, const TdExpr *expr);
extern void td_predicate_comparable(TdTranslator *translator, TdValue *left, TdValue *right,
									int location);
extern const char *td_predicate_compare(TdTranslator *translator, TdValue left, const char *symbol,
										TdValue right, int location);

/* The end of time, as a date or timestamp of the given type. */
extern TdValue td_predicate_until_changed(TdType type);

/* expr.c: the translated expressions, as TdValue *. */
extern List *td_rewrite_values(TdTranslator *translator, List *exprs);
extern TdValue td_rewrite_concat(TdTranslator *translator, List *values, int location);

/* window.c */
extern bool td_window_needs_stages(const TdScope *scope);

extern TdValue td_window_stage_input(TdScope *scope, TdValue value);

/* Wraps the SELECT of the staged inputs in its steps, giving a FROM item. */
extern char *td_window_staged_from(const TdScope *scope, const char *inputs);

/* " OVER (...)" with the partitioning of the call and this order (TdSortKey) and frame. */
extern const char *td_window_over(TdTranslator *translator, const TdExpr *call, List *order,
								  const char *frame, bool reverse);
extern const char *td_window_order(TdTranslator *translator, List *keys, bool reverse);

#endif
