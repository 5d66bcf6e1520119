/*
 * Writing many rows of a table whose only row triggers are those of foreign keys.
 *
 * Core checks a foreign key for each row, by its TID.  A load leaves to core the first row with
 * each value of a key, and the check and lock for that row stand for all others with the value.
 */
#ifndef TD_WRITE_LOAD_REFERENCE_H
#define TD_WRITE_LOAD_REFERENCE_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

/*
 * Whether all row triggers for the event, a TRIGGER_TYPE_*, enforce foreign keys, and none of them
 * checks the table's own rows later than the end of the statement or through a cast.  If so, sets
 * *keys to a list with the attribute numbers of each, as a Bitmapset.
 */
extern bool td_reference_keys(Relation rel, int event, List **keys);

typedef struct TdReferences TdReferences;

/* In the current context; NULL if the table has no foreign key that an insertion must satisfy. */
extern TdReferences *td_reference_begin(Relation rel);

/*
 * Whether core must check this row; call the second once that is sure to happen.  Both leak in the
 * current context.
 */
extern bool td_reference_is_new(const TdReferences *references, TupleTableSlot *row);
extern void td_reference_note(TdReferences *references, TupleTableSlot *row);

#endif
