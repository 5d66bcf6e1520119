/*
 * The part of erase.h that works on a table's own storage.
 */
#ifndef TD_JOURNAL_ERASE_LOCAL_H
#define TD_JOURNAL_ERASE_LOCAL_H

#include "src/journal/erase.h"

extern bytea *td_erase_local(Relation rel, const TdShape *shape, const bytea *batch,
							 TdChangesOrigin origin, CommandId cid);

#endif
