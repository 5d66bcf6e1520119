/*
 * Getting the definitions of objects from pg_dump.
 */
#ifndef TD_CLI_ARC_DUMP_H
#define TD_CLI_ARC_DUMP_H

#include "src/cli/arc/contents.h"

#define TD_DUMP_LOCK_SECONDS 5

/*
 * Adds the definitions of the chosen objects and of all but the tables beside them, as the
 * session's snapshot sees them.  Returns false if pg_dump has waited in vain for a lock: the
 * session that asks for the table before it may be waiting for ours.
 */
extern bool td_dump_definitions(TdContents *contents);

#endif
