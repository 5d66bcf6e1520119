/*
 * A split-block Bloom filter: a hash picks a block of eight words and one bit in each.
 */
#include "postgres.h"

#include "src/codec/bloom.h"
#include "src/codec/word.h"

#define BLOCK_WORDS 8
#define BLOCK_SIZE (BLOCK_WORDS * sizeof(uint32))

/* About one false answer in two hundred. */
#define BITS_PER_HASH 12

/* The hashes of one container often share their top bits, so they are mixed again. */
static inline uint64
mix(uint64 word)
{
	word *= UINT64CONST(0x9E3779B97F4A7C15);
	word ^= word >> 32;
	return word * UINT64CONST(0xD6E8FEB86659FD93);
}

static inline Size
block_offset(uint64 mixed, Size filter_size)
{
	return ((mixed >> 32) * (filter_size / BLOCK_SIZE) >> 32) * BLOCK_SIZE;
}

static inline uint32
word_bit(uint64 bits, int word)
{
	return 1U << ((bits >> (24 + 5 * word)) & 31);
}

void
td_bloom_encode(StringInfo out, const uint32 *hashes, uint32 count)
{
	Size distinct = 1;

	for (uint32 i = 1; i < count; i++)
		distinct += hashes[i] != hashes[i - 1];

	Size size = TYPEALIGN(BLOCK_SIZE, distinct * BITS_PER_HASH / 8);
	uint32 *filter = palloc0(size);

	for (uint32 i = 0; i < count; i++)
	{
		uint64 mixed = mix(hashes[i]);
		uint32 *block = filter + block_offset(mixed, size) / sizeof(uint32);
		uint64 bits = mix(mixed);

		for (int word = 0; word < BLOCK_WORDS; word++)
			block[word] |= word_bit(bits, word);
	}
	appendBinaryStringInfo(out, (const char *) filter, (int) size);
	pfree(filter);
}

bool
td_bloom_may_hold(TdSlice filter, uint32 hash)
{
	uint64 mixed = mix(hash);
	uint64 bits = mix(mixed);
	uint32 block[BLOCK_WORDS];
	uint32 missing = 0;

	td_slice_copy(filter, block_offset(mixed, filter.size), BLOCK_SIZE, block);
	for (int word = 0; word < BLOCK_WORDS; word++)
		missing |= word_bit(bits, word) & ~block[word];
	return missing == 0;
}
