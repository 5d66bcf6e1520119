/*
 * A source that holds decoders to their contract.
 */
#ifndef TD_TEST_PAGED_H
#define TD_TEST_PAGED_H

#include "src/codec/source.h"

typedef struct PagedSource
{
	TdSource source;
	const uint8 *data;
	uint8 *page; /* the only one that is valid; nothing readable follows it */
	uint64 reads;
} PagedSource;

extern PagedSource *paged_open(const void *data, Size size, uint32 page_size);

#endif
