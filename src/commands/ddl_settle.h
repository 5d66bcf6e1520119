/*
 * Brings a table's rows and delta index into line with its definition, after a command changed it.
 */
#ifndef TD_COMMANDS_DDL_SETTLE_H
#define TD_COMMANDS_DDL_SETTLE_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "src/catalog/map.h"

/* A table as it was before the command. */
typedef struct TdBefore
{
	Oid relid;
	bool was_tdext;
	List *markers;		  /* by which its rows are placed */
	Oid toast;			  /* changes when core rewrites the table */
	int columns;		  /* dropped ones included */
	bool columns_changed; /* so rows that differed may be equal now */
	bool seeks_map;		  /* it is new, or its map was set */
	bool lost_definition; /* something else than tdext dropped the constraint */
} TdBefore;

/* Notes the state of a table, in the current context. */
extern TdBefore *td_settle_note(Relation rel);

/*
 * Checks the table's definition, rewrites it if its rows belong elsewhere, and checks them for
 * duplicates if there can be new ones.  The table may be gone, or no longer use tdext.  Takes
 * AccessExclusiveLock.  Afterwards *before describes the new state.
 */
extern void td_settle_table(TdBefore *before);

/*
 * Places every row anew, on another map unless that is NULL.  The caller holds AccessExclusiveLock
 * but has the table closed.
 */
extern void td_settle_rewrite(Oid relid, const TdMap *destination);

#endif
