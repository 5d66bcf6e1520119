/*
 * Turns rows in any order into a run: container images sorted by (partition, row hash).
 * The loader, the packer and rewrites share it.  It spills to temporary files when it must.
 */
#ifndef TD_STORE_CONTAINER_BUILDER_H
#define TD_STORE_CONTAINER_BUILDER_H

#include "utils/relcache.h"

#include "src/store/container.h"

/* A row whose values, detoasted, are larger than this stays in the delta. */
#define TD_BUILDER_MAX_ROW_SIZE (1000 * 1024 * 1024)

typedef struct TdContainerImage
{
	TdContainerSummary summary;
	const uint8 *data;	/* summary.size bytes */
	const uint64 *tags; /* for each row, what td_builder_add() was given */
	bool starts_run;	/* a very large input makes several runs */
} TdContainerImage;

/* Receives the images in order.  The image and the current context are reset afterwards. */
typedef void (*TdImageCallback)(const TdContainerImage *image, void *arg);

typedef struct TdBuilder TdBuilder;

/*
 * Starts a builder in a child of the current context, for rows of the relation's descriptor.
 * The placement and layout are those of the relation: for a rewrite, pass the one whose
 * constraints hold the definition.  The callback may run inside both calls below.
 */
extern TdBuilder *td_builder_begin(Relation rel, TdImageCallback callback, void *arg);

/*
 * Copies a row, detoasting it, or returns false if it is too large for a container.  Raises an
 * error if it fits no partition.  Rows of equal partition and hash are ordered by their tags, so
 * in a table without a primary index ascending tags keep the order of arrival.
 */
extern bool td_builder_add(TdBuilder *builder, const Datum *values, const bool *isnull, uint64 tag);

/* Hands over the remaining images and frees the builder.  After an error, abort cleans up. */
extern void td_builder_finish(TdBuilder *builder);

#endif
