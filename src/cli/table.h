/*
 * What a loader needs to know about a table.
 */
#ifndef TD_CLI_TABLE_H
#define TD_CLI_TABLE_H

#include "src/cli/text.h"

/* The types whose values td_screen_value() can judge. */
typedef enum TdColumnKind
{
	TD_COLUMN_OTHER,
	TD_COLUMN_INTEGER,
	TD_COLUMN_DECIMAL,
	TD_COLUMN_FLOAT,
	TD_COLUMN_DATE,
	TD_COLUMN_TIME,
	TD_COLUMN_TIMESTAMP,
	TD_COLUMN_STRING
} TdColumnKind;

typedef struct TdColumn
{
	const char *name;
	TdColumnKind kind;
	int64_t limit; /* the highest integer, the digits before a point, or a string's characters */
	int scale;	   /* digits after a point */
	bool not_null;
	bool generated;
	bool in_primary_index;
	bool in_other_key; /* a unique or exclusion index that spans values of the primary index */

	/* Only in a Teradata session. */
	const char *type;	/* as Teradata spells it */
	const char *format; /* or NULL */
	bool uppercase;
} TdColumn;

typedef struct TdTable
{
	const char *oid;
	const char *name;
	const char *qualified; /* for PostgreSQL's dialect */
	bool is_plain;		   /* a table that COPY treats as INSERT does: no view, rule or policy */
	bool has_triggers;	   /* of its own, not those of foreign keys */
	const char *parents;   /* the oids that its foreign keys refer to, each between commas */
	bool has_checks;
	bool has_other_keys; /* see in_other_key */
	bool is_set;
	bool has_primary_index;
	bool has_unique_primary_index;
	TdColumn *columns;
	int count;
} TdTable;

/* By its name in PostgreSQL's dialect, or in Teradata's; in the pool. */
extern TdTable *td_table_find(const char *name);
extern TdTable *td_table_find_teradata(const char *name);

/* The oid of a table named in Teradata's dialect, or NULL.  Call outside a transaction. */
extern const char *td_table_oid(const char *name);

/* A column by its name, in any case and perhaps in quotes; NULL if there is none. */
extern const TdColumn *td_table_column(const TdTable *table, const char *name);

#endif
