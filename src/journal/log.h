/*
 * Change logs: what the current transaction has done to the rows of one table, by value.
 *
 * A log lasts until the transaction ends.  Rolling back to a savepoint removes what was added
 * since, and gives back what was taken since.  All logs together keep a few megabytes in memory,
 * and the rest in a temporary file.
 */
#ifndef TD_JOURNAL_LOG_H
#define TD_JOURNAL_LOG_H

#include "src/journal/batch.h"

typedef struct TdChangeLog TdChangeLog;

/* Each reader of a log goes through all of it at its own pace. */
typedef enum TdLogReader
{
	TD_LOG_FLUSH, /* journals and publications */
	TD_LOG_FALLBACK,
	TD_LOG_READERS
} TdLogReader;

extern void td_log_init(void);
extern TdChangeLog *td_log_create(void);

/*
 * The shape must last until the transaction ends.  An entry belongs to the (sub)transaction of the
 * given nesting level, which may be an outer one if the log has not been used since it was current.
 */
extern void td_log_add_row(TdChangeLog *log, const TdShape *shape, const TdRowChange *change,
						   int level);
extern void td_log_add_container(TdChangeLog *log, const TdShape *shape, const TdRowChange *change,
								 const TdPackedRows *packed, int level);

/* Whether TD_LOG_FLUSH is to pass over the entries that are added from now on.  At first not. */
extern void td_log_set_fallback_only(TdChangeLog *log, bool fallback_only);

extern bool td_log_has_more(const TdChangeLog *log, TdLogReader reader);

/* The reader's next raw batch, in the current context; NULL if there is none. */
extern bytea *td_log_take(TdChangeLog *log, TdLogReader reader);

#endif
