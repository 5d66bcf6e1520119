/*
 * Reading a container in place, from the pages of the table's TOAST relation.
 *
 * A page's checksum is verified once each time that it enters a buffer.  Damage raises an error
 * that names the table and the container.
 */
#ifndef TD_STORE_READER_H
#define TD_STORE_READER_H

#include "src/store/directory.h"

typedef struct TdReader TdReader;

/*
 * For scans: a reader in the current context, where its container and columns allocate too.  It
 * holds a few buffer pins, so close it under the same resource owner before resetting that context.
 */
extern TdReader *td_reader_open(Relation rel, TdEntry *entry);
extern void td_reader_close(TdReader *reader);

/*
 * The same, for rows of the given descriptor, and also for a retired container that only other
 * sessions' snapshots keep.  Returns NULL if it turns out that none does any more.
 */
extern TdReader *td_reader_open_as(Relation rel, TdEntry *entry, TupleDesc desc);

/*
 * For look-ups: the backend's own reader of the container, which keeps its parsed headers from one
 * transaction to the next.  Return it before the calling function ends; after an error, do not.
 */
extern TdReader *td_reader_borrow(Relation rel, TdEntry *entry);
extern void td_reader_return(TdReader *reader);

extern TdSource *td_reader_source(TdReader *reader);
extern TdContainer *td_reader_container(TdReader *reader);

#endif
