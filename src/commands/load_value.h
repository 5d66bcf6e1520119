/*
 * Reading the usual spellings of common types straight into the fields of a record.
 */
#ifndef TD_COMMANDS_LOAD_VALUE_H
#define TD_COMMANDS_LOAD_VALUE_H

#include "catalog/pg_attribute.h"

#include "src/codec/record.h"
#include "src/commands/load_line.h"

typedef enum TdValueSyntax
{
	TD_SYNTAX_OTHER,
	TD_SYNTAX_BOOLEAN,
	TD_SYNTAX_INTEGER,
	TD_SYNTAX_DECIMAL,
	TD_SYNTAX_DATE,
	TD_SYNTAX_TIMESTAMP,
	TD_SYNTAX_TIMESTAMPTZ,
	TD_SYNTAX_TEXT,
	TD_SYNTAX_PADDED_TEXT
} TdValueSyntax;

typedef struct TdValueReader
{
	TdValueSyntax syntax;
	int scale;	   /* of a decimal, or -1 for any; of a timestamp's seconds */
	int64 maximum; /* of an integer, of a decimal's magnitude, or of a string's length */
} TdValueReader;

extern TdValueReader td_value_reader(const FormData_pg_attribute *attribute);

/* How much a field may take beyond the size of its text. */
static inline Size
td_value_extra_size(const TdValueReader *reader)
{
	return TD_FIELD_MAX_HEADER + (reader->syntax == TD_SYNTAX_PADDED_TEXT ? reader->maximum : 0);
}

/*
 * Writes what the type's input function would make of a field that is not NULL, and returns its
 * end.  Returns NULL for a spelling that it does not know, valid or not.  The text lies in a
 * TdCopyText, and TD_SOURCE_SLACK bytes past the end may be overwritten.
 */
extern uint8 *td_value_read(const TdValueReader *reader, TdLineField field, bool is_ascii,
							uint8 *out);

#endif
