/*
 * Packing and unpacking of fixed-width codes, least significant bit first.
 *
 * Eight codes fill exactly `width` bytes, so one shuffle and one shift, computed once a call,
 * spread any group of eight over the lanes of an AVX2 register.
 */
#include "postgres.h"

#include "src/codec/bitpack.h"
#include "src/codec/simd.h"

#ifdef TD_HAVE_AVX2
#include <immintrin.h>
#endif

#define GROUP 8

/* A code and the 7 bits that may precede it must fit a 32-bit lane. */
#define MAX_LANE_WIDTH 25

/* The inverse of an odd number modulo 2^64, by Newton's iteration. */
static uint64
inverse_of(uint64 odd)
{
	uint64 inverse = odd;

	for (int i = 0; i < 5; i++)
		inverse *= 2 - odd * inverse;
	return inverse;
}

void
td_bitpack_pack(const TdFrame *frame, const int64 *values, uint32 count, uint8 *out)
{
	/* The step divides exactly, so a shift and a multiplication replace the division. */
	int shift = __builtin_ctzll(frame->step);
	uint64 inverse = inverse_of(frame->step >> shift);
	uint64 base = frame->base;
	int width = frame->width;
	uint64 pending = 0;
	int bits = 0;

	for (uint32 i = 0; i < count && width > 0; i++)
	{
		pending |= (((uint64) values[i] - base) >> shift) * inverse << bits;
		bits += width;
		td_word_store(out, pending);
		out += bits / 8;
		pending = bits == 64 ? 0 : pending >> (bits & ~7);
		bits &= 7;
	}
}

static inline uint64
code_at(const uint8 *bytes, uint64 bit, uint64 mask)
{
	return (td_word_load(bytes + bit / 8) >> (bit % 8)) & mask;
}

static pg_attribute_always_inline void
unpack_scalar(TdFrame frame, const uint8 *bytes, int bit, uint32 first, uint32 count, int size,
			  void *out)
{
	uint64 mask = td_word_mask(frame.width);
	uint64 position = bit + (uint64) first * frame.width;

	for (uint32 i = first; i < count; i++, position += frame.width)
		td_bitpack_put(out, size, i, frame.base + code_at(bytes, position, mask) * frame.step);
}

#ifdef TD_HAVE_AVX2

typedef struct Spreader
{
	__m256i shuffle;
	__m256i shift;
	__m256i mask;
	int upper; /* the byte in which the fifth code starts */
} Spreader;

static TD_AVX2 inline Spreader
make_spreader(int width, int bit)
{
	int upper = (bit + 4 * width) / 8;
	int rest = (bit + 4 * width) % 8;
	__m256i bits = _mm256_add_epi32(
		_mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3), _mm256_set1_epi32(width)),
		_mm256_setr_epi32(bit, bit, bit, bit, rest, rest, rest, rest));
	__m256i bytes = _mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101));

	return (Spreader){
		.shuffle = _mm256_add_epi32(bytes, _mm256_set1_epi32(0x03020100)),
		.shift = _mm256_and_si256(bits, _mm256_set1_epi32(7)),
		.mask = _mm256_set1_epi32((1 << width) - 1),
		.upper = upper,
	};
}

static TD_AVX2 inline __m256i
spread(const Spreader *spreader, const uint8 *bytes)
{
	__m256i lanes =
		_mm256_loadu2_m128i((const __m128i *) (bytes + spreader->upper), (const __m128i *) bytes);

	lanes = _mm256_srlv_epi32(_mm256_shuffle_epi8(lanes, spreader->shuffle), spreader->shift);
	return _mm256_and_si256(lanes, spreader->mask);
}

static TD_AVX2 uint32
unpack64_avx2(TdFrame frame, const uint8 *bytes, int bit, uint32 count, int64 *out)
{
	Spreader spreader = make_spreader(frame.width, bit);
	__m256i base = _mm256_set1_epi64x((int64) frame.base);
	__m256i step = _mm256_set1_epi64x((int64) frame.step);
	uint32 i = 0;

	for (; i + GROUP <= count; i += GROUP, bytes += frame.width)
	{
		__m256i codes = spread(&spreader, bytes);
		__m256i low = _mm256_cvtepu32_epi64(_mm256_castsi256_si128(codes));
		__m256i high = _mm256_cvtepu32_epi64(_mm256_extracti128_si256(codes, 1));

		_mm256_storeu_si256((__m256i *) &out[i],
							_mm256_add_epi64(_mm256_mul_epu32(low, step), base));
		_mm256_storeu_si256((__m256i *) &out[i + 4],
							_mm256_add_epi64(_mm256_mul_epu32(high, step), base));
	}
	return i;
}

static TD_AVX2 uint32
unpack32_avx2(TdFrame frame, const uint8 *bytes, int bit, uint32 count, int32 *out)
{
	Spreader spreader = make_spreader(frame.width, bit);
	__m256i base = _mm256_set1_epi32((int32) frame.base);
	__m256i step = _mm256_set1_epi32((int32) frame.step);
	uint32 i = 0;

	for (; i + GROUP <= count; i += GROUP, bytes += frame.width)
		_mm256_storeu_si256(
			(__m256i *) &out[i],
			_mm256_add_epi32(_mm256_mullo_epi32(spread(&spreader, bytes), step), base));
	return i;
}

/* For codes of at most 16 bits, into integers of 1 or 2 bytes. */
static TD_AVX2 uint32
unpack_narrow_avx2(TdFrame frame, const uint8 *bytes, int bit, uint32 count, int size, void *out)
{
	Spreader spreader = make_spreader(frame.width, bit);
	__m256i base = _mm256_set1_epi16((int16) frame.base);
	__m256i step = _mm256_set1_epi16((int16) frame.step);
	uint32 i = 0;

	for (; i + 2 * GROUP <= count; i += 2 * GROUP, bytes += (Size) 2 * frame.width)
	{
		__m256i values =
			_mm256_packus_epi32(spread(&spreader, bytes), spread(&spreader, bytes + frame.width));

		values = _mm256_permute4x64_epi64(values, _MM_SHUFFLE(3, 1, 2, 0));
		values = _mm256_add_epi16(_mm256_mullo_epi16(values, step), base);
		if (size == sizeof(int16))
			_mm256_storeu_si256((__m256i *) ((int16 *) out + i), values);
		else
		{
			values = _mm256_and_si256(values, _mm256_set1_epi16(0xFF));
			_mm_storeu_si128((__m128i *) ((int8 *) out + i),
							 _mm_packus_epi16(_mm256_castsi256_si128(values),
											  _mm256_extracti128_si256(values, 1)));
		}
	}
	return i;
}

static TD_AVX2 uint32
between_avx2(int width, const uint8 *bytes, int bit, uint32 count, int32 low, int32 high,
			 uint8 *out)
{
	Spreader spreader = make_spreader(width, bit);
	__m256i below = _mm256_set1_epi32(low - 1);
	__m256i above = _mm256_set1_epi32(high + 1);
	uint32 i = 0;

	for (; i + GROUP <= count; i += GROUP, bytes += width)
	{
		__m256i codes = spread(&spreader, bytes);
		__m256i inside =
			_mm256_and_si256(_mm256_cmpgt_epi32(codes, below), _mm256_cmpgt_epi32(above, codes));

		*out++ = (uint8) _mm256_movemask_ps(_mm256_castsi256_ps(inside));
	}
	return i;
}

#endif

/* Returns how many codes it has unpacked, which is none where no vector kernel applies. */
static uint32
unpack_groups(const TdFrame *frame, const uint8 *bytes, int bit, uint32 count, int size, void *out)
{
#ifdef TD_HAVE_AVX2
	if (count < GROUP || frame->width > MAX_LANE_WIDTH || !td_simd_avx2())
		return 0;
	if (size == sizeof(int64) && frame->step <= PG_UINT32_MAX)
		return unpack64_avx2(*frame, bytes, bit, count, out);
	if (size == sizeof(int32))
		return unpack32_avx2(*frame, bytes, bit, count, out);
	if (size <= (int) sizeof(int16) && frame->width <= 16)
		return unpack_narrow_avx2(*frame, bytes, bit, count, size, out);
#endif
	return 0;
}

void
td_bitpack_unpack(const TdFrame *frame, const uint8 *bytes, int bit, uint32 count, int size,
				  void *out)
{
	uint32 done = unpack_groups(frame, bytes, bit, count, size, out);

	if (size == sizeof(int64))
		unpack_scalar(*frame, bytes, bit, done, count, sizeof(int64), out);
	else if (size == sizeof(int32))
		unpack_scalar(*frame, bytes, bit, done, count, sizeof(int32), out);
	else if (size == sizeof(int16))
		unpack_scalar(*frame, bytes, bit, done, count, sizeof(int16), out);
	else
		unpack_scalar(*frame, bytes, bit, done, count, sizeof(int8), out);
}

void
td_bitpack_between(int width, const uint8 *bytes, int bit, uint32 count, uint64 low, uint64 high,
				   uint8 *out)
{
	uint64 mask = td_word_mask(width);
	uint32 i = 0;

	Assert(low <= high && high <= mask);
#ifdef TD_HAVE_AVX2
	if (width <= MAX_LANE_WIDTH && td_simd_avx2())
		i = between_avx2(width, bytes, bit, count, (int32) low, (int32) high, out);
#endif
	for (; i < count; i += GROUP)
	{
		uint32 inside = 0;

		for (uint32 j = 0; j < GROUP && i + j < count; j++)
			inside |= (code_at(bytes, bit + (uint64) (i + j) * width, mask) - low <= high - low)
					  << j;
		out[i / GROUP] = (uint8) inside;
	}
}
