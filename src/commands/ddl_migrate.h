/*
 * Gives a table new ranges while touching as few of its rows as possible.
 */
#ifndef TD_COMMANDS_DDL_MIGRATE_H
#define TD_COMMANDS_DDL_MIGRATE_H

#include "nodes/pg_list.h"

/* What becomes of the rows that fit no partition any more; with neither, they are an error. */
typedef struct TdOrphanRule
{
	bool deletes;
	Oid save_table;
} TdOrphanRule;

/*
 * Stores markers that differ from the table's only in the bounds and numbering of its levels, and
 * returns how many rows left the table.  The caller holds AccessExclusiveLock but has it closed.
 */
extern uint64 td_migrate_table(Oid relid, List *markers, TdOrphanRule rule);

/* Registers the service that does it for a shard. */
extern void td_migrate_init(void);

#endif
