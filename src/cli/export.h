/*
 * Writing a query's rows to a file as records.
 */
#ifndef TD_CLI_EXPORT_H
#define TD_CLI_EXPORT_H

#include <libpq-fe.h>

#include "src/cli/record.h"

typedef struct TdExport
{
	FILE *file;
	TdText path;
	TdRecordFormat format;
	TdText record;
} TdExport;

extern void td_export_open(TdExport *export, const char *path, bool append);

/* Fails if anything could not be written.  Does nothing if no file is open. */
extern void td_export_close(TdExport *export);
extern void td_export_flush(TdExport *export);

/* Asks for the columns of a statement's result; fails as the statement itself would. */
extern PGresult *td_export_describe(const char *statement);

/* Takes over a good description, and returns its fields; NULL if it is not of a SELECT. */
extern TdLayout *td_export_layout(PGresult *result, const TdRecordFormat *format);

/* Writes the rows that a result holds; without a file, shows them in hexadecimal. */
extern void td_export_rows(TdExport *export, const TdLayout *layout, const PGresult *rows);

#endif
