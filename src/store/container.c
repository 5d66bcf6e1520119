/*
 * Reading what a container says of all its rows: headers, partitions, Bloom filter and fences.
 */
#include "postgres.h"

#include "src/base/decimal.h"
#include "src/codec/bloom.h"
#include "src/codec/packed.h"
#include "src/store/container_format.h"

TdContainer *
td_container_open(TdSource *source, const TdContainerSummary *summary, TupleDesc desc)
{
	if (summary->version != TD_CONTAINER_VERSION)
		td_source_corrupt(source, "its format version is unknown");
	if (summary->rows == 0 || summary->rows > TD_CONTAINER_MAX_ROWS ||
		summary->size != source->size)
		td_source_corrupt(source, "its directory entry is invalid");

	TdContainer *container =
		palloc0(offsetof(TdContainer, columns) + sizeof(TdColumn *) * desc->natts);

	container->image = td_slice_whole(source);
	container->summary = *summary;
	container->desc = desc;
	container->context = CurrentMemoryContext;
	return container;
}

static const TdImageHeader *
image_header(TdContainer *container)
{
	const TdContainerSummary *summary = &container->summary;
	TdImageHeader header;

	if (container->header.magic != 0)
		return &container->header;
	td_slice_copy(container->image, 0, sizeof(header), &header);
	if (header.magic != TD_CONTAINER_MAGIC || header.version != summary->version ||
		header.columns != summary->columns || header.rows != summary->rows ||
		header.partition_count == 0 || header.partition_count > header.rows)
		td_source_corrupt(container->image.source, "its header disagrees with the directory");
	container->header = header;
	return &container->header;
}

void
td_container_chunk(TdContainer *container, AttrNumber attnum, TdChunkHeader *chunk)
{
	const TdImageHeader *header = image_header(container);

	Assert(attnum >= 1 && attnum <= header->columns);
	td_slice_copy(container->image, sizeof(*header) + sizeof(*chunk) * (attnum - 1), sizeof(*chunk),
				  chunk);
	if (chunk->kind < TD_COLUMN_INTEGER || chunk->kind > TD_COLUMN_BYTES ||
		chunk->scale > TD_DECIMAL_MAX_DIGITS64 || chunk->nulls > header->rows ||
		(chunk->flags & ~TD_CHUNK_FLAGS) != 0 ||
		((chunk->flags & TD_CHUNK_CODED) && chunk->kind != TD_COLUMN_BYTES) ||
		((chunk->flags & TD_CHUNK_ROW) &&
		 (chunk->leader < 1 || chunk->leader > attnum || (chunk->flags & TD_CHUNK_CODED))))
		td_source_corrupt(container->image.source, "the header of a column is invalid");
}

static TdPartitionRange *
read_partitions(TdContainer *container)
{
	const TdImageHeader *header = image_header(container);
	uint32 count = header->partition_count;
	TdSlice input = container->image;
	TdPacked packed;

	td_slice_take(&input, header->partitions_offset);

	TdPartitionRange *partitions =
		MemoryContextAlloc(container->context, sizeof(TdPartitionRange) * count);
	int64 *numbers = palloc(sizeof(int64) * 2 * count);
	int64 *ends = numbers + count;
	uint32 first = 0;

	td_packed_open(&packed, &input, count);
	td_packed_decode(&packed, td_rows_range(0, count), sizeof(int64), numbers);
	td_packed_open(&packed, &input, count);
	td_packed_decode(&packed, td_rows_range(0, count), sizeof(int64), ends);
	for (uint32 i = 0; i < count; i++)
	{
		if (ends[i] <= first || ends[i] > header->rows ||
			(ends[i] == header->rows) != (i + 1 == count))
			td_source_corrupt(input.source, "its partitions do not cover its rows");
		partitions[i] = (TdPartitionRange){numbers[i], {first, (uint32) ends[i]}};
		first = (uint32) ends[i];
	}
	pfree(numbers);
	return partitions;
}

const TdPartitionRange *
td_container_partitions(TdContainer *container, uint32 *count)
{
	if (container->partitions == NULL)
		container->partitions = read_partitions(container);
	*count = container->header.partition_count;
	return container->partitions;
}

bool
td_container_may_hold(TdSource *source, const TdContainerSummary *summary, uint32 hash)
{
	if (summary->bloom_size == 0)
		return true;
	return hash >= summary->min_hash && hash <= summary->max_hash &&
		   td_bloom_may_hold(
			   td_slice_part(td_slice_whole(source), summary->bloom_offset, summary->bloom_size),
			   hash);
}

static inline uint32
fence_from(uint32 row)
{
	return (row + TD_FENCE_ROWS - 1) / TD_FENCE_ROWS;
}

/* The first fence from low to high - 1 that is at least the hash, or high. */
static uint32
search_fences(const uint32 *fences, uint32 low, uint32 high, uint64 hash)
{
	while (low < high)
	{
		uint32 middle = (low + high) / 2;

		if (fences[middle] < hash)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

TdRowRange
td_container_find_hash(TdContainer *container, TdRowRange rows, uint32 hash)
{
	const TdImageHeader *header = image_header(container);

	if (header->fences_offset == 0)
		return rows;
	if (container->fences == NULL)
	{
		Size size = sizeof(uint32) * fence_from(header->rows);
		uint32 *fences = MemoryContextAlloc(container->context, size);

		td_slice_copy(container->image, header->fences_offset, size, fences);
		container->fences = fences;
	}

	uint32 low = fence_from(rows.first);
	uint32 high = fence_from(rows.end);
	uint32 reached = search_fences(container->fences, low, high, hash);
	uint32 passed = search_fences(container->fences, reached, high, (uint64) hash + 1);

	if (reached > low)
		rows.first = (reached - 1) * TD_FENCE_ROWS + 1;
	if (passed < high)
		rows.end = passed * TD_FENCE_ROWS;
	return rows;
}
