/*
 * Turns rows in any order into a run: container images sorted by (partition, row hash).
 * The loader, the packer and rewrites share it.  It spills to temporary files when it must.
 */
#ifndef TD_STORE_CONTAINER_BUILDER_H
#define TD_STORE_CONTAINER_BUILDER_H

#include "utils/relcache.h"

#include "src/store/container_layout.h"

typedef struct TdBuilder TdBuilder;

/*
 * Starts a builder in a child of the current context, for rows of the relation's descriptor.
 * The placement and layout are those of the relation: for a rewrite, pass the one whose
 * constraints hold the definition.  The callback may run inside both calls below.
 */
extern TdBuilder *td_builder_begin(Relation rel, TdImageCallback callback, void *arg);

/*
 * Copies a row, detoasting it, or returns false if it is too large for a container.  Raises an
 * error if it fits no partition.  Rows of equal partition and hash keep their order of arrival.
 */
extern bool td_builder_add(TdBuilder *builder, const Datum *values, const bool *isnull, uint64 tag);

/* Hands over the remaining images and frees the builder.  After an error, abort cleans up. */
extern void td_builder_finish(TdBuilder *builder);

#endif
