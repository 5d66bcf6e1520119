/*
 * Kernels over bit-packed codes in contiguous memory, which TD_SOURCE_SLACK bytes follow.
 */
#ifndef TD_CODEC_BITPACK_H
#define TD_CODEC_BITPACK_H

#include "src/codec/word.h"

/* One load reaches any code up to this width; wider ones are stored in 64 bits. */
#define TD_BITPACK_MAX_WIDTH 57

/* A code stands for base + code * step, modulo 2^64.  The width is 0 to 57, or 64. */
typedef struct TdFrame
{
	uint64 base;
	uint64 step;
	int width;
} TdFrame;

static pg_attribute_always_inline void
td_bitpack_put(void *out, int size, uint32 index, uint64 value)
{
	if (size == sizeof(int64))
		((uint64 *) out)[index] = value;
	else if (size == sizeof(int32))
		((uint32 *) out)[index] = (uint32) value;
	else if (size == sizeof(int16))
		((uint16 *) out)[index] = (uint16) value;
	else
		((uint8 *) out)[index] = (uint8) value;
}

/* Packs values that lie in the frame.  May write a word past their end. */
extern void td_bitpack_pack(const TdFrame *frame, const int64 *values, uint32 count, uint8 *out);

/* Unpacks from bit 0 to 7 of the first byte, into integers of 1, 2, 4 or 8 bytes. */
extern void td_bitpack_unpack(const TdFrame *frame, const uint8 *bytes, int bit, uint32 count,
							  int size, void *out);

/* Sets bit i of out (bit i % 8 of byte i / 8) to whether code i is in [low, high]. */
extern void td_bitpack_between(int width, const uint8 *bytes, int bit, uint32 count, uint64 low,
							   uint64 high, uint8 *out);

#endif
