/*
 * The statements of a load script: taking them apart, and binding their :field references.  A
 * field's value never becomes SQL text; it is a parameter, or a column of the staging table.
 */
#ifndef TD_CLI_DML_H
#define TD_CLI_DML_H

#include <libpq-fe.h>

#include "src/cli/record.h"
#include "src/cli/table.h"

typedef enum TdDmlKind
{
	TD_DML_INSERT,
	TD_DML_UPDATE,
	TD_DML_DELETE
} TdDmlKind;

typedef struct TdAssignment
{
	const TdColumn *column;
	const char *value;
} TdAssignment;

typedef struct TdDml
{
	TdDmlKind kind;
	const char *text; /* without its semicolon */
	const char *table_name;

	/* The rest is set by td_dml_analyze(). */
	bool is_simple;		  /* it has the parts below and no others */
	const char *set;	  /* UPDATE's assignments */
	const char *where;	  /* UPDATE's or DELETE's condition */
	TdAssignment *values; /* what INSERT stores, or the primary index that `where` fixes */
	int value_count;
} TdDml;

/* Finds the kind and the table. */
extern TdDml *td_dml_parse(const char *text);

/* A copy with its parts, and with `text` in a form that the server takes. */
extern TdDml *td_dml_analyze(const TdDml *parsed, const TdTable *table, const TdLayout *layout);

/* "a, b" from the columns, and from the values. */
extern char *td_dml_columns(const TdDml *dml);
extern char *td_dml_values(const TdDml *dml);

/* An expression converted to a column's type, as storing it there would. */
extern char *td_dml_converted(const TdAssignment *assignment);

typedef enum TdBinding
{
	TD_BIND_PARAMETERS, /* field i is $(i+1) */
	TD_BIND_STAGE		/* field i is the column tdext_f(i) */
} TdBinding;

/* SQL with each :field replaced; in a script's condition, names of fields need no colon. */
extern char *td_dml_bind(const char *sql, const TdLayout *layout, TdBinding binding);
extern char *td_dml_bind_condition(const char *sql, const TdLayout *layout, TdBinding binding);

/* Prepares SQL with every field as a parameter; returns the result, and the statement's name. */
extern PGresult *td_dml_prepare(const char *bound_sql, const TdLayout *layout, const char **name);

/* Sends a prepared statement with a record's values; the second returns its result, good or bad. */
extern void td_dml_send(const char *name, const TdLayout *layout, const TdValue *values);
extern PGresult *td_dml_execute(const char *name, const TdLayout *layout, const TdValue *values);

#endif
