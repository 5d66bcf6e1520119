/*
 * Copying a table into new storage while it is read and written.  README.md says why that is right.
 */
#ifndef TD_DISPATCH_MOVE_MOVE_H
#define TD_DISPATCH_MOVE_MOVE_H

#include "datatype/timestamp.h"

#include "src/catalog/placement.h"

typedef struct TdDealt
{
	uint64 rows;
	uint64 travelled; /* those that have left their slice */
} TdDealt;

typedef struct TdMoved
{
	TdDealt dealt;		 /* in the first copy */
	uint64 changes;		 /* applied afterwards */
	TimestampTz held_at; /* since when writers wait */
} TdMoved;

/* Defines the setting and registers the services; called once, when the library is loaded. */
extern void td_movecopy_init(void);

/*
 * Fills the new storage, as for td_courier_begin(), and returns when it equals the old one and the
 * table is locked against writers; if one of the two is local, against readers too.  The caller
 * holds ShareUpdateExclusiveLock, and has not written to the table in this transaction.
 */
extern TdMoved td_movecopy_run(Relation rel, TdPlacement to, Relation transient);

#endif
