/*
 * Permanent journals in DDL: how a table comes by its journal, and what the journal learns of it.
 */
#ifndef TD_COMMANDS_JOURNAL_H
#define TD_COMMANDS_JOURNAL_H

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

/* Installs the utility hook.  Call it after the hooks that change definitions. */
extern void td_journal_commands_init(void);

/*
 * Adds the database's journals and map to tdext's options of a table that is about to be created.
 * The access method may be NULL, and `elements` are those of a CREATE TABLE.
 */
extern List *td_journal_inherit(List *options, const RangeVar *table, const char *access_method,
								const List *elements);

/* Gives a new table its journal and its key, if it wants them, before it gets any row. */
extern void td_journal_define(Oid relid);

/* The same after a command on any table, which had these markers; notes what no roll may cross. */
extern void td_journal_settle(Relation rel, const List *old_markers, bool columns_changed);

/* Gives a table that the user owns TD_JOURNAL_POLICY, which it lacks. */
extern void td_journal_create_policy(Relation rel);

/* Turns off the journaling of a table that has lost TD_JOURNAL_POLICY. */
extern void td_journal_policy_dropped(Oid relid);

#endif
