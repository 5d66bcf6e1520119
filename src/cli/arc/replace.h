/*
 * Dropping the objects that a restore replaces, while what refers to them from outside survives.
 */
#ifndef TD_CLI_ARC_REPLACE_H
#define TD_CLI_ARC_REPLACE_H

#include <libpq-fe.h>

#include "src/cli/arc/objects.h"

typedef struct TdReplacement TdReplacement;

/*
 * Drops the server's chosen objects, and suspends the triggers of the tables that are marked as
 * needed, which get rows in place.  Fails if a table or view cannot be dropped; any other object
 * that something still depends on stays.
 */
extern TdReplacement *td_replace_begin(const TdObjects *present);

/* Once the new tables exist, before they get rows: tells their subscribers that they are empty. */
extern void td_replace_publish(const TdReplacement *replacement);

/* Brings back the views, foreign keys and triggers. */
extern void td_replace_end(const TdReplacement *replacement);

/* Runs SQL under a savepoint.  Returns NULL, or the cause of an error with one of these SQLSTATEs.
 */
extern const char *td_replace_try(const char *sql, const char *states);

/* Runs an ADD of a foreign key.  If rows break it, it is added as not valid, with a warning. */
extern void td_replace_add_foreign_key(const char *sql);

#endif
