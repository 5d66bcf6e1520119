/*
 * Moving a table to another map while it is in use, and dropping what it has left behind.
 */
#ifndef TD_COMMANDS_MOVE_H
#define TD_COMMANDS_MOVE_H

#include "nodes/parsenodes.h"

/*
 * Is this an ALTER TABLE that only sets or resets the map of a table that can move so?  If it is,
 * this checks the user's right and moves the table.
 */
extern bool td_move_alter(AlterTableStmt *statement);

/* Moves a tdext table, unless it is gone.  The colocation name may be NULL. */
extern void td_move_table(Oid relid, const char *map, const char *colocation);

/* Forgets the moves of a table that is being dropped, and drops its retired storage. */
extern void td_move_forget_table(Oid relid);

/* The OIDs of the tables with retired storage that no snapshot sees; the second drops that. */
extern List *td_move_tables_to_sweep(void);
extern void td_move_sweep(Oid relid);

#endif
