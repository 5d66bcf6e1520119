/*
 * Which upkeep a table needs.  These only read; the caller has a lock and an active snapshot.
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

/* The containers to merge next, if any. */
extern TdEntryList td_policy_merge(Relation rel);

/* A container whose rewriting would let VACUUM shorten the file, or NULL. */
extern TdEntry *td_policy_relocation(Relation rel);

extern bool td_policy_should_vacuum(Relation rel);

/* The delta's hash index if it is far larger than the delta, or InvalidOid. */
extern Oid td_policy_bloated_delta_index(Relation rel);

/* Likewise the index of a small TOAST relation, which the marks of moved rows have inflated. */
extern Oid td_policy_bloated_toast_index(Relation toast);

#endif
