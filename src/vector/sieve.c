/*
 * Bitmaps and register-blocked Bloom filters of join keys.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "src/base/prefetch.h"
#include "src/vector/key.h"
#include "src/vector/sieve.h"
#include "src/codec/simd.h"

/* A bitmap of this many blocks is used however few words it holds. */
#define SMALL_BITMAP_BLOCKS (UINT64CONST(1024) * 1024 / sizeof(uint64))

/* A Bloom filter has at most this many words in a block, and at least half as many. */
#define BLOOM_WORDS_PER_BLOCK 4

/* Testing a longer stretch of a bitmap would cost more than the skipping that it may bring. */
#define OVERLAP_BLOCKS 4096

/* A sieve of more blocks outgrows the nearer caches, so blocks are fetched this far ahead. */
#define CACHED_BLOCKS SMALL_BITMAP_BLOCKS
#define PREFETCH_DISTANCE 48

static void
choose_shape(TdSieve *sieve, uint64 count, int64 min, int64 max)
{
	uint64 bitmap_blocks = min > max ? 1 : ((uint64) max - (uint64) min) / 64 + 2;

	sieve->min = min;
	sieve->max = max;
	sieve->exact = bitmap_blocks <= Max(SMALL_BITMAP_BLOCKS, count / 2);
	sieve->blocks =
		sieve->exact ? bitmap_blocks : pg_nextpower2_64(Max(count / BLOOM_WORDS_PER_BLOCK, 64));
	sieve->shift = 64 - pg_leftmost_one_pos64(sieve->blocks);
}

Size
td_sieve_size(uint64 count, int64 min, int64 max)
{
	TdSieve shape;

	choose_shape(&shape, count, min, max);
	return offsetof(TdSieve, bits) + shape.blocks * sizeof(pg_atomic_uint64);
}

void
td_sieve_init(TdSieve *sieve, uint64 count, int64 min, int64 max)
{
	choose_shape(sieve, count, min, max);
	for (uint64 i = 0; i < sieve->blocks; i++)
		pg_atomic_init_u64(&sieve->bits[i], 0);
}

static inline uint64
bloom_bits(uint64 hash)
{
	return UINT64CONST(1) << (hash & 63) | UINT64CONST(1) << (hash >> 6 & 63) |
		   UINT64CONST(1) << (hash >> 12 & 63) | UINT64CONST(1) << (hash >> 18 & 63);
}

/* Nothing is added once tests begin, so they read the blocks as plain memory. */
static inline const uint64 *
plain_blocks(const TdSieve *sieve)
{
	StaticAssertStmt(sizeof(pg_atomic_uint64) == sizeof(uint64), "sieves need native atomics");
	return (const uint64 *) sieve->bits;
}

static inline void
set_bits(TdSieve *sieve, uint64 block, uint64 bits)
{
	if ((pg_atomic_read_u64(&sieve->bits[block]) & bits) != bits)
		pg_atomic_fetch_or_u64(&sieve->bits[block], bits);
}

static inline uint64
block_of(const TdSieve *sieve, int64 word)
{
	return sieve->exact ? ((uint64) word - (uint64) sieve->min) / 64
						: td_hash_word(word) >> sieve->shift;
}

void
td_sieve_add(TdSieve *sieve, const int64 *words, const bool *nulls, int count)
{
	uint64 block = 0;
	uint64 bits = 0;

	/* Neighbouring keys often share a block, and then share one atomic operation. */
	for (int i = 0; i < count; i++)
	{
		uint64 key;
		uint64 next;

		if (i + PREFETCH_DISTANCE < count)
			td_prefetch_write(
				&sieve->bits[Min(block_of(sieve, words[i + PREFETCH_DISTANCE]), sieve->blocks)]);
		if (nulls != NULL && nulls[i])
			continue;
		Assert(words[i] >= sieve->min && words[i] <= sieve->max);
		key = sieve->exact ? (uint64) words[i] - (uint64) sieve->min : td_hash_word(words[i]);
		next = sieve->exact ? key / 64 : key >> sieve->shift;
		if (next != block)
		{
			set_bits(sieve, block, bits);
			block = next;
			bits = 0;
		}
		bits |= sieve->exact ? UINT64CONST(1) << (key % 64) : bloom_bits(key);
	}
	set_bits(sieve, block, bits);
}

#ifdef TD_HAVE_AVX2
#include <immintrin.h>

/* Tests eight words at a time against a bitmap of under 2^31 bits; returns how many it has done. */
TD_AVX2 static int
test_bitmap_avx2(const TdSieve *sieve, const int64 *words, int count, uint8 *bits)
{
	const int *bitmap = (const int *) plain_blocks(sieve);
	__m256i min = _mm256_set1_epi64x(sieve->min);
	__m256i beyond = _mm256_set1_epi32((int) (sieve->max - sieve->min + 1));
	int i = 0;

	for (; i + 8 <= count; i += 8)
	{
		__m256 a =
			(__m256) _mm256_sub_epi64(_mm256_loadu_si256((const __m256i *) (words + i)), min);
		__m256 b =
			(__m256) _mm256_sub_epi64(_mm256_loadu_si256((const __m256i *) (words + i + 4)), min);
		__m256i near =
			_mm256_cmpeq_epi32((__m256i) _mm256_shuffle_ps(a, b, 0xDD), _mm256_setzero_si256());
		__m256i offsets = _mm256_min_epu32((__m256i) _mm256_shuffle_ps(a, b, 0x88) | ~near, beyond);

		offsets = _mm256_permute4x64_epi64(offsets, 0xD8);

		__m256i found = _mm256_i32gather_epi32(bitmap, _mm256_srli_epi32(offsets, 5), 4);

		/* Each wanted bit goes to the top of its lane. */
		bits[i / 8] =
			_mm256_movemask_ps((__m256) _mm256_sllv_epi32(found, ~offsets & _mm256_set1_epi32(31)));
	}
	return i;
}
#endif

/* For each word, its block and the bits that must be set there. */
TD_KERNEL static void
locate_words(const TdSieve *sieve, const int64 *restrict words, int count, uint64 *restrict blocks,
			 uint64 *restrict bits)
{
	uint64 min = sieve->min;
	uint64 span = sieve->max - min;
	int shift = sieve->shift;

	if (sieve->exact)
		for (int i = 0; i < count; i++)
		{
			/* The bit after the last is never set. */
			uint64 offset = Min(words[i] - min, span + 1);

			blocks[i] = offset / 64;
			bits[i] = UINT64CONST(1) << (offset % 64);
		}
	else
		for (int i = 0; i < count; i++)
		{
			uint64 hash = td_hash_word(words[i]);

			blocks[i] = hash >> shift;
			bits[i] = bloom_bits(hash);
		}
}

int
td_sieve_select(const TdSieve *sieve, const int64 *words, int count, TdRow *positions)
{
	const uint64 *contents = plain_blocks(sieve);
	uint64 blocks[TD_BATCH_ROWS + PREFETCH_DISTANCE];
	uint64 bits[TD_BATCH_ROWS];
	int found = 0;
	int done = 0;

	if (sieve->min > sieve->max)
		return 0;
#ifdef TD_HAVE_AVX2
	if (sieve->exact && sieve->blocks <= CACHED_BLOCKS && td_simd_avx2())
	{
		memset(bits, 0, TD_BATCH_ROWS / 8);
		done = test_bitmap_avx2(sieve, words, count, (uint8 *) bits);
		found = td_rows_from_bits(bits, (done + 63) / 64, 0, positions);
		if (done == count)
			return found;
	}
#endif
	locate_words(sieve, words + done, count - done, blocks + done, bits + done);
	memset(blocks + count, 0, PREFETCH_DISTANCE * sizeof(uint64));
	for (int i = done; i < count; i++)
	{
		__builtin_prefetch(&contents[blocks[i + PREFETCH_DISTANCE]]);
		positions[found] = i;
		found += (bits[i] & ~contents[blocks[i]]) == 0;
	}
	return found;
}

const bool *
td_sieve_flags(const TdSieve *sieve, const int64 *words, int count, TdArena *arena)
{
	bool *flags = memset(td_arena_alloc(arena, count), false, count);
	TdRow *rows = td_arena_array(arena, TdRow, count + 8);

	count = td_sieve_select(sieve, words, count, rows);
	for (int i = 0; i < count; i++)
		flags[rows[i]] = true;
	return flags;
}

bool
td_sieve_overlaps(const TdSieve *sieve, int64 min, int64 max)
{
	uint64 first;
	uint64 last;

	min = Max(min, sieve->min);
	max = Min(max, sieve->max);
	if (min > max)
		return false;
	first = (uint64) min - (uint64) sieve->min;
	last = (uint64) max - (uint64) sieve->min;
	if (!sieve->exact || (last - first) / 64 > OVERLAP_BLOCKS)
		return true;
	for (uint64 block = first / 64; block <= last / 64; block++)
	{
		uint64 bits = plain_blocks(sieve)[block];

		if (block == first / 64)
			bits &= PG_UINT64_MAX << (first % 64);
		if (block == last / 64)
			bits &= PG_UINT64_MAX >> (63 - last % 64);
		if (bits != 0)
			return true;
	}
	return false;
}
