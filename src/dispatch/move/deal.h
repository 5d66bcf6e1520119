/*
 * Dealing out the rows of one source to the copies of their new slices.
 */
#ifndef TD_DISPATCH_MOVE_DEAL_H
#define TD_DISPATCH_MOVE_DEAL_H

#include "src/catalog/layout.h"
#include "src/bynet/stream.h"
#include "src/dispatch/move/diff.h"
#include "src/dispatch/move/move.h"

/* Also a wire format.  A row without a primary index has the cell of its image's hash. */
typedef struct TdDeal
{
	uint8 owners[TD_LAYOUT_CELLS];
	uint8 nodes[TD_MAX_NODES + 1][2]; /* by slice; 0 for a copy that is not made */
	uint8 home;						  /* the slice whose rows stay where they are, or 0 */
	uint8 is_only_source;			  /* of all slices */
} TdDeal;

/* A parcel is a raw batch, followed by one of these as a byte. */
typedef enum TdParcelKind
{
	TD_PARCEL_ROWS,
	TD_PARCEL_CONTAINER
} TdParcelKind;

/* Sends parcels of what the diff finds, each to the queue that has its slice's number. */
extern TdDealt td_deal_run(Relation rel, TdDiff *diff, const TdDeal *deal, TdStream *stream);

#endif
