/*
 * Which rows upkeep should move.  These only read; the caller has a lock and an active snapshot.
 */
#ifndef TD_WRITE_UPKEEP_POLICY_H
#define TD_WRITE_UPKEEP_POLICY_H

#include "src/store/directory.h"

typedef enum TdRepair
{
	TD_REPAIR_NONE,
	TD_REPAIR_FOLD,	  /* its marks */
	TD_REPAIR_REWRITE /* without its deleted rows */
} TdRepair;

extern bool td_policy_should_pack(Relation rel);
extern TdRepair td_policy_repair(Relation rel, TdEntry *entry);

/* The containers to merge next, if any; they have at most max_rows rows. */
extern TdEntryList td_policy_merge(Relation rel, uint64 max_rows);

#endif
