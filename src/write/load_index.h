/*
 * Index entries and logical decoding for the rows of loaded containers.
 */
#ifndef TD_WRITE_LOAD_INDEX_H
#define TD_WRITE_LOAD_INDEX_H

#include "nodes/execnodes.h"

#include "src/store/container_encode.h"

typedef struct TdLoadIndexer TdLoadIndexer;

/* Opens the indexes unless they are open.  Returns NULL if there will be nothing to do. */
extern TdLoadIndexer *td_load_index_begin(ResultRelInfo *result, EState *estate);

/*
 * Indexes a container that has been written, and checks the constraints that its indexes enforce.
 * Keeps *current_tag, if given, at the tag of the row in hand, and leaves it 0.
 */
extern void td_load_index_container(TdLoadIndexer *indexer, const TdContainerImage *image,
									uint32 id, uint64 *current_tag);

/* The same for the rows that are left in a container after its duplicates were dropped. */
extern void td_load_index_remainder(TdLoadIndexer *indexer, uint32 id);

#endif
