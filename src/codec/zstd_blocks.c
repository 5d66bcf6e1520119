/*
 * Blocks of zstd.  A block that does not shrink is stored as it is.
 */
#include "postgres.h"

#include <zstd.h>

#include "miscadmin.h"

#include "src/codec/word.h"
#include "src/codec/zstd_blocks.h"

/* A decoder alternates between a few streams, each of which it reads in order. */
#define CACHED_BLOCKS 4
#define NO_BLOCK PG_UINT32_MAX

typedef struct Header
{
	uint32 plain_size;
	uint32 block_size;
} Header;

typedef struct CachedBlock
{
	uint32 number;
	uint64 last_use;
	uint8 *bytes;
} CachedBlock;

typedef struct BlockSource
{
	TdSource source;
	TdSlice offsets; /* of each block, and of the end */
	TdSlice blocks;
	MemoryContext context;
	uint8 *compressed;
	uint64 uses;
	CachedBlock cache[CACHED_BLOCKS];
} BlockSource;

/* zstd allocates these itself, so there is one of each for the life of the process. */
static ZSTD_CCtx *compressor;
static ZSTD_DCtx *decompressor;

static void
report_no_memory(void)
{
	ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory in zstd")));
}

static uint32
block_count(Header header)
{
	return (uint32) (((uint64) header.plain_size + header.block_size - 1) / header.block_size);
}

static void
append_block(StringInfo out, const char *plain, uint32 size, int level)
{
	uint8 *target = td_word_reserve(out, ZSTD_compressBound(size));

	if (compressor == NULL && (compressor = ZSTD_createCCtx()) == NULL)
		report_no_memory();

	size_t stored =
		ZSTD_compressCCtx(compressor, target, ZSTD_compressBound(size), plain, size, level);

	if (ZSTD_isError(stored) || stored >= size)
	{
		memcpy(target, plain, size);
		stored = size;
	}
	out->len += (int) stored;
}

bool
td_zstd_compress_tail(StringInfo buffer, int start, uint32 block_size)
{
	Header header = {buffer->len - start, block_size};
	uint32 count = block_count(header);
	Size index_size = sizeof(uint32) * (count + 1);
	uint32 *offsets = palloc0(index_size);
	StringInfoData blocks;

	initStringInfo(&blocks);
	for (uint32 i = 0; i < count; i++)
	{
		uint32 done = i * block_size;

		CHECK_FOR_INTERRUPTS();
		append_block(&blocks, buffer->data + start + done,
					 Min(header.plain_size - done, block_size),
					 block_size > TD_ZSTD_SMALL_BLOCK ? ZSTD_CLEVEL_DEFAULT : 1);
		offsets[i + 1] = blocks.len;
	}

	bool pays = sizeof(header) + index_size + blocks.len < (Size) header.plain_size / 10 * 9;

	if (pays)
	{
		buffer->len = start;
		appendBinaryStringInfo(buffer, (const char *) &header, sizeof(header));
		appendBinaryStringInfo(buffer, (const char *) offsets, (int) index_size);
		appendBinaryStringInfo(buffer, blocks.data, blocks.len);
	}
	pfree(blocks.data);
	pfree(offsets);
	return pays;
}

static void
read_block(BlockSource *reader, uint32 number, uint8 *out)
{
	TdSource *source = &reader->source;
	uint32 size = Min(source->size - number * source->page_size, source->page_size);
	uint32 bounds[2];

	td_slice_copy(reader->offsets, (uint64) number * sizeof(uint32), sizeof(bounds), bounds);

	uint32 stored = bounds[1] - bounds[0];

	if (stored > size)
		td_source_corrupt(source, "a compressed block is too long");
	td_slice_copy(reader->blocks, bounds[0], stored, stored == size ? out : reader->compressed);
	if (stored == size)
		return;
	if (decompressor == NULL && (decompressor = ZSTD_createDCtx()) == NULL)
		report_no_memory();
	if (ZSTD_decompressDCtx(decompressor, out, size, reader->compressed, stored) != size)
		td_source_corrupt(source, "a block does not decompress");
}

static const uint8 *
block_page(TdSource *source, uint32 number)
{
	BlockSource *reader = (BlockSource *) source;
	CachedBlock *block = &reader->cache[0];
	uint32 size = Min(source->page_size, source->size);

	for (int i = 1; i < CACHED_BLOCKS && block->number != number; i++)
		if (reader->cache[i].number == number || reader->cache[i].last_use < block->last_use)
			block = &reader->cache[i];
	if (block->number != number)
	{
		if (reader->compressed == NULL)
			reader->compressed = MemoryContextAlloc(reader->context, size);
		if (block->bytes == NULL)
			block->bytes = MemoryContextAlloc(reader->context, size);
		block->number = NO_BLOCK;
		read_block(reader, number, block->bytes);
		block->number = number;
	}
	block->last_use = ++reader->uses;
	return block->bytes;
}

static void
block_corrupt(TdSource *source, const char *problem)
{
	td_source_corrupt(((BlockSource *) source)->blocks.source, problem);
}

TdSlice
td_zstd_open(TdSlice *input)
{
	BlockSource *reader = palloc0(sizeof(BlockSource));
	Header header;
	uint32 stored;

	td_slice_read(input, &header, sizeof(header));
	if (header.block_size != TD_ZSTD_SMALL_BLOCK && header.block_size != TD_ZSTD_LARGE_BLOCK)
		td_source_corrupt(input->source, "compressed blocks have an invalid size");
	reader->offsets = td_slice_take(input, sizeof(uint32) * (block_count(header) + 1));
	td_slice_copy(reader->offsets, reader->offsets.size - sizeof(stored), sizeof(stored), &stored);
	reader->blocks = td_slice_take(input, stored);
	reader->source = (TdSource){header.plain_size, header.block_size, block_page, block_corrupt};
	reader->context = CurrentMemoryContext;
	for (int i = 0; i < CACHED_BLOCKS; i++)
		reader->cache[i].number = NO_BLOCK;
	return td_slice_whole(&reader->source);
}
