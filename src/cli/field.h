/*
 * The data types of record fields, and their values as bytes in a file and as text for the server.
 */
#ifndef TD_CLI_FIELD_H
#define TD_CLI_FIELD_H

#include "src/cli/words.h"

typedef enum TdFieldKind
{
	TD_FIELD_CHAR,
	TD_FIELD_VARCHAR,
	TD_FIELD_BYTE,
	TD_FIELD_VARBYTE,
	TD_FIELD_INTEGER,
	TD_FIELD_DECIMAL,
	TD_FIELD_FLOAT,
	TD_FIELD_DATE,
	TD_FIELD_TIME /* times and timestamps, which files hold as characters */
} TdFieldKind;

typedef struct TdFieldType
{
	TdFieldKind kind;
	int size; /* bytes; of a varying type, the most that follow its length */
	int precision;
	int scale;
	const char *sql;
} TdFieldType;

/* A value as the server reads and writes it; not terminated.  `text` is NULL for a NULL. */
typedef struct TdValue
{
	const char *text;
	size_t length;
} TdValue;

#define TD_FIELD_MAX_SIZE 65535

/* The most that td_field_decode() writes. */
#define TD_FIELD_TEXT_SIZE(type) (2 * (size_t) (type)->size + 48)

extern TdFieldType td_field_parse_type(TdWords *words);
extern bool td_field_is_varying(const TdFieldType *type);
extern bool td_field_is_text(const TdFieldType *type);

/* Does this day exist, in the years 1 to 9999? */
extern bool td_field_is_date(int year, int month, int day);

/* Converts a field's bytes, using `room` if it must.  False if they are not a value of the type. */
extern bool td_field_decode(const TdFieldType *type, const char *bytes, size_t length, char *room,
							TdValue *value);

/* Appends a value's bytes, with its length if the type varies.  A NULL is zeros or blanks. */
extern void td_field_encode(const TdFieldType *type, TdValue value, TdText *out);

#endif
