/*
 * Each page is a copy that overwrites the last, and ends where its allocation does.
 */
#include "postgres.h"

#include "test/property/paged.h"
#include "test/property/server.h"

static const uint8 *
copy_page(TdSource *source, uint32 number)
{
	PagedSource *paged = (PagedSource *) source;
	uint64 start = (uint64) number * source->page_size;

	if (start >= source->size)
		abort();

	Size size = Min(source->size - start, source->page_size);

	paged->reads++;
	return memcpy(paged->page + source->page_size - size, paged->data + start, size);
}

static void
raise_corruption(TdSource *source, const char *problem)
{
	test_raise(problem);
}

PagedSource *
paged_open(const void *data, Size size, uint32 page_size)
{
	PagedSource *paged = palloc(sizeof(PagedSource));

	*paged = (PagedSource){
		.source = {(uint32) size, page_size, copy_page, raise_corruption},
		.data = data,
		.page = palloc(page_size),
	};
	return paged;
}
