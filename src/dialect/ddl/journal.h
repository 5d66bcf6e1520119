/*
 * Teradata's spelling of permanent journals.  The work is done by the functions in the schema
 * tdext.
 */
#ifndef TD_DIALECT_DDL_JOURNAL_H
#define TD_DIALECT_DDL_JOURNAL_H

#include "src/dialect/ddl/database.h"

/* CHECKPOINT of a journal; NULL for any other statement, PostgreSQL's CHECKPOINT among them. */
extern TdStatement *td_journal_parse_checkpoint(TdParser *parser);

/* Applies the journal options of CREATE or MODIFY to a database whose note has the others. */
extern void td_journal_apply_options(TdScript *script, const char *database,
									 const TdDatabaseOptions *options);

/* Drops the database's own journal, if it has one.  That fails while a table uses it. */
extern void td_journal_drop_own(TdScript *script, Oid schema);

#endif
