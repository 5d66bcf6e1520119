/*
 * The pages of a container: items that each fill a block of the annex.
 */
#ifndef TD_STORE_PAGE_H
#define TD_STORE_PAGE_H

#include "src/store/entry.h"

/* Each third of a page has its own checksum, so that the processor computes the three at once. */
#define TD_PAGE_LANES 3
#define TD_PAGE_HEADER_SIZE (TD_PAGE_LANES * sizeof(uint32))
#define TD_PAGE_SIZE ((uint32) (TD_ITEM_MAX_SIZE - TD_PAGE_HEADER_SIZE))

static inline uint32
td_page_count(uint32 size)
{
	return ((uint64) size + TD_PAGE_SIZE - 1) / TD_PAGE_SIZE;
}

/* Inserts the pages.  Returns the number of extents, or 0 if there are over TD_MAX_EXTENTS. */
extern uint32 td_page_write_all(TdAnnex *annex, TdKey first, const uint8 *data, uint32 size,
								CommandId cid, TdExtent *extents);

/* The addresses of a protected container's pages.  They belong to the entry. */
extern const ItemPointerData *td_page_addresses(TdAnnex *annex, TdCachedEntry *entry);

/* Returns the verified bytes of one page of a protected container, and pins their buffer. */
extern const uint8 *td_page_pin(TdAnnex *annex, TdCachedEntry *entry, uint32 number,
								Buffer *buffer);

/* Copies a whole container into the current context.  NULL if VACUUM has begun to remove it. */
extern uint8 *td_page_copy_all(TdAnnex *annex, TdCachedEntry *entry);

extern Size td_page_shared_size(void);
extern void td_page_attach_shared(void);

#endif
