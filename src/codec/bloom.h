/*
 * A Bloom filter of 32-bit hashes in which each probe reads one small block.
 */
#ifndef TD_CODEC_BLOOM_H
#define TD_CODEC_BLOOM_H

#include "lib/stringinfo.h"

#include "src/codec/source.h"

/* Equal hashes should be adjacent: the filter is sized by the number of changes. */
extern void td_bloom_encode(StringInfo out, const uint32 *hashes, uint32 count);
extern bool td_bloom_may_hold(TdSlice filter, uint32 hash);

#endif
