/*
 * Bounds-checked access to paged bytes.
 */
#include "postgres.h"

#include "src/codec/source.h"

static const uint8 *
memory_page(TdSource *source, uint32 number)
{
	return ((TdMemorySource *) source)->data + (Size) number * source->page_size;
}

static void
memory_corrupt(TdSource *source, const char *problem)
{
	ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED), errmsg("damaged container: %s", problem)));
}

void
td_source_from_memory(TdMemorySource *memory, const void *data, uint32 size)
{
	memory->source = (TdSource){size, Max(size, 1), memory_page, memory_corrupt};
	memory->data = data;
}

void
td_source_corrupt(TdSource *source, const char *problem)
{
	source->corrupt(source, problem);
	elog(ERROR, "a source ignored corruption: %s", problem);
}

TdSlice
td_slice_part(TdSlice slice, uint64 offset, uint64 size)
{
	if (unlikely(offset > slice.size || size > slice.size - offset))
		td_source_corrupt(slice.source, "a length points past the end of the data");
	return (TdSlice){slice.source, slice.offset + (uint32) offset, (uint32) size};
}

TdSlice
td_slice_take(TdSlice *slice, uint64 size)
{
	TdSlice front = td_slice_part(*slice, 0, size);

	slice->offset += front.size;
	slice->size -= front.size;
	return front;
}

void
td_slice_read(TdSlice *slice, void *out, uint64 size)
{
	td_slice_copy(td_slice_take(slice, size), 0, size, out);
}

const uint8 *
td_slice_window(TdSlice slice, uint64 offset, uint32 *available)
{
	TdSource *source = slice.source;
	uint32 position = td_slice_part(slice, offset, 1).offset;
	uint32 within = position % source->page_size;

	*available = Min(source->page_size - within, source->size - position);
	return source->page(source, position / source->page_size) + within;
}

void
td_slice_copy(TdSlice slice, uint64 offset, uint64 size, void *out)
{
	TdSlice part = td_slice_part(slice, offset, size);
	uint32 available;

	for (uint32 done = 0; done < part.size; done += available)
	{
		const uint8 *bytes = td_slice_window(part, done, &available);

		available = Min(available, part.size - done);
		memcpy((uint8 *) out + done, bytes, available);
	}
}

const uint8 *
td_slice_view(TdSlice slice, uint64 offset, uint32 size, uint8 *scratch)
{
	TdSlice part = td_slice_part(slice, offset, size);

	if (size > 0)
	{
		uint32 available;
		const uint8 *bytes = td_slice_window(part, 0, &available);

		if (available >= (uint64) size + TD_SOURCE_SLACK)
			return bytes;
	}
	td_slice_copy(part, 0, size, scratch);
	memset(scratch + size, 0, TD_SOURCE_SLACK);
	return scratch;
}
