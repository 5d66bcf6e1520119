/*
 * Layouts: which node owns each hash bucket, and which node keeps its fallback copy.
 *
 * The rows that one node owns are a slice, whose number is that node's id.  A layout never changes
 * and its id is never used again, so tables with one layout id are colocated.
 */
#ifndef TD_CATALOG_LAYOUT_H
#define TD_CATALOG_LAYOUT_H

#include "src/base/rowhash.h"
#include "src/catalog/member.h"

/* Buckets change owner in cells of 256. */
#define TD_LAYOUT_CELLS 4096
#define TD_CELL_BUCKETS (TD_BUCKET_COUNT / TD_LAYOUT_CELLS)

#define TD_NODE_AMPS 16

typedef struct TdLayout
{
	int32 id;
	uint8 owners[TD_LAYOUT_CELLS];	 /* the slice of each cell */
	uint8 buddies[TD_MAX_NODES + 1]; /* by slice number; 0 if it has none */

	/* The rest follows from the owners. */
	int nslices;
	uint8 slices[TD_MAX_NODES];		/* ascending */
	uint16 sizes[TD_MAX_NODES + 1]; /* cells, by slice number */
	uint16 ranks[TD_LAYOUT_CELLS];	/* the place of each cell among its slice's */
} TdLayout;

static inline int
td_layout_cell(uint32 row_hash)
{
	return td_rowhash_bucket(row_hash) / TD_CELL_BUCKETS;
}

static inline int
td_layout_slice(const TdLayout *layout, uint32 row_hash)
{
	return layout->owners[td_layout_cell(row_hash)];
}

/* Whether they have the same owners and buddies. */
extern bool td_layout_equals(const TdLayout *a, const TdLayout *b);

/* Whether the node owns a slice or, if that counts, is the buddy of one. */
extern bool td_layout_has_node(const TdLayout *layout, int node, bool as_buddy);

/* Checks the owners and buddies, and fills in what follows from them. */
extern void td_layout_complete(TdLayout *layout);

/* On the PE.  Cached for the life of the process. */
extern const TdLayout *td_layout_get(int32 id);

/* Returns the stored layout that has these owners and buddies, storing it if there is none. */
extern const TdLayout *td_layout_store(const TdLayout *layout);

/*
 * An even layout over the nodes, a list of ids, in which as few cells as possible have another
 * owner than in the old one, which may be NULL.  It is not stored, and its id is 0.
 */
extern TdLayout *td_layout_spread(const TdLayout *old, const List *nodes);

#endif
