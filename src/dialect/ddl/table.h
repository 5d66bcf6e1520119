/*
 * A table as Teradata's DDL defines it, and the parts that CREATE TABLE and ALTER TABLE share.
 */
#ifndef TD_DIALECT_DDL_TABLE_H
#define TD_DIALECT_DDL_TABLE_H

#include "nodes/parsenodes.h"

#include "src/dialect/ddl/lookup.h"
#include "src/dialect/ddl/notes.h"
#include "src/dialect/ddl/template.h"

typedef enum TdChoice
{
	TD_UNSTATED,
	TD_NO,
	TD_YES
} TdChoice;

typedef struct TdIdentity
{
	bool always;
	bool cycle;
	int64 start;
	int64 increment;
	int64 minimum; /* both are narrowed to the column's type */
	int64 maximum;
} TdIdentity;

typedef struct TdColumnDef
{
	const char *name;
	const char *written_name;
	int location;
	TdType type; /* TD_TYPE_UNKNOWN where only attributes are given */
	TdChoice nullable;
	TdChoice has_default; /* TD_YES without a value is WITH DEFAULT */
	TdFragment default_value;
	TdIdentity *identity;
	const char *compress; /* the phrase as written; "" for NO COMPRESS */
	const char *storage;  /* INLINE LENGTH and STORAGE FORMAT as written */
} TdColumnDef;

typedef enum TdIndexRole
{
	TD_ROLE_INDEX,
	TD_ROLE_PRIMARY_KEY,
	TD_ROLE_UNIQUE_CONSTRAINT
} TdIndexRole;

typedef struct TdIndexDef
{
	TdIndexRole role;
	const char *name; /* or NULL */
	int location;
	bool unique;
	bool all;
	List *columns;	   /* char * */
	const char *order; /* NULL, "VALUES" or "HASH" */
	const char *order_column;
} TdIndexDef;

typedef struct TdCheckDef
{
	const char *name; /* or NULL */
	TdFragment condition;
} TdCheckDef;

typedef enum TdEnforcement
{
	TD_ENFORCE_ROWS,
	TD_ENFORCE_BATCH, /* WITH CHECK OPTION */
	TD_ENFORCE_NEVER  /* WITH NO CHECK OPTION */
} TdEnforcement;

typedef struct TdReferenceDef
{
	const char *name; /* or NULL */
	List *columns;
	TdName parent;
	List *parent_columns; /* NIL: its primary key */
	TdEnforcement enforcement;
} TdReferenceDef;

typedef struct TdConstraints
{
	List *indexes;	  /* TdIndexDef */
	List *checks;	  /* TdCheckDef */
	List *references; /* TdReferenceDef */
} TdConstraints;

/* One level of PARTITION BY. */
typedef struct TdLevelDef
{
	const char *columnar; /* a COLUMN level, as the option partition_by spells it; else NULL */
	bool has_groups;
	TdFragment number;
	TdFragment test; /* RANGE_N */
	int64 add;		 /* or -1 */
} TdLevelDef;

typedef enum TdPrimaryKind
{
	TD_PRIMARY_UNSTATED,
	TD_PRIMARY_NONE,
	TD_PRIMARY_INDEX,
	TD_PRIMARY_AMP
} TdPrimaryKind;

/* The options after a table's name. */
typedef struct TdTableOptions
{
	TdNote *stored;	  /* options of the access method */
	TdNote *recorded; /* phrases without effect, as SHOW TABLE prints them */
} TdTableOptions;

typedef enum TdLifetime
{
	TD_LIFETIME_PERMANENT,
	TD_LIFETIME_VOLATILE,
	TD_LIFETIME_GLOBAL_TEMPORARY
} TdLifetime;

typedef struct TdTableDef
{
	TdCommand command;
	TdName name;
	bool if_not_exists;
	TdChoice multiset;
	TdLifetime lifetime;
	bool preserve_rows;
	TdTableOptions options;
	List *columns; /* TdColumnDef */
	List *groups;  /* char *: column partitions in the column list */
	TdConstraints constraints;
	TdPrimaryKind primary_kind;
	TdIndexDef primary;
	List *levels;	 /* TdLevelDef */
	bool has_layout; /* a clause about indexes or partitioning was given */

	/* CREATE TABLE AS */
	TdName source;
	TdQuery *query;
	bool with_data;
	bool with_statistics;
} TdTableDef;

/* column_parse.c.  Constraints written with the column are added to the list. */
extern TdColumnDef *td_column_parse(TdParser *parser, TdConstraints *constraints);
extern bool td_column_at_constraint(const TdParser *parser);
extern void td_column_parse_constraint(TdParser *parser, TdConstraints *constraints);

/* column.c */
extern void td_column_init(void);
extern char *td_column_default_sql(TdTranslator *translator, const TdColumnDef *column);
extern char *td_column_sql(TdTranslator *translator, const TdColumnDef *column);

/* Gives an existing column the identity that its type cannot take in td_column_sql(). */
extern void td_column_add_sequence(TdScript *script, const char *schema, const char *table,
								   const TdColumnDef *column);
extern void td_column_note_type(TdNote *note, const TdType *type);
extern void td_column_note(TdNote *note, const TdColumnDef *column);

/* A type with its attributes, as SHOW TABLE prints it. */
extern char *td_column_type_text(const TdType *type);

/* The live columns of a relation that the caller has locked (TdColumn). */
extern List *td_column_list(Oid relid);

/* A translator in which expressions may name these columns. */
extern TdTranslator *td_column_scope(const TdTranslator *translator, List *columns);

/* table_options.c */
extern TdTableOptions td_table_options_create(void);
extern bool td_table_parse_option(TdParser *parser, TdTableOptions *options);
extern char *td_table_options_sql(const TdNote *stored);

/* table_parse.c.  The caller has taken CREATE or CT. */
extern TdStatement *td_table_parse_create(TdParser *parser, bool abbreviated);

/* Takes one clause that may follow the column list, or returns false. */
extern bool td_table_parse_layout(TdParser *parser, TdTableDef *table);

/* table_create.c */
extern void td_table_create(const void *command, TdScript *script);

/* Sets the options that place rows by this primary index. */
extern void td_table_set_primary(TdNote *stored, TdPrimaryKind kind, const TdIndexDef *index);

/* The start of the statement, up to the list of columns, and what follows that list. */
extern char *td_table_create_head(const TdTableDef *table, const char *schema);
extern char *td_table_create_tail(const TdTableDef *table, const TdNote *stored);

/* table_copy.c: CREATE TABLE AS a table. */
extern void td_table_copy(TdScript *script, const TdTableDef *table, const char *schema);

/* An empty table like the source, which the caller has locked. */
extern void td_table_copy_definition(TdScript *script, const TdTableDef *table, const char *schema,
									 const TdObject *source);

/* table_layout.c: ALTER TABLE ... MODIFY, TO CURRENT and REVALIDATE. */
typedef struct TdLayoutChange TdLayoutChange;
extern TdLayoutChange *td_layout_parse(TdParser *parser);
extern bool td_layout_is_plain(const TdLayoutChange *change);
extern void td_layout_apply(TdScript *script, const TdObject *table, const TdLayoutChange *change);

/* table_alter.c.  The caller has taken ALTER TABLE. */
extern TdStatement *td_table_parse_alter(TdParser *parser);

/* Forgets recorded text that an ALTER TABLE in PostgreSQL's spelling has overtaken. */
extern void td_table_after_alter(const AlterTableStmt *statement);

/* partitioning.c */
extern List *td_partitioning_parse(TdParser *parser);
extern char *td_partitioning_group(TdParser *parser, const char *format, List *columns);
extern char *td_partitioning_sql(TdTranslator *scope, List *levels, List *groups);
extern char *td_partitioning_ranges_sql(TdTranslator *scope, const TdType *test, List *ranges,
										TdUnmatched unmatched);
extern void td_partitioning_record(Oid relid, List *levels);

/* index.c */
extern TdIndexDef *td_index_parse(TdParser *parser, bool unique);
extern TdStatement *td_index_parse_create(TdParser *parser);
extern TdStatement *td_index_parse_drop(TdParser *parser);
extern void td_index_create(TdScript *script, const char *schema, const char *table,
							const TdIndexDef *index);

/* Drops the index with that name or else those columns; false if there is none. */
extern bool td_index_drop(TdScript *script, const TdObject *table, const TdIndexDef *wanted);
extern List *td_index_list(Oid relid);

/* constraint.c.  The scope holds the table's columns. */
extern void td_constraint_add_all(TdScript *script, TdTranslator *scope, const char *schema,
								  const char *table, const TdConstraints *constraints);
extern void td_constraint_drop_all(TdScript *script, const TdObject *table,
								   const TdConstraints *constraints);
extern void td_constraint_drop_named(TdScript *script, const TdObject *table, const char *name,
									 int location);

/* The table that a running script has just made or changed; InvalidOid when only showing. */
extern Oid td_table_oid(const TdScript *script, const char *schema, const char *table);

/* temporary.c */
extern void td_temporary_init(void);
extern bool td_temporary_is_template(Oid relid);

/* Makes the table a global temporary table's template, which takes no rows. */
extern void td_temporary_seal(TdScript *script, const char *table);
extern void td_temporary_unseal(TdScript *script, const char *table);

/* td_translate_query() for a stored definition, which must not read a session's own tables. */
extern char *td_temporary_translate_stored(TdTranslator *translator, const TdQuery *query,
										   List **columns);

/* This session's instance of a template, or InvalidOid if it has none yet. */
extern Oid td_temporary_instance(Oid template_id);
extern void td_temporary_drop_instance(TdScript *script, const TdObject *template);

/* Raises 5337 if this session has an instance. */
extern void td_temporary_refuse_in_use(const TdScript *script, const TdObject *template);

#endif
