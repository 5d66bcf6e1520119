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

/* Logs the rows of a container that has been written, and keeps their index entries for the end. */
extern void td_load_index_container(TdLoadIndexer *indexer, const TdContainerImage *image,
									uint32 id);

/*
 * Inserts the entries in the order of their tags, checking unique and exclusion constraints.  If
 * current_tag is given, it follows the row in hand for the sake of errors, and is 0 afterwards.
 */
extern void td_load_index_finish(TdLoadIndexer *indexer, uint64 *current_tag);

/*
 * All of that, for the rows that are left in containers whose ids are listed as OIDs.  The entries
 * go in the order of the rows, or by_key in that of the first B-tree.
 */
extern void td_load_index_remainders(ResultRelInfo *result, EState *estate, const List *containers,
									 bool by_key);

#endif
