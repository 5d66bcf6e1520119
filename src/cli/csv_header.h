/*
 * Working out from a CSV file's first lines how it is laid out.
 */
#ifndef TD_CLI_CSV_HEADER_H
#define TD_CLI_CSV_HEADER_H

#include "src/cli/record.h"
#include "src/cli/table.h"

typedef struct TdCsvShape
{
	TdRecordFormat format;
	int64_t header_line;	  /* records up to this number are not data; 0 if there is no header */
	const TdColumn **columns; /* for each field; NULL for one that has no name */
	int count;
} TdCsvShape;

/* `delimiter` may be NULL.  Fails, naming the cause, if the file does not fit the table. */
extern TdCsvShape td_csv_find_shape(const char *path, const char *delimiter, const TdTable *table);

#endif
