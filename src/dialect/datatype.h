/*
 * Teradata's data types with their attributes, and the PostgreSQL types that hold them.
 */
#ifndef TD_DIALECT_DATATYPE_H
#define TD_DIALECT_DATATYPE_H

#include "src/types/intervals.h"

typedef enum TdTypeKind
{
	TD_TYPE_UNKNOWN, /* NULL, an untyped parameter, or attributes without a type */
	TD_TYPE_BOOLEAN, /* a condition, or PostgreSQL's boolean */
	TD_TYPE_BYTEINT,
	TD_TYPE_SMALLINT,
	TD_TYPE_INTEGER,
	TD_TYPE_BIGINT,
	TD_TYPE_DECIMAL,
	TD_TYPE_NUMBER,
	TD_TYPE_FLOAT,
	TD_TYPE_CHAR,
	TD_TYPE_VARCHAR,
	TD_TYPE_CLOB,
	TD_TYPE_BYTE, /* the three byte types are bytea */
	TD_TYPE_VARBYTE,
	TD_TYPE_BLOB,
	TD_TYPE_DATE,
	TD_TYPE_TIME,
	TD_TYPE_TIMESTAMP,
	TD_TYPE_INTERVAL,
	TD_TYPE_PERIOD, /* a range type */
	TD_TYPE_JSON,
	TD_TYPE_XML,
	TD_TYPE_OTHER /* a user's type, or a PostgreSQL type that Teradata lacks */
} TdTypeKind;

typedef enum TdCaseRule
{
	TD_CASE_DEFAULT, /* not written: the session mode decides */
	TD_CASE_BLIND,	 /* NOT CASESPECIFIC */
	TD_CASE_SPECIFIC
} TdCaseRule;

typedef enum TdCharset
{
	TD_CHARSET_DEFAULT,
	TD_CHARSET_LATIN,
	TD_CHARSET_UNICODE,
	TD_CHARSET_GRAPHIC,
	TD_CHARSET_KANJISJIS,
	TD_CHARSET_KANJI1
} TdCharset;

#define TD_MAX_DECIMAL_DIGITS 38
#define TD_MAX_STRING_LENGTH 64000
#define TD_NO_LIMIT (-1)

/* Passed and copied by value; all zeros is TD_TYPE_UNKNOWN without attributes. */
typedef struct TdType
{
	TdTypeKind kind;
	int length;			/* characters or bytes, or TD_NO_LIMIT */
	int precision;		/* digits of DECIMAL, NUMBER (or TD_NO_LIMIT), an interval's first field */
	int scale;			/* digits after the point, also of seconds; NUMBER: or TD_NO_LIMIT */
	bool with_zone;		/* TIME, TIMESTAMP and their periods */
	TdTypeKind element; /* PERIOD: DATE, TIME or TIMESTAMP */
	TdTimeField first;	/* INTERVAL */
	TdTimeField last;
	TdCaseRule case_rule;
	TdCharset charset;
	bool uppercase;
	const char *format; /* NULL: the type's default */
	const char *title;
	const char *schema; /* OTHER, as parsed: its stored name */
	const char *name;
	Oid oid; /* set when the value has this PostgreSQL type, not the one that the kind implies */
} TdType;

static inline bool
td_type_is_integer(const TdType *type)
{
	return type->kind >= TD_TYPE_BYTEINT && type->kind <= TD_TYPE_BIGINT;
}

static inline bool
td_type_is_number(const TdType *type)
{
	return type->kind >= TD_TYPE_BYTEINT && type->kind <= TD_TYPE_FLOAT;
}

static inline bool
td_type_is_string(const TdType *type)
{
	return type->kind >= TD_TYPE_CHAR && type->kind <= TD_TYPE_CLOB;
}

static inline bool
td_type_is_bytes(const TdType *type)
{
	return type->kind >= TD_TYPE_BYTE && type->kind <= TD_TYPE_BLOB;
}

static inline bool
td_type_is_datetime(const TdType *type)
{
	return type->kind >= TD_TYPE_DATE && type->kind <= TD_TYPE_TIMESTAMP;
}

/* A type of that kind with Teradata's default length, precision and scale. */
extern TdType td_type_make(TdTypeKind kind);
extern TdType td_type_decimal(int precision, int scale);
extern TdType td_type_varchar(int length, TdCaseRule case_rule);

/* The type of a period's bounds. */
extern TdType td_type_element(const TdType *period);

/* Whether strings of this type compare exactly; TD_CASE_DEFAULT follows the session mode. */
extern bool td_type_is_case_specific(const TdType *type);

/* The PostgreSQL type, as in a column definition: "numeric(12,2)". */
extern char *td_type_sql(const TdType *type);

/* The same without length, precision or domain; and its OID. */
extern char *td_type_base_sql(const TdType *type);
extern Oid td_type_oid(const TdType *type);

/* Teradata's spelling without attributes, as TYPE() gives it: "DECIMAL(12,2)". */
extern char *td_type_name(const TdType *type);

/* The type's FORMAT: the one it carries, or else the default. */
extern const char *td_type_format(const TdType *type);

/* The nearest Teradata type of a PostgreSQL type. */
extern TdType td_type_from_oid(Oid oid, int32 typmod);

/* A column of a table or view as Teradata sees it. */
typedef struct TdColumnInfo
{
	TdType type;
	const char *written_name; /* NULL: the stored name */
} TdColumnInfo;

/*
 * Adds what only the dictionary knows (FORMAT, TITLE, UPPERCASE, character set, NUMBER, byte
 * lengths, interval precision) to columns[attnum - 1], which td_type_from_oid() has filled.
 */
extern void (*td_type_columns_hook)(Oid relid, TdColumnInfo *columns, int count);

/* One entry per attribute number, dropped ones included.  The caller has locked the relation. */
extern TdColumnInfo *td_type_columns(Oid relid, int *count);

#endif
