/*
 * Which space upkeep can give back.  These only read; the caller has a lock and an active snapshot.
 */
#ifndef TD_WRITE_UPKEEP_SPACE_H
#define TD_WRITE_UPKEEP_SPACE_H

#include "src/store/directory.h"

/* Less waste than this many blocks is not worth a step. */
#define TD_SPACE_MIN_WASTE 8

/*
 * A container whose rewriting would let VACUUM shorten the file, or NULL.  *in_own_way says that it
 * fits at the front only once its own blocks there are free.
 */
extern TdEntry *td_space_relocation(Relation rel, bool *in_own_way);

extern bool td_space_should_vacuum(Relation rel);

/* The delta's hash index if it is far larger than the delta, or InvalidOid. */
extern Oid td_space_bloated_delta_index(Relation rel);

/* Likewise the index of a small TOAST relation, which the marks of moved rows have inflated. */
extern Oid td_space_bloated_toast_index(Relation toast);

#endif
