/*
 * Unaligned little-endian words, and room for them at the end of a buffer.
 */
#ifndef TD_CODEC_WORD_H
#define TD_CODEC_WORD_H

#include "lib/stringinfo.h"
#include "port/pg_bswap.h"

#include "src/codec/source.h"

#ifdef WORDS_BIGENDIAN
#define td_word_little(word) pg_bswap64(word)
#else
#define td_word_little(word) (word)
#endif

static inline uint64
td_word_load(const void *bytes)
{
	uint64 word;

	memcpy(&word, bytes, sizeof(word));
	return td_word_little(word);
}

static inline void
td_word_store(void *bytes, uint64 word)
{
	word = td_word_little(word);
	memcpy(bytes, &word, sizeof(word));
}

/* A word with its lowest 0 to 64 bits set. */
static inline uint64
td_word_mask(int bits)
{
	return bits >= 64 ? PG_UINT64_MAX : (UINT64CONST(1) << bits) - 1;
}

/* How many bits hold the word; 0 for 0. */
static inline int
td_word_width(uint64 word)
{
	return word == 0 ? 0 : 64 - __builtin_clzll(word);
}

/* Returns the end of the buffer, with room for size bytes and the slack.  The caller moves len. */
static inline uint8 *
td_word_reserve(StringInfo buffer, Size size)
{
	size += TD_SOURCE_SLACK;
	if (unlikely(size >= (Size) (buffer->maxlen - buffer->len)))
		enlargeStringInfo(buffer, (int) Min(size, PG_INT32_MAX));
	return (uint8 *) buffer->data + buffer->len;
}

#endif
