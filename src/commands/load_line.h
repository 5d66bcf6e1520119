/*
 * Splitting the ordinary lines of COPY's text and CSV formats.  Any other line is left to core.
 */
#ifndef TD_COMMANDS_LOAD_LINE_H
#define TD_COMMANDS_LOAD_LINE_H

#include "src/commands/load_input.h"

typedef struct TdLineField
{
	const char *text; /* NULL for the null string */
	uint32 size;
} TdLineField;

typedef struct TdLine
{
	uint32 size; /* without its ending */
	uint32 size_with_ending;
	bool is_ascii;
	TdLineField *fields;

	int count;
	bool csv;
	bool two_byte_ending;
	bool standard_null; /* \N */
	bool has_forced_nulls;
	char delimiter;
	char quote;	 /* the backslash in text format */
	char escape; /* likewise */
	CopyFromState copy;
} TdLine;

/* Whether lines can be split at all; known once core has read a row. */
extern bool td_line_begin(TdLine *line, CopyFromState copy);

/*
 * Splits the line that starts here, unless it has an escape, a quoted line break, the wrong number
 * of fields, or bytes that are invalid or need conversion.  It must lie in a TdCopyText.
 */
extern bool td_line_split(TdLine *line, const char *start);

#endif
