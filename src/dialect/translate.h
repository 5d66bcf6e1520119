/*
 * The typed rewrite: turns trees into PostgreSQL text that gives Teradata's answers.  It reads the
 * catalog, so it needs a transaction.  Its errors point into the request.
 */
#ifndef TD_DIALECT_TRANSLATE_H
#define TD_DIALECT_TRANSLATE_H

#include "src/dialect/tree.h"

/* A translated expression. */
typedef struct TdValue
{
	const char *sql; /* safe as an operand without further parentheses */
	TdType type;
	const char *literal; /* its text, if it is a plain number or string; else NULL */
	bool exact;			 /* PostgreSQL sees just td_type_sql(), length and precision included */
	const char *zone;	 /* after AT TIME ZONE: that zone, as an expression */
} TdValue;

/* A column of a query's result, or one that an expression may name. */
typedef struct TdColumn
{
	const char *name;
	const char *written_name; /* or NULL */
	TdType type;
	bool exact;		 /* private */
	const char *sql; /* private */
} TdColumn;

typedef struct TdTranslator TdTranslator;

struct TdTranslator
{
	const char *request;

	/* Types of $n and ?; those past the count, InvalidOid and UNKNOWNOID are inferred. */
	const Oid *parameter_types;
	int parameter_count;

	/*
	 * Resolves :name (colon is true), or a name that is no column or alias, to a macro's parameter
	 * or a procedure's variable.  The names are the folded parts, as in cursor.column.  Sets sql
	 * and type, or returns false.  Columns of tables are always qualified in the text.
	 */
	bool (*find_variable)(TdTranslator *translator, List *names, bool colon, TdValue *value);
	void *variables; /* for find_variable */

	/* Where unqualified tables are looked for first (a view's or macro's database), or NULL. */
	const char *default_schema;

	/* Private. */
	bool mark_positions;
	bool field_mode;
	struct TdScope *scope;
	List *common_tables;
	List *using_fields;
	List *relations;
	int next_alias;
	int64 work;
};

extern TdTranslator *td_translator_create(const char *request);

/*
 * Lets expressions name these columns (TdColumn), as in a CHECK constraint or a partitioning
 * expression.  They come out bare, or after the qualifier if there is one.
 */
extern void td_translator_add_columns(TdTranslator *translator, const char *qualifier,
									  List *columns);

extern TdValue td_translate_expr(TdTranslator *translator, const TdExpr *expr);
extern const char *td_translate_condition(TdTranslator *translator, const TdExpr *expr);

/* Converts by Teradata's rules.  The result has exactly the PostgreSQL type of the target. */
extern TdValue td_translate_cast(TdTranslator *translator, TdValue value, const TdType *target,
								 TdCastStyle style, int location);

/* A SELECT whose columns have the names and PostgreSQL types of *columns (TdColumn; optional). */
extern char *td_translate_query(TdTranslator *translator, const TdQuery *query, List **columns);

/*
 * Finds and share-locks a table or view: volatile tables first, then default_schema, then the
 * search path.  Raises 42P01 (3807) or 3F000 (3802), or returns InvalidOid if missing_ok.
 */
extern Oid td_translate_find_relation(TdTranslator *translator, const TdName *name,
									  bool missing_ok);

/* If set, may replace the relation that a name resolved to, or failed to (InvalidOid). */
extern Oid (*td_translate_relation_hook)(const TdName *name, Oid relid);

/* For use in ereport(). */
extern int td_translate_errposition(const TdTranslator *translator, int location);

/* 0A000: "<feature> is not supported". */
extern _Noreturn void td_translate_unsupported(const TdTranslator *translator, int location,
											   const char *feature);

#endif
