/*
 * Sets of rows as arrays of 64-bit words.
 */
#ifndef TD_STORE_BITS_H
#define TD_STORE_BITS_H

#include "port/pg_bitutils.h"

#include "src/store/container.h"
#include "src/store/tid.h"

#define TD_BLOCK_WORDS (TD_BLOCK_ROWS / 64)
#define TD_CONTAINER_WORDS (TD_CONTAINER_MAX_ROWS / 64)

static inline bool
td_bits_test(const uint64 *bits, uint32 row)
{
	return (bits[row / 64] >> (row % 64)) & 1;
}

static inline void
td_bits_set(uint64 *bits, uint32 row)
{
	bits[row / 64] |= UINT64CONST(1) << (row % 64);
}

static inline void
td_bits_clear(uint64 *bits, uint32 row)
{
	bits[row / 64] &= ~(UINT64CONST(1) << (row % 64));
}

static inline void
td_bits_set_range(uint64 *bits, uint32 first, uint32 end)
{
	for (; first < end && first % 64 != 0; first++)
		td_bits_set(bits, first);
	for (; first + 64 <= end; first += 64)
		bits[first / 64] = PG_UINT64_MAX;
	for (; first < end; first++)
		td_bits_set(bits, first);
}

static inline uint32
td_bits_count(const uint64 *bits, uint32 words)
{
	return pg_popcount((const char *) bits, words * sizeof(uint64));
}

#endif
