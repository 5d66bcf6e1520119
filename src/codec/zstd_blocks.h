/*
 * Bytes compressed by zstd in independent blocks, read back as a source with a page per block.
 * Any encoding can therefore lie beneath zstd and keep its random access.
 */
#ifndef TD_CODEC_ZSTD_BLOCKS_H
#define TD_CODEC_ZSTD_BLOCKS_H

#include "lib/stringinfo.h"

#include "src/codec/source.h"

/* Blocks that compress to about a page, and blocks for the best ratio. */
#define TD_ZSTD_SMALL_BLOCK (16 * 1024)
#define TD_ZSTD_LARGE_BLOCK (256 * 1024)

/*
 * Compresses the buffer from `start` on, in place.  Returns false, and changes nothing, if that
 * would save less than a tenth.
 */
extern bool td_zstd_compress_tail(StringInfo buffer, int start, uint32 block_size);

/* Returns the plain bytes.  Allocates, then and later, in the context that is current now. */
extern TdSlice td_zstd_open(TdSlice *input);

#endif
